"""Exporting a library as PAGE and ALTO, and importing into one."""

import io
import re

from PIL import Image
from sqlalchemy import select

from calliindex.api import Library
from calliindex.services.annotations import corrections, edits
from calliindex.services.annotations.contents import list_parts
from calliindex.services.annotations.targets import resolve_all
from calliindex.services.context import open_context
from calliindex.services.exports.formats import export
from calliindex.store.models import Character
from tests.support import drain, page_of, sample_images, write_files
from tests.web.test_api import client_of

LEAF = page_of(sample_images("standard")[:12])  # Three columns of four, 495 x 620.


def parts(image="leaf.png", kind="character"):
    with open_context() as context:
        found = list_parts(context, *resolve_all(context, [image]))
        return [one for one in found if one.target.startswith(kind)]


def labelled():
    return [(one.box, one.role, one.text, one.style, one.writer) for one in parts()]


def text_of(image="leaf.png"):
    return "".join(one.text or "." for one in parts(image))


def exported(kind, folder):
    with open_context() as context:
        result = export(context, kind, folder)
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert (result.written * 2, result.failures) == (len(files), [])
    return {
        name: re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+", b"2000-01-01T00:00:00", data)
        for name, data in files.items()
    }


def ok(result):
    assert result.code == 0, result
    return result


def lines_file(lines, name="scans\\LEAF.tif", scale=2):
    body = "".join(
        f'<TextLine><Coords points="{x * scale},0 {(x + 140) * scale},0 '
        f'{(x + 140) * scale},{620 * scale} {x * scale},{620 * scale}"/>'
        f"<TextEquiv><Unicode>{text}</Unicode></TextEquiv></TextLine>"
        for x, text in lines.items()
    )
    size = f'imageWidth="{495 * scale}" imageHeight="{620 * scale}"'
    return (
        f'<PcGts><Page imageFilename="{name}" {size}><TextRegion>{body}</TextRegion></Page></PcGts>'
    )


def test_a_round_trip_loses_nothing(cli, tmp_path, monkeypatch, validate):
    leaves = [Image.open(io.BytesIO(page_of(sample_images("standard")[n : n + 4]))) for n in (0, 4)]
    scans = write_files(tmp_path / "scans", {"leaf.png": LEAF})
    leaves[0].save(scans / "book.tif", save_all=True, append_images=leaves[1:])
    ok(cli("enqueue", scans))
    ids = [one.target for one in parts()]
    ok(cli("label", "declare", "瘦金"))
    with open_context() as context:
        leaf, book, *own = resolve_all(context, ["leaf.png", "book.tif", *ids[:4]])
        (sheet,), (second,) = (
            resolve_all(context, [name], number)
            for name, number in (("leaf.png", 1), ("book.tif", 2))
        )
        with context.database.read() as session:  # A text must agree with its page to be put on it.
            ordered = select(Character).order_by(Character.page, Character.position)
            on_leaf, in_book = (
                "".join(
                    one.reading or "永" for one in session.scalars(ordered.filter_by(image_id=id_))
                )
                for id_ in (leaf.image_id, book.image_id)
            )
        edits.annotate(context, [leaf], edits.values_of(work="帖\x01; {a}", date="353"))
        edits.annotate(context, [book], {"text": in_book, "writer": "智永"})
        edits.annotate(context, [second], {"writer": None})
        edits.annotate(context, own[:1], {"text": "葛\U000e0100", "style": "瘦金"})
        edits.annotate(context, own[1:2], {"role": "note"})
        edits.delete(context, own[2:3])
        edits.split(context, own[3])
        edits.add(context, sheet, (180, 0, 140, 620), {"role": "colophon"}, is_region=True)
        edits.add(
            context,
            sheet,
            (30, 0, 140, 320),
            {"text": "，".join(on_leaf[8:10]), "writer": "<王>"},
            True,
        )
        drain(context)
    before = labelled()
    first = {one: exported(one, tmp_path / one) for one in ("page", "alto")}
    for kind, files in first.items():
        assert len(files) == 6
        assert LEAF in files.values()
        for name in (name for name in files if name.endswith(".xml")):
            validate(files[name])
        same = ok(cli("annotate", "import", tmp_path / kind, "--json"))
        assert [one["change"] for one in same.records] == [None] * 3

    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "fresh"))
    ok(cli("enqueue", scans))
    untouched = labelled()
    for kind in first:
        folder, out = tmp_path / kind, tmp_path / "again" / kind
        done = ok(cli("annotate", "import", folder, "--json")).records
        assert labelled() == before
        assert text_of("book.tif") == in_book
        assert exported(kind, out) == first[kind]
        with open_context() as context:
            for one in reversed(done):
                corrections.undo(context, one["change"])
        assert (labelled(), text_of("book.tif")) == (untouched, "." * 8)


