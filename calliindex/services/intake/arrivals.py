"""Deciding what each file of a source means to the library."""

import hashlib
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol

from calliindex.errors import BadInputError, within_memory
from calliindex.sources.base import Entry, Labels, writers_in
from calliindex.sources.labelling import Labeller
from calliindex.store import queue
from calliindex.store.locations import Known
from calliindex.store.queue import Outcome
from calliindex.vocabulary import JobState, name_key


@dataclass
class Arrival:
    entry: Entry
    said: dict[str, Any] = field(default_factory=dict)
    sha256: str | None = None
    data: bytes = b""
    outcome: Outcome | None = None
    """Set when the file needs no worker."""
    writer_id: int | None = None
    """Set when the name is as before, since that writer may have been renamed."""


class Ledger(Protocol):
    """Where a walk puts what it finds."""

    def add(self, arrival: Arrival) -> None: ...

    def pass_over(self, entry: Entry, said: dict[str, Any]) -> None:
        """The library already has the file as it is."""

    def flush(self) -> None: ...


class Copies:
    """Within one delivery there is no telling which of two copies' labels is right."""

    def __init__(self) -> None:
        self._first_said: dict[tuple[str, str], tuple[str, str]] = {}

    def find_disagreement(self, sha256: str, path: str, said: dict[str, Any]) -> str | None:
        for key in ("style", "folder_style", "writer", "character"):
            if value := said.get(key):
                earlier, where = self._first_said.setdefault((sha256, key), (value, path))
                if name_key(earlier) != name_key(value):
                    column = key.removeprefix("folder_")
                    return (
                        f'the same image as {where}, whose {column} is "{earlier}", not "{value}"'
                    )
        return None


def examine(
    entry: Entry,
    known: Known | None,
    labeller: Labeller,
    options: Labels,
    copies: Copies,
    reads: bool = True,
) -> Arrival | None:
    """What to record of a scan, or None if the library already has it as it is."""
    try:
        arrival = Arrival(entry, _as_said(labeller.labels(entry), options))
    except BadInputError as error:
        return _refused(entry, error)
    if known and (name := only_writer(arrival.said)) and name == only_writer(known.said):
        arrival.writer_id = known.writer_id
    if known and known.stamp == entry.stamp and (known.is_stored or known.state in queue.OPEN):
        arrival.sha256 = known.sha256
    if arrival.sha256 is None:
        if not reads and entry.stamp:  # Without a stamp it is a refusal, which costs nothing.
            return arrival
        try:
            with within_memory():
                arrival.data = entry.read()
        except BadInputError as error:
            return _refused(entry, error)
        if not arrival.data:
            return Arrival(entry, outcome=Outcome(JobState.FAILED, "the file is empty"))
        arrival.sha256 = hashlib.sha256(arrival.data).hexdigest()
    if cause := copies.find_disagreement(arrival.sha256, entry.path, arrival.said):
        return _refused(entry, cause)
    if known and known.is_held and known.state != JobState.FAILED and not arrival.data:
        return None if arrival.said == known.said else arrival
    return arrival


def only_writer(said: dict[str, Any]) -> str | None:
    """Whose the file is said to be, or else the one name that its pages and boxes bear."""
    named = {name_key(name): name for name in writers_in(said)}
    return said.get("writer") or (named.popitem()[1] if len(named) == 1 else None)


def without_writers(said: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Less the names on its pages and boxes that have one of these `name_key`s."""
    parts = [
        {key: one for key, one in part.items() if key != "writer" or name_key(one) not in keys}
        for part in said.get("parts", [])
    ]
    return said | {"parts": parts} if parts else said


def _as_said(labels: Labels, options: Labels) -> dict[str, Any]:
    labels = replace(labels, work=labels.work or options.work)
    said = {key: value for key, value in asdict(labels).items() if value}
    given = [key for key, value in asdict(options).items() if value and said.get(key) == value]
    return said | ({"by_option": given} if given else {})


def _refused(entry: Entry, cause: object) -> Arrival:
    """The cause may pass while the file stays as it is, so no stamp is kept."""
    return Arrival(replace(entry, stamp=""), outcome=Outcome(JobState.FAILED, str(cause)))
