"""PDF: the text layer, page by page, under the headings of its bookmarks."""

import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import pypdf

from traversal.documents import Document
from traversal.ingest import names
from traversal.ingest.blocks import Block, PlainText, anchor
from traversal.ingest.chunking import chunk_blocks
from traversal.ingest.source import Source, Unreadable
from traversal.text import words
from traversal.text.words import normalize_text

# pypdf logs each flaw that it works around, which would garble the progress bar.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)

# The break in "exam-\nple".
_HYPHENATION = re.compile(r"(?<=[a-z])-\n(?=[a-z])")

_Bookmarks = dict[int | None, list[tuple[str, ...]]]
"""For each page's index, the bookmarks that point at it. Each is its title, after those of the bookmarks above it."""


def read(source: Source) -> Iterator[Document]:
    """Reads a PDF as one document whose chunks have page numbers. Pages without text are reported."""
    reader = pypdf.PdfReader(io.BytesIO(source.data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password; save a copy without one")
    pages = [_page_text(page) for page in reader.pages]
    blank_pages = [str(number) for number, text in enumerate(pages, 1) if not text.strip()]
    if blank_pages:
        if len(blank_pages) == len(pages):
            raise Unreadable("it has no text layer, as with a scan; run OCR on it first")
        listed = words.shorten(", ".join(blank_pages), 60)
        source.problems.append((None, f"no text on page {listed}; a scan needs OCR"))
    declared_title = reader.metadata.title if reader.metadata else None
    title = words.squeeze(normalize_text(str(declared_title or ""))) or source.stem
    chunks = chunk_blocks("\n".join(pages), _blocks(pages, _bookmarks(reader)), title, numbered=False)
    yield names.page_document(source, title, chunks)


def _page_text(page: pypdf.PageObject) -> str:
    try:
        return normalize_text(page.extract_text())
    except Exception:
        # Reported with the pages that have no text; the other pages are still worth having.
        return ""


def _render(text: str) -> PlainText:
    """Joins words that were hyphenated at a line's end, and spells ligatures out."""
    joined = _HYPHENATION.sub("", text)
    return PlainText(words.squeeze(unicodedata.normalize("NFKC", joined)))


def _bookmarks(reader: pypdf.PdfReader) -> _Bookmarks:
    """The file's bookmarks by page, or none if its outline is damaged."""
    bookmarks: _Bookmarks = {}

    def visit(items: list[Any], parents: tuple[str, ...]) -> None:
        path = parents
        for item in items:
            # pypdf gives a bookmark's children as a list that follows it.
            if isinstance(item, list):
                visit(item, path)
            else:
                path = (*parents, words.squeeze(normalize_text(str(item.title))))
                bookmarks.setdefault(reader.get_destination_page_number(item), []).append(path)

    try:
        visit(reader.outline, ())
    except Exception:
        return {}
    return bookmarks


def _blocks(pages: list[str], bookmarks: _Bookmarks) -> Iterator[Block]:
    """One block for each page, divided wherever a bookmark starts a section."""
    headings: tuple[str, ...] = ()
    page_offset = 0
    for index, text in enumerate(pages):
        number = index + 1
        anchors = (anchor(f"page={number}"),)
        start = 0
        for path in bookmarks.get(index, []):
            end = _section_start(text, path[-1], start)
            yield Block(page_offset + start, page_offset + end, _render, headings, anchors=anchors, page=number)
            start, headings = end, path
        yield Block(page_offset + start, page_offset + len(text), _render, headings, anchors=anchors, page=number)
        page_offset += len(text) + len("\n")


def _section_start(text: str, title: str, start: int) -> int:
    """The offset of the line break before the next place that has a bookmark's title, or else `start`."""
    title_offset = text.find(title, start)
    if title_offset < 0:
        return start
    return max(start, text.rfind("\n", 0, title_offset))
