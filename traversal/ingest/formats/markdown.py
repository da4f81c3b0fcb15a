"""Markdown pages: CommonMark, mdBook and Obsidian here, Logseq through `outline`."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from traversal.documents import Chunk, Document
from traversal.ingest import fields, names
from traversal.ingest.blocks import Block, Headings, anchor, cut, lines
from traversal.ingest.formats import comments, front_matter, outline
from traversal.ingest.formats.inline import BLANK, Inline, code
from traversal.ingest.source import MAX_NESTING, Source
from traversal.text import words

# Without the HTML block rule, the Markdown inside a `<div>` or `<details>` is read like any other.
_parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table").disable(["html_block", "inline"])
_FOOTNOTE = re.compile(r"^\[(?=\^[^\]\n]+\]:)", re.M)
_HEADING_ID = re.compile(r"\s*\{#([\w-]+)\}$")


def read(source: Source) -> Iterator[Document]:
    text = source.text()
    front = front_matter.split(source, text)
    visible = comments.visible(text, front.end)
    for offset in visible.includes:
        source.problems.append((text.count("\n", 0, offset) + 1, "an included file is not read in its place"))
    blocks = []
    if front.end:
        inline = Inline(source.name, {})
        end = text.rindex("\n", 0, front.end - 1)
        blocks.append(Block(front.start, end, lambda part: inline.prose(front_matter.content(part))))
    aliases = front.values("aliases", "alias")
    if outline.is_outline(visible.text[front.end :]):
        page = outline.Outline(source.name, visible.text, front.end)
        blocks += page.blocks
        title, aliases = page.title, aliases + page.aliases
    else:
        headings = Headings()
        blocks += _blocks(source, visible.text, front.end, headings)
        title = headings.title
    title = next(iter(front.values("title")), title) or names.decoded(source.stem)
    chunks = cut(text, blocks, title, hidden=visible.hidden, shown=visible.text)
    if front.end and not chunks:
        # A page with properties alone still has a name, so links to it resolve and meet there.
        last = text.count("\n", 0, front.end - 1) + 1
        chunks = [Chunk(text[: front.end].rstrip(), "", line=1, last_line=last)]
    document = names.page(source, title, chunks, aliases)
    source.problems += [(1, cause) for cause in fields.apply(document, front.fields)]
    tops = [text.count("\n", 0, block.start) + 1 for block in blocks if block.level == 1 and visible.comments]
    source.problems += fields.apply_markers(document, text, visible.comments, tops)
    yield document


def _blocks(source: Source, text: str, start: int, headings: Headings) -> Iterator[Block]:
    env: dict[str, Any] = {}
    # A footnote looks like a link definition, but it holds facts.
    tokens = _parser.parse(_FOOTNOTE.sub("(", text[start:]), env)
    inline = Inline(source.name, env)
    spans = list(lines(text, start))
    bullets: list[str] = []
    header: list[str] = []
    for index, token in enumerate(tokens):
        if token.type == "list_item_close":
            bullets.pop()
        if not token.map:
            continue
        first, last = spans[token.map[0]][0], spans[min(token.map[1], len(spans)) - 1][1]
        block = Block(first, last, inline.prose, headings.path, context=" > ".join(filter(None, bullets)))
        if token.level >= MAX_NESTING - 1:
            source.problems.append((text.count("\n", 0, first) + 1, f"nested over {MAX_NESTING} deep; left out"))
        if token.type == "list_item_open":
            bullets.append("")
        elif token.type == "heading_open":
            written = tokens[index + 1].content.replace(BLANK, "")
            heading = inline.span(_HEADING_ID.sub("", written))
            heading.anchors += map(anchor, _HEADING_ID.findall(written))
            yield headings.enter(first, last, int(token.tag[1]), heading)
        elif token.type == "paragraph_open":
            if bullets and not bullets[-1]:
                bullets[-1] = words.shorten(inline.prose(tokens[index + 1].content).text, 80)
            yield block
        elif token.type in ("fence", "code_block"):
            block.render = code
            yield block
        elif token.type == "tr_open":
            if tokens[index - 1].type == "thead_open":
                header = [cell.text for cell in inline.cells(text[first:last])]
                block.render = inline.row([])
            else:
                block.render, block.context = inline.row(header), " | ".join(filter(None, header))
                # A row that links can land on, as in a glossary, is a small page of its own.
                block.opens = ' id="' in text[first:last]
            yield block
