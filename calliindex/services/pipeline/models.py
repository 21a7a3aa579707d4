"""The names of the finder and the encoders. Results under different names are never compared.

Asking for a name loads no model.
"""

from calliindex.networks import manifest
from calliindex.settings import Settings
from calliindex.vocabulary import SiftRecipe

DECODER_VERSION = 2
"""Raise it when some files decode to another size."""
FINDER = f"finder-{manifest.version('finder', 'ink', 'glyph')}/layout-2/decoder-{DECODER_VERSION}"
"""Raise the layout's number with any change to how boxes are chosen or arranged."""
GLYPH_VERSION = 3
"""Raise it with any change to ink or the style features."""
HAND = "hand-2"
"""An enrolled character's shape and published features. Change it whenever they change."""
TRAITS = f"traits-{manifest.version('ink', 'hand')}"
"""What the hand network makes of an enrolled character."""
ENROLMENT_FAMILIES = ("hand-", "traits-")
"""How the names of those two start, in any version."""


def embedding_version() -> str:
    """The glyph network's name."""
    return glyph_model(f"encoder-{manifest.version('ink', 'glyph')}")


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
