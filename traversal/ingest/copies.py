"""Finds the local-only text that a file of an open module holds, because someone copied or pasted it there."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from traversal.documents import Document, Module
from traversal.formats.file_types import is_code
from traversal.ingest import cutting
from traversal.store import Store
from traversal.store.indexes.sentences import ALL_BUT, TEMPLATE_DOCUMENTS, sentence_hash
from traversal.store.records.sources import Root
from traversal.text import pieces, words
from traversal.text.pieces import Piece
from traversal.text.utterances import telling_terms

_WORDS_OF_A_FILE, _WORDS_OF_A_SENTENCE = 3, 4
_TERMS_OF_A_SENTENCE, _TERMS_OF_A_RUN, _TERMS_OF_CODE = 3, 6, 12
"""Less than so much may be the same by chance."""
_PERSONAL = re.compile(r"\b(?:i|my)\b|\d{3}")

UnsyncedDocuments = Callable[[Root], Iterable[Document]]
"""Reads the files of a root that are new or have changed since its last sync."""


def guarded_from(store: Store, module: Module) -> list[Module]:
    """The local-only modules whose text a module may not hold. Two tenants may each have their own copy."""
    tenants = store.sources.tenants()
    others = tenants - {module.family} if module.family in tenants else set()
    private = [one for one in store.sources.all_modules() if one.local_only and one.family not in others]
    return [] if module.local_only else [one for one in private if one.family != module.family]


class Copied(NamedTuple):
    """What a file holds of local-only text."""

    is_most: bool
    excerpts: list[dict[int, list[Piece]]]
    """For each of its documents, the pieces by their chunk's position."""

    def cut_from(self, documents: list[Document]) -> None:
        """Cuts the excerpts out of the file's documents."""
        for document, gone in zip(documents, self.excerpts, strict=True):
            cutting.cut(document, gone)


class Copies:
    """Compares the files of one sync with the local-only modules."""

    def __init__(self, store: Store, module: Module, unsynced: UnsyncedDocuments) -> None:
        self._store, self._unsynced = store, unsynced
        self._private = guarded_from(store, module)
        self.are_possible = bool(self._private)
        if self._private:
            store.sentences.catch_up()

    @functools.cached_property
    def _not_yet_stored(self) -> set[int]:
        """A file can be copied before any sync has read the original."""
        families = {module.family for module in self._private}
        roots = [root for root in self._store.sources.all_roots() if root.module in families and not root.is_elsewhere]
        texts = [chunk.text for root in roots for document in self._unsynced(root) for chunk in document.chunks]
        hashes = {sentence_hash(piece.key) for text in texts for piece in pieces.pieces(text)}
        return hashes - self._store.sentences.known_among(hashes)

    def found_in(self, documents: list[Document]) -> Copied:
        """The local-only text in the documents of one file."""
        possible = [list(_possible_pieces(document)) for document in documents]
        hashes = {sentence_hash(piece.key) for own in possible for _, piece in own}
        private = self._store.sentences.private_among(hashes, (module.id for module in self._private))
        private |= dict.fromkeys(hashes & self._not_yet_stored, 1)
        if not private:
            return Copied(False, [{} for _ in documents])
        excerpts: list[dict[int, list[Piece]]] = []
        copied_words = common_words = 0
        for document, own in zip(documents, possible, strict=True):
            copied = _longest([(position, piece) for position, piece in own if sentence_hash(piece.key) in private])
            rare = [pair for pair in copied if private[sentence_hash(pair[1].key)] <= TEMPLATE_DOCUMENTS]
            copied_words, common_words = copied_words + _size(rare), common_words + _size(copied)
            excerpts.append({})
            for run in _runs(document, rare) if rare else ():
                for position, piece in run if _is_telling(document, run) else ():
                    excerpts[-1].setdefault(position, []).append(piece)
        size = sum(
            words.size(piece.key) for one in documents for chunk in one.chunks for piece in pieces.pieces(chunk.text)
        )
        is_most = 2 * copied_words > size or common_words >= ALL_BUT * size
        return Copied(is_most and common_words >= _WORDS_OF_A_FILE, excerpts)


def _size(found: list[tuple[int, Piece]]) -> int:
    return sum(words.size(piece.key) for _, piece in found)


def _is_telling(document: Document, run: list[tuple[int, Piece]]) -> bool:
    """Whether pieces in a row say too much for chance. What is about oneself, or has a figure, needs less."""
    terms = [{term for term in telling_terms(piece.key) if len(term) > 2 or not term.isascii()} for _, piece in run]
    in_all = len(set[str]().union(*terms))
    if is_code(document.id):
        return in_all >= _TERMS_OF_CODE
    for (_, piece), own in zip(run, terms, strict=True):
        is_a_sentence = len(set(piece.key.split())) >= _WORDS_OF_A_SENTENCE or words.is_unspaced(piece.key)
        if is_a_sentence and len(own) + bool(_PERSONAL.search(piece.key)) >= _TERMS_OF_A_SENTENCE:
            return True
    return in_all >= _TERMS_OF_A_RUN


def _longest(found: list[tuple[int, Piece]]) -> list[tuple[int, Piece]]:
    """In order, and without those that lie inside another."""
    kept: list[tuple[int, Piece]] = []
    for position, piece in sorted(found, key=lambda pair: (pair[0], pair[1].start, -pair[1].end)):
        if not kept or kept[-1][0] != position or piece.end > kept[-1][1].end:
            kept.append((position, piece))
    return kept


def _possible_pieces(document: Document) -> Iterator[tuple[int, Piece]]:
    for position, chunk in enumerate(document.chunks):
        for piece in pieces.possible_pieces(chunk.text):
            yield from ((position, part) for part in pieces.with_parts(chunk.text, piece))


def _runs(document: Document, copied: list[tuple[int, Piece]]) -> list[list[tuple[int, Piece]]]:
    """Groups copied pieces that have no other words between them."""
    runs = [copied[:1]]
    for (position, piece), (next_position, following) in itertools.pairwise(copied):
        text, next_text = document.chunks[position].text, document.chunks[next_position].text
        between = text[piece.end : following.start]
        if next_position != position:
            between = text[piece.end :] + next_text[: following.start] if next_position == position + 1 else "more"
        if any(map(str.isalpha, between)):
            runs.append([])
        runs[-1].append((next_position, following))
    return runs
