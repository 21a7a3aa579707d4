import csv
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageFont

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import Glyph, find_ink
from calliindex.style import encoder
from calliindex.vocabulary import STYLES

# Groups of the training archive that the shipped weights were not trained on.
SET_ASIDE = {"work-001", "work-002", "work-013", "work-026", "work-029", "work-034", "吴琚"}


@pytest.fixture(scope="module")
def samples():
    files = (resources.files("calliindex") / "sample/unseen").iterdir()
    return {file.name: find_ink(decode(file.read_bytes())) for file in sorted(files, key=str)}


@pytest.fixture(scope="module")
def real(shared):
    with zipfile.ZipFile(shared / "data/styles-train.zip") as archive:
        rows = csv.DictReader(io.StringIO(archive.read("labels.csv").decode()))
        rows = [row for row in rows if row["group"] in SET_ASIDE]
        glyphs = [find_ink(decode(archive.read(row["path"]))) for row in rows]
    styles, groups = (np.array([row[column] for row in rows]) for column in ("style", "group"))
    return styles, groups, encoder.encode(glyphs)


def typeset(text):
    image = Image.new("L", (220, 120), 255)
    ImageDraw.Draw(image).text((20, 10), text, 0, ImageFont.load_default(44))
    return np.asarray(image)


def test_names_the_style_of_the_sample_characters(samples):
    said = encoder.encode(list(samples.values()))
    for style in STYLES:
        both = [name.startswith(style) for name in samples]
        assert STYLES[said.log_probabilities[both].sum(0).argmax()] == style
    assert (said.writing > 0.5).all()


def test_names_the_style_of_real_works_that_it_has_not_seen(real):
    styles, groups, said = real
    assert set(styles) == set(STYLES)
    assert (np.array(STYLES)[said.log_probabilities.argmax(1)] == styles).mean() > 0.88
    assert (said.writing > 0.5).mean() > 0.97
    for group in SET_ASIDE:
        named = STYLES[said.log_probabilities[groups == group].sum(0).argmax()]
        assert {named} == set(styles[groups == group])


def test_embeddings_tell_apart_works_of_one_style(real):
    styles, groups, said = real
    for style in ("seal", "clerical"):
        embeddings, works = said.embeddings[styles == style], groups[styles == style]
        assert len(set(works)) == 2
        nearest = np.argsort(embeddings @ embeddings.T)[:, -2]
        assert (works[nearest] == works).mean() > 0.85


@pytest.mark.parametrize("text", ["word", "Latin", "1984", "R", "two\nlines"])
def test_latin_text_is_not_chinese_writing(text):
    assert encoder.encode([find_ink(typeset(text))]).writing[0] < 0.5


@pytest.mark.parametrize("grain", [3, 6, 12])
def test_clouds_are_not_chinese_writing(grain):
    noise = np.random.default_rng(grain).normal(size=(200, 200))
    clouds = cv2.GaussianBlur(noise, (0, 0), grain)
    glyph = find_ink(np.where(clouds > 0.5 * clouds.std(), 30, 220).astype(np.uint8))
    assert glyph is None or encoder.encode([glyph]).writing[0] < 0.5


@settings(max_examples=15)
@given(st.lists(arrays(np.uint8, (8, 8)), max_size=3))
def test_any_ink_or_none_gets_probabilities_and_unit_embeddings(patterns):
    inks = [pattern.repeat(16, 0).repeat(16, 1) for pattern in patterns]
    said = encoder.encode([Glyph((0, 0, 128, 128), ink) for ink in inks])
    shapes = [(len(inks), 5), (len(inks),), (len(inks), 128)]
    assert [(a.shape, a.dtype) for a in vars(said).values()] == [(s, np.float32) for s in shapes]
    np.testing.assert_allclose(np.exp(said.log_probabilities).sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(said.embeddings, axis=1), 1, atol=1e-5)
    assert ((said.writing >= 0) & (said.writing <= 1)).all()


def test_a_glyph_is_encoded_alike_in_any_batch_and_on_any_thread(samples):
    glyphs = list(samples.values()) * 4
    together = encoder.encode(glyphs)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(encoder.encode, [[glyph] for glyph in glyphs]))
    for field, expected in vars(together).items():
        found = np.concatenate([getattr(one, field) for one in alone])
        np.testing.assert_allclose(found, expected, atol=1e-4)
