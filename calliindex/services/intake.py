"""Taking in a delivery: store each new file's bytes and queue its job."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from calliindex.errors import BadInputError, UsageError
from calliindex.progress import track
from calliindex.services.context import Context
from calliindex.sources.base import Entry, Labels
from calliindex.sources.folder import read_file
from calliindex.sources.labelling import SHEET_NAME, Labeller, is_system_file, own_sheet, tidy_name
from calliindex.sources.opening import open_source
from calliindex.sources.sheet import Sheet
from calliindex.sources.table import read_table
from calliindex.store import locations, originals, queue
from calliindex.store.models import JobKind
from calliindex.store.queue import Outcome
from calliindex.vocabulary import JobState, StyleNames

_BATCH_FILES = 500
_BATCH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Options:
    """How a delivery is labelled."""

    sheet: str | None = None
    style: str | None = None
    writer: str | None = None
    encoding: str | None = None
    character: str | None = None


@dataclass
class Receipt:
    changed: list[int] = field(default_factory=list)
    """The locations whose jobs were queued or settled, or were still open from an earlier run."""
    unchanged: int = 0
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Faults of a whole source or of a sheet's row, as (name, cause)."""
    notes: list[tuple[str, str]] = field(default_factory=list)

    def include(self, other: "Receipt") -> None:
        self.changed += other.changed
        self.unchanged += other.unchanged
        self.problems += other.problems
        self.notes += other.notes


@dataclass
class _Arrival:
    entry: Entry
    said: dict[str, Any] = field(default_factory=dict)
    sha256: str | None = None
    data: bytes = b""
    outcome: Outcome | None = None
    """Set when the file needs no worker."""


def take_in(
    context: Context, names: Sequence[str], options: Options, only: Collection[str] | None = None
) -> Receipt:
    """Queue what is new, changed or failed in the sources; with `only`, just at those URIs."""
    intake = _Intake(context, options, only)
    for name in names:
        try:
            intake.take_source(name)
        except BadInputError as error:
            intake.receipt.problems.append((name, str(error)))
    if not intake.receipt.problems or len(names) > 1:
        intake.report_unmatched(intake.named_sheet, options.sheet or "")
    return intake.receipt


