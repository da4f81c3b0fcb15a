"""Tells when a question is about a code, number or name that no document has.

Search always finds something like it, and a reader then answers with what is true of that other thing.
"""

import difflib
import re

from traversal.actions import Action, Answer
from traversal.agent import workspace
from traversal.agent.checks import lexicon
from traversal.agent.checks.grounds import Grounds
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.retrieval.corpus import Corpus
from traversal.text import words
from traversal.text.dates import MONTHS
from traversal.text.values import values

_CODE = re.compile(r"[A-Za-z]+[-_.]?\d[\w.-]*|\d+(\.\d+){2,}|\d+-[A-Z]\w*")
_NAME = re.compile(r"[A-Z][a-z]{2,}")
_PASSAGES_NEAR = 12
_LIKE_A_TYPO = 0.8


def not_found(run: Run, agent: Agent) -> list[Action]:
    """The root's last action, if its question names something absent. A table or a tool may still hold that."""
    absent = [] if agent.parent or agent.queried or agent.children else _missing(run, agent)
    return [Answer(why=f"No document has {' or '.join(f'“{word}”' for word in absent)}.")] if absent else []


def _missing(run: Run, agent: Agent) -> list[str]:
    """The question's codes, numbers and names that occur nowhere in view, as they are written there."""
    corpus, question = run.corpus_of(agent), agent.candidates.question
    absent = workspace.absent_words(corpus, question)
    if not absent:
        return []
    passages = corpus.passages([*agent.has_read, *agent.queue.ids][:_PASSAGES_NEAR])
    near = " ".join(f"{one.searchable} {one.speaker} {one.module} {one.frame or ''} {one.written}" for one in passages)
    # Capitals say nothing in a question that is all in them, or that may be German.
    has_case = sum(word[0].isupper() for word in question.split()) < 0.8 * len(question.split())
    has_case &= not Grounds(question, (near,)).is_foreign
    found = []
    for word in absent:
        before = question[: question.find(word)].rstrip(" \"'“(#")
        if _CODE.fullmatch(word):
            is_missing = _is_unknown_code(corpus, word, near)
        elif word.isdecimal():
            is_missing = _is_label(word, before, question, near)
        else:
            is_missing = has_case and before[-1:] not in ".!?:" and _is_unknown_name(word, near)
        found += [word] if is_missing else []
    return found


def _is_unknown_code(corpus: Corpus, code: str, near: str) -> bool:
    """Its hyphen may be missing, and a long word in it may have a typo. Its digits must be as they are."""
    hyphenated = re.sub(r"(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", "-", code)
    if _bare(code.removeprefix("v")) in _bare(near) or not workspace.absent_words(corpus, hyphenated):
        return False
    alike = difflib.get_close_matches(code.lower(), set(words.words(near)), 3, _LIKE_A_TYPO)
    is_typo = any(re.findall(r"\d+", other) == re.findall(r"\d+", code) for other in alike)
    return not (is_typo and re.search(r"[A-Za-z]{6}", code))


def _bare(text: str) -> str:
    return re.sub(r"[\s_-]", "", words.fold(text))


def _is_label(number: str, before: str, question: str, near: str) -> bool:
    """As in "plot 73", where the documents number their plots. An amount or a year may well lie in a stated range."""
    is_amount = any(value.digits == number and value.units for value in values(question))
    label = "".join(words.words(before)[-1:])
    if is_amount or re.fullmatch(r"(1\d|20)\d\d", number) or not words.terms(label) or label in MONTHS:
        return False
    is_written_otherwise = any(value.is_stated_by(other) for value in values(number) for other in values(near))
    is_numbered = len(number) > 3 or bool(re.search(rf"\b{re.escape(label)}s? (#|no\. )?\d", words.fold(near)))
    return is_numbered and not is_written_otherwise


def _is_unknown_name(word: str, near: str) -> bool:
    if not _NAME.fullmatch(word) or word.lower().removesuffix("s") in (*MONTHS, *lexicon.WEEKDAYS):
        return False
    known = set(words.words(near))
    is_shortened = any(other.startswith(word.lower()) for other in known)
    return not is_shortened and not difflib.get_close_matches(word.lower(), known, 1, _LIKE_A_TYPO)
