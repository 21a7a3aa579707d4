"""Characters in frames of their own, which are also compared with the same characters."""

import random

import numpy as np
import pytest

from calliindex.errors import UsageError
from calliindex.vocabulary import NO_WRITING
from calliindex.writer.auto import model as auto
from calliindex.writer.auto.calibration import Calibration, Cases
from calliindex.writer.auto.model import NOBODY_ENROLLED, AutoModel
from calliindex.writer.features import Enrolled, Specimen
from tests.writer.drawn_hands import CHARACTERS, described, enrolment, picture, question

HANDS, STRANGERS = range(12), range(12, 22)


@pytest.fixture(scope="module")
def model():
    return AutoModel.fit(enrolment(HANDS))


@pytest.mark.parametrize("named", [True, False])
def test_five_characters_name_their_writer(model, named):
    for hand in HANDS:
        found = model.identify(question(hand, named=named), top=3)
        assert (found.writer, found.reason) == (f"hand {hand}", None)
        assert found.confidence > 0.9
        scores = [candidate.score for candidate in found.candidates]
        assert scores == sorted(scores, reverse=True)
        assert len(scores) == 3


def test_one_character_puts_its_writer_first(model):
    first = [model.identify(question(h, c)).candidates[0] for h in HANDS for c in "十木王"]
    assert np.mean([one.writer == f"hand {at // 3}" for at, one in enumerate(first)]) > 0.85


@pytest.mark.parametrize("characters", ["木", "十王", CHARACTERS[:5]])
def test_strangers_are_not_named_and_keep_their_candidates(model, characters):
    answers = [model.identify(question(hand, characters)) for hand in STRANGERS]
    assert [answer.writer for answer in answers] == [None] * len(STRANGERS)
    assert all(answer.candidates for answer in answers)


def test_verification_points_the_right_way(model):
    for hand in HANDS:
        other = f"hand {(hand + 1) % len(HANDS)}"
        assert model.verify(question(hand), f"hand {hand}").log10_likelihood_ratio > 1
        assert model.verify(question(hand), other).log10_likelihood_ratio <= 0
    with pytest.raises(UsageError, match="nobody"):
        model.verify(question(0), "nobody")


def test_copies_of_an_image_add_no_evidence(model):
    once = question(3, "木", named=False)
    paler = Specimen(None, described(picture(3, "木") // 2 + 100))
    assert model.identify([*once * 4, paler]) == model.identify(once)


def test_an_unnamed_character_is_recognised_only_when_enrolled():
    model = AutoModel.fit(enrolment(HANDS, CHARACTERS[:3]))
    recognised = [model.examine(each).character for each in question(2, CHARACTERS, named=False)]
    assert recognised == [*CHARACTERS[:3], None, None, None]


def test_writers_do_not_win_merely_by_having_enrolled_the_characters():
    model = AutoModel.fit(enrolment(HANDS[:6]) + enrolment(HANDS[6:], CHARACTERS[:3]))
    having = {f"hand {hand}" for hand in HANDS[:6]}
    best = [model.identify(question(hand, CHARACTERS[3:])).candidates[0] for hand in HANDS[6:]]
    assert sum(candidate.writer in having for candidate in best) <= 1


def test_characters_cut_from_pages_are_enrolled_and_questioned():
    def cut(hand, samples):
        return [
            described(picture(hand, c, s), is_framed=False) for c in CHARACTERS for s in samples
        ]

    model = AutoModel.fit([Enrolled(str(h), None, f) for h in range(3) for f in cut(h, (1, 2, 3))])
    for hand in range(3):
        found = model.identify([Specimen(None, features) for features in cut(hand, [0])])
        assert found.candidates[0].writer == str(hand)


@pytest.mark.parametrize("writers", [1, 2])
@pytest.mark.parametrize("characters", ["木", CHARACTERS])
def test_a_tiny_enrolment_works_and_is_modest(writers, characters):
    model = AutoModel.fit(enrolment(range(writers), characters, samples=1))
    own = model.identify(question(0, characters))
    assert own.candidates[0].writer == "hand 0"
    assert own.verdict != "none-of-these"
    assert [model.identify(question(h, characters)).writer for h in STRANGERS] == [None] * 10


def test_a_writer_more_or_less_gives_the_model_that_a_whole_fit_would(monkeypatch):
    monkeypatch.setattr(auto, "COHORT", 3)
    samples, read = enrolment(range(6), "十工木"), []

    def samples_of(writers):
        read.extend(writers)
        return [one for one in samples if one.writer in writers]

    names = [f"hand {hand}" for hand in range(6)]
    model = AutoModel.fit(samples_of(names[:5]))
    for writers, changed, reread in [
        (names, names[5:], []),
        (names[:3] + names[4:], [], []),
        (names[1:3] + names[4:], [], names[1:3] + names[4:]),
    ]:
        read.clear()
        model = model.updated(writers, changed, samples_of)
        assert sorted(read) == changed + reread
        whole = AutoModel.fit(samples_of(writers))
        assert model.identify(question(5, "十工木")) == whole.identify(question(5, "十工木"))


@pytest.mark.parametrize(
    ("count", "is_framed", "others_read"), [(24, False, 0), (3, False, 3), (24, True, 3)]
)
def test_a_model_for_one_question_answers_it_as_the_whole_would(
    pens, count, is_framed, others_read
):
    samples, read = enrolment(range(4), "十工木"), []
    model, left = AutoModel.fit(samples), samples[5:]
    inks = pens.inks[0][:count]
    asked = [Specimen(None, described(255 - ink, is_framed)) for ink in inks]

    def samples_of(writers):
        read.extend(writers)
        return [one for one in left if one.writer in writers]

    quick = model.updated(model.writers, ["hand 0"], samples_of, only_for=asked)
    assert len(read) == 1 + others_read
    assert quick.identify(asked) == AutoModel.fit(left).identify(asked) != model.identify(asked)


def test_nothing_to_compare_is_explained(model, tmp_path):
    assert model.identify([]).reason == NO_WRITING
    AutoModel.fit([]).save(tmp_path)
    assert AutoModel.load(tmp_path).identify(question(0)).reason == NOBODY_ENROLLED


def test_answers_survive_order_copies_and_storage(model, tmp_path):
    shuffled = enrolment(HANDS) + enrolment([0])
    random.Random(0).shuffle(shuffled)
    AutoModel.fit(shuffled).save(tmp_path)
    found, expected = (m.identify(question(4, "十口")) for m in (AutoModel.load(tmp_path), model))
    assert [c.writer for c in found.candidates] == [c.writer for c in expected.candidates]
    assert [c.score for c in found.candidates] == pytest.approx(
        [c.score for c in expected.candidates], abs=1e-3
    )


def test_calibration_recovers_a_known_likelihood_ratio():
    # For unit normals with means 3 and 0, the log ratio of a score x is 3x - 4.5.
    scores = np.random.default_rng(0).normal(size=(4000, 10))
    scores[:, 0] += 3
    terms = np.stack([scores, np.ones_like(scores)], axis=-1)
    cases = Cases(1, np.zeros_like(scores), terms, np.zeros(4000, int), worth=4000)
    weights = Calibration.fit([cases], prior=(1, 0), slack=(2, 2)).at(1)
    assert weights == pytest.approx([3, -4.5], rel=0.07)
