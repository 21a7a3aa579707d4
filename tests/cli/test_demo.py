"""The demo's own run, and the tutorials, are in test_packaging."""

import hashlib
import os
import re
import subprocess
import sys

import httpx
import pytest

from calliindex.cli import demo
from calliindex.cli.demo import SAMPLE
from calliindex.settings import Settings
from calliindex.web.server import listen
from tests.support import background
from tests.tutorials import TUTORIALS


def names_under(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


def test_the_catalogue_opens_on_the_sample_and_leaves_nothing_behind(tmp_path, home):
    users_own = {
        "CALLIINDEX_DATABASE_URL": f"sqlite:///{home}/own.db",
        "CALLIINDEX_ACCESS_TOKEN": "x",
    }
    environment = os.environ | users_own | {"TMPDIR": str(tmp_path)}
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    with background("demo", "--serve", "--port", 0, **options) as process:
        url = next(found[0] for line in process.stderr if (found := re.search(r"http\S+", line)))
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            (hit,) = client.get("/api/query/character", params={"text": "明月"}).json()["hits"]
            assert (hit["path"], hit["origin"]) == ("album/第二開.jpg", "transcribed")
            assert "Rendered from a font" in client.get(f"/images/{hit['image']}").text
            texts = "".join(page.read_text("utf-8") for page in TUTORIALS.glob("*.md"))
            assert (paths := re.findall(r"<http://127.0.0.1:8000(\S+)>", texts))
            assert [path for path in paths if client.get(path).status_code != 200] == []
        assert list(tmp_path.glob("calliindex-demo-*"))
    assert [*tmp_path.glob("calliindex-demo-*"), *home.iterdir()] == []


def test_a_busy_port_is_refused_before_indexing(cli):
    with listen("127.0.0.1", 0, Settings()) as taken:
        result = cli("demo", "--serve", "--port", taken.getsockname()[1])
    assert result.code == 1
    assert re.fullmatch(r"Port \d+ is in use; choose another with --port.\n", result.err)


def test_the_sample_is_copied_whole_and_never_over_a_users_files(cli, tmp_path):
    folder = tmp_path / "new" / "sample"
    assert cli("demo", "--copy", folder).code == 0
    assert names_under(folder) == names_under(SAMPLE)

    sheet = folder / "collection/labels.csv"
    sheet.write_text("mine")
    result = cli("demo", "--copy", folder)
    assert (result.code, sheet.read_text()) == (2, "mine")
    assert "is not an empty folder" in result.err


@pytest.mark.parametrize("options", [("--serve", "--copy", "sample"), ("--port", 8001)])
def test_options_that_would_be_ignored_are_refused(cli, options):
    result = cli("demo", *options)
    assert result.code == 2
    assert "--serve" in result.err


@pytest.mark.parametrize(
    ("read", "right", "wrong"),
    [
        (["月落烏啼", "霜滿天"], 7, 0),
        (["月落鳥啼", "霜满□"], 4, 3),
        (["月烏啼", "霜滿天", "一"], 6, 1),
        (["霜滿天", "月落烏啼"], 4, 3),
        ([], 0, 0),
    ],
)
def test_a_reading_is_counted_strictly(read, right, wrong, capsys):
    demo.print_reading(["月落烏啼", "霜滿天"], read)
    assert capsys.readouterr().out.endswith(
        f"{right} of 7 characters read rightly, and {wrong} wrongly.\n"
    )


def test_the_command_is_named_as_the_users_shell_will_find_it(tmp_path, monkeypatch):
    script = tmp_path.resolve() / "calliindex"
    script.touch(0o755)
    monkeypatch.setattr(sys, "argv", [str(script)])
    assert demo.own_command() == [str(script)]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert demo.own_command() == ["calliindex"]
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "__main__.py")])
    assert demo.own_command() == [sys.executable, "-m", "calliindex"]


def test_the_files_that_the_first_release_named_are_unchanged():
    files = [SAMPLE / "library.zip", *sorted((SAMPLE / "unseen").iterdir())]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    assert digest == "e71b4249e24d718f871bb1718f2640e12d28c8d04b44ae40f146c453a8baad95"
