"""The messages that a model sees. History only grows: caches and thinking blocks depend on its prefix."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from traversal import navigators
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run, places_of
from traversal.agent.state import ActionResult, Agent
from traversal.agent.tools.sweep import heading_of
from traversal.answers import Quote
from traversal.answers.notebook import SweepState
from traversal.documents import Passage
from traversal.models import Message
from traversal.models.limits import typical
from traversal.navigators.tools.calls import replayable
from traversal.retrieval import search
from traversal.text import words

_QUEUE_SHOWN = 8
_ITEM_CHARACTERS = 28_000
"""How much of the sweeps' items a request holds."""
_ROWS_SHOWN = 60
_FOLDERS_SHOWN = 12
_MOST_DOCUMENTS_LISTED = 5000
"""Of more, the folders are left to `outline`, since listing them would slow every question."""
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
    folder = posixpath.dirname(passage.document) if passage.path else ""
    parts = [
        " > ".join(filter(None, (passage.label, passage.context))),
        f"in {folder}/" if folder else "",
        ", ".join(f"{name} {value}" for name, value in facts.items() if value),
        "shows only what an assistant said" if passage.speaker == "assistant" else "",
    ]
    return _as_data("; ".join(filter(None, parts)))


def slice_messages(prompts: Prompts, role: Role, question: str, passages: Sequence[Passage]) -> list[Message]:
    """The one request of a sub-agent that reads a slice. A heading is given only where it changes."""
    shown = []
    for before, passage in zip([None, *passages], passages, strict=False):
        place = heading_of(passage)
        if before and place == heading_of(before):
            is_after_gap = before.document_id == passage.document_id and passage.position > before.position + 1
            place = "(further on)" if is_after_gap else ""
        shown.append({"id": passage.id, "place": _as_data(place), "text": _as_data(passage.text)})
    task = prompts.render("slice-task", question=question, passages=shown)
    return [{"role": "system", "content": prompts.render(role.prompt)}, {"role": "user", "content": task}]


