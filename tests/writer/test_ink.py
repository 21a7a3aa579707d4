import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calliindex.writer.features import Features
from calliindex.writer.ink import FRAME, binarise
from tests.writer.drawn_hands import described, picture

PLAIN = picture(1, "木")
SHADE = np.linspace(0.55, 1, 128)
GRAIN = np.random.default_rng(0).normal(0, 4, (128, 128))


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.mark.parametrize(
    ("changed", "least"),
    [
        pytest.param(255 - PLAIN, 1, id="light on dark"),
        pytest.param(PLAIN // 4 + 150, 0.98, id="faint"),
        pytest.param(np.dstack([np.full_like(PLAIN, 240), PLAIN, PLAIN]), 0.98, id="red"),
        pytest.param(cv2.resize(PLAIN, (1280, 1280)), 0.9, id="large"),
        pytest.param((PLAIN * SHADE).astype(np.uint8), 0.9, id="shaded"),
        pytest.param((PLAIN + GRAIN).clip(0, 255).astype(np.uint8), 0.9, id="grainy"),
    ],
)
def test_the_mask_ignores_ink_paper_and_resolution(changed, least):
    assert overlap(binarise(changed), binarise(PLAIN)) >= least


def test_the_ink_keeps_its_place_in_the_frame():
    paper = np.full((200, 400), 255, np.uint8)
    paper[25:50, 200:375] = 0
    mask = binarise(paper)
    assert mask.shape == (FRAME // 2, FRAME)
    assert cv2.boundingRect(mask) == (64, 8, 56, 8)


def test_a_tight_crop_may_be_mostly_ink():
    paper = np.full((128, 128), 255, np.uint8)
    paper[44:88] = paper[:, 44:88] = 0
    assert np.array_equal(binarise(paper), paper == 0)


@pytest.mark.parametrize(
    "blank",
    [
        np.zeros((64, 64)),
        np.full((64, 64), 255),
        200 + GRAIN,
        200 + 3 * GRAIN[:40, :40],
        np.tile(240 * SHADE, (128, 1)),
        np.pad(np.zeros((2, 2)), 63, constant_values=255),
        np.eye(3) * 255,
    ],
)
def test_blank_pictures_have_no_features(blank):
    assert described(blank.astype(np.uint8)) is None


@settings(max_examples=60)
@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_any_picture_is_blank_or_has_finite_features(pixels):
    found = described(pixels)
    assert found is None or np.isfinite(np.concatenate([found.shape, found.traits])).all()


@pytest.mark.parametrize("framed", [True, False])
def test_features_survive_storage(framed):
    features = described(PLAIN, framed)
    stored = Features.from_rows(features.traits.tobytes(), features.packed)
    np.testing.assert_array_equal(stored.shape, features.shape)
    assert (stored.shape is not None) == framed
    np.testing.assert_array_equal(stored.traits, features.traits)
    np.testing.assert_array_equal(stored.published.strokes, features.published.strokes)
