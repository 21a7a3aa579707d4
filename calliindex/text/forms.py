"""Which form of each character to write: 後 or 后, 國 or 国."""

from collections.abc import Mapping, Sequence
from functools import cache

from calliindex.text.guesses import Guesses
from calliindex.text.variants import fold_form, is_traditional, traditional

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
    by_words, by_itself = traditional("".join(one[0] for one in best)), cache(traditional)

    def form(row: int, character: str) -> str:
        forms = seen[row].get(character)
        if not forms:
            return typed.get(character, character)
        drawn = max(forms, key=forms.__getitem__)
        share = forms[drawn] / (sum(forms.values()) + 1e-9)
        if is_modern or (share >= _PLAIN_TO_SEE and is_traditional(drawn)):
            return drawn
        return by_words[row] if character == best[row] else by_itself(character)

    return [
        {form(row, character): chance for character, chance in own.items()}
        for row, own in enumerate(chances)
    ]


def _forms_seen(guesses: Guesses, row: int) -> dict[str, dict[str, float]]:
    """By folded character, the chance of each of its forms."""
    seen: dict[str, dict[str, float]] = {}
    for form, chance in guesses.by_form(row).items():
        seen.setdefault(fold_form(form), {})[form] = chance
    return seen


def _is_modern(guesses: Guesses, forms: Sequence[Mapping[str, float]]) -> bool:
    """Pen and print stand as they are, and so does a brush that simplifies nearly every time."""
    drawn = [max(own, key=own.__getitem__) for own in forms if own]
    simplified = sum(not is_traditional(one) for one in drawn)
    telling = simplified + sum(fold_form(one) != one for one in drawn)
    is_by_pen = len(guesses) > 0 and guesses.penned.mean() > 0.5
    return bool(is_by_pen or (simplified >= _MODERN_FROM and simplified > _MODERN_SHARE * telling))
