"""`calliindex query`."""

from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calliindex.cli import dictionary, hands, query_text, query_writer
from calliindex.cli.inputs import Images, LayoutOption, expand
from calliindex.cli.output import (
    AsJson,
    Failures,
    plain,
    print_json,
    print_line,
    print_records,
    say,
)
from calliindex.containers import box_text
from calliindex.errors import BadInputError, within_memory
from calliindex.vocabulary import ALL_TOGETHER, NO_WRITING, Layout, Level, Role, StyleMethod

if TYPE_CHECKING:
    from PIL.Image import Image

    from calliindex.services.queries.recogniser import StyleAnswer

app = typer.Typer(help="Ask about images. Queries store nothing.", no_args_is_help=True)


@app.command()
def style(
    images: Images,
    method: Annotated[StyleMethod, typer.Option(help="How to recognise.")] = StyleMethod.AUTO,
    layout: LayoutOption = Layout.AUTO,
    together: Annotated[
        bool, typer.Option("--together", help="End with one answer for all, as one work.")
    ] = False,
    parts: Annotated[
        bool, typer.Option("--parts", help="Add a line for each page, region and character.")
    ] = False,
    annotate: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="A folder for copies with boxes and styles."),
    ] = None,
    explain: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="A folder for pictures of the evidence."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name the script style of each character or page."""
    from calliindex.services.context import open_context
    from calliindex.services.queries.explain import annotated_pages, explanation
    from calliindex.services.queries.recogniser import Recogniser
    from calliindex.sources.folder import read_file

    with open_context() as context, Failures(as_json) as failures:
        recogniser = Recogniser.load(context, method)
        if recogniser.library and recogniser.library.version.filter_k != context.settings.filter_k:
            say("The library has another CALLIINDEX_FILTER_K; run `calliindex reindex`.")
        if recogniser.outdated:
            say(
                f"Any labels on {recogniser.outdated:,} of the library's pages have no say yet; "
                "`calliindex reindex --wait` finishes the work."
            )
        all_pages = []
        for file in expand(images):
            try:
                with within_memory():
                    data = read_file(file, context.settings)
                    pages = recogniser.describe(data, layout)
                    answer = recogniser.answer_pages(pages)
                    if annotate:
                        for picture in annotated_pages(context, data, answer):
                            _save(picture, annotate, f"{file.stem}-annotated")
                    if explain and answer.style:
                        picture = explanation(context, recogniser, data, answer, layout)
                        _save(picture, explain, f"{file.stem}-explained")
            except BadInputError as error:
                failures.add(str(file), error)
                continue
            all_pages += pages if together else []
            _show(str(file), answer, as_json, parts)
        if together:
            _show(ALL_TOGETHER, recogniser.answer_pages(all_pages), as_json, parts)


@app.command()
def work(
    title: Annotated[str, typer.Argument(help="A work in the library.")], as_json: AsJson = False
) -> None:
    """Name the style of a stored work's main text, and of each of its colophons."""
    from calliindex.services.catalogue.works import require_work
    from calliindex.services.context import open_context

    with open_context() as context:
        answer = require_work(context, title)
    if as_json:
        print_json(asdict(answer))
        return
    print_line(answer.work, *_verdict(answer), plain(answer.characters))
    for one in answer.colophons:
        print_line("", one.role, f"{one.path or one.image}, page {one.page}", *_verdict(one))


@app.command()
def similar(
    image: Annotated[Path, typer.Argument(help="A character, a page or a folder of them.")],
    top: Annotated[int, typer.Option(min=1, max=1000, help="Hits to list.")] = 10,
    level: Annotated[
        Level, typer.Option(help="What to find; `auto` is like for like.")
    ] = Level.AUTO,
    style: Annotated[str | None, typer.Option(help="Only this style.")] = None,
    writer: Annotated[str | None, typer.Option(help="Only this writer.")] = None,
    source: Annotated[str | None, typer.Option(help="Only this folder, archive or URL.")] = None,
    exclude_work: Annotated[list[str] | None, typer.Option(help="Leave this work out.")] = None,
    other_works: Annotated[
        bool, typer.Option("--other-works", help="Leave out the image itself and its work.")
    ] = False,
    layout: LayoutOption = Layout.AUTO,
    as_json: AsJson = False,
) -> None:
    """Find characters, pages or works in a like hand, whatever they say."""
    from calliindex.services.context import open_context
    from calliindex.services.queries.similar import checked_filters, similar_to_file
    from calliindex.sources.folder import read_file

    with open_context() as context, Failures(as_json) as failures:
        filters = checked_filters(context, style, writer, source, exclude_work or ())
        for file in expand([image]):
            try:
                data = read_file(file, context.settings)
                hits = similar_to_file(context, data, level, top, filters, other_works, layout)
            except BadInputError as error:
                failures.add(str(file), error)
                continue
            if hits.backlog.waiting:
                say(str(hits.backlog))
            if as_json:
                for hit in hits:
                    print_json({"query": str(file), **vars(hit)})
            else:
                if file != image:
                    print_line(f"{file}:")
                print_records(hits, ("score", "style", "work", "writer", "path", "image"), False)


app.command()(query_writer.writer)
app.command()(hands.hands)
app.command()(query_text.text)
app.command()(dictionary.character)
app.command()(dictionary.collage)


def _show(path: str, answer: "StyleAnswer", as_json: bool, with_parts: bool) -> None:
    if as_json:
        print_json({"path": path, **asdict(answer), "reason": None if answer.style else NO_WRITING})
        return
    if answer.style is None:
        print_line(path, NO_WRITING)
    else:
        colophons = dict.fromkeys(
            f"perhaps {one.style}" if one.uncertain else one.style
            for one in answer.regions
            if one.role == Role.COLOPHON and one.style
        )
        remarks = [
            f"{len(answer.characters)} characters" if len(answer.characters) > 1 else "",
            "uncertain" if answer.uncertain else "",
            f"mixed: {plain(answer.mixed)}" if answer.mixed else "",
            f"colophon: {', '.join(colophons)}" if colophons else "",
        ]
        print_line(path, answer.style, f"{answer.confidence:.2f}", *filter(None, remarks))
    if with_parts:
        _show_parts(answer)


def _show_parts(answer: "StyleAnswer") -> None:
    for page in answer.pages:
        print_line("", "page", page.page, f"turn {page.turn:g}", *_verdict(page))
    for region in answer.regions:
        about = f"{region.role}, {region.characters} characters, {region.direction}"
        print_line("", "region", region.page, box_text(region.box), about, *_verdict(region))
    for one in answer.characters + answer.captions:
        print_line("", "character", one.page, box_text(one.box), one.role, *_verdict(one))


def _verdict(answer: Any) -> list[str]:
    if answer.style is None:
        return [plain(None)]
    return [answer.style, f"{answer.confidence:.2f}", *["uncertain"] * answer.uncertain]


def _save(picture: "Image", folder: Path, stem: str) -> None:
    """Save under a free name, as pages and files of one name all come here."""
    folder.mkdir(parents=True, exist_ok=True)
    names = (f"{stem}-{number}.png" if number > 1 else f"{stem}.png" for number in count(1))
    file = next(folder / name for name in names if not (folder / name).exists())
    picture.save(file)
    say(f"Wrote {file}")
