import zipfile

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from calliindex.imaging.decode import decode
from calliindex.imaging.ink import GLYPH_SIZE, find_ink

SIDE = 160
BLACK, WHITE, RED, TAN = (15, 15, 15), (250, 250, 250), (205, 35, 30), (205, 180, 130)
STROKES = [
    [(72, 24), (86, 36)],
    [(30, 62), (80, 55), (128, 56)],
    [(82, 56), (74, 100), (56, 124), (28, 134)],
    [(78, 84), (102, 118), (134, 132)],
]


def written(ink=BLACK, paper=WHITE, strokes=STROKES):
    return stroked(blank(paper), strokes, ink, 11)


def stroked(page, strokes, colour, width):
    return cv2.polylines(page, [np.array(s) for s in strokes], False, colour, width, cv2.LINE_AA)


def blank(paper=TAN):
    return np.full((SIDE, SIDE, 3), paper, np.uint8)


def jpeg(pixels, quality=30):
    data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def grainy(pixels, deviation, grain=1):
    height, width = pixels.shape[:2]
    noise = np.random.default_rng(0).normal(0, deviation, (height // grain, width // grain))
    return (pixels + cv2.resize(noise, (width, height))[..., None]).clip(0, 255).astype(np.uint8)


def shaded(pixels):
    return (pixels * np.linspace(0.35, 1, pixels.shape[1])[:, None]).astype(np.uint8)


def vignetted(pixels):
    y, x = np.indices(pixels.shape[:2]) / SIDE - 0.5
    return (pixels * (1 - 1.1 * (x**2 + y**2))[..., None]).astype(np.uint8)


def mounted(pixels, colour, *widths):
    widths = widths if len(widths) == 4 else widths * 4
    return cv2.copyMakeBorder(pixels, *widths, cv2.BORDER_CONSTANT, value=colour)


def tilted(pixels):
    turn = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), 2, 1)
    return cv2.warpAffine(pixels, turn, pixels.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def speckled(pixels, colour):
    for x, y in np.random.default_rng(1).integers(0, SIDE, (40, 2)).tolist():
        cv2.circle(pixels, (x, y), 1, colour, -1)
    return pixels


def ruled(pixels, colour):
    lines = [[(0, at), (SIDE, at)] for at in (8, 80, 152)]
    return stroked(pixels, lines + [[p[::-1] for p in line] for line in lines], colour, 1)


def sealed(pixels):
    return np.minimum(pixels, cv2.rectangle(blank(WHITE), (95, 70), (150, 125), RED, 7))


def scaled(pixels, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=method)


def likeness(first, second):
    blurred = [cv2.GaussianBlur(glyph.ink, (0, 0), 2).ravel() for glyph in (first, second)]
    return np.corrcoef(blurred)[0, 1]


SAME_CHARACTER = {
    "grey": lambda: written()[..., 0],
    "rubbing": lambda: written(WHITE, BLACK),
    "worn rubbing": lambda: speckled(grainy(written((200,) * 3, (50,) * 3), 15, 2), WHITE),
    "rubbing in a margin": lambda: mounted(written(WHITE, BLACK), WHITE, 30),
    "red ink": lambda: written(RED),
    "black on red": lambda: written(BLACK, RED),
    "gold on blue": lambda: written((220, 180, 60), (20, 40, 130)),
    "red on equally bright green": lambda: written((200, 60, 60), (40, 145, 40)),
    "faint": lambda: grainy(written((222,) * 3, (238,) * 3), 2),
    "compressed": lambda: jpeg(written(paper=TAN), 15),
    "tiny": lambda: scaled(written(), 0.2),
    "huge": lambda: scaled(written(), 15),
    "small on a large sheet": lambda: mounted(written(), WHITE, 200, 900, 800, 300),
    "shaded": lambda: shaded(written(paper=TAN)),
    "vignetted": lambda: vignetted(written()),
    "dark mount": lambda: mounted(written(), BLACK, 40),
    "two mounts": lambda: mounted(mounted(written(paper=TAN), BLACK, 12), WHITE, 20),
    "tilted mount": lambda: tilted(mounted(written(), (60, 40, 30), 30)),
    "mount on one side": lambda: mounted(written(), BLACK, 0, 0, 40, 0),
    "black grid": lambda: ruled(written(), BLACK),
    "red grid": lambda: np.minimum(written(), ruled(blank(WHITE), RED)),
    "red ink in a black grid": lambda: ruled(written(RED), BLACK),
    "seal": lambda: sealed(written()),
    "tight crop": lambda: written()[19:140, 23:140],
    "neighbour": lambda: stroked(written(), [[(50, 158), (110, 160)]], BLACK, 11),
}

BLANK = {
    "white": lambda: blank(WHITE),
    "black": lambda: blank((0, 0, 0)),
    "one pixel": lambda: blank()[:1, :1],
    "noisy": lambda: grainy(blank(), 20),
    "noisy and clipped to white": lambda: grainy(blank((255,) * 3), 12),
    "noisy and clipped to black": lambda: grainy(blank((0,) * 3), 20, 2),
    "noisy and tiny": lambda: grainy(blank()[:24, :24], 12),
    "coarse grain": lambda: grainy(blank(), 12, 8),
    "compressed": lambda: jpeg(grainy(blank(), 6), 20),
    "shaded": lambda: jpeg(shaded(blank())),
    "vignetted": lambda: jpeg(vignetted(blank(WHITE)), 70),
    "half in shadow": lambda: np.hstack([blank(), blank() // 2]),
    "stained": lambda: cv2.GaussianBlur(cv2.circle(blank(), (70, 90), 20, BLACK, -1), (0, 0), 16),
    "dusty": lambda: speckled(blank(), BLACK),
    "one speck": lambda: cv2.circle(blank(), (70, 90), 4, BLACK, -1),
    "mounted": lambda: mounted(blank(), BLACK, 25),
    "ruled": lambda: ruled(blank(), BLACK),
}


@pytest.mark.parametrize("name", SAME_CHARACTER)
def test_a_character_gives_the_same_glyph_on_any_ground(name):
    glyph = find_ink(SAME_CHARACTER[name]())
    assert glyph is not None
    assert likeness(glyph, find_ink(written())) > 0.9


@pytest.mark.parametrize("name", BLANK)
def test_blank_paper_has_no_ink(name):
    assert find_ink(BLANK[name]()) is None


@pytest.mark.parametrize(("factor", "mount"), [(1, 0), (1, 35), (8, 0), (8, 200)])
def test_the_box_is_in_the_pixels_of_the_input(factor, mount):
    page = scaled(written(), factor)
    x, y, width, height = cv2.boundingRect((page[..., 0] < 128).astype(np.uint8))
    box = find_ink(mounted(page, BLACK, mount)).box
    assert box == pytest.approx((x + mount, y + mount, width, height), abs=3 * factor)


def test_a_single_bar_is_centred_with_its_aspect_kept():
    ink = find_ink(written(strokes=[[(20, 40), (140, 40)]])).ink
    x, y, width, height = cv2.boundingRect((ink > 127).astype(np.uint8))
    assert width / height == pytest.approx(133 / 13, rel=0.15)
    assert (x + width / 2, y + height / 2) == pytest.approx((64, 64), abs=1)


def test_an_enclosure_is_not_taken_for_a_mount():
    outline = [(30, 26), (128, 22), (132, 134), (33, 130), (30, 26)]
    inside = [[(80, 26), (80, 130)], [(32, 78), (130, 76)]]
    assert find_ink(written(strokes=[outline, *inside])).box[2] > 110


def test_separate_dots_stay_with_their_character():
    strokes = [[(80, 25), (80, 135)], [(30, 70), (22, 95)], [(130, 70), (140, 95)]]
    assert find_ink(written(strokes=strokes)).box[2] > 120


@settings(max_examples=150)
@example(4, 89, 2, 4069245552)
@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 8), st.integers(0, 2**32 - 1))
def test_any_picture_gives_a_well_formed_glyph_or_none(height, width, cells, seed):
    blocks = np.random.default_rng(seed).integers(0, 2, (cells, cells, 3), np.uint8) * 255
    glyph = find_ink(cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST))
    if glyph is not None:
        x, y, w, h = glyph.box
        assert 0 <= x < x + w <= width
        assert 0 <= y < y + h <= height
        assert glyph.ink.shape == (GLYPH_SIZE, GLYPH_SIZE)
        assert glyph.ink.max() > 127


def test_real_crops_survive_inversion_and_a_mount(shared):
    with zipfile.ZipFile(shared / "data" / "styles-train.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith((".jpg", ".png")))
        crops = [decode(archive.read(name)) for name in names[::150]]
    scores = [
        likeness(find_ink(crop), find_ink(mounted(255 - crop, (120, 80, 40), 15))) for crop in crops
    ]
    assert np.mean(np.array(scores) > 0.8) > 0.9
