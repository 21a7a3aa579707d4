"""Failures that a user can act on. Each message is one plain sentence."""


class CalliindexError(Exception):
    """The work could not be done; the message says why and what to do."""


class UsageError(CalliindexError):
    """The call or a setting is wrong, so nothing was attempted."""


class BadInputError(CalliindexError):
    """One file cannot be used. The message gives the cause; the caller adds the file's name."""


class EmptyLibraryError(CalliindexError):
    """There is nothing yet to answer from."""


class UnavailableError(CalliindexError):
    """The database or the broker failed. The work itself is sound and can be tried again."""


def explain(error: CalliindexError | OSError) -> str:
    if isinstance(error, OSError):
        if error.errno is None:  # How NumPy reports a short write.
            return f"Cannot write a file ({error}); check the disk's space and run this again."
        subject = error.filename or "a file"
        return f"Cannot use {subject} ({error.strerror}); mend that and run this again."
    return str(error)
