"""What every format's export shares: a new folder, and the images in their order."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from calliindex.errors import UsageError
from calliindex.services.catalogue.gallery import require_images
from calliindex.services.context import Context
from calliindex.store.models import Image


@dataclass
class Exported:
    written: int = 0
    """Pages, manifests or crops."""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """The name and cause of each thing that was left out."""


def new_folder(folder: Path) -> Path:
    """Nothing of a user's is ever overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder; name a new one.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def image_ids(context: Context, work: str | None) -> list[int]:
    """One work's in reading order, or else all."""
    with context.database.read() as session:
        if work is None:
            return list(session.scalars(select(Image.id).order_by(Image.id)))
        return require_images(session, work)
