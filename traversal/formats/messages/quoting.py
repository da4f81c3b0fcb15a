"""Tells a mail's own words from those that it quotes or forwards, and finds whose those are.

Mail programs introduce a quote in their user's language, so the introductions are told by their shape.
"""

import html
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from traversal.documents import Chunk
from traversal.formats import messages
from traversal.formats.prose import chunk_plain_text
from traversal.formats.prose.html import fragment_chunks
from traversal.formats.source import Source
from traversal.text import words

INTRODUCTION = "its header"
"""The heading of the lines that say who wrote a quote, and when."""
_QUOTE_MARKS = re.compile(r"(?:> ?)*")
_BEFORE_A_LINE = re.compile(r"(?=<(?:br|p|div|tr|hr|/?blockquote)\b)", re.I)
_TAG = re.compile(r"<[^<>]*>")
_QUOTE_TAG = re.compile(r"<(/?)blockquote\b([^<>]*)", re.I)
_FIELD = re.compile(r"\*?[^\W\d][^:：*]{0,24}[:：]\*? ?(.*)")
_RULE = re.compile(r"-{2,}[^-]{0,60}-{2,}|_{5,}")
_TIME = re.compile(r"\d[:.h]\d\d")
_YEAR = re.compile(r"(?:19|20)\d\d|\d[./]\d\d?[./]\d\d")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_MOST_FIELDS, _LONGEST_INTRODUCTION = 8, 300


class _Line(NamedTuple):
    """A line of a mail's text."""

    depth: int
    """How many quotes it is inside."""
    text: str
    """As a reader sees it, without quote marks."""
    written: str
    """With its markup or its line end."""
    opens_paragraph: bool


class _Voice(NamedTuple):
    """Whose a line is."""

    is_quoted: bool
    author: str = ""
    is_introduction: bool = False


def chunks(
    source: Source, text: str, is_html: bool, people: Mapping[str, str], subject: str
) -> tuple[list[Chunk], list[Chunk]]:
    """What the sender wrote, and what is quoted from others, with its author as the speaker if that is known."""
    lines = list(_html_lines(text) if is_html else _plain_lines(text))
    own, quoted, context = list[Chunk](), list[Chunk](), ""
    for voice, run in itertools.groupby(zip(_voices(lines, people, subject), lines, strict=True), lambda one: one[0]):
        written = "".join(line.written for _, line in run)
        found = fragment_chunks(source, written) if is_html else chunk_plain_text(written, None)
        if not voice.is_quoted:
            # An answer may stand between quoted lines, and make sense only with them.
            own += [replace(chunk, context=chunk.context or context) for chunk in found]
        elif voice.is_introduction:
            quoted += [replace(chunk, heading=INTRODUCTION) for chunk in found]
        else:
            quoted += [replace(chunk, speaker=voice.author, heading=voice.author) for chunk in found]
            context = messages.question_context(" ".join(chunk.body for chunk in found[-1:]))
    return own, quoted


def _plain_lines(text: str) -> Iterator[_Line]:
    before = ""
    for line in text.split("\n"):
        marks = _QUOTE_MARKS.findall(line[:200])[0]
        said = words.squeeze(line[len(marks) :])
        yield _Line(marks.count(">"), said, f"{line[len(marks) :]}\n", not before)
        before = said


def _html_lines(page: str) -> Iterator[_Line]:
    """Programs also indent with a `blockquote`, and mark the one that is a quote."""
    are_quotes, blanks = list[bool](), 0
    for piece in _BEFORE_A_LINE.split(page):
        if tag := _QUOTE_TAG.match(piece):
            are_quotes[len(are_quotes) - len(tag[1]) :] = [] if tag[1] else ["cite" in tag[2] or "quote" in tag[2]]
        said = words.squeeze(html.unescape(_TAG.sub("", piece)))
        yield _Line(sum(are_quotes), said, piece, blanks > 1 or piece[:2].lower() == "<p")
        blanks = 0 if said else blanks + 1


def _voices(lines: list[_Line], people: Mapping[str, str], subject: str) -> Iterator[_Voice]:
    """The voice of each line. A blank one has that of the line before it."""
    filled = [line for line in lines if line.text]
    by_depth, voice, position, introduced_to = {0: _Voice(False)}, _Voice(False), 0, 0
    for line in lines:
        if line.text and position >= introduced_to:
            ahead = filled[position : position + _MOST_FIELDS + 2]
            count, author = _header(ahead, people, subject) or _attribution(ahead, people) or (0, "")
            if count:
                introduced_to, depth = position + count, max(one.depth for one in ahead[: count + 1])
                by_depth = {outer: one for outer, one in by_depth.items() if outer < depth} | {
                    depth: _Voice(True, author)
                }
            voice = _Voice(True, author, True) if count else by_depth.get(line.depth, _Voice(True))
        position += bool(line.text)
        yield voice


def _header(lines: Sequence[_Line], people: Mapping[str, str], subject: str) -> tuple[int, str] | None:
    """The length of the copy of a mail's header that some lines open with, and its sender, who is named first."""
    is_ruled, values = bool(_RULE.fullmatch(lines[0].text)), list[str]()
    for line in lines[is_ruled : _MOST_FIELDS + 1]:
        if not (field := _FIELD.fullmatch(line.text)) or (values and (line.opens_paragraph or not field[1])):
            break
        values.append(field[1])
    subjects = [value for value in values if value and subject.endswith(value)]
    others = [
        value for value in values if value not in subjects and (_ADDRESS.search(value) or not _YEAR.search(value))
    ]
    if not others or not any(map(_YEAR.search, values)):
        return None
    # An invitation's "When:" and "Where:" have that shape too.
    has_sender = "<" in others[0] or "[" in others[0] or ("@" not in others[0] and others[0] in people.values())
    is_addressed = any(map(_TIME.search, values)) and has_sender and (len(others) > 1 or "<" in others[0])
    if not (is_addressed or (len(values) > 2 and (subjects or is_ruled))):
        return None
    name = re.split(r"[<\[]", others[0])[0].strip(" \"'*")
    return is_ruled + len(values), _person(others[0], people) if _ADDRESS.fullmatch(name) or not name else name


def _attribution(lines: Sequence[_Line], people: Mapping[str, str]) -> tuple[int, str] | None:
    """The length of a line like "On 3 May 2026, Ada wrote:", which may be wrapped, and whom it names."""
    for count in (1, 2):
        text = " ".join(line.text for line in lines[:count])
        if len(lines) <= count or len(text) > _LONGEST_INTRODUCTION or not text.endswith((":", "：")):
            continue
        is_dated = bool(_YEAR.search(lines[0].text))
        opens_quote = lines[count].depth > lines[0].depth == lines[count - 1].depth
        is_whole = count == 1 or (is_dated and not (lines[1].opens_paragraph or _YEAR.search(lines[1].text)))
        has_its_parts = is_dated and _TIME.search(text) and _ADDRESS.search(text)
        if is_whole and (has_its_parts or (opens_quote and (is_dated or _person(text, people)))):
            return count, _person(text, people)
    return None


def _person(text: str, people: Mapping[str, str]) -> str:
    """The one whom a line names: someone of this mail, or the name before an address."""
    if address := _ADDRESS.search(text):
        before = text[: address.start()].rstrip(" <(\"'").split()
        name = itertools.takewhile(lambda word: word.istitle() and word.isalpha(), reversed(before))
        known = people.get(address[0].lower(), "@")
        return known if "@" not in known else " ".join(reversed(list(name))) or address[0]
    return next((name for name in people.values() if name in text), "")
