"""What people said of pages and boxes outlives rescans, withdrawals, renamings and exports."""

import io

import pytest
from PIL import Image

from tests.cli.test_annotate import PAGE, SEAL, STANDARD, characters, column, edit, index_again
from tests.support import page_of, write_files

COLUMN = page_of(STANDARD[:4])


def book(*pages):
    first, *rest = (Image.open(io.BytesIO(page)) for page in pages)
    file = io.BytesIO()
    first.save(file, "TIFF", save_all=True, append_images=rest)
    return file.getvalue()


def deliver(cli, folder, files):
    result = cli("enqueue", write_files(folder, files))
    assert result.code == 0, result.err


def drawn(cli):
    parts = cli("annotate", "list", "p.png", "--json").records
    keys = ("target", "box", "style", "writer")
    return [[part[key] for key in keys] for part in parts if part["is_drawn"]]


def writers(cli):
    return [one["writer"] for one in cli("writer", "list", "--json").records]


@pytest.mark.parametrize("ending", ["unlisted", "withdrawn"])
def test_a_sheets_box_keeps_what_a_person_said_of_it(each_database, cli, tmp_path, ending):
    sheet = 'path,box,style\np.png,"20,20,{},580",seal\n'
    deliver(cli, tmp_path / "other", {"copy.png": PAGE})
    deliver(cli, tmp_path / "a", {"p.png": PAGE, "labels.csv": sheet.format(150)})
    target = drawn(cli)[0][0]
    edit(cli, "set", target, "--writer", "Dong", "--style", "standard")
    deliver(cli, tmp_path / "a", {"labels.csv": sheet.format("151 ")})
    kept = [[target, [20, 20, 151, 580], "standard", "Dong"]]
    assert drawn(cli) == kept
    if ending == "withdrawn":
        cli("source", "remove", tmp_path / "a", "--delete-images")
        deliver(cli, tmp_path / "b", {"p.png": PAGE})
    else:
        deliver(cli, tmp_path / "a", {"labels.csv": "path,box,style\np.png,,\n"})
    assert drawn(cli) == kept


def test_emptying_a_files_last_box_withdraws_it(cli, tmp_path):
    deliver(
        cli, tmp_path, {"p.png": PAGE, "labels.csv": 'path,box,style\np.png,"9,9,160,590",seal'}
    )
    assert set(column(cli, "style")) == {"seal", None}
    deliver(cli, tmp_path, {"labels.csv": "path,box,style\np.png,,\n"})
    assert (drawn(cli), set(column(cli, "style"))) == ([], {None})


def test_a_folio_number_beside_a_box_names_the_only_page(cli, tmp_path):
    sheet = 'path,page,box,character\np.tif,17,"40,40,120,120",永\n'
    deliver(cli, tmp_path, {"p.tif": book(COLUMN), "labels.csv": sheet})
    assert column(cli, "text", "p.tif") == ["永", None, None, None]


def test_withdrawing_a_delivery_restores_the_correction_that_it_replaced(
    each_database, cli, tmp_path
):
    for name in "ab":
        deliver(
            cli, tmp_path / name, {"p.png": SEAL[0], "labels.csv": "path,style\np.png,standard"}
        )
    cli("label", "set", "p.png", "clerical")
    deliver(cli, tmp_path / "b", {"labels.csv": "path,style\np.png,seal"})
    assert cli("export", "--json").record["style"] == "seal"
    cli("source", "remove", tmp_path / "b", "--delete-images")
    assert cli("export", "--json").record["style"] == "clerical"


def test_a_label_on_the_whole_picture_does_not_keep_it_from_being_cut(cli, tmp_path):
    deliver(cli, tmp_path, {"p.png": page_of(STANDARD[:6], 3), "labels.csv": "path,text\np.png,永"})
    (whole,) = characters(cli)
    edit(cli, "set", whole["target"], "--style", "standard")
    edit(cli, "set", "p.png", "--text", "意初水乙文丁")
    assert column(cli, "text") == list("意初水乙文丁")


def test_boxes_that_gave_way_return_with_an_undo(cli, context, tmp_path):
    deliver(cli, tmp_path, {"p.png": PAGE})
    found = characters(cli)
    merged = edit(cli, "add", "p.png", "20,20,150,300")
    index_again(cli, context)
    assert len(characters(cli)) == 7
    cli("label", "undo", merged["change"])
    assert column(cli, "box") == [one["box"] for one in found]


def test_a_split_and_an_undo_follow_a_writers_new_names(cli, tmp_path):
    deliver(cli, tmp_path, {"p.png": COLUMN})
    target = characters(cli)[0]["target"]
    edit(cli, "set", target, "--writer", "Typo")
    cli("writer", "rename", "Typo", "Wang Xizhi")
    split = edit(cli, "split", target)
    assert writers(cli) == ["Wang Xizhi"]
    cli("label", "undo", split["change"])
    change = edit(cli, "set", target, "--writer", "王羲之")["change"]
    assert cli("writer", "alias", "王羲之", "Wang Xizhi").code == 0
    cli("label", "undo", change)
    assert writers(cli) == ["王羲之"]


def test_exported_originals_keep_the_labels_of_their_parts(cli, tmp_path, monkeypatch):
    def state():
        listed = [one for name in ("p.png", "b.tif") for one in characters(cli, f"{under}{name}")]
        return [[one[key] for key in ("page", "box", "text", "style", "writer")] for one in listed]

    under = ""
    deliver(cli, tmp_path / "in", {"p.png": PAGE, "b.tif": book(COLUMN, page_of(SEAL[:4]))})
    edit(cli, "set", "p.png", "--page", 1, "--style", "standard", "--writer", "Su")
    edit(cli, "add", "p.png", "0,0,175,620", "--region", "--writer", "Mi")
    edit(cli, "set", characters(cli)[0]["target"], "--text", "永")
    edit(cli, "set", "b.tif", "--work", "Album", "--date", "宋")
    edit(cli, "set", "b.tif", "--page", 2, "--style", "seal", "--text", "一二三四")
    before = state()
    assert cli("export", "--originals", tmp_path / "out").code == 0
    edit(cli, "delete", characters(cli)[1]["target"])
    lossy = cli("export", "--originals", tmp_path / "lossy")
    assert (lossy.code, "cannot hold its deleted boxes" in lossy.err) == (1, True)

    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "second"))
    assert cli("enqueue", tmp_path / "out").code == 0
    under = "images/"
    assert state() == before
    assert (cli("export", "--json").records[0]["work"]) == "Album"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("２,", None),
        ("2E+00,", None),
        ("2,０，０，１８０，６００", None),
        ("2r,", 'the page "2r" is not a page number'),
        ("2,0 0 180", 'the box "0 0 180" is not four numbers'),
    ],
)
def test_a_place_as_people_type_it_never_labels_the_whole_book(cli, tmp_path, cells, cause):
    sheet = f"path,page,box,writer\nb.tif,{cells},Su\nb.tif,1,40 40 120 120,\n"
    files = {"b.tif": book(COLUMN, COLUMN), "labels.csv": sheet}
    result = cli("enqueue", write_files(tmp_path, files))
    if cause:
        assert (result.code, cause in result.err) == (1, True)
    else:
        assert column(cli, "writer", "b.tif") == [None] * 4 + ["Su"] * 4
