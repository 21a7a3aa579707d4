"""A drawn character, and ways to save it, for the decoder's tests."""

import io

import numpy as np
import tifffile
from PIL import Image, ImageDraw


def _draw():
    image = Image.new("L", (120, 90), 255)
    pen = ImageDraw.Draw(image)
    pen.line([(20, 25), (90, 20), (75, 70)], fill=0, width=7)
    pen.line([(45, 12), (25, 75)], fill=0, width=5)
    return np.asarray(image)


BILEVEL = _draw()
GREY = np.where(BILEVEL, 225, 40).astype(np.uint8)
COLOUR = np.where(BILEVEL[..., None], (230, 215, 180), (40, 50, 90)).astype(np.uint8)


def saved(picture, name, **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(file := io.BytesIO(), name, **options)
    return file.getvalue()


def several(pictures, name, **options):
    rest = [Image.fromarray(picture) for picture in pictures[1:]]
    return saved(pictures[0], name, save_all=True, append_images=rest, **options)


def tiff(samples, **options):
    return tiff_of((samples, options))


def tiff_of(*images):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for samples, options in images:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def difference(one, other):
    """The mean absolute difference; grey equals RGB of the same level."""
    assert one.shape[:2] == other.shape[:2]
    return np.abs(np.atleast_3d(one).astype(int) - np.atleast_3d(other)).mean()
