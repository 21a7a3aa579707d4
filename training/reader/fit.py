"""What the reader learns from, and what it is asked to learn from each batch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from calliindex.benchmarks.sheets import Sheets
from calliindex.networks.runtime import Network
from calliindex.text.variants import fold
from training.glyph.corpus import FONT_LIKE, UNKNOWN, numbered
from training.glyph.network import READING_SCALE
from training.glyph.wear import QUIRKS, Wear, unworn
from training.loop import Losses, fast_arithmetic, log
from training.reader.alphabet import FORMS_SHEET
from training.reader.network import Reader

SHARES = {
    "calligraphers": 0.31,
    "fonts": 0.11,
    FORMS_SHEET: 0.07,
    "shuowen": 0.075,
    "running-dictionary": 0.05,
    "cursive-dictionary": 0.015,
    "cursive-masters": 0.13,
    "standard-works": 0.04,
    "standard-dictionary": 0.09,
    "pre-qin": 0.001,
    "pen-names": 0.002,
    "found-in-scenes": 0.04,
    "found-in-fonts": 0.02,
    # No person has read these. They are model-labelled, by `labels` or where the reader is sure.
    "web-pages": 0.06,
    "found-in-pages": 0.015,
    "two-hands": 0.01,
    "pen-pages": 0.025,
}
_FAVOURED = {"seal": 2.0, "clerical": 2.0, "cursive": 2.0}  # Within a sheet: few hands teach these.
_TYPESET = (*FONT_LIKE, FORMS_SHEET, "found-in-fonts")
_PEN_SHARE, _FLAT_SHARE = 0.12, 0.15  # Of the typeset glyphs.
_AS_CLERICAL = (-1.0, -3.0)  # The tilt that levels a standard stroke, and the aspect of a stele.
_TEST_WORKS = ("work-119",)  # Another rubbing of the Cao Quan stele.
_SURE = 0.75
_MARGIN, _SMOOTHING = 0.1, 0.05


class Lesson:
    def __init__(self, front: Network, reader: Reader, forms: str, glyphs: Sheets) -> None:
        self.front, self.reader, self.device = front, reader, reader.alphabet.device
        is_taught = (glyphs.split == "train") & np.isin(glyphs.source, list(SHARES))
        self.glyphs = glyphs.where(is_taught & ~np.isin(glyphs.hand, _TEST_WORKS))
        self.bits, self.wear = torch.from_numpy(self.glyphs.bits), Wear(torch.device("cpu"))
        folded = [fold(one) for one in forms]
        characters = sorted(set(folded))
        self.character_of = torch.tensor(numbered(np.array(folded), characters))
        labels = np.array([fold(one) for one in self.glyphs.character.tolist()])
        self.character = torch.tensor(numbered(labels, characters))
        exact = np.where(self.glyphs.source == FORMS_SHEET, self.glyphs.character, "")
        self.form = torch.tensor(numbered(exact, forms))
        self.typeset = torch.tensor(np.isin(self.glyphs.source, _TYPESET))
        self.upright = torch.tensor(np.isin(self.glyphs.style, ["standard", "print", ""]))
        self._edges = torch.tensor(self._chances().cumsum())

    @torch.no_grad()
    def shapes(self, bits: Tensor) -> Tensor:
        self.reader.eval()
        return torch.cat([self._see(unworn(some)) for some in torch.split(bits, 64)])

    @torch.no_grad()
    def imprint(self) -> None:
        """Draw each form that type teaches towards its glyphs (Qi et al., 2018)."""
        typeset = (self.form != UNKNOWN).nonzero()[:, 0]
        _, first = np.unique(self.form[typeset].numpy(), return_index=True)
        drawn = functional.normalize(self.reader.alphabet)
        drawn[self.form[typeset[first]]] += 0.7 * self.shapes(self.bits[typeset[first]])
        self.reader.alphabet.copy_(0.4 * functional.normalize(drawn))

    @torch.no_grad()
    def read_the_unread(self) -> None:
        unread = torch.tensor(np.flatnonzero(self.glyphs.character == ""))
        for some in torch.split(unread, 512) if len(unread) else ():
            chance, best = self.chances(self.shapes(self.bits[some])).max(1)
            self.character[some] = torch.where(chance > _SURE, best, UNKNOWN)
        log.info("read %d of %d", (self.character[unread] != UNKNOWN).sum(), len(unread))
        self._edges = torch.tensor(self._chances().cumsum())

    def chances(self, shapes: Tensor) -> Tensor:
        """(n, characters), each summed over its forms."""
        by_form = (READING_SCALE * self.reader.cosines(shapes)).softmax(1).cpu()
        summed = by_form.new_zeros(len(shapes), int(self.character_of.max()) + 1)
        return summed.index_add_(1, self.character_of, by_form)

    def losses(self, batch: int) -> Losses:
        """CosFace (Wang et al., 2018), in which any form of the labelled character is right."""
        chosen = torch.searchsorted(self._edges, torch.rand(batch, dtype=torch.float64))
        chosen = chosen.clamp(max=len(self._edges) - 1)
        chosen = chosen[self.typeset[chosen].argsort()]  # Wear works on pairs.
        typeset = self.typeset[chosen].view(-1, 2).all(1).repeat_interleave(2)
        by_pen = typeset & (torch.rand(batch // 2) < _PEN_SHARE).repeat_interleave(2)
        quirks = torch.randn(batch, QUIRKS).clamp(-2, 2) * torch.where(typeset, 0.9, 0.6)[:, None]
        flat = typeset & self.upright[chosen] & (torch.rand(batch) < 2 * _FLAT_SHARE)
        quirks[flat, 1:3] += torch.tensor(_AS_CLERICAL)
        cosines = self.reader.cosines(self._see(self.wear(self.bits[chosen], quirks, by_pen)))
        form = self.form[chosen, None]
        right = torch.where(
            form == UNKNOWN,
            self.character_of == self.character[chosen, None],
            torch.arange(len(self.character_of)) == form,
        ).to(self.device)
        logits = (READING_SCALE * (cosines - _MARGIN * right)).log_softmax(1)
        wrong = -logits.masked_fill(~right, -1e4).logsumexp(1)
        return {"reading": ((1 - _SMOOTHING) * wrong - _SMOOTHING * logits.mean(1)).mean()}

    def _see(self, ink: Tensor) -> Tensor:
        inks = (255 * ink[:, 0]).round().to(torch.uint8).numpy()
        strokes = torch.from_numpy(self.front.run(8, inks=inks)[0]).to(self.device)
        with fast_arithmetic():
            shapes: Tensor = self.reader(strokes.contiguous(memory_format=torch.channels_last))
        return shapes

    def _chances(self) -> NDArray[np.float64]:
        """Each source has its share. Of type, the characters that real works use come oftener."""
        character, typeset = self.character.numpy(), self.typeset.numpy()
        known = character != UNKNOWN
        uses = np.bincount(character[known & ~typeset], minlength=character.max() + 1)[character]
        weights = known * np.where(typeset, (1.0 + uses) ** 0.45, (1.0 + uses) ** -0.25)
        for style, favour in _FAVOURED.items():
            weights[self.glyphs.style == style] *= favour
        for source, share in SHARES.items():
            if (own := (self.glyphs.source == source) & known).any():
                weights[own] *= share / weights[own].sum()
        return np.asarray(weights / weights.sum())
