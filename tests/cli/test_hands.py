"""Verdicts, comparing, grouping and reports, through the commands, HTTP and Python."""

import hashlib
import html
import zipfile

import pytest

from calliindex.api import Library
from calliindex.services.admin.removal import remove_images
from calliindex.services.annotations.labels import find_image
from calliindex.services.context import open_context
from calliindex.services.indexes import fit_writers
from tests.support import drain, write_files
from tests.web.test_api import client_of, post

MARKUP = "<b>Su</b>"


@pytest.fixture(scope="module")
def letters(tmp_path_factory, pens):
    """Two by each of three writers, named by writer and number."""
    files = {f"{hand}{at}.png": pens.letter(hand, at) for hand in range(3) for at in range(2)}
    files |= {"both.png": pens.page(*pens.lines(0, 2), *pens.lines(1, 2)), "blank.txt": "no image"}
    return write_files(tmp_path_factory.mktemp("letters"), files)


def test_comparing_needs_nobody_enrolled(cli, letters, tmp_path):
    report = tmp_path / "report.html"
    same = cli("writer", "compare", letters / "00.png", letters / "01.png", "--json").record
    assert (same["verdict"], same["reason"]) == ("same", None)
    assert same["error_rates"]["different_called_same"] < 0.02
    other = cli("writer", "compare", letters / "00.png", letters / "11.png", "--report", report)
    assert other.out.startswith("different\tLikelihood ratio 0.0")
    text = report.read_text(encoding="utf-8")
    assert hashlib.sha256((letters / "11.png").read_bytes()).hexdigest() in text
    for part in ("Two hands", "Second hypothesis", "support for two hands", "Limits", "data:image"):
        assert part in text
    assert 'href="/' not in text
    failed = cli("writer", "compare", letters / "00.png", letters / "blank.txt", "--json")
    assert (failed.code, failed.record["path"]) == (1, str(letters / "blank.txt"))

    with open_context() as context:
        files = [
            (side, ("a.png", (letters / name).read_bytes()))
            for side, name in (("first", "00.png"), ("second", "01.png"))
        ]
        client = client_of(context)
        assert client.post("/api/writer/compare", files=files).json() == same
        assert "One hand" in client.post("/ask/compare", files=files).text


def test_hands_are_grouped_in_input_order_and_a_bad_file_fails_alone(cli, letters):
    names = ["10.png", "blank.txt", "both.png", "21.png"]
    result = cli("query", "hands", *(letters / name for name in names), "--json")
    found = [(one["path"].rpartition("/")[2], one.get("hand", "error")) for one in result.records]
    assert found == [
        ("10.png", 1),
        ("blank.txt", "error"),
        ("both.png", 2),
        ("both.png", 1),
        ("21.png", 3),
    ]
    assert result.code == 1
    top, bottom = (one["box"] for one in result.records[2:4])
    assert top[1] + top[3] < bottom[1]
    assert cli("query", "hands").code == 2
    assert "no work named" in cli("query", "hands", "--work", "Nothing").err


def test_naming_a_hand_of_a_work_enrols_only_its_writing(each_database, cli, letters):
    with Library.open() as library:
        client = client_of(library._context)
        images = [(letters / name).read_bytes() for name in ("both.png", "10.png")]
        post(client, "/api/uploads", images[0], name="1.png", work="Scroll")
        post(client, "/api/uploads", images[1], name="2.png", work="Scroll")
        drain(library._context)
        regions = cli("query", "hands", "--work", "Scroll", "--json").records
        assert [(one["path"], one["hand"]) for one in regions] == [
            ("1.png", 1),
            ("1.png", 2),
            ("2.png", 2),
        ]
        assert client.post("/api/query/hands", data={"work": "Scroll"}).json()["regions"] == regions
        assert [one.hand for one in library.hands(work="Scroll")] == [1, 2, 2]

        assert "no hand 3" in cli("writer", "enroll", "Su", "--work", "Scroll", "--hand", 3).err
        named = cli("writer", "enroll", "Su", "--work", "Scroll", "--hand", 2, "--json").record
        assert (
            named["enrolment"]["characters"] == regions[1]["characters"] + regions[2]["characters"]
        )
        assert library.writer(letters / "11.png").writer == "Su"
        assert library.verify("Su", letters / "01.png").verdict == "different"
        for change in named["changes"]:
            library.undo(change)
        assert cli("writer", "list", "--json").records == []

        fields = {"work": "Scroll", "writer": "Mi", "hand": 1}
        nobody = client.post("/api/writer/name-hand", data=fields | {"writer": "unknown"})
        assert nobody.status_code == 400
        assert len(client.post("/api/writer/name-hand", data=fields).json()["edits"]) == 1
        drain(library._context)
        asked = post(client, "/api/writer/verify", (letters / "01.png").read_bytes(), writer="Mi")
        assert asked.json()["verdict"] == "same"


