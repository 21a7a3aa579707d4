"""Keeping text as text when a spreadsheet opens a CSV file, and getting it back unchanged."""

import re

# A spreadsheet would run a formula, drop leading zeros and round a long number.
_AT_RISK = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r]|0\d+$|\d{16,}$)")


def guard(text: str) -> str:
    return f"'{text}" if _AT_RISK.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _AT_RISK.match(text) else text
