"""Faults with no servers. After each, the next run ends with the library of an undisturbed one."""

import os
import resource
import signal
import time
from pathlib import Path

import pytest

from calliindex.services.context import open_context
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.settings import Settings
from calliindex.store.models import Job
from tests.faults.library import contents, count_jobs, delivery, variant
from tests.faults.processes import Command
from tests.support import drain, run_process, wait_until, write_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = {"stall.png": variant("seal", 9) + b"stall"}
    return write_files(delivery(tmp_path_factory.mktemp("in"), range(2)), files)


@pytest.fixture(scope="module")
def undisturbed(folder, tmp_path_factory):
    with open_context(Settings(home=tmp_path_factory.mktemp("calm"))) as context:
        take_in(context, [str(folder)], Options())
        drain(context)
        return contents(context)


@pytest.fixture(autouse=True)
def _long_leases(home, monkeypatch):
    """So a run that waited for a lease to expire would never end."""
    monkeypatch.setenv("CALLIINDEX_LEASE_SECONDS", "3600")
    monkeypatch.setenv("CALLIINDEX_WORKERS", "1")  # A delivery is then one batch.


def held():
    with open_context() as context:
        return contents(context)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def stalled_worker(injected):
    file = Path(injected["STALLED_FILE"])
    return int(wait_until(lambda: file.exists() and file.read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_hands_the_batch_back(folder, undisturbed, injected, cli, tmp_path, number):
    with Command(tmp_path / "log", "enqueue", folder, **injected) as command:
        worker = stalled_worker(injected)
        command.signal_group(number)
        assert command.process.wait(60) == 128 + number
        assert not is_running(worker)
    assert "Traceback" not in command.log.read_text()
    with open_context() as context:
        assert count_jobs(context, Job.state == "pending", Job.attempts == 0) == 9
    assert cli("enqueue", folder).code == 0
    assert held() == undisturbed


def test_ctrl_c_while_a_worker_starts_is_quiet(folder, undisturbed, cli, tmp_path):
    for delay in (0, 0.1):
        with Command(tmp_path / "log", "enqueue", folder) as command:
            (worker,) = wait_until(
                lambda: [pid for pid, line in command.children().items() if b"tracker" not in line]
            )
            time.sleep(delay)
            os.kill(worker, signal.SIGINT)  # First, or its parent might kill it before it speaks.
            time.sleep(0.3)
            command.signal_group(signal.SIGINT)
            assert command.process.wait(60) == 130
        assert "Traceback" not in command.log.read_text()
    assert cli("enqueue", folder).code == 0
    assert held() == undisturbed


def test_ctrl_c_while_the_command_loads_is_quiet(tmp_path):
    write_files(tmp_path, {"typer.py": "raise KeyboardInterrupt"})
    assert run_process("status", env=os.environ | {"PYTHONPATH": str(tmp_path)}).code == 130


def test_after_sigkill_the_next_run_does_not_wait(folder, undisturbed, injected, home, tmp_path):
    with Command(tmp_path / "log", "enqueue", folder, **injected) as command:
        worker = stalled_worker(injected)
        command.process.kill()
        wait_until(lambda: not is_running(worker))
    assert run_process("enqueue", folder).code == 0
    assert held() == undisturbed
    assert list((home / "workers").iterdir()) == []


def test_a_full_disk_is_one_sentence_and_loses_nothing(folder, undisturbed):
    # The limits fall in making the tables, in storing the files, and in a worker.
    for kilobytes in (64, 256, 512):
        limit = (kilobytes * 1024,) * 2
        result = run_process(
            "enqueue",
            folder,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
        )
        assert result.code == 1
        assert result.err.splitlines()[-1].startswith("Cannot use")
    assert run_process("enqueue", folder).code == 0
    assert held() == undisturbed


def test_commands_at_once_on_a_new_home(folder, undisturbed, monkeypatch, tmp_path):
    monkeypatch.setenv("CALLIINDEX_HOME", str(tmp_path / "not/there"))
    log = tmp_path / "log"
    with (
        Command(log, "enqueue", folder) as one,
        Command(log, "enqueue", folder) as two,
        Command(log, "check") as three,
    ):
        codes = [command.process.wait(200) for command in (one, two, three)]
    assert codes == [0, 0, 0], log.read_text()
    assert held() == undisturbed


def test_a_file_that_kills_its_worker_fails_alone(injected, tmp_path):
    folder = write_files(delivery(tmp_path / "in", [0]), {"1.png": variant("seal", 1) + b"crash"})
    failure, summary = run_process("enqueue", folder, "--json", env=os.environ | injected).records
    assert failure["path"].endswith("/1.png")
    assert failure["error"].startswith("given up after 5 attempts: its worker was killed, most")
    assert (summary["done"], summary["failed"]) == (4, 1)


@pytest.mark.parametrize("kept", [128, 0])
def test_a_running_process_notices_damage_to_files_that_it_has_mapped(folder, cli, home, kept):
    cli("enqueue", folder)
    queries = [("query", kind, folder / "0.png", "--json") for kind in ("style", "similar")]
    answers = [cli(*query).records for query in queries]
    for file in home.glob("indexes/**/points.npy"):
        with file.open("r+b") as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.truncate(kept)
            stream.truncate(size if kept else 0)
    assert [cli(*query).records for query in queries] == answers


def test_a_query_notices_damaged_index_files(folder, cli, home):
    cli("enqueue", folder)
    query = ("query", "style", folder / "0.png", "--method", "sift", "--json")
    answer = cli(*query).record
    files = {file: file.read_bytes() for file in home.glob("indexes/sift*/**/*.npy")}
    largest = max(files, key=lambda file: len(files[file]))
    largest.write_bytes(files[largest][:128] + bytes(len(files[largest]) - 128))
    assert run_process(*query).record == answer
    assert files[largest] in [file.read_bytes() for file in home.glob("indexes/sift*/**/*.npy")]
