"""Refusing a work's text that would take away what somebody has said since."""

from sqlalchemy import func, select

from calliindex.services.annotations.corrections import ConflictError
from calliindex.services.annotations.names import work_named
from calliindex.services.context import Context
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Annotation, Image, Label
from calliindex.vocabulary import Field


def latest_in_library(context: Context) -> int:
    """What a view gives as `seen` for an act on several images."""
    with context.database.read() as session:
        return session.scalar(select(func.max(Annotation.id))) or 0


def refuse_newer_texts(context: Context, work: str, seen: int) -> None:
    """A work's text replaces that of each of its images, most of which are not in view."""
    newer = select(Annotation.image_id).filter_by(field=Field.TEXT.value, page_id=None, ending=None)
    query = (
        select(FIRST_PATH).select_from(Image).join(Label).where(Label.work_id == work_named(work))
    )
    with context.database.read() as session:
        found = session.execute(
            query.where(Image.id.in_(newer.where(Annotation.id > seen))).limit(1)
        ).first()
    if found:
        raise ConflictError(
            f"Somebody has transcribed {found[0] or 'a page'} since you looked at the work, "
            "so nothing was changed; look again."
        )
