"""The heads that are fitted last: calibration on hands set aside, and the embedding of hands."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from calliindex.benchmarks.sheets import Sheets
from calliindex.networks.glyph import KINDS
from calliindex.style.encoding import EMBEDDING_SIZE
from calliindex.vocabulary import STYLES
from training.glyph.corpus import numbered
from training.glyph.export import Traits
from training.glyph.network import HAND_SIZE

_PRINT, _NOT_WRITING, _STANDARD = map(KINDS.index, ("print", "not-writing", "standard"))
_BIAS_DECAY, _MIX_DECAY = 0.01, 0.05  # The hands set aside are few.
_WRITING_SHARE = 0.9  # Of what the finder boxes.
_PEN_DECAY = 0.003
_BY_PEN = {"seal": -3.0, "clerical": -3.0}
"""Log prior odds. A pen seldom writes these, but its even line looks like the seal script's."""
_ILLEGIBLE = 0.3  # A cosine that any blot may reach.
_SHRINKAGE = 0.1
_WHITENING = 0.1  # A little, or all the hands of one style lie close together.


class Heads(nn.Module):
    def __init__(self, guessing: nn.Module, statistics: int) -> None:
        super().__init__()
        self.guessing = guessing
        self.style_scale = nn.Parameter(torch.ones(()))
        self.style_mix = nn.Parameter(torch.zeros(len(STYLES), len(STYLES)))
        self.style_bias = nn.Parameter(torch.zeros(len(STYLES)))
        self.writing = nn.Linear(2, 1)
        self.pen = nn.Linear(statistics, 1)
        self.by_pen = nn.Buffer(torch.tensor([_BY_PEN.get(one, 0.0) for one in STYLES]))
        self.fisher = nn.Linear(statistics, EMBEDDING_SIZE)
        self.blend = nn.Linear(EMBEDDING_SIZE + HAND_SIZE, EMBEDDING_SIZE, bias=False)

    def forward(self, *outputs: Tensor) -> tuple[Tensor, ...]:
        traits = Traits(*outputs)
        penned = self.pen(traits.statistics).sigmoid()
        styles = (self.styles(traits.kind) + penned * self.by_pen).log_softmax(1)
        return (
            styles,
            self.writing_odds(traits).sigmoid(),
            traits.kind.softmax(1)[:, _PRINT],
            penned[:, 0],
            traits.pose.log_softmax(1),
            functional.normalize(self.blend(self._both(traits))),
            traits.shape,
            *self.guessing(traits.cosines, styles.exp()),
            traits.likeness,
        )

    def styles(self, kind: Tensor) -> Tensor:
        """Type counts as the standard script, from which it was cut."""
        logits = list(kind[:, : len(STYLES)].unbind(1))
        logits[_STANDARD] = kind[:, [_STANDARD, _PRINT]].logsumexp(1)
        centred = torch.stack(logits, 1)
        centred = centred - centred.mean(1, keepdim=True)
        mixed = self.style_scale * (centred + centred @ self.style_mix)
        return (mixed + self.style_bias).log_softmax(1)

    def writing_odds(self, traits: Traits) -> Tensor:
        """A mark that can be read is writing, however simple it is."""
        by_kind = traits.kind[:, :_NOT_WRITING].logsumexp(1) - traits.kind[:, _NOT_WRITING]
        by_reading = (traits.likeness - _ILLEGIBLE).clamp(min=0)
        odds: Tensor = self.writing(torch.stack([by_kind, by_reading], 1))
        return odds[:, 0]

    def calibrate(self, traits: Traits, glyphs: Sheets) -> None:
        """Matrix scaling (Guo et al., 2017), held near a plain temperature."""
        known = np.isin(glyphs.style, STYLES)
        kind, style = (
            traits.kind[torch.tensor(known)],
            torch.tensor(numbered(glyphs.style[known], STYLES)),
        )
        weights = _balanced(glyphs.where(known))

        def style_loss() -> Tensor:
            wrong = functional.nll_loss(self.styles(kind), style, reduction="none")
            bias, mix = self.style_bias.square().sum(), self.style_mix.square().sum()
            return weights @ wrong + _BIAS_DECAY * bias + _MIX_DECAY * mix

        is_writing = torch.tensor(glyphs.style != "not-writing")
        shares = torch.where(
            is_writing,
            _WRITING_SHARE / is_writing.sum(),
            (1 - _WRITING_SHARE) / (~is_writing).sum(),
        )

        def writing_loss() -> Tensor:
            odds, truth = self.writing_odds(traits), is_writing.float()
            return functional.binary_cross_entropy_with_logits(odds, truth, shares, reduction="sum")

        minimise(style_loss, [self.style_scale, self.style_mix, self.style_bias])
        minimise(writing_loss, self.writing.parameters())

    def tell_pen_from_brush(self, pen: Traits, brush: Traits) -> None:
        """A logistic regression, in which the two weigh alike."""
        rows = torch.cat([pen.statistics, brush.statistics])
        mean, deviation = rows.mean(0), rows.std(0) + 1e-3
        sides = [(one.statistics - mean) / deviation for one in (pen, brush)]
        weight, bias = (
            torch.zeros_like(mean, requires_grad=True),
            torch.zeros(1, requires_grad=True),
        )

        def loss() -> Tensor:
            on_pen, on_brush = (side @ weight + bias for side in sides)
            wrong = functional.softplus(-on_pen).mean() + functional.softplus(on_brush).mean()
            return wrong + _PEN_DECAY * weight.square().sum()

        minimise(loss, [weight, bias])
        scaled = weight / deviation
        self.pen.load_state_dict({"weight": scaled[None], "bias": bias - scaled @ mean})

    def discriminate(self, traits: Traits, hands: NDArray[np.str_]) -> None:
        """Blend the trained embedding with Fisher's discriminant of the strokes' statistics.

        An axis whose between-hand to within-hand variance is r weighs sqrt(r / (1 + r)).
        """
        rows = traits.statistics.double().numpy()
        mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-3
        rows = (rows - mean) / deviation
        _, hand = np.unique(hands, return_inverse=True)
        centres = np.array([rows[hand == one].mean(axis=0) for one in range(hand.max() + 1)])[hand]
        within = np.cov((rows - centres).T)
        within += _SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
        ratios, axes = scipy.linalg.eigh(np.cov(centres.T), within)
        ratios, axes = ratios[-EMBEDDING_SIZE:].clip(0), axes[:, -EMBEDDING_SIZE:]
        weight = (axes * np.sqrt(ratios / (1 + ratios))).T / deviation
        self.fisher.load_state_dict(
            {"weight": torch.tensor(weight), "bias": torch.tensor(-weight @ mean)}
        )
        both = self._both(traits).detach().numpy()
        variances, axes = (one[..., -EMBEDDING_SIZE:] for one in np.linalg.eigh(both.T @ both))
        principal = axes * variances.clip(1e-6) ** -_WHITENING
        # Turned at random, so that no one value is too large for the byte that indexes store.
        turn = np.linalg.qr(np.random.default_rng(0).standard_normal((EMBEDDING_SIZE,) * 2))[0]
        self.blend.load_state_dict({"weight": torch.tensor((principal @ turn).T)})

    def _both(self, traits: Traits) -> Tensor:
        return torch.cat([functional.normalize(self.fisher(traits.statistics)), traits.work], 1)


def _balanced(glyphs: Sheets) -> Tensor:
    """Each style weighs the same, and within it a source as the square root of its hands."""
    _, part = np.unique(glyphs.style + glyphs.source, return_inverse=True)
    hands = np.array([len(set(glyphs.hand[part == one])) for one in range(part.max() + 1)])
    weights = (np.sqrt(hands) / np.bincount(part))[part]
    _, style = np.unique(glyphs.style, return_inverse=True)
    weights /= np.bincount(style, weights)[style]
    return torch.tensor(weights / weights.sum()).float()


def minimise(loss: Callable[[], Tensor], parameters: Iterable[Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=100, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        torch.autograd.backward(value := loss())
        return value

    optimiser.step(step)  # type: ignore[no-untyped-call]
