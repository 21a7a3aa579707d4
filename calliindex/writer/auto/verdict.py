"""From each enrolled writer's likelihood ratio to a verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calliindex.writer.answers import CONCLUSIVE, Candidate, Identification, Verdict, Verification
from calliindex.writer.auto.hands import Fit
from calliindex.writer.auto.population import Doubles
from calliindex.writer.auto.reference import ENOUGH, OTHER_SCRIPT, UNLIKE_THE_REFERENCE, nearer_one

STRANGER = "the hand is not like any enrolled writer's"
RIVALS = "more than one enrolled writer's hand is like it"

_NAMING_ODDS = 7
"""A stranger is taken to be as likely as all the enrolled together, so each more asks for more."""
_EACH_DOUBTED = np.log(1 / 5)
_SUREST = 0.99


@dataclass(frozen=True)
class Weighed:
    """Natural log ratios of each writer against people at large."""

    writers: list[str]
    fit: Fit
    added: Doubles
    """By the same characters."""

    @cached_property
    def ratios(self) -> Doubles:
        """Those that are reported.

        The same characters are usually enrolled at one sitting, and look different with another
        pen. So they may confirm a writer or cast doubt, but never rule one out.
        """
        scope = self.fit.scope
        least, most = scope.population.bounds[-1][1:3]
        fused = scope.applied(scope.bounded(self.fit.ratios) + self.added)
        ratios = nearer_one(fused, scope.bounded(self.fit.cautious)).clip(least, most)
        return np.zeros_like(ratios) if self.fit.is_unusual else ratios

    def identification(self, top: int) -> Identification:
        raw, scope = self.fit.ratios + self.added, self.fit.scope
        order = np.argsort(-raw, kind="stable")[: max(1, top)]
        best, applied = order[0], scope.applied(raw)
        rivals = np.logaddexp.reduce(np.delete(applied, best))
        strangers = np.log(len(raw))
        odds = min(applied[best] - np.logaddexp(rivals, strangers), np.log(_SUREST / (1 - _SUREST)))
        if self.ratios[best] < np.log(CONCLUSIVE):
            odds = min(odds, self.ratios[best] - strangers)
        # Bounds could turn the list's order round, and a shortlist must not rise.
        scores = np.minimum.accumulate(self.ratios[order]) / np.log(10)
        candidates = [
            Candidate(self.writers[i], float(s)) for i, s in zip(order, scores, strict=True)
        ]

        verdict, reason = Verdict.INCONCLUSIVE, None
        if self.fit.is_unusual:
            reason = UNLIKE_THE_REFERENCE
        elif odds >= np.log(_NAMING_ODDS) and self.ratios[best] >= np.log(CONCLUSIVE):
            verdict = Verdict.NAMED
        elif np.exp(self.ratios).mean() <= 1 / CONCLUSIVE and self.ratios.max() <= _EACH_DOUBTED:
            verdict, reason = Verdict.NONE_OF_THESE, STRANGER
        elif rivals > strangers and self.ratios[best] >= np.log(CONCLUSIVE):
            reason = RIVALS
        elif (
            self.ratios[best] <= 0 and scope.is_other_script.any() and scope.amounts[best] >= ENOUGH
        ):
            reason = OTHER_SCRIPT
        else:
            reason = scope.why_open(best)
        writer = None if reason else self.writers[best]
        return Identification(
            writer, reason, float(np.exp(-np.logaddexp(0, -odds))), candidates, verdict
        )

    def verification(self, writer: str) -> Verification:
        row = self.writers.index(writer)
        found = self.fit.scope.comparison(float(self.ratios[row]), row, self.fit.is_unusual)
        return Verification(**vars(found), writer=writer)
