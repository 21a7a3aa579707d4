"""Naming the style of a file, by any method, from one version of the library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.errors import EmptyLibraryError
from calliindex.services import library
from calliindex.services.context import Context
from calliindex.services.describe import describe_file
from calliindex.settings import Settings
from calliindex.store.models import Descriptor, LibraryEntry, LibraryVersion
from calliindex.style.texture import TextureLibrary
from calliindex.style.vote import Verdict, VoteRule
from calliindex.vocabulary import StyleMethod


@dataclass(frozen=True)
class CharacterAnswer:
    page: int
    box: tuple[int, int, int, int]
    style: str | None
    confidence: float


@dataclass(frozen=True)
class StyleAnswer:
    style: str | None
    """None only when there is no writing."""
    confidence: float
    scores: dict[str, float]
    characters: list[CharacterAnswer]


@dataclass(frozen=True)
class Recogniser:
    settings: Settings
    version: LibraryVersion
    model: str
    """Names the method and its settings, for the record of a prediction."""
    feature: str
    classify: Callable[[Sequence[NDArray[Any]]], list[Verdict]]

    @classmethod
    def load(cls, context: Context, method: StyleMethod = StyleMethod.AUTO) -> "Recogniser":
        settings = context.settings
        with context.database.read() as session:
            version = session.get(LibraryVersion, 1)
            if version is None or not version.characters:
                raise EmptyLibraryError(
                    "The library is empty; add labelled images with `calliindex enqueue --wait`."
                )
            if method in (StyleMethod.GABOR, StyleMethod.GIST):
                return cls(settings, version, method, method, _texture(session, method).classify)
            if not version.kept:
                raise EmptyLibraryError(
                    "The filter kept no points; add labelled images with `calliindex enqueue`."
                )
            sift = library.open_index(session, settings, version)
        rule = VoteRule(settings.vote_k, settings.vote_threshold)
        model = model_name(settings)
        return cls(settings, version, model, "sift", lambda points: sift.classify(points, rule))

    def answer(self, data: bytes) -> StyleAnswer:
        characters = describe_file(data, self.settings).characters
        if not characters:
            return StyleAnswer(None, 0.0, {}, [])
        verdicts = self.classify([getattr(character, self.feature) for character in characters])
        scores = {
            style: float(np.mean([verdict.scores[style] for verdict in verdicts]))
            for style in verdicts[0].scores
        }
        style = max(scores, key=scores.__getitem__)
        if not any(verdict.style for verdict in verdicts):
            return StyleAnswer(None, 0.0, {}, [])
        return StyleAnswer(
            style,
            float(np.mean([v.confidence if v.style == style else 0 for v in verdicts])),
            scores,
            [
                CharacterAnswer(character.page, character.box, verdict.style, verdict.confidence)
                for character, verdict in zip(characters, verdicts, strict=True)
            ],
        )


def model_name(settings: Settings) -> str:
    return f"sift k={settings.vote_k} F={settings.vote_threshold} {settings.search}"


def _texture(session: Session, feature: str) -> TextureLibrary:
    rows = session.execute(
        select(LibraryEntry.style, getattr(Descriptor, feature))
        .join(Descriptor, Descriptor.character_id == LibraryEntry.character_id)
        .order_by(LibraryEntry.rank)
    ).all()
    if not rows:
        raise EmptyLibraryError(
            "The library is empty; add labelled images with `calliindex enqueue`."
        )
    return TextureLibrary([np.frombuffer(blob, "<f2") for _, blob in rows], [s for s, _ in rows])
