"""The kinds of job. `jobs.bodies` gives each its code, which is too heavy to load here."""

from enum import Enum, StrEnum, auto
from typing import Self


class Subject(Enum):
    """What a job's `subject` is the id of."""

    WATCH = auto()
    LOCATION = auto()
    PAGE = auto()
    LIBRARY = auto()
    """There is one such job, with subject 0."""


class JobKind(StrEnum):
    """In the order in which work flows."""

    subject: Subject
    batch: int
    """The most that a worker takes at once."""
    progress: str
    """Shown while a command waits. Without it, no command waits for this kind."""
    after: tuple[str, ...]
    """The kinds that feed this one. They go first, so that one delivery causes one run."""

    SCAN = "scan", Subject.WATCH, 1, ""
    COMPACT = "compact", Subject.LIBRARY, 1, "", "ingest describe refilter index_similar scrub"
    """Out of order, because local workers take the last kind first."""
    INGEST = "ingest", Subject.LOCATION, 64, "Describing files"
    DESCRIBE = "describe", Subject.PAGE, 64, "Describing pages"
    ENROL = "enrol", Subject.PAGE, 64, "Enrolling", "describe"
    FIT_WRITERS = "fit_writers", Subject.LIBRARY, 1, "Learning the hands", "ingest describe enrol"
    REFILTER = "refilter", Subject.LIBRARY, 1, "Filtering and indexing", "ingest describe"
    INDEX_SIMILAR = "index_similar", Subject.LIBRARY, 1, "Indexing the hands", "ingest describe"
    TEACH = "teach", Subject.LIBRARY, 1, "Learning the styles", "ingest describe index_similar"
    CLASSIFY = "classify", Subject.LIBRARY, 1, "Classifying", "ingest describe index_similar teach"
    REREAD = "reread", Subject.LIBRARY, 1, "Learning from transcriptions", "ingest describe"
    SCRUB = (
        "scrub",
        Subject.LIBRARY,
        1,
        "Clearing traces",
        "fit_writers refilter index_similar teach reread",
    )

    def __new__(
        cls,
        name: str,
        subject: Subject = Subject.LIBRARY,
        batch: int = 1,
        progress: str = "",
        after: str = "",
    ) -> Self:
        kind = str.__new__(cls, name)
        kind._value_ = name
        kind.subject, kind.batch, kind.progress = subject, batch, progress
        kind.after = tuple(after.split())
        return kind


def kinds_on(subject: Subject) -> list[JobKind]:
    return [kind for kind in JobKind if kind.subject == subject]
