"""A writer query as an examiner would set it out, with the record needed to repeat it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib import metadata

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex.errors import CalliindexError, naming
from calliindex.imaging.decode import Pixels
from calliindex.imaging.preview import to_jpeg
from calliindex.imaging.turning import turned
from calliindex.networks import hand
from calliindex.services.catalogue.pictures import cut_out, page_pixels, thumbnail
from calliindex.services.context import Context
from calliindex.services.pipeline.enrolled import Stored, read_enrolled
from calliindex.services.pipeline.models import FINDER, HAND, TRAITS
from calliindex.services.pipeline.specimens import Sample, read_samples
from calliindex.services.queries import identify
from calliindex.services.queries.samples import locate
from calliindex.settings import Settings
from calliindex.store.models import Character, Image, Page, Version
from calliindex.store.versions import Derived
from calliindex.vocabulary import Layout, WriterMethod
from calliindex.writer.answers import Comparison, Identification
from calliindex.writer.auto.reference import populations_version
from calliindex.writer.features import Specimen

Files = Sequence[tuple[str, bytes]]
"""Each with its name."""
Pages = Callable[[int, int], tuple[Pixels, float] | None]

_CANDIDATES_COMPARED, _CANDIDATES_LISTED = 3, 10
_ROWS, _SAMPLES_SHOWN = 16, 2
_SIDE = 240
_MOST_MATCHED = 300  # Questioned characters, of which the rows are chosen.
_CHANGING = "The enrolment is changing; ask again in a moment."


@dataclass(frozen=True)
class Exhibit:
    name: str
    sha256: str
    characters: int


@dataclass(frozen=True)
class Shown:
    jpeg: bytes
    character: str | None
    image: str
    """Its file's hash."""


@dataclass(frozen=True)
class Row:
    questioned: Shown
    known: list[list[Shown]]
    """For each known hand, the same character or else the likest."""


@dataclass(frozen=True)
class Report:
    answer: Identification | None
    """None unless the question was who wrote it."""
    comparison: Comparison | None
    """With the first known hand. The published methods give no ratio."""
    known: list[str]
    rows: list[Row]
    questioned_files: list[Exhibit]
    known_files: list[Exhibit]
    """The first known hand's."""
    record: dict[str, str]
    is_circular: bool = False
    """Whether a questioned file is among the known ones, so that it was weighed against itself."""


@dataclass(frozen=True)
class Writing:
    """One side of a question, read once for both its answer and its report."""

    specimens: list[Specimen]
    pictures: list[Shown]
    files: list[Exhibit]
    layout: Layout
    text: str | None = None


def writing_of(name: str, sha256: str, samples: Iterable[Sample], layout: Layout) -> Writing:
    specimens, pictures = [], []
    for picture, features in samples:
        specimens.append(Specimen(None, features))
        pictures.append(Shown(to_jpeg(thumbnail(picture(), _SIDE)), None, sha256))
    return Writing(specimens, pictures, [Exhibit(name, sha256, len(specimens))], layout)


def file_writing(
    settings: Settings, name: str, data: bytes, layout: Layout, method: WriterMethod
) -> Writing:
    samples = read_samples(data, settings, layout, method)
    return writing_of(name, hashlib.sha256(data).hexdigest(), samples, layout)


def joined(parts: Sequence[Writing], text: str | None) -> Writing:
    """Of one or more files, with their characters named from one transcription."""
    specimens = identify.name_all([one for part in parts for one in part.specimens], text)
    pictures = zip((one for part in parts for one in part.pictures), specimens, strict=True)
    named = [replace(picture, character=one.character) for picture, one in pictures]
    files = [one for part in parts for one in part.files]
    return Writing(specimens, named, files, parts[0].layout, text)


def read_writing(
    settings: Settings,
    files: Files,
    layout: Layout,
    text: str | None = None,
    method: WriterMethod = WriterMethod.AUTO,
) -> Writing:
    """Fails if any file does: an answer from the rest would pass for an answer from all."""
    layout, parts = identify.layout_of_all(text, len(files), layout), []
    for name, data in files:
        with naming(name):
            parts.append(file_writing(settings, name, data, layout, method))
    return joined(parts, text)


def report_on_writer(
    context: Context,
    files: Files,
    text: str | None = None,
    method: WriterMethod = WriterMethod.AUTO,
    layout: Layout = Layout.AUTO,
    min_votes: int = 1,
    writer: str | None = None,
) -> Report:
    """Who wrote the files or, if a writer is given, whether they did."""
    identify.open_identifier(context, method)  # With nobody enrolled, this fails before the work.
    asked = read_writing(context.settings, files, layout, text, method)
    return report_on_writing(context, asked, method, min_votes, writer)


