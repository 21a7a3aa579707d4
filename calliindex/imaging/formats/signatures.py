"""Tell a file's format from its first bytes; names and extensions are not trusted."""

import re
from dataclasses import dataclass

from calliindex.errors import BadInputError


@dataclass(frozen=True)
class Format:
    name: str
    """Pillow's name for the format."""
    media_type: str
    extension: str
    signature: bytes
    """A regular expression that matches at the start of the file."""


_FORMATS = (
    Format("JPEG", "image/jpeg", ".jpg", rb"\xff\xd8\xff"),
    Format("PNG", "image/png", ".png", rb"\x89PNG\r\n\x1a\n"),
    Format("GIF", "image/gif", ".gif", rb"GIF8[79]a"),
    # Two letters alone would claim text files, so the size of the second header counts too.
    Format("BMP", "image/bmp", ".bmp", rb"BM.{13}\0\0\0"),
    Format("WEBP", "image/webp", ".webp", rb"RIFF.{4}WEBP"),
    Format("TIFF", "image/tiff", ".tif", rb"II[*+]\0|MM\0[*+]"),
    Format("JPEG2000", "image/jp2", ".jp2", rb"\0\0\0\x0cjP  \r\n\x87\n"),
    Format("JPEG2000", "image/j2c", ".j2k", rb"\xff\x4f\xff\x51"),
    # PDF readers accept a header anywhere in the first kilobyte.
    Format("PDF", "application/pdf", ".pdf", rb".{0,1024}?%PDF-\d"),
)


def identify(data: bytes) -> Format:
    if not data:
        raise BadInputError("the file is empty")
    for candidate in _FORMATS:
        if re.match(candidate.signature, data, re.DOTALL):
            return candidate
    raise BadInputError("not an image in a format that calliindex reads")
