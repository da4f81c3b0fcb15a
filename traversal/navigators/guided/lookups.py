"""What code can settle with no reader: rows by the question's values, episodes by their dates, and absent names.

For a code, number or name that no document has, search always finds something like it, and a reader would then answer
with what is true of that other thing.
"""

import difflib
import json
import re

from traversal.agent.moves import Conclude, Count
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.tools import Query
from traversal.agent.turn import Action
from traversal.answers import Finding, Quote, QuotedClaim
from traversal.answers.excerpts import Excerpter, around, laid_out
from traversal.retrieval import search
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question import occasions
from traversal.store import sandbox
from traversal.text import languages, words
from traversal.text.dates import MONTHS, WEEKDAYS
from traversal.text.questions import step_asked
from traversal.text.values import values

_EPISODES_SHOWN = 8
_LINE = 240
"""Characters."""
_CODE = re.compile(r"[A-Za-z]+[-_.]?\d[\w.-]*|\d+(\.\d+){2,}|\d+-[A-Z]\w*")
_NAME = re.compile(r"[A-Z][a-z]{2,}")
_PASSAGES_NEAR = 12
_LIKE_A_TYPO = 0.8
_DESCRIBED = 0.8
"""The share of a question that the episode which it describes must hold."""


def _values(question: str) -> list[str]:
    """Every run of up to five words. SQLite's `lower` knows only ASCII, so each is lowered in that way too."""
    parts = [part.strip('.,;:?!"“”()') for part in re.sub(r"['’]s\b", "", question).split()[:60]]
    forms = []
    for length in range(1, 6):
        for start in range(len(parts) - length + 1):
            text = " ".join(parts[start : start + length])
            forms += [text, text.title()] if words.terms(text) else []
    return sorted({form.encode().lower().decode() for form in forms})


def queries(run: Run, agent: Agent) -> list[Action]:
    """A query for each table or tool that is loaded, once."""
    unlocked = run.queryable(agent)[:3]
    values = _values(agent.question) if unlocked else []
    if agent.queries or agent.short_of or agent.idle_turns or not values:
        return []
    actions: list[Action] = []
    for passage in unlocked:
        query = agent.question
        if passage.kind == "table":
            query = sandbox.lookup(passage.heading, json.loads(passage.header or "[]"), values)
        actions.append(Query(id=passage.id, query=query))
    return actions


def count(run: Run, agent: Agent) -> list[Action]:
    """The action that counts, if the question asks for that and episodes tell of it."""
    is_allowed = not (agent.parent or agent.short_of or run.schema or "count" in agent.refused_kinds)
    is_asked = is_allowed and occasions.COUNT.search(agent.candidates.searched.whole)
    return [Count()] if is_asked and occasions.asked_for(run.corpus_of(agent), agent.candidates.searched.whole) else []


def of_a_period(run: Run, agent: Agent) -> list[Action]:
    """For "What did I do last month?", the episodes of that time which say most, in order."""
    told = None if agent.parent else occasions.of_a_period(run.corpus_of(agent), agent.candidates.searched.whole)
    if not told:
        return []
    fullest = sorted(told.found, key=lambda one: -len(words.term_set(one.passage.body)))[:_EPISODES_SHOWN]
    run.record.saw(one.passage.id for one in fullest)
    excerpts = [
        QuotedClaim(
            text=words.shorten(one.passage.body, _LINE), evidence=[Quote(one.start, one.end, passage=one.passage.id)]
        )
        for one in told.found
        if one in fullest
    ]
    extent = "all" if len(fullest) == len(told.found) else f"the fullest {len(fullest)} of {len(told.found):,}"
    why = f"These are {extent} messages from or about that time ({told.period}), without the small talk."
    return [Conclude(draft=Finding(reason=why, excerpts=excerpts))]


def next_episode(corpus: Corpus, agent: Agent, excerpter: Excerpter) -> Finding | None:
    """For "what happened after…": the episode that is described, and its neighbour in the chain."""
    way, loaded = step_asked(agent.candidates.searched.text), corpus.passages(agent.candidates.loaded)
    if not way or loaded[0].moment is None:
        return None
    id = corpus.store.timeline.beside(corpus.view, loaded[0], way == "after")
    for other in (passage for passage in loaded if passage.id == id):
        evidence = [Quote(0, len(one.text), passage=one.id) for one in (loaded[0], other)]
        covered = excerpter.covers(loaded[0].searchable)
        draft = Finding(answer=other.body, evidence=evidence, excerpts=laid_out(around(corpus, evidence)))
        return draft.but(status="answered" if covered >= _DESCRIBED else "unsure", probability=covered)
    return None


def not_found(run: Run, agent: Agent) -> list[Action]:
    """The root's last action, if its question names something absent. A table or a tool may still hold that."""
    absent = [] if agent.parent or agent.queries or agent.children else _missing(run, agent)
    reason = f"No document has {' or '.join(f'“{word}”' for word in absent)}."
    if not absent:
        return []
    excerpter = Excerpter(run.corpus_of(agent), agent.candidates, agent.queue.ids)
    if any(not word.isalpha() for word in absent) or excerpter.is_unrelated:
        return [Conclude(draft=Finding(status="not_found", reason=reason))]
    # People ask in their own words, so a name that the documents lack is no proof.
    return [
        Conclude(
            draft=Finding(reason=f"{reason} These may be about something else.", excerpts=laid_out(excerpter.best()))
        )
    ]


def _missing(run: Run, agent: Agent) -> list[str]:
    """The question's codes, numbers and names that occur nowhere in view, as they are written there."""
    corpus, question = run.corpus_of(agent), agent.candidates.question
    absent = search.absent_words(corpus, question)
    if not absent:
        return []
    passages = corpus.passages([*agent.has_read, *agent.queue.ids][:_PASSAGES_NEAR])
    near = " ".join(f"{one.searchable} {one.speaker} {one.module} {one.frame or ''} {one.written}" for one in passages)
    # Capitals say nothing in a question that is all in them, or that may be German.
    has_case = sum(word[0].isupper() for word in question.split()) < 0.8 * len(question.split())
    has_case &= languages.may_be_english(f"{question} {near}")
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
    if _bare(code.removeprefix("v")) in _bare(near) or not search.absent_words(corpus, hyphenated):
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
    if not _NAME.fullmatch(word) or word.lower().removesuffix("s") in (*MONTHS, *WEEKDAYS):
        return False
    known = set(words.words(near))
    is_shortened = any(other.startswith(word.lower()) for other in known)
    return not is_shortened and not difflib.get_close_matches(word.lower(), known, 1, _LIKE_A_TYPO)
