"""Keeping `Character.current_style`, by which the dictionary is indexed."""

from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from calliindex.store.models import Character, Prediction, Task

_PREDICTED = select(Prediction.value).where(
    Prediction.character_id == Character.id, Prediction.task == Task.STYLE.value
)
_CURRENT = func.coalesce(Character.style, _PREDICTED.scalar_subquery())


def restyle(session: Session, character_ids: Sequence[int]) -> None:
    """After their labels or predictions have changed. Their images are locked."""
    is_behind = Character.id.in_(character_ids) & Character.current_style.is_distinct_from(_CURRENT)
    session.connection().execute(update(Character).where(is_behind).values(current_style=_CURRENT))
