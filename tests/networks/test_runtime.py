import hashlib
import subprocess
import sys

import pytest

from calliindex.errors import UnavailableError
from calliindex.networks import manifest, runtime
from tests.support import run_process, styled_folder


def test_the_weights_are_those_of_the_manifest_and_within_25_megabytes():
    files = {f.name: f.read_bytes() for f in manifest.WEIGHTS.iterdir() if f.name.endswith(".onnx")}
    found = {name[:-5]: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert found == manifest.hashes()
    assert found.keys() == {"finder", "glyph", "hand", "ink"}
    assert sum(map(len, files.values())) <= 25_000_000


def test_a_network_is_loaded_once():
    assert runtime.load("ink") is runtime.load("ink")


def test_damaged_weights_are_refused(monkeypatch, tmp_path):
    manifest.hashes()
    (tmp_path / "ink.onnx").write_bytes((manifest.WEIGHTS / "ink.onnx").read_bytes()[:-1] + b"?")
    monkeypatch.setattr(manifest, "WEIGHTS", tmp_path)
    with pytest.raises(UnavailableError, match=r"ink\.onnx are damaged"):
        runtime.load.__wrapped__("ink")


def test_a_provider_that_is_installed_is_the_one_used(monkeypatch):
    installed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: installed)
    monkeypatch.setattr(runtime, "Network", lambda model, provider: provider)
    assert runtime.load.__wrapped__("ink") == "CPUExecutionProvider"
    monkeypatch.setenv("CALLIINDEX_PROVIDER", "cuda")
    assert runtime.load.__wrapped__("ink") == "CUDAExecutionProvider"


def test_a_provider_that_is_not_installed_is_an_error_and_no_pytorch_is_needed(monkeypatch):
    monkeypatch.setenv("CALLIINDEX_PROVIDER", "abacus")
    program = (
        "import sys; sys.modules['torch'] = None; from calliindex.__main__ import main; main()"
    )
    sample = manifest.WEIGHTS.parents[1] / "sample/unseen/seal-1.png"
    command = [sys.executable, "-c", program, "query", "style", sample]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "no abacus provider" in result.stderr


def test_a_missing_provider_fails_no_job(monkeypatch, tmp_path):
    folder = styled_folder(tmp_path, 1)
    with monkeypatch.context() as patch:
        patch.setenv("CALLIINDEX_PROVIDER", "abacus")
        assert "no abacus provider" in run_process("enqueue", folder, "--wait").err
    assert run_process("reindex", "--wait").code == 0
    assert run_process("status", "--json").record["characters"] == 2
