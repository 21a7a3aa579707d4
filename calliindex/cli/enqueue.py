"""Commands that queue work on the library."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.output import AsJson, Failures, Wait, print_json, print_line, say
from calliindex.vocabulary import ALREADY_STORED, JobState

if TYPE_CHECKING:
    from calliindex.services.context import Context
    from calliindex.services.intake import Options, Receipt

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
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="The sheet's text encoding, such as big5.")
]


def enqueue(
    sources: Annotated[list[str], typer.Argument(help="Files, folders or ZIP archives.")],
    labels: SheetOption = None,
    style: StyleOption = None,
    writer: WriterOption = None,
    encoding: EncodingOption = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Add scans to the library. Those without a style are classified."""
    from calliindex.services.intake import Options

    sheet = str(labels.expanduser().resolve()) if labels else None
    deliver(sources, Options(sheet, style, writer, encoding), wait, as_json)


def deliver(sources: list[str], options: "Options", wait: bool, as_json: bool) -> None:
    from calliindex.jobs.dispatch import Dispatcher
    from calliindex.services.context import open_context
    from calliindex.services.intake import take_in

    with open_context() as context:
        dispatcher = Dispatcher(context)
        receipt = take_in(context, sources, options)
        dispatcher.run(wait)
        report(context, receipt, as_json)


def reindex(wait: Wait = False) -> None:
    """Bring the filter, the index and stale predictions up to the labels and settings."""
    from calliindex.jobs.dispatch import Dispatcher
    from calliindex.services.context import open_context
    from calliindex.services.maintenance import request_reindex

    with open_context() as context:
        dispatcher = Dispatcher(context)
        request_reindex(context)
        dispatcher.run(wait)
        report_library_failures(context)


def report(context: "Context", receipt: "Receipt", as_json: bool) -> None:
    """Name each failure with its cause, then count the files by outcome."""
    from calliindex.services.accounts import jobs_of

    counts: Counter[str] = Counter()
    with Failures(as_json) as failures:
        for name, cause in receipt.problems:
            failures.add(name, cause)
        for name, note in receipt.notes:
            say(f"{name}: {note}")
        for job in jobs_of(context, receipt):
            counts[job.state] += job.path is not None
            if job.state == JobState.FAILED:
                failures.add(job.uri or f"{job.kind} job {job.id}", job.reason)
            elif job.reason and (job.state == JobState.DONE or f"{ALREADY_STORED};" in job.reason):
                say(f"{job.uri}: {job.reason}")
        summary = {
            "done": counts[JobState.DONE],
            "skipped": counts[JobState.SKIPPED],
            "failed": counts[JobState.FAILED],
            "queued": counts[JobState.PENDING] + counts[JobState.RUNNING],
            "unchanged": receipt.unchanged,
        }
        if as_json:
            print_json(summary)
        else:
            print_line(", ".join(f"{n} {word}" for word, n in summary.items() if n) or "no files")


def report_library_failures(context: "Context") -> None:
    from calliindex.services.accounts import failed_library_jobs

    with Failures() as failures:
        for job in failed_library_jobs(context):
            failures.add(f"{job.kind} job {job.id}", job.reason)
