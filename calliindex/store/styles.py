"""Keeping `Character.current_style`, by which the dictionary is indexed."""

from sqlalchemy import ColumnElement, Text, cast, func, select, update
from sqlalchemy.orm import Session

from calliindex.store.models import Character, ImagePrediction, Prediction, Task

_OF_ITS_TEXT = select(ImagePrediction.style).where(
    ImagePrediction.image_id == Character.image_id,
    Character.is_main,
    ~ImagePrediction.uncertain,
    cast(ImagePrediction.mixed, Text) == "{}",
)
"""A main text that is surely in one style says more than any one of its characters."""
_ITS_OWN = select(Prediction.value).where(
    Prediction.character_id == Character.id, Prediction.task == Task.STYLE.value
)
_CURRENT = func.coalesce(
    Character.style, _OF_ITS_TEXT.scalar_subquery(), _ITS_OWN.scalar_subquery()
)


def restyle(session: Session, which: ColumnElement[bool]) -> None:
    """After these characters' labels or predictions have changed. Their images are locked."""
    is_behind = which & Character.current_style.is_distinct_from(_CURRENT)
    session.connection().execute(update(Character).where(is_behind).values(current_style=_CURRENT))
