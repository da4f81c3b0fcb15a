"""Cuts an answer into claims, and ties each to evidence.

`[p12]` cites a passage, `[2]` a quote, `[f1]` a find, `[q1]` a query and `[s1]` a sweep.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from traversal.answers import Finding, Item, Quote, QuotedClaim, quotes
from traversal.answers.notebook import Notebook
from traversal.answers.sweeps import SweepState, rows
from traversal.errors import Denied
from traversal.results import as_marks
from traversal.retrieval.corpus import Corpus
from traversal.text import words
from traversal.text.words import Span

MOST_ROWS_CITED = 30
_REFERENCE = r"(?:[psfq]?\d{1,12}|p\d{1,12} ?[-–] ?p?\d{1,12})"
_MARK = rf"\[{_REFERENCE}(?:[,;] ?{_REFERENCE})*\](?!\()|\(p\d{{1,12}}(?:, ?p\d{{1,12}})*\)"
_MARKS = re.compile(rf"[ \t]?(?:{_MARK})(?:,? ?(?:{_MARK}))*")
_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]+`", re.S | re.M)
_ABBREVIATED = re.compile(r"(?<=[A-Za-z]{3})\.(?= \d+(?:st|nd|rd|th)?\b(?![.)] ))")
"""A full stop before a number, as in "Sept. 22", seldom ends a sentence."""
_ITEM = re.compile(r"[ \t>]*(?:[-*+•]|\(?\d{1,4}[.)]) +")
_TABLE_RULE = re.compile(r"[ \t|:-]*-{3}[ \t|:-]*")


def references(marks: str) -> list[str]:
    """What some marks name, such as `p12`, `2` and `s1`. A range is kept as `p12-p14`."""
    return [re.sub(r" ?[-–] ?p?", "-p", one) for one in re.findall(r"p\d+ ?[-–] ?p?\d+|[psfq]?\d+", marks)]


def without_marks(text: str) -> tuple[str, list[int]]:
    """A text without the marks that cite passages, and those passages."""
    ids: list[int] = []

    def take(marks: re.Match[str]) -> str:
        named = references(marks[0])
        if not all(re.fullmatch(r"p\d+", name) for name in named):
            return marks[0]
        ids.extend(int(name[1:]) for name in named)
        return ""

    return words.squeeze(_MARKS.sub(take, text)), ids


def parse(answer: str, is_reference: Callable[[str], bool], by_line: bool = False) -> list[QuotedClaim]:
    """Cuts an answer into claims, each a sentence or else a line.

    Brackets in code, and those that name nothing that can be cited, are plain text.
    """
    masked = _CODE.sub(lambda code: "x" * len(code[0]), answer)
    masked = _ABBREVIATED.sub("x", masked)
    marks = [mark for mark in _MARKS.finditer(masked) if all(map(is_reference, references(mark[0])))]
    for mark in marks:
        # As closing brackets, marks stay with the sentence before them, also after its full stop.
        masked = masked[: mark.start()] + "]" * len(mark[0]) + masked[mark.end() :]
    claims: list[QuotedClaim] = []
    lines = list(re.finditer(r".*\S.*", masked))
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if not _TABLE_RULE.fullmatch(line[0]):
            is_header = bool(following and "|" in following[0] and _TABLE_RULE.fullmatch(following[0]))
            claims += _of_line(answer, line, marks, is_header, by_line)
    return claims


def _of_line(
    answer: str, line: re.Match[str], marks: Sequence[re.Match[str]], is_header: bool, is_whole: bool
) -> Iterator[QuotedClaim]:
    bullet = _ITEM.match(line[0])
    start, is_row = line.start() + (bullet.end() if bullet else 0), line[0].lstrip().startswith("|")
    rest = line.string[start : line.end()]
    spans = [Span(0, len(rest))] if is_row or is_whole else list(words.sentences(rest))
    in_line = [mark for mark in marks if start <= mark.start() < line.end()]
    is_heading = is_header or (
        not in_line
        and bool(re.fullmatch(r"\s*(#.*|\*\*[^*]{1,60}\*\*)\s*", line[0]))
        and line.end() < len(answer.rstrip())
    )
    for number, (first, last) in enumerate(spans):
        own = [mark for mark in in_line if start + first <= mark.start() < start + last]
        nearest = own or [mark for mark in in_line if mark.start() >= start + last][:1] or in_line[-1:]
        text = answer[start + first : start + last]
        for mark in reversed(own):
            text = text[: mark.start() - start - first] + text[mark.end() - start - first :]
        yield QuotedClaim(
            text=text.strip(),
            references=tuple(dict.fromkeys(one for mark in nearest for one in references(mark[0]))),
            marks=tuple(Span(*mark.span()) for mark in own),
            is_item=not number and bool(bullet or is_row) and not is_header,
            is_heading=is_heading or (not own and text.rstrip("*_ ").endswith(":")),
        )


def listed(text: str) -> list[str]:
    """The things that one sentence lists, as in "Ana, Bo and Cy"; none if it is no list."""
    parts = [part for part in re.split(r",? (?:and|or) |[,;] ", text.rpartition(": ")[2]) if part.strip()]
    return parts if len(parts) > 1 and all(len(part.split()) <= 5 for part in parts[1:-1]) else []


def quoted(corpus: Corpus, quote: Quote) -> str:
    """The text of a quote; empty if its passage is gone."""
    return "".join(quote.text(passage) for passage in corpus.passages([quote.passage]))


def checked_quote(corpus: Corpus, notebook: Notebook, text: str, first: int | None = None) -> Quote:
    """It must be in a passage that the agent has read or has seen a citable part of, or in a row that it queried."""
    ids = dict.fromkeys([*notebook.has_read, *notebook.glimpsed])
    seen = corpus.passages(sorted(ids, key=lambda id: id != first))
    for passage in seen:
        if span := quotes.locate(text, passage.text):
            return Quote(span.start, span.end, passage=passage.id)
    for row in notebook.rows:
        if span := quotes.locate(text, row.row or ""):
            return replace(row, start=span.start, end=span.end)
        # Many rows are shown as a table, with no labels in them.
        if " | " in text and all(quotes.locate(cell, row.row or "") for cell in text.split(" | ") if cell.strip()):
            return row
    remedy = "copy one unbroken span exactly, or cite its passage by id"
    for passage in (*seen, *corpus.passages(notebook.queue.front)):
        if written := quotes.loosely(text, passage.text):
            unread = "" if passage in seen else ", so read it first"
            remedy = f'p{passage.id} has "{words.shorten(written, 400)}"{unread}'
            break
    raise Denied(f'"{words.shorten(text, 80)}" is in no passage that you loaded; {remedy}')


def tied(corpus: Corpus, notebook: Notebook, claim: str, id: int) -> list[Quote]:
    """The sentences of a passage, or the rows of a table, on which a claim rests."""
    queried = [row for row in notebook.rows if row.passage == id]
    if not queried and id not in notebook.has_read and id not in notebook.glimpsed:
        raise Denied(f"p{id} is no passage that you have read; read it first")
    sentences = []
    for passage in corpus.passages([id]):
        if queried and passage.kind in ("table", "tool"):
            return _likest(corpus, notebook, claim, queried)
        sentences += [Quote(*span, passage=id) for span in quotes.tie(claim, notebook.question, passage.text)]
    handed_up = [row for row in queried if row in notebook.notes]
    return _likest(corpus, notebook, claim, [*sentences, *handed_up]) if handed_up else sentences


def _likest(corpus: Corpus, notebook: Notebook, claim: str, found: list[Quote]) -> list[Quote]:
    """Those of some quotes that a claim rests on."""
    texts = [quoted(corpus, quote) for quote in found]
    return [found[index] for index in quotes.cover(claim, notebook.question, texts)] if found else []


def rows_of(corpus: Corpus, sweep: SweepState) -> list[Item]:
    """The rows of a sweep's table."""
    # A copy, since a sweep that the deadline has cut short may still be adding to them.
    items = list(sweep.items)
    passages = corpus.passages({quote.passage for item in items for quote in item.evidence})
    return rows(items, sweep.form, {passage.id: passage for passage in passages})


