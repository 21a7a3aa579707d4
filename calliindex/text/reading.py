"""From each glyph's guesses to a text: its neighbours settle close calls, and choose its form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calliindex.text.examples import Example
from calliindex.text.forms import written_forms
from calliindex.text.guesses import GUESSES, Guesses
from calliindex.text.language import classical
from calliindex.text.variants import fold

_LEGIBLE, _CLEAR, _WORTH_LISTING = 0.1, 0.9, 0.01  # Chances.
_SOUND = 0.97
"""However clear a glyph looks, it is now and then a slip of the brush or a bad cut."""
_LANGUAGE_WEIGHT = 0.7
_AFFINITIES = -1.5, 3.0


@dataclass(frozen=True)
class Alternative:
    text: str
    confidence: float


@dataclass(frozen=True)
class Reading:
    text: str | None
    """None if it cannot be read."""
    confidence: float
    """That the likeliest character is right, in whichever of its forms."""
    alternatives: list[Alternative]
    """The likeliest first, without `text`."""


def read(guesses: Guesses, examples: Sequence[Example | None] = ()) -> list[Reading]:
    """Of a run of characters in reading order, each perhaps with its nearest example."""
    alone = [guesses.folded(row) for row in range(len(guesses))]
    readings, typed = [], {}
    for row, example in enumerate(examples):
        if example:
            alone[row], typed[fold(example.text)] = example.taught(alone[row]), example.text
    for own in written_forms(guesses, _in_context(alone), typed):
        first, *others = [(text, round(_SOUND * chance, 4)) for text, chance in own.items()]
        best = Alternative(*first)
        rest = [Alternative(text, chance) for text, chance in others if chance >= _WORTH_LISTING]
        if best.confidence >= _LEGIBLE:
            readings.append(Reading(best.text, best.confidence, rest))
        else:
            readings.append(Reading(None, best.confidence, [best, *rest]))
    return readings


def _in_context(alone: Sequence[Mapping[str, float]]) -> list[dict[str, float]]:
    """Forward-backward over pairs of characters. The last state is any other character.

    Language can make a doubtful glyph surer or change it, but a clear one stands as it is.
    """
    codes, chances = (
        np.zeros((len(alone), GUESSES + 1), np.int64),
        np.zeros((len(alone), GUESSES + 1)),
    )
    for row, own in enumerate(alone):
        codes[row, : len(own)], chances[row, : len(own)] = [ord(c[0]) for c in own], [*own.values()]
    chances[:, -1] = (1 - chances.sum(axis=1)).clip(1e-4)
    affinities = classical().affinity(codes[:-1, :, None], codes[1:, None]).clip(*_AFFINITIES)
    steps = np.exp(_LANGUAGE_WEIGHT * affinities)
    before, after = chances.copy(), np.ones_like(chances)
    for at, step in enumerate(steps):
        before[at + 1] *= before[at] @ step / before[at].sum()
    for at in reversed(range(len(steps))):
        after[at] = steps[at] @ (chances[at + 1] * after[at + 1])
        after[at] /= after[at].sum()
    together = before * after
    together /= together.sum(axis=1, keepdims=True)
    is_clear = (chances[:, 0] >= _CLEAR) & (together[:, 0] < chances[:, 0])
    together[is_clear] = chances[is_clear]
    return [
        dict(sorted(zip(own, row.tolist(), strict=False), key=lambda one: -one[1]))
        for own, row in zip(alone, together, strict=True)
    ]
