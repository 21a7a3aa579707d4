"""What the same characters add to the reference's ratio, weighed by a rehearsal on the enrolment.

    log LR = reference + sum over characters of weights . (1, likeness, nearness, reference)

The sum has a term only where the writer has enrolled the character, so a writer who lacks it
neither gains nor loses by it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from calliindex.writer.auto import looks
from calliindex.writer.auto.alphabet import Alphabet, vectors_of
from calliindex.writer.auto.calibration import Calibration, Cases
from calliindex.writer.auto.hands import Hands
from calliindex.writer.auto.population import Doubles
from calliindex.writer.auto.profile import profile_of
from calliindex.writer.auto.shape import Floats
from calliindex.writer.features import Enrolled

_PRIOR, _SLACK = (0.0, 0.25, 1.5, -0.3), (1.0, 0.1, 1.5, 0.2)
_UNREHEARSED = (0.0, 0.15, 1.0, 0.0)
_FEWEST_ASKED = 3  # Samples held out, for each writer.
_NEAR = -0.45  # The log of the expected squared distance over the one found.
_GROWTH = 0.75  # Evidence grows about as this power of the number of characters.
_LONGEST = 16  # Characters beyond these sharpen the averages, but add no weight.
_REPEAT = 0.3  # Correlation between one hand's samples of one character.
_LENGTHS = (1, 2, 3, 5, 9)
_MOST_REHEARSED = 15_000
_CASES = 500


def added_ratios(
    weights: Calibration,
    characters: Sequence[str | None],
    scores: Sequence[Floats],
    reference: Doubles,
) -> Doubles:
    """(writers,) to add to the reference's log ratios. `scores` are from `Alphabet.compare`.

    A rehearsal speaks only for writing as near its writer's as the rehearsed was. Without one, or
    with another pen, the same characters still rank the writers, but confirm none of them.
    """
    length, terms = _terms(characters, scores, reference)
    added = (weights.at(length) if weights.lengths else np.array(_UNREHEARSED)) @ terms
    best = (reference + added).argmax()
    is_spoken_for = weights.lengths and terms[2, best] >= _NEAR * terms[0, best]
    has_them = terms[0] > 0
    return np.asarray(added if is_spoken_for else has_them * (added - added[has_them].max()))


def _terms(
    characters: Sequence[str | None], scores: Sequence[Floats], reference: Doubles
) -> tuple[float, Doubles]:
    """How many different characters they are worth, and (4, writers) for the weights."""
    repeats = np.array([characters.count(name) if name else 1 for name in characters])
    worth = 1 / (1 + _REPEAT * (repeats - 1))
    mean, length = np.average(scores, axis=0, weights=worth), float(worth.sum())
    return length, np.vstack([mean * min(length, _LONGEST) ** _GROWTH, reference * mean[0]])


def rehearsed(cohort: Sequence[Enrolled]) -> Calibration:
    """Enrol most of the samples, sorted by writer and character, and ask with the rest."""
    kept, asked = _split(cohort)
    writers = {name: place for place, name in enumerate(sorted({s.writer for s in kept}))}
    if len(writers) < 2 or len(asked) < _FEWEST_ASKED * len(writers):
        return Calibration.fit([], _PRIOR, _SLACK)
    alphabet = Alphabet.fit(kept).including(kept, writers)
    hands = Hands(whitening=looks.whitening(kept)).including(kept, writers)
    by_character, by_writer = defaultdict(list), defaultdict(list)
    for row, sample in enumerate(asked):
        by_character[sample.character or ""].append(row)
        by_writer[writers[sample.writer]].append(row)
    scores = np.empty((len(asked), 3, len(writers)), np.float32)
    for character, rows in by_character.items():
        vectors = vectors_of([asked[row] for row in rows])
        scores[rows] = alphabet.compare(alphabet.places[character], vectors, len(writers))
    traits = np.array([sample.features.traits for sample in asked])

    random = np.random.default_rng(0)
    cases: list[Cases] = []
    for length in _LENGTHS:
        able = [writer for writer, rows in by_writer.items() if len(rows) >= length]
        if 2 * len(able) < len(by_writer):
            break
        truth = np.resize(able, min(_CASES, 2 * len(asked)))
        questions = []
        for writer in truth:
            drawn = random.choice(by_writer[writer], length, replace=False)
            base = hands.fit(profile_of(traits[drawn])).ratios
            characters = [asked[row].character for row in drawn]
            questions.append((base, *_terms(characters, list(scores[drawn]), base)))
        bases, lengths, terms = map(np.array, zip(*questions, strict=True))
        # Many cases by a few writers say little about the next stranger.
        worth = min(len(asked) / length, len(truth), 8.0 * (len(writers) - 1))
        cases.append(Cases(float(lengths.mean()), bases, terms.transpose(0, 2, 1), truth, worth))
    return Calibration.fit(sorted(cases, key=lambda one: one.length), _PRIOR, _SLACK)


def _split(cohort: Sequence[Enrolled]) -> tuple[list[Enrolled], list[Enrolled]]:
    """Return a bounded part of the enrolment to learn from, and repeated samples to ask about."""
    by_writer = [list(group) for _, group in groupby(cohort, lambda sample: sample.writer)]
    kept, asked = [], []
    for samples in by_writer:
        share = samples[: _MOST_REHEARSED // len(by_writer)]
        for _, group in groupby(share, lambda sample: sample.character):
            alike = list(group)
            held = max(1, len(alike) // 5) if len(alike) > 1 else 0
            asked += alike[:held]
            kept += alike[held:]
    return kept, asked
