"""Has a chat model read whole stretches of conversation, and add, end or reject facts in one call for each.

The model does the understanding. Code checks that each quote is in its message, and that a wording adds nothing to it.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, ValidationError

from traversal.answers import checks, quotes
from traversal.answers.checks import ClaimSources
from traversal.consolidation.curator import Curator
from traversal.consolidation.facts import Statement, statements
from traversal.documents import Module, Passage, View
from traversal.results import Slept
from traversal.retrieval.facts import Fact, StandingFacts
from traversal.runner.services import Services
from traversal.store.records.derived import Derived
from traversal.text import words

_STRETCH_WORDS = 1200
_MOST_TURNS = 200
_ASSISTANT_CHARACTERS = 240
"""Its turns are there only to make sense of the replies."""
_MOST_KNOWN = 60
_LONGEST_FACT = 200


class _Line(BaseModel):
    """One line of the model's reply. Facts go by their numbers in the prompt and the reply."""

    id: int = 0
    turn: int
    quote: str
    fact: str = ""
    ends: list[int] = []
    rejects: list[int] = []


def review(services: Services, modules: list[Module], curator: Curator, report: Slept) -> None:
    """Reads the episodes that no model has read yet, as far as the budget goes."""
    store = services.store
    readable = tuple(module for module in store.facts.with_episodes(modules) if curator.may_read(module))
    for module in readable:
        unread = store.facts.unread("written", module)
        while unread:
            turns, taken = _next_stretch(services, module, unread)
            if any(turn.is_told_by_a_person for turn in turns):
                view = View(readable, owner=services.owner, frame=turns[0].frame)
                if not _Stretch(services, view, turns, curator).review(report):
                    return
            store.facts.mark_read("written", module, unread[taken - 1])
            unread = unread[taken:]


def _next_stretch(services: Services, module: Module, ids: list[int]) -> tuple[list[Passage], int]:
    """The turns for one call, which are of one frame, and how many of the ids they take."""
    passages = services.store.catalog.passages(View((module,), any_frame=True), ids[:_MOST_TURNS])
    turns, size, taken = list[Passage](), 0, 0
    for passage in map(passages.get, ids[:_MOST_TURNS]):
        if passage and turns and (passage.frame != turns[0].frame or size >= _STRETCH_WORDS):
            break
        taken += 1
        if passage:
            turns.append(passage)
            size += words.size(_shown(passage))
    return sorted(turns, key=lambda turn: (turn.moment or "", turn.id)), taken


def _shown(turn: Passage) -> str:
    return words.shorten(turn.text, _ASSISTANT_CHARACTERS) if turn.speaker == "assistant" else words.squeeze(turn.text)


