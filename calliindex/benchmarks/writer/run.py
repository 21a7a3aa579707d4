"""`benchmark writer`: the publication's table and plots, and what `auto` adds to them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from calliindex.benchmarks.dataset import Sample, load_samples, map_images
from calliindex.benchmarks.report import LinePlot, Report, Table
from calliindex.benchmarks.writer import pen, splits, tables
from calliindex.benchmarks.writer.choices import WriterProtocol
from calliindex.benchmarks.writer.speed import MANY_WRITERS, measure_speed
from calliindex.benchmarks.writer.splits import Item, Trial
from calliindex.benchmarks.writer.tables import Results, Row
from calliindex.benchmarks.writer.trials import Answer, Stored, features_of, run_trials
from calliindex.errors import CalliindexError, UsageError

Plan = Mapping[int, Sequence[Trial]]
"""A protocol's trials for each value that it plots, and under 0 those for its table rows."""

_TITLES = {WriterProtocol.SAMPLES: f"{splits.FEW_SAMPLES} enrolled samples"}
_REPEATS = "--writers with at least two writers and two samples of each character"
_NEEDS = {
    WriterProtocol.OPEN_SET: "--writers with at least four writers and two samples of a character",
    WriterProtocol.OTHER_CHARACTERS: "--writers with at least two writers and two characters",
    WriterProtocol.CALLIGRAPHERS: "--calligraphers with at least two writers and two characters",
    WriterProtocol.PEN_PAGES: "--pen-pages",
    WriterProtocol.MEDIA: "--glyphs",
}