def report_on_writing(
    context: Context,
    asked: Writing,
    method: WriterMethod = WriterMethod.AUTO,
    min_votes: int = 1,
    writer: str | None = None,
    own: Mapping[int, str | None] | None = None,
) -> Report:
    """With `own`, which is as for `identify.open_without`, `auto` leaves those samples out."""
    enrolment, answer, comparison = _enrolment(context), None, None
    if writer:
        comparison = identify.verify(context, asked.specimens, writer)
    elif method == WriterMethod.AUTO:
        model = identify.open_without(context, own or {}, asked.specimens)
        answer = model.identify(asked.specimens, _CANDIDATES_LISTED)
        if answer.candidates:
            comparison = model.verify(asked.specimens, answer.candidates[0].writer)
    else:
        identifier = identify.open_identifier(context, method, min_votes, _CANDIDATES_LISTED)
        answer = identifier(asked.specimens)
    known = [one.writer for one in answer.candidates[:_CANDIDATES_COMPARED]] if answer else []
    known = [comparison.writer] if comparison and not answer else known
    with context.database.read() as session:
        hands = [
            [one for one in read_enrolled(context, session, [name]) if one.id not in (own or ())]
            for name in known
        ]
        if not all(hands):
            raise CalliindexError(_CHANGING)
        places_of = locate(session, hands[0]) if hands else {}
        show = partial(_shown, session, cache(partial(page_pixels, session)))
        rows = [
            Row(
                asked.pictures[row],
                [[show(its[at]) for at in some] for its, some in zip(hands, places, strict=True)],
            )
            for row, places in _side_by_side(asked.specimens, hands)
        ]
    if _enrolment(context) != enrolment:
        raise CalliindexError(_CHANGING)
    exhibits = [
        Exhibit(path or "an upload", image, count)
        for (path, image), count in Counter(place[:2] for place in places_of.values()).items()
    ]
    record = _record(asked.layout) | {
        "Enrolment": enrolment,
        "Method": f"vote, at least {min_votes}" if method == WriterMethod.VOTE else method.value,
        "Transcription": asked.text or "none given",
    }
    for name, count in Counter(filter(None, (own or {}).values())).items():
        record[f"Left out of {name}'s samples"] = f"the questioned writing's own {count:,}"
    is_circular = own is None and _share_a_file(asked.files, exhibits)
    return Report(answer, comparison, known, rows, asked.files, exhibits, record, is_circular)


def report_on_pair(asked: Writing, known: Writing) -> Report:
    """Whether one hand wrote both."""
    rows = [
        Row(asked.pictures[row], [[known.pictures[at] for at in places[0]]])
        for row, places in _side_by_side(asked.specimens, [known.specimens])
    ]
    return Report(
        None,
        identify.compare(asked.specimens, known.specimens),
        [f"the writer of {known.files[0].name}"],
        rows,
        asked.files,
        known.files,
        _record(asked.layout),
        _share_a_file(asked.files, known.files),
    )


def _share_a_file(these: Sequence[Exhibit], those: Sequence[Exhibit]) -> bool:
    return not {one.sha256 for one in these}.isdisjoint(one.sha256 for one in those)


def _side_by_side(
    asked: Sequence[Specimen], hands: Sequence[Sequence[Specimen] | Sequence[Stored]]
) -> list[tuple[int, list[list[int]]]]:
    """The questioned characters that the known hands have written too, each with its likest."""
    stride = 1 + len(asked) // _MOST_MATCHED
    likeness = [_likeness(asked[::stride], own) for own in hands]
    best = sum((one.max(axis=1) / len(hands) for one in likeness), np.zeros(len(asked[::stride])))
    return [
        (
            row * stride,
            [np.argsort(-one[row], kind="stable")[:_SAMPLES_SHOWN].tolist() for one in likeness],
        )
        for row in _varied(best, _likeness(asked[::stride], asked[::stride]))
    ]


def _varied(merits: np.ndarray, likeness: np.ndarray) -> list[int]:
    """The best rows, less what each repeats, so that one common character does not fill them."""
    chosen, repeated = list[int](), np.zeros(len(merits))
    for _ in range(min(_ROWS, len(merits))):
        chosen.append(row := int((merits - repeated).argmax()))
        repeated = np.maximum(repeated, likeness[row])
        repeated[row] = np.inf
    return sorted(chosen)


def _likeness(
    asked: Sequence[Specimen], known: Sequence[Specimen] | Sequence[Stored]
) -> np.ndarray:
    """(asked, known): of what was written, not of the hand. A transcription has the last word."""
    sides = asked, known
    a, b = (np.array([one.features.traits[hand.TEXT] for one in side], "f4") for side in sides)
    said, own = (np.array([one.character or "" for one in side]) for side in sides)
    return np.asarray(a @ b.T + 4 * ((said[:, None] == own) & (own != "")))


def _shown(session: Session, pages: Pages, sample: Stored) -> Shown:
    character, turn, sha256 = session.execute(
        select(Character, Page.turn, Image.sha256)
        .join(Page, Page.id == Character.page_id)
        .join(Image, Image.id == Character.image_id)
        .where(Character.id == sample.id)
    ).one()
    page = pages(character.image_id, character.page)
    jpeg = to_jpeg(thumbnail(turned(cut_out(*page, character.box), turn), _SIDE)) if page else b""
    return Shown(jpeg, sample.character, sha256)


def _record(layout: Layout) -> dict[str, str]:
    return {
        "Made": datetime.now(UTC).isoformat(timespec="seconds"),
        "Program": f"calliindex {metadata.version('calliindex')}",
        "Finder": FINDER,
        "Writer features": f"{TRAITS}, {HAND}",
        "Reference populations": populations_version(),
        "Layout": layout.value,
    }


def _enrolment(context: Context) -> str:
    with context.database.read() as session:
        current = session.get(Version, Derived.WRITERS)
    return f"version {current.version} ({current.token})" if current else "none"
