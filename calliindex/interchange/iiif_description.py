"""An image's rights, credits and metadata, as the IIIF Presentation API 3 says them."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calliindex.vocabulary import fold

_RIGHTS = {"rights", "license", "licence", "copyright", "版权", "版權", "许可", "許可"}
_CREDITS = {"attribution", "credit", "creditline", "署名"}
# `rights` may hold only these, and only by their http addresses.
_STANDARD_RIGHTS = re.compile(
    r"https?://(?:www\.)?"
    r"((?:creativecommons\.org/(?:licenses|publicdomain)|rightsstatements\.org/vocab)/[\w./-]+)"
)


@dataclass(frozen=True)
class Description:
    rights: str | None
    statements: list[str]
    """What a viewer must show: credits, and rights that are not one standard licence."""
    metadata: list[tuple[str, str]]

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> "Description":
        terms = list(dict.fromkeys(v for name, v in fields.items() if fold(name) in _RIGHTS))
        standard = _STANDARD_RIGHTS.fullmatch(terms[0]) if len(terms) == 1 else None
        credits = [value for name, value in fields.items() if fold(name) in _CREDITS]
        statements = [part for credit in credits for part in credit.split("; ")]
        return cls(
            f"http://{standard[1]}" if standard else None,
            statements if standard else statements + terms,
            [
                ("Rights" if name == "rights" else name, value)
                for name, value in fields.items()
                if fold(name) not in _CREDITS
            ],
        )

    @classmethod
    def shared_by(cls, parts: Sequence["Description"]) -> "Description":
        """One leaf's licence is never claimed for the whole work."""
        first = parts[0]
        metadata = set(first.metadata).intersection(*(part.metadata for part in parts))
        return cls(
            first.rights if all(part.rights == first.rights for part in parts) else None,
            [one for one in first.statements if all(one in part.statements for part in parts)],
            [one for one in first.metadata if one in metadata],
        )

    def beyond(self, whole: "Description") -> "Description":
        said = set(whole.metadata)
        return Description(
            None if whole.rights else self.rights,
            [one for one in self.statements if one not in whole.statements],
            [one for one in self.metadata if one not in said],
        )

    def properties(self) -> dict[str, Any]:
        statement = "; ".join(self.statements)
        properties = {
            "metadata": [entry(*one) for one in self.metadata],
            "rights": self.rights,
            "requiredStatement": statement and entry("Attribution", statement),
        }
        return {name: value for name, value in properties.items() if value}


def wording(text: str) -> dict[str, list[str]]:
    """A language map for text whose language is not known."""
    return {"none": [text]}


def entry(label: str, value: str) -> dict[str, Any]:
    """Viewers take a value for HTML, so text that could pass for some is escaped."""
    if re.search(r"<|&#?\w+;", value):
        value = f"<span>{html.escape(value)}</span>"
    return {"label": wording(label), "value": wording(value)}
