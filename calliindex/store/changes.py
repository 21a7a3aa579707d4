"""What derived data has yet to take in. A row says only that its key is worth another look."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from sqlalchemy import Select, delete, insert, literal, select
from sqlalchemy.orm import Session

from calliindex.store.models import Change
from calliindex.store.sql import chunked


class Consumer(StrEnum):
    """Each with what its keys are the ids of."""

    CHARACTER = "character"
    ASIDE = "aside"
    """Characters outside the main text."""
    PAGE = "page"
    WORK = "work"
    EXAMPLE = "example"
    """These five are the levels of the similar-search index. An example's key is its character."""
    SIFT = "sift"
    TEACH = "teach"
    VERDICT = "verdict"
    """These three are characters: of the SIFT library, examples once indexed, and to predict."""
    PREDICTION = "prediction"
    """Images to sum up."""
    TRANSCRIPTION = "transcription"
    """Characters whose text has changed, or that have one and were encoded anew."""
    READING = "reading"
    """Pages with characters that have yet to be compared with the transcribed ones."""


def record(session: Session, consumer: Consumer, keys: Iterable[int] | Select[int]) -> None:
    if isinstance(keys, Select):
        query = keys.add_columns(literal(consumer.value))
        session.connection().execute(insert(Change).from_select(["key", "consumer"], query))
    elif rows := [{"consumer": consumer.value, "key": key} for key in keys]:
        session.connection().execute(insert(Change), rows)


def newest(session: Session, consumer: Consumer, at_most: int) -> dict[int, int]:
    """Keys by the id of their change. A person may be waiting for the newest."""
    pending = select(Change.id, Change.key).filter_by(consumer=consumer.value, version=None)
    return dict(session.execute(pending.order_by(Change.id.desc()).limit(at_most)).all())


def drop(session: Session, change_ids: Sequence[int]) -> None:
    for ids in chunked(change_ids):
        session.connection().execute(delete(Change).where(Change.id.in_(ids)))
