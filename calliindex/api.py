"""The library from Python, for notebooks and scripts. docs/api.md has examples."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from calliindex.containers import Box, box_text
from calliindex.errors import UsageError, naming
from calliindex.jobs.apart import run_jobs_apart
from calliindex.jobs.dispatch import Dispatcher
from calliindex.jobs.runner import run_until_idle
from calliindex.services.admin import removal
from calliindex.services.admin.jobs import JobRecord, failed_since, jobs_of
from calliindex.services.admin.status import Status, read_status
from calliindex.services.annotations import corrections, edits, writers
from calliindex.services.annotations.corrections import Change
from calliindex.services.annotations.edits import Edit
from calliindex.services.annotations.targets import Target, resolve_all
from calliindex.services.catalogue.sums import Part, list_parts
from calliindex.services.catalogue.works import WorkAnswer, require_work
from calliindex.services.context import Context
from calliindex.services.intake.delivery import Options, Receipt
from calliindex.services.intake.preview import Planned, preview
from calliindex.services.intake.uploads import Upload, take_uploads
from calliindex.services.intake.walk import take_in
from calliindex.services.queries import hands, identify
from calliindex.services.queries.hands import HandRegion, Passage
from calliindex.services.queries.recogniser import Recogniser, StyleAnswer
from calliindex.services.queries.samples import Enrolment, read_enrolment
from calliindex.services.queries.similar import Hits, checked_filters, similar_to_file
from calliindex.settings import load_settings
from calliindex.sources.folder import read_file
from calliindex.sources.sheets.headings import parse_columns
from calliindex.store import queue
from calliindex.vocabulary import JobState, Layout, Level, StyleMethod, WriterMethod
from calliindex.writer.answers import Comparison, Identification, Verification
from calliindex.writer.features import Specimen

Name = str | os.PathLike[str]
Input = Name | bytes
"""A path, or the bytes of an image file."""
Given = ParamSpec("Given")
Made = TypeVar("Made")
Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Added:
    jobs: list[JobRecord]
    """Of the files that were new or changed, or were given as bytes."""
    unchanged: int
    failures: list[tuple[str, str]]
    """The name and cause of each file, source or later job that failed. The rest is still added."""


@dataclass(frozen=True)
class Plan:
    files: list[Planned]
    problems: list[tuple[str, str]]
    """The name and cause of each source that cannot be read, and each row that matches nothing."""
    notes: list[tuple[str, str]]
    """How each sheet's columns were taken."""


