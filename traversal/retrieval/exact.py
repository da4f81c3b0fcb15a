"""The passages that have a question's versions, addresses and codes whole. To a model, 4.7.1 is much like 4.1.7."""

from collections.abc import Iterable

from traversal.documents import Passage
from traversal.retrieval import names
from traversal.retrieval.corpus import Corpus
from traversal.text import codes, words

_MOST_CODES = 6
_LOOKED_AT = 12
_KEPT = 4


def holders(corpus: Corpus, question: str) -> dict[str, list[int]]:
    """For each code of the question, the best few passages that have it. One that none has is left out."""
    return corpus.once(("codes", question, corpus.view.modules), lambda: _holders(corpus, question))


def _holders(corpus: Corpus, question: str) -> dict[str, list[int]]:
    found = {}
    for code in codes.codes(question)[:_MOST_CODES]:
        # A "v" before a version makes one term with its first number.
        phrases = list(filter(None, [names.phrase(code), names.phrase(f"v{code}") if code[0].isdigit() else ""]))
        hits = corpus.by_keyword_each(words.terms(question), _LOOKED_AT, phrases)
        passages = corpus.passages(id for ids in hits for id in ids)
        if ids := [passage.id for passage in passages if codes.holds(passage.searchable, code)]:
            found[code] = ids[:_KEPT]
    return found


def near_misses(corpus: Corpus, question: str, passages: Iterable[Passage]) -> set[int]:
    """The passages that have none of the question's codes, but one that looks like them, while others do have them."""
    held = holders(corpus, question)

    def is_near_miss(text: str) -> bool:
        return any(codes.is_near_miss(text, code) for code in held) and not any(codes.holds(text, c) for c in held)

    return {passage.id for passage in passages if is_near_miss(passage.searchable)} if held else set()
