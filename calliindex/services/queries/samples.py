"""How much of a writer's hand is enrolled, and whether it is all of a piece."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.containers import Box, around
from calliindex.services.annotations import writers
from calliindex.services.context import Context
from calliindex.services.pipeline.enrolled import Stored, read_enrolled
from calliindex.store.locations import FIRST_PATH
from calliindex.store.models import Character, Image
from calliindex.store.sql import chunked
from calliindex.writer.answers import Verdict
from calliindex.writer.auto import reference
from calliindex.writer.auto.grouping import group, runs
from calliindex.writer.auto.profile import AMOUNT, Profiles, pooled, profile_of

_GROUPED = 200
"""So many of the longest passages decide which hand is the writer's."""


@dataclass(frozen=True)
class Sample:
    """A page's characters by one writer, or some of its lines where the hand changes."""

    path: str | None
    image: str
    page: int
    box: Box
    characters: int
    log10_likelihood_ratio: float | None
    """That whoever wrote most of the others wrote this too. None if there are no others."""
    unlike: bool
    """Whether that ratio says, conclusively, that they did not."""


@dataclass(frozen=True)
class Enrolment:
    writer: str
    characters: int
    """Those that were usable."""
    worth: int
    """As so many different characters: copies count once, and repeats for less."""
    samples: list[Sample]


def read_enrolment(context: Context, name: str) -> Enrolment:
    with context.database.read() as session:
        writer = writers.require(session, name, or_on_the_way=True).name
        enrolled = read_enrolled(context, session, [writer])
        if not enrolled:
            return Enrolment(writer, 0, 0, [])
        passages = list(_passages(enrolled))
        profiles = np.array([_profile(one) for one in passages])
        usual, places = _usual(profiles), locate(session, enrolled)
    total, samples = pooled(profiles[usual]), []
    for own, profile, is_usual in zip(passages, profiles, usual, strict=True):
        found = None
        if usual.sum() > is_usual:
            found = reference.compare(profile, _without(total, profile) if is_usual else total)
        box = around(places[one.id][3] for one in own)
        ratio = found.log10_likelihood_ratio if found else None
        is_unlike = bool(found and found.verdict == Verdict.DIFFERENT)
        samples.append(Sample(*places[own[0].id][:3], box, len(own), ratio, is_unlike))
    return Enrolment(writer, len(enrolled), round(float(_profile(enrolled)[AMOUNT])), samples)


def _passages(enrolled: Sequence[Stored]) -> Iterator[list[Stored]]:
    for _, region in groupby(enrolled, lambda one: (one.page, one.region_id)):
        lines = [list(line) for _, line in groupby(region, lambda one: one.line_id)]
        for run in runs([np.array([one.features.traits for one in line]) for line in lines]):
            yield [one for at in run for one in lines[at]]


def _usual(profiles: Profiles) -> np.ndarray:
    """Which passages are in the hand that has the most writing; all, unless one hand has most."""
    longest = np.argsort(-profiles[:, AMOUNT], kind="stable")[:_GROUPED]
    hands = np.array([hand or 0 for hand in group(profiles[longest])])
    amounts = np.bincount(hands, profiles[longest, AMOUNT])
    usual = np.ones(len(profiles), bool)
    if np.count_nonzero(amounts[1:]) > 1:
        usual[longest] = np.isin(hands, [0, 1 + int(amounts[1:].argmax())])
    return usual


def _profile(samples: Sequence[Stored]) -> Profiles:
    return profile_of(np.array([one.features.traits for one in samples]))


def _without(total: Profiles, part: Profiles) -> Profiles:
    return pooled(np.stack([total, np.append(part[:AMOUNT], -part[AMOUNT])]))


def locate(
    session: Session, enrolled: Sequence[Stored]
) -> dict[int, tuple[str | None, str, int, Box]]:
    query = select(Character, FIRST_PATH, Image.sha256).join(Image)
    return {
        one.id: (path, sha256, one.page, one.box)
        for ids in chunked([one.id for one in enrolled])
        for one, path, sha256 in session.execute(query.where(Character.id.in_(ids)))
    }
