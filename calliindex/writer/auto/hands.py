"""The enrolled hands, and how well questioned writing fits each of them, whatever it says."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.writer.auto import looks
from calliindex.writer.auto.population import SPACES, Doubles, Space
from calliindex.writer.auto.profile import AMOUNT, SIZE, Profiles, by_kind
from calliindex.writer.auto.reference import Scope, population_for
from calliindex.writer.features import Enrolled

_KINSHIP = (1, 10, 30), (1.0, 0.5, 0.3)
"""Other writers, and the share of what a collection has in common that their mean leaves in."""
_MANY = 4
"""Writers. What fewer have in common may be that they are one person."""


@dataclass(frozen=True)
class Fit:
    """Natural log ratios of each writer against people at large, with their nearest profile."""

    ratios: Doubles
    cautious: Doubles
    """As high as they may be, if the writers have nothing in common after all."""
    scope: Scope
    is_unusual: bool
    """Whether the questioned writing is unlike the reference, in a way that the enrolled is not."""


@dataclass(frozen=True)
class Hands:
    profiles: Profiles = field(default_factory=lambda: np.empty((0, SIZE), np.float32))
    owners: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """Each profile's writer, rising."""
    whitening: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """From `looks`."""
    _adapted: dict[str, tuple[Profiles, Profiles]] = field(default_factory=dict, init=False)

    def renumbered(self, moves: NDArray[np.intp]) -> Self:
        """`moves` gives each writer's new place, or -1 for one who is to go."""
        owners = moves[self.owners]
        return replace(self, profiles=self.profiles[owners >= 0], owners=owners[owners >= 0])

    def including(self, samples: Sequence[Enrolled], writers: Mapping[str, int]) -> Self:
        pages: dict[str, dict[int, list[NDArray[np.float16]]]] = defaultdict(dict)
        for one in samples:
            pages[one.writer].setdefault(one.page, []).append(one.features.traits)
        new = {
            writers[name]: by_kind([*map(np.array, own.values())]) for name, own in pages.items()
        }
        owners = np.concatenate([self.owners, *(np.full(len(own), at) for at, own in new.items())])
        order = owners.argsort(kind="stable")
        profiles = np.vstack([self.profiles, *new.values()])
        return replace(self, profiles=profiles[order], owners=owners[order])

    def fit(self, questioned: Profiles) -> Fit:
        population = population_for(questioned, self.profiles)
        shared, known = self._without_what_is_shared(population.name)
        asked = _flattened(questioned, shared, SPACES[population.name])
        others = int(self.owners[-1])
        ratios = population.log_ratios(asked, known, np.interp(others, *_KINSHIP))
        trusted = (asked, known) if others + 1 >= _MANY else (questioned, self.profiles)
        cautious = np.maximum(ratios, population.log_ratios(*trusted, kinship=0))
        relevance = population.relevance(questioned, self.profiles)
        ratios, cautious = ratios * relevance + self._doubts(questioned), cautious * relevance
        order = np.lexsort((-ratios, self.owners))
        best = order[np.unique(self.owners, return_index=True)[1]]
        scope = Scope.of(population, questioned, self.profiles[best])
        is_unusual = population.is_unusual(asked[ratios.argmax()])
        return Fit(ratios[best], cautious[best], scope, bool(is_unusual))

    @cached_property
    def _whitened(self) -> Profiles:
        return self.profiles[:, :AMOUNT] @ self.whitening

    def _doubts(self, questioned: Profiles) -> Doubles:
        asked, amount = questioned[:AMOUNT] @ self.whitening, float(questioned[AMOUNT])
        return looks.doubts(self._whitened, self.profiles, asked, amount)

    def _without_what_is_shared(self, name: str) -> tuple[Profiles, Profiles]:
        """For each profile, the directions in which the other writers lie, and it without them.

        One collection's scanner, form or text sets all its writers apart from the reference in the
        same way. That must not make them, or its strangers, look like each other.
        """
        if name not in self._adapted:
            own = np.add.reduceat(self.profiles, np.unique(self.owners, return_index=True)[1])
            shared = own.sum(axis=0) - own[self.owners]
            for part in (SPACES[name].hand, SPACES[name].text):
                shared[:, part] /= np.linalg.norm(shared[:, part], axis=1, keepdims=True) + 1e-6
            self._adapted[name] = shared, _flattened(self.profiles, shared, SPACES[name])
        return self._adapted[name]


def _flattened(profiles: Profiles, directions: Profiles, space: Space) -> Profiles:
    flat = np.array(np.broadcast_to(profiles, directions.shape))
    for part in (space.hand, space.text):
        along = np.einsum("ij,ij->i", directions[:, part], flat[:, part])
        flat[:, part] -= directions[:, part] * along[:, None]
    return flat
