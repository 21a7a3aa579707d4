"""The fit_writers job, and the writer models that it keeps ready for queries."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.services.context import Context
from calliindex.services.indexes.files import AUTO_WRITERS, PUBLISHED_WRITERS, open_cache
from calliindex.services.pipeline.enrolled import read_enrolled
from calliindex.services.pipeline.models import HAND, TRAITS
from calliindex.store import queue
from calliindex.store.features import by_model
from calliindex.store.index_cache import IndexCache
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Character, Page, Version, Writer
from calliindex.store.queue import Outcome
from calliindex.store.versions import Derived
from calliindex.threads import search_threads
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.published.model import PublishedModel

Model = TypeVar("Model", AutoModel, PublishedModel)
Builder = Callable[[Context, Session, IndexCache], Callable[[Path], None]]

_STAMPS = "stamps.json"


def prepare(context: Context, _: Sequence[int] = ()) -> None:
    with suppress(EmptyLibraryError), search_threads(context.settings.workers):
        open_auto(context)


def save(session: Session, _: None) -> dict[int, Outcome]:
    return {}


def is_settled(context: Context) -> bool:
    """Whether a worker has fitted the enrolment as it stands."""
    with context.database.read() as session:
        return not session.scalar(select(queue.has_job(JobKind.FIT_WRITERS, 0)))


def open_auto(context: Context) -> AutoModel:
    """The model of the enrolment as it stands, brought up to date first if this host's is not."""
    return _open(context, AUTO_WRITERS, AutoModel.load, _update_auto)


def open_published(context: Context) -> PublishedModel:
    return _open(context, PUBLISHED_WRITERS, PublishedModel.load, _fit_published)


def _open(context: Context, kind: str, load: Callable[[Path], Model], build: Builder) -> Model:
    def cache_of(session: Session, kind: str) -> IndexCache:
        return open_cache(session, context.settings, kind, f"{HAND}-{TRAITS}")

    with context.database.read() as session:
        current = session.get(Version, Derived.WRITERS)
        if current and (
            model := cache_of(session, kind).open(current.version, current.token, load)
        ):
            return model
    with IndexCache(context.settings.home, kind).lock(), context.database.read() as session:
        cache, current = cache_of(session, kind), session.get(Version, Derived.WRITERS)
        try:
            if current is None or not session.scalar(
                select(exists().where(Character.writer_id.is_not(None), by_model(HAND)))
            ):
                raise EmptyLibraryError(
                    "No writer is enrolled; add samples with `calliindex writer enroll`."
                )
            folder = cache.find(current.version, current.token) or cache.put(
                current.version, current.token, build(context, session, cache)
            )
            return load(folder)
        finally:
            # Older models may hold a writer who has been removed.
            for older in (cache, cache_of(session, PUBLISHED_WRITERS)):
                older.discard_before(current.version if current else 0)


def _fit_published(context: Context, session: Session, _: IndexCache) -> Callable[[Path], None]:
    return PublishedModel.fit(read_enrolled(context, session, with_traits=False)).save


def _update_auto(context: Context, session: Session, cache: IndexCache) -> Callable[[Path], None]:
    """Only the writers whose samples have changed since this host's last model are read."""
    model, before, now = AutoModel.fit(), {}, _stamps(session)
    if last := next(filter(None, (cache.find(*one) for one in cache.versions())), None):
        model, before = AutoModel.load(last), json.loads((last / _STAMPS).read_bytes())
    changed = [name for name, stamp in now.items() if before.get(name) != stamp]
    model = model.updated(list(now), changed, partial(read_enrolled, context, session))

    def write(folder: Path) -> None:
        model.save(folder)
        (folder / _STAMPS).write_text(json.dumps(now), encoding="utf-8")

    return write


def _stamps(session: Session) -> dict[str, list[int]]:
    """For each writer, oldest first, sums that change whenever their samples do."""
    summed = (Page.enrolment, Character.id, Character.x + Character.height)
    rows = session.execute(
        select(Writer.name, *map(func.sum, summed))
        .select_from(Character)
        .join(Writer)
        .join(Page, Page.id == Character.page_id)
        .group_by(Writer.id, Writer.name)
        .order_by(Writer.id)
    )
    return {name: list(map(int, sums)) for name, *sums in rows}
