"""Turns what a run's agents found into its result, withholding what has gone stale and doubting what was guessed."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from traversal.agent import outcomes
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Finding, Quote, QuotedClaim, sweeps
from traversal.answers.excerpts import MOST_SOURCES, MOST_WORDS
from traversal.answers.sweeps import Form, SweepState
from traversal.budget.ledger import ROOT
from traversal.documents import Passage
from traversal.formats.source import DAMAGED, GUESSED_DATES, GUESSED_ENCODING
from traversal.ingest import scan
from traversal.ingest.folders import Folders
from traversal.ingest.scan import UnreadFile, unread_names
from traversal.models import calibration
from traversal.results import (
    AgentResult,
    Answer,
    Citation,
    Claim,
    Coverage,
    Derivation,
    Hit,
    Retrieval,
    SweepTable,
    Usage,
)
from traversal.retrieval.walk.candidates import Candidate
from traversal.runner.options import Request
from traversal.runner.scope import unread_in
from traversal.runner.services import Services
from traversal.text import dates, periods, words
from traversal.trace import events

_SPARE_HITS = 10
"""More than were asked for, in case some must be withheld."""

_ASKS_FOR_A_TIME = re.compile(r"\b(when|(what|which) (day|date|month|week)|how long|latest|earliest)\b", re.I)
_LISTED = 50
_MONTHS = 12


class ScoredPassage(NamedTuple):
    """A hit to be, with how it was reached."""

    id: int
    score: float
    via: str


class ResultBuilder:
    """Builds one run's result. It reads the store.

    After a deadline an agent's last step may still be at work on another thread, so it copies what it goes through.
    """

    def __init__(self, folders: Folders, request: Request, run: Run, warnings: list[str]) -> None:
        self._folders, self._request, self._run, self._warnings = folders, request, run, warnings

    def root(self) -> Agent:
        """The root agent, with the notes of sub-agents that have not reported back."""
        root = self._run.agents.get(ROOT) or Agent.new(ROOT, self._request.question)
        root = root.model_copy(update={"notes": []})
        for agent in self._run.agents.values():
            for note in list(agent.notes):
                root.keep(note)
        return root

    def so_far(self, reason: str) -> Retrieval:
        """The result of a run that is being stopped."""
        outcome = outcomes.from_notes(self._run, self.root(), reason)
        return self.result(self.with_best_hits(outcome) if self._request.kind == "ask" else outcome)

    def with_best_hits(self, outcome: Finding) -> Finding:
        """If a run was stopped before it had anything to say, its outcome shows the passages that it rated best."""
        if outcome.status != "unsure" or outcome.answer or self._run.is_one_sweep:
            return outcome
        excerpts, size = list[QuotedClaim](), 0
        for passage in self._run.corpus.passages(hit.id for hit in self._walked(outcome)[:MOST_SOURCES]):
            size += words.size(passage.text)
            if size <= MOST_WORDS or not excerpts:
                excerpts.append(
                    QuotedClaim(text=passage.text, evidence=[Quote(0, len(passage.text), passage=passage.id)])
                )
        reason = f"{outcome.reason} These are the best hits so far."
        return outcomes.with_excerpts(outcome, excerpts, reason) if excerpts else outcome

    def result(self, outcome: Finding, found: list[ScoredPassage] | None = None) -> Retrieval:
        """The result for the root's outcome. Its hits are those `found`, or else what the walk has passed."""
        run, warnings = self._run, list(self._warnings)
        found = self._walked(outcome) if found is None else found
        behind = {id for quote in outcome.evidence if quote.trail for id, *_ in quote.trail.lines}
        ids = {*(hit.id for hit in found), *outcome.cited, *behind}
        run.record.saw(ids)
        run.record.flush()
        # Read again rather than from the run's cache: another process may have removed a passage.
        stored = run.corpus.store.catalog.passages(run.corpus.view, ids)
        stale = self._folders.stale(stored.values())
        warnings += map(scan.withheld, sorted(stale))
        fresh = {id: passage for id, passage in stored.items() if passage.path not in stale}
        if outcome.status != "answered":
            warnings += self._other_frames([fresh[hit.id] for hit in found[:3] if hit.id in fresh])
        for cause in {agent.guided_because for agent in run.agents.values()} - {""}:
            warnings.append(f"{cause}, so it was guided in fixed steps; --navigator guided does that from the start.")
        warnings += self._corrections()
        warnings += filter(None, [run.corpus.store.vectors.trouble])
        consulted = self._consulted()
        retrieval = Retrieval(
            run=run.record.id,
            hits=[Hit.of(fresh[id], score, via) for id, score, via in found if id in fresh][: self._request.k],
            modules=[module.name for module in run.corpus.scope.modules if module.id in consulted],
            warnings=list(dict.fromkeys(warnings)),
            stopped_by=outcome.stopped_by,
            usage=Usage.of_ledgers([run.ledger], run.priced, run.ledger.elapsed),
        )
        if self._request.kind != "ask":
            return retrieval
        return self._answer(retrieval, outcome, fresh, withholds=len(fresh) < len(ids))

    def _answer(self, retrieval: Retrieval, outcome: Finding, fresh: dict[int, Passage], withholds: bool) -> Answer:
        agents = self._agents(outcome)
        if not fresh.keys() >= set(outcome.cited) or self._has_stale_rows(outcome):
            reason = "The answer rested on a file that has changed."
            outcome, withholds = Finding(status="not_found", reason=reason, coverage=outcome.coverage), True
        if withholds:
            # The trace, and a sub-agent's question or answer, may repeat the withheld text.
            self._run.record.erase()
            for agent in agents:
                agent.answer, agent.question = None, "" if agent.parent else agent.question
        retrieval.warnings += [
            f"Sub-agent {agent.id} failed; `traversal trace` says why." for agent in agents if agent.status == "failed"
        ]
        table = self._table(outcome, fresh) if self._run.is_one_sweep else None
        citations = [citation_of(quote, fresh) for quote in outcome.evidence]
        claims = [
            Claim(text=claim.text, citations=sorted(set(map(outcome.number, claim.evidence))), doubt=claim.doubt)
            for claim in outcome.claims
        ]
        whole = [Claim(text=outcome.answer, citations=list(range(1, len(citations) + 1)))] if outcome.answer else []
        schema = self._run.schema if outcome.data is not None else None
        return Answer(
            **{name: value for name, value in retrieval if name != "kind"},
            **outcome.model_dump(include={"status", "answer", "is_excerpt", "guess", "inferred", "reason"}),
            citations=citations,
            claims=claims or whole,
            coverage=outcome.coverage,
            table=table,
            data=schema.model_validate_json(json.dumps(outcome.data)) if schema else None,
            agents=agents,
        )

    def _table(self, outcome: Finding, fresh: dict[int, Passage]) -> SweepTable:
        """The rows that the outcome lists. One that has been withheld lists none."""
        [sweep] = self.root().sweeps or [SweepState(id="", question="", form=self._request.form or Form())]
        numbers = {quote: number for number, quote in enumerate(outcome.evidence, 1)}
        found = sweeps.rows([item for item in sweep.items if numbers.keys() >= set(item.evidence)], sweep.form, fresh)
        return SweepTable(
            name=sweep.name,
            columns=sweep.form.names,
            rows=[tuple(sweeps.values(row, sweep.form)) for row in found],
            documents=[fresh[row.evidence[0].passage].document for row in found],
            citations=[
                [sorted({numbers[one] for one in cell.evidence}) for cell in row.cells or [row]] for row in found
            ],
            doubts=[row.doubt for row in found],
        )

    def _has_stale_rows(self, outcome: Finding) -> bool:
        """A count may rest on any of the files that the run has gone through."""
        if not any(quote.trail for quote in outcome.evidence):
            return False
        store, record = self._run.corpus.store, self._run.record
        return record.is_erased() or bool(self._folders.stale_among(store.catalog.one_of_each_file(record.seen())))

    def _walked(self, outcome: Finding) -> list[ScoredPassage]:
        """What was cited, then what the root loaded, then its queue."""
        root = self.root()
        candidates = dict(root.candidates.by_id)
        for agent in self._run.agents.values():
            for id in list(agent.candidates.loaded):
                if id not in root.candidates.loaded:
                    candidates[id] = agent.candidates.by_id[id]
        ids = list(dict.fromkeys([*outcome.cited, *root.has_read, *root.queue.ids]))
        found, ceiling = [], 1.0
        for id in ids[: self._request.k + _SPARE_HITS]:
            candidate = candidates.get(id) or Candidate()
            # A passage can be worth more once another is loaded, but the list's scores should only fall.
            ceiling = min(ceiling, 1 if id in outcome.cited else candidate.probability)
            found.append(ScoredPassage(id, ceiling, str(candidate.route)))
        return found

    def _corrections(self) -> list[str]:
        """Tells the user which of their own words were taken for typos."""
        typed = set(words.WORD.findall(self._request.question))
        pairs = [
            f"“{word}” as “{meant}”" for word, meant in dict(self._run.corpus.corrections).items() if word in typed
        ]
        return [f"Read {' and '.join(pairs)}."] if pairs else []

    def _consulted(self) -> set[int]:
        return self._run.corpus.consulted.union(*(agent.consulted for agent in self._run.agents.values()))

    def _other_frames(self, best: list[Passage]) -> list[str]:
        """Warnings that name another frame if it alone has evidence, without a word of what it says."""
        corpus, question, consulted = self._run.corpus, self._request.question, self._consulted()
        view = corpus.narrowed(module for module in corpus.scope.modules if module.id in consulted).view
        if not (view.frame or corpus.store.catalog.frames(view)) or self._run.ledger.seconds_left < 1:
            return []
        all_frames, nearest = replace(view, any_frame=True), []
        for module in view.modules:
            nearest += corpus.store.vectors.nearest(all_frames, module, corpus.embed(question), 3)
        passages = corpus.store.catalog.passages(all_frames, nearest).values()
        others = [passage for passage in passages if passage.frame != view.frame and not corpus.know([passage.id])][:6]
        scores = corpus.ranker.score([(question, passage.searchable) for passage in (*others, *best)])
        other_scores, own_scores = scores[: len(others)], scores[len(others) :]
        bar = max([calibration.EVIDENCE, *(score + calibration.CLEAR_GAP for score in own_scores)])
        frames = [passage.frame or "" for passage, score in zip(others, other_scores, strict=True) if score > bar]
        return [f"Only another frame has evidence; ask with --frame {name!r}." for name in dict.fromkeys(frames)]

    def _agents(self, outcome: Finding) -> list[AgentResult]:
        """Every agent in the tree's order. They come from the events, since some may have ended before a resume."""
        run = self._run
        started: dict[str, tuple[str | None, str]] = {ROOT: (None, self._request.question)}
        finished: dict[str, Finding | events.Finished] = {}
        for event in map(events.parse, run.record.events(("started", "finished"))):
            if isinstance(event, events.Started):
                started[event.agent] = event.parent, event.question
            elif isinstance(event, events.Finished):
                finished[event.agent] = event
        finished[ROOT] = outcome
        agents = []
        for id in sorted(started, key=lambda id: [int(number) for number in id.split(".")]):
            (parent, question), end = started[id], finished.get(id)
            agents.append(
                AgentResult(
                    id=id,
                    parent=parent,
                    question=question,
                    status=end.status if end else "stopped",
                    answer=end.answer if end else None,
                    granted=run.spend(run.ledger.granted(id)),
                    used=run.spent(id),
                )
            )
        return agents


