from functools import partial

import pytest
from sqlalchemy import create_engine, func, inspect, select

from calliindex.benchmarks.changes import reading, run, writing
from calliindex.benchmarks.changes.libraries import build, scratch_library, work
from calliindex.benchmarks.changes.meter import Meter
from calliindex.benchmarks.dataset import load_styled
from calliindex.services.admin.status import read_status
from calliindex.services.catalogue.facets import Facet, groups
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import open_context
from calliindex.services.indexes.index_similar import open_hands
from calliindex.store.models import Character
from calliindex.vocabulary import Level
from tests.support import styled_folder


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


def test_copies_are_indexed_and_a_scan_of_them_is_metered(url, tmp_path):
    with scratch_library(url) as settings:
        build(settings, load_styled(styled_folder(tmp_path)), 10, 1000)
        with open_context(settings) as context:
            work(context)
            status = read_status(context)
            assert (status.characters, status.predictions) == (1000, 990)
            assert (sum(status.labels.values()), status.jobs["pending"]) == (10, 0)
            assert [one.images for one in groups(context, Facet.WORK, Selection())] == [200] * 4 + [
                190,
                10,
            ]

            def ask(query):
                with context.database.read() as session:
                    session.execute(query)

            with context.database.read() as session:
                assert len(open_hands(context, session, Level.CHARACTER)) == 1000
            meter, widest = Meter(context.database), select(func.max(Character.width))
            assert meter(partial(ask, widest)).read >= 1000
            assert meter(partial(ask, select(func.max(Character.id)))).read < 200
    if url:
        engine = create_engine(url)
        assert inspect(engine).get_schema_names() == ["information_schema", "public"]
        engine.dispose()


def test_both_sizes_are_measured_and_the_users_library_is_left_alone(cli, home, monkeypatch):
    def in_this_process(settings, words):
        with monkeypatch.context() as patch:
            patch.setenv("CALLIINDEX_HOME", str(settings.home))
            assert cli(*words).code == 0

    monkeypatch.setattr(run, "in_fresh_process", lambda call, *given: call(*given))
    monkeypatch.setattr(writing, "_DELIVERIES", 1)
    monkeypatch.setattr(reading, "_CALLS_A_ROUND", 1)
    monkeypatch.setattr(reading, "run_command", in_this_process)
    result = cli("benchmark", "changes", "--small=40", "--characters=80", "--rounds=1", "--json")
    rows = {row["measure"]: row for table in result.record["tables"] for row in table["rows"]}
    for name in ("add: CPU ms", "relabel: SQLite steps", "cold similar query", "SQL, bytes each"):
        assert rows[name]["ratio"] == pytest.approx(rows[name]["at 80"] / rows[name]["at 40"])
    assert not list(home.iterdir())
