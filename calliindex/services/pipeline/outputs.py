"""How each model's named outputs are laid out in a stored row, and reading them back."""

from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from calliindex.search.base import DIMENSIONS, Points
from calliindex.style.encoding import EMBEDDING_SIZE, Encoding
from calliindex.text.guesses import GUESSES, SHAPE_SIZE, Guesses
from calliindex.vocabulary import STYLES

if TYPE_CHECKING:
    from calliindex.networks.glyph import Opinions

_SHAPE_SCALE = 400  # No value of a unit vector of 256 comes near a third.

ENCODING = np.dtype(
    [
        ("log_probabilities", "<f2", (len(STYLES),)),
        ("writing", "<f2"),
        ("embeddings", "<f2", (EMBEDDING_SIZE,)),
        ("forms", "<u4", (GUESSES,)),
        ("chances", "<f2", (GUESSES,)),
        ("shapes", "i1", (SHAPE_SIZE,)),
        ("penned", "<f2"),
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


def encoding_rows(opinions: "Opinions") -> list[bytes]:
    records = np.empty(len(opinions.writing), ENCODING)
    records["log_probabilities"], records["writing"] = opinions.styles, opinions.writing
    records["embeddings"] = opinions.hands
    records["forms"], records["chances"] = opinions.forms, opinions.chances
    records["shapes"] = np.rint(_SHAPE_SCALE * opinions.shapes).clip(-127, 127)
    records["penned"] = np.maximum(opinions.penned, opinions.printed)
    return [record.tobytes() for record in records]


def encoding_from(rows: Iterable[bytes]) -> Encoding:
    records = np.frombuffer(b"".join(rows), ENCODING)
    return Encoding(*(records[field.name].astype(np.float32) for field in fields(Encoding)))


def guesses_from(rows: Iterable[bytes]) -> Guesses:
    records = np.frombuffer(b"".join(rows), ENCODING)
    chances, shapes, penned = (records[n].astype("f4") for n in ("chances", "shapes", "penned"))
    return Guesses(records["forms"], chances, shapes / np.float32(_SHAPE_SCALE), penned)


def points_from(row: bytes) -> Points:
    return np.frombuffer(row, SIFT)["points"]


def texture_from(row: bytes) -> NDArray[np.float16]:
    return np.frombuffer(row, TEXTURE)["responses"]


def mean_hand(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """One unit vector for the (n, 128) embeddings of a page or a work."""
    total = embeddings.sum(axis=0)
    return np.asarray(total / max(float(np.linalg.norm(total)), 1e-9), np.float32)
