"""Reads the text of a scanned page or a photo, if the `ocr` extra is installed. Its models come in its package."""

import functools
import io
import itertools
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from traversal.documents import Document
from traversal.formats import names, tables
from traversal.formats.blocks import Place, PlainText
from traversal.formats.chunking import Composer
from traversal.formats.source import Source, Unreadable
from traversal.text import words

BY_OCR = "read by OCR"
"""The location of such a passage."""
_MOST_CELL_WORDS = 5
"""On average. Columns with more in a line are prose."""
_SLACK = 0.75
"""Of a line's height. Boxes have a margin, so those of two close columns overlap a little."""
_MOST_SLOPE = 0.06
_LONGEST_SIDE = 2400
"""Pixels."""


class _Box(NamedTuple):
    """A run of words on one line."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


@functools.cache
def _engine() -> Any:
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    return RapidOCR(params={"Global.log_level": "critical"})


def read_picture(source: Source) -> Iterator[Document]:
    """Reads a picture as one document. A TIFF file may have several pages."""
    from PIL import Image, ImageSequence

    try:
        composer, picture = Composer(), Image.open(io.BytesIO(source.data))
    except OSError as error:
        raise Unreadable("it is damaged or not what its extension says") from error
    pages = ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]
    for number, page in enumerate(pages, 1):
        write_page(composer, page, number if picture.format == "TIFF" else None)
    yield names.page_document(source, source.stem, composer.chunks(source.stem))


def write_page(composer: Composer, picture: Any, page: int | None) -> bool:
    """Adds the paragraphs and tables in one of Pillow's pictures, and says whether it has any."""
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    found, place = _engine()(upright), Place(page=page, location=BY_OCR)
    if not found.txts:
        return False
    boxes = [_Box(text, *box.min(0), *box.max(0)) for text, box in zip(found.txts, _levelled(found.boxes), strict=True)]
    for has_columns, run in itertools.groupby(_lines(boxes), key=lambda line: len(line) > 1):
        lines = list(run)
        columns = _columns(lines)
        is_table = statistics.mean(words.size(box.text) for line in lines for box in line) <= _MOST_CELL_WORDS
        if has_columns and is_table:
            rows = [[" ".join(box.text for box in cell) for cell in _by_column(line, columns)] for line in lines]
            composer.table(tables.Row(cells, place) for cells in rows)
            continue
        for column in filter(None, _by_column(list(itertools.chain(*lines)), columns if has_columns else columns[:1])):
            for paragraph in _paragraphs(column):
                composer.paragraph(PlainText(paragraph), place)
    return True


def _levelled(corners: Any) -> Any:
    """The corners of the boxes as on a page that lay straight: at the slope at which most of them are level."""
    x, y = corners.mean(1).T
    height = np.median(corners[:, 3, 1] - corners[:, 0, 1]) or 1

    def levelness(slope: float) -> float:
        apart = np.subtract.outer(y - slope * x, y - slope * x) / height
        return float(np.exp(-16 * apart**2).sum())

    slope = max(sorted(np.linspace(-_MOST_SLOPE, _MOST_SLOPE, 49), key=abs), key=levelness)
    return corners @ np.array([[1, -slope], [slope, 1]])


def _lines(boxes: list[_Box]) -> list[list[_Box]]:
    """The boxes that are level with one another, from the top down and from left to right."""
    lines: list[list[_Box]] = []
    for box in sorted(boxes, key=lambda box: box.top + box.bottom):
        if lines and (box.top + box.bottom) / 2 < lines[-1][0].bottom:
            lines[-1].append(box)
        else:
            lines.append([box])
    return [sorted(line, key=lambda box: box.left) for line in lines]


def _columns(lines: list[list[_Box]]) -> list[tuple[float, float]]:
    """The left and right edges of each stretch that white space parts from the next in the fuller lines."""
    usual = statistics.median_high(map(len, lines))
    columns: list[tuple[float, float]] = []
    for box in sorted((box for line in lines if len(line) >= usual for box in line), key=lambda box: box.left):
        if columns and box.left + _SLACK * (box.bottom - box.top) < columns[-1][1]:
            columns[-1] = columns[-1][0], max(box.right, columns[-1][1])
        else:
            columns.append((box.left, box.right))
    return columns


def _by_column(boxes: list[_Box], columns: list[tuple[float, float]]) -> list[list[_Box]]:
    """Each box goes to the column that it overlaps most."""
    placed: list[list[_Box]] = [[] for _ in columns]
    for box in boxes:
        overlaps = [min(box.right, right) - max(box.left, left) for left, right in columns]
        placed[overlaps.index(max(overlaps))].append(box)
    return placed


def _paragraphs(boxes: list[_Box]) -> list[str]:
    """A paragraph ends at a wide gap, or at a line that stops short."""
    left, right = min(box.left for box in boxes), max(box.right for box in boxes)
    paragraphs = [boxes[0].text]
    for above, box in itertools.pairwise(boxes):
        if box.top - above.bottom > above.bottom - above.top or above.right - left < 0.7 * (right - left):
            paragraphs.append(box.text)
        else:
            paragraphs[-1] += f" {box.text}"
    return paragraphs
