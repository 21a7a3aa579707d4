import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, help="How many faults to inject; by default one a kind.")
    parser.addoption("--fault-seed", type=int, help="Chooses their order.")


@pytest.fixture
def injected(tmp_path):
    """Variables under which a file ending in `crash` kills its worker, and `stall` hangs it."""
    path = [str(Path(__file__).parent / "injected"), *filter(None, [os.getenv("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(path), "STALLED_FILE": str(tmp_path / "stalled")}
