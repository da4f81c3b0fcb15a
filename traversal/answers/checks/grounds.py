"""What a claim may rest on."""

import functools
from dataclasses import dataclass

from traversal.text import words
from traversal.text.values import spell_dates

_ENGLISH = frozenset({"the", "of", "and", "what", "which", "who", "how", "when", "where", "why", "does", "are", "is"})


@dataclass(frozen=True)
class Grounds:
    """The texts against which one claim is checked."""

    question: str
    sentences: tuple[str, ...]
    """The whole sentences of its quotes."""
    headings: str = ""
    """The titles, headings, table headers and dates above them."""
    around: str = ""
    """The whole of every passage that the answer cites."""
    said: str = ""
    """What the user has said before, and the standing instructions."""
    counts: frozenset[int] = frozenset()
    """Numbers that code has counted, such as the items of a sweep."""
    inferred: bool = False
    """The answer is a conclusion, which may work out a number and use words of its own."""
    is_long: bool = False
    """The answer is an explanation, which has more freedom than a bare fact."""

    @functools.cached_property
    def stated(self) -> str:
        """The sentences with their headings."""
        return spell_dates("\n".join([*self.sentences, self.headings]))

    @functools.cached_property
    def facts(self) -> list[str]:
        """The sentences in parts that each say one thing: a clause, or a cell with its row's and its column's label."""
        header = next((_cells(line) for line in self.headings.split("\n") if line.count("|") > 1), [])
        facts = []
        for sentence in self.sentences:
            cells = _cells(sentence) if sentence.startswith("|") else []
            if cells and len(cells) == len(header):
                facts += [f"{cells[0]} {label}: {cell}" for label, cell in zip(header[1:], cells[1:], strict=True)]
            else:
                facts += words.clauses(sentence)
        return facts

    @functools.cached_property
    def stated_terms(self) -> frozenset[str]:
        """Their terms."""
        return frozenset(words.terms(self.stated))

    @functools.cached_property
    def is_foreign(self) -> bool:
        """Whether question and sentences are surely not in English, whose words alone the checks know."""
        return not _ENGLISH.intersection(words.words(" ".join([self.question, *self.sentences])))

    @functools.cached_property
    def asked_terms(self) -> frozenset[str]:
        """The question's terms."""
        return words.term_set(self.question)

    @functools.cached_property
    def around_terms(self) -> frozenset[str]:
        """The terms of all that stands around the sentences."""
        return _terms(self.around)


@functools.lru_cache(maxsize=4)
def _terms(text: str) -> frozenset[str]:
    """All the claims of an answer share one long text."""
    return frozenset(words.terms(spell_dates(text)))


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip().strip("|").split("|")]
