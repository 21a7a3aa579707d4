"""Reading XML that anybody may have written, and writing any text into it."""

import codecs
import re
from typing import Any

from lxml import etree

from calliindex.errors import BadInputError
from calliindex.interchange.layout import Outline

Node = Any
"""An lxml element."""

MAX_BYTES = 32 * 2**20
_MAX_COORDINATE = 1e9
_FORBIDDEN = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
_SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance"


def parse(data: bytes) -> Node:
    if len(data) > MAX_BYTES:
        raise BadInputError(f"it is larger than {MAX_BYTES // 2**20} MB")
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise BadInputError(f"it is not well-formed XML ({error.msg})") from None
    declared = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or list(root.iter(etree.Entity)):
        raise BadInputError("it uses XML entities, which are not read")
    return root


def name_of(node: Node) -> str:
    """Without its namespace, which changes with each version of a format."""
    return str(node.tag).rpartition("}")[2]


def number(text: str | None) -> float | None:
    if text is None or not text.strip():
        return None
    try:
        if abs(value := float(text)) < _MAX_COORDINATE:
            return value
    except ValueError:
        pass
    raise BadInputError(f'"{text:.20}" is not a usable number')


def points(text: str) -> Outline:
    values = [number(one) or 0.0 for one in re.findall(r"[^\s,()]+", text)]
    if len(values) % 2:
        raise BadInputError(f'"{text:.40}" is not a list of points')
    return list(zip(values[::2], values[1::2], strict=True))


def printable(text: str) -> str:
    return re.sub(f"[{_FORBIDDEN}]", "\ufffd", text)


def escape(text: str, also: str = "") -> str:
    """Keeps what XML cannot hold, and the characters of the class `also`, as \\uXXXX."""
    return re.sub(rf"[\\{_FORBIDDEN}{also}]", lambda found: f"\\u{ord(found[0]):04x}", text)


def unescape(text: str) -> str:
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text)


def new_root(namespace: str, name: str, schema: str) -> Node:
    root = etree.Element(f"{{{namespace}}}{name}", nsmap={None: namespace, "xsi": _SCHEMA_INSTANCE})
    root.set(f"{{{_SCHEMA_INSTANCE}}}schemaLocation", f"{namespace} {schema}")
    return root


def add(parent: Node, name: str, text: str | None = None, /, **attributes: object) -> Node:
    """In its parent's namespace. Attributes that are None are left out."""
    given = {key: printable(str(one)) for key, one in attributes.items() if one is not None}
    node = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), given)
    node.text = text and printable(text)
    return node


def serialise(root: Node) -> bytes:
    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))