class _Stretch:
    """Some turns of one module, with the facts that were known before them."""

    def __init__(self, services: Services, view: View, turns: list[Passage], curator: Curator) -> None:
        self._services, self._turns, self._curator = services, turns, curator
        self._corpus = services.corpus(view)
        self._standing = StandingFacts(self._corpus)
        self._known = self._related()

    def _related(self) -> list[Fact]:
        """The reviewed facts of this tenant that still hold. Of many, those that are most like any turn."""
        standing, turns = self._standing, self._turns
        tenant, last = standing.person(turns[0].module_id, "")[0], turns[-1]
        earlier = standing.facts[: standing.row_before(last.moment or "", last.id) + 1]
        known = [one for one in earlier if one.is_clear and one.is_reviewed and not standing.ended_by(one)]
        known = [one for one in known if standing.person(one.module, "")[0] == tenant and one.frame == last.frame]
        if len(known) > _MOST_KNOWN:
            said = np.array(list(self._corpus.vectors(turn.id for turn in turns).values()))
            known.sort(key=lambda one: -float((said @ standing.vectors[one.row]).max()))
        return sorted(known[:_MOST_KNOWN], key=lambda one: one.row)

    def review(self, report: Slept) -> bool:
        """Makes the call and stores what passes the checks. False if the stretch must wait for the next time."""
        curator, turns = self._curator, self._turns
        sources = [*turns, *self._corpus.passages(one.passage for one in self._known)]
        numbered = [
            (number, turn.speaker or "user", _shown(turn), turn.written) for number, turn in enumerate(turns, 1)
        ]
        days = [(day, list(own)) for day, own in itertools.groupby(numbered, key=lambda turn: turn[3])]
        reply = curator.write("review-facts", sources, known=self._known, days=days)
        if reply is None:
            return False
        lines = list(_parsed(reply))
        if not lines and words.words(reply) != ["none"]:
            curator.failures.append(f"{curator.name} did not give facts in the form that was asked for")
            return False
        items = self._checked(lines)
        store = self._services.store
        report.facts_written += sum(not item.body.get("is_rejected") for item in items.values())
        report.facts_ended += len({key for item in items.values() for key in item.body["verdicts"]})
        store.derived.put(list(items.values()), self._services.embedder([turns[0].module_id]).embed)
        stated = [fact for turn in turns for fact in self._standing.in_passage(turn.id) if not fact.is_reviewed]
        store.facts.reject(fact.id for fact in stated if fact.key not in items and not self._standing.ended_by(fact))
        return True

    def _checked(self, lines: list[_Line]) -> dict[str, Derived]:
        """The facts to store, by their keys."""
        # By their numbers: the key, the text and the moment of each fact that a line may end.
        said = self._standing.table.said
        earlier = {number: (one.key, one.text, said[one.row]) for number, one in enumerate(self._known, 1)}
        items: dict[str, Derived] = {}
        for line in sorted(lines, key=lambda line: line.turn):
            statement = self._statement(line, items)
            if not statement or not (line.fact or line.rejects):
                continue
            when = statement.passage.moment or "", statement.passage.id
            named = [earlier[number] for number in (*line.ends, *line.rejects) if number in earlier]
            verdicts = {key: True for key, text, moment in named if moment <= when and _may_end(statement.text, text)}
            text = self._wording(line.fact, statement)
            body = {"lasts": 1, "author": self._curator.name, "verdicts": verdicts, "is_rejected": not line.fact}
            items[statement.key] = statement.as_fact(text, **body)
            earlier.setdefault(line.id, (statement.key, text, when))
        return items

    def _statement(self, line: _Line, taken: dict[str, Derived]) -> Statement | None:
        """What a line quotes, unless that is not in a person's turn, or the user has had the last word on it."""
        turn = self._turns[line.turn - 1] if 0 < line.turn <= len(self._turns) else None
        span = quotes.locate(line.quote, turn.text) if turn and turn.is_told_by_a_person else None
        if not (turn and span):
            return None
        quoted = Statement(turn, span.start, span.end)
        sentences = [one for one in statements(turn) if one.start < span.end and span.start < one.end] or [quoted]
        is_dropped = any(self._services.store.forgotten.has(turn.family, one.key) for one in (*sentences, quoted))
        own = [fact for fact in self._standing.in_passage(turn.id) if fact.start < span.end and span.start < fact.end]
        if is_dropped or any(fact.is_reviewed or self._standing.ended_by(fact) for fact in own):
            return None
        # Whole sentences, so that no "not" is cut off. A second fact in one has its own start, and so its own key.
        whole = Statement(turn, sentences[0].start, max(span.end, sentences[-1].end))
        return next((one for one in (whole, whole._replace(start=span.start)) if one.key not in taken), None)

    def _wording(self, wording: str, statement: Statement) -> str:
        """The model's words, or else the quote. A fact falls with one message, so it may hold nothing of another."""
        turn, wording = statement.passage, words.shorten(wording, _LONGEST_FACT)
        own = f"{turn.searchable} {turn.speaker or 'user'}"
        others = " ".join([*(one.text for one in self._turns), *(one.text for one in self._known)])
        is_borrowed = (words.term_set(wording) - words.term_set(own)) & words.term_set(others)
        is_its_own = words.term_set(wording) & words.term_set(statement.text) and not is_borrowed
        sources = ClaimSources("", (words.squeeze(turn.text),), around=own, headings=own)
        return wording if is_its_own and not checks.fault(wording, sources) else statement.text


def _may_end(later: str, earlier: str) -> bool:
    """An allergy that is wrongly ended can do harm, so what ends one must name it."""
    allergies = {term for term in words.term_set(earlier) if term.startswith("allerg")}
    return not allergies or bool((words.term_set(earlier) - allergies) & words.term_set(later))


def _parsed(reply: str) -> Iterator[_Line]:
    for line in reply.splitlines():
        try:
            yield _Line.model_validate_json(line.strip().rstrip(","))
        except ValidationError:
            continue
