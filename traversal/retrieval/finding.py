"""Finds every passage that holds some exact words, or that matches a regular expression."""

import math
import time
from collections import Counter
from dataclasses import dataclass

import regex

from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.store import Store
from traversal.text import words
from traversal.text.words import Span

MOST_SECONDS = 10.0
_LONGEST_PATTERN = 1000
_MOST_REPEATS = 20_000
"""Counted repeats are unrolled when a pattern is compiled, which no time limit covers."""
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_QUOTED_CHARACTERS = 300


@dataclass(frozen=True)
class Matched:
    """All that a pattern matches in a view."""

    passages: list[int]
    """Document by document, from the one with most."""
    documents: dict[int, int]
    """How many of them each document has."""


class Pattern:
    """What is looked for. Case never counts, unless a regular expression says `(?-i)`."""

    def __init__(self, text: str, is_regex: bool) -> None:
        if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST_PATTERN:
            raise UsageError(f"The pattern is empty, or over {_LONGEST_PATTERN} characters; give a few words.")
        self.text = words.normalize_text(text)
        # Where words are not spaced, a text may be cut into other words than a part of it is.
        self._terms = [] if is_regex or _UNSPACED.search(text) else words.terms(self.text)
        if is_regex:
            _check_repeats(self.text)
        try:
            self._expression = regex.compile(self.text if is_regex else _exact(self.text), regex.I | regex.M)
        except (regex.error, RecursionError, OverflowError) as error:
            raise UsageError(f"The regular expression is wrong ({error}); correct it.") from None

    def find(self, store: Store, view: View, seconds: float = MOST_SECONDS) -> Matched:
        """Goes through the view. If that takes too long it raises `UsageError`, rather than give a part as all."""
        deadline, document_of = time.monotonic() + seconds, {}
        try:
            for id, document, text, body in store.contents.texts(view, self._terms):
                left = deadline - time.monotonic()
                if left <= 0:
                    raise TimeoutError
                if self._expression.search(text, timeout=left) or (
                    body and self._expression.search(body, timeout=left)
                ):
                    document_of[id] = document
        except (TimeoutError, MemoryError):
            raise UsageError(
                f"The pattern took over {seconds:.0f} seconds; simplify it, or narrow the scope."
            ) from None
        counts = dict(Counter(document_of.values()).most_common())
        order = {document: place for place, document in enumerate(counts)}
        return Matched(sorted(document_of, key=lambda id: (order[document_of[id]], id)), counts)

    def spans(self, passage: Passage) -> list[Span]:
        """The sentences of a matching passage that hold a match, or of a long one the part around its first."""
        text, sentences = passage.text, list(words.sentences_or_lines(passage.text)) or [Span(0, len(passage.text))]
        spans: list[Span] = []
        for match in self._expression.finditer(text, timeout=MOST_SECONDS):
            if not spans or match.start() > spans[-1].end:
                spans.append(_around(match.start(), match.end(), text, sentences))
        if spans:
            return spans
        # Markup stands within the match.
        in_body = self._expression.search(passage.body, timeout=MOST_SECONDS)
        wanted = set(words.words(in_body[0] if in_body else ""))
        return [max(sentences, key=lambda span: len(wanted.intersection(words.words(span.of(text)))))]


def _around(first: int, last: int, text: str, sentences: list[Span]) -> Span:
    touched = [span for span in sentences if span.start <= last and first < span.end] or sentences[-1:]
    start, end = touched[0].start, touched[-1].end
    if end - start > _QUOTED_CHARACTERS:
        start = max(start, text.rfind(" ", 0, max(0, first - _QUOTED_CHARACTERS // 2)) + 1)
        space = text.find(" ", last + _QUOTED_CHARACTERS // 2, end)
        end = end if space < 0 else space
    return Span(start, end)


def _exact(text: str) -> str:
    """Whole words, with any white space between them and either kind of apostrophe."""
    text = text.strip()
    pattern = r"\s+".join(regex.sub("['’]", "['’]", regex.escape(part)) for part in text.split())
    edges = [bool(regex.match(r"\w", end)) and not _UNSPACED.match(end) for end in (text[0], text[-1])]
    # An underscore is no part of a word here, since Markdown puts it around one.
    return (r"(?<![^\W_])" if edges[0] else "") + pattern + (r"(?![^\W_])" if edges[1] else "")


def _check_repeats(pattern: str) -> None:
    compact = "".join(pattern.split())
    of_groups = [int(count) for count in regex.findall(r"\)\{(\d+)", compact)]
    others = [int(count) for count in regex.findall(r"(?<!\))\{(\d+)", compact)]
    if math.prod(filter(None, of_groups)) * max([1, *others]) > _MOST_REPEATS:
        raise UsageError("The regular expression repeats too much; use lower counts in its braces.")
