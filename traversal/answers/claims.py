"""An answer's text as claims, and the marks by which they cite: `[p12]` a passage, `[2]` a quote, `[s1]` a sweep."""

import re
from collections.abc import Callable, Iterator, Sequence

from traversal.answers.finding import QuotedClaim
from traversal.text import words
from traversal.text.words import Span

_REFERENCE = r"(?:[psf]?\d{1,12}|p\d{1,12} ?[-–] ?p?\d{1,12})"
_MARK = rf"\[{_REFERENCE}(?:[,;] ?{_REFERENCE})*\](?!\()|\(p\d{{1,12}}(?:, ?p\d{{1,12}})*\)"
_MARKS = re.compile(rf"[ \t]?(?:{_MARK})(?:,? ?(?:{_MARK}))*")
_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]+`", re.S | re.M)
_ABBREVIATED = re.compile(r"(?<=[A-Za-z]{3})\.(?= \d+(?:st|nd|rd|th)?\b(?![.)] ))")
"""A full stop before a number, as in "Sept. 22", seldom ends a sentence."""
_ITEM = re.compile(r"[ \t>]*(?:[-*+•]|\(?\d{1,4}[.)]) +")
_TABLE_RULE = re.compile(r"[ \t|:-]*-{3}[ \t|:-]*")


def references(marks: str) -> list[str]:
    """What some marks name, such as `p12`, `2` and `s1`. A range is kept as `p12-p14`."""
    return [re.sub(r" ?[-–] ?p?", "-p", one) for one in re.findall(r"p\d+ ?[-–] ?p?\d+|[psf]?\d+", marks)]


def parse(answer: str, is_reference: Callable[[str], bool]) -> list[QuotedClaim]:
    """Cuts an answer into claims. Brackets in code, and those that name nothing that can be cited, are plain text."""
    masked = _CODE.sub(lambda code: "x" * len(code[0]), answer)
    masked = _ABBREVIATED.sub("x", masked)
    marks = [mark for mark in _MARKS.finditer(masked) if all(map(is_reference, references(mark[0])))]
    for mark in marks:
        # As closing brackets, marks stay with the sentence before them, also after its full stop.
        masked = masked[: mark.start()] + "]" * len(mark[0]) + masked[mark.end() :]
    claims: list[QuotedClaim] = []
    lines = list(re.finditer(r".*\S.*", masked))
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if not _TABLE_RULE.fullmatch(line[0]):
            is_header = bool(following and "|" in following[0] and _TABLE_RULE.fullmatch(following[0]))
            claims += _of_line(answer, line, marks, is_header)
    return claims


def _of_line(
    answer: str, line: re.Match[str], marks: Sequence[re.Match[str]], is_header: bool
) -> Iterator[QuotedClaim]:
    bullet = _ITEM.match(line[0])
    start, is_row = line.start() + (bullet.end() if bullet else 0), line[0].lstrip().startswith("|")
    rest = line.string[start : line.end()]
    spans = [Span(0, len(rest))] if is_row else list(words.sentences(rest))
    in_line = [mark for mark in marks if start <= mark.start() < line.end()]
    is_heading = is_header or (
        not in_line
        and bool(re.fullmatch(r"\s*(#.*|\*\*[^*]{1,60}\*\*)\s*", line[0]))
        and line.end() < len(answer.rstrip())
    )
    for number, (first, last) in enumerate(spans):
        own = [mark for mark in in_line if start + first <= mark.start() < start + last]
        nearest = own or [mark for mark in in_line if mark.start() >= start + last][:1] or in_line[-1:]
        text = answer[start + first : start + last]
        for mark in reversed(own):
            text = text[: mark.start() - start - first] + text[mark.end() - start - first :]
        yield QuotedClaim(
            text=text.strip(),
            references=tuple(dict.fromkeys(one for mark in nearest for one in references(mark[0]))),
            marks=tuple(Span(*mark.span()) for mark in own),
            is_item=not number and bool(bullet or is_row) and not is_header,
            is_heading=is_heading or (not own and text.rstrip("*_ ").endswith(":")),
        )


def listed(text: str) -> list[str]:
    """The things that one sentence lists, as in "Ana, Bo and Cy"; none if it is no list."""
    parts = [part for part in re.split(r",? (?:and|or) |[,;] ", text.rpartition(": ")[2]) if part.strip()]
    return parts if len(parts) > 1 and all(len(part.split()) <= 5 for part in parts[1:-1]) else []
