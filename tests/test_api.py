"""The Python API."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from calliindex.api import Library
from calliindex.errors import BadInputError, CalliindexError, UsageError
from calliindex.jobs import apart
from calliindex.jobs.apart import run_jobs_apart
from calliindex.settings import Settings
from tests.support import sample_images

SEAL = sample_images("seal")[0]


@pytest.fixture(autouse=True)
def _one_worker(home, monkeypatch):
    monkeypatch.setenv("CALLIINDEX_WORKERS", "1")


def test_the_manuals_examples_run_as_a_script_with_no_main_guard(tmp_path, home):
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "script.py").write_text("\n".join(["print('started')", *examples]))
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    started, labels, style, *hits, verdict, annotated, cropped = done.stdout.splitlines()
    assert started == "started"
    assert re.fullmatch(r"\{'seal': \d+, .*\} \[\]", labels)
    assert style.startswith("seal ")
    assert (len(hits), annotated, cropped) == (3, "seal", "seal")
    assert verdict.endswith("['seal font', 'cursive font']")
    assert not list(home.iterdir())


def test_bad_files_are_listed_and_the_rest_is_added(monkeypatch, postgres_url, tmp_path):
    monkeypatch.setattr(apart, "_is_light", lambda _: False)
    monkeypatch.setenv("CALLIINDEX_DATABASE_URL", postgres_url)
    with Library.open() as library:
        monkeypatch.delenv("CALLIINDEX_DATABASE_URL")  # The jobs must still go to this library.
        added = library.add(SEAL, b"no image", tmp_path / "absent.png", style="seal")
        assert sorted(job.state for job in added.jobs) == ["done", "failed"]
        assert [cause[:12] for _, cause in added.failures] == ["no such file", "not an image"]
        assert library.status().labels == {"seal": 1}


def test_wrong_calls_raise_our_errors(tmp_path):
    with Library.open() as library:
        with pytest.raises(UsageError, match="auto, sift"):
            library.style(SEAL, method="guess")
        with pytest.raises(UsageError, match="top"):
            library.similar(SEAL, top=0)
        with pytest.raises(UsageError, match="work"):
            library.add(tmp_path, work="a stele")
        with pytest.raises(BadInputError):
            library.style(tmp_path / "absent.png")


def test_a_failure_of_the_jobs_process_keeps_its_message():
    with pytest.raises(CalliindexError, match="postgresql://USER"):
        run_jobs_apart(Settings(database_url="nonsense"))
