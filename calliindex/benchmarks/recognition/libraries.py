"""What a user's labels do to the answers: small and lopsided libraries, and added styles."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from calliindex.benchmarks.recognition.accuracy import accuracies, calibration_error, trials
from calliindex.benchmarks.recognition.reading import Reading, answer, library
from calliindex.benchmarks.report import Cell, LinePlot, Table
from calliindex.progress import track

SIZES = (5, 30, 200, 1000)
_FEW = 5
_DOZEN = 12
_ADDED = "added style"
_MOST_HANDS = 20


def library_curve(known: Sequence[Reading], unseen: Sequence[Reading]) -> tuple[Table, LinePlot]:
    """Each kind of library is drawn once for every style; the table has the mean and the worst."""
    empty = trials(None, unseen)
    baseline = accuracies(empty)["mean"]
    results = defaultdict(list, {("empty", 0): [(baseline, calibration_error(empty))]})
    for kind, size, members in track(list(_libraries(known)), "Trying libraries"):
        asked = trials(library(members), unseen)
        results[kind, size].append((accuracies(asked)["mean"], calibration_error(asked)))
    rows: list[dict[str, Cell]] = []
    lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for (kind, size), figures in results.items():
        means, errors = zip(*figures, strict=True)
        rows.append(
            {
                "library": kind,
                "n": size,
                "libraries": len(means),
                "mean": fmean(means),
                "worst": min(means),
                "worst against empty": min(means) - baseline,
                "worst calibration error": max(errors),
            }
        )
        lines[kind] += [(n, min(means)) for n in ([size] if size else SIZES)]
    title = "Small and lopsided libraries"
    return Table(title, rows), LinePlot(title, "n", "worst mean accuracy", dict(lines), log_x=True)


def _libraries(known: Sequence[Reading]) -> Iterator[tuple[str, int, list[Reading]]]:
    random = np.random.default_rng(0)
    styles = defaultdict(list)
    for place in random.permutation(len(known)):
        styles[known[place].sample.style].append(known[place])
    for size in SIZES:
        yield "n of each style", size, [r for members in styles.values() for r in members[:size]]
    for turn, (style, members) in enumerate(styles.items()):
        few = [r for other, rest in styles.items() if other != style for r in rest[:_FEW]]
        for size in SIZES:
            yield "n of one style only", size, members[:size]
        for size in SIZES[1::2]:
            yield f"n of one style, {_FEW} of the others", size, members[:size] + few
            works = [_work_of(rest[turn % len(rest)], rest)[:size] for rest in styles.values()]
            yield "one work a style, up to n", size, [r for work in works for r in work]


def _work_of(reading: Reading, readings: Sequence[Reading]) -> list[Reading]:
    return [other for other in readings if other.sample.group == reading.sample.group]


def own_label_table(unseen: Sequence[Reading]) -> Table:
    """Label a dozen characters of one hand, then ask about the rest of it and about the others."""
    hands = defaultdict(list)
    for reading in unseen:
        hands[reading.sample.group, reading.sample.style].append(reading)
    large = [hand for (group, _), hand in hands.items() if group and len(hand) > _DOZEN]
    alone = {id(hand): accuracies(trials(None, hand[_DOZEN:]))["mean"] for hand in large}
    hardest = sorted(large, key=lambda hand: alone[id(hand)])[: _MOST_HANDS // 2]
    spread = large[:: 1 + len(large) // _MOST_HANDS]
    rows = [
        _taught(title, chosen, label, unseen)
        for title, chosen, label in (
            ("the hardest hands, with their styles", hardest, None),
            ("any hand, as an added style", spread, _ADDED),
        )
        if chosen
    ]
    return Table(f"After labelling {_DOZEN} characters of one hand", rows)


def _taught(
    title: str, hands: Sequence[list[Reading]], label: str | None, unseen: Sequence[Reading]
) -> dict[str, Cell]:
    right: dict[str, list[float]] = defaultdict(list)
    for hand in hands:
        first = hand[0].sample
        style = label or first.style
        taught = library(replace(r, sample=replace(r.sample, style=style)) for r in hand[:_DOZEN])
        others = [r for r in unseen if r.sample.group != first.group]
        for moment, fusion in (("before", None), ("after", taught)):
            right[f"same hand, {moment}"] += [
                said.style == style for said in answer(fusion, hand[_DOZEN:])
            ]
            if others:
                right[f"other hands, {moment}"].append(accuracies(trials(fusion, others))["mean"])
    shares = {name: fmean(values) for name, values in sorted(right.items(), reverse=True)}
    return {"labelled": title, "hands": len(hands), **shares}
