"""Words that mean something only as a whole: versions, addresses, codes, and the names that source code defines."""

import re
from collections.abc import Sequence

_COMPOUND = re.compile(r"(?<![\w])[^\W_]++(?:(?:[._/:@+-]|::|__)[^\W_]++)++", re.ASCII)
_MARK = re.compile(r"[\d_@]|::|\w\w\.\w\w")
"""What sets a code apart from "follow-up", "and/or" and "e.g"."""
_LONGEST = 100

_PREFIX = "def:"
"""Sets a definition's anchor apart from a heading's, which has only letters and digits."""
# "ledger.settle" or "Ledger::settle", with what stands just before and after it
_NAME = re.compile(
    r"(?P<before>`?)(?<![\w$])(?P<name>[A-Za-z_$][\w$]*+(?:(?:\.|::|#)[A-Za-z_][\w$]*+)*+)(?P<after>\(?)"
)
_HAS_PARTS = re.compile(r"[^\W_]_|_[^\W_]|[a-z][A-Z]")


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


def anchors(path: Sequence[str]) -> list[str]:
    """The anchors of a definition: its name alone, and after its class's."""
    return list(dict.fromkeys([_PREFIX + path[-1], _PREFIX + ".".join(path[-2:])]))


def mentioned(text: str, *, is_code: bool = False) -> dict[str, str]:
    """Maps the anchors that a text may mean to their names, the qualified before the bare.

    An ordinary word is no mention. A name must be called, quoted as code, or have parts; in code a capital is enough.
    """
    found = {}
    for match in _NAME.finditer(text):
        parts = re.split(r"\.|::|#", match["name"])
        is_marked = match["before"] or match["after"] or (len(parts) > 1 and parts[-2][0].isupper())
        if is_marked and len(parts) > 1:
            found[_PREFIX + ".".join(parts[-2:])] = match["name"]
        for part in parts:
            if (is_marked and part == parts[-1]) or _HAS_PARTS.search(part) or (is_code and part[0].isupper()):
                found[_PREFIX + part] = part
    return found
