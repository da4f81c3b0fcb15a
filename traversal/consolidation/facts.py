"""Keeps the lasting things that speakers say, as quotes. A small classifier picks them, so they are only `stated`."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from traversal.documents import Module, Passage, View
from traversal.models import Embedder
from traversal.models.calibration import unit
from traversal.models.subjects import SubjectClassifier
from traversal.retrieval import facts
from traversal.retrieval.speakers import FIRST_PERSON, OWN
from traversal.runner.services import Services
from traversal.store.indexes.vectors import Vector
from traversal.store.records.derived import Derived
from traversal.text import utterances, words
from traversal.text.utterances import is_small_talk, telling_terms

_BATCH = 100
"""Passages."""
_LONGEST = 400
"""Characters."""
_REFERS_BACK = re.compile(r"\W*(it|its|they|he|she|his|her|hers|turn(s|ed) out|not)\b", re.I)
_OPENS_WITH_ONESELF = re.compile(r"(i|we|my|our)\b", re.I)
_JOINT = re.compile(r"(;|,? and) (?=(i|my)\b\S* \w+ \w)", re.I)
_CLAUSE_END = re.compile(r"[,;:.!] (?:and |but |so )?| (?:and|but|so|because|since) (?=(?:i|we|my|our)\b)", re.I)
_SHORTEST_CLAUSE = 3
_CLEAR_SUBJECT = 0.5
_AMENDS = 0.3
"""The probability from which a sentence is taken for a correction."""
_A_MOMENT = timedelta(minutes=30)
_TURNS_BACK = 4


class _Reading(NamedTuple):
    lasts: float
    is_correction: bool
    vector: Vector


class Statement(NamedTuple):
    """A sentence of an episode, with any that follow and only add to it."""

    passage: Passage
    start: int
    end: int

    @property
    def text(self) -> str:
        """Its words, on one line."""
        return words.shorten(self.passage.text[self.start : self.end], _LONGEST)

    @property
    def key(self) -> str:
        """That of its fact. It outlasts a renaming of the file, and so does what the user has said of the fact."""
        said = self.passage.family, self.passage.frame, self.passage.written, self.passage.speaker, self.passage.text
        return hashlib.sha256(repr((*said, self.start)).encode()).hexdigest()[:32]

    def as_fact(self, text: str = "", **body: object) -> Derived:
        """The fact that quotes it, or puts it in the words of `text`. `retrieval.facts.Fact` explains the body."""
        body = {"start": self.start, "end": self.end, **body}
        return Derived("fact", self.passage.module_id, self.key, text or self.text, body, (self.passage.id,))


def statements(passage: Passage) -> list[Statement]:
    """All that a passage says, in order."""
    found: list[Statement] = []
    for start, end in words.sentences(passage.text, any_case=True):
        adds = found and _REFERS_BACK.match(passage.text, start) and "?" not in passage.text[found[-1].start : end]
        if adds and end - found[-1].start <= _LONGEST // 2:
            found[-1] = found[-1]._replace(end=end)
        else:
            found += _halves(Statement(passage, start, end))
    return [statement for statement in found if telling_terms(statement.text) and words.size(statement.text) > 1]


def _halves(sentence: Statement) -> list[Statement]:
    """Splits a sentence like "I live in Leeds and I am vegan", since one of its halves can end alone."""
    passage, start, end = sentence
    joint = _JOINT.search(passage.text, start, end) if _OPENS_WITH_ONESELF.match(passage.text, start) else None
    if not joint or len(passage.text[start : joint.start()].split()) < _SHORTEST_CLAUSE:
        return [sentence]
    return [Statement(passage, start, joint.start()), *_halves(Statement(passage, joint.end(), end))]


def catch_up(services: Services, view: View) -> None:
    """Reads the episodes of a view that have not been read for facts. A shared module's are its owner's to read."""
    store = services.store
    view, _ = services.gate.narrow(view, services.search_models())
    for module in [] if store.is_read_only else store.facts.with_episodes(view.modules):
        if store.sources.is_writable(module.id):
            _catch_up(services, module)


def _catch_up(services: Services, module: Module) -> None:
    store, embedder = services.store, services.embedder([module.id])
    unread = store.facts.unread("quoted", module)
    if not unread:
        return
    embedder.prepare()
    classifier = facts.classifier(store, embedder)
    for start in range(0, len(unread), _BATCH):
        if len(unread) > _BATCH:
            services.progress(f"{module.name}: facts", start / len(unread))
        ids = unread[start : start + _BATCH]
        said = _worth_embedding(services, module, ids)
        readings = _read(said, embedder, classifier)
        with store.writer.transaction():
            # Another process may have got here first, or the module is being read again.
            known = {fact.sources[0] for fact in store.derived.made_from(ids) if fact.kind == "fact"}
            for statement, reading in zip(said, readings, strict=True):
                if statement.passage.id not in known:
                    _keep_if_lasting(services, module, statement, reading)
            store.facts.mark_read("quoted", module, ids[-1])


def _worth_embedding(services: Services, module: Module, ids: list[int]) -> list[Statement]:
    """All that the owner says, who may leave out the word "I", and from files what others say of themselves."""
    found = []
    for passage in services.store.catalog.passages(View((module,), any_frame=True), ids).values():
        is_own = passage.speaker in OWN
        found += [one for one in statements(passage) if is_own or passage.path is None or FIRST_PERSON.search(one.text)]
    return found


def _read(said: list[Statement], embedder: Embedder, classifier: SubjectClassifier) -> list[_Reading]:
    """A fact is often one clause of a sentence about something else, so each clause is judged too."""
    parts = [[one.text, *_clauses(one.text)] for one in said]
    vectors = _embedded(itertools.chain(*parts), embedder)
    # A name can hide the subject, since an embedder takes a firm called Orange for a fruit.
    for own in parts:
        if all(classifier.subjects(vectors[text]).max() < _CLEAR_SUBJECT for text in own):
            own.append(utterances.without_names(own[0]))
    vectors |= _embedded((own[-1] for own in parts if own[-1] not in vectors), embedder)
    readings = []
    for own in parts:
        kinds = [classifier.kind(text, vectors[text]) for text in own]
        # What lasts is on one of the subjects, so a clause counts for more the more clearly it is on one.
        lasting = [kind["lasting"] for kind in kinds]
        clarity = [float(classifier.subjects(vectors[text]).max()) for text in own]
        best = max(range(len(own)), key=lambda at: lasting[at] * clarity[at])
        lasts = min(1, (lasting[0] + 2 * lasting[best]) / 3 * (clarity[best] / _CLEAR_SUBJECT) ** 0.5)
        # A change is often told as a passing event, and must still keep the old fact from `answered`.
        is_on_a_subject = clarity[best] >= _CLEAR_SUBJECT and not own[0].endswith("?")
        if is_on_a_subject or lasting[0] >= 2 * facts.FAINT:
            lasts = max(lasts, facts.FAINT)
        [vector] = unit((vectors[own[0]] + 2 * vectors[own[best]])[None])
        readings.append(_Reading(round(lasts, 2), max(kind["correction"] for kind in kinds) >= _AMENDS, vector))
    return readings


def _embedded(texts: Iterable[str], embedder: Embedder) -> dict[str, Vector]:
    distinct = list(dict.fromkeys(texts))
    return dict(zip(distinct, embedder.embed(distinct), strict=True)) if distinct else {}


def _clauses(text: str) -> list[str]:
    clauses = [clause for clause in _CLAUSE_END.split(text) if len(clause.split()) >= _SHORTEST_CLAUSE]
    return clauses if clauses != [text] else []


def _keep_if_lasting(services: Services, module: Module, statement: Statement, reading: _Reading) -> None:
    derived = services.store.derived
    amended = _turn_before(services, module, statement.passage) if reading.is_correction else None
    if amended:
        earlier = [item.body["lasts"] for item in derived.made_from([amended.id]) if item.kind == "fact"]
        fact = statement.as_fact(lasts=max(reading.lasts, facts.FAINT, *earlier), amends=amended.id)
    elif reading.lasts >= facts.FAINT:
        fact = statement.as_fact(lasts=reading.lasts)
    else:
        return
    if not services.store.forgotten.has(module.family, fact.key):
        derived.put([fact], lambda _: reading.vector[None])


def _turn_before(services: Services, module: Module, correction: Passage) -> Passage | None:
    """The same speaker's last turn that was no small talk, if that was a moment ago."""
    store, view, turn = services.store, View((module,), any_frame=True), correction
    for _ in range(_TURNS_BACK):
        before = store.timeline.beside(view, turn, after=False)
        if not before:
            break
        turn = store.catalog.passages(view, [before])[before]
        if _pause(turn, correction) > _A_MOMENT:
            break
        if (turn.speaker, turn.frame) == (correction.speaker, correction.frame) and not is_small_talk(turn.body):
            return turn
    return None


def _pause(first: Passage, second: Passage) -> timedelta:
    if not (first.moment and second.moment):
        return timedelta()
    return datetime.fromisoformat(second.moment) - datetime.fromisoformat(first.moment)
