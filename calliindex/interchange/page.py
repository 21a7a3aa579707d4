"""PAGE XML. We write the version of 2019, and read any."""

import re
from datetime import UTC, datetime

from calliindex.containers import Direction
from calliindex.interchange.layout import (
    CREATOR,
    Block,
    Document,
    Element,
    Glyph,
    Line,
    Marks,
    Outline,
    role_named,
    with_words,
)
from calliindex.interchange.safe_xml import (
    Node,
    add,
    escape,
    name_of,
    new_root,
    number,
    points,
    serialise,
    unescape,
)
from calliindex.vocabulary import Role

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_TYPES = {Role.MAIN: "paragraph", Role.NOTE: "marginalia", Role.CAPTION: "caption"}
_DIRECTIONS = {
    Direction.COLUMNS: "top-to-bottom",
    Direction.ROWS: "left-to-right",
    Direction.LEFTWARDS: "right-to-left",
}
_SYNTAX = r"\s;:{}"


def write(document: Document) -> bytes:
    root = new_root(_NAMESPACE, "PcGts", f"{_NAMESPACE}/pagecontent.xsd")
    metadata, now = add(root, "Metadata"), datetime.now(UTC).isoformat(timespec="seconds")
    for name, text in (("Creator", CREATOR), ("Created", now), ("LastChange", now)):
        add(metadata, name, text)
    page = add(
        root,
        "Page",
        imageFilename=document.image_name,
        imageWidth=round(document.width),
        imageHeight=round(document.height),
        custom=_custom(document.marks),
    )
    if document.blocks:
        order = add(add(page, "ReadingOrder"), "OrderedGroup", id="order")
        for index, block in enumerate(document.blocks):
            add(order, "RegionRefIndexed", index=index, regionRef=f"r{index + 1}")
            _write_block(page, block, f"r{index + 1}")
    return serialise(root)


def _write_block(page: Node, block: Block, id_: str) -> None:
    is_picture = block.role == Role.STAMP and not block.lines
    region = _placed(page, "GraphicRegion" if is_picture else "TextRegion", block, id_)
    if block.role:
        region.set("type", "stamp" if is_picture else _TYPES.get(block.role, "other"))
        structure = f"structure {{type:{block.role.name.lower()};}}"
        region.set("custom", f"{structure} {region.get('custom', '')}".strip())
    if is_picture:
        return
    if block.direction:
        region.set("readingDirection", _DIRECTIONS[block.direction])
        in_columns = block.direction == Direction.COLUMNS
        region.set("textLineOrder", "right-to-left" if in_columns else "top-to-bottom")
    for count, line in enumerate(block.lines, 1):
        node = _placed(region, "TextLine", line, f"{id_}l{count}")
        if line.glyphs:
            # Glyphs must be in a word, and Chinese marks none off.
            word = _placed(node, "Word", Element(outline=line.outline), f"{id_}l{count}w")
            for place, glyph in enumerate(line.glyphs, 1):
                _write_text(_placed(word, "Glyph", glyph, f"{id_}l{count}g{place}"), glyph)
            _write_text(word, line)
        _write_text(node, line)
    _write_text(region, block)


def _placed(parent: Node, name: str, element: Element, id_: str) -> Node:
    node = add(parent, name, id=id_, custom=_custom(element.marks))
    add(node, "Coords", points=" ".join(f"{round(x)},{round(y)}" for x, y in element.outline))
    return node


def _write_text(node: Node, element: Element) -> None:
    if element.text:
        add(add(node, "TextEquiv", conf=element.confidence), "Unicode", element.text)


def _custom(marks: Marks) -> str | None:
    """In the syntax of Transkribus, which editors keep even where they drop elements."""
    pairs = (f"{escape(key, _SYNTAX)}:{escape(one, _SYNTAX)};" for key, one in marks.items())
    return f"{CREATOR} {{{' '.join(pairs)}}}" if marks else None


def read(root: Node) -> list[Document]:
    return [
        Document(
            image_name=page.get("imageFilename", ""),
            width=number(page.get("imageWidth")) or 0,
            height=number(page.get("imageHeight")) or 0,
            marks=_group(page, CREATOR),
            blocks=[_block(node) for node in _regions(page)],
        )
        for page in root.iterfind("{*}Page")
    ]


def _regions(page: Node) -> list[Node]:
    """Nested ones too. Those that the reading order leaves out come last."""
    ranks: dict[str, int] = {}
    waiting = page.findall("{*}ReadingOrder")
    while waiting:
        node = waiting.pop()
        ranks.setdefault(node.get("regionRef", ""), len(ranks))
        waiting += sorted(node, key=lambda one: number(one.get("index")) or 0)[::-1]
    regions = [node for node in page.iter() if name_of(node).endswith("Region")]
    return sorted(regions, key=lambda node: ranks.get(node.get("id"), len(ranks)))


def _block(node: Node) -> Block:
    lines = []
    for line in node.iterfind("{*}TextLine"):
        words = [
            Line(
                **vars(_element(word)),
                glyphs=[Glyph(**vars(_element(one))) for one in word.iterfind("{*}Glyph")],
            )
            for word in line.iterfind("{*}Word")
        ]
        direction = _direction(line) or _direction(node)
        lines += with_words(Line(**vars(_element(line)), direction=direction), words)
    role = role_named(_group(node, "structure").get("type"), node.get("type"))
    return Block(**vars(_element(node)), role=role, direction=_direction(node), lines=lines)


def _element(node: Node) -> Element:
    element = Element(outline=_outline(node), marks=_group(node, CREATOR))
    if texts := node.findall("{*}TextEquiv"):
        first = min(texts, key=lambda one: number(one.get("index")) or 0)
        element.text = (first.findtext("{*}Unicode") or first.findtext("{*}PlainText", "")).strip()
        element.confidence = number(first.get("conf"))
    return element


def _outline(node: Node) -> Outline:
    coords = node.find("{*}Coords")
    if coords is None:
        return []
    listed = (f"{one.get('x')},{one.get('y')}" for one in coords.iterfind("{*}Point"))
    return points(coords.get("points") or " ".join(listed))  # Elements, before 2013.


def _direction(node: Node) -> Direction | None:
    name = node.get("readingDirection")
    return next((one for one, own in _DIRECTIONS.items() if own == name), None)


def _group(node: Node, name: str) -> Marks:
    found = re.search(rf"\b{name}\s*\{{([^{{}}]*)\}}", node.get("custom", ""))
    pairs = (pair.partition(":") for pair in (found[1].split(";") if found else ()))
    return {unescape(key.strip()): unescape(one.strip()) for key, colon, one in pairs if colon}
