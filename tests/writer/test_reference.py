"""Writing that is cut from pages, against the shipped reference populations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink
from calliindex.networks import hand
from calliindex.writer.answers import CONCLUSIVE, Verdict, in_words
from calliindex.writer.auto import reference
from calliindex.writer.auto.grouping import group, runs
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.auto.profile import AMOUNT, by_kind, profile_of
from calliindex.writer.auto.verdict import RIVALS, STRANGER
from calliindex.writer.features import Enrolled
from tests.support import sample_images

HANDS = range(4)


def brushed(style, numbers):
    return hand.traits([find_ink(decode(sample_images(style)[n])).ink for n in numbers])


@pytest.fixture(scope="module")
def model(pens):
    return AutoModel.fit(pens.enrolment(HANDS))


@pytest.mark.parametrize("pen", [-2, 0, 3])
def test_a_line_of_other_characters_names_its_writer_whatever_the_pen(pens, model, pen):
    for writer in HANDS:
        found = model.identify(pens.question(writer, pen=pen))
        assert (found.verdict, found.writer, found.reason) == ("named", f"hand {writer}", None)
        assert 0.9 < found.confidence <= 0.99


def test_a_stranger_is_never_named_and_keeps_a_shortlist(pens, model):
    answers = [model.identify(pens.question(stranger), top=3) for stranger in (4, 5)]
    assert [(one.writer, len(one.candidates)) for one in answers] == [(None, 3)] * 2
    assert ("none-of-these", STRANGER) in [(one.verdict, one.reason) for one in answers]


def test_one_character_is_too_little_however_often_it_is_given(pens, model):
    once = model.identify(pens.question(0, [60]))
    assert (once.verdict, once.reason) == ("inconclusive", reference.TOO_LITTLE)
    assert once.candidates[0].writer == "hand 0"
    assert model.identify(pens.question(0, [60] * 20)) == once


def test_the_ratio_means_the_same_however_many_are_enrolled(pens, model):
    ratios = [
        AutoModel.fit(pens.enrolment(hands)).verify(pens.question(0, range(60, 66)), "hand 0")
        for hands in ([0], [0, 1], HANDS)
    ]
    assert all(one.log10_likelihood_ratio > 0.5 for one in ratios)
    assert np.ptp([one.log10_likelihood_ratio for one in ratios]) < 1


def test_one_hand_under_two_names_is_inconclusive_and_not_excluded(pens):
    twin = [Enrolled("twin", None, one.features) for one in pens.enrolment([0], range(90, 120))]
    for others in ([], [1, 2, 3]):
        found = AutoModel.fit(pens.enrolment([0, *others]) + twin).identify(pens.question(0))
        assert found.verdict == "inconclusive" or found.writer in ("hand 0", "twin")
    copy = [Enrolled("twin", None, one.features) for one in pens.enrolment([0])]
    found = AutoModel.fit(pens.enrolment(HANDS) + copy).identify(pens.question(0))
    assert (found.verdict, found.reason) == ("inconclusive", RIVALS)


def test_another_script_or_tool_neither_names_nor_excludes(pens):
    seal, cursive = (profile_of(brushed(style, range(15))) for style in ("seal", "cursive"))
    for other in (cursive, profile_of(pens.traits(0, range(15)))):
        found = reference.compare(seal, other)
        assert (found.verdict, found.reason) == ("inconclusive", reference.OTHER_SCRIPT)
        assert 0.5 < found.likelihood_ratio <= 1
        assert found.error_rates is None


def test_writing_unlike_the_reference_is_inconclusive():
    random = np.random.default_rng(0)
    grids = [np.kron(random.random((8, 8)) < 0.4, np.full((16, 16), 255)) for _ in range(40)]
    one, other = map(profile_of, np.split(hand.traits(np.uint8(grids)), 2))
    found = reference.compare(one, other)
    assert (found.verdict, found.likelihood_ratio) == ("inconclusive", pytest.approx(1, abs=0.1))
    assert found.error_rates is None


numbers = st.lists(st.integers(0, 47), min_size=1, max_size=30)


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(HANDS), numbers, st.sampled_from(HANDS), numbers)
def test_a_comparison_is_symmetric_bounded_and_agrees_with_its_ratio(pens, a, these, b, those):
    one, other = profile_of(pens.traits(a, these)), profile_of(pens.traits(b, those))
    found = reference.compare(one, other)
    assert reference.compare(other, one).likelihood_ratio == pytest.approx(
        found.likelihood_ratio, rel=1e-3
    )
    pen = reference.populations()["pen"]
    assert 0.99 / pen.writers <= found.likelihood_ratio <= pen.writers**2 / 2
    assert (found.verdict == Verdict.SAME) == (found.likelihood_ratio >= CONCLUSIVE)
    assert (found.verdict == Verdict.DIFFERENT) == (found.likelihood_ratio <= 1 / CONCLUSIVE)
    assert (found.reason is None) == (found.verdict != Verdict.INCONCLUSIVE)
    assert one[AMOUNT] <= len(set(these))


def test_the_verbal_scale():
    assert [in_words(ratio) for ratio in (0.1, 0.5, -1.5, 2.2, 3.1)] == [
        "no support either way",
        "weak support for one hand",
        "moderate support for two hands",
        "moderately strong support for one hand",
        "strong support for one hand",
    ]


def test_a_writers_pen_and_brush_are_kept_apart(pens):
    pages = [pens.traits(0, range(15)), brushed("seal", range(12)), pens.traits(0, range(15, 30))]
    assert [round(amount, -1) for amount in by_kind(pages)[:, AMOUNT]] == [30, 10]


def test_groups_are_numbered_as_they_appear_and_a_scrap_is_left_out(pens):
    pieces = [(2, range(40)), (0, range(40)), (3, [0]), (2, range(40, 80)), (0, range(40, 65))]
    assert group(np.array([profile_of(pens.traits(*piece)) for piece in pieces])) == [
        1,
        2,
        None,
        1,
        2,
    ]


def test_lines_part_only_where_the_hand_changes(pens):
    lines = [pens.traits(hand, range(at, at + 20)) for hand in (0, 1) for at in (0, 20, 40)]
    assert runs(lines) == [range(3), range(3, 6)]
    assert runs(lines[:3]) == [range(3)]
