"""Libraries and backups that the released program made, with its own code."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from calliindex.containers import Segmentation
from calliindex.imaging.decode import decode
from calliindex.jobs.runner import run_batch
from calliindex.services.admin.maintenance import request_reindex
from calliindex.services.context import open_context
from calliindex.services.pipeline import describe, models, predict
from calliindex.store import queue
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Character
from calliindex.vocabulary import StyleMethod
from tests.prerequisites import missing
from tests.support import Result, page_of, sample_images, write_files
from tests.web.test_api import client_of, post

RELEASED = "508e9e3"
SEAL, STANDARD = sample_images("seal"), sample_images("standard")
SHEET = """path,style,writer,character,work,shelf
a.png,seal,Su,永,Stele,R1
b.png,seal,Old,和,Stele,
page.png,standard,Yan,意初水乙文丁日花,,
"""
LISTINGS = [("export",), ("label", "history"), ("writer", "list"), ("source", "list"), ("jobs",)]
# One process runs every command, and their jobs.
DRIVER = """
import json, sys
from calliindex.cli.main import app
from calliindex.jobs.pool import LocalPool
from tests.support import drain
LocalPool.tend = lambda pool, *_: drain(pool._context)
for line in sys.stdin:
    app(json.loads(line), standalone_mode=False)
    print("end", flush=True)