def test_naming_a_hand_of_images_adds_them(cli, letters):
    files = [letters / name for name in ("00.png", "10.png", "01.png")]
    named = cli("writer", "enroll", "Su", *files, letters / "blank.txt", "--hand", 1, "--json")
    assert (named.code, named.records[0]["path"]) == (1, str(letters / "blank.txt"))
    samples = cli("writer", "show", "Su", "--json").record["samples"]
    assert sorted(one["path"] for one in samples) == ["00.png", "01.png"]
    assert cli("status", "--json").record["images"] == 3


def test_enrolling_counts_the_writing_and_flags_another_hand(cli, letters, tmp_path):
    first = cli("writer", "enroll", MARKUP, letters / "00.png")
    (listed,) = cli("writer", "list", "--json").records
    assert listed["samples"] > 28
    assert f"has {listed['samples']} usable character(s)" in first.err
    assert "unlike" not in first.err
    second = cli("writer", "enroll", MARKUP, letters / "01.png", letters / "10.png", "--json")
    assert "10.png, page 1" in second.err
    assert [one["path"] for one in second.record["enrolment"]["samples"]] == ["10.png"]
    with open_context() as context:
        shown = client_of(context).get("/api/writer/enrolment", params={"writer": MARKUP}).json()
    flags = {one["path"]: one["unlike"] for one in shown["samples"]}
    assert flags == {"00.png": False, "01.png": False, "10.png": True}

    cli("query", "writer", letters / "21.png", "--report", report := tmp_path / "report.html")
    text = report.read_text(encoding="utf-8")
    assert html.escape(MARKUP) in text
    assert MARKUP not in text


def test_a_scrap_given_twice_is_one_hand(cli, pens, tmp_path):
    files = dict.fromkeys(["a.png", "b.png"], pens.page((0, range(10))))
    found = cli("query", "hands", write_files(tmp_path / "in", files), "--json").records
    assert [one["hand"] for one in found] == [1, 1]


def test_a_removed_image_leaves_the_model_before_any_job_runs(cli, letters, home):
    for hand in range(2):
        cli("writer", "enroll", f"hand {hand}", letters / f"{hand}0.png")
    with open_context() as context:
        remove_images(context, [find_image(context, "00.png")])
    assert not list(home.glob("indexes/writers-*/*/auto.json"))


def test_one_more_writer_is_all_that_is_read(each_database, cli, letters, monkeypatch):
    for hand in range(2):
        cli("writer", "enroll", f"hand {hand}", letters / f"{hand}0.png")
    read, read_enrolled = [], fit_writers.read_enrolled

    def watched(context, session, writers):
        read.extend(writers)
        return read_enrolled(context, session, writers)

    monkeypatch.setattr("calliindex.writer.auto.model.COHORT", 1)
    monkeypatch.setattr(fit_writers, "read_enrolled", watched)
    cli("writer", "enroll", "hand 2", letters / "20.png")
    assert read == ["hand 2"]
    cli("annotate", "set", letters / "10.png", "--writer", "hand 3")
    assert read == ["hand 2", "hand 3"]
    found = cli("query", "writer", letters / "11.png", "--json").record
    assert (found["writer"], len(found["candidates"])) == ("hand 3", 3)


def test_real_lines_with_another_pen_or_scan(cli, shared, tmp_path):
    with zipfile.ZipFile(shared / "data/pen-pages.zip") as archive:
        known = {f"{n:03}-1.tif": archive.read(f"{n:03}-1.tif") for n in range(1, 9)}
    sheet = "\n".join(["path,writer", *(f"{name},p{name[:3]}" for name in known)])
    cli("enqueue", write_files(tmp_path / "known", known | {"labels.csv": sheet}))

    def ask(name, *words):
        with zipfile.ZipFile(shared / "data/faults.zip") as archive:
            return cli(*words, archive.extract(f"pen-lines/{name}.png", tmp_path), "--json").record

    assert ask("004-line", "writer", "verify", "p004")["verdict"] == "same"
    answers = [ask(f"001-{name}", "writer", "verify", "p001") for name in ("line", "thick", "half")]
    assert all(one["likelihood_ratio"] > 2 for one in answers)
    assert len({one["verdict"] for one in answers}) == 1
    assert ask("010-1", "writer", "verify", "p004")["verdict"] == "inconclusive"
    assert ask("014-line", "query", "writer")["writer"] is None
