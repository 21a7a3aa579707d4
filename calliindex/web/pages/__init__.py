"""The catalogue's pages, rendered on the server."""

from fastapi import APIRouter

from calliindex.web.pages import ask, ask_hands, files, gallery, image, operations, review
from calliindex.web.pages.rendering import error_page

__all__ = ["error_page", "router"]

router = APIRouter(include_in_schema=False)
for _part in (gallery, image, ask, ask_hands, review, operations, files):
    router.include_router(_part.router)
