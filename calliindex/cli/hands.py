"""Telling hands apart with nobody enrolled: `query hands` and `writer compare`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.inputs import LayoutOption, expand
from calliindex.cli.output import AsJson, Failures, print_json, print_line, say
from calliindex.cli.query_writer import ReportOption, read_writing, save_report
from calliindex.containers import box_text
from calliindex.errors import BadInputError, UsageError
from calliindex.vocabulary import Layout

if TYPE_CHECKING:
    from calliindex.services.context import Context
    from calliindex.services.queries.hands import Gathered
    from calliindex.writer.answers import Comparison

WorkOption = Annotated[str | None, typer.Option("--work", help="A work in the library.")]
Side = Annotated[Path, typer.Argument(help="An image, or a folder of images by one hand.")]


def hands(
    images: Annotated[list[Path] | None, typer.Argument(help="Pages, or folders of them.")] = None,
    work: WorkOption = None,
    layout: LayoutOption = Layout.AUTO,
    as_json: AsJson = False,
) -> None:
    """Group pages and regions by hand. Nobody need be enrolled."""
    from calliindex.services.context import open_context
    from calliindex.services.queries.hands import group_hands

    with open_context() as context:
        inputs = read_passages(context, images or [], work, layout)
    found = [one for _, own in inputs if isinstance(own, list) for one in own]
    regions = iter(group_hands(found))
    if not as_json:
        print_line("hand", "path", "page", "box", "role", "characters")
    with Failures(as_json) as failures:
        for name, own in inputs:
            if isinstance(own, BadInputError):
                failures.add(name, own)
                continue
            for _, one in zip(own, regions, strict=False):
                if as_json:
                    print_json(vars(one))
                else:
                    place = one.path or one.image, one.page, box_text(one.box)
                    print_line(one.hand, *place, one.role, one.characters)
    if not found:
        say("No writing was found.")


def read_passages(
    context: "Context", images: list[Path], work: str | None, layout: Layout = Layout.AUTO
) -> list["Gathered"]:
    from calliindex.services.queries.hands import gather
    from calliindex.sources.folder import read_file

    if not (images or work):
        raise UsageError("Give some images, or --work.")
    files = [(str(file), partial(read_file, file, context.settings)) for file in expand(images)]
    return list(gather(context, work, files, layout))


def compare(
    first: Side,
    second: Side,
    layout: LayoutOption = Layout.AUTO,
    report: ReportOption = None,
    as_json: AsJson = False,
) -> None:
    """Weigh whether one hand wrote both, as a likelihood ratio. Nobody need be enrolled."""
    from calliindex.services.catalogue.report import report_on_pair
    from calliindex.services.queries import identify
    from calliindex.settings import load_settings

    settings = load_settings()
    one, other = (read_writing([side], None, layout, settings, as_json) for side in (first, second))
    show_comparison(identify.compare(one.specimens, other.specimens), "one hand", "two", as_json)
    if report:
        save_report(report_on_pair(one, other), report)


def show_comparison(answer: "Comparison", if_same: str, if_different: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(answer))
        return
    ratio = answer.likelihood_ratio
    times = float(f"{max(ratio, 1 / ratio):.3g}")
    likelier, other = (if_same, if_different)[:: 1 if ratio >= 1 else -1]
    print_line(
        answer.verdict + (f": {answer.reason}" if answer.reason else ""),
        f"Likelihood ratio {ratio:.3g}: these samples are {times:,g} times "
        f"as likely from {likelier} as from {other}, which is {answer.support}.",
    )
