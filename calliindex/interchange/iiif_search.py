"""The IIIF Content Search API 2, over the characters of one manifest."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from calliindex.errors import UsageError
from calliindex.interchange.iiif_presentation import MOTIVATION, Document, Glyph, Publisher
from calliindex.text.variants import fold
from calliindex.transcription import split_characters
from calliindex.vocabulary import Role

CONTEXT = "http://iiif.io/api/search/2/context.json"
MATCHES_A_PAGE = 100

_LONGEST_QUERY = 200
_AROUND = 10
_HONOURED = ("q", "motivation", "page")


class Match(NamedTuple):
    run: Sequence[Glyph]
    start: int
    stop: int

    @property
    def glyphs(self) -> Sequence[Glyph]:
        return self.run[self.start : self.stop]


def find(glyphs: Iterable[Glyph], query: str) -> list[Match]:
    """Where any of the query's phrases is written. An empty query matches every character."""
    if len(query) > _LONGEST_QUERY:
        raise UsageError(f"Search for at most {_LONGEST_QUERY} characters.")
    phrases = set(map(_pattern, query.split())) - {""}
    matches = []
    for run in _runs(glyphs):
        spans = _spans(run, phrases) if query.strip() else ((n, n + 1) for n in range(len(run)))
        matches += [Match(run, *span) for span in sorted(set(spans))]
    return matches


def _pattern(phrase: str) -> str:
    """Punctuation is dropped, and a mark for an unknown character stands for any."""
    return "".join(re.escape(fold(one)) if one else "." for one in split_characters(phrase))


def _runs(glyphs: Iterable[Glyph]) -> list[list[Glyph]]:
    """The main text runs on through pages, and past any note. Each other region stands alone."""
    runs: dict[object, list[Glyph]] = {None: []}
    for one in glyphs:
        key = None if one.role == Role.MAIN else (one.page, one.region, one.role)
        runs.setdefault(key, []).append(one)
    return list(runs.values())


def _spans(run: Sequence[Glyph], phrases: Iterable[str]) -> Iterator[tuple[int, int]]:
    keys = [fold(one.written) for one in run]
    text, owners = "".join(keys), [place for place, key in enumerate(keys) for _ in key]
    for phrase in phrases:
        for found in re.finditer(f"(?=({phrase}))", text):
            yield owners[found.start()], owners[found.end(1) - 1] + 1


def answer(
    publisher: Publisher,
    path: str,
    glyphs: Iterable[Glyph],
    parameters: Mapping[str, str],
    service: str = "search",
) -> Document:
    """One page of the results in the manifest at `path`."""
    asked = {name: parameters.get(name, "") for name in ("q", "motivation")}
    matches = find(glyphs, asked["q"])
    if MOTIVATION not in (asked["motivation"].split() or [MOTIVATION]):
        matches = []
    last, page = max(1, math.ceil(len(matches) / MATCHES_A_PAGE)), parameters.get("page") or "1"
    if not re.fullmatch("[0-9]{1,9}", page) or not 1 <= (number := int(page)) <= last:
        raise UsageError(f"Give the page as a number from 1 to {last}.")

    def address(**more: int) -> str:
        query = urlencode({name: value for name, value in {**asked, **more}.items() if value})
        return f"{publisher.url(path, service)}?{query}"

    def link(page: int) -> Document:
        return {"id": address(page=page), "type": "AnnotationPage"}

    start = (number - 1) * MATCHES_A_PAGE
    shown = matches[start : start + MATCHES_A_PAGE]
    paging = {
        "partOf": {
            "id": address(),
            "type": "AnnotationCollection",
            "total": len(_glyphs_in(matches)),
            "first": link(1),
            "last": link(last),
        },
        "startIndex": len(_glyphs_in(matches[:start])),
        **({"prev": link(number - 1)} if number > 1 else {}),
        **({"next": link(number + 1)} if number < last else {}),
    }
    ignored = [name for name in parameters if name not in _HONOURED]
    hits = [_hit(publisher, match) for match in shown]
    return {
        "@context": CONTEXT,
        "id": address(page=number) if last > 1 else address(),
        "type": "AnnotationPage",
        **(paging if last > 1 else {}),
        **({"ignored": ignored} if ignored else {}),
        "items": list(map(publisher.annotation, _glyphs_in(shown))),
        "annotations": [{"type": "AnnotationPage", "items": hits}],
    }


def _glyphs_in(matches: Iterable[Match]) -> list[Glyph]:
    return list(dict.fromkeys(one for match in matches for one in match.glyphs))


def _hit(publisher: Publisher, match: Match) -> Document:
    """It ties a phrase's characters together, and gives the text around them."""
    run, start, stop = match
    quotes = [{"type": "TextQuoteSelector", "exact": one.written} for one in match.glyphs]
    quotes[0]["prefix"] = _written(run[max(0, start - _AROUND) : start])
    quotes[-1]["suffix"] = _written(run[stop : stop + _AROUND])
    targets = [
        {"type": "SpecificResource", "source": publisher.annotation_id(one), "selector": [quote]}
        for one, quote in zip(match.glyphs, quotes, strict=True)
    ]
    return {
        "id": f"{publisher.annotation_id(run[start])}/matches/{len(targets)}",
        "type": "Annotation",
        "motivation": "highlighting" if len(targets) > 1 else "contextualizing",
        "target": targets if len(targets) > 1 else targets[0],
    }


def _written(glyphs: Iterable[Glyph]) -> str:
    return "".join(one.written for one in glyphs)
