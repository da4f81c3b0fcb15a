"""Checks each claim of a cited answer against its evidence, and says what is doubtful."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import replace

from pydantic import JsonValue

from traversal.agent import claims, quotes
from traversal.agent.checks import support
from traversal.agent.checks.grounds import Grounds
from traversal.agent.citing import CitedAnswer, CitedClaim
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence
from traversal.retrieval import speakers
from traversal.text import small_talk, whose, words
from traversal.text.dates import spelled

_LONG_WORDS = 30
_FREE_SHARE = 0.34
"""Of an explanation's claims, so many may be in words of their own, as long as their names and numbers hold."""
_DOUBTS_SPELLED_OUT = 6


class Verifier:
    """Checks one answer."""

    def __init__(self, run: Run, agent: Agent, answer: CitedAnswer, inferred: bool) -> None:
        self._run, self._agent, self._answer = run, agent, answer
        self._passages = {one.id: one for one in run.corpus.passages(evidence.passage for evidence in answer.evidence)}
        said = [*agent.ancestors, *(message["content"] for message in agent.history), run.identity]
        self._common = Grounds(
            question=agent.question,
            sentences=(),
            around="\n".join(passage.searchable for passage in self._passages.values()),
            said="\n".join(said),
            counts=frozenset(self._counts()),
            inferred=inferred,
            is_long=bool(agent.sweep) or len(answer.text.split()) > _LONG_WORDS,
        )

    def doubts(self) -> list[str]:
        """Sets the `doubt` of each claim that is not borne out, and returns what to tell of them."""
        unchecked = [claim for claim in self._answer.claims if not claim.is_checked]
        faults = [self._fault(claim, "") for claim in unchecked]
        # A claim may repeat what another has shown, as a summary does.
        shown = "\n".join(claim.draft.text for claim, fault in zip(unchecked, faults, strict=True) if not fault)
        faults = [
            fault and (self._fault(claim, shown) if shown else fault)
            for claim, fault in zip(unchecked, faults, strict=True)
        ]
        freely_worded = sum(bool(fault and fault.is_wording) for fault in faults)
        is_free = self._agent.sweep or (self._common.is_long and freely_worded <= _FREE_SHARE * len(unchecked))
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
        if is_hearsay and not small_talk.is_about_talk(self._agent.question):
            doubts.append("Only an assistant said this, which does not show that it is so.")
        if speaker := self._other_speaker():
            doubts.append(f"The “I” in the source is {speaker}, who may not be the one who asks.")
        return doubts

    def _other_speaker(self) -> str:
        """Who speaks of themselves, if a question about oneself is answered from that and from none of one's words."""
        speaker, asked = "", words.term_set(self._agent.question)
        for evidence in self._answer.evidence if whose.asks_of_myself(self._agent.question) else ():
            if (passage := self._passages.get(evidence.passage)) and not evidence.row:
                said = quotes.whole_sentences(passage.text, quotes.TextSpan(evidence.start, evidence.end))
                if own := whose.of_the_speaker(" ".join(said), asked):
                    offset = max(0, passage.text.find(said[0][:40])) + own.start()
                    speaker = speakers.other_than_owner(self._run.corpus, passage, min(offset, len(passage.text) - 1))
                    if not speaker or words.term_set(speaker) & asked:
                        return ""
        return speaker

    def doubts_of_data(self, data: JsonValue, schema: object) -> list[str]:
        """The names and numbers in structured output must be in the evidence too, or be the schema's own."""
        grounds = self._grounds(self._answer.evidence, json.dumps(schema))
        causes = (support.stray(leaf, grounds) for leaf in _leaves(data))
        return [
            f"The sources do not bear out the data: the source {cause}." for cause in dict.fromkeys(causes) if cause
        ]

    def _name(self, claim: CitedClaim) -> str:
        return "the answer" if len(self._answer.claims) == 1 else f"“{words.shorten(claim.draft.text, 120)}”"

    def _fault(self, claim: CitedClaim, shown: str) -> support.Fault | None:
        text = claim.draft.text
        is_exclamation = text.endswith("!") and len(text.split()) <= 2 and len(self._answer.claims) > 1
        if support.is_aside(text) or (is_exclamation and not support.is_verdict(text)):
            return None
        is_code = text.startswith("```")
        grounds = self._grounds(claim.evidence, shown)
        grounds = replace(
            grounds, counts=grounds.counts | {len(claim.draft.references), len(claims.listed(text))} - {0, 1}
        )
        if claim.draft.is_heading or is_code:
            # A heading's words have their capitals whatever they are.
            plain = text.lower() if claim.draft.is_heading else text
            cause = support.stray(plain, self._grounds(self._answer.evidence, shown))
            return support.Fault(cause) if cause else None
        return support.fault(text, grounds)

    def _grounds(self, evidence: list[Evidence], shown: str) -> Grounds:
        sentences, headings = [], []
        for one in evidence:
            if passage := self._passages.get(one.passage):
                text, span = one.row or passage.text, quotes.TextSpan(one.start, one.end)
                sentences += [one.row] if one.row else quotes.whole_sentences(text, span)
                day = spelled(passage.written) if passage.written else ""
                headings += [passage.label, passage.context, quotes.lead_in(text, span), passage.speaker, day]
        return replace(
            self._common,
            sentences=tuple(dict.fromkeys(sentences)),
            headings="\n".join(dict.fromkeys(filter(None, headings))),
            said=f"{self._common.said}\n{shown}",
        )

    def _counts(self) -> Iterator[int]:
        """What code can count: the answer's quotes and items, a sweep's items, and a find's matches."""
        answer, agent = self._answer, self._agent
        own = [len(answer.evidence), len(answer.quoted), sum(claim.draft.is_item for claim in answer.claims)]
        own += [len(self._passages), len({passage.document_id for passage in self._passages.values()})]
        own += [len(claims.listed(claim.draft.text)) for claim in answer.claims]
        for _, group in itertools.groupby(answer.claims, key=lambda claim: claim.draft.is_heading):
            own.append(sum(claim.draft.is_item for claim in group))
        # One quote makes no count: that would let "1" pass for any number.
        yield from (count for count in own if count > 1)
        for sweep in agent.sweeps:
            passages = self._run.corpus.passages({evidence.passage for evidence in sweep.evidence})
            documents = {passage.document_id for passage in passages}
            yield from (len(sweep.items), len(passages), len(documents), sweep.total, sweep.total - len(sweep.left))
        for find in agent.finds:
            yield from (len(find.passages), find.documents)


def _leaves(data: JsonValue) -> Iterator[str]:
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _leaves(value)
    elif data is not None and not isinstance(data, bool):
        yield str(data)
