"""Text-independent evidence, on drawn hands that differ in slant and pen."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calliindex.writer import local
from calliindex.writer.local_contour import trace
from calliindex.writer.local_model import LocalModel

HANDS = {"a": (-0.3, 3), "b": (0.0, 7), "c": (0.3, 3), "d": (0.0, 2)}


def written(hand, character, zoom=1):
    slant, pen = HANDS[hand]
    random = np.random.default_rng(character)
    mask = np.zeros((128 * zoom, 128 * zoom), np.uint8)
    for across in (True, False) * 3:
        along, level = (random.uniform(-40, -10), random.uniform(10, 40)), random.uniform(-35, 35)
        ends = np.array([(end, level) if across else (level, end) for end in along])
        ends = np.rint((ends @ [[1, 0], [slant, 1]] + 64) * zoom).astype(int)
        cv2.line(mask, *ends.tolist(), 1, pen * zoom)
    return mask


def enrol(characters, hands=HANDS, framed=True):
    samples = [(hand, character) for hand in hands for character in characters]
    return LocalModel.fit(
        [local.describe(written(*sample), framed) for sample in samples],
        [hand for hand, _ in samples],
        [str(character) for _, character in samples],
    )


def question(hand, framed=True):
    return [local.describe(written(hand, character), framed) for character in range(100, 105)]


@pytest.fixture(scope="module")
def model():
    return enrol(range(12))


def test_a_bar_has_its_width_and_parallel_edges():
    outline = trace(np.pad(np.ones((12, 150), np.uint8), 5))
    middle = np.abs(outline.position.real) < 1
    assert outline.width[middle] == pytest.approx(12, abs=1)
    assert outline.taper[middle] == pytest.approx(0, abs=0.01)
    assert outline.swell[middle, 1] == pytest.approx(0, abs=0.01)


def test_margins_do_not_enter_an_unframed_vector():
    mask = written("a", 1)
    padded = np.pad(mask, ((3, 90), (41, 0)))
    np.testing.assert_array_equal(local.describe(mask, False), local.describe(padded, False))
    assert (local.describe(mask) != local.describe(padded))[local.FRAME].any()


def test_resolution_matters_less_than_the_hand():
    def texture(hand, zoom):
        return local.describe(written(hand, 1, zoom))[local.TEXTURE].astype(float)

    own = np.linalg.norm(texture("b", 2) - texture("b", 6))
    assert own < np.linalg.norm(texture("b", 2) - texture("d", 2)) / 2


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(bool, st.tuples(st.integers(1, 128), st.integers(1, 128))).filter(np.any))
def test_any_ink_gives_a_finite_vector(mask):
    assert np.isfinite(local.describe(mask.astype(np.uint8))).all()


def test_a_blank_mask_is_refused():
    with pytest.raises(ValueError, match="blank"):
        local.describe(np.zeros((9, 9), np.uint8))


@pytest.mark.parametrize("framed", [True, False])
@pytest.mark.parametrize("hand", HANDS)
def test_new_characters_find_their_writer(model, hand, framed):
    scores = model.scores(question(hand, framed))
    assert model.writers[scores.argmax()] == hand
    assert scores.max() > 0


def test_a_hand_enrolled_from_a_page_is_found_from_framed_characters():
    model = enrol(range(4), framed=False)
    assert [model.writers[model.scores(question(hand)).argmax()] for hand in HANDS] == list(HANDS)


def test_one_sample_each_of_two_writers_gives_weak_evidence():
    model = enrol([0], ["a", "b"])
    own, other = model.scores(question("a"))
    assert other < own < np.log(20)
    assert model.trials == ()


def test_one_writer_gives_no_evidence(tmp_path):
    enrol(range(3), ["a"]).save(tmp_path)
    assert LocalModel.load(tmp_path).scores(question("b")).tolist() == [0]


def test_trials_hold_out_the_questioned_samples(model):
    assert [trial.count for trial in model.trials] == [1, 2, 3]
    assert (model.trials[-1].scores.argmax(axis=1) == model.trials[-1].truth).mean() > 0.9

    # A model that had seen these would tell them apart.
    noise = np.random.default_rng(0).normal(0, 0.03, (120, local.SIZE)).astype(np.float16)
    single = LocalModel.fit(noise, list("abcd" * 30), [None] * 120).trials[0]
    assert (single.scores.argmax(axis=1) == single.truth).mean() < 0.45


def test_a_loaded_model_scores_alike(model, tmp_path):
    model.save(tmp_path)
    loaded = LocalModel.load(tmp_path)
    assert loaded.writers == model.writers
    np.testing.assert_array_equal(loaded.scores(question("c")), model.scores(question("c")))
