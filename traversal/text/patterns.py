"""Compiles the patterns that users and models give. Matching one needs a time limit, which `regex` has."""

import math
import time
from collections.abc import Callable

import regex

from traversal.errors import UsageError

_MOST_REPEATS = 20_000
"""Counted repeats are unrolled when a pattern is compiled, which no time limit covers."""
_FEW_GROUPS = 2
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def compiled(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """A regular expression, or a `UsageError` that says what is wrong with it."""
    compact = "".join(pattern.split())
    of_groups = [int(count) for count in regex.findall(r"\)\{(\d+)", compact)]
    others = [int(count) for count in regex.findall(r"(?<!\))\{(\d+)", compact)]
    if math.prod(filter(None, of_groups)) * max([1, *others]) > _MOST_REPEATS:
        raise UsageError("The regular expression repeats too much; use lower counts in its braces.")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError) as error:
        raise UsageError(f"The regular expression is wrong ({error}); correct it.") from None


def searcher(pattern: str, deadline: float) -> Callable[[str], regex.Match[str] | None]:
    """What searches a text for a pattern, and raises `TimeoutError` if that would go past a deadline."""
    search = compiled(pattern).search
    # Watching the clock takes longer than most searches, and without repeats or many choices none can run away.
    if not regex.search(r"[*+{]|(?<!\()\?|\(\?[^:i]", pattern) and pattern.count("(") <= _FEW_GROUPS:
        return search
    return lambda text: search(text, timeout=max(0.0, deadline - time.monotonic()))


def whole_words(text: str) -> str:
    """The pattern for some words, with any white space between them and either kind of apostrophe."""
    text = text.strip()
    pattern = r"\s+".join(regex.sub("['’]", "['’]", regex.escape(part)) for part in text.split())
    edges = [bool(regex.match(r"\w", end)) and not UNSPACED.match(end) for end in (text[0], text[-1])]
    # An underscore is no part of a word here, since Markdown puts it around one.
    return (r"(?<![^\W_])" if edges[0] else "") + pattern + (r"(?![^\W_])" if edges[1] else "")
