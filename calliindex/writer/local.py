"""Text-independent description of one character. `local_model.LocalModel` compares them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from calliindex.writer.local_contour import trace

SIZE = 4 * 144 + 4


def describe(mask: NDArray[np.uint8], framed: bool = True) -> NDArray[np.float16]:
    """Return (SIZE,) float16. The entries about the frame are NaN unless `framed`."""
    outline = trace(mask)
    bins = [
        (np.angle(leg * outline.tangent[:, None]) * 6 / np.pi).round().astype(int) % 12
        for leg in (outline.ahead, outline.behind)
    ]
    counts = np.bincount((bins[0] * 12 + bins[1] + 144 * np.arange(4)).ravel(), minlength=576)
    frame = np.array(cv2.boundingRect(mask)) / max(mask.shape) if framed else np.full(4, np.nan)
    return np.concatenate([np.sqrt(counts / counts.sum()), frame]).astype(np.float16)
