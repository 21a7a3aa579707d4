"""Mending and labelling the parts of a page, and that no later indexing undoes it."""

import io

import pytest
from PIL import Image
from sqlalchemy import update

from calliindex.api import Library
from calliindex.containers import box_text
from calliindex.services.pipeline import describe
from calliindex.store.models import Page
from tests.support import page_of, sample_images, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import sha
from tests.web.test_pages_review import voting

STANDARD, SEAL = sample_images("standard"), sample_images("seal")
PAGE = page_of(STANDARD[:8])
TEXT = "意初水乙文丁日花"


def characters(cli, image="p.png", *options):
    parts = cli("annotate", "list", image, "--json", *options).records
    return [part for part in parts if part["target"].startswith("character")]


def column(cli, name, *arguments):
    return [one[name] for one in characters(cli, *arguments)]


def edit(cli, *arguments):
    result = cli("annotate", *arguments, "--json")
    assert result.code == 0, result.err
    return result.record


def index_again(cli, context):
    with context.database.write() as session:
        session.execute(update(Page).values(found_by="older", encoded_by="older"))
    assert cli("reindex").code == 0


@pytest.fixture
def found(context, cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"p.png": PAGE}))
    return characters(cli)


def test_characters_lines_and_regions_keep_their_ids(cli, context, found):
    assert len(found) == 8
    assert [len({one[key] for one in found}) for key in ("line", "region")] == [2, 1]
    index_again(cli, context)
    assert characters(cli) == found


def test_boxes_are_mended_in_reading_order_and_taken_back(cli, found):
    ids = [one["target"] for one in found]
    split = edit(cli, "split", ids[1])
    merged = edit(cli, "merge", ids[4], ids[5])
    deleted = edit(cli, "delete", ids[2])
    drawn = edit(cli, "add", "p.png", box_text(found[2]["box"]), "--text", "永")
    moved = edit(cli, "set", ids[0], "--box", "190,45,100,100")
    now = characters(cli)
    assert [one["target"] for one in now] == [
        ids[0], *split["targets"], *drawn["targets"], ids[3], ids[4], *ids[6:]
    ]  # fmt: skip
    assert (now[0]["box"], now[3]["text"]) == ([190, 45, 100, 100], "永")
    assert now[5]["box"][3] > 2 * found[4]["box"][3]
    assert all(one["predicted"] for one in now)
    assert cli("check", "--no-repair").code == 0

    changes = [one["change"] for one in (split, merged, deleted, drawn, moved)]
    assert cli("label", "undo", *changes).code == 0
    assert characters(cli) == found


def test_a_new_finder_moves_and_drops_nothing_that_a_person_did(cli, context, found, monkeypatch):
    ids = [one["target"] for one in found]
    edit(cli, "set", ids[0], "--text", "永")
    edit(cli, "set", ids[7], "--style", "seal")
    edit(cli, "merge", ids[1], ids[2])
    edit(cli, "delete", ids[3])
    edit(cli, "set", f"region:{found[0]['region']}", "--writer", "Su")
    before, old_finder = {one["target"]: one for one in characters(cli)}, describe.find

    def new_finder(pixels, layout):
        """Its boxes lie a little lower, and it misses the last two characters."""
        page = old_finder(pixels, layout)
        for one in page.characters:
            one.box = (one.box[0], one.box[1] + 3, *one.box[2:])
        del page.regions[0].lines[1].characters[2:]
        return page

    monkeypatch.setattr(describe, "find", new_finder)
    index_again(cli, context)
    after = {one["target"]: one for one in characters(cli)}
    assert list(after) == [ids[n] for n in (0, 1, 4, 5, 7)]
    for target in ids[0], ids[1], ids[7]:
        assert all(after[target][key] == before[target][key] for key in ("box", "text", "style"))
    assert after[ids[4]]["box"][1] == before[ids[4]]["box"][1] + 3
    assert {one["writer"] for one in after.values()} == {"Su"}
    assert cli("check", "--no-repair").code == 0


