"""What a benchmark found, apart from how it is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, Cell]]
    """One mapping a row, from column name to value. None is a figure that was not measured."""


@dataclass(frozen=True)
class LinePlot:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    """The (x, y) points of each named line."""
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class MatrixPlot:
    """A confusion matrix: counts, with the true class down and the answer across."""

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    counts: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Report:
    name: str
    tables: Sequence[Table]
    plots: Sequence[LinePlot | MatrixPlot] = field(default_factory=list)
    notes: Sequence[str] = field(default_factory=list)
