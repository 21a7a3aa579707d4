"""The same picture gives the same pixels however it was saved."""

import io
import zipfile
from pathlib import PurePath

import cv2
import imagecodecs
import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageCms

from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode, decode_pages, extension, media_type
from calliindex.imaging.ink import find_ink
from tests.imaging.encodings import BILEVEL, COLOUR, GREY, difference, saved, several, tiff, tiff_of


def pages(data):
    return list(decode_pages(data, 400))


def widened(pixels, bits):
    return np.round(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


@pytest.mark.parametrize(
    ("name", "options", "kind", "suffix"),
    [
        ("JPEG", {"quality": 98}, "image/jpeg", ".jpg"),
        ("PNG", {}, "image/png", ".png"),
        ("GIF", {}, "image/gif", ".gif"),
        ("BMP", {}, "image/bmp", ".bmp"),
        ("WEBP", {"lossless": True}, "image/webp", ".webp"),
        ("TIFF", {"compression": "tiff_lzw"}, "image/tiff", ".tif"),
        ("JPEG2000", {}, "image/jp2", ".jp2"),
        ("JPEG2000", {"no_jp2": True}, "image/j2c", ".j2k"),
        ("PDF", {"quality": 98}, "application/pdf", ".pdf"),
    ],
)
def test_each_format_is_known_by_content(name, options, kind, suffix):
    data = saved(COLOUR, name, **options)
    assert difference(decode(data), COLOUR) < 2
    assert (media_type(data), extension(data)) == (kind, suffix)


@pytest.mark.parametrize("name", ["JPEG", "PNG", "BMP", "TIFF", "JPEG2000", "PDF"])
def test_grey_stays_grey(name):
    assert decode(saved(GREY, name)).shape == GREY.shape


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("encode", [tiff, imagecodecs.png_encode])
@pytest.mark.parametrize("picture", [GREY, COLOUR], ids=["grey", "colour"])
def test_deep_samples_equal_the_eight_bit_copy(picture, encode, bits):
    assert np.array_equal(decode(bytes(encode(widened(picture, bits)))), picture)


def lab():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    return ImageCms.buildTransform(*profiles, "RGB", "LAB").apply(Image.fromarray(COLOUR))


TWINS = {
    "16-bit JPEG 2000": (lambda: saved(widened(GREY, 16), "JPEG2000"), GREY),
    "12-in-16 JPEG 2000": (lambda: saved(widened(GREY, 12), "JPEG2000"), GREY),
    "big-endian": (lambda: saved(widened(GREY, 16).astype(">u2"), "TIFF"), GREY),
    "floating point": (lambda: tiff((GREY / 255).astype("f4")), GREY),
    "CMYK TIFF": (lambda: saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), COLOUR),
    "CMYK JPEG": (
        lambda: saved(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=100),
        COLOUR,
    ),
    "YCbCr": (lambda: saved(Image.fromarray(COLOUR).convert("YCbCr"), "TIFF"), COLOUR),
    "Lab": (lambda: saved(lab(), "TIFF"), COLOUR),
    "palette TIFF": (lambda: saved(Image.fromarray(COLOUR).quantize(), "TIFF"), COLOUR),
    "palette PNG": (lambda: saved(Image.fromarray(COLOUR).quantize(), "PNG"), COLOUR),
    "planar": (lambda: tiff(COLOUR.transpose(2, 0, 1), photometric=2, planarconfig=2), COLOUR),
    "min-is-white": (lambda: tiff(255 - GREY, photometric=0), GREY),
    "16-bit min-is-white": (lambda: tiff(widened(255 - GREY, 16), photometric=0), GREY),
    "1-bit min-is-white": (lambda: tiff(BILEVEL == 0, photometric=0), BILEVEL),
    "G4": (lambda: saved(BILEVEL > 0, "TIFF", compression="group4"), BILEVEL),
    "G3": (lambda: saved(BILEVEL > 0, "TIFF", compression="group3"), BILEVEL),
}


@pytest.mark.parametrize(("make", "picture"), TWINS.values(), ids=TWINS)
def test_each_colour_model_gives_the_same_picture(make, picture):
    assert difference(decode(make()), picture) < 1.5


