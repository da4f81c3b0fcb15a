"""What a page is called, and what the address in a link names."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from traversal.documents import Chunk, Document, Link, NameKind
from traversal.ingest.blocks import anchor
from traversal.ingest.source import Source

# Site generators link to `page.html` for `page.md`, so pages are compared without these endings.
_PAGE = re.compile(r"\.(md|markdown|mdx|txt|rst|adoc|asciidoc|x?html?|pdf|docx|epub|[ct]sv|jsonl?)$", re.I)
_ATTACHMENT = re.compile(r"\.(png|jpe?g|gif|svg|webp|bmp|avif|mp[34]|mov|webm|wav|m4a|ogg|zip|canvas)$", re.I)
# "https:", "mailto:" or "//example.org"
_WEB = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.I)


def title_from_stem(stem: str) -> str:
    """Recovers a page's title from its file's name. Logseq writes `/` as `___`, and escapes the rest as URLs do."""
    return unquote(stem.replace("___", "/"))


def page_document(source: Source, title: str, chunks: list[Chunk], aliases: Iterable[str] = ()) -> Document:
    """Builds the document for a whole file, with every name by which a link or a mention can find it."""
    names: list[tuple[NameKind, str]] = [("path", path) for path in _link_paths(source.name)]
    names.append(("title", title))
    names.append(("title", title_from_stem(source.stem)))
    names += [("alias", alias) for alias in aliases]
    return Document(source.name, title, chunks, names)


def _link_paths(file_name: str) -> list[str]:
    """The paths that reach a file: `/a/b`, `a/b` and `b` for `a/b.md`. An index page also stands for its folder."""
    parts = _PAGE.sub("", file_name).split("/")
    paths = ["/" + "/".join(parts)]
    paths += ["/".join(parts[depth:]) for depth in range(len(parts))]
    if parts[-1].lower() in ("index", "readme") and len(parts) > 1:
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
