"""Fitting the recognisers on a trial's enrolment and asking them its questions."""

import multiprocessing
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from calliindex.benchmarks.writer.splits import Case, Item, Trial
from calliindex.errors import BadInputError
from calliindex.imaging.decode import decode
from calliindex.imaging.ink import find_ink
from calliindex.progress import track
from calliindex.settings import load_settings
from calliindex.threads import limit_threads
from calliindex.vocabulary import NO_WRITING, WriterMethod
from calliindex.writer.answers import Identification, inconclusive
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.features import Enrolled, Features, Mark, Specimen, extract
from calliindex.writer.published.decision import FEATURES, decide
from calliindex.writer.published.model import PublishedModel

Stored = Mapping[int, Features]
"""Features by the image's place. Blank images are absent."""

PUBLISHED = (WriterMethod.VOTE, WriterMethod.RANKS, WriterMethod.WDIH)
ALONE = FEATURES[1:]
"""The features that no method of the product uses alone."""

_NO_ANSWER = inconclusive(NO_WRITING)


@dataclass(frozen=True, slots=True)
class Answer:
    """What one method said of one case."""

    method: str
    writer: str
    size: int
    is_stranger: bool
    is_right: bool
    """Whether the first candidate is the writer, named or not."""
    is_named: bool
    strength: float
    """What a threshold would act on: the confidence, the winner's votes, or else its lead."""
    genuine: tuple[float, ...] = ()
    """The log10 likelihood ratios of verifying the case against its own writer."""
    impostor: tuple[float, ...] = ()


def features_of(data: bytes, published: bool = True) -> Features | None:
    """Of a file that shows one character."""
    try:
        pixels = decode(data)
    except BadInputError:
        return None
    glyph = find_ink(pixels)
    return extract([Mark(lambda: pixels, glyph.ink if glyph else None, True)], published)[0]


def fresh_processes(count: int) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(count, mp_context=context, initializer=limit_threads)


def run_trials(trials: Sequence[Trial], stored: Stored, title: str) -> list[list[Answer]]:
    """Run one trial at a time on each of CALLIINDEX_WORKERS processes, keeping the order."""
    needed = [
        {item.place: stored[item.place] for item in _items(trial) if item.place in stored}
        for trial in trials
    ]
    with fresh_processes(load_settings().workers) as pool:
        return list(track(pool.map(run_trial, trials, needed), title, len(trials)))


def run_trial(trial: Trial, stored: Stored) -> list[Answer]:
    """Each model's `identify` is called as its two steps, so a character is compared only once."""
    specimens = {
        item: Specimen(item.character if trial.named else None, stored[item.place])
        for item in _items(trial)
        if item.place in stored
    }
    enrolled = [
        Enrolled(item.writer, specimens[item].character, specimens[item].features)
        for item in trial.enrolled
        if item in specimens
    ]
    asked = {i: specimens[i] for case in trial.cases for i in case.items if i in specimens}
    answers = list(_ask_auto(enrolled, trial.cases, asked))
    if trial.published:
        answers += _ask_published(enrolled, trial.cases, asked)
    return answers


def _items(trial: Trial) -> set[Item]:
    return {*trial.enrolled, *(item for case in trial.cases for item in case.items)}


def _ask_auto(
    enrolled: Sequence[Enrolled], cases: Sequence[Case], specimens: Mapping[Item, Specimen]
) -> Iterator[Answer]:
    model = AutoModel.fit(enrolled)
    writers = {sample.writer for sample in enrolled}
    examined = {item: model.examine(specimen) for item, specimen in specimens.items()}
    for case in cases:
        found, ratios = _NO_ANSWER, dict.fromkeys(writers.intersection(case.claims), 0.0)
        if asked := [examined[item] for item in case.items if item in examined]:
            weighed = model.weigh(asked)
            found = weighed.identification(top=1)
            ratios = {claim: weighed.verification(claim).log10_likelihood_ratio for claim in ratios}
        yield Answer(
            WriterMethod.AUTO,
            case.writer,
            len(case.items),
            is_stranger=case.writer not in writers,
            is_right=_is_right(found, case),
            is_named=found.writer is not None,
            strength=found.confidence,
            genuine=tuple(ratio for claim, ratio in ratios.items() if claim == case.writer),
            impostor=tuple(ratio for claim, ratio in ratios.items() if claim != case.writer),
        )


def _ask_published(
    enrolled: Sequence[Enrolled], cases: Sequence[Case], specimens: Mapping[Item, Specimen]
) -> Iterator[Answer]:
    model = PublishedModel.fit(enrolled)
    compared = {item: model.compare(specimen) for item, specimen in specimens.items()}
    for case in cases:
        rows = [row for row in map(compared.get, case.items) if row is not None]
        found: dict[str, Identification] = dict.fromkeys((*PUBLISHED, *ALONE), _NO_ANSWER)
        if rows:
            distances = np.stack(rows)
            found |= {m: decide(distances, model.writers, m, top=2) for m in PUBLISHED}
            for feature in ALONE if len(case.items) == 1 else ():
                alone = distances[:, [FEATURES.index(feature)]]
                found[feature] = decide(alone, model.writers, WriterMethod.VOTE, top=2)
        for method in found if len(case.items) == 1 else PUBLISHED:
            first, second = [c.score for c in found[method].candidates] or (0.0, 0.0)
            yield Answer(
                method,
                case.writer,
                len(case.items),
                is_stranger=False,
                is_right=_is_right(found[method], case),
                is_named=found[method].writer is not None,
                strength=first if method == WriterMethod.VOTE else first - second,
            )


def _is_right(found: Identification, case: Case) -> bool:
    return bool(found.candidates) and found.candidates[0].writer == case.writer
