"""With no chat model, a list or a count gets a true total of the documents with its words, and the way to settle it."""

import contextlib
import shlex

import regex

from traversal.errors import UsageError
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.finding import Pattern
from traversal.retrieval.pages import listed
from traversal.text import words
from traversal.text.words import counted

_MOST_WORDS = 2
_SECONDS = 3
_NAMES_CHARACTERS = 200
_ASKING = words.term_set("list name every all many each times often count number")


def remark(corpus: Corpus, question: str, shown: str) -> tuple[str, list[int]]:
    """What to say of it, and the passages that this names. It looks for the rarest words that the best source has."""
    in_source = words.term_set(shown) - _ASKING
    asked = {terms[0]: word for word in words.WORD.findall(question) if (terms := words.terms(word))}
    weights = corpus.weights(corpus.view.modules[0], asked.keys() & in_source)
    sought = [term for term in asked if term in sorted(weights, key=lambda one: -weights[one])[:_MOST_WORDS]]
    sweep = f"`traversal sweep {shlex.quote(question)} --model M` has a model judge every passage"
    if sought:
        # A stem may end in a letter that its word lacks, as "deliveri" does.
        starts = [regex.escape(_shared_start(term, asked[term].lower())) for term in sought]
        pattern = rf"\b{starts[0]}" if len(starts) == 1 else "^" + "".join(rf"(?=.*\b{start})" for start in starts)
        with contextlib.suppress(UsageError):
            matched = Pattern(pattern, True).find(corpus.store, corpus.scope, _SECONDS)
            firsts = {match.passage.document: match.passage.id for match in matched.lines}
            names = listed([matched.names[id].name for id in firsts], _NAMES_CHARACTERS)
            what = " and ".join(f"“{asked[term]}”" for term in sought)
            total = f"{counted(len(matched.lines), 'line')} in {counted(len(firsts), 'document')}"
            find = f"`traversal find --regex {shlex.quote(pattern)}` lists them"
            if firsts:
                return f"Looked for {what}, and found {total}: {names}. {find}, and {sweep}.", list(firsts.values())
    return f"`traversal find WORDS` lists every line with some words, and {sweep}.", []


def _shared_start(term: str, word: str) -> str:
    return next(term[:end] for end in range(len(term), -1, -1) if word.startswith(term[:end])) or word
