"""`calliindex writer`."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calliindex.cli.enqueue import deliver, updating
from calliindex.cli.hands import WorkOption, compare, read_passages, show_comparison
from calliindex.cli.inputs import Characters, Images, LayoutOption, expand
from calliindex.cli.output import (
    AsJson,
    Failures,
    Wait,
    print_json,
    print_line,
    print_records,
    say,
)
from calliindex.cli.query_writer import ReportOption, read_writing, save_report
from calliindex.containers import box_text
from calliindex.errors import BadInputError, UsageError
from calliindex.vocabulary import Layout

if TYPE_CHECKING:
    from calliindex.services.context import Context
    from calliindex.services.queries.samples import Enrolment

_AMPLE = 30  # Characters.

app = typer.Typer(help="Enrol and manage known hands.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The writer's name.")]


@app.command()
def enroll(
    name: Name,
    sources: Annotated[
        list[str] | None, typer.Argument(help="Characters or pages, as for `enqueue`.")
    ] = None,
    characters: Annotated[
        str | None,
        typer.Option(help="One character for each file, one for all, or the text of a lone page."),
    ] = None,
    hand: Annotated[
        int | None, typer.Option(min=1, help="Only this group of `query hands` on the same input.")
    ] = None,
    work: WorkOption = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Add samples of a writer's hand, and say how much of it is usable."""
    from calliindex.services.annotations.writers import require_somebody
    from calliindex.services.intake.delivery import Options
    from calliindex.transcription import split_characters

    require_somebody(name)
    if hand and not characters:
        _enrol_hand(name, sources or [], work, hand, wait, as_json)
        return
    if hand or work or not sources:
        raise UsageError("Give samples; or --hand, with the images or the --work that it is of.")
    named = split_characters(characters or "")
    if len(named) <= 1 or (len(sources) == 1 and not Path(sources[0]).is_dir()):
        deliveries = [(sources, Options(writer=name, character=characters))]
    else:
        files = [str(file) for file in expand([Path(source) for source in sources])]
        if len(files) != len(named):
            raise UsageError(f"--characters names {len(named)} characters for {len(files)} files.")
        deliveries = [
            ([file], Options(writer=name, character=character))
            for file, character in zip(files, named, strict=True)
        ]
    deliver(deliveries, wait, as_json, partial(_sum_up, name, wait))


def _enrol_hand(
    name: str, files: list[str], work: str | None, hand: int, wait: bool, as_json: bool
) -> None:
    from calliindex.services.context import open_context
    from calliindex.services.intake.delivery import Options
    from calliindex.services.intake.walk import take_in
    from calliindex.services.queries.hands import name_hand

    images = list(expand([Path(file) for file in files]))
    with updating(wait=True) as context:  # Only a stored region can be labelled.
        take_in(context, [str(file) for file in images], Options())
    with Failures(as_json) as failures:
        with updating(wait, is_bulk=False) as context:
            passages = []
            for path, own in read_passages(context, images, work):
                if isinstance(own, BadInputError):  # It was in no group either.
                    failures.add(path, own)
                else:
                    passages += own
            changes = [one.change for one in name_hand(context, passages, hand, name) if one.change]
        with open_context() as context:
            summary = _sum_up(name, wait, context)
        if as_json:
            print_json({"changes": changes, **summary})
        else:
            print_line(f"{len(changes)} page(s) labelled; `calliindex writer show` lists them")


def _sum_up(name: str, wait: bool, context: "Context") -> dict[str, object]:
    from calliindex.services.annotations import writers
    from calliindex.services.queries.samples import read_enrolment
    from calliindex.sources.labelling import tidy_name

    if context.settings.broker_url and not wait:
        say("`calliindex writer show` will say how much of it is usable.")
        return {}
    with context.database.read() as session:
        if not writers.find(session, tidy_name(name)):
            return {}
    enrolment = read_enrolment(context, name)
    _remark_on(enrolment)
    flagged = [one for one in enrolment.samples if one.unlike]
    return {"enrolment": asdict(replace(enrolment, samples=flagged))}


def _remark_on(enrolment: "Enrolment") -> None:
    advice = f" Enrol {_AMPLE} or more for firm answers." if enrolment.worth < _AMPLE else ""
    say(
        f"{enrolment.writer} has {enrolment.characters:,} usable character(s), "
        f"worth {enrolment.worth:,} different ones.{advice}"
    )
    for one in (one for one in enrolment.samples if one.unlike):
        say(
            f"{one.path or one.image}, page {one.page}, box {box_text(one.box)}: unlike their "
            "other samples. If it is not theirs, clear its writer with `calliindex annotate`."
        )


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """List a writer's samples, and flag any that is unlike the others."""
    from calliindex.services.context import open_context
    from calliindex.services.queries.samples import read_enrolment

    with open_context() as context:
        enrolment = read_enrolment(context, name)
    if as_json:
        print_json(asdict(enrolment))
        return
    columns = ("path", "page", "box", "characters", "log10_likelihood_ratio", "unlike")
    print_records(enrolment.samples, columns, as_json)
    _remark_on(enrolment)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the writers, with how much of each hand is enrolled."""
    from calliindex.services.annotations.writers import list_writers
    from calliindex.services.context import open_context

    with open_context() as context:
        print_records(list_writers(context), ("writer", "images", "samples", "characters"), as_json)


@app.command()
def rename(
    name: Name, new_name: Annotated[str, typer.Argument(help="The new name.")], wait: Wait = False
) -> None:
    """Change a writer's name."""
    from calliindex.services.annotations import writers

    with updating(wait) as context:
        writers.rename(context, name, new_name)


@app.command()
def alias(
    name: Name,
    others: Annotated[list[str], typer.Argument(help="Other names, such as a romanisation.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these names away.")] = False,
) -> None:
    """Let sheets and queries call a writer by other names too."""
    from calliindex.services.annotations import writers
    from calliindex.services.context import open_context

    with open_context() as context:
        writers.set_other_names(context, name, *(((), others) if remove else (others, ())))


@app.command()
def merge(
    names: Annotated[list[str], typer.Argument(help="The writers whose samples move.")],
    into: Annotated[str, typer.Argument(help="The writer who receives them.")],
    wait: Wait = False,
) -> None:
    """Join writers who are one person."""
    from calliindex.services.annotations import writers

    with updating(wait) as context:
        writers.merge(context, names, into)


@app.command()
def remove(name: Name, wait: Wait = False) -> None:
    """Delete a writer's stored images and everything derived from them."""
    from calliindex.services.admin.removal import remove_writer

    with updating(wait) as context:
        removal = remove_writer(context, name)
        say(f"Deleted {removal.deleted} image(s).")
        for one in removal.kept:
            say(f"Kept {one.path or ''} ({one.image:.12}), of which they wrote only a part.")


@app.command()
def verify(
    name: Name,
    images: Images,
    characters: Characters = None,
    layout: LayoutOption = Layout.AUTO,
    report: ReportOption = None,
    as_json: AsJson = False,
) -> None:
    """Weigh whether this writer wrote the images, as a likelihood ratio."""
    from calliindex.services.context import open_context
    from calliindex.services.queries import identify

    with open_context() as context:
        asked = read_writing(images, characters, layout, context.settings, as_json)
        answer = identify.verify(context, asked.specimens, name)
        show_comparison(answer, answer.writer, "another writer", as_json)
        if report:
            from calliindex.services.catalogue.report import report_on_writing

            save_report(report_on_writing(context, asked, writer=name), report)


app.command()(compare)
