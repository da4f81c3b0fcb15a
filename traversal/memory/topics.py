"""Finds the sentences and lines that are on a topic, and the replies that go with them."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.models.calibration import EVIDENCE
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.facts import Fact, StandingFacts
from traversal.text import utterances, words
from traversal.text.pieces import Piece, pieces

Found = dict[Passage, list[Piece]]
"""What is to be forgotten of each passage."""

_ALIKE = 0.55
"""The similarity from which a fact or a question is on the topic, whatever its words."""
_ALSO_CALLED = {
    "home": "address",
    "work": "job employer career",
    "vehicle": "car",
    "health": "medical history",
    "medication": "medicine meds health medical history",
    "allergy": "health medical history",
    "money": "finances",
    "partner": "relationship",
    "manager": "boss",
    "study": "education",
}
"""Other names for a whole subject of facts."""
_FILLERS = words.term_set("everything anything thing stuff said told know")


class Topic:
    """Tells whether a text is on a topic: by all of its words in any form, or else by its meaning."""

    def __init__(self, corpus: Corpus, text: str) -> None:
        self.corpus, self._text = corpus, text
        terms = [term for term in words.terms(text) if term not in _FILLERS]
        if not terms:
            raise UsageError(f"{text!r} names no topic; give a name or a few words.")
        self._forms = [utterances.forms(term) | {term} for term in terms]

    def is_named_in(self, text: str) -> bool:
        """Whether a text has all of the topic's words."""
        terms = set(words.terms(text))
        return all(terms & forms for forms in self._forms)

    def among(self, texts: list[str]) -> list[bool]:
        """For short texts, such as questions and notes."""
        if not texts:
            return []
        similarities = self.corpus.embed_all(texts) @ self.corpus.embed(self._text)
        return [self.is_named_in(text) or one >= _ALIKE for text, one in zip(texts, similarities, strict=True)]

    def passages(self) -> list[Passage]:
        """Those in which anything is on the topic."""
        corpus = self.corpus
        ids = corpus.having_rarest(self._forms)
        found = {one.id: one for one in corpus.passages(ids) if self.is_named_in(one.searchable)}
        hits = [*corpus.by_vector(corpus.embed(self._text)), *corpus.by_keyword(corpus.search_terms(self._text))]
        others = [one for one in corpus.passages(dict.fromkeys(hits)) if one.id not in found]
        scores = corpus.ranker.score([(self._text, one.body) for one in others]) if others else []
        found |= {one.id: one for one, score in zip(others, scores, strict=True) if score >= EVIDENCE}
        return [*(found | {one.id: one for one in corpus.passages(fact.passage for fact in self._facts)}).values()]

    @functools.cached_property
    def _facts(self) -> list[Fact]:
        standing = StandingFacts.of(self.corpus)
        alike = [fact for fact in standing.facts if standing.similarity(fact, self._text) >= _ALIKE]
        # "My health" has none of the words of what it stands for. But "my cat" does not stand for every pet.
        subjects = {name for name in SUBJECTS if self.is_named_in(f"{name} {_ALSO_CALLED.get(name, '')}")}
        return alike + [fact for fact in standing.facts if fact.is_clear and standing.subject(fact) in subjects]

    def pieces_of(self, passage: Passage) -> list[Piece]:
        """What is on the topic in one of `passages`. All of it is, if a heading or a question above it is."""
        all_pieces = pieces(passage.text)
        named = [piece for piece in all_pieces if self.is_named_in(piece.key)]
        if self.is_named_in(replace(passage, body="").searchable):
            return _without_outer_headings(passage, all_pieces, named)
        if len(all_pieces) < 2:
            return all_pieces
        texts = [passage.text[piece.start : piece.end] for piece in all_pieces]
        scores = dict(zip(all_pieces, self.corpus.ranker.score([(self._text, text) for text in texts]), strict=True))
        # An English ranker takes any two texts in such a script for alike.
        found = named + [one for one, score in scores.items() if score >= EVIDENCE and not words.is_unspaced(one.key)]
        for fact in self._facts:
            # In notes that are jotted without stops, a fact's quote may run over several lines.
            quoted = [piece for piece in all_pieces if piece.start < fact.end and fact.start < piece.end]
            if fact.passage == passage.id and quoted and not set(quoted).intersection(found):
                found.append(max(quoted, key=scores.__getitem__))
        if not found:
            # Its words are spread over several, or it is only meant.
            forms = set[str]().union(*self._forms)
            found = [piece for piece in all_pieces if forms.intersection(words.terms(piece.key))]
        return _with_sub_items(passage.text, all_pieces, found or [max(all_pieces, key=scores.__getitem__)])

    def is_told_in(self, passage: Passage, piece: Piece) -> bool:
        """Whether one of `pieces_of` is on the topic itself, and not only by what stands above it."""
        return self.is_named_in(piece.key) or not self.is_named_in(replace(passage, body="").searchable)


def _without_outer_headings(passage: Passage, all_pieces: list[Piece], named: list[Piece]) -> list[Piece]:
    """A passage may open with the headings that stand above the one on the topic."""
    before = all_pieces[: all_pieces.index(named[0])] if named else []
    outer = {words.key(heading) for heading in (passage.title, *passage.heading.split(" > "))}
    return all_pieces[len(before) :] if all(piece.key in outer for piece in before) else all_pieces


def _with_sub_items(text: str, all_pieces: list[Piece], found: list[Piece]) -> list[Piece]:
    """Adds the bullets that are indented under one that was found."""
    taken, parent_indent = [], None
    for piece in all_pieces:
        line = text[text.rfind("\n", 0, piece.start) + 1 : piece.end]
        indent = len(line) - len(line.lstrip())
        is_under = parent_indent is not None and indent > parent_indent
        if is_under or piece in found:
            taken.append(piece)
        if not is_under:
            parent_indent = indent if piece in found else None
    return taken


def with_replies(corpus: Corpus, on_topic: Found) -> Found:
    """With each message go an assistant's reply, an answer to a question in it, and a correction of it.

    They repeat or complete it, and an answer is stored with its question.
    """
    found = dict(on_topic)
    ids = {passage.id for passage in found}
    for fact in StandingFacts.of(corpus).facts:
        if fact.amends in ids:
            found |= _whole(corpus.passages([fact.passage]))
    for page in corpus.pages({one.document_id for one in found}).values():
        asked: list[str] = []
        is_replying = False
        for passage in corpus.passages(page):
            is_replying &= passage.speaker == "assistant"
            if is_replying or any(question in passage.context for question in asked):
                found |= _whole([passage])
            if passage in found:
                is_replying = True
                sentences = (passage.text[piece.start : piece.end] for piece in found[passage])
                asked += [words.squeeze(sentence)[:40] for sentence in sentences if sentence.endswith("?")]
    for passage in list(found):
        found |= _whole(_remembered_replies(corpus, passage)) if passage.moment is not None else {}
    return dict(sorted(found.items(), key=lambda item: (item[0].moment or "", item[0].id)))


def _whole(passages: Iterable[Passage]) -> Found:
    return {passage: pieces(passage.text) for passage in passages}


def _remembered_replies(corpus: Corpus, message: Passage) -> Iterator[Passage]:
    """An assistant's turns that follow a message as episodes of their own, as `remember` stores them."""
    turn = message
    while following := corpus.store.timeline.beside(corpus.view, turn, after=True):
        [turn] = corpus.passages([following])
        is_much_later = turn.written and message.written and (turn.written - message.written).days > 1
        if turn.speaker != "assistant" or turn.path or is_much_later:
            return
        yield turn
