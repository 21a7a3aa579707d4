"""The code of each kind of job, loaded when it is first needed."""

import importlib
from collections.abc import Sequence
from typing import Any, Protocol, cast

from sqlalchemy.orm import Session

from calliindex.services.context import Context
from calliindex.store.job_kinds import JobKind
from calliindex.store.queue import Outcome


class Body(Protocol):
    """A module with a slow `prepare`, which only reads, and a quick `save`.

    `save` commits together with the closing of the jobs, so running a batch twice does no harm.
    """

    def prepare(self, context: Context, subjects: Sequence[int], /) -> Any: ...

    def save(self, session: Session, prepared: Any, /) -> dict[int, Outcome]:
        """The outcomes of the jobs that did not simply succeed."""


_MODULES = {
    JobKind.SCAN: "intake.scan",
    JobKind.COMPACT: "indexes.upkeep",
    JobKind.INGEST: "pipeline.ingest",
    JobKind.DESCRIBE: "pipeline.describe",
    JobKind.ENROL: "pipeline.enrol",
    JobKind.FIT_WRITERS: "indexes.fit_writers",
    JobKind.REFILTER: "indexes.sift.refilter",
    JobKind.INDEX_SIMILAR: "indexes.index_similar",
    JobKind.TEACH: "pipeline.teach",
    JobKind.CLASSIFY: "pipeline.predict",
    JobKind.REREAD: "pipeline.reread",
    JobKind.SCRUB: "admin.scrub",
}


def body_of(kind: JobKind) -> Body:
    """Only its own, as the writer models alone take half a second to load."""
    return cast(Body, importlib.import_module(f"calliindex.services.{_MODULES[kind]}"))
