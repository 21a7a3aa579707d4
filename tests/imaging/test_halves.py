"""A box on one side of a character is widened, and no other box is touched."""

from dataclasses import replace

import numpy as np
import pytest

from calliindex.containers import overlap
from calliindex.imaging import segment as segmenting
from calliindex.imaging.decode import decode
from calliindex.imaging.segment import segment
from tests.support import page_of, sample_images

CLERICAL = sample_images("clerical")
PIXELS = decode(page_of([*CLERICAL[:4], *CLERICAL[4:8]]))


@pytest.mark.parametrize("halves", [["left"], ["right"], ["left", "right"]])
def test_a_half_is_made_whole(halves, monkeypatch):
    found, opinions = segment(PIXELS)
    whole, detect = found.characters[1].box, segmenting.detect
    assert chr(opinions.forms[1, 0]) == "初"

    def halving(*arguments):
        seen = detect(*arguments)
        row = int(np.argmax([overlap(box, whole) for box in seen.listed()]))
        seen = seen[np.r_[np.delete(np.arange(len(seen)), row), [row] * len(halves)]]
        x, y, w, h = whole
        sides = {"left": (x, y, w // 2, h), "right": (x + w // 2, y, w - w // 2, h)}
        boxes = seen.boxes.copy()
        boxes[-len(halves) :] = [sides[one] for one in halves]
        return replace(seen, boxes=boxes)

    monkeypatch.setattr(segmenting, "detect", halving)
    mended, read = segment(PIXELS)
    assert read.forms[:, 0].tolist() == opinions.forms[:, 0].tolist()
    boxes, before = ([one.box for one in each.characters] for each in (mended, found))
    assert overlap(boxes.pop(1), before.pop(1)) > 0.8
    assert boxes == before
