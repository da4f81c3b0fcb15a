"""Has a chat model write standing facts, and say which of them a later one ends. Code checks every quote."""

import re
from dataclasses import replace

import numpy as np

from traversal.answers import checks
from traversal.answers.checks.grounds import Grounds
from traversal.consolidation.curator import Curator, numbered
from traversal.consolidation.statements import Statement, statements
from traversal.documents import Module, View
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.facts import Fact, StandingFacts
from traversal.runner.services import Services
from traversal.store import Store
from traversal.store.records.derived import Derived
from traversal.text import languages, utterances, words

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
    return quote if checks.fault(wording, Grounds("", (quote,), around=around, headings=around)) else wording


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
