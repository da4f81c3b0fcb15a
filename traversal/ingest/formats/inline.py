"""Markdown within a block: its plain text, links and anchors. Knows Obsidian's and Logseq's additions."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_inline import StateInline

from traversal.documents import Link
from traversal.ingest import names
from traversal.ingest.blocks import Plain, anchor, labelled
from traversal.text import words

BLANK = "\x02"
"""Stands for a comment's characters on a line that also has text. Spaces there would start a code block."""

_INLINE_TAGS = "a abbr b big br center cite code del em font i img ins kbd mark picture pre s samp small source"
_TAGS = {*block_names, *_INLINE_TAGS.split(), "span", "strong", "sub", "sup", "tt", "u", "var", "video"}
_TAG = re.compile(r"</?([a-z][a-z0-9]*)[\s/>]")
_ATTRIBUTE = re.compile(r"""\b(id|name|href|alt)\s*=\s*["']([^"']*)["']""")

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_WIKI = re.compile(r"[!#]?\[\[([^\[\]\n]{1,400})\]\]|\[([^\[\]\n]{1,400})\]\(\[\[([^\[\]\n]{1,400})\]\]\)")
_BLOCK_REFERENCE = re.compile(rf"\[([^\[\]\n]{{1,400}})\]\(\(\(({_UUID})\)\)\)|\(\(({_UUID})\)\)")
_HASH_TAG = re.compile(r"#([^\W\d_][\w/-]*)")
_LINE_MARKS = re.compile(r"^(?:[ \t]*>)*[ \t]*(?:(?:[-*+]|\d{1,9}[.)])(?:[ \t]+|$))?(?:\[!(\w+)\][-+]?)?", re.M)
_NOISE = re.compile(r"\{\{\{?\s*embed\s+([^{}]*?)\}\}\}?|\{\{#[^{}]*\}\}|\{:[^{}]*\}|==(\S[^=\n]*)==")
_BLOCK_ID = re.compile(r"(?:^|\s)(\^[A-Za-z0-9-]+)[ \t]*$", re.M)
_FENCE_LINE = re.compile(r"^[ \t>]*(?:[-*+] )?(?:```+|~~~+|#\+(?:BEGIN|END)_)[^`\n]*$|^(?:[ \t]*>)+", re.M | re.I)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def _wiki_rule(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "[!#(":
        return False
    if match := _WIKI.match(state.src, state.pos, state.posMax):
        target, _, label = (match[1] or f"{match[3]}|{match[2]}").replace("\\|", "|").partition("|")
        label = label or target.replace("#", " ")
    elif match := _BLOCK_REFERENCE.match(state.src, state.pos, state.posMax):
        id = match[2] or match[3]
        target, label = f"#^{id}", match[1] or state.env.get("blocks", {}).get(id, "")
    elif state.env.get("tags") and not state.src[max(0, state.pos - 1) : state.pos].strip():
        if not (match := _HASH_TAG.match(state.src, state.pos, state.posMax)):
            return False
        target = label = match[1]
    else:
        return False
    # While it looks for the end of a link's label, markdown-it takes any `[` that starts a token for a nested link.
    if silent:
        return False
    token = state.push("wiki", "", 0)
    token.content, token.meta = label.strip(), {"target": target}
    state.pos = match.end()
    return True


def _text_rule(state: StateInline, silent: bool) -> bool:
    """The stock rule, but it also stops at the `(` of a block reference."""
    match = _PLAIN.match(state.src, state.pos, state.posMax)
    if match and not silent:
        state.pending += match[0]
    state.pos = match.end() if match else state.pos
    return bool(match)


_PLAIN = re.compile(r"[^\n!#&(*<\[\\\]_`~]+")
_parser = MarkdownIt("commonmark").enable("strikethrough")
_parser.inline.ruler.at("text", _text_rule)
_parser.inline.ruler.before("link", "wiki", _wiki_rule)


def code(text: str) -> Plain:
    return Plain(words.squeeze(_FENCE_LINE.sub("", text).replace(BLANK, "")))


class Inline:
    """`env` holds the whole file's link definitions, so a piece cut from the file still resolves them."""

    def __init__(self, origin: str, env: Mapping[str, Any]) -> None:
        self._origin, self._env = origin, dict(env)

    def prose(self, text: str) -> Plain:
        text = _LINE_MARKS.sub(lambda m: f"{m[1]}:" if m[1] else "", text.replace(BLANK, ""))
        plain = self.span(_BLOCK_ID.sub("", text))
        plain.anchors += [anchor(id) for id in _BLOCK_ID.findall(text)]
        return plain

    def cells(self, row: str) -> list[Plain]:
        row = row.replace(BLANK, "").strip().lstrip("> ").removeprefix("- ").removeprefix("|").removesuffix("|")
        return [self.span(cell.replace("\\|", "|")) for cell in _CELL_BORDER.split(row)]

    def row(self, header: list[str]) -> Callable[[str], Plain]:
        def render(text: str) -> Plain:
            cells = self.cells(text)
            links, anchors = [x for c in cells for x in c.links], [x for c in cells for x in c.anchors]
            return Plain(labelled(header, [cell.text for cell in cells]), links, anchors)

        return render

    def span(self, text: str) -> Plain:
        plain = Plain("")
        parts: list[str] = []
        links: list[Link | None] = []
        address, label_from = "", 0
        [line] = _parser.parseInline(_NOISE.sub(lambda m: m[1] or m[2] or "", text), self._env)
        for token in line.children or ():
            if token.type == "link_open":
                address, label_from = str(token.attrs["href"]), len(parts)
            elif token.type == "link_close":
                links.append(names.address_link(self._origin, address, "".join(parts[label_from:])))
            elif token.type == "wiki":
                links.append(link := names.wiki_link(self._origin, token.meta["target"], token.content))
                parts.append(token.content if link else "")
            elif token.type == "html_inline" and (tag := _TAG.match(token.content)) and tag[1] in _TAGS:
                found = dict(_ATTRIBUTE.findall(token.content))
                plain.anchors += [anchor(found[name]) for name in ("id", "name") if name in found]
                links.append(names.address_link(self._origin, found.get("href", ""), ""))
                parts.append(f" {found.get('alt', '')} ")
            else:
                parts.append(" " if token.type.endswith("break") else token.content)
        plain.text, plain.links = words.squeeze("".join(parts)), [link for link in links if link]
        return plain
