"""Answers after a walk: from a saved answer, through sub-agents that take a part each, or by reading."""

from typing import NamedTuple

from traversal.actions import Action, Answer, Delegate, LoadSources, Note
from traversal.agent import saved_answers
from traversal.agent.navigators.local import compare, confidence, grammar
from traversal.agent.navigators.local.conflicts import ConflictResolver
from traversal.agent.navigators.local.extractive_reader import ExtractiveReader, Finding
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.plans import Chain, Comparison, Plan
from traversal.protocols import Planner, Reader
from traversal.retrieval import derived, names, routing
from traversal.store.derived import Derived
from traversal.text import words
from traversal.text.overlap import f1


class _SubAnswers(NamedTuple):
    """The outcomes of sub-questions, or else the actions that will get them. Neither, if none can be had."""

    outcomes: list[Outcome]
    actions: list[Action]


class Answering:
    """Works out one turn's actions for an agent that has finished its walk."""

    def __init__(self, run: Run, agent: Agent, prompts: Prompts, planner: Planner, reader: Reader) -> None:
        self._run, self._agent, self._question, self._planner = run, agent, agent.question, planner
        self._reader = ExtractiveReader(run.corpus, agent.candidates, prompts, reader)

    def from_saved(self) -> list[Action]:
        """The saved answer to this question, if nothing newer has turned up. Its quotes are checked like any others."""
        candidates = self._agent.candidates
        for saved in self._run.corpus.store.derived.get(candidates.reusable_answers):
            outcome = saved_answers.outcome_of(saved)
            is_current = set(saved.sources) <= set(candidates.loaded) and max(candidates.loaded) <= saved.body["newest"]
            if is_current and (derived.is_same(self._question, saved.text) or self._agrees(outcome)):
                why = f"From the answer saved for “{saved.text}”, with its quotes checked again."
                finding = Finding(outcome.answer, self._quotes([outcome]), outcome.signals, outcome.inferred, why)
                return self._answer(finding, outcome.probability)
        return []

    def _agrees(self, outcome: Outcome) -> bool:
        """Whether the new wording gets the same answer from the saved quotes alone."""
        if isinstance(self._plan(), Comparison) or grammar.is_yes_no(self._question):
            return False
        return f1(self._reader.read_quotes(self._quotes([outcome])), [outcome.answer or ""]) >= 0.6

    def actions(self) -> list[Action]:
        """An answer, or the delegation that one needs first."""
        if finding := self._reader.read_rows(self._agent.queried) or self._reader.next_episode():
            return self._answer(finding, finding.signals.get("settled"))
        plan = self._plan()
        if isinstance(plan, Comparison):
            return self._comparison(plan)
        return self._chain(plan) if plan else self._read()

    def _plan(self) -> Plan | None:
        corpus, modules = self._run.corpus, self._agent.candidates.modules
        searched = corpus.narrowed(module for module in corpus.scope.modules if module.id in modules)
        titles = names.titles(searched, self._question)
        return self._planner.plan(self._question, titles, self._reader.passages[0].body)

    def _ask(self, *questions: str, share: float | None = None) -> _SubAnswers:
        run, agent = self._run, self._agent
        known = {child.question: child.outcome for child in agent.children}
        saved, unread = {}, []
        for question in questions:
            if question not in known and (item := self._saved(question)):
                saved[question] = saved_answers.outcome_of(item)
                unread += [id for id in item.sources if id not in agent.candidates.loaded]
        if not unread:
            known |= saved
        elif not (agent.idle_turns or agent.short_of):
            return _SubAnswers([], [LoadSources(ids=unread)])
        unanswered = [question for question in questions if question not in known]
        if not unanswered:
            return _SubAnswers([known[question] for question in questions], [])
        is_allowed = run.can_delegate(agent) and run.role(agent).allows("delegate")
        if not is_allowed or agent.short_of or "delegate" in agent.refused_kinds:
            return _SubAnswers([], [])
        return _SubAnswers([], [Delegate(questions=unanswered, shares=[share] if share else [])])

    def _saved(self, question: str) -> Derived | None:
        """A saved answer to a sub-question. It stands in for a sub-agent only while no passage in view is newer."""
        corpus = self._run.corpus.narrowed(routing.route(self._run.corpus, question))
        newest = corpus.store.catalog.newest(corpus.view)
        reusable = [recalled.id for recalled in derived.recall(corpus, question) if recalled.reusable]
        for item in corpus.store.derived.get(reusable):
            if derived.is_same(question, item.text) and newest <= item.body["newest"]:
                return item
        return None

    def _chain(self, plan: Chain) -> list[Action]:
        inner, actions = self._ask(plan.inner, share=0.5)
        if not inner or not confidence.can_build_on(inner[0]):
            return actions or self._read(unresolved=True)
        outer, actions = self._ask(plan.outer(inner[0].answer or ""))
        if not outer or not outer[0].answer or outer[0].status == "failed":
            return actions or self._read(unresolved=True)
        if words.term_set(outer[0].answer) == words.term_set(inner[0].answer or ""):
            # The second hop has only given its own subject back.
            return self._read(unresolved=True)
        joined = self._joined(outer[0].answer, inner + outer, outer[0].inferred, "chain")
        if confidence.probability(joined.signals) >= confidence.SURE or grammar.wants_explanation(self._question):
            return self._answer(joined)
        # The grammar may have cut the question in the wrong place, so the reader gets it whole too.
        whole = self._finding()
        joined.signals["agreed"] = f1(whole.answer, [joined.answer or ""])
        whole.signals["unresolved"] = 1
        gain = confidence.probability(whole.signals) - confidence.probability(joined.signals)
        return self._answer(whole if whole.answer and gain > 0.1 else joined)

    def _comparison(self, plan: Comparison) -> list[Action]:
        outcomes, actions = self._ask(*plan.questions)
        answers = [outcome.answer for outcome in outcomes if outcome.answer and outcome.status != "failed"]
        if len(answers) == 2 and (answer := compare.combine(plan, *answers)):
            return self._answer(self._joined(answer, outcomes, plan.how != "each", "several"))
        return actions or self._read(unresolved=True, options=plan.options if plan.is_choice else ())

    def _quotes(self, outcomes: list[Outcome]) -> list[Quote]:
        quotes = []
        for outcome in outcomes:
            for evidence in outcome.evidence:
                [passage] = self._run.corpus.passages([evidence.passage])
                quotes.append(Quote(passage, evidence.text(passage)))
        return quotes

    def _joined(self, answer: str, parts: list[Outcome], inferred: bool, how: str) -> Finding:
        """One finding from the outcomes of sub-questions."""
        quotes = self._quotes(parts)
        signals = confidence.weakest(part.signals for part in parts) | {how: 1}
        why = " ".join(dict.fromkeys(part.reason for part in parts if part.signals.get("doubt")))
        signals |= self._reader.support(answer, quotes) | {"doubt": float(bool(why))}
        return Finding(answer, quotes, signals, inferred, why)

    def _finding(self, options: tuple[str, ...] = ()) -> Finding:
        finding = self._reader.read(options)
        return ConflictResolver(self._reader, finding).resolve() if finding.is_span else finding

    def _read(self, unresolved: bool = False, options: tuple[str, ...] = ()) -> list[Action]:
        explains = grammar.wants_explanation(self._question)
        finding = self._reader.passages_as_answer() if explains else self._finding(options)
        finding.signals["unresolved"] = unresolved
        return self._answer(finding, finding.signals.get("settled"))

    def _answer(self, finding: Finding, probability: float | None = None) -> list[Action]:
        agent = self._agent
        probability = confidence.probability(finding.signals) if probability is None else probability
        if not finding.answer or confidence.is_silence(finding.signals, probability):
            why = "No answer could be read from the documents."
            if agent.queried and "how many" in self._question.lower():
                why += " Counting rows takes a chat model."
            return [Answer(why=why, signals=finding.signals)]
        answer = Answer(
            answer=finding.answer,
            quotes=[quote.text for quote in finding.quotes],
            inferred=finding.inferred,
            sure=probability >= confidence.SURE and not finding.signals.get("doubt") and not agent.short_of,
            why=finding.why,
            probability=probability,
            signals=finding.signals,
        )
        if agent.children:
            return [answer]
        own = [quote for quote in finding.quotes if quote.passage.id in agent.candidates.loaded]
        return [*(Note(id=quote.passage.id, quote=quote.text) for quote in own), answer]