def citation_of(quote: Quote, passages: dict[int, Passage]) -> Citation:
    """A quote as users see it. One from a row leads to the lines behind that."""
    passage, trail = passages[quote.passage], quote.trail
    if not trail:
        return Citation.of(passage, quote.start, quote.text(passage))
    citation = Citation.of(passage, trail.lines[0][1] if trail.lines else 0, quote.text(passage))
    return citation.model_copy(update={"derivation": Derivation.of(*trail, passages)})


def with_caveats(services: Services, run: Run, question: str, outcome: Finding, is_synced: bool) -> Finding:
    """The root's outcome, as `unsure` and with the cause if it rests on a guess, or on less than it seems to."""
    cited = run.corpus.passages(outcome.cited)
    doubts = list(dict.fromkeys(_guesses(services, run, question, outcome, cited)))
    # A machine that has been told not to sync leaves that to the one that has the files.
    if unchecked := sorted(services.folders.unchecked(cited, elsewhere_too=is_synced)):
        doubts.append(f"{unchecked[0]} is out of reach, so it could not be checked for changes.")
    if unread := _left_by_sweeps(services, run):
        doubts.append(f"The sweep could not read {unread_names(unread)}.")
        outcome = outcome.but(coverage=outcome.coverage and _with_unread(outcome.coverage, unread))
    return outcome.doubted(" ".join(doubts)) if doubts else outcome


