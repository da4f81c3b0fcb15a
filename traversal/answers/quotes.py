"""Finds a quote in its source and the sentences that a claim rests on, and measures how far two answers overlap."""

import functools
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

from traversal.text import lines, words
from traversal.text.values import Value, spell_dates, values
from traversal.text.words import Span

_STYLES = str.maketrans(dict.fromkeys("'‘’‚‛′\"“”„‟″«»‹›", "'"))
_SHORT_CLAIM_WORDS = 12

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def locate(quote: str, text: str) -> Span | None:
    """Where the quote stands in the text. White space, the style of quote marks and links' addresses may differ."""
    wanted = "".join(unicodedata.normalize("NFC", quote).split()).translate(_STYLES)
    if not words.WORD.search(wanted):
        return None
    addresses = {at for address in lines.ADDRESS.finditer(text) for at in range(*address.span())}
    for hidden in (set(), addresses) if addresses else (addresses,):
        places = [at for at, character in enumerate(text) if not character.isspace() and at not in hidden]
        packed = "".join(text[at] for at in places).translate(_STYLES)
        for match in re.finditer(f"(?={re.escape(wanted)})", packed):
            start, end = places[match.start()], places[match.start() + len(wanted) - 1] + 1
            if not _splits(text, start) and not _splits(text, end):
                return Span(start, end)
    return None


def loosely(quote: str, text: str) -> str | None:
    """The span that has the quote's words with other markup or punctuation, to tell a model what it missed."""
    parts = re.findall(r"[^\W_]+", quote)[:100]
    match = re.search(r"[\W_]{1,12}".join(map(re.escape, parts)), text, re.I) if parts else None
    return words.squeeze(match[0]) if match else None


def _splits(text: str, at: int) -> bool:
    """A quote may not start or end inside a word or number: "code is 441" is not in "code is 4417"."""
    if at == 0 or at == len(text):
        return False
    pair = text[at - 1 : at + 1]
    in_number = re.fullmatch(r"\d[.,]\d", text[at - 1 : at + 2]) or re.fullmatch(
        r"\d[.,]\d", text[max(0, at - 2) : at + 1]
    )
    return bool(in_number) or (pair.isalnum() and not words.CJK.search(pair))


def whole_sentences(text: str, span: Span) -> list[str]:
    """The sentences that a quote touches, so that it cannot be clipped to say something else."""
    touched = [sentence.of(text) for sentence in words.sentences(text) if sentence.overlaps(span)]
    return [words.squeeze(_unescaped(sentence)) for sentence in touched]


def _unescaped(text: str) -> str:
    """Converters to Markdown write a number as `1\\.25`."""
    return re.sub(r"\\(?=[-.,+$%_()])", "", text)


def tie(claim: str, question: str, text: str) -> list[Span]:
    """The sentences of a passage that a claim rests on. If none is like it, that is all of them."""
    spans = list(words.sentences(text)) or [Span(0, len(text))]
    # A heading is the last resort, since a citation shows it anyway.
    prose = [span for span in spans if not re.fullmatch(r"#+ .*", span.of(text))] or spans
    chosen = cover(claim, question, [span.of(text) for span in prose])
    return _joined([prose[index] for index in chosen], text)


def cover(claim: str, question: str, texts: Sequence[str]) -> list[int]:
    """The indexes of the texts that a claim rests on: the likest, and any that add to it; all, if none is like it."""
    terms, amounts = zip(*map(_terms_and_values, texts), strict=True)
    wanted, figures, asked = set(words.terms(spell_dates(claim))), values(claim, least_word=2), words.term_set(question)
    named = set(words.terms(" ".join(word for word in claim.split()[1:] if word.lower() != word)))
    # A word that only one text has shows, as a name does, that the claim draws on that text.
    telling = named | {term for term in wanted - asked if sum(term in own for own in terms) == 1}

    def gain(index: int) -> int:
        stated = sum(any(map(figure.is_stated_by, amounts[index])) for figure in figures)
        return len(wanted & terms[index]) + len(telling & wanted & terms[index]) + 2 * stated

    indexes = range(len(texts))
    chosen = [max(indexes, key=lambda index: (gain(index), len(asked & terms[index])))]
    if not gain(chosen[0]) and not asked & terms[chosen[0]]:
        return list(indexes)
    while True:
        wanted -= terms[chosen[-1]]
        figures = [figure for figure in figures if not any(map(figure.is_stated_by, amounts[chosen[-1]]))]
        best = max(indexes, key=gain)
        if gain(best) < (2 if len(claim.split()) > _SHORT_CLAIM_WORDS else 1):
            return sorted(chosen)
        chosen.append(best)


@functools.lru_cache(maxsize=2000)
def _terms_and_values(text: str) -> tuple[frozenset[str], list[Value]]:
    text = _unescaped(text)
    return frozenset(words.terms(spell_dates(text))), values(text)


def _joined(spans: list[Span], text: str) -> list[Span]:
    joined = spans[:1]
    for span in spans[1:]:
        if text[joined[-1].end : span.start].strip():
            joined.append(span)
        else:
            joined[-1] = Span(joined[-1].start, span.end)
    return joined


def _tokens(text: str) -> list[str]:
    """Splits an answer into words as SQuAD does, so that figures can be compared with published ones."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def exact_match(answer: str | None, accepted: Sequence[str]) -> float:
    """Scores 1 if the answer equals an accepted one apart from case, punctuation and articles, and otherwise 0."""
    return float(answer is not None and any(_tokens(answer) == _tokens(other) for other in accepted))


def f1(answer: str | None, accepted: Sequence[str]) -> float:
    """Scores from 0 to 1 how many words the answer shares with the closest accepted one."""
    given = Counter(_tokens(answer or ""))
    if not given:
        return 0.0
    best = 0.0
    for other in accepted:
        wanted = Counter(_tokens(other))
        shared = (given & wanted).total()
        best = max(best, 2 * shared / (given.total() + wanted.total()))
    return best
