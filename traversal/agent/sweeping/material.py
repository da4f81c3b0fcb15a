"""What a sweep has to read: its passages in blocks, the copies among them, and what its readers found in each."""

import itertools
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from traversal.answers.sweeps import Form, SweepState
from traversal.documents import Passage
from traversal.retrieval import pages
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.sweeping.learner import Learner
from traversal.text import words

_LEAST_IN_A_BLOCK, _MOST_IN_A_BLOCK = 1500, 6000
"""Characters. Between the two, a block ends with its section."""
_SHORTEST_COPY = 80
"""A shorter text costs less to read again than to name its other places."""
_PLACES_NAMED = 4
_PLACE_CHARACTERS = 60
_AT_ONCE = 2000
_OF_LINKS = re.compile(r"link|ur[li]|address|site|web|http|domain|host", re.I)
_START_OF_ADDRESS = re.compile(r"https?://[^\s/]+(?:/[^\s/]+)+(?=/[^\s/]+/[^\s/])")


def _source_of(passage: Passage) -> str:
    day = str(passage.written) if passage.written and str(passage.written) not in passage.label else ""
    return " ".join(filter(None, [passage.title or passage.document, day]))


def headings(passages: Sequence[Passage], copies: Mapping[int, Sequence[Passage]]) -> list[str]:
    """What a slice says of where each of its passages stands. A sweep pays for every word, so none is said twice."""
    found = []
    for before, passage in zip([None, *passages], passages, strict=False):
        heading = " > ".join(one for one in passage.heading.split(" > ") if f"# {one}\n" not in passage.text[:300])
        if not before or (before.document_id, before.written) != (passage.document_id, passage.written):
            parts = [_source_of(passage), heading]
        elif passage.position > before.position + 1:
            parts = ["…", heading if passage.heading != before.heading else ""]
        else:
            parts = [heading if passage.heading != before.heading and not passage.text.startswith("#") else ""]
        place = " > ".join(filter(None, [*parts, passage.context, passage.speaker]))
        found.append(f"{place} {_elsewhere(copies.get(passage.id, ()))}".strip())
    return found


def _elsewhere(copies: Sequence[Passage]) -> str:
    by_date = sorted(copies, key=lambda copy: copy.recency[0])
    names = list(dict.fromkeys(words.shorten(_source_of(copy), _PLACE_CHARACTERS) for copy in by_date))
    if len(names) > _PLACES_NAMED:
        names = [names[0], f"{len(names) - 2} more", names[-1]]
    return f"(also in {'; '.join(names)})" if names else ""


def wants_links(question: str, form: Form) -> bool:
    """Addresses take many tokens, so a slice has them whole only if the question or a column speaks of them."""
    return bool(_OF_LINKS.search(form.with_question(question)))


def text_of(passage: Passage, links: bool) -> str:
    """A passage's text in a slice. Without `links`, a bare address keeps only its end."""
    text = pages.compact(passage.text, links)
    return text if links else _START_OF_ADDRESS.sub("…", text)


def shown(passages: Sequence[Passage], copies: Mapping[int, Sequence[Passage]], links: bool) -> list[str]:
    """Each passage about as a slice has it, for sizing."""
    pairs = zip(passages, headings(passages, copies), strict=True)
    return [f"[p{passage.id}] {heading}\n{text_of(passage, links)}\n" for passage, heading in pairs]


class Material:
    """One sweep's scope. Neighbouring passages form a block, which is rated as one and is read as prose."""

    def __init__(self, corpus: Corpus, sweep: SweepState) -> None:
        """It reads the store, and keeps no text."""
        self.links = wants_links(sweep.question, sweep.form)
        self.blocks: list[list[int]] = []
        self.block_of: dict[int, int] = {}
        self.size: dict[int, int] = {}
        """Of each passage as it is sent, in bytes, and in reading order."""
        self._texts: dict[int, int] = {}
        """A hash for each passage that is long enough to be read only once."""
        self._terms: list[list[str]] = []
        self._vectors: list[np.typing.NDArray[np.float32]] = []
        self._last: Passage | None = None
        ids = [*sweep.left, *(id for reading in sweep.readings for id in reading.passages)]
        in_order = [one.id for one in corpus.store.contents.passages(corpus.restricted(ids).scope)]
        for start in range(0, len(in_order), _AT_ONCE):
            self._add(corpus.store.catalog.indexed(corpus.scope, in_order[start : start + _AT_ONCE]).values())
        self.place = {id: place for place, id in enumerate(self.size)}
        self._ids, self._block_numbers = np.fromiter(self.block_of, int), np.fromiter(self.block_of.values(), int)
        vector = corpus.embed(sweep.question)
        self._learner = Learner(
            [*self._terms, words.terms(sweep.form.with_question(sweep.question))], np.array([*self._vectors, vector])
        )
        self._terms, self._vectors = [], []
        self.verdicts: dict[int, bool] = {}
        """Whether each block that has been read held an item, in the order of reading."""

    def _add(self, loaded: Iterable[tuple[Passage, tuple[bytes, int, str]]]) -> None:
        pairs = list(loaded)
        texts = shown([passage for passage, _ in pairs], {}, self.links)
        for (passage, (vector, _, terms)), text in zip(pairs, texts, strict=True):
            if self._opens_a_block(passage):
                self.blocks.append([])
                self._terms.append([])
                self._vectors.append(np.zeros(len(vector) // 4, np.float32))
            self.blocks[-1].append(passage.id)
            self._terms[-1] += map(sys.intern, terms.split())
            self._vectors[-1] += np.frombuffer(vector, np.float32)
            self.block_of[passage.id], self._last = len(self.blocks) - 1, passage
            self.size[passage.id] = len(json.dumps(text, ensure_ascii=False).encode())
            if len(passage.text) >= _SHORTEST_COPY:
                # The same words may say another thing under another heading, or from another mouth.
                under = passage.heading.rpartition(" > ")[2], passage.context, passage.speaker, passage.frame
                self._texts[passage.id] = hash((passage.text, *under))

    def _opens_a_block(self, passage: Passage) -> bool:
        if not self._last or self._last.document_id != passage.document_id:
            return True
        held = self.size_of(self.blocks[-1])
        return held >= (_MOST_IN_A_BLOCK if passage.heading == self._last.heading else _LEAST_IN_A_BLOCK)

    def size_of(self, ids: Iterable[int]) -> int:
        """In bytes. A passage that has gone has none."""
        return sum(map(self.size.get, ids, itertools.repeat(0)))

    def copies(self, ids: Iterable[int]) -> dict[int, list[int]]:
        """Among some passages, the first with each text that recurs, and the others that have it."""
        by_text: dict[int, list[int]] = {}
        for id in sorted(self._texts.keys() & set(ids), key=self.place.__getitem__):
            by_text.setdefault(self._texts[id], []).append(id)
        return {first: others for first, *others in by_text.values() if others}

    def note(self, passages: Iterable[int], with_items: set[int]) -> None:
        """Takes in that some passages have been read."""
        for id in passages:
            if (block := self.block_of.get(id)) is not None:
                self.verdicts[block] = self.verdicts.get(block, False) or id in with_items

    def likeliest_first(self, ids: set[int]) -> list[int]:
        """Some passages in their blocks, by what has been learned so far."""
        scores = self._learner.scores(self.verdicts)[self._block_numbers]
        return [id for id in self._ids[np.argsort(-scores, kind="stable")].tolist() if id in ids]
