"""Takes sentences or lines out of a document, such as those that the user has had forgotten."""

import hashlib
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from traversal.documents import Chunk, Document
from traversal.store.records.tombstones import OF_FORMAT_2
from traversal.text import pieces, secrets, words
from traversal.text.pieces import Piece
from traversal.text.utterances import telling_terms
from traversal.text.words import Span

_BETWEEN_CONTEXTS = re.compile(r"; | > ")

FORGOTTEN = "what you had forgotten"
"""What a report calls it."""
_UNIQUE_WORDS = 12
"""A shorter sentence that goes only as a reply, or for its heading, is forgotten only in its own place."""
_WORDS_OF_A_COPY = 3
"""From so many, a forgotten sentence is also cut from a document that is no episode."""
_MOST_FORMER_SPEAKERS = 8
_LONGEST_OLD_PASSAGE = 3000
"""Characters."""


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


def _hash(key: str, place: str = "") -> str:
    return hashlib.sha256(f"{place}\n{key}".encode()).hexdigest()[:32]


def _key(chunk: Chunk, piece: Piece) -> str:
    """It is the same whether the module keeps its secrets or not."""
    text = chunk.text[piece.start : piece.end]
    return piece.key if secrets.mask(text) == text else words.key(secrets.mask(text))


def hashes_of(document: Document, gone: Mapping[int, list[Piece]], on_topic: Collection[str]) -> set[str]:
    """What recognises these pieces of a document again. `on_topic` has the keys of those that are so themselves."""
    hashes = set()
    for position, own in gone.items():
        chunk = document.chunks[position]
        for number, piece in enumerate(own):
            if piece.key in on_topic or words.size(piece.key) >= _UNIQUE_WORDS:
                hashes.add(_hash(_key(chunk, piece)))
            elif number or gone.get(position - 1):
                hashes.add(_hash(piece.key, "after"))
            else:
                hashes.add(_hash(piece.key, f"{chunk.written} {chunk.speaker}"))
    return hashes


def hashes_of_labels(labels: Iterable[str]) -> set[str]:
    """What recognises headings, titles, and the names and values of metadata again."""
    return {_hash(words.key(label), "label") for label in labels}


class ForgottenText:
    """Cuts the text with some hashes out of documents."""

    def __init__(self, hashes: set[str]) -> None:
        self._hashes = hashes
        self.has_old = any(hash.startswith(OF_FORMAT_2) for hash in hashes)
        self.learned: set[str] = set()
        """The hashes of text that only a hash of format 2 had known. The caller stores them."""

    def cut_from(self, document: Document, former_speakers: Collection[str] = ()) -> bool:
        """Takes all that was forgotten out of a document, and says whether there was any.

        `former_speakers` are those that its file had when it was last read. One may have been renamed since.
        """
        if not self._hashes:
            return False
        gone = self._of_format_2(document, former_speakers) if self.has_old else {}
        for position, chunk in enumerate(document.chunks):
            own = gone.setdefault(position, [])
            for piece in pieces.possible_pieces(chunk.text):
                follows_one = bool(own or gone.get(position - 1))
                if self._knows(chunk, piece, document.kind == "episode", follows_one):
                    own.append(piece)
        cut(document, {position: own for position, own in gone.items() if own})
        had_labels = document.kind == "episode" and self.cut_labels(document)
        return had_labels or any(gone.values())

    def _knows(self, chunk: Chunk, piece: Piece, is_episode: bool, follows_one: bool) -> bool:
        if not is_episode and words.size(piece.key) < _WORDS_OF_A_COPY:
            return False
        places = [f"{chunk.written} {chunk.speaker}", *(["after"] if follows_one else [])]
        return not self._hashes.isdisjoint([_hash(_key(chunk, piece)), *(_hash(piece.key, one) for one in places)])

    def cut_labels(self, document: Document) -> bool:
        """Takes forgotten headings, names and metadata off a document, and says whether it had any."""
        before = repr(document)
        document.metadata = without_values(document.metadata, self._stays)
        document.names = [(kind, name) for kind, name in document.names if kind == "path" or self._stays(name)]
        document.title = document.title if self._stays(document.title) else ""
        document.chunks = [with_headings(chunk, self._stays) for chunk in document.chunks]
        return repr(document) != before

    def _stays(self, label: str) -> bool:
        return _hash(words.key(label), "label") not in self._hashes

    def _of_format_2(self, document: Document, speakers: Collection[str]) -> dict[int, list[Piece]]:
        """Format 2 hashed a whole passage with its day and speaker. That may now be a part of a chunk, or several."""
        gone: dict[int, list[Piece]] = {}
        numbered = [(position, chunk) for position, chunk in enumerate(document.chunks) if chunk.moment is not None]
        for _, group in itertools.groupby(numbered, key=lambda pair: (pair[1].written, pair[1].speaker)):
            for position, piece in self._in_old_passages(
                list(group), speakers if len(speakers) <= _MOST_FORMER_SPEAKERS else ()
            ):
                gone.setdefault(position, []).append(piece)
        # One that follows nothing forgotten was on the topic by itself.
        firsts = [piece.key for position, own in gone.items() if position - 1 not in gone for piece in own]
        self.learned |= hashes_of(document, gone, list(filter(telling_terms, firsts))) - self._hashes
        return gone

    def _in_old_passages(
        self, chunks: list[tuple[int, Chunk]], speakers: Collection[str]
    ) -> Iterator[tuple[int, Piece]]:
        """Tries each stretch between two ends of lines or sentences, in chunks of one day and speaker."""
        text, placed, last_line = "", [], None
        for position, chunk in chunks:
            text += "\n" * (max(1, chunk.line - last_line) if chunk.line and last_line else 2)
            placed += [(len(text) + piece.start, position, piece) for piece in pieces.possible_pieces(chunk.text)]
            text, last_line = text + chunk.text, chunk.last_line
        first = chunks[0][1]
        days = [str(first.written)]
        if first.written:
            # The order of day and month may have been guessed otherwise then.
            days.append(f"{first.written.year}-{first.written.day:02}-{first.written.month:02}")
        starts, ends = _boundaries(text)
        for start, day, speaker in itertools.product(starts, days, {first.speaker, *speakers}):
            for end in (end for end in ends if 0 < end - start <= _LONGEST_OLD_PASSAGE):
                hash = hashlib.sha256(f"{day} {speaker} {text[start:end]}".encode()).hexdigest()[:32]
                if OF_FORMAT_2 + hash in self._hashes:
                    inside = [(at, one) for offset, at, one in placed if start <= offset <= end - one.end + one.start]
                    yield from inside


def _boundaries(text: str) -> tuple[set[int], set[int]]:
    """Where a passage can have started, and where it can have ended."""
    spans = list(words.sentences(text))
    offset = 0
    for line in text.split("\n"):
        spans += [
            Span(offset, offset + len(line)),
            Span(offset + len(line) - len(line.lstrip()), offset + len(line.rstrip())),
        ]
        offset += len(line) + 1
    return {start for start, _ in spans}, {end for _, end in spans}
