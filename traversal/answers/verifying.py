"""Checks each claim of a cited answer against its evidence, and says what is doubtful."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace

from pydantic import JsonValue

from traversal.answers import Finding, Quote, QuotedClaim, checks, citing, quotes
from traversal.answers.checks.claim_sources import ClaimSources
from traversal.answers.notebook import Notebook
from traversal.retrieval import speakers
from traversal.retrieval.corpus import Corpus
from traversal.text import utterances, words
from traversal.text.dates import spelled

_LONG_WORDS = 30
_FREE_SHARE = 0.34
"""Of an explanation's claims, so many may be in words of their own, as long as their names and numbers hold."""
_DOUBTS_SPELLED_OUT = 6


class Verifier:
    """Checks one answer."""

    def __init__(self, corpus: Corpus, notebook: Notebook, answer: Finding, identity: str) -> None:
        self._corpus, self._notebook, self._answer = corpus, notebook, answer
        self._passages = {one.id: one for one in corpus.passages(answer.cited)}
        said = [*notebook.ancestors, *(message["content"] for message in notebook.history), identity]
        self._common = ClaimSources(
            question=notebook.question,
            sentences=(),
            around="\n".join(passage.searchable for passage in self._passages.values()),
            said="\n".join(said),
            counts=frozenset(self._counts()),
            inferred=answer.inferred,
            is_long=bool(notebook.sweep) or len((answer.answer or "").split()) > _LONG_WORDS,
        )

    def doubts(self) -> list[str]:
        """Sets the `doubt` of each claim that is not borne out, and returns what to tell of them."""
        unchecked = [claim for claim in self._answer.claims if not claim.is_checked]
        faults = [self._fault(claim, "") for claim in unchecked]
        # A claim may repeat what another has shown, as a summary does.
        shown = "\n".join(claim.text for claim, fault in zip(unchecked, faults, strict=True) if not fault)
        faults = [
            fault and (self._fault(claim, shown) if shown else fault)
            for claim, fault in zip(unchecked, faults, strict=True)
        ]
        freely_worded = sum(bool(fault and fault.is_wording) for fault in faults)
        is_free = self._notebook.sweep or (self._common.is_long and freely_worded <= _FREE_SHARE * len(unchecked))
        for claim, fault in zip(unchecked, faults, strict=True):
            if fault and not (fault.is_wording and is_free):
                claim.doubt = f"the source {fault.cause}"
        doubted = [claim for claim in self._answer.claims if claim.doubt]
        doubts = [
            f"The sources do not bear out {self._name(claim)}: {claim.doubt}."
            for claim in doubted[:_DOUBTS_SPELLED_OUT]
        ]
        if len(doubted) > _DOUBTS_SPELLED_OUT:
            doubts.append(f"So it is with {len(doubted) - _DOUBTS_SPELLED_OUT} more claims.")
        is_hearsay = all(passage.speaker == "assistant" for passage in self._passages.values())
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
        grounds = self._grounds(self._answer.evidence, json.dumps(schema))
        causes = (checks.stray(leaf, grounds) for leaf in _leaves(data))
        return [
            f"The sources do not bear out the data: the source {cause}." for cause in dict.fromkeys(causes) if cause
        ]

    def _name(self, claim: QuotedClaim) -> str:
        return "the answer" if len(self._answer.claims) == 1 else f"“{words.shorten(claim.text, 120)}”"

    def _fault(self, claim: QuotedClaim, shown: str) -> checks.Fault | None:
        text = claim.text
        is_exclamation = text.endswith("!") and len(text.split()) <= 2 and len(self._answer.claims) > 1
        if checks.is_aside(text) or (is_exclamation and not checks.is_verdict(text)):
            return None
        is_code = text.startswith("```")
        grounds = self._grounds(claim.evidence, shown)
        grounds = replace(grounds, counts=grounds.counts | {len(claim.references), len(citing.listed(text))} - {0, 1})
        if claim.is_heading or is_code:
            # A heading's words have their capitals whatever they are.
            plain = text.lower() if claim.is_heading else text
            cause = checks.stray(plain, self._grounds(self._answer.evidence, shown))
            return checks.Fault(cause) if cause else None
        return checks.fault(text, grounds)

    def _grounds(self, evidence: list[Quote], shown: str) -> ClaimSources:
        sentences, headings = [], []
        for one in evidence:
            if passage := self._passages.get(one.passage):
                text = one.row or passage.text
                sentences += [one.row] if one.row else quotes.whole_sentences(text, one)
                day = spelled(passage.written) if passage.written else ""
                headings += [passage.label, passage.context, quotes.lead_in(text, one), passage.speaker, day]
        return replace(
            self._common,
            sentences=tuple(dict.fromkeys(sentences)),
            headings="\n".join(dict.fromkeys(filter(None, headings))),
            said=f"{self._common.said}\n{shown}",
        )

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
            yield from (len(sweep.items), len(passages), len(documents), sweep.total, sweep.total - len(sweep.left))
        for find in notebook.finds:
            yield from (len(find.passages), find.documents)


def _leaves(data: JsonValue) -> Iterator[str]:
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _leaves(value)
    elif data is not None and not isinstance(data, bool):
        yield str(data)
