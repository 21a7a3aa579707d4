"""Weights from which training goes on. The package holds only their exported form."""

from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

FOLDER = Path(__file__).parent / "checkpoints"


def save(network: nn.Module, path: Path, **notes: str) -> None:
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous().cpu()
        for name, tensor in network.state_dict().items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, partial := path.with_suffix(".partial"), notes or None)
    partial.replace(path)


def load(network: nn.Module, path: Path) -> None:
    """A layer that the file lacks keeps its starting values, so a network can gain a head."""
    network.load_state_dict(network.state_dict() | load_file(path))


def note(path: Path, name: str) -> str:
    with safe_open(path, "pt") as file:
        return str(file.metadata()[name])
