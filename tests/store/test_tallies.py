from contextlib import closing

import pytest
from sqlalchemy import delete, func, insert, select, text, update

from calliindex.services.admin.status import read_status
from calliindex.services.catalogue.gallery import PAGE_SIZE, browse
from calliindex.services.catalogue.operations import recent_sources
from calliindex.services.catalogue.selection import Selection
from calliindex.settings import load_settings
from calliindex.store import queue, schema, tallies
from calliindex.store.database import Database, database_url
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Image, ImagePrediction, Label, Tally
from calliindex.store.tallies import Counted
from tests.support import sample_images, styled_folder, write_files

PREDICTED = {"confidence": 1, "scores": {}, "margin": 1, "uncertain": False, "mixed": {}}


def add_images(session, ids):
    session.execute(insert(Image), [{"id": n, "sha256": f"{n:064}", "size": 1} for n in ids])
    session.execute(insert(Label), [{"image_id": n} for n in ids])


def predict(session, ids, style):
    rows = [{"image_id": n, "style": style, "model": "m", **PREDICTED} for n in ids]
    session.execute(insert(ImagePrediction), rows)


def assert_exact(database):
    with database.read() as session:
        assert {name: tallies.errors(session, name) for name in Counted} == {n: {} for n in Counted}


def test_counts_follow_ingest_correction_and_removal(cli, context, tmp_path):
    folder = write_files(styled_folder(tmp_path, 2), {"new.png": sample_images("cursive")[0]})
    cli("enqueue", folder)
    status = read_status(context)
    assert (status.images, status.characters, status.predictions) == (5, 5, 1)
    assert (status.labels, status.jobs["done"]) == ({"seal": 2, "standard": 2}, 5)
    assert recent_sources(context, 1)[0][1] == 5
    with context.database.write() as session:
        session.execute(update(Label).where(Label.style == "seal").values(style="clerical"))
        session.execute(delete(Image).where(Image.id.in_(select(ImagePrediction.image_id))))
    status = read_status(context)
    assert (status.images, status.characters, status.predictions) == (4, 4, 0)
    assert browse(context, Selection()).styles == status.labels == {"clerical": 2, "standard": 2}
    assert_exact(context.database)


def test_a_label_hides_a_prediction_only_while_it_lasts(context):
    steps = [
        (update(Label).values(style="seal"), {"seal": 1}),
        (update(ImagePrediction).values(style="standard"), {"seal": 1}),
        (update(Label).values(style=None), {"standard": 1}),
        (update(ImagePrediction).values(style="cursive"), {"cursive": 1}),
        (delete(ImagePrediction), {"": 1}),
    ]
    with context.database.write() as session:
        add_images(session, [1])
        predict(session, [1], "cursive")
        for statement, styles in steps:
            session.execute(statement)
            assert tallies.read(session, Counted.STYLES) == styles


def test_rows_are_folded_and_lose_nothing(context):
    for first in range(0, 900, 300):
        with context.database.write() as session:
            add_images(session, range(first + 1, first + 101))
            queue.request(session, JobKind.INGEST, range(first, first + 300))
    with context.database.read() as session:
        assert session.scalar(select(func.count(Tally.id))) < 300
        assert queue.count_by_state(session)["pending"] == 900
    assert_exact(context.database)


@pytest.mark.parametrize("each_database", ["postgresql"], indirect=True)
def test_writers_do_not_wait_for_each_others_counts(context):
    with context.database.write() as first:
        queue.request(first, JobKind.INGEST, range(300))
        first.execute(text("SET CONSTRAINTS ALL IMMEDIATE"))  # It is in the middle of folding.
        with context.database.write() as second:
            second.execute(text("SET LOCAL lock_timeout = '1s'"))
            queue.request(second, JobKind.INGEST, range(300, 600))
        assert read_status(context).jobs["pending"] == 300
    assert read_status(context).jobs["pending"] == 600


@pytest.mark.parametrize("style", [None, "seal"])
def test_the_gallery_pages_forwards_and_back(context, style):
    with context.database.write() as session:
        add_images(session, range(1, 221))
        predict(session, range(2, 221, 2), "seal")
    wanted = list(range(2, 221, 2) if style else range(1, 221))
    after, before = 0, None
    for start in range(0, len(wanted), PAGE_SIZE):
        shelf = browse(context, Selection(style=style), after)
        assert [card.id for card in shelf.cards] == wanted[start : start + PAGE_SIZE]
        assert (shelf.start, shelf.total, shelf.previous) == (start, len(wanted), before)
        after, before = shelf.next, after
    assert (after, shelf.total_of_all_styles) == (None, 220)


def test_check_repairs_a_wrong_tally_and_a_wrong_current_style(cli, context, tmp_path):
    cli("enqueue", styled_folder(tmp_path, 1))
    with context.database.write() as session:
        session.execute(delete(Tally).where(Tally.name == Counted.CHARACTERS))
        session.execute(update(Label).values(current_style="seal"))
    found = cli("check").out
    assert "the count of characters is wrong" in found
    assert "1 image(s) are under the wrong style" in found
    assert cli("check", "--repair").code == 0
    assert read_status(context).characters == 2
    assert browse(context, Selection()).styles == {"seal": 1, "standard": 1}


def test_an_upgrade_counts_what_is_there(each_database):
    with closing(Database(database_url(load_settings()))) as database:
        with database.write() as session:
            schema.migrate(session.connection(), "0004")
            add_images(session, [1, 2])
            predict(session, [1], "seal")
        schema.upgrade(database)
        with database.read() as session:
            assert tallies.read(session, Counted.STYLES) == {"seal": 1, "": 1}
        assert_exact(database)


def test_a_restored_library_goes_on_counting(cli, each_database, tmp_path, monkeypatch):
    with monkeypatch.context() as embedded:
        embedded.delenv("CALLIINDEX_DATABASE_URL", raising=False)
        embedded.setenv("CALLIINDEX_HOME", str(tmp_path / "first"))
        cli("enqueue", styled_folder(tmp_path / "old", 1))
        assert cli("db", "backup", tmp_path / "backup").code == 0
    assert cli("db", "restore", tmp_path / "backup").code == 0
    cli("enqueue", styled_folder(tmp_path / "new", 1, ["cursive"]))
    assert cli("status", "--json").record["labels"] == {"seal": 1, "standard": 1, "cursive": 1}
