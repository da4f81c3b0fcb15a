"""Markdown pages: CommonMark, mdBook and Obsidian here, Logseq through `outline`."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

from traversal.documents import Chunk, Document
from traversal.formats import fields, names, tables
from traversal.formats.blocks import (
    BULLET_CHARACTERS,
    Block,
    Headings,
    LineIndex,
    PlainText,
    Render,
    anchor,
    bullet_context,
    split_lines,
)
from traversal.formats.chunking import chunk_blocks
from traversal.formats.prose import html, logseq
from traversal.formats.prose.inline import BLANK, InlineRenderer, blank_comments, render_code, struck_spans
from traversal.formats.source import MAX_NESTING, STRUCK_TEXT, Source
from traversal.text import words
from traversal.text.dates import parse_date

# Without the HTML block rule, the Markdown inside a `<div>` or `<details>` is read like any other.
_parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table").disable(["html_block", "inline"])
# The first bracket of "[^note]: text".
_FOOTNOTE = re.compile(r"^\[(?=\^[^\]\n]+\]:)", re.M)
# The end of "Usage {#how-to}".
_HEADING_ID = re.compile(r"\s*\{#([\w-]+)\}$")
_HTML_TABLE = re.compile(r"\s*<table\b(?s:.*)</table>\s*$", re.I)


def read(source: Source) -> Iterator[Document]:
    """Reads a Markdown file as one document, with the title, aliases and fields that its front matter gives."""
    text = source.text()
    front = fields.parse(source, text)
    visible = blank_comments(text, front.end)
    lines = LineIndex(text)
    for offset in visible.includes:
        source.problems.append((lines.line(offset), "an included file is not read in its place"))

    blocks = [_front_matter_block(source, text, front)] if front.end else []
    aliases = front.values("aliases", "alias")
    if logseq.is_outline(visible.text[front.end :]):
        page = logseq.LogseqPage(source.name, visible.text, front.end)
        blocks += page.blocks
        aliases += page.aliases
        body_title = page.title
    else:
        headings = Headings()
        blocks += commonmark_blocks(source, visible.text, front.end, headings)
        body_title = headings.title
    declared_titles = front.values("title")
    title = declared_titles[0] if declared_titles else body_title
    title = title or names.title_from_stem(source.stem)

    chunks = chunk_blocks(text, blocks, title, hidden=visible.hidden, visible_text=visible.text)
    if front.end and not chunks:
        # A page with properties alone still has a name, so links to it resolve and meet there.
        chunks = [Chunk(text[: front.end].rstrip(), body="", line=1, last_line=lines.line(front.end - 1))]
    days = [parse_date(value, whole=True) for value in front.values("date", "created", "published")]
    document = names.page_document(source, title, chunks, aliases, next(filter(None, days), None))
    document.metadata = front.metadata
    if any(struck_spans(chunk.text, chunk.body) for chunk in chunks):
        source.omissions.add(STRUCK_TEXT)
    source.problems += [(1, cause) for cause in fields.apply(document, front.fields)]
    if visible.comments:
        top_heading_lines = [lines.line(block.start) for block in blocks if block.level == 1]
        source.problems += fields.apply_markers(document, text, visible.comments, top_heading_lines)
    yield document


def _front_matter_block(source: Source, text: str, front: fields.FrontMatter) -> Block:
    """Makes the front matter searchable, since properties such as `born: 1815` hold facts."""
    inline = InlineRenderer(source.name, {})
    end_of_fields = text.rindex("\n", 0, front.end - 1)
    return Block(front.start, end_of_fields, lambda part: inline.prose(fields.without_bookkeeping(part)))


def commonmark_blocks(source: Source, text: str, start: int, headings: Headings) -> Iterator[Block]:
    """The headings, paragraphs, code and table rows of a page, from the offset at which its body starts."""
    env: dict[str, Any] = {}
    # A footnote looks like a link definition, but it holds facts.
    tokens = _parser.parse(_FOOTNOTE.sub("(", text[start:]), env)
    inline = InlineRenderer(source.name, env)
    lines = list(split_lines(text, start))
    lines_before = text.count("\n", 0, start)
    bullets: list[str] = []
    table_header: list[str] = []
    for index, token in enumerate(tokens):
        if token.type == "list_item_close":
            bullets.pop()
        if not token.map:
            continue
        first_line, end_line = token.map
        block = Block(
            start=lines[first_line].start,
            end=lines[min(end_line, len(lines)) - 1].end,
            render=inline.prose,
            headings=headings.path,
            context=bullet_context(bullets),
        )
        if token.level >= MAX_NESTING - 1:
            source.lose(lines_before + first_line + 1, f"nested over {MAX_NESTING} deep; left out")
        if token.type == "list_item_open":
            bullets.append("")
        elif token.type == "heading_open":
            level = int(token.tag.removeprefix("h"))
            yield headings.enter(block.start, block.end, level, _render_heading(inline, tokens[index + 1].content))
        elif token.type == "paragraph_open":
            if bullets and not bullets[-1]:
                bullets[-1] = words.shorten(inline.prose(tokens[index + 1].content).text, BULLET_CHARACTERS)
            if _HTML_TABLE.match(text, block.start, block.end):
                block.render = _html_table_renderer(source, inline, text[block.start : block.end])
            yield block
        elif token.type in ("fence", "code_block"):
            block.render = render_code
            yield block
        elif token.type == "tr_open" and tokens[index - 1].type == "thead_open":
            table_header = [cell.text for cell in inline.cells(text[block.start : block.end])]
            block.render = inline.row_renderer([])
            yield block
        elif token.type == "tr_open":
            block.render = inline.row_renderer(table_header)
            block.context = tables.header_context(table_header)
            # A row that links can land on, as in a glossary, is a small page of its own.
            block.starts_chunk = ' id="' in text[block.start : block.end]
            yield block


def _html_table_renderer(source: Source, inline: InlineRenderer, table: str) -> Render:
    """Authors write a table in HTML when it has merged cells. The pieces of a long one are rendered as prose."""
    whole = inline.prose(table)
    whole.text = "\n".join(chunk.body for chunk in html.fragment_chunks(source, table))
    return lambda part: whole if part == table else inline.prose(part)


def _render_heading(inline: InlineRenderer, written: str) -> PlainText:
    """Renders a heading's text, with a trailing `{#id}` as one more anchor."""
    written = written.replace(BLANK, "")
    heading = inline.span(_HEADING_ID.sub("", written))
    heading.anchors += [anchor(heading_id) for heading_id in _HEADING_ID.findall(written)]
    return heading
