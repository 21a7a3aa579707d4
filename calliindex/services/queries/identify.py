"""Asking who wrote questioned samples."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from calliindex.errors import BadInputError, CalliindexError, EmptyLibraryError, UsageError
from calliindex.services.annotations import writers
from calliindex.services.context import Context
from calliindex.services.indexes.fit_writers import open_auto, open_published
from calliindex.services.pipeline.enrolled import Stored, read_enrolled
from calliindex.services.pipeline.specimens import read_samples
from calliindex.settings import Settings
from calliindex.transcription import layout_for, miscount, name_characters, split_characters
from calliindex.vocabulary import Layout, WriterMethod
from calliindex.writer.answers import Comparison, Identification, Verification
from calliindex.writer.auto import reference
from calliindex.writer.auto.model import AutoModel
from calliindex.writer.auto.profile import profile_of
from calliindex.writer.features import Specimen

Identifier = Callable[[Sequence[Specimen]], Identification]


def open_identifier(
    context: Context, method: WriterMethod = WriterMethod.AUTO, min_votes: int = 1, top: int = 10
) -> Identifier:
    if method == WriterMethod.AUTO:
        auto = open_auto(context)
        return lambda specimens: auto.identify(specimens, top=top)
    published = open_published(context)
    return lambda specimens: published.identify(specimens, method, min_votes=min_votes, top=top)


def open_without(
    context: Context, own: Mapping[int, str | None], asked: Sequence[Specimen]
) -> AutoModel:
    """The model as if these characters, each with its writer, had never been enrolled.

    It holds only for the `asked` specimens, taken together.
    """
    model = open_auto(context)
    if not (changed := set(model.writers).intersection(own.values())):
        return model

    def samples_of(names: Collection[str]) -> list[Stored]:
        with context.database.read() as session:
            return [one for one in read_enrolled(context, session, names) if one.id not in own]

    model = model.updated(model.writers, changed, samples_of, asked)
    if not model.writers:
        raise EmptyLibraryError("Nothing is enrolled but this writing itself.")
    return model


def verify(context: Context, specimens: Sequence[Specimen], writer: str) -> Verification:
    model = open_auto(context)
    with context.database.read() as session:
        writer = writers.require(session, writer).name
    if writer not in model.writers:
        raise CalliindexError(f'"{writer}" has no enrolled sample; see `calliindex jobs`.')
    return model.verify(specimens, writer)


def compare(one: Sequence[Specimen], other: Sequence[Specimen]) -> Comparison:
    """One hand or two. Nobody need be enrolled."""
    traits = (np.array([each.features.traits for each in side]) for side in (one, other))
    return reference.compare(*map(profile_of, traits))


def read_specimens(
    data: bytes,
    settings: Settings,
    text: str | None = None,
    layout: Layout = Layout.AUTO,
    method: WriterMethod = WriterMethod.AUTO,
) -> list[Specimen]:
    """The characters of one questioned file, named from its own transcription if it has one."""
    layout = layout_for(text) if layout == Layout.AUTO else layout
    features = [found for _, found in read_samples(data, settings, layout, method)]
    names = name_characters(text, len(features))
    if names is None:
        raise BadInputError(miscount(str(text), len(features)))
    return [Specimen(name, one) for name, one in zip(names, features, strict=True)]


def layout_of_all(text: str | None, files: int, layout: Layout) -> Layout:
    """With as many characters as files, each file is one character."""
    if text and layout == Layout.AUTO and len(split_characters(text)) == files:
        return Layout.CHARACTER
    return layout


def name_all(specimens: Sequence[Specimen], text: str | None) -> list[Specimen]:
    """Name the characters of several files from one transcription."""
    names = name_characters(text, len(specimens))
    if names is None:
        raise UsageError(miscount(str(text), len(specimens)) + ".")
    return [replace(one, character=name) for one, name in zip(specimens, names, strict=True)]
