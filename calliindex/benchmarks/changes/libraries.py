"""The scratch libraries: where they lie, how they are built, and what they weigh."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from pydantic import SecretStr
from sqlalchemy import func, select, text

from calliindex.benchmarks.changes.fill import LABELLED_SHARE, Original, fill, originals
from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.distorted import write_archive
from calliindex.benchmarks.report import Cell
from calliindex.benchmarks.scratch import scratch_settings
from calliindex.errors import CalliindexError
from calliindex.jobs.runner import run_batch
from calliindex.services.admin.jobs import list_jobs
from calliindex.services.admin.status import read_status
from calliindex.services.context import Context, open_context
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.walk import take_in
from calliindex.services.pipeline.models import embedding_version
from calliindex.settings import Settings
from calliindex.store import features
from calliindex.store.database import Database, parse_url
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Feature, Image
from calliindex.vocabulary import JobState

AWAITED = [kind for kind in JobKind if kind.progress]
BACKGROUND = [kind for kind in JobKind if not kind.progress]
_ONE_ORIGINAL_IN = 5
"""Is labelled, so that those of 400 are under 1% of the small library."""


@dataclass(frozen=True)
class Built:
    settings: Settings
    characters: int
    real: list[Original]
    row: dict[str, Cell]


@contextmanager
def scratch_library(database_url: str | None) -> Iterator[Settings]:
    """On PostgreSQL, in a schema of its own, so that one database holds both libraries."""
    if database_url is None:
        with scratch_settings(workers=1) as settings:
            yield settings
        return
    url, name = parse_url(database_url), f"benchmark_{secrets.token_hex(4)}"
    own = url.update_query_dict({"options": f"-csearch_path={name}"})
    secret = SecretStr(own.render_as_string(hide_password=False))
    with closing(Database(url)) as database:
        with database.write() as session:
            session.execute(text(f"CREATE SCHEMA {name}"))
        try:
            with scratch_settings(workers=1, database_url=secret) as settings:
                yield settings
        finally:
            with database.write() as session:
                session.execute(text(f"DROP SCHEMA {name} CASCADE"))


def deliver(context: Context, samples: Sequence[Sample], numbers: range) -> None:
    archive = write_archive(samples, numbers, context.settings.home / f"{numbers.start}.zip")
    take_in(context, [str(archive)], Options())


def unlabelled(samples: Sequence[Sample]) -> list[Sample]:
    return [replace(sample, style=None) for sample in samples]


def work(context: Context, kinds: Sequence[JobKind] = tuple(JobKind)) -> int:
    """Be the one worker, until none of these kinds is ready. Returns how many batches it ran."""
    batches = 0
    while any(run_batch(context, kind, "benchmark") for kind in kinds):
        batches += 1
    return batches


def require_no_failure(context: Context) -> None:
    for job in list(list_jobs(context, JobState.FAILED)):
        raise CalliindexError(f"The {job.name} failed: {job.reason}.")


def build(settings: Settings, samples: Sequence[Sample], ingested: int, characters: int) -> Built:
    """All but the indexing of the copies, which is queued."""
    samples = [replace(sample, group="Originals") for sample in samples]
    with open_context(settings) as context:
        labelled = ingested // _ONE_ORIGINAL_IN
        deliver(context, samples, range(labelled))
        deliver(context, unlabelled(samples), range(labelled, ingested))
        work(context)
        require_no_failure(context)
        real, row = originals(context), _left_out(context)
        count = max(0, characters - read_status(context).characters)
        start = time.perf_counter()
        with keys_checked_afterwards(context.database):
            fill(context, real, count, max(0, round(characters * LABELLED_SHARE) - labelled))
        vacuum(context.database)
        row = {"filling, s": time.perf_counter() - start, **row}
        return Built(settings, read_status(context).characters, real, row)


def vacuum(database: Database) -> None:
    """What PostgreSQL would have done by itself while a library grew so large."""
    if not database.file:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as own:
            tables = text("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
            own.execute(text(f"VACUUM ANALYZE {', '.join(own.scalars(tables))}"))


def weigh(built: Built) -> dict[str, Cell]:
    with open_context(built.settings) as context, context.database.read() as session:
        query = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            if context.database.file
            else "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables "
            "WHERE schemaname = current_schema()"
        )
        in_sql = int(session.scalar(text(query)))
    # Versions share files through hard links.
    files = (file.stat() for file in built.settings.home.glob("indexes/**/*") if file.is_file())
    in_files = sum({file.st_ino: file.st_size for file in files}.values())
    return {
        "SQL, bytes each": in_sql // built.characters,
        "index files, bytes each": in_files // built.characters,
    }


def _left_out(context: Context) -> dict[str, Cell]:
    """What the real images hold and most copies lack."""
    others = Feature.model_id != features.model_id(embedding_version())
    each = func.sum(func.length(Feature.data)) / func.count(Feature.character_id.distinct())
    with context.database.read() as session:
        points = session.execute(select(each).where(others)).scalar_one()
        file = session.execute(select(func.avg(Image.size))).scalar_one()
    return {"left out: SIFT and textures, bytes each": int(points), "left out: file": int(file)}


@contextmanager
def keys_checked_afterwards(database: Database) -> Iterator[None]:
    """PostgreSQL checks a whole table's foreign keys far sooner than each row's."""
    listed = text(
        "SELECT CAST(CAST(conrelid AS regclass) AS text), conname, pg_get_constraintdef(oid) "
        "FROM pg_constraint WHERE contype = 'f' "
        "AND connamespace = CAST(current_schema() AS regnamespace) ORDER BY oid"
    )
    with database.write() as session:
        keys = [] if database.file else session.execute(listed).all()
        for table, name, _ in keys:
            session.execute(text(f"ALTER TABLE {table} DROP CONSTRAINT {name}"))
    yield
    with database.write() as session:
        for table, name, definition in keys:
            session.execute(text(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}"))
