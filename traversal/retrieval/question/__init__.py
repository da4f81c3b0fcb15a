"""Works out the `SearchQuery` for a question: what it meant to spell, and within which passages it asks."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from traversal.retrieval.corpus import HITS, MOST_LOADED, Corpus
from traversal.retrieval.question import occasions, references, spelling
from traversal.retrieval.question.query import STRONG, WEAK, Focus, SearchQuery
from traversal.retrieval.question.references import MOST_PASSAGES, Reference
from traversal.retrieval.speakers import FIRST_PERSON
from traversal.text import dates, periods, sources, words

CONCENTRATED = 0.6
_LONG_NAME, _UNMISTAKABLE_NAME = 3, 5
"""Terms. A name of the second length is a source wherever it stands."""
_LONGEST_QUESTION = 2000
"""Characters. More is a pasted text, whose words name no source."""
_KIND_WORDS = {
    "section": re.compile(r"\b(section|chapter|part|article|clause|appendix|annex|heading)\b", re.I),
    "folder": re.compile(r"\b(folder|directory)\b|/", re.I),
}
_YEARS_BACK = 30
_LONGEST_PERIOD = 31


class _Place(NamedTuple):
    """One source that a question names."""

    kind: str
    name: str
    passages: list[int]
    strength: float
    cut: tuple[int, int] | None = None
    """The words that name it, if they say nothing else."""


def understand(corpus: Corpus, question: str) -> SearchQuery:
    """The query for a question, by the words and the documents of the modules in view."""
    if len(question) > _LONGEST_QUESTION:
        return SearchQuery(whole=question, text=question)
    corrections = spelling.corrections(corpus, question)
    corpus.corrections.update(corrections)
    whole = spelling.corrected(question, corrections)
    places, ruled_out = list(_named_places(corpus, whole)), list(_ruled_out(corpus, whole))
    # A date or a "last" within a title is a part of that title.
    rest = _blanked(whole, places + ruled_out)
    places += [*_periods(corpus, rest), *(_occasion(corpus, rest) or _series_end(corpus, rest))]
    places = _agreeing(places)
    rest = _blanked(whole, places + ruled_out)
    is_cut = rest != whole and words.terms(rest)
    return SearchQuery(
        whole=whole,
        text=words.squeeze(re.sub(r"\s+(?=[?.!,](?:\s|$))", "", rest)).lstrip(",:;- ") if is_cut else whole,
        corrections=corrections,
        focus=_focus(places),
        ruled_out=[id for place in ruled_out for id in place.passages],
    )


def _blanked(question: str, places: list[_Place]) -> str:
    for start, end in (place.cut for place in places if place.cut):
        question = question[:start] + " " * (end - start) + question[end:]
    return question


def _named_places(corpus: Corpus, question: str) -> Iterator[_Place]:
    named = [_document(question, reference) for reference in references.documents(corpus, question)]
    documents = [place for place in named if place]
    yield from documents
    rest = _blanked(question, documents)
    # Sections and folders take queries to find, which a question that names no source is spared.
    if not any(sources.as_source(question, *word.span()) for word in words.WORD.finditer(rest)):
        return
    within = [id for place in documents for id in place.passages][:MOST_LOADED]
    is_asked = not within or _KIND_WORDS["section"].search(question)
    sections = references.sections(corpus, rest, within) if is_asked else []
    for reference in (*sections, *references.folders(corpus, rest)):
        if place := _section_or_folder(question, reference):
            yield place


def _ruled_out(corpus: Corpus, question: str) -> Iterator[_Place]:
    for reference in references.documents(corpus, question):
        start = sources.exclusion(question, reference.start)
        if start is not None and reference.concentration >= CONCENTRATED:
            yield _Place("document", reference.text, list(reference.passages), STRONG, (start, reference.end))


def _document(question: str, reference: Reference) -> _Place | None:
    """The words are only taken out of the question if they can mean nothing but this document."""
    source = sources.as_source(question, reference.start, reference.end)
    size, is_concentrated = len(words.terms(reference.text)), reference.concentration >= CONCENTRATED
    place = _Place("document", reference.text, list(reference.passages), WEAK)
    if not source:
        is_unmistakable = is_concentrated and size >= _UNMISTAKABLE_NAME
        is_unmistakable &= not sources.is_shifted(question, reference.start)
        return place._replace(strength=STRONG, cut=(reference.start, reference.end)) if is_unmistakable else None
    if source.is_bare and not source.is_apart and size < _UNMISTAKABLE_NAME:
        return place if is_concentrated and reference.is_whole else None
    if is_concentrated and (reference.is_whole or source.is_apart or size >= _LONG_NAME):
        return place._replace(strength=STRONG, cut=(source.start, source.end))
    is_likely = source.is_described if is_concentrated else reference.is_whole and source.is_apart
    return place if is_likely else None


def _section_or_folder(question: str, reference: Reference) -> _Place | None:
    source = sources.as_source(question, reference.start, reference.end)
    if not source or not reference.passages or (source.is_bare and not _KIND_WORDS[reference.kind].search(question)):
        return None
    place = _Place(reference.kind, reference.text, list(reference.passages), WEAK)
    following = re.match(r"\W*\w*", question[source.end :])
    end = source.end + (following.end() if following and not source.is_apart else 0)
    if says_so := _KIND_WORDS[reference.kind].search(question, source.start, end):
        name = question[min(reference.start, says_so.start()) : max(reference.end, says_so.end())]
        return place._replace(name=name, strength=STRONG, cut=(source.start, max(source.end, says_so.end())))
    return place if source.is_apart else None


def _periods(corpus: Corpus, question: str) -> Iterator[_Place]:
    today = corpus.view.as_of or corpus.today
    for period in periods.named_in(question, today):
        if (period.last - period.first).days >= _LONGEST_PERIOD:
            continue
        years = range(today.year + 1, today.year - _YEARS_BACK, -1)
        spans = [(period.first, period.last)] if period.has_year else [period.in_year(year) for year in years]
        written = corpus.store.catalog.written_between(corpus.view, spans, MOST_PASSAGES)
        if written and not period.has_year:
            # The latest year in which it has come, or else the one in which it will.
            year = next((day for _, day in written if day <= str(today)), written[-1][1])[:4]
            written = [(id, day) for id, day in written if day.startswith(year)]
        if not written:
            continue
        ids, is_one_day = [id for id, _ in written], period.first == period.last
        if is_one_day:
            # What is told later of that day, as "yesterday" is, has the day spelled out in its context.
            day = " ".join(words.terms(dates.spelled(date.fromisoformat(written[0][1]))))
            ids += corpus.by_keyword_each([], HITS, [day])[0]
        yield _Place("time", period.text, sorted(set(ids)), STRONG if is_one_day else WEAK)


def _occasion(corpus: Corpus, question: str) -> list[_Place]:
    """The episode of the last or the first time that the one who asks did something."""
    asked = occasions.END.search(question)
    told = occasions.asked_for(corpus, question) if asked and FIRST_PERSON.search(question) else None
    if not (asked and told and told.found):
        return []
    is_first = "first" in asked[0].lower()
    return [_Place("occasion", asked[0], [told.found[0 if is_first else -1].passage.id], STRONG)]


def _series_end(corpus: Corpus, question: str) -> Iterator[_Place]:
    end = None if periods.named_in(question, corpus.today) else references.end_asked(corpus, question)
    if end and end.passages:
        yield _Place("series", question[end.start : end.end], end.passages, WEAK if end.is_qualified else STRONG)


def _agreeing(places: list[_Place]) -> list[_Place]:
    """Narrows places of different kinds to what they share. One that shares nothing with the surer ones is dropped."""
    kept: list[_Place] = []
    for kind in dict.fromkeys(place.kind for place in sorted(places, key=lambda place: -place.strength)):
        own = [place for place in places if place.kind == kind]
        inside = {id for place in kept for id in place.passages}
        if not kept:
            kept = own
        elif shared := inside.intersection(id for place in own for id in place.passages):
            narrowed = [place._replace(passages=[id for id in place.passages if id in shared]) for place in kept]
            kept = narrowed + [place._replace(passages=[]) for place in own]
    return kept


def _focus(places: list[_Place]) -> Focus | None:
    if not places:
        return None
    return Focus(
        name=", ".join(dict.fromkeys(place.name for place in places)),
        places=[place.passages for place in places if place.passages],
        strength=max(place.strength for place in places),
        is_a_time=all(place.kind == "time" for place in places),
    )
