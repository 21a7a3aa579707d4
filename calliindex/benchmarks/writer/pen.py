"""Few writers, strangers, and another page, pen or medium than the one that was enrolled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from calliindex.benchmarks import sheets
from calliindex.benchmarks.dataset import grouped, load_samples, map_images, worker_pool
from calliindex.benchmarks.render import png
from calliindex.benchmarks.report import Cell, LinePlot, Table
from calliindex.benchmarks.writer.measures import adjusted_rand, cllr, equal_error_rate, share
from calliindex.benchmarks.writer.scraps import AMOUNTS, CHANGES, LINE, PAGE, Scrap, scraps_of
from calliindex.benchmarks.writer.trials import features_of
from calliindex.errors import UsageError
from calliindex.progress import track
from calliindex.writer.answers import Comparison, Verdict
from calliindex.writer.auto.grouping import group
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.auto.profile import Profiles, profile_of
from calliindex.writer.auto.reference import compare
from calliindex.writer.features import Enrolled, Features, Specimen

ENROLLED = (2, 10, 20)
_USUAL = 10
_DRAWS = {2: 120, 10: 40, 20: 24}
_TIPPETT_POINTS = np.arange(-3, 4.01, 0.25)

Documents = Mapping[tuple[str, str], Sequence[Scrap]]
"""By writer and sample. Each one's first scrap is the whole of it."""
Row = dict[str, Cell]


@dataclass(frozen=True, slots=True)
class Outcome:
    enrolled: int
    kind: str
    samples: tuple[str, str]
    """The enrolled one, and the questioned."""
    is_stranger: bool
    is_first: bool
    verdict: Verdict


def on_pages(source: Path) -> list[Table | LinePlot]:
    """Enrol one page of some writers, and question the other page of all."""
    pages = grouped(
        [one for one in load_samples(source) if one.writer], lambda one: str(one.writer)
    )
    if len(pages) < 3 or any(len(own) != 2 for own in pages.values()):
        raise UsageError("--pen-pages needs at least three writers, with two pages each.")
    files = {
        (name, str(at + 1)): one.data for name, own in pages.items() for at, one in enumerate(own)
    }
    with worker_pool() as pool:
        found = track(pool.map(scraps_of, files.values()), "Cutting questions", len(files))
        return measure_pages(dict(zip(files, found, strict=True)))


def measure_pages(documents: Documents) -> list[Table | LinePlot]:
    writers = len(documents) // 2
    outcomes = list(_outcomes(documents, (*ENROLLED, writers)))
    usual = max(count for count in ENROLLED if count <= min(_USUAL, writers - 1))
    lines = [one for one in outcomes if one.enrolled == usual]
    pairs = _comparisons(documents)
    whole = {key: own[0] for key, own in documents.items() if own[0].specimens}
    hands, truth = group(np.array([*map(_profile, whole.values())])), [name for name, _ in whole]
    sorting: Row = {
        "pages": len(truth),
        "writers": writers,
        "groups": len(set(hands) - {None}),
        "adjusted Rand index": adjusted_rand(truth, [hand or -at for at, hand in enumerate(hands)]),
    }
    return [
        Table("Pen pages: verdicts", _grid(outcomes, [*map(str, AMOUNTS), PAGE])),
        Table(f"Pen pages: a line, with {usual} enrolled", _grid(lines, list(CHANGES))),
        Table("Pen pages: one hand or two", [_compared(kind, *own) for kind, own in pairs.items()]),
        Table("Pen pages: grouping", [sorting]),
        _tippett(pairs),
    ]


def across_media(folder: Path, split: str) -> list[Table | LinePlot]:
    """Enrol the names as written on one medium, and question them as written on another."""
    glyphs = sheets.read_one(path := folder / "pen-names.tif", split)
    if not len(glyphs):
        raise UsageError(f"{path} has no glyphs in the split {split}.")
    files = [
        png(Image.fromarray(np.pad(255 - ink, 8, constant_values=255))) for ink in glyphs.inks()
    ]
    keys = zip(glyphs.hand.tolist(), sheets.samples_of(path, split).tolist(), strict=True)
    written: dict[tuple[str, str], list[Specimen]] = defaultdict(list)
    for key, text, found in zip(
        keys, glyphs.character.tolist(), map_images(_unpublished, files), strict=True
    ):
        written[key] += [Specimen(text, found)] if found else []
    return measure_media(written)


def measure_media(written: Mapping[tuple[str, str], list[Specimen]]) -> list[Table | LinePlot]:
    random, amounts = Random(0), AMOUNTS[:-1]
    documents = {
        key: [
            Scrap("all", own),
            *(Scrap(str(n), random.sample(own, min(n, len(own)))) for n in amounts),
        ]
        for key, own in written.items()
    }
    outcomes = list(_outcomes(documents, ENROLLED))
    across = [one for one in outcomes if len(set(one.samples)) > 1]
    whole = [one for one in outcomes if one.kind == "all" and one.enrolled == _USUAL]
    media = [
        {"enrolled on": known, "questioned on": asked, **_rates(own)}
        for (known, asked), own in sorted(grouped(whole, lambda one: one.samples).items())
    ]
    tables = [
        Table("Names on another medium: verdicts", _grid(across, [*map(str, amounts), "all"])),
        Table(f"All the names, with {_USUAL} enrolled", media),
    ]
    return [table for table in tables if table.rows]


