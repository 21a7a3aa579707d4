"""Growing a library quickly, by copying the rows of images that were really ingested."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import (
    Column,
    Integer,
    MetaData,
    Select,
    Table,
    Text,
    case,
    func,
    insert,
    literal,
    select,
    text,
)
from sqlalchemy.orm import Session

from calliindex.errors import CalliindexError
from calliindex.search.base import SEED
from calliindex.services.context import Context
from calliindex.services.pipeline.models import embedding_version, sift_model
from calliindex.services.pipeline.outputs import ENCODING, points_from
from calliindex.store import changes, features, queue
from calliindex.store.changes import Consumer
from calliindex.store.job_kinds import JobKind
from calliindex.store.models import Base, Character, Feature, Image, Label, Location, Model, Work
from calliindex.store.sql import chunked
from calliindex.vocabulary import name_key

LABELLED_SHARE = 0.01
WORK_SIZE = 200
"""A letter has fewer characters and a stele more. The Orchid Pavilion Preface has 324."""
_AT_A_TIME = 100_000
"""Copies a transaction, which bounds SQLite's log."""
_EMBEDDING_NOISE = 0.5
"""As a share of the spread of the real embeddings."""
_SIFT_NOISE = 12
"""About 5% of the range of a value, so that no two copies have the same point."""
_LINKS = ("image_id", "page_id", "region_id", "line_id", "character_id", "location_id")
_COPIES = Table(
    "copies",
    MetaData(),
    *(Column(name, Integer) for name in ("id", "work_id", *_LINKS)),
    *(Column(name, Text) for name in ("sha256", "path")),
    prefixes=["TEMPORARY"],
)
"""Each copy's id in every table, and the ids of the rows that it is made from."""
_TABLES = {
    "images": ("id", "image_id"),
    "pages": ("id", "page_id"),
    "regions": ("id", "region_id"),
    "lines": ("id", "line_id"),
    "characters": ("id", "character_id"),
    "locations": ("id", "location_id"),
    "jobs": ("subject", "location_id"),
    "annotations": ("image_id", "image_id"),
    "predictions": ("character_id", "character_id"),
    "image_predictions": ("image_id", "image_id"),
    "labels": ("image_id", "image_id"),
}
"""Parents first, each with the column that finds its real row and the link that names it."""
_NUMBERED = [name for name, (column, _) in _TABLES.items() if column == "id"]


@dataclass(frozen=True)
class Original:
    """An ingested image of one character."""

    links: tuple[int | None, ...]
    is_labelled: bool
    encoding: bytes
    sift: bytes


def originals(context: Context) -> list[Original]:
    """Call it before anything is copied."""
    alone = select(Character.image_id).group_by(Character.image_id).having(func.count() == 1)
    links = [getattr(Character, name) for name in _LINKS[:4]]
    with context.database.read() as session:
        rows = session.execute(
            select(*links, Character.id, Location.id, Character.is_example)
            .join(Image, Image.id == Character.image_id)
            .join(Location, Location.sha256 == Image.sha256)
            .where(Character.image_id.in_(alone), Character.is_main, Character.is_encoded)
            .order_by(Image.sha256)
        ).all()
        encodings, points = (
            features.read(session, model, [row[4] for row in rows])
            for model in (embedding_version(), sift_model(context.settings))
        )
    if not rows:
        raise CalliindexError("No image could be copied; give images of one character each.")
    return [
        Original(tuple(row[:6]), row[6], encodings[row[4]], points.get(row[4], b"")) for row in rows
    ]


