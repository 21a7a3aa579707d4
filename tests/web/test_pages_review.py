"""Corrections, their history and their undoing, in the pages and on the command line."""

import pytest
from sqlalchemy import select

from calliindex.store.models import Image, Label, LibraryEntry, Origin
from tests.support import drain, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import SEAL, STANDARD, sha

IMAGE = sha(SEAL[0])


def label(context, image=IMAGE):
    with context.database.read() as session:
        query = select(Label.style, Label.origin).join(Image).where(Image.sha256 == image)
        return tuple(session.execute(query).one())


def voting(context):
    drain(context)
    with context.database.read() as session:
        return sorted(session.scalars(select(LibraryEntry.style)))


def states(cli, *arguments):
    return [row["state"] for row in cli("label", "history", "--json", *arguments).records]


@pytest.fixture
def folder(context, cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"seal/0.png": SEAL[0], "other.png": STANDARD[0]}))
    return tmp_path


def test_a_correction_reaches_the_index_and_so_does_its_undoing(context, cli, folder):
    client, other = client_of(context), sha(STANDARD[0])
    assert other in client.get("/review").text
    done = client.post(f"/images/{other}/style", data={"style": "楷書", "back": "review"})
    assert "was labelled standard" in done.text
    assert "Nothing to review" in done.text
    assert voting(context) == ["seal", "standard"]

    undone = client.post("/history/1/undo", data={"back": "review"})
    assert "is unlabelled again" in undone.text
    assert label(context, other) == (None, Origin.FOLDER)
    assert voting(context) == ["seal"]
    assert client.post("/history/1/undo").status_code == 409
    assert client.post("/history/99/undo").status_code == 409


def test_setting_a_label_returns_to_the_page_that_was_open(context, folder):
    fields = {"style": "cursive", "seen": "seal", "page": 2}
    done = client_of(context).post(f"/images/{IMAGE}/style", data=fields, follow_redirects=False)
    assert done.headers["location"] == f"/images/{IMAGE}?page=2"


def test_changes_are_undone_newest_first_back_to_the_origin(context, cli, folder):
    for arguments in (["set", IMAGE, "cursive"], ["set", IMAGE, "cursive"], ["remove", IMAGE]):
        assert cli("label", *arguments).code == 0
    cli("label", "set", IMAGE, "cursive")
    assert states(cli) == ["current", "superseded", "superseded"]
    refused = cli("label", "undo", 1)  # Its style is the present one, but not by its doing.
    assert (refused.code, "changed again" in refused.err) == (1, True)
    assert label(context) == ("cursive", Origin.CORRECTED)

    assert cli("label", "undo", 1, 2, 3).code == 0
    assert label(context) == ("seal", Origin.FOLDER)
    assert states(cli, IMAGE) == ["undone"] * 3
    assert states(cli, "other.png") == []
    assert cli("label", "history", "nothing.png").code == 1


def test_neither_undo_nor_a_stale_page_overwrites_a_later_change(context, cli, folder):
    client = client_of(context)
    client.post(f"/images/{IMAGE}/style", data={"style": "cursive", "seen": "seal"})
    stale = client.post(f"/images/{IMAGE}/style", data={"style": "standard", "seen": "seal"})
    assert stale.status_code == 409
    assert label(context) == ("cursive", Origin.CORRECTED)

    cli("enqueue", write_files(folder, {"labels.csv": "path,style\nseal/0.png,clerical"}))
    assert client.post("/history/1/undo").status_code == 409
    assert label(context) == ("clerical", Origin.STATED)
    cli("label", "remove", IMAGE, "--delete-images")
    assert states(cli) == []