class _Intake:
    def __init__(self, context: Context, options: Options, only: Collection[str] | None) -> None:
        self.receipt = Receipt()
        self._context = context
        self._options = options
        self._only = only
        self._styles = StyleNames()
        self._defaults = Labels(
            style=self._default_style(),
            writer=None if options.writer is None else tidy_name(options.writer),
            character=options.character,
        )
        self.named_sheet = self._read_named_sheet()
        self._seen: set[int] = set()
        self._first_said: dict[tuple[str, str], tuple[str, str]] = {}

    def take_source(self, name: str) -> None:
        with open_source(name, self._context.settings) as source:
            sheet = self.named_sheet or own_sheet(source, self._styles, self._options.encoding)
            labeller = Labeller(source.name, self._styles, sheet, self._defaults)
            batch: list[_Arrival] = []
            size = 0
            self._seen.clear()
            for arrival in self._arrivals(track(source.entries(), "Reading"), labeller):
                batch.append(arrival)
                size += len(arrival.data)
                if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES:
                    self._store(source.root, batch)
                    batch, size = [], 0
            self._store(source.root, batch)
            self._note_missing(source.root)
            if sheet is not self.named_sheet:
                self.report_unmatched(sheet, f"{name}/{SHEET_NAME}")

    def report_unmatched(self, sheet: Sheet | None, name: str) -> None:
        if sheet and self._only is None:
            self.receipt.problems += [(name, cause) for cause in sheet.unmatched()]

    def _arrivals(self, entries: Iterator[Entry], labeller: Labeller) -> Iterator[_Arrival]:
        while batch := list(islice(entries, _BATCH_FILES)):
            with self._context.database.read() as session:
                known = locations.known(session, [entry.uri for entry in batch])
            for entry in batch:
                before = known.get(entry.uri)
                if before:
                    self._seen.add(before.id)
                if self._only is not None and entry.uri not in self._only:
                    if before and before.sha256 and before.state != JobState.FAILED:
                        self._find_disagreement(before.sha256, entry.path, before.said)
                elif arrival := self._examine(entry, labeller, before):
                    yield arrival
                elif before and before.state in queue.OPEN:
                    self.receipt.changed.append(before.id)
                else:
                    self.receipt.unchanged += 1

    def _examine(
        self, entry: Entry, labeller: Labeller, known: locations.Known | None
    ) -> _Arrival | None:
        """What to record of a file, or None if the library already has it as it is."""
        if reason := self._why_skipped(entry):
            return None if known else _Arrival(entry, outcome=Outcome(JobState.SKIPPED, reason))
        arrival = _Arrival(entry)
        if known and known.stamp == entry.stamp and (known.is_stored or known.state in queue.OPEN):
            arrival.sha256 = known.sha256
        try:
            arrival.said = {k: v for k, v in asdict(labeller.labels(entry.path)).items() if v}
            if arrival.sha256 is None:
                arrival.data = entry.read()
                if not arrival.data:
                    raise BadInputError("the file is empty")
                arrival.sha256 = hashlib.sha256(arrival.data).hexdigest()
            if cause := self._find_disagreement(arrival.sha256, entry.path, arrival.said):
                raise BadInputError(cause)
        except BadInputError as error:
            return _Arrival(entry, outcome=Outcome(JobState.FAILED, str(error)))
        if known and not arrival.data and known.state != JobState.FAILED:
            return None if arrival.said == known.said else arrival
        if known and known.is_stored and known.sha256 != arrival.sha256:
            note = f"it replaces image {known.sha256!s:.12}, which stays in the library"
            self.receipt.notes.append((entry.uri, note))
        return arrival

    def _why_skipped(self, entry: Entry) -> str | None:
        if is_system_file(entry.path):
            return "a system file"
        if entry.path.lower() == SHEET_NAME or entry.uri == self._options.sheet:
            return "a label sheet"
        return None

    def _find_disagreement(self, sha256: str, path: str, said: dict[str, Any]) -> str | None:
        """Within one delivery there is no telling which of two copies' labels is right."""
        for key in ("style", "folder_style", "writer", "character"):
            if value := said.get(key):
                earlier, where = self._first_said.setdefault((sha256, key), (value, path))
                if earlier != value:
                    column = key.removeprefix("folder_")
                    return (
                        f'the same image as {where}, whose {column} is "{earlier}", not "{value}"'
                    )
        return None

    def _store(self, root: str, arrivals: list[_Arrival]) -> None:
        if not arrivals:
            return
        with self._context.database.write() as session:
            source_id = locations.put_source(session, root, asdict(self._options))
            originals.put(session, {a.sha256: a.data for a in arrivals if a.sha256 and a.data})
            ids = locations.put(
                session,
                source_id,
                [
                    locations.Sighting(a.entry.uri, a.entry.path, a.entry.stamp, a.sha256, a.said)
                    for a in arrivals
                ],
            )
            queue.record(session, {ids[a.entry.uri]: a.outcome for a in arrivals if a.outcome})
            queue.request(
                session, JobKind.INGEST, [ids[a.entry.uri] for a in arrivals if not a.outcome]
            )
        self.receipt.changed += ids.values()
        self._seen.update(ids.values())

    def _note_missing(self, root: str) -> None:
        with self._context.database.read() as session:
            missing = sorted(locations.present(session, root) - self._seen)
        # A source with nothing at all in it is more likely unmounted than emptied.
        if missing and self._seen:
            with self._context.database.write() as session:
                locations.mark_missing(session, missing)

    def _default_style(self) -> str | None:
        name = self._options.style
        if name is not None and self._styles.find(name) is None:
            raise UsageError(self._styles.unknown(name) + ".")
        return self._styles.find(name) if name else None

    def _read_named_sheet(self) -> Sheet | None:
        if self._options.sheet is None:
            return None
        file = Path(self._options.sheet)
        try:
            rows = read_table(read_file(file, self._context.settings), self._options.encoding)
        except BadInputError as error:
            raise UsageError(f"{file}: {error}.") from error
        return Sheet(file.name, rows, self._styles)