def fill(context: Context, real: Sequence[Original], count: int, labelled: int) -> None:
    """Add so many copies, the labelled ones evenly among them, and queue their indexing."""
    kinds = {
        is_labelled: [one for one in real if one.is_labelled == is_labelled] or real
        for is_labelled in (False, True)
    }
    turns = np.diff(np.arange(count + 1) * labelled // max(count, 1)) > 0
    random = np.random.default_rng([SEED, count])
    for some in chunked(turns.tolist(), _AT_A_TIME):
        chosen = [kinds[turn][int(random.integers(len(kinds[turn])))] for turn in some]
        with context.database.write() as session:
            first = _first_free_id(session)
            _copy(session, chosen, first)
            _add_features(session, context, chosen, first, _spread(real))
            _announce(session, first)
            _COPIES.drop(session.connection())


def _first_free_id(session: Session) -> int:
    """In every table, so that a copy's rows can share one."""
    columns = (Base.metadata.tables[name].c.id for name in _NUMBERED)
    return 1 + max(int(session.scalar(select(func.max(column))) or 0) for column in columns)


def _copy(session: Session, chosen: Sequence[Original], first: int) -> None:
    connection = session.connection()
    titles = [f"Work {id_}" for id_ in range(first, first + len(chosen), WORK_SIZE)]
    added = insert(Work).returning(Work.id, sort_by_parameter_order=True)
    works = session.scalars(added, [{"key": name_key(one), "title": one} for one in titles]).all()
    _COPIES.create(connection)
    load_rows(
        session,
        _COPIES.name,
        _COPIES.c.keys(),
        (
            (id_, works[(id_ - first) // WORK_SIZE], *one.links, _hash(id_), f"copies/{id_}.jpg")
            for id_, one in enumerate(chosen, first)
        ),
    )
    connection.execute(text(f"ANALYZE {_COPIES.name}"))
    for name, (column, link) in _TABLES.items():
        table = Base.metadata.tables[name]
        values = {c.name: _value(c) for c in table.c if c.name != "id" or name in _NUMBERED}
        rows = select(*values.values()).join_from(
            _COPIES, table, table.c[column] == _COPIES.c[link]
        )
        if name == "jobs":
            rows = rows.where(table.c.kind == JobKind.INGEST)
        connection.execute(insert(table).from_select(list(values), rows.order_by(_COPIES.c.id)))
        if name in _NUMBERED and connection.dialect.name == "postgresql":
            sequence = func.pg_get_serial_sequence(name, "id")
            connection.execute(select(func.setval(sequence, first + len(chosen))))
    held = select(Location.source_id, Location.sha256).where(Location.id >= first)
    holdings = Base.metadata.tables["holdings"]
    connection.execute(insert(holdings).from_select(["source_id", "sha256"], held))


def _value(column: Column[Any]) -> Any:
    if column.name in ("id", "subject", *_LINKS):
        return case((column.is_not(None), _COPIES.c.id))
    if column.name == "work_id":
        return case((column.is_not(None), _COPIES.c.work_id))
    if column.name == "uri":
        return literal("/") + _COPIES.c.path
    return _COPIES.c.get(column.name, column)


def _hash(id_: int) -> str:
    return hashlib.sha256(b"%d" % id_).hexdigest()


def _spread(real: Sequence[Original]) -> float:
    records = np.frombuffer(b"".join(one.encoding for one in real), ENCODING)
    return float(records["embeddings"].astype(np.float32).std(axis=0).mean())


def _add_features(
    session: Session, context: Context, chosen: Sequence[Original], first: int, spread: float
) -> None:
    random = np.random.default_rng([SEED, first])
    records = np.frombuffer(b"".join(one.encoding for one in chosen), ENCODING).copy()
    noise = random.standard_normal(records["embeddings"].shape, np.float32)
    moved = records["embeddings"] + _EMBEDDING_NOISE * spread * noise
    records["embeddings"] = moved / np.linalg.norm(moved, axis=1, keepdims=True)
    models = dict(session.execute(select(Model.name, Model.id)).all())
    encoder, sift = models[embedding_version()], models[sift_model(context.settings)]

    def rows() -> Iterable[tuple[int, int, bytes]]:
        for id_, (one, record) in enumerate(zip(chosen, records, strict=True), first):
            yield id_, encoder, record.tobytes()
            if one.is_labelled:
                points = points_from(one.sift)
                shaken = points + random.normal(0, _SIFT_NOISE, points.shape)
                yield id_, sift, shaken.round().clip(0, 255).astype(np.uint8).tobytes()

    load_rows(session, Feature.__tablename__, ("character_id", "model_id", "data"), rows())


def _announce(session: Session, first: int) -> None:
    """As an ingest would, but the copies bring their predictions with them."""
    new = select(Character.id).where(Character.id >= first)
    keys: dict[Consumer, Select[Any]] = {
        Consumer.CHARACTER: new,
        Consumer.EXAMPLE: new.where(Character.is_example),
        Consumer.SIFT: new.where(Character.is_example),
        Consumer.WORK: select(Label.work_id)
        .where(Label.image_id >= first, Label.work_id.is_not(None))
        .distinct(),
    }
    for consumer, query in keys.items():
        changes.record(session, consumer, query)
    for kind in (JobKind.REFILTER, JobKind.INDEX_SIMILAR):
        queue.request(session, kind)


def load_rows(
    session: Session, table: str, columns: Sequence[str], rows: Iterable[tuple[object, ...]]
) -> None:
    """Through the driver, which is several times quicker."""
    driver: Any = session.connection().connection.driver_connection
    target = f"{table} ({', '.join(columns)})"
    if session.get_bind().dialect.name == "sqlite":
        driver.executemany(f"INSERT INTO {target} VALUES ({','.join('?' * len(columns))})", rows)
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
