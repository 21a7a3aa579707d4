"""The encoder beside a stock DINOv2-small."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from calliindex.benchmarks.dataset import glyphs_of
from calliindex.benchmarks.recognition.reading import Reading
from calliindex.benchmarks.report import Cell, Table
from calliindex.errors import UsageError
from calliindex.imaging.ink import Glyph
from calliindex.progress import track
from calliindex.style import encoder
from calliindex.style.examples import quantise

_SMALL_SIDE, _USUAL_SIDE = 112, 224
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCH = 16
_HITS = 5


class Dinov2:
    """The file that training/export_dinov2.py writes, run on one thread as the encoder is."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # The runtime's errors share no narrower base.
            raise UsageError(f"{path} cannot be read as an ONNX model: {error}") from error

    def embed(self, glyphs: Sequence[Glyph], side: int) -> NDArray[np.float32]:
        """(n, 384) class tokens of the glyphs, drawn black on white."""
        inks = [
            cv2.resize(glyph.ink, (side, side), interpolation=cv2.INTER_AREA) for glyph in glyphs
        ]
        grey = 1 - np.array(inks, np.float32)[:, None] / 255
        mean, deviation = np.array([_IMAGENET_MEAN, _IMAGENET_DEVIATION], "f")[..., None, None]
        return np.asarray(self._session.run(None, {"pixels": (grey - mean) / deviation})[0])


def precision(vectors: NDArray[np.floating], groups: Sequence[str | None]) -> float:
    """The share of each vector's five nearest others, by cosine, that are of its group."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    names = np.array(groups, str)
    shares = []
    for row, unit in enumerate(units):
        nearest = np.argsort(-(units @ unit))
        shares.append(np.mean(names[nearest[nearest != row][:_HITS]] == names[row]))
    return float(np.mean(shares))


def similar_table(readings: Sequence[Reading], dinov2: Dinov2 | None) -> Table:
    """An image in which a model finds nothing to compare has no hits."""
    asked = [reading for reading in readings if reading.sample.group]

    def over_all(vectors: NDArray[np.floating], answered: Sequence[Reading]) -> float:
        groups = [reading.sample.group for reading in answered]
        return precision(vectors, groups) * len(answered) / len(asked) if answered[1:] else 0.0

    hands = [(reading, reading.hand) for reading in asked if reading.hand is not None]
    embeddings = quantise([hand for _, hand in hands]) - 128.0
    figures = {"encoder": over_all(embeddings, [reading for reading, _ in hands])}
    if dinov2:
        inked = [(reading, glyph) for reading in asked for glyph in glyphs_of([reading.sample])]
        glyphs = [glyph for _, glyph in inked]
        starts = track(range(0, len(glyphs), _BATCH), "Running DINOv2")
        tokens = np.concatenate([dinov2.embed(glyphs[s : s + _BATCH], _SMALL_SIDE) for s in starts])
        figures[f"DINOv2-small, {_SMALL_SIDE} px"] = over_all(tokens, [one for one, _ in inked])
    rows: list[dict[str, Cell]] = [
        {"model": name, "asked": len(asked), f"precision@{_HITS}": figure}
        for name, figure in figures.items()
    ]
    return Table("Similar characters from the same group", rows)


def speed_table(glyphs: Sequence[Glyph], dinov2: Dinov2 | None) -> Table:
    batch = [glyphs[number % len(glyphs)] for number in range(_BATCH)]
    times = {"encoder": _milliseconds(partial(encoder.encode, batch), 15)}
    for side in (_SMALL_SIDE, _USUAL_SIDE):
        if dinov2:
            times[f"DINOv2-small, {side} px"] = _milliseconds(partial(dinov2.embed, batch, side), 3)
    rows: list[dict[str, Cell]] = [
        {"model": name, "ms a glyph": ms / _BATCH, "times the encoder's": ms / times["encoder"]}
        for name, ms in times.items()
    ]
    return Table(f"CPU time on one thread, in batches of {_BATCH}", rows)


def _milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return 1000 * median(times)
