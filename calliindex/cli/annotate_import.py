"""`calliindex annotate import`."""

from pathlib import Path
from typing import Annotated

import typer

from calliindex.cli.annotate import PageNumber
from calliindex.cli.enqueue import updating
from calliindex.cli.output import AsJson, Failures, Wait, print_json, print_line, say


def import_(
    files: Annotated[list[Path], typer.Argument(help="PAGE or ALTO files, or folders of them.")],
    image: Annotated[
        str | None,
        typer.Option(help="The image of one file: a file, a path in a source, or a hash's start."),
    ] = None,
    page: PageNumber = None,
    checked: Annotated[
        bool,
        typer.Option("--checked", help="A person has checked the text that a machine read."),
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Take boxes, text and labels from PAGE XML or ALTO, as people's annotations."""
    from calliindex.services.annotations.importing import import_files

    with Failures(as_json) as failures, updating(wait) as context:
        for one in import_files(context, files, image, page, checked):
            if one.error:
                failures.add(one.path, one.error)
            elif as_json:
                print_json({key: value for key, value in vars(one).items() if key != "error"})
            else:
                change = f"change {one.change}" if one.change else "unchanged"
                print_line(one.path, change, f"{one.transcribed} character(s) transcribed")
                for count, what in (
                    (one.misfits, "line(s) have another count of characters than the page"),
                    (one.model_labelled, "character(s) read by a machine were left out"),
                    (one.unplaced, "part(s) have no place on the page and were left out"),
                ):
                    if count:
                        say(f"{one.path}: {count} {what}")
