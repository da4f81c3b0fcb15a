"""Cuts a passage into the parts that can be shown alone: sentences, short lists, table rows and blocks of code."""

import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from traversal.answers import Quote
from traversal.documents import Passage
from traversal.formats import file_types
from traversal.formats.prose import blanked, render_rst
from traversal.formats.prose.inline import InlineRenderer, struck_spans
from traversal.formats.tables import label_cells
from traversal.retrieval.corpus import Corpus
from traversal.text import words
from traversal.text.words import Span

SegmentKind = Literal["sentence", "list", "row", "code", "result"]
"""A result is a row that a query returned. Its passage is the table's, with that row for its text."""

_WHOLE_LIST_WORDS = 90
_LONGEST_WORDS = 70
_FENCE = re.compile(r"[ \t>]*(?:- )?(```|~~~)")
_BULLET = re.compile(r"([ \t]*)(?:> ?)*([-*+•]|\d{1,3}[.)]) +")
_TABLE_RULE = re.compile(r"[ \t|:>-]*-[ \t|:-]*")
_HEADING = re.compile(r"#{1,6} .*|\s*[-=*_~]{3,}\s*")
_COMMENT = re.compile(r"<!--.*?-->|%%.*?%%", re.S)


@dataclass(frozen=True)
class Segment(Span):
    """A span of a passage, with its passage at hand and its text ready to be shown."""

    passage: Passage
    kind: SegmentKind
    text: str
    """As it is shown: with its bullets or fences, and with no other markup."""
    header: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    """Both of a row."""
    row: Quote | None = None
    """Of a result."""

    @property
    def quote(self) -> Quote:
        """As an answer cites it."""
        return self.row or Quote(self.start, self.end, passage=self.passage.id)

    def touches(self, quote: Quote) -> bool:
        """Whether it has text in common with a quote."""
        return quote.passage == self.passage.id and self.overlaps(quote)

    @property
    def prose(self) -> str:
        """As the models read it."""
        return label_cells(self.header, self.cells) if self.cells else words.squeeze(self.text.replace("```", ""))

    @property
    def size(self) -> int:
        """Its words, as it is shown."""
        return words.size(self.text)


def segments(passage: Passage) -> list[Segment]:
    """In reading order. A line that ends with a colon stays with the list or the code that it leads into."""
    if passage.path and (file_types.is_code(passage.path) or file_types.is_config(passage.path)):
        return [Segment(0, len(passage.text), passage, "code", f"```\n{textwrap.dedent(passage.text)}\n```")]
    if rows := _labelled_rows(passage):
        return rows
    found: list[Segment] = []
    for segment in _Cutter(passage).segments():
        before = found[-1] if found else None
        if before and before.kind == "sentence" and before.text.endswith(":") and segment.kind in ("list", "code"):
            segment = replace(segment, start=found.pop().start, text=f"{before.text}\n{segment.text}")
        found.append(segment)
    return found or [Segment(0, len(passage.text), passage, "sentence", passage.body or passage.label)]


def _labelled_rows(passage: Passage) -> list[Segment]:
    """The rows of a table that is not written in Markdown. Each line of the body is one, with its cells apart."""
    names = passage.context.split(" | ")
    if len(names) < 2 or passage.text.rstrip().rpartition("\n")[2].lstrip(" >-").startswith("|"):
        return []
    # The context of a wide table lacks its last names.
    label = "[^:;]{1,60}" if passage.context.endswith("…") else "|".join(map(re.escape, names))
    bodies = passage.body.split("\n")
    lines = [line.span() for line in re.finditer(r"\S.*", passage.text)]
    # A row of a CSV file may have several lines. Other rows have one each, perhaps under a heading.
    spans = [(0, len(passage.text))] if len(bodies) == 1 and bodies[0] not in passage.text else lines[-len(bodies) :]
    rows = []
    for span, body in zip(spans, bodies, strict=False):
        unlabelled, *parts = re.split(f"(?:^|; )({label}): ", body)
        parts = ["", unlabelled, *parts] if unlabelled else parts
        rows.append(Segment(*span, passage, "row", body, tuple(parts[::2]), tuple(parts[1::2])))
    return rows if len(spans) == len(bodies) and all(any(row.header) for row in rows) else []


