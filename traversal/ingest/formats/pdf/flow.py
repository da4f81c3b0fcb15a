"""Undoes the breaks between a PDF's pages: takes out what repeats in the margins, and joins what was cut in two."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from traversal.ingest.formats.pdf.layout import Part
from traversal.text import words

_MARGIN = 0.13
"""The share of a page's height, at its top and at its bottom, in which headers and footers stand."""
_PARTS_IN_A_MARGIN = 3
_MAX_MARGIN_WORDS = 40
_MAX_PAGE_OFFSET = 40
"""How far a number among words may be from the page's own and count as it. "Invoice 1001" goes up by one too."""
_NUMBER = re.compile(r"(?<![\d.,])\d{1,5}(?![.,]?\d)")
_ENDS_A_SENTENCE = re.compile(r"""[.!?:。！？]["'”’)\]]*(?: \[\d+\])?$""")
_FOOTNOTE = re.compile(r"\d{1,3} ?[^\W\d]|[*†]")


def take_running_text(pages: list[list[Part]]) -> list[Part]:
    """Removes the running headers and footers, and returns one of each that says more than a page's number."""
    alike: dict[tuple[bool, str], list[Part]] = defaultdict(list)
    for parts in pages:
        for part in _in_margins(parts):
            for form in _forms(part):
                alike[part.top < _MARGIN, form].append(part)
    running: set[int] = set()
    kept: dict[str, Part] = {}
    for (_, form), parts in alike.items():
        if _runs_through(parts, len(pages)):
            running.update(map(id, parts))
            if any(word.isalpha() and word != "page" for word in words.terms(form)):
                kept.setdefault(parts[0].text, parts[0])
    for parts in pages:
        parts[:] = [part for part in parts if id(part) not in running]
    return list(kept.values())


def _in_margins(parts: list[Part]) -> list[Part]:
    short = [part for part in parts if len(part.rows) < 2 and words.size(part.text) <= _MAX_MARGIN_WORDS]
    by_height = sorted(short, key=lambda part: part.top)
    top = [part for part in by_height if part.bottom < _MARGIN][:_PARTS_IN_A_MARGIN]
    return top + [part for part in by_height if part.top > 1 - _MARGIN][-_PARTS_IN_A_MARGIN:]


def _forms(part: Part) -> Iterator[str]:
    """A text as it stands, and with each number that could be the page's replaced by its distance from that."""
    yield part.text
    is_number_alone = not any(map(str.isalpha, part.text))
    for number in _NUMBER.finditer(part.text):
        offset = int(number[0]) - part.page
        if is_number_alone or abs(offset) <= _MAX_PAGE_OFFSET:
            yield f"{part.text[: number.start()]}\0{offset}\0{part.text[number.end() :]}"


def _runs_through(parts: list[Part], page_count: int) -> bool:
    """Whether a text comes back on the next page or the one after, at the same height."""
    for part, later in itertools.pairwise(parts):
        if 0 < later.page - part.page <= 2 and abs(later.top - part.top) < 0.01:
            return len(parts) > 2 or page_count < 6
    return False


def join_pages(pages: list[list[Part]]) -> None:
    """Moves the end of each sentence or table that runs over a page or a column to where it began."""
    before: list[Part] = []
    for parts in pages:
        kept: list[Part] = []
        for part in parts:
            is_new_column = bool(kept) and part.top < kept[-1].top
            earlier = _last_of_body(kept or before) if is_new_column or not kept else None
            if earlier and earlier.rows and part.rows:
                _join_tables(earlier, part)
            elif earlier and earlier.is_prose and part.is_prose and not part.mark:
                _join_sentence(earlier, part)
            if part.text:
                kept.append(part)
        parts[:] = kept
        before = kept or before


def _last_of_body(parts: list[Part]) -> Part | None:
    """The last part that is no footnote."""
    parts = [part for part in parts if part.is_prose or part.rows or part.level] or parts
    body = itertools.dropwhile(
        lambda part: part.top > 0.6 and not part.rows and _FOOTNOTE.match(part.text), parts[::-1]
    )
    return next(body, parts[-1] if parts else None)


def _join_tables(table: Part, rest: Part) -> None:
    """Rows keep their own page, and `tables` drops a header that is repeated."""
    if len(table.rows[-1].cells) == len(rest.rows[0].cells):
        # The next page's table may have a header of its own.
        rest.rows[0].after_gap = True
        table.rows += rest.rows
        rest.text = ""


def _join_sentence(paragraph: Part, rest: Part) -> None:
    ends_open = words.words(paragraph.text[-20:])[-1:]
    is_unfinished = paragraph.text[-1] in ",-" or bool(ends_open and ends_open[0] in words.STOP)
    is_long = words.size(paragraph.text) >= 10 and paragraph.text.rpartition(" ")[2].isalpha()
    if _ENDS_A_SENTENCE.search(paragraph.text[-12:]) or not (rest.text[0].islower() or is_unfinished or is_long):
        return
    _, end = next(words.sentences(rest.text))
    if paragraph.text.endswith("-") and rest.text[0].islower():
        paragraph.text = paragraph.text[:-1] + rest.text[:end]
    else:
        paragraph.text += f" {rest.text[:end]}"
    rest.text = rest.text[end:].lstrip()
