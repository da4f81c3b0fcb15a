"""Checks the claims of a caller that has read the documents itself, as a navigator's answer is checked."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from traversal.agent.review import judge_items
from traversal.agent.turn import Texts
from traversal.answers import TRAIL_LINES, Finding, Item, Quote, Trail, quotes
from traversal.answers.notebook import Notebook
from traversal.answers.verifying import Verifier
from traversal.background import in_thread, on_loop
from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.ingest import scan
from traversal.memory import browsing
from traversal.results import Citation
from traversal.retrieval import pages
from traversal.retrieval.places import Places
from traversal.retrieval.walk.candidates import Candidates
from traversal.runner.options import new_request, new_scope, new_session
from traversal.runner.result_builder import citation_of
from traversal.runner.runner import QuestionRunner, begin_run
from traversal.runner.scope import place_named, sync_and_resolve
from traversal.runner.services import Services
from traversal.text import words
from traversal.trace import TraceSpan

_MOST_PASSAGES, _MOST_ROWS = 200, 200
_SOUGHT_TERMS = 4
"""Of a quote, in a row, by which its passage is looked up."""


class Claim(BaseModel):
    """A sentence, with what it rests on."""

    model_config = ConfigDict(extra="forbid")

    text: str
    quotes: Texts = []
    places: Texts = []
    """Where its quotes stand. With no quotes, code finds the sentences there that it rests on."""
    query: str = ""


class CheckedClaim(BaseModel):
    """What became of a claim."""

    text: str
    status: Literal["supported", "unjudged", "failed"]
    reason: str
    citations: list[Citation]


class Checked(BaseModel):
    """The claims, in their order."""

    claims: list[CheckedClaim]
    warnings: list[str]


async def check(
    services: Services,
    claims: Sequence[Claim],
    question: str,
    made: browsing.MadeTables,
    judge: Mapping[str, Any] | None,
) -> Checked:
    """Checks quotes, figures and names. `judge` has the options of a chat model that judges rewordings."""
    checker = await in_thread(lambda: _Checker(services, question, made))
    items = await in_thread(lambda: [checker.item(claim) for claim in claims])
    why_not = "this server has no chat model"
    if judge and (reworded := [item for item in items if not (item.doubt or item.is_judged)]):
        why_not = await on_loop(_judged(services, question or "Are these claims true?", reworded, judge))
    return await in_thread(lambda: checker.result(items, why_not))


async def _judged(services: Services, question: str, items: list[Item], options: Mapping[str, Any]) -> str:
    """The judge's call is a run of its own, with a budget and a trace. Returns why any item was not judged."""
    request, session = new_request(services, "ask", question, 1, options), new_session(services, options)
    runner, loop = await in_thread(lambda: QuestionRunner(services, request, session, None)), asyncio.get_running_loop()
    run = await in_thread(lambda: runner.open(begin_run(services, request, session), loop))
    cited = {quote.passage for item in items for quote in item.evidence}
    cleared = {passage.id for passage in await in_thread(lambda: run.corpus.passages(cited))}
    run.record.saw(cleared)
    run.spans[runner.root.id] = TraceSpan()
    shown = [item for item in items if cleared.issuperset(quote.passage for quote in item.evidence)]
    why_not = await judge_items(run, runner.root, shown)
    result = await in_thread(lambda: runner.conclude(run, Finding(status="not_found", reason="It judged some claims.")))
    await in_thread(lambda: run.record.finish(result.model_dump_json()))
    return why_not or "its source is local-only"


