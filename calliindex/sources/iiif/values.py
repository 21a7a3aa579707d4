"""Plain values from JSON-LD, where any property may be absent, one thing or a list."""

import html
import re
from html.parser import HTMLParser
from typing import Any

from calliindex.errors import BadInputError
from calliindex.sources.iiif.addresses import web_url

Node = dict[str, Any]

_LONGEST_TEXT = 10_000
_MARKUP = re.compile(r"</[a-z]|<(?:a|b|br|div|i|img|p|script|span)[\s/>]|<!--", re.IGNORECASE)
_UNSTORABLE = re.compile("[\0-\x08\x0e-\x1b\x7f\ud800-\udfff]")


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def nodes(value: Any) -> list[Node]:
    return [item for item in listed(value) if isinstance(item, dict)]


def identifier(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("id") or value.get("@id")
    return _UNSTORABLE.sub("", value).strip() if isinstance(value, str) else ""


def kind(node: Node) -> str:
    """The type without its prefix, in lower case: "sc:Canvas" and "Canvas" are "canvas"."""
    names = listed(node.get("type") or node.get("@type"))
    return names[0].rpartition(":")[2].lower() if names and isinstance(names[0], str) else ""


def count(value: Any) -> int:
    """A positive number, which some servers quote; otherwise 0."""
    if isinstance(value, str) and re.fullmatch("[0-9]{1,12}", value):
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def link(value: Any) -> str:
    """The value's URL if it is safe to show as a link; otherwise empty."""
    try:
        web_url(identifier(value))
    except BadInputError:
        return ""
    return identifier(value)


def text(value: Any) -> str:
    """Every language's wording of a string, value object or language map, as one plain line."""
    found: list[Any] = []
    for item in listed(value):
        if not isinstance(item, dict):
            found.append(item)
        elif "@value" in item:
            found.append(item["@value"])
        else:
            found += [wording for language in item.values() for wording in listed(language)]
    lines = (_plain(str(item)) for item in found if isinstance(item, str | int))
    return "; ".join(dict.fromkeys(filter(None, lines)))[:_LONGEST_TEXT]


def _plain(wording: str) -> str:
    wording = wording[:_LONGEST_TEXT]
    if _MARKUP.search(wording):
        reader = _TextReader()
        # HTMLParser asserts on marked sections that it does not know.
        reader.feed(wording.replace("<![", "&lt;!["))
        reader.close()
        wording = "".join(reader.parts)
    else:
        wording = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), wording)
    return " ".join(_UNSTORABLE.sub("", wording).split())


class _TextReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._link = ""
        self._hidden = False

    def feed(self, data: str) -> None:
        # A character reference of thousands of digits would overflow int().
        super().feed(re.sub(r"&#\d{9,}", "", data))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        if tag == "a":
            self._link = link(dict(attrs).get("href"))
        elif tag in ("br", "p", "div", "li"):
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag == "a" and self._link and self.parts[-1:] != [self._link]:
            self.parts.append(f" ({self._link})")
        elif tag in ("p", "div"):
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)
