"""Jupyter notebooks: the Markdown, code and printed output of each cell."""

import json
import re
from collections.abc import Iterator
from typing import Any

from traversal.documents import Document
from traversal.formats import code, names
from traversal.formats.blocks import Block, Place, PlainText
from traversal.formats.chunking import Composer
from traversal.formats.prose import html, inline, markdown
from traversal.formats.prose.inline import render_code
from traversal.formats.source import PICTURES, Source, Unreadable
from traversal.text.words import normalize_text

_MAX_OUTPUT_CHARACTERS = 5000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def read(source: Source) -> Iterator[Document]:
    """Reads a notebook as one document. Cells are counted from 1, in the order in which they stand."""
    try:
        notebook = json.loads(source.text(), strict=False)
    except json.JSONDecodeError as error:
        raise Unreadable(f"not valid JSON ({error.msg})", error.lineno) from error
    if not isinstance(notebook, dict) or "cells" not in notebook:
        raise Unreadable("it has no `cells`; save it again with a recent Jupyter")
    composer = Composer()
    for number, cell in enumerate(notebook["cells"], 1):
        text, place = _joined(cell.get("source")), Place(location=f"cell {number}")
        if cell.get("cell_type") == "code":
            _add_code(composer, text, place)
        else:
            visible = inline.blank_comments(text, 0).text
            composer.markup(visible, list(markdown.commonmark_blocks(source, visible, 0, composer.headings)), place)
        for output in cell.get("outputs", []):
            _add_output(source, composer, output, Place(location=f"cell {number}, output"))
    title = composer.headings.title or source.stem
    yield names.page_document(source, title, composer.chunks(title))


def _joined(lines: Any) -> str:
    """A notebook keeps a text as one string or as a list of lines."""
    return normalize_text("".join(lines or ""))


def _render(text: str) -> PlainText:
    return code.render(render_code(text).text)


def _add_code(composer: Composer, text: str, place: Place) -> None:
    if text.strip():
        fenced = f"```\n{text.rstrip()}\n```"
        composer.markup(fenced, [Block(0, len(fenced), _render, composer.headings.path)], place)


def _add_output(source: Source, composer: Composer, output: dict[str, Any], place: Place) -> None:
    data = output.get("data", {})
    if any(kind.startswith("image/") for kind in data):
        source.omissions.add(PICTURES)
    elif "<table" in _joined(data.get("text/html")):
        html.compose(source, _joined(data["text/html"]), composer, numbered=False, location=place.location)
    elif "ename" in output:
        composer.paragraph(PlainText(_COLOUR.sub("", f"{output['ename']}: {output.get('evalue', '')}")), place)
    else:
        text = _COLOUR.sub("", _joined(output.get("text") or data.get("text/markdown") or data.get("text/plain")))
        if len(text) > _MAX_OUTPUT_CHARACTERS:
            source.omissions.add("the middle of long outputs")
            text = f"{text[: _MAX_OUTPUT_CHARACTERS // 2]}\n…\n{text[-_MAX_OUTPUT_CHARACTERS // 2 :]}"
        composer.paragraph(PlainText(text.strip()), place)
