"""Every answer about one picture, from finding and encoding it once."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from calliindex.containers import Character, Segmentation
from calliindex.errors import BadInputError, EmptyLibraryError, naming, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.services.catalogue.entry import Likeness, alike
from calliindex.services.catalogue.report import Writing, writing_of
from calliindex.services.context import Context
from calliindex.services.indexes.fit_writers import open_auto
from calliindex.services.pipeline.encode import hand_of
from calliindex.services.pipeline.find import find, vouched
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.outputs import guesses_from
from calliindex.services.pipeline.specimens import Sample, found_marks
from calliindex.services.queries import explain, identify
from calliindex.services.queries.recogniser import Recogniser, StyleAnswer
from calliindex.services.queries.similar import Filters
from calliindex.services.queries.subject import Leaf, Subject, leaf_of, own_characters
from calliindex.services.queries.text import TextAnswer, read_as_taught
from calliindex.vocabulary import NO_WRITING, Layout, Level, Role
from calliindex.writer.answers import Identification
from calliindex.writer.features import Specimen, extract

_PAGES_SHOWN, _ALIKE_SHOWN, _CANDIDATES_SHOWN = 3, 12, 3


@dataclass(frozen=True)
class Examination:
    """Its boxes are in the pixels of the part, if there is one, and its pages count from 1."""

    leaves: list[Leaf]
    style: StyleAnswer
    is_by_brush: bool
    """The styles are the brush's, and the network names one of them even for a ballpoint."""
    text: TextAnswer
    evidence: list[explain.Evidence]
    alike: list[Likeness]
    writer: Identification | None
    """None if nobody is enrolled, or only from the subject itself."""
    is_in_library: bool
    left_out: dict[str, int]
    """By writer, the subject's own characters that the library has under their name."""


def examine(context: Context, subject: Subject, layout: Layout = Layout.AUTO) -> Examination:
    """What the library holds of the subject itself is no evidence about it, so it is left out."""
    recogniser, own = Recogniser.load(context), own_characters(context, subject)
    is_anybody_enrolled = _is_anybody_enrolled(context)
    leaves, pages = [subject.leaf] if subject.leaf else [], list[Segmentation]()
    specimens, inked = list[Specimen](), list[Character]()
    with naming(subject.name), within_memory():
        for number, pixels in enumerate(subject.pixels(), start=1):
            found = find(pixels, layout)
            # As for `query style`, only a script that the library has added excuses a doubt.
            pages.append(vouched(found, pixels, layout) if recogniser.added_styles else found)
            if number <= _PAGES_SHOWN and not subject.leaf:
                leaves.append(leaf_of(number, pixels))
            if is_anybody_enrolled:
                specimens += [Specimen(None, one) for _, one in _samples(pixels, pages[-1])]
            main = pages[-1].having(Role.MAIN)[: explain.CHOSEN_AMONG - len(inked)]
            inked += [Character(one.box, one.glyph, one.features) for one in main]
            for one in pages[-1].characters:
                one.glyph = None  # A book's would add up.
    style = recogniser.answer_pages(pages)
    return Examination(
        leaves,
        style,
        _is_by_brush(inked),
        read_as_taught(context, pages),
        explain.evidence(context, recogniser, inked, style, own),
        _alike(context, pages, subject.sha256),
        _writer(context, own, specimens) if is_anybody_enrolled else None,
        bool(own),
        dict(Counter(filter(None, own.values()))),
    )


def writing_in(subject: Subject, layout: Layout = Layout.AUTO) -> Writing:
    """For a report."""
    with naming(subject.name), within_memory():
        samples = (
            sample
            for pixels in subject.pixels()
            for sample in _samples(pixels, vouched(find(pixels, layout), pixels, layout))
        )
        writing = writing_of(subject.title, subject.sha256, samples, layout)
        if not writing.specimens:
            raise BadInputError(NO_WRITING)
    return writing


def _samples(pixels: Pixels, found: Segmentation) -> Iterator[Sample]:
    marks = found_marks(pixels, found, found.having(Role.MAIN))
    described = zip(marks, extract(marks, published=False), strict=True)
    return ((mark.picture, features) for mark, features in described if features)


def _is_by_brush(characters: list[Character]) -> bool:
    """One character never decides, since a thin brush stroke can look like a pen's."""
    penned = guesses_from(one.features[embedding_version()] for one in characters).penned
    return bool(2 * penned.sum() <= len(characters) + 1)


def _is_anybody_enrolled(context: Context) -> bool:
    with suppress(EmptyLibraryError):
        return open_auto(context) is not None
    return False


def _writer(
    context: Context, own: Mapping[int, str | None], specimens: list[Specimen]
) -> Identification | None:
    with suppress(EmptyLibraryError):
        model = identify.open_without(context, own, specimens)
        return model.identify(specimens, _CANDIDATES_SHOWN)
    return None


def _alike(context: Context, pages: list[Segmentation], sha256: str) -> list[Likeness]:
    level = Level.PAGE if any(page.is_cut for page in pages) else Level.CHARACTER
    if (hand := hand_of(pages)) is not None:
        with suppress(EmptyLibraryError):
            return alike(context, hand, level, _ALIKE_SHOWN, Filters(without_image=sha256))
    return []
