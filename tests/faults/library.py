"""Files to deliver, and what a library holds in terms that do not depend on its history."""

import io

from PIL import Image as Picture
from sqlalchemy import func, select

from calliindex.store import queue
from calliindex.store.locations import ITS_JOB
from calliindex.store.models import (
    Character,
    Descriptor,
    Image,
    ImagePrediction,
    Job,
    Label,
    LibraryEntry,
    Location,
    OriginalChunk,
    Page,
    WriterSample,
)
from tests.support import sample_images, write_files

STYLES = ("seal", "clerical", "standard")


def variant(style, number):
    """A sample character, turned a little so that every number gives another image."""
    samples = sample_images(style)
    turns, which = divmod(number, len(samples))
    picture = Picture.open(io.BytesIO(samples[which])).convert("L")
    file = io.BytesIO()
    picture.rotate(turns * 0.7, Picture.Resampling.BILINEAR, fillcolor=255).save(file, "PNG")
    return file.getvalue()


def delivery(folder, numbers):
    """For each number, an image of each style and one with no label."""
    files = {f"{style}/{n}.png": variant(style, n) for style in STYLES for n in numbers}
    return write_files(folder, files | {f"{n}.png": variant("cursive", n) for n in numbers})


def _values(model):
    return [column for column in model.__table__.c if not column.name.endswith("id")]


def contents(context, jobs=True):
    """By table, its rows with the images' hashes in place of ids."""
    by_image = select(Image.sha256).select_from(Image)
    by_character = by_image.add_columns(Character.position).join(Character)
    queries = {
        "images": select(*_values(Image)),
        "originals": select(OriginalChunk.__table__),
        "descriptors": by_character.add_columns(*_values(Descriptor)).join(Descriptor),
        "library": select(LibraryEntry.rank, LibraryEntry.style, LibraryEntry.sift),
        "predicted": by_image.join(ImagePrediction).join(Label).where(Label.style.is_(None)),
        "locations": select(Location.uri, Location.sha256),
    } | {
        model.__tablename__: by_image.add_columns(*_values(model)).join(model)
        for model in (Label, Page, Character, WriterSample)
    }
    if jobs:
        queries["jobs"] = select(Job.kind, Location.uri, Job.state).outerjoin(Location, ITS_JOB)
    with context.database.read() as session:
        return {name: sorted(map(repr, session.execute(query))) for name, query in queries.items()}


def count_jobs(context, *conditions):
    """Open jobs."""
    with context.database.read() as session:
        return session.scalar(select(func.count()).where(Job.state.in_(queue.OPEN), *conditions))