"""


def squeezed():
    page = Image.open(io.BytesIO(page_of(STANDARD[8:16])))
    file = io.BytesIO()
    page.resize((page.width, page.height // 2)).save(file, "TIFF", dpi=(200, 100))
    return file.getvalue(), page.size


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    done = subprocess.run(
        ["git", "archive", RELEASED], cwd=Path(__file__).parents[1], capture_output=True
    )
    if done.returncode:
        missing(f"this checkout lacks the released commit {RELEASED}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def run_released(old_code, commands):
    """Returns what each command printed."""
    done = subprocess.run(
        [sys.executable, "-c", DRIVER],
        input="".join(json.dumps(list(map(str, command))) + "\n" for command in commands),
        cwd=old_code,
        env=os.environ | {"PYTHONPATH": str(old_code)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split("end\n")[:-1]


@pytest.fixture
def listed(each_database, old_code, tmp_path, monkeypatch):
    """Makes a released library and its backup. Returns what that program lists of it."""
    monkeypatch.setenv("CALLIINDEX_SETTLE_SECONDS", "0")
    files = {"a.png": SEAL[0], "b.png": SEAL[1], "page.png": page_of(STANDARD[:8])}
    files |= {"cursive/c.png": SEAL[2], "fax.tif": squeezed()[0], "labels.csv": SHEET}
    folder = write_files(tmp_path / "in", files)
    commands = [
        ("source", "add", folder),
        ("source", "scan"),
        ("enqueue", folder / "cursive"),
        ("label", "set", "a.png", "cursive"),
        ("label", "set", "a.png", "clerical"),
        ("label", "remove", "cursive/c.png"),
        ("label", "set", "b.png", "cursive"),
        ("label", "undo", 4),
        ("writer", "rename", "Old", "New"),
        ("db", "backup", tmp_path / "backup"),
        *((*listing, "--json") for listing in LISTINGS),
    ]
    return [
        Result(0, out, "").records for out in run_released(old_code, commands)[-len(LISTINGS) :]
    ]


def assert_whole(cli, listed, listings=LISTINGS):
    for listing in listings:
        old = listed[LISTINGS.index(listing)]
        new = cli(*listing, "--json").records
        assert old
        assert [{key: row[key] for key in old[0]} for row in new[: len(old)]] == old
        assert len(new) == len(old) or listing == ("jobs",)


def styles(cli):
    return {row["path"]: row["style"] for row in cli("export", "--json").records}


def fax_picture():
    """Its size, and whether a browser may keep it."""
    sha256 = hashlib.sha256(squeezed()[0]).hexdigest()
    with open_context() as context:
        picture = client_of(context).get(f"/pictures/{sha256}/1/large.jpg")
    caching = picture.headers["Cache-Control"]
    assert ("immutable" in caching) != ("no-store" in caching)
    return Image.open(io.BytesIO(picture.content)).size, "immutable" in caching


def test_a_released_library_opens_whole_and_goes_on(listed, cli, tmp_path, monkeypatch, home):
    assert "db upgrade" in cli("status").err
    with monkeypatch.context() as patch:
        patch.setattr("alembic.op.drop_column", lambda *_: sys.exit(143))
        assert cli("db", "upgrade").code == 143
    assert "db upgrade" in cli("status").err
    assert cli("db", "upgrade").code == 0
    assert_whole(cli, listed)
    assert [file for file in home.glob("*.sqlite3") if file.stat().st_mode & 0o077] == []

    width, height = squeezed()[1]
    assert fax_picture() == ((width, height // 2), False)

    before = styles(cli)
    write_files(tmp_path / "in", {"labels.csv": SHEET + "\n"})
    assert cli("source", "scan").code == 0
    assert styles(cli) == before
    assert_whole(cli, listed, [("writer", "list")])
    cli("label", "undo", 2)
    assert styles(cli)["a.png"] == "cursive"
    cli("label", "undo", 1, 3)
    assert (styles(cli)["a.png"], styles(cli)["cursive/c.png"]) == ("seal", "cursive")
    assert cli("reindex").code == 0
    assert fax_picture() == ((width, height), True)
    fax = hashlib.sha256(squeezed()[0]).hexdigest()
    with open_context() as context:
        assert f"/{fax}/1/large.jpg?v=" in client_of(context).get(f"/images/{fax}").text
    assert cli("query", "similar", tmp_path / "in/a.png", "--json").records[0]["writer"] == "Su"
    assert cli("check", "--no-repair").code == 0
    cli("source", "remove", tmp_path / "in/cursive", "--delete-images")
    assert len(styles(cli)) == len(before)
    cli("source", "remove", tmp_path / "in", "--delete-images")
    assert styles(cli) == {}


@pytest.fixture
def new_networks(monkeypatch):
    """Other names for all features, and a finder that errs where the released one did not."""
    find = describe.find

    def other_finder(pixels, layout):
        found = find(pixels, layout)
        if np.array_equal(pixels, decode(SEAL[3])):
            return Segmentation(found.width, found.height, False, [])
        if len(found.characters) > 8:
            found.regions[0].lines[0].characters.pop()
        elif len(found.characters) == 8:
            found.regions[0].lines.reverse()
        for one in found.characters:
            one.box = (one.box[0], one.box[1] + 1, one.box[2], one.box[3] - 1)
        return found

    monkeypatch.setattr(describe, "find", other_finder)
    monkeypatch.setattr(models, "GLYPH_VERSION", models.GLYPH_VERSION + 1)


def test_a_released_library_answers_while_it_moves_to_new_networks(
    old_code, new_networks, cli, tmp_path, monkeypatch, home
):
    texts = {"short.png": "意初水乙文丁日花", "long.png": "寒二福祥地球雪慧字午丙事"}
    files = {f"seal-{n}.png": SEAL[n] for n in range(6)}
    rows = [f"{name},seal,Su,,Stele" for name in files]
    files |= {
        "seal.png": page_of(SEAL[7:27]),
        "short.png": page_of(STANDARD[:8]),
        "long.png": page_of(STANDARD[8:20]),
    }
    rows += ["seal.png,seal,,,Stele"]
    rows += [f"{name},standard,Yan,{text},Album" for name, text in texts.items()]
    files |= {
        "loose.png": SEAL[6],
        "labels.csv": "\n".join(["path,style,writer,character,work", *rows]),
    }
    folder = write_files(tmp_path / "in", files)
    asked = {"Su": folder / "seal-0.png", "Yan": folder / "short.png"}
    pages = {"seal.png": page_of(SEAL[:12]), "standard.png": page_of(STANDARD[:8])}
    questions = [write_files(tmp_path, pages) / name for name in pages]
    run_released(old_code, [("enqueue", folder)])
    assert cli("db", "upgrade").code == 0
    exported, enrolled = cli("export", "--json").records, cli("writer", "list", "--json").records

    def assert_answers(context, outdated):
        shutil.rmtree(home / "indexes", ignore_errors=True)  # As on another host.
        assert cli("status", "--json").record["outdated"] == outdated
        for method in StyleMethod:
            done = cli("query", "style", *questions, "--method", method, "--json")
            assert [one["style"] for one in done.records] == ["seal", "standard"], method
            assert ("reindex" in done.err) == bool(outdated and method == StyleMethod.AUTO)
        for writer, file in asked.items():
            assert (
                cli("query", "writer", file, "--json").record["candidates"][0]["writer"] == writer
            )
        assert cli("writer", "list", "--json").records == enrolled
        for name, text in texts.items():
            parts = cli("annotate", "list", name, "--json").records
            assert "".join(one["text"] or "" for one in parts) == text
        now = cli("export", "--json").records
        assert [one | {"confidence": 0, "model": 0} for one in now] == [
            one | {"confidence": 0, "model": 0} for one in exported
        ]
        client, image = client_of(context), f"/images/{hashlib.sha256(SEAL[0]).hexdigest()}"
        for address in ("/", "/?work=Album", "/review", image):
            assert client.get(address).status_code == 200
        assert ("cannot be searched yet" in client.get(f"{image}/similar").text) == bool(outdated)

    def run(context, *kinds):
        for kind in kinds:
            run_batch(context, kind, "test")

    monkeypatch.setattr(queue, "PATIENCE_SECONDS", -1)  # Nothing waits its turn.
    monkeypatch.setattr(JobKind.DESCRIBE, "batch", 1)
    later = JobKind.REFILTER, JobKind.INDEX_SIMILAR, JobKind.TEACH, JobKind.CLASSIFY
    with open_context() as context:
        request_reindex(context)
        run(context, *later)
        assert_answers(context, outdated=10)
        assert "10 of the library's 10 pages" in cli("query", "similar", asked["Su"]).err
        assert cli("export", "--json").records == exported

        run(context, *[JobKind.DESCRIBE] * 6, *later)
        assert_answers(context, outdated=4)
        similar = cli("query", "similar", asked["Su"], "--top", 99, "--json")
        assert len({hit["path"] for hit in similar.records}) == 6
        assert "4 of the library's 10 pages" in similar.err
        works = post(client_of(context), "/api/query/similar", SEAL[0], level="work").json()
        assert works["waiting"] == 4
        assert {hit["path"] for hit in works["hits"]} <= {hit["path"] for hit in similar.records}

        run(context, *[JobKind.DESCRIBE] * 4, JobKind.INDEX_SIMILAR)
        assert_answers(context, outdated=0)  # No page has been enrolled again yet.
        assert cli("reindex").code == 0
        assert_answers(context, outdated=0)
    with open_context() as context, context.database.read() as session:
        rows = session.scalars(select(Character).where(Character.text.in_(list("意花")))).all()
        assert [one.text for one in sorted(rows, key=lambda one: -one.x)] == ["意", "花"]
    similar = cli("query", "similar", asked["Su"], "--json")
    assert (similar.records[0]["path"], similar.err) == ("seal-0.png", "")
    assert {one["model"] for one in cli("export", "--json").records} == {None, predict.model_name()}
    assert cli("check", "--no-repair").code == 0


def test_a_released_backup_restores_whole(listed, cli, tmp_path, monkeypatch, postgres_server):
    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "other"))
    if not os.environ.pop("CALLIINDEX_DATABASE_URL", None):  # Each kind goes into the other.
        postgres_server.execute("CREATE DATABASE restored")
        monkeypatch.setenv("CALLIINDEX_DATABASE_URL", postgres_server.url_of("restored"))
    assert cli("db", "verify", tmp_path / "backup").code == 0
    assert cli("db", "restore", tmp_path / "backup").code == 0
    assert_whole(cli, listed)
