"""How a delivery is to be labelled, and what came of taking it in."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from calliindex.errors import BadInputError, UsageError
from calliindex.services.annotations import styles
from calliindex.services.context import Context
from calliindex.sources.base import Labels
from calliindex.sources.folder import read_file
from calliindex.sources.labelling import tidy_name, tidy_transcription
from calliindex.sources.sheets.nobody import is_nobody
from calliindex.sources.sheets.sheet import Sheet
from calliindex.sources.sheets.table import read_table
from calliindex.store import queue


@dataclass(frozen=True)
class Options:
    sheet: str | None = None
    style: str | None = None
    writer: str | None = None
    encoding: str | None = None
    character: str | None = None
    columns: dict[str, str] | None = None
    """By heading, the field that a sheet's column gives."""


@dataclass
class Receipt:
    changed: list[int] = field(default_factory=list)
    """The locations whose jobs were queued or settled, or were still open from an earlier run."""
    unchanged: int = 0
    waiting: int = 0
    """Files that may still be being copied."""
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Faults of a whole source or of a sheet's row, as (name, cause)."""
    notes: list[tuple[str, str]] = field(default_factory=list)
    is_bulk: bool = False
    """Whether any of its jobs has the lower priority."""

    def include(self, other: "Receipt") -> None:
        self.changed += other.changed
        self.unchanged += other.unchanged
        self.waiting += other.waiting
        self.problems += other.problems
        self.is_bulk |= other.is_bulk
        self.notes += other.notes


class Terms:
    """Options that have been checked against a library. Raises `UsageError` for wrong ones."""

    def __init__(
        self, context: Context, options: Options, sent: bytes | None = None, work: str | None = None
    ) -> None:
        """With a sheet that was `sent`, `options.sheet` is only its name, and is never opened."""
        self.options = options
        self.repeatable = options if sent is None else replace(options, sheet=None)
        """The options with which the source could be read again."""
        self.styles = styles.known(context)
        with context.database.read() as session:
            self.checked_at = queue.now(session)
        writer = None if options.writer is None else tidy_name(options.writer)
        self.defaults = Labels(
            style=None if options.style is None else styles.require(context, options.style),
            writer=None if writer is None or is_nobody(writer) else writer,
            character=tidy_transcription(options.character) if options.character else None,
            work=None if work is None else tidy_name(work),
        )
        self._sheet = sent or b""
        try:
            if options.sheet and sent is None:
                self._sheet = read_file(Path(options.sheet), context.settings)
        except BadInputError as error:
            raise UsageError(f"{options.sheet}: {error}.") from error

    @cached_property
    def sheet(self) -> Sheet | None:
        if self.options.sheet is None:
            return None
        try:
            rows = read_table(self._sheet, self.options.encoding, self.options.columns)
        except BadInputError as error:
            raise UsageError(f"{self.options.sheet}: {error}.") from error
        return Sheet(Path(self.options.sheet).name, rows, self.styles)

    def digest(self) -> str:
        """Changes with anything outside a source that bears on its labels."""
        return hashlib.sha256(
            repr((self.options, self.styles.styles)).encode() + self._sheet
        ).hexdigest()
