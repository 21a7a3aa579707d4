"""The catalogue's pages, rendered on the server."""

from fastapi import APIRouter

from calliindex.web.pages import (
    add,
    ask,
    ask_hands,
    dictionary,
    files,
    gallery,
    grids,
    image,
    names,
    operations,
    review,
)
from calliindex.web.pages.rendering import error_page

__all__ = ["error_page", "router"]

router = APIRouter(include_in_schema=False)
for _part in (
    gallery,
    names,
    image,
    dictionary,
    ask,
    ask_hands,
    review,
    grids,
    add,
    operations,
    files,
):
    router.include_router(_part.router)
