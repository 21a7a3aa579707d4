"""What `benchmark recognition` can be asked for. Importing this loads nothing heavy."""

from enum import StrEnum


class Protocol(StrEnum):
    """One question about the default recogniser."""

    CHARACTERS = "characters"
    """Accuracy from one character and from seven, and calibration."""
    GLYPHS = "glyphs"
    ROUGH = "rough"
    CHANGES = "changes"
    SINGLES = "singles"
    PAGES = "pages"
    BOXES = "boxes"
    COUNTS = "counts"
    CUTTING = "cutting"
    LIBRARIES = "libraries"
    OWN_LABELS = "own-labels"
    NON_WRITING = "non-writing"
    SIMILAR = "similar"
    SPEED = "speed"
    MEMORY = "memory"
    LARGE = "large"
    """Run only when named, since it needs gigabytes."""


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"
