"""`enqueue`, `source` and `jobs`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from calliindex.api.arguments import Input, Name, as_path, choice, is_name
from calliindex.api.base import Base
from calliindex.errors import BadInputError, UsageError
from calliindex.services.admin import removal
from calliindex.services.admin.jobs import JobRecord, jobs_of, list_jobs
from calliindex.services.admin.retry import retry
from calliindex.services.intake import watches
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.preview import Planned, preview
from calliindex.services.intake.uploads import Upload, take_uploads
from calliindex.services.intake.walk import take_in
from calliindex.services.intake.watches import WatchSummary
from calliindex.sources.sheets.headings import parse_columns
from calliindex.vocabulary import JobState


@dataclass(frozen=True)
class Added:
    jobs: list[JobRecord]
    """Of the files that were new or changed, or were given as bytes."""
    unchanged: int
    failures: list[tuple[str, str]]
    """The name and cause of each file, source or later job that failed. The rest is still added."""
    waiting: int = 0
    """Files that a scan left for later, as they may still be being copied."""


@dataclass(frozen=True)
class Plan:
    files: list[Planned]
    problems: list[tuple[str, str]]
    """The name and cause of each source that cannot be read, and each row that matches nothing."""
    notes: list[tuple[str, str]]
    """How each sheet's columns were taken."""


class Adding(Base):
    def add(
        self,
        *sources: Input,
        labels: Name | None = None,
        style: str | None = None,
        writer: str | None = None,
        character: str | None = None,
        work: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Added:
        """Add images, or whatever `calliindex enqueue` takes, and wait until it is done."""
        names = [os.fspath(one) for one in sources if is_name(one)]
        if (names and work) or (len(names) < len(sources) and labels):
            raise UsageError("`work` is for images in memory, and a sheet of `labels` for paths.")
        options = _options(labels, style, writer, character, columns, encoding)
        uploads, receipt = [], Receipt()
        for number, one in enumerate(sources, start=1):
            try:
                uploads += [] if is_name(one) else [Upload(None, self._read(one))]
            except BadInputError as error:
                receipt.problems.append((f"image {number}", str(error)))

        def take() -> Receipt:
            receipt.include(take_in(self._context, names, options))
            receipt.include(take_uploads(self._context, uploads, options, work))
            return receipt

        return self._delivered(take, lambda taken: taken.is_bulk)

    def plan(
        self,
        *sources: Name,
        labels: Name | None = None,
        style: str | None = None,
        writer: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> Plan:
        """What `add` would do with these sources. Nothing is stored."""
        options = _options(labels, style, writer, None, columns, encoding)
        files, receipt = preview(self._context, [os.fspath(one) for one in sources], options)
        return Plan(files, receipt.problems, receipt.notes)

    def withdraw(self, *sources: Name, dry_run: bool = False) -> removal.Withdrawal:
        """Delete deliveries, as `source remove --delete-images` does."""
        names = [os.fspath(one) for one in sources]
        plan = removal.plan_withdrawal(self._context, names)
        if not dry_run:
            self._bulk_edit(removal.withdraw, names)
        return plan

    def sources(self) -> list[WatchSummary]:
        """Those that are registered, with the time and any problem of their last scan."""
        return watches.list_watches(self._context)

    def add_source(
        self,
        source: Name,
        *,
        interval: float = 600,
        labels: Name | None = None,
        style: str | None = None,
        writer: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> str:
        """Register a source to be scanned every `interval` seconds. Returns its root."""
        if not 1 <= interval < 10**9:
            raise UsageError("`interval` is in seconds, from 1 to under 1,000,000,000.")
        options = _options(labels, style, writer, None, columns, encoding)
        return watches.add(self._context, os.fspath(source), options, interval)

    def remove_source(self, source: Name | int, *more: Name | int) -> None:
        """Stop scanning sources, by name or id. Their images stay: see `withdraw`."""
        watches.remove(self._context, self._watch_ids(source, *more))

    def scan(self, *sources: Name | int) -> Added:
        """Read what has changed in these registered sources, or in all."""

        def take() -> Receipt:
            receipt = Receipt()
            for watch_id in self._watch_ids(*sources):
                receipt.include(watches.scan(self._context, watch_id))
            return receipt

        return self._delivered(take)

    def jobs(self, state: str | None = None) -> list[JobRecord]:
        """With the reason for each that was skipped or failed."""
        return list(list_jobs(self._context, choice(JobState, state) if state else None))

    def retry(self, *job_ids: int) -> Added:
        """Run these failed jobs again, or all, reading their files and sheets anew."""
        return self._delivered(lambda: retry(self._context, job_ids).receipt)

    def _watch_ids(self, *sources: Name | int) -> list[int]:
        names = [os.fspath(one) if is_name(one) else str(one) for one in sources]
        return watches.find(self._context, names)

    def _delivered(
        self, take: Callable[[], Receipt], is_bulk: Callable[[Receipt], bool] = lambda _: True
    ) -> Added:
        receipt, later = self._settled(take, is_bulk)
        jobs = list(jobs_of(self._context, receipt))
        failed = [job for job in jobs if job.state == JobState.FAILED] + later
        failures = [(job.name, str(job.reason)) for job in failed]
        return Added(jobs, receipt.unchanged, receipt.problems + failures, receipt.waiting)


def _options(
    labels: Name | None,
    style: str | None,
    writer: str | None,
    character: str | None,
    columns: Mapping[str, str] | None,
    encoding: str | None,
) -> Options:
    sheet = str(as_path(labels).resolve()) if labels else None
    chosen = parse_columns(f"{heading}={field}" for heading, field in (columns or {}).items())
    return Options(sheet, style, writer, encoding, character, chosen or None)
