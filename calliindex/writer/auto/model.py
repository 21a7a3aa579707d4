"""The default writer recogniser: who of the enrolled wrote it, or nobody, or no telling."""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from calliindex.errors import UsageError
from calliindex.vocabulary import NO_WRITING
from calliindex.writer.answers import Identification, Verification, inconclusive
from calliindex.writer.auto import fusion, looks
from calliindex.writer.auto.alphabet import Alphabet, is_comparable, vector_of
from calliindex.writer.auto.calibration import Calibration
from calliindex.writer.auto.hands import Hands
from calliindex.writer.auto.profile import AMOUNT, are_copies, profile_of
from calliindex.writer.auto.shape import Floats
from calliindex.writer.auto.verdict import Weighed
from calliindex.writer.features import Enrolled, Features, Specimen

NOBODY_ENROLLED = "no writer is enrolled"

_ARRAYS = ("profiles", "owners", "whitening")

COHORT = 100
"""The first writers, and the first of framed characters. They alone teach how writing varies, so
that one more writer among many changes nothing but their own rows."""


@dataclass(frozen=True)
class Evidence:
    """One specimen compared with the enrolment. It may be reused in any number of questions."""

    features: Features
    character: str | None
    """As given, or else as recognised."""
    scores: Floats | None
    """(3, writers), from `Alphabet.compare`; None if nobody has enrolled the character."""


@dataclass(frozen=True)
class AutoModel:
    writers: list[str]
    """In the order in which they came."""
    framed: list[str]
    """Those who have samples in the alphabet."""
    hands: Hands
    alphabet: Alphabet
    weights: Calibration

    @classmethod
    def fit(cls, enrolled: Sequence[Enrolled] = ()) -> Self:
        """Neither the order of the samples nor copies of one change the result."""
        empty = cls([], [], Hands(), Alphabet.fit([]), fusion.rehearsed([]))
        writers = sorted({sample.writer for sample in enrolled})
        return empty.updated(writers, writers, lambda names: enrolled if names else [])

    def updated(
        self,
        writers: Sequence[str],
        changed: Collection[str],
        samples_of: Callable[[Collection[str]], Sequence[Enrolled]],
        only_for: Sequence[Specimen] | None = None,
    ) -> Self:
        """The model of these writers, of whom only the `changed` have other samples than before.

        With `only_for`, what has no say about those specimens is not learnt again, which can spare
        reading every other writer.
        """
        new = _distinct(samples_of(changed))
        unchanged = set(self.writers).intersection(writers).difference(changed)
        present = unchanged | {sample.writer for sample in new}
        places = {name: at for at, name in enumerate(filter(present.__contains__, writers))}
        moves = np.array([places.get(n, -1) if n in unchanged else -1 for n in self.writers], int)
        hands = self.hands.renumbered(moves).including(new, places)
        framed = unchanged.intersection(self.framed) | {s.writer for s in new if is_comparable(s)}
        model = replace(self, writers=list(places), framed=[n for n in places if n in framed])

        def outdated(now: list[str], before: list[str]) -> bool:
            return now[:COHORT] != before[:COHORT] or not unchanged.issuperset(now[:COHORT])

        def taught_by(writers: list[str]) -> list[Enrolled]:
            cohort = set(writers[:COHORT])
            return [sample for sample in known if sample.writer in cohort]

        has_new_looks = outdated(model.writers, self.writers)
        has_new_spaces = outdated(model.framed, self.framed)
        if only_for is not None:
            has_new_looks &= _are_few(only_for)
            has_new_spaces &= any(one.features.shape is not None for one in only_for)
        wanted = {*model.writers[: COHORT * has_new_looks], *(framed if has_new_spaces else ())}
        known = _distinct([*new, *samples_of(wanted & unchanged)])
        if has_new_looks:
            hands = replace(hands, whitening=looks.whitening(taught_by(model.writers)))
        alphabet = self.alphabet.renumbered(moves)
        if has_new_spaces:
            lesson = list(filter(is_comparable, taught_by(model.framed)))
            alphabet, model = Alphabet.fit(lesson), replace(model, weights=fusion.rehearsed(lesson))
        placed = list(filter(is_comparable, known if has_new_spaces else new))
        return replace(model, hands=hands, alphabet=alphabet.including(placed, places))

    def save(self, folder: Path) -> None:
        self.alphabet.save(folder / "alphabet")
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self.hands, name))
        facts = {"writers": self.writers, "framed": self.framed, "weights": asdict(self.weights)}
        (folder / "auto.json").write_text(json.dumps(facts), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The alphabet is memory-mapped, so a query reads only its own characters."""
        facts = json.loads((folder / "auto.json").read_text(encoding="utf-8"))
        hands = Hands(*(np.load(folder / f"{name}.npy") for name in _ARRAYS))
        alphabet, weights = Alphabet.load(folder / "alphabet"), Calibration(**facts["weights"])
        return cls(facts["writers"], facts["framed"], hands, alphabet, weights)

    def identify(self, specimens: Sequence[Specimen], top: int = 10) -> Identification:
        """Say who wrote all the specimens. Scores are log10 ratios against people at large."""
        if not (self.writers and specimens):
            return inconclusive(NO_WRITING if self.writers else NOBODY_ENROLLED)
        return self.weigh([self.examine(one) for one in specimens]).identification(top)

    def verify(self, specimens: Sequence[Specimen], writer: str) -> Verification:
        """Weigh "`writer` wrote all the specimens" against "somebody else did"."""
        if writer not in self.writers:
            raise UsageError(f'No writer named "{writer}" is enrolled.')
        return self.weigh([self.examine(one) for one in specimens]).verification(writer)

    def examine(self, specimen: Specimen) -> Evidence:
        character, scores = specimen.character, None
        if self.alphabet.places and (vector := vector_of(specimen.features)) is not None:
            character = character or self.alphabet.recognise(vector)
            if character in self.alphabet.places:
                place = self.alphabet.places[character]
                scores = self.alphabet.compare(place, vector[None], len(self.writers))[0]
        return Evidence(specimen.features, character, scores)

    def weigh(self, evidence: Sequence[Evidence]) -> Weighed:
        """One or more characters by one hand, against one or more writers."""
        traits = np.array([one.features.traits for one in evidence])
        fit, added = self.hands.fit(profile_of(traits)), np.zeros(len(self.writers))
        if matched := [row for row, one in enumerate(evidence) if one.scores is not None]:
            kept = [evidence[row] for row in np.array(matched)[~are_copies(traits[matched])]]
            scores = [one.scores for one in kept if one.scores is not None]
            characters = [one.character for one in kept]
            added = fusion.added_ratios(self.weights, characters, scores, fit.ratios)
        return Weighed(self.writers, fit, added)


def _are_few(specimens: Sequence[Specimen]) -> bool:
    traits = np.array([one.features.traits for one in specimens])
    return bool(specimens) and looks.say(float(profile_of(traits)[AMOUNT])) > 0


def _distinct(samples: Sequence[Enrolled]) -> list[Enrolled]:
    """Sorted by writer and character."""
    keyed = {
        (one.writer, one.character or "", hashlib.sha1(one.features.traits.data).digest()): one
        for one in samples
    }
    return [keyed[key] for key in sorted(keyed)]