class Library:
    """Its methods mirror the commands, and raise the errors in `calliindex.errors`."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None) -> Self:
        """The library that the environment names, or else the embedded one in `home`."""
        settings = load_settings()
        if home is not None:
            folder = Path(home).expanduser().absolute()
            embedded = {"home": folder, "database_url": None, "broker_url": None}
            settings = settings.model_copy(update=embedded)
        return cls(Context.connect(settings))

    def close(self) -> None:
        self._context.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(
        self,
        *sources: Input,
        labels: str | os.PathLike[str] | None = None,
        style: str | None = None,
        writer: str | None = None,
        character: str | None = None,
        work: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Added:
        """Add images' bytes, or whatever `calliindex enqueue` takes, and wait until it is done."""
        context = self._context
        names = [os.fspath(one) for one in sources if not isinstance(one, bytes)]
        uploads = [Upload(None, one) for one in sources if isinstance(one, bytes)]
        if (names and work) or (uploads and labels):
            raise UsageError("`work` is for bytes, and a sheet of `labels` is for paths.")
        options = _options(labels, style, writer, character, columns)
        dispatcher, receipt = Dispatcher(context), Receipt()
        with context.database.read() as session:
            started = queue.now(session)
        receipt.include(take_in(context, names, options))
        receipt.include(take_uploads(context, uploads, options, work))
        self._finish(dispatcher, receipt.is_bulk)
        jobs = list(jobs_of(context, receipt))
        failed = [job for job in jobs if job.state == JobState.FAILED]
        failures = [(job.name, str(job.reason)) for job in failed + failed_since(context, started)]
        return Added(jobs, receipt.unchanged, receipt.problems + failures)

    def plan(
        self,
        *sources: Name,
        labels: Name | None = None,
        style: str | None = None,
        writer: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Plan:
        """What `add` would do with these sources. Nothing is stored."""
        options = _options(labels, style, writer, None, columns)
        files, receipt = preview(self._context, [os.fspath(one) for one in sources], options)
        return Plan(files, receipt.problems, receipt.notes)

    def withdraw(self, *sources: Name, dry_run: bool = False) -> removal.Withdrawal:
        """Delete deliveries, as `source remove --delete-images` does."""
        names, dispatcher = [os.fspath(one) for one in sources], Dispatcher(self._context)
        plan = removal.plan_withdrawal(self._context, names)
        if not dry_run:
            removal.withdraw(self._context, names)
            self._finish(dispatcher)
        return plan

    def parts(self, image: Name, page: int | None = None) -> list[Part]:
        """An image's pages, regions and characters, each with the `target` that names it."""
        return list(list_parts(self._context, *self._targets([image], page)))

    def annotate(
        self,
        *targets: Name,
        page: int | None = None,
        box: Box | None = None,
        clear: Sequence[str] = (),
        **labels: str | None,
    ) -> Edit:
        """Set a `style`, `writer`, `text` or `role`, an image's `work` or `date`, or a `box`."""
        values = edits.values_of(clear, box=box and box_text(box), **labels)
        return self._edit(edits.annotate, self._targets(targets, page), values)

    def draw(
        self, image: Name, box: Box, *, page: int = 1, region: bool = False, **labels: str | None
    ) -> Edit:
        """Add a character that was missed, or a region around some."""
        (target,) = self._targets([image], page)
        return self._edit(edits.add, target, box, edits.values_of((), **labels), region)

    def erase(self, *targets: str) -> Edit:
        """Delete characters or regions of one page."""
        return self._edit(edits.delete, self._targets(targets))

    def split(self, target: str, *boxes: Box) -> Edit:
        """Into these boxes, or into halves. The first part keeps the id."""
        return self._edit(edits.split, self._targets([target])[0], boxes)

    def merge(self, *targets: str) -> Edit:
        return self._edit(edits.merge, self._targets(targets))

    def history(self, image: Name | None = None, *, top: int = 50) -> list[Change]:
        image_id = self._targets([image])[0].image_id if image else None
        return corrections.list_changes(self._context, _count(top), image_id)

    def undo(self, change: int) -> None:
        self._edit(corrections.undo, change)

    def alias(self, writer: str, *other_names: str) -> None:
        """Let sheets and queries call a writer by these names too."""
        writers.set_other_names(self._context, writer, other_names)

    def status(self) -> Status:
        return read_status(self._context)

    def style(
        self, image: Input, *more: Input, method: str = "auto", layout: str = "auto"
    ) -> StyleAnswer:
        """Name the script style of a character or a page, or of several images as one work."""
        recogniser = Recogniser.load(self._context, _choice(StyleMethod, method))
        cutting, pages = _choice(Layout, layout), []
        for number, one in enumerate((image, *more), start=1):
            with naming(f"image {number}") if more else nullcontext():
                pages += recogniser.describe(self._read(one), cutting)
        return recogniser.answer_pages(pages)

    def work(self, title: str) -> WorkAnswer:
        """The style of a stored work's main text, and of each of its colophons."""
        return require_work(self._context, title)

    def similar(
        self,
        image: Input,
        *,
        top: int = 10,
        level: str = "auto",
        style: str | None = None,
        writer: str | None = None,
        source: str | None = None,
        exclude_works: Sequence[str] = (),
        other_works: bool = False,
        layout: str = "auto",
    ) -> Hits:
        """Find characters, pages or works in a like hand, best first."""
        return similar_to_file(
            self._context,
            self._read(image),
            _choice(Level, level),
            _count(top),
            checked_filters(self._context, style, writer, source, exclude_works),
            other_works,
            _choice(Layout, layout),
        )

    def writer(
        self,
        *images: Input,
        characters: str | None = None,
        method: str = "auto",
        min_votes: int = 1,
        top: int = 10,
        layout: str = "auto",
    ) -> Identification:
        """Ask which enrolled writer, if any, wrote all the images, which say `characters`."""
        chosen = _choice(WriterMethod, method)
        identifier = identify.open_identifier(self._context, chosen, min_votes, _count(top))
        return identifier(self._specimens(images, characters, layout, chosen))

    def verify(
        self, writer: str, *images: Input, characters: str | None = None, layout: str = "auto"
    ) -> Verification:
        """Weigh whether this enrolled writer wrote all the images."""
        return identify.verify(self._context, self._specimens(images, characters, layout), writer)

    def compare(
        self, first: Input | list[Input], second: Input | list[Input], *, layout: str = "auto"
    ) -> Comparison:
        """Weigh whether one hand wrote both. Each is an image, or a list of one hand's."""
        sides = []
        for name, side in (("first", first), ("second", second)):
            with naming(f"the {name} sample"):
                sides.append(
                    self._specimens(side if isinstance(side, list) else [side], None, layout)
                )
        return identify.compare(*sides)

    def hands(
        self, *images: Input, work: str | None = None, layout: str = "auto"
    ) -> list[HandRegion]:
        """Group the pages and regions of a stored work, or of images, by hand."""
        return hands.group_hands(self._passages(images, work, _choice(Layout, layout)))

    def name_hand(
        self, writer: str, hand: int, *images: Input, work: str | None = None
    ) -> Enrolment:
        """Enrol one group of `hands`, given the same input. Images are added first."""
        if images:
            self.add(*images)
        self._edit(hands.name_hand, self._passages(images, work, Layout.AUTO), hand, writer)
        return self.enrolment(writer)

    def enrolment(self, writer: str) -> Enrolment:
        """How much of a writer's hand is usable, and which samples are unlike the others."""
        return read_enrolment(self._context, writer)

    def _specimens(
        self,
        images: Sequence[Input],
        characters: str | None,
        layout: str,
        method: WriterMethod = WriterMethod.AUTO,
    ) -> list[Specimen]:
        if not images:
            raise UsageError("Give at least one image.")
        cutting = identify.layout_of_all(characters, len(images), _choice(Layout, layout))
        settings, specimens = self._context.settings, []
        for number, image in enumerate(images, start=1):
            with naming(f"image {number}"):
                specimens += identify.read_specimens(
                    self._read(image), settings, None, cutting, method
                )
        return identify.name_all(specimens, characters)

    def _passages(self, images: Sequence[Input], work: str | None, layout: Layout) -> list[Passage]:
        if not (images or work):
            raise UsageError("Give some images, or a work.")
        passages = hands.work_passages(self._context, work) if work else []
        for number, image in enumerate(images, start=1):
            name = f"image {number}" if isinstance(image, bytes) else os.fspath(image)
            with naming(name):
                passages += hands.file_passages(self._context, name, self._read(image), layout)
        return passages

    def _targets(self, names: Sequence[Name], page: int | None = None) -> list[Target]:
        return resolve_all(self._context, [os.fspath(name) for name in names], page)

    def _edit(
        self,
        edit: Callable[Concatenate[Context, Given], Made],
        *given: Given.args,
        **named: Given.kwargs,
    ) -> Made:
        dispatcher = Dispatcher(self._context)
        made = edit(self._context, *given, **named)
        if self._context.settings.broker_url:
            dispatcher.run(wait=True, is_bulk=False)
        else:  # It leads to little work, which is not worth starting processes for.
            run_until_idle(self._context)
        return made

    def _finish(self, dispatcher: Dispatcher, is_bulk: bool = True) -> None:
        if self._context.settings.broker_url:
            dispatcher.run(wait=True, is_bulk=is_bulk)
        else:
            run_jobs_apart(self._context.settings)

    def _read(self, image: Input) -> bytes:
        if isinstance(image, bytes):
            return image
        return read_file(Path(image).expanduser(), self._context.settings)


def _options(
    labels: Name | None,
    style: str | None,
    writer: str | None,
    character: str | None,
    columns: Mapping[str, str] | None,
) -> Options:
    sheet = str(Path(labels).expanduser().resolve()) if labels else None
    chosen = parse_columns(f"{heading}={field}" for heading, field in (columns or {}).items())
    return Options(sheet, style, writer, character=character, columns=chosen or None)


def _choice(kind: type[Choice], value: str) -> Choice:
    try:
        return kind(value)
    except ValueError:
        raise UsageError(f'"{value}" is not one of {", ".join(kind)}.') from None


def _count(top: int) -> int:
    if not 1 <= top <= 1000:
        raise UsageError("`top` runs from 1 to 1000.")
    return top
