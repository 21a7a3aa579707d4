"""The one path from a file's bytes to upright pixels."""

from collections.abc import Callable, Iterator

from PIL import UnidentifiedImageError

from calliindex.errors import BadInputError
from calliindex.imaging.formats import raster
from calliindex.imaging.formats.limits import Limits
from calliindex.imaging.formats.picture import Pixels
from calliindex.imaging.formats.signatures import identify

__all__ = ["Pixels", "decode", "decode_pages", "extension", "media_type"]


def decode(data: bytes, max_megapixels: int = 400) -> Pixels:
    """The first page of a file."""
    return next(decode_pages(data, max_megapixels))


def decode_pages(data: bytes, max_megapixels: int, max_pages: int = 5000) -> Iterator[Pixels]:
    """Each page of a file, or `BadInputError` with the cause.

    The limits are checked for the whole file before the first page is decoded.
    """
    read_pages = _reader(identify(data).name)
    try:
        yield from read_pages(data, Limits(max_megapixels, max_pages))
    except (BadInputError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise BadInputError("the image is corrupt or truncated (unreadable header)") from error
    except Exception as error:  # Decoders raise nearly every kind on damaged input.
        raise BadInputError(f"the image is corrupt or truncated ({error})") from error


def media_type(data: bytes) -> str:
    """The media type by content, such as `image/tiff`; `BadInputError` if it is none of ours."""
    return identify(data).media_type


def extension(data: bytes) -> str:
    """The usual extension by content, such as `.tif`; `BadInputError` if it is none of ours."""
    return identify(data).extension


def _reader(name: str) -> Callable[[bytes, Limits], Iterator[Pixels]]:
    # These libraries are slow to load, and most queries are JPEG or PNG.
    if name == "TIFF":
        from calliindex.imaging.formats import tiff

        return tiff.read_pages
    if name == "PDF":
        from calliindex.imaging.formats import pdf

        return pdf.read_pages
    return raster.read_pages
