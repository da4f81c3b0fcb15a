"""Markdown within a block: its plain text and links, and what a page hides from its reader."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from traversal.documents import Link
from traversal.formats import blocks, names
from traversal.formats.blocks import PlainText, Render, anchor
from traversal.formats.tables import label_cells
from traversal.text import words
from traversal.text.words import Span

BLANK = "\x02"
"""Stands for a comment's characters on a line that also has text. Spaces there would start a code block."""

_INLINE_TAG_NAMES = """a abbr b big br center cite code del em font i img ins kbd mark picture pre s samp small source
span strike strong sub sup tt u var video"""
_HTML_TAGS = {*block_names, *_INLINE_TAG_NAMES.split()}
"""Anything else in angle brackets, such as the `<T>` of `Vec<T>`, is kept as text."""
_TAG = re.compile(r"</?([a-z][a-z0-9]*)[\s/>]")
_ATTRIBUTE = re.compile(r"""\b(id|name|href|alt)\s*=\s*["']([^"']*)["']""")

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_BRACKETED = r"[^\[\]\n]{1,400}"
_WIKI_LINK = re.compile(
    rf"[!#]?\[\[(?P<inside>{_BRACKETED})\]\]"  # [[Page]], ![[Page|label]], #[[Page]]
    rf"|\[(?P<label>{_BRACKETED})\]\(\[\[(?P<page>{_BRACKETED})\]\]\)"  # [label]([[Page]])
)
_BLOCK_REFERENCE = re.compile(
    rf"\[(?P<label>{_BRACKETED})\]\(\(\((?P<labelled_id>{_UUID})\)\)\)"  # [label](((uuid)))
    rf"|\(\((?P<id>{_UUID})\)\)"  # ((uuid))
)
_HASH_TAG = re.compile(r"#([^\W\d_][\w/-]*)")
_LINE_MARKS = re.compile(
    r"^(?:[ \t]*>)*[ \t]*"  # quote marks
    r"(?:(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$))?"  # a bullet or an item's number
    r"(?:\[!(?P<callout>\w+)\][-+]?)?",  # [!warning]
    re.M,
)
_EXTENSION_MARKUP = re.compile(
    r"\{\{\{?\s*embed\s+(?P<embedded>[^{}]*?)\}\}\}?"  # {{embed [[Page]]}}
    r"|\{\{#[^{}]*\}\}"  # {{#include file.rs}}
    r"|\{:[^{}]*\}"  # {:height 200}
    r"|==(?P<highlighted>\S[^=\n]*)=="  # ==text==
)
# " ^my-id" at the end of a line
_BLOCK_ID = re.compile(r"(?:^|\s)(\^[A-Za-z0-9-]+)[ \t]*$", re.M)
_CODE_MARKUP = re.compile(
    r"^[ \t>]*(?:[-*+] )?(?:```+|~~~+|#\+(?:BEGIN|END)_)[^`\n]*$"  # a whole line like ```python or #+BEGIN_SRC
    r"|^(?:[ \t]*>)+",  # quote marks
    re.M | re.I,
)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
# "~~old~~", "<del>old</del>", or Org's "+old+"
_STRUCK = re.compile(
    r"~~[^~]{1,2000}~~|<(?:del|s|strike)\b[^<>]*>[^<]{1,2000}(?:</\w+>)?|(?<!\S)\+[^\s+][^+\n]{0,300}\+"
)
_OPENING_CHARACTERS = 4
_STRIKE_TAG = re.compile(r"<(/?)(?:del|s|strike)[\s>]", re.I)
_SUPERSCRIPT = re.compile(r"<sup\b[^<>]*>(?P<raised>[^<>]{1,40})</sup>", re.I)
# A run of characters none of which can start inline markup.
_ORDINARY_TEXT = re.compile(r"[^\n!#&(*<\[\\\]_`~]+")

_parser = MarkdownIt("commonmark").enable("strikethrough")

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


class _WikiLink(NamedTuple):
    """A link in Obsidian's or Logseq's syntax, and the offset at which it ends."""

    target: str
    label: str
    end: int


def _match_wiki_link(state: StateInline) -> _WikiLink | None:
    """The wiki link, block reference or hash tag at the parser's position, if there is one."""
    text, start, limit = state.src, state.pos, state.posMax
    if match := _WIKI_LINK.match(text, start, limit):
        inside = match["inside"] or f"{match['page']}|{match['label']}"
        target, _, label = inside.replace("\\|", "|").partition("|")
        return _WikiLink(target, label or target.replace("#", " "), match.end())
    if match := _BLOCK_REFERENCE.match(text, start, limit):
        block_id = match["labelled_id"] or match["id"]
        label = match["label"] or state.env.get("blocks", {}).get(block_id, "")
        return _WikiLink(f"#^{block_id}", label, match.end())
    starts_a_word = start == 0 or text[start - 1].isspace()
    if state.env.get("tags") and starts_a_word and (match := _HASH_TAG.match(text, start, limit)):
        return _WikiLink(match[1], match[1], match.end())
    return None


def _wiki_rule(state: StateInline, silent: bool) -> bool:
    """The markdown-it rule that turns what `_match_wiki_link` finds into a `wiki` token."""
    # While it looks for the end of a link's label, markdown-it takes any `[` that starts a token for a nested link.
    if silent or state.src[state.pos] not in "[!#(":
        return False
    link = _match_wiki_link(state)
    if link is None:
        return False
    token = state.push("wiki", "", 0)
    token.content = link.label.strip()
    token.meta = {"target": link.target}
    state.pos = link.end
    return True


