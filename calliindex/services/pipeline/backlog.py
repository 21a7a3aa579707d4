"""How much of the library a new encoder has yet to reach."""

from dataclasses import dataclass

from sqlalchemy import Select, SelectBase, func, select, union
from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.staleness import undescribed
from calliindex.settings import Settings
from calliindex.store.changes import Consumer
from calliindex.store.models import Change, Page


@dataclass(frozen=True)
class Backlog:
    """In pages, of which a picture of one character is one."""

    outdated: int
    """Those that another encoder described."""
    waiting: int
    """These, and those that similar search has yet to take in."""
    total: int
    """Counted only if some are waiting."""

    def __str__(self) -> str:
        return (
            f"{self.waiting:,} of the library's {self.total:,} pages cannot be searched yet; "
            "`calliindex reindex --wait` finishes the work."
        )


def outdated_pages(settings: Settings) -> Select[int]:
    return undescribed(settings).where(~Page.encoded_by.startswith(embedding_version()))


def count_outdated(session: Session, settings: Settings) -> int:
    return _count(session, outdated_pages(settings))


def read_backlog(context: Context) -> Backlog:
    settings = context.settings
    unindexed = select(Change.key).filter_by(consumer=Consumer.PAGE, version=None)
    unsearched = union(outdated_pages(settings), select(Page.id).where(Page.id.in_(unindexed)))
    with context.database.read() as session:
        if not (waiting := _count(session, unsearched)):
            return Backlog(0, 0, 0)
        return Backlog(count_outdated(session, settings), waiting, _count(session, select(Page.id)))


def _count(session: Session, rows: SelectBase) -> int:
    return session.execute(select(func.count()).select_from(rows.subquery())).scalar_one()
