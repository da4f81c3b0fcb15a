"""Checks each claim of a cited answer against its evidence, and sets out for the judge what code cannot tell."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import JsonValue

from traversal.answers import Finding, Quote, QuotedClaim, checks, citing, quotes
from traversal.answers.checks import ClaimSources
from traversal.answers.notebook import Notebook
from traversal.documents import Passage
from traversal.formats.prose import blanked
from traversal.formats.prose.inline import struck_spans
from traversal.retrieval import speakers
from traversal.retrieval.corpus import Corpus
from traversal.text import lines, periods, utterances, words
from traversal.text.dates import spelled

_DOUBTS_SPELLED_OUT = 6


class Source(NamedTuple):
    """A quote as the judge reads it."""

    place: str
    """Its title, headings and date, or the statement that returned it."""
    sentences: tuple[str, ...]
    """Whole, so that a quote cannot be clipped to say something else."""
    above: tuple[str, ...] = ()
    """Its parent bullets, what leads into its list or table, and what its "tomorrow" meant."""


class Case(NamedTuple):
    """A claim for the judge."""

    claim: QuotedClaim
    sources: list[Source]


class Verifier:
    """Checks one answer."""

    def __init__(
        self, corpus: Corpus, notebook: Notebook, answer: Finding, identity: str, beside: Sequence[Passage] = ()
    ) -> None:
        """A name may also come from the passages `beside` those that the answer cites."""
        self._corpus, self._notebook, self._answer = corpus, notebook, answer
        self._passages = {one.id: one for one in corpus.passages(answer.cited)}
        said = [*notebook.ancestors, *(message["content"] for message in notebook.history), identity]
        self._common = ClaimSources(
            question=notebook.question,
            sentences=(),
            around="\n".join(f"{one.searchable}\n{one.document}" for one in (*self._passages.values(), *beside)),
            said="\n".join(said),
            counts=frozenset(self._counts()),
            inferred=answer.inferred,
        )

    def check(self) -> None:
        """Sets the `doubt` of each claim with a figure or a name that its sources lack."""
        unchecked = [claim for claim in self._claims if not claim.is_checked]
        faults = [self._fault(claim, "") for claim in unchecked]
        # A claim may repeat what another has shown, as a summary does.
        shown = "\n".join(claim.text for claim, fault in zip(unchecked, faults, strict=True) if not fault)
        for claim, fault in zip(unchecked, faults, strict=True):
            if fault := fault and self._fault(claim, shown):
                claim.doubt = f"the source {fault}"

    def reworded(self) -> list[QuotedClaim]:
        """The claims that have passed `check`, and that only a judge can bear out."""
        passed = [claim for claim in self._claims if not (claim.doubt or claim.is_judged)]
        return [claim for claim in passed if checks.is_reworded(claim.text, self._sources(claim, claim.evidence))]

    def is_verbatim(self, claim: QuotedClaim, asked: str) -> bool:
        """Whether an item or a cell is an unbroken span of its sentences or headings, or needs no judge otherwise."""
        sources = replace(self._sources(claim, claim.evidence), question=asked)
        own, stated = (f" {' '.join(words.words(text))} " for text in (claim.text, sources.stated))
        is_span = own in stated and not (checks.is_verdict(claim.text) or checks.is_contested(claim.text, sources))
        return is_span or not checks.is_reworded(claim.text, sources)

    def is_contested(self) -> bool:
        """Whether a source seems to give another figure or name for what is asked."""
        return any(checks.is_contested(claim.text, self._sources(claim, claim.evidence)) for claim in self._claims)

    def cases(self, claims: Sequence[QuotedClaim], later: Sequence[Quote] = ()) -> list[Case]:
        """Some claims with their sources, and with what was said `later` on the same subject."""
        self._passages |= {one.id: one for one in self._corpus.passages(quote.passage for quote in later)}
        cases = []
        for claim in claims:
            shown = claim.evidence[: citing.MOST_ROWS_CITED]
            sources = [self._source(quote) for quote in self._present([*shown, *later])]
            if len(shown) < len(claim.evidence):
                sources.append(Source("Counted by code", (f"There are {len(claim.evidence)} quotes like these.",)))
            cases.append(Case(claim, sources))
        return cases

    def doubts(self) -> list[str]:
        """What to tell of the claims that are not borne out, and of whose words the answer rests on."""
        doubted = [claim for claim in self._answer.claims if claim.doubt]
        doubts = [
            f"The sources do not bear out {self._name(claim)}: {claim.doubt}."
            for claim in doubted[:_DOUBTS_SPELLED_OUT]
        ]
        if len(doubted) > _DOUBTS_SPELLED_OUT:
            doubts.append(f"So it is with {len(doubted) - _DOUBTS_SPELLED_OUT} more claims.")
        is_hearsay = all(
            self._passages[one.passage].speaker == "assistant" for one in self._present(self._answer.evidence)
        )
        if is_hearsay and not utterances.is_about_talk(self._notebook.question):
            doubts.append("Only an assistant said this, which does not show that it is so.")
        if speaker := self._other_speaker():
            doubts.append(f"The “I” in the source is {speaker}, who may not be the one who asks.")
        return doubts

    def _other_speaker(self) -> str:
        """Who speaks of themselves, if a question about oneself is answered from that and from none of one's words."""
        speaker, asked = "", words.term_set(self._notebook.question)
        for evidence in self._answer.evidence if utterances.asks_of_myself(self._notebook.question) else ():
            if (passage := self._passages.get(evidence.passage)) and not evidence.row:
                said = quotes.whole_sentences(passage.text, evidence)
                if own := utterances.of_the_speaker(" ".join(said), asked):
                    offset = max(0, passage.text.find(said[0][:40])) + own.start()
                    speaker = speakers.other_than_owner(self._corpus, passage, min(offset, len(passage.text) - 1))
                    if not speaker or words.term_set(speaker) & asked:
                        return ""
        return speaker

    def doubts_of_data(self, data: JsonValue, schema: object) -> list[str]:
        """The names and numbers in structured output must be in the evidence too, or be the schema's own."""
        said = f"{self._notebook.question}\n{json.dumps(schema)}"
        sources = self._sources(QuotedClaim(text=""), self._answer.evidence, said)
        causes = (checks.fault(leaf, sources) for leaf in _leaves(data))
        return [
            f"The sources do not bear out the data: the source {cause}." for cause in dict.fromkeys(causes) if cause
        ]

    @property
    def _claims(self) -> list[QuotedClaim]:
        claims = self._answer.claims
        return [claim for claim in claims if claim.text and (len(claims) == 1 or not checks.is_aside(claim.text))]

    def _name(self, claim: QuotedClaim) -> str:
        return "the answer" if len(self._answer.claims) == 1 else f"“{words.shorten(claim.text, 120)}”"

    def _fault(self, claim: QuotedClaim, shown: str) -> str | None:
        if not (claim.is_heading or claim.text.startswith("```")):
            return checks.fault(claim.text, self._sources(claim, claim.evidence, shown))
        # A heading's words have their capitals whatever they are.
        text = claim.text.lower() if claim.is_heading else claim.text
        return checks.fault(text, self._sources(claim, self._answer.evidence, f"{shown}\n{self._notebook.question}"))

    def _present(self, evidence: Sequence[Quote]) -> list[Quote]:
        return [quote for quote in evidence if quote.passage in self._passages]

    def _sources(self, claim: QuotedClaim, evidence: list[Quote], shown: str = "") -> ClaimSources:
        sentences, headings = list[str](), list[str]()
        for source in map(self._source, self._present(evidence)):
            sentences += source.sentences
            headings += [source.place, *source.above]
        return replace(
            self._common,
            sentences=tuple(dict.fromkeys(sentences)),
            headings="\n".join(dict.fromkeys(headings)),
            said=f"{self._common.said}\n{shown}",
            counts=self._common.counts | {len(claim.references), len(citing.listed(claim.text))} - {0, 1},
        )

    def _source(self, quote: Quote) -> Source:
        passage = self._passages[quote.passage]
        if quote.row:
            return Source(quote.trail.statement if quote.trail else passage.label, (quote.row,))
        sentences = quotes.whole_sentences(blanked(passage.text, struck_spans(passage.text, passage.body)), quote)
        day = spelled(passage.written) if passage.written else ""
        place = ", ".join(filter(None, [passage.label, passage.speaker, day]))
        above = [passage.context, *_above(passage, quote), *_meant(sentences, passage)]
        return Source(place, tuple(sentences), tuple(filter(None, above)))

    def _counts(self) -> Iterator[int]:
        """What code can count: the answer's quotes and items, a sweep's items, and a find's matches."""
        answer, notebook = self._answer, self._notebook
        own = [len(answer.evidence), sum(claim.is_item for claim in answer.claims)]
        own += [len(self._passages), len({passage.document_id for passage in self._passages.values()})]
        own += [len(citing.listed(claim.text)) for claim in answer.claims]
        for _, group in itertools.groupby(answer.claims, key=lambda claim: claim.is_heading):
            own.append(sum(claim.is_item for claim in group))
        # One quote makes no count: that would let "1" pass for any number.
        yield from (count for count in own if count > 1)
        for sweep in notebook.sweeps:
            passages = self._corpus.passages({evidence.passage for evidence in sweep.evidence})
            documents = {passage.document_id for passage in passages}
            yield from (len(sweep.items), len({words.key(item.text) for item in sweep.items}))
            yield from (len(passages), len(documents), sweep.total, sweep.total - len(sweep.left))
        for find in notebook.finds:
            yield from (len(find.passages), find.documents)


def _meant(sentences: list[str], passage: Passage) -> list[str]:
    """What words such as "tomorrow" meant when they were written."""
    pairs = periods.resolved(" ".join(sentences), passage.written) if passage.written else ()
    return [f"(“{written}” was {meant})" for written, meant in pairs]


def _above(passage: Passage, quote: Quote) -> list[str]:
    """The last sentence of each line that a quote stands under."""
    text, own = passage.text, lines.lines(passage.text, passage.body)
    touched = [line for line in own if line.overlaps(quote)]
    parents = [parent.of(text) for line in touched[:1] for parent in lines.parents(text, own, line)]
    found = [words.squeeze(last.of(line)) for line in parents for last in list(words.sentences(line))[-1:]]
    return [line for line in found if line not in passage.context]


def _leaves(data: JsonValue) -> Iterator[str]:
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _leaves(value)
    elif data is not None and not isinstance(data, bool):
        yield str(data)
