"""Wrong set-ups get one plain sentence."""

import importlib.metadata
import socket
import subprocess
import sys

import pytest

from calliindex.cli.demo import SAMPLE


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("name", "value", "code", "advice"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{port}/db", 1, "start PostgreSQL"),
        ("DATABASE_URL", "postgresql://127.0.0.1:{port}/db?password=hunter2", 1, "start Postgre"),
        ("DATABASE_URL", "postgresql://me:hunter2/db", 2, "postgresql://USER"),
        ("DATABASE_URL", "hunter2", 2, "postgresql://USER"),
        ("BROKER_URL", "redis://:hunter2@127.0.0.1:{port}/0", 1, "Cannot reach Redis"),
        ("BROKER_URL", "redis://:hunter2/0", 1, "CALLIINDEX_BROKER_URL"),
        ("BROKER_URL", "hunter2", 2, "redis://"),
        ("SEARCH", "fast", 2, "'ivf'"),
        ("VOTE_K", "0", 2, "Change CALLIINDEX_VOTE_K"),
        ("DATABSE_URL", "hunter2", 2, "did you mean CALLIINDEX_DATABASE_URL"),
    ],
)
def test_a_wrong_setting_is_explained(cli, monkeypatch, closed_port, name, value, code, advice):
    monkeypatch.setenv(f"CALLIINDEX_{name}", value.format(port=closed_port))
    result = cli("enqueue", SAMPLE / "unseen")
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert advice in result.err
    assert "hunter2" not in result.err


def test_an_empty_library_says_how_to_fill_it(cli):
    result = cli("query", "style", SAMPLE / "unseen", "--method", "sift")
    assert result.code == 1
    assert "calliindex enqueue" in result.err


def test_an_unknown_style_is_a_wrong_call(cli):
    result = cli("enqueue", SAMPLE / "unseen", "--style", "gothic")
    assert (result.code, cli("status", "--json").record["images"]) == (2, 0)
    assert "semi-cursive" in result.err


def test_a_home_that_is_not_a_database_is_explained(cli, home):
    (home / "library.sqlite3").write_text("something else entirely" * 100)
    result = cli("status")
    assert result.code == 1
    assert "library.sqlite3" in result.err


@pytest.mark.parametrize("command", ["--help", "status"])
def test_light_commands_load_nothing_heavy(command):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "calliindex", command],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"cv2", "faiss", "onnxruntime", "numpy", "celery"}


def test_listing_works_and_parts_loads_no_recogniser():
    modules = "calliindex.services.catalogue.works, calliindex.services.catalogue.sums"
    code = f"import sys, {modules}; print({{'cv2', 'faiss', 'onnxruntime'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_tilde_in_an_sqlite_url_is_the_users_folder(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CALLIINDEX_DATABASE_URL", "sqlite:///~/mine.sqlite3")
    monkeypatch.chdir(tmp_path)
    assert cli("status").code == 0
    assert (tmp_path / "mine.sqlite3").exists()


def test_the_version_is_shown(cli):
    assert cli("--version").out == f"calliindex {importlib.metadata.version('calliindex')}\n"
