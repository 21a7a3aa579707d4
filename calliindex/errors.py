"""Failures that a user can act on. Each message is one plain sentence."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

MORE_MEMORY = "allow calliindex more memory, or use a smaller copy"

# Most native libraries raise their general error, so only its words tell.
_NO_MEMORY = re.compile(
    "out of memory|insufficient memory|not enough memory|memory allocation|bad.alloc"
    "|(cannot|failed to|unable to) allocate"
    "|can't start new thread|failed to map segment",  # no room for a stack, or for a library
    re.IGNORECASE,
)


class CalliindexError(Exception):
    """The work could not be done; the message says why and what to do."""


class UsageError(CalliindexError):
    """The call or a setting is wrong, so nothing was attempted."""


class BadInputError(CalliindexError):
    """One file cannot be used. The message gives the cause; the caller adds the file's name."""


class EmptyLibraryError(CalliindexError):
    """There is nothing yet to answer from."""


class UnavailableError(CalliindexError):
    """A server or the networks' runtime failed. The work is sound, and can be tried again."""


def is_out_of_memory(error: BaseException | None) -> bool:
    if error is None or isinstance(error, CalliindexError):
        return False
    words = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    is_so = isinstance(error, MemoryError) or bool(_NO_MEMORY.search(words))
    return is_so or is_out_of_memory(error.__cause__)


@contextmanager
def within_memory() -> Iterator[None]:
    """Running out of memory in this block fails only the file that is being worked on."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise BadInputError(f"there is not enough memory for it; {MORE_MEMORY}") from error
        raise


def is_explainable(error: Exception) -> bool:
    """Whether it is a failure that a user can act on, as opposed to a bug."""
    return isinstance(error, CalliindexError | OSError) or is_out_of_memory(error)


def explain(error: Exception) -> str:
    if is_out_of_memory(error):
        return "There is not enough memory; allow calliindex more and run this again."
    if isinstance(error, OSError):
        if error.errno is None:  # How NumPy reports a short write.
            return f"Cannot write a file ({error}); check the disk's space and run this again."
        subject = error.filename or "a file"
        return f"Cannot use {subject} ({error.strerror}); mend that and run this again."
    return str(error)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which file a `BadInputError` is about."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from error
