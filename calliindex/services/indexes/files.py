"""This host's index files, none of which may outlive an image that it holds."""

from sqlalchemy.orm import Session

from calliindex.settings import Settings
from calliindex.store import versions
from calliindex.store.index_cache import IndexCache, discard_outdated
from calliindex.store.versions import Derived

AUTO_WRITERS, PUBLISHED_WRITERS = "writers-automodel", "writers-publishedmodel"


def open_cache(session: Session, settings: Settings, kind: str, made_by: object = "") -> IndexCache:
    """For files made from this session's snapshot."""
    removals = versions.number(session, Derived.REMOVALS)
    discard_outdated(settings.home, removals)
    return IndexCache(settings.home, kind, made_by, removals)
