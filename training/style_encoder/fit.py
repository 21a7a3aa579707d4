"""The training loop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from calliindex.style.encoder import EMBEDDING_SIZE, network_input
from training.style_encoder.corpus import Corpus
from training.style_encoder.degrade import Degrader
from training.style_encoder.network import Network, pretrained
from training.style_encoder.sampling import NO_HAND, chances, hands


@dataclass(frozen=True)
class Recipe:
    steps: int = 1450
    batch: int = 48
    side: int = 80
    depths: tuple[int, int, int] = (1, 2, 2)
    rate: float = 1e-3
    hand_weight: float = 0.3
    seed: int = 0


def fit(corpus: Corpus, recipe: Recipe) -> Iterator[Network]:
    """Train, yielding the running average of the weights after every step.

    The loss is smoothed cross-entropy over styles plus a normalised softmax over hands
    (Zhai and Wu, 2019).
    """
    torch.manual_seed(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    degrade = Degrader(rng)
    labels, hand = torch.from_numpy(corpus.labels), torch.from_numpy(hands(corpus))
    network = pretrained(recipe.depths).to(memory_format=torch.channels_last)
    proxies = nn.Parameter(0.02 * torch.randn(int(hand.max()) + 1, EMBEDDING_SIZE))
    optimiser = torch.optim.AdamW(
        [*network.parameters(), proxies], recipe.rate, weight_decay=0.05, fused=True
    )
    # Warm up, hold, then fall to nothing over the second half.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 30, (1 - step / recipe.steps) / 0.5)
    )
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    for step, chosen in enumerate(_batches(corpus, recipe.batch, rng)):
        if step >= recipe.steps:
            return
        inks = [degrade(ink) if rng.random() < 0.9 else ink for ink in corpus.inks[chosen]]
        logits, embeddings = network(as_batch(np.stack(inks), recipe.side))
        likeness = 16 * embeddings @ functional.normalize(proxies).T
        style_loss = functional.cross_entropy(logits, labels[chosen], label_smoothing=0.05)
        hand_loss = functional.cross_entropy(likeness, hand[chosen], ignore_index=NO_HAND)
        optimiser.zero_grad()
        (style_loss + recipe.hand_weight * hand_loss).backward()
        optimiser.step()
        schedule.step()
        average.update_parameters(network)
        yield average.module.eval()


def as_batch(inks: NDArray[np.uint8], side: int) -> Tensor:
    return torch.from_numpy(network_input(inks, side)).to(memory_format=torch.channels_last)


def _batches(corpus: Corpus, size: int, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Indices without end. Systematic sampling shows each glyph as often as is its due."""
    edges, count = chances(corpus).cumsum(), 400 * size
    while True:
        chosen = np.searchsorted(edges, (np.arange(count) + rng.random()) / count)
        yield from rng.permutation(chosen).reshape(-1, size)
