"""Reading a character's stored style back, which needs no recogniser."""

from typing import Any

from sqlalchemy import and_

from calliindex.store.models import Character, Prediction, Task
from calliindex.style.published.vote import Verdict

ITS_STYLE = and_(Prediction.character_id == Character.id, Prediction.task == Task.STYLE.value)
STORED_VERDICT = (Character.style, Prediction.value, Prediction.confidence, Prediction.scores)


def stored_verdict(row: Any) -> Verdict:
    """From the columns of `STORED_VERDICT`: the label, or else the prediction, if there is one."""
    if row.style:
        return Verdict(row.style, 1.0, {row.style: 1.0})
    return Verdict(row.value, row.confidence or 0.0, row.scores or {})
