"""The bytes of original files, addressed by their SHA-256."""

import hashlib
import io
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import BinaryIO

from sqlalchemy import delete, exists, func, select, tuple_
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError, within_memory
from calliindex.pieces import PiecedFile
from calliindex.store.database import Database
from calliindex.store.models import Image, OriginalChunk
from calliindex.store.sql import upsert

CHUNK_BYTES = 8 * 2**20
DAMAGED = "its stored bytes are damaged; run `calliindex check`"
_CHUNKS_HELD = 6  # A PDF's header, table, catalogue and page object, and a scan across two.
_SMALL_BYTES = 2**18  # A larger file takes far longer to decode than to ask for alone.


def put(session: Session, files: Mapping[str, bytes]) -> None:
    """Store the files, mending any damaged copy. Their rows stay locked against `discard`."""
    rows = [
        {"sha256": sha256, "position": position, "data": memoryview(data)[start:][:CHUNK_BYTES]}
        for sha256, data in sorted(files.items())
        for position, start in enumerate(range(0, len(data), CHUNK_BYTES))
    ]
    if rows:
        statement = upsert(session, OriginalChunk)
        data = statement.excluded.data
        session.execute(
            statement.on_conflict_do_update(
                index_elements=["sha256", "position"],
                set_={"data": data},
                where=OriginalChunk.data != data,
            ),
            rows,
        )


def get(session: Session, sha256: str) -> bytes:
    chunks = session.scalars(
        select(OriginalChunk.data)
        .where(OriginalChunk.sha256 == sha256)
        .order_by(OriginalChunk.position)
    )
    data = b"".join(chunks)
    _require_whole(sha256, len(data), hashlib.sha256(data).hexdigest())
    return data


def get_small(session: Session, hashes: Collection[str]) -> dict[str, bytes]:
    """Those that are small and whole, in one query. `get` says what is wrong with any other."""
    firsts = select(OriginalChunk.sha256, OriginalChunk.data).where(
        OriginalChunk.sha256.in_(hashes),
        OriginalChunk.position == 0,
        func.length(OriginalChunk.data) <= _SMALL_BYTES,
    )
    rows = session.connection().execute(firsts)
    return {sha256: data for sha256, data in rows if hashlib.sha256(data).hexdigest() == sha256}


def head(session: Session, sha256: str, length: int) -> bytes:
    """The first bytes, unchecked."""
    start = select(func.substr(OriginalChunk.data, 1, length)).filter_by(sha256=sha256, position=0)
    return bytes(session.scalar(start) or b"")


def verify(database: Database, sha256: str) -> tuple[int, list[int]]:
    """Check a file, a chunk at a time. Returns its size, and the checksums for a `Reader`."""
    digest, size, checksums = hashlib.sha256(), 0, []
    for position in count():
        if not (chunk := _chunk(database, sha256, position)):
            break
        digest.update(chunk)
        size += len(chunk)
        checksums.append(zlib.crc32(chunk))
    _require_whole(sha256, size, digest.hexdigest())
    return size, checksums


class Reader:
    """Reads parts of a file, checks each, and holds only a few."""

    def __init__(
        self, database: Database, sha256: str, size: int, checksums: Sequence[int]
    ) -> None:
        @lru_cache(_CHUNKS_HELD)
        def checked(position: int) -> bytes:
            chunk = _chunk(database, sha256, position)
            if zlib.crc32(chunk) != checksums[position]:
                raise BadInputError(DAMAGED)
            return chunk

        self._checked, self._size = checked, size

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A failure to read is raised as the block ends, since decoders hide it or misname it."""
        file = _ChunkedFile(self._checked, self._size)
        try:
            yield io.BufferedReader(file)
        finally:
            if file.failure:
                raise file.failure


class _ChunkedFile(PiecedFile):
    def __init__(self, chunk_at: Callable[[int], bytes], size: int) -> None:
        super().__init__(size)
        self._chunk_at = chunk_at
        self.failure: Exception | None = None

    def piece(self, start: int, most: int) -> bytes | memoryview:
        position, within = divmod(start, CHUNK_BYTES)
        try:
            return b"" if self.failure else memoryview(self._chunk_at(position))[within:]
        except Exception as error:
            self.failure = error
            return b""


def _chunk(database: Database, sha256: str, position: int) -> bytes:
    chunk = select(OriginalChunk.data).filter_by(sha256=sha256, position=position)
    with database.read() as session, within_memory():
        return session.scalar(chunk) or b""


def _require_whole(sha256: str, size: int, digest: str) -> None:
    if not size:
        raise BadInputError("its bytes are no longer stored; enqueue it again")
    if digest != sha256:
        raise BadInputError(DAMAGED)


def discard(session: Session, hashes: Collection[str]) -> None:
    """Delete files' bytes, unless they are an image's or are arriving again."""
    key = (OriginalChunk.sha256, OriginalChunk.position)
    free = select(*key).where(OriginalChunk.sha256.in_(hashes)).with_for_update(skip_locked=True)
    session.execute(
        delete(OriginalChunk).where(
            tuple_(*key).in_(free), ~exists().where(Image.sha256 == OriginalChunk.sha256)
        )
    )
