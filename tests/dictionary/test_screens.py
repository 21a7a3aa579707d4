"""Entries, comparisons and collages, on one library whose labels are set row by row."""

import html
import io
import re

import numpy as np
import pytest
from PIL import Image, ImageOps
from sqlalchemy import insert, select, update

from calliindex.api import Library
from calliindex.errors import UsageError
from calliindex.services.context import open_context
from calliindex.services.queries.dictionary import entries
from calliindex.services.queries.dictionary.collage import assemble, sources
from calliindex.services.queries.dictionary.instances import Filters
from calliindex.store.models import Character, Work, Writer, WriterName
from calliindex.text.variants import fold
from calliindex.vocabulary import Role
from tests.dictionary.test_scale import add_pages
from tests.support import page_of, sample_images
from tests.web.browser.driving import library_of
from tests.web.test_api import client_of
from tests.web.test_pages import follow

MARKUP = "<b>二</b>"
ROWS = [
    # Text, confidence if it was read, style, writer and work.
    ("之", 0.95, "cursive", 1, None),
    ("之", None, "cursive", 1, None),
    ("之", None, "cursive", 1, None),
    ("之", 0.4, "seal", 2, 1),
    ("之", None, "seal", None, 1),
    ("之", 0.97, None, None, None),
    ("月", 0.6, "cursive", 1, None),
    ("后", None, "cursive", 1, None),
    ("龍", 0.93, "cursive", 1, None),
    ("髮", None, "cursive", 1, None),
    ("後", None, "seal", 2, 1),
    ("月", None, "seal", 2, 1),
]
FIRST, WORK = Filters(writer_id=1), Filters(work_id=1)
IN_ORDER = select(Character.id).order_by(Character.image_id, Character.position)


def label(session, ids):
    """Make these characters those of `ROWS`."""
    for id_, name in enumerate(("一", MARKUP), 1):
        session.execute(insert(Writer).values(id=id_, name=name))
        session.execute(insert(WriterName).values(writer_id=id_, name=name, key=name))
    session.execute(insert(Work).values(id=1, key="碑", title="碑"))
    for id_, (text, confidence, style, writer, work) in zip(ids, ROWS, strict=True):
        said = {"text": None if confidence else text, "reading": text, "search_key": fold(text)}
        whose = {"writer_id": writer, "work_id": work, "role": Role.MAIN, "is_present": True}
        styled = {"current_style": style, "style": None if confidence else style}
        doubt = 1 - confidence if confidence else -1
        change = update(Character).filter_by(id=id_)
        session.execute(change.values(doubt=doubt, **said, **whose, **styled))


@pytest.fixture
def rows(context):
    """No pictures, in each database."""
    with context.database.write() as session:
        add_pages(session, 1, 1)
        where = {"image_id": 1, "page_id": 1, "page": 1}
        session.execute(insert(Character), [{"id": n, **where} for n in range(1, 13)])
        label(session, range(1, 13))
    return context


def chosen(collage):
    return [one.hit and one.hit.id for one in collage.places]


def test_an_entry_is_grouped_counted_and_paged(rows, monkeypatch):
    def groups(*asked, **lacking):
        entry = entries.read_entry(rows, "之", *asked, **lacking)
        return [
            (one.style, one.writer, one.count, one.predicted, [hit.id for hit in one.hits])
            for section in entry.sections
            for one in section.groups
        ]

    assert groups(Filters()) == [
        ("seal", MARKUP, 1, 1, [4]),
        ("seal", None, 1, 0, [5]),
        ("cursive", "一", 3, 1, [2, 3, 1]),
        (None, None, 1, 0, [6]),
    ]
    assert groups(Filters("seal"), no_writer=True) == [("seal", None, 1, 0, [5])]
    assert groups(Filters(), no_style=True) == [(None, None, 1, 0, [6])]
    assert groups(Filters("seal"), 1) == [("seal", None, 1, 0, [5])]
    entry = entries.read_entry(rows, "之", Filters("seal"))
    assert (entry.count, entry.transcribed) == (2, 1)
    assert entry.facets == entries.Facets({"seal": 2, "cursive": 3}, {MARKUP: 1}, {"碑": 2})

    monkeypatch.setattr(entries, "_SAMPLES", 1)
    monkeypatch.setattr(entries, "INSTANCES_A_PAGE", 2)
    assert groups(Filters())[2] == ("cursive", "一", 3, 1, [2])
    assert [groups(FIRST, start)[0][-1] for start in (0, 2)] == [[2, 3], [1]]
    assert entries.commonest(rows, Filters())[0] == "之"
    assert set(entries.commonest(rows, FIRST)) == set("之后龍髮")