def test_thin_strokes_of_a_large_g4_scan_survive_shrinking():
    strokes = [[(400, 1000), (2000, 850)], [(1200, 300), (1050, 1400), (450, 2100)]]
    strokes.append([(1150, 1000), (1450, 1700), (2000, 2050)])
    paper = np.ones((2400, 2400), np.uint8)
    scan = cv2.polylines(paper, list(map(np.array, strokes)), False, 0, 2).astype(bool)
    pixels = decode(saved(scan, "TIFF", compression="group4"))
    assert np.array_equal(pixels, scan * 255)
    x, y, width, height = find_ink(pixels).box
    assert np.allclose((x, y, width, height), (400, 300, 1600, 1800), atol=30)


@pytest.mark.parametrize("name", ["PNG", "TIFF", "WEBP", "JPEG2000", "GIF"])
@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_transparency_contrasts_with_its_sheet(name, ink):
    layer = np.dstack([np.full_like(COLOUR, ink), 255 - BILEVEL])
    pixels = decode(saved(layer, name, lossless=True))
    assert difference(pixels, BILEVEL ^ ink) == 0


def test_white_ink_that_fills_most_of_a_tight_crop_is_kept():
    layer = np.dstack([np.full_like(BILEVEL, 255), BILEVEL])
    assert np.array_equal(decode(saved(layer, "PNG")), BILEVEL)


def test_paper_with_a_transparent_margin_lies_on_white():
    layer = np.pad(np.dstack([GREY, np.full_like(GREY, 255)]), ((5, 5), (5, 5), (0, 0)))
    assert np.array_equal(decode(saved(layer, "PNG")), np.pad(GREY, 5, constant_values=255))


def test_premultiplied_white_ink_keeps_its_soft_edge():
    alpha = (255 - BILEVEL) // 2
    assert np.array_equal(
        decode(tiff(np.dstack([alpha] * 2), photometric=1, extrasamples=[1])), alpha
    )


AS_STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_every_orientation_comes_out_upright(name, orientation, monkeypatch):
    monkeypatch.setattr("calliindex.imaging.formats.picture._BAND_PIXELS", 2000)
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"quality": 98} if name == "JPEG" else {"lossless": True}
    data = saved(AS_STORED[orientation](COLOUR), name, exif=exif, **options)
    assert difference(decode(data), COLOUR) < 2


def test_damaged_exif_does_not_lose_the_picture():
    assert np.array_equal(decode(saved(GREY, "PNG", exif=b"Exif\0\0nonsense")), GREY)


HALF = np.asarray(Image.fromarray(GREY).reduce(2))
REDUCED = {"subfiletype": 1}


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ([(HALF, REDUCED), (GREY, {})], [GREY]),
        ([(GREY, {}), (HALF, REDUCED), (BILEVEL, {}), (HALF, REDUCED)], [GREY, BILEVEL]),
        ([(GREY, {"subifds": 1}), (HALF, REDUCED)], [GREY]),
        ([(HALF, {"subifds": 1, **REDUCED}), (GREY, {})], [GREY]),
        ([(GREY, {}), (HALF, {})], [GREY]),
        ([(GREY, {}), (HALF[::-1], {})], [GREY, HALF[::-1]]),
        ([(GREY, {}), (GREY, {})], [GREY, GREY]),
        ([(HALF, REDUCED)], [HALF]),
    ],
    ids=["thumbnail", "pyramids", "child", "parent", "unmarked", "small page", "repeat", "alone"],
)
def test_reduced_copies_are_not_pages_and_real_pages_are(images, expected):
    assert [page.tolist() for page in pages(tiff_of(*images))] == [e.tolist() for e in expected]


@pytest.mark.parametrize("name", ["MPO", "GIF", "PNG", "WEBP"])
def test_further_frames_are_not_pages(name):
    [page] = pages(several([GREY, GREY[::-1]], name, quality=98, lossless=True))
    assert difference(page, GREY) < 2


