"""Looking up a character or a phrase that is typed, or a character that is shown."""

import hashlib
from itertools import islice

from sqlalchemy import select

from calliindex.errors import BadInputError, UsageError
from calliindex.services.context import Context
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.services.queries.dictionary.anchors import Keys
from calliindex.services.queries.dictionary.hits import CharacterHit, Match, hits_from, hits_of
from calliindex.services.queries.dictionary.instances import Filters, instances
from calliindex.services.queries.dictionary.phrases import find_phrase
from calliindex.sources.labelling import tidy_transcription
from calliindex.store import features
from calliindex.store.models import Character, Image
from calliindex.store.sql import chunked
from calliindex.text.guesses import Guesses
from calliindex.text.variants import fold
from calliindex.transcription import split_characters
from calliindex.vocabulary import NO_WRITING, Layout

LONGEST_PHRASE = 100
MOST_HITS = 2**31 - 1
_READINGS, _LEAST_SHARE = 3, 0.2
"""A picture is looked up by so many readings, each with this share of the best one's chance."""
_COMPARED = 2000
"""Instances of each reading whose shapes are compared, unless more hits are asked for."""
_MOST_PARTS = 3
"""The finder may take the parts of one character for so many."""


def find_text(
    context: Context,
    text: str,
    filters: Filters | None = None,
    top: int | None = None,
    skip: int = 0,
) -> list[CharacterHit]:
    """Every instance, or the `top` that follow `skip`: transcribed ones first, then the surest."""
    keys, filters, end = _keys(text), filters or Filters(), _end(top, skip)
    with context.database.read() as session:
        if len(keys) == 1:
            return hits_from(session, instances(str(keys[0]), filters).offset(skip).limit(top))
        matches = list(islice(find_phrase(session, keys, filters), skip, end))
        return list(hits_of(session, matches))


def find_picture(
    context: Context,
    data: bytes,
    filters: Filters | None = None,
    top: int | None = None,
    skip: int = 0,
) -> list[CharacterHit]:
    """Instances of the character that a picture shows, the most alike first, without itself."""
    end, asked = _end(top, skip), _guesses(context, data)
    chances = asked.folded(0)
    least = _LEAST_SHARE * max(chances.values())
    keys = [key for key, chance in chances.items() if chance >= least][:_READINGS]
    itself = select(Image.id).filter_by(sha256=hashlib.sha256(data).hexdigest()).scalar_subquery()
    with context.database.read() as session:
        doubts: dict[int, float] = {}
        for key in keys:
            query = instances(key, filters or Filters()).limit(end and max(end, _COMPARED))
            others = query.where(Character.image_id.is_distinct_from(itself))
            doubts |= {id_: doubt for doubt, id_, _ in session.execute(others)}
        matches = []
        for ids in chunked(list(doubts)):
            stored = features.read(session, embedding_version(), ids)
            for id_, likeness in zip(
                stored, _cosines(asked, guesses_from(stored.values())), strict=True
            ):
                matches.append(Match(doubts[id_], (id_,), likeness=round(likeness, 4)))
        matches.sort(key=lambda one: (-(one.likeness or 0), one.ids))
        return list(hits_of(session, matches[skip:end]))


def _keys(text: str) -> Keys:
    keys = [one and fold(one) for one in split_characters(tidy_transcription(text))]
    if not any(keys):
        raise UsageError("Give a character or a phrase to look for.")
    if len(keys) > LONGEST_PHRASE:
        raise UsageError(f"A phrase may have {LONGEST_PHRASE} characters; look for part of it.")
    return keys


def _end(top: int | None, skip: int) -> int | None:
    if not (0 <= skip <= MOST_HITS and (top is None or 1 <= top <= MOST_HITS)):
        raise UsageError(f"`top` must be from 1, and `skip` from 0, to {MOST_HITS:,}.")
    return top and top + skip


def _guesses(context: Context, data: bytes) -> Guesses:
    from calliindex.services.pipeline.encode import describe_file

    for layout in (Layout.AUTO, Layout.CHARACTER):
        pages = describe_file(data, context.settings, layout, is_vouched=True)
        found = [one for page in pages for one in page.characters if one.features]
        if len(found) == 1:
            return guesses_from([found[0].features[embedding_version()]])
        if not 0 < len(found) <= _MOST_PARTS:
            break
    raise BadInputError(
        f"it shows {len(found)} characters; crop it to one" if found else NO_WRITING
    )


def _cosines(asked: Guesses, others: Guesses) -> list[float]:
    shape = asked.shapes[0]
    lengths = ((others.shapes**2).sum(axis=1) * (shape @ shape)) ** 0.5
    return list((others.shapes @ shape / lengths.clip(1e-9)).tolist())
