"""Finding characters and phrases in libraries that were really ingested."""

import io
import zipfile

import numpy as np
import PIL.Image
import pytest
from sqlalchemy import select, update

from calliindex.api import Library
from calliindex.cli.demo import SAMPLE
from calliindex.errors import BadInputError, UsageError
from calliindex.services.annotations.page_rows import load_pages
from calliindex.services.annotations.search_keys import set_search_keys
from calliindex.services.catalogue.gallery import browse
from calliindex.services.catalogue.selection import Selection
from calliindex.services.context import open_context
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import ENCODING
from calliindex.services.queries.dictionary.instances import named_filters
from calliindex.services.queries.dictionary.search import find_picture, find_text
from calliindex.store import features
from calliindex.store.models import Character, Feature, Prediction
from tests.support import drain, page_of, sample_images, write_files
from tests.web.test_api import client_of, post

GLYPHS = sample_images("standard")
SHEET = """path,character,writer,work,style
10.png,會於會稽山陰之蘭,王羲之,蘭亭序,
2.png,永和九年歲在癸丑,王羲之,蘭亭序,
book.tif,天地玄黄宇宙洪荒日月盈昃辰宿列张,赵孟頫,兰亭序,
"""


def book_of(*pages):
    first, *rest = (PIL.Image.open(io.BytesIO(one)) for one in pages)
    file = io.BytesIO()
    first.save(file, "TIFF", save_all=True, append_images=rest)
    return file.getvalue()


def add(cli, folder, files):
    result = cli("enqueue", write_files(folder, files))
    assert result.code == 0, result.err


@pytest.mark.usefixtures("illegible")
def test_transcribed_text_is_found_in_any_form_and_across_breaks(context, cli, tmp_path):
    pages = [page_of(GLYPHS[at : at + 8]) for at in range(4)]
    files = {"2.png": pages[0], "10.png": pages[1], "book.tif": book_of(*pages[2:])}
    add(cli, tmp_path / "in", files | {"labels.csv": SHEET})

    def found(words, *options):
        hits = cli("query", "character", words, *options, "--json").records
        return [(one["text"], one["path"], one["page"]) for one in hits]

    assert found("会") == [("會", "10.png", 1)] * 2
    assert found("張") == [("张", "book.tif", 2)]
    assert found("九年，岁在") == [("九年歲在", "2.png", 1)]
    assert found("癸丑会于") == [("癸丑會於", "2.png", 1)]
    assert found("洪荒日月") == [("洪荒日月", "book.tif", 1)]
    assert found("日?盈") == [("日月盈", "book.tif", 2)]
    assert found("之蘭永和") == found("永和十年") == found("列张天") == []
    assert found("会", "--writer", "趙孟頫") == found("癸丑", "--style", "草書") == []
    assert found("天", "--writer", "趙孟頫", "--style", "楷書") == [("天", "book.tif", 1)]
    assert (len(found("会", "--work", "蘭亭序")), found("会", "--work", "兰亭序")) == (2, [])
    assert found("会", "--top", 1) == found("会", "--skip", 1) == [("會", "10.png", 1)]

    def shown(words):
        return sorted(card.path for card in browse(context, Selection(q=words)).cards)

    assert shown("兰亭") == shown("蘭亭") == ["10.png", "2.png", "book.tif"]
    assert (shown("趙孟"), shown("岁在"), shown("%")) == (["book.tif"], ["2.png"], [])

    out = tmp_path / "out"
    hit = cli("query", "character", "丑會", "--crops", out, "--json").record
    first, second = hit["characters"]
    assert (hit["id"], hit["box"], hit["image"]) == (first["id"], first["box"], first["image"])
    about = [hit[name] for name in ("origin", "confidence", "style", "writer", "work")]
    assert about == ["transcribed", 1, "standard", "王羲之", "蘭亭序"]
    names = [f"0001-01-{first['id']}.png", f"0001-02-{second['id']}.png", "contact-sheet.png"]
    assert sorted(one.name for one in out.iterdir()) == names
    assert 1 < PIL.Image.open(out / names[0]).width / first["box"][2] < 1.5
    assert "not an empty folder" in cli("query", "character", "丑", "--crops", out).err

    client = client_of(context)
    assert client.get("/api/query/character?text=丑會").json() == {"hits": [hit]}
    zipped = client.get("/api/query/character?text=丑會&crops=true").content
    assert zipfile.ZipFile(io.BytesIO(zipped)).read(names[0]) == (out / names[0]).read_bytes()

    library = Library(context)
    library.annotate(f"character:{first['id']}", text="醜")
    assert found("丑") == [("醜", "2.png", 1)]
    library.annotate(first["image"], work="蘭亭敘")
    assert (found("丑會"), len(found("丑", "--work", "兰亭叙"))) == ([], 1)
    library.annotate(second["image"], work="蘭亭叙")
    with pytest.raises(UsageError, match='may be "蘭亭叙" or "蘭亭敘"'):
        named_filters(context, work="兰亭叙")
    library.erase(f"character:{first['id']}")
    assert first["id"] not in [one.id for one in find_text(context, "丑")]
    assert cli("check").code == 0


