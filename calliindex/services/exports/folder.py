"""What every format's export shares: its outcome, and the images in their order."""

from dataclasses import dataclass, field

from sqlalchemy import select

from calliindex.services.catalogue.gallery import require_images
from calliindex.services.context import Context
from calliindex.store.models import Image


@dataclass
class Exported:
    written: int = 0
    """Pages, manifests or crops."""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """The name and cause of each thing that was left out."""


def image_ids(context: Context, work: str | None) -> list[int]:
    """One work's in reading order, or else all."""
    with context.database.read() as session:
        if work is None:
            return list(session.scalars(select(Image.id).order_by(Image.id)))
        return require_images(session, work)
