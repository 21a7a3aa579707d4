"""Style by character, region, page and work, from a finder that gives each column a role."""

import hashlib
import json
from dataclasses import asdict

import numpy as np
import pytest
from sqlalchemy import update

from calliindex.api import Library
from calliindex.containers import Direction, Line, Region, Segmentation, around
from calliindex.imaging.decode import decode
from calliindex.services.catalogue import pictures, works
from calliindex.services.context import open_context
from calliindex.services.pipeline import describe, encode
from calliindex.store.models import Page
from calliindex.vocabulary import Role
from tests.support import page_of, sample_images, write_files
from tests.web.test_api import client_of, post

SEAL, STANDARD = sample_images("seal")[10:], sample_images("standard")[10:]
ROWS = 6
SCROLL = page_of(SEAL[:12] + STANDARD[:6], ROWS)
STAMP = (2, 2, 30, 30)


@pytest.fixture
def roles(monkeypatch):
    """Those of a page's columns, from the right."""
    given = [Role.MAIN, Role.MAIN, Role.COLOPHON]

    def find(pixels, _):
        height, width = pixels.shape[:2]
        regions = []
        for left, role in zip(range(width - 165, 0, -145), given, strict=False):
            boxes = [(left, 40 + 140 * row, 120, 120) for row in range(ROWS)]
            line = Line([encode.inked(pixels, box, False, 0) for box in boxes])
            regions.append(Region(role, around(boxes), Direction.LEFTWARDS, [line]))
        return Segmentation(width, height, True, [*regions, Region(Role.STAMP, STAMP)], turn=0.5)

    for module in (describe, encode):
        monkeypatch.setattr(module, "find", find)
    return given


@pytest.fixture
def scroll(tmp_path):
    return write_files(tmp_path, {"scroll.png": SCROLL}) / "scroll.png"


