"""The names of the finder and the encoders. Results under different names are never compared.

Asking for a name loads no model.
"""

import functools
import hashlib
from importlib import resources

from calliindex.settings import Settings
from calliindex.vocabulary import SiftRecipe

DECODER_VERSION = 2
"""Raise it when some files decode to another size."""
FINDER = f"cutter-2/decoder-{DECODER_VERSION}"
"""Change it with page cutting."""
GLYPH_VERSION = 2
"""Raise it with any change to ink or the style features."""
HAND = "hand-2"
"""The writer features. Change it whenever `writer.features.extract` changes."""


@functools.cache
def embedding_version() -> str:
    """The style encoder's name."""
    folder = resources.files("calliindex.style") / "weights"
    weights = (folder / "encoder.onnx").read_bytes() + (folder / "outline.npz").read_bytes()
    return glyph_model(f"encoder-{hashlib.sha256(weights).hexdigest()[:12]}")


def glyph_model(kind: str) -> str:
    return f"glyphs-{GLYPH_VERSION}-{kind}"


def sift_model(settings: Settings) -> str:
    return glyph_model(f"sift-{settings.sift_recipe}")


def feature_version(settings: Settings) -> str:
    """Names the features that every character has, and those that an example adds."""
    return f"{embedding_version()}/{settings.sift_recipe}"


def matching_settings(version: str, settings: Settings) -> Settings:
    """The settings that give SIFT points comparable with that version's.

    Only the recipe matters, since every version has drawn its glyphs at the same size and place.
    """
    return settings.model_copy(update={"sift_recipe": SiftRecipe(version.partition("/")[2])})
