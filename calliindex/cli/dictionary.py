"""`calliindex query character` and `query collage`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from calliindex.cli.output import AsJson, Failures, print_json, print_line, print_records, say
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


def collage(
    text: Annotated[str, typer.Argument(help="A phrase or a poem.")],
    writer: Annotated[str | None, typer.Option(help="Use this writer's characters.")] = None,
    work: Annotated[str | None, typer.Option(help="Use this work's characters.")] = None,
    style: Annotated[str | None, typer.Option(help="Only this style.")] = None,
    use: Annotated[
        list[str] | None, typer.Option(help="PLACE:ID, to choose the instance for a place.")
    ] = None,
    horizontal: Annotated[
        bool, typer.Option("--horizontal", help="In rows from the left, not columns.")
    ] = False,
    length: Annotated[int | None, typer.Option(help="Characters a line.")] = None,
    output: Annotated[Path | None, typer.Option(help="A new PNG file for the picture.")] = None,
    as_json: AsJson = False,
) -> None:
    """Assemble a text from one writer's or work's characters, or list who has most of it."""
    from calliindex.services.context import open_context
    from calliindex.services.exports.collage import as_asked, collage_png
    from calliindex.services.queries.dictionary.collage import assemble, parse_uses, sources
    from calliindex.services.queries.dictionary.instances import named_filters

    if output and (output.exists() or output.suffix.lower() != ".png"):
        raise UsageError("Give --output a new file whose name ends in .png.")
    with open_context() as context:
        filters = named_filters(context, style, writer, work)
        if not (writer or work or output or use):
            columns = "kind", "name", "covered", "total", "missing"
            print_records(sources(context, text, filters.style), columns, as_json)
            return
        made = as_asked(assemble(context, text, filters, parse_uses(use or ()), horizontal, length))
        if output:
            output.write_bytes(collage_png(context, made))
            say(f"Wrote {output}")
    if not as_json:
        print_line("place", "text", "written", "origin", "confidence", "id", "path", "page")
    for one in made.places:
        if as_json:
            print_json(asdict(one))
        elif hit := one.hit:
            about = hit.text, hit.origin, hit.confidence, hit.id, hit.path or hit.image, hit.page
            print_line(one.number, one.text, *about)
        else:
            print_line(one.number, one.text, None, "gap")
