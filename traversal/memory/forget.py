"""`forget`: lists all that the store holds on a topic, and erases it once that is confirmed."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from traversal import results
from traversal.consolidation.facts import catch_up
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.ingest import cutting
from traversal.memory import adding
from traversal.models.calibration import EVIDENCE
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.facts import CLEAR, Fact, StandingFacts
from traversal.runner.services import Services
from traversal.store.records.tombstones import ANY_MODULE
from traversal.text import utterances, words
from traversal.text.pieces import Piece, pieces, without
from traversal.text.words import counted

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

Confirm = bool | Callable[[results.Forgotten], bool]
_LONGEST_TOPIC = 300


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
        return alike + [fact for fact in standing.facts if fact.lasts >= CLEAR and standing.subject(fact) in subjects]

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


def forget(services: Services, text: str, module: str | None, confirm: Confirm) -> results.Forgotten:
    """Finds what is on a topic, in every frame. If `confirm` is true, or says yes to that list, just that is erased."""
    if not isinstance(text, str) or len(text) > _LONGEST_TOPIC:
        raise UsageError(f"Give the topic as a text of at most {_LONGEST_TOPIC} characters.")
    if not isinstance(confirm, bool) and not callable(confirm):
        raise UsageError(f"confirm is {confirm!r}; give True, False or a function.")
    store, view = services.store, _own_view(services, module)
    synced = services.folders.sync(services.roots(view.modules))
    store.vectors.refresh(view.modules)
    catch_up(services, view)
    topic = Topic(services.corpus(view), words.normalize_text(text))
    said = _InEpisodes(view, topic)
    asked = _InOwnersRecords(view, topic, of_one_module=module is not None)
    found = results.Forgotten(
        topic=text,
        episodes=said.citations(),
        facts=said.facts(),
        metadata=list(dict.fromkeys(value for values in said.metadata.values() for value in values)),
        questions=asked.questions,
        notes=[note.text for note in asked.notes],
        histories=list(dict.fromkeys(message for messages in asked.histories.values() for message in messages)),
        warnings=[*synced.warnings, *said.what_stays(), *asked.what_stays()],
    )
    if found.is_empty or not (confirm(found) if callable(confirm) else confirm):
        return found
    with store.writer.transaction():
        said.erase(services, in_any_module=module is None and not services.owner)
        asked.erase()
        store.vectors.request_erasure()
        store.writer.request_purge()
    found.warnings += services.folders.purge_and_refresh().warnings
    return found.model_copy(update={"erased": True})


def _own_view(services: Services, module: str | None) -> View:
    """The modules that may be changed, with what any compression has masked."""
    modules = services.view().modules if module is None else services.with_parts(services.writable_module(module))
    writable = tuple(replace(one, version=0) for one in modules if services.store.sources.is_writable(one.id))
    view, left_out = services.gate.narrow(replace(services.view(), modules=writable), services.search_models())
    if left_out:
        raise UsageError(
            f"{left_out[0].name} is local-only, and the embedder or ranker is hosted; name another module."
        )
    return view


class _InEpisodes:
    """What a view's episodes hold on a topic, in their text and in their metadata."""

    def __init__(self, view: View, topic: Topic) -> None:
        self._topic, self._corpus = topic, topic.corpus
        passages = topic.passages()
        on_topic = {one: topic.pieces_of(one) for one in passages if one.kind == "episode"}
        self._telling = {piece.key for one, own in on_topic.items() for piece in own if topic.is_told_in(one, piece)}
        self._found = with_replies(self._corpus, on_topic)
        self._other_documents = {one.document for one in passages if one.kind != "episode"}
        self.metadata: dict[int, list[str]] = {}
        """The names and values on the topic, by document."""
        for row in topic.corpus.store.catalog.documents([module.id for module in view.modules]):
            values = list(filter(topic.is_named_in, _texts_in(json.loads(row.metadata))))
            if values and row.kind == "episode":
                self.metadata[row.id] = values
            elif values:
                self._other_documents.add(row.name)

    def citations(self) -> list[results.Citation]:
        """One for each stretch of text that goes."""
        citations = []
        for passage, own in self._found.items():
            spans: list[tuple[int, int]] = []
            for piece in own:
                is_next = spans and not any(map(str.isalpha, passage.text[spans[-1][1] : piece.start]))
                spans.append((spans.pop()[0] if is_next else piece.start, piece.end))
            for start, end in spans or [(0, len(passage.text))]:
                citations.append(results.Citation.of(passage, start, passage.text[start:end]))
        return citations

    def facts(self) -> list[str]:
        """The standing facts that go with that text."""
        by_id = {passage.id: own for passage, own in self._found.items()}
        facts = [fact for fact in StandingFacts.of(self._corpus).facts if fact.is_clear and fact.passage in by_id]
        return [
            fact.text
            for fact in facts
            if any(piece.start < fact.end and fact.start < piece.end for piece in by_id[fact.passage])
        ]

    def what_stays(self) -> Iterator[str]:
        """Warnings about what `forget` does not reach."""
        if documents := sorted(self._other_documents):
            listed = words.shorten(", ".join(documents), 200)
            yield f"`forget` leaves {counted(len(documents), 'document')} on this, for `remove`: {listed}."
        if files := sorted({one.path for one in self._found if one.path}):
            yield f"No file is changed, so the text stays in {words.shorten(', '.join(files), 200)}."

    def erase(self, services: Services, in_any_module: bool) -> None:
        """Cuts it out of the stored documents, and keeps it from coming back from their files."""
        store = services.store
        by_document: dict[int, list[Passage]] = {id: [] for id in self.metadata}
        for passage in self._found:
            by_document.setdefault(passage.document_id, []).append(passage)
        for id, passages in by_document.items():
            if not (stored := adding.load(services, id)):
                continue
            positions = {passage.id: position for position, passage in enumerate(stored.passages)}
            if not all(passage.id in positions for passage in passages):
                raise UsageError(f"{stored.document.id} has changed meanwhile, so nothing was erased; forget again.")
            gone = {positions[passage.id]: self._found[passage] for passage in passages}
            labels = cutting.hashes_of_labels([*self.metadata.get(id, ()), *self._labels(passages)])
            if stored.file:
                hashes = labels | cutting.hashes_of(stored.document, gone, self._telling)
                family = stored.passages[0].family
                store.forgotten.add_text(family, hashes)
                if in_any_module and family not in store.sources.tenants():
                    store.forgotten.add_text(ANY_MODULE, hashes)
            cutting.cut(stored.document, gone)
            cutting.ForgottenText(labels).cut_labels(stored.document)
            adding.store_again(services, stored)

    def _labels(self, passages: list[Passage]) -> set[str]:
        """The titles and headings above some passages that name the topic."""
        labels = {label for one in passages for label in (one.title, *one.heading.split(" > ")) if label != one.speaker}
        return set(filter(self._topic.is_named_in, labels))


