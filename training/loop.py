"""The optimiser's loop, and the options that every network's command takes."""

import argparse
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn

from training import checkpoint

log = logging.getLogger("training")

_WARM_UP = 60  # Steps.
_REPORTS = 12
_LARGEST_GRADIENT = 5.0

Losses = dict[str, Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    last_rate: float = 0.0
    """The rate falls in a straight line. Leave some if another run is to follow."""
    seed: int = 0


def command(name: str, usual: Schedule, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m training.{name}", description=description)
    kept = checkpoint.FOLDER / f"{name}.safetensors"
    add = parser.add_argument
    add("--glyphs", type=Path, nargs="+", required=True, help="folders of glyph sheets")
    add("--start", type=Path, default=kept, help="weights to go on from; give a new --seed")
    add("--from-nothing", dest="start", action="store_const", const=None)
    add("--out", type=Path, default=kept)
    for option, value in vars(usual).items():
        add(f"--{option.replace('_', '-')}", type=type(value), default=value)
    add("--threads", type=int, default=torch.get_num_threads())
    return parser


def begin(options: argparse.Namespace) -> Schedule:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    log.setLevel(logging.INFO)
    cv2.setNumThreads(0)
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    return Schedule(options.steps, options.batch, options.rate, options.last_rate, options.seed)


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_arithmetic() -> torch.autocast:
    """Without the instructions for it, bfloat16 is many times slower than float32."""
    kind = device().type
    return torch.autocast(kind, torch.bfloat16, kind == "cuda" or _has_bfloat16())


def _has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def optimise(
    trained: nn.Module, losses: Callable[[], Losses], schedule: Schedule, decay: float = 0.05
) -> Iterator[int]:
    """Lower the sum of the losses. Pause, in evaluation mode, whenever it is time to save."""
    parameters = [one for one in trained.parameters() if one.requires_grad]
    groups = [
        {"params": [one for one in parameters if one.ndim > 1], "weight_decay": decay},
        {"params": [one for one in parameters if one.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    between_reports = max(schedule.steps // _REPORTS, 2)
    totals: Counter[str] = Counter()
    trained.train()
    torch.set_flush_denormal(True)  # Fading gradients would otherwise slow a CPU many times over.
    for step in range(1, schedule.steps + 1):
        rate = schedule.rate + (schedule.last_rate - schedule.rate) * (step - 1) / schedule.steps
        for group in optimiser.param_groups:
            group["lr"] = rate * min(1, step / _WARM_UP)
        parts = losses()
        optimiser.zero_grad()
        torch.autograd.backward(torch.stack(list(parts.values())).sum())
        nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT)
        optimiser.step()
        totals.update({name: part.item() for name, part in parts.items()} | {"steps": 1})
        if step % between_reports == 0 or step == schedule.steps:
            count = totals.pop("steps")
            means = ", ".join(f"{name} {total / count:.4f}" for name, total in totals.items())
            log.info("step %d of %d: %s", step, schedule.steps, means)
            totals.clear()
            trained.eval()
            yield step
            trained.train()
    torch.set_flush_denormal(False)
    trained.eval()
