"""Writes standing facts: as quotes of the lasting things that speakers say, or as a chat model words them."""

import hashlib
import itertools
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from traversal.answers import checks
from traversal.answers.checks import ClaimSources
from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Module, Passage, View
from traversal.models import Embedder
from traversal.models.calibration import unit
from traversal.models.subjects import SUBJECTS, SubjectClassifier
from traversal.retrieval import facts
from traversal.retrieval.facts import Fact, StandingFacts
from traversal.retrieval.speakers import FIRST_PERSON, OWN
from traversal.runner.services import Services
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.store.records.derived import Derived
from traversal.text import languages, utterances, words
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

_WORDS_IN_A_CALL = 250
"""A small model misses facts in a longer text."""
_PAIRS_IN_A_CALL = 8
_COMPARED = 3
"""The earlier facts that each is held against."""
_WORTH_COMPARING = 0.8
"""Of the closeness at which two facts are on one subject."""
_LONGEST_FACT = 200
_PASSAGES_AT_ONCE = 100
_MOST_CHOSEN, _TOO_FEW_TO_TELL = 0.9, 10
_STATES = re.compile(r"\b(am|is|are|has|have|now)\b", re.I)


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
        """The fact that quotes it, or puts it in the words of `text`. `fact_table.Fact` explains the body."""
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
    """All that the owner says, who may leave out the word "I", and of other people's mail and chat a part."""
    found = []
    for passage in services.store.catalog.passages(View((module,), any_frame=True), ids).values():
        is_own = passage.speaker in OWN
        found += [one for one in statements(passage) if is_own or _may_tell_of_someone(one.text)]
    return found


def _may_tell_of_someone(text: str) -> bool:
    return bool(FIRST_PERSON.search(text)) or utterances.tells_of_change(text)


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


def write(services: Services, module: Module, curator: Curator) -> int:
    """Has the model read the episodes that none has read yet, as far as the budget goes. Returns how many it wrote."""
    store, written = services.store, 0
    unread = store.facts.unread("written", module)
    while unread and curator.may_read(module):
        said, taken = _next_batch(store, module, unread[:_PASSAGES_AT_ONCE])
        lines = [f"{one.passage.speaker or 'user'}: {one.text}" for one in said]
        reply = curator.write("facts", [one.passage for one in said], lines=lines) if said else "none"
        if reply is None:
            break
        wordings = {said[index]: _checked(text, said[index]) for index, text in numbered(reply, len(said))}
        # A small model may copy out every line, and then has chosen nothing.
        if len(wordings) < max(_TOO_FEW_TO_TELL, _MOST_CHOSEN * len(said)):
            written += _store(services, module, {one: text for one, text in wordings.items() if text}, curator.name)
        store.facts.mark_read("written", module, unread[taken - 1])
        unread = unread[taken:]
    return written


def _next_batch(store: Store, module: Module, ids: list[int]) -> tuple[list[Statement], int]:
    """The statements for one call, and of how many passages they are."""
    passages = store.catalog.passages(View((module,), any_frame=True), ids)
    quoted = {item.key for item in store.derived.made_from(ids)}
    said: list[Statement] = []
    for taken, id in enumerate(ids, 1):
        own = statements(passages[id]) if id in passages else []
        said += [one for one in own if one.key in quoted or _may_state_a_fact(one.text)]
        if sum(words.size(one.text) for one in said) >= _WORDS_IN_A_CALL:
            return said, taken
    return said, len(ids)


def _may_state_a_fact(text: str) -> bool:
    """Of what the classifier has passed over, the model still reads what says how things are, or is not English."""
    return not text.endswith("?") and bool(_STATES.search(text) or languages.foreign_share([text]))


def _checked(wording: str, statement: Statement) -> str:
    """The model's wording if its quote bears it out, the quote if that is in doubt, and "" if it is of another line."""
    quote, passage = statement.text, statement.passage
    wording = re.sub(r"^\d+[:.] ", "", wording).removeprefix(f"{passage.speaker or 'user'}:")
    wording = words.shorten(wording, _LONGEST_FACT)
    if not words.term_set(wording) & words.term_set(quote):
        return ""
    around = f"{passage.searchable} {passage.speaker or 'user'}"
    return quote if checks.fault(wording, ClaimSources("", (quote,), around=around, headings=around)) else wording


