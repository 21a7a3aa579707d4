"""The heads from all the writers, and each population from writers held out in turn."""

from collections.abc import Sequence

import numpy as np
import torch

from calliindex.networks import hand
from calliindex.writer.auto.population import SPACES, Population
from training.hands import spaces
from training.hands.network import finished
from training.hands.samples import NAMES, PAGES
from training.hands.spaces import Linear, Measured
from training.hands.trials import Trials, population_of, trials_of

_FOLDS = 5
_ROUNDS = {"pen": 3, "brush": 1}  # Of cross-validation. More rounds try more pairs of writers.


def reference(
    samples: Sequence[Measured], rng: np.random.Generator
) -> tuple[Linear, list[Population]]:
    by_pen = [one for one in samples if one.sample.pool in (PAGES, NAMES)]
    groups = {
        "pen": spaces.paired(by_pen),
        "brush": [one for one in samples if one.sample.pool not in (PAGES, NAMES)],
    }
    scatters = {name: spaces.scatter_of(own) for name, own in groups.items()}
    parts = [
        *(spaces.hand_axes(scatters[name], _width(space.hand)) for name, space in SPACES.items()),
        *(spaces.text_axes(scatters[name], _width(space.text)) for name, space in SPACES.items()),
        spaces.look_axes(samples, _width(hand.LOOK)),
        spaces.kind_axes(samples),
    ]
    heads = Linear(np.hstack([one.weight for one in parts]), np.hstack([one.bias for one in parts]))
    return heads, [
        population_of(cross_validated(own, name, heads, rng), name) for name, own in groups.items()
    ]


def cross_validated(
    samples: Sequence[Measured], name: str, heads: Linear, rng: np.random.Generator
) -> Trials:
    writers, space = sorted({one.sample.writer for one in samples}), SPACES[name]
    parts = []
    for _ in range(_ROUNDS[name]):
        fold_of = dict(zip(writers, rng.permutation(len(writers)) % _FOLDS, strict=True))
        for fold in sorted(set(fold_of.values())):
            seen = [one for one in samples if fold_of[one.sample.writer] != fold]
            scatter, weight, bias = spaces.scatter_of(seen), heads.weight.copy(), heads.bias.copy()
            for part, fit in ((space.hand, spaces.hand_axes), (space.text, spaces.text_axes)):
                axes = fit(scatter, _width(part))
                weight[:, part], bias[part] = axes.weight, axes.bias
            unseen = [
                (one.sample, _traits(one, Linear(weight, bias)))
                for one in samples
                if fold_of[one.sample.writer] == fold
            ]
            parts.append(trials_of(unseen, name, rng))
    return Trials.joined(parts)


def _traits(sample: Measured, heads: Linear) -> spaces.Floats:
    return np.column_stack([finished(torch.from_numpy(heads(sample.rows))), sample.weights])


def _width(part: slice) -> int:
    return int(part.stop - part.start)
