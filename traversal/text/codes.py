"""Versions, addresses, codes and identifiers: words with punctuation inside, which mean something only as a whole."""

import re

_COMPOUND = re.compile(r"(?<![\w])[^\W_]++(?:(?:[._/:@+-]|::|__)[^\W_]++)++", re.ASCII)
_MARK = re.compile(r"[\d_@]|::|\w\w\.\w\w")
"""What sets a code apart from "follow-up", "and/or" and "e.g"."""
_LONGEST = 100


def codes(text: str) -> list[str]:
    """The distinct codes in a text, in lower case. The "v" before a version is left out."""
    found = [match[0].lower() for match in _COMPOUND.finditer(text) if len(match[0]) <= _LONGEST]
    return list(dict.fromkeys(re.sub(r"^v(?=\d+\.)", "", code) for code in found if _MARK.search(code)))


def holds(text: str, code: str) -> bool:
    """Whether a text has a code whole: 4.7.1 is in "v4.7.1" and "app-4.7.1.zip", and not in 14.7.1 or 4.7.1.2."""
    before = r"(?<![^\W_v])(?<!\d\.)" if code[0].isdigit() else r"(?<!\w)"
    return bool(re.search(rf"{before}{re.escape(code)}(?!\w|\.\d)", text, re.I | re.ASCII))


def is_near_miss(text: str, code: str) -> bool:
    """Whether a text lacks a code, and has one that differs from it only in its numbers."""
    shape = _shape(code)
    return shape != code and shape in map(_shape, codes(text)) and not holds(text, code)


def _shape(code: str) -> str:
    return re.sub(r"\d+", "#", code)
