"""PDF: the text layer in reading order, with its tables and form values, under its bookmarks or headings.

liteparse finds the layout. pypdf reads what that leaves out: the bookmarks, the title and the size of each letter.
"""

import io
import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import pypdf
from liteparse import LiteParse
from liteparse.types import ParsedPage

from traversal.documents import Document
from traversal.formats import names
from traversal.formats.blocks import Place, PlainText, anchor
from traversal.formats.chunking import Composer
from traversal.formats.prose import scans
from traversal.formats.prose.pdf import layout, typography
from traversal.formats.prose.pdf.layout import Part
from traversal.formats.source import HAS_OCR, NEEDS_OCR, PASSWORD, PICTURES, Source, Unreadable
from traversal.text import words
from traversal.text.dates import find_day
from traversal.text.words import normalize_text

# pypdf logs each flaw that it works around, which would garble the progress bar.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)

_TITLE_PAGES = 3
_MAX_STAMP_WORDS = 50
# liteparse would stop at 1,000 in silence.
_MAX_PAGES = 1_000_000
_FILE_NAME = re.compile(r".*\.\w{2,4}")

_Bookmarks = dict[int, list[tuple[int, str]]]
"""For each page's number, the level and title of the bookmarks that point at it."""

_MARGIN = 0.13
"""The share of a page's height, at its top and at its bottom, in which headers and footers stand."""
_PARTS_IN_A_MARGIN = 3
_MAX_MARGIN_WORDS = 40
_MAX_PAGE_OFFSET = 40
"""How far a number among words may be from the page's own and count as it. "Invoice 1001" goes up by one too."""
_NUMBER = re.compile(r"(?<![\d.,])\d{1,5}(?![.,]?\d)")
_ENDS_A_SENTENCE = re.compile(r"""[.!?:。！？]["'”’)\]]*(?: \[\d+\])?$""")
_FOOTNOTE = re.compile(r"\d{1,3} ?[^\W\d]|[*†]")