def test_the_narrowest_label_wins_and_a_colophon_is_not_the_main_text(cli, found):
    edit(cli, "set", "p.png", "--writer", "Su", "--text", TEXT, "--date", "宋")
    assert column(cli, "text") == list(TEXT)
    drawn = cli("annotate", "add", "p.png", "0,0,175,620", "--region", "--role", "colophon")
    assert "4 were found" in drawn.err
    assert column(cli, "writer") == ["Su"] * 4 + [None] * 4

    edit(cli, "set", "p.png", "--page", 1, "--text", TEXT[:4])
    edit(cli, "set", drawn.out.split()[-1], "--writer", "Mi", "--text", TEXT[4:])
    edit(cli, "set", found[0]["target"], "--clear", "writer")
    assert column(cli, "writer") == [None, *["Su"] * 3, *["Mi"] * 4]
    assert "".join(column(cli, "text")) == TEXT
    writers = cli("writer", "list", "--json").records
    assert [(one["writer"], one["samples"]) for one in writers] == [("Mi", 4), ("Su", 3)]
    assert cli("jobs", "--state", "failed", "--json").records == []
    assert cli("export", "--json").record["date"] == "宋"

    assert "Deleted 0" in cli("writer", "remove", "Mi").err
    assert column(cli, "writer")[4:] == [None] * 4


def test_a_corrected_transcription_has_the_page_cut_again(each_database, cli, tmp_path):
    for text, count in [("一", 1), (TEXT[:6], 6), ("一", 1)]:
        sheet = f"path,character\np.png,{text}"
        cli(
            "enqueue",
            write_files(tmp_path, {"p.png": page_of(STANDARD[:6], 3), "labels.csv": sheet}),
        )
        assert column(cli, "text") == list(text)
        assert cli("status", "--json").record["characters"] == count


def test_characters_unlike_their_pages_label_teach_nothing_and_come_to_review(
    cli, context, tmp_path
):
    mixed = page_of([*STANDARD[:3], STANDARD[7], SEAL[0], SEAL[7], SEAL[10], SEAL[11]])
    cli("enqueue", write_files(tmp_path, {"p.png": mixed}))
    cli("label", "set", "p.png", "standard")
    (doubt,) = cli("label", "review", "--json").records
    seals = column(cli, "target")[4:]
    assert (doubt["predicted"], [f"character:{id_}" for id_ in doubt["characters"]]) == (
        "seal",
        seals,
    )
    assert voting(context) == ["standard"] * 4

    client = client_of(context)
    assert "boxed characters" in client.get("/review").text
    form = {"style": "standard", "back": "review", "character": doubt["characters"]}
    assert "Nothing to review" in client.post(f"/images/{sha(mixed)}/style", data=form).text
    assert voting(context) == ["standard"] * 8
    assert f"style of {seals[0]}" in client.get("/history").text


def test_a_sheet_labels_pages_and_boxes(each_database, cli, tmp_path):
    book, pages = io.BytesIO(), [Image.open(io.BytesIO(page_of(s[:8]))) for s in (STANDARD, SEAL)]
    pages[0].save(book, "TIFF", save_all=True, append_images=pages[1:])
    header = "path,page,box,style,writer,character,work,dynasty\n"
    rows = "b.tif,1,,,Su,,Album,宋\nb.tif,2,,seal,,,Album,宋\nb.tif,1,{},,Mi,文丁日花,,宋\n"
    one = 'b.tif,2,"185,40,120,120",,,永,,宋\n'

    def deliver(sheet):
        return cli(
            "enqueue",
            write_files(tmp_path, {"b.tif": book.getvalue(), "labels.csv": header + sheet}),
        )

    assert deliver(rows.format("0 0 175 620") + one).code == 0
    assert column(cli, "writer", "b.tif") == ["Su"] * 4 + ["Mi"] * 4 + [None] * 8
    assert column(cli, "style", "b.tif") == [None] * 8 + ["seal"] * 8
    assert column(cli, "text", "b.tif")[4:10] == [*"文丁日花永", None]
    assert cli("label", "works", "--json").record["date"] == "宋"

    moved = rows.format("175 0 175 620").replace(TEXT[4:], TEXT[:4])
    assert deliver(moved.replace("seal", "")).code == 0
    assert column(cli, "writer", "b.tif")[:8] == ["Mi"] * 4 + ["Su"] * 4
    assert set(column(cli, "style", "b.tif")) == {None}
    assert "not within page 1" in deliver(rows.format("300 0 175 620")).err
    assert "names page 3" in deliver("b.tif,3,,seal,,,,\n").err


