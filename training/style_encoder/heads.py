"""Refit the two heads once the features are trained."""

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from calliindex.style.encoder import EMBEDDING_SIZE
from training.style_encoder.corpus import NOT_WRITING, Corpus
from training.style_encoder.fit import as_batch
from training.style_encoder.network import Network
from training.style_encoder.sampling import hands

_GLYPHS_A_HAND = 12
_SHRINKAGE = 0.3


@torch.no_grad()
def features(network: Network, inks: NDArray[np.uint8], side: int) -> Tensor:
    batches = (as_batch(inks[start : start + 32], side) for start in range(0, len(inks), 32))
    return torch.cat([network.features(batch) for batch in batches])


def calibrate(network: Network, unseen: Corpus, side: int) -> None:
    """Fold a temperature (Guo et al., 2017) and a bias for each output into the style head.

    They minimise cross-entropy with every label weighted alike, which also undoes the shares in
    which the labels were trained. The biases are held near zero, for the groups are few.
    """
    logits = network.style(features(network, unseen.inks, side)).detach()
    labels = torch.from_numpy(unseen.labels)
    scale = torch.ones((), requires_grad=True)
    bias = torch.zeros(NOT_WRITING + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([scale, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = functional.cross_entropy(scale * logits + bias, labels, 1 / labels.bincount())
        value = value + 0.02 * bias.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    with torch.no_grad():
        network.style.weight.mul_(scale)
        network.style.bias.mul_(scale).add_(bias)


def discriminate_hands(network: Network, training: Corpus, side: int, seed: int) -> None:
    """Replace the hand head by Fisher's discriminant over the hands of undegraded glyphs.

    An axis whose between-hand to within-hand variance is r is weighted by sqrt(r / (1 + r)).
    """
    rng, hand = np.random.default_rng(seed), hands(training)
    members = [rng.permutation(np.flatnonzero(hand == number)) for number in range(hand.max() + 1)]
    sets = [features(network, training.inks[m[:_GLYPHS_A_HAND]], side).numpy() for m in members]
    means = np.array([one.mean(0) for one in sets])
    within = np.cov(np.concatenate([one - one.mean(0) for one in sets]).T)
    within += _SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    ratios, axes = scipy.linalg.eigh(np.cov(means.T), within)
    ratios, axes = ratios[-EMBEDDING_SIZE:].clip(0), axes[:, -EMBEDDING_SIZE:]
    weight = (axes * np.sqrt(ratios / (1 + ratios))).T
    bias = -weight @ means.mean(0)
    network.hand.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