def read(source: Source) -> Iterator[Document]:
    """Reads a PDF as one document whose chunks have page numbers. A scanned page is read by OCR, or reported."""
    reader = pypdf.PdfReader(io.BytesIO(source.data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable(PASSWORD)
    parsed = _parse(source.data)
    pages = [layout.parts(page, typography.corrections(source, page, reader)) for page in parsed]
    scanned = {page.page_num for page, parts in zip(parsed, pages, strict=True) if _is_scan(page, parts)}
    lost = set(range(1, len(reader.pages) + 1)) - {page.page_num for page in parsed}
    _report_pages(source, lost, "could not be read")
    _report_pages(source, set() if HAS_OCR else scanned, f"is a scan, which {NEEDS_OCR}")
    if any(block.kind == "figure" for page in parsed for block in page.blocks or []):
        source.omissions.add(PICTURES)
    title = _title(reader, pages) or source.stem
    margins = take_running_text(pages)
    join_pages(pages)

    composer, bookmarks = Composer(), _bookmarks(reader)
    for page, parts in zip(parsed, pages, strict=True):
        first_block = len(composer.blocks)
        if not (HAS_OCR and page.page_num in scanned and _write_scan(composer, source.data, page.page_num)):
            _write_page(composer, page.page_num, parts, bookmarks)
        for block in composer.blocks[first_block:]:
            block.anchors += (anchor(f"page={page.page_num}"),)
    if margins:
        composer.appendix("Header and footer", [PlainText(part.text) for part in margins], Place(page=margins[0].page))
    yield names.page_document(source, title, composer.chunks(title), day=_day(reader))


def _parse(data: bytes) -> list[ParsedPage]:
    parser = LiteParse(
        # OCR would download its models.
        ocr_enabled=False,
        output_format="markdown",
        quiet=True,
        max_pages=_MAX_PAGES,
        continue_on_page_error=True,
        extract_links=False,
        extract_blocks=True,
        extract_form_fields=True,
        extract_annotations=True,
        extract_vector_graphics=True,
        include_complexity=True,
        # Its own stripping also takes lines of the body that differ only in their digits.
        keep_headers_footers=True,
    )
    return list(parser.parse(data).pages)


def _is_scan(page: ParsedPage, parts: list[Part]) -> bool:
    """Whether a page is a picture with no text of its own, or with no more than a stamp."""
    signs, size = page.complexity, sum(words.size(part.text) for part in parts)
    if not signs or size > _MAX_STAMP_WORDS:
        return False
    is_covered = signs.full_page_image or signs.image_coverage > 0.5
    return is_covered or (not size and bool(signs.image_block_count or signs.uncovered_vector_area))


def _report_pages(source: Source, numbers: set[int], fault: str) -> None:
    if numbers:
        source.lose(None, f"page {words.shorten(', '.join(map(str, sorted(numbers))), 60)} {fault}")


def _write_scan(composer: Composer, data: bytes, number: int) -> bool:
    from PIL import Image

    parser = LiteParse(ocr_enabled=False, quiet=True, target_pages=str(number), extract_screenshots=True, dpi=200)
    [picture] = parser.parse(data).screenshots
    return scans.write_page(composer, Image.open(io.BytesIO(picture.image_bytes)), number)


def _title(reader: pypdf.PdfReader, pages: Sequence[list[Part]]) -> str:
    """The title in the file's metadata, if its first pages bear it out. Programs leave "untitled" and paths there."""
    title = words.squeeze(normalize_text(str(reader.metadata.title or ""))) if reader.metadata else ""
    opening = set(words.words(" ".join(part.text for parts in pages[:_TITLE_PAGES] for part in parts)))
    is_borne_out = bool(words.words(title)) and opening.issuperset(words.words(title))
    return title if is_borne_out and not _FILE_NAME.fullmatch(title) else ""


def _day(reader: pypdf.PdfReader) -> date | None:
    """When the file was made. Programs agree only on the start of "D:20240302183000+01'00'"."""
    created = str(reader.metadata.creation_date_raw) if reader.metadata else ""
    return find_day(created.removeprefix("D:")[: len("20240302")])


def _bookmarks(reader: pypdf.PdfReader) -> _Bookmarks:
    """The file's bookmarks by page, or none if its outline is damaged."""
    bookmarks: _Bookmarks = {}

    def visit(items: list[Any], level: int) -> None:
        for item in items:
            # pypdf gives a bookmark's children as a list that follows it.
            if isinstance(item, list):
                visit(item, level + 1)
            elif (index := reader.get_destination_page_number(item)) is not None:
                bookmarks.setdefault(index + 1, []).append((level, words.squeeze(normalize_text(str(item.title)))))

    try:
        visit(reader.outline, 1)
    except Exception:
        return {}
    return bookmarks


def _write_page(composer: Composer, number: int, parts: list[Part], bookmarks: _Bookmarks) -> None:
    """Writes a page's parts. Headings that were only guessed from the type count if there are no bookmarks."""
    place = Place(page=number)
    starts = _section_starts(parts, bookmarks.get(number, []))
    for index, part in enumerate(parts):
        marks = starts.pop(index, [])
        for level, title in marks:
            composer.section(title, level)
        if part.rows:
            composer.table(part.rows)
        elif part.level and not bookmarks:
            composer.heading(part.level, PlainText(part.text), place)
        elif marks and words.key(part.text) == words.key(marks[-1][1]):
            composer.heading(marks[-1][0], PlainText(part.text), place)
        elif part.mark:
            composer.item(PlainText(part.text), part.mark, place)
        else:
            composer.paragraph(PlainText(part.text), place)
    for level, title in starts.pop(0, []):
        composer.section(title, level)


def _section_starts(parts: list[Part], bookmarks: list[tuple[int, str]]) -> _Bookmarks:
    """Places each bookmark of a page at the next part that has its title, or else with the bookmark before it."""
    keys = [words.key(part.text[:300]) for part in parts] if bookmarks else []
    starts: _Bookmarks = {}
    index = 0
    for level, title in bookmarks:
        wanted = words.key(title)
        holding = [later for later in range(index, len(keys)) if wanted in keys[later]]
        index = min(holding, key=lambda later: len(keys[later]), default=index)
        starts.setdefault(index, []).append((level, title))
    return starts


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
