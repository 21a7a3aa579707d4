"""`calliindex annotate`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.enqueue import updating
from calliindex.cli.output import AsJson, Wait, print_json, print_line, print_records, say
from calliindex.cli.transcribe import transcribe

if TYPE_CHECKING:
    from calliindex.services.annotations.edits import Edit
    from calliindex.services.annotations.targets import Target
    from calliindex.services.context import Context

app = typer.Typer(
    help="Mend boxes, and label characters, regions, pages and images. `label undo` takes it back.",
    no_args_is_help=True,
)

Image = Annotated[
    str, typer.Argument(help="A file, a path within a source, or the start of a hash.")
]
Parts = Annotated[list[str], typer.Argument(help="Each character:ID or region:ID, of one page.")]
PageNumber = Annotated[
    int | None, typer.Option("--page", min=1, max=2**31 - 1, help="A page of the image.")
]
Style = Annotated[str | None, typer.Option(help="Its script style.")]
Writer = Annotated[str | None, typer.Option(help="Who wrote it.")]
Text = Annotated[str | None, typer.Option(help="What it says.")]
Role = Annotated[str | None, typer.Option(help="main, colophon, note, caption or stamp.")]


@app.command("list")
def list_(image: Image, page: PageNumber = None, as_json: AsJson = False) -> None:
    """List an image's pages, regions and characters, with their ids."""
    from calliindex.services.annotations.targets import resolve_all
    from calliindex.services.catalogue.sums import list_parts
    from calliindex.services.context import open_context

    with open_context() as context:
        parts = list_parts(context, *resolve_all(context, [image], page))
        columns = ("target", "page", "box", "role", "text", "style", "predicted", "writer")
        print_records(parts, columns, as_json)


@app.command("set")
def set_(
    targets: Annotated[
        list[str], typer.Argument(help="An image, or character:ID or region:ID of one page.")
    ],
    page: PageNumber = None,
    style: Style = None,
    writer: Writer = None,
    text: Text = None,
    role: Role = None,
    box: Annotated[str | None, typer.Option(help="Move it to X,Y,WIDTH,HEIGHT.")] = None,
    work: Annotated[str | None, typer.Option(help="The work that an image is from.")] = None,
    date: Annotated[str | None, typer.Option(help="An image's date or dynasty.")] = None,
    clear: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Say that it has none.")
    ] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Label something, or move its box."""
    from calliindex.services.annotations import edits

    given = {"style": style, "writer": writer, "text": text, "role": role, "box": box}
    values = edits.values_of(clear or (), **given, work=work, date=date)
    with _editing(targets, page, wait) as (context, found):
        _show(edits.annotate(context, found, values), as_json)


app.command()(transcribe)


@app.command()
def add(
    image: Image,
    box: Annotated[str, typer.Argument(help="X,Y,WIDTH,HEIGHT in pixels.")],
    page: PageNumber = 1,
    region: Annotated[
        bool, typer.Option("--region", help="A region in place of a character.")
    ] = False,
    style: Style = None,
    writer: Writer = None,
    text: Text = None,
    role: Role = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Draw a character that was missed, or a region around some."""
    from calliindex.services.annotations import edits
    from calliindex.services.annotations.targets import read_box

    values = edits.values_of(style=style, writer=writer, text=text, role=role)
    with _editing([image], page, wait) as (context, (target,)):
        _show(edits.add(context, target, read_box(box), values, region), as_json)


@app.command()
def delete(targets: Parts, wait: Wait = False, as_json: AsJson = False) -> None:
    """Delete boxes. No later indexing brings them back."""
    from calliindex.services.annotations import edits

    with _editing(targets, None, wait) as (context, found):
        _show(edits.delete(context, found), as_json)


@app.command()
def split(
    target: Annotated[str, typer.Argument(help="character:ID or region:ID.")],
    boxes: Annotated[list[str] | None, typer.Argument(help="Its parts; halves if none.")] = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Split a box. The first part keeps its id."""
    from calliindex.services.annotations import edits
    from calliindex.services.annotations.targets import read_box

    with _editing([target], None, wait) as (context, (found,)):
        _show(edits.split(context, found, [read_box(box) for box in boxes or ()]), as_json)


@app.command()
def merge(targets: Parts, wait: Wait = False, as_json: AsJson = False) -> None:
    """Join boxes. The first keeps its id and its labels."""
    from calliindex.services.annotations import edits

    with _editing(targets, None, wait) as (context, found):
        _show(edits.merge(context, found), as_json)


@contextmanager
def _editing(
    names: Sequence[str], page: int | None, wait: bool
) -> Iterator[tuple["Context", list["Target"]]]:
    """Afterwards, says where the edit has set a text and its page at odds."""
    from calliindex.services.annotations.targets import resolve_all
    from calliindex.services.annotations.transcribing import misfits

    with updating(wait, is_bulk=False) as context:
        targets = resolve_all(context, names, page)
        before = misfits(context, targets[0])
        yield context, targets
        for number, misfit in sorted(misfits(context, targets[0]).items() - before.items()):
            say(f"page {number}: {misfit}")


def _show(edit: "Edit", as_json: bool) -> None:
    if as_json:
        print_json(vars(edit))
    else:
        print_line(f"change {edit.change}" if edit.change else "unchanged", *edit.targets)
