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
from traversal.ingest.blocks import Block, Plain, anchor, cut
from traversal.ingest.source import Source, Unreadable
from traversal.text import words
from traversal.text.words import normalize_text

# pypdf logs each flaw that it works around, which would garble the progress bar.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read(source: Source) -> Iterator[Document]:
    reader = pypdf.PdfReader(io.BytesIO(source.data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it needs a password; save a copy without one")
    pages = [_text(page) for page in reader.pages]
    if blank := [str(number) for number, text in enumerate(pages, 1) if not text.strip()]:
        if len(blank) == len(pages):
            raise Unreadable("it has no text layer, as with a scan; run OCR on it first")
        source.problems.append((None, f"no text on page {words.shorten(', '.join(blank), 60)}; a scan needs OCR"))
    title = words.squeeze(normalize_text(str((reader.metadata and reader.metadata.title) or ""))) or source.stem
    blocks = _blocks(pages, _bookmarks(reader))
    yield names.page(source, title, cut("\n".join(pages), blocks, title, numbered=False))


def _text(page: pypdf.PageObject) -> str:
    try:
        return normalize_text(page.extract_text())
    except Exception:
        # Reported with the pages that have no text; the other pages are still worth having.
        return ""


def _plain(text: str) -> Plain:
    """Joins words that were hyphenated at a line's end, and opens ligatures."""
    return Plain(words.squeeze(unicodedata.normalize("NFKC", re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", text))))


def _bookmarks(reader: pypdf.PdfReader) -> dict[int | None, list[tuple[str, ...]]]:
    found: dict[int | None, list[tuple[str, ...]]] = {}

    def visit(items: list[Any], above: tuple[str, ...]) -> None:
        path = above
        for item in items:
            if isinstance(item, list):
                visit(item, path)
            else:
                path = (*above, words.squeeze(normalize_text(str(item.title))))
                found.setdefault(reader.get_destination_page_number(item), []).append(path)

    try:
        visit(reader.outline, ())
    except Exception:
        return {}
    return found


def _blocks(pages: list[str], bookmarks: dict[int | None, list[tuple[str, ...]]]) -> Iterator[Block]:
    headings: tuple[str, ...] = ()
    offset = 0
    for index, text in enumerate(pages):
        start, anchors = 0, (anchor(f"page={index + 1}"),)
        for path in bookmarks.get(index, []):
            at = max(start, text.rfind("\n", 0, max(0, text.find(path[-1], start))))
            yield Block(offset + start, offset + at, _plain, headings, anchors=anchors, page=index + 1)
            start, headings = at, path
        yield Block(offset + start, offset + len(text), _plain, headings, anchors=anchors, page=index + 1)
        offset += len(text) + 1
