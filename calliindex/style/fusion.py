"""The default recogniser: the encoder, corrected by the votes of the user's examples.

The constants were chosen on the groups that the encoder never saw.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calliindex.style.encoding import Encoding
from calliindex.style.examples import ExampleSearch, Nearest, Rows
from calliindex.style.published.vote import Verdict
from calliindex.vocabulary import STYLES

VERSION = 5
"""Changes whenever the same encoding and library would get another verdict."""
NO_WORK = 0

_NEIGHBOURS = 64
"""Only the nearest examples vote, which bounds the cost of a character in any library."""
_FALLOFF = 0.045
"""The drop in cosine over which a vote falls by a factor of e."""
_LONGEST_TAIL = 0.18
"""Four falloffs, where a vote has fallen to 2%."""
_SAME_PICTURE = 0.97
"""Characters of different works were never more alike than 0.9."""
_BATCH = 1024
"""Characters at a time, since comparing their neighbours' works takes 64 × 64 values each."""

Table = NDArray[np.float64]


def reach(thresholds: ArrayLike) -> Table:
    """The cosine at which a vote ends: as far below its threshold as that is below 1, or less."""
    thresholds = np.asarray(thresholds, float)
    return np.asarray(thresholds - np.minimum(_LONGEST_TAIL, 1 - thresholds))


@dataclass(frozen=True)
class Fusion:
    examples: ExampleSearch | None = None

    def classify(self, encoding: Encoding, works: ArrayLike = NO_WORK) -> list[Verdict]:
        """One verdict a character. Its confidence is its best score times `writing`.

        Its scores are for the five styles, and for the added ones that have a vote on it.
        """
        chances = np.exp(encoding.log_probabilities.astype(float))
        chances /= chances.sum(axis=1, keepdims=True)
        works, votes = np.broadcast_to(works, len(chances)), []
        for start in range(0, len(chances), _BATCH):
            part = slice(start, start + _BATCH)
            votes += self._poll(encoding.embeddings[part], works[part])
        return list(map(_verdict, chances.tolist(), encoding.writing.tolist(), votes))

    def _poll(self, embeddings: NDArray[np.float32], works: Rows) -> list[dict[str, float]]:
        polls: list[dict[str, float]] = [{} for _ in works]
        if self.examples:
            nearest = self.examples.nearest(embeddings, _NEIGHBOURS)
            for style, votes in _votes(nearest, works).items():
                for row in np.flatnonzero(votes):
                    polls[row][style] = float(votes[row])
        return polls


def _votes(nearest: Nearest, works: Rows) -> dict[str, Table]:
    """By style, (m,) sums of votes that grow as exp(cosine / falloff) from 0 at their reach.

    Of the other works that vote for one of the five styles, the strongest is left out, as in a
    trimmed mean. So one work alone changes nothing outside itself, however large it is.
    """
    ends = reach(nearest.thresholds)
    weights = np.expm1((nearest.cosines - ends).clip(min=0) / _FALLOFF)
    weights /= np.expm1((nearest.thresholds - ends) / _FALLOFF)
    is_foreign = (nearest.works != works[:, None]) & (nearest.cosines < _SAME_PICTURE)
    same_work = nearest.works[:, :, None] == nearest.works[:, None, :]
    votes = {}
    for style in np.unique(nearest.styles[weights > 0]).tolist():
        own = weights * (nearest.styles == style)
        if style in STYLES:
            strongest = np.einsum("mij,mj->mi", same_work, own * is_foreign).argmax(axis=1)
            own *= ~(is_foreign & same_work[np.arange(len(own)), strongest])
        votes[style] = own.sum(axis=1)
    return votes


def _verdict(chances: list[float], writing: float, votes: dict[str, float]) -> Verdict:
    """The encoder's whole opinion counts as one vote."""
    scores, total = dict(zip(STYLES, chances, strict=True)), 1 + sum(votes.values())
    scores = {
        style: (scores.get(style, 0) + votes.get(style, 0)) / total for style in scores | votes
    }
    best = max(scores, key=scores.__getitem__)
    # A script that the encoder has never seen may not look like writing to it.
    vouched = sum(vote for style, vote in votes.items() if style not in STYLES)
    return Verdict(best, scores[best] * (writing + vouched) / (1 + vouched), scores)
