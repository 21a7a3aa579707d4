"""What happens to a test whose server, font or data is not on this machine."""

import os

import pytest


def missing(reason):
    """Skip the test, except under CI, where a skip would hide that it never ran."""
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI is set", pytrace=False)
    pytest.skip(reason)
