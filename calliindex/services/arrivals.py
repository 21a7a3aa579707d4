"""Deciding what each file of a source means to the library, and recording it in batches."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from calliindex.errors import BadInputError
from calliindex.services.context import Context
from calliindex.services.delivery import Options, Receipt
from calliindex.sources.base import Entry
from calliindex.sources.labelling import Labeller
from calliindex.store import locations, originals, queue
from calliindex.store.locations import Known, Sighting
from calliindex.store.models import JobKind
from calliindex.store.queue import Outcome
from calliindex.vocabulary import JobState

BATCH_FILES = 500
_BATCH_BYTES = 64 * 2**20


@dataclass
class Arrival:
    entry: Entry
    said: dict[str, Any] = field(default_factory=dict)
    sha256: str | None = None
    data: bytes = b""
    outcome: Outcome | None = None
    """Set when the file needs no worker."""


class Copies:
    """Within one delivery there is no telling which of two copies' labels is right."""

    def __init__(self) -> None:
        self._first_said: dict[tuple[str, str], tuple[str, str]] = {}

    def find_disagreement(self, sha256: str, path: str, said: dict[str, Any]) -> str | None:
        for key in ("style", "folder_style", "writer", "character"):
            if value := said.get(key):
                earlier, where = self._first_said.setdefault((sha256, key), (value, path))
                if earlier != value:
                    column = key.removeprefix("folder_")
                    return (
                        f'the same image as {where}, whose {column} is "{earlier}", not "{value}"'
                    )
        return None


def examine(
    entry: Entry, known: Known | None, labeller: Labeller, copies: Copies
) -> Arrival | None:
    """What to record of a scan, or None if the library already has it as it is."""
    arrival = Arrival(entry)
    try:
        arrival.said = {
            key: value for key, value in asdict(labeller.labels(entry)).items() if value
        }
    except BadInputError as error:
        return _refused(entry, error)
    if known and known.stamp == entry.stamp and (known.is_stored or known.state in queue.OPEN):
        arrival.sha256 = known.sha256
    if arrival.sha256 is None:
        try:
            arrival.data = entry.read()
        except BadInputError as error:
            return _refused(entry, error)
        if not arrival.data:
            return Arrival(entry, outcome=Outcome(JobState.FAILED, "the file is empty"))
        arrival.sha256 = hashlib.sha256(arrival.data).hexdigest()
    if cause := copies.find_disagreement(arrival.sha256, entry.path, arrival.said):
        return _refused(entry, cause)
    if known and not arrival.data and known.state != JobState.FAILED and arrival.said == known.said:
        return None
    return arrival


def _refused(entry: Entry, cause: object) -> Arrival:
    """The cause may pass while the file stays as it is, so no stamp is kept."""
    return Arrival(replace(entry, stamp=""), outcome=Outcome(JobState.FAILED, str(cause)))


class Recorder:
    """Stores arrivals with their jobs, a transaction a batch."""

    def __init__(self, context: Context, root: str, options: Options, receipt: Receipt) -> None:
        self._context = context
        self._root = root
        self._options = options
        self._receipt = receipt
        self._batch: list[Arrival] = []
        self._bytes = 0

    def add(self, arrival: Arrival) -> None:
        self._batch.append(arrival)
        self._bytes += len(arrival.data)
        if len(self._batch) >= BATCH_FILES or self._bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        batch, self._batch, self._bytes = self._batch, [], 0
        if not batch:
            return
        sightings = [
            Sighting(a.entry.uri, a.entry.path, a.entry.stamp, a.sha256, a.said) for a in batch
        ]
        with self._context.database.write() as session:
            self._receipt.is_bulk |= (
                len(self._receipt.changed) + len(batch) > queue.INTERACTIVE_UP_TO
            )
            queue.set_bulk(session, self._receipt.is_bulk)
            source_id = locations.put_source(session, self._root, asdict(self._options))
            originals.put(session, {a.sha256: a.data for a in batch if a.sha256 and a.data})
            locations.forget_removal(session, [a.sha256 for a in batch if a.sha256 and a.data])
            ids = locations.put(session, source_id, sightings)
            queue.record(session, {ids[a.entry.uri]: a.outcome for a in batch if a.outcome})
            queue.request(
                session, JobKind.INGEST, [ids[a.entry.uri] for a in batch if not a.outcome]
            )
        self._receipt.changed += ids.values()
