"""`calliindex query writer`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.enqueue import EncodingOption
from calliindex.cli.inputs import Characters, LayoutOption, expand
from calliindex.cli.output import (
    AsJson,
    Failures,
    print_json,
    print_line,
    say,
)
from calliindex.errors import BadInputError, UsageError
from calliindex.vocabulary import Layout, WriterMethod

if TYPE_CHECKING:
    from calliindex.services.catalogue.report import Report, Writing
    from calliindex.settings import Settings
    from calliindex.writer.answers import Identification
    from calliindex.writer.features import Specimen

ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE", dir_okay=False, help="Write a report, as HTML."),
]


def writer(
    images: Annotated[
        list[Path] | None, typer.Argument(help="Characters or pages by one hand, or folders.")
    ] = None,
    characters: Characters = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Many cases: case, path, character.")
    ] = None,
    method: Annotated[WriterMethod, typer.Option(help="How to identify.")] = WriterMethod.AUTO,
    min_votes: Annotated[int, typer.Option(min=1, help="For `vote`: reject fewer votes.")] = 1,
    top: Annotated[int, typer.Option(min=1, help="Candidates to list.")] = 10,
    layout: LayoutOption = Layout.AUTO,
    encoding: EncodingOption = None,
    report: ReportOption = None,
    as_json: AsJson = False,
) -> None:
    """Ask which enrolled writer, if any, wrote the images."""
    from calliindex.services.catalogue.report import report_on_writing
    from calliindex.services.context import open_context
    from calliindex.services.queries.identify import open_identifier

    if bool(images) == bool(cases) or (cases and characters):
        raise UsageError("Give either images, with --characters if known, or --cases.")
    if cases and report:
        raise UsageError("A report is on one case; give its images, and not --cases.")
    with open_context() as context:
        identify, settings = open_identifier(context, method, min_votes, top), context.settings
        if cases is None:
            asked = read_writing(images or [], characters, layout, settings, as_json, method)
            _show(None, identify(asked.specimens), as_json)
            if report:
                save_report(report_on_writing(context, asked, method, min_votes), report)
            return
    with Failures(as_json) as failures:
        for case, specimens in _read_cases(cases, encoding, layout, method, settings, failures):
            _show(case, identify(specimens), as_json)


def read_writing(
    images: list[Path],
    text: str | None,
    layout: Layout,
    settings: "Settings",
    as_json: bool,
    method: WriterMethod = WriterMethod.AUTO,
) -> "Writing":
    """Exits if any image fails: an answer from the rest would pass for an answer from all."""
    from calliindex.services.catalogue.report import file_writing, joined
    from calliindex.services.queries.identify import layout_of_all
    from calliindex.sources.folder import read_file
    from calliindex.sources.labelling import shown_name

    files = list(expand(images))
    layout, parts = layout_of_all(text, len(files), layout), []
    with Failures(as_json) as failures:
        for file in files:
            try:
                data = read_file(file, settings)
                parts.append(file_writing(settings, shown_name(str(file)), data, layout, method))
            except BadInputError as error:
                failures.add(str(file), error)
    return joined(parts, text)


def save_report(report: "Report", file: Path) -> None:
    from calliindex.web.pages.rendering import report_file

    file.write_text(report_file(report), encoding="utf-8")
    say(f"Wrote {file}")


def _read_cases(
    sheet: Path,
    encoding: str | None,
    layout: Layout,
    method: WriterMethod,
    settings: "Settings",
    failures: Failures,
) -> Iterator[tuple[str, list["Specimen"]]]:
    from calliindex.services.queries.identify import read_specimens
    from calliindex.sources.folder import read_file
    from calliindex.sources.sheets.cases import group_cases
    from calliindex.sources.sheets.table import read_table

    try:
        cases = group_cases(read_table(read_file(sheet, settings), encoding), sheet.parent)
    except BadInputError as error:
        raise UsageError(f"{sheet}: {error}.") from error
    for case, samples in cases.items():
        specimens = []
        for sample in samples:
            try:
                data = read_file(sample.file, settings)
                specimens += read_specimens(data, settings, sample.characters, layout, method)
            except BadInputError as error:
                failures.add(str(sample.file), error, case=case)
                break
        else:
            yield case, specimens


def _show(case: str | None, answer: "Identification", as_json: bool) -> None:
    if as_json:
        print_json({"case": case, **asdict(answer)})
        return
    verdict = answer.writer or f"no writer named ({answer.verdict}): {answer.reason}"
    print_line(*filter(None, [case]), verdict, f"{answer.confidence:.2f}")
    if case is None:
        for rank, candidate in enumerate(answer.candidates, start=1):
            print_line(f"{rank:>3}.", candidate.writer, f"{candidate.score:.2f}")
