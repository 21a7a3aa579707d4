"""Taking in a delivery: walk each source, store new files' bytes and queue their jobs."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import islice

from calliindex.errors import BadInputError, UsageError
from calliindex.progress import track
from calliindex.services.annotations import styles
from calliindex.services.annotations.statements import restate
from calliindex.services.context import Context
from calliindex.services.intake.arrivals import Arrival, Copies, Ledger, examine
from calliindex.services.intake.delivery import Options, Receipt, Terms
from calliindex.services.intake.recorder import BATCH_FILES, Recorder
from calliindex.sources.base import Entry, Source
from calliindex.sources.content import STYLES_NAME
from calliindex.sources.labelling import (
    SHEET_NAMES,
    Labeller,
    declared_styles,
    is_system_file,
    sheet_folder,
    shown_name,
)
from calliindex.sources.opening import open_source
from calliindex.sources.sheets.sheet import Sheet
from calliindex.store import locations, queue
from calliindex.store.locations import Known
from calliindex.store.queue import Outcome
from calliindex.vocabulary import JobState, StyleNames

_MAX_URI_BYTES = 2000  # PostgreSQL cannot index much more.

Opener = Callable[[str], AbstractContextManager[Source]]


class Visit(Enum):
    ASKED = auto()
    """The user named the source: take every file now, failed and removed ones too."""
    RETRY = auto()
    """Take failed files again, but none that was removed."""
    RESCAN = auto()
    """Look only at files that changed, or whose sheet did, and only once they have settled."""
    RECHECK = auto()
    """A rescan that also matches every sheet's rows, to see whether a problem is mended."""
    RELABEL = auto()
    """A rescan under new options or styles, which any file's labels may depend on."""

    @property
    def is_scan(self) -> bool:
        return self not in (Visit.ASKED, Visit.RETRY)


@dataclass(frozen=True)
class _Delivery:
    """What the walks of several sources share."""

    context: Context
    terms: Terms
    visit: Visit
    only: Collection[str] | None
    rehearsal: Ledger | None
    asked_at: float | None
    receipt: Receipt
    copies: Copies = field(default_factory=Copies)


def take_in(
    context: Context,
    names: Sequence[str],
    options: Options,
    only: Collection[str] | None = None,
    visit: Visit = Visit.ASKED,
    rehearsal: Ledger | None = None,
) -> Receipt:
    """Queue what is new or changed in the sources; with `only`, just at those URIs.

    With a `rehearsal`, that is told instead and the library is left as it is.
    """
    opener = partial(open_source, settings=context.settings, encoding=options.encoding)
    return take_on_terms(context, Terms(context, options), names, opener, only, visit, rehearsal)


def take_on_terms(
    context: Context,
    terms: Terms,
    names: Sequence[str],
    opener: Opener,
    only: Collection[str] | None = None,
    visit: Visit = Visit.ASKED,
    rehearsal: Ledger | None = None,
) -> Receipt:
    """`take_in`, with whatever opens the sources by their names."""
    options, receipt = terms.options, Receipt(is_bulk=visit.is_scan)
    asked_at = terms.checked_at if visit == Visit.ASKED else None
    delivery = _Delivery(context, terms, visit, only, rehearsal, asked_at, receipt)
    if not visit.is_scan and (named := terms.sheet):
        # One that is unreadable or lacks a column is a wrong call, whatever the sources hold.
        for heading in named.unused_columns:
            raise UsageError(f'{options.sheet} has no column "{heading}".')
        receipt.notes += [(str(options.sheet), note) for note in named.notes]
        if len(names) > 1:
            _introduce_files(opener, names, terms, named)
    all_read = True
    for name in names:
        try:
            with opener(name) as source:
                further = declared_styles(source, options.encoding)
                if further and rehearsal:
                    new = [style for style in further if not terms.styles.find(style)]
                    terms.styles = StyleNames([*terms.styles.styles, *new])
                elif further:
                    terms.styles = styles.declare(context, further)
                _Walk(delivery, source).run()
        except BadInputError as error:
            receipt.problems.append((shown_name(name), str(error)))
            all_read = False
    if all_read and only is None and visit != Visit.RESCAN and terms.sheet:
        receipt.problems += [(str(options.sheet), cause) for cause in terms.sheet.unmatched()]
    return receipt