def _text_rule(state: StateInline, silent: bool) -> bool:
    """Replaces markdown-it's rule for ordinary text with one that also stops at the `(` of a block reference."""
    match = _ORDINARY_TEXT.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True


_parser.inline.ruler.at("text", _text_rule)
_parser.inline.ruler.before("link", "wiki", _wiki_rule)


def render_code(text: str) -> PlainText:
    """Renders a code block as its code alone, without fences or quote marks."""
    return PlainText(words.squeeze(_CODE_MARKUP.sub("", text).replace(BLANK, "")))


def struck_spans(text: str, body: str) -> list[Span]:
    """Where a chunk's verbatim text is struck out. In code the same marks strike nothing, and so reach its body."""
    matches = list(_STRUCK.finditer(text))
    kept = words.squeeze(body) if matches else ""
    return [Span(*match.span()) for match in matches if words.squeeze(match[0])[:_OPENING_CHARACTERS] not in kept]


def _superscript(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - blocks.CONTEXT) : match.start()]
    is_link = "](" in match["raised"] or "[[" in match["raised"]
    return f" {match['raised']}" if is_link else blocks.written(before, match["raised"])


def _without_struck(tokens: Iterable[Token]) -> Iterator[Token]:
    """Leaves out what stands between the marks of a strike. A mark that is never closed strikes nothing."""
    struck: list[Token] = []
    for token in tokens:
        tag = _STRIKE_TAG.match(token.content) if token.type == "html_inline" else None
        if token.type == "s_close" or (tag and tag[1]):
            struck = []
        elif struck or tag or token.type == "s_open":
            struck.append(token)
        else:
            yield token
    yield from struck


def _callout_label(marks: re.Match[str]) -> str:
    return f"{marks['callout']}:" if marks["callout"] else ""


def _wrapped_text(markup: re.Match[str]) -> str:
    return markup["embedded"] or markup["highlighted"] or ""


def _is_html_tag(text: str) -> bool:
    tag = _TAG.match(text)
    return tag is not None and tag[1] in _HTML_TAGS


class InlineRenderer:
    """Turns the Markdown of the file `origin` into plain text, links and anchors, a block at a time.

    `env` is markdown-it's environment. It holds the whole file's link definitions, so that any piece of the file can
    resolve them. For Logseq, its `tags` makes a link of `#tag`, and its `blocks` gives the text of each block id.
    """

    def __init__(self, origin: str, env: Mapping[str, Any]) -> None:
        self._origin = origin
        self._env = dict(env)

    def prose(self, text: str) -> PlainText:
        """Renders whole lines, which may start with quote marks or bullets and end with a block id."""
        text = _LINE_MARKS.sub(_callout_label, text.replace(BLANK, ""))
        plain = self.span(_BLOCK_ID.sub("", text))
        plain.anchors += [anchor(block_id) for block_id in _BLOCK_ID.findall(text)]
        return plain

    def cells(self, row: str) -> list[PlainText]:
        """Renders each cell of a table's row."""
        row = row.replace(BLANK, "").strip().lstrip("> ").removeprefix("- ")
        row = row.removeprefix("|").removesuffix("|")
        return [self.span(cell.replace("\\|", "|")) for cell in _CELL_BORDER.split(row)]

    def row_renderer(self, header: list[str]) -> Render:
        """Makes the function that renders a table's rows, with each cell labelled from this header."""

        def render(text: str) -> PlainText:
            cells = self.cells(text)
            row = PlainText(label_cells(header, [cell.text for cell in cells]))
            for cell in cells:
                row.links += cell.links
                row.anchors += cell.anchors
            return row

        return render

    def span(self, text: str) -> PlainText:
        """Renders text that has only inline markup, such as a heading's or a cell's."""
        parts: list[str] = []
        links: list[Link | None] = []
        anchors: list[str] = []
        address, label_start = "", 0
        text = _SUPERSCRIPT.sub(_superscript, _EXTENSION_MARKUP.sub(_wrapped_text, text))
        if _ORDINARY_TEXT.fullmatch(text):
            return PlainText(words.squeeze(text))
        [line] = _parser.parseInline(text, self._env)
        for token in _without_struck(line.children or ()):
            if token.type == "link_open":
                address, label_start = str(token.attrs["href"]), len(parts)
            elif token.type == "link_close":
                links.append(names.address_link(self._origin, address, "".join(parts[label_start:])))
            elif token.type == "wiki":
                link = names.wiki_link(self._origin, token.meta["target"], token.content)
                if link:
                    links.append(link)
                    parts.append(token.content)
            elif token.type == "html_inline" and _is_html_tag(token.content):
                attributes = dict(_ATTRIBUTE.findall(token.content))
                anchors += [anchor(attributes[name]) for name in ("id", "name") if name in attributes]
                links.append(names.address_link(self._origin, attributes.get("href", ""), ""))
                parts.append(f" {attributes.get('alt', '')} ")
            elif token.type.endswith("break"):
                parts.append(" ")
            else:
                parts.append(token.content)
        return PlainText(words.squeeze("".join(parts)), [link for link in links if link], anchors)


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
