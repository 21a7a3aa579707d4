"""`enqueue --wait` on unlabelled files, by this calliindex and by another checkout in turn."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from statistics import median

import calliindex
from calliindex.benchmarks.dataset import Sample
from calliindex.benchmarks.ingest.costs import Cost, cost_of
from calliindex.benchmarks.report import Cell, Table
from calliindex.benchmarks.scratch import run_command, scratch_settings
from calliindex.errors import CalliindexError, UsageError

NOTE = (
    "Beside another checkout, each time is the median of the rounds, from the command's start to "
    "its end, in a new library."
)


@dataclass(frozen=True)
class Checkout:
    root: Path

    @property
    def variables(self) -> dict[str, str]:
        """Those under which Python imports it, and compiles it only once."""
        return {"PYTHONPATH": str(self.root), "PYTHONSAFEPATH": "1", "PYTHONDONTWRITEBYTECODE": ""}

    def require_imported(self) -> None:
        """Python would quietly fall back on the installed package, and the ratio would be 1."""
        command = [sys.executable, "-c", "import calliindex; print(calliindex.__file__)"]
        variables = os.environ | self.variables
        said = subprocess.run(command, env=variables, capture_output=True, text=True).stdout.strip()
        if Path(said).resolve() != (self.root / "calliindex/__init__.py").resolve():
            raise UsageError(f"Python finds no calliindex in {self.root}; give a checkout's root.")


@dataclass(frozen=True)
class _Run:
    cost: Cost
    characters: int


def measure_against(other: Checkout, inputs: Mapping[str, Sequence[Sample]], rounds: int) -> Table:
    """The files of each input must all differ, since a library stores like ones once."""
    sides = {"other": other, "this": Checkout(Path(calliindex.__file__).parents[1])}
    rows: list[dict[str, Cell]] = []
    with tempfile.TemporaryDirectory(prefix="calliindex-benchmark-") as scratch:
        first = _unlabelled(next(iter(inputs.values()))[:1], Path(scratch, "first"))
        for checkout in sides.values():
            _ingest(checkout, first)  # Compiles the code and brings it into memory.
        for name, samples in inputs.items():
            folder = _unlabelled(samples, Path(scratch, name))
            runs: dict[str, list[_Run]] = {side: [] for side in sides}
            for turn in range(rounds):
                for side in reversed(sides) if turn % 2 else sides:
                    runs[side].append(_ingest(sides[side], folder))
            for side, own in runs.items():
                cost = _median(own)
                row: dict[str, Cell] = {"input": name, "checkout": side, "images": len(samples)}
                row |= {"characters": own[0].characters, **cost.cells()}
                row["images a second"] = len(samples) / cost.wall
                rows.append(row | _median(runs["other"]).against(cost, "times the other's rate"))
    return Table(f"Unlabelled ingest beside {other.root}", rows)


def _unlabelled(samples: Iterable[Sample], folder: Path) -> Path:
    folder.mkdir()
    for number, sample in enumerate(samples):
        (folder / f"{number:06}{PurePosixPath(sample.path).suffix}").write_bytes(sample.data)
    return folder


def _ingest(checkout: Checkout, folder: Path) -> _Run:
    with scratch_settings() as settings:
        run = partial(run_command, settings, variables=checkout.variables)
        cost = cost_of(partial(run, ["enqueue", str(folder), "--wait"]))
        status = json.loads(run(["status", "--json"]))
    if status["images"] != (given := len(list(folder.iterdir()))):
        raise CalliindexError(f"{checkout.root} stored {status['images']} of {given} files.")
    return _Run(cost, status["characters"])


def _median(runs: Sequence[_Run]) -> Cost:
    return Cost(median(run.cost.wall for run in runs), median(run.cost.cpu for run in runs))