def _guesses(services: Services, run: Run, question: str, outcome: Finding, cited: list[Passage]) -> Iterator[str]:
    problems = services.store.sources.problems_of([passage.document_id for passage in cited])
    by_id = {passage.id: passage for passage in cited}
    for evidence in outcome.evidence:
        if not (passage := by_id.get(evidence.passage)):
            continue
        quote, name = evidence.text(passage), Path(passage.path or "").name
        causes = " ".join(problems.get(passage.document_id, ()))
        has_a_guessed_letter = any(letter.isalpha() and not letter.isascii() for letter in quote)
        if GUESSED_ENCODING in causes and (has_a_guessed_letter or not (outcome.answer or "").isascii()):
            yield f"The encoding of {name} was guessed, so some letters may be wrong; `add --encoding` names it."
        if DAMAGED in causes and "\ufffd" in quote:
            yield f"Some characters of {name} are damaged, or are in another encoding."
        if GUESSED_DATES in causes and _could_be_swapped(passage) and _turns_on_dates(run, question, outcome):
            yield f"The dates in {name} are ambiguous, and the order of day and month was guessed."
        elif written := _date_read_one_way(passage, outcome):
            yield f"The date {written} in {name or passage.document} may have its day or its month first."


def _date_read_one_way(passage: Passage, outcome: Finding) -> str:
    """A date such as 03/04/2026 by the passage, which the answer spells out though no source does."""
    answer = set(words.words(outcome.answer or "")) - set(words.words(passage.searchable))
    for written in dates.IN_DIGITS.finditer(f"{passage.document} {passage.metadata} {passage.text}"):
        readings = dates.readings(written[0])
        if len(readings) > 1 and any(dates.MONTHS[day.month - 1] in answer for day in readings):
            return written[0]
    return ""


def _could_be_swapped(passage: Passage) -> bool:
    return bool(passage.written and passage.written.day <= _MONTHS and passage.written.day != passage.written.month)


def _turns_on_dates(run: Run, question: str, outcome: Finding) -> bool:
    view, today = run.corpus.view, run.corpus.today
    names_a_time = periods.named_in(f"{question} {outcome.answer}", today) or any(periods.resolved(question, today))
    return bool(names_a_time or _ASKS_FOR_A_TIME.search(question) or view.since or view.until or view.as_of)


def _left_by_sweeps(services: Services, run: Run) -> list[UnreadFile]:
    """The files in the scope of any agent's sweep whose text the store lacks, as they are on disk now."""
    scopes = [sweep.scope for agent in run.agents.values() if agent.scope is None for sweep in agent.sweeps]
    if not scopes:
        return []
    return unread_in(services, run.corpus.scope, [place for scope in scopes for place in scope or [""]])


def _with_unread(coverage: Coverage, unread: list[UnreadFile]) -> Coverage:
    names = list(dict.fromkeys([*coverage.unread, *(file.name for file in unread)]))
    more = len(names) - len(coverage.unread)
    return coverage.model_copy(update={"unread": names[:_LISTED], "unread_documents": coverage.unread_documents + more})