def _store(services: Services, module: Module, wordings: dict[Statement, str], author: str) -> int:
    """A fact takes the place of its bare quote, and keeps what the user or a model has said of that."""
    derived, facts = services.store.derived, list[Derived]()
    earlier = {item.key: item.body for item in derived.made_from(one.passage.id for one in wordings)}
    for statement, text in wordings.items():
        body = earlier.get(statement.key, {})
        if not body.get("author") and not services.store.forgotten.has(module.family, statement.key):
            facts.append(statement.as_fact(text, **body | {"lasts": 1, "author": author}))
    return derived.put(facts, services.embedder([module.id]).embed)


def reconcile(services: Services, modules: list[Module], curator: Curator) -> int:
    """Asks of each pair of close facts that has no verdict whether the later ends the earlier. Returns how many do."""
    readable = tuple(module for module in services.store.facts.with_episodes(modules) if curator.may_read(module))
    view, ended = View(readable, owner=services.owner), 0
    for frame in [None, *services.store.catalog.frames(view)] if readable else []:
        while not curator.is_spent:
            corpus = services.corpus(replace(view, frame=frame))
            standing = StandingFacts(corpus)
            pairs = _open_pairs(standing, frame)
            passages = corpus.passages(fact.passage for pair in pairs for fact in pair)
            reply = curator.write("reconcile", passages, pairs=pairs) if pairs else None
            if reply is None:
                break
            verdicts = {index: words.words(text)[:1] for index, text in numbered(reply, len(pairs))}
            verdicts = {index: said for index, said in verdicts.items() if said in (["ended"], ["holds"])}
            if not verdicts:
                curator.failures.append(f"{curator.name} did not say which facts have ended")
                break
            for index, said in verdicts.items():
                earlier, later = pairs[index]
                verdict = _trusted(standing, earlier, later, ends=said == ["ended"])
                services.store.facts.judge(later.id, earlier.key, verdict)
                ended += bool(verdict)
    return ended


def _trusted(standing: StandingFacts, earlier: Fact, later: Fact, ends: bool) -> bool | None:
    """The model's verdict, or None if the words speak against it. The two facts are then still shown together.

    A small model would otherwise end one allergy with another, or clear an old address of all doubt.
    """
    subject, is_change = standing.subject(earlier), utterances.tells_of_change(later.text)
    if ends:
        is_backed = utterances.share_a_topic(earlier.text, later.text) and is_change
        return True if is_backed or not SUBJECTS[subject].can_be_several else None
    is_suspect = is_change and SUBJECTS[subject].is_narrow and standing.subject(later) == subject
    return None if is_suspect else False


def _open_pairs(standing: StandingFacts, frame: str | None) -> list[tuple[Fact, Fact]]:
    """The first pairs that lack a verdict, each with the earlier fact first. Both are of one person and one frame."""
    clear = [fact for fact in standing.facts if fact.is_clear and fact.frame == frame]
    holding: dict[tuple[int, str], list[Fact]] = {}
    pairs: list[tuple[Fact, Fact]] = []
    for later in clear:
        own = holding.setdefault(standing.person(later.module, later.speaker), [])
        closeness = standing.closeness(
            standing.vectors[later.row], standing.subjects[later.row], np.array([fact.row for fact in own], int)
        )
        closeness[[fact.passage == later.amends for fact in own]] = np.inf
        for at in np.argsort(-closeness, kind="stable")[:_COMPARED]:
            earlier = own[at]
            is_open = earlier.key not in later.verdicts and not standing.ended_by(earlier)
            if is_open and closeness[at] >= _WORTH_COMPARING and earlier.passage != later.passage:
                pairs.append((earlier, later))
        own[:] = [fact for fact in own if not later.verdicts.get(fact.key)] + [later]
        if len(pairs) >= _PAIRS_IN_A_CALL:
            break
    return pairs
