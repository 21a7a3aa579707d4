"""Libraries made by plain SQL: upgrading one, and how much of a large one a search reads."""

import re
from contextlib import closing
from itertools import product
from random import Random

from sqlalchemy import Boolean, MetaData, event, text

from calliindex.benchmarks.dictionary import fill, run
from calliindex.services.context import open_context
from calliindex.services.queries.dictionary import anchors, phrases
from calliindex.services.queries.dictionary.instances import Filters, named_filters
from calliindex.services.queries.dictionary.search import find_text
from calliindex.settings import load_settings
from calliindex.store import schema
from calliindex.store.database import Database, database_url

PAGE = 100


def add_rows(session, name, first, last, /, **values):
    """Rows numbered `n`, from SQL expressions. Other columns that need a value get a blank one."""
    tables = MetaData()
    tables.reflect(session.connection(), only=[name], resolve_fks=False)
    table = tables.tables[name]
    blank = {str: "''", dict: "'{}'"}
    needed = {
        one.name: "false" if isinstance(one.type, Boolean) else blank.get(one.type.python_type, "0")
        for one in table.c
        if not one.nullable and one.server_default is None
    }
    values = needed | ({"id": "n"} if "id" in table.c else {}) | values
    session.execute(
        text(
            f"WITH RECURSIVE numbers(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers "
            f"WHERE n < {last}) INSERT INTO {name} ({', '.join(values)}) "
            f"SELECT {', '.join(values.values())} FROM numbers"
        )
    )


def add_pages(session, first, last):
    add_rows(session, "images", first, last, sha256="CAST(n AS text)")
    add_rows(session, "pages", first, last, image_id="n", number="1", found_by="'finder'")


def test_an_upgrade_makes_transcriptions_and_names_searchable(each_database):
    with closing(Database(database_url(load_settings()))) as database:
        with database.write() as session:
            schema.migrate(session.connection(), "0007")
            add_pages(session, 1, 1)
            add_rows(session, "works", 1, 1, key="'蘭亭序'", title="'蘭亭序'")
            add_rows(session, "writers", 1, 1, name="'鍾繇'")
            add_rows(session, "writer_names", 1, 1, key="'鍾繇'", name="'鍾繇'", writer_id="1")
            add_rows(session, "labels", 1, 1, image_id="1", work_id="1", fields="'{}'")
            about = {"image_id": "1", "page_id": "1", "writer_id": "1", "is_present": "n < 4"}
            add_rows(session, "characters", 1, 4, **about, text="substr('龍竜之龍', n, 1)")
            predicted = {"task": "'style'", "value": "'seal'", "scores": "'{}'"}
            add_rows(session, "predictions", 2, 2, character_id="n", **predicted)
        schema.upgrade(database)
    with open_context() as context:
        hits = find_text(context, "龙", named_filters(context, writer="锺繇", work="兰亭序"))
        assert [(one.text, one.origin) for one in hits] == [(one, "transcribed") for one in "龍竜"]
        assert [one.id for one in find_text(context, "龙", Filters("seal"))] == [2]
        assert [one.id for one in find_text(context, "龙之")] == [2]


def grow(context, first, last):
    """Pages of 之乎者也. The first writer never writes seal, and the second only on ten pages."""
    with context.database.write() as session:
        if first == 1:
            add_rows(session, "writers", 1, 2, name="CAST(n AS text)")
        add_pages(session, first, last)
        add_rows(
            session,
            "characters",
            first * PAGE,
            last * PAGE + PAGE - 1,
            image_id=f"n / {PAGE}",
            page_id=f"n / {PAGE}",
            position=f"n % {PAGE}",
            is_present="true",
            role="'main'",
            search_key="substr('之乎者也', n % 4 + 1, 1)",
            next_key=f"CASE WHEN n % {PAGE} = {PAGE - 1} THEN '' "
            "ELSE substr('乎者也之', n % 4 + 1, 1) END",
            doubt="CASE WHEN n / 400 % 3 = 1 THEN -1 ELSE n % 97 / 100.0 END",
            writer_id=f"CASE WHEN n < {10 * PAGE} THEN 2 WHEN n / 4 % 2 = 0 THEN 1 END",
            current_style="CASE WHEN n / 4 % 2 = 0 THEN 'standard' ELSE 'seal' END",
            work_id=f"CASE WHEN n < {2 * PAGE} THEN 7 END",
        )
        if not context.database.file:
            session.execute(text("ANALYZE"))


def work_done(context, words, filters):
    """SQLite's steps, or the characters that PostgreSQL read."""
    done = []

    def watch(connection, cursor, statement, parameters, *_):
        if "characters" not in statement:
            return
        driver = connection.connection.driver_connection
        if context.database.file:
            driver.set_progress_handler(lambda: done.append(1), 10)
        else:
            ((plans,),) = driver.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters)
            done.append(rows_read(plans[0]["Plan"]))

    event.listen(context.database.engine, "before_cursor_execute", watch)
    find_text(context, words, filters, top=10)
    event.remove(context.database.engine, "before_cursor_execute", watch)
    return sum(done)


def rows_read(plan):
    own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    below = sum(map(rows_read, plan.get("Plans", ())))
    return below + own * (plan.get("Relation Name") == "characters")


def test_a_first_page_reads_no_more_of_a_larger_library(context, monkeypatch):
    monkeypatch.setattr(anchors, "_COUNTED", 50)
    monkeypatch.setattr(phrases, "BATCH", 20)
    choices = product((None, "seal", "cursive"), (None, 1, 2), (None, 7))
    questions = [("之", Filters(*one)) for one in choices] + [
        (one, Filters()) for one in ("之之者者", "乎者也")
    ]
    grow(context, 1, 20)
    small = [work_done(context, *one) for one in questions]
    assert len({one.id for one in find_text(context, "乎者也")}) == 20 * PAGE / 4
    grow(context, 21, 200)
    for question, before in zip(questions, small, strict=True):
        assert work_done(context, *question) <= 1.5 * before + PAGE / 4, question
    assert min(small[0], small[-1]) >= 10


def test_phrases_are_found_wherever_a_plain_search_finds_them_across_pages_too(context):
    fill.fill(context, 2000)
    works = ["".join(map(fill.page_text, range(first, first + 10))) for first in (1, 11)]
    random = Random(0)
    for _ in range(30):
        start, length = (
            fill.PAGE * random.randint(1, 9) - random.randint(0, 6),
            random.randint(2, 8),
        )
        phrase = "".join(
            "?" if 0 < at < length - 1 and random.random() < 0.2 else one
            for at, one in enumerate(works[0][start:][:length])
        )
        expected = {
            fill.PAGE + 1000 * number + found.start()
            for number, work in enumerate(works)
            for found in re.finditer(f"(?={phrase.replace('?', '.')})", work)
        }
        hits = find_text(context, phrase)
        assert {one.id for one in hits if not one.misread} == expected, phrase
        ranked = [(one.origin == "transcribed", one.confidence) for one in hits]
        assert ranked == sorted(ranked, reverse=True)


def test_the_benchmark_times_each_search_in_both_libraries(monkeypatch):
    commands = []
    monkeypatch.setattr(run, "run_command", lambda _, words: commands.append(words))
    (table,) = run.benchmark_dictionary(4000, 2000, 1).tables
    assert table.rows[0]["hits at 4,000"] == 48
    assert all(row["hits at 2,000"] and row["ratio"] > 0 for row in table.rows)
    assert len(commands) == 2 * len(table.rows)
