"""The places that a question refers to: documents, sections, folders, and the latest or the first of a series."""

import difflib
import functools
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from traversal.documents import Passage
from traversal.retrieval import names
from traversal.retrieval.corpus import Corpus
from traversal.text import dates, sources, words
from traversal.text.words import Span

MOST_PASSAGES = 5000
"""A place with more is too wide to narrow a search to."""
FEW_PASSAGES = 3
"""A document with no more needs no search of its own."""
_HITS = 10
_NUMBERED = re.compile(r"\b(?:chapter|section|part|article|clause|appendix|annex) (\d+(?:\.\d+)*|[IVX]+|[A-Z])\b", re.I)

_ASKED = re.compile(
    r"\b(?:(?P<latest>latest|most recent|newest|last)|first|earliest|oldest) (?P<nouns>[\w-]+(?: [\w-]+){0,2})", re.I
)
_RESTRICTED = re.compile(r" (that|which|where|in which|at which|with|to|we|I|you|they|the)\b")
"""As in "the last meeting at which we spoke of it", which need not be the last of all."""
_HOW_TO = re.compile(r"\b(how|where) (to|do|can|should)\b(?!.*\b(in|at|from) )", re.I)
"""To ask how to install the latest release is not to ask what is in it."""
# What the members of a series are called, though their own names may be no more than a version or a date.
_RELEASES = words.term_set("release version update changes changelog edition")
_OCCASIONS = words.term_set("meeting minutes call session entry update report notes issue newsletter")
_ISSUES = _RELEASES | _OCCASIONS
_VERSION = re.compile(r"(?<![\w.])v?(\d+(?:\.\d+)+)(?![\w-]|\.\d)", re.I)
_SERIES_HITS = 6
_MOST_MEMBERS = 5000


@dataclass(frozen=True)
class Reference(Span):
    """Some words of a question that name a place."""

    kind: Literal["document", "section", "folder"]
    text: str
    passages: tuple[int, ...]
    is_whole: bool
    """They are all of its name."""
    concentration: float = 0
    """The place's share of all passages that have these words. Near 1 they can mean nothing else."""


@dataclass(frozen=True)
class _Match(Span):
    """Where a question has some of a name's words."""

    is_opening: bool
    """They are the name's first."""
    is_whole: bool


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> tuple[list[re.Match[str]], list[int], list[str]]:
    """A text's words, the indexes of those that are not stop words, and the stems of those."""
    written = list(words.WORD.finditer(text))
    telling = [index for index, word in enumerate(written) if words.fold(word[0]) not in words.STOP]
    return written, telling, [words.stem(words.fold(written[index][0])) for index in telling]


def _match(question: str, name: str) -> _Match | None:
    """The longest run of a name's words in a question. People drop and add small words, so those do not break it."""
    (asked, asked_at, asked_stems), (named, named_at, named_stems) = _words(question), _words(name)
    if set(asked_stems).isdisjoint(named_stems):
        return None
    run = difflib.SequenceMatcher(None, asked_stems, named_stems, autojunk=False).find_longest_match()
    first, last = asked_at[run.a], asked_at[run.a + run.size - 1]
    # The small words with which the name opens and ends belong to it.
    if run.b == 0:
        first -= _alike(asked[:first][::-1], named[: named_at[0]][::-1])
    if run.b + run.size == len(named_stems):
        last += _alike(asked[last + 1 :], named[named_at[-1] + 1 :])
    # "4" is no name of what is asked about as "4.2".
    if re.match(r"\.\d", question[asked[last].end() :]):
        return None
    return _Match(asked[first].start(), asked[last].end(), run.b == 0, run.size == len(named_stems))


def _alike(one: list[re.Match[str]], other: list[re.Match[str]]) -> int:
    """How many words two lists open with in common."""
    pairs = zip(one, other, strict=False)
    return len(list(itertools.takewhile(lambda pair: words.fold(pair[0][0]) == words.fold(pair[1][0]), pairs)))


def _hits(corpus: Corpus, question: str) -> list[Passage]:
    """Every passage carries its title and headings, so a search for the question turns up the places that it names."""
    return corpus.passages(corpus.by_keyword(corpus.search_terms(question))[:_HITS])


def documents(corpus: Corpus, question: str) -> list[Reference]:
    """The documents of more than a few passages that it names by title, alias or file name."""
    return corpus.once(("documents", question, corpus.view.modules), lambda: list(_documents(corpus, question)))