@pytest.mark.parametrize("resolution", [72, 133, 600])
def test_pdf_pages_have_exactly_the_pixels_of_their_scans(resolution):
    scans = [BILEVEL, BILEVEL.T]
    found = pages(several([scan > 0 for scan in scans], "PDF", resolution=resolution))
    assert [page.tolist() for page in found] == [scan.tolist() for scan in scans]


def rewritten(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_pdf_rotation_is_applied(turns):
    with pdfium.PdfDocument(saved(BILEVEL > 0, "PDF", resolution=300)) as document:
        document[0].set_rotation(90 * turns)
        assert np.array_equal(decode(rewritten(document)), np.rot90(BILEVEL, -turns))


def test_a_scan_placed_through_a_scaled_form_keeps_its_resolution():
    with pdfium.PdfDocument(saved(BILEVEL > 0, "PDF")) as scan, pdfium.PdfDocument.new() as outer:
        form = scan.page_as_xobject(0, outer).as_pageobject()
        form.transform(pdfium.PdfMatrix().scale(0.5, 0.5))
        page = outer.new_page(60, 45)
        page.insert_obj(form)
        page.gen_content()
        assert np.array_equal(decode(rewritten(outer)), BILEVEL)


def test_an_encrypted_pdf_has_a_plain_cause():
    key = b"<" + b"ab" * 32 + b">"
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >> /Root" % (key, key)
    with pytest.raises(BadInputError, match="the PDF is encrypted"):
        decode(saved(GREY, "PDF").replace(b"/Root", lock))


@pytest.fixture(scope="module")
def public(shared):
    suffixes = {".jpg", ".mpo", ".png", ".tif", ".tiff", ".jp2", ".j2k", ".webp", ".pdf"}
    with zipfile.ZipFile(shared / "data" / "formats.zip") as archive:
        names = [name for name in archive.namelist() if PurePath(name).suffix in suffixes]
        return {PurePath(name).name: pages(archive.read(name)) for name in names}


def test_public_files_decode_with_the_right_number_of_pages(public):
    assert len(public) == 231
    assert {name: len(found) for name, found in public.items() if len(found) != 1} == {
        "cardinal.pdf": 4,
        "g4-multi.tiff": 3,
        "multipage.tiff": 3,
        "shapes_tiled_multi.tif": 3,
    }


@pytest.mark.parametrize(
    ("original", "prefix", "tolerance"),
    [
        ("Portrait_1.jpg", "Portrait_", 4),
        ("g4_orientation_1.tif", "g4_orientation_", 1),
        ("shapes_uncompressed.tif", "shapes_", 5),
        ("16bit.cropped.tif", "16bit.", 0),
        ("hopper4.tif", "hopper4I", 0),
        ("hopper.tif", ("hopper.Lab", "hopper_big", "hopper_jpg", "hopper_lzw"), 5),
        ("hopper.webp", "hopper_orientation", 8),
        ("baiona_color.jpg", "baiona_cmyk", 4),
        ("pil_sample_cmyk.jpg", ("tiff_strip_cmyk", "tiff_tiled_cmyk"), 3),
        ("tiff_tiled_planar_lzw.tiff", "tiff_strip_planar", 0),
        ("test-card-lossless.jp2", "test-card-lossy", 3),
        ("ccitt.pdf", ("jbig2", "cardinal"), 3),
    ],
)
def test_public_twins_show_the_same_picture(public, original, prefix, tolerance):
    twins = [found[0] for name, found in public.items() if name.startswith(prefix)]
    assert max(difference(twin, public[original][0]) for twin in twins) <= tolerance


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
def test_a_huge_jpeg_takes_a_leaner_way_to_the_same_pixels(monkeypatch, options):
    data = saved(
        np.random.default_rng(0).integers(0, 255, (70, 90, 3), np.uint8), "JPEG", **options
    )
    usual = decode(data)
    monkeypatch.setattr("calliindex.imaging.formats.raster._HUGE_PIXELS", 0)
    monkeypatch.setattr("calliindex.imaging.formats.raster.render", None)
    assert np.array_equal(decode(data), usual)
    with pytest.raises(BadInputError):
        decode(data[: len(data) * 2 // 3])
