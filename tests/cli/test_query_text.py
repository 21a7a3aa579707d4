"""Reading through the command, HTTP and the library."""

import zipfile

import numpy as np
import pytest
from sqlalchemy import select

from calliindex.api import Library
from calliindex.benchmarks import sheets
from calliindex.benchmarks.text import peer
from calliindex.benchmarks.text.run import benchmark_text
from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink
from calliindex.services.context import open_context
from calliindex.store.models import Character
from tests.support import page_of, sample_images, write_files
from tests.web.test_api import client_of, post

TEXT, STANDARD = "意初水乙文丁日花", sample_images("standard")


def test_a_page_is_read_by_lines_and_a_bad_file_fails_alone(cli, tmp_path):
    files = {"1.png": page_of(STANDARD[:8]), "2.png": b"no image", "3.png": STANDARD[2]}
    result = cli("query", "text", write_files(tmp_path / "in", files), "--json")
    page, bad, single = result.records
    assert (page["text"], single["text"]) == (f"{TEXT[:4]}\n{TEXT[4:]}\n", "水\n")
    assert [(one["page"], one["line"]) for one in page["characters"]] == [(1, 1)] * 4 + [(1, 2)] * 4
    assert (result.code, "error" in bad) == (1, True)
    assert cli("query", "text", tmp_path / "in/1.png").out == page["text"]
    with open_context() as context:
        answer = post(client_of(context), "/api/query/text", files["1.png"]).json()
    assert answer == page | {"path": "scan.png"}


def test_stored_characters_are_read_and_keep_what_people_typed(each_database, cli, tmp_path):
    cli("enqueue", write_files(tmp_path / "in", {"page.png": page_of(STANDARD[:8])}))
    (hit,) = cli("query", "character", "水", "--json").records
    cli("annotate", "set", f"character:{hit['id']}", "--text", "氷")
    with open_context() as context, context.database.read() as session:
        stored = session.scalars(select(Character).order_by(Character.position)).all()
    assert "".join(one.reading for one in stored) == TEXT
    assert [one.text for one in stored if one.text] == ["氷"]
    assert min(one.reading_confidence for one in stored) > 0.5
    with Library.open() as library:
        assert library.text(STANDARD[0]).text == "意\n"
        assert [one.origin for one in library.characters("冰")] == ["transcribed"]
        assert [one.text for one in library.characters_like(STANDARD[1])] == ["初"]
        (placed,) = library.transcribe(TEXT[:5] + TEXT[6:], "page.png")
        assert [one.position for one in placed.disagreements] == [3, 6]


def test_a_transcribed_character_teaches_a_reading(cli, tmp_path):
    seal = sample_images("seal")[7]
    write_files(tmp_path, {"asked.png": page_of([seal], rows=1), "known.png": seal})
    cli("writer", "enroll", "Li", tmp_path / "known.png", "--characters", "𦱌")
    assert cli("query", "text", tmp_path / "asked.png").out == "𦱌\n"


def test_a_real_page_comes_out_in_traditional_forms(cli, shared, tmp_path):
    with zipfile.ZipFile(shared / "data/pages.zip") as archive:
        file = archive.extract("standard/e0a0a3d52421.jpg", tmp_path)
    assert cli("query", "text", file).out.split()[0] == "求古尋論散慮逍遙"


def test_the_benchmark_counts_errors_on_pages_and_glyphs(tmp_path, monkeypatch):
    monkeypatch.setattr(peer, "is_installed", lambda: False)
    sheet = f"path,style,work,character\npage.png,standard,W,{TEXT[:7]}山"
    texts = write_files(
        tmp_path / "texts", {"page.png": page_of(STANDARD[:8]), "labels.csv": sheet}
    )
    inks = np.array([find_ink(decode(data)).ink for data in STANDARD[:2]])
    sheets.write(tmp_path / "g/a.tif", inks, [(one, "standard", "", "test") for one in "意山"])
    pages, singles, *_ = benchmark_text(texts, tmp_path / "g").tables
    assert (pages.rows[0]["characters"], pages.rows[0]["wrong"]) == (8, 1 / 8)
    assert singles.rows[0]["right"] == 0.5


@pytest.mark.parametrize("is_taught_first", [True, False])
def test_a_correction_reads_stored_characters_like_it_until_it_is_taken_back(
    each_database, cli, tmp_path, is_taught_first
):
    def found():
        hits = cli("query", "character", "𦱌", "--json").records
        return [(one["path"], one["origin"]) for one in hits]

    files = {"page.png": page_of(STANDARD[:8]), "known.png": STANDARD[7]}
    page, known = (write_files(tmp_path, files) / name for name in files)
    cli("enqueue", known, *[page] * (not is_taught_first))
    cli("annotate", "set", "known.png", "--text", "𦱌")
    cli("enqueue", page)
    assert found() == [("known.png", "transcribed"), ("page.png", "read")]
    assert cli("query", "character", "花", "--json").records == []
    if is_taught_first:
        cli("label", "undo", "1")
    else:
        with Library.open() as library:
            library.remove("known.png")
    assert found() == []
    assert "page.png" in [one["path"] for one in cli("query", "character", "花", "--json").records]
