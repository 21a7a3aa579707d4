"""Keeping this host's index files free of what is deleted, and the compact job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from filelock import Timeout
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.services.indexes.files import AUTO_WRITERS
from calliindex.services.indexes.follower import BRIEF_SECONDS, Follower
from calliindex.services.indexes.index_similar import HandFiles
from calliindex.services.indexes.sift.library import LibraryFiles
from calliindex.store import queue, versions
from calliindex.store.changes import Consumer
from calliindex.store.index_cache import IndexCache, discard_outdated
from calliindex.store.job_kinds import JobKind
from calliindex.store.queue import Outcome
from calliindex.store.versions import Derived
from calliindex.threads import search_threads


def prepare(context: Context, _: Sequence[int] = ()) -> None:
    with search_threads(context.settings.workers):
        for files in _followers(context):
            files.compact(context.database)


def save(session: Session, _: None) -> dict[int, Outcome]:
    return {}


def tidy_index_files(context: Context) -> None:
    """Catch up with removals made elsewhere, or while this process was building."""
    for files in _followers(context):
        files.tidy(context.database)
    discard_older(context)


def discard_older(context: Context, after_removal: bool = False) -> None:
    """Delete the files of earlier versions, but for those that the next can be made from."""
    home, in_use = context.settings.home, {one.kind for one in _followers(context) if one.indexes}
    with context.database.read() as session:
        is_fitting = session.scalar(select(queue.has_job(JobKind.FIT_WRITERS, 0, *queue.OPEN)))
        if is_fitting and not after_removal:
            in_use.add(AUTO_WRITERS)
        discard_outdated(home, versions.number(session, Derived.REMOVALS))
        library = LibraryFiles(context.settings).current(session)
        newest = {
            "sift": library.version if library else 0,
            Derived.WRITERS: versions.number(session, Derived.WRITERS),
        }
    for family, version in newest.items():
        for folder in (home / "indexes").glob(f"{family}*"):
            cache = IndexCache(home, folder.name)
            if folder.name not in in_use and cache.has_before(version):
                with suppress(Timeout), cache.lock().acquire(BRIEF_SECONDS):
                    cache.discard_before(version)


def erase(context: Context, gone: Mapping[Consumer, Sequence[int]]) -> None:
    """Zero the rows that these keys have in each index, without waiting for the jobs."""
    for files in _followers(context):
        files.erase(context.database, gone)


def _followers(context: Context) -> list[Follower]:
    return [LibraryFiles(context.settings), HandFiles(context.settings)]