class Archive:
    """A source's samples. They are described when first needed, and only once."""

    def __init__(self, source: Path | None) -> None:
        self.name = source.name if source else ""
        self.samples: Sequence[Sample] = load_samples(source) if source else []
        self.items = splits.as_items(self.samples)
        self.writers = splits.writers_of(self.items)
        self.untuned = self.writers[len(self.writers) // 2 :]

    @cached_property
    def stored(self) -> Stored:
        found = map_images(features_of, [self.samples[item.place].data for item in self.items])
        stored = {item.place: data for item, data in zip(self.items, found, strict=True) if data}
        if not stored:
            raise CalliindexError(f"{self.name}: no writing was found in any image.")
        return stored

    def remark(self) -> str:
        return (
            f"{self.name}: {len(self.items):,} distinct images by {len(self.writers)} writers; "
            f"{len(self.items) - len(self.stored)} unreadable or blank, which as questions count "
            f"as rejected and wrong. The untuned half is the questions of {self.untuned[0]} to "
            f"{self.untuned[-1]}, against the same enrolment."
        )


@dataclass
class _Findings:
    tables: list[Table] = field(default_factory=list)
    plots: list[LinePlot] = field(default_factory=list)
    accuracy: list[Row] = field(default_factory=list)
    calibration: list[Row] = field(default_factory=list)

    def add(self, protocol: WriterProtocol, results: Mapping[int, Results]) -> None:
        main = results.get(0)
        curve = {value: found for value, found in results.items() if value}
        match protocol:
            case WriterProtocol.LEAVE_ONE_OUT:
                self.tables.append(tables.publication_table(results[0]))
                self.plots += [tables.characters_plot(results[0]), tables.votes_plot(results[0])]
            case WriterProtocol.SAMPLES:
                x_label = "enrolled samples of each character"
                self.plots.append(tables.settings_plot("By enrolled samples", x_label, curve))
            case WriterProtocol.WRITERS:
                self.plots.append(tables.settings_plot("By writers", "enrolled writers", curve))
        if main is None:
            return
        is_open = protocol is WriterProtocol.OPEN_SET
        self.accuracy += tables.open_set_rows(main) if is_open else tables.accuracy_rows(main)
        if protocol is WriterProtocol.LEAVE_ONE_OUT:
            self.accuracy.append(tables.rejection_row(main))
        self.calibration += tables.calibration_rows(main)


def benchmark_writer(
    writers: Path | None,
    calligraphers: Path | None,
    *,
    pen_pages: Path | None = None,
    glyphs: Path | None = None,
    split: str = "pen-test",
    protocols: Sequence[WriterProtocol] = (),
    exclude: Path | None = None,
    many_writers: int = MANY_WRITERS,
) -> Report:
    """Run the protocols; with none named, all that the inputs allow.

    `writers` has repeated samples of the same characters and `calligraphers` many different ones.
    Images of `calligraphers` that are also in `exclude` may be enrolled but are never questioned.
    """
    repeated, varied = Archive(writers), Archive(calligraphers)
    excluded = {sample.data for sample in load_samples(exclude)} if exclude else set()
    unaskable = {place for place, sample in enumerate(varied.samples) if sample.data in excluded}
    others = {
        WriterProtocol.PEN_PAGES: pen_pages and partial(pen.on_pages, pen_pages),
        WriterProtocol.MEDIA: glyphs and partial(pen.across_media, glyphs, split),
        WriterProtocol.SPEED: writers and partial(measure_speed, repeated.samples, many_writers),
    }
    able = {protocol: run for protocol, run in others.items() if run}
    plans, notes = _plan(protocols, repeated.items, varied.items, unaskable, able)

    findings = _Findings()
    answered: dict[tuple[Archive, Trial], list[Answer]] = {}
    archives = {p: varied if p is WriterProtocol.CALLIGRAPHERS else repeated for p in plans}
    for protocol, plan in plans.items():
        findings.add(protocol, _run(protocol, plan, archives[protocol], answered))
    if findings.accuracy:
        findings.tables += [
            Table("Accuracy of auto", findings.accuracy),
            Table("Confidence and verification of auto", findings.calibration),
        ]
    for run in (run for protocol, run in able.items() if protocol in protocols or not protocols):
        for part in run():
            if isinstance(part, Table):
                findings.tables.append(part)
            else:
                findings.plots.append(part)

    notes += [archive.remark() for archive in dict.fromkeys(archives.values())]
    if WriterProtocol.CALLIGRAPHERS in plans:
        notes.append(f"{varied.name}: {len(unaskable):,} images were excluded from the questions.")
    return Report("writer", findings.tables, findings.plots, notes)


def _plan(
    protocols: Sequence[WriterProtocol],
    repeated: Sequence[Item],
    varied: Sequence[Item],
    unaskable: set[int],
    others: Collection[WriterProtocol],
) -> tuple[dict[WriterProtocol, Plan], list[str]]:
    """A protocol that has no trial is an error if it was named, and else a note."""
    planners: dict[WriterProtocol, Callable[[], Plan]] = {
        WriterProtocol.LEAVE_ONE_OUT: lambda: {0: splits.leave_one_out(repeated)},
        WriterProtocol.SAMPLES: lambda: (
            splits.by_samples(repeated) | {0: splits.few_samples(repeated)}
        ),
        WriterProtocol.WRITERS: lambda: splits.by_writers(repeated),
        WriterProtocol.OPEN_SET: lambda: {0: splits.open_set(repeated)},
        WriterProtocol.OTHER_CHARACTERS: lambda: {0: splits.other_characters(repeated)},
        WriterProtocol.CALLIGRAPHERS: lambda: {0: splits.unknown_characters(varied, unaskable)},
    }
    plans: dict[WriterProtocol, Plan] = {}
    notes = []
    for protocol in (p for p in WriterProtocol if p in protocols or not protocols):
        if protocol in others:
            continue
        planned = planners[protocol]() if protocol in planners else {}
        if plan := {key: trials for key, trials in planned.items() if trials}:
            plans[protocol] = plan
            continue
        problem = f"The {protocol} protocol needs {_NEEDS.get(protocol, _REPEATS)}."
        if protocols:
            raise UsageError(problem)
        notes.append(f"Left out: {problem}")
    if not (plans or others):
        raise UsageError(
            f"Nothing can be measured; give {_REPEATS}, --calligraphers, --pen-pages or --glyphs."
        )
    return plans, notes


def _run(
    protocol: WriterProtocol,
    plan: Plan,
    archive: Archive,
    answered: dict[tuple[Archive, Trial], list[Answer]],
) -> dict[int, Results]:
    """The curves share trials with the tables, and `answered` keeps them from running twice."""
    wanted = dict.fromkeys(trial for trials in plan.values() for trial in trials)
    new = [trial for trial in wanted if (archive, trial) not in answered]
    for trial, answers in zip(new, run_trials(new, archive.stored, protocol), strict=True):
        answered[archive, trial] = answers
    return {
        key: Results(
            _TITLES.get(protocol, protocol.value),
            [answer for trial in trials for answer in answered[archive, trial]],
            archive.untuned,
        )
        for key, trials in plan.items()
    }
