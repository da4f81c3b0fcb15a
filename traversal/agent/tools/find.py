"""The `find` tool."""

from pydantic import Field

from traversal.agent.run import corpus_within
from traversal.agent.state import ActionResult
from traversal.agent.turn import PlaceNames, Tool, Turn
from traversal.answers import Quote
from traversal.answers.notebook import FindState
from traversal.errors import denying
from traversal.retrieval import finding
from traversal.retrieval.corpus import Corpus
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events

_ALL_SHOWN_UP_TO = 40
_SAMPLE_SHOWN = 10
"""Of more matches than can be shown, a few tell whether the pattern is right."""
_SENTENCES_SHOWN = 4
_DOCUMENTS_SHOWN = 25


class Find(Tool):
    """Counts the passages that hold exact words or match a regular expression, and shows the first matches."""

    kind = "find"
    description = (
        "Count and show every passage with these whole words, in any case. Cite its matches, or its count as [f1]."
    )

    pattern: str = Field(min_length=1, max_length=1000)
    regex: bool = False
    scope: PlaceNames = []

    def run(self, turn: Turn) -> ActionResult:
        """Counts the matches by document, and shows their sentences, which can then be cited."""
        run, agent = turn.run, turn.agent
        corpus = corpus_within(run, agent, self.scope)
        with denying():
            pattern = finding.Pattern(self.pattern, self.regex)
            turn.charge_step()
            matched = pattern.find(corpus.store, corpus.scope, min(finding.MOST_SECONDS, run.ledger.seconds_left))
        total, shown, lines, sentences_found = len(matched.passages), [], [], 0
        sample = (
            matched.passages
            if total <= _ALL_SHOWN_UP_TO
            else matched.passages[:: total // _SAMPLE_SHOWN][:_SAMPLE_SHOWN]
        )
        for passage in run.corpus.passages(sample):
            spans = pattern.spans(passage)
            own = [Quote(start, end, passage=passage.id) for start, end in spans[:_SENTENCES_SHOWN]]
            shown += own
            sentences_found += len(spans)
            sentences = " … ".join(words.squeeze(evidence.text(passage)) for evidence in own)
            more = f" (and {len(spans) - len(own)} more in it)" if len(own) < len(spans) else ""
            lines.append(f"p{passage.id} {words.shorten(passage.label, 70)}: {sentences}{more}")
        run.record.saw([*sample, *_one_of_each(matched)])
        state = FindState(
            id=f"f{len(agent.finds) + 1}",
            pattern=self.pattern,
            passages=matched.passages,
            documents=len(matched.documents),
            shown=shown,
            is_scoped=any(self.scope),
        )
        turn.made_progress |= all(
            earlier.pattern != state.pattern or earlier.passages != state.passages for earlier in agent.finds
        )
        agent.finds.append(state)
        turn.emit(events.Found(pattern=self.pattern, total=total, documents=state.documents, shown=sample))
        sought = f'find "{words.shorten(self.pattern, 200)}"'
        if not total:
            return ActionResult(text=f"{sought}: no match{'' if self.regex else ' for these whole words'}")
        if len(sample) < total:
            lines.append(f"{total - len(sample)} more are not shown; narrow it, or sweep with the scope {state.id}.")
        text = f"{sought}: {counted(total, 'passage')} in {counted(state.documents, 'document')} [{state.id}]"
        if len(sample) == total < sentences_found:
            lines.append(f"In all, {sentences_found} sentences match.")
        return ActionResult(text=text, details=[_by_document(corpus, matched), *lines])


def _one_of_each(matched: finding.Matched) -> list[int]:
    """A passage of each document that is named to the navigator."""
    firsts, place = [], 0
    for count in list(matched.documents.values())[:_DOCUMENTS_SHOWN]:
        firsts.append(matched.passages[place])
        place += count
    return firsts


def _by_document(corpus: Corpus, matched: finding.Matched) -> str:
    listed = list(matched.documents.items())[:_DOCUMENTS_SHOWN]
    names = corpus.store.contents.names(id for id, _ in listed)
    counts = [f"{names[id].name} ({count})" for id, count in listed if id in names]
    others = len(matched.documents) - len(listed)
    return ", ".join(counts) + (f", and {others} more" if others else "")
