"""`label`: whole images and their styles."""

from collections.abc import Sequence

from calliindex.api.arguments import Input, count
from calliindex.api.base import Base
from calliindex.errors import naming
from calliindex.services.admin.removal import remove_images
from calliindex.services.annotations import labels, styles
from calliindex.services.annotations.labels import Listing
from calliindex.services.annotations.review import Doubt, doubtful_predictions, suspect_labels
from calliindex.services.catalogue.works import WorkStyle, list_works
from calliindex.store.queue import INTERACTIVE_UP_TO


class Labelling(Base):
    def images(self, style: str | None = None) -> list[Listing]:
        """Each with its label, or else its predicted style."""
        context = self._context
        return list(labels.list_images(context, style and styles.require(context, style)))

    def works(self) -> list[WorkStyle]:
        """Each with the style of most of its characters."""
        return list_works(self._context)

    def review(self, top: int = 20) -> list[Doubt]:
        """The labels that look wrong, then the predictions most worth checking."""
        return suspect_labels(self._context, count(top)) + doubtful_predictions(self._context, top)

    def label(self, *images: Input, style: str) -> None:
        self._set_style(images, styles.require(self._context, style))

    def unlabel(self, *images: Input) -> None:
        """Take images' styles away, so that they stop voting and are classified instead."""
        self._set_style(images, None)

    def remove(self, *images: Input) -> None:
        """Delete stored images, and everything derived from them."""
        self._bulk_edit(remove_images, self._image_ids(images))

    def styles(self) -> list[str]:
        return list(styles.known(self._context).styles)

    def declare(self, *names: str) -> list[str]:
        """Declare further styles. Returns all that are known."""
        return list(styles.declare(self._context, names).styles)

    def _set_style(self, images: Sequence[Input], style: str | None) -> None:
        ids = self._image_ids(images)
        if len(ids) > INTERACTIVE_UP_TO:
            self._bulk_edit(labels.set_style, ids, style)
        else:
            self._edit(labels.set_style, ids, style)

    def _image_ids(self, images: Sequence[Input]) -> list[int]:
        """Never from a character's name, which must not stand for all of its image."""
        ids = []
        for name in map(self._name, images):
            with naming(name):
                ids.append(labels.find_image(self._context, name))
        return list(dict.fromkeys(ids))
