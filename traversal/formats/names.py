"""What a page is called, and what the address in a link names."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from urllib.parse import unquote

from traversal.documents import Chunk, Document, Link, NameKind
from traversal.formats.blocks import CONTEXT_CHARACTERS, anchor
from traversal.formats.source import Source
from traversal.text import dates, periods, words

# Site generators link to `page.html` for `page.md`, so pages are compared without these endings.
_PAGE = re.compile(r"\.(md|markdown|mdx|txt|rst|adoc|asciidoc|x?html?|pdf|docx|epub|[ct]sv|jsonl?|org)$", re.I)
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|avif|mp[34]|mov|webm|wav|m4a|ogg|zip|canvas)$", re.I)
# "https:", "mailto:" or "//example.org"
_WEB = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.I)
_OPENING_CHARACTERS = 200
_INDEX_PAGES = ("index", "readme")


def title_from_stem(stem: str) -> str:
    """Recovers a page's title from its file's name. Logseq writes `/` as `___`, and escapes the rest as URLs do."""
    return unquote(stem.replace("___", "/"))


def page_document(
    source: Source, title: str, chunks: list[Chunk], aliases: Iterable[str] = (), day: date | None = None
) -> Document:
    """Builds the document for a whole file, with every name by which a link, a mention or a search can find it.

    A day in the file's name dates its chunks. `day`, from its metadata, is only searchable, since a copy or a template
    hands its own on.
    """
    file_title = title_from_stem(source.stem)
    names: list[tuple[NameKind, str]] = [("path", path) for path in _link_paths(source.name)]
    names.append(("title", title))
    names.append(("title", file_title))
    names += [("alias", alias) for alias in aliases]
    if named_day := _named_day(source, chunks, day):
        chunks = [replace(chunk, written=chunk.written or named_day) for chunk in chunks]
    if file_title.lower() in _INDEX_PAGES:
        file_title = posixpath.basename(posixpath.dirname(source.name))
    named_date = dates.spelled(named_day) if named_day else dates.spelled_in(source.stem)
    known_as = byline(title, [file_title, named_date, dates.spelled(day) if day else ""])
    return Document(source.name, title, chunks, names, byline=known_as)


def _named_day(source: Source, chunks: list[Chunk], in_metadata: date | None) -> date | None:
    """The day in a file's name. Of several readings it is the one that the metadata or the opening words confirm."""
    day, possible = dates.find_day(source.stem), dates.readings(source.stem)
    if day or not possible or not chunks:
        return day
    opening = f"{chunks[0].heading} {chunks[0].text}"[:_OPENING_CHARACTERS]
    told = [one for one in periods.named_in(opening, possible[0]) if any(map(str.isalpha, one.text))]
    confirmed = [one for one in possible if one == in_metadata or any(_is_day(period, one) for period in told)]
    if len(confirmed) == 1:
        return confirmed[0]
    if not chunks[0].written:
        choices = " or ".join(map(dates.spelled, possible))
        source.problems.append((None, f"its name may mean {choices}, so it has no date; name it like {possible[0]}"))
    return None


def _is_day(period: periods.Period, day: date) -> bool:
    """Whether a period is this day, by its month's name. "Today" confirms nothing."""
    return any(map(str.isdigit, period.text)) and period.first == period.last and period.includes(day)


def byline(title: str, others: Iterable[str]) -> str:
    """Joins those of a document's other names and dates that add a word to its title."""
    known, kept = set(words.terms(title)), []
    for other in others:
        text = words.shorten(words.split_identifiers(other), CONTEXT_CHARACTERS)
        if not known.issuperset(words.terms(text)):
            kept.append(text)
            known.update(words.terms(text))
    return ", ".join(kept)


def _link_paths(file_name: str) -> list[str]:
    """The paths that reach a file: `/a/b`, `a/b` and `b` for `a/b.md`. An index page also stands for its folder."""
    parts = _PAGE.sub("", file_name).split("/")
    paths = ["/" + "/".join(parts)]
    paths += ["/".join(parts[depth:]) for depth in range(len(parts))]
    if parts[-1].lower() in _INDEX_PAGES and len(parts) > 1:
        paths.append("/" + "/".join(parts[:-1]))
    return paths


def address_link(origin: str, address: str, label: str) -> Link | None:
    """Makes a link of an address such as `../page.md#part` in the file `origin`. None for the web and attachments."""
    if _WEB.match(address):
        return None
    path, _, fragment = address.partition("#")
    path = unquote(path.partition("?")[0])
    path = unicodedata.normalize("NFC", path).replace("\\", "/")
    # A bare name is looked for beside the page first and then anywhere, which suits Obsidian too.
    if "/" in path:
        path = _resolve(origin, path)
    return _link(path, unquote(fragment), label)


def wiki_link(origin: str, target: str, label: str) -> Link | None:
    """Makes a link of the inside of `[[Page#Part]]` in the file `origin`. None for attachments."""
    name, *fragments = (part.strip() for part in target.split("#"))
    if name.startswith(("./", "../")):
        name = _resolve(origin, name)
    return _link(name, fragments[-1] if fragments else "", label)


def _resolve(origin: str, path: str) -> str:
    """Turns a path relative to the file `origin` into one from the top of the added folder."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(origin), path))


def _link(target: str, fragment: str, label: str) -> Link | None:
    if _ATTACHMENT.search(target) or not (target or anchor(fragment)):
        return None
    return Link(_PAGE.sub("", target), anchor(fragment), " ".join(label.split()))