def read_as(context, id_, reading, confidence, others=None):
    """As if the reader had said so."""
    chances = ({reading: confidence} if reading else {}) | (others or {})
    with context.database.write() as session:
        row = np.frombuffer(
            features.read(session, embedding_version(), [id_])[id_], ENCODING
        ).copy()
        row["chances"] = 0
        for at, (form, chance) in enumerate(chances.items()):
            row["forms"][0, at], row["chances"][0, at] = ord(form), chance
        stored = update(Feature).filter_by(character_id=id_)
        of_encoder = Feature.model_id == features.model_id(embedding_version())
        session.execute(stored.where(of_encoder).values(data=row.tobytes()))
        one = session.get_one(Character, id_)
        one.assign(reading=reading, reading_confidence=confidence)
        set_search_keys(next(load_pages(session, [one.page_id])), ())


def test_readings_follow_transcriptions_and_may_be_wrong(context, cli, tmp_path):
    add(cli, tmp_path, {"page.png": page_of(GLYPHS[:12])})
    with context.database.read() as session:
        stored = session.scalars(select(Character).order_by(Character.position)).all()
        predicted = dict(session.execute(select(Prediction.character_id, Prediction.value)).all())
    ids, clear = [one.id for one in stored], max(stored, key=lambda one: one.reading_confidence)
    hits = find_text(context, clear.reading, named_filters(context, predicted[clear.id]))
    assert (hits[0].id, hits[0].origin, hits[0].style) == (clear.id, "read", predicted[clear.id])
    assert hits[0].confidence == clear.reading_confidence

    for id_, form in zip(ids, "永和九年永和丸年永和□年", strict=True):
        read_as(context, id_, form, 0.9)
    read_as(context, ids[4], "永", 0.95)
    read_as(context, ids[6], "丸", 0.5, {"九": 0.25, "凡": 0.01})
    read_as(context, ids[10], None, 0.1)

    def found(words, **paging):
        hits = find_text(context, words, **paging)
        return [(ids.index(one.id), one.text, one.confidence, one.misread) for one in hits]

    every = [(0, "永和九年", 0.9, 0), (4, "永和丸年", 0.25, 1), (8, "永和□年", 0, 1)]
    assert found("永和九年") == every
    assert found("永和九年", top=1, skip=1) == every[1:2]
    assert found("和九") == [(1, "和九", 0.9, 0), (5, "和丸", 0.25, 1)]
    assert [one[0] for one in found("永和凡年")] == [4, 8]
    assert found("和凡") == found("永知十年") == []
    assert [one[0] for one in found("永")] == [4, 0, 8]

    library = Library(context)
    library.annotate(f"character:{ids[8]}", text="永")
    library.annotate(f"character:{ids[6]}", text="凡", style="seal")
    assert [one[:3] for one in found("永")] == [(8, "永", 1), (4, "永", 0.95), (0, "永", 0.9)]
    assert found("丸") == found("永和丸年永") == []
    assert [one.id for one in find_text(context, "凡", named_filters(context, "seal"))] == [ids[6]]
    library.annotate(f"character:{ids[6]}", clear=["style"])
    drain(context)
    assert find_text(context, "凡")[0].style == predicted[ids[6]]


def test_a_picture_finds_its_character_in_other_hands(cli, tmp_path):
    with zipfile.ZipFile(SAMPLE / "library.zip") as archive:
        names = [f"{style}/6c34.png" for style in ("standard", "seal", "clerical")]
        own, seal, clerical = map(archive.read, names)
    thinner = io.BytesIO()
    PIL.Image.open(io.BytesIO(own)).resize((90, 110)).save(thinner, "PNG")
    files = {"own.png": own, "seal.png": seal, "thinner.png": thinner.getvalue()}
    sheet = "path,character\nown.png,水\nseal.png,水\nthinner.png,水\nother.png,山\n"
    add(cli, tmp_path, files | {"other.png": clerical, "labels.csv": sheet})
    hits = cli("query", "character", "--image", tmp_path / "own.png", "--json").records
    assert [one["path"] for one in hits] == ["thinner.png", "seal.png"]
    assert 1 >= hits[0]["likeness"] > hits[1]["likeness"]
    failed = cli("query", "character", "--image", tmp_path / "labels.csv", "--json")
    assert (failed.code, failed.record["path"]) == (1, str(tmp_path / "labels.csv"))
    with open_context() as context:
        assert post(client_of(context), "/api/query/character", own).json() == {"hits": hits}
        with pytest.raises(BadInputError, match="shows 8 characters"):
            find_picture(context, page_of(GLYPHS[:8]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a text"),
        (["。?"], "Give a character"),
        (["之" * 101], "may have 100"),
        (["之", "--top", 10**30], "`top` must"),
        (["之", "--writer", "無名"], "no writer named"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(cli, arguments, message):
    result = cli("query", "character", *arguments)
    assert result.code == 2
    assert message in result.err


def test_a_stray_prediction_gives_way_to_the_style_of_its_text(context, cli, tmp_path):
    standard, clerical = sample_images("standard"), sample_images("clerical")
    add(cli, tmp_path, {"page.png": page_of([*standard[:5], clerical[7], *standard[8:14]])})
    (hit,) = find_text(context, "花")
    library, target = Library(context), f"character:{hit.id}"
    assert [one.predicted for one in library.parts("page.png") if one.target == target] == [
        "clerical"
    ]
    assert hit.style == "standard"
    change = library.annotate(target, role="note").change
    assert [one.style for one in find_text(context, "花")] == ["clerical"]
    library.undo(change)
    assert [one.id for one in find_text(context, "花", named_filters(context, "standard"))] == [
        hit.id
    ]
