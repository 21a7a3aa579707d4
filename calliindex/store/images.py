"""Storing results for images that may have been removed while they were computed."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.store.models import Image


def hold_present(session: Session, image_ids: Collection[int]) -> Sequence[int]:
    """Those that still exist. None of them can be deleted until the transaction ends."""
    query = select(Image.id).where(Image.id.in_(image_ids))
    return session.scalars(query.with_for_update(read=True, key_share=True)).all()
