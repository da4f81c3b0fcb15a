"""Tells when quotes may answer another question than the one that was asked: of another source, time or person."""

from collections.abc import Sequence

from traversal.agent.navigators.local.reading import Quote
from traversal.retrieval import references
from traversal.retrieval.candidates import Candidates
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.query import Query
from traversal.retrieval.understanding import CONCENTRATED
from traversal.text import periods, sources, whose, words
from traversal.text.dates import MONTHS

_SHOWN_CHARACTERS = 80


def reason(corpus: Corpus, candidates: Candidates, quotes: Sequence[Quote]) -> str:
    """What to tell the user, or "" if the quotes are from where and when the question asks."""
    query = candidates.searched
    if not quotes:
        return ""
    if name := _other_source(corpus, query, quotes) or _other_time(corpus, query, quotes):
        return f"This is not from “{words.shorten(name, _SHOWN_CHARACTERS)}”."
    if any(quote.passage.id in query.ruled_out for quote in quotes):
        return "This is from a document that the question leaves aside."
    if is_of_another(query.whole, quotes[-1]):
        return "This may be about someone or something else."
    for typed, name in query.corrections.items():
        # Marta may be a slip for Maria, or another person.
        if typed[0].isupper() and not candidates.question.startswith(typed):
            return f"No document has “{typed}”, and this is about “{name}”."
    return ""


def is_of_another(question: str, quote: Quote) -> bool:
    """Whether one asks about oneself, and is quoted on somebody else."""
    return quote.passage.is_told_by_a_person and whose.is_of_another(question, quote.text)


def _other_source(corpus: Corpus, query: Query, quotes: Sequence[Quote]) -> str:
    if query.focus and query.is_confined:
        return query.focus.name if all(query.is_outside(quote.passage) for quote in quotes) else ""
    cited = set(words.terms(" ".join(quote.passage.searchable for quote in quotes)))
    for named in references.documents(corpus, query.whole):
        terms = words.term_set(named.text)
        is_name = named.is_whole and len(terms) > 1 and named.concentration >= CONCENTRATED
        is_cited = terms <= cited or any(quote.passage.id in named.passages for quote in quotes)
        if is_name and not is_cited and not sources.is_shifted(query.whole, named.start):
            return named.text
    return ""


def _other_time(corpus: Corpus, query: Query, quotes: Sequence[Quote]) -> str:
    """A quote that was written at another time may still tell of the one that is asked about."""
    named = periods.named_in(query.text, corpus.view.as_of or corpus.today)
    told = {*words.words(" ".join(f"{quote.passage.context} {quote.text}" for quote in quotes))}
    days = [quote.passage.written for quote in quotes]
    for period in named:
        readings = [one for one in named if one.text == period.text]
        is_told = any(MONTHS[one.first.month - 1] in told for one in readings)
        is_told |= words.term_set(period.text) <= set(map(words.stem, told))
        if not is_told and all(day and not any(one.includes(day) for one in readings) for day in days):
            return period.text
    return ""