def test_page_and_box_are_still_metadata_where_they_name_no_part(cli, tmp_path):
    scan = io.BytesIO()
    Image.open(io.BytesIO(SEAL[1])).save(scan, "TIFF")
    sheet = "path,Page,box,style\na.png,12,4,seal\nb.tif,13,4,seal"
    cli(
        "enqueue",
        write_files(tmp_path, {"a.png": SEAL[0], "b.tif": scan.getvalue(), "labels.csv": sheet}),
    )
    rows = sorted(cli("export", "--json").records, key=lambda row: row["path"])
    assert [(row["style"], row["metadata"]) for row in rows] == [
        ("seal", {"Page": number, "box": "4"}) for number in ("12", "13")
    ]


@pytest.mark.parametrize("each_database", ["sqlite"], indirect=True)
def test_a_wrong_edit_is_explained_and_changes_nothing(cli, found):
    one = found[0]["target"]
    for arguments, cause in [
        (("set", one, "--box", "0,0,9000,5"), "not within page 1"),
        (("set", one, "--box", "left"), "X,Y,WIDTH,HEIGHT"),
        (("set", one, "--text", "一二"), "not one character"),
        (("set", one, "--role", "hero"), "colophon"),
        (("set", one, "--work", "Stele"), "no work of its own"),
        (("set", one), "something to say"),
        (("set", "character:999", "--style", "seal"), "no such character"),
        (("set", "p.png", "--page", 2, "--style", "seal"), "no page 2"),
        (("merge", one, one), "at least 2"),
        (("delete", "p.png"), "character:ID"),
    ]:
        result = cli("annotate", *arguments)
        assert (result.code > 0, cause in result.err) == (True, True), result.err
    assert (characters(cli), cli("label", "history", "--json").records) == (found, [])


def test_http_and_python_edit_alike(cli, context, found, tmp_path):
    client, library, image = client_of(context), Library(context), sha(PAGE)
    first, second = found[0]["target"], found[1]["target"]
    split = client.post("/api/annotations/split", data={"target": first}).json()
    assert client.post("/api/annotations", data={"target": second, "text": "永"}).status_code == 200
    parts = client.get(f"/api/images/{image}/parts").json()["parts"]
    assert [part["text"] for part in parts[2:5]] == [None, None, "永"]
    assert (
        client.post(
            "/api/annotations", data={"target": str(tmp_path / "p.png"), "style": "seal"}
        ).status_code
        == 422
    )

    merged = library.merge(*split["targets"])
    assert client.post(f"/api/history/{split['change']}/undo").status_code == 409
    library.undo(merged.change)
    assert client.post(f"/api/history/{split['change']}/undo").status_code == 204
    library.annotate(second, clear=["text"])
    assert [(one.target, one.old, one.new) for one in library.history(image, top=1)] == [
        (second, "永", None)
    ]
    assert characters(cli) == found
    assert library.parts(image)[2].box == tuple(found[0]["box"])


def test_a_browser_keeps_a_characters_picture_until_its_box_moves(cli, context, found):
    target, client = found[0]["target"], client_of(context)
    url = f"/characters/{sha(PAGE)}/{target.partition(':')[2]}.jpg"
    cached = {"If-None-Match": client.get(url).headers["ETag"]}
    assert client.get(url, headers=cached).status_code == 304
    edit(cli, "set", target, "--box", "190,45,100,100")
    assert client.get(url, headers=cached).status_code == 200
