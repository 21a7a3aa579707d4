"""The library from Python, for notebooks and scripts. docs/api.md has examples."""

from calliindex.api.adding import Added, Adding, Plan
from calliindex.api.annotating import Annotating
from calliindex.api.arguments import Input, Name
from calliindex.api.asking import Asking
from calliindex.api.exporting import Exporting
from calliindex.api.labelling import Labelling
from calliindex.api.notebook import Gallery
from calliindex.api.reading import Reading
from calliindex.api.showing import Showing
from calliindex.api.upkeep import Upkeep
from calliindex.api.writers import Writers
from calliindex.services.exports.cutouts import Crop

__all__ = ["Added", "Crop", "Gallery", "Input", "Library", "Name", "Plan"]


class Library(Annotating, Asking, Exporting, Labelling, Reading, Showing, Upkeep, Writers, Adding):
    """Its methods mirror the commands, and raise the errors in `calliindex.errors`."""
