"""Documents that are mostly prose. This page reads plain text and novels, reStructuredText and AsciiDoc."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from traversal.documents import Chunk, Document, Link
from traversal.formats import names
from traversal.formats.blocks import Block, Headings, PlainText, Render, anchor, render_plain
from traversal.formats.chunking import chunk_blocks
from traversal.formats.source import Source
from traversal.text import words
from traversal.text.words import NUMBER_WORD_PATTERN, Span

# A run of lines that are not blank.
_PARAGRAPH = re.compile(r"^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)*", re.M)
_NUMBER = rf"(?:\d+|[IVXLC]+|(?i:{NUMBER_WORD_PATTERN}))"
_CHAPTER = re.compile(
    rf"\s*(?:(?P<part>(?i:book|part|volume))|(?i:chapter|chapitre|kapitel|capítulo|act)) {_NUMBER}"  # "Book II"
    r"(?:\s*[.:—–-].{0,100}|\n.{0,80})?"  # its name, after punctuation or on the next line
    r"|\s*第.{1,6}[章回].{0,40}"  # a Chinese or Japanese chapter, "第三章"
)
_PART_LEVEL, _CHAPTER_LEVEL = 2, 3
# A line with "=====" or the like under it, and perhaps over it too.
_UNDERLINED = re.compile(
    r"(?:(?P<over>[=\-~^\"'`#*+_]){3,}\n)?(?P<text>.{1,200})\n(?P<under>[=\-~^\"'`#*+_]){3,}$", re.M
)
# The dash in "well--almost".
_TYPED_DASH = re.compile(r"(?<=\S)--(?=\S)")

# ".. a comment" or ".. _label:" with its indented lines, but not a directive (".. note::") or footnote (".. [1]").
_RST_HIDDEN = re.compile(r"^\.\.(?![ ]+(?:[\w:-]+::|\[))(?: .*)?$(?:\n+[ \t]+\S.*)*", re.M)
_RST_DIRECTIVE = re.compile(r"^[ \t]*\.\. +(?P<name>[\w:-]+?)::(?!\S) ?", re.M)
_RST_LAYOUT = ("code", "code-block", "container", "figure", "highlight", "image", "list-table", "rubric", "toctree")
_RST_LABEL = re.compile(r"\.\. _([^:\n]+):\s*$")
# ":ref:`text <target>`", "`text <address>`_" or "``code``"
_RST_MARKUP = re.compile(
    r"(?::(?P<role>\w{1,30}(?::\w{1,30}){0,3}):)?(?<!`)`++(?P<text>[^`<]*+)(?:<(?P<target>[^<>`]+)>)?`+_{0,2}"
)

# "== Usage", perhaps under a line "[[id]]" or "[#id]"
_ADOC_HEADING = re.compile(r"(?:\[\[?#?(?P<id>[\w-]+)[^\n]*\]\n)?(?P<marks>={1,6}) +(?P<text>\S.*)")
_ADOC_HIDDEN = re.compile(
    r"^(----+|\.\.\.\.+)\n(?s:.*?)^\1$"  # a listing, matched only so that comment marks inside it are passed over
    r"|(?P<hidden>^////+\n(?s:.*?)^////+$|^//.*|^:[\w-]+:.*)",  # a comment block, "// comment" or ":name: value"
    re.M,
)
_ADOC_STRUCK = re.compile(r"\[\.?line-through\]#+[^#]*#+")
_ADOC_LINK = re.compile(
    r"(?:xref|link):(?P<address>[^\s\[]+)\[(?P<label>[^\]]*)\]"  # xref:page.adoc[label]
    r"|<<(?P<reference>[^,<>\n]+)(?:,(?P<reference_label>[^<>]*))?>>"  # <<id,label>>
)


class _Heading(NamedTuple):
    """A heading at the start of a paragraph."""

    length: int
    """How many of the paragraph's characters it takes up."""
    level: int
    plain: PlainText


class _Label(NamedTuple):
    """An anchor that names the first block after its offset."""

    offset: int
    anchor: str


_FindHeading = Callable[[str], _Heading | None]


class _UnderlinedHeadings:
    """Finds one file's underlined headings. Their levels follow the order in which the styles first appear."""

    def __init__(self) -> None:
        self._styles: list[tuple[str | None, str]] = []

    def find(self, paragraph: str) -> _Heading | None:
        """The underlined heading that a paragraph starts with, if any."""
        match = _UNDERLINED.match(paragraph)
        if not match or not words.words(match["text"]):
            return None
        style = (match["over"], match["under"])
        if style not in self._styles:
            self._styles.append(style)
        level = self._styles.index(style) + 1
        return _Heading(match.end(), level, render_plain(match["text"].replace("``", "")))


def chunk_plain_text(text: str, line: int | None) -> list[Chunk]:
    """Chunks a text that has no markup and no lines of its own, such as a record's. Every chunk cites `line`."""
    blocks = _paragraph_blocks(text, Headings())
    return [replace(chunk, line=line, last_line=line) for chunk in chunk_blocks(text, blocks, "", numbered=False)]


