import cv2
import numpy as np
import pytest

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink
from calliindex.style import encoder
from calliindex.style.encoding import Encoding
from calliindex.style.examples import Examples, quantise
from calliindex.style.fusion import NO_WORK, Fusion, reach
from calliindex.vocabulary import STYLES
from tests.support import sample_images

DOZEN = 12


def encode(pictures):
    return encoder.encode([find_ink(pixels) for pixels in pictures])


def part(encoding, rows):
    return Encoding(*(column[rows] for column in vars(encoding).values()))


def joined(parts):
    return Encoding(*map(np.concatenate, zip(*(vars(one).values() for one in parts), strict=True)))


def labelled(encoding, style, work=None):
    """Without a work, each is one of its own."""
    count = len(encoding.writing)
    return Examples(encoding, [style] * count, work and [work] * count)


def share(examples, encoding, style, work=NO_WORK):
    return np.mean([v.style == style for v in Fusion(examples).classify(encoding, work)])


def ringed(random):
    """A character of an invented script: three rings joined by lines."""
    page = np.full((120, 120), 255, np.uint8)
    centres = random.integers(-9, 10, (3, 2)) + np.array([(32, 32), (88, 36), (60, 88)])
    cv2.polylines(page, [centres], False, 0, 3)
    for centre in centres.tolist():
        cv2.circle(page, centre, int(random.integers(9, 18)), 0, 3)
    return page


@pytest.fixture(scope="module")
def fonts():
    return {style: encode(decode(data) for data in sample_images(style)[:36]) for style in STYLES}


def test_an_empty_library_gives_the_encoders_answer(fonts):
    encoding = fonts["cursive"]
    chances = np.exp(encoding.log_probabilities)
    for fusion in (Fusion(), Fusion(Examples(part(encoding, slice(0)), []))):
        verdicts = fusion.classify(encoding)
        assert np.allclose([list(v.scores.values()) for v in verdicts], chances, atol=1e-5)
        assert np.allclose([v.confidence for v in verdicts], chances.max(1) * encoding.writing)
        assert fusion.classify(part(encoding, slice(0))) == []


def test_a_dozen_examples_add_a_style_and_leave_the_others_alone(fonts):
    random = np.random.default_rng(0)
    script = encode(ringed(random) for _ in range(3 * DOZEN))
    examples = labelled(part(script, slice(DOZEN)), "rings", work=1)
    verdicts = Fusion(examples).classify(part(script, slice(DOZEN, None)))
    assert np.mean([v.style == "rings" and v.confidence > 0.5 for v in verdicts]) >= 0.7
    assert all(sum(v.scores.values()) == pytest.approx(1) for v in verdicts)
    assert max(share(examples, encoding, "rings") for encoding in fonts.values()) <= 0.05


@pytest.mark.parametrize("standard_examples", [0, 36])
def test_labels_that_contradict_the_encoder_take_effect(fonts, standard_examples):
    taught = [part(fonts["seal"], slice(DOZEN)), part(fonts["standard"], slice(standard_examples))]
    taught.append(part(fonts["cursive"], slice(standard_examples)))
    styles = ["standard"] * (DOZEN + standard_examples) + ["cursive"] * standard_examples
    examples = Examples(joined(taught), styles)
    rest = part(fonts["seal"], slice(DOZEN, None))
    assert share(None, rest, "standard") == 0
    assert share(examples, rest, "standard") >= 0.6


@pytest.mark.parametrize("only", STYLES)
def test_one_style_that_the_encoder_reads_leaves_the_others_alone(fonts, only):
    read = fonts[only].log_probabilities.argmax(axis=1) == STYLES.index(only)
    examples = labelled(part(fonts[only], read), only)
    for style, encoding in fonts.items():
        assert share(examples, encoding, style) >= share(None, encoding, style) - 0.03


@pytest.mark.parametrize("others", [0, 36])
def test_one_work_teaches_itself_and_no_other(fonts, others):
    taught = [part(fonts["seal"], slice(DOZEN)), part(fonts["standard"], slice(others))]
    works = [1] * DOZEN + list(range(2, 2 + others))
    examples = Examples(joined(taught), ["standard"] * len(works), works)
    rest = part(fonts["seal"], slice(DOZEN, None))
    assert share(examples, rest, "standard", work=1) >= 0.6
    for work in (NO_WORK, 99):
        assert Fusion(examples).classify(rest, work) == Fusion().classify(rest)


def test_an_example_decides_its_own_picture(fonts):
    for row in range(DOZEN):
        one = part(fonts["seal"], [row])
        assert share(labelled(one, "cursive"), one, "cursive") == 1


def test_no_vote_goes_past_its_reach(fonts):
    examples, asked = (
        labelled(part(fonts["cursive"], slice(DOZEN)), "draft"),
        joined(fonts.values()),
    )
    nearest = examples.nearest(asked.embeddings, DOZEN)
    is_reached = (nearest.cosines > reach(nearest.thresholds)).any(axis=1)
    verdicts = zip(Fusion(examples).classify(asked), Fusion().classify(asked), strict=True)
    assert [one != alone for one, alone in verdicts] == is_reached.tolist()
    assert DOZEN < is_reached.sum() < len(is_reached) / 2


def test_quantising_keeps_cosines_and_nearest_pads(fonts):
    embeddings = fonts["standard"].embeddings
    nearest = labelled(part(fonts["standard"], slice(3)), "standard").nearest(embeddings, 4)
    ids, cosines = nearest.ids, nearest.cosines
    exact = np.take_along_axis(embeddings @ embeddings[:3].T, ids[:, :3], axis=1)
    assert np.abs(cosines[:, :3] - exact).max() < 0.01
    assert (ids[:, 3] == -1).all()
    assert quantise(embeddings).dtype == np.uint8
