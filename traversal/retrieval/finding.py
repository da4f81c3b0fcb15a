"""Finds every line that holds some exact words, or that matches a regular expression."""

import posixpath
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import regex

from traversal.documents import View
from traversal.errors import UsageError
from traversal.results import Citation, DocumentMatches, MatchedLine, Matches, Occurrence
from traversal.store import Store
from traversal.store.records.contents import DocumentName, PassageText
from traversal.text import lines, patterns, words
from traversal.text.words import Span

MOST_SECONDS = 10.0
_LONGEST_PATTERN = 1000
_QUOTED_CHARACTERS = 300
_WORDS_TO_STAND_ALONE = 8
"""A shorter line, such as "Approved", says the same as another only under the same heading."""
_MOST_MONTHS = 36


class Match(NamedTuple):
    """A line with a match."""

    passage: PassageText
    line: Span
    at: Span
    """Its first match, or all of it if markup stands within that."""
    is_whole: bool = False
    """The line is a whole bullet or paragraph, which is shown however long it is."""

    @property
    def near(self) -> Span:
        """The line, or of a long one the sentences with the match, or of long ones the part around it."""
        text, (start, end) = self.passage.text, self.line
        if self.is_whole:
            return self.line
        if end - start > _QUOTED_CHARACTERS:
            sentences = [Span(start + one.start, start + one.end) for one in words.sentences(self.line.of(text))]
            touched = [one for one in sentences if one.start <= self.at.end and self.at.start < one.end] or sentences
            start, end = touched[0].start, touched[-1].end
        if end - start > 2 * _QUOTED_CHARACTERS:
            start = max(start, text.rfind(" ", 0, max(0, self.at.start - _QUOTED_CHARACTERS // 2)) + 1)
            end = min(end, start + 2 * _QUOTED_CHARACTERS)
        return Span(start, end)

    @property
    def is_in_address(self) -> bool:
        """Whether its first match reaches into a link's address."""
        addresses = lines.ADDRESS.finditer(self.passage.text, *self.line)
        return any(Span(*address.span()).overlaps(self.at) for address in addresses)

    @property
    def whole(self) -> Span:
        """Its paragraph, or its outermost bullet with all that stands under that."""
        text = self.passage.text
        return lines.whole(text, lines.lines(text, self.passage.body or text), self.line)


@dataclass(frozen=True)
class Matched:
    """All that a pattern matches in a view."""

    lines: list[Match]
    """By date, and then in reading order."""
    names: dict[int, DocumentName]

    @property
    def passages(self) -> list[int]:
        """Those with a match, each once."""
        return list(dict.fromkeys(match.passage.id for match in self.lines))

    def distinct(self, whole: bool) -> list[list[Match]]:
        """The matches to show, with those together that read the same. With `whole`, each line is its whole bullet."""
        alike: dict[tuple[str, str], list[Match]] = {}
        shown_to: dict[int, int] = {}
        for match in self.lines:
            if match.line.end <= shown_to.get(match.passage.id, -1):
                continue
            match = match._replace(line=match.whole, is_whole=True) if whole else match
            shown_to[match.passage.id] = match.line.end
            said = match.line.of(match.passage.text).lstrip("-*+# ").split()
            under = match.passage.heading.rpartition(" > ")[2] if len(said) < _WORDS_TO_STAND_ALONE else ""
            alike.setdefault((under, " ".join(said)), []).append(match)
        return list(alike.values())

    def result(self, store: Store, view: View, shown: list[list[Match]], quoted: int) -> Matches:
        """The totals, with the lines that are to be `shown`, and the first match of so many passages."""
        firsts = list({match.passage.id: match for match in reversed(self.lines)}.values())[::-1]
        in_passages = Counter(match.passage.document for match in firsts)
        in_lines = Counter(match.passage.document for match in self.lines)
        days = {match.passage.document: match.passage.written for match in reversed(self.lines)}
        firsts.sort(key=lambda match: -in_passages[match.passage.document])
        wanted = [*firsts[:quoted], *(places[0] for places in shown)]
        passages = store.catalog.passages(view, {match.passage.id for match in wanted})
        result = Matches(total=len(firsts), total_lines=len(self.lines), groups=self._groups())
        for id, count in in_passages.most_common():
            module, name, title, path = self.names[id]
            day = date.fromisoformat(written) if (written := days[id]) else None
            result.documents.append(
                DocumentMatches(
                    module=module, document=name, title=title, path=path, count=count, lines=in_lines[id], date=day
                )
            )
        for match in firsts[:quoted]:
            if passage := passages.get(match.passage.id):
                result.matches.append(Citation.of(passage, match.near.start, match.near.of(passage.text)))
        for match, *others in shown:
            if passage := passages.get(match.passage.id):
                span = match.near
                result.lines.append(MatchedLine.of(passage, span.start, span.of(passage.text)))
                result.lines[-1].also = list(map(self._occurrence, others))
                result.lines[-1].is_in_address = match.is_in_address
        return result

    def _occurrence(self, match: Match) -> Occurrence:
        passage = match.passage
        return Occurrence(
            document=self.names[passage.document].name, line=passage.line_of(match.line.start), passage=f"p{passage.id}"
        )

    def _groups(self) -> dict[str, int]:
        """Documents by month or year if most lines are dated, and else by folder."""
        is_dated = 2 * sum(bool(match.passage.written) for match in self.lines) > len(self.lines)
        if not is_dated:
            return dict(
                sorted(Counter(f"{posixpath.dirname(one.name) or '.'}/" for one in self.names.values()).items())
            )
        dated = {(match.passage.written or "undated", match.passage.document) for match in self.lines}
        months = Counter(month for month, _ in {(day[:7], document) for day, document in dated})
        years = Counter(year for year, _ in {(day.partition("-")[0], document) for day, document in dated})
        return dict(sorted((months if len(months) <= _MOST_MONTHS else years).items()))


class Pattern:
    """What is looked for. Case never counts, unless a regular expression says `(?-i)`."""

    def __init__(self, text: str, is_regex: bool) -> None:
        if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST_PATTERN:
            raise UsageError(f"The pattern is empty, or over {_LONGEST_PATTERN} characters; give a few words.")
        text = words.normalize_text(text)
        # Where words are not spaced, a text may be cut into other words than a part of it is.
        self._terms = [] if is_regex or patterns.UNSPACED.search(text) else words.terms(text)
        self._expression = patterns.compiled(text if is_regex else patterns.whole_words(text), regex.I | regex.M)

    def find(self, store: Store, view: View, seconds: float = MOST_SECONDS) -> Matched:
        """Goes through the view. If that takes too long it raises `UsageError`, rather than give a part as all."""
        deadline, found = time.monotonic() + seconds, list[Match]()
        try:
            for passage in store.contents.texts(view, self._terms):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                found += self._matches(passage, left)
        except (TimeoutError, MemoryError):
            raise UsageError(
                f"The pattern took over {seconds:.0f} seconds; simplify it, or narrow the scope."
            ) from None
        names = store.contents.names({match.passage.document for match in found})
        # Records stand as they were added.
        order = {id: words.natural(one.name) if one.path else [] for id, one in names.items()}
        found = [match for match in found if match.passage.document in names]
        found.sort(
            key=lambda one: (
                one.passage.written or "",
                order[one.passage.document],
                one.passage.document,
                one.passage.position,
            )
        )
        return Matched(found, names)

    def _matches(self, passage: PassageText, seconds: float) -> Iterator[Match]:
        text, search = passage.text, self._expression.search
        match = search(text, timeout=seconds)
        in_body = None if match or not passage.body else search(passage.body, timeout=seconds)
        own = lines.lines(text, passage.body or text) if match or in_body else []
        if in_body and own:
            wanted = set(words.words(in_body[0]))
            line = max(own, key=lambda span: len(wanted.intersection(words.words(span.of(text)))))
            yield Match(passage, line, line)
        for line in own:
            if match and match.start() < line.end:
                yield Match(passage, line, Span(*match.span()))
                match = search(text, line.end + 1, timeout=seconds)
