"""How often the default recogniser is right, and whether it knows when."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from calliindex.benchmarks.dataset import with_whole
from calliindex.benchmarks.recognition.inputs import CHANGES, FRAMINGS, rough_crops
from calliindex.benchmarks.recognition.reading import Reader, Reading, answer, judge
from calliindex.benchmarks.report import Cell, LinePlot, Table
from calliindex.errors import CalliindexError
from calliindex.style.fusion import Fusion
from calliindex.style.published.vote import Verdict
from calliindex.style.summary import Summary, combine
from calliindex.vocabulary import style_order

Libraries = Mapping[str, Fusion | None]
"""None is the empty one."""
Trial = tuple[str, Summary]
"""The true style and the answer."""

SEVERAL = 7
_DRAWS_A_GROUP = 20
_BINS = 10


def trials(fusion: Fusion | None, readings: Sequence[Reading]) -> list[Trial]:
    truths = [str(reading.sample.style) for reading in readings]
    return list(zip(truths, answer(fusion, readings), strict=True))


def accuracies(asked: Sequence[Trial]) -> dict[str, float]:
    """The share right in each style, and the mean of those shares. No answer is a wrong one."""
    styles = sorted({truth for truth, _ in asked}, key=style_order)
    shares = {s: fmean(said.style == s for truth, said in asked if truth == s) for s in styles}
    return shares | {"mean": fmean(shares.values())}


def reliability(asked: Sequence[Trial]) -> list[tuple[float, float, int]]:
    """Mean confidence, share right and count, for each tenth of confidence that occurs."""
    bins = defaultdict(list)
    for truth, said in asked:
        place = min(int(said.confidence * _BINS), _BINS - 1)
        bins[place].append((said.confidence, said.style == truth))
    return [
        (fmean(c for c, _ in members), fmean(right for _, right in members), len(members))
        for _, members in sorted(bins.items())
    ]


def calibration_error(asked: Sequence[Trial]) -> float:
    """The expected gap between confidence and accuracy (Naeini et al., 2015)."""
    return sum(count * abs(said - right) for said, right, count in reliability(asked)) / len(asked)


def character_results(libraries: Libraries, readings: Sequence[Reading]) -> list[Table | LinePlot]:
    one = {name: trials(fusion, readings) for name, fusion in libraries.items()}
    several = {name: _several(fusion, readings) for name, fusion in libraries.items()}
    tables = [Table("One character", _library_rows(one))]
    if any("source" in reading.sample.fields for reading in readings):
        tables.append(source_table("By source, with an empty library", readings))
    if rows := _library_rows(several):
        tables.append(Table(f"{SEVERAL} characters of one group", rows))
    lines = {name: [point[:2] for point in reliability(asked)] for name, asked in one.items()}
    lines["perfect"] = [(0, 0), (1, 1)]
    return [*tables, LinePlot("Reliability on one character", "confidence", "share right", lines)]


def source_table(title: str, readings: Sequence[Reading]) -> Table:
    sources = with_whole(readings, lambda reading: reading.sample.fields.get("source", "unknown"))
    return Table(title, [{"source": name, **_figures(trials(None, own))} for name, own in sources])


def rough_table(reader: Reader, sources: Mapping[str, Sequence[Reading]]) -> Table:
    """Ask about single characters, cut from pages by the boxes found there."""
    crops = [
        crop
        for source, pages in sources.items()
        for page in pages
        if page.sample.style
        if (boxes := [one.box for one in page.answer.characters if one.page == 1])
        for crop in rough_crops(page.sample, boxes, source)
    ]
    if not crops:
        raise CalliindexError("No characters to cut out were found on any page.")
    return source_table("Rough grey crops, by model-labelled boxes", reader.read(crops))


def single_table(reader: Reader, given: Sequence[Reading]) -> Table:
    """How often a picture of one character comes back as one."""
    rows: list[dict[str, Cell]] = []
    for framing in (None, *FRAMINGS):
        readings = reader.read([one.sample for one in given], framing) if framing else given
        one = sum(len(reading.boxes) == len(reading.main_boxes) == 1 for reading in readings)
        several = sum(len(reading.boxes) > 1 for reading in readings)
        rows.append(
            {
                "framing": framing or "as given",
                "asked": len(readings),
                "none": len(readings) - one - several,
                "several": several,
                "exactly one": one / len(readings),
                "mean accuracy": accuracies(trials(None, readings))["mean"],
            }
        )
    return Table("One character or several", rows)


def change_table(reader: Reader, libraries: Libraries, clean: Sequence[Reading]) -> Table:
    def means(readings: Sequence[Reading]) -> dict[str, float]:
        return {name: accuracies(trials(f, readings))["mean"] for name, f in libraries.items()}

    before = means(clean)
    rows: list[dict[str, Cell]] = []
    for change in (None, *CHANGES):
        row: dict[str, Cell] = {"change": change or "none"}
        after = means(reader.read([one.sample for one in clean], change)) if change else before
        for name, mean in after.items():
            row |= {name: mean, f"{name}, loss": before[name] - mean}
        rows.append(row)
    return Table("Mean accuracy on changed characters", rows)


def page_table(libraries: Libraries, pages: Sequence[Reading]) -> Table:
    rows: list[dict[str, Cell]] = []
    for name, fusion in libraries.items():
        asked = trials(fusion, pages)
        right = sum(said.style == truth for truth, said in asked)
        # The other libraries are asked about the main text alone, which is not all that mixes.
        mixed = sum(bool(said.mixed) for _, said in asked) if fusion is None else None
        counts = {"pages right": right, "right": right / len(asked), "shown as mixed": mixed}
        rows.append({"library": name, **_figures(asked), **counts})
    return Table("Style of whole pages", rows)


def _several(fusion: Fusion | None, readings: Sequence[Reading]) -> list[Trial]:
    """Random draws from each group that has enough images in one style."""
    groups: dict[tuple[str, str], list[list[Verdict]]] = defaultdict(list)
    for reading, verdicts in zip(readings, judge(fusion or Fusion(), readings), strict=True):
        if group := reading.sample.group:
            groups[group, str(reading.sample.style)].append(verdicts)
    random = np.random.default_rng(0)
    return [
        (style, combine([v for i in random.permutation(len(images))[:SEVERAL] for v in images[i]]))
        for (_, style), images in groups.items()
        if len(images) >= SEVERAL
        for _ in range(_DRAWS_A_GROUP)
    ]


def _library_rows(asked: Mapping[str, Sequence[Trial]]) -> list[dict[str, Cell]]:
    return [{"library": name, **_figures(own)} for name, own in asked.items() if own]


def _figures(asked: Sequence[Trial]) -> dict[str, Cell]:
    sure = [said.style == truth for truth, said in asked if not said.uncertain]
    return {
        "asked": len(asked),
        **accuracies(asked),
        "calibration error": calibration_error(asked),
        "uncertain": 1 - len(sure) / len(asked),
        "right when sure": fmean(sure) if sure else None,
    }
