"""The results of the tools as compact text. Each begins with its totals, fits a page, and says how to get the next."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from traversal.results import (
    Answer,
    Citation,
    Hit,
    MatchedLine,
    Matches,
    Outline,
    OutlineEntry,
    QueryResult,
    Reading,
    Retrieval,
)
from traversal.retrieval.places import distinct_names
from traversal.store.records.contents import DocumentName
from traversal.text import lines, words
from traversal.text.words import counted

PAGE_TOKENS = 2000
PAGE_CHARACTERS = 4 * PAGE_TOKENS
READ_CHARACTERS = 3 * PAGE_CHARACTERS
MOST_LINES, MOST_ENTRIES, MOST_CITED = 150, 50, 12
"""More never fit a page."""
RAISE_THE_LIMIT = "raise the limit"
"""In a warning that a page has no need of, since it says itself how to go on."""
_HIT_CHARACTERS = 880
_LIST_CHARACTERS = 600
"""Of a line that names many documents or groups."""
_ELSEWHERE_NAMED, _FEW_LINES = 4, 8
_LABELLED_ROWS = 3
_HEADINGS_SHOWN = 2


Paged = Matches | Outline | QueryResult | Reading | Retrieval


class Page(NamedTuple):
    """A result as text."""

    totals: list[str]
    """The first is one short line."""
    body: list[str]
    shown: int = 0
    """How many of the result's lines or rows it holds."""


def compact(text: str, links: bool = False) -> str:
    """A document's text without its padding, and without its links' addresses unless they are asked for."""
    text = text if links else lines.without_addresses(text)
    text = re.sub(r"\n\s*\n", "\n", text)
    is_padded = "   " in text or "\t" in text
    return re.sub(r"(?<=\S)[ \t]{3,}", "  ", text).replace("    ", "  ") if is_padded else text


