"""Stored writing as pictures."""

from collections.abc import Iterable

from calliindex.api.base import Base
from calliindex.api.notebook import Gallery, Item, target_of
from calliindex.errors import BadInputError, UsageError
from calliindex.services.annotations.targets import resolve_all
from calliindex.services.exports.cutouts import Crop, cut_crops


class Showing(Base):
    def crop(self, item: object) -> Crop:
        """Upright and at full resolution, from a character's id, a target, a hit or a part."""
        return self.crops([item])[0]

    def crops(self, items: Iterable[object]) -> Gallery[Crop]:
        """As `crop` for each, with each page decoded once."""
        names = []
        for item in items:
            if (name := target_of(item)) is None:
                raise UsageError(f"Only a character or a region has a crop, and not {item!r:.80}.")
            names.append(name)
        crops = cut_crops(self._context, resolve_all(self._context, names, by_path=False))
        if gone := [name for name in names if name not in crops]:
            raise BadInputError(f"{gone[0]}: it has been deleted")
        return self.show(crops[name] for name in names)

    def show(self, items: Iterable[Item]) -> Gallery[Item]:
        """The same ids, targets, hits or parts, as a list that a notebook shows in pictures."""
        return Gallery(self._context, items)
