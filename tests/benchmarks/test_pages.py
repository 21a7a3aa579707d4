from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from calliindex.benchmarks.dataset import Sample, glyphs_of
from calliindex.benchmarks.pages import memory, run
from calliindex.benchmarks.pages.boxes import BoxedPage, Score, load_boxed, score
from calliindex.benchmarks.pages.compose import Design, compose
from calliindex.benchmarks.recognition.accuracy import rough_table, single_table
from calliindex.benchmarks.recognition.reading import Reader
from calliindex.benchmarks.render import png
from calliindex.containers import overlap
from calliindex.errors import CalliindexError
from tests.support import sample_images, write_files

CHARACTERS = [Sample("one.png", data, "standard") for data in sample_images("standard")[:6]]
DESIGN = Design(lines=2, length=5, aligned=True)
BOXES = st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(1, 8)] * 2)


@pytest.fixture(scope="module")
def composed():
    return compose([glyph.ink for glyph in glyphs_of(CHARACTERS)], DESIGN)


@pytest.fixture(scope="module")
def page(composed):
    """The reading of a page of ten characters."""
    sample = Sample("page.png", png(Image.fromarray(composed.pixels)), "standard")
    return Reader().read([sample])[0]


def labelled(reading, **labels):
    return replace(reading, sample=replace(reading.sample, **labels))


def columns(table, *names):
    return [tuple(row[name] for name in names) for row in table.rows]


def test_wrong_boxes_and_wrong_order_lower_the_score():
    boxes = [(0, 10 * n, 8, 8) for n in range(10)]
    assert score(boxes, boxes) == Score(true=10, found=10, right=10, steps=9, steps_forward=9)
    backwards = [(50, 0, 5, 5), *boxes[:3:-1]]
    assert score(boxes, backwards) == Score(true=7, found=10, right=6, steps=5, steps_forward=0)
    assert (score([], boxes), score(boxes, [])) == (Score(true=10), Score(found=10))


def test_boxes_are_matched_one_to_one_and_as_many_as_can_be():
    left, middle, right = ((x, 0, 10, 10) for x in (0, 2, 5))
    assert score([left, left], [left]).right == 1
    assert score([middle, left], [middle, right]).right == 2


@settings(max_examples=100, derandomize=True, deadline=None)
@given(BOXES, BOXES)
def test_a_box_is_right_exactly_when_it_overlaps_by_half(found, true):
    assert score([found], [true]).right == (overlap(found, true) >= 0.5)


def test_f1_counts_missed_and_invented_boxes(page, composed):
    known = [*composed.boxes[:6], (0, 0, 5, 5), (9, 0, 5, 5)]
    table = run.box_table(Reader(), [BoxedPage(page.sample, known)])
    assert columns(table, "precision", "recall", "F1") == [(6 / 10, 6 / 8, 12 / 18)] * 2


def test_boxed_pages_are_taken_from_one_split(tmp_path):
    boxes = "path,x,y,w,h,split\na.png,1,2,3,4,test\nb.png,5,6,7,8,train\nc.png,1,1,1,1,validation"
    write_files(tmp_path, {"a.png": b"a", "b.png": b"b", "boxes.csv": boxes})
    (only,) = load_boxed(tmp_path, "train")
    assert (only.sample.data, only.boxes) == (b"b", [(5, 6, 7, 8)])
    with pytest.raises(CalliindexError, match=r"lacks c\.png"):
        load_boxed(tmp_path, "validation")
    write_files(tmp_path, {"boxes.csv": "path,x,y,w,h\na.png,1,2"})
    with pytest.raises(CalliindexError, match="whole pixels"):
        load_boxed(tmp_path, "test")


def test_miscounts_cancel_only_in_the_signed_error(page):
    texts = [("a", "永" * 8), ("a", "永" * 12), ("b", "永和，" * 5), ("b", "永" * 20)]
    works, pages = run.count_tables([labelled(page, group=g, character=t) for g, t in texts])
    assert columns(works, "work", "absolute error", "signed error") == [
        ("all", 14 / 50, -10 / 50),
        ("a", 4 / 20, 0),
        ("b", 10 / 30, -10 / 30),
    ]
    assert columns(pages, "characters") == [(8,), (12,), (20,)]


def test_only_counted_pages_are_judged(page):
    table = run.counted_table([labelled(page, fields={"characters": n}) for n in ("11", "", "12")])
    assert columns(table, "found", "within 10%") == [(10, "yes"), (10, "no")]
    with pytest.raises(CalliindexError, match="must be a count"):
        run.counted_table([labelled(page, fields={"characters": "many"})])


def test_an_unreadable_file_is_no_picture_without_characters(page):
    blank = Sample("blank.png", png(Image.new("L", (200, 200), 230)), fields={"kind": "blank"})
    kinds, misread = run.non_writing_tables([page, *Reader().read([blank, Sample("notes", b"x")])])
    assert columns(kinds, "kind", "share") == [("all", 0.5), ("blank", 0), ("other", 1)]
    assert columns(misread, "picture", "characters") == [("page.png", 10)]


def test_pages_are_composed_from_the_samples(monkeypatch):
    monkeypatch.setattr(run, "DESIGNS", {"plain": DESIGN})
    table = run.composed_table(Reader(), CHARACTERS, pages=1)
    assert columns(table, "design", "recall", "reading order") == [("plain", 1, 1)]


def test_a_page_among_single_characters_is_counted(page):
    table = single_table(Reader(), [page, *Reader().read(CHARACTERS[:1])])
    assert columns(table, "several", "exactly one") == [(1, 0.5)] * 4


def test_rough_crops_are_judged_by_their_page_s_style(page):
    table = rough_table(Reader(), {"right": [page], "wrong": [labelled(page, style="seal")]})
    assert columns(table, "source", "asked") == [("all", 20), ("right", 10), ("wrong", 10)]
    assert table.rows[1]["standard"] > 0.5
    assert table.rows[2]["seal"] == 0


def test_a_large_scan_is_asked_through_the_command():
    table = memory.table("", glyphs_of(CHARACTERS), memory.Scan("scroll", DESIGN, 2, 0.5))
    assert columns(table, "pixels", "characters", "found") == [("693 × 722", 20, 20)]
    assert 50 < table.rows[0]["peak MB"] < 1000
