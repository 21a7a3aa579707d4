"""What the library holds."""

from dataclasses import dataclass

from sqlalchemy import func, select

from calliindex.services.context import Context
from calliindex.services.pipeline.backlog import count_outdated
from calliindex.services.pipeline.models import HAND
from calliindex.store import queue, tallies
from calliindex.store.features import by_model
from calliindex.store.models import Character, LibraryVersion, Writer
from calliindex.store.tallies import Counted
from calliindex.vocabulary import style_order


@dataclass(frozen=True)
class Status:
    images: int
    characters: int
    descriptors: int
    """SIFT points, which only the examples have."""
    kept: int
    """The labelled points that passed the filter."""
    predictions: int
    writers: int
    labels: dict[str, int]
    jobs: dict[str, int]
    library_version: int
    outdated: int
    """The pages that `reindex` has yet to give to a new encoder."""


def read_status(context: Context) -> Status:
    with context.database.read() as session:
        labels = tallies.read(session, Counted.LABELS)
        del labels[tallies.NO_KEY]
        library = session.get(LibraryVersion, 1)
        # One sample a writer is looked for, where a join would read them all.
        sample = select(Character.id).where(Character.writer_id == Writer.id, by_model(HAND))
        return Status(
            images=tallies.total(session, Counted.IMAGES),
            characters=tallies.total(session, Counted.CHARACTERS),
            descriptors=tallies.total(session, Counted.POINTS),
            kept=library.kept if library else 0,
            predictions=tallies.total(session, Counted.PREDICTIONS),
            writers=session.execute(
                select(func.count(sample.limit(1).scalar_subquery())).select_from(Writer)
            ).scalar_one(),
            labels={style: labels[style] for style in sorted(labels, key=style_order)},
            jobs=queue.count_by_state(session),
            library_version=library.version if library else 0,
            outdated=count_outdated(session, context.settings),
        )
