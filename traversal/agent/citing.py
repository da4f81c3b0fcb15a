"""Ties the claims of an answer to evidence: its quotes, and the sentences of the passages that it cites by id."""

import re
from dataclasses import dataclass, field

from traversal.actions import Answer, Denied
from traversal.agent import claims, quotes
from traversal.agent.claims import Draft
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence
from traversal.text import words


@dataclass
class CitedClaim:
    """A claim with its evidence."""

    draft: Draft
    evidence: list[Evidence]
    is_checked: bool = False
    """It is an item of a sweep, which was checked in its slice."""
    doubt: str | None = None


@dataclass
class CitedAnswer:
    """An answer whose marks have become the numbers of its evidence."""

    text: str
    claims: list[CitedClaim] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    quoted: list[Evidence] = field(default_factory=list)
    """The part of the evidence that was given as quotes."""
    faults: list[str] = field(default_factory=list)
    """A line for each quote or id that leads to nothing."""

    def number(self, evidence: Evidence) -> int:
        """Its place in the answer's evidence, from 1. It is added if it is new."""
        for number, known in enumerate(self.evidence, 1):
            if known.contains(evidence) and evidence.contains(known):
                return number
        self.evidence.append(evidence)
        return len(self.evidence)


def checked_quote(run: Run, agent: Agent, quote: str, first: int | None = None) -> Evidence:
    """It must be in a passage that this agent has read or has seen a citable part of, or in a row that it queried."""
    seen = run.corpus.passages(sorted(dict.fromkeys([*agent.has_read, *agent.glimpsed]), key=lambda id: id != first))
    for passage in seen:
        if span := quotes.locate(quote, passage.text):
            return Evidence(passage=passage.id, start=span.start, end=span.end)
    for id, row in _rows(agent):
        if span := quotes.locate(quote, row):
            return Evidence(passage=id, start=span.start, end=span.end, row=row)
    remedy = "copy one unbroken span exactly, or cite its passage by id"
    for passage in (*seen, *run.corpus.passages(agent.queue.front)):
        if written := quotes.loosely(quote, passage.text):
            unread = "" if passage in seen else ", so read it first"
            remedy = f'p{passage.id} has "{words.shorten(written, 400)}"{unread}'
            break
    raise Denied(f'"{words.shorten(quote, 80)}" is in no passage that you loaded; {remedy}')


def _rows(agent: Agent) -> list[tuple[int, str]]:
    """The rows that the agent queried, or that a sub-agent handed up, each with its table."""
    own = [(id, row) for id, rows in agent.queried.items() for row in rows]
    return own + [(note.passage, note.row) for note in agent.notes if note.row]


def tied(run: Run, agent: Agent, claim: str, id: int) -> list[Evidence]:
    """The sentences of a passage, or the rows of a table, on which a claim rests."""
    if rows := [row for table, row in _rows(agent) if table == id]:
        chosen = [rows[index] for index in quotes.cover(claim, agent.question, rows)]
        return [Evidence(passage=id, start=0, end=len(row), row=row) for row in chosen]
    if id not in agent.has_read and id not in agent.glimpsed:
        raise Denied(f"p{id} is no passage that you have read; read it first")
    spans = [span for passage in run.corpus.passages([id]) for span in quotes.tie(claim, agent.question, passage.text)]
    return [Evidence(passage=id, start=span.start, end=span.end) for span in spans]


def item_lines(run: Run, agent: Agent, sweep_id: str) -> list[CitedClaim]:
    """A sweep's items as claims."""
    [sweep] = [sweep for sweep in agent.sweeps if sweep.id == sweep_id]
    lines = []
    for item in sweep.items:
        text = words.squeeze(item.text or run.quoted(item.evidence[0]))
        lines.append(CitedClaim(Draft(text, (sweep_id,), (), is_item=True), item.evidence, True, item.doubt))
    return lines


