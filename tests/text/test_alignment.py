import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.text import alignment
from calliindex.text.alignment import Difference, align
from calliindex.text.guesses import GUESSES, Guesses
from calliindex.transcription import cut_before, split_characters

PAGE = "永和九年歲在癸丑暮春之初會于山陰蘭亭修禊事也"


def read_as(text, chance=0.98):
    """A space is a glyph that cannot be read."""
    forms = np.full((len(text), GUESSES), ord("龘"), np.uint32)
    chances = np.zeros(forms.shape, np.float32)
    forms[:, 0] = list(map(ord, text))
    chances[:, 0] = [chance * (one != " ") for one in text]
    return Guesses(forms, chances, np.zeros((len(text), 0)), np.zeros(len(text)))


def placed(typed, read, chance=0.98):
    characters = split_characters(typed)
    places = align(characters, read_as(read, chance)).places
    return "".join("_" if at is None else characters[at] or "?" for at in places)


@pytest.mark.parametrize(
    ("typed", "read", "expected"),
    [
        ("永和九年，岁在癸丑。", PAGE[:8], "永和九年岁在癸丑"),
        ("永和年歲在癸丑", PAGE[:8], "永和_年歲在癸丑"),
        ("永和九十年歲在癸丑", PAGE[:8], PAGE[:8]),
        ("永和八年??癸丑", PAGE[:8], "永和八年??癸丑"),
        ("永九年歲在癸卯丑", PAGE[:8], "永_九年歲在癸丑"),
        (PAGE, PAGE[9:15], PAGE[9:15]),
        (PAGE[9:15], PAGE, "_" * 9 + PAGE[9:15] + "_" * 7),
        ("永和九在癸丑", "永和九  在癸丑", "永和九__在癸丑"),
        ("永和九年在癸丑", "永和九  在癸丑", "永和九__在癸丑"),
        ("天地玄黃", PAGE[:4], "____"),
        ("天地玄黃宇宙洪荒", PAGE[:8], "_" * 8),
        (PAGE[:7] + "天地玄黃宇宙洪荒" + PAGE[15:], PAGE, PAGE[:7] + "_" * 8 + PAGE[15:]),
        (PAGE, " " * len(PAGE), PAGE),
        (PAGE[1:], " " * len(PAGE), "_" * len(PAGE)),
        ("永", "", ""),
    ],
)
def test_a_character_is_placed_only_where_that_is_sure(typed, read, expected):
    assert placed(typed, read) == expected


def test_weak_misreadings_do_not_outweigh_a_text_that_fits():
    assert placed(PAGE * 10, "天" * 10 * len(PAGE), chance=0.4) == PAGE * 10


def test_each_difference_is_listed():
    assert align("永九年歲在癸卯丑暮秋之初", read_as(PAGE[:12])).differences == [
        Difference(range(1, 2), range(1, 1)),
        Difference(range(7, 7), range(6, 7)),
        Difference(range(9, 10), range(9, 10), is_placed=True),
    ]


def test_a_text_with_no_anchor_is_aligned_in_a_band(monkeypatch):
    monkeypatch.setattr(alignment, "_MOST_CELLS", 0)
    page = PAGE * 12
    assert placed(page[:100] + page[101:], page) == page[:100] + "_" + page[101:]


@settings(max_examples=60)
@given(st.text(PAGE[:6] + "?", min_size=1, max_size=25), st.text(PAGE[:6] + " ", max_size=25))
def test_order_is_kept_and_all_that_is_left_out_is_reported(typed, read):
    found = align(split_characters(typed), read_as(read))
    places = [at for at in found.places if at is not None]
    gaps = [one for one in found.differences if not one.is_placed]
    assert places == sorted(set(places))
    assert sorted(places + [at for one in gaps for at in one.typed]) == list(range(len(typed)))
    assert [row for one in gaps for row in one.glyphs] == [
        row for row, at in enumerate(found.places) if at is None
    ]


@settings(max_examples=60)
@given(st.text("永和?，\n\ufa19\U000e0100", max_size=12), st.sets(st.integers(1, 11)))
def test_cutting_a_text_loses_nothing(text, cuts):
    characters = split_characters(text)
    cuts = sorted(at for at in cuts if at < len(characters))
    pieces = cut_before(text, cuts)
    assert "".join(pieces) == text
    assert [split_characters(one) for one in pieces] == [
        characters[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)
    ]
