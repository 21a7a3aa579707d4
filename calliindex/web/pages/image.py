"""One page of an image, and more in its style."""

from fastapi import APIRouter, HTTPException, Response

from calliindex.services.annotations import clashes, corrections, styles
from calliindex.services.catalogue.entry import Entry, alike, read_entry, stored_hand
from calliindex.services.catalogue.gallery import Card, cards_by_hash
from calliindex.services.catalogue.leaves import leaves_around
from calliindex.services.context import Context
from calliindex.services.pipeline.backlog import read_backlog
from calliindex.services.queries import similar
from calliindex.vocabulary import Level, Role
from calliindex.web.dependencies import Library
from calliindex.web.pages.parameters import Number, Sha256
from calliindex.web.pages.rendering import render, see_other

router = APIRouter()

_CHANGES_SHOWN = 20
_ALIKE_SHOWN = 24
_NO_SUCH_PAGE = "The library has no such image or page."


@router.get("/images/{sha256}")
def image(
    context: Library, sha256: Sha256, page: Number = 1, character: Number | None = None
) -> Response:
    latest = clashes.latest_in_library(context)  # First, so that a change meanwhile is unseen.
    entry = require_entry(context, sha256, page)
    card, leaves = entry.card, leaves_around(context, entry.card)
    places = (at for at, one in enumerate(leaves) if (one.image, one.page) == (sha256, page))
    return render(
        "image",
        entry=entry,
        latest=latest,
        chosen=character,
        leaves=leaves,
        place=next(places, 0),
        roles=list(Role),
        styles=styles.known(context).styles,
        changes=corrections.list_changes(context, _CHANGES_SHOWN, card.id),
    )


@router.get("/images/{sha256}/leaf")
def leaf(context: Library, sha256: Sha256, number: Number) -> Response:
    """Go to a page of this image's work by its place there."""
    leaves = leaves_around(context, require_card(context, sha256))
    if not 1 <= number <= len(leaves):
        raise HTTPException(404, f"There are {len(leaves):,} pages.")
    return see_other(f"/images/{leaves[number - 1].image}", page=leaves[number - 1].page)


@router.get("/images/{sha256}/similar")
def more_in_this_style(
    context: Library,
    sha256: Sha256,
    page: Number = 1,
    character: Number | None = None,
    other_works: bool = False,
) -> Response:
    entry = require_entry(context, sha256, page)
    boxed = next((one for one in entry.characters if one.id == character), None)
    if character is not None and boxed is None:
        raise HTTPException(404, "This page has no such character.")
    style = boxed.style if boxed else entry.style
    filters = similar.Filters(style=style, without_image=sha256)
    if other_works:
        filters = similar.leaving_out(context, sha256, filters)
    level = Level.PAGE if entry.is_cut and not boxed else Level.CHARACTER
    hand = stored_hand(context, entry, character)
    return render(
        "similar",
        entry=entry,
        boxed=boxed,
        style=style,
        other_works=other_works,
        found=[] if hand is None else alike(context, hand, level, _ALIKE_SHOWN, filters),
        backlog=read_backlog(context),
    )


def require_entry(context: Context, sha256: str, page: int = 1) -> Entry:
    if entry := read_entry(context, sha256, page):
        return entry
    raise HTTPException(404, _NO_SUCH_PAGE)


def require_card(context: Context, sha256: str) -> Card:
    """Unlike an entry, it reads none of the writing."""
    if card := cards_by_hash(context, [sha256]).get(sha256):
        return card
    raise HTTPException(404, _NO_SUCH_PAGE)
