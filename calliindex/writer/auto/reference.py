"""Weighing two samples against people at large: the shipped populations, and where they apply."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calliindex.networks import hand
from calliindex.networks.manifest import WEIGHTS
from calliindex.writer.answers import CONCLUSIVE, Comparison, ErrorRates, Verdict, in_words
from calliindex.writer.auto.population import Doubles, Population
from calliindex.writer.auto.profile import AMOUNT, Profiles

POPULATIONS = "populations.json"

TOO_LITTLE = "too little writing to tell the writer"
UNLIKE_THE_REFERENCE = "the writing is unlike any in the reference population"
OTHER_SCRIPT = "the samples are in different scripts, or one is by brush and one by pen"
UNDECIDED = "the hands are neither alike enough nor different enough"

ENOUGH = 10
"""Characters. With fewer, it is their number that leaves a question open."""

_PENS = hand.KINDS.index("screen") + 1
_SHARED_KIND = 1 / 3
_ACROSS_SCRIPTS = (np.log(0.6), 0.0)
"""Nobody's hand was measured in two scripts, so such a ratio leans only slightly against."""


@cache
def populations() -> dict[str, Population]:
    return {
        one["name"]: Population(**one | {"errors": [ErrorRates(**row) for row in one["errors"]]})
        for one in json.loads((WEIGHTS / POPULATIONS).read_bytes())
    }


def populations_version() -> str:
    return hashlib.sha256((WEIGHTS / POPULATIONS).read_bytes()).hexdigest()[:8]


def population_for(questioned: Profiles, known: Profiles) -> Population:
    """One for all the (n, SIZE) known hands, so that their ratios compare.

    A few characters cannot show their tool, so then the known writing has more say.
    """
    say = min(float(questioned[AMOUNT]), ENOUGH)
    by_pen = (say * _kinds(questioned)[0] + 3 * _kinds(known)[:, 0].mean()) / (say + 3)
    return populations()["pen" if by_pen > 0.5 else "brush"]


@dataclass(frozen=True)
class Scope:
    """What the reference can say of one questioned sample and each of some known ones."""

    population: Population
    amounts: NDArray[np.float32]
    is_other_script: NDArray[np.bool_]
    relevance: Doubles

    @classmethod
    def of(cls, population: Population, questioned: Profiles, known: Profiles) -> Self:
        amounts = np.minimum(questioned[AMOUNT], known[:, AMOUNT])
        return cls(
            population,
            amounts,
            _differ_in_script(questioned, known),
            population.relevance(questioned, known),
        )

    def applied(self, log_ratios: Doubles) -> Doubles:
        return np.where(self.is_other_script, log_ratios.clip(*_ACROSS_SCRIPTS), log_ratios)

    def bounded(self, log_ratios: Doubles) -> Doubles:
        """Of ratios that have been scaled by `relevance`, as their bounds now are."""
        whole = self.applied(log_ratios) / self.relevance
        return self.relevance * self.population.bounded(whole, self.amounts)

    def why_open(self, row: int) -> str:
        if self.amounts[row] < ENOUGH:
            return TOO_LITTLE
        if self.is_other_script[row]:
            return OTHER_SCRIPT
        return UNLIKE_THE_REFERENCE if self.relevance[row] < 0.5 else UNDECIDED

    def comparison(self, log_ratio: float, row: int, is_unusual: bool) -> Comparison:
        """The ratio has been bounded."""
        ratio = 0.0 if is_unusual else log_ratio
        verdict, reason = Verdict.SAME if ratio > 0 else Verdict.DIFFERENT, None
        if abs(ratio) < np.log(CONCLUSIVE):
            verdict = Verdict.INCONCLUSIVE
            reason = UNLIKE_THE_REFERENCE if is_unusual else self.why_open(row)
        is_measured = self.relevance[row] >= 0.5 and not (is_unusual or self.is_other_script[row])
        rates = self.population.errors_for(float(self.amounts[row])) if is_measured else None
        log10 = ratio / float(np.log(10))
        return Comparison(verdict, log10, 10**log10, in_words(log10), reason, rates)


def compare(one: Profiles, other: Profiles) -> Comparison:
    """One hand or two, whichever sample comes first."""
    both = np.stack([one, other])
    population = populations()["pen" if _are_by_pen(one, other) else "brush"]
    scope = Scope.of(population, one, both[1:])
    is_unusual = population.is_unusual(both).any() and not scope.is_other_script[0]
    kindred, unrelated = (population.log_ratios(one, both[1:], kinship) for kinship in (1, 0))
    (ratio,) = scope.bounded(scope.relevance * nearer_one(kindred, unrelated)).tolist()
    return scope.comparison(ratio, 0, bool(is_unusual))


def nearer_one(log_ratios: Doubles, cautious: Doubles) -> Doubles:
    """What makes it harder to match two samples must not make it easier to tell them apart."""
    return np.asarray(np.maximum(log_ratios, cautious.clip(max=0)))


def paired_ratios(one: Profiles, others: Profiles) -> Doubles:
    """(n,) unbounded log ratios, for sorting writing. Another script counts as another hand."""
    ratios, by_pen = np.empty(len(others)), _are_by_pen(one, others)
    for name, rows in (("pen", by_pen), ("brush", ~by_pen)):
        by_kinship = (populations()[name].log_ratios(one, others[rows], share) for share in (1, 0))
        ratios[rows] = nearer_one(*by_kinship) * populations()[name].relevance(one, others[rows])
    is_sure = np.minimum(one[AMOUNT], others[:, AMOUNT]) >= ENOUGH
    most = np.where(is_sure, -2 * np.log(CONCLUSIVE), 0)
    return np.where(_differ_in_script(one, others), np.minimum(ratios, most), ratios)


def _are_by_pen(these: Profiles, those: Profiles) -> NDArray[np.bool_]:
    leanings = (
        (_kinds(one)[..., 0] - 0.5) * one[..., AMOUNT].clip(max=ENOUGH) for one in (these, those)
    )
    return np.asarray(sum(leanings) > 0)


def _differ_in_script(these: Profiles, those: Profiles) -> NDArray[np.bool_]:
    return np.asarray(np.minimum(_kinds(these), _kinds(those)).sum(axis=-1) < _SHARED_KIND)


def _kinds(profiles: Profiles) -> NDArray[np.float32]:
    """(..., 6): the chance of a pen on any medium, and of the brush in each script."""
    kinds = profiles[..., hand.KIND]
    return np.concatenate([kinds[..., :_PENS].sum(-1, keepdims=True), kinds[..., _PENS:]], -1)
