"""Walks by the ranker's order, hands the parts of a question to sub-agents, and reads the answer."""

import asyncio

from traversal import words
from traversal.agent.actions import Action, Answer, Delegate, Load, Note, Rank, Unload
from traversal.agent.local import compare, grammar, reading
from traversal.agent.local.grammar import Chain, Several
from traversal.agent.outcomes import quoted
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent, Child
from traversal.budget.limits import Amount
from traversal.documents import Passage
from traversal.models.local import Reader
from traversal.search import names
from traversal.search.frontier import Frontier

_READ_WORDS = 330
_SURE = 0.5
_GUESS = 0.05


class LocalNavigator:
    preloads = False

    def __init__(self, prompts: Prompts, reader: Reader | None) -> None:
        """Without a reader it only walks, as `search` does."""
        self._prompts, self._reader = prompts, reader

    def least(self, run: Run, agent: Agent) -> Amount:
        return Amount()

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        if walk := self._walk(run, agent):
            return walk
        if not self._reader or not agent.leads.loaded:
            return [Answer()]
        async with run.slots:
            return await asyncio.to_thread(_Answering(run, agent, self._prompts, self._reader).actions)

    def _walk(self, run: Run, agent: Agent) -> list[Action]:
        role, frontier = run.role(agent), Frontier(run.corpus, agent.leads)
        best = frontier.best()[:3]
        if len(agent.leads.loaded) >= len(role.load_pairs) or frontier.is_spent() or agent.idle:
            return []
        if limit := agent.short_of or run.ledger.lacks(agent.id, Amount(steps=1)):
            agent.short_of = limit
            return []
        actions: list[Action] = []
        held = run.corpus.passages([*agent.workspace, best[0]])
        if agent.workspace and sum(words.size(passage.text) for passage in held) > role.workspace_words:
            actions.append(Unload(ids=agent.workspace))
        # What is loaded changes what the rest is worth, so the queue's order goes out of date.
        if agent.queue.ids[:1] != best[:1] and "rank" in role.tools:
            actions.append(Rank(ids=best))
        return [*actions, Load()]


class _Answering:
    def __init__(self, run: Run, agent: Agent, prompts: Prompts, reader: Reader) -> None:
        self._run, self._agent, self._prompts, self._reader = run, agent, prompts, reader
        self._question = agent.question
        self._passages = run.corpus.passages(agent.leads.loaded)

    def actions(self) -> list[Action]:
        if grammar.wants_explanation(self._question):
            return self._best_passages()
        plan = self._plan()
        if isinstance(plan, Several):
            return self._several(plan)
        return self._chain(plan) if plan else self._read()

    def _plan(self) -> Chain | Several | None:
        parsed = grammar.Parsed(self._question, names.titles(self._run.corpus, self._question))
        if several := parsed.several():
            return several
        if kinship := parsed.kinship():
            relation, chain = kinship
            if relation.split()[-1] not in self._passages[0].body.lower():
                return chain
        return parsed.chain()

    def _delegate(self, *questions: str, share: float | None = None) -> list[Action] | None:
        """None when that has been tried and refused, or the role or the depth rules it out."""
        run, agent = self._run, self._agent
        refused = agent.log[-1].startswith("delegate refused")
        if refused or agent.short_of or len(agent.above) >= run.max_depth or "delegate" not in run.role(agent).tools:
            return None
        return [Delegate(questions=list(questions), shares=[share] if share else [])]

    def _child(self, question: str) -> Child | None:
        return next((child for child in reversed(self._agent.children) if child.question == question), None)

    def _chain(self, plan: Chain) -> list[Action]:
        if not (inner := self._child(plan.inner)):
            return self._delegate(plan.inner, share=0.5) or self._read()
        if not inner.outcome.answer or inner.outcome.status == "failed":
            return self._read()
        question = plan.outer(inner.outcome.answer)
        if not (outer := self._child(question)):
            return self._delegate(question) or self._read()
        if not outer.outcome.answer:
            return self._read()
        return self._from_children(outer.outcome.answer, [inner, outer], outer.outcome.inferred)

    def _several(self, plan: Several) -> list[Action]:
        children = [child for question in plan.questions if (child := self._child(question))]
        if not children and (delegation := self._delegate(*plan.questions)):
            return delegation
        answers = [child.outcome.answer for child in children if child.outcome.answer]
        if len(answers) == 2 and (answer := compare.combine(plan, *answers)):
            return self._from_children(answer, children, plan.how != "each")
        return self._read(plan)

    def _from_children(self, answer: str, children: list[Child], inferred: bool) -> list[Action]:
        quotes = [quoted(self._run, evidence) for child in children for evidence in child.outcome.evidence]
        chance = min(child.outcome.chance for child in children)
        return [Answer(answer=answer, quotes=quotes, inferred=inferred, sure=chance >= _SURE, chance=chance)]

    def _readable(self) -> list[Passage]:
        leads, chosen, held = self._agent.leads.all, list[Passage](), 0
        for passage in self._passages:
            size = words.size(passage.searchable)
            if not chosen or (held + size <= _READ_WORDS and leads[passage.id].chance >= _GUESS):
                chosen.append(passage)
                held += size
        return chosen

    def _read(self, plan: Several | None = None) -> list[Action]:
        passages, leads = self._readable(), self._agent.leads.all
        yes_no = grammar.is_yes_no(self._question)
        found = reading.read(self._reader, self._prompts, self._question, passages, "verify" if yes_no else "read")
        if yes_no and found.answer.lower() in ("yes", "no"):
            quotes = [reading.best_sentence(passage, self._question) for passage in passages[:2]]
            return self._answer(found.answer.lower(), quotes, min(found.chance, 0.4), inferred=True)
        if not found.quote:
            return [Answer()]
        quotes, lead = [found.quote], leads[found.quote.passage.id]
        if lead.source and ": " in lead.via:
            [source] = self._run.corpus.passages([lead.source])
            quotes.insert(0, reading.bridge(source, lead.via.partition(": ")[2], self._question))
        return self._answer(found.answer, quotes, found.chance * lead.chance)

    def _answer(self, answer: str, quotes: list[reading.Quote], chance: float, inferred: bool = False) -> list[Action]:
        notes = [Note(id=quote.passage.id, quote=quote.text) for quote in quotes]
        texts = [quote.text for quote in quotes]
        return [*notes, Answer(answer=answer, quotes=texts, inferred=inferred, sure=chance >= _SURE, chance=chance)]

    def _best_passages(self) -> list[Action]:
        passages = self._readable()
        why = "An explanation takes a chat model; these passages fit the question best."
        texts = [passage.text for passage in passages]
        return [Answer(answer=passages[0].body or passages[0].label, quotes=texts, sure=False, why=why)]
