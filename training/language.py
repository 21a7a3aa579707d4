"""Count the characters and pairs of a classical corpus. See docs/training.md."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from calliindex.text.language import FILE, Language
from calliindex.text.variants import fold

_TEXT_KEYS = ("paragraphs", "content", "para")
_PROSE_WEIGHT = 6  # The corpus is mostly verse, and calligraphy mostly prose.
_VERSE_FOLDERS = ("quantangshi", "songci")
_QUOTATION = 6  # Characters.
_PRIOR_PAIRS, _MOST_PAIRS = 3, 200_000
_HAN = re.compile("[\u3400-\u9fff]+")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.language", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="JSON files of chinese-poetry")
    parser.add_argument("--without", type=Path, required=True, help="a file of texts to keep out")
    parser.add_argument("--out", type=Path, default=Path(str(FILE)))
    options = parser.parse_args(arguments)
    banned = set(_runs(_plain(options.without.read_text(encoding="utf-8"))))
    singles: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for file in options.files:
        weight = 1 if file.parent.name in _VERSE_FOLDERS else _PROSE_WEIGHT
        for piece in _pieces(json.loads(file.read_bytes()), banned):
            singles.update(piece * weight)
            pairs.update(list(pairwise(piece)) * weight)
    np.savez_compressed(options.out, **vars(_language(singles, pairs)))


def _pieces(node: object, banned: Collection[str]) -> Iterator[str]:
    """Each poem or essay, unpunctuated as on a page. One that quotes a banned text goes whole."""
    if isinstance(node, dict):
        for key, value in node.items():
            if (
                key in _TEXT_KEYS
                and isinstance(value, list)
                and all(isinstance(v, str) for v in value)
            ):
                piece = _plain("".join(value))
                if not any(run in banned for run in _runs(piece)):
                    yield piece
            else:
                yield from _pieces(value, banned)
    elif isinstance(node, list):
        for child in node:
            yield from _pieces(child, banned)


def _plain(text: str) -> str:
    return fold("".join(_HAN.findall(text)))


def _runs(text: str) -> Iterator[str]:
    return (text[at : at + _QUOTATION] for at in range(len(text) - _QUOTATION + 1))


def _language(singles: Counter[str], pairs: Counter[tuple[str, str]]) -> Language:
    characters = sorted(singles)
    place, counts = {one: at for at, one in enumerate(characters)}, [singles[c] for c in characters]
    a, b, seen = np.array([(place[x], place[y], count) for (x, y), count in pairs.items()]).T
    expected = np.take(counts, a) * (np.take(counts, b) / sum(counts))
    affinities = np.log((seen + _PRIOR_PAIRS) / (expected + _PRIOR_PAIRS))
    kept = np.argsort(-np.abs(affinities) * np.sqrt(seen + expected))[:_MOST_PAIRS]
    keys = (a * len(characters) + b)[kept]
    order = keys.argsort()
    return Language(
        np.array(list(map(ord, characters)), np.uint32),
        np.array(counts, np.uint32),
        keys[order].astype(np.uint32),
        affinities[kept][order].round(1).astype(np.float16),
    )


if __name__ == "__main__":
    main()
