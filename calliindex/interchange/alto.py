"""ALTO. We write version 4.3, and read any."""

from collections.abc import Mapping

from calliindex.containers import Direction
from calliindex.errors import BadInputError
from calliindex.interchange.layout import (
    CREATOR,
    TRANSCRIBED,
    Block,
    Document,
    Element,
    Glyph,
    Line,
    Mark,
    Marks,
    Outline,
    bounds,
    corners,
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

_NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"
_SCHEMA = "http://www.loc.gov/standards/alto/v4/alto-4-3.xsd"
_BOX = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_DIRECTIONS = {Direction.COLUMNS: "ttb", Direction.ROWS: "ltr", Direction.LEFTWARDS: "rtl"}
_OF_ELEMENT, _OF_PAGE = f"{CREATOR}:", f"{CREATOR}-page:"
"""Before a mark's name, as a tag's type. A page cannot refer to tags, so its own stand alone."""


class _Tags:
    def __init__(self, root: Node) -> None:
        self._node = add(root, "Tags")
        self._ids: dict[tuple[str, str, str], str] = {}

    def id_of(self, name: str, kind: str, label: str) -> str:
        if (key := (name, kind, label)) not in self._ids:
            self._ids[key] = f"t{len(self._ids) + 1}"
            add(self._node, name, ID=self._ids[key], TYPE=escape(kind), LABEL=escape(label))
        return self._ids[key]

    def references(self, marks: Marks, role: Role | None = None) -> str | None:
        ids = [self.id_of("LayoutTag", "role", role.value)] if role else []
        ids += [self.id_of("OtherTag", _OF_ELEMENT + key, one) for key, one in marks.items()]
        return " ".join(ids) or None


def write(document: Document) -> bytes:
    root = new_root(_NAMESPACE, "alto", _SCHEMA)
    root.set("SCHEMAVERSION", "4.3")
    description = add(root, "Description")
    add(description, "MeasurementUnit", "pixel")
    add(add(description, "sourceImageInformation"), "fileName", document.image_name)
    software = add(add(description, "Processing", ID="processing"), "processingSoftware")
    add(software, "softwareName", CREATOR)
    tags = _Tags(root)
    for key, value in document.marks.items():
        tags.id_of("OtherTag", _OF_PAGE + key, value)
    if document.blocks:
        order = add(add(root, "ReadingOrder"), "OrderedGroup", ID="order")
        for count in range(1, len(document.blocks) + 1):
            add(order, "ElementRef", ID=f"o{count}", REF=f"r{count}")
    size = {"WIDTH": round(document.width), "HEIGHT": round(document.height)}
    place = document.number or 1
    page = add(add(root, "Layout"), "Page", ID="page", PHYSICAL_IMG_NR=place, **size)
    space = add(page, "PrintSpace", HPOS=0, VPOS=0, **size)
    for count, block in enumerate(document.blocks, 1):
        _write_block(space, block, f"r{count}", tags)
    return serialise(root)


def _write_block(space: Node, block: Block, id_: str, tags: _Tags) -> None:
    references = tags.references(block.marks, block.role)
    if block.role == Role.STAMP and not block.lines:
        _placed(space, "Illustration", block, ID=id_, TAGREFS=references, TYPE="stamp")
        return
    direction = _DIRECTIONS[block.direction] if block.direction else None
    node = _placed(space, "TextBlock", block, ID=id_, TAGREFS=references, BASEDIRECTION=direction)
    for count, line in enumerate(block.lines, 1):
        own = f"{id_}l{count}"
        row = _placed(node, "TextLine", line, ID=own, TAGREFS=tags.references(line.marks))
        # A glyph cannot refer to tags, so each has a string of its own.
        for place, glyph in enumerate(line.glyphs, 1):
            string = _placed(
                row,
                "String",
                glyph,
                ID=f"{own}s{place}",
                TAGREFS=tags.references(glyph.marks),
                CONTENT=glyph.text,
                WC=glyph.confidence,
                CS=str(glyph.marks.get(Mark.ORIGIN) == TRANSCRIBED).lower(),
            )
            letter = glyph.text[0]  # The schema leaves no room for a variation selector.
            _placed(
                string, "Glyph", glyph, ID=f"{own}g{place}", CONTENT=letter, GC=glyph.confidence
            )


def _placed(parent: Node, name: str, element: Element, **attributes: object) -> Node:
    box = dict(zip(_BOX, map(round, bounds(element.outline)), strict=True))
    return add(parent, name, **attributes, **box)


def read(root: Node) -> list[Document]:
    tags = {node.get("ID", ""): node for node in root.iterfind("{*}Tags/*")}
    pages = root.findall("{*}Layout/{*}Page")
    unit = root.findtext("{*}Description/{*}MeasurementUnit", "").strip()
    name = root.findtext("{*}Description/{*}sourceImageInformation/{*}fileName", "").strip()
    listed = root.iterfind("{*}ReadingOrder//{*}ElementRef")
    ranks = {id_: at for at, one in enumerate(listed) for id_ in one.get("REF", "").split()}
    marks, documents = _marks(list(tags.values()), _OF_PAGE), []
    for place, page in enumerate(pages, 1):
        width, height = number(page.get("WIDTH")) or 0, number(page.get("HEIGHT")) or 0
        if unit.lower() not in ("", "pixel") and not (width and height):
            raise BadInputError(f"it measures in {unit:.20}, and does not give its page's size")
        blocks = sorted(
            page.iter("{*}TextBlock", "{*}Illustration", "{*}GraphicalElement"),
            key=lambda node: ranks.get(node.get("ID"), len(ranks)),
        )
        documents.append(
            Document(
                image_name=name,
                width=width,
                height=height,
                number=place if len(pages) > 1 else None,
                marks=marks,
                blocks=[_block(node, tags) for node in blocks],
            )
        )
    return documents


def _block(node: Node, tags: Mapping[str, Node]) -> Block:
    lines = []
    for line in node.iterfind("{*}TextLine"):
        words = [
            Line(
                **vars(_element(word, tags)),
                glyphs=[Glyph(**vars(_element(one, tags))) for one in word.iterfind("{*}Glyph")],
            )
            for word in line.iterfind("{*}String")
        ]
        direction = _direction(line) or _direction(node)
        lines += with_words(Line(**vars(_element(line, tags)), direction=direction), words)
    labels = [
        tag.get("LABEL")
        for tag in _tags_of(node, tags)
        if name_of(tag) != "NamedEntityTag" and not tag.get("TYPE", "").startswith(CREATOR)
    ]
    role = role_named(*labels, node.get("TYPE"))
    return Block(**vars(_element(node, tags)), role=role, direction=_direction(node), lines=lines)


def _element(node: Node, tags: Mapping[str, Node]) -> Element:
    is_corrected = any(one.get("CS") in ("true", "1") for one in (node, *node.iterancestors()))
    return Element(
        outline=_outline(node),
        text=node.get("CONTENT", "").strip(),
        confidence=1.0 if is_corrected else number(node.get("WC") or node.get("GC")),
        marks=_marks(_tags_of(node, tags), _OF_ELEMENT),
    )


def _outline(node: Node) -> Outline:
    polygon = node.find("{*}Shape/{*}Polygon")
    if polygon is not None and len(outline := points(polygon.get("POINTS", ""))) > 2:
        return outline
    box = [value for key in _BOX if (value := number(node.get(key))) is not None]
    return corners(*box) if len(box) == len(_BOX) else []


def _direction(node: Node) -> Direction | None:
    name = node.get("BASEDIRECTION")
    return next((one for one, own in _DIRECTIONS.items() if own == name), None)


def _tags_of(node: Node, tags: Mapping[str, Node]) -> list[Node]:
    return [tags[id_] for id_ in node.get("TAGREFS", "").split() if id_ in tags]


def _marks(tags: list[Node], prefix: str) -> Marks:
    return {
        unescape(kind.removeprefix(prefix)): unescape(tag.get("LABEL", ""))
        for tag in tags
        if (kind := tag.get("TYPE", "")).startswith(prefix)
    }
