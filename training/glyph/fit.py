"""What the glyph network is asked to learn from each batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from calliindex.networks.glyph import KINDS, Pose
from calliindex.vocabulary import STYLES
from training.glyph.corpus import UNKNOWN, Corpus
from training.glyph.network import HAND_SIZE, READING_SCALE, GlyphNetwork, Seen
from training.glyph.wear import QUIRKS, Wear, unworn
from training.loop import Losses, fast_arithmetic, log

_NOT_WRITING = KINDS.index("not-writing")
_PEN_HANDS = 12  # Each font-like hand, thinned and given quirks, stands for this many writers.
_PEN_SHARE = 0.17  # Of the font-like glyphs.
_POSED_SHARE = 0.08
_REMEMBERED = 768
_SURE_READING = 0.8
_SELDOM_READ = [STYLES.index("seal"), STYLES.index("clerical")]


class Lesson(nn.Module):
    """The network, and a point for each hand that its glyphs are drawn towards."""

    def __init__(self, network: GlyphNetwork, corpus: Corpus, batch: int) -> None:
        super().__init__()
        device = corpus.bits.device
        self.network, self.corpus, self.batch, self.wear = network, corpus, batch, Wear(device)
        self.penned = torch.unique(corpus.hand[corpus.font_like & (corpus.hand != UNKNOWN)])
        self.parents = torch.cat(
            [
                torch.arange(len(corpus.hands), device=device),
                self.penned.repeat_interleave(_PEN_HANDS),
            ]
        )
        count, always_alike = len(self.parents), torch.Generator().manual_seed(0)
        self.quirks = torch.randn(count, QUIRKS, generator=always_alike).clamp(-2, 2).to(device)
        self.recent = torch.zeros(0, HAND_SIZE, device=device), self.parents[:0]
        self.proxies = nn.Parameter(0.02 * torch.randn(count, HAND_SIZE, device=device))

    @torch.no_grad()
    def catch_up(self) -> None:
        """Start from what a trained network knows already.

        Each hand's point goes where its glyphs lie. Seal and clerical glyphs that nobody has read
        are model-labelled with the reading that the network is sure of.
        """
        corpus, network = self.corpus, self.network.eval()
        one_by = torch.zeros_like(self.parents)
        one_by[corpus.hand[corpus.hand != UNKNOWN]] = (corpus.hand != UNKNOWN).nonzero()[:, 0]
        for some in torch.split(torch.arange(len(self.parents), device=self.parents.device), 32):
            hands = some.repeat_interleave(2)
            chosen = corpus.partners(one_by[self.parents[hands]])
            by_pen = hands >= len(corpus.hands)
            ink = self.wear(corpus.bits[chosen], self.quirks[hands] * by_pen[:, None], by_pen)
            self.proxies[some] = 0.3 * self._see(ink).hand.view(len(some), 2, -1).mean(1)
        ancient = torch.isin(corpus.kind, corpus.kind.new_tensor(_SELDOM_READ))
        unread = (ancient & (corpus.character == UNKNOWN)).nonzero()[:, 0]
        for some in torch.split(unread, 64) if len(unread) else ():
            cosines = network.cosines(self._see(unworn(corpus.bits[some])).shape)
            chance, best = (READING_SCALE * cosines).softmax(1).max(1)
            corpus.character[some] = torch.where(chance > _SURE_READING, best, UNKNOWN)
        log.info("read %d of %d", (corpus.character[unread] != UNKNOWN).sum(), len(unread))

    def losses(self) -> Losses:
        corpus = self.corpus
        chosen = corpus.draw_pairs(self.batch // 2)
        kind, hand = corpus.kind[chosen], corpus.hand[chosen]
        by_pen = self._some(_PEN_SHARE) & corpus.font_like[chosen] & (kind < len(STYLES))
        by_pen &= hand != UNKNOWN
        variant = torch.randint_like(hand[::2], _PEN_HANDS).repeat_interleave(2)
        invented = len(corpus.hands) + _PEN_HANDS * torch.searchsorted(self.penned, hand) + variant
        hand = torch.where(by_pen, invented, hand)
        ink = self.wear(corpus.bits[chosen], self.quirks[hand] * by_pen[:, None], by_pen)

        writing = kind != _NOT_WRITING
        posed = self._some(_POSED_SHARE) & writing
        pose = torch.randint_like(kind, 1, len(Pose)) * posed
        for one in posed.nonzero()[:, 0].tolist():
            turns = int(pose[one])
            ink[one] = ink[one].flip(2) if turns == Pose.MIRRORED else ink[one].rot90(turns, (1, 2))
        seen = self._see(ink)
        character = corpus.character[chosen].masked_fill(posed, UNKNOWN)
        hand = hand.masked_fill(posed, UNKNOWN)
        hand_cosines = seen.hand @ functional.normalize(self.proxies).T
        trust = corpus.trust[chosen] * (1 - 0.5 * by_pen)
        posing = functional.cross_entropy(seen.pose, pose, reduction="none")
        return {
            "reading": _margin_loss(self.network.cosines(seen.shape), character, READING_SCALE),
            "hand": 0.4 * _margin_loss(hand_cosines, hand, 20),
            "work": 0.8 * self._pair_loss(seen.work, hand),
            "kind": 2.5 * _kind_loss(seen.kind, kind.masked_fill(posed, UNKNOWN), trust),
            "pose": (posing * writing * (0.5 + 1.5 * posed)).mean(),
        }

    def _pair_loss(self, work: Tensor, hand: Tensor) -> Tensor:
        """Pick out each glyph's partner among other hands, recent ones too (Wang et al., 2020)."""
        works, hands = torch.cat([work, self.recent[0]]), torch.cat([hand, self.recent[1]])
        self.recent = works.detach()[:_REMEMBERED], hands[:_REMEMBERED]
        partners = torch.arange(len(work), device=work.device) ^ 1
        ambiguous = (hand[:, None] == hands).scatter(1, partners[:, None], False)
        cosines = (work @ works.T).masked_fill(ambiguous, -1)
        return _margin_loss(cosines, partners.masked_fill(hand == UNKNOWN, UNKNOWN), 14, 0, 0)

    def _see(self, ink: Tensor) -> Seen:
        with fast_arithmetic():
            seen: Seen = self.network(ink.contiguous(memory_format=torch.channels_last))
        return seen

    def _some(self, share: float) -> Tensor:
        """Whole pairs."""
        return (torch.rand(self.batch // 2, device=self.quirks.device) < share).repeat_interleave(2)


def _margin_loss(
    cosines: Tensor, labels: Tensor, scale: float, margin: float = 0.1, smoothing: float = 0.05
) -> Tensor:
    """CosFace (Wang et al., 2018), over the labels that are known."""
    own = labels.clamp(min=0)[:, None]
    logits = scale * cosines.scatter_add(1, own, cosines.new_full(own.shape, -margin))
    total = functional.cross_entropy(
        logits, labels, ignore_index=UNKNOWN, reduction="sum", label_smoothing=smoothing
    )
    return total / (labels != UNKNOWN).sum().clamp(min=1)


def _kind_loss(logits: Tensor, kinds: Tensor, trust: Tensor) -> Tensor:
    """A glyph of unknown kind, such as pen writing, need only be writing."""
    known = functional.cross_entropy(
        logits, kinds.clamp(min=0), reduction="none", label_smoothing=0.05
    )
    some_writing = logits.logsumexp(1) - logits[:, :_NOT_WRITING].logsumexp(1)
    return (trust * torch.where(kinds == UNKNOWN, some_writing, known)).mean()
