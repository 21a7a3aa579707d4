"""The describe job: find and encode a stored page, each only if its result is out of date."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from calliindex import containers
from calliindex.containers import Box, Segmentation, centre, contains, parse_box
from calliindex.errors import BadInputError, within_memory
from calliindex.imaging.decode import Pixels
from calliindex.imaging.preview import make_preview
from calliindex.services.annotations import current
from calliindex.services.annotations.arranging import arrange
from calliindex.services.annotations.page_rows import PageRows, Row, load_pages
from calliindex.services.annotations.readings import set_readings
from calliindex.services.annotations.search_keys import set_search_keys
from calliindex.services.context import Context
from calliindex.services.pipeline import books, continuity, outputs
from calliindex.services.pipeline.budget import within_budget
from calliindex.services.pipeline.encode import encode, encoders, inked
from calliindex.services.pipeline.find import find, vouched
from calliindex.services.pipeline.matching import store_segmentation
from calliindex.services.pipeline.models import (
    FINDER,
    HAND,
    TRAITS,
    embedding_version,
    feature_version,
    sift_model,
)
from calliindex.services.pipeline.pages import IS_BOOK, decoders, fitted
from calliindex.services.pipeline.staleness import Stale
from calliindex.settings import Settings
from calliindex.store import features
from calliindex.store.models import Character, Feature, Image, Label, Line, Model, Page, Region
from calliindex.store.queue import DEFERRED, Outcome
from calliindex.store.sql import give_ids
from calliindex.vocabulary import Field, JobState, Layout, Role, StyleMethod

_PREVIEW_ABOVE_PIXELS = 1_000_000
"""A smaller page that is a whole file is quicker to show from the original itself."""

Styled = Sequence[Box | None]
"""The parts of a page that are said to have a style. None is its main text."""


@dataclass(frozen=True)
class Described:
    layout: Layout
    found: Segmentation | None
    """None if the stored one stands."""
    preview: bytes | None
    features: dict[Box, dict[str, bytes] | None]
    """The new ones, by box and model. None for a box with no ink in it."""


@dataclass(frozen=True)
class Batch:
    settings: Settings
    pages: dict[int, Described] = field(default_factory=dict)
    outcomes: dict[int, Outcome] = field(default_factory=dict)


def prepare(context: Context, page_ids: Sequence[int]) -> Batch:
    batch = Batch(context.settings, outcomes=dict.fromkeys(page_ids, DEFERRED))
    for page_id, decode in within_budget(decoders(context, page_ids)):
        del batch.outcomes[page_id]
        with context.database.read() as session:
            stored = next(load_pages(session, [page_id]), [])
            held = features.models_held(session, [c.id for rows in stored for c in rows.characters])
            image = select(IS_BOOK, Label.style, Label.writer_id).select_from(Image).join(Page)
            known = session.execute(image.outerjoin(Label).where(Page.id == page_id)).first()
            is_in_book, style, writer_id = known or (False, None, None)
            has_text = any(continuity.is_transcribed(session, rows) for rows in stored)
        for rows in stored:
            try:
                batch.pages[page_id] = _describe_again(
                    decode(),
                    rows,
                    held,
                    is_in_book,
                    _styled(rows, style),
                    has_text,
                    bool(writer_id),
                    context.settings,
                )
            except BadInputError as error:
                batch.outcomes[page_id] = Outcome(JobState.FAILED, str(error))
    return batch


def save(session: Session, batch: Batch) -> dict[int, Outcome]:
    failing = [id_ for id_, outcome in batch.outcomes.items() if outcome != DEFERRED]
    tried = select(Page.image_id).where(Page.id.in_([*batch.pages, *failing]))
    images = set(session.scalars(tried))
    current.lock_labels(session, images)
    stale = store_pages(session, batch.pages, batch.settings)
    current.settle(session, images, batch.pages, stale)
    books.conclude(session, images, failing)
    present = set(session.scalars(select(Page.id).where(Page.id.in_(batch.outcomes))))
    return {id_: outcome for id_, outcome in batch.outcomes.items() if id_ in present}


@within_memory()
def describe_new(
    pixels: Pixels, layout: Layout, styled: Styled, has_writer: bool, settings: Settings
) -> Described:
    found = find(pixels, layout)
    if None in styled or has_writer:
        found = vouched(found, pixels, layout)
    characters = {one.box: one for one in found.characters}
    made = _encode(characters, _under(styled, found), {}, settings)
    return Described(layout, found, _preview(pixels, is_in_book=False), made)


@within_memory()
def _describe_again(
    pixels: Pixels,
    rows: PageRows,
    held: Mapping[int, set[str]],
    is_in_book: bool,
    styled: Styled,
    has_text: bool,
    has_writer: bool,
    settings: Settings,
) -> Described:
    page, layout = rows.page, Layout(rows.page.layout)
    if any(map(rows.said_of, rows.characters)) or any(map(rows.said_of, rows.regions)):
        pixels = fitted(pixels, page)  # People have worked in the pixels that it had.
    is_resized = pixels.shape[:2] != (page.height, page.width)
    found = find(pixels, layout) if page.found_by != FINDER or is_resized else None
    if found:
        if None in styled or has_writer or Field.WRITER in rows.said_of(page):
            found = vouched(found, pixels, layout)
        found = found if is_resized else continuity.reconciled(found, rows, pixels, has_text)
        continuity.add_samples(found, rows, pixels)
    turn = found.turn if found else page.turn
    characters = {one.box: one for one in found.characters} if found else {}
    labelled = _under(styled, found) if found else set()
    stored: dict[Box, set[str]] = {}
    names = {one.name for one in encoders(settings).values()}
    for row in (row for row in rows.characters if row.is_present):
        stored[row.box] = has = set() if is_resized or turn != page.turn else held[row.id]
        # A disputed character may become an example when it is encoded anew.
        if row.is_example or (row.style and embedding_version() not in has):
            labelled.add(row.box)
        stays = not found or rows.said_of(row)
        wanted = names if row.box in labelled else {embedding_version()}
        if stays and row.box not in characters and wanted - has:
            characters[row.box] = inked(pixels, row.box, row.is_framed(page), turn)
    made = _encode(characters, labelled, stored, settings)
    return Described(layout, found, _preview(pixels, is_in_book) if found else None, made)


def _styled(rows: PageRows, image_style: str | None) -> Styled:
    def has_style(target: Row) -> bool:
        said = rows.said_of(target).get(Field.STYLE)
        return bool(said and said.value)

    whole = [None] if image_style or has_style(rows.page) else []
    return [*whole, *(parse_box(one.box) for one in rows.regions if one.box and has_style(one))]


def _under(styled: Styled, found: Segmentation) -> set[Box]:
    """The likely examples. `settle` decides: it discards what is spare, and asks for the rest."""
    main = found.having(Role.MAIN) if None in styled else []
    return {one.box for one in main} | {
        one.box
        for box in filter(None, styled)
        for one in found.characters
        if contains(box, centre(one.box))
    }


def _encode(
    characters: Mapping[Box, containers.Character],
    labelled: set[Box],
    stored: Mapping[Box, set[str]],
    settings: Settings,
) -> dict[Box, dict[str, bytes] | None]:
    for method, one in encoders(settings).items():
        boxes = characters if method == StyleMethod.AUTO else labelled & characters.keys()
        encode([characters[box] for box in boxes if one.name not in stored.get(box, ())], [one])
    return {box: one.features if one.glyph else None for box, one in characters.items()}


def _preview(pixels: Pixels, is_in_book: bool) -> bytes | None:
    is_large = pixels.shape[0] * pixels.shape[1] > _PREVIEW_ABOVE_PIXELS
    return make_preview(pixels) if is_in_book or is_large else None


def store_pages(session: Session, described: Mapping[int, Described], settings: Settings) -> Stale:
    """The caller has locked the pages' images, and then settles them."""
    stale, wanted = Stale(), encoders(settings).values()
    model_ids = features.register(session, {m.name: outputs.layout_of(m.record) for m in wanted})
    kept = {*model_ids, HAND, TRAITS}
    for chunk in load_pages(session, list(described)):
        for rows in chunk:
            _store_found(session, rows, described[rows.page.id], stale)
        for model in (Region, Line, Character):
            give_ids(session, model)
        arrange(session, chunk, stale)
        present = [(rows, one) for rows in chunk for one in rows.characters if one.is_present]
        held = features.models_held(session, [one.id for _, one in present])
        outdated = Feature.model_id.in_(select(Model.id).where(Model.name.not_in(kept)))
        features.discard(session, [id_ for id_, has in held.items() if has - kept], outdated)
        new_rows: dict[tuple[int, int], bytes] = {}
        for rows in chunk:
            rows.page.encoded_by = feature_version(settings)
            if rows.page.found_by:
                stale.undescribed.discard(rows.page.id)
        for rows, one in present:
            made = described[rows.page.id].features.get(one.box, {})
            new = _note_features(rows.page, one, held[one.id], made, model_ids, settings, stale)
            new_rows |= {(one.id, model_ids[name]): data for name, data in new.items()}
        _read_before_writing(chunk, new_rows, model_ids[embedding_version()], stale)
        session.flush()
        features.put(session, new_rows)
        continuity.store_samples(
            session, {c: described[c.page_id].features.get(c.box) for _, c in present}, stale
        )
    return stale


