"""Which form of each character to write: 後 or 后, 國 or 国."""

from collections.abc import Mapping, Sequence

from calliindex.text.guesses import Guesses
from calliindex.text.variants import fold, is_traditional, traditional

_PLAIN_TO_SEE = 0.9  # A form's share of its character's chance.
_MODERN_SHARE, _MODERN_FROM = 0.85, 6


def written_forms(
    guesses: Guesses, chances: Sequence[Mapping[str, float]], typed: Mapping[str, str]
) -> list[dict[str, float]]:
    """Each glyph's chances, by folded character and the likeliest first, under their forms.

    A brush is taken to write traditional forms, since its cursive ones are where many simplified
    ones came from. The glyph chooses between two such forms if it can, and else the words do.
    `typed` is how people wrote characters that the network does not offer.
    """
    seen = [_forms_seen(guesses, row) for row in range(len(guesses))]
    best = [next(iter(own)) for own in chances]
    is_modern = _is_modern(guesses, [own.get(one, {}) for own, one in zip(seen, best, strict=True)])
    by_words = traditional("".join(one[0] for one in best))

    def form(row: int, character: str) -> str:
        shares = seen[row].get(character)
        if not shares:
            return typed.get(character, character)
        drawn = max(shares, key=shares.__getitem__)
        if is_modern or (is_traditional(drawn) and shares[drawn] >= _PLAIN_TO_SEE):
            return drawn
        return by_words[row] if character == best[row] else traditional(character)

    return [
        {form(row, character): chance for character, chance in own.items()}
        for row, own in enumerate(chances)
    ]


def _forms_seen(guesses: Guesses, row: int) -> dict[str, dict[str, float]]:
    """By folded character, each form's share of it."""
    totals, seen = guesses.folded(row), dict[str, dict[str, float]]()
    for form, chance in guesses.by_form(row).items():
        seen.setdefault(fold(form), {})[form] = chance / (totals[fold(form)] + 1e-9)
    return seen


def _is_modern(guesses: Guesses, shares: Sequence[Mapping[str, float]]) -> bool:
    """Pen and print stand as they are, and so does a brush that simplifies nearly every time."""
    drawn = [max(own, key=own.__getitem__) for own in shares if own]
    simplified = sum(not is_traditional(one) for one in drawn)
    telling = simplified + sum(fold(one) != one for one in drawn)
    is_by_pen = len(guesses) > 0 and guesses.penned.mean() > 0.5
    return bool(is_by_pen or (simplified >= _MODERN_FROM and simplified > _MODERN_SHARE * telling))
