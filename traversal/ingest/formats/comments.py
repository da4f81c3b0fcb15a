"""Finds what a Markdown page hides from its readers, without taking code samples for it."""

import re
from dataclasses import dataclass, field

from traversal.ingest.formats.inline import BLANK

_OPENING = re.compile(
    r"^[ \t>]*(?:[-*+] )?(?P<fence>```+(?=[^`\n]*$)|~~~+)|(?P<span>(`+)[^`\n]+\3)|(?P<comment><!--|%%)"
    r"|(?P<include>\{\{#(?:rustdoc_)?include [^{}\n]*\}\})",
    re.M,
)
_OBSIDIAN_OPENING = re.compile(r"(?<![\w%])%%(?!%)")


@dataclass
class Visible:
    text: str
    """As long as the page, with comments blanked."""
    hidden: list[tuple[int, int]] = field(default_factory=list)
    """Comments that end a passage. One within a line of text only leaves the searchable form."""
    comments: list[tuple[int, int]] = field(default_factory=list)
    includes: list[int] = field(default_factory=list)


def visible(text: str, start: int) -> Visible:
    found = Visible("")
    parts, done, at = [], 0, start
    unclosed: set[str] = set()
    while match := _OPENING.search(text, at):
        at = match.end()
        if fence := match["fence"]:
            closing = re.compile(rf"^[ \t>]*{fence}{fence[0]}*[ \t]*$", re.M).search(text, at)
            end = closing.end() if closing else len(text)
            found.includes += [m.start() for m in re.compile(r"\{\{#\w*include ").finditer(text, at, end)]
            at = end
        elif match["include"]:
            found.includes.append(match.start())
        elif (mark := match["comment"]) and mark not in unclosed:
            if mark == "%%" and not _OBSIDIAN_OPENING.match(text, match.start()):
                continue
            closer = "-->" if mark == "<!--" else mark
            if (end := text.find(closer, at)) < 0:
                unclosed.add(mark)
                continue
            at = end + len(closer)
            parts += [text[done : match.start()], _blank(text, match.start(), at, found)]
            done = at
            found.comments.append((match.start(), at))
    found.text = "".join(parts) + text[done:]
    return found


def _blank(text: str, start: int, end: int, found: Visible) -> str:
    before = text[max(0, start - 200) : start].rpartition("\n")[2].strip("> \t")
    after = text[end : end + 200].partition("\n")[0].strip()
    lines = text[start:end].split("\n")
    if not (before and after) or len(lines) > 1:
        found.hidden.append((start, end))
    blanked = [" " * len(line) for line in lines]
    if after:
        blanked[-1] = BLANK * len(lines[-1])
    return "\n".join(blanked)