def test_lines_glyphs_and_edits(cli, each_database, tmp_path):
    ok(cli("enqueue", write_files(tmp_path / "scans", {"leaf.png": LEAF})))

    def take(text, *options):
        write_files(tmp_path, {"in.xml": text})
        return cli("annotate", "import", tmp_path / "in.xml", "--json", *options).record

    def undo(record):
        ok(cli("label", "undo", record["change"]))
        assert text_of() == "." * 12

    lines = lines_file({320: "永和，九年", 175: "歲在☐丑", 30: "暮春之初會"})
    done = take(lines)
    assert (done["transcribed"], done["misfits"], text_of()[:8]) == (7, 1, "永和九年歲在.丑")
    assert [one.text for one in parts(kind="region") if one.text] == ["暮春之初會"]
    assert take(lines)["change"] is None
    undo(done)

    assert "no image" in take(lines_file({320: "永和九年"}, "other.png"))["error"]
    assert "shape" in take(lines.replace('imageWidth="990"', 'imageWidth="1240"'))["error"]

    # Tenths of a millimetre. One glyph takes the place of two, and OCR's text stays out.
    done = take(
        """<alto><Description><MeasurementUnit>mm10</MeasurementUnit></Description><Layout>
        <Page WIDTH="49.5" HEIGHT="62"><TextBlock><TextLine>
        <String CONTENT="永">
        <Glyph CONTENT="永" HPOS="33" VPOS="2" WIDTH="12" HEIGHT="30"/></String>
        </TextLine><TextLine HPOS="3" VPOS="0" WIDTH="14" HEIGHT="62">
        <String CONTENT="暮春之初" WC="0.8"/></TextLine></TextBlock></Page></Layout></alto>""",
        *("--image", "leaf.png"),
    )
    assert (text_of(), parts()[0].box) == ("永" + "." * 10, (330, 20, 120, 300))
    assert done["model_labelled"] == 4
    undo(done)

    (ours,) = (
        one.decode() for name, one in exported("page", tmp_path / "out").items() if "xml" in name
    )
    assert take(ours)["change"] is None
    assert take(re.sub(' custom="[^"]*"', "", ours), "--image", "leaf.png")["change"] is None
    line = re.search("<Unicode>(.{4})</Unicode>", ours)[1]
    edited = ours.replace(f">{line}<", f">{line[0]}𠀀{line[2:]}<")
    for text in (edited, re.sub("<Word.*?</Word>", "", edited, flags=re.DOTALL)):
        done = take(text)
        assert text_of() == ".𠀀" + "." * 10
        undo(done)
    assert take(ours, "--checked")["transcribed"] == len(text_of().replace(".", "")) > 0

    with open_context() as context:
        files = [("file", ("a.xml", lines)), ("file", ("b.xml", "<a"))]
        good, bad = client_of(context).post("/api/annotations/import", files=files).json()["pages"]
    assert (good["transcribed"], text_of()[:4]) == (7, "永和九年")
    assert "well-formed" in bad["error"]


def test_a_real_file_keeps_its_lines_and_roles(cli, archive, tmp_path):
    name = "BULAC_BIULO_CHI_1087_1_0166"
    for shade, folder in enumerate(("BULAC_BIULO_CHI_1087_1", "other")):
        (tmp_path / folder).mkdir()
        Image.new("L", (573, 985), 255 - shade).save(tmp_path / folder / f"{name}.png")
    ok(cli("enqueue", tmp_path))
    (file,) = archive.glob(f"page-2013/*/{name}.xml")
    assert ok(cli("annotate", "import", file, "--json")).record["misfits"] == 3
    regions = parts(f"BULAC_BIULO_CHI_1087_1/{name}.png", "region")
    assert {one.role for one in regions} == {"note"}
    texts = {one.text: one.box for one in regions if one.text}
    assert texts.keys() == {"北堂書鈔卷五", "五", "孔氏三十三萬卷堂影鈔本"}
    assert texts["五"] == (537, 698, 20, 32)
    with Library.open() as library:
        (again,) = library.import_annotations(file)
    assert (again.misfits, again.change) == (3, None)
    write_files(tmp_path / "loose", {"a.xml": file.read_bytes(), "mets.xml": "<mets/>"})
    result = cli("annotate", "import", tmp_path / "loose", "--json")
    assert (result.code, "several images" in result.record["error"]) == (1, True)
