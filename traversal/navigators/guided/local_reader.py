"""The reader with no chat model: it takes a span of the loaded passages, and reckons how likely that is to be right.

`benchmarks/answers.py` fits the weights of its signals. The signal `doubt` rules out `answered` whatever they say.
"""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Finding, Quote
from traversal.answers.citing import quoted
from traversal.answers.excerpts import Excerpter, around, laid_out
from traversal.answers.quotes import f1
from traversal.answers.segments import Segment, best_sentence
from traversal.documents import Passage
from traversal.formats.file_types import is_code
from traversal.models.calibration import FEATURE_UNIT, MAY_ANSWER, NOTHING_FOUND
from traversal.navigators.guided import tallies
from traversal.navigators.guided.rivals import Rivals
from traversal.navigators.guided.span_finder import SpanFinder, loosely
from traversal.retrieval.walk.features import Scorer
from traversal.text import languages, periods, questions, words
from traversal.text.dates import MONTHS, spelled

WEIGHTS = Path(__file__).with_name("confidence.json")
SURE = 0.8
_HOPELESS = 0.07
_SILENT = 0.85
_WORTH_LEADING = 0.3
"""A guess that is so likely has its sentence shown first."""
_READ_WORDS = 380
_WORTH_READING = 0.1
_LONGEST_SPAN = 10
"""Words. A longer one starts and ends just anywhere, and its sentence reads better."""
_WHEN = re.compile(r"\W*(when|(on )?(what|which) (day|date))\b", re.I)
_TIME = re.compile(
    rf"\d{{4}}|\d:\d\d|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|{'|'.join(MONTHS).replace('may|', '')})\b", re.I
)
_CLOSED = re.compile(r"\b(who|whom|whose|when|where|which|how (many|much|old|long)|what (year|time|day))\b", re.I)
"""Asks for a name or a figure, where a span has clear ends."""
_WHY_SHOWN = (
    (questions.is_yes_no, "This asks for yes or no, which these should tell."),
    (questions.wants_explanation, "This asks for an explanation."),
    (questions.is_two_questions, "This asks two things."),
)
_MAY_NOT_TELL = "These are the nearest sources, and they may not tell."
_NOTHING = "No answer could be read from the documents."
_WITH_A_MODEL = "A chat model reads better: try --model builtin, which needs no key, or another --model."
_TO_COUNT = "Counting rows takes a chat model that calls tools; give --model."

Basis = Literal["span", "quotes", "passages"]
"""Where an answer's excerpts come from: around its span, its quotes alone, or whatever fits the question."""


def probability(signals: Mapping[str, float]) -> float:
    """That an answer with these signals is right. A signal that is not given is 0."""
    columns = {name: np.array([value]) for name, value in signals.items()}
    return float(Scorer.load(WEIGHTS).probabilities(columns)[0])


class WalkOrder:
    """The `QueueRanker` with no chat model. The walk has loaded all that its small ranker finds likely."""

    def choose(self, ids: list[int]) -> list[int]:
        """Nothing more."""
        return []


