"""The `calliindex` command. Commands import what is heavy when they run, so help is instant."""

import io
import signal
import sys
from typing import Annotated

import typer

from calliindex.cli import (
    annotate,
    annotate_import,
    benchmark,
    check,
    db,
    demo,
    enqueue,
    export,
    jobs,
    label,
    query,
    serve,
    servers,
    source,
    status,
    writer,
)
from calliindex.cli.output import say
from calliindex.errors import UsageError, explain, is_explainable

app = typer.Typer(
    name="calliindex",
    help="Index calligraphy and handwriting by script style and writer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"calliindex {version('calliindex')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


app.command()(demo.demo)
app.command()(enqueue.enqueue)
app.command()(status.status)
app.command()(check.check)
app.command()(export.export)
app.command()(enqueue.reindex)
app.command()(serve.serve)
app.command()(servers.worker)
app.command()(servers.beat)
app.command()(servers.health)
annotate.app.command("import")(annotate_import.import_)
app.add_typer(query.app, name="query")
app.add_typer(label.app, name="label")
app.add_typer(annotate.app, name="annotate")
app.add_typer(writer.app, name="writer")
app.add_typer(source.app, name="source")
app.add_typer(jobs.app, name="jobs")
app.add_typer(benchmark.app, name="benchmark")
app.add_typer(db.app, name="db")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Chinese.
    # As with Ctrl-C, unwinding hands any running jobs back at once.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        app()
    except Exception as error:
        if not is_explainable(error):
            raise
        say(explain(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
