"""Files to deliver, and what a library holds in terms that do not depend on its history."""

import io

from PIL import Image as Picture
from sqlalchemy import func, select

from calliindex.store import queue
from calliindex.store.locations import ITS_JOB
from calliindex.store.models import (
    Annotation,
    Character,
    Feature,
    Image,
    ImagePrediction,
    Job,
    Label,
    LibraryEntry,
    Line,
    Location,
    Model,
    OriginalChunk,
    Page,
    Region,
    Writer,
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
    return [column for column in model.__table__.c if not column.name.endswith(("id", "enrolment"))]


def contents(context, jobs=True):
    """By table, its rows with the images' hashes in place of ids."""
    by_image = select(Image.sha256).select_from(Image)
    by_character = by_image.add_columns(Character.page, Character.position).join(Character)
    said = (Annotation.field, Annotation.value, Annotation.origin, Annotation.ending)
    on_pages = by_image.join(Page).add_columns(Page.number)
    queries = {
        "images": select(*_values(Image)),
        "originals": select(OriginalChunk.__table__),
        "features": by_character.add_columns(Model.name, Feature.data).join(Feature).join(Model),
        "annotations": by_image.add_columns(*said).join(Annotation),
        "writers": by_character.add_columns(Writer.name).join(Writer),
        "library": select(LibraryEntry.rank, LibraryEntry.style, LibraryEntry.sift),
        "predicted": by_image.join(ImagePrediction).join(Label).where(Label.style.is_(None)),
        "locations": select(Location.uri, Location.sha256),
    }
    for model in (Label, Page, Character):
        queries[model.__tablename__] = by_image.add_columns(*_values(model)).join(model)
    for model in (Region, Line):
        rows = on_pages.add_columns(*_values(model))
        queries[model.__tablename__] = rows.join(model, model.page_id == Page.id)
    if jobs:
        queries["jobs"] = select(Job.kind, Location.uri, Job.state).outerjoin(Location, ITS_JOB)
    with context.database.read() as session:
        return {name: sorted(map(repr, session.execute(query))) for name, query in queries.items()}


def count_jobs(context, *conditions):
    """Open jobs."""
    with context.database.read() as session:
        return session.scalar(select(func.count()).where(Job.state.in_(queue.OPEN), *conditions))
