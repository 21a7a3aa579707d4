"""The pages that answer questions, over HTTP, on pages composed of real pen hands."""

import html
import re
from urllib.parse import quote

import numpy as np
import pytest
from sqlalchemy import event

from calliindex.api import Library
from calliindex.imaging.decode import decode
from calliindex.services.admin.status import read_status
from calliindex.services.annotations import corrections
from calliindex.services.catalogue.report import _varied
from calliindex.services.context import open_context
from calliindex.services.pipeline import find
from calliindex.services.queries import hands, typefaces
from calliindex.vocabulary import STYLES
from tests.support import drain, page_of, sample_images, write_files
from tests.web.browser.driving import library_of
from tests.web.test_api import client_of
from tests.web.test_pages import MARKUP, sha, shown

SEAL = sample_images("seal")
TOP_LINE, TOP_HALF = "0,0,1404,125", "0,0,1404,235"


@pytest.fixture(scope="module")
def files(pens):
    return {
        "a1.png": pens.letter(0, 0),
        "a2.png": pens.letter(0, 1),
        "b.png": pens.letter(1, 0),
        "both.png": pens.page(*pens.lines(2, 0), *pens.lines(3, 0)),
        "seal0.png": SEAL[0],
        "seal1.png": SEAL[1],
    }


@pytest.fixture(scope="module")
def library(tmp_path_factory, files):
    rows = ["a1.png,A,,", "a2.png,A,,", "b.png,B,,", "both.png,,Scroll,"]
    rows += ["seal0.png,,,seal", "seal1.png,,,seal"]
    sheet = "\n".join(["path,writer,work,style", *rows])
    with library_of(tmp_path_factory, files | {"labels.csv": sheet}) as context:
        yield context


@pytest.fixture(scope="module")
def client(library):
    return client_of(library)


@pytest.fixture
def findings(monkeypatch):
    """The size of each picture that is cut and encoded."""
    sizes, segment = [], find.segment

    def watched(pixels, layout):
        sizes.append(pixels.shape[1::-1])
        return segment(pixels, layout)

    monkeypatch.setattr(find, "segment", watched)
    return sizes


def words(response, between=r"<main.*</main>"):
    text = re.sub(r"<[^>]+>", "", re.search(between, response.text, re.DOTALL)[0])
    return " ".join(html.unescape(text).split())


def verdict(response):
    return words(response, r'<p class="lead verdict">.*?</p>')


def ask(client, data, **fields):
    return client.post("/ask", files={"image": ("mine.png", data)}, data=fields)


def ask_stored(client, data, **fields):
    return client.post("/ask/part", data={"image": sha(data), "page": 1} | fields)


def test_one_finding_gives_the_answers_of_the_separate_questions(client, library, pens, findings):
    page, before = pens.letter(1, 1), read_status(library)
    answer = ask(client, page)
    assert findings == [(1404, 280)]
    assert read_status(library) == before
    assert verdict(answer) == "B"
    assert shown(answer)[0] == sha(pens.letter(1, 0))
    assert words(answer, "<h1>.*</h1>") == "Pen writing or print"

    read = Library(library).text(page)
    marks = re.findall(r"<(?:a|span)([^>]*data-place[^>]*)>(.)</", answer.text)
    assert "".join(text for _, text in marks) == read.text.replace("\n", "")
    for (attributes, text), one in zip(marks, read.characters, strict=True):
        assert ("unread" in attributes) == (text == "□")
        assert ("doubtful" in attributes) == (text != "□" and one.confidence < 0.7)
        assert (f"/dictionary?text={quote(text)}" in attributes) == (text != "□")