class SpanReader:
    """A `Reader` on the small local model."""

    slice_words = 0

    def __init__(self, run: Run, agent: Agent, excerpter: Excerpter, finder: SpanFinder) -> None:
        corpus, self._saw = run.corpus_of(agent), run.record.saw
        self._corpus, self._agent, self._candidates = corpus, agent, agent.candidates
        self._excerpter, self._covers, self._finder = excerpter, excerpter.covers, finder
        self._question, self._loaded = agent.candidates.searched.for_reading, corpus.passages(agent.candidates.loaded)

    @functools.cached_property
    def is_fluent(self) -> bool:
        """The model and the grammar know only English."""
        may_be_foreign = self._corpus.store.writer.is_multilingual() or not languages.may_be_english(self._question)
        return not (may_be_foreign and not self._agent.parent and languages.foreign_share([self._loaded[0].body]))

    @property
    def _best_fit(self) -> float:
        return max(map(self._finder.rerank_score, self._excerpter.passages))

    def read(self, options: tuple[str, ...] = (), is_unresolved: bool = False) -> Finding:
        """A span if one can answer the question, or else only excerpts."""
        basis: Basis = "passages"
        # The reader takes a second to load, and finds nothing where the ranker has found nothing.
        is_likely = questions.wants_span(self._question) and self._best_fit > NOTHING_FOUND
        if self.is_fluent and (options or is_likely or self._agent.parent):
            draft, basis = self._best(options)
        else:
            draft = Finding()
        draft.signals["unresolved"] = is_unresolved
        if any(
            asks(self._question)
            for asks in (questions.is_two_questions, questions.is_keywords, questions.asks_for_several)
        ):
            draft.signals["doubt"] = 1
        return self._finish(draft, basis)

    def read_rows(self, rows: list[Segment]) -> Finding | None:
        """The model's own probability stands, since the other signals are of prose."""
        numbered = [replace(row.passage, id=number, heading="", title="") for number, row in enumerate(rows)]
        found = self._finder.find(numbered)
        read = found.signals["read"]
        if not found.evidence or read < found.signals["read silence"] / 4:
            return None
        status, row = "answered" if read >= SURE else "unsure", rows[found.evidence[0].passage]
        return found.but(status=status, evidence=[row.quote], probability=read) if read >= _HOPELESS else None

    def read_quotes(self, quotes: list[Quote]) -> str:
        """The model's likeliest reply."""
        titles = {passage.id: passage.title for passage in self._corpus.passages(quote.passage for quote in quotes)}
        texts = [f"{titles[quote.passage]}: {words.squeeze(quoted(self._corpus, quote))}" for quote in quotes]
        return self._finder.readings(texts)[0].text

    def rate(self, joined: Finding, parts: list[Finding], is_chain: bool) -> Finding:
        """It is as good as the worst of its parts."""
        signals = {name: min(part.signals.get(name, 0) for part in parts) for name in ("read", "lead", "fit")}
        signals |= {name: max(part.signals.get(name, 0) for part in parts) for name in ("read silence", "unresolved")}
        doubts = dict.fromkeys(part.reason for part in parts if part.signals.get("doubt"))
        joined.reason = joined.reason or " ".join(doubts)
        signals |= {"chain" if is_chain else "several": 1, "doubt": bool(joined.reason)}
        joined.signals = signals | self._of_answer(joined)
        if is_chain and probability(joined.signals) < SURE and not questions.wants_explanation(self._question):
            # The grammar may have cut the question in the wrong place, so it is read whole too.
            whole, basis = self._best()
            joined.signals["agreed"], whole.signals["unresolved"] = f1(whole.answer, [joined.answer or ""]), 1
            if whole.answer and probability(whole.signals) - probability(joined.signals) > 0.1:
                return self._finish(whole, basis)
        return self._finish(joined, "quotes")

    # Finding an answer

    def _best(self, options: tuple[str, ...] = ()) -> tuple[Finding, Basis]:
        """The span that best answers the question. With `options`, the answer is one of them."""
        passages = self._readable()
        if options:
            found = self._finder.find(passages)
            found.answer = max(options, key=lambda option: f1(found.answer, [option]))
            found.evidence = [best_sentence(passage, self._question) for passage in passages[:2]]
            return found.but(inferred=True, signals=found.signals | self._of_answer(found) | {"doubt": 1}), "passages"
        if not (span := self._from_table(passages)):
            found = self._finder.find(passages)
            if found.evidence and (about := self._about_the_subject(self._corpus.passages(found.cited)[0], passages)):
                found = self._finder.find(about)
            if dated := self._when(found, passages[0]):
                return dated, "passages"
            if not found.evidence:
                return found.but(answer=None), "passages"
            span = self._from_prose(found)
        is_trusted = probability(span.signals) >= SURE and not span.signals.get("doubt")
        rival = Rivals(self._corpus, self._candidates, self._excerpter, self._finder, span).resolve(is_trusted)
        return (rival, "quotes") if rival else (span, "span")

    def _readable(self) -> list[Passage]:
        """The loaded passages that hold, are likely enough, and fit the reader together."""
        chosen, held = list[Passage](), 0
        for passage in self._excerpter.passages:
            size = words.size(passage.searchable)
            worth = self._candidates.by_id[passage.id].probability >= _WORTH_READING / (2 if len(chosen) == 1 else 1)
            if not chosen or (held + size <= _READ_WORDS and worth):
                chosen.append(passage)
                held += size
        return chosen

    def _when(self, found: Finding, first: Passage) -> Finding | None:
        """An episode's own date answers "when", or else what "yesterday" meant on that date."""
        [passage], said = self._corpus.passages(found.cited) or [first], found.answer or ""
        if not _WHEN.match(self._question) or passage.moment is None or not passage.written:
            return None
        is_told = found.evidence and said in found.evidence[0].text(passage) and _TIME.search(said)
        if is_told and not any(periods.resolved(said, self._corpus.today)):
            return None
        quote, meanings = best_sentence(passage, self._question), []
        for text in (said, quote.text(passage)):
            meanings += [meant for _, meant in periods.resolved(text, passage.written)]
        # Else a time that it names itself, such as a weekday, and only then the day on which it was said.
        meanings += _TIME.findall(quote.text(passage))
        answer = meanings[0] if meanings else spelled(passage.written)
        dated = Finding(answer=answer, evidence=[quote], inferred=not meanings)
        return self._with_signals(dated, read=0.8 if meanings else 0.4)

    def _from_table(self, passages: list[Passage]) -> Finding | None:
        """If a table's row fits the question best, only the row that the question names is read."""
        segments = self._excerpter.segments
        row = _named_row(self._question, [one for one in segments if one.cells and one.passage in passages])
        of_prose = max((self._covers(one.prose) for one in segments if not one.cells), default=0)
        if not row or self._covers(row.prose) < of_prose:
            return None
        alone = replace(row.passage, text=row.of(row.passage.text), body=row.prose, context=" | ".join(row.header))
        found, cell = self._finder.find([alone]), _named_cell(self._question, row)
        if not (cell or found.evidence):
            return None
        is_in_cell = bool(cell and found.evidence and (found.answer or "") in cell)
        answer = cell if cell and not is_in_cell else found.answer or ""
        # Without its column, a cell is only known to be the right one if the row has no other like it.
        has_rivals = sum(bool(re.search(r"\d", one)) == bool(re.search(r"\d", answer)) for one in row.cells[1:]) > 1
        found = found.but(answer=answer, evidence=[row.quote])
        return self._with_signals(found, cell=is_in_cell, doubt=has_rivals and not cell)

    def _from_prose(self, found: Finding) -> Finding:
        """Adds the sentence in which the passage that led here names this one, and what speaks against a span."""
        [quote], [passage] = found.evidence, self._corpus.passages(found.cited)
        route = self._candidates.by_id[passage.id].route
        if found.answer == "I":
            # The source's own word would mean the asker.
            found.answer, found.inferred = passage.speaker or None, True
        # Two passages that share an ordinary word need not be about the same thing.
        if route.source and route.name and not (route.way == "shared name" and route.name.islower()):
            [source] = self._corpus.passages([route.source])
            found.evidence.insert(0, best_sentence(source, self._question, loosely(route.name)))
        # The question names no row, so the model may have taken any.
        rows = [segment for segment in self._excerpter.segments if segment.cells]
        is_any_row = len(rows) > 1 and any(row.touches(quote) for row in rows)
        # The model learned from prose. Of code, the function itself says more than a span.
        is_unfit = len((found.answer or "").split()) > _LONGEST_SPAN or is_code(passage.document)
        if _is_reversed(self._question, found.answer or "", passage.body):
            found.reason = "The quote seems to have it the other way round."
        is_beside_the_point = found.reason or self._is_any_item(quote, passage) or self._is_of_a_neighbour(passage)
        return self._with_signals(found, doubt=bool(is_any_row or is_unfit or is_beside_the_point))

    def _about_the_subject(self, cited: Passage, passages: list[Passage]) -> list[Passage]:
        """Those to read instead, if the answer is a fact about something other than the page that the question names.

        That is so when the name is all that the cited passage lacks: no word of the question then leads from one to
        the other. A word that is also in the cited page's own title, such as a family name, does not count.
        """
        held, asked = set(words.terms(cited.searchable)), words.term_set(self._question)
        for name in (words.term_set(self._candidates.by_id[passage.id].named) for passage in self._loaded):
            if name - held and not name & held - words.term_set(cited.title) and asked - name <= held:
                return [passage for passage in passages if name <= set(words.terms(passage.searchable))]
        return []

    def _is_of_a_neighbour(self, cited: Passage) -> bool:
        """Whether the question names the heading of another section of its document, of which it says nothing."""
        asked, held = words.term_set(self._question), words.term_set(cited.searchable)
        sections = [one.heading for one in self._excerpter.hits if one.document_id == cited.document_id]
        names = [words.term_set(heading.rpartition(" > ")[2]) for heading in sections]
        return any(name and name <= asked and not name & held for name in names)

    def _is_any_item(self, quote: Quote, passage: Passage) -> bool:
        """Whether it is one item of a list, and nothing in the question picks that item out from the others."""
        lists = [one for one in self._excerpter.segments if one.kind == "list" and one.passage.id == passage.id]
        lines = [line for segment in lists for line in segment.text.split("\n")]
        lead_ins = [line for line in lines if line.endswith(":")]
        is_among_items = len(lines) - len(lead_ins) > 1 and any(one.touches(quote) for one in lists)
        shared = " ".join([passage.label, *lead_ins])
        is_picked_out = self._covers(f"{shared} {quote.text(passage)}") > self._covers(shared)
        return is_among_items and not is_picked_out and not _CLOSED.search(self._question)

    # Trusting it

    def _with_signals(self, found: Finding, **more: float) -> Finding:
        """Adds the signals of the answer, and of the passage and the segment that hold it."""
        quote = found.evidence[-1]
        [passage] = self._corpus.passages([quote.passage])
        signals = found.signals | more | self._of_answer(found)
        signals["lead"] = self._candidates.by_id[passage.id].probability
        signals["fit"] = self._finder.rerank_score(passage) / FEATURE_UNIT
        if self._agent.parent:
            return found.but(signals=signals | {"child": 1})
        signals["in list"] = any(one.kind != "sentence" and one.touches(quote) for one in self._excerpter.segments)
        return found.but(signals=signals)

    def _of_answer(self, draft: Finding) -> dict[str, float]:
        candidates, said, asked = self._candidates, words.term_set(draft.answer or ""), words.term_set(self._question)
        return {
            "loaded covers": self._covers(" ".join(passage.searchable for passage in self._loaded)),
            # Within a named source, the best passage leads whether or not it has the answer.
            "narrowed": candidates.searched.is_confined,
            "first lead": max(candidates.by_id[id].probability for id in candidates.loaded),
            "question length": min(len(asked), 20) / 10,
            "repeats question": bool(said) and said <= asked,
            "open question": not _CLOSED.search(self._question),
        }

    def _finish(self, draft: Finding, basis: Basis) -> Finding:
        """The span if it has earned `answered`. Otherwise the root shows the source, and a sub-agent its guess."""
        agent, signals = self._agent, {name: float(value) for name, value in draft.signals.items()}
        draft = draft.but(probability=probability(signals), signals=signals)
        is_silent = signals.get("read silence", 0) > _SILENT and draft.probability < SURE
        is_sure = draft.answer and draft.probability >= SURE and not signals.get("doubt")
        if agent.parent:
            is_worth_passing_up = draft.answer and draft.probability >= _HOPELESS and not is_silent
            status = "answered" if is_sure else "unsure"
            return draft.but(status=status) if is_sure or is_worth_passing_up else Finding(reason=_NOTHING)
        # A trusted span may yet be doubted, and is then shown in its sentence.
        shown = around(self._corpus, draft.evidence) if is_sure else self._shown(draft, basis)
        if any(passage.kind in ("table", "tool") for passage in self._corpus.passages(draft.cited)):
            shown = []
        if is_sure:
            return draft.but(status="answered", excerpts=laid_out(shown))
        if not shown:
            return Finding(reason=f"{_NOTHING} {_TO_COUNT if agent.queries else _WITH_A_MODEL}")
        return draft.but(status="unsure", excerpts=laid_out(shown), reason=draft.reason or self._why(draft, shown))

    def _shown(self, draft: Finding, basis: Basis) -> list[Segment]:
        """What to show if the draft is not trusted. It is empty if nothing fits the question."""
        if basis == "quotes" or (not draft.answer and self._agent.queries):
            return around(self._corpus, draft.evidence)
        if self._excerpter.is_unrelated:
            return []
        return self._excerpter.best(draft.evidence if basis == "span" and draft.probability >= _WORTH_LEADING else ())

    def _why(self, draft: Finding, shown: list[Segment]) -> str:
        """Why sources are shown, in plain words."""
        question, has_a_guess = self._candidates.question, draft.probability >= _WORTH_LEADING
        if questions.asks_for_several(question) or (questions.asks_for_count(question) and not has_a_guess):
            best = max(shown, key=lambda segment: self._covers(segment.prose))
            remark, named = tallies.remark(self._corpus, question, best.prose)
            self._saw(named)
            kind = "count" if questions.asks_for_count(question) else "list"
            return f"This asks for a {kind}, and these sources may be a partial one. {remark}"
        if max(self._excerpter.scores.values()) < MAY_ANSWER and not has_a_guess:
            return _MAY_NOT_TELL
        why = next((reason for asks, reason in _WHY_SHOWN if asks(question)), "No short answer is certain enough.")
        return (
            f"The likeliest answer is “{draft.answer}”, which is not certain." if has_a_guess and draft.answer else why
        )