def listed(parts: Sequence[str], room: int = _LIST_CHARACTERS, longest: int | None = None) -> str:
    """Some names on one line. Of too many it has the first and the last, since those are often what is asked for."""
    parts = [words.shorten(part, longest or room // 4) for part in parts]
    fitting = sum(size <= room for size in itertools.accumulate(len(part) + 2 for part in parts))
    if fitting == len(parts):
        return ", ".join(parts)
    kept = max(1, fitting // 2)
    return ", ".join([*parts[:kept], f"({len(parts) - 2 * kept:,} more)", *parts[-kept:]])


def text(result: Paged, start: int = 1, links: bool = False, with_warnings: bool = True) -> str:
    """A result's first page, for a caller. The lines of a `find` are those from number `start`."""
    if isinstance(result, Matches):
        page = of_matches(result, start, result.has_more, links)
        page = page if result.total else Page(["No match. Only a regex finds a part of a word."], [])
    elif isinstance(result, Outline):
        page = of_outline(result)
    elif isinstance(result, QueryResult):
        page = of_rows(result.columns, result.rows, result.has_more, links)
    elif isinstance(result, Reading):
        body = of_passages([(one, one.quote) for one in result.passages], links, READ_CHARACTERS)
        page = Page([counted(len(result.passages), "passage")], body)
    else:
        page = _of_hits(result.hits, links)
    return "\n".join([*page.totals, *page.body, *(warnings(result) if with_warnings else ())])


def warnings(result: Paged) -> list[str]:
    """Those that bear on its page."""
    return [warning for warning in result.warnings if RAISE_THE_LIMIT not in warning]


def place_of(found: Citation | Hit) -> str:
    """Where something stands, as a person can open it."""
    within = f"page {found.page}" if found.page else found.location
    if within:
        return f"{found.document}, {within}"
    return f"{found.document}:{found.line}" if found.line and found.path else found.document


def of_passages(passages: Sequence[tuple[Citation | Hit, str]], links: bool, room: int) -> list[str]:
    """Texts under their places, as far as there is room. A passage that follows on has only its id and its line."""
    body: list[str] = []
    for number, (passage, own) in enumerate(passages):
        before = passages[number - 1][0] if number else None
        if before and (before.document, before.page, before.date) == (passage.document, passage.page, passage.date):
            heading = passage.heading if passage.heading != before.heading and not own.startswith("#") else ""
            place = " ".join(filter(None, [f":{passage.line}" if passage.line else passage.location, heading]))
        else:
            place = _full_place(passage)
        entry = f"[{passage.passage}] {place}\n{compact(own, links)}"
        room -= len(entry.encode())
        if room < 0 and body:
            rest = [one.passage for one, _ in passages[number:] if one.document == passage.document]
            return [*body, f"{len(passages) - number:,} more follow: read {rest[0]}-{rest[-1]}, or a smaller part."]
        body.append(entry)
    return body


def _full_place(found: Citation | Hit) -> str:
    day = f" ({found.date})" if found.date and str(found.date) not in found.document else ""
    title = "" if words.term_set(found.title) <= words.term_set(found.document) else found.title
    trail = [words.shorten(one, 60) for one in (title, *found.heading.split(" > ")[-_HEADINGS_SHOWN:]) if one]
    return " > ".join([place_of(found) + day, *trail, *filter(None, [found.speaker])])


def _of_hits(hits: Sequence[Hit], links: bool) -> Page:
    """Each hit has an even share of the page, and what a short one leaves goes to the later ones."""
    body, room = [], min(len(hits) * _HIT_CHARACTERS, READ_CHARACTERS)
    for number, hit in enumerate(hits):
        entry = f"[{hit.passage}] {_full_place(hit)}\n{compact(hit.text, links)}".encode()
        share = room // (len(hits) - number)
        body.append(entry[:share].decode(errors="ignore") + (f"… (read {hit.passage})" if len(entry) > share else ""))
        room -= len(body[-1].encode())
    return Page([counted(len(hits), "hit")], body)


def of_citation(citation: Citation) -> str:
    """A quote after its place, or a row after its statement and the first lines behind it."""
    quote = words.shorten(lines.without_addresses(citation.quote), 300)
    if not citation.derivation:
        return f'- {place_of(citation)}: "{quote}"'
    behind = ", ".join(map(place_of, citation.derivation.lines[:_LABELLED_ROWS]))
    return f'- "{quote}", by a query of {counted(citation.derivation.total, "line")}, such as {behind}'


def of_answer(answer: Answer) -> str:
    """An answer with its status and its citations, for a model that has asked."""
    cited = [f"[{number}]{of_citation(one)[1:]}" for number, one in enumerate(answer.citations[:MOST_LINES], 1)]
    return "\n".join(filter(None, [f"{answer.status}: {answer.answer or ''}", answer.reason, *cited, *answer.warnings]))


def of_matches(found: Matches, start: int, is_more: bool, links: bool) -> Page:
    """The lines under their headings. They are those from number `start`, and `is_more` if others follow them."""
    documents = sorted(found.documents, key=lambda one: (str(one.date), words.natural(one.document)))
    totals = [f"{counted(found.total_lines, 'line')} in {counted(len(documents), 'document')}"]
    names = distinct_names([DocumentName(one.module, one.document, one.title, one.path) for one in documents])
    # A few lines are their own summary.
    if len(documents) > 1 and start == 1 and (is_more or found.total_lines > _FEW_LINES):
        totals.append("Lines: " + listed([f"{name} ({one.lines})" for name, one in zip(names, documents, strict=True)]))
        if 1 < len(found.groups) <= len(documents) / 1.5:
            totals.append("Documents: " + listed([f"{group} ({count})" for group, count in found.groups.items()]))
    name_of = {(one.module, one.document, one.path): name for name, one in zip(names, documents, strict=True)}
    body, room = list[str](), PAGE_CHARACTERS - sum(map(len, totals))
    for shown, (before, line) in enumerate(zip([None, *found.lines], found.lines, strict=False)):
        text = _line(line, links)
        if not before or (before.passage, _elsewhere(before)) != (line.passage, _elsewhere(line)):
            text = f"{_heading(line, before, name_of[line.module, line.document, line.path])}\n{text}"
        room -= len(text.encode())
        if room < 0 and shown:
            return Page(totals, [*body, f"More follow: give start={start + shown}."], shown)
        body.append(text)
    more = [f"More follow: give start={start + len(found.lines)}."] if is_more else []
    return Page(totals, body + more, len(found.lines))


def _heading(line: MatchedLine, before: MatchedLine | None, name: str) -> str:
    """Its passage, its document unless that stands above, its last headings, and where else it stands."""
    is_same_document = before and (before.document, before.path, before.date) == (line.document, line.path, line.date)
    day = f" ({line.date})" if line.date and str(line.date) not in name else ""
    headings = line.heading.split(" > ")[: -1 if line.quote.startswith("#") else None]
    trail = ["" if is_same_document else name + day, *(words.shorten(one, 90) for one in headings[-_HEADINGS_SHOWN:])]
    page = f"page {line.page}" if line.page else ""
    place = ", ".join(filter(None, [" > ".join(filter(None, trail)), page, line.location, line.speaker]))
    return f"[{line.passage}] {place}{_elsewhere(line)}"


def _elsewhere(line: MatchedLine) -> str:
    places = list(dict.fromkeys(f"{one.document} {one.passage}" for one in line.also))
    if len(places) > _ELSEWHERE_NAMED:
        places = [places[0], f"({len(places) - 2} more)", places[-1]]
    return f"; also in {', '.join(places)}" if places else ""


def _line(line: MatchedLine, links: bool) -> str:
    return f"{line.line or ''}: {compact(line.quote, links or line.is_in_address)}".removeprefix(": ")


def labelled(columns: Sequence[str], row: Sequence[Any]) -> str:
    """A row as "column: value; column: value", without its nulls."""
    cells = [f"{name}: {value}" for name, value in zip(columns, row, strict=True) if value is not None]
    return _cut("; ".join(cells), PAGE_CHARACTERS // 2) or "NULL"


def of_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], has_more: bool, links: bool) -> Page:
    """A header and a line for each row. A few rows have their labels in them instead."""
    is_labelled = len(rows) <= _LABELLED_ROWS
    body, room, shown = [] if is_labelled else [" | ".join(columns)], PAGE_CHARACTERS, 0
    for row in rows:
        cells = [value if links or not isinstance(value, str) else lines.without_addresses(value) for value in row]
        text = labelled(columns, cells) if is_labelled else _cells(cells)
        room -= len(text.encode())
        if room < 0:
            break
        body.append(text)
        shown += 1
    if has_more or shown < len(rows):
        more = "More follow: narrow it, or go on with OFFSET."
        return Page([f"the first {counted(shown, 'row')}"], [*body, more], shown)
    return Page([counted(shown, "row")], body, shown)


def _cells(row: Iterable[Any]) -> str:
    return _cut(" | ".join("" if value is None else str(value) for value in row), PAGE_CHARACTERS // 4)


def _cut(row: str, most: int) -> str:
    row = words.squeeze(row)
    return row if len(row) <= most else f"{row[:most]}… ({len(row) - most:,} more characters)"


def of_outline(found: Outline) -> Page:
    """The sums by year and by recurring heading, and then the entries."""
    totals = [f"{counted(found.documents, 'document')}, {counted(found.tokens, 'token')}", *sums(found)]
    # A title that several documents share tells none of them apart.
    titles = Counter(entry.title for entry in found.entries)
    entries = [one.model_copy(update={"title": ""}) if titles[one.title] > 1 else one for one in found.entries]
    body, room = list(map(_entry, entries)), PAGE_CHARACTERS * 7 // 8 - sum(map(len, totals))
    shown = sum(size <= room for size in itertools.accumulate(len(line.encode()) + 1 for line in body))
    is_cut = shown < len(body) or any(entry.left_out for entry in entries)
    return Page(totals, body[:shown] + ["For more, name a folder, a document or a glob."] * is_cut, shown)


def sums(found: Outline, most: int | None = None) -> list[str]:
    """How many documents each year and each recurring heading has."""
    years = [f"{year} ({count})" for year, count in found.years.items()]
    headings = [
        f"{words.shorten(one.heading, 50)} ({one.documents}, {one.tokens:,} tokens)" for one in found.headings[:most]
    ]
    return [
        f"{name}: {', '.join(parts)}" for name, parts in (("By year", years), ("Recurring headings", headings)) if parts
    ]


def _entry(entry: OutlineEntry) -> str:
    return f"{' ' * entry.depth}{words.shorten(entry.name, 100)} ({facts_of(entry)})"


def facts_of(entry: OutlineEntry) -> str:
    """An entry's title, size and dates, as far as its name does not give them."""
    has_other_title = not words.term_set(entry.title) <= words.term_set(entry.name)
    dates = " to ".join(dict.fromkeys(str(day) for day in (entry.date, entry.last_date) if day))
    facts = [
        f'"{words.shorten(entry.title, 60)}"' if has_other_title else "",
        counted(entry.documents, "document") if entry.kind == "folder" else "",
        f"{entry.tokens} tokens",
        "" if dates in entry.name else dates,
        f"from {entry.first_passage}" if entry.kind == "section" else "",
        f"{entry.left_out} not shown" if entry.left_out else "",
    ]
    return ", ".join(filter(None, facts))
