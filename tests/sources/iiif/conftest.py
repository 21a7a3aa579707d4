import pytest

from tests.sources.iiif.server import Server


@pytest.fixture
def server():
    with Server() as started:
        yield started
