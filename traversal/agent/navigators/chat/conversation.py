"""The messages that a model sees. History only grows: caches and thinking blocks depend on its prefix."""

import re
from collections.abc import Collection

from traversal.agent.navigators.chat.tools import replayable
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent, Evidence
from traversal.documents import Passage
from traversal.protocols import Message
from traversal.text import words

_QUEUE_SHOWN = 8
_PREVIEW_CHARACTERS = 130
_ROWS_SHOWN = 60
_SAVED_ANSWER_SIMILARITY = 0.65
"""How near a saved answer must be to be worth its tokens."""
_OUR_TAGS = re.compile(r"<(?=/?passage\b)", re.I)


def _as_data(text: str) -> str:
    """Padding costs tokens, and a document must not be able to close the tag that marks it as data."""
    without_padding = re.sub(r"\n\s*\n", "\n", re.sub(r"[ \t]{3,}", "  ", text))
    return _OUR_TAGS.sub("< ", without_padding)


def _place(passage: Passage) -> str:
    """Where a passage stands, and for which time and frame it holds."""
    facts = {
        "written": passage.written,
        "holds from": passage.valid_from,
        "until": passage.valid_to,
        "frame": passage.frame,
        "chapter": f"{passage.chapter:g}" if passage.frame and passage.chapter is not None else None,
    }
    parts = [
        " > ".join(filter(None, (passage.label, passage.context))),
        ", ".join(f"{name} {value}" for name, value in facts.items() if value),
        "shows only what an assistant said" if passage.speaker == "assistant" else "",
    ]
    return _as_data("; ".join(filter(None, parts)))


class Conversation:
    """Writes one agent's next request. With `last`, it tells the model that it must answer now."""

    def __init__(self, prompts: Prompts, run: Run, agent: Agent) -> None:
        self._prompts, self._run, self._agent = prompts, run, agent
        self.queue_shown = agent.queue.ids[:_QUEUE_SHOWN]

    def fresh(self, last: bool, passages: int | None = None) -> list[Message]:
        """A new conversation from the task, notes, log and the first so many loaded passages."""
        agent = self._agent
        rows: list[str] = []
        for queried in agent.queried.values():
            rows += map(_as_data, queried)
        task = self._prompts.render(
            "task",
            question=agent.question,
            larger=agent.ancestors[-1] if agent.ancestors else None,
            notes=[self._note(note) for note in agent.notes],
            saved=self._saved_answers(),
            scope=self._scope(),
            rows=rows[-_ROWS_SHOWN:] if passages != 0 else [],
            log=agent.log if agent.turn > 1 else [],
            passages=self._passages(agent.workspace[:passages]),
        )
        system = self._prompts.render(self._run.role(agent).prompt, identity=self._run.identity)
        return [
            {"role": "system", "content": system},
            {"role": "user", "content": f"{task}\n\n{self._status(last, ())}"},
        ]

    def continued(self, history: list[Message], previewed: Collection[int], last: bool) -> list[Message]:
        """The history with the last turn's results. Passages that it has `previewed` are only named again."""
        history = [*history[:-1], replayable(history[-1])]
        calls, status = history[-1].get("tool_calls") or [], self._status(last, previewed)
        if not calls:
            return [*history, {"role": "user", "content": f"{self._prompts.render('use-tools')}\n\n{status}"}]
        results = [
            {"role": "tool", "tool_call_id": call["id"], "content": self._result(result)}
            for call, result in zip(calls, self._agent.results, strict=True)
        ]
        results[-1]["content"] += f"\n\n{status}"
        return [*history, *results]

    def _passages(self, ids: list[int]) -> list[dict[str, object]]:
        passages = self._run.corpus.passages(ids)
        return [{"id": passage.id, "place": _place(passage), "text": _as_data(passage.text)} for passage in passages]

    def _scope(self) -> dict[str, object] | None:
        """The day and frame of the question. They are given only where they can matter, since they cost tokens."""
        corpus, view = self._run.corpus, self._run.corpus.view
        loaded = corpus.passages(self._agent.workspace)
        is_dated = any(passage.written or passage.valid_from or passage.valid_to for passage in loaded)
        if not (is_dated or view.frame or view.as_of or view.chapter):
            return None
        return {"day": view.as_of or corpus.today, "frame": view.frame, "chapter": view.chapter}

    def _saved_answers(self) -> list[dict[str, object]]:
        answers = [item for item in self._agent.candidates.recalled if item.kind == "answer"]
        near = [answer.id for answer in answers if answer.similarity > _SAVED_ANSWER_SIMILARITY]
        return [
            {
                "question": _as_data(item.text),
                "answer": _as_data(words.shorten(" ".join([item.body["answer"], *item.body["reasoning"]]), 500)),
                "sources": ", ".join(f"p{id}" for id in item.sources),
            }
            for item in self._run.corpus.store.derived.get(near[:2])
        ]

    def _note(self, note: Evidence) -> dict[str, object]:
        place = "".join(passage.label for passage in self._run.corpus.passages([note.passage]))
        quote = _as_data(words.squeeze(self._run.quoted(note)))
        return {"id": note.passage, "place": _as_data(place), "quote": quote, "why": note.why}

    def _result(self, result: ActionResult) -> str:
        notes: list[dict[str, object]] = []
        for child in result.children:
            notes += map(self._note, child.outcome.evidence)
        rows = [_as_data(row) for row in result.rows]
        return self._prompts.render(
            "result", text=result.text, notes=notes, passages=self._passages(result.loaded), rows=rows
        )

    def _status(self, last: bool, previewed: Collection[int]) -> str:
        run, agent, queue = self._run, self._agent, []
        for passage in run.corpus.passages(self.queue_shown):
            about = words.shorten(passage.label, 40) if passage.id in previewed else self._preview(passage)
            queue.append({"id": passage.id, "about": _as_data(about)})
        left = run.ledger.left(agent.id)
        return self._prompts.render("status", queue=queue, left=left, last=last, delegates=run.can_delegate(agent))

    def _preview(self, passage: Passage) -> str:
        """Its place, how it was reached, and the sentence that best fits the question or a search."""
        agent = self._agent
        route = agent.candidates.by_id[passage.id].route
        via = f" (p{route.source} {words.shorten(str(route), 45)})" if route.source and route.way != "follow-up" else ""
        wanted = set(words.terms(" ".join([agent.question, *agent.searches[-1:], via])))
        sentences = [passage.body[start:end] for start, end in words.sentences(passage.body)]
        best = max(sentences, key=lambda text: len(wanted.intersection(words.terms(text))), default="")
        return f"{words.shorten(passage.label, 90)}{via}: {words.shorten(best, _PREVIEW_CHARACTERS)}"
