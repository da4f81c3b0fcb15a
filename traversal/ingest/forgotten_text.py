"""Keeps what the user has had forgotten out of a file that is read again, by hashes of its sentences and lines.

A hash leaves out who said a thing and when, so it outlasts a renamed contact, a new export and a better reader.
"""

import hashlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

from traversal.documents import Chunk, Document
from traversal.ingest import cutting
from traversal.store.records.tombstones import OF_FORMAT_2
from traversal.text import pieces, secrets, words
from traversal.text.pieces import Piece
from traversal.text.utterances import telling_terms
from traversal.text.words import Span

FORGOTTEN = "what you had forgotten"
"""What a report calls it."""
_UNIQUE_WORDS = 12
"""A shorter sentence that goes only as a reply, or for its heading, is forgotten only in its own place."""
_WORDS_OF_A_COPY = 3
"""From so many, a forgotten sentence is also cut from a document that is no episode."""
_MOST_FORMER_SPEAKERS = 8
_LONGEST_OLD_PASSAGE = 3000
"""Characters."""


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
        cutting.cut(document, {position: own for position, own in gone.items() if own})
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
        document.metadata = cutting.without_values(document.metadata, self._stays)
        document.names = [(kind, name) for kind, name in document.names if kind == "path" or self._stays(name)]
        document.title = document.title if self._stays(document.title) else ""
        document.chunks = [cutting.with_headings(chunk, self._stays) for chunk in document.chunks]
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