def prose_document(source: Source, text: str) -> Document:
    """Makes a document of a file's plain text. Lines like "Chapter 3" and underlined lines are its headings."""
    underlined = _UnderlinedHeadings()

    def find_heading(paragraph: str) -> _Heading | None:
        if chapter := _CHAPTER.fullmatch(paragraph.rstrip()):
            level = _PART_LEVEL if chapter["part"] else _CHAPTER_LEVEL
            return _Heading(len(paragraph), level, render_plain(paragraph))
        return underlined.find(paragraph)

    return _build_document(source, text, find_heading, _render_prose)


def _render_prose(text: str) -> PlainText:
    return render_plain(_TYPED_DASH.sub(" — ", text))


def read_rst(source: Source) -> Iterator[Document]:
    """Reads a reStructuredText file as one document. Its `:doc:` and `:ref:` roles are links."""
    text = source.text()
    hidden = [Span(*match.span()) for match in _RST_HIDDEN.finditer(text)]
    labels = []
    for start, end in hidden:
        if label := _RST_LABEL.match(text[start:end]):
            labels.append(_Label(end, anchor(f"^{label[1]}")))
    render = partial(render_rst, source.name)
    yield _build_document(source, text, _UnderlinedHeadings().find, render, hidden=hidden, labels=labels)


def _spell_directive(directive: re.Match[str]) -> str:
    """A directive such as `note` says something of its text, and one such as `image` only lays it out."""
    return "" if directive["name"] in _RST_LAYOUT else f"{directive['name'].rpartition(':')[2].capitalize()}: "


def render_rst(origin: str, text: str) -> PlainText:
    """Some text of the reStructuredText file `origin`, without its markup."""
    links: list[Link | None] = []

    def replace_markup(markup: re.Match[str]) -> str:
        label = markup["text"].rstrip()
        target = markup["target"] or label
        if markup["role"] == "doc":
            links.append(names.address_link(origin, target, label))
        elif markup["role"] == "ref":
            links.append(names.address_link(origin, f"#^{target}", label))
        elif markup["role"] in ("sup", "superscript"):
            return f"^{label}"
        if markup["role"] and label.startswith("~"):
            return label.rpartition(".")[2].lstrip("~")
        return "" if markup["role"] in ("strike", "del") else label or target

    plain = words.squeeze(_RST_MARKUP.sub(replace_markup, _RST_DIRECTIVE.sub(_spell_directive, text)))
    return PlainText(plain, [link for link in links if link])


def read_asciidoc(source: Source) -> Iterator[Document]:
    """Reads an AsciiDoc file as one document, with its cross references as links."""
    text = source.text()
    hidden = [Span(*match.span()) for match in _ADOC_HIDDEN.finditer(text) if match["hidden"]]
    render = partial(_render_asciidoc, source.name)
    yield _build_document(source, text, _find_asciidoc_heading, render, hidden=hidden)


def _find_asciidoc_heading(paragraph: str) -> _Heading | None:
    match = _ADOC_HEADING.match(paragraph)
    if not match:
        return None
    plain = PlainText(match["text"].strip(), anchors=[anchor(match["id"] or "")])
    return _Heading(match.end(), len(match["marks"]), plain)


def _render_asciidoc(origin: str, text: str) -> PlainText:
    links: list[Link | None] = []

    def replace_link(match: re.Match[str]) -> str:
        target = match["address"] or match["reference"]
        label = match["label"] or match["reference_label"] or ""
        is_bare_id = match["reference"] and "#" not in target
        links.append(names.address_link(origin, f"#{target}" if is_bare_id else target, label))
        return label or target

    plain = words.squeeze(_ADOC_LINK.sub(replace_link, _ADOC_STRUCK.sub("", text)))
    return PlainText(plain, [link for link in links if link])


def _build_document(
    source: Source,
    text: str,
    find_heading: _FindHeading,
    render: Render,
    *,
    hidden: Sequence[Span] = (),
    labels: Sequence[_Label] = (),
) -> Document:
    """Makes a document of a text's paragraphs, without its hidden ranges."""
    visible_text = blanked(text, hidden)
    headings = Headings()
    blocks = list(_paragraph_blocks(visible_text, headings, find_heading, render))
    unplaced = deque(labels)
    for block in blocks:
        while unplaced and unplaced[0].offset <= block.start:
            block.anchors += (unplaced.popleft().anchor,)
    title = headings.title or source.stem
    chunks = chunk_blocks(text, blocks, title, hidden=hidden, visible_text=visible_text)
    return names.page_document(source, title, chunks)


def blanked(text: str, hidden: Sequence[Span]) -> str:
    """Fills the hidden ranges with spaces, keeping every offset and line number as it was."""
    parts = []
    copied_to = 0
    for start, end in hidden:
        parts += [text[copied_to:start], re.sub(r"[^\n]", " ", text[start:end])]
        copied_to = end
    return "".join(parts) + text[copied_to:]


def _paragraph_blocks(
    text: str, headings: Headings, find_heading: _FindHeading | None = None, render: Render = render_plain
) -> Iterator[Block]:
    """A block for each paragraph, after one for the heading that it may start with."""
    for paragraph in _PARAGRAPH.finditer(text):
        start, end = paragraph.span()
        heading = find_heading(paragraph[0]) if find_heading else None
        if heading:
            yield headings.enter(start, start + heading.length, heading.level, heading.plain)
            start += heading.length
        yield Block(start, end, render, headings.path)
