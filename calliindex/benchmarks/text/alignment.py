"""How many characters of a faulty transcription are put on the right glyph."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from calliindex.benchmarks.report import Cell, Table
from calliindex.benchmarks.sheets import Sheets
from calliindex.networks.glyph import consult
from calliindex.services.annotations.aligning import trusted_guesses
from calliindex.services.pipeline.outputs import encoding_rows
from calliindex.text.alignment import align
from calliindex.vocabulary import STYLES

_FAULTY = 0.05
_RUN, _RUNS, _MOST_GLYPHS = 100, 100, 1000


def alignment_table(sheets: Sheets, split: str) -> Table:
    """Runs of scanned glyphs in random order, with 5% of their text dropped, added or changed."""
    known = sheets.where(
        (sheets.split == split) & (sheets.character != "") & (sheets.source != "fonts")
    )
    rows: list[dict[str, Cell]] = []
    for style in STYLES:
        random = np.random.default_rng(0)
        chosen = random.permutation(np.flatnonzero(known.style == style))[:_MOST_GLYPHS]
        if len(chosen):
            encoded = encoding_rows(consult(list(known.inks(chosen))))
            shares = _shares(known.character[chosen].tolist(), encoded, random)
            rows.append({"style": style, "glyphs": len(chosen), **shares})
    return Table(f"Transcriptions with {_FAULTY:.0%} of faults, on the {split} split", rows)


def _shares(
    truth: Sequence[str], encoded: Sequence[bytes], random: np.random.Generator
) -> dict[str, float]:
    """Of the typed characters that have a glyph. An added one that is placed counts as wrong."""
    counts: Counter[str] = Counter()
    for _ in range(_RUNS):
        run = random.permutation(len(truth))[:_RUN].tolist()
        typed, owners = _corrupted([truth[at] for at in run], truth, random)
        places = align(typed, trusted_guesses([encoded[at] for at in run])).places
        counts["all"] += len(owners) - owners.count(None)
        counts.update(
            "right" if owners[at] == row else "wrong"
            for row, at in enumerate(places)
            if at is not None
        )
    return {f"placed {name}ly": counts[name] / counts["all"] for name in ("right", "wrong")}


def _corrupted(
    text: Sequence[str], others: Sequence[str], random: np.random.Generator
) -> tuple[list[str], list[int | None]]:
    """The faulty text, and the glyph that each of its characters belongs on."""
    typed: list[tuple[str, int | None]] = []
    for row, character in enumerate(text):
        own, other = (character, row), others[int(random.integers(len(others)))]
        faults: list[list[tuple[str, int | None]]] = [[], [(other, None), own], [(other, row)]]
        typed += faults[int(random.integers(3))] if random.random() < _FAULTY else [own]
    return [character for character, _ in typed], [row for _, row in typed]
