"""A sheet of questioned samples, grouped into cases that are each by one hand."""

from dataclasses import dataclass
from pathlib import Path

from calliindex.errors import BadInputError
from calliindex.sources.sheet import path_key
from calliindex.sources.table import Row


@dataclass(frozen=True)
class Questioned:
    file: Path
    characters: str | None


def group_cases(rows: list[Row], folder: Path) -> dict[str, list[Questioned]]:
    """The cases in order of first mention. Paths are relative to `folder`."""
    cases: dict[str, list[Questioned]] = {}
    for row in rows:
        if row.fault:
            raise BadInputError(f"row {row.number}: {row.fault}")
        for column in ("case", "path"):
            if not row.cells.get(column):
                raise BadInputError(f"row {row.number} has no {column}")
        questioned = Questioned(folder / path_key(row.cells["path"]), row.cells.get("character"))
        cases.setdefault(row.cells["case"], []).append(questioned)
    if not cases:
        raise BadInputError("the sheet has no cases")
    return cases
