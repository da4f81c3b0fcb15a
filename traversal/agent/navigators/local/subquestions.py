"""Gets the answers to sub-questions: from sub-agents that have ended, from saved answers, or by delegating."""

from collections.abc import Sequence
from typing import NamedTuple

from traversal.actions import Action, Delegate, LoadSources
from traversal.agent import saved_answers
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.plans import Chain, Plan
from traversal.protocols import Planner
from traversal.retrieval import derived, names, routing
from traversal.store.derived import Derived
from traversal.text import questions, words

_MOST_WORDS_TO_BUILD_ON = 8


class SubAnswers(NamedTuple):
    """The outcomes of sub-questions, or else the actions that will get them. Neither, if none can be had."""

    outcomes: list[Outcome]
    actions: list[Action]

    @property
    def answers(self) -> list[str]:
        """The short answers, if every sub-question has one."""
        found = [one.short_answer for one in self.outcomes if one.short_answer and one.status != "failed"]
        return found if len(found) == len(self.outcomes) else []


class SubQuestions:
    """Asks for one agent."""

    def __init__(self, run: Run, agent: Agent) -> None:
        self._run, self._agent = run, agent

    def plan(self, planner: Planner) -> Plan | None:
        """How a planner would split the agent's question."""
        corpus, candidates = self._run.corpus, self._agent.candidates
        question = questions.direct(candidates.searched.whole)
        searched = corpus.narrowed(module for module in corpus.scope.modules if module.id in candidates.modules)
        [best] = corpus.passages(candidates.loaded[:1])
        return planner.plan(question, names.titles(searched, question), best.body)

    def ask(self, *asked: str, share: float | None = None) -> SubAnswers:
        """Those that are not yet answered are delegated together."""
        run, agent = self._run, self._agent
        known = {child.question: child.outcome for child in agent.children}
        saved, unread = {}, []
        for question in asked:
            if question not in known and (item := self._saved(question)):
                saved[question] = saved_answers.outcome_of(item)
                unread += [id for id in item.sources if id not in agent.candidates.loaded]
        if not unread:
            known |= saved
        elif not (agent.idle_turns or agent.short_of):
            return SubAnswers([], [LoadSources(ids=unread)])
        unanswered = [question for question in asked if question not in known]
        if not unanswered:
            return SubAnswers([known[question] for question in asked], [])
        is_allowed = run.can_delegate(agent) and run.role(agent).allows("delegate")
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

    def quotes(self, outcomes: Sequence[Outcome]) -> list[Quote]:
        """All the evidence of some outcomes."""
        quotes = []
        for outcome in outcomes:
            for evidence in outcome.evidence:
                [passage] = self._run.corpus.passages([evidence.passage])
                quotes.append(Quote(passage, evidence.text(passage)))
        return quotes

    def _saved(self, question: str) -> Derived | None:
        """A saved answer to a sub-question. It stands in for a sub-agent only while no passage in view is newer."""
        corpus = self._run.corpus.narrowed(routing.route(self._run.corpus, question))
        newest = corpus.store.catalog.newest(corpus.view)
        reusable = [recalled.id for recalled in derived.recall(corpus, question) if recalled.reusable]
        for item in corpus.store.derived.get(reusable):
            if derived.is_same(question, item.text) and newest <= item.body["newest"]:
                return item
        return None
