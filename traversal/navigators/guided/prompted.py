"""The guided navigator's parts as short prompts, which any chat model can follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.tools import Answer
from traversal.agent.turn import Action
from traversal.answers import Finding, Quote, QuotedClaim, checks, quotes
from traversal.answers.excerpts import Excerpter, around, laid_out
from traversal.answers.segments import Segment, segments
from traversal.documents import Passage
from traversal.models.calibration import CLEAR_GAP, MAY_ANSWER
from traversal.navigators import preview
from traversal.navigators.guided import tasks
from traversal.navigators.guided.parts import Comparison, Plan, Planner
from traversal.navigators.guided.tasks import TaskRunner
from traversal.retrieval.corpus import Corpus
from traversal.text import questions, words

READINGS_IN_A_SLICE = 2
"""A small model misses items in a long text."""
_PLACE_CHARACTERS = 100


@dataclass(frozen=True)
class Material:
    """Some segments, in the order in which they are shown."""

    segments: Sequence[Segment]

    @property
    def text(self) -> str:
        """With a line that names the place wherever that changes. Rows have their columns' names in every cell."""
        lines, last = [], None
        for segment in self.segments:
            if (place := _place(segment.passage)) != last:
                lines.append(f"\n# {place}")
            lines.append(segment.prose if segment.cells else segment.text)
            last = place
        return "\n".join(lines).strip()

    def tied(self, claim: str, question: str) -> list[Segment]:
        """The segments that a claim rests on; none, if it has no word in common with any."""
        # On a page about someone, the sentence that answers says "she", and only the title has the name.
        texts = [f"{segment.passage.title}: {segment.prose}" for segment in self.segments]
        said = words.term_set(question if checks.is_verdict(claim) else claim)
        chosen = quotes.cover(claim, question, texts)
        return [self.segments[index] for index in chosen if said & words.term_set(texts[index])]


def _place(passage: Passage) -> str:
    place = " > ".join(dict.fromkeys(filter(None, (passage.title, passage.heading.rpartition(" > ")[2]))))
    day = str(passage.written) if passage.written and str(passage.written) not in place else ""
    return ", ".join(filter(None, [words.shorten(place or passage.document, _PLACE_CHARACTERS), passage.speaker, day]))


class PromptPlanner:
    """A `Planner` that asks the model, and falls back on the grammar."""

    def __init__(self, model: TaskRunner, grammar: Planner, may_ask: bool) -> None:
        self._model, self._grammar, self._may_ask = model, grammar, may_ask

    def plan(self, question: str) -> Plan | None:
        """A small model says "none" to most questions, so that does not overrule the grammar."""
        plan = self._grammar.plan(question)
        if isinstance(plan, Comparison):
            return plan
        if not questions.wants_span(question):
            return None
        own = tasks.sub_questions(self._model.ask("plan", question).text, question) if self._may_ask else None
        return own or plan


class PromptRanker:
    """A `QueueRanker` that shows the model a glimpse of each passage."""

    def __init__(self, model: TaskRunner, run: Run, agent: Agent) -> None:
        self._model, self._run, self._agent = model, run, agent

    def choose(self, ids: list[int]) -> list[int]:
        """Nothing, unless a call is left to read them with."""
        run, agent = self._run, self._agent
        if run.ledger.left(agent.id).calls < 2 and not self._model.has_asked("order"):
            return []
        numbered = enumerate(run.corpus.passages(ids), 1)
        listed = "\n".join(f"{number}. {preview(run, agent, passage)}" for number, passage in numbered)
        return tasks.fused_order(self._model.ask("order", agent.candidates.searched.whole, listed).text, ids)


