import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.style.published.vote import Verdict
from calliindex.style.summary import UNCERTAIN_BELOW, combine, combine_by_role
from calliindex.vocabulary import STYLES, Role


def said(style, score=0.95, writing=1.0):
    scores = dict.fromkeys(STYLES, (1 - score) / 4) | {style: score}
    return Verdict(style, score * writing, scores)


def test_nothing_gives_no_style():
    assert combine([]).style is None
    assert combine([Verdict(None, 0.0, {})], asides=[said("seal")]).style is None


def test_one_character_keeps_its_verdict():
    verdict = said("clerical", 0.8, writing=0.5)
    summary = combine([verdict])
    assert (summary.style, summary.scores, summary.uncertain) == ("clerical", verdict.scores, True)
    assert summary.confidence == pytest.approx(0.4)


def test_agreement_adds_confidence_but_length_alone_brings_no_certainty():
    one, seven, many = (combine([said("seal", 0.3)] * n).confidence for n in (1, 7, 5000))
    assert one < seven < many < UNCERTAIN_BELOW


def test_a_page_that_is_mostly_not_writing_is_uncertain_and_not_mixed():
    summary = combine([said("seal", writing=0.3)] * 200 + [said("cursive", writing=0.3)] * 50)
    assert summary.confidence < 0.3
    assert summary.mixed == {}


def test_stray_marks_do_not_outvote_the_text():
    summary = combine([said("seal", 0.7)] * 20 + [said("cursive", 0.999, writing=0.01)] * 4)
    assert (summary.style, summary.uncertain, summary.mixed) == ("seal", False, {})


def test_a_colophon_makes_a_page_mixed_and_scattered_errors_do_not():
    seal, cursive = said("seal"), said("cursive")
    assert combine([seal] * 32 + [cursive] * 8).mixed == {"seal": 32, "cursive": 8}
    assert combine(([seal] * 4 + [cursive]) * 8).mixed == {}


def test_asides_count_towards_mixed_only():
    text = [said("seal")] * 8
    summary = combine(text, asides=[said("cursive")] * 30)
    assert summary.mixed == {"cursive": 30, "seal": 8}
    assert (summary.style, summary.confidence) == ("seal", combine(text).confidence)


@given(st.lists(st.tuples(st.sampled_from(Role), st.sampled_from(STYLES)), max_size=40))
def test_only_the_main_text_decides_the_style(characters):
    summary = combine_by_role((role, said(style)) for role, style in characters)
    alone = combine([said(style) for role, style in characters if role == Role.MAIN])
    assert (summary.style, summary.scores) == (alone.style, alone.scores)
    assert summary.confidence == alone.confidence


def test_a_tied_vote_keeps_the_winner_that_its_method_chose():
    assert combine([Verdict("b", 0.5, {"a": 0.5, "b": 0.5})]).style == "b"


votes = st.lists(st.integers(0, 5), min_size=3, max_size=3).filter(any)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(votes, st.floats(0, 1)), min_size=1, max_size=30))
def test_any_shares_of_votes_give_a_distribution(characters):
    verdicts = []
    for counts, writing in characters:
        scores = {style: count / sum(counts) for style, count in zip("abc", counts, strict=True)}
        best = max(scores, key=scores.get)
        verdicts.append(Verdict(best, scores[best] * writing, scores))
    summary = combine(verdicts)
    assert sum(summary.scores.values()) == pytest.approx(1)
    assert 0 <= summary.confidence <= summary.scores[summary.style] == max(summary.scores.values())


def test_importing_loads_numpy_only():
    code = (
        "import sys, calliindex.style.summary; print({'cv2', 'faiss', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
