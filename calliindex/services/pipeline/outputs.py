"""How each model's named outputs are laid out in a stored row, and reading them back."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import DIMENSIONS, Points
from calliindex.style.encoding import EMBEDDING_SIZE, Encoding
from calliindex.vocabulary import STYLES

ENCODING = np.dtype(
    [
        ("log_probabilities", "<f2", (len(STYLES),)),
        ("writing", "<f2"),
        ("embeddings", "<f2", (EMBEDDING_SIZE,)),
    ]
)
SIFT = np.dtype([("points", "u1", (DIMENSIONS,))])
TEXTURE = np.dtype([("responses", "<f2")])
TRAITS = np.dtype([("traits", "<f2")])
PACKED = np.dtype([("packed", "u1")])
"""A row holds as many of these records as the model gave."""


def layout_of(record: np.dtype[np.void]) -> dict[str, str]:
    """For the `models` table, so that its rows can be read without this program."""
    return {name: f"{record[name].base.str} {record[name].shape}" for name in record.names or ()}


def encoding_rows(encoding: Encoding) -> list[bytes]:
    records = np.empty(len(encoding.writing), ENCODING)
    for name, output in vars(encoding).items():
        records[name] = output
    return [record.tobytes() for record in records]


def encoding_from(rows: Iterable[bytes]) -> Encoding:
    records = np.frombuffer(b"".join(rows), ENCODING)
    return Encoding(**{name: records[name].astype(np.float32) for name in ENCODING.names or ()})


def points_from(row: bytes) -> Points:
    return np.frombuffer(row, SIFT)["points"]


def texture_from(row: bytes) -> NDArray[np.float16]:
    return np.frombuffer(row, TEXTURE)["responses"]


def mean_hand(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """One unit vector for the (n, 128) embeddings of a page or a work."""
    total = embeddings.sum(axis=0)
    return np.asarray(total / max(float(np.linalg.norm(total)), 1e-9), np.float32)
