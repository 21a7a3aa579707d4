"""`calliindex demo`."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.output import print_line, print_table, say
from calliindex.errors import CalliindexError, UsageError

if TYPE_CHECKING:
    from calliindex.services.context import Context
    from calliindex.services.queries.recogniser import Recogniser
    from calliindex.settings import Settings

SAMPLE = Path(__file__).parents[1] / "sample"
_PAGE = SAMPLE / "questions" / "night-mooring.jpg"
_PORT = 8000


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the catalogue on the sample, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"For --serve: {_PORT}, or with 0 any free one."),
    ] = None,
    copy: Annotated[
        Path | None, typer.Option(help="Only copy the sample's files, to a new or empty folder.")
    ] = None,
) -> None:
    """Index a small font-rendered sample in a scratch library, and classify and read unseen images.

    Your own library and servers are not used.
    """
    if copy and serve:
        raise UsageError("Give --copy or --serve, not both.")
    if port is not None and not serve:
        raise UsageError("--port is for --serve.")
    if copy:
        _copy(copy)
    elif serve:
        _serve(_PORT if port is None else port)
    else:
        _show()


def _copy(folder: Path) -> None:
    from calliindex.private import new_folder

    new_folder(folder)
    # File by file, since an installed copy's permissions may forbid writing.
    for file in filter(Path.is_file, SAMPLE.rglob("*")):
        target = folder / file.relative_to(SAMPLE)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    say(f"Copied the sample to {folder}. CREDITS.md there says what it holds.")


def _serve(port: int) -> None:
    from calliindex.web.server import listen, make_server, url_of

    with (
        _scratch_settings() as settings,
        listen("127.0.0.1", port, settings) as listener,
        _indexed(settings) as context,
    ):
        server = make_server(context)
        say(f"Serving on {url_of(listener)} until Ctrl-C. Whatever you add or change ends with it.")
        server.run([listener])


def _show() -> None:
    from calliindex.services.queries.recogniser import Recogniser

    with _scratch_settings() as settings, _indexed(settings) as context:
        recogniser = Recogniser.load(context)
        _classify_characters(recogniser)
        _read_page(recogniser)
    print_line()
    print_line("The networks were trained on most of these fonts. Real scans are much harder.")
    print_line(
        f"To open the catalogue on the sample, run: {shlex.join(own_command())} demo --serve"
    )


@contextmanager
def _scratch_settings() -> Iterator["Settings"]:
    from calliindex.settings import Settings

    with tempfile.TemporaryDirectory(prefix="calliindex-demo-") as home:
        # Built without reading the environment, which may name the user's own servers.
        yield Settings.model_construct(home=Path(home))


@contextmanager
def _indexed(settings: "Settings") -> Iterator["Context"]:
    from calliindex.jobs.dispatch import Dispatcher
    from calliindex.services.admin.jobs import list_jobs
    from calliindex.services.context import open_context
    from calliindex.services.intake.delivery import Options
    from calliindex.services.intake.walk import take_in
    from calliindex.vocabulary import JobState

    with open_context(settings) as context:
        say("Indexing the sample, pages rendered from fonts, in a scratch library.")
        receipt = take_in(context, [str(SAMPLE / "collection")], Options())
        Dispatcher(context).run(wait=True)
        failed = [(job.name, job.reason) for job in list_jobs(context, JobState.FAILED)]
        if faults := [*receipt.problems, *failed]:
            name, cause = faults[0]
            raise CalliindexError(f"The sample could not be indexed. {name}: {cause}")
        yield context


def _classify_characters(recogniser: "Recogniser") -> None:
    rows = []
    for file in sorted((SAMPLE / "unseen").glob("*.png")):
        answer = recogniser.answer(file.read_bytes())
        rows.append(
            {
                "image": file.name,
                "true style": file.stem.rpartition("-")[0],
                "answer": answer.style,
                "confidence": answer.confidence,
            }
        )
    labelled = len(recogniser.examples.index) if recogniser.examples else 0
    print_table(f"Unseen characters against {labelled} labelled ones", rows)
    right = sum(row["answer"] == row["true style"] for row in rows)
    print_line(f"{right} of {len(rows)} right.")
    print_line()


def _read_page(recogniser: "Recogniser") -> None:
    from calliindex.services.queries.text import read_pages

    pages = recogniser.describe(_PAGE.read_bytes())
    print_table(
        f"An unseen page, {_PAGE.name}, cut and styled",
        [
            {
                "region": region.role,
                "characters": region.characters or None,
                "style": region.style,
                "confidence": region.confidence if region.style else None,
            }
            for region in recogniser.answer_pages(pages).regions
        ],
    )
    truth = (SAMPLE / "texts" / f"{_PAGE.stem}.txt").read_text(encoding="utf-8").split()
    print_reading(truth, read_pages(pages).text.split())


def print_reading(truth: list[str], read: list[str]) -> None:
    """Line beside line. A character counts only in its order and in the very form of the text."""
    from difflib import SequenceMatcher

    lines = zip_longest(truth, read)
    print_table("Its main text", [{"true text": true, "as read": found} for true, found in lines])
    whole, found = "".join(truth), "".join(read)
    right = sum(run.size for run in SequenceMatcher(None, whole, found).get_matching_blocks())
    print_line(
        f"{right} of {len(whole)} characters read rightly, and {len(found) - right} wrongly."
    )


def own_command() -> list[str]:
    """This command as a shell would find it. After `ops/demo` it is not on the PATH."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py":
        return [sys.executable, "-m", "calliindex"]
    found = shutil.which(started.name)
    is_on_path = found and Path(found).resolve() == started.resolve()
    return [started.name if is_on_path else str(started.resolve())]