def _documents(corpus: Corpus, question: str) -> Iterator[Reference]:
    whole = {(name.start, name.end): set(name.documents) for name in names.titles(corpus, question)}
    partly: dict[tuple[int, int], set[int]] = {}
    hits = {hit.document_id: hit for hit in _hits(corpus, question) if hit.kind != "episode"}
    for hit in hits.values():
        file_name = words.split_identifiers(posixpath.splitext(posixpath.basename(hit.document))[0]) if hit.path else ""
        for match in filter(None, (_match(question, hit.title), _match(question, file_name))):
            (whole if match.is_whole else partly).setdefault((match.start, match.end), set()).add(hit.document_id)
    found = {span: ids for span, ids in (partly | whole).items() if not _is_inside(span, [*partly, *whole])}
    passages = corpus.pages({id for ids in found.values() for id in ids})
    phrases = {(start, end): names.phrase(question[start:end]) for start, end in found}
    counts = corpus.counts(phrases.values())
    for (start, end), ids in sorted(found.items()):
        own = tuple(passage for id in sorted(ids) for passage in passages[id])
        if FEW_PASSAGES < len(own) <= MOST_PASSAGES:
            concentration = min(1, len(own) / max(1, counts[phrases[start, end]]))
            yield Reference(start, end, "document", question[start:end], own, (start, end) in whole, concentration)


def _is_inside(span: tuple[int, int], others: Sequence[tuple[int, int]]) -> bool:
    return any(start <= span[0] and span[1] <= end and span != (start, end) for start, end in others)


def sections(corpus: Corpus, question: str, within: Sequence[int]) -> list[Reference]:
    """The sections that it names by heading or number. `within` are the passages of a document that it names."""
    passages = corpus.passages(within) if within else _hits(corpus, question)
    for numbered in () if within else _NUMBERED.finditer(question):
        phrases = list(filter(None, map(names.phrase, (numbered[0], numbered[1]))))
        passages += corpus.passages(id for ids in corpus.by_keyword_each(phrases, 4, phrases) for id in ids)
    found: dict[tuple[int, int], set[tuple[int, str]]] = {}
    for document, heading in {(one.document_id, part) for one in passages for part in one.heading.split(" > ")}:
        if match := _match(question, heading):
            start, end = match
            is_number = match.is_opening and (question[end - 1].isdigit() or _NUMBERED.fullmatch(question, start, end))
            if match.is_whole or is_number:
                found.setdefault((start, end), set()).add((document, heading))
    return [
        Reference(start, end, "section", question[start:end], _under(corpus, headings), is_whole=True)
        for (start, end), headings in sorted(found.items())
        if not _is_inside((start, end), list(found))
    ]


def _under(corpus: Corpus, headings: set[tuple[int, str]]) -> tuple[int, ...]:
    """The passages that stand under any of these headings, each of one document."""
    trails = corpus.store.catalog.headings(corpus.view, {document for document, _ in headings})
    wanted = {heading for _, heading in headings}
    return tuple(id for id, trail in trails.items() if wanted.intersection(trail.split(" > ")))


def folders(corpus: Corpus, question: str) -> list[Reference]:
    """The folders whose whole name it holds."""
    catalog, found = corpus.store.catalog, dict[tuple[int, int], list[str]]()
    for folder in sorted({folder for module in corpus.view.modules for folder in catalog.folders(module)}):
        for name in (folder, posixpath.basename(folder)):
            match = _match(question, name)
            if match and match.is_whole:
                found.setdefault((match.start, match.end), []).append(folder)
                break
    references = []
    for (start, end), paths in sorted(found.items()):
        if not _is_inside((start, end), list(found)):
            inside = [one.id for path in paths for one in catalog.documents_under(corpus.view, path, MOST_PASSAGES)]
            passages = catalog.passages_in_documents(corpus.view, inside, MOST_PASSAGES + 1)
            if 0 < len(passages) <= MOST_PASSAGES:
                references.append(Reference(start, end, "folder", question[start:end], tuple(passages), is_whole=True))
    return references


@dataclass(frozen=True)
class End(Span):
    """The words of a question that ask for a member of a series, and that member."""

    passages: list[int]
    is_qualified: bool
    """As in "the latest version of the editor", which may be of something that the series only mentions."""


class _Member(NamedTuple):
    name: str
    day: str
    version: tuple[int, ...]
    ids: list[int]
    """Its document, or else the passages under its heading."""