def _introduce_files(opener: Opener, names: Sequence[str], terms: Terms, sheet: Sheet) -> None:
    """A short name in a sheet for several sources may fit a file in each."""
    for name in names:
        with suppress(BadInputError), opener(name) as source:  # Its walk will say so.
            Labeller(source, terms.styles).introduce_files(sheet)


class _Walk:
    """One pass over one source."""

    def __init__(self, delivery: _Delivery, source: Source) -> None:
        context, terms, visit = delivery.context, delivery.terms, delivery.visit
        self._context, self._source, self._terms, self._visit = context, source, terms, visit
        self._only, self._receipt, self._copies = delivery.only, delivery.receipt, delivery.copies
        self._is_real = delivery.rehearsal is None
        self._ledger = delivery.rehearsal or Recorder(
            context, source.root, terms.repeatable, self._receipt, delivery.asked_at, visit.is_scan
        )
        self._labeller = Labeller(
            source,
            terms.styles,
            terms.defaults,
            (lambda: terms.sheet) if terms.options.sheet else None,
            terms.options.encoding,
            terms.options.columns,
        )
        with context.database.read() as session:
            self._unseen = locations.stamps(session, source.root)
        self._sheets: dict[str, Entry] = {}
        """Those that are to be read."""
        self._relabelled: tuple[str, ...] = () if visit in (Visit.RESCAN, Visit.RECHECK) else ("",)
        self._unsettled: tuple[str, ...] = ()
        """Both are folders, by what has happened to their sheets."""

    def run(self) -> None:
        recorded = len(self._unseen)
        for entry in self._labeller.root_sheets:
            if entry.uri == self._terms.options.sheet:
                entry.read()  # A bag may vouch for it.
            self._meet_sheet(entry, self._unseen.get(entry.uri))
            if entry.uri in self._sheets:
                self._labeller.sheet(entry)  # An unreadable one stops the source before it starts.
        candidates = self._candidates()
        try:
            while batch := list(islice(candidates, BATCH_FILES)):
                self._take(batch)
            # Sheets come last, so that an interrupted walk finds them changed again.
            self._take(list(self._sheets.values()))
        finally:
            self._ledger.flush()
        # A source with none of its files is more likely unmounted than emptied.
        is_mounted = len(self._unseen) < recorded or self._receipt.changed
        # A manifest that fails for a moment hides its canvases, which have not gone.
        if (
            self._is_real
            and self._unseen
            and is_mounted
            and not self._source.root.startswith("http")
        ):
            with self._context.database.write() as session:
                locations.mark_missing(session, sorted(self._unseen))

    def _candidates(self) -> Iterator[Entry]:
        """The files that need a closer look. A rescan of a large source spends its time here."""
        for entry in track(self._source.entries(), "Reading"):
            stamp = self._unseen.pop(entry.uri, None)
            path = entry.path
            if path.lower().endswith(SHEET_NAMES) and sheet_folder(path) is not None:
                self._meet_sheet(entry, stamp)
                self._receipt.unchanged += stamp == entry.stamp and entry.uri not in self._sheets
            elif stamp and stamp == entry.stamp and not path.startswith(self._relabelled):
                self._receipt.unchanged += 1
                if self._visit == Visit.RECHECK:
                    self._match_rows(entry)
            elif self._is_fresh(entry) or path.startswith(self._unsettled):
                self._receipt.waiting += 1
                self._match_rows(entry)
            elif len(entry.uri.encode()) > _MAX_URI_BYTES:
                self._receipt.problems.append((entry.uri[:200], "its name is too long"))
            else:
                yield entry

    def _meet_sheet(self, entry: Entry, stamp: str | None) -> None:
        folder = sheet_folder(entry.path) or ""
        self._labeller.add_sheet(entry)
        if self._is_fresh(entry):
            self._receipt.waiting += folder not in self._unsettled
            self._unsettled += (folder,)
        elif stamp != entry.stamp or folder.startswith(self._relabelled):
            self._sheets[entry.uri] = entry
            if not folder.startswith(self._relabelled):
                self._relabelled += (folder,)
        elif self._visit == Visit.RECHECK:
            self._sheets[entry.uri] = entry

    def _is_fresh(self, entry: Entry) -> bool:
        if not self._visit.is_scan or entry.modified is None:
            return False
        return abs(time.time() - entry.modified) < self._context.settings.settle_seconds

    def _take(self, batch: list[Entry]) -> None:
        uris = [entry.uri for entry in batch]
        if self._visit == Visit.ASKED and self._is_real:
            restate(self._context, uris, self._terms.defaults)
        with self._context.database.read() as session:
            known = locations.known(session, self._source.root, uris)
        for entry in batch:
            before = known.get(entry.uri)
            if self._only is not None and entry.uri not in self._only:
                self._match_rows(entry)
                if before and before.sha256 and before.state != JobState.FAILED:
                    self._copies.find_disagreement(before.sha256, entry.path, before.said)
            elif arrival := self._arrival(entry, before):
                self._ledger.add(arrival)
            elif before:
                self._ledger.pass_over(entry, before.said)
                if before.state in queue.OPEN:
                    self._receipt.changed.append(before.id)
                    self._receipt.is_bulk = True
                else:
                    self._receipt.unchanged += 1

    def _arrival(self, entry: Entry, known: Known | None) -> Arrival | None:
        if outcome := self._if_no_scan(entry):
            is_recorded = known and (known.stamp, known.reason) == (entry.stamp, outcome.reason)
            is_settled = is_recorded and outcome.state == JobState.SKIPPED
            return None if is_settled else Arrival(entry, outcome=outcome)
        reads = self._is_real or "://" not in self._source.root
        arrival = examine(entry, known, self._labeller, self._terms.defaults, self._copies, reads)
        if arrival and known and known.is_stored and arrival.sha256 not in (None, known.sha256):
            note = f"it replaces image {known.sha256!s:.12}, which stays in the library"
            self._receipt.notes.append((entry.uri, note))
        return arrival

    def _if_no_scan(self, entry: Entry) -> Outcome | None:
        if entry.uri in self._sheets:
            return self._account_for_sheet(entry)
        if entry.skip or is_system_file(entry.path):
            self._match_rows(entry)
            return Outcome(JobState.SKIPPED, entry.skip or "a system file")
        if entry.uri == self._terms.options.sheet or entry.path.lower() == STYLES_NAME:
            return Outcome(JobState.SKIPPED, "a label sheet")
        return None

    def _account_for_sheet(self, entry: Entry) -> Outcome:
        try:
            sheet = self._labeller.sheet(entry)
        except BadInputError as error:
            return Outcome(JobState.FAILED, str(error))
        if sheet is None:
            return Outcome(JobState.SKIPPED, "a label sheet")
        if self._visit != Visit.RECHECK:
            self._receipt.notes += [(entry.uri, note) for note in sheet.notes]
        unmatched = [f'it has no column "{heading}"' for heading in sheet.unused_columns]
        unmatched += sheet.unmatched()
        self._receipt.problems += [(entry.uri, cause) for cause in unmatched]
        more = [f"and {len(unmatched) - 20} more rows"] if len(unmatched) > 20 else []
        return Outcome(JobState.SKIPPED, "; ".join(["a label sheet", *unmatched[:20], *more]))

    def _match_rows(self, entry: Entry) -> None:
        """Keep the rows of a file that is passed over from being reported as having no file."""
        with suppress(BadInputError):
            self._labeller.labels(entry)
