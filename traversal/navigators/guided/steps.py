"""The fixed steps of a guided agent: look up, reuse, sweep for a list, split the question, read, and read on once."""

from traversal.agent.moves import Conclude, DismissSaved
from traversal.agent.run import Run, resolve
from traversal.agent.state import Agent
from traversal.agent.tools import Rank, Sweep
from traversal.agent.turn import Action
from traversal.answers import Finding
from traversal.answers.excerpts import Excerpter, around, laid_out
from traversal.answers.quotes import f1
from traversal.answers.segments import results
from traversal.navigators.guided import doubts, lookups
from traversal.navigators.guided.parts import Chain, Choice, Comparison, Planner, QueueRanker, Reader
from traversal.navigators.guided.subquestions import SubQuestions, combine
from traversal.retrieval.walk import seeds
from traversal.text import questions, words

_ROWS_READ = 8
_PREVIEWS = 8
_READ_ON = 3
"""Passages."""
_CALLS_A_SLICE = 4
"""A sweep takes at most one in so many of the calls that are left, since each takes a small model a while."""
_SAME_ANSWER = 0.6
"""An F1."""


class Steps:
    """Works out one turn's actions for an agent that has finished its walk. It reads the store."""

    def __init__(
        self, run: Run, agent: Agent, excerpter: Excerpter, planner: Planner, ranker: QueueRanker, reader: Reader
    ) -> None:
        self._run, self._agent, self._corpus, self._excerpter = run, agent, run.corpus_of(agent), excerpter
        self._planner, self._ranker, self._reader = planner, ranker, reader
        self._question, self._sub_questions = agent.candidates.searched.whole, SubQuestions(run, agent)

    def actions(self) -> list[Action]:
        """Those of the first step that has any: an answer, or the queries, sub-agents or loads that one needs first."""
        for look_up in (lookups.queries, lookups.count, lookups.of_a_period, lookups.not_found):
            if found := look_up(self._run, self._agent):
                return found
        return self._from_saved() or self._from_rows() or self._sweep() or self._split() or self._read()

    def _conclude(self, draft: Finding) -> list[Action]:
        """Whoever read it, a draft is not trusted if it is from another source or time, or the budget cut it short."""
        quotes = draft.evidence or [quote for excerpt in draft.excerpts for quote in excerpt.evidence]
        mismatch = doubts.reason(self._corpus, self._agent.candidates, quotes)
        if mismatch:
            draft.signals["doubt"] = 1
        return [Conclude(draft=draft.doubted(mismatch) if quotes and (mismatch or self._agent.short_of) else draft)]

    # Saved answers

    def _from_saved(self) -> list[Action]:
        """The saved answer, if nothing newer has turned up. A chat model that the user has named reads for itself."""
        agent, candidates = self._agent, self._agent.candidates
        if self._run.costs:
            return []
        for saved in self._corpus.store.derived.get(candidates.reusable_answers):
            draft = Finding.from_saved(saved.body)
            is_current = set(saved.sources) <= set(candidates.loaded) and max(candidates.loaded) <= saved.body["newest"]
            if is_current and (seeds.is_same(agent.question, saved.text) or self._agrees(draft, saved.text)):
                reason = f"From the answer saved for “{saved.text}”, with its quotes checked again. {draft.reason}"
                shown = [] if agent.parent else around(self._corpus, draft.evidence)
                return self._conclude(draft.but(reason=reason.strip(), excerpts=laid_out(shown)))
        return [DismissSaved()] if agent.may_walk and candidates.reusable_answers else []

    def _agrees(self, saved: Finding, saved_question: str) -> bool:
        """Whether the new wording gets the same answer from the saved quotes, and asks for nothing beside them."""
        question, passages = self._agent.candidates.searched.for_reading, self._corpus.passages(saved.cited)
        if isinstance(self._planner.plan(self._question), Comparison | Choice) or not questions.wants_span(question):
            return False
        # A new word that stands elsewhere in the cited passages points to another of their facts.
        said = [*(passage.label for passage in passages), *map(self._run.quoted, saved.evidence), saved_question]
        new = words.term_set(question).difference(words.terms(" ".join(said)))
        if new.intersection(words.terms(" ".join(passage.body for passage in passages))):
            return False
        return f1(self._reader.read_quotes(saved.evidence), [saved.answer or ""]) >= _SAME_ANSWER

    def _from_rows(self) -> list[Action]:
        """The answer in what queries have returned, or in the episode next to one that the question describes."""
        rows = results(self._corpus, [row for query in self._agent.queries for row in query.rows[:_ROWS_READ]])
        draft = self._reader.read_rows(rows) if rows else None
        draft = draft or lookups.next_episode(self._corpus, self._agent, self._excerpter)
        return self._conclude(draft) if draft else []

    # Lists

    def _sweep(self) -> list[Action]:
        run, agent = self._run, self._agent
        if agent.sweeps and agent.sweeps[0].items:
            sweep = agent.sweeps[0]
            extent = "the sections that fit best" if sweep.scope else "everything in view"
            reason = f"The model read {extent} in slices. A small one misses items, so the list may be partial."
            return [Conclude(draft=Finding(answer=f"[{sweep.id}]", reason=reason))]
        is_allowed = run.can_delegate(agent) and "sweep" in run.role(agent).tools and not agent.short_of
        is_tried = agent.sweeps or "sweep" in agent.refused_kinds or agent.queries
        if not (self._reader.slice_words and is_allowed) or is_tried or not questions.asks_for_all(self._question):
            return []
        return [Sweep(question=self._question, scope=self._scope_to_sweep())]

    def _scope_to_sweep(self) -> list[str]:
        """Everything, if the calls allow that, and else as many of the likeliest sections as they do."""
        run, agent, corpus = self._run, self._agent, self._run.corpus_of(self._agent)
        room = (
            max(1, run.ledger.left(agent.id).calls // _CALLS_A_SLICE)
            * self._reader.slice_words
            * words.CHARACTERS_A_WORD
        )
        if corpus.store.contents.totals(corpus.scope).characters <= room:
            return []
        scope, taken = list[str](), set[int]()
        for id in [*agent.has_read, *agent.queue.front]:
            section = [] if id in taken else resolve(run, agent, [f"p{id}"])
            size = sum(passage.characters for passage in section)
            if section and (size <= room or not scope):
                scope.append(f"p{id}")
                taken |= {passage.id for passage in section}
                room -= size
        return scope

    # Sub-questions

    def _split(self) -> list[Action]:
        """Nothing, if the question is to be read whole."""
        if questions.asks_for_all(self._question) or not self._reader.is_fluent:
            return []
        plan = self._planner.plan(self._question)
        if isinstance(plan, Comparison):
            return self._compare(plan)
        if isinstance(plan, Choice):
            return self._read(plan.options, is_unresolved=True)
        return self._follow(plan) if plan and not questions.is_yes_no(self._question) else []

    def _follow(self, chain: Chain) -> list[Action]:
        hops = self._sub_questions.follow(chain)
        if not hops.outcomes:
            return hops.actions or self._read(is_unresolved=True)
        joined = Finding(answer=hops.answers[-1], evidence=hops.evidence, inferred=hops.outcomes[-1].inferred)
        return self._conclude(self._reader.rate(joined, hops.outcomes, is_chain=True))

    def _compare(self, plan: Comparison) -> list[Action]:
        sides, joined = self._sub_questions.ask(*plan.questions), None
        if sides.answers and plan.how != "read":
            joined = combine(plan, *sides.answers)
        elif sides.answers and (answer := self._reader.read_quotes(sides.evidence)):
            joined = Finding(answer=answer, inferred=True, reason="Code cannot check how this was put together.")
        if joined:
            return self._conclude(self._reader.rate(joined.but(evidence=sides.evidence), sides.outcomes, False))
        offers_names = plan.how not in ("same", "each", "read") and not questions.is_yes_no(self._question)
        return sides.actions or self._read(plan.options if offers_names else (), is_unresolved=True)

    # Reading

    def _read(self, options: tuple[str, ...] = (), is_unresolved: bool = False) -> list[Action]:
        """If the reader finds nothing, the ranker places the head of the queue once, and that is read too."""
        agent, draft = self._agent, self._reader.read(options, is_unresolved)
        may_read_on = not (draft.answer or agent.has_just("rank") or agent.short_of) and agent.queue.ids
        if may_read_on and (order := self._ranker.choose(agent.queue.ids[:_PREVIEWS])):
            return [Rank(ids=order[:_READ_ON], load=_READ_ON)]
        return self._conclude(draft)