def _texts_in(value: object) -> Iterator[str]:
    """Every name and string in some metadata."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)


class _InOwnersRecords:
    """What the past questions, their histories and the scratchpads hold on a topic."""

    def __init__(self, view: View, topic: Topic, of_one_module: bool) -> None:
        store, owner = topic.corpus.store, view.owner
        self._store, self._topic = store, topic

        def is_ours(other: str) -> bool:
            """In a store that is opened whole, naming a module leaves other tenants' records alone."""
            if owner or other == owner:
                return other == owner
            return not of_one_module or view.modules[0].family in json.loads(other or "[]")

        self._owners = list(filter(is_ours, store.layers.owners()))
        runs = [run for run in store.journal.summaries(owner) if is_ours(run.owner)]
        kept = [item for item in store.derived.questions(view) if is_ours(item.owner)]
        questions = list(dict.fromkeys([*(run.question for run in runs), *(item.text for item in kept)]))
        self.questions = [question for question, is_on in zip(questions, topic.among(questions), strict=True) if is_on]
        self._runs = [run.id for run in runs if run.question in self.questions]
        self._kept = [item.id for item in kept if item.text in self.questions]
        notes = [note for one in self._owners for note in store.layers.notes(one)]
        are_on = topic.among([note.text for note in notes])
        self.notes = [note for note, is_on in zip(notes, are_on, strict=True) if is_on]
        self.histories: dict[str, list[str]] = {}
        """The messages on the topic, by run."""
        for run, other, history in store.journal.histories(owner):
            messages = [message["content"] for message in history if topic.is_named_in(message["content"])]
            if messages and is_ours(other):
                self.histories[run] = messages

    def what_stays(self) -> Iterator[str]:
        """Warnings about what `forget` does not reach."""
        if any(self._topic.is_named_in(self._store.layers.identity(owner)) for owner in self._owners):
            yield "The identity names this too; change it with `traversal identity`."

    def erase(self) -> None:
        """A run whose history is on the topic goes whole, since its own question may have been completed from that."""
        self._store.journal.delete_with_questions([*self._runs, *self.histories])
        self._store.derived.delete(self._kept)
        for note in self.notes:
            named = [piece for piece in pieces(note.text) if self._topic.is_named_in(piece.key)]
            self._store.layers.shorten_note(note.id, without(note.text, named) if named else "")
