"""`calliindex annotate transcribe`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.enqueue import updating
from calliindex.cli.output import AsJson, Wait, print_json, print_line
from calliindex.errors import UsageError, naming

if TYPE_CHECKING:
    from calliindex.services.annotations.transcribing import Transcribed


def transcribe(
    image: Annotated[str | None, typer.Argument(help="An image, or region:ID.")] = None,
    work: Annotated[str | None, typer.Option(help="All of a work's images, in order.")] = None,
    page: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="Only this page of the image.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="What it says.")] = None,
    file: Annotated[Path | None, typer.Option(help="A plain text file that holds that.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's, such as big5.")] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Put a text on the characters of an image or a work, and list where the two disagree."""
    from calliindex.services.annotations import transcribing
    from calliindex.services.annotations.targets import resolve_all
    from calliindex.sources.encodings import decode_text
    from calliindex.sources.folder import read_file

    if (image is None) == (work is None) or (work is not None and page):
        raise UsageError("Give either an image, with --page if need be, or --work.")
    if (text is None) == (file is None):
        raise UsageError("Give either --text or --file.")
    with updating(wait, is_bulk=False) as context:
        if file:
            with naming(str(file)):
                text = decode_text(read_file(file, context.settings), encoding)
        if image is None:
            results = transcribing.transcribe_work(context, str(work), str(text))
        else:
            (target,) = resolve_all(context, [image], page)
            results = [transcribing.transcribe(context, target, str(text))]
        for one in results:
            if as_json:
                print_json(asdict(one))
            else:
                _show(one)


def _show(result: "Transcribed") -> None:
    print_line(
        result.path or result.image,
        f"change {result.change}" if result.change else "unchanged",
        "to be placed once it is cut; repeat this to see how it fits"
        if result.is_waiting
        else f"{result.placed} of {result.characters} characters placed",
    )
    for one in result.disagreements:
        print_line(f"  page {one.page}, character {one.position}", one.kind, str(one))
