"""The bytes of original files, addressed by their SHA-256."""

from collections.abc import Mapping

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from calliindex.errors import BadInputError
from calliindex.store.models import Image, OriginalChunk
from calliindex.store.sql import upsert

CHUNK_BYTES = 8 * 2**20


def put(session: Session, files: Mapping[str, bytes]) -> None:
    rows = [
        {"sha256": sha256, "position": position, "data": memoryview(data)[start:][:CHUNK_BYTES]}
        for sha256, data in sorted(files.items())
        for position, start in enumerate(range(0, len(data), CHUNK_BYTES))
    ]
    if rows:
        session.execute(upsert(session, OriginalChunk).on_conflict_do_nothing(), rows)


def get(session: Session, sha256: str) -> bytes:
    chunks = session.scalars(
        select(OriginalChunk.data)
        .where(OriginalChunk.sha256 == sha256)
        .order_by(OriginalChunk.position)
    )
    if data := b"".join(chunks):
        return data
    raise BadInputError("its bytes are no longer stored; enqueue it again")


def discard(session: Session, sha256: str) -> None:
    """Delete a file's bytes, unless they are an image's."""
    session.execute(
        delete(OriginalChunk).where(
            OriginalChunk.sha256 == sha256, ~exists().where(Image.sha256 == sha256)
        )
    )
