import os

import pytest

from calliindex.errors import BadInputError
from calliindex.settings import Settings
from calliindex.sources.opening import open_source, source_root
from tests.sources.packing import contents, write


def test_sheets_come_before_the_files_beside_and_below_them(tmp_path):
    order = ["labels.csv", "a.png", "a/LABELS.XLSX", "a/A.png", "a/a/a.png", "b/a.png"]
    assert list(contents(write(tmp_path, dict.fromkeys(order, b"x")))) == order


def test_unfinished_copies_are_skipped(tmp_path):
    partial = ["a.tif.part", "a.CRDOWNLOAD", "a.zip.filepart", "a.tmp", ".a.tif.x8Kq2Z"]
    found = contents(write(tmp_path, dict.fromkeys([*partial, "part.png"], b"x")))
    assert found == {**dict.fromkeys(partial), "part.png": b"x"}


def test_a_file_that_is_still_growing_is_not_taken(tmp_path):
    file = write(tmp_path, {"a.png": b"half"}) / "a.png"
    os.utime(file, (0, 0))  # as copying programs do
    with open_source(str(tmp_path), Settings()) as source:
        [entry] = source.entries()
        assert entry.modified == file.stat().st_ctime
        file.write_bytes(b"half and the rest")
        with pytest.raises(BadInputError, match="changed while"):
            entry.read()


def test_links_may_not_leave_the_folder(tmp_path):
    folder = write(tmp_path, {"in/a/a.png": b"a", "in2/secret": b"s"}) / "in"
    links = {"near": "a/a.png", "again": ".", "labels.csv": "../in2/secret", "up": ".."}
    for name, target in (links | {"loop": "loop"}).items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.zip")
    found = contents(folder)
    assert (found["near"], found["again"]) == (b"a", None)
    assert "outside" in found["labels.csv"]
    assert "outside" in found["up"]
    assert "cannot be read" in found["loop"]
    assert found["pipe.zip"] == "not a regular file"


def test_a_root_has_one_spelling(tmp_path):
    assert source_root(f"{tmp_path}/absent/../a/") == str(tmp_path / "a")
    assert source_root("S3://bucket/a/") == "s3://bucket/a"
