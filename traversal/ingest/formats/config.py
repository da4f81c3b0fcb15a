"""Configuration files: YAML, TOML, INI, XML and the like, as lines under their sections and parent keys."""

import re
from collections.abc import Iterator

from traversal.documents import Document
from traversal.ingest import skipping
from traversal.ingest.blocks import BULLET_CHARACTERS, Block, bullet_context, split_lines
from traversal.ingest.formats import code
from traversal.ingest.source import MAX_NESTING, Source
from traversal.text import words

# "[tool.ruff]" or "[[servers]]"
_SECTION = re.compile(r"""\[\[?([\w."' :/@-]+)\]\]?\s*(?:[#;].*)?""")
_KEY_MARKS = " -:={[<>\"'"


def read(source: Source) -> Iterator[Document]:
    """Reads a configuration file as one document."""
    yield config_document(source, source.text())


def config_document(source: Source, text: str) -> Document:
    """Makes a document of a file's settings."""
    skipping.check_machine_made(text, may_be_one_line=source.name.lower().endswith(".xml"))
    blocks = []
    headings: tuple[str, ...] = ()
    parents: list[tuple[int, str]] = []
    for line in split_lines(text):
        content = line.text.strip()
        if not content:
            continue
        if section := _SECTION.fullmatch(line.text):
            headings = (words.shorten(section[1], BULLET_CHARACTERS),)
        indent = len(line.text) - len(line.text.lstrip())
        parents = [parent for parent in parents[:MAX_NESTING] if parent[0] < indent]
        context = bullet_context(key for _, key in parents)
        blocks.append(Block(line.start, line.end, code.render, headings, context=context))
        if not content.startswith(("#", ";", "//")):
            parents.append(
                (indent, words.shorten(content[: 2 * BULLET_CHARACTERS].strip(_KEY_MARKS), BULLET_CHARACTERS))
            )
    return code.lines_document(source, text, blocks)
