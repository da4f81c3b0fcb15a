"""`forget`: finds the episodes, facts, notes and past questions on a topic, and erases them once that is confirmed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace

from traversal import results
from traversal.consolidation import statements
from traversal.documents import Passage, View
from traversal.errors import UsageError
from traversal.models.calibration import EVIDENCE
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.standing import StandingFacts
from traversal.runner.services import Services
from traversal.text import verbs, words
from traversal.text.counts import counted

Confirm = bool | Callable[[results.Forgotten], bool]
_LONGEST_TOPIC = 300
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


class _Topic:
    """Tells whether a text is on a topic: by all of its words in any form, or else by its meaning."""

    def __init__(self, corpus: Corpus, text: str) -> None:
        self._corpus, self._text = corpus, text
        terms = [term for term in words.terms(text) if term not in _FILLERS]
        if not terms:
            raise UsageError(f"{text!r} names no topic; give a name or a few words.")
        self._forms = [verbs.forms(term) | {term} for term in terms]

    def is_named_in(self, text: str) -> bool:
        terms = set(words.terms(text))
        return all(terms & forms for forms in self._forms)

    def among(self, texts: list[str]) -> list[bool]:
        """For short texts, such as questions and notes."""
        if not texts:
            return []
        similarities = self._corpus.embed_all(texts) @ self._corpus.embed(self._text)
        return [self.is_named_in(text) or one >= _ALIKE for text, one in zip(texts, similarities, strict=True)]

    def passages(self) -> list[Passage]:
        corpus = self._corpus
        ids = corpus.having_rarest(self._forms)
        found = {one.id: one for one in corpus.passages(ids) if self.is_named_in(one.searchable)}
        hits = [*corpus.by_vector(corpus.embed(self._text)), *corpus.by_keyword(corpus.search_terms(self._text))]
        others = [one for one in corpus.passages(dict.fromkeys(hits)) if one.id not in found]
        scores = corpus.ranker.score([(self._text, one.body) for one in others]) if others else []
        found |= {one.id: one for one, score in zip(others, scores, strict=True) if score >= EVIDENCE}
        standing = StandingFacts.of(corpus)
        alike = [fact for fact in standing.facts if standing.similarity(fact, self._text) >= _ALIKE]
        # "My health" has none of the words of what it stands for. But "my cat" does not stand for every pet.
        subjects = {name for name in SUBJECTS if self.is_named_in(f"{name} {_ALSO_CALLED.get(name, '')}")}
        alike += [fact for fact in standing.facts if fact.is_clear and standing.subject(fact) in subjects]
        return [*(found | {one.id: one for one in corpus.passages(fact.passage for fact in alike)}).values()]


def forget(services: Services, text: str, module: str | None, confirm: Confirm) -> results.Forgotten:
    """Finds what is on a topic, in every frame. If `confirm` is true, or says yes to that list, just that is erased."""
    if not isinstance(text, str) or len(text) > _LONGEST_TOPIC:
        raise UsageError(f"Give the topic as a text of at most {_LONGEST_TOPIC} characters.")
    if not isinstance(confirm, bool) and not callable(confirm):
        raise UsageError(f"confirm is {confirm!r}; give True, False or a function.")
    store, view = services.store, _own_view(services, module)
    synced = services.folders.sync(services.roots(view.modules))
    store.vectors.refresh(view.modules)
    statements.catch_up(services, view)
    corpus = services.corpus(view)
    topic = _Topic(corpus, words.normalize_text(text))
    passages = topic.passages()
    episodes = _with_replies(corpus, [one for one in passages if one.moment is not None])
    ids = {one.id for one in episodes}

    def is_ours(owner: str) -> bool:
        """In a store that is opened whole, naming a module leaves other tenants' questions alone."""
        return module is None or owner == services.owner or view.modules[0].family in json.loads(owner or "[]")

    runs = [run for run in store.journal.summaries(services.owner) if is_ours(run.owner)]
    kept = [item for item in store.derived.questions(view) if is_ours(item.owner)]
    notes = store.layers.notes(services.owner)
    questions = list(dict.fromkeys([*(run.question for run in runs), *(item.text for item in kept)]))
    questions = [question for question, is_on in zip(questions, topic.among(questions), strict=True) if is_on]
    notes = [note for note, is_on in zip(notes, topic.among([note[-1] for note in notes]), strict=True) if is_on]
    found = results.Forgotten(
        topic=text,
        episodes=[results.Citation.of(one, 0, one.text) for one in episodes],
        facts=[fact.text for fact in StandingFacts.of(corpus).facts if fact.passage in ids and fact.is_clear],
        questions=questions,
        notes=[note[-1] for note in notes],
        warnings=[*synced.warnings, *_what_stays(services, topic, passages, episodes)],
    )
    if found.is_empty or not (confirm(found) if callable(confirm) else confirm):
        return found
    with store.writer.transaction():
        store.forgotten.note(episodes)
        store.writer.drop_passages(sorted(ids))
        store.journal.delete_with_questions([run.id for run in runs if run.question in questions])
        store.derived.delete(item.id for item in kept if item.text in questions)
        store.layers.delete_notes(note[0] for note in notes)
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


def _with_replies(corpus: Corpus, episodes: list[Passage]) -> list[Passage]:
    """With each message go an assistant's reply, an answer to a question in it, and a correction of it.

    They repeat or complete it, and an answer is stored with its question.
    """
    found = {one.id: one for one in episodes}
    corrections = [fact for fact in StandingFacts.of(corpus).facts if fact.amends]
    for fact in corrections:
        if fact.amends in found:
            found |= {one.id: one for one in corpus.passages([fact.passage])}
    for page in corpus.pages({one.document_id for one in found.values()}).values():
        asked: list[str] = []
        is_replying = False
        for passage in corpus.passages(page):
            is_replying &= passage.speaker == "assistant"
            if is_replying or any(question in passage.context for question in asked):
                found[passage.id] = passage
            if passage.id in found:
                is_replying = True
                sentences = (passage.text[start:end] for start, end in words.sentences(passage.text))
                asked += [words.squeeze(sentence)[:40] for sentence in sentences if sentence.endswith("?")]
    for passage in list(found.values()):
        found |= {one.id: one for one in _remembered_replies(corpus, passage)}
    return sorted(found.values(), key=lambda one: (one.moment, one.id))


def _remembered_replies(corpus: Corpus, message: Passage) -> Iterator[Passage]:
    """An assistant's turns that follow a message as episodes of their own, as `remember` stores them."""
    turn = message
    while following := corpus.store.timeline.beside(corpus.view, turn, after=True):
        [turn] = corpus.passages([following])
        is_much_later = turn.written and message.written and (turn.written - message.written).days > 1
        if turn.speaker != "assistant" or turn.path or is_much_later:
            return
        yield turn


def _what_stays(services: Services, topic: _Topic, passages: list[Passage], episodes: list[Passage]) -> list[str]:
    warnings = []
    if documents := sorted({one.document for one in passages if one.moment is None}):
        listed = words.shorten(", ".join(documents), 200)
        warnings.append(f"`forget` leaves {counted(len(documents), 'document')} on this, for `remove`: {listed}.")
    if files := sorted({one.path for one in episodes if one.path}):
        warnings.append(f"No file is changed, so the text stays in {words.shorten(', '.join(files), 200)}.")
    if topic.is_named_in(services.store.layers.identity(services.owner)):
        warnings.append("The identity names this too; change it with `traversal identity`.")
    return warnings