def _read_before_writing(
    pages: Sequence[PageRows], rows: Mapping[tuple[int, int], bytes], encoder: int, stale: Stale
) -> None:
    """So that a new character is inserted with its reading, and need not be updated."""
    new = {id_: data for (id_, model), data in rows.items() if model == encoder}
    fresh = [one for one in pages if all(c.id in new for c in one.characters if c.is_present)]
    set_readings(fresh, new)
    set_search_keys(fresh, ())
    stale.read.update(one.page.id for one in fresh)


def _store_found(session: Session, rows: PageRows, described: Described, stale: Stale) -> None:
    page, found = rows.page, described.found
    if found is None:
        return
    if (found.width, found.height, found.turn) != (page.width, page.height, page.turn):
        for one in rows.characters:
            one.is_present = False  # Even at the same box, it shows something else.
        features.discard(session, [one.id for one in rows.characters])
        stale.removed(rows.characters)
    store_segmentation(session, rows, found)
    if page.found_by is None:
        stale.recounted.add(page.image_id)
    page.preview, page.found_by = described.preview, FINDER
    if page.layout != described.layout:  # Its text has changed meanwhile.
        stale.find_again(page)
    stale.pages.add(page.id)
    stale.predictions.add(page.image_id)


def _note_features(
    page: Page,
    one: Character,
    held: set[str],
    made: dict[str, bytes] | None,
    names: Iterable[str],
    settings: Settings,
    stale: Stale,
) -> dict[str, bytes]:
    """Returns those that are to be stored."""
    sift, lacking = sift_model(settings), set(names) - held
    if sift in lacking and one.point_count:
        one.point_count = 0
    if made is None:
        return {}
    new = {name: made[name] for name in lacking & made.keys()}
    if embedding_version() in lacking - new.keys():  # Its box has moved meanwhile.
        stale.describe_again(page)
        return {}
    if one.is_example and lacking - new.keys():  # It has been labelled meanwhile.
        stale.undescribed.add(page.id)
    if new:
        one.is_encoded = True
        stale.encoded(one, has_new_embedding=embedding_version() in new)
    if sift in new:
        one.point_count = len(outputs.points_from(new[sift]))
    return new
