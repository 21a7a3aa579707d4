"""TAR archives, plain or compressed. A compressed one can only be read forwards."""

import bz2
import gzip
import io
import lzma
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any, cast

from calliindex.sources.content import CHUNK, View
from calliindex.sources.limits import Allowance
from calliindex.sources.members import SPECIAL, Member

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_CURSORS = 3
_KEPT_BYTES = 32 * 2**20


def _expanded(file: IO[bytes]) -> IO[bytes]:
    stream = io.BufferedReader(View(file))
    head = stream.peek(8)
    for magic, decompress in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return cast(IO[bytes], decompress(stream))
    return stream


def is_tar(file: IO[bytes]) -> bool:
    try:
        tarfile.TarInfo.frombuf(_expanded(file).read(tarfile.BLOCKSIZE), "ascii", "replace")
    except tarfile.HeaderError:
        return False
    return True


class _Headers:
    """The stream as tarfile sees it, which trusts the sizes in headers and ends quietly."""

    def __init__(self, stream: IO[bytes], allowance: Allowance) -> None:
        self._stream = stream
        self._allowance = allowance
        self.seek = stream.seek
        self.tell = stream.tell
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK:
            raise tarfile.ReadError("a header is impossibly long")
        self._allowance.check(0, self.tell())
        self.last = self._stream.read(size)
        return self.last


class TarReader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._cursors: list[IO[bytes]] = []
        self._expected: dict[int, Member] = {}
        self._kept: dict[int, bytes] = {}
        self._latest = (-1, b"")  # Links are read straight after their target.

    def members(self, allowance: Allowance) -> list[Member]:
        headers = _Headers(_expanded(self._file), allowance)
        members = []
        with tarfile.TarFile(
            fileobj=cast(IO[bytes], headers), encoding="ascii", errors="surrogateescape"
        ) as archive:
            for count, info in enumerate(archive, start=1):
                if info.size < 0 or archive.offset < info.offset_data:
                    raise tarfile.ReadError("a member has a negative size")
                allowance.check(count, archive.offset)
                if not info.isdir():
                    members.append(_member(info))
        if headers.last != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end marker")
        while headers.read(CHUNK):  # A compressor's checksum comes last.
            pass
        return members

    def expect(self, members: list[Member]) -> None:
        room = _KEPT_BYTES
        for member in sorted(members, key=lambda member: member.size):
            room -= member.size
            if room >= 0:
                self._expected[member.position] = member

    def chunks(self, member: Member) -> Iterator[bytes]:
        if member.position in self._expected:
            if not self._kept:
                expected = sorted(self._expected.items())
                self._kept = {at: b"".join(self._stream(each)) for at, each in expected}
            yield self._kept[member.position]
        elif member.size > _KEPT_BYTES:
            yield from self._stream(member)
        else:
            if self._latest[0] != member.position:
                self._latest = member.position, b"".join(self._stream(member))
            yield self._latest[1]

    def _stream(self, member: Member) -> Iterator[bytes]:
        cursor = self._cursor_before(member.position)
        cursor.seek(member.position)
        left = member.size
        while left:
            chunk = cursor.read(min(left, CHUNK))
            if not chunk:
                raise EOFError("it ends early")
            left -= len(chunk)
            yield chunk

    def _cursor_before(self, position: int) -> IO[bytes]:
        """Inner archives are listed ahead of the files being read, so one would keep rewinding."""
        behind = [cursor for cursor in self._cursors if cursor.tell() <= position]
        if behind:
            return max(behind, key=lambda cursor: cursor.tell())
        self._cursors = [_expanded(self._file), *self._cursors][:_CURSORS]
        return self._cursors[0]


def _member(info: tarfile.TarInfo) -> Member:
    member = Member(info.name, info.offset_data, info.size)
    if info.issym() or info.islnk():
        return replace(member, size=0, link=info.linkname, hard=info.islnk())
    if info.issparse():
        return replace(member, size=0, fault="a sparse member; pack it without --sparse")
    return member if info.isreg() else replace(member, size=0, fault=SPECIAL)