def as_lines(corpus: Corpus, sweep: SweepState) -> list[Item]:
    """Its rows, with those that read the same as one."""
    by_text: dict[str, Item] = {}
    for row in rows_of(corpus, sweep):
        text = words.squeeze(row.text or quoted(corpus, row.evidence[0]))
        line = by_text.setdefault(text.casefold(), Item(text=text, is_judged=True))
        line.evidence += [quote for quote in row.evidence if quote not in line.evidence]
        line.doubt, line.is_judged = line.doubt or row.doubt, line.is_judged and row.is_judged
    return list(by_text.values())


def list_items(corpus: Corpus, sweep: SweepState, finding: Finding) -> str:
    """Adds a sweep's items to a finding's claims, and returns them as a list with their marks."""
    lines = []
    for item in as_lines(corpus, sweep):
        finding.claims.append(item.model_copy(update={"references": (sweep.id,), "is_item": True, "is_checked": True}))
        lines.append(f"- {item.text} {as_marks(list(map(finding.number, item.evidence)))}")
    return "\n".join(lines)


class Citer:
    """Reads the quotes and marks of one draft."""

    def __init__(self, corpus: Corpus, notebook: Notebook, draft: Finding, texts: Sequence[str] = ()) -> None:
        """`texts` are quotes that are yet to be found in their sources."""
        self._corpus, self._notebook, self._finding = corpus, notebook, draft.but(evidence=[], claims=[])
        self.faults: list[str] = []
        """A line for each quote or id that leads to nothing."""
        self._named = {str(number): [quote] for number, quote in enumerate(draft.evidence, 1)}
        for number, text in enumerate(texts, 1):
            self._named[str(number)] = []
            with self._noting_faults():
                self._named[str(number)] = [checked_quote(corpus, notebook, text)]
        self._given = [quote for found in self._named.values() for quote in found]
        self._results = {find.id: find.shown for find in notebook.finds}
        self._results |= {query.id: query.citable for query in notebook.queries}
        self._named |= {id: [] for id in self._results}
        self._named |= {sweep.id: sweep.evidence for sweep in notebook.sweeps}

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Denied as denied:
            self.faults += [] if str(denied) in self.faults else [str(denied)]

    def cite(self) -> Finding:
        """The draft as claims, with its marks as numbers. With neither quotes nor marks, it rests on the notes."""
        finding, text = self._finding, self._finding.answer or ""
        for quote in self._given:
            finding.number(quote)
        edits: list[tuple[Span, str]] = []
        for claim in parse(text, lambda name: name in self._named or name.startswith("p"), bool(self._notebook.sweep)):
            if not words.WORD.search(claim.text) and claim.marks and claim.references[0].startswith("s"):
                # A sweep's mark on a line of its own stands for the list of its items.
                [sweep] = [sweep for sweep in self._notebook.sweeps if sweep.id == claim.references[0]]
                line = Span(text.rfind("\n", 0, claim.marks[0].start) + 1, claim.marks[-1].end)
                edits.append((line, list_items(self._corpus, sweep, finding)))
                continue
            claim.evidence = self._evidence(claim)
            finding.claims.append(claim)
            marks = as_marks(list(map(finding.number, claim.evidence)))
            # All of a sentence's citations go where its last mark stood.
            edits += [(mark, f" {marks}" if marks and mark == claim.marks[-1] else "") for mark in claim.marks]
        for span, replacement in sorted(edits, reverse=True):
            text = text[: span.start] + replacement + text[span.end :]
        for note in self._notebook.notes if not finding.evidence else ():
            finding.number(note)
        self._share_out()
        return finding.but(answer=text)

    def _evidence(self, claim: QuotedClaim) -> list[Quote]:
        evidence = []
        for name in claim.references:
            for id in () if name in self._named else self._passages(name):
                with self._noting_faults():
                    for sentence in tied(self._corpus, self._notebook, claim.text, id):
                        # A sentence that the answer also quotes from is cited by that quote.
                        evidence.append(next(filter(sentence.contains, self._given), sentence))
            evidence += self._named.get(name, [])
            shown = self._results.get(name, [])
            # What was worked out from a short result may rest on any of it.
            takes_all = self._finding.inferred and len(shown) <= MOST_ROWS_CITED
            evidence += shown if takes_all else _likest(self._corpus, self._notebook, claim.text, shown)
        return evidence

    def _passages(self, name: str) -> list[int]:
        first, *last = map(int, re.findall(r"\d+", name))
        return [id for id in self._notebook.has_read if first <= id <= last[0]] or [first] if last else [first]

    def _share_out(self) -> None:
        """Gives each claim that cites nothing the evidence that is like it. A lone claim has it all."""
        finding, notebook = self._finding, self._notebook
        texts = [quoted(self._corpus, quote) for quote in finding.evidence]
        # An item of a slice must bring its own.
        for claim in finding.claims if texts and not notebook.sweep else ():
            if not claim.evidence:
                takes_all = len(finding.claims) == 1 or finding.inferred
                chosen = range(len(texts)) if takes_all else quotes.cover(claim.text, notebook.question, texts)
                claim.evidence = [finding.evidence[index] for index in chosen]
