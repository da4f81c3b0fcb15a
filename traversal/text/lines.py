"""A text as the lines that people count, the outline that its bullets make, and the addresses of its links."""

import itertools
import re

from traversal.text import words
from traversal.text.words import Span

_LINE = re.compile(r"\S(?:.*\S)?")
_OPENER = re.compile(r"(?:[-*+•]|\d{1,4}[.)]|#+) |\||```|~~~")
"""Of a list item, a heading, a table's row or a block of code."""
ADDRESS = re.compile(r"(?<=\])\((?:(?:[a-z]+:|[./#])(?:[^\s()]|\([^\s()]*\))*(?: \"[^\"\n]*\")?|\{[%{][^()\n]*)\)")
"""What follows the words of a Markdown link. A site generator's tag may stand for the address."""


def lines(text: str, body: str) -> list[Span]:
    """Each line, list item, paragraph or table row of a passage. What was only wrapped counts as one.

    A reader gives the passage's `body` a line for each of its blocks, so if that has as many, nothing is wrapped.
    """
    written = [Span(*line.span()) for line in _LINE.finditer(text)]
    if len(written) <= body.count("\n") + 1:
        return written
    blocks: list[list[Span]] = []
    is_code = False
    for line in written:
        if blocks and not is_code and _follows_on(text, blocks[-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
        is_code ^= text.startswith(("```", "~~~"), line.start)
    found = []
    for block in blocks:
        is_wrapped = len(block) > 1 and _is_wrapped([line.of(text) for line in block])
        found += [Span(block[0].start, block[-1].end)] if is_wrapped else block
    return found


def _follows_on(text: str, block: list[Span], line: Span) -> bool:
    is_after_gap = text.count("\n", block[-1].end, line.start) > 1
    return not (is_after_gap or _OPENER.match(text, line.start) or text[block[0].start] in "#|`~")


def _is_wrapped(block: list[str]) -> bool:
    """Whether its lines break off in the middle of sentences, unlike those of a log or a chat."""
    if words.are_jotted(block):
        return False
    pairs = itertools.pairwise(block)
    return any(below[0].islower() or (above[-1].isalpha() and block[-1][-1] in ".!?") for above, below in pairs)


def _indent(text: str, line: Span) -> int:
    return len(text[text.rfind("\n", 0, line.start) + 1 : line.start].expandtabs(4))


def parents(text: str, all_lines: list[Span], line: Span) -> list[Span]:
    """What a line stands under, the outermost first: its parent bullets, and what leads into its list or table."""
    found: list[Span] = []
    depth, is_listed = _indent(text, line), bool(_OPENER.match(text, line.start))
    above = [other for other in all_lines if other.start < line.start and text[other.start] != "#"]
    if text[line.start] == "|":
        return list(itertools.takewhile(lambda row: text[row.start] == "|", reversed(above)))[-1:]
    for other in reversed(above):
        is_prose = not _OPENER.match(text, other.start) and not _indent(text, other)
        if _indent(text, other) < depth or (is_prose and is_listed):
            found.insert(0, other)
            depth = _indent(text, other)
        if is_prose:
            break
    return found


def whole(text: str, all_lines: list[Span], line: Span) -> Span:
    """The outermost bullet that a line is a part of, with all that stands under it. A heading takes in the text."""
    if text[line.start] == "#":
        return Span(line.start, len(text))
    bullets = [parent for parent in parents(text, all_lines, line) if _OPENER.match(text, parent.start)]
    top = bullets[0] if bullets and text[line.start] != "|" else line
    below = (other for other in all_lines if other.start > top.start)
    children = list(itertools.takewhile(lambda other: _indent(text, other) > _indent(text, top), below))
    return Span(top.start, [line, *children][-1].end)


def without_addresses(text: str) -> str:
    """A text with only the words of its links, in their brackets. Addresses take many tokens and seldom answer."""
    return ADDRESS.sub("", text) if "](" in text else text
