"""The latest or the first of a series, such as the minutes in a folder or the releases in a changelog."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus
from traversal.text import dates, sources, words
from traversal.text.words import Span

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
_HITS = 6
_MOST_MEMBERS = 5000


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
    by_keyword = corpus.by_keyword(corpus.search_terms(question))[:_HITS]
    hits = corpus.passages([*by_keyword, *corpus.by_vector(corpus.embed(question))[:_HITS]])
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
