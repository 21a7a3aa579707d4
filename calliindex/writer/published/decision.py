"""From each feature's distances to a named writer, or a rejection."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calliindex.errors import UsageError
from calliindex.vocabulary import WriterMethod
from calliindex.writer.answers import Candidate, Identification, Verdict

FEATURES = ("wdih", "strokes", "geometry", "spectrum")

Distances = NDArray[np.float32]
"""(characters, features, writers). Infinite where a writer has not enrolled the character."""

TIE = "the best writers are tied"
TOO_FEW_VOTES = "too few votes"

_FARTHEST_WDIH = np.sqrt(2)  # Between unit vectors that have no negative entry.


def votes(distances: Distances) -> NDArray[np.int64]:
    """(writers,): each feature of each character votes for its nearest; a draw abstains."""
    nearest = distances == distances.min(axis=2, keepdims=True)
    return np.asarray((nearest & (nearest.sum(axis=2, keepdims=True) == 1)).sum(axis=(0, 1)))


def rank_sums(distances: Distances) -> NDArray[np.int64]:
    """(writers,). Equals share their worst rank, so a writer who lacks a character is last."""
    rows = distances.reshape(-1, distances.shape[2])
    return np.asarray(np.sum([np.searchsorted(np.sort(row), row, "right") for row in rows], axis=0))


def wdih_sums(distances: Distances) -> NDArray[np.float64]:
    """(writers,). Lacking a character costs the greatest distance that there can be."""
    return np.asarray(np.minimum(distances[:, 0], _FARTHEST_WDIH).sum(axis=0), np.float64)


def decide(
    distances: Distances,
    writers: Sequence[str],
    method: WriterMethod,
    min_votes: int = 1,
    top: int = 10,
) -> Identification:
    """Name the best writer. A tie is rejected, and in voting so is a winner below `min_votes`.

    Whatever the method, the confidence is the first candidate's share of the votes, counting two
    more for nobody so that one character never gives certainty. It is not a probability.
    """
    cast = votes(distances)
    scores: NDArray[np.int64 | np.float64]
    match method:
        case WriterMethod.VOTE:
            scores = cast
        case WriterMethod.RANKS:
            scores = -rank_sums(distances)
        case WriterMethod.WDIH:
            scores = -wdih_sums(distances)
        case _:
            raise UsageError(f"{method} is not a published method; use vote, ranks or wdih.")
    # Among equal scores the list follows WDIH, but that never settles a tie.
    order = np.lexsort((wdih_sums(distances), -scores))
    best = order[0]
    reason = None
    if np.count_nonzero(scores == scores[best]) > 1:
        reason = TIE
    elif method is WriterMethod.VOTE and cast[best] < min_votes:
        reason = TOO_FEW_VOTES
    return Identification(
        writer=None if reason else writers[best],
        reason=reason,
        confidence=float(cast[best] / (len(distances) * len(FEATURES) + 2)),
        candidates=[Candidate(writers[place], float(scores[place])) for place in order[:top]],
        verdict=Verdict.INCONCLUSIVE if reason else Verdict.NAMED,
    )