class _Cutter:
    def __init__(self, passage: Passage) -> None:
        self._passage, self._renderer = passage, InlineRenderer(passage.document, {})
        # Blanked, so that offsets stay true. A comment or struck-out text is no part of what a reader sees.
        self._text = _COMMENT.sub(lambda match: re.sub(r"\S", " ", match[0]), passage.text)
        self._text = blanked(self._text, struck_spans(self._text, passage.body))
        self._headings = {passage.title, *passage.heading.split(" > ")}
        self._body = words.squeeze(passage.body)

    def segments(self) -> Iterator[Segment]:
        lines = zip(re.finditer(r"^.*$", self._text, re.M), self._kinds(), strict=True)
        for (kind, _), group in itertools.groupby(lines, key=lambda line: line[1]):
            own = [line for line, _ in group]
            if kind == "code":
                yield from self._code(own)
            elif kind == "row":
                yield from self._rows(own)
            elif kind == "list":
                yield from self._items(own)
            elif kind == "sentence":
                yield from self._sentences(own[0].start(), own[-1].end())

    def _kinds(self) -> Iterator[tuple[SegmentKind | None, int]]:
        """What each line is a part of, with the number of its block of code. A heading or a blank line is None."""
        lines, fences = self._text.split("\n"), 0
        kind: SegmentKind | None = None
        has_table = " | " in self._passage.context or any("|" in line and _TABLE_RULE.fullmatch(line) for line in lines)
        for line in lines:
            is_fence = bool(_FENCE.match(line))
            if is_fence or fences % 2:
                kind = None
                yield "code", fences // 2
                fences += is_fence
                continue
            if not line.strip():
                kind = "list" if kind == "list" else None
            elif _HEADING.fullmatch(line) or (line.strip() in self._headings and line.strip() not in self._body):
                kind = None
            elif has_table and "|" in line:
                kind = "row"
            elif _BULLET.match(line) or (kind == "list" and line[0].isspace()):
                kind = "list"
            else:
                kind = "code" if line.startswith(("    ", "\t")) and kind in (None, "code") else "sentence"
            yield kind, -1

    def _plain(self, start: int, end: int) -> str:
        written = words.squeeze(self._text[start:end])
        # What the body has word for word is no markup, whatever it looks like.
        if written in self._body:
            return written
        if self._passage.document.lower().endswith(".rst"):
            return render_rst(self._passage.document, self._text[start:end]).text
        return self._renderer.prose(self._text[start:end]).text

    def _segment(self, start: int, end: int, kind: SegmentKind, text: str) -> Segment:
        written = self._text[start:end]
        return Segment(end - len(written.lstrip()), start + len(written.rstrip()), self._passage, kind, text)

    def _sentences(self, start: int, end: int) -> Iterator[Segment]:
        for first, last in words.sentences_or_lines(self._text[start:end]):
            spans = [(start + first, start + last)]
            if words.size(self._text[start + first : start + last]) > _LONGEST_WORDS:
                # Transcripts and logs have lines, and few sentences.
                spans = [line.span() for line in re.compile(r".+").finditer(self._text, *spans[0])]
                spans = spans if self._has_own_lines(spans) else [(start + first, start + last)]
            for span in spans:
                if words.WORD.search(text := self._plain(*span)):
                    yield self._segment(*span, "sentence", text)

    def _has_own_lines(self, spans: list[tuple[int, int]]) -> bool:
        """Whether its lines are the author's, and not those of text that was wrapped."""
        return not any(self._text[start:end].lstrip()[:1].islower() for start, end in spans[1:])

    def _code(self, lines: list[re.Match[str]]) -> Iterator[Segment]:
        code = textwrap.dedent("\n".join(line[0] for line in lines if not _FENCE.match(line[0]))).strip("\n")
        if code.strip():
            yield self._segment(lines[0].start(), lines[-1].end(), "code", f"```\n{code}\n```")

    def _rows(self, lines: list[re.Match[str]]) -> Iterator[Segment]:
        def cells(line: re.Match[str]) -> tuple[str, ...]:
            return tuple(cell.text for cell in self._renderer.cells(line[0]))

        header = tuple(self._passage.context.split(" | ")) if self._passage.context else ()
        if len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1][0]):
            header, lines = cells(lines[0]), lines[2:]
        for line in lines:
            own = cells(line)
            if any(own):
                # A context leaves out the empty corner of a header.
                names = ("",) * (len(own) - len(header)) + header
                yield replace(self._segment(*line.span(), "row", " | ".join(own)), header=names, cells=own)

    def _items(self, lines: list[re.Match[str]]) -> Iterator[Segment]:
        bullets = [(line.start(), bullet) for line in lines if (bullet := _BULLET.match(line[0]))]
        ends = [*(start for start, _ in bullets[1:]), lines[-1].end()]
        least_indent, items = min(len(bullet[1]) for _, bullet in bullets), list[Segment]()
        for (start, bullet), end in zip(bullets, ends, strict=True):
            mark = bullet[2] if bullet[2][0].isdigit() else "-"
            if words.size(self._text[start:end]) > _LONGEST_WORDS:
                items += self._sentences(start + bullet.end(), end)
            elif words.WORD.search(text := self._plain(start + bullet.end(), end)):
                indent = "  " if len(bullet[1]) > least_indent else ""
                items.append(self._segment(start, end, "list", f"{indent}{mark} {text}"))
        if all(item.kind == "list" for item in items) and 0 < sum(item.size for item in items) <= _WHOLE_LIST_WORDS:
            items = [replace(items[0], end=items[-1].end, text="\n".join(item.text for item in items))]
        yield from items


def results(corpus: Corpus, rows: list[Quote]) -> list[Segment]:
    """Some rows that tables or tools returned."""
    found = []
    for row in rows:
        for table in corpus.passages([row.passage]):
            text = row.text(table)
            found.append(Segment(0, len(text), replace(table, text=text, body=text), "result", text, row=row))
    return found


def best_sentence(passage: Passage, question: str, holding: re.Pattern[str] | None = None) -> Quote:
    """The sentence of a passage that best fits the question, and that matches `holding` if any does.

    It is more than one if the match runs over several, or only the next is about the question.
    """
    asked, text = set(words.terms(question)), passage.text
    spans = list(words.sentences_or_lines(text)) or [Span(0, len(text))]
    if holding and (match := holding.search(text)) and not any(holding.search(span.of(text)) for span in spans):
        over = [span for span in spans if span.overlaps(Span(*match.span()))]
        return Quote(over[0].start, over[-1].end, passage=passage.id)
    sentences = [_COMMENT.sub("", span.of(text)) for span in spans]
    # A heading is the last resort, since a citation shows it anyway.
    prose = [at for at, sentence in enumerate(sentences) if not sentence.startswith("#")] or [0]
    shared = [len(asked & set(words.terms(sentence))) for sentence in sentences]
    best = max(prose, key=lambda at: (bool(holding and holding.search(sentences[at])), shared[at]))
    last = best + (not shared[best] and best + 1 in prose and shared[best + 1] > 0)
    return Quote(spans[best].start, spans[last].end, passage=passage.id)
