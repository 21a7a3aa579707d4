import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.benchmarks.text.run import edits
from calliindex.text.examples import Examples
from calliindex.text.guesses import GUESSES, Guesses
from calliindex.text.reading import read
from calliindex.text.variants import fold

SHAPES = np.eye(256, dtype=np.float32)


def guessed(*glyphs, penned=0.0):
    """Each glyph is a sure character, or its chances by form."""
    rows = [{one: 0.99} if isinstance(one, str) else one for one in glyphs]
    padded = [
        [*row.items(), *((chr(0x3400 + n), 0) for n in range(GUESSES))][:GUESSES] for row in rows
    ]
    return Guesses(
        np.array([[ord(form) for form, _ in row] for row in padded], np.uint32).reshape(
            -1, GUESSES
        ),
        np.array([[chance for _, chance in row] for row in padded], np.float32).reshape(
            -1, GUESSES
        ),
        SHAPES[: len(rows)],
        np.full(len(rows), penned, np.float32),
    )


def text_of(*glyphs, examples=None, **options):
    guesses = guessed(*glyphs, **options)
    nearest = examples.nearest(guesses) if examples else ()
    return "".join(one.text or "□" for one in read(guesses, nearest))


def test_language_settles_a_close_call_but_not_a_clear_glyph():
    assert text_of("明", {"肉": 0.5, "月": 0.4}) == "明月"
    assert text_of("明", {"肉": 0.92, "月": 0.07}) == "明肉"


def test_what_cannot_be_read_is_marked_and_keeps_its_guesses():
    (found,) = read(guessed({"龜": 0.05, "黽": 0.03}))
    assert found.text is None
    assert [one.text for one in found.alternatives] == ["龜", "黽"]


def test_a_brush_writes_traditional_forms_and_a_pen_what_it_drew():
    assert text_of("书", "长") == "書長"
    assert text_of("书", "國", penned=0.9) == "书國"
    assert text_of(*"国家图书馆历史学") == "国家图书馆历史学"


def test_the_glyph_chooses_between_two_traditional_forms_and_else_the_words_do():
    either = {"后": 0.5, "後": 0.49}
    assert [text_of(first, either) for first in "皇然"] == ["皇后", "然後"]
    assert text_of("皇", {"後": 0.97, "后": 0.02}) == "皇後"
    assert read(guessed(either))[0].confidence > 0.9


def test_an_example_reads_its_like_even_outside_the_alphabet_and_no_other():
    examples = Examples([1], ["𠀤"], SHAPES[:1])
    assert text_of({"並": 0.93}, {"山": 0.5}, examples=examples) == "𠀤山"


chances = st.dictionaries(
    st.sampled_from("後后發髮发之山月明"), st.floats(1e-6, 0.125), min_size=1, max_size=8
)


@settings(max_examples=60, deadline=None)
@given(st.lists(chances | st.sampled_from("之山月"), max_size=6))
def test_readings_are_ranked_chances_of_characters_that_were_guessed(glyphs):
    readings = read(guessed(*glyphs))
    assert len(readings) == len(glyphs)
    for glyph, one in zip(glyphs, readings, strict=True):
        listed = [each.confidence for each in one.alternatives]
        assert listed == sorted(listed, reverse=True)
        assert sum(listed) + one.confidence * bool(one.text) <= 1
        assert one.text is None or fold(one.text) in fold("".join(glyph))


@pytest.mark.parametrize(
    ("found", "truth", "distance", "right"),
    [("abc", "abc", 0, "111"), ("axcd", "abc", 2, "1010"), ("c", "abc", 2, "1"), ("", "ab", 2, "")],
)
def test_the_benchmarks_edit_distance(found, truth, distance, right):
    assert edits(list(found), list(truth)) == (distance, [one == "1" for one in right])
