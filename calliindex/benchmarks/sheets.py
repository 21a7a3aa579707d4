"""Glyph sheets: a one-bit TIFF whose pages are grids of glyphs, in the order of a CSV beside it."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calliindex.errors import CalliindexError

SIDE = 128
COLUMNS = ("character", "style", "hand", "split")
"""An empty cell is unknown."""

_GRID = 32
_ROW_BYTES = SIDE // 8


@dataclass(frozen=True)
class Sheets:
    bits: NDArray[np.uint8]
    """(n, 128, 16) packed rows."""
    character: NDArray[np.str_]
    style: NDArray[np.str_]
    hand: NDArray[np.str_]
    split: NDArray[np.str_]
    source: NDArray[np.str_]
    """The name of each glyph's sheet."""

    def __len__(self) -> int:
        return len(self.bits)

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Sheets":
        return Sheets(*(column[chosen] for column in vars(self).values()))

    def inks(self, chosen: int | slice | NDArray[np.intp] = slice(None)) -> NDArray[np.uint8]:
        """(..., 128, 128), ink 255 and paper 0."""
        return np.unpackbits(self.bits[chosen], axis=-1) * np.uint8(255)


def read(folders: Iterable[Path], split: str | None = None) -> Sheets:
    """Every glyph, or those of one split, for which only the pages that hold some are decoded."""
    paths = sorted(path for folder in folders for path in folder.glob("*.tif"))
    if not paths:
        raise CalliindexError("There are no glyph sheets (.tif files) in that folder.")
    parts = [vars(read_one(path, split)).values() for path in paths]
    return Sheets(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def write(path: Path, inks: Sequence[NDArray[np.uint8]], rows: Iterable[Sequence[str]]) -> None:
    """`rows` give each glyph's COLUMNS."""
    bits = np.packbits(np.array(inks) > 127, axis=-1)
    bits = np.pad(bits, ((0, -len(bits) % _GRID**2), (0, 0), (0, 0)))
    grids = bits.reshape(-1, _GRID, _GRID, SIDE, _ROW_BYTES).swapaxes(2, 3)
    first, *rest = (Image.frombytes("1", (_GRID * SIDE,) * 2, grid.tobytes()) for grid in grids)
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, save_all=True, append_images=rest, compression="group4")
    with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])


def read_one(path: Path, split: str | None) -> Sheets:
    try:
        with path.with_suffix(".csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        places = np.flatnonzero([split in (None, row["split"]) for row in rows])
        columns = [np.array([row[name] for row in rows], str)[places] for name in COLUMNS]
        bits = _read_bits(path, places)
    except (OSError, EOFError, KeyError, ValueError, csv.Error) as error:
        raise CalliindexError(f"{path} and its CSV are no glyph sheet: {error!r}.") from error
    character, style, hand, splits = columns
    return Sheets(bits, character, style, hand, splits, np.full(len(places), path.stem))


def samples_of(path: Path, split: str) -> NDArray[np.str_]:
    """The further column in which a sheet says which of a writer's samples each glyph is from."""
    with path.with_suffix(".csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return np.array([row.get("sample", "") for row in rows if row["split"] == split], str)


def _read_bits(path: Path, places: NDArray[np.intp]) -> NDArray[np.uint8]:
    bits = np.empty((len(places), SIDE, _ROW_BYTES), np.uint8)
    page, down, across = places // _GRID**2, places // _GRID % _GRID, places % _GRID
    with Image.open(path) as tiff:
        for number in np.unique(page).tolist():
            tiff.seek(number)
            grid = np.frombuffer(tiff.tobytes(), np.uint8).reshape(_GRID, SIDE, _GRID, _ROW_BYTES)
            here = page == number
            bits[here] = grid[down[here], :, across[here]]
    return bits
