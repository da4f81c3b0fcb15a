"""PPTX: the text, tables, charts and notes of each slide."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import zip_longest
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from traversal.documents import Document
from traversal.errors import brief
from traversal.formats import names, office, tables
from traversal.formats.blocks import BULLET_CHARACTERS, Place, PlainText, bullet_context
from traversal.formats.chunking import Composer
from traversal.formats.source import PICTURES, STRUCK_TEXT, Source
from traversal.text import words

_DAY_ZERO = date(1899, 12, 30)
_NUMBER = re.compile(r"-?[\d.]+(?:[eE][-+]?\d+)?")
_MAX_POINTS = 1_048_576
"""The rows of a sheet."""
_MARGINS = (PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.HEADER, PP_PLACEHOLDER.DATE)


def read(source: Source) -> Iterator[Document]:
    """Reads a presentation as one document. A slide's title is its heading."""
    package = office.Package(source)
    if package.has(r"ppt/media/.+"):
        source.omissions.add(PICTURES)
    if package.has(r"ppt/comments/.+"):
        source.omissions.add("comments")
    deck = _Deck(source)
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(package.packed())).slides, 1):
        deck.read_slide(slide, Place(location=f"slide {number}"))
    deck.composer.appendix("Header and footer", [PlainText(text) for text in dict.fromkeys(deck.margins)])
    yield names.page_document(source, source.stem, deck.composer.chunks(source.stem), day=package.day())


def _in_reading_order(shapes: Iterable[Any]) -> Iterator[Any]:
    """The shapes with their groups undone. The file's order is that in which PowerPoint reads a slide aloud."""
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _in_reading_order(shape.shapes)
        else:
            yield shape


