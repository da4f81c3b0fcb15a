"""Finds what a Markdown page hides from its readers, without taking code samples for it."""

import re
from dataclasses import dataclass, field

from traversal.ingest.formats.inline import BLANK
from traversal.text.words import Span

_OPENING = re.compile(
    r"^[ \t>]*(?:[-*+] )?(?P<fence>```++(?=[^`\n]*$)|~~~+)"  # ```python, also in a quote or after a bullet
    r"|(?P<span>(?<!`)(`++)[^`\n]+\3)"  # `code`, matched only so that a comment mark inside it is passed over
    r"|(?P<comment><!--|%%)"  # the start of an HTML or an Obsidian comment
    r"|(?P<include>\{\{#(?:rustdoc_)?include [^{}\n]*\}\})",  # mdBook's {{#include file.rs}}
    re.M,
)
_INCLUDE_IN_CODE = re.compile(r"\{\{#\w*include ")
# "%% note", but not "100%%" or "%%%"
_OBSIDIAN_OPENING = re.compile(r"(?<![\w%])%%(?!%)")
_INDENTED_CODE = re.compile(r"(?: {4}|\t)\s*+(?![-*+] |\d+[.)] )")
_CLOSERS = {"<!--": "-->", "%%": "%%"}
_SAME_LINE_WINDOW = 200
"""How many characters on each side of a comment are searched for other text on its line."""


@dataclass
class VisiblePage:
    """A page as its readers see it, and where the parts are that they do not see."""

    text: str = ""
    """As long as the page, with comments blanked."""
    comments: list[Span] = field(default_factory=list)
    hidden: list[Span] = field(default_factory=list)
    """The comments that end a chunk. One within a line of text only leaves the searchable form."""
    includes: list[int] = field(default_factory=list)
    """The offsets of directives that pull in another file."""


def blank_comments(text: str, start: int) -> VisiblePage:
    """Blanks the comments of a page from an offset on, keeping every offset and line number as it was."""
    page = VisiblePage()
    # A mark with no closer has none later either. Remembering that keeps the search linear.
    unclosed: set[str] = set()
    position = start
    while match := _OPENING.search(text, position):
        position = match.end()
        mark = match["comment"]
        if match["fence"]:
            end = _fence_end(text, match["fence"], position)
            page.includes += [include.start() for include in _INCLUDE_IN_CODE.finditer(text, position, end)]
            position = end
        elif match["include"]:
            page.includes.append(match.start())
        elif mark and mark not in unclosed:
            if mark == "%%" and (not _OBSIDIAN_OPENING.match(text, match.start()) or _is_indented_code(text, position)):
                continue
            closer_start = text.find(_CLOSERS[mark], position)
            if closer_start < 0:
                unclosed.add(mark)
                continue
            position = closer_start + len(_CLOSERS[mark])
            page.comments.append(Span(match.start(), position))
    page.hidden = [span for span in page.comments if not _is_within_a_line(text, *span)]
    page.text = _blanked(text, page.comments)
    return page


def _fence_end(text: str, fence: str, start: int) -> int:
    """Where a code block ends: after a fence at least as long as its opening one, or else with the page."""
    closing = re.compile(rf"^[ \t>]*{fence}{fence[0]}*[ \t]*$", re.M).search(text, start)
    return closing.end() if closing else len(text)


def _is_indented_code(text: str, offset: int) -> bool:
    """Whether an offset lies in a line that is indented like code, and is no item of a list."""
    _, line_feed, line = text[max(0, offset - _SAME_LINE_WINDOW) : offset].rpartition("\n")
    return bool((line_feed or offset <= _SAME_LINE_WINDOW) and _INDENTED_CODE.match(line))


def _is_within_a_line(text: str, start: int, end: int) -> bool:
    """Whether a comment is on one line, with text on both sides of it."""
    return "\n" not in text[start:end] and _has_text_before(text, start) and _has_text_after(text, end)


def _has_text_before(text: str, offset: int) -> bool:
    line_start = text[max(0, offset - _SAME_LINE_WINDOW) : offset].rpartition("\n")[2]
    return bool(line_start.strip("> \t"))


def _has_text_after(text: str, offset: int) -> bool:
    line_end = text[offset : offset + _SAME_LINE_WINDOW].partition("\n")[0]
    return bool(line_end.strip())


def _blanked(text: str, comments: list[Span]) -> str:
    parts = []
    copied_to = 0
    for start, end in comments:
        lines = [" " * len(line) for line in text[start:end].split("\n")]
        if _has_text_after(text, end):
            lines[-1] = BLANK * len(lines[-1])
        parts += [text[copied_to:start], "\n".join(lines)]
        copied_to = end
    return "".join(parts) + text[copied_to:]
