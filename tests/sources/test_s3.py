import os
import secrets
import socket
import sys

import pytest

from calliindex.errors import BadInputError, UsageError
from calliindex.settings import Settings
from calliindex.sources.opening import open_source, source_root
from tests.conftest import serve
from tests.servers import HOST, S3Server
from tests.sources.packing import bagged, contents, tarred, zipped


@pytest.fixture(scope="module")
def server():
    yield from serve(S3Server)


@pytest.fixture
def upload(server, monkeypatch):
    """Puts files under a new prefix, and returns its URI."""
    import s3fs

    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    store = s3fs.S3FileSystem(skip_instance_cache=True)
    store.makedirs("scans", exist_ok=True)
    prefix = f"s3://scans/{secrets.token_hex(4)}"

    def put(files):
        store.pipe({f"{prefix}/{name}": data for name, data in files.items()})
        return prefix

    return put


def test_a_prefix_with_archives_and_a_bag(upload):
    files = {"a/永 1.png": b"a", "a/labels.csv": b"path", "a/z.zip": zipped({"z": b"z"})}
    files |= bagged({"b": b"b"}, "a/bag/") | {"a/bag/data/b": b"x", "ab.tgz": tarred({"t": b"t"})}
    prefix = upload(files)
    found = contents(f"{prefix}/a/")
    assert next(iter(found)) == "labels.csv"
    assert (found["永 1.png"], found["z.zip/z"], len(found)) == (b"a", b"z", 6)
    assert "checksum differs" in found["bag/data/b"]
    assert contents(f"{prefix}/ab.tgz") == {"t": b"t"}
    assert contents(f"{prefix}/a/永 1.png") == {"永 1.png": b"a"}
    with pytest.raises(BadInputError, match="nothing under"):
        contents(f"{prefix}/absent")


def test_a_replaced_object_has_a_new_stamp(upload):
    with open_source(upload({"a": b"1"}), Settings()) as source:
        before = source.find("a")
        with open_source(upload({"a": b"2"}), Settings()) as later:
            assert later.find("a").stamp != before.stamp
        with pytest.raises(BadInputError, match="changed"):
            before.read()


def test_failures_are_plain_and_keep_secrets(upload, monkeypatch):
    prefix = upload({"a": b"1"})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(BadInputError, match="refused access"):
        contents(prefix)
    with socket.create_server((HOST, 0)) as silent:
        port = silent.getsockname()[1]
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{port}/hunter2")
        with pytest.raises(BadInputError, match="Timeout") as caught:
            contents(prefix, http_timeout_seconds=0.1)
    assert "hunter2" not in str(caught.value)


def test_keys_in_the_name_are_refused():
    with pytest.raises(UsageError, match="AWS_SECRET_ACCESS_KEY"):
        source_root("s3://key:hunter2@bucket/a")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(BadInputError, match=r"calliindex\[s3\]"):
        contents("s3://bucket/a")
