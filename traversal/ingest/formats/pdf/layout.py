"""One page of a PDF as parts: its paragraphs, headings, list items, tables, form values and comments."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from liteparse.types import AnnotationRect, FormField, LayoutBlock, ParsedPage

from traversal.ingest import tables
from traversal.ingest.formats.pdf import columns, grids
from traversal.ingest.formats.pdf.typography import Correction, corrected, is_inside
from traversal.text import words

_MAX_HEADING_WORDS = 14
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# The break in "exam- ple", or after a soft hyphen.
_HYPHENATION = re.compile(r"\u00ad\s*|(?<=[a-z])-\n(?=[a-z])")
# liteparse writes bold and italic type as Markdown, and escapes the marks that are text.
_EMPHASIS = re.compile(r"\\([*_`\\])|\*+")
_MATH = re.compile(r"(\$[^$]*[\\^_][^$]*\$)")
_AMOUNT = re.compile(r"\d[.,]\d{2,3}\b(?!\.)\W*$|[$€£¥%]")


@dataclass
class Part:
    """A block of a page."""

    text: str
    page: int
    top: float = 0.5
    bottom: float = 0.5
    """Both as shares of the page's height."""
    level: int = 0
    """Above 0 if it is set like a heading."""
    mark: str = ""
    """Of an item of a list."""
    rows: list[tables.Row] = field(default_factory=list)
    is_prose: bool = False


def parts(page: ParsedPage, corrections: Sequence[Correction]) -> list[Part]:
    """The parts of a page that have text, in reading order."""
    passed_over = _passed_over(page)
    found = [_part(page, block, corrections) for block in (*columns.mended(page), *passed_over)]
    found += [Part(text, page.page_num) for text in (*_form_values(page), *_comments(page))]
    return [part for part in found if part.text]


def _passed_over(page: ParsedPage) -> list[LayoutBlock]:
    """Text that is in none of liteparse's blocks, such as a number that it took for the page's."""
    boxes = [block.bbox for block in page.blocks or [] if block.kind not in ("rule", "figure")]
    if None in boxes:
        return []
    missed = [line for line in page.text_items if words.WORD.search(line.text)]
    missed = [line for line in missed if not any(is_inside(line, box) for box in boxes)]
    return [
        LayoutBlock("code", lines=[line.text], bbox=AnnotationRect(line.x, line.y, line.width, line.height))
        for line in missed
    ]


def _plain(text: str) -> str:
    text = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), _HYPHENATION.sub("", text))
    return words.squeeze(text)


def _read(text: str, box: AnnotationRect | None, corrections: Sequence[Correction]) -> str:
    """The plain text of a paragraph or a cell."""
    pieces = _MATH.split(text)
    pieces[::2] = [_EMPHASIS.sub(lambda mark: mark[1] or "", piece) for piece in pieces[::2]]
    return _plain(corrected("".join(pieces), box, corrections))


def _part(page: ParsedPage, block: LayoutBlock, corrections: Sequence[Correction]) -> Part:
    text = _read(block.text, block.bbox, corrections) if block.text else _plain("\n".join(block.lines or []))
    part = Part(text, page.page_num)
    if block.bbox and page.height:
        part.top, part.bottom = block.bbox.y / page.height, (block.bbox.y + block.bbox.height) / page.height
    if block.kind == "table":
        part.rows = grids.rows(page, block, lambda cell: _read(cell.text, cell.bbox, corrections))
        part.text = " ".join(cell for row in part.rows for cell in row.own_cells)
    elif block.kind == "heading" and _is_heading(part.text):
        part.level = block.level or 1
    else:
        part.is_prose = block.kind != "code"
        if block.kind == "list_item":
            part.mark = block.marker if block.ordered and block.marker else "-"
    return part


def _is_heading(text: str) -> bool:
    """Whether large type is a heading, and not a statement or a figure, such as "Total: 480", that must stay text."""
    is_statement = ": " in text or text.endswith((".", ",", ";")) or _AMOUNT.search(text)
    return words.size(text) <= _MAX_HEADING_WORDS and not is_statement and any(map(str.isalpha, text))


def _form_values(page: ParsedPage) -> Iterator[str]:
    """The fields that were filled in, unless the page's own text shows them already."""
    shown = words.squeeze(page.text) if page.form_fields else ""
    for widget in page.form_fields or []:
        name = widget.alternate_name or _printed_label(page, widget) or widget.name or ""
        label = words.squeeze(name.replace("_", " ")).rstrip(":")
        value = words.squeeze(", ".join(widget.selected_options) or widget.value or "")
        if widget.type == "checkbox":
            yield f"{label}: {'yes' if widget.checked else 'no'}"
        elif widget.checked is False:
            continue
        elif value and (widget.checked or words.key(f"{label} {value}") not in words.key(shown)):
            yield f"{label}: {widget.export_value or value if widget.checked else value}"


def _printed_label(page: ParsedPage, widget: FormField) -> str:
    """The text nearest to a tick box on its line. Such boxes are often named "cb1"."""
    box = widget.rect
    if widget.type != "checkbox" or not box:
        return ""
    beside = [
        line for line in page.text_items if abs(line.y + line.height / 2 - box.y - box.height / 2) < box.height / 2
    ]
    distances = {
        line.text: max(line.x - box.x - box.width, box.x - line.x - line.width)
        for line in beside
        if words.WORD.search(line.text)
    }
    return min(distances, key=distances.__getitem__, default="")


def _comments(page: ParsedPage) -> Iterator[str]:
    for note in page.annotations or []:
        if note.contents and note.subtype.lower() not in ("link", "widget", "popup"):
            yield words.squeeze(f"Comment{f' by {note.title}' if note.title else ''}: {note.contents}")
