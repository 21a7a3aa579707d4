"""`annotate`, and the history of changes."""

from collections.abc import Sequence

from calliindex.api.arguments import Input, Name, as_path, count
from calliindex.api.base import Base
from calliindex.containers import Box, box_text
from calliindex.errors import UsageError
from calliindex.services.annotations import corrections, edits, transcribing
from calliindex.services.annotations.corrections import Change
from calliindex.services.annotations.edits import Edit
from calliindex.services.annotations.imported_page import Imported
from calliindex.services.annotations.importing import import_files
from calliindex.services.annotations.transcribing import Transcribed
from calliindex.services.catalogue.sums import Part, list_parts


class Annotating(Base):
    def parts(self, image: Input, page: int | None = None) -> list[Part]:
        """An image's pages, regions and characters, each with the `target` that names it."""
        return list(list_parts(self._context, *self._targets([image], page)))

    def annotate(
        self,
        *targets: Input,
        page: int | None = None,
        box: Box | None = None,
        clear: Sequence[str] = (),
        **labels: str | None,
    ) -> Edit:
        """Set a `style`, `writer`, `text` or `role`, an image's `work` or `date`, or a `box`."""
        values = edits.values_of(clear, box=box and box_text(box), **labels)
        return self._edit(edits.annotate, self._targets(targets, page), values)

    def draw(
        self, image: Input, box: Box, *, page: int = 1, region: bool = False, **labels: str | None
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

    def import_annotations(
        self,
        *files: Name,
        image: Input | None = None,
        page: int | None = None,
        checked: bool = False,
    ) -> list[Imported]:
        """From PAGE or ALTO files, or folders of them. One that fails has an `error`."""
        paths, name = list(map(as_path, files)), None if image is None else self._name(image)
        return self._bulk_edit(
            lambda context: list(import_files(context, paths, name, page, checked))
        )

    def transcribe(
        self,
        text: str,
        image: Input | None = None,
        *,
        page: int | None = None,
        work: str | None = None,
    ) -> list[Transcribed]:
        """Put a text on the characters of an image or a work, and say where the two disagree."""
        if image is not None and work is None:
            return [self._edit(transcribing.transcribe, self._targets([image], page)[0], text)]
        if image is not None or work is None or page:
            raise UsageError("Give either an image, with its page if need be, or a work.")
        return self._edit(transcribing.transcribe_work, work, text)

    def history(self, image: Input | None = None, *, top: int = 50) -> list[Change]:
        image_id = None if image is None else self._targets([image])[0].image_id
        return corrections.list_changes(self._context, count(top), image_id)

    def undo(self, change: int) -> None:
        self._edit(corrections.undo, change)
