"""The names that source code defines, and how a text mentions them."""

import re
from collections.abc import Sequence

_PREFIX = "def:"
"""Sets a definition's anchor apart from a heading's, which has only letters and digits."""
# "ledger.settle" or "Ledger::settle", with what stands just before and after it
_NAME = re.compile(
    r"(?P<before>`?)(?<![\w$])(?P<name>[A-Za-z_$][\w$]*+(?:(?:\.|::|#)[A-Za-z_][\w$]*+)*+)(?P<after>\(?)"
)
_COMPOUND = re.compile(r"[^\W_]_|_[^\W_]|[a-z][A-Z]")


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
            if (is_marked and part == parts[-1]) or _COMPOUND.search(part) or (is_code and part[0].isupper()):
                found[_PREFIX + part] = part
    return found
