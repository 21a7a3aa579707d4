"""`writer`, and the questions about hands."""

import os
from collections.abc import Sequence
from functools import partial

from calliindex.api.adding import Adding
from calliindex.api.arguments import Input, choice, count, is_name
from calliindex.errors import UsageError, naming
from calliindex.services.admin.removal import WriterRemoval, remove_writer
from calliindex.services.annotations import writers
from calliindex.services.annotations.writers import WriterSummary
from calliindex.services.catalogue.report import (
    Files,
    Report,
    read_writing,
    report_on_pair,
    report_on_writer,
)
from calliindex.services.queries import hands, identify
from calliindex.services.queries.hands import HandRegion, Passage
from calliindex.services.queries.samples import Enrolment, read_enrolment
from calliindex.vocabulary import Layout, WriterMethod
from calliindex.writer.answers import Comparison, Identification, Verification
from calliindex.writer.features import Specimen


class Writers(Adding):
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
        chosen = choice(WriterMethod, method)
        identifier = identify.open_identifier(self._context, chosen, min_votes, count(top))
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
        return hands.group_hands(self._passages(images, work, choice(Layout, layout)))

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

    def report(
        self,
        *images: Input,
        writer: str | None = None,
        against: Sequence[Input] = (),
        characters: str | None = None,
        method: str = "auto",
        min_votes: int = 1,
        layout: str = "auto",
    ) -> Report:
        """The evidence on who wrote the images, or on whether a `writer` did.

        With `against`, it is on whether one hand wrote those images too.
        """
        if not images or (against and (writer or characters)):
            raise UsageError("Give some images; and with `against`, no `writer` or `characters`.")
        context, files, cutting = self._context, self._files(images), choice(Layout, layout)
        if against:
            sides = files, self._files(against)
            return report_on_pair(*(read_writing(context.settings, one, cutting) for one in sides))
        chosen = choice(WriterMethod, method)
        return report_on_writer(context, files, characters, chosen, cutting, min_votes, writer)

    def writers(self) -> list[WriterSummary]:
        """With how much of each hand is enrolled."""
        return writers.list_writers(self._context)

    def alias(self, writer: str, *other_names: str, remove: bool = False) -> None:
        """Let sheets and queries call a writer by these names too, or no longer."""
        added, removed = ((), other_names) if remove else (other_names, ())
        writers.set_other_names(self._context, writer, added, removed)

    def rename_writer(self, writer: str, new_name: str) -> None:
        self._bulk_edit(writers.rename, writer, new_name)

    def merge_writers(self, *names: str, into: str) -> None:
        """Join writers who are one person. Their names become that one's other names."""
        self._bulk_edit(writers.merge, names, into)

    def remove_writer(self, writer: str) -> WriterRemoval:
        """Delete a writer's stored images, and everything derived from them."""
        return self._bulk_edit(remove_writer, writer)

    def _specimens(
        self,
        images: Sequence[Input],
        characters: str | None,
        layout: str,
        method: WriterMethod = WriterMethod.AUTO,
    ) -> list[Specimen]:
        if not images:
            raise UsageError("Give at least one image.")
        cutting = identify.layout_of_all(characters, len(images), choice(Layout, layout))
        settings, specimens = self._context.settings, []
        for number, image in enumerate(images, start=1):
            with naming(f"image {number}"):
                specimens += identify.read_specimens(
                    self._read(image), settings, None, cutting, method
                )
        return identify.name_all(specimens, characters)

    def _passages(self, images: Sequence[Input], work: str | None, layout: Layout) -> list[Passage]:
        files = [(_title(at, one), partial(self._read, one)) for at, one in enumerate(images, 1)]
        return hands.gather_all(self._context, work, files, layout)

    def _files(self, images: Sequence[Input]) -> Files:
        files = []
        for number, image in enumerate(images, start=1):
            with naming(name := _title(number, image)):
                files.append((name, self._read(image)))
        return files


def _title(number: int, image: Input) -> str:
    return os.fspath(image) if is_name(image) else f"image {number}"
