"""Plain text and novels, reStructuredText and AsciiDoc: paragraphs under headings."""

import re
from collections.abc import Callable, Iterator

from traversal.documents import Document, Link
from traversal.ingest import names
from traversal.ingest.blocks import Block, Headings, Plain, Render, anchor, as_is, cut
from traversal.ingest.source import Source
from traversal.text import words
from traversal.text.numbers import NUMBER_WORD_PATTERN

_PARAGRAPH = re.compile(r"^[^\S\n]*\S.*(?:\n[^\S\n]*\S.*)*", re.M)
_NUMBER = rf"(?:\d+|[IVXLC]+|(?i:{NUMBER_WORD_PATTERN}))"
_CHAPTER = re.compile(
    rf"\s*(?:(?P<part>(?i:book|part|volume))|(?i:chapter|chapitre|kapitel|capítulo|act)) {_NUMBER}"
    r"(?:\s*[.:—–-].{0,100}|\n.{0,80})?|\s*第.{1,6}[章回].{0,40}"
)
_UNDERLINED = re.compile(
    r"(?:(?P<over>[=\-~^\"'`#*+_]){3,}\n)?(?P<text>.{1,200})\n(?P<under>[=\-~^\"'`#*+_]){3,}$", re.M
)

_RST_HIDDEN = re.compile(r"^\.\.(?![ ]+(?:[\w:-]+::|\[))(?: .*)?$(?:\n+[ \t]+\S.*)*", re.M)
_RST_LABEL = re.compile(r"\.\. _([^:\n]+):\s*$")
_RST_ROLE = re.compile(r"(?::([\w:]+):)?`+([^`<]*?)\s*(?:<([^<>`]+)>)?`+_{0,2}")
_ADOC_HEADING = re.compile(r"(?:\[\[?#?([\w-]+)[^\n]*\]\n)?(={1,6}) +(\S.*)")
_ADOC_HIDDEN = re.compile(r"^(----+|\.\.\.\.+)\n(?s:.*?)^\1$|(^////+\n(?s:.*?)^////+$|^//.*|^:[\w-]+:.*)", re.M)
_ADOC_LINK = re.compile(r"(?:xref|link):([^\s\[]+)\[([^\]]*)\]|<<([^,<>\n]+)(?:,([^<>]*))?>>")

FindHeading = Callable[[str], tuple[int, int, Plain] | None]
"""For a paragraph that starts with a heading: its length, level and text."""


def paragraphs(
    text: str, headings: Headings, find: FindHeading | None = None, render: Render = as_is
) -> Iterator[Block]:
    for paragraph in _PARAGRAPH.finditer(text):
        start, end = paragraph.span()
        if find and (found := find(paragraph[0])):
            length, level, heading = found
            yield headings.enter(start, start + length, level, heading)
            start += length
        yield Block(start, end, render, headings.path)


def _underlined(styles: list[tuple[str | None, str]], paragraph: str) -> tuple[int, int, Plain] | None:
    """Levels follow the order in which the styles of underlining first appear."""
    if not (match := _UNDERLINED.match(paragraph)) or not words.words(match["text"]):
        return None
    if (style := (match["over"], match["under"])) not in styles:
        styles.append(style)
    return match.end(), styles.index(style) + 1, as_is(match["text"].replace("``", ""))


def read(source: Source) -> Iterator[Document]:
    styles: list[tuple[str | None, str]] = []

    def find(paragraph: str) -> tuple[int, int, Plain] | None:
        if chapter := _CHAPTER.fullmatch(paragraph.rstrip()):
            return len(paragraph), 2 if chapter["part"] else 3, as_is(paragraph)
        return _underlined(styles, paragraph)

    def render(text: str) -> Plain:
        return as_is(re.sub(r"(?<=\S)--(?=\S)", " — ", text))

    yield _document(source, source.text(), [], find, render)


def read_rst(source: Source) -> Iterator[Document]:
    text = source.text()
    styles: list[tuple[str | None, str]] = []

    def render(part: str) -> Plain:
        links: list[Link | None] = []

        def label(role: re.Match[str]) -> str:
            target = role[3] or role[2]
            if role[1] in ("doc", "ref"):
                links.append(names.address_link(source.name, f"#^{target}" if role[1] == "ref" else target, role[2]))
            return role[2] or target

        return Plain(words.squeeze(_RST_ROLE.sub(label, part)), [link for link in links if link])

    hidden = [match.span() for match in _RST_HIDDEN.finditer(text)]
    labels = {end: anchor(f"^{m[1]}") for start, end in hidden if (m := _RST_LABEL.match(text[start:end]))}
    yield _document(source, text, hidden, lambda paragraph: _underlined(styles, paragraph), render, labels)


def read_asciidoc(source: Source) -> Iterator[Document]:
    text = source.text()

    def find(paragraph: str) -> tuple[int, int, Plain] | None:
        match = _ADOC_HEADING.match(paragraph)
        return (match.end(), len(match[2]), Plain(match[3].strip(), [], [anchor(match[1] or "")])) if match else None

    def render(part: str) -> Plain:
        links = [
            names.address_link(source.name, m[1] or (m[3] if "#" in m[3] else f"#{m[3]}"), m[2] or m[4] or "")
            for m in _ADOC_LINK.finditer(part)
        ]
        plain = _ADOC_LINK.sub(lambda m: m[2] or m[4] or m[1] or m[3], part)
        return Plain(words.squeeze(plain), [link for link in links if link])

    hidden = [match.span() for match in _ADOC_HIDDEN.finditer(text) if match[2]]
    yield _document(source, text, hidden, find, render)


def _document(
    source: Source,
    text: str,
    hidden: list[tuple[int, int]],
    find: FindHeading,
    render: Render,
    labels: dict[int, str] | None = None,
) -> Document:
    """`labels` are anchors by offset; each names the block that follows it."""
    parts, done = [], 0
    for start, end in hidden:
        parts += [text[done:start], re.sub(r"[^\n]", " ", text[start:end])]
        done = end
    shown = "".join(parts) + text[done:]
    headings = Headings()
    blocks = list(paragraphs(shown, headings, find, render))
    waiting = sorted((labels or {}).items(), reverse=True)
    for block in blocks:
        while waiting and waiting[-1][0] <= block.start:
            block.anchors += (waiting.pop()[1],)
    title = headings.title or source.stem
    return names.page(source, title, cut(text, blocks, title, hidden=hidden, shown=shown))