def test_a_collage_takes_only_what_is_surely_the_character(rows):
    made = assemble(rows, "之之之月後龙發？山", FIRST)
    assert chosen(made) == [2, 3, 2, None, None, 9, None, None]
    assert [one.text for one in made.places if one.has_others] == ["月", "後", "發"]
    assert chosen(assemble(rows, "以后", WORK)) == [None, 11]
    assert chosen(assemble(rows, "皇后", WORK)) == [None, None]
    assert chosen(assemble(rows, "之", Filters("seal", 1))) == [None]

    use = {1: 1, 2: 7, 3: 12, 4: 7, 9: 1}
    made = assemble(rows, "之月月之", FIRST, use)
    assert (chosen(made), made.unmet) == ([1, 7, None, 3], [3, 4, 9])

    def listed(*asked):
        return [(one.name, one.covered, one.missing) for one in sources(rows, *asked)]

    assert listed("之月後之") == [("一", 2, "月後"), (MARKUP, 2, "之"), ("碑", 4, "")]
    assert listed("之龍", "cursive") == [("一", 2, "")]
    with rows.database.write() as session:
        session.execute(update(Character).filter_by(id=12).values(role=Role.COLOPHON))
    assert listed("月") == [(MARKUP, 1, "")]
    assert chosen(assemble(rows, "月", WORK)) == [None]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The same on two pages, the second a rubbing of the first."""
    page = page_of(sample_images("standard")[:6], rows=3)
    rubbing = io.BytesIO()
    ImageOps.invert(Image.open(io.BytesIO(page))).save(rubbing, "PNG")
    with library_of(tmp_path_factory, {"a.png": page, "b.png": rubbing.getvalue()}) as context:
        with context.database.write() as session:
            label(session, list(session.scalars(IN_ORDER)))
        yield context


@pytest.fixture(scope="module")
def ids(library):
    with library.database.read() as session:
        return list(session.scalars(IN_ORDER))


@pytest.mark.parametrize(
    ("text", "options", "size", "last"),
    [
        ("床前明月光，疑是地上霜。", {}, (2, 5), (0, 4)),
        ("床前明月光，疑是地上霜。", {"horizontal": True}, (5, 2), (4, 1)),
        ("床前明月光，疑是地上霜。", {"length": 4}, (3, 4), (0, 1)),
        ("明月\r\n\r\n幾時有", {}, (2, 3), (0, 2)),
        ("永和九年，歲在癸丑，暮春之初，會", {}, (3, 5), (0, 2)),
    ],
)
def test_a_collage_is_laid_out_as_its_text_falls(library, text, options, size, last):
    made = assemble(library, text, FIRST, **options)
    assert ((made.columns, made.rows), (made.places[-1].column, made.places[-1].row)) == (
        size,
        last,
    )


def test_the_pages_mark_readings_and_keep_the_choice(library, ids):
    client = client_of(library)
    page = client.get("/dictionary", params={"text": "之", "pick": [ids[1], ids[9]]}).text
    places = re.findall(r'href="/images/\w+\?character=(\d+)"', page)
    assert [ids.index(int(one)) for one in places] == [3, 4, 1, 2, 0, 5]
    assert re.findall(r"machine, (\d+)%", page) == ["40", "95", "97"]
    assert MARKUP not in page
    assert html.escape(MARKUP) in page
    assert f'value="{ids[1]}" checked' in page
    assert f'type="hidden" name="pick" value="{ids[9]}"' in page
    assert "No instance" in client.get("/dictionary?text=山").text
    assert ">之</a>" in client.get("/dictionary").text

    phrase = client.get("/dictionary?text=龙髮").text
    assert re.findall(r'alt="(.)"', phrase) == ["龍", "髮"]
    assert "machine, 93%" in phrase

    asked = {"pick": [ids[0], 999, ids[6]], "opacity": [10, 20, 900]}
    page = client.get("/dictionary/compare", params=asked).text
    assert re.findall(r' opacity="([\d.]+)"', page) == ["0.1", "1.0"]
    assert "1 of those chosen is no longer" in page

    page = client.get("/dictionary/collage?text=之月龍&writer=一&use=1:999&at=2").text
    assert "2 of 3 characters" in page
    assert "marks 1 that the machine" in page
    assert "1 choice in this address" in page
    (choice,) = re.findall(r'href="([^"]+use=[^"]+)#place-2"', page)
    page = client.get(html.unescape(choice)).text
    assert "3 of 3 characters" in page
    assert "machine, 60%" in page


def test_a_group_is_opened_and_paged_through(library, ids, monkeypatch):
    monkeypatch.setattr(entries, "_SAMPLES", 1)
    monkeypatch.setattr(entries, "INSTANCES_A_PAGE", 2)
    client = client_of(library)
    (more,) = re.findall(r'href="([^"]+)">Show all', client.get("/dictionary?text=之").text)
    first = client.get(html.unescape(more))
    second = follow(client, first, "next")
    listed = [re.findall(r'name="pick" value="(\d+)"', one.text) for one in (first, second)]
    assert listed == [[str(ids[1]), str(ids[2])], [str(ids[0])]]
    assert follow(client, second, "next") is None


def test_bad_questions_are_refused_with_the_cause(library):
    client = client_of(library)
    for path, cause in {
        "/dictionary?text=之&writer=誰": "no writer named",
        "/dictionary/compare?" + "&".join(f"pick={n}" for n in range(13)): "at most 12",
        "/dictionary/collage?writer=一&text=" + "之" * 401: "1 to 400",
        "/dictionary/collage?writer=一&text=之&use=first": "PLACE:ID",
        "/api/query/collage?text=之": "Name the writer",
        "/api/query/collage?text=之&writer=一&length=0": "1 to 40",
        f"/api/query/collage?png=1&text=之&writer=一&use=1:{10**17}": "no instance of character 1",
    }.items():
        response = client.get(path)
        assert (response.status_code, cause in response.text) == (400, True), path


def test_a_rubbing_and_ink_on_paper_give_the_same_ink(library, ids):
    client = client_of(library)
    inks = []
    for hit in entries.chosen_hits(library, [ids[0], ids[6], ids[1]]):
        response = client.get(f"/characters/{hit.image}/{hit.id}.png?side=200")
        inks.append(np.asarray(Image.open(io.BytesIO(response.content)))[..., 1] > 127)
    same, other = ((inks[0] & one).sum() / (inks[0] | one).sum() for one in inks[1:])
    assert inks[0].shape == (200, 200)
    assert 0.05 < inks[0].mean() < 0.5
    assert other < 0.6 < 0.8 < same


def test_the_command_the_route_and_python_give_one_collage(
    library, ids, cli, monkeypatch, tmp_path
):
    monkeypatch.setenv("CALLIINDEX_HOME", str(library.settings.home))
    client, file = client_of(library), tmp_path / "made.png"
    use = f"1:{ids[0]}"
    words = "query", "collage", "之山\n龍", "--writer", "一", "--use", use, "--output", file
    places, asked = cli(*words, "--json").records, {"text": words[2], "writer": "一", "use": use}
    assert [one["hit"] and one["hit"]["confidence"] for one in places] == [0.95, None, 0.93]
    assert client.get("/api/query/collage", params=asked).json()["places"] == places
    assert (
        client.get("/api/query/collage", params=asked | {"png": True}).content == file.read_bytes()
    )
    with open_context() as context:
        made = Library(context).collage(words[2], writer="一", use={1: ids[0]})
        assert made.png == file.read_bytes()
        assert [one.name for one in Library(context).collage_sources("龍")] == ["一"]
        with pytest.raises(UsageError, match="Name the writer"):
            Library(context).collage("之")
    listed = client.get("/api/query/collage/sources?text=之月").json()["sources"]
    assert cli("query", "collage", "之月", "--json").records == listed
    assert len(listed) == 3
    assert "a new file" in cli(*words).err

    sheet = np.asarray(Image.open(file))[200:-200, 200:-200]
    darkest = sheet.reshape(2, 400, 2, 400).min(axis=(1, 3))
    assert darkest.tolist() == [[0, 0], [255, 127]]  # The gap is grey, at the bottom right.
