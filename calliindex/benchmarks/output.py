"""Saving a report as JSON and as plots."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calliindex.benchmarks.report import LinePlot, MatrixPlot, Report


def save_report(report: Report, folder: Path) -> None:
    """Write NAME.json and one NAME-TITLE.png a plot."""
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(asdict(report), ensure_ascii=False, indent=1)
    (folder / f"{report.name}.json").write_text(text, encoding="utf-8")
    for plot in report.plots:
        figure = Figure(figsize=(7, 5), layout="constrained")
        axes = figure.subplots()
        axes.set_title(plot.title, wrap=True)
        if isinstance(plot, LinePlot):
            _draw_lines(axes, plot)
        else:
            _draw_matrix(axes, plot)
        slug = re.sub(r"\W+", "-", plot.title.lower()).strip("-")
        figure.savefig(folder / f"{report.name}-{slug}.png", dpi=110)


def _draw_lines(axes: Axes, plot: LinePlot) -> None:
    for name, points in plot.lines.items():
        axes.plot([x for x, _ in points], [y for _, y in points], marker="o", label=name)
    axes.set(
        xlabel=plot.x_label,
        ylabel=plot.y_label,
        xscale="log" if plot.log_x else "linear",
        yscale="log" if plot.log_y else "linear",
    )
    axes.grid(alpha=0.3)
    axes.legend()


def _draw_matrix(axes: Axes, plot: MatrixPlot) -> None:
    counts = np.array(plot.counts)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(plot.columns)), plot.columns, rotation=20)
    axes.set_yticks(range(len(plot.rows)), plot.rows)
    axes.set(xlabel="answer", ylabel="true style")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
