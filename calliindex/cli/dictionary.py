"""`calliindex query character`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from calliindex.cli.output import AsJson, Failures, print_json, print_line, say
from calliindex.containers import box_text
from calliindex.errors import BadInputError, UsageError


def character(
    text: Annotated[str | None, typer.Argument(help="A character or a phrase.")] = None,
    image: Annotated[
        Path | None, typer.Option(help="A picture of one character, in place of the text.")
    ] = None,
    style: Annotated[str | None, typer.Option(help="Only this style.")] = None,
    writer: Annotated[str | None, typer.Option(help="Only this writer.")] = None,
    work: Annotated[str | None, typer.Option(help="Only this work.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Hits to list; all by default.")] = None,
    skip: Annotated[int, typer.Option(min=0, help="Hits to pass over first.")] = 0,
    crops: Annotated[
        Path | None, typer.Option(help="A new folder for the crops and a contact sheet.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find every instance of a character or a phrase, in any of its forms."""
    from calliindex.services.context import open_context
    from calliindex.services.pipeline.backlog import count_outdated
    from calliindex.services.queries.dictionary.instances import named_filters
    from calliindex.services.queries.dictionary.search import find_picture, find_text
    from calliindex.sources.folder import read_file

    if (text is None) == (image is None):
        raise UsageError("Give either a text or --image.")
    with open_context() as context, Failures(as_json) as failures:
        asked = named_filters(context, style, writer, work), top, skip
        try:
            if image:
                hits = find_picture(context, read_file(image, context.settings), *asked)
            else:
                hits = find_text(context, text or "", *asked)
        except BadInputError as error:
            failures.add(str(image or text), error)
            return
        if crops and hits:
            from calliindex.services.exports.hits import write_crops

            write_crops(context, hits, crops)
            say(f"Wrote the crops and a contact sheet to {crops}")
        with context.database.read() as session:
            if unread := count_outdated(session, context.settings):
                say(
                    f"{unread:,} of the library's pages have yet to be read by this version; "
                    "`calliindex reindex --wait` finishes the work."
                )
    if not hits:
        say("Nothing was found.")
    elif not as_json:
        print_line("text", "origin", "confidence", "style", "writer", "work", "path", "page", "box")
    for hit in hits:
        if as_json:
            print_json(asdict(hit))
        else:
            about = hit.text, hit.origin, hit.confidence, hit.style, hit.writer, hit.work
            print_line(*about, hit.path or hit.image, hit.page, box_text(hit.box))
