"""Which weights ship in the package. Asking loads no network."""

import functools
import json
from importlib import resources

WEIGHTS = resources.files("calliindex.networks") / "weights"


@functools.cache
def hashes() -> dict[str, str]:
    """The SHA-256 of each network's file, by the network's name."""
    entries = json.loads((WEIGHTS / "manifest.json").read_bytes())
    return {name: entry["sha256"] for name, entry in entries.items()}


def version(*names: str) -> str:
    """Changes with the weights of any of these networks."""
    return "-".join(hashes()[name][:8] for name in names)
