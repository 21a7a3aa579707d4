"""A dry run: what a delivery would do, with nothing stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from calliindex.errors import BadInputError
from calliindex.imaging.formats.signatures import identify
from calliindex.services.context import Context
from calliindex.services.intake.arrivals import Arrival
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.walk import take_in
from calliindex.sources.base import Entry
from calliindex.vocabulary import JobState


class Action(StrEnum):
    TAKE = "take"
    UNCHANGED = "unchanged"
    SKIP = "skip"
    FAIL = "fail"


@dataclass(frozen=True)
class Planned:
    action: Action
    path: str
    location: str
    reason: str | None = None
    style: str | None = None
    writer: str | None = None
    character: str | None = None
    work: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    parts: list[dict[str, Any]] = field(default_factory=list)
    """What is said of its pages and boxes."""


class Plan:
    """A `Ledger` that only lists."""

    def __init__(self) -> None:
        self.files: list[Planned] = []

    def add(self, arrival: Arrival) -> None:
        action, reason = Action.TAKE, None
        if outcome := arrival.outcome:
            action = Action.FAIL if outcome.state == JobState.FAILED else Action.SKIP
            reason = outcome.reason
        elif arrival.data:
            try:
                identify(arrival.data)
            except BadInputError as error:
                action, reason = Action.FAIL, str(error)
        self._list(action, arrival.entry, arrival.said, reason)

    def pass_over(self, entry: Entry, said: dict[str, Any]) -> None:
        self._list(Action.UNCHANGED, entry, said, None)

    def flush(self) -> None:
        """Nothing waits to be stored."""

    def _list(self, action: Action, entry: Entry, said: dict[str, Any], reason: str | None) -> None:
        style = said.get("style") or said.get("folder_style")
        names = (said.get("writer"), said.get("character"), said.get("work"))
        self.files.append(
            Planned(
                action,
                entry.path,
                entry.uri,
                reason,
                style,
                *names,
                said.get("fields", {}),
                said.get("parts", []),
            )
        )


def preview(
    context: Context, names: Sequence[str], options: Options
) -> tuple[list[Planned], Receipt]:
    """Local files are read but not decoded. Remote images are not fetched."""
    plan = Plan()
    return plan.files, take_in(context, names, options, rehearsal=plan)
