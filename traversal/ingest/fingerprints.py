"""Recognises content under another name or at another line, by hashes of its shingles: runs of three terms."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from traversal.store.records.tombstones import Tombstone
from traversal.text import words

_KEPT = 16
_MOST_TRIED = 64
_SHINGLE = 3
_SHARE_THAT_MATCHES = 0.25
"""Of a tombstone's fingerprints. Only its own shingles have one, so a few are telling."""
_NEAR_COPIES = 3
"""A shingle that more passages than so many have is taken for a part of a template."""


def _hash(text: str) -> int:
    # Too short to give a phrase away with any certainty, and long enough not to match one by chance.
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:5])


class Sample(NamedTuple):
    """A few of some content's shingles."""

    shingles: int
    """How many the content has."""
    whole: int
    phrases: dict[str, tuple[int, int]]
    """Each with its hash, and how many of the content's passages have it."""

    def engraved_on(self, tombstone: Tombstone, counts: Mapping[str, int], is_stored: bool) -> Tombstone:
        """The tombstone with the content's fingerprints. `counts` has how many stored passages have each phrase."""
        others = {hash: counts[phrase] - own * is_stored for phrase, (hash, own) in self.phrases.items()}
        telling = [hash for hash, count in others.items() if count <= 0]
        if tombstone.reason != "removed" and len(telling) < len(others) * _SHARE_THAT_MATCHES:
            # What a backup beside it also says is no less private.
            telling = [hash for hash, count in others.items() if count <= _NEAR_COPIES]
        return replace(tombstone, shingles=self.shingles, whole=self.whole, fingerprints=tuple(telling[:_KEPT]))


class Content:
    """The shingles of some passages. Case, markup, punctuation and line breaks make no difference to them."""

    def __init__(self, bodies: Iterable[str]) -> None:
        self._shingles: dict[int, str] = {}
        self._passages_with = Counter[int]()
        for body in bodies:
            terms = words.terms(body)
            runs = [terms[start : start + _SHINGLE] for start in range(len(terms) - _SHINGLE + 1)]
            # Its opening too, by which a passage that is shorter than a shingle is still known after it has grown.
            hashed = {_hash(" ".join(run)): " ".join(run) for run in (terms[: _SHINGLE - 1], *runs) if run}
            self._shingles |= hashed
            self._passages_with.update(hashed.keys())
        self.hashes = self._shingles.keys()
        self.whole = _hash(str(sorted(self.hashes)))

    def sample(self) -> Sample:
        """The shingles from which a tombstone's fingerprints are chosen."""
        tried = sorted(self.hashes)[:_MOST_TRIED]
        phrases = {self._shingles[hash]: (hash, self._passages_with[hash]) for hash in tried}
        return Sample(len(self.hashes), self.whole, phrases)

    def matches(self, tombstone: Tombstone) -> bool:
        """Whether this is the tombstone's content, perhaps edited or within more."""
        if not self.hashes or tombstone.whole == self.whole:
            return bool(self.hashes)
        # A longer document that repeats a phrase of a removed note is not that note.
        if tombstone.reason == "removed" and len(self.hashes) > 3 * tombstone.shingles:
            return False
        shared, kept = sum(one in self.hashes for one in tombstone.fingerprints), len(tombstone.fingerprints)
        return shared >= max(1 if kept < 3 else 2, math.ceil(_SHARE_THAT_MATCHES * kept))
