"""Commands that queue work on the library."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.output import (
    AsJson,
    DryRun,
    Failures,
    Wait,
    print_json,
    print_line,
    print_records,
    say,
)
from calliindex.vocabulary import ALREADY_STORED, JobState

if TYPE_CHECKING:
    from calliindex.services.admin.jobs import JobRecord
    from calliindex.services.context import Context
    from calliindex.services.intake.delivery import Options, Receipt

SheetOption = Annotated[
    Path | None,
    typer.Option("--labels", metavar="SHEET", help="A sheet to use in place of labels.csv."),
]
StyleOption = Annotated[
    str | None, typer.Option("--style", help="The style of files that the sheet gives none.")
]
WriterOption = Annotated[
    str | None, typer.Option("--writer", help="The writer of files that the sheet gives none.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=FIELD",
        help="Take a sheet's column as path, style, writer, character, work or metadata.",
    ),
]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="The sheet's text encoding, such as big5.")
]


def enqueue(
    sources: Annotated[
        list[str], typer.Argument(help="Files, folders, archives, s3:// or IIIF URLs.")
    ],
    labels: SheetOption = None,
    style: StyleOption = None,
    writer: WriterOption = None,
    encoding: EncodingOption = None,
    column: ColumnOption = None,
    dry_run: DryRun = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Add scans to the library. Those without a style are classified."""
    options = options_of(labels, style, writer, encoding, column)
    if dry_run:
        _rehearse(sources, options, as_json)
    else:
        deliver([(sources, options)], wait, as_json)


def _rehearse(sources: list[str], options: "Options", as_json: bool) -> None:
    from calliindex.services.context import open_context
    from calliindex.services.intake.preview import Action, preview

    with open_context() as context:
        files, receipt = preview(context, sources, options)
    columns = ("action", "path", "style", "writer", "character", "work", "reason")
    print_records(files, columns, as_json)
    with Failures(as_json) as failures:
        _report_sources(receipt, failures)
        counts = Counter(file.action for file in files)
        summary = ", ".join(f"{action} {counts[action]}" for action in Action)
        say(f"Nothing was stored. It would be: {summary}.")
    if counts[Action.FAIL]:
        raise typer.Exit(1)


def _report_sources(receipt: "Receipt", failures: Failures) -> None:
    for name, cause in receipt.problems:
        failures.add(name, cause)
    for name, note in receipt.notes:
        say(f"{name}: {note}")


def options_of(
    sheet: Path | None,
    style: str | None,
    writer: str | None,
    encoding: str | None,
    columns: list[str] | None,
) -> "Options":
    from calliindex.services.intake.delivery import Options
    from calliindex.sources.sheets.headings import parse_columns

    file = str(sheet.expanduser().resolve()) if sheet else None
    return Options(file, style, writer, encoding, columns=parse_columns(columns or ()) or None)


def deliver(
    deliveries: list[tuple[list[str], "Options"]],
    wait: bool,
    as_json: bool,
    conclude: Callable[["Context"], Mapping[str, object]] = lambda _: {},
) -> None:
    """`conclude` runs after the jobs, and what it returns is added to the JSON summary."""
    from calliindex.jobs.dispatch import Dispatcher
    from calliindex.services.context import open_context
    from calliindex.services.intake.delivery import Receipt
    from calliindex.services.intake.walk import take_in

    with open_context() as context:
        dispatcher = Dispatcher(context)
        receipt = Receipt()
        for sources, options in deliveries:
            receipt.include(take_in(context, sources, options))
        later_failures = dispatcher.run(wait, receipt.is_bulk)
        report(context, receipt, later_failures, as_json, conclude(context))


def reindex(wait: Wait = False) -> None:
    """Bring the filter, the index and stale predictions up to the labels and settings."""
    from calliindex.services.admin.maintenance import request_reindex

    with updating(wait) as context:
        request_reindex(context)


@contextmanager
def updating(wait: bool, is_bulk: bool = True) -> Iterator["Context"]:
    """Let the caller change the library, then have the jobs that follow from it done."""
    from calliindex.jobs.dispatch import Dispatcher
    from calliindex.services.context import open_context

    with open_context() as context, Failures() as failures:
        dispatcher = Dispatcher(context)
        yield context
        for job in dispatcher.run(wait, is_bulk):
            failures.add(job.name, job.reason)


def report(
    context: "Context",
    receipt: "Receipt",
    later_failures: list["JobRecord"],
    as_json: bool,
    more: Mapping[str, object] | None = None,
) -> None:
    """Name each failure with its cause, then count the files by outcome."""
    from calliindex.services.admin.jobs import jobs_of

    counts: Counter[str] = Counter()
    with Failures(as_json) as failures:
        _report_sources(receipt, failures)
        for job in jobs_of(context, receipt):
            counts[job.state] += 1
            if job.state == JobState.FAILED:
                failures.add(job.name, job.reason)
            elif job.reason and (job.state == JobState.DONE or f"{ALREADY_STORED};" in job.reason):
                say(f"{job.uri}: {job.reason}")
        for job in later_failures:
            failures.add(job.name, job.reason)
        summary = {
            "done": counts[JobState.DONE],
            "skipped": counts[JobState.SKIPPED],
            "failed": counts[JobState.FAILED],
            "queued": counts[JobState.PENDING] + counts[JobState.RUNNING],
            "unchanged": receipt.unchanged,
            "waiting": receipt.waiting,
        }
        if as_json:
            print_json({**summary, **(more or {})})
        else:
            print_line(", ".join(f"{n} {word}" for word, n in summary.items() if n) or "no files")
