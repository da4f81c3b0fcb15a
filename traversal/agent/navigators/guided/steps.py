"""The fixed steps of a guided agent: sweep for a list, split a question, read, and read on once if need be."""

import functools
from dataclasses import replace

import numpy as np

from traversal.actions import Action, Answer, Conclude, Rank, Sweep
from traversal.agent import counting, previews, scopes
from traversal.agent.navigators.guided import replies
from traversal.agent.navigators.guided.material import Material, source_text
from traversal.agent.navigators.guided.tasks import TaskRunner, Written
from traversal.agent.navigators.local import absence, compare, excerpts, lookup
from traversal.agent.navigators.local.excerpts import Excerpter
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.navigators.local.segments import Segment
from traversal.agent.navigators.local.subquestions import SubQuestions
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.plans import Chain, Comparison
from traversal.protocols import Planner
from traversal.text import questions, words

_PREVIEWS = 8
_READ_ON = 3
"""Passages."""
_ROWS_READ = 10
_CHARACTERS_A_WORD = 6
_CALLS_A_SLICE = 4
"""A sweep takes at most one in so many of the calls that are left, since each takes a small model a while."""
_WORTH_READING = 0.02
"""Of the best segment's probability."""
_LIKELY_SOURCE = 0.2
"""A small model also answers from a sentence that is beside the point, and the checks cannot tell."""
_SHOWN_DESPITE_SILENCE = 0.3
_NOTHING = "The model found no answer in the passages that fit best."


