"""Source code, cut at its functions and classes where there is a grammar, and otherwise between lines."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from traversal.documents import Chunk, Document
from traversal.ingest import names, skipping
from traversal.ingest.blocks import Block, Line, PlainText, split_lines
from traversal.ingest.chunking import PASSAGE_WORDS, chunk_blocks
from traversal.ingest.formats import languages
from traversal.ingest.source import Source
from traversal.text import identifiers, words

_CAMEL_CASE = re.compile(r"\b(?=\w*?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}))\w{1,80}\b")


def read(source: Source) -> Iterator[Document]:
    """Reads a source file as one document. The heading of a passage names the function or class that it is in."""
    yield code_document(source, source.text())


def code_document(source: Source, text: str) -> Document:
    """Makes a document of a file's code."""
    skipping.check_machine_made(text)
    lines = list(split_lines(text))
    owners: list[tuple[str, ...]] = [()] * len(lines)
    anchors: dict[int, list[str]] = {}
    if grammar := languages.GRAMMARS.get(languages.file_type(source.name)):
        from traversal.ingest.formats import definitions

        for path, first, last, is_section in definitions.find(text, grammar):
            if is_section:
                owners[first : last + 1] = [path] * (last + 1 - first)
            anchors.setdefault(first, []).extend(identifiers.anchors(path))
    blocks = []
    for first, last in _paragraphs(lines, owners):
        block = Block(lines[first].start, lines[last].end, render, owners[first])
        block.anchors = tuple(anchor for line in range(first, last + 1) for anchor in anchors.get(line, ()))
        blocks.append(block)
    return lines_document(source, text, blocks)


def render(text: str) -> PlainText:
    """Renders code on one line, followed by the parts of its camel-case names. Search splits at `_` by itself."""
    short_words = " ".join(word for word in text.split() if len(word) < 200)
    parts = dict.fromkeys(words.split_identifiers(name) for name in _CAMEL_CASE.findall(short_words))
    return PlainText(words.squeeze(" ".join([text, *parts])))


def _paragraphs(lines: list[Line], owners: list[tuple[str, ...]]) -> Iterator[tuple[int, int]]:
    """The first and last line of each run that has one owner and no blank line. A long run gives each of its lines."""
    runs = itertools.groupby(range(len(lines)), key=lambda line: (bool(lines[line].text.strip()), owners[line]))
    for (has_text, _), run in runs:
        numbers = list(run)
        if sum(len(lines[number].text.split()) for number in numbers) > PASSAGE_WORDS // 2:
            yield from zip(numbers, numbers, strict=True)
        elif has_text:
            yield numbers[0], numbers[-1]


def lines_document(source: Source, text: str, blocks: Iterable[Block]) -> Document:
    """Makes a document of blocks of whole lines. Its title is the file's path, since stems repeat in a project."""
    chunks = chunk_blocks(text, blocks, source.name)
    lines = text.split("\n")
    document = names.page_document(source, source.name, [_indented(chunk, lines) for chunk in chunks])
    # A stem such as "main" or "index" is an ordinary word, and no mention of this file.
    document.names = [(kind, name) for kind, name in document.names if kind == "path"]
    document.names += [("title", source.name), ("title", source.name.rpartition("/")[2])]
    return document


def _indented(chunk: Chunk, lines: list[str]) -> Chunk:
    """Gives a chunk's first line its indent back."""
    line = lines[(chunk.line or 1) - 1]
    code = line[:200].lstrip()
    return (
        replace(chunk, text=line[:200].removesuffix(code) + chunk.text)
        if chunk.text.startswith(code.rstrip())
        else chunk
    )
