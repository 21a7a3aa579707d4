from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calliindex.errors import UsageError
from calliindex.vocabulary import NO_WRITING, WriterMethod
from calliindex.writer.features import Enrolled, Specimen
from calliindex.writer.published import model as reasons
from calliindex.writer.published.decision import TIE, TOO_FEW_VOTES, decide
from calliindex.writer.published.model import PublishedModel
from tests.writer.drawn_hands import described
from tests.writer.published.drawing import written

METHODS = [WriterMethod.VOTE, WriterMethod.RANKS, WriterMethod.WDIH]
VOTE, RANKS, WDIH = METHODS


@cache
def features(hand, character, sample):
    return described(written(hand, character, sample))


def enrol(hands=range(4), characters="十口工", samples=3):
    return [
        Enrolled(f"hand {hand}", character, features(hand, character, sample))
        for hand in hands
        for character in characters
        for sample in range(samples)
    ]


def ask(hand, characters):
    return [Specimen(character, features(hand, character, 9)) for character in characters]


def scores(found):
    return {candidate.writer: candidate.score for candidate in found.candidates}


# One character: four features by three writers.
SPLIT = np.float32([[[1, 2, 3], [3, 2, 1], [3, 2, 1], [3, 1, 2]]]) / 10


def test_the_three_rules_on_known_distances():
    assert scores(decide(SPLIT, "abc", VOTE)) == {"c": 2, "a": 1, "b": 1}
    assert scores(decide(SPLIT, "abc", RANKS)) == {"b": -7, "c": -7, "a": -10}
    assert scores(decide(SPLIT, "abc", WDIH)) == pytest.approx({"a": -0.1, "b": -0.2, "c": -0.3})
    assert [decide(SPLIT, "abc", method).writer for method in METHODS] == ["c", None, "a"]
    assert decide(SPLIT, "abc", RANKS).reason == TIE


def test_a_tied_vote_is_rejected_even_when_one_candidate_is_asked_for():
    found = decide(np.float32([[[1, 2], [1, 2], [2, 1], [2, 1]]]), "ab", VOTE, top=1)
    assert (found.writer, found.reason, len(found.candidates)) == (None, TIE, 1)


def test_a_winner_needs_the_minimum_of_votes():
    assert decide(SPLIT, "abc", VOTE, min_votes=2).writer == "c"
    found = decide(SPLIT, "abc", VOTE, min_votes=3)
    assert (found.writer, found.reason, found.candidates[0].writer) == (None, TOO_FEW_VOTES, "c")


def test_auto_is_not_a_published_method():
    with pytest.raises(UsageError, match="vote, ranks or wdih"):
        decide(SPLIT, "abc", WriterMethod.AUTO)


@given(
    arrays(np.float32, (3, 4, 4), elements=st.sampled_from([0, 0.25, 0.5, 1, 1.375])),
    st.sampled_from(METHODS),
)
def test_lacking_a_character_never_brings_a_writer_closer_to_another(distances, method):
    before = scores(decide(distances, "abcd", method))
    distances[0, :, 0] = np.inf
    after = scores(decide(distances, "abcd", method))
    assert all(after["a"] - after[w] <= before["a"] - before[w] + 1e-6 for w in "bcd")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("characters", ["口", "十口工口"])
def test_drawn_hands_are_identified(method, samples, characters):
    model = PublishedModel.fit(enrol(samples=samples))
    for hand in range(4):
        found = model.identify(ask(hand, characters), method)
        assert (found.writer, found.reason) == (f"hand {hand}", None)
        assert 0 < found.confidence < 0.9


@pytest.mark.parametrize("method", METHODS)
def test_a_writer_with_few_characters_does_not_win_by_it(method):
    model = PublishedModel.fit(enrol(range(3)) + enrol([3], "十"))
    found = model.identify(ask(0, "十口工"), method)
    assert found.writer == "hand 0"
    assert scores(found)["hand 3"] == min(scores(found).values())


@pytest.mark.parametrize("method", METHODS)
def test_characters_that_cannot_be_compared_change_nothing(method):
    model = PublishedModel.fit(enrol() + enrol([3], "三"))
    unnamed = Specimen(None, features(0, "十", 9))
    found = model.identify([*ask(0, "三口乂三"), unnamed], method)
    assert found == model.identify(ask(0, "口"), method)


def test_each_question_without_an_answer_has_its_reason():
    model = PublishedModel.fit(enrol() + enrol([3], "三"))
    unnamed = features(0, "十", 9)
    for asked, specimens, reason in [
        (model, [], NO_WRITING),
        (model, [Specimen(None, unnamed)], reasons.UNNAMED),
        (model, ask(0, "乂"), reasons.NEVER_ENROLLED),
        (model, ask(0, "三"), reasons.NO_RIVAL),
        (PublishedModel.fit([]), ask(0, "十"), reasons.NOTHING_ENROLLED),
        (
            PublishedModel.fit([Enrolled("a", None, unnamed)]),
            ask(0, "十"),
            reasons.NOTHING_ENROLLED,
        ),
    ]:
        found = asked.identify(specimens, VOTE)
        assert (found.writer, found.reason, found.confidence) == (None, reason, 0)


@pytest.mark.parametrize("method", METHODS)
def test_identical_enrolments_tie(method):
    twins = [Enrolled(name, e.character, e.features) for name in "ab" for e in enrol([0])]
    assert PublishedModel.fit(twins).identify(ask(0, "十口"), method).reason == TIE


@pytest.mark.parametrize("hands", [0, 4])
def test_neither_order_nor_saving_changes_an_answer(hands, tmp_path):
    enrolled = enrol(range(hands))
    PublishedModel.fit(enrolled[::-1]).save(tmp_path / "model")
    loaded, fitted = PublishedModel.load(tmp_path / "model"), PublishedModel.fit(enrolled)
    for method in METHODS:
        assert loaded.identify(ask(1, "十工"), method) == fitted.identify(ask(1, "十工"), method)
