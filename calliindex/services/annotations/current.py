"""Deriving the current values from the annotations. Whatever changes either ends with `settle`."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from calliindex.services.annotations.aligning import Fit, fit, stored_glyphs
from calliindex.services.annotations.arranging import arrange
from calliindex.services.annotations.covering import Whole, cover
from calliindex.services.annotations.page_rows import PageRows, firmest, load_pages
from calliindex.services.annotations.readings import store_readings
from calliindex.services.annotations.search_keys import set_search_keys
from calliindex.services.pipeline.models import embedding_version
from calliindex.services.pipeline.staleness import Stale
from calliindex.store import features
from calliindex.store.models import Annotation, Character, Ending, Label, Origin, Page
from calliindex.store.sql import Now, chunked
from calliindex.vocabulary import METADATA, Field, date_in

_NOTHING = Annotation(origin=Origin.FOLDER.value)


def lock_labels(session: Session, image_ids: Collection[int]) -> Sequence[Label]:
    """Do this before changing anything of an image: its annotations, pages or characters."""
    labels = select(Label).where(Label.image_id.in_(image_ids)).order_by(Label.image_id)
    return session.scalars(labels.with_for_update(of=Label)).all()


def live_annotations(session: Session, image_ids: Collection[int]) -> dict[int, list[Annotation]]:
    """Those on whole images."""
    found = defaultdict(list)
    query = select(Annotation).where(
        Annotation.image_id.in_(image_ids),
        Annotation.page_id.is_(None),
        Annotation.ending.is_(None),
    )
    for one in session.scalars(query.order_by(Annotation.id)):
        found[one.image_id].append(one)
    return found


def end(session: Session, annotation_ids: Sequence[int], ending: Ending) -> None:
    for ids in chunked(annotation_ids):
        ended = update(Annotation).where(Annotation.id.in_(ids))
        session.execute(ended.values(ending=ending.value, ended_at=Now()))


def settle(
    session: Session,
    image_ids: Collection[int],
    only_pages: Collection[int] | None = None,
    stale: Stale | None = None,
) -> None:
    """Bring images, or some of their pages, up to their annotations, and queue what follows."""
    stale = stale or Stale()
    for ids in chunked(sorted(image_ids)):
        labels, annotations = lock_labels(session, ids), live_annotations(session, ids)
        listed = select(Page.image_id, Page.id, Page.number, Page.found_by, Page.misfit)
        pages = defaultdict(list)
        for page in session.execute(listed.where(Page.image_id.in_(ids))):
            pages[page.image_id].append(page)
        everything = [page.id for own in pages.values() for page in own]
        chosen = set(everything if only_pages is None else only_pages)
        _arrange_annotated(session, ids, chosen, stale)
        wholes = {}
        for label in labels:
            own, said = pages[label.image_id], firmest(annotations[label.image_id])
            has_moved = _derive(label, said, [page.id for page in own], stale)
            is_cut, found = all(page.found_by for page in own), Fit()
            if label.character and is_cut and len(own) > 1:
                found, renamed = _fit_book(session, label)
                chosen.update(  # A change to one page can move the text on others.
                    page.id
                    for page in own
                    if page.number in renamed
                    or page.misfit != found.misfits.get(page.number)
                    or label.image_id in stale.recounted
                )
            wholes[label.image_id] = Whole(said, len(own) > 1, has_moved, is_cut, found)
        for chunk in load_pages(session, [id_ for id_ in everything if id_ in chosen]):
            changed = [rows for rows in chunk if rows.page.id in stale.pages]
            store_readings(session, [rows for rows in changed if rows.page.id not in stale.read])
            cover(session, chunk, wholes, stale)
            set_search_keys(chunk, labels)
            _embed(session, [rows for rows in chunk if rows.page.id in stale.pages])
            session.flush()
        altered = {id_ for id_, own in pages.items() if any(page.id in stale.pages for page in own)}
        stale.works.update(one.work_id for one in labels if one.work_id and one.image_id in altered)
        session.flush()
    stale.queue(session)


def _arrange_annotated(
    session: Session, image_ids: Sequence[int], chosen: set[int], stale: Stale
) -> None:
    annotated = select(Annotation.page_id).where(
        Annotation.image_id.in_(image_ids), Annotation.page_id.is_not(None)
    )
    # Deleting a source's annotations can leave a box that nothing accounts for.
    page_ids = {*session.scalars(annotated.distinct()), *stale.rearranged} & chosen
    for chunk in load_pages(session, [id_ for id_ in page_ids if id_]):
        arrange(session, chunk, stale)
        session.flush()


def _derive(label: Label, said: dict[str, Annotation], page_ids: list[int], stale: Stale) -> bool:
    """Returns whether the image has gone to another work."""
    style, writer, text, work = (
        said.get(field, _NOTHING) for field in (Field.STYLE, Field.WRITER, Field.TEXT, Field.WORK)
    )
    if label.style != style.value:
        stale.predictions.add(label.image_id)
    if label.writer_id != writer.writer_id:
        stale.unenrolled.update(page_ids)
    has_moved = label.work_id != work.work_id
    if has_moved:
        stale.works.update(filter(None, (label.work_id, work.work_id)))
    fields = {
        field.removeprefix(METADATA): one.value
        for field, one in said.items()
        if field.startswith(METADATA) and one.value is not None
    }
    label.assign(style=style.value, origin=style.origin, character=text.value)
    label.assign(writer_id=writer.writer_id, work_id=work.work_id)
    label.assign(fields=fields, date=date_in(fields))
    return has_moved


def _fit_book(session: Session, label: Label) -> tuple[Fit, set[int]]:
    """Also the numbers of the pages whose characters have other texts now."""
    main = stored_glyphs(session, Character.image_id == label.image_id, Character.is_main.is_(True))
    found = fit(session, label.character, main)
    return found, {one.page for one in main if one.text != found.names.get(one.id)}


def _embed(session: Session, pages: Sequence[PageRows]) -> None:
    """A page's hand is the mean of its main text's."""
    if not pages:
        return
    from calliindex.services.pipeline.outputs import encoding_from, mean_hand

    ids = [one.id for rows in pages for one in rows.characters if one.is_main]
    stored = features.read(session, embedding_version(), ids)
    for rows in pages:
        own = [stored[one.id] for one in rows.characters if one.is_main and one.id in stored]
        hand = mean_hand(encoding_from(own).embeddings).astype("<f2").tobytes()
        rows.page.embedding = hand if own else None