def end_asked(corpus: Corpus, question: str) -> End | None:
    """The end of a series that a question asks for, if the documents on its subject form one."""
    asked = _ASKED.search(question)
    if not asked or sources.is_shifted(question, asked.start()) or _HOW_TO.search(question, 0, asked.start()):
        return None
    nouns = []
    for word in words.WORD.finditer(question, *asked.span("nouns")):
        if not words.terms(word[0]):
            break
        nouns.append(word)
    if not nouns or _RESTRICTED.match(question, nouns[-1].end()):
        return None
    terms = words.term_set(" ".join(word[0] for word in nouns))
    by_keyword = corpus.by_keyword(corpus.search_terms(question))[:_SERIES_HITS]
    hits = corpus.passages([*by_keyword, *corpus.by_vector(corpus.embed(question))[:_SERIES_HITS]])
    for hit in _one_of_each_series(hits):
        is_section = any(_is_numbered(heading) for heading in hit.heading.split(" > "))
        members = _sections(corpus, hit) if is_section else _siblings(corpus, hit)
        if chosen := _end_of(members, terms, is_latest=bool(asked["latest"])):
            known = _ISSUES | words.term_set(chosen.name)
            last = max(word.end() for word in nouns if words.term_set(word[0]) & known)
            passages = chosen.ids if is_section else corpus.pages(chosen.ids)[chosen.ids[0]]
            return End(asked.start(), last, passages, is_qualified=question[last:].startswith(" of "))
    return None


def _one_of_each_series(hits: list[Passage]) -> list[Passage]:
    """Of the hits that have a date or a version, one for each folder, the folder with most hits first."""
    numbered = [hit for hit in hits if hit.written or _is_numbered(f"{hit.document} {hit.label}")]
    sizes = Counter(posixpath.dirname(hit.document) for hit in numbered)
    firsts = {posixpath.dirname(hit.document): hit for hit in reversed(numbered)}
    return [firsts[folder] for folder, _ in sizes.most_common()]


def _is_numbered(name: str) -> bool:
    member = _member(name, [])
    return bool(member.day or member.version)


def _member(name: str, ids: list[int], day: str = "") -> _Member:
    named_day = dates.find_date(name)
    # "Minutes 19.05.2026" has a date, and no version.
    is_a_date = any(day == str(one) or one == named_day for one in dates.readings(name))
    version = _VERSION.search(dates.IN_DIGITS.sub("", name) if is_a_date else name)
    numbers = tuple(int(part[:18]) for part in version[1].split(".")) if version else ()
    return _Member(name, day or str(named_day or ""), numbers, ids)


def _sections(corpus: Corpus, hit: Passage) -> list[_Member]:
    """The sections of the hit's document whose heading has a date or a version."""
    sections: dict[str, list[int]] = {}
    for id, trail in corpus.store.catalog.headings(corpus.view, [hit.document_id]).items():
        if heading := next(filter(_is_numbered, trail.split(" > ")), None):
            sections.setdefault(heading, []).append(id)
    return [_member(heading, ids)._replace(name=f"{hit.title} {heading}") for heading, ids in sections.items()]


def _siblings(corpus: Corpus, hit: Passage) -> list[_Member]:
    """The documents in the hit's folder, or in those beside it if a folder is named for a year or a month."""
    folder = re.sub(r"(?:(?:^|/)[\d-]+)+$", "", posixpath.dirname(hit.document))
    labels = corpus.store.catalog.documents_under(corpus.view, folder, _MOST_MEMBERS)
    return [_member(f"{posixpath.splitext(one.name)[0]} {one.title}", [one.id], one.written) for one in labels]


def _end_of(members: list[_Member], nouns: frozenset[str], is_latest: bool) -> _Member | None:
    """Of the members that the nouns best describe, the one with the highest or lowest version, or else date."""
    members = [member for member in members if member.day or member.version]
    particular = nouns - _ISSUES

    def fit(member: _Member) -> int:
        return len(particular & words.term_set(member.name))

    best = max(map(fit, members), default=0)
    # "My last dentist visit" is not the last day of a journal, and "the last board meeting" may be any meeting.
    by_version = sum(bool(member.version) for member in members) > len(members) / 2
    are_releases = by_version or all(_RELEASES & words.term_set(member.name) for member in members)
    if not best and not nouns & (_RELEASES if are_releases else _OCCASIONS):
        return None
    members = [member for member in members if fit(member) == best]
    if len(members) < 2 - bool(best):
        return None
    ordered = sorted(
        (member for member in members if (member.version if by_version else member.day)),
        key=lambda member: (member.version if by_version else (), member.day, member.ids),
    )
    return ordered[-1 if is_latest else 0] if ordered else None
