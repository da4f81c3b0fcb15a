"""What speaks against a draft: it may be of another source, time or person."""

from collections.abc import Sequence

from traversal.answers import Quote
from traversal.answers.citing import quoted
from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question import CONCENTRATED, references
from traversal.retrieval.question.query import SearchQuery
from traversal.retrieval.walk.candidates import Candidates
from traversal.text import periods, sources, utterances, words
from traversal.text.dates import MONTHS

_SHOWN_CHARACTERS = 80


def reason(corpus: Corpus, candidates: Candidates, evidence: Sequence[Quote]) -> str:
    """What to tell the user, or "" if the quotes are from where and when the question asks."""
    query, passages = candidates.searched, corpus.passages(quote.passage for quote in evidence)
    if not passages:
        return ""
    said = [quoted(corpus, quote) for quote in evidence]
    if name := _other_source(corpus, query, passages) or _other_time(corpus, query, passages, said):
        return f"This is not from “{words.shorten(name, _SHOWN_CHARACTERS)}”."
    if any(passage.id in query.ruled_out for passage in passages):
        return "This is from a document that the question leaves aside."
    if is_of_another(corpus, query.whole, evidence[-1]):
        return "This may be about someone or something else."
    for typed, name in query.corrections.items():
        # Marta may be a slip for Maria, or another person.
        if typed[0].isupper() and not candidates.question.startswith(typed):
            return f"No document has “{typed}”, and this is about “{name}”."
    return ""


def is_of_another(corpus: Corpus, question: str, quote: Quote) -> bool:
    """Whether one asks about oneself, and is quoted on somebody else."""
    [passage] = corpus.passages([quote.passage])
    return passage.is_told_by_a_person and utterances.is_of_another(question, quote.text(passage))


def _other_source(corpus: Corpus, query: SearchQuery, passages: list[Passage]) -> str:
    if query.focus and query.is_confined:
        return query.focus.name if all(map(query.is_outside, passages)) else ""
    cited = set(words.terms(" ".join(passage.searchable for passage in passages)))
    for named in references.documents(corpus, query.whole):
        terms = words.term_set(named.text)
        is_name = named.is_whole and len(terms) > 1 and named.concentration >= CONCENTRATED
        is_cited = terms <= cited or any(passage.id in named.passages for passage in passages)
        if is_name and not is_cited and not sources.is_shifted(query.whole, named.start):
            return named.text
    return ""


def _other_time(corpus: Corpus, query: SearchQuery, passages: list[Passage], said: list[str]) -> str:
    """A quote that was written at another time may still tell of the one that is asked about."""
    named = periods.named_in(query.text, corpus.view.as_of or corpus.today)
    told = {*words.words(" ".join([*(passage.context for passage in passages), *said]))}
    days = [passage.written for passage in passages]
    for period in named:
        readings = [one for one in named if one.text == period.text]
        is_told = any(MONTHS[one.first.month - 1] in told for one in readings)
        is_told |= words.term_set(period.text) <= set(map(words.stem, told))
        if not is_told and all(day and not any(one.includes(day) for one in readings) for day in days):
            return period.text
    return ""
