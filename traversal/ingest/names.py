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
_WEB = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.I)


def decoded(stem: str) -> str:
    """Logseq writes `/` as `___` in file names, and escapes other characters as URLs do."""
    return unquote(stem.replace("___", "/"))


def page(source: Source, title: str, chunks: list[Chunk], aliases: Iterable[str] = ()) -> Document:
    parts = _PAGE.sub("", source.name).split("/")
    paths = ["/" + "/".join(parts), *("/".join(parts[n:]) for n in range(len(parts)))]
    if parts[-1].lower() in ("index", "readme") and len(parts) > 1:
        paths += ["/" + "/".join(parts[:-1])]
    names: list[tuple[NameKind, str]] = [("path", path) for path in paths]
    names += [("title", title), ("title", decoded(source.stem)), *(("alias", alias) for alias in aliases)]
    return Document(source.name, title, chunks, names)


def address_link(origin: str, address: str, label: str) -> Link | None:
    """None for the web and for attachments."""
    if _WEB.match(address):
        return None
    path, _, fragment = address.partition("#")
    path = unicodedata.normalize("NFC", unquote(path.partition("?")[0])).replace("\\", "/")
    # A bare name is looked for beside the page first and then anywhere, which suits Obsidian too.
    if "/" in path:
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(origin), path))
    return _link(path, unquote(fragment), label)


def wiki_link(origin: str, target: str, label: str) -> Link | None:
    name, *fragments = (part.strip() for part in target.split("#"))
    if name.startswith(("./", "../")):
        name = posixpath.normpath(posixpath.join("/", posixpath.dirname(origin), name))
    return _link(name, fragments[-1] if fragments else "", label)


def _link(target: str, fragment: str, label: str) -> Link | None:
    if _ATTACHMENT.search(target) or not (target or anchor(fragment)):
        return None
    return Link(_PAGE.sub("", target), anchor(fragment), " ".join(label.split()))