def test_type_is_shown_as_drawn_beside_its_rivals_and_with_its_credit(client):
    answer = ask(client, page_of(sample_images("clerical")[:2]))
    assert "Clerical script" in words(answer)
    assert "type, not calligraphy" in words(answer)
    assert "Ministry of Education" in words(answer)
    pictures = re.findall(r'src="(/ask/type/[^"]+)" alt="(.) in (\S+) type', answer.text)
    for row, character in ((pictures[:5], "意"), (pictures[5:], "初")):
        assert row[0][2] == "clerical"
        assert {one[1:] for one in row} == {(character, style) for style in STYLES}
    assert client.get(pictures[0][0]).content == sample_images("clerical")[0]
    assert client.get("/ask/type/seal/x.png").status_code == 404


def test_an_explanation_has_type_where_the_library_is_empty():
    with open_context() as context:
        sheet = np.asarray(Library(context).explain(SEAL[2]).convert("L"))
    for column, style in ((1, "seal"), (5, None)):
        tile = sheet[36:276, 256 * column + 8 :][:, :240]
        own = decode(typefaces.faces()["seal"]["水"].png)
        assert tile.min() < 50
        assert (abs(tile.mean() - own.mean()) < 0.3) == bool(style)
    assert sheet[28 + 284 :].min() < 50  # The credits.


def test_a_part_is_asked_about_alone(client, files, pens, findings):
    page = pens.page(*pens.lines(1, 1), *pens.lines(0, 2))
    assert verdict(ask(client, page, box=TOP_HALF)) == "B"
    assert verdict(ask(client, page, box="0, 240, 9999, 9999")) == "A"
    assert findings == [(1404, 235), (1404, 260)]
    assert words(ask(client, page, box="0,0,25,25"), "<h1>.*</h1>") == "No writing found"
    against = {"image": ("mine.png", page), "against": ("b.png", files["b.png"])}
    pair = client.post("/ask", files=against, data={"box": TOP_HALF, "want": "comparison"})
    assert words(pair, "<h1>.*</h1>") == "One hand"


def test_a_stored_page_is_no_evidence_about_itself(client, files):
    alone = ask_stored(client, files["b.png"])
    assert verdict(alone) != "B"
    assert re.search(r"has \d+ characters of this as B’s. That had no say", words(alone))
    assert shown(alone)
    assert sha(files["b.png"]) not in shown(alone)
    assert verdict(ask_stored(client, files["b.png"], box=TOP_LINE)) == "B"  # By its other line.

    report = ask_stored(client, files["a1.png"], want="report")
    assert words(report, "<h1>.*</h1>") == "A"
    assert "Left out of A's samples" in words(report)
    assert f'href="/images/{sha(files["a1.png"])}' not in report.text
    assert "weighed against itself" not in report.text
    whole = client.post("/ask/writer", files={"images": ("a.png", files["a1.png"])})
    assert "weighed against itself" in whole.text

    examples = re.findall(r'example"><a href="/images/(\w+)', ask(client, SEAL[0]).text)
    assert examples == [sha(SEAL[1])]


def test_a_part_that_is_not_there_is_refused(client, files, findings, monkeypatch):
    for fields, status, cause in [
        ({"box": "1,2,3"}, 400, "x,y,width,height"),
        ({"box": "1404,0,5,5"}, 400, "1404 by 280"),
        ({"box": "5,5,0,5"}, 400, "holds nothing"),
        ({"page": 2}, 404, "no such image or page"),
        ({"image": "0" * 64}, 404, "no such image or page"),
        ({"want": "comparison"}, 400, "Choose the writing"),
    ]:
        refused = ask_stored(client, files["b.png"], **fields)
        assert (refused.status_code, cause in words(refused)) == (status, True)
    assert "mine.png has no page 2" in ask(client, SEAL[0], page=2, box="0,0,9,9").text
    monkeypatch.setattr("calliindex.web.pages.ask.MAX_MEGAPIXELS", 0)
    assert "a smaller part" in ask_stored(client, files["b.png"]).text
    assert findings == []


def regions(response):
    return re.findall(r"<text>(.)</text>", response.text)


