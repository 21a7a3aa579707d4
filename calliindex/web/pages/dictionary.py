"""The dictionary: a character's instances, chosen ones compared, and collages."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from calliindex.errors import UsageError
from calliindex.services.queries.dictionary import collage as collages
from calliindex.services.queries.dictionary import entries
from calliindex.services.queries.dictionary.instances import named_filters
from calliindex.services.queries.dictionary.search import find_text
from calliindex.transcription import split_characters
from calliindex.web.dependencies import Library, Listing
from calliindex.web.pages.parameters import Number, Text
from calliindex.web.pages.rendering import link, render

router = APIRouter(prefix="/dictionary")

_PHRASES_A_PAGE, _OTHERS_A_PAGE = 24, 48
_COLOURS = (
    *("#c8201a", "#1560c0", "#14864f", "#b87a00", "#8a35b8", "#008a9a"),
    *("#d0408f", "#5d7a10", "#e0600f", "#3b3fa0", "#7a4a28", "#211e1a"),
)
"""Of the layers. Their number limits how many instances are compared."""
_OPACITY = 60

Numbers = Annotated[list[Number], Query(default_factory=list)]


class _Here:
    """Gives a page's own address with some parameters changed."""

    def __init__(self, path: str, **query: object) -> None:
        self._path, self.query = path, query

    def __call__(self, path: str | None = None, **changes: object) -> str:
        return link(path or self._path, **(self.query | changes))


@router.get("")
def dictionary(
    context: Library,
    _: Listing,
    pick: Numbers,
    text: Text = "",
    style: Text = "",
    writer: Text = "",
    work: Text = "",
    no_style: bool = False,
    no_writer: bool = False,
    start: Number = 0,
) -> Response:
    filters, characters = named_filters(context, style, writer, work), split_characters(text)
    here = _Here("/dictionary", text=text, style=filters.style, writer=writer, work=work, pick=pick)
    values: dict[str, Any] = {
        "here": here,
        "characters": characters,
        "start": start,
        "most": len(_COLOURS),
    }
    if len(characters) == 1 and characters[0]:
        lacking = {"no_style": no_style, "no_writer": no_writer}
        entry = entries.read_entry(context, characters[0], filters, start, **lacking)
        sizes = {"instances": entries.INSTANCES_A_PAGE, "groups": entries.GROUPS_A_PAGE}
        return render("dictionary_entry", entry=entry, lacking=lacking, sizes=sizes, **values)
    values["facets"] = entries.some_choices(context)
    if not any(characters):
        return render("dictionary", commonest=entries.commonest(context, filters), **values)
    hits = find_text(context, text, filters, _PHRASES_A_PAGE + 1, start)
    return render("dictionary_phrase", hits=hits, size=_PHRASES_A_PAGE, **values)


@router.get("/compare")
def compare(
    context: Library,
    pick: Numbers,
    opacity: Numbers,
    text: Text = "",
    style: Text = "",
    writer: Text = "",
    work: Text = "",
) -> Response:
    opacities = dict.fromkeys(pick, _OPACITY) | dict(zip(pick, opacity, strict=False))
    if len(opacities) > len(_COLOURS):
        raise UsageError(f"Choose at most {len(_COLOURS)} instances to compare.")
    hits = entries.chosen_hits(context, list(opacities))
    chosen = {
        "pick": [one.id for one in hits],
        "opacity": [min(100, opacities[one.id]) for one in hits],
    }
    here = _Here("/dictionary/compare", text=text, style=style, writer=writer, work=work, **chosen)
    layers = list(zip(hits, _COLOURS, chosen["opacity"], strict=False))
    return render("dictionary_compare", here=here, layers=layers, gone=len(opacities) - len(hits))


@router.get("/collage")
def collage(
    context: Library,
    _: Listing,
    use: Annotated[list[Text], Query(default_factory=list)],
    text: Text = "",
    style: Text = "",
    writer: Text = "",
    work: Text = "",
    horizontal: bool = False,
    length: Number = 0,
    at: Number = 0,
    start: Number = 0,
) -> Response:
    filters, uses = named_filters(context, style, writer, work), collages.parse_uses(use)
    asked = {"text": text, "style": filters.style, "writer": writer, "work": work}
    here = _Here("/dictionary/collage", **asked, horizontal=int(horizontal), length=length)
    values: dict[str, Any] = {"here": here, "facets": entries.some_choices(context)}
    if not (text.strip() and (writer or work)):
        sources = collages.sources(context, text, filters.style) if text.strip() else None
        return render("collage_sources", sources=sources, **values)
    made = collages.assemble(context, text, filters, uses, horizontal, length or None)
    uses = {number: id_ for number, id_ in uses.items() if number not in made.unmet}

    def using(changes: dict[int, int]) -> list[str]:
        return [f"{number}:{id_}" for number, id_ in sorted((uses | changes).items())]

    here.query["use"] = using({})
    place = made.places[at - 1] if 0 < at <= len(made.places) else None
    values |= {"place": place, "others": [], "start": start}
    if place and (place.hit or place.has_others):
        values["others"] = find_text(context, place.text, filters, _OTHERS_A_PAGE + 1, start)
    return render(
        "collage",
        collage=made,
        using=using,
        size=_OTHERS_A_PAGE,
        longest=collages.LONGEST_LINE,
        **values,
    )
