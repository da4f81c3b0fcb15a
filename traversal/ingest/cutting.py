"""Takes some sentences or lines out of a document, with all of its other fields that repeat them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document
from traversal.text import pieces, words
from traversal.text.pieces import Piece

_BETWEEN_CONTEXTS = re.compile(r"; | > ")


def cut(document: Document, gone: Mapping[int, list[Piece]]) -> None:
    """Cuts pieces out of the chunks at these positions. A chunk with nothing left goes too."""
    if not gone:
        return
    kept = []
    lost_terms: set[str] = set()
    for position, chunk in enumerate(document.chunks):
        own = gone.get(position, [])
        lost_terms.update(term for piece in own for term in words.terms(piece.key))
        if shorter := _without(chunk, own) if position in gone else chunk:
            kept.append(shorter)
    for chunk in kept:
        lost_terms.difference_update(words.terms(chunk.text))
    lost_keys = [piece.key for own in gone.values() for piece in own]
    document.chunks = [_without_echoes(chunk, lost_terms, lost_keys) for chunk in kept]
    sentences = [key for key in lost_keys if key.count(" ") > 1]
    document.metadata = without_values(
        document.metadata, lambda text: not any(key in words.key(text) for key in sentences)
    )


def without_values(metadata: Any, stays: Callable[[str], bool]) -> Any:
    """Metadata with only those names and strings that stay."""

    def is_kept(value: object) -> bool:
        return not isinstance(value, str) or stays(value)

    if isinstance(metadata, dict):
        return {name: without_values(item, stays) for name, item in metadata.items() if stays(name) and is_kept(item)}
    return (
        [without_values(item, stays) for item in metadata if is_kept(item)] if isinstance(metadata, list) else metadata
    )


def with_headings(chunk: Chunk, stays: Callable[[str], bool]) -> Chunk:
    """The chunk under only those of its headings that stay."""
    heading = " > ".join(filter(stays, chunk.heading.split(" > ")))
    return chunk if heading == chunk.heading else replace(chunk, heading=heading, anchors=())


def _without(chunk: Chunk, gone: list[Piece]) -> Chunk | None:
    text = pieces.without(chunk.text, gone)
    if not words.words(text):
        return None
    body = chunk.body
    for piece in gone:
        written = map(re.escape, words.WORD.findall(chunk.text[piece.start : piece.end]))
        body, count = re.subn(r"(?<![^\W_])" + r"[\W_]*".join(written) + r"(?![^\W_])[^\w\s]* ?", "", body)
        if count != 1:
            # Markup has made the body differ, so the text stands in for it.
            body = words.squeeze(text)
            break
    line, last_line = chunk.line, chunk.last_line
    if line and last_line and last_line > line:
        line += len(text) - len(text.lstrip("\n"))
        last_line = max(line, last_line - len(text) + len(text.rstrip("\n")))
    return replace(chunk, text=text.strip("\n"), body=body.strip(), line=line, last_line=last_line)


def _without_echoes(chunk: Chunk, lost_terms: set[str], lost_keys: list[str]) -> Chunk:
    """A chunk's context may repeat a question or a bullet that has been cut, and its links may have stood in one."""

    def is_echo(part: str) -> bool:
        has_a_lost_term = not lost_terms.isdisjoint(words.terms(part.removeprefix("asked: ")))
        return has_a_lost_term or any(key in words.key(part) for key in lost_keys if " " in key)

    parts = _BETWEEN_CONTEXTS.split(chunk.context)
    if any(map(is_echo, parts)):
        chunk = replace(chunk, context="; ".join(part for part in parts if not is_echo(part)))
    return replace(chunk, links=tuple(link for link in chunk.links if not is_echo(f"{link.target} {link.label}")))
