"""Which groups are set aside, and how often each remaining glyph is shown."""

import hashlib
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from training.style_encoder.corpus import NOT_WRITING, Corpus
from training.style_encoder.typeset import FONT_GROUP

MANY_HANDS = "cursive-dictionary"
NO_HAND = -1

# Seal and clerical are learnt soonest. The last share is that of the impostors.
_SHARES = (0.13, 0.16, 0.21, 0.24, 0.19, 0.07)
_FONT_SHARE = 0.05 / 300  # Of a style, for each glyph drawn from a font.
_ASIDE_A_STYLE = 200


def validation_groups(crops: Corpus) -> list[str]:
    """Middling groups in order of hash: about 200 crops a style, from at most 1/4 of its groups."""
    totals = Counter(crops.groups.tolist())
    aside: list[str] = []
    for label in range(NOT_WRITING):
        sizes = Counter(crops.groups[crops.labels == label].tolist())
        middling = [group for group in sizes if sizes[group] >= 10 and totals[group] <= 70]
        middling.sort(key=lambda group: hashlib.sha256(group.encode()).digest())
        for group in middling[: len(sizes) // 4]:
            if sum(sizes[taken] for taken in aside) < _ASIDE_A_STYLE and group not in aside:
                aside.append(group)
    return sorted(aside)


def chances(corpus: Corpus) -> NDArray[np.float64]:
    """(n,) summing to 1. Past 25 glyphs, a group weighs as the square root of its size."""
    weights = np.zeros(len(corpus))
    is_font = np.char.startswith(corpus.groups, FONT_GROUP)
    for label, share in enumerate(_SHARES):
        fonts = _FONT_SHARE * np.count_nonzero(is_font & (corpus.labels == label))
        for kind, part in ((is_font, fonts), (~is_font, 1 - fonts)):
            members = np.flatnonzero(kind & (corpus.labels == label))
            names, group, sizes = np.unique(
                corpus.groups[members], return_inverse=True, return_counts=True
            )
            each = np.where(names == MANY_HANDS, 0.45, np.sqrt(25 / sizes).clip(max=1))[group]
            weights[members] = share * part * each / each.sum()
    return weights / weights.sum()


def hands(corpus: Corpus) -> NDArray[np.int64]:
    """(n,) a number for each group in each style, or NO_HAND where that teaches nothing."""
    keys = np.char.add(np.char.strip(corpus.groups), corpus.labels.astype(str))
    _, key, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    known = (sizes[key] >= 6) & (corpus.groups != MANY_HANDS) & (corpus.labels != NOT_WRITING)
    numbers = np.full(len(corpus), NO_HAND)
    numbers[known] = np.unique(key[known], return_inverse=True)[1]
    return numbers
