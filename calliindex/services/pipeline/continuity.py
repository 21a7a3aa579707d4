"""Keeping a page's transcription and its writer's samples whole when it is cut again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from calliindex.containers import Box, Direction, Line, Region, Segmentation, around, parse_box
from calliindex.imaging.decode import Pixels
from calliindex.services.annotations.page_rows import PageRows
from calliindex.services.pipeline import outputs
from calliindex.services.pipeline.encode import inked
from calliindex.services.pipeline.matching import coinciding
from calliindex.services.pipeline.models import HAND
from calliindex.services.pipeline.staleness import Stale
from calliindex.store import features
from calliindex.store.models import Character, Label
from calliindex.transcription import split_characters
from calliindex.vocabulary import Field, Role


def is_transcribed(session: Session, rows: PageRows) -> bool:
    """Whether the page's text, or else its image's, names each character of its main text."""
    page = rows.page
    if page.misfit and not all(one.text for one in rows.characters if one.is_main):
        return False  # The count may agree by chance, and a new cut may well fit better.
    if own := rows.said_of(page).get(Field.TEXT):
        text, where = own.value, Character.page_id == page.id
    else:
        text = session.scalar(select(Label.character).filter_by(image_id=page.image_id))
        where = Character.image_id == page.image_id
    if not page.width or not (named := split_characters(text or "")):
        return False
    return len(named) == session.scalar(select(func.count()).where(where, Character.is_main))


def reconciled(found: Segmentation, rows: PageRows, pixels: Pixels, has_text: bool) -> Segmentation:
    """The new cut, but with the stored main text where labels vouch for that and it would be lost.

    A transcription that fits vouches for each box, and their order. A style or a writer vouches
    only that a picture of one character shows one.
    """
    page = rows.page
    stored = [c for c in rows.characters if c.found_role == Role.MAIN and _was_found(c)]
    stored.sort(key=lambda one: one.found_position or 0)
    old, new = list(map(_found_box, stored)), [one.box for one in found.having(Role.MAIN)]
    if has_text:
        pairs = coinciding(new, old)
        is_lost = not (len(new) == len(old) == pairs.sum() == pairs.trace())
    else:
        is_lost = not (new or page.is_cut) and any(one.style or one.writer_id for one in stored)
    if not is_lost:
        return found
    region_of = {line.id: line.region_id for line in rows.lines}
    main = [
        _region(list(map(_found_box, own)), pixels, not page.is_cut, found.turn)
        for _, own in groupby(stored, lambda one: region_of.get(one.line_id or 0))
    ]
    rest = [
        region
        for region in found.regions
        if region.role != Role.MAIN
        and page.is_cut
        and not coinciding([one.box for one in region.characters], old).any()
    ]
    return replace(found, is_cut=page.is_cut, regions=main + rest)


def add_samples(found: Segmentation, rows: PageRows, pixels: Pixels) -> None:
    """The enrol job comes long after a bulk of pages is cut, and their writers must not vanish."""
    if not any(one.writer_id for one in rows.characters):
        return
    # Slow to load, and seldom needed here.
    from calliindex.services.pipeline.specimens import found_marks
    from calliindex.writer.features import extract

    main = found.having(Role.MAIN)
    for one, sample in zip(main, extract(found_marks(pixels, found, main)), strict=True):
        if sample:
            one.features[HAND] = sample.packed


def store_samples(
    session: Session, made: Mapping[Character, Mapping[str, bytes] | None], stale: Stale
) -> None:
    """Those of `add_samples`, for the characters that have none."""
    samples = {one: own[HAND] for one, own in made.items() if own and HAND in own}
    if not samples:
        return
    held = features.read(session, HAND, [one.id for one in samples])
    model_id = features.register(session, {HAND: outputs.layout_of(outputs.PACKED)})[HAND]
    features.put(session, {(c.id, model_id): samples[c] for c in samples if c.id not in held})
    stale.unenrolled.update(one.page_id for one in samples)


def _was_found(one: Character) -> bool:
    return one.found_box is not None and one.found_position is not None


def _found_box(one: Character) -> Box:
    return parse_box(str(one.found_box))


def _region(boxes: Sequence[Box], pixels: Pixels, is_framed: bool, turn: float) -> Region:
    """Of boxes in reading order, whose lines a released library did not record."""
    corners = np.array(boxes)
    steps = np.diff(corners[:, :2] + corners[:, 2:] / 2, axis=0)
    in_rows = 2 * (abs(steps[:, 0]) > abs(steps[:, 1])).sum() > len(steps)
    starts = (np.flatnonzero(steps[:, 0 if in_rows else 1] <= 0) + 1).tolist()
    lines = [
        Line([inked(pixels, box, is_framed, turn) for box in boxes[start:end]])
        for start, end in pairwise([0, *starts, len(boxes)])
    ]
    return Region(Role.MAIN, around(boxes), Direction.ROWS if in_rows else Direction.COLUMNS, lines)
