"""Fit the outline head beside a trained network. It needs no PyTorch."""

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from calliindex.style.encoder import EMBEDDING_SIZE, Network
from calliindex.style.outline_head import OutlineHead, Table, outlines_of, unit
from calliindex.vocabulary import STYLES
from training.style_encoder.corpus import NOT_WRITING, Corpus
from training.style_encoder.degrade import Degrader
from training.style_encoder.sampling import NO_HAND, hands

_AXES = 600
_STYLE_DECAY = 3e-3
_BIAS_DECAY = 0.02
_HAND_AXES = 100
_HAND_SHRINKAGE = 0.3
_BLEND_SAMPLE = 1500


def fit_outline_head(network: Network, training: Corpus, unseen: Corpus, seed: int) -> OutlineHead:
    training, unseen = (one.where(one.labels != NOT_WRITING) for one in (training, unseen))
    rng = np.random.default_rng(seed)
    # Worn copies keep it from taking a clean outline, which marks a source, for a style.
    clean, worn = outlines_of(training.inks), outlines_of(map(Degrader(rng), training.inks))
    mean = clean.mean(axis=0)
    both = np.vstack([clean, worn]) - mean
    variances, axes = (part[..., -_AXES:] for part in np.linalg.eigh(both.T @ both / len(both)))
    whitening = axes / np.sqrt(variances + variances[-100])

    style = _regress(both @ whitening, np.tile(training.labels, 2), np.tile(_shares(training), 2))
    style = _calibrate(np.vstack([whitening @ style[:-1], style[-1:]]), mean, network, unseen)
    hand = axes @ _discriminate(both[: len(clean)] @ axes, hands(training))
    some = rng.choice(len(clean), min(_BLEND_SAMPLE, len(clean)), replace=False)
    joint = np.hstack([network.run(training.inks[some]).embeddings, unit(both[some] @ hand)])
    return OutlineHead(mean, style, hand, _blend(joint, rng))


def _shares(corpus: Corpus) -> NDArray[np.float64]:
    """Each style weighs the same, and a large group less than its size."""
    _, group, sizes = np.unique(corpus.groups, return_inverse=True, return_counts=True)
    shares = sizes[group] ** -0.4
    return shares / np.bincount(corpus.labels, shares)[corpus.labels]


def _regress(rows: Table, labels: NDArray[np.int64], shares: NDArray[np.float64]) -> Table:
    """(axes + 1, 5) weights and biases of a logistic regression."""
    truth, shares = np.eye(len(STYLES))[labels], shares / shares.sum()

    def loss(flat: Table) -> tuple[float, Table]:
        weights = flat.reshape(-1, len(STYLES)).astype(np.float32)
        logs = log_softmax(rows @ weights[:-1] + weights[-1], axis=1)
        errors = ((np.exp(logs) - truth) * shares[:, None]).astype(np.float32)
        value = -shares @ (logs * truth).sum(axis=1) + _STYLE_DECAY / 2 * (weights[:-1] ** 2).sum()
        slope = np.vstack([rows.T @ errors + _STYLE_DECAY * weights[:-1], errors.sum(axis=0)])
        return float(value), slope.ravel()

    start = np.zeros((rows.shape[1] + 1) * len(STYLES))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return found.x.reshape(-1, len(STYLES)).astype(np.float32)


def _calibrate(style: Table, mean: Table, network: Network, unseen: Corpus) -> Table:
    """Weigh the two opinions and set the biases, on hands that neither has seen."""
    ours = (outlines_of(unseen.inks) - mean) @ style[:-1] + style[-1]
    theirs = network.run(unseen.inks).log_probabilities
    shares = 1 / np.bincount(unseen.labels)[unseen.labels] / len(STYLES)

    def loss(values: Table) -> float:
        logs = log_softmax(values[0] * ours + values[1] * theirs + values[2:], axis=1)
        fit = -shares @ logs[np.arange(len(logs)), unseen.labels]
        return float(fit + _BIAS_DECAY * (values[2:] ** 2).sum())

    own, networks, *biases = minimize(loss, [0.5, 0.5, *[0] * len(STYLES)]).x
    return np.vstack([own * style[:-1], networks * np.eye(len(STYLES)), own * style[-1] + biases])


def _discriminate(rows: Table, hand: NDArray[np.int64]) -> Table:
    sets = [rows[hand == number] for number in np.unique(hand[hand != NO_HAND])]
    within = np.cov(np.concatenate([one - one.mean(axis=0) for one in sets]).T)
    within += _HAND_SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    between = np.cov(np.array([one.mean(axis=0) for one in sets]).T)
    return scipy.linalg.eigh(between, within)[1][:, -_HAND_AXES:]


def _blend(joint: Table, rng: np.random.Generator) -> Table:
    """The principal axes of both embeddings, turned so that no value is too large for a byte."""
    axes = np.linalg.eigh(joint.T @ joint)[1][:, -EMBEDDING_SIZE:]
    return axes @ np.linalg.qr(rng.standard_normal((EMBEDDING_SIZE, EMBEDDING_SIZE)))[0]
