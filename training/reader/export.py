"""The reader as it ships: int8 layers, and chances that are calibrated on hands set aside."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calliindex.benchmarks.sheets import Sheets
from calliindex.text.guesses import GUESSES
from calliindex.text.language import Language
from calliindex.text.variants import fold
from calliindex.vocabulary import STYLES
from training.glyph.heads import minimise
from training.glyph.network import READING_SCALE

_STYLE_DECAY = 0.01


class Guessing(nn.Module):
    """From cosines to the likeliest forms, with a place for characters outside the alphabet."""

    def __init__(self, forms: str, language: Language) -> None:
        super().__init__()
        self.folded = [fold(form) for form in forms]
        self.code_points = nn.Buffer(torch.tensor(list(map(ord, forms)), dtype=torch.int32))
        rarity = torch.tensor([language.log_frequency(one) for one in self.folded]).float()
        self.frequency = nn.Buffer(rarity - rarity.mean())
        self.scale = nn.Parameter(torch.tensor(float(READING_SCALE)))
        self.frequency_weight = nn.Parameter(torch.zeros(()))
        self.other = nn.Parameter(torch.tensor(0.3))
        self.by_style = nn.Parameter(torch.zeros(len(STYLES), 2))

    def forward(self, cosines: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        chances, places = self._log_chances(cosines, styles)[:, :-1].topk(GUESSES)
        return self.code_points[places], chances.exp()

    def calibrate(self, cosines: Tensor, styles: Tensor, glyphs: Sheets) -> None:
        """A tenth of the glyphs are also asked with their own character struck out."""
        known = {character: at for at, character in enumerate(dict.fromkeys(self.folded))}
        labels = torch.tensor([known.get(fold(one), -1) for one in glyphs.character.tolist()])
        right = torch.tensor([known[one] for one in self.folded]) == labels[:, None]
        cosines = torch.cat([cosines, cosines[::10].masked_fill(right[::10], -1)])
        styles = torch.cat([styles, styles[::10]])
        right = torch.cat([right, torch.zeros_like(right[::10])])
        right = torch.cat([right, ~right.any(1, keepdim=True)], 1)

        def loss() -> Tensor:
            chances = self._log_chances(cosines, styles).masked_fill(~right, -1e4).logsumexp(1)
            return _STYLE_DECAY * self.by_style.square().sum() - chances.mean()

        minimise(loss, self.parameters())

    def _log_chances(self, cosines: Tensor, styles: Tensor) -> Tensor:
        """A cursive or a seal glyph says less than a standard one that is as like its form."""
        sharper, readier = torch.split(styles @ self.by_style, 1, dim=1)
        logits = self.scale * sharper.exp() * (cosines - self.other) + readier
        return functional.pad(logits + self.frequency_weight * self.frequency, (0, 1)).log_softmax(
            1
        )
