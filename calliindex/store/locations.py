"""Where files were seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import and_, case, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from calliindex.store.models import Image, Job, JobKind, Location, RemovedImage, Source
from calliindex.store.sql import chunked, upsert

MISSING = "missing"
_copy = aliased(Location)
FIRST_PATH = (
    select(_copy.path)
    .where(_copy.sha256 == Image.sha256)
    .order_by(_copy.stamp == MISSING, _copy.id)
    .limit(1)
    .correlate(Image)
    .scalar_subquery()
)
"""The path to show for an image: where it was first seen, of the places where it still is."""
ITS_JOB = and_(Job.kind == JobKind.INGEST, Job.subject == Location.id)


@dataclass(frozen=True)
class Sighting:
    uri: str
    path: str
    stamp: str
    sha256: str | None
    """None for a file that was refused, whose location keeps the image that it had."""
    said: dict[str, Any]


@dataclass(frozen=True)
class Known:
    id: int
    stamp: str
    sha256: str | None
    said: dict[str, Any]
    state: str
    reason: str | None
    is_stored: bool


def known(session: Session, uris: Sequence[str]) -> dict[str, Known]:
    columns = (Location.id, Location.stamp, Location.sha256, Location.said, Job.state, Job.reason)
    rows = session.execute(
        select(Location.uri, *columns, Image.id.is_not(None))
        .join(Job, ITS_JOB)
        .outerjoin(Image, Image.sha256 == Location.sha256)
        .where(Location.uri.in_(uris))
    )
    return {row[0]: Known(*row[1:]) for row in rows}


def stamps(session: Session, root: str) -> dict[str, str]:
    """By URI, for the files that were in a source when it was last read."""
    query = select(Location.uri, Location.stamp).join(Source)
    rows = session.connection().execute(query.where(Source.root == root, Location.stamp != MISSING))
    return dict(rows.all())


def mark_missing(session: Session, uris: Sequence[str]) -> None:
    """Their images stay. A file that comes back is read and labelled afresh."""
    for some in chunked(uris):
        session.execute(
            update(Location).where(Location.uri.in_(some)).values(stamp=MISSING, applied=None)
        )


def removed_hashes(session: Session) -> set[str]:
    return set(session.scalars(select(RemovedImage.sha256)))


def forget_removal(session: Session, hashes: Sequence[str]) -> None:
    session.execute(delete(RemovedImage).where(RemovedImage.sha256.in_(hashes)))


def said_elsewhere(session: Session, location: Location) -> list[dict[str, Any]]:
    """What the same source has said of this image at other paths."""
    return list(
        session.scalars(
            select(Location.said).where(
                Location.sha256 == location.sha256,
                Location.source_id == location.source_id,
                Location.id != location.id,
            )
        )
    )


def put_source(session: Session, root: str, options: dict[str, Any]) -> int:
    statement = upsert(session, Source).values(root=root, options=options)
    return session.execute(
        statement.on_conflict_do_update(
            index_elements=["root"], set_={"options": statement.excluded.options}
        ).returning(Source.id)
    ).scalar_one()


def put(session: Session, source_id: int, sightings: Sequence[Sighting]) -> dict[str, int]:
    """Record the sightings and return their locations' ids by URI."""
    by_uri = {sighting.uri: sighting for sighting in sightings}
    statement = upsert(session, Location).values(source_id=source_id)
    new = statement.excluded
    refused = new.sha256.is_(None) & Location.sha256.is_not(None)
    session.execute(
        statement.on_conflict_do_update(
            index_elements=["uri"],
            set_={
                "source_id": new.source_id,
                "path": new.path,
                "said": new.said,
                # The stamp vouches for the hash, so they change together.
                "stamp": case((refused, Location.stamp), else_=new.stamp),
                "sha256": func.coalesce(new.sha256, Location.sha256),
                "applied": case((refused | (new.sha256 == Location.sha256), Location.applied)),
            },
        ),
        [vars(by_uri[uri]) for uri in sorted(by_uri)],
    )
    ids = session.execute(select(Location.uri, Location.id).where(Location.uri.in_(by_uri)))
    return dict(ids.all())
