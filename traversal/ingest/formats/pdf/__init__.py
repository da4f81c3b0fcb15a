"""PDF: the text layer in reading order, with its tables and form values, under its bookmarks or headings.

liteparse finds the layout. pypdf reads what that leaves out: the bookmarks, the title and the size of each letter.
"""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import pypdf
from liteparse import LiteParse
from liteparse.types import ParsedPage

from traversal.documents import Document
from traversal.ingest import names
from traversal.ingest.blocks import Place, PlainText, anchor
from traversal.ingest.composer import Composer
from traversal.ingest.formats.pdf import flow, layout, typography
from traversal.ingest.formats.pdf.layout import Part
from traversal.ingest.source import PICTURES, Source, Unreadable
from traversal.text import words
from traversal.text.dates import find_day
from traversal.text.words import normalize_text

# pypdf logs each flaw that it works around, which would garble the progress bar.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)

_TITLE_PAGES = 3
# liteparse would stop at 1,000 in silence.
_MAX_PAGES = 1_000_000
_FILE_NAME = re.compile(r".*\.\w{2,4}")

_Bookmarks = dict[int, list[tuple[int, str]]]
"""For each page's number, the level and title of the bookmarks that point at it."""


def read(source: Source) -> Iterator[Document]:
    """Reads a PDF as one document whose chunks have page numbers. Pages without text are reported."""
    reader = pypdf.PdfReader(io.BytesIO(source.data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password; save a copy without one")
    parsed = _parse(source.data)
    pages = [layout.parts(page, typography.corrections(source, page, reader)) for page in parsed]
    _report_blank_pages(source, pages, len(reader.pages))
    if any(block.kind == "figure" for page in parsed for block in page.blocks or []):
        source.omissions.add(PICTURES)
    title = _title(reader, pages) or source.stem
    margins = flow.take_running_text(pages)
    flow.join_pages(pages)

    composer, bookmarks = Composer(), _bookmarks(reader)
    for page, parts in zip(parsed, pages, strict=True):
        first_block = len(composer.blocks)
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
        # Its own stripping also takes lines of the body that differ only in their digits.
        keep_headers_footers=True,
    )
    return list(parser.parse(data).pages)


def _report_blank_pages(source: Source, pages: Sequence[list[Part]], count: int) -> None:
    with_text = {part.page for parts in pages for part in parts}
    if not with_text:
        raise Unreadable("it has no text layer, as with a scan; run OCR on it first")
    if blank := [str(number) for number in range(1, count + 1) if number not in with_text]:
        source.lose(None, f"no text on page {words.shorten(', '.join(blank), 60)}; a scan needs OCR")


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