def _unpublished(data: bytes) -> Features | None:
    return features_of(data, published=False)


def _outcomes(documents: Documents, counts: Sequence[int]) -> Iterator[Outcome]:
    """Those who are not drawn are the strangers, whose every sample is questioned."""
    writers, samples = (sorted(set(names)) for names in zip(*documents, strict=True))
    for count in (count for count in dict.fromkeys(counts) if count <= len(writers)):
        draws = _DRAWS[count] if count < len(writers) else len(samples)
        for draw in track(range(draws), f"{count} enrolled", draws):
            random, known = Random(f"{count} {draw}"), samples[draw % len(samples)]
            chosen = random.sample(writers, count)
            model = AutoModel.fit(
                [
                    Enrolled(writer, one.character, one.features)
                    for writer in chosen
                    for whole in documents.get((writer, known), ())[:1]
                    for one in whole.specimens
                ]
            )
            rest = [writer for writer in writers if writer not in chosen]
            asked = {*chosen, *random.sample(rest, min(len(rest), max(count, 4)))}
            for (writer, sample), scraps in documents.items():
                is_stranger = writer not in chosen
                if writer in asked and (sample != known or (is_stranger and len(samples) > 2)):
                    for scrap in scraps:
                        found = model.identify(scrap.specimens, top=1)
                        is_first = [one.writer for one in found.candidates] == [writer]
                        yield Outcome(
                            count, scrap.kind, (known, sample), is_stranger, is_first, found.verdict
                        )


def _grid(outcomes: Sequence[Outcome], kinds: Sequence[str]) -> list[Row]:
    cells = grouped(outcomes, lambda one: (one.enrolled, one.kind))
    return [
        {"enrolled": count, "question": kind, **_rates(cells[count, kind])}
        for count in sorted({count for count, _ in cells})
        for kind in kinds
        if (count, kind) in cells
    ]


def _rates(outcomes: Sequence[Outcome]) -> Row:
    known = [one for one in outcomes if not one.is_stranger]
    strangers = [one for one in outcomes if one.is_stranger]
    return {
        "asked": len(outcomes),
        "strangers named": share(one.verdict == Verdict.NAMED for one in strangers),
        "writer excluded": share(one.verdict == Verdict.NONE_OF_THESE for one in known),
        "named wrongly": share(one.verdict == Verdict.NAMED and not one.is_first for one in known),
        "named rightly": share(one.verdict == Verdict.NAMED and one.is_first for one in known),
        "first": share(one.is_first for one in known),
        "strangers excluded": share(one.verdict == Verdict.NONE_OF_THESE for one in strangers),
    }


def _comparisons(documents: Documents) -> dict[str, tuple[list[Comparison], list[Comparison]]]:
    """By kind of scrap, its comparisons with a whole page by the same writer, and by another."""
    found: dict[str, tuple[list[Comparison], list[Comparison]]] = {
        kind: ([], []) for kind in (*map(str, AMOUNTS), LINE, PAGE)
    }
    pages = {key: _profile(own[0]) for key, own in documents.items() if own[0].specimens}
    for one, other in combinations(pages, 2):
        found[PAGE][one[0] != other[0]].append(compare(pages[one], pages[other]))
    for key, scraps in documents.items():
        for scrap in (one for one in scraps[1:] if one.kind in found and one.specimens):
            profile = _profile(scrap)
            for (writer, sample), page in pages.items():
                if sample != key[1]:
                    found[scrap.kind][writer != key[0]].append(compare(profile, page))
    return {kind: own for kind, own in found.items() if all(own)}


def _profile(scrap: Scrap) -> Profiles:
    return profile_of(np.array([one.features.traits for one in scrap.specimens]))


def _ratios(comparisons: Sequence[Comparison]) -> list[float]:
    return [one.log10_likelihood_ratio for one in comparisons]


def _compared(kind: str, same: Sequence[Comparison], different: Sequence[Comparison]) -> Row:
    return {
        "against a page": kind,
        "pairs": len(same) + len(different),
        "EER": equal_error_rate(_ratios(same), _ratios(different)),
        "Cllr": cllr(_ratios(same), _ratios(different)),
        "two called same": share(one.verdict == Verdict.SAME for one in different),
        "one called different": share(one.verdict == Verdict.DIFFERENT for one in same),
        "one called same": share(one.verdict == Verdict.SAME for one in same),
        "two called different": share(one.verdict == Verdict.DIFFERENT for one in different),
    }


def _tippett(pairs: Mapping[str, tuple[list[Comparison], list[Comparison]]]) -> LinePlot:
    lines = {
        f"{kind}{' characters' * kind.isdigit()}, {truth}": [
            (float(at), float(np.mean(np.array(_ratios(own)) >= at))) for at in _TIPPETT_POINTS
        ]
        for kind in ("3", LINE, PAGE)
        if kind in pairs
        for truth, own in zip(("one hand", "two hands"), pairs[kind], strict=True)
    }
    return LinePlot("Tippett plot", "log10 likelihood ratio", "share at least as great", lines)
