"""Gets the answers to sub-questions, from sub-agents or saved answers, and compares two by their values and units.

What cannot be parsed is not compared.
"""

import re
from decimal import Decimal
from typing import NamedTuple

from traversal.agent.moves import LoadSources
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.tools import Delegate
from traversal.agent.turn import Action
from traversal.answers import Finding, Quote
from traversal.navigators.guided.parts import Chain, Comparison
from traversal.retrieval import routing
from traversal.retrieval.walk import seeds
from traversal.store.records.derived import Derived
from traversal.text import words
from traversal.text.dates import MONTHS
from traversal.text.values import spell_dates, values

_MOST_WORDS_TO_BUILD_ON = 8


_MONTHS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, len(name))}


class SubAnswers(NamedTuple):
    """The outcomes of sub-questions, or else the actions that will get them. Neither, if none can be had."""

    outcomes: list[Finding]
    actions: list[Action]

    @property
    def answers(self) -> list[str]:
        """The short answers, if every sub-question has one."""
        found = [one.short_answer for one in self.outcomes if one.short_answer and one.status != "failed"]
        return found if len(found) == len(self.outcomes) else []

    @property
    def evidence(self) -> list[Quote]:
        """That of all the outcomes."""
        return [quote for outcome in self.outcomes for quote in outcome.evidence]


class SubQuestions:
    """Asks for one agent."""

    def __init__(self, run: Run, agent: Agent) -> None:
        self._run, self._agent = run, agent

    def ask(self, *asked: str, share: float | None = None) -> SubAnswers:
        """Those that are not yet answered are delegated together."""
        run, agent = self._run, self._agent
        known = {child.question: child.outcome for child in agent.children}
        saved, unread = {}, []
        for question in asked:
            if question not in known and (item := self._saved(question)):
                saved[question] = Finding.from_saved(item.body)
                unread += [id for id in item.sources if id not in agent.candidates.loaded]
        if not unread:
            known |= saved
        elif not (agent.idle_turns or agent.short_of):
            return SubAnswers([], [LoadSources(ids=unread)])
        unanswered = [question for question in asked if question not in known]
        if not unanswered:
            return SubAnswers([known[question] for question in asked], [])
        is_allowed = run.can_delegate(agent) and "delegate" in run.role(agent).tools
        if not is_allowed or agent.short_of or "delegate" in agent.refused_kinds:
            return SubAnswers([], [])
        return SubAnswers([], [Delegate(questions=unanswered, shares=[share] if share else [])])

    def follow(self, chain: Chain) -> SubAnswers:
        """Asks one hop after the other. There are outcomes only if both have led somewhere."""
        inner = self.ask(chain.inner, share=0.5)
        said = "".join(inner.answers).split()
        if not 0 < len(said) <= _MOST_WORDS_TO_BUILD_ON or said[0] in ("a", "an"):
            return SubAnswers([], inner.actions)
        outer = self.ask(chain.outer(inner.answers[0]))
        # The second hop may only have given its own subject back.
        if not outer.answers or words.term_set(outer.answers[0]) == words.term_set(inner.answers[0]):
            return SubAnswers([], outer.actions)
        return SubAnswers(inner.outcomes + outer.outcomes, [])

    def _saved(self, question: str) -> Derived | None:
        """A saved answer to a sub-question. It stands in for a sub-agent only while no passage in view is newer."""
        corpus = self._run.corpus.narrowed(routing.route(self._run.corpus, question))
        newest = corpus.store.catalog.newest(corpus.view)
        reusable = [recalled.id for recalled in seeds.recall(corpus, question) if recalled.reusable]
        for item in corpus.store.derived.get(reusable):
            if seeds.is_same(question, item.text) and newest <= item.body["newest"]:
                return item
        return None


def _date(text: str) -> list[int]:
    """The year, and the month and the day as far as they are given."""
    text = spell_dates(text)
    year = re.search(r"(?<![\d,.])\d{3,4}(?![\d,.]?\d)", text)
    if not year:
        return []
    before = text[: year.start()]
    month = [_MONTHS[word] for word in words.words(before) if word in _MONTHS][:1]
    day = [int(number) for number in re.findall(r"\d\d?", before)][:1] if month else []
    return [-int(year[0]) if re.search(r"\bBCE?\b", text) else int(year[0]), *month, *day]


def _date_order(a: str, b: str) -> int | None:
    first, second = _date(a), _date(b)
    if not (first and second):
        return None
    for one, other in zip(first, second, strict=False):
        if one != other:
            return one - other
    return 0 if len(first) == len(second) else None


def _amount_order(a: str, b: str) -> Decimal | None:
    firsts = [found[0] for found in (values(a), values(b)) if found and found[0].amounts]
    if len(firsts) < 2 or len({value.units[0].dimension if value.units else "" for value in firsts}) > 1:
        return None
    sizes = []
    for value in firsts:
        # "1,500" and "1.500" are both read as English has them.
        amount = max(value.amounts, key=abs) if "," in value.digits else min(value.amounts, key=abs)
        sizes.append(amount * (value.units[0].factor if value.units else 1))
    return sizes[0] - sizes[1]


def _same(a: str, b: str) -> Finding:
    """It is in doubt if it rests on words that differ, since one thing can have two names."""
    first, second = words.term_set(a), words.term_set(b)
    is_same, is_certain = first <= second or second <= first, first == second
    if not is_certain and all(len(text.split()) <= 2 for text in (a, b)) and (order := _amount_order(a, b)) is not None:
        is_same, is_certain = not order, bool(order) or not (_date(a) and _date(b))
    reason = "" if is_certain else f"One is “{a}”, and the other “{b}”."
    return Finding(answer="yes" if is_same else "no", inferred=True, reason=reason)


def combine(plan: Comparison, a: str, b: str) -> Finding | None:
    """The answer to a comparison from those to its two sub-questions, or None if they do not settle it."""
    if plan.how == "same":
        return _same(a, b)
    if plan.how == "each":
        return Finding(answer=a if words.key(a) == words.key(b) else f"{plan.options[0]}: {a}; {plan.options[1]}: {b}")
    order = _date_order(a, b) if plan.how in ("earlier", "later") else _amount_order(a, b)
    if not order:
        return None
    return Finding(answer=plan.options[(order < 0) != (plan.how in ("earlier", "less"))], inferred=True)
