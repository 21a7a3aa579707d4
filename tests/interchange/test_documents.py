"""PAGE and ALTO to and from dataclasses."""

import zipfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calliindex.containers import Direction
from calliindex.errors import BadInputError
from calliindex.interchange import alto, page
from calliindex.interchange.authorship import by_people
from calliindex.interchange.documents import MAX_PARTS, read_documents
from calliindex.interchange.layout import Block, Document, Glyph, Line, Mark, bounds, corners
from calliindex.interchange.safe_xml import MAX_BYTES
from calliindex.vocabulary import Role

AWKWARD = st.text(st.sampled_from([*"永𠀀<&\"' \n\r\t\x01\ufffe\\u0041;:{}"]), max_size=8)
SMALL = '<PcGts><Page imageFilename="永.png" imageWidth="9" imageHeight="9">{}</Page></PcGts>'


@pytest.mark.parametrize("writer", [page, alto])
@settings(max_examples=30)
@given(
    marks=st.dictionaries(AWKWARD, AWKWARD, max_size=3),
    name=AWKWARD,
    text=st.sampled_from(["永", "𠀀", "葛\U000e0100", "&"]),
    role=st.sampled_from(Role),
    direction=st.sampled_from(Direction),
)
def test_any_text_gives_a_valid_file_that_reads_back(
    validate, writer, marks, name, text, role, direction
):
    outline, marks = corners(1, 2, 30, 40), marks | {"exported": text}
    glyph = Glyph(outline=outline, text=text, confidence=0.25, marks=marks)
    line = Line(outline=outline, text=text, confidence=0.25, marks=marks, glyphs=[glyph])
    line.direction = direction
    blocks = [
        Block(outline=outline, role=role, direction=direction, marks=marks, lines=[line]),
        Block(outline=outline, role=Role.STAMP),
    ]
    data = writer.write(Document(image_name=name, width=50, height=60, marks=marks, blocks=blocks))
    validate(data)
    (document,) = read_documents(data)
    assert (document.blocks, document.marks, document.height) == (blocks, marks, 60)


def test_real_page_files_of_2013(archive):
    documents = [read_documents(file.read_bytes())[0] for file in archive.glob("page-2013/*/*.xml")]
    assert len(documents) == 38
    assert sum(len(list(one.lines)) for one in documents) == 1490
    roles = Counter(block.role for one in documents for block in one.blocks)
    assert roles == {Role.MAIN: 57, Role.NOTE: 72, Role.CAPTION: 4, Role.STAMP: 2, None: 4}
    (small,) = (one for one in documents if one.image_name.endswith("_0166.jpg"))
    assert [line.text for line in small.lines] == ["北堂書鈔卷五", "五", "孔氏三十三萬卷堂影鈔本"]


def test_the_alto_sample_is_a_machines_reading(shared):
    with zipfile.ZipFile(shared / "data/formats.zip") as file:
        (document,) = read_documents(file.read("alto/Glyph_Sample04_Chinese.xml"))
    (line,) = document.lines
    assert bounds(line.glyphs[1].outline) == (244, 223, 9, 24)
    assert [by_people(one, False) for one in line.glyphs] == [[None]] * 4
    assert by_people(line, True) == list("義禮說選")


def test_old_points_and_the_reading_order():
    order = '<RegionRefIndexed index="1" regionRef="a"/><RegionRefIndexed index="0" regionRef="b"/>'
    body = f"""<ReadingOrder><OrderedGroup>{order}</OrderedGroup></ReadingOrder>
        <TextRegion id="a"><Coords><Point x="1" y="2"/><Point x="3" y="4"/></Coords></TextRegion>
        <TextRegion id="b"><Coords points="5,6 7.5,8"/></TextRegion>"""
    (document,) = read_documents(SMALL.format(body).encode())
    assert [one.outline for one in document.blocks] == [[(5, 6), (7.5, 8)], [(1, 2), (3, 4)]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030", "big5"])
def test_encodings(encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n{SMALL}'
    assert read_documents(text.encode(encoding))[0].image_name == "永.png"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "well-formed"),
        (SMALL[:-3], "well-formed"),
        ("<mets/>", "neither"),
        ("<alto/>", "no page"),
        ('<!DOCTYPE PcGts [<!ENTITY a "b">]>' + SMALL.format("&a;"), "entities"),
        ('<!DOCTYPE PcGts [<!ENTITY a SYSTEM "absent.txt">]>' + SMALL.format("&a;"), "entities"),
        (SMALL.format('<TextRegion><Coords points="1,nan"/></TextRegion>'), "number"),
        (SMALL.format('<TextRegion><Coords points="1,2 3"/></TextRegion>'), "points"),
        (
            "<alto><Description><MeasurementUnit>mm10</MeasurementUnit></Description>"
            "<Layout><Page/></Layout></alto>",
            "size",
        ),
    ],
)
def test_bad_files_are_refused(text, cause):
    with pytest.raises(BadInputError, match=cause):
        read_documents(text.encode())


def test_limits():
    with pytest.raises(BadInputError, match="larger than 32 MB"):
        read_documents(bytes(MAX_BYTES + 1))
    with pytest.raises(BadInputError, match="more than 20,000"):
        read_documents(SMALL.format("<TextRegion/>" * (MAX_PARTS + 1)).encode())


@settings(max_examples=50)
@given(
    before=st.text("之乎者也", min_size=1, max_size=8), at=st.integers(0, 8), cut=st.integers(0, 2)
)
def test_only_what_an_editor_typed_becomes_a_persons(before, at, cut):
    marks = {Mark.EXPORTED: before, Mark.READ: "1" * len(before)}
    line = Line(outline=[], text=before[:at] + "永" + before[at + cut :], marks=marks)
    assert list(filter(None, by_people(line, False))) == ["永"]