def brief(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_a_colophon_has_its_own_style_and_makes_the_page_mixed(cli, roles, scroll):
    answer = cli("query", "style", scroll, "--json").record
    assert (answer["style"], answer["mixed"]) == ("seal", {"seal": 12, "standard": 6})
    assert brief(answer["regions"], "page", "role", "characters", "style", "uncertain") == [
        (1, "main text", 6, "seal", False),
        (1, "main text", 6, "seal", False),
        (1, "colophon", 6, "standard", False),
        (1, "stamp", 0, None, True),
    ]
    assert brief(answer["regions"], "box", "direction")[2] == ([40, 40, 120, 820], "leftwards")
    assert brief(answer["characters"], "role") == [("main text",)] * 12
    assert brief(answer["captions"], "role") == [("colophon",)] * 6
    assert all(one["uncertain"] == (one["confidence"] < 0.7) for one in answer["characters"])
    assert answer["seals"] == [{"page": 1, "box": list(STAMP)}]
    assert brief(answer["pages"], "style", "uncertain", "turn") == [("seal", False, 0.5)]

    first, *parts = cli("query", "style", scroll, "--parts").out.splitlines()
    assert cli("query", "style", scroll).out == first + "\n"
    assert first.endswith("\tcolophon: standard")
    kinds = [line.split("\t")[1] for line in parts]
    assert kinds == ["page"] + ["region"] * 4 + ["character"] * 18
    assert "\tcolophon, 6 characters, leftwards\tstandard\t" in parts[3]


@pytest.mark.parametrize(("role", "is_mixed"), [(Role.NOTE, True), (Role.CAPTION, False)])
def test_a_caption_never_makes_a_page_mixed(cli, roles, scroll, role, is_mixed):
    roles[2] = role
    answer = cli("query", "style", scroll, "--json").record
    assert (answer["style"], bool(answer["mixed"])) == ("seal", is_mixed)
    assert brief(answer["captions"], "role") == [(role,)] * 6
    cli("enqueue", scroll)
    with open_context() as context:
        page = client_of(context).get(f"/images/{hashlib.sha256(SCROLL).hexdigest()}").text
    assert ("Mixed styles" in page) == is_mixed


def test_a_picture_with_no_main_text_has_no_style(cli, roles, scroll):
    roles[:] = [Role.CAPTION]
    answer = cli("query", "style", scroll, "--json").record
    assert (answer["style"], answer["characters"], len(answer["captions"])) == (None, [], 6)
    assert brief(answer["pages"], "style", "uncertain") == [(None, True)]


def test_every_interface_answers_alike_for_a_work(cli, roles, scroll, tmp_path):
    leaf = page_of(SEAL[12:18], ROWS)
    write_files(tmp_path, {"tail.png": leaf})
    together = cli("query", "style", scroll, tmp_path / "tail.png", "--together", "--json")
    expected = together.records[-1]
    assert brief(expected["regions"], "page") == [(1,)] * 4 + [(2,)] * 2
    with open_context() as context:
        client = client_of(context)
        assert post(client, "/api/query/style", SCROLL, leaf).json() == expected
        answer = json.loads(json.dumps(asdict(Library(context).style(scroll, leaf))))
    assert answer | {"path": "all together", "reason": None} == expected


def test_leaves_marked_as_colophon_leave_their_work_its_style(
    cli, context, roles, tmp_path, monkeypatch
):
    roles[:] = [Role.MAIN] * 3
    tail = page_of(STANDARD[:18], ROWS)
    files = {"1.png": page_of(SEAL[:6], ROWS), "2.png": tail, "other.png": SCROLL}
    sheet = "path,work\n1.png,Album\n2.png,Album\nother.png,Other\n"
    cli("enqueue", write_files(tmp_path / "in", files | {"labels.csv": sheet}))
    assert cli("query", "work", "Album", "--json").record["style"] == "standard"

    drawn = ("annotate", "add", "2.png", "0,0,490,890", "--region", "--role", "colophon")
    assert cli(*drawn).code == 0
    work = cli("query", "work", "Album", "--json").record
    assert (work["style"], work["uncertain"], sum(work["characters"].values())) == (
        "seal",
        False,
        6,
    )
    assert brief(work["colophons"], "path", "page", "characters", "style") == [
        ("2.png", 1, 18, "standard")
    ]
    assert "\tcolophon\t2.png, page 1\tstandard\t" in cli("query", "work", "Album").out
    assert cli("label", "works", "--json").records[0]["style"] == "seal"
    assert cli("query", "work", "Albun").code == 2

    client, sha256 = client_of(context), hashlib.sha256(tail).hexdigest()
    assert client.get("/api/query/work", params={"title": "Album"}).json() == work
    shelf = client.get("/work", params={"title": "Album"}).text
    assert "seal</span>" in shelf.partition("<dt>Main text")[2].partition("</dd>")[0]
    assert "standard</span>" in shelf.partition(">Colophon<")[2].partition("</dd>")[0]
    page = client.get(f"/images/{sha256}").text
    assert "This page has no main text." in page
    assert "standard</span>" in page.partition(">Colophon<")[2].partition("</tr>")[0]

    monkeypatch.setattr(works, "_POOLED", 4)
    sampled = cli("query", "work", "Other", "--json").record
    assert (sampled["style"], sum(sampled["characters"].values())) == ("seal", 18)


def test_the_characters_of_a_turned_page_are_shown_upright(cli, roles, scroll):
    cli("enqueue", scroll)
    with open_context() as context:
        shown, tags = [], set()
        for turn in (0, 90):
            with context.database.write() as session:
                session.execute(update(Page).values(turn=turn))
                shown.append(pictures.character_pixels(session, 1))
            tags.add(pictures.character_tag(context, 1))
        crop = client_of(context).get(f"/characters/{hashlib.sha256(SCROLL).hexdigest()}/1.jpg")
    assert np.array_equal(shown[1], np.rot90(shown[0]))
    assert len(tags) == 2
    assert np.abs(decode(crop.content).astype(int) - shown[1]).mean() < 5


def test_stored_regions_are_summed_from_predictions_and_labels(cli, context, roles, scroll):
    cli("enqueue", scroll)
    asked = cli("query", "style", scroll, "--json").record
    address = f"/api/images/{hashlib.sha256(SCROLL).hexdigest()}/parts"
    parts = client_of(context).get(address).json()["parts"]
    assert parts == cli("annotate", "list", "scroll.png", "--json").records
    page, *regions = parts[:4]
    assert brief(regions, "role", "predicted", "uncertain") == brief(
        asked["regions"][:3], "role", "style", "uncertain"
    )
    assert (page["predicted"], page["confidence"]) == ("seal", pytest.approx(asked["confidence"]))

    cli("annotate", "set", regions[2]["target"], "--style", "cursive")
    parts = cli("annotate", "list", "scroll.png", "--json").records
    assert [one["predicted"] for one in parts[:5]] == ["seal", "seal", "seal", "cursive", None]