class _Deck:
    """Hands slides to a composer."""

    def __init__(self, source: Source) -> None:
        self.composer = Composer()
        self.margins: list[str] = []
        """The footers, which repeat on every slide."""
        self._source = source

    def read_slide(self, slide: Any, place: Place) -> None:
        """Adds one slide, and then its notes."""
        title = slide.shapes.title
        self.composer.headings.leave(1)
        if title is not None and (text := self._text(title.element)):
            self.composer.heading(1, PlainText(text), place)
        for shape in _in_reading_order(slide.shapes):
            role = shape.placeholder_format.type if shape.is_placeholder else None
            if role in _MARGINS:
                self.margins.append(self._text(shape.element))
            elif shape != title and role != PP_PLACEHOLDER.SLIDE_NUMBER:
                try:
                    self._read_shape(shape, place)
                except Exception as error:
                    self._source.lose(None, f"{shape.name} on {place.location} was left out ({brief(error, 80)})")
        if slide.has_notes_slide and slide.notes_slide.notes_placeholder is not None:
            for paragraph in slide.notes_slide.notes_placeholder.element.iter("{*}p"):
                self.composer.paragraph(PlainText(self._text(paragraph)), Place(location=f"{place.location}, notes"))

    def _read_shape(self, shape: Any, place: Place) -> None:
        if shape.has_text_frame:
            self._read_paragraphs(shape.element, place)
        elif getattr(shape, "has_table", False):
            self.composer.table(self._table_rows(shape.table, place))
        elif (chart := shape.element.find(".//{*}chart")) is not None:
            self._read_chart(office.parse_xml(shape.part.related_part(office.attribute(chart, "id")).blob), place)
        elif (diagram := shape.element.find(".//{*}relIds")) is not None:
            part = shape.part.related_part(office.attribute(diagram, "dm"))
            self._read_paragraphs(office.parse_xml(part.blob), place)
        elif description := office.attribute(shape.element.find(".//{*}cNvPr"), "descr"):
            self.composer.paragraph(PlainText(words.squeeze(description)), place)

    def _read_chart(self, chart: office.Element, place: Place) -> None:
        """Adds a chart's titles, and the figures behind it as tables. Its kind does not matter."""
        for title in chart.iter("{*}title"):
            self._read_paragraphs(title, place)
        by_axis: dict[tuple[str, ...], list[list[str]]] = {}
        for number, series in enumerate(chart.iter("{*}ser"), 1):
            name = series.findtext("{*}tx//{*}v") or f"Series {number}"
            axis = (*_points(series, "cat", "Category"), *_points(series, "xVal", "x"))
            columns = [_points(series, tag, name) for tag in ("val", "yVal")] + [_points(series, "bubbleSize", "Size")]
            by_axis.setdefault(axis, []).extend(filter(None, columns))
        if not by_axis:
            raise ValueError("its figures are in a form that has no reader")
        for axis, columns in by_axis.items():
            rows = [tables.Row(list(cells), place) for cells in zip_longest(axis, *columns, fillvalue="")]
            rows[0].marked = set(range(len(columns) + 1))
            self.composer.table(rows)

    def _read_paragraphs(self, element: office.Element, place: Place) -> None:
        bullets: list[str] = []
        for paragraph in element.iter("{*}p"):
            if text := self._text(paragraph):
                level = int(office.attribute(paragraph.find("{*}pPr"), "lvl") or 0)
                self.composer.paragraph(PlainText(text), place, bullet_context(bullets[:level]))
                bullets[level:] = [words.shorten(text, BULLET_CHARACTERS)]

    def _table_rows(self, table: Any, place: Place) -> Iterator[tables.Row]:
        grid = tables.Grid()
        for row in table.rows:
            cells = [cell for cell in row.cells if not cell.is_spanned]
            spans = [tables.Cell(self._text(cell._tc), cell.span_height, cell.span_width) for cell in cells]
            yield grid.row(spans, place)

    def _text(self, element: office.Element) -> str:
        """The text in an element, on one line."""
        parts = []
        for piece in element.iter("{*}t", "{*}br", "{*}p"):
            run = piece.getparent()
            properties = run.find("{*}rPr") if run is not None else None
            if not str(piece.tag).endswith("}t"):
                parts.append(" ")
            elif office.attribute(properties, "strike") not in ("", "noStrike"):
                self._source.omissions.add(STRUCK_TEXT)
            elif office.attribute(properties, "baseline")[:1] not in ("", "0", "-"):
                parts.append(f"{office.RAISE}{piece.text or ''}{office.LOWER}")
            else:
                parts.append(piece.text or "")
        return words.squeeze(office.with_superscripts("".join(parts)))


def _points(series: office.Element, tag: str, name: str) -> list[str]:
    """One column of a chart's figures under its name, or nothing if the series has no such column."""
    column = series.find(f"{{*}}{tag}")
    if column is None:
        return []
    form = re.sub(r'"[^"]*"|\[[^]]*\]|\\.', "", (column.findtext(".//{*}formatCode") or "").lower())
    inner, *outer = [_texts(level, form) for level in column.findall(".//{*}lvl") or [column]]
    cells, groups = [name], [""] * len(outer)
    for index in range(min(max(inner, default=-1) + 1, _MAX_POINTS)):
        # The name of a group of categories stands only at its first.
        groups = [level.get(index, group) for level, group in zip(outer, groups, strict=True)]
        cells.append(" ".join([*reversed(groups), inner.get(index, "")]).strip())
    return cells


def _texts(points: office.Element, form: str) -> dict[int, str]:
    """Each point as its number format shows it, by its index. A chart keeps a date as its number of days."""
    texts = {}
    for point in points.iter("{*}pt"):
        text = point.findtext("{*}v") or ""
        if form and _NUMBER.fullmatch(text):
            number = f"{float(text) * 100:.12g}%" if "%" in form else f"{float(text):.12g}"
            text = str(_DAY_ZERO + timedelta(float(text))) if re.search("[dy]|mmm", form) else number
        texts[int(office.attribute(point, "idx"))] = text
    return texts
