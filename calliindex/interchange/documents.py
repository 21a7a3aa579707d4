"""Reading a file that is PAGE or ALTO."""

from calliindex.errors import BadInputError
from calliindex.interchange import alto, page
from calliindex.interchange.layout import Document
from calliindex.interchange.safe_xml import name_of, parse

MAX_PARTS = 20_000


class OtherXmlError(BadInputError):
    """It is sound XML of another kind, such as the METS that comes with many deliveries."""


def read_documents(data: bytes) -> list[Document]:
    root = parse(data)
    read = {"PcGts": page.read, "alto": alto.read}.get(name_of(root))
    if read is None:
        raise OtherXmlError("it is neither PAGE XML nor ALTO")
    if not (documents := read(root)):
        raise BadInputError("it describes no page")
    for one in documents:
        if len(one.blocks) + sum(len(line.glyphs) or 1 for line in one.lines) > MAX_PARTS:
            raise BadInputError(f"a page has more than {MAX_PARTS:,} regions, lines or glyphs")
    return documents
