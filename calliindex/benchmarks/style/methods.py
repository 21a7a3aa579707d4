"""The recognisers that `benchmark style` compares, run in memory."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calliindex.benchmarks.dataset import Sample, map_images
from calliindex.benchmarks.style.choices import Method
from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
from calliindex.imaging.ink import Glyph, find_ink
from calliindex.search.factory import build_index
from calliindex.settings import Settings
from calliindex.style.published import sift
from calliindex.style.published.filter import judge
from calliindex.style.published.vote import LITERAL_RULE, SiftLibrary, Verdict, VoteRule
from calliindex.style.texture import TextureLibrary, gabor, gist
from calliindex.vocabulary import Search, style_order

Features = Mapping[Method, NDArray[Any]]
"""One image's descriptors for each method; empty when it is unreadable or shows no ink."""

LITERAL_FILTER_K = 3

_DESCRIBERS: dict[Method, Callable[[Glyph], NDArray[Any]]] = {
    Method.SIFT: sift.describe,
    Method.UNFILTERED: sift.describe,
    Method.LITERAL: partial(sift.describe, recipe=sift.LITERAL),
    Method.GABOR: gabor,
    Method.GIST: gist,
}


def describe_all(samples: Sequence[Sample], methods: Collection[Method]) -> dict[bytes, Features]:
    """Describe each distinct file once; the result is keyed by the file's bytes."""
    files = list(dict.fromkeys(sample.data for sample in samples))
    return dict(zip(files, map_images(partial(_features, methods), files), strict=True))


def _features(methods: Collection[Method], data: bytes) -> Features:
    try:
        glyph = find_ink(decode(data))
    except BadInputError:
        return {}
    if glyph is None:
        return {}
    described = {describe: describe(glyph) for describe in {_DESCRIBERS[m] for m in methods}}
    return {method: described[_DESCRIBERS[method]] for method in methods}


@dataclass(frozen=True)
class TrainedSift:
    """A filtered library, ready to be searched in any way."""

    points: sift.Points
    point_styles: NDArray[np.integer]
    styles: tuple[str, ...]
    rule: VoteRule

    def classify(self, questions: Sequence[sift.Points], search: Search) -> list[Verdict]:
        library = SiftLibrary(build_index(search, self.points), self.point_styles, self.styles)
        return library.classify(questions, self.rule)


@dataclass(frozen=True)
class TrainedTexture:
    library: TextureLibrary

    def classify(self, questions: Sequence[NDArray[Any]], search: Search) -> list[Verdict]:
        """One vector a character is so few that they are always scanned."""
        return self.library.classify(np.stack(questions))


def train(
    method: Method, features: Sequence[NDArray[Any]], labels: Sequence[str], settings: Settings
) -> TrainedSift | TrainedTexture:
    """Build a method's library from each character's features and style."""
    if method in (Method.GABOR, Method.GIST):
        return TrainedTexture(TextureLibrary(np.stack(features), labels))
    rule = VoteRule(settings.vote_k, settings.vote_threshold)
    filter_k, rule = {
        Method.SIFT: (settings.filter_k, rule),
        Method.UNFILTERED: (0, rule),
        Method.LITERAL: (LITERAL_FILTER_K, LITERAL_RULE),
    }[method]
    styles = tuple(sorted(set(labels), key=style_order))
    points = np.concatenate(features)
    point_styles = np.repeat([styles.index(label) for label in labels], [len(f) for f in features])
    keep = judge(points, point_styles, filter_k, settings.search).keep
    return TrainedSift(points[keep], point_styles[keep], styles, rule)