class Steps:
    """Works out one turn's actions. What reads the store runs on the run's workers."""

    def __init__(
        self, run: Run, agent: Agent, model: TaskRunner, planner: Planner, reading_words: int, slice_words: int
    ) -> None:
        self._run, self._agent, self._model, self._planner, self._work = run, agent, model, planner, run.workers.run
        self._question = questions.direct(agent.candidates.searched.whole)
        self._reading_words, self._slice_words = reading_words, slice_words
        self._sub_questions = SubQuestions(run, agent)

    async def actions(self) -> list[Action]:
        """An answer, or the queries, sub-agents or loads that one needs first."""
        run, agent = self._run, self._agent
        if not agent.candidates.loaded:
            return [Answer()]
        return (
            await self._work(lookup.queries, run, agent)
            or await self._work(counting.wanted, run, agent)
            or await self._work(absence.not_found, run, agent)
            or await self._work(self._sweep)
            or await self._split()
            or await self._read()
        )

    def without_model(self, cause: str) -> list[Action]:
        """What fits the question best, for when the model cannot be asked."""
        return [Conclude(answer=Answer(why=cause), excerpts=excerpts.laid_out(self._best()))]

    # Lists

    def _sweep(self) -> list[Action]:
        run, agent = self._run, self._agent
        if agent.sweeps and agent.sweeps[0].items:
            [sweep] = agent.sweeps
            extent = "the sections that fit best" if sweep.scope else "everything in view"
            why = f"The model read {extent} in slices. A small one misses items, so the list may be partial."
            return [Conclude(answer=Answer(answer=f"[{sweep.id}]", sure=False, why=why), excerpts=[])]
        is_allowed = run.can_delegate(agent) and run.role(agent).allows("sweep") and not agent.short_of
        is_tried = agent.sweeps or "sweep" in agent.refused_kinds or agent.queried
        if not is_allowed or is_tried or not questions.asks_for_all(self._question):
            return []
        return [Sweep(question=self._question, scope=self._scope_to_sweep())]

    def _scope_to_sweep(self) -> list[str]:
        """Everything, if the calls allow that, and else as many of the likeliest sections as they do."""
        run, agent, corpus = self._run, self._agent, self._run.corpus_of(self._agent)
        room = max(1, run.ledger.left(agent.id).calls // _CALLS_A_SLICE) * self._slice_words * _CHARACTERS_A_WORD
        if corpus.store.contents.totals(corpus.scope).characters <= room:
            return []
        scope, taken = list[str](), set[int]()
        for id in [*agent.has_read, *agent.queue.front]:
            section = [] if id in taken else scopes.resolve(run, agent, [f"p{id}"])
            size = sum(passage.characters for passage in section)
            if section and (size <= room or not scope):
                scope.append(f"p{id}")
                taken |= {passage.id for passage in section}
                room -= size
        return scope

    # Sub-questions

    async def _split(self) -> list[Action]:
        """Nothing, if the question is to be read whole: it is simple, or its sub-agents have led nowhere."""
        run, agent = self._run, self._agent
        if not run.can_delegate(agent) or agent.queried or agent.sweeps or questions.is_keywords(self._question):
            return []
        plan = await self._work(self._sub_questions.plan, self._planner)
        if isinstance(plan, Comparison):
            return await self._work(self._compare, plan)
        if questions.is_yes_no(self._question) or questions.wants_explanation(self._question):
            return []
        chain = plan if isinstance(plan, Chain) else None
        if not agent.parent:
            written = await self._model.ask("plan", self._question)
            own = replies.sub_questions(written.text, self._question)
            if isinstance(own, tuple):
                return await self._side_by_side(own)
            # A small model says "none" to most questions, so that does not overrule the grammar.
            chain = own or chain
        return await self._work(self._follow, chain) if chain else []

    def _follow(self, chain: Chain) -> list[Action]:
        hops = self._sub_questions.follow(chain)
        return self._joined(hops.answers[-1], hops.outcomes) if hops.outcomes else hops.actions

    def _compare(self, plan: Comparison) -> list[Action]:
        sides = self._sub_questions.ask(*plan.questions)
        if sides.answers and (combined := compare.combine(plan, *sides.answers)):
            return self._joined(combined.answer, sides.outcomes, plan.how != "each", combined.is_certain)
        return sides.actions

    async def _side_by_side(self, asked: tuple[str, str]) -> list[Action]:
        """The model answers from what two sub-agents have quoted. Code cannot check how it puts that together."""
        sides = await self._work(self._sub_questions.ask, *asked)
        if not sides.answers:
            return sides.actions
        material = Material(excerpts.around(await self._work(self._sub_questions.quotes, sides.outcomes)))
        written = await self._model.ask("read", self._question, material.text)
        if replies.says_nothing(written.text):
            return []
        return await self._work(self._joined, replies.answer(written.text), sides.outcomes, True, False)

    def _joined(self, text: str, parts: list[Outcome], inferred: bool = False, is_sure: bool = True) -> list[Action]:
        quotes = self._sub_questions.quotes(parts)
        is_sure = is_sure and all(part.status == "answered" for part in parts)
        why = "" if is_sure else _unconfirmed(text)
        answer = Answer(answer=text, quotes=[one.text for one in quotes], inferred=inferred, sure=is_sure, why=why)
        return self._conclusion(answer, excerpts.around(quotes))

    # Reading

    @functools.cached_property
    def _excerpter(self) -> Excerpter:
        return Excerpter(self._run.corpus_of(self._agent), self._agent.candidates)

    @property
    def _has_read_on(self) -> bool:
        return any(isinstance(action, Rank) for action in self._agent.actions)

    def _best(self, sources: list[Segment] | None = None) -> list[Segment]:
        """What to show in place of an answer, with more weight on the segments that the model's answer rests on."""
        quotes = [Quote(segment.passage, source_text(segment)) for segment in sources or ()]
        return self._excerpter.best(self._excerpter.probabilities(quotes, trust=1))

    def _material(self) -> Material:
        """The rows that queries returned, or else the likeliest segments of the passages not yet read."""
        agent, rows = self._agent, []
        for table in self._run.corpus.passages(agent.queried):
            for row in agent.queried[table.id][:_ROWS_READ]:
                rows.append(Segment(replace(table, text=row), 0, len(row), "sentence", row))
        if rows:
            return Material(rows)
        probabilities = self._excerpter.probabilities()
        new = {id for result in agent.results for id in result.loaded} if self._has_read_on else set()
        is_new = np.array([segment.passage.id in new for segment in self._excerpter.segments])
        probabilities = probabilities * is_new if is_new.any() else probabilities
        return Material(self._excerpter.best(probabilities, self._reading_words, _WORTH_READING))

    async def _read(self) -> list[Action]:
        material = await self._work(self._material)
        written = await self._model.ask("name" if self._agent.parent else "read", self._question, material.text)
        if not replies.says_nothing(written.text):
            return await self._work(self._answer, written, material)
        return await self._read_on() or await self._work(self._not_stated)

    async def _read_on(self) -> list[Action]:
        """The model places the head of the queue, and the engine reads down its order."""
        run, agent = self._run, self._agent
        ids = agent.queue.ids[:_PREVIEWS]
        if not ids or self._has_read_on or agent.short_of or run.ledger.left(agent.id).calls < 2:
            return []

        def listed() -> str:
            numbered = enumerate(run.corpus.passages(ids), 1)
            return "\n".join(f"{number}. {previews.preview(run, agent, passage)}" for number, passage in numbered)

        written = await self._model.ask("order", self._question, await self._work(listed))
        order = replies.fused_order(written.text, ids)
        return [Rank(ids=order[:_READ_ON], load=_READ_ON)] if order else []

    def _not_stated(self) -> list[Action]:
        excerpter = self._excerpter
        if self._agent.parent or excerpter.is_unrelated or excerpter.probabilities().max() < _SHOWN_DESPITE_SILENCE:
            return [Answer(why=_NOTHING)]
        return self.without_model("The model found no answer here, but this fits the question best.")

    def _answer(self, written: Written, material: Material) -> list[Action]:
        text = replies.answer(written.text)
        claims = [text[start:end] for start, end in words.sentences(text)]
        sources = list(dict.fromkeys(one for claim in claims for one in material.tied(claim, self._question)))
        rated = dict(zip(self._excerpter.segments, self._excerpter.probabilities().tolist(), strict=True))
        likelihood = max((rated.get(source, 1) for source in sources), default=0)
        # The checks compare words, and cannot tell whether a verdict follows from them.
        is_sure = likelihood >= _LIKELY_SOURCE and not (written.is_cut_off or questions.is_yes_no(self._question))
        answer = Answer(
            answer=text,
            quotes=list(map(source_text, sources)),
            sure=is_sure,
            why="" if is_sure else _unconfirmed(text),
            signals={"segment": likelihood},
        )
        return self._conclusion(answer, [] if self._agent.queried else self._best(sources))

    def _conclusion(self, answer: Answer, shown: list[Segment]) -> list[Action]:
        return [Conclude(answer=answer, excerpts=[] if self._agent.parent else excerpts.laid_out(shown))]


def _unconfirmed(text: str) -> str:
    return f"The model's answer is “{words.shorten(text, 300)}”, which code cannot confirm."
