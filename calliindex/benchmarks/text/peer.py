"""RapidOCR, the general reader that ours is measured against. It is an extra."""

import importlib.util
from typing import Any

import cv2
import numpy as np

from calliindex.imaging.decode import Pixels

_MARGINS = 0.1  # Of a glyph's side. Its recogniser was trained on padded lines.


def is_installed() -> bool:
    return importlib.util.find_spec("rapidocr") is not None


class RapidOcr:
    """On one thread, as ours is, keeping every score and taking each line as upright."""

    def __init__(self) -> None:
        from rapidocr import RapidOCR

        self._engine: Any = RapidOCR(
            params={
                "Global.log_level": "error",
                "Global.text_score": 0.0,
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            }
        )

    def page(self, pixels: Pixels, longest: int) -> str:
        """Its columns, put in order from the right."""
        scale = min(1, longest / max(pixels.shape[:2]))
        small = cv2.resize(_bgr(pixels), None, None, scale, scale, cv2.INTER_AREA)
        found = self._engine(small, use_det=True, use_cls=False, use_rec=True)
        if not found.txts:
            return ""
        centres = np.array([box.mean(axis=0) for box in found.boxes])
        width = np.median([np.ptp(box, axis=0).min() for box in found.boxes])
        order = np.argsort(-centres[:, 0])
        column = np.cumsum(-np.diff(centres[order, 0], prepend=np.inf) > width / 2)
        return "".join(found.txts[at] for at in order[np.lexsort((centres[order, 1], column))])

    def character(self, pixels: Pixels) -> str:
        margin = round(_MARGINS * len(pixels))
        padded = cv2.copyMakeBorder(_bgr(pixels), 0, 0, margin, margin, cv2.BORDER_REPLICATE)
        return "".join(self._engine(padded, use_det=False, use_cls=False, use_rec=True).txts or ())


def _bgr(pixels: Pixels) -> cv2.typing.MatLike:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.ndim == 3 else cv2.COLOR_GRAY2BGR)
