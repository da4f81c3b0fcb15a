"""Logseq pages: bullets with properties. A CommonMark parser takes their deeper bullets for code."""

import re
from typing import NamedTuple

from traversal.formats.blocks import (
    BULLET_CHARACTERS,
    Block,
    Headings,
    Line,
    PlainText,
    Render,
    anchor,
    bullet_context,
    split_lines,
)
from traversal.formats.fields import is_bookkeeping
from traversal.formats.prose.inline import InlineRenderer, render_code
from traversal.text import words

_BULLET = re.compile(r"(?P<indent>[ \t]*)-(?: |$)")
# "alias:: Big Apple", with or without a bullet
_PROPERTY = re.compile(r"[ \t]*(?:- )?(?P<key>[\w.-]+)::(?: (?P<value>.*)|$)")
_HEADING = re.compile(r"(?P<hashes>#{1,6}) +(?P<text>.*)")
# "```python" or "#+BEGIN_QUERY"
_CODE_OPENING = re.compile(r"(?P<fence>```+)[^`]*$|#\+BEGIN_(?:QUERY|EXAMPLE|SRC)", re.I)
# Org-mode lines that hold no content: "#+BEGIN_NOTE", ":LOGBOOK:", "CLOCK: [2024-03-02 ...]"
_ORG_MARK = re.compile(r"#\+(BEGIN|END)_|:(LOGBOOK|END):|CLOCK: \[", re.I)
# "|---|:-:|"
_TABLE_RULE = re.compile(r"\|[-:| ]+$")
# What Logseq writes and ordinary Markdown does not: "- ## Heading", "#+BEGIN_", "id:: " and "collapsed:: "
_LOGSEQ_SIGNS = re.compile(r"^[ \t]*(?:- #{1,6} |(?:- )?#\+BEGIN_|(?:id|collapsed):: )", re.M)
# One name of "[[Smith, Ada]], Ada"
_ALIAS = re.compile(r"\[\[(?P<linked>.+?)\]\]|(?P<bare>[^,\[\]]+)")
_LEVELS_PER_INDENT = 10
"""More than the six levels of `#`, so that depth counts first: a heading ends where its parent bullet does."""


def is_outline(text: str) -> bool:
    """Whether a Markdown page is a Logseq outline.

    This is judged from the page alone, so that reading a file never depends on its neighbours.
    """
    unindented = [line for line in text.split("\n") if line[:1].strip()]
    if not unindented:
        return False
    outline_lines = [line for line in unindented if _BULLET.match(line) or _PROPERTY.match(line)]
    required_share = 0.5 if _LOGSEQ_SIGNS.search(text) else 1
    return len(outline_lines) >= len(unindented) * required_share


class _Bullet(NamedTuple):
    """An open bullet: its indent in columns, and the text that it lends as context to the bullets under it."""

    indent: int
    text: str


