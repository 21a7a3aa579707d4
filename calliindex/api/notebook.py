"""Lists of hits that a notebook shows as pictures."""

import base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape
from numbers import Integral
from typing import Any, TypeVar

from calliindex.errors import BadInputError
from calliindex.imaging.preview import to_jpeg
from calliindex.services.annotations.targets import resolve_all
from calliindex.services.catalogue.pictures import page_jpeg, thumbnail
from calliindex.services.context import Context
from calliindex.services.exports.cutouts import cut_crops
from calliindex.services.queries.similar import Hit, Hits
from calliindex.vocabulary import target_name

Item = TypeVar("Item")

_MOST_SHOWN = 100
_SIDE = 120
_LONGEST_LINE = 60
_CAPTION = ("text", "origin", "style", "writer", "work", "path", "score", "confidence")


class Gallery(list[Item]):
    """A list like any other. Its pictures are cut only when it is shown."""

    def __init__(self, context: Context, items: Iterable[Item]) -> None:
        list.__init__(self, items)
        self._context = context

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle leaves the library's connection behind."""
        return list, (list(self),)

    def _repr_html_(self) -> str | None:
        shown = self[:_MOST_SHOWN]
        if not shown:
            return None
        figures = "".join(map(_figure, shown, _pictures(self._context, shown)))
        rest = f"<p>and {len(self) - len(shown):,} more</p>" if len(self) > len(shown) else ""
        # The classes keep Jupyter's MathJax from typesetting a name that has dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" '
            f'style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>{rest}'
        )


class ShownHits(Gallery[Hit], Hits):
    def __init__(self, context: Context, hits: Hits) -> None:
        super().__init__(context, hits)
        self.backlog = hits.backlog

    def __reduce__(self) -> tuple[Any, ...]:
        return Hits, (list(self), self.backlog)


def target_of(item: object) -> str | None:
    """The character or region that an id, a target, a hit or a part stands for."""
    own = (getattr(item, name, None) for name in ("target", "character_id", "id"))
    for one in (item, *own):
        if isinstance(one, Integral):
            return target_name(None, int(one))
        if isinstance(one, str) and one.startswith(("character:", "region:")):
            return one
    return None


def _pictures(context: Context, items: Sequence[object]) -> list[bytes | None]:
    """JPEG files. What has left the library since it was found has none."""
    names = list(map(target_of, items))
    targets = []
    for name in filter(None, names):
        with suppress(BadInputError):
            targets += resolve_all(context, [name], by_path=False)
    crops = cut_crops(context, targets, is_full=False)
    jpegs = {name: to_jpeg(thumbnail(crop.pixels, 2 * _SIDE)) for name, crop in crops.items()}
    return [
        jpegs.get(name) if name else _page_picture(context, item)
        for name, item in zip(names, items, strict=True)
    ]


def _page_picture(context: Context, item: object) -> bytes | None:
    if isinstance(sha256 := getattr(item, "image", None), str):
        with suppress(BadInputError):
            return page_jpeg(context, sha256, getattr(item, "page", None) or 1, 2 * _SIDE)
    return None


def _figure(item: object, jpeg: bytes | None) -> str:
    values = [getattr(item, name, None) for name in _CAPTION] + [target_of(item)]
    lines = [f"{one:.2f}" if isinstance(one, float) else str(one) for one in values if one]
    caption = "<br>".join(escape(line[:_LONGEST_LINE]) for line in lines)
    picture = "no picture"
    if jpeg:
        picture = (
            f'<img alt="" style="width:{_SIDE}px;height:{_SIDE}px;object-fit:contain" '
            f'src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
        )
    return (
        f'<figure style="margin:0;width:{_SIDE}px;overflow-wrap:anywhere">{picture}'
        f"<figcaption>{caption}</figcaption></figure>"
    )