def test_dropped_leaves_are_numbered_by_hand_and_a_bad_one_fails_alone(client, files):
    leaves = [files["a1.png"], b"no image", files["b.png"], files["a2.png"], SEAL[0]]
    found = client.post("/ask/hands", files=[("images", (MARKUP, data)) for data in leaves])
    assert regions(found) == ["1", "2", "1", "?"]
    assert "Too little writing 1 character in 1 region" in words(found)
    assert found.text.count('role="alert"') == 1
    assert MARKUP not in found.text
    assert 'name="writer"' not in found.text
    assert client.post("/ask/hands", data={"work": " "}).status_code == 400


def test_a_hand_of_a_work_is_named_only_as_it_was_seen(client, library):
    found = client.post("/ask/hands", data={"work": "Scroll"})
    assert regions(found) == ["1", "2"]
    seen = re.findall(r'name="seen" value="(\w+)"', found.text)[1]
    fields = {"work": "Scroll", "hand": 2, "seen": seen}
    named = client.post("/ask/hands/name", data=fields | {"writer": MARKUP})
    assert re.search(
        rf"Hand 2 (\d+) characters in 1 region; \1 under {re.escape(MARKUP)}", words(named)
    )
    late = client.post("/ask/hands/name", data=fields | {"writer": "D"})
    assert (late.status_code, "under D" in words(late)) == (409, False)
    corrections.undo(library, corrections.list_changes(library, 1)[0].id)
    assert seen in client.post("/ask/hands", data={"work": "Scroll"}).text


def test_hands_describe_only_the_lines_that_are_neither_enrolled_nor_just_seen(
    client, library, files, monkeypatch
):
    described, marks = [], hands.stored_marks
    monkeypatch.setattr(
        hands, "stored_marks", lambda *call: described.append(len(call[2])) or marks(*call)
    )

    def profiles(name):
        described.clear()
        return np.array([one.profile for one in hands.file_passages(library, name, files[name])])

    hands._seen.forget()
    first = profiles("both.png")
    assert sum(described) > 50
    assert np.array_equal(profiles("both.png"), first)
    assert described == []

    one = client.get(f"/api/images/{sha(files['both.png'])}/parts").json()["parts"][-1]
    moved = {"target": one["target"], "box": "{},{},{},20".format(*one["box"])}
    change = client.post("/api/annotations", data=moved).json()["change"]
    assert not np.array_equal(profiles("both.png"), first)
    assert len(described) == 1
    corrections.undo(library, change)
    drain(library)

    enrolled = profiles("a1.png")
    assert described == []
    monkeypatch.setattr(hands, "TRAITS", "none")
    assert np.allclose(profiles("a1.png"), enrolled, atol=1e-4)
    assert sum(described) > 25


def test_a_page_asks_for_its_writer_once_and_not_for_each_character(client, library, files):
    asked = []

    def watch(*call):
        asked.append(call[2])

    event.listen(library.database.engine, "before_cursor_execute", watch)
    parts = client.get(f"/api/images/{sha(files['a1.png'])}/parts").json()["parts"]
    event.remove(library.database.engine, "before_cursor_execute", watch)
    assert sum(one["writer"] == "A" for one in parts) > 25
    assert sum("FROM writers" in one for one in asked) == 1


def test_a_report_on_the_command_line_reads_each_file_once(cli, files, findings, tmp_path):
    folder = write_files(tmp_path, files)
    cli("writer", "compare", folder / "seal0.png", folder / "seal1.png", "--report", folder / "r")
    assert len(findings) == 2
    assert ".comparison {" in (folder / "r").read_text(encoding="utf-8")


def test_a_repeated_character_gives_way_to_another(monkeypatch):
    monkeypatch.setattr("calliindex.services.catalogue.report._ROWS", 2)
    likeness = np.array([[2, 2, 0], [2, 2, 0], [0, 0, 2]])
    assert _varied(np.array([1.8, 1.9, 1.0]), likeness) == [1, 2]
