"""Running out of memory fails one file, in a plain sentence."""

import errno
import os
import subprocess
import sys
from multiprocessing import Pipe
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from calliindex.jobs.pool import LocalPool
from calliindex.services.context import open_context
from tests.imaging.encodings import saved
from tests.support import run_process, sample_images, write_files

resource = pytest.importorskip("resource")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

NO_MEMORY = "there is not enough memory for it; allow calliindex more memory, or use a smaller copy"
CAP = 1400 * 2**20


@pytest.fixture
def run_capped(monkeypatch):
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "CALLIINDEX_WORKERS":
        monkeypatch.setenv(name, "1")
    return lambda *arguments: run_process(
        *arguments, "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    )


@pytest.fixture
def folder(tmp_path):
    """A sound GIF of 380 megapixels, which the cap has no room for, and then a character."""
    canvas = bytearray(saved(Image.new("RGB", (8, 8), "red"), "GIF"))
    canvas[6:10] = (19_500).to_bytes(2, "little") * 2
    return write_files(tmp_path / "in", {"a.gif": canvas, "b.png": sample_images("seal")[0]})


@needs_linux
def test_a_query_goes_on_to_the_next_file(run_capped, folder):
    result = run_capped("query", "style", folder)
    failure, answer = result.records
    assert (result.code, failure["error"], answer["style"]) == (1, NO_MEMORY, "seal")


@needs_linux
def test_enqueue_does_the_rest_of_the_batch(run_capped, folder):
    failure, summary = run_capped("enqueue", folder).records
    assert (failure["path"], failure["error"]) == (str(folder / "a.gif"), NO_MEMORY)
    assert (summary["done"], summary["failed"]) == (1, 1)


@needs_linux
def test_a_file_too_large_to_read_fails_alone(run_capped, folder):
    os.truncate(folder / "a.gif", CAP)
    failure, answer = run_capped("query", "style", folder).records
    assert (failure["error"], answer["style"]) == (NO_MEMORY, "seal")


TIGHTENING = """
import pathlib, resource, sys
from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
data = pathlib.Path(sys.argv[1]).read_bytes()
whole = decode(data).sum()
for spare in range(320, 0, -20):
    used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare * 2**20, resource.RLIM_INFINITY))
    try:
        print("whole" if decode(data).sum() == whole else "other pixels")
    except BadInputError as error:
        print(error)
"""


@needs_linux
@pytest.mark.parametrize("name", ["PDF", "WEBP"])
def test_a_decoder_short_of_memory_gives_no_blank_page_and_blames_no_file(name, tmp_path):
    (file := tmp_path / "scan").write_bytes(
        saved(Image.new("RGB", (3600, 3600), "tan"), name, method=0)
    )
    done = subprocess.run([sys.executable, "-c", TIGHTENING, file], capture_output=True, text=True)
    assert (set(done.stdout.splitlines()), done.stderr) == ({"whole", NO_MEMORY}, "")


def raising(error):
    def fail(*_):
        raise error

    return fail


SHORTAGES = {
    "NumPy": lambda *_: np.empty(2**60, np.uint8),
    "OpenCV": lambda *_: cv2.resize(np.zeros((2, 2), np.uint8), (2**30, 2**30)),
    "ONNX Runtime": raising(RuntimeError("Failed to allocate memory for requested buffer")),
    "C++": raising(RuntimeError("std::bad_alloc")),
    "a thread": raising(RuntimeError("can't start new thread")),
    "a library": raising(ImportError("libjxl.so: failed to map segment from shared object")),
    "the system": raising(OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))),
}


@pytest.mark.parametrize("shortage", SHORTAGES)
def test_a_shortage_after_decoding_fails_the_file(cli, folder, monkeypatch, shortage):
    monkeypatch.setattr("calliindex.imaging.segment.glance", SHORTAGES[shortage])
    assert cli("query", "style", folder / "b.png", "--json").record["error"] == NO_MEMORY


def test_a_shortage_in_enrolment_fails_the_file(cli, folder, monkeypatch):
    monkeypatch.setattr("calliindex.services.pipeline.enrol.extract", lambda *_, **__: bytes(2**60))
    result = cli("writer", "enroll", "Wang", folder / "b.png")
    assert result.code == 1
    assert f"not enrolled: {NO_MEMORY}" in result.out + result.err


def test_a_shortage_outside_any_file_ends_the_command_plainly(cli, monkeypatch):
    monkeypatch.setattr("calliindex.services.context.open_context", SHORTAGES["OpenCV"])
    result = cli("status")
    assert result.code == 1
    assert result.err == "There is not enough memory; allow calliindex more and run this again.\n"


def test_a_worker_that_the_system_kills_leaves_a_plain_reason(monkeypatch):
    causes = []
    monkeypatch.setattr("calliindex.store.queue.abandon", lambda *given: causes.append(given[-1]))
    errors, report = Pipe(duplex=False)
    report.close()
    with open_context() as context:
        pool = LocalPool(context)
        pool._workers["killed"] = SimpleNamespace(is_alive=lambda: False, exitcode=-9), errors
        pool.tend(0)
    assert causes[0].startswith("its worker was killed, most likely for lack of memory")