class Conversation:
    """Writes one agent's next request. With `last`, it tells the model that it must answer now."""

    def __init__(self, prompts: Prompts, run: Run, agent: Agent) -> None:
        self._prompts, self._run, self._agent = prompts, run, agent
        # A search's hits are shown even if the navigator has placed many passages before them.
        queue = agent.queue
        self.queue_shown = queue.ids[: max(_QUEUE_SHOWN, queue.placed + len(queue.hits))]

    def of_slice(self) -> list[Message]:
        """The request for an agent whose workspace is a slice."""
        run, agent = self._run, self._agent
        return slice_messages(self._prompts, run.role(agent), agent.question, run.corpus.passages(agent.workspace))

    def fresh(self, last: bool, passages: int | None = None) -> list[Message]:
        """A new conversation from the task, notes, log and the first so many loaded passages."""
        agent = self._agent
        rows: list[str] = []
        for queried in agent.queried.values():
            rows += map(_as_data, queried)
        swept = [evidence for sweep in agent.sweeps for evidence in sweep.evidence]
        task = self._prompts.render(
            "task",
            question=agent.question,
            larger=agent.ancestors[-1] if agent.ancestors else None,
            notes=[self._note(note) for note in agent.notes if note not in swept],
            saved=self._saved_answers(),
            scope=self._scope(),
            rows=rows[-_ROWS_SHOWN:] if passages != 0 else [],
            log=agent.log if agent.turn > 1 else [],
            passages=self._passages(agent.workspace[:passages]),
        )
        role = self._run.role(agent)
        system = self._prompts.render(role.prompt, identity=self._run.identity, tools=role.tools)
        # What the last turn showed only once is not in the log.
        details = [line for result in agent.results for line in result.details] if passages != 0 else []
        parts = [self._history(), task, self._listing(details), *map(self._items, agent.sweeps), self._overview(last)]
        content = "\n\n".join(filter(None, [*parts, self._status(last, ())]))
        return [{"role": "system", "content": system}, {"role": "user", "content": content}]

    def _history(self) -> str:
        messages = [message | {"content": _as_data(message["content"])} for message in self._agent.history]
        return self._prompts.render("history", messages=messages) if messages else ""

    def _overview(self, last: bool) -> str:
        """How much there is, so that a model can tell whether to sweep it; and the names that occur nowhere."""
        if last:
            return ""
        corpus, key = self._run.corpus_of(self._agent), ("overview", self._agent.id)
        if key not in corpus.memo:
            totals = corpus.store.contents.totals(corpus.scope)
            names = [word for word in self._agent.question.split()[1:] if re.search(r"[A-Z\d_]", word)]
            absent = search.absent_words(corpus, " ".join(names))
            tokens = float(f"{typical(totals.characters):.2g}")
            folders = self._folders() if totals.documents <= _MOST_DOCUMENTS_LISTED else []
            corpus.memo[key] = self._prompts.render(
                "overview", documents=totals.documents, tokens=int(tokens), folders=folders, absent=absent
            )
        return str(corpus.memo[key])

    def _folders(self) -> list[str]:
        """The top folders with their numbers of documents, if there are few."""
        places = places_of(self._run, self._agent)
        names = [places.name(document) for document in places.documents if document.path]
        counts = Counter(name.partition("/")[0] for name in names if "/" in name)
        listed = [_as_data(f"{words.shorten(name, 40)}/ ({count})") for name, count in counts.items()]
        return listed if len(listed) <= _FOLDERS_SHOWN else []

    def _listing(self, lines: list[str]) -> str:
        return self._prompts.render("listing", lines=list(map(_as_data, lines))) if lines else ""

    def _items(self, sweep: SweepState) -> str:
        lines, room = [], _ITEM_CHARACTERS // len(self._agent.sweeps)
        last = ""
        for item in sweep.items:
            passages = self._run.corpus.passages(dict.fromkeys(evidence.passage for evidence in item.evidence))
            place = words.shorten("".join(passage.label for passage in passages[:1]), 60)
            text = words.squeeze(item.text or self._run.quoted(item.evidence[0]))
            marks = "".join(f"[p{passage.id}]" for passage in passages)
            is_placed = place == last or words.key(place) in words.key(text)
            line = f"- {text} {marks}" if is_placed else f"- ({place}) {text} {marks}"
            line += f" Doubtful: {item.doubt}." if item.doubt else ""
            room, last = room - len(line), place
            if room < 0:
                break
            lines.append(_as_data(line))
        remarks = [_as_data(words.shorten(remark, 400)) for remark in (*sweep.doubts, *sweep.remarks)]
        return self._prompts.render("items", sweep=sweep, lines=lines, remarks=remarks)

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

    def _note(self, note: Quote) -> dict[str, object]:
        place = "".join(passage.label for passage in self._run.corpus.passages([note.passage]))
        quote = _as_data(words.squeeze(self._run.quoted(note)))
        return {"id": note.passage, "place": _as_data(place), "quote": quote, "why": note.why}

    def _result(self, result: ActionResult) -> str:
        notes: list[dict[str, object]] = []
        for child in result.children:
            notes += map(self._note, child.outcome.evidence)
        rows = [_as_data(row) for row in result.rows]
        text = _as_data(result.text)
        shown = self._prompts.render(
            "result", text=text, notes=notes, passages=self._passages(result.loaded), rows=rows
        )
        items = [self._items(sweep) for sweep in self._agent.sweeps if sweep.id == result.sweep]
        return "\n".join(filter(None, [shown, self._listing(result.details), *items]))

    def _status(self, last: bool, previewed: Collection[int]) -> str:
        run, agent, queue = self._run, self._agent, []
        for passage in run.corpus.passages(self.queue_shown):
            about = "(above)" if passage.id in previewed else navigators.preview(run, agent, passage)
            queue.append({"id": passage.id, "about": _as_data(about)})
        left = run.ledger.left(agent.id)
        more = len(agent.queue.front) - len(queue)
        values = {
            "queue": queue,
            "is_known": bool(queue) and all(id in previewed for id in self.queue_shown),
            "more": max(0, more),
            "left": left,
            "last": last,
            "delegates": run.can_delegate(agent),
        }
        return self._prompts.render("status", **values)
