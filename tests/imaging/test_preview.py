import numpy as np
import pytest

from calliindex.imaging import preview
from calliindex.imaging.decode import decode


@pytest.mark.parametrize("shape", [(90, 70), (151, 103, 3), (331, 257), (3, 40_001), (1, 70_000)])
def test_a_preview_shows_what_averaging_would(monkeypatch, shape):
    monkeypatch.setattr(preview, "_PREVIEW_PIXELS", 8000)
    pixels = np.full(shape, 230, np.uint8)
    pixels[shape[0] // 2 :, shape[1] // 3 :] = 20
    expected = preview.shrink(pixels, preview.preview_scale(pixels))
    shown = decode(preview.make_preview(pixels))
    assert shown.shape == expected.shape
    assert np.abs(shown.astype(int) - expected).mean() < 3
