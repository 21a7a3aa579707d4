"""The IIIF formats, without a library."""

import io
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from calliindex.errors import UsageError
from calliindex.interchange import iiif_image, iiif_search
from calliindex.interchange.iiif_description import Description
from calliindex.interchange.iiif_image import information, parse_request, pyramid, render
from calliindex.interchange.iiif_presentation import Glyph, Publisher
from calliindex.sources.iiif.description import Terms
from calliindex.sources.iiif.info import Tiling, parse_info

PIXELS = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)


def rendered(path, pixels=PIXELS):
    request = parse_request(path, pixels.shape[1::-1])
    return np.asarray(Image.open(io.BytesIO(render(pyramid(pixels), request))))


@pytest.mark.parametrize(
    ("path", "region", "size"),
    [
        ("square/max", (50, 0, 200, 200), (200, 200)),
        ("125,15,200,200/max", (125, 15, 175, 185), (175, 185)),
        ("pct:41.6,7.5,66.6,100/max", (125, 15, 175, 185), (175, 185)),
        ("full/150,", (0, 0, 300, 200), (150, 100)),
        ("full/,150", (0, 0, 300, 200), (225, 150)),
        ("full/pct:50", (0, 0, 300, 200), (150, 100)),
        ("full/225,100", (0, 0, 300, 200), (225, 100)),
        ("full/!225,100", (0, 0, 300, 200), (150, 100)),
        ("full/!900,900", (0, 0, 300, 200), (300, 200)),
        ("full/^!360,360", (0, 0, 300, 200), (360, 240)),
    ],
)
def test_regions_and_sizes(path, region, size):
    request = parse_request(f"{path}/0/default.jpg", (300, 200))
    assert (request.region, request.size) == (region, size)
    assert rendered(f"{path}/0/default.jpg").shape[1::-1] == size


@pytest.mark.parametrize(
    "path",
    [
        *(f"{one}/max/0/default.jpg" for one in ("0,0,0,9", "300,0,9,9", "-1,0,9,9", "pct:1,1")),
        *(
            f"full/{one}/0/default.jpg"
            for one in ("full", "301,", ",0", ",", "!0,9", "pct:100.1", "^30001,1", "^6000,6000")
        ),
        *(f"full/max/{one}" for one in ("45/default.jpg", "0/native.jpg", "0/default.gif", "0")),
    ],
)
def test_bad_requests(path):
    with pytest.raises(UsageError):
        parse_request(path, (300, 200))


def test_pixels_are_cut_then_mirrored_then_turned_clockwise():
    part = PIXELS[20:60, 10:40]
    assert np.array_equal(rendered("10,20,30,40/max/0/default.png"), part)
    assert np.array_equal(rendered("10,20,30,40/max/90/color.png"), part[::-1].swapaxes(0, 1))
    assert np.array_equal(rendered("10,20,30,40/max/!180/default.png"), part[::-1])
    grey = rendered("full/max/0/gray.png")
    assert np.array_equal(rendered("full/max/0/bitonal.png"), grey >= 128)


def test_every_promised_tile_shows_its_part():
    pixels = (np.add.outer(np.arange(601), np.arange(1027)) // 7).astype(np.uint8)
    document = information("", (1027, 601))
    assert document["tiles"][0]["scaleFactors"] == [1, 2, 4]
    for factor in (1, 2, 4):
        whole = np.asarray(Image.fromarray(pixels).reduce(factor), int)
        for tile in parse_info(document, "").tiles(Tiling((512, 512), factor)):
            (x, y), (width, height) = tile.corner, tile.size
            found = rendered(tile.urls[0][1:].replace("jpg", "png"), pixels)
            assert abs(found - whole[y : y + height, x : x + width]).max() <= (factor > 1)


def spelt(*forms):
    numbers = [st.integers(0, 100) | st.integers(0, 50_000)] * 4
    return st.builds(str.format, st.sampled_from(forms), *numbers)


@given(
    st.tuples(st.integers(1, 200_000), st.integers(1, 200_000)),
    spelt("full", "square", "{},{},{},{}", "pct:{},{},{}.5,{}"),
    spelt("max", "^max", "{},", "^,{}", "{},{}", "!{},{}", "^!{},{}", "pct:{}", "^pct:{}.{}"),
)
def test_a_request_is_refused_or_lies_within_the_image_and_the_limits(full, region, size):
    assert (
        parse_request(iiif_image.WHOLE, full).size == parse_info(information("", full), "").allowed
    )
    with suppress(UsageError):
        request = parse_request(f"{region}/{size}/0/default.jpg", full)
        x, y, width, height = request.region
        assert 0 <= x < x + width <= full[0]
        assert 0 <= y < y + height <= full[1]
        assert 1 <= min(request.size) <= max(request.size) <= iiif_image.MAX_SIDE
        assert math.prod(request.size) <= iiif_image.MAX_AREA


def test_only_a_standard_licence_is_rights_and_text_stays_text():
    licence = Description.of({"Licence": "https://creativecommons.org/licenses/by/4.0/"})
    assert licence.properties()["rights"] == "http://creativecommons.org/licenses/by/4.0/"
    worded = Description.of({"rights": "Ask first", "attribution": "<b>A &amp; B</b>"}).properties()
    assert "rights" not in worded
    assert "<b>" not in str(worded)
    assert Terms().within(worded).credits == ("<b>A &amp; B</b>; Ask first",)


def glyphs_of(text, page="pages/a", role="main text", first=0):
    return [
        Glyph(first + n, page, (0, n, 1, 1), role, 1, None, None if one == "□" else one, 0.9)
        for n, one in enumerate(text)
    ]


def test_a_phrase_runs_on_through_pages_and_past_notes_but_not_into_them():
    glyphs = glyphs_of("天□學") + glyphs_of("注", role="note", first=3)
    glyphs += glyphs_of("书之之之", "pages/b", first=4)

    def found(query):
        return [[one.id for one in match.glyphs] for match in iiif_search.find(glyphs, query)]

    assert found("学。書") == [[2, 4]]
    assert found("之之 注") == [[5, 6], [6, 7], [3]]
    assert found("天?學") == [[0, 1, 2]]
    assert found("學注") == found("之注") == found("天學") == found(".*") == []
    assert len(found("")) == 8


def test_results_come_in_pages():
    def answer(**parameters):
        return iiif_search.answer(Publisher("http://x"), "w", glyphs_of("之a" * 130), parameters)

    first, second = answer(q="之", user="x"), answer(q="之", page="2")
    assert (len(first["items"]), len(second["items"]), first["partOf"]["total"]) == (100, 30, 130)
    assert first["next"]["id"] == second["id"] == "http://x/w/search?q=%E4%B9%8B&page=2"
    assert (first["ignored"], second["startIndex"], "next" in second) == (["user"], 100, False)
    assert answer(q="之", motivation="painting")["items"] == []
    for wrong in ({"q": "之", "page": "3"}, {"page": "x"}, {"q": "之" * 201}):
        with pytest.raises(UsageError):
            answer(**wrong)
