import csv
import io

from tests.support import sample_images, styled_folder, write_files

SHEET = """path,style,writer,work,=note,image
a.png,oracle bone,007,"=HYPERLINK(""x"")","two
lines; 永",'quoted
b.png,,-,,'+1,
"""


def fill(cli, folder):
    cli("label", "declare", "oracle bone")
    files = {"a.png": sample_images("cursive")[0], "b.png": sample_images("seal")[15]}
    assert (
        cli("enqueue", write_files(styled_folder(folder), files | {"labels.csv": SHEET})).code == 0
    )


def library(cli):
    keys = ("style", "writer", "character", "work", "metadata")
    return {row["image"]: [row[key] for key in keys] for row in cli("export", "--json").records}


def test_the_csv_has_labels_and_predictions_and_no_formula(each_database, cli, tmp_path):
    fill(cli, tmp_path / "in")
    cli("export", tmp_path / "out.csv")
    data = (tmp_path / "out.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf")
    table = list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert not [cell for row in table for cell in row if cell.startswith(("=", "+", "-", "@"))]
    rows = {row[1]: dict(zip(table[0], row, strict=True)) for row in table[1:]}
    assert (rows["a.png"]["writer"], rows["a.png"]["'=note"]) == ("'007", "two\nlines; 永")
    assert (rows["b.png"]["style"], rows["b.png"]["predicted"]) == ("", "seal")
    assert cli("export", tmp_path / "out.csv").code == 2


def test_exported_originals_read_back_to_the_same_library(cli, tmp_path, monkeypatch):
    fill(cli, tmp_path / "in")
    before = library(cli)
    assert cli("export", "--originals", tmp_path / "cursive").code == 2
    assert cli("export", "--originals", tmp_path / "out").code == 0
    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "second"))
    assert cli("enqueue", tmp_path / "out").code == 0
    assert library(cli) == before
    assert len(before) == 8
