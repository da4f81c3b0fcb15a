"""What keeps an answer from being `answered` though its quotes bear it out: how its files were read, or were not."""

import re
from collections.abc import Iterator
from pathlib import Path

from traversal.agent.run import Run
from traversal.answers.finding import Finding
from traversal.documents import Passage
from traversal.ingest.source import DAMAGED, GUESSED_DATES, GUESSED_ENCODING
from traversal.ingest.unread import UnreadFile, unread_files
from traversal.results import Coverage
from traversal.retrieval.places import holds_file
from traversal.runner.services import Services
from traversal.text import dates, periods, words
from traversal.text.words import counted

_ASKS_FOR_A_TIME = re.compile(r"\b(when|(what|which) (day|date|month|week)|how long|latest|earliest)\b", re.I)
_NAMED = 3
_LISTED = 50
_MONTHS = 12


def with_caveats(services: Services, run: Run, question: str, outcome: Finding, is_synced: bool) -> Finding:
    """The root's outcome, as `unsure` and with the cause if it rests on a guess, or on less than it seems to."""
    cited = run.corpus.passages(outcome.cited)
    doubts = list(dict.fromkeys(_guesses(services, run, question, outcome, cited)))
    # A machine that has been told not to sync leaves that to the one that has the files.
    if unchecked := sorted(services.folders.unchecked(cited, elsewhere_too=is_synced)):
        doubts.append(f"{unchecked[0]} is out of reach, so it could not be checked for changes.")
    if unread := _left_by_sweeps(services, run):
        doubts.append(_naming(unread))
        outcome = outcome.but(coverage=outcome.coverage and _with_unread(outcome.coverage, unread))
    return outcome.doubted(" ".join(doubts)) if doubts else outcome


def _guesses(services: Services, run: Run, question: str, outcome: Finding, cited: list[Passage]) -> Iterator[str]:
    problems = services.store.sources.problems_of([passage.document_id for passage in cited])
    by_id = {passage.id: passage for passage in cited}
    for evidence in outcome.evidence:
        if not (passage := by_id.get(evidence.passage)):
            continue
        quote, name = evidence.text(passage), Path(passage.path or "").name
        causes = " ".join(problems.get(passage.document_id, ()))
        has_a_guessed_letter = any(letter.isalpha() and not letter.isascii() for letter in quote)
        if GUESSED_ENCODING in causes and (has_a_guessed_letter or not (outcome.answer or "").isascii()):
            yield f"The encoding of {name} was guessed, so some letters may be wrong; `add --encoding` names it."
        if DAMAGED in causes and "\ufffd" in quote:
            yield f"Some characters of {name} are damaged, or are in another encoding."
        if GUESSED_DATES in causes and _could_be_swapped(passage) and _turns_on_dates(run, question, outcome):
            yield f"The dates in {name} are ambiguous, and the order of day and month was guessed."
        elif written := _date_read_one_way(passage, outcome):
            yield f"The date {written} in {name or passage.document} may have its day or its month first."


def _date_read_one_way(passage: Passage, outcome: Finding) -> str:
    """A date such as 03/04/2026 by the passage, which the answer spells out though no source does."""
    answer = set(words.words(outcome.answer or "")) - set(words.words(passage.searchable))
    for written in dates.IN_DIGITS.finditer(f"{passage.document} {passage.metadata} {passage.text}"):
        readings = dates.readings(written[0])
        if len(readings) > 1 and any(dates.MONTHS[day.month - 1] in answer for day in readings):
            return written[0]
    return ""


def _could_be_swapped(passage: Passage) -> bool:
    return bool(passage.written and passage.written.day <= _MONTHS and passage.written.day != passage.written.month)


def _turns_on_dates(run: Run, question: str, outcome: Finding) -> bool:
    view, today = run.corpus.view, run.corpus.today
    names_a_time = periods.named_in(f"{question} {outcome.answer}", today) or any(periods.resolved(question, today))
    return bool(names_a_time or _ASKS_FOR_A_TIME.search(question) or view.since or view.until or view.as_of)


def _left_by_sweeps(services: Services, run: Run) -> list[UnreadFile]:
    """The files in the scope of any agent's sweep whose text the store lacks, as they are on disk now."""
    scopes = [sweep.scope for agent in run.agents.values() if agent.scope is None for sweep in agent.sweeps]
    if not scopes:
        return []
    view = run.corpus.scope
    files = unread_files(services.store, services.folders.readers, services.roots(view.modules))
    in_view = [file for file in files if not view.within or file.path.is_relative_to(view.within)]
    places = [place for scope in scopes for place in scope or [""]]
    return [file for file in in_view if any(holds_file(place, file.module, file.name, file.path) for place in places)]


def _naming(unread: list[UnreadFile]) -> str:
    named = ", ".join(f"{file.name} ({file.cause})" for file in unread[:_NAMED])
    others = f" and {counted(len(unread) - _NAMED, 'more file')}" if len(unread) > _NAMED else ""
    return f"The sweep could not read {named}{others}."


def _with_unread(coverage: Coverage, unread: list[UnreadFile]) -> Coverage:
    names = list(dict.fromkeys([*coverage.unread, *(file.name for file in unread)]))
    more = len(names) - len(coverage.unread)
    return coverage.model_copy(update={"unread": names[:_LISTED], "unread_documents": coverage.unread_documents + more})