def _named_row(question: str, rows: Sequence[Segment]) -> Segment | None:
    """The one row whose cells have more of the question's words than any other's."""
    asked = words.term_set(question)
    shared = [len(asked & set(words.terms(" ".join(row.cells)))) for row in rows]
    most = max(shared, default=0)
    return rows[shared.index(most)] if most and shared.count(most) == 1 else None


def _named_cell(question: str, row: Segment) -> str | None:
    """The cell under the one column that the question names, apart from those whose cells it names itself."""
    asked = words.term_set(question)
    shares = {}
    for name, cell in zip(row.header, row.cells, strict=False):
        column = words.term_set(name.replace("_", " "))
        if cell and column & asked and not words.term_set(cell) & asked:
            shares[cell, name] = len(column & asked), len(column & asked) / len(column)
    best = [cell for (cell, _), share in shares.items() if share == max(shares.values())]
    return best[0] if len(best) == 1 else None


def _is_reversed(question: str, answer: str, quote: str) -> bool:
    """Whether the quote has the two sides of a phrase like "reports to" the other way round from the question."""
    asked, said, given = words.words(question), words.words(quote), words.words(answer)
    for at, (verb, link) in enumerate(itertools.pairwise(asked)):
        if verb in words.STOP or link not in ("to", "by", "for", "under", "from"):
            continue
        for start, pair in enumerate(itertools.pairwise(said)):
            if (words.stem(pair[0]), pair[1]) == (words.stem(verb), link) and (
                following := said[start + 2 : start + 3]
            ):
                if not asked[at + 2 :]:
                    return following[0] in set(asked) - words.STOP - set(given)
                return asked[0] == "who" and at == 1 and following == given[:1] != asked[at + 2 : at + 3]
    return False
