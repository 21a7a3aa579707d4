"""`calliindex label`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.enqueue import updating
from calliindex.cli.output import AsJson, Failures, Wait, print_line, print_records, say
from calliindex.errors import BadInputError

if TYPE_CHECKING:
    from calliindex.services.context import Context

app = typer.Typer(help="See and change the styles of images in the library.", no_args_is_help=True)

Images = Annotated[
    list[str], typer.Argument(help="Each a file, a path within a source, or the start of a hash.")
]


@app.command("list")
def list_(
    style: Annotated[str | None, typer.Option(help="Only images of this style.")] = None,
    as_json: AsJson = False,
) -> None:
    """List images with their label, or else their predicted style."""
    from calliindex.services.annotations import labels, styles
    from calliindex.services.context import open_context

    with open_context() as context:
        listing = labels.list_images(context, styles.require(context, style) if style else None)
        print_records(
            listing, ("image", "path", "style", "predicted", "confidence", "mixed"), as_json
        )


@app.command()
def works(as_json: AsJson = False) -> None:
    """List each work with the style of most of its characters."""
    from calliindex.services.catalogue.works import list_works
    from calliindex.services.context import open_context

    with open_context() as context:
        print_records(
            list_works(context), ("work", "style", "share", "characters", "date"), as_json
        )


@app.command()
def review(
    top: Annotated[int, typer.Option(min=1, max=100_000, help="How many of each.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the labels that look wrong, then the predictions most worth checking."""
    from calliindex.services.annotations.review import doubtful_predictions, suspect_labels
    from calliindex.services.context import open_context

    with open_context() as context:
        doubts = suspect_labels(context, top) + doubtful_predictions(context, top)
    print_records(doubts, ("image", "path", "label", "predicted", "confidence", "reason"), as_json)


@app.command("set")
def set_(
    images: Images,
    style: Annotated[str, typer.Argument(help="The style to give them.")],
    wait: Wait = False,
) -> None:
    """Label or relabel images."""
    from calliindex.services.annotations import labels, styles

    with _changing(images, wait) as (context, ids):
        labels.set_style(context, ids, styles.require(context, style))


@app.command()
def remove(
    images: Images,
    delete_images: Annotated[
        bool, typer.Option("--delete-images", help="Delete the stored images too.")
    ] = False,
    wait: Wait = False,
) -> None:
    """Take images' styles away, so that they stop voting and are classified instead."""
    from calliindex.services.admin.removal import remove_images
    from calliindex.services.annotations import labels

    with _changing(images, wait, is_bulk=delete_images) as (context, ids):
        if delete_images:
            remove_images(context, ids)
        else:
            labels.set_style(context, ids, None)


@app.command()
def history(
    image: Annotated[str | None, typer.Argument(help="Only this image's changes.")] = None,
    top: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List what people have changed, newest first."""
    from calliindex.services.annotations.corrections import list_changes
    from calliindex.services.annotations.labels import find_image
    from calliindex.services.context import open_context

    with open_context() as context, Failures(as_json) as failures:
        try:
            changes = list_changes(context, top, find_image(context, image) if image else None)
        except BadInputError as error:
            failures.add(str(image), error)
        else:
            print_records(
                changes, ("id", "made", "path", "old", "new", "state", "field", "target"), as_json
            )


@app.command()
def undo(
    changes: Annotated[
        list[int], typer.Argument(min=1, max=2**31 - 1, help="Ids from `label history`.")
    ],
    wait: Wait = False,
) -> None:
    """Take changes back, unless what they changed has changed again since."""
    from calliindex.services.annotations import corrections

    with Failures() as failures, updating(wait, is_bulk=False) as context:
        for change in sorted(set(changes), reverse=True):
            try:
                corrections.undo(context, change)
                say(f"Undid change {change}")
            except corrections.ConflictError as error:
                failures.add(f"change {change}", error)


@app.command()
def declare(
    names: Annotated[list[str] | None, typer.Argument(help="Styles such as 'oracle bone'.")] = None,
) -> None:
    """Declare further styles, and list all that are known."""
    from calliindex.services.annotations import styles
    from calliindex.services.context import open_context

    with open_context() as context:
        for style in styles.declare(context, names or []).styles:
            print_line(style)


@contextmanager
def _changing(
    names: list[str], wait: bool, is_bulk: bool = False
) -> Iterator[tuple["Context", list[int]]]:
    """Find the images, let the caller change them, then have the library follow."""
    from calliindex.services.annotations.labels import find_image
    from calliindex.store.queue import INTERACTIVE_UP_TO

    with (
        Failures() as failures,
        updating(wait, is_bulk or len(names) > INTERACTIVE_UP_TO) as context,
    ):
        ids = []
        for name in names:
            try:
                ids.append(find_image(context, name))
            except BadInputError as error:
                failures.add(name, error)
        yield context, ids
