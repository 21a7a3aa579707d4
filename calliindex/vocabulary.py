"""Names that every layer shares. Importing them loads nothing heavy."""

from enum import StrEnum

STYLES = ("seal", "clerical", "standard", "semi-cursive", "cursive")
NO_WRITING = "no writing found"


class Search(StrEnum):
    """A way to find nearest neighbours."""

    IVF = "ivf"
    LINEAR = "linear"
    KDTREE = "kdtree"
    LSH = "lsh"
    SPECTRAL = "spectral"


class StyleMethod(StrEnum):
    """A way to name a character's style."""

    AUTO = "auto"
    SIFT = "sift"
    GABOR = "gabor"
    GIST = "gist"