class _Checker:
    """Ties claims to their sources. It reads the store."""

    def __init__(self, services: Services, question: str, made: browsing.MadeTables) -> None:
        self._services, self._store, self._made = services, services.store, made
        self._view, self._warnings = sync_and_resolve(services, new_scope(services, {}))
        self._corpus, self._places = services.corpus(self._view), Places(services.store, self._view)
        self._notebook = Notebook(question=question, candidates=Candidates(question=question))

    def item(self, claim: Claim) -> Item:
        """The claim with its evidence, its doubt, and whether it needs no judge."""
        item = Item(text=claim.text)
        try:
            item.evidence = self._evidence(claim)
        except UsageError as error:
            item.doubt = str(error).rstrip(".")
            return item
        finding = Finding(claims=[item], evidence=item.evidence)
        verifier = Verifier(self._corpus, self._notebook, finding, "")
        verifier.check()
        item.is_judged = not verifier.reworded()
        return item

    def _evidence(self, claim: Claim) -> list[Quote]:
        if not (claim.text.strip() and (claim.quotes or claim.places or claim.query)):
            raise UsageError("it needs a text, and quotes, places or a query")
        placed = [pair for place in claim.places for pair in self._at(place)]
        found = [self._located(text, placed) for text in claim.quotes]
        if placed and not found:
            sentences = {
                Quote(*span, passage=passage.id): span.of(passage.text)
                for passage, extent in placed
                for span in words.sentences(passage.text)
                if span.overlaps(extent)
            }
            found = self._likest(claim.text, sentences)
        return found + (self._rows(claim) if claim.query else [])

    def _likest(self, claim: str, texts: dict[Quote, str]) -> list[Quote]:
        chosen = quotes.cover(claim, self._notebook.question, list(texts.values())) if texts else []
        return [list(texts)[index] for index in chosen]

    def _at(self, place: str) -> list[tuple[Passage, words.Span]]:
        """A place's passages, each with the part of it that is meant. A passage's id stands for that one alone."""
        name = place_named(self._services, self._view, place.strip("[] "))
        is_one = name[:1] == "p" and name[1:].isdecimal()
        ids = [one.id for one in self._places.passages(f"{name}-{name}" if is_one else name)]
        if len(ids) > _MOST_PASSAGES:
            raise UsageError(f"{place} has {len(ids):,} passages; name a part, or give quotes alone")
        return [(passage, browsing.extent(passage, name)) for passage in self._corpus.passages(ids)]

    def _located(self, text: str, placed: list[tuple[Passage, words.Span]]) -> Quote:
        """Where a quote stands: in the places that were named, or else anywhere in view."""
        parts = placed or [(passage, words.Span(0, len(passage.text))) for passage in self._holders(text)]
        for passage, extent in parts:
            if span := quotes.locate(text, extent.of(passage.text)):
                return Quote(extent.start + span.start, extent.start + span.end, passage=passage.id)
        near = next(filter(None, (quotes.loosely(text, extent.of(passage.text)) for passage, extent in parts)), "")
        hint = f"; the source has “{words.shorten(near, 300)}”" if near else "; copy one unbroken span exactly"
        raise UsageError(
            f"the quote “{words.shorten(text, 80)}” is not {'there' if placed else 'in any document'}{hint}"
        )

    def _holders(self, text: str) -> list[Passage]:
        """The passages with the first, middle or last few terms of a text, which may be clipped or marked up."""
        terms, ids = words.terms(text), dict[int, None]()
        last = max(0, len(terms) - _SOUGHT_TERMS)
        for start in dict.fromkeys((0, last // 2, last)) if terms else ():
            found = self._store.contents.texts(self._view, terms[start : start + _SOUGHT_TERMS])
            ids |= dict.fromkeys(one.id for one in itertools.islice(found, _MOST_PASSAGES))
        return self._corpus.passages(ids)

    def _rows(self, claim: Claim) -> list[Quote]:
        found = browsing.selected(self._services, self._view, claim.query, _MOST_ROWS, self._made)
        if found.anchor is None:
            raise UsageError("its query read no table")
        trail = Trail(claim.query, found.behind, tuple(found.origins[:TRAIL_LINES]))
        rows = [pages.labelled(found.columns, row) for row in found.rows]
        rows += [words.counted(len(rows), "row")] if len(rows) != 1 and not found.has_more else []
        return self._likest(claim.text, {Quote.of_row(row, found.anchor, trail): row for row in rows})

    def result(self, items: list[Item], why_unjudged: str) -> Checked:
        """The items with their citations. One that rests on a file which has changed fails."""
        evidence = [quote for item in items for quote in item.evidence]
        ids = {quote.passage for quote in evidence} | {
            line[0] for one in evidence if one.trail for line in one.trail.lines
        }
        passages = self._store.catalog.passages(self._view, ids)
        stale = self._services.folders.stale(passages.values())
        fresh = {id: passage for id, passage in passages.items() if passage.path not in stale}
        claims = []
        for item in items:
            citations = [citation_of(quote, fresh) for quote in item.evidence if quote.passage in fresh]
            doubt = "its source has changed" if len(citations) < len(item.evidence) else item.doubt
            status: Literal["supported", "unjudged", "failed"] = "supported" if item.is_judged else "unjudged"
            reason = "its quotes, figures and names agree"
            reason += "" if item.is_judged else f", but no model judged its rewording, since {why_unjudged}"
            claims.append(
                CheckedClaim(
                    text=item.text,
                    status="failed" if doubt else status,
                    reason=f"{doubt or reason}.",
                    citations=citations,
                )
            )
        return Checked(claims=claims, warnings=[*self._warnings, *map(scan.withheld, sorted(stale))])
