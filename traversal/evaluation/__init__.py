"""Measures a `Memory` on a set of questions, by vectors alone, flat and walking. An interrupted evaluation goes on."""

import contextlib
import hashlib
import json
import random
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import cast

from traversal.background import wait
from traversal.errors import UsageError
from traversal.evaluation.questions import Question, QuestionSet
from traversal.evaluation.report import Evaluation, Trial, report
from traversal.ingest import Report
from traversal.memory import Memory
from traversal.memory.asking import run_question
from traversal.models.config import name_of
from traversal.private_files import create_private, open_private
from traversal.results import Answer, Retrieval
from traversal.runner.options import Kind, Options, model_config, new_request, new_session, saved_form


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


@contextlib.contextmanager
def _holding(memory: Memory, found: QuestionSet) -> Iterator[Memory]:
    """Documents that the user has not added get a store of their own, so that they answer no other question."""
    services, documents = memory._services, found.documents
    if not found.conversations and any(documents.is_relative_to(root.path) for root in services.store.sources.roots()):
        yield memory
        return
    folder = services.store.folder or services.settings.models.parent
    is_multilingual = services.settings.multilingual or services.store.writer.is_multilingual()
    languages = ["multilingual"] if is_multilingual else []
    with Memory(folder / "eval" / _digest(documents, *languages), multilingual=bool(languages) or None) as own:
        own._services.watcher = services.watcher
        yield own


class _Runs:
    """Remembers which run answered what. Only ids are kept here, so erasing a run erases its text."""

    def __init__(self, memory: Memory, options: Options, fresh: bool) -> None:
        self._memory, self._options = memory, options
        status = memory.status()
        self._state = status.modules, status.embedder, memory._services.settings, version("traversal-engine")
        self._path = Path(status.store) / "evaluated.jsonl"
        self._known: dict[str, str] = {}
        for line in self._path.read_text(encoding="utf-8").splitlines() if self._path.exists() and not fresh else ():
            with contextlib.suppress(ValueError):
                self._known.update(json.loads(line))

    def result(self, kind: Kind, question: Question) -> Retrieval:
        """The result of an earlier run that was asked the same of the same store, or else of a new one."""
        memory = self._memory
        options = self._options | {"modules": question.module}
        if kind not in ("ask", "walk"):
            options.pop("navigator", None)
        request = new_request(memory._services, kind, question.question, question.top, options)
        request.learn = False
        session = new_session(memory._services, options)
        key = _digest(self._state, saved_form(request, session))
        with contextlib.suppress(UsageError, KeyError):
            if saved := memory.trace(self._known[key]).result:
                return saved
        result = wait(run_question(memory._services, request, session))
        with open_private(self._path, "a") as file:
            file.write(f"\n{json.dumps({key: result.run})}")
        return result


def add(memory: Memory, found: QuestionSet) -> Report:
    """Adds a set's documents. Each conversation becomes a module, since its questions are about it alone."""
    report = Report() if found.conversations else memory.add(found.documents)
    for name, conversation in found.conversations.items():
        path = Path(memory.status().store) / "conversations" / f"{_digest(name)}.json"
        create_private(path)
        path.write_text(conversation, encoding="utf-8")
        report = memory.add(path, module=name)
    return report


def evaluate(
    memory: Memory, found: QuestionSet, options: Options, sample: int | None, answers: bool, fresh: bool
) -> Evaluation:
    """Scores a set. The budget in `options` holds for each question. Nothing is learned."""
    questions = found.questions
    if sample is not None and sample < 1:
        raise UsageError(f"The sample is {sample}; ask for 1 question or more.")
    if sample and sample < len(questions):
        # A larger sample then starts with a smaller one, whose runs are reused.
        questions = random.Random(0).sample(questions, len(questions))[:sample]
    model = name_of(model_config(memory._services, options).model)
    with _holding(memory, found) as store:
        added = add(store, found)
        within = None if found.conversations else found.documents
        runs, trials = _Runs(store, options | {"within": within, "sync": False}, fresh), []
        for done, question in enumerate(questions):
            store._services.progress(f"{len(questions)} questions", done / len(questions))
            answer = cast(Answer, runs.result("ask", question)) if answers else None
            # A chat model's walk costs money, so the one that gave the answer is measured.
            walk = answer if answer and model else runs.result("walk", question)
            trials.append(
                Trial(question, runs.result("vectors", question), runs.result("flat", question), walk, answer)
            )
        warnings = added.warnings + added.news() + _unknown(store, questions)
        return report(trials, model or "local", store.status().store, warnings)


def _unknown(memory: Memory, questions: list[Question]) -> list[str]:
    named = {name for question in questions for name in (*question.support, *(e.path for e in question.evidence))}
    if lost := sorted(name for name in named - {"*"} if not memory._services.store.catalog.find(name)):
        return [f"{len(lost)} documents named as evidence are not in the corpus, such as {lost[0]!r}."]
    return []