class PromptReader:
    """A `Reader` that has the model answer from the likeliest segments. Code ties the answer back to them."""

    is_fluent = True

    def __init__(self, model: TaskRunner, corpus: Corpus, agent: Agent, excerpter: Excerpter, size: int) -> None:
        """One reading has `size` words."""
        self._model, self._corpus, self._agent, self._excerpter, self._size = model, corpus, agent, excerpter, size
        self._question, self.slice_words = agent.candidates.searched.whole, READINGS_IN_A_SLICE * size

    def read(self, options: tuple[str, ...] = (), is_unresolved: bool = False) -> Finding:
        """After the queue has been ordered anew, only what that has loaded is read."""
        agent, excerpter = self._agent, self._excerpter
        new = {id for result in agent.results for id in result.loaded} if agent.has_just("rank") else set()
        best = excerpter.best(most_words=self._size, among=new or agent.candidates.loaded) or excerpter.best()
        if draft := self._answer(Material(best)):
            return draft.but(excerpts=self._excerpts(draft.evidence))
        if agent.parent or max(excerpter.scores.values()) < MAY_ANSWER:
            return Finding(status="not_found", reason="The model found no answer in the passages that fit best.")
        reason = "The model found no answer here, but this fits the question best."
        return Finding(reason=reason, excerpts=self._excerpts([]))

    def read_rows(self, rows: list[Segment]) -> Finding | None:
        """A row is shown by its citation, so there are no excerpts."""
        return self._answer(Material(rows))

    def read_quotes(self, quotes: list[Quote]) -> str:
        """The model is shown the whole segments that they stand in."""
        written = self._model.ask("read", self._question, Material(around(self._corpus, quotes)).text)
        return "" if tasks.says_nothing(written.text) else tasks.answer(written.text)

    def rate(self, joined: Finding, parts: list[Finding], is_chain: bool) -> Finding:
        """It is trusted if all its parts are, and code has put them together."""
        is_sure = not joined.reason and all(part.status == "answered" for part in parts)
        shown = [] if self._agent.parent else around(self._corpus, joined.evidence)
        return _trusted(joined.but(excerpts=laid_out(shown)), is_sure)

    def _excerpts(self, sources: list[Quote]) -> list[QuotedClaim]:
        """What to show in place of an answer, beginning with the segments that it rests on."""
        return [] if self._agent.parent else laid_out(self._excerpter.best(sources))

    def _answer(self, material: Material) -> Finding | None:
        written = self._model.ask("name" if self._agent.parent else "read", self._question, material.text)
        if tasks.says_nothing(written.text):
            return None
        text = tasks.answer(written.text)
        claims = [sentence.of(text) for sentence in words.sentences(text)]
        sources = dict.fromkeys(one for claim in claims for one in material.tied(claim, self._question))
        # A small model also answers from a sentence that is beside the point, and the checks cannot tell.
        scores = self._excerpter.scores
        is_to_the_point = any(scores.get(source, math.inf) >= max(scores.values()) - CLEAR_GAP for source in sources)
        is_sure = is_to_the_point and not (written.is_cut_off or questions.is_yes_no(self._question))
        return _trusted(Finding(answer=text, evidence=[source.quote for source in sources]), is_sure)


def _trusted(draft: Finding, is_sure: bool) -> Finding:
    if is_sure:
        return draft.but(status="answered", probability=1)
    said = words.shorten(draft.answer or "", 300)
    return draft.but(reason=f"The model's answer is “{said}”, which code cannot confirm.")


def read_slice(model: TaskRunner, corpus: Corpus, agent: Agent) -> list[Action]:
    """The model lists the items, and code finds the passage of each."""
    material = Material([segment for passage in corpus.passages(agent.workspace) for segment in segments(passage)])
    written = model.ask("list", agent.question, material.text)
    items = [] if tasks.says_nothing(written.text) else tasks.lines(tasks.answer(written.text))
    lines = []
    for item in dict.fromkeys(items[:-1] if written.is_cut_off else items):
        if not item.endswith(":") and (sources := material.tied(item, agent.question)):
            lines.append(f"- {item} [p{sources[0].passage.id}]")
    return [Answer(answer="\n".join(lines), sure=not written.is_cut_off)]
