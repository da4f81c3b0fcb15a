"""Logseq pages: bullets with properties. A CommonMark parser takes their deeper bullets for code."""

import re
from dataclasses import replace

from traversal.ingest.blocks import Block, Headings, Plain, anchor, lines
from traversal.ingest.formats.front_matter import is_bookkeeping
from traversal.ingest.formats.inline import Inline, code
from traversal.text import words

_BULLET = re.compile(r"([ \t]*)-(?: |$)")
_PROPERTY = re.compile(r"[ \t]*(?:- )?([\w.-]+)::(?: (.*)|$)")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_CODE_OPENS = re.compile(r"(```+)[^`]*$|#\+BEGIN_(QUERY|EXAMPLE|SRC)", re.I)
_ORG_MARK = re.compile(r"#\+(BEGIN|END)_|:(LOGBOOK|END):|CLOCK: \[", re.I)
_TABLE_RULE = re.compile(r"\|[-:| ]+$")
_SIGNS = re.compile(r"^[ \t]*(?:- #{1,6} |(?:- )?#\+BEGIN_|(?:id|collapsed):: )", re.M)


def is_outline(text: str) -> bool:
    """Judged from the page alone, so that reading a file never depends on its neighbours."""
    margin = [line for line in text.split("\n") if line[:1].strip()]
    bullets = sum(bool(_BULLET.match(line) or _PROPERTY.match(line)) for line in margin)
    return bool(margin) and bullets >= len(margin) * (0.5 if _SIGNS.search(text) else 1)


def _level(indent: int) -> int:
    """Depth in the outline counts before the number of `#`: a heading ends where its parent bullet does."""
    return 10 * indent


class Outline:
    def __init__(self, origin: str, text: str, start: int) -> None:
        self.title = ""
        self.aliases: list[str] = []
        self.blocks: list[Block] = []
        self._first_lines: dict[str, str] = {}
        self._inline = Inline(origin, {"tags": True, "blocks": self._first_lines})
        self._headings = Headings()
        self._parents: list[tuple[int, str]] = []
        self._bullet = ""
        self._bullet_block = 0
        self._header: list[str] = []
        self._closer = ""
        for first, last, line in lines(text, start):
            if self._closer:
                self.blocks[-1].end = last
                if self._closer in line.upper():
                    self._closer = ""
            elif line.strip():
                self._line(first, last, line)

    def _line(self, first: int, last: int, line: str) -> None:
        bullet = _BULLET.match(line)
        content = line[bullet.end() if bullet else 0 :].strip()
        heading = _HEADING.match(content)
        if bullet:
            self._enter(len(bullet[1].expandtabs(2)), "" if heading or _PROPERTY.match(line) else content)
        context = " > ".join(text for _, text in self._parents[:-1] if text)
        block = Block(first, last, self._prose, self._headings.path, context=context)
        self._header = self._header if content.startswith("|") else []
        if heading:
            level = _level(self._parents[-1][0] if self._parents else 0) + len(heading[1])
            block = self._headings.enter(first, last, level, self._inline.span(heading[2]))
            self._bullet = block.headings[-1] if block.headings else ""
        elif opens := _CODE_OPENS.match(content):
            self._closer, block.render = opens[1] or "#+END_", code
        elif content.startswith("|"):
            if _TABLE_RULE.match(content):
                return
            block.render = self._inline.row(self._header)
            block.context = " | ".join(self._header) or context
            self._header = self._header or [cell.text for cell in self._inline.cells(content)]
        else:
            if found := _PROPERTY.match(line):
                self._property(found[1].lower(), found[2] or "")
            if not bullet and self.blocks and self.blocks[-1].render == self._prose:
                self.blocks[-1].end = last
                return
        self.blocks.append(block)

    def _enter(self, indent: int, content: str) -> None:
        self._bullet, self._bullet_block = self._inline.span(content).text, len(self.blocks)
        self._headings.leave(_level(indent + 1))
        outer = [parent for parent in self._parents if parent[0] < indent]
        self._parents = [*outer, (indent, words.shorten(self._bullet, 80))]

    def _property(self, key: str, value: str) -> None:
        if key == "id" and self._bullet_block < len(self.blocks):
            owner = self.blocks[self._bullet_block]
            self.blocks[self._bullet_block] = replace(owner, anchors=(*owner.anchors, anchor(f"^{value}")))
            self._first_lines[value.strip()] = self._bullet
        elif key == "title" and len(self._parents) <= 1 and len(self.blocks) <= 1:
            self.title = value.strip()
        elif key == "alias" and len(self._parents) <= 1 and len(self.blocks) <= 1:
            parts = re.findall(r"\[\[(.+?)\]\]|([^,\[\]]+)", value)
            self.aliases += [name for a, b in parts if (name := (a or b).strip())]

    def _prose(self, text: str) -> Plain:
        kept = []
        for line in text.split("\n"):
            if found := _PROPERTY.match(line):
                kept.append("" if is_bookkeeping(found[1]) else f"{found[1]}: {found[2] or ''};")
            elif not _ORG_MARK.match(line.lstrip("- \t")):
                kept.append(line)
        return self._inline.prose("\n".join(kept))
