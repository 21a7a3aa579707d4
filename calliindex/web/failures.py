"""Turning an error into a status and its cause: JSON for programs, a page for people."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException

from calliindex.errors import (
    BadInputError,
    CalliindexError,
    UnavailableError,
    UsageError,
    explain,
)
from calliindex.web import pages

_FOR_PROGRAMS = ("/api/", "/iiif/", "/health", "/metrics", "/openapi.json")
_STATUS = {UsageError: 400, BadInputError: 422, UnavailableError: 503}
_NOT_READY = 409


def is_for_programs(request: Request) -> bool:
    return str(request.scope["path"]).startswith(_FOR_PROGRAMS)


def refusal(request: Request, status: int, message: str) -> Response:
    message = message.encode(errors="backslashreplace").decode()  # It may quote the request.
    if is_for_programs(request):
        return JSONResponse({"error": message}, status)
    return pages.error_page(request, status, message)


def handle_failures(app: FastAPI) -> None:
    @app.exception_handler(CalliindexError)
    def ours(request: Request, error: CalliindexError) -> Response:
        status = next((s for kind, s in _STATUS.items() if isinstance(error, kind)), _NOT_READY)
        return refusal(request, status, str(error))

    @app.exception_handler(MemoryError)
    @app.exception_handler(OSError)
    def of_the_machine(request: Request, error: Exception) -> Response:
        return refusal(request, 503, explain(error))

    @app.exception_handler(OverflowError)  # SQLite's word for it
    @app.exception_handler(DataError)
    def of_a_value(request: Request, _: Exception) -> Response:
        return refusal(request, 422, "A number is too large, or a text holds a NUL character.")

    @app.exception_handler(HTTPException)
    def of_http(request: Request, error: HTTPException) -> Response:
        response = refusal(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    def of_a_parameter(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(request, 422, f"{first['loc'][:2][-1]}: {first['msg']}.")
