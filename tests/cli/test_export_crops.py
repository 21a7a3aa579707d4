"""`export --format crops`, from the command line, from Python and over HTTP."""

import csv
import io
import shutil
import zipfile

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from sqlalchemy import select, update

from calliindex.api import Library
from calliindex.imaging.decode import decode
from calliindex.services.context import open_context
from calliindex.services.pipeline import pages
from calliindex.store.models import Annotation, Character, OriginalChunk, Page
from calliindex.web.app import create_app
from tests.support import page_of, sample_images

PAGE = page_of(sample_images("standard")[:4], rows=2)
WRITER, WORK = "=HYPERLINK(1)", "007"


def sheet(folder):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A lone character, and a page of four: a person labelled the first and deleted the last."""
    home = tmp_path_factory.mktemp("crops")
    with Library.open(home) as library:
        library.declare("oracle bone")
        library.add(sample_images("seal")[0])
        library.add(PAGE, work=WORK)
        first, *_, last = library.parts(PAGE)[-4:]
        library.erase(last.target)
        library.annotate(first.target, text="永", style="oracle bone", writer=WRITER)
    return home


@pytest.fixture
def stored(filled, home):
    shutil.copytree(filled, home, dirs_exist_ok=True)
    with open_context() as context:
        yield context


def test_the_sheet_says_whose_each_label_is_and_where_each_crop_is_from(
    stored, tmp_path, monkeypatch
):
    library, decoded, decode_page = Library(stored), [], pages._decode
    parts = library.parts(PAGE)[-3:]
    with stored.database.write() as session:
        session.execute(update(Character).values(reading="之", reading_confidence=0.75))
        session.execute(update(Character).filter_by(position=2).values(reading=None))
        session.execute(update(Page).values(turn=90))
    monkeypatch.setattr(pages, "_decode", lambda *all_: decoded.append(1) or decode_page(*all_))

    exported = library.export(tmp_path / "set", "crops", work=WORK)

    assert (exported.written, exported.failures, len(decoded)) == (3, [], 1)
    rows = sheet(tmp_path / "set")

    def cells(*names):
        return [tuple(row[name] for name in names) for row in rows]

    assert cells("character", "character_origin", "model_character") == [
        ("永", "person", ""),
        ("", "model-labelled", "之"),
        ("", "", ""),
    ]
    assert rows[1]["model_character_confidence"] == "0.75"
    assert cells("style", "style_origin", "model_style") == [
        ("oracle bone", "person", ""),
        *[("", "model-labelled", one.predicted) for one in library.parts(PAGE)[-2:]],
    ]
    predicted = library.parts(PAGE)[-1].confidence
    assert float(rows[2]["model_style_confidence"]) == pytest.approx(predicted, abs=1e-4)
    assert cells("writer", "writer_origin") == [(f"'{WRITER}", "person"), ("", ""), ("", "")]
    image = library.images()[1].image
    assert set(cells("work", "source_image", "source_page")) == {("'007", image, "1")}
    for row, part in zip(rows, parts, strict=True):
        x, y, width, height = (int(row[f"source_{n}"]) for n in ("x", "y", "width", "height"))
        assert (f"character:{row['source_id']}", (x, y, width, height)) == (part.target, part.box)
        crop = np.asarray(Image.open(tmp_path / "set" / row["path"]))
        assert np.array_equal(crop, library.crop(part).pixels)
        margin = -int(-max(width, height) // 8) + 1
        inside = np.rot90(crop, -1)[margin : margin + height, margin : margin + width]
        assert np.array_equal(inside, decode(PAGE)[y : y + height, x : x + width])

    with stored.database.write() as session:
        session.execute(update(OriginalChunk).values(data=b"rot"))
    exported = library.export(tmp_path / "damaged", "crops", work=WORK)
    assert (exported.written, sheet(tmp_path / "damaged")) == (0, [])
    assert [cause[:7] for _, cause in exported.failures] == ["page 1:"]
    answer = client_of(stored).post("/api/export", data={"format": "crops", "work": WORK})
    assert answer.headers["X-Left-Out"] == "1"
    assert b"page 1:" in zipfile.ZipFile(io.BytesIO(answer.content)).read("left-out.txt")


def test_enqueuing_the_set_brings_in_only_peoples_labels(stored, cli, tmp_path, monkeypatch):
    assert cli("export", "--format", "crops", tmp_path / "set").code == 0
    assert [row["style_origin"] for row in sheet(tmp_path / "set")].count("model-labelled") == 3
    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "other"))
    assert cli("enqueue", tmp_path / "set", "--json").record["done"] == 4
    with open_context() as context, context.database.read() as session:
        labels = Annotation.field.in_(["text", "style", "writer"]) & Annotation.value.is_not(None)
        said = session.scalars(select(Annotation.value).where(labels)).all()
    assert sorted(said) == sorted(["永", "oracle bone", WRITER])


def test_wrong_calls_write_nothing(stored, cli, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for cause, *arguments in [
        ("not an empty folder", "--format", "crops", tmp_path),
        ("would label", "--format", "crops", tmp_path / "seal"),
        ("no work named", "--format", "crops", tmp_path / "set", "--work", "absent"),
        ("takes a new folder", "--format", "crops"),
        ("takes a new folder", "--format", "crops", tmp_path, "--force"),
        ("goes with --format", tmp_path / "table.csv", "--work", WORK),
    ]:
        result = cli("export", *arguments)
        assert (result.code, cause in result.err) == (2, True), result.err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def client_of(context):
    return TestClient(create_app(context), base_url="http://localhost")


def test_the_route_gives_a_works_folder_as_a_zip_file(stored, cli, tmp_path):
    result = cli("export", "--format", "crops", tmp_path, "--work", WORK)
    assert "Wrote 3 crop(s)" in result.err
    client = client_of(stored)
    answer = client.post("/api/export", data={"format": "crops", "work": WORK})
    assert client.post("/api/export", data={"format": "crops", "work": "?"}).status_code == 400
    assert client.post("/api/export", data={"format": "tar"}).status_code == 422
    assert (answer.headers["Content-Type"], answer.headers["X-Left-Out"]) == (
        "application/zip",
        "0",
    )
    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            path.relative_to(tmp_path).as_posix(): path.read_bytes()
            for path in tmp_path.rglob("*.*")
        }