class LogseqPage:
    """A Logseq page, parsed line by line into its `blocks`, `title` and `aliases` when it is constructed."""

    def __init__(self, origin: str, text: str, start: int) -> None:
        self.title = ""
        self.aliases: list[str] = []
        self.blocks: list[Block] = []
        self._texts_by_id: dict[str, str] = {}
        """The first line of each bullet that has an id. It stands in for references to that id."""
        self._inline = InlineRenderer(origin, {"tags": True, "blocks": self._texts_by_id})
        self._headings = Headings()
        self._open_bullets: list[_Bullet] = []
        """The current bullet, after those above it."""
        self._bullet_text = ""
        self._bullet_index = 0
        """Where the current bullet's first block is in `blocks`."""
        self._table_header: list[str] = []
        self._code_closer = ""
        """What will end the open code block; empty outside one."""
        for line in split_lines(text, start):
            if self._code_closer:
                self._continue_code(line)
            elif line.text.strip():
                self._read_line(line)

    def _continue_code(self, line: Line) -> None:
        self.blocks[-1].end = line.end
        if self._code_closer in line.text.upper():
            self._code_closer = ""

    def _read_line(self, line: Line) -> None:
        """Starts a block with a line outside code, or adds the line to the prose before it."""
        bullet = _BULLET.match(line.text)
        content = line.text[bullet.end() :].strip() if bullet else line.text.strip()
        heading = _HEADING.match(content)
        written_property = _PROPERTY.match(line.text)
        if bullet:
            indent = len(bullet["indent"].expandtabs(2))
            self._enter_bullet(indent, "" if heading or written_property else content)
        is_table_row = content.startswith("|")
        if not is_table_row:
            self._table_header = []

        if heading:
            self._add_heading(line, heading)
        elif code := _CODE_OPENING.match(content):
            self._code_closer = code["fence"] or "#+END_"
            self._add_block(line, render_code)
        elif is_table_row:
            self._add_table_row(line, content)
        else:
            if written_property:
                self._read_property(written_property["key"].lower(), written_property["value"] or "")
            if not bullet and self.blocks and self.blocks[-1].render == self._render_prose:
                self.blocks[-1].end = line.end
            else:
                self._add_block(line, self._render_prose)

    def _enter_bullet(self, indent: int, content: str) -> None:
        """Opens a bullet, which closes the bullets at its depth or deeper and the headings under them."""
        self._bullet_text = self._inline.span(content).text
        self._bullet_index = len(self.blocks)
        self._headings.leave((indent + 1) * _LEVELS_PER_INDENT)
        parents = [bullet for bullet in self._open_bullets if bullet.indent < indent]
        self._open_bullets = [*parents, _Bullet(indent, words.shorten(self._bullet_text, BULLET_CHARACTERS))]

    def _add_block(self, line: Line, render: Render, context: str = "") -> None:
        """Starts a block at a line. Unless it is given another context, it has its parent bullets."""
        context = context or bullet_context(bullet.text for bullet in self._open_bullets[:-1])
        self.blocks.append(Block(line.start, line.end, render, self._headings.path, context=context))

    def _add_heading(self, line: Line, heading: re.Match[str]) -> None:
        indent = self._open_bullets[-1].indent if self._open_bullets else 0
        level = indent * _LEVELS_PER_INDENT + len(heading["hashes"])
        block = self._headings.enter(line.start, line.end, level, self._inline.span(heading["text"]))
        self._bullet_text = block.headings[-1] if block.headings else ""
        self.blocks.append(block)

    def _add_table_row(self, line: Line, content: str) -> None:
        if _TABLE_RULE.match(content):
            return
        self._add_block(line, self._inline.row_renderer(self._table_header), context=" | ".join(self._table_header))
        if not self._table_header:
            self._table_header = [cell.text for cell in self._inline.cells(content)]

    def _read_property(self, key: str, value: str) -> None:
        """Takes note of a bullet's `id::`, and of a `title::` or `alias::` at the top of the page."""
        at_top_of_page = len(self._open_bullets) <= 1 and len(self.blocks) <= 1
        if key == "id" and self._bullet_index < len(self.blocks):
            self.blocks[self._bullet_index].anchors += (anchor(f"^{value}"),)
            self._texts_by_id[value.strip()] = self._bullet_text
        elif key == "title" and at_top_of_page:
            self.title = value.strip()
        elif key == "alias" and at_top_of_page:
            for match in _ALIAS.finditer(value):
                alias = (match["linked"] or match["bare"]).strip()
                if alias:
                    self.aliases.append(alias)

    def _render_prose(self, text: str) -> PlainText:
        """Renders a bullet's lines, with its properties as "key: value;" and without bookkeeping."""
        kept = []
        for line in text.split("\n"):
            if match := _PROPERTY.match(line):
                key, value = match["key"], match["value"] or ""
                kept.append("" if is_bookkeeping(key) else f"{key}: {value};")
            elif not _ORG_MARK.match(line.lstrip("- \t")):
                kept.append(line)
        return self._inline.prose("\n".join(kept))