class Citer:
    """Reads the quotes and marks of one answer."""

    def __init__(self, run: Run, agent: Agent, action: Answer) -> None:
        self._run, self._agent, self._action = run, agent, action
        self._answer = CitedAnswer(action.answer or "")
        self._named: dict[str, list[Evidence]] = {find.id: find.shown for find in agent.finds}
        self._named |= {sweep.id: sweep.evidence for sweep in agent.sweeps}

    def cite(self) -> CitedAnswer:
        """With neither quotes nor marks, the answer rests on the agent's notes."""
        answer, agent = self._answer, self._agent
        self._locate_quotes()
        edits: list[tuple[int, int, str]] = []
        for draft in claims.parse(answer.text, lambda name: name in self._named or name.startswith("p")):
            if not words.WORD.search(draft.text) and draft.marks and draft.references[0].startswith("s"):
                edits.append(self._list_items(draft))
                continue
            claim = CitedClaim(draft, self._evidence(draft))
            answer.claims.append(claim)
            marks = claims.as_marks([answer.number(evidence) for evidence in claim.evidence])
            # All of a sentence's citations go where its last mark stood.
            edits += [(*mark, f" {marks}" if marks and mark == draft.marks[-1] else "") for mark in draft.marks]
        for start, end, text in sorted(edits, reverse=True):
            answer.text = answer.text[:start] + text + answer.text[end:]
        for note in agent.notes if not answer.evidence else ():
            answer.number(note)
        self._share_out()
        return answer

    def _locate_quotes(self) -> None:
        for number, quote in enumerate(self._action.quotes, 1):
            self._named[str(number)] = []
            try:
                evidence = checked_quote(self._run, self._agent, quote)
            except Denied as denied:
                self._answer.faults.append(str(denied))
                continue
            self._named[str(number)] = [evidence]
            self._answer.quoted.append(evidence)
            self._answer.number(evidence)

    def _list_items(self, draft: Draft) -> tuple[int, int, str]:
        """A sweep's mark on a line of its own stands for the list of its items."""
        lines = []
        for claim in item_lines(self._run, self._agent, draft.references[0]):
            self._answer.claims.append(claim)
            lines.append(f"- {claim.draft.text} {claims.as_marks(list(map(self._answer.number, claim.evidence)))}")
        return self._answer.text.rfind("\n", 0, draft.marks[0][0]) + 1, draft.marks[-1][1], "\n".join(lines)

    def _evidence(self, draft: Draft) -> list[Evidence]:
        evidence = []
        for name in draft.references:
            for id in () if name in self._named else self._passages(name):
                try:
                    own = [quote for quote in self._answer.quoted if quote.passage == id]
                    evidence += self._prefer(own, tied(self._run, self._agent, draft.text, id))
                except Denied as denied:
                    self._answer.faults += [] if str(denied) in self._answer.faults else [str(denied)]
            evidence += self._named.get(name, [])
        return evidence

    def _prefer(self, quoted: list[Evidence], sentences: list[Evidence]) -> list[Evidence]:
        """A sentence that the answer also quotes from is cited by that quote."""
        return [next((quote for quote in quoted if sentence.contains(quote)), sentence) for sentence in sentences]

    def _passages(self, name: str) -> list[int]:
        first, *last = map(int, re.findall(r"\d+", name))
        return [id for id in self._agent.has_read if first <= id <= last[0]] or [first] if last else [first]

    def _share_out(self) -> None:
        """Gives each claim that cites nothing the evidence that is like it. A lone claim has it all."""
        answer = self._answer
        texts = [self._run.quoted(evidence) for evidence in answer.evidence]
        # An item of a slice must bring its own.
        for claim in answer.claims if texts and not self._agent.sweep else ():
            if not claim.evidence:
                takes_all = len(answer.claims) == 1 or self._action.inferred
                chosen = range(len(texts)) if takes_all else quotes.cover(claim.draft.text, self._agent.question, texts)
                claim.evidence = [answer.evidence[index] for index in chosen]
