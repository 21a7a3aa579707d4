"""Scanned PDF: each page as a viewer shows it, at the resolution of the scan inside."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from calliindex.errors import BadInputError
from calliindex.imaging.formats.limits import Limits
from calliindex.imaging.formats.picture import Pixels

_PDFIUM = threading.RLock()  # PDFium is not thread-safe, even across documents.
_SCALE_WITHOUT_SCAN = 300 / 72  # pixels per point
_INSET = 0.25  # pixels
_SCAN_SHARE = 0.1  # Images that cover less than this are logos and stamps.


def read_pages(data: bytes, limits: Limits) -> Iterator[Pixels]:
    with _PDFIUM:
        document = _open(data)
    try:
        with _PDFIUM:
            limits.check_pages(len(document))
            sizes = [_size(document, index, limits) for index in range(len(document))]
        for index, (width, height) in enumerate(sizes):
            with _PDFIUM:
                pixels = _render(document, index, width, height)
            yield pixels
    finally:
        with _PDFIUM:
            document.close()


def _open(data: bytes) -> pdfium.PdfDocument:
    # PDFium would rebuild what it can of a truncated file, and leave the rest blank.
    end = data.rfind(b"%%EOF")
    if end < 0 or b" obj" in data[end:]:
        raise ValueError("the PDF has no end marker")
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise BadInputError("the PDF is encrypted; save a copy without a password") from error
        raise


def _images(page: pdfium.PdfPage) -> Iterator[pdfium.PdfImage]:
    yield from page.get_objects(filter=[pdfium_c.FPDF_PAGEOBJ_IMAGE])


def _size(document: pdfium.PdfDocument, index: int, limits: Limits) -> tuple[int, int]:
    """The (width, height) in pixels at which to render a page, after its rotation."""
    with closing(document[index]) as page:
        width, height = page.get_size()
        placed = []
        for image in _images(page):
            limits.check_size(*image.get_px_size())
            placed.append(_placement(image))
    scale = _SCALE_WITHOUT_SCAN
    if sum(area for area, _ in placed) >= _SCAN_SHARE * width * height:
        # A layered scan keeps its ink in the finest layer.
        largest = max(area for area, _ in placed)
        scale = max(density for area, density in placed if area >= _SCAN_SHARE * largest)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    limits.check_size(*size)
    return size


def _placement(image: pdfium.PdfImage) -> tuple[float, float]:
    """An image's area on the page in square points, and its pixels per point."""
    matrix, form = image.get_matrix(), image.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    across, down = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
    if not (across and down):
        return 0, 0
    columns, rows = image.get_px_size()
    return across * down, max(columns / across, rows / down)


def _fit(page: pdfium.PdfPage, width: int, height: int) -> pdfium_c.FS_MATRIX:
    """The map from points to pixels, which stops just short of the bitmap's edges.

    PDFium rounds an image's edges outwards, so the least overshoot would blur the whole scan
    by stretching it over one more pixel.
    """
    across = (width - 2 * _INSET) / page.get_width()
    down = (height - 2 * _INSET) / page.get_height()
    return pdfium_c.FS_MATRIX(across, 0, 0, down, _INSET, _INSET)


def _render(document: pdfium.PdfDocument, index: int, width: int, height: int) -> Pixels:
    with closing(document[index]) as page:
        # PDFium draws nothing, and says nothing, for an image that it cannot read.
        if any(image.get_metadata().bits_per_pixel == 0 for image in _images(page)):
            raise ValueError(f"an image on page {index + 1} cannot be read")
        bitmap = pdfium.PdfBitmap.new_native(width, height, pdfium_c.FPDFBitmap_BGR)
        with closing(bitmap):
            rgb: Pixels = bitmap.to_numpy()  # The buffer is Python's and outlives the bitmap.
            rgb.fill(255)
            clip = pdfium_c.FS_RECTF(0, 0, width, height)
            pdfium_c.FPDF_RenderPageBitmapWithMatrix(
                bitmap, page, _fit(page, width, height), clip, pdfium_c.FPDF_REVERSE_BYTE_ORDER
            )
    if all(np.array_equal(rgb[..., 0], rgb[..., channel]) for channel in (1, 2)):
        return rgb[..., 0].copy()
    return rgb
