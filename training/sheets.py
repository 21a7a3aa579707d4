"""Glyph sheets: a one-bit TIFF whose pages are grids of glyphs, in the order of a CSV beside it."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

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


def read(folders: Iterable[Path]) -> Sheets:
    paths = sorted(path for folder in folders for path in folder.glob("*.tif"))
    parts = [vars(_read_one(path)).values() for path in paths]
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


def _read_one(path: Path) -> Sheets:
    with path.with_suffix(".csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with Image.open(path) as tiff:
        pages = b"".join(page.tobytes() for page in ImageSequence.Iterator(tiff))
    grids = np.frombuffer(pages, np.uint8).reshape(-1, _GRID, SIDE, _GRID, _ROW_BYTES)
    bits = grids.swapaxes(2, 3).reshape(-1, SIDE, _ROW_BYTES)[: len(rows)]
    character, style, hand, split = (np.array([row[name] for row in rows]) for name in COLUMNS)
    return Sheets(bits, character, style, hand, split, np.full(len(rows), path.stem))
