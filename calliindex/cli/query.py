"""`calliindex query`."""

from dataclasses import asdict
from typing import Annotated

import typer

from calliindex.cli import query_writer
from calliindex.cli.inputs import Images, expand
from calliindex.cli.output import AsJson, Failures, print_json, print_line, say
from calliindex.errors import BadInputError
from calliindex.vocabulary import NO_WRITING, StyleMethod

app = typer.Typer(help="Ask about images. Queries store nothing.", no_args_is_help=True)
app.command()(query_writer.writer)


@app.command()
def style(
    images: Images,
    method: Annotated[StyleMethod, typer.Option(help="How to recognise.")] = StyleMethod.AUTO,
    as_json: AsJson = False,
) -> None:
    """Name the script style of each image."""
    from calliindex.services.context import open_context
    from calliindex.services.recogniser import Recogniser
    from calliindex.sources.folder import read_file

    with open_context() as context:
        recogniser = Recogniser.load(context, method)
    if recogniser.version.filter_k != context.settings.filter_k:
        say("The library was filtered with another CALLIINDEX_FILTER_K; run `calliindex reindex`.")
    with Failures(as_json) as failures:
        for file in expand(images):
            try:
                answer = recogniser.answer(read_file(file, context.settings))
            except BadInputError as error:
                failures.add(str(file), error)
                continue
            if as_json:
                reason = None if answer.style else NO_WRITING
                print_json({"path": str(file), **asdict(answer), "reason": reason})
            elif answer.style:
                print_line(file, answer.style, f"{answer.confidence:.2f}")
            else:
                print_line(file, NO_WRITING)
