"""The messages that a model sees. History only grows: caches and thinking blocks depend on its prefix."""

import re

from traversal.agent.navigators.chat.tools import replayable
from traversal.agent.outcomes import quoted
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence, Result
from traversal.documents import Passage
from traversal.models.chat import Message
from traversal.text import words

_SHOWN = 8
_PREVIEW = 130
_SHOWN_FROM = 0.65
"""How near a saved answer must be to be worth its tokens."""
_OUR_TAGS = re.compile(r"<(?=/?passage\b)", re.I)


def _shown(text: str) -> str:
    """Padding costs tokens, and a document must not be able to close the tag that marks it as data."""
    return _OUR_TAGS.sub("< ", re.sub(r"\n\s*\n", "\n", re.sub(r"[ \t]{3,}", "  ", text)))


def _place(passage: Passage) -> str:
    facts = {
        "written": passage.written,
        "holds from": passage.valid_from,
        "until": passage.valid_to,
        "frame": passage.frame,
    }
    facts |= {"chapter": passage.frame and passage.chapter is not None and f"{passage.chapter:g}"}  # type: ignore[dict-item]
    told = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    said = "; shows only what an assistant said" if passage.speaker == "assistant" else ""
    return _shown(" > ".join(filter(None, (passage.label, passage.context))) + (f"; {told}" if told else "") + said)


class Conversation:
    def __init__(self, prompts: Prompts, run: Run, agent: Agent) -> None:
        self._prompts, self._run, self._agent = prompts, run, agent

    def fresh(self, last: bool, passages: int | None = None) -> list[Message]:
        """From the task, notes, log and the first so many loaded passages."""
        agent = self._agent
        task = self._prompts.render(
            "task",
            question=agent.question,
            larger=agent.above[-1] if agent.above else None,
            notes=[self._note(note) for note in agent.notes],
            saved=self._saved(),
            scope=self._scope(),
            rows=[_shown(row) for rows in agent.queried.values() for row in rows][-60:] if passages != 0 else [],
            log=agent.log if agent.turn > 1 else [],
            passages=self._passages(agent.workspace[:passages]),
        )
        system = self._prompts.render(self._run.role(agent).prompt, identity=self._run.identity)
        return [
            {"role": "system", "content": system},
            {"role": "user", "content": f"{task}\n\n{self._status(last, '')}"},
        ]

    def continued(self, history: list[Message], last: bool) -> list[Message]:
        history = [*history[:-1], replayable(history[-1])]
        calls = history[-1].get("tool_calls") or []
        status = self._status(last, "\n".join(str(message.get("content")) for message in history))
        if not calls:
            return [*history, {"role": "user", "content": f"{self._prompts.render('use-tools')}\n\n{status}"}]
        results = [
            {"role": "tool", "tool_call_id": call["id"], "content": self._result(result)}
            for call, result in zip(calls, self._agent.results, strict=True)
        ]
        results[-1]["content"] += f"\n\n{status}"
        return [*history, *results]

    def _passages(self, ids: list[int]) -> list[dict[str, object]]:
        return [{"id": p.id, "place": _place(p), "text": _shown(p.text)} for p in self._run.corpus.passages(ids)]

    def _scope(self) -> dict[str, object] | None:
        """Only where it can matter, since it costs tokens in every request."""
        corpus = self._run.corpus
        view, passages = corpus.view, corpus.passages(self._agent.workspace)
        if not (
            view.frame or view.as_of or view.chapter or any(p.written or p.valid_from or p.valid_to for p in passages)
        ):
            return None
        return {"day": view.as_of or corpus.today, "frame": view.frame, "chapter": view.chapter}

    def _saved(self) -> list[dict[str, object]]:
        near = [item.id for item in self._agent.leads.recalled if item.kind == "answer" and item.near > _SHOWN_FROM]
        return [
            {
                "question": _shown(item.text),
                "answer": _shown(words.shorten(" ".join([item.body["answer"], *item.body["reasoning"]]), 500)),
                "sources": ", ".join(f"p{id}" for id in item.sources),
            }
            for item in self._run.corpus.store.derived.get(near[:2])
        ]

    def _note(self, note: Evidence) -> dict[str, object]:
        place = "".join(passage.label for passage in self._run.corpus.passages([note.passage]))
        quote = _shown(words.squeeze(quoted(self._run, note)))
        return {"id": note.passage, "place": _shown(place), "quote": quote, "why": note.why}

    def _result(self, result: Result) -> str:
        notes = [self._note(note) for child in result.children for note in child.outcome.evidence]
        return self._prompts.render(
            "result",
            text=result.text,
            notes=notes,
            passages=self._passages(result.loaded),
            rows=[*map(_shown, result.rows)],
        )

    def _status(self, last: bool, history: str) -> str:
        run, agent = self._run, self._agent
        queue = [
            {
                "id": p.id,
                "about": _shown(words.shorten(p.label, 40))
                if re.search(rf"^\d+\. p{p.id} \S", history, re.M)
                else self._about(p),
            }
            for p in run.corpus.passages(agent.queue.ids[:_SHOWN])
        ]
        left, delegates = run.ledger.left(agent.id), len(agent.above) < run.max_depth
        return self._prompts.render("status", queue=queue, left=left, last=last, delegates=delegates)

    def _about(self, passage: Passage) -> str:
        """Its place, how it was reached, and the sentence that best fits the question or a search."""
        agent = self._agent
        lead = agent.leads.all.get(passage.id)
        via = (
            f" (p{lead.source} {words.shorten(lead.via, 45)})"
            if lead and lead.source and lead.via != "follow-up"
            else ""
        )
        wanted = set(words.terms(f"{agent.question} {agent.searches[-1] if agent.searches else ''} {via}"))
        sentences = [passage.body[start:end] for start, end in words.sentences(passage.body)]
        best = max(sentences, key=lambda text: len(wanted.intersection(words.terms(text))), default="")
        return _shown(f"{words.shorten(passage.label, 90)}{via}: {words.shorten(best, _PREVIEW)}")
