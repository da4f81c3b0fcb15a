"""Recognises content under another name or at another line, by hashes of its sentences."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from traversal.store.tombstones import Tombstone
from traversal.text import words

_KEPT = 16
_MOST_TRIED = 64
_PHRASE_TERMS = 12
_SHARE_THAT_MATCHES = 0.25
"""Of a tombstone's fingerprints. Only its own sentences have one, so a few are telling."""


def _hash(text: str) -> int:
    # Too short to give a sentence away with any certainty, and long enough not to match one by chance.
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:5])


class Content:
    """The sentences of some passages, without case, markup or punctuation."""

    def __init__(self, bodies: Iterable[str]) -> None:
        self._sentences: dict[int, str] = {}
        self._passages_with = Counter[int]()
        for body in bodies:
            keys = filter(None, (words.key(body[start:end]) for start, end in words.sentences(body)))
            hashed = {_hash(key): key for key in keys}
            self._sentences |= hashed
            self._passages_with.update(hashed.keys())
        self.hashes = self._sentences.keys()
        self.whole = _hash(str(sorted(self.hashes)))

    def engraved_on(self, tombstone: Tombstone, elsewhere: Callable[[str, int], bool]) -> Tombstone:
        """The tombstone with this content's fingerprints.

        `elsewhere` says whether a phrase stands in more passages than so many, as the lines of a template do.
        """
        own: list[int] = []
        for hash in sorted(self.hashes)[:_MOST_TRIED]:
            phrase = " ".join(words.terms(self._sentences[hash])[:_PHRASE_TERMS])
            if len(own) < _KEPT and phrase and not elsewhere(phrase, self._passages_with[hash]):
                own.append(hash)
        return replace(tombstone, sentences=len(self.hashes), whole=self.whole, fingerprints=tuple(own))

    def matches(self, tombstone: Tombstone) -> bool:
        """Whether this is the tombstone's content, perhaps edited or within more."""
        if not self.hashes or tombstone.whole == self.whole:
            return bool(self.hashes)
        # A long document that repeats a sentence of a removed note is not that note.
        if tombstone.reason == "removed" and len(self.hashes) > 4 * tombstone.sentences + 4:
            return False
        shared = sum(fingerprint in self.hashes for fingerprint in tombstone.fingerprints)
        return shared >= max(1, math.ceil(_SHARE_THAT_MATCHES * len(tombstone.fingerprints)))
