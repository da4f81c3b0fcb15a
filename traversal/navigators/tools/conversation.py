"""The messages that a model sees. History only grows: caches and thinking blocks depend on its prefix."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from traversal import navigators
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run, places_of
from traversal.agent.state import ActionResult, Agent
from traversal.agent.sweeping.material import headings, text_of, wants_links
from traversal.answers import Quote, citing
from traversal.answers.sweeps import Form, SweepState
from traversal.documents import Passage
from traversal.models import Message
from traversal.models.limits import typical
from traversal.navigators import as_data
from traversal.navigators.tools.calls import replayable
from traversal.retrieval import search
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.pages import PAGE_TOKENS, listed, sums
from traversal.retrieval.places import outline_of, passages_named
from traversal.retrieval.tables import Tables
from traversal.text import words
from traversal.text.questions import asks_for_tally

_QUEUE_SHOWN, _PREVIEWED = 6, 2
"""The others have only their labels."""
_SEARCH_PASSAGES = 3
"""A search shows two, and previews some more."""
_TABLES_SHOWN = 6
_SHORTEST_REPEAT = 80
_ITEM_CHARACTERS = 28_000
"""How much of the sweeps' items a request holds."""
_ROWS_SHOWN, _PLACES_SHOWN = 100, 3
_FOLDER_CHARACTERS = 120
_HEADINGS_SHOWN = 5
_MOST_DOCUMENTS_LISTED = 5000
"""Of more, the folders are left to `outline`, since listing them would slow every question."""
_SAVED_ANSWER_SIMILARITY = 0.65
"""How near a saved answer must be to be worth its tokens."""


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
    return as_data("; ".join(filter(None, parts)))


def slice_passages(run: Run, agent: Agent) -> list[dict[str, object]]:
    """The passages of an agent's slice, each with what is said of its place."""
    passages, links = run.corpus.passages(agent.workspace), wants_links(agent.question, agent.form)
    places = headings(passages, {id: run.corpus.passages(copies) for id, copies in agent.copies.items()})
    return [
        {"id": passage.id, "place": as_data(place), "text": as_data(text_of(passage, links), links=True)}
        for passage, place in zip(passages, places, strict=True)
    ]


def slice_messages(
    prompts: Prompts, role: Role, question: str, form: Form, passages: list[dict[str, object]]
) -> list[Message]:
    """The one request of a sub-agent that reads a slice."""
    system = prompts.render("slice-rows", form=form) if form.columns else prompts.render(role.prompt)
    task = prompts.render("slice-task", question=question, passages=passages)
    return [{"role": "system", "content": system}, {"role": "user", "content": task}]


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
        return slice_messages(self._prompts, run.role(agent), agent.question, agent.form, slice_passages(run, agent))

    def fresh(self, last: bool, passages: int | None = None) -> list[Message]:
        """A new conversation from the task, notes, log and the first so many loaded passages."""
        agent = self._agent
        swept = {evidence for sweep in agent.sweeps for evidence in sweep.evidence}
        task = self._prompts.render(
            "task",
            question=agent.question,
            larger=agent.ancestors[-1] if agent.ancestors else None,
            notes=[self._note(note) for note in agent.notes if note not in swept],
            saved=self._saved_answers(),
            scope=self._scope(),
            log=agent.log if agent.turn > 1 else [],
            passages=self._passages(agent.workspace[:passages]),
        )
        role = self._run.role(agent)
        system = self._prompts.render(role.prompt, identity=self._run.identity, tools=role.tools)
        pages = [result for result in (*agent.kept, *agent.results) if result.details]
        shown = [page for page in pages if passages != 0 or not page.is_large]
        details = [line for page in shown for line in (page.text, *page.details)]
        parts = [self._history(), task, self._listing(details), *map(self._items, agent.sweeps), self._overview(last)]
        content = "\n\n".join(filter(None, [*parts, self._status(last, ())]))
        return [{"role": "system", "content": system}, {"role": "user", "content": content}]

    def _history(self) -> str:
        messages = [message | {"content": as_data(message["content"])} for message in self._agent.history]
        return self._prompts.render("history", messages=messages) if messages else ""

    def _overview(self, last: bool) -> str:
        """How much there is, what each tool would cost here, and the names that occur nowhere."""
        corpus = self._run.corpus_of(self._agent)
        return "" if last else corpus.once(("overview", self._agent.id), lambda: self._write_overview(corpus))

    def _write_overview(self, corpus: Corpus) -> str:
        agent, role = self._agent, self._run.role(self._agent)
        totals = corpus.store.contents.totals(corpus.scope)
        tokens, is_listed = typical(totals.characters), totals.documents <= _MOST_DOCUMENTS_LISTED
        costs = {
            "search": _SEARCH_PASSAGES * tokens / max(1, totals.passages) + 150,
            "page": PAGE_TOKENS,
            "document": tokens / max(1, totals.documents),
            "workspace": typical(role.workspace_words * words.CHARACTERS_A_WORD),
        }
        names = [word for word in agent.question.split()[1:] if re.search(r"[A-Z\d_]", word)]
        return self._prompts.render(
            "overview",
            documents=totals.documents,
            tokens=tokens,
            names=as_data(self._names()) if is_listed else "",
            absent=search.absent_words(corpus, " ".join(names)),
            layout=list(map(as_data, self._layout(corpus, is_listed and asks_for_tally(agent.question)))),
            costs={tool: int(float(f"{cost:.2g}")) for tool, cost in costs.items()},
            sweep=self._price_of_sweep(tokens) if "sweep" in role.tools and tokens else "",
        )

    def _price_of_sweep(self, tokens: int) -> str:
        """For all that is in view, before links and recurring text are taken off."""
        run, agent = self._run, self._agent
        assert run.costs
        slices = math.ceil(tokens / typical(run.costs.slice_words(agent) * words.CHARACTERS_A_WORD))
        price = run.costs.of_reading(agent, SweepState(id="", question=agent.question), tokens, slices)
        is_over = replace(price, calls=slices // 2).exceeds(run.ledger.granted(agent.id))
        return f"{run.spend(price).in_words} for all{', more than you have' if is_over else ''}"

    def _names(self) -> str:
        """The top folders with their numbers of documents, or else the first and the last document."""
        places = places_of(self._run, self._agent)
        filed = [document for document in places.documents if document.path]
        names = list(map(places.name, filed))
        counts = Counter(name.partition("/")[0] for name in names if "/" in name)
        if counts:
            return listed([f"{name}/ {count}" for name, count in counts.items()], _FOLDER_CHARACTERS)
        self._run.record.saw(document.first_passage for document in filed[:1] + filed[-1:])
        return " to ".join(words.shorten(name, 60) for name in dict.fromkeys(names[:1] + names[-1:]))

    def _layout(self, corpus: Corpus, with_sums: bool) -> list[str]:
        """The tables of data files. A count also gets the sums of an outline, which would be its first call."""
        tables, lines = Tables.of(corpus.store, corpus.scope), []
        if tables.sources:
            self._run.record.saw(source.first_passage for source in tables.sources.values())
            lines.append(f"More tables to query: {'; '.join(tables.described(self._agent.question, _TABLES_SHOWN))}")
        if with_sums:
            found = outline_of(places_of(self._run, self._agent), "", 0)
            self._run.record.saw(passages_named(found))
            lines += sums(found, _HEADINGS_SHOWN)
        return lines

    def _listing(self, lines: list[str]) -> str:
        return self._prompts.render("listing", lines=[as_data(line, links=True) for line in lines]) if lines else ""

    def _items(self, sweep: SweepState) -> str:
        lines, room = [], _ITEM_CHARACTERS // len(self._agent.sweeps)
        last, items = "", citing.as_lines(self._run.corpus, sweep)
        for item in items[:_ROWS_SHOWN]:
            passages = self._run.corpus.passages(dict.fromkeys(evidence.passage for evidence in item.evidence))
            place = words.shorten("".join(passage.label for passage in passages[:1]), 60)
            text, marks = item.text, "".join(f"[p{passage.id}]" for passage in passages[:_PLACES_SHOWN])
            marks += f" ({len(passages)} places)" if len(passages) > _PLACES_SHOWN else ""
            is_placed = place == last or words.key(place) in words.key(text)
            line = f"- {text} {marks}" if is_placed else f"- ({place}) {text} {marks}"
            line += f" Doubtful: {item.doubt}." if item.doubt else ""
            room, last = room - len(line), place
            if room < 0:
                break
            lines.append(as_data(line))
        remarks = [as_data(words.shorten(remark, 400)) for remark in (*sweep.doubts, *sweep.remarks)]
        return self._prompts.render("items", sweep=sweep, lines=lines, hidden=len(items) - len(lines), remarks=remarks)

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
        """A passage that follows on gets only its heading, and one that repeats another only a pointer to that."""
        agent, passages, shown = self._agent, self._run.corpus.passages(ids), []
        firsts = {passage.text: passage.id for passage in reversed(self._run.corpus.passages(agent.workspace))}
        for before, passage in zip([None, *passages], passages, strict=False):
            place, first = _place(passage), firsts.get(passage.text, passage.id)
            if before and (before.document_id, before.position + 1, before.written) == (
                passage.document_id,
                passage.position,
                passage.written,
            ):
                is_evident = passage.heading == before.heading or passage.text.startswith("#")
                place = as_data(
                    " > ".join(filter(None, ["" if is_evident else passage.heading, passage.context, passage.speaker]))
                )
            is_repeat = (
                first != passage.id and passage.id not in agent.with_links and len(passage.text) > _SHORTEST_REPEAT
            )
            text = f"(as p{first})" if is_repeat else as_data(passage.text, passage.id in agent.with_links)
            shown.append({"id": passage.id, "place": place, "text": text})
        return shown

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
                "question": as_data(item.text),
                "answer": as_data(words.shorten(" ".join([item.body["answer"], *item.body["reasoning"]]), 500)),
                "sources": ", ".join(f"p{id}" for id in item.sources),
            }
            for item in self._run.corpus.store.derived.get(near[:2])
        ]

    def _note(self, note: Quote) -> dict[str, object]:
        place = "".join(passage.label for passage in self._run.corpus.passages([note.passage]))
        quote = as_data(words.squeeze(self._run.quoted(note)))
        return {"id": note.passage, "place": as_data(place), "quote": quote, "why": note.why}

    def _result(self, result: ActionResult) -> str:
        notes: list[dict[str, object]] = []
        for child in result.children:
            notes += map(self._note, child.outcome.evidence)
        text = as_data(result.text)
        shown = self._prompts.render("result", text=text, notes=notes, passages=self._passages(result.loaded))
        items = [self._items(sweep) for sweep in self._agent.sweeps if sweep.id == result.sweep]
        return "\n".join(filter(None, [shown, self._listing(result.details), *items]))

    def _status(self, last: bool, previewed: Collection[int]) -> str:
        run, agent, queue = self._run, self._agent, []
        most = 0 if agent.turn <= 1 and asks_for_tally(agent.question) else _PREVIEWED
        for place, passage in enumerate(run.corpus.passages(self.queue_shown)):
            has_preview = place < most or passage.id in agent.queue.hits[:_PREVIEWED]
            about = navigators.preview(run, agent, passage) if has_preview else navigators.short_label(passage)
            about = "" if passage.id in previewed else about
            queue.append({"id": passage.id, "about": as_data(about)})
        left = run.ledger.left(agent.id)
        values = {
            "queue": queue,
            "is_known": bool(queue) and all(id in previewed for id in self.queue_shown),
            "left": left,
            "turns": max(1, left.calls - run.cost_of_verdict(agent).calls),
            "seconds": int(run.ledger.seconds_left),
            "last": last,
            "delegates": run.can_delegate(agent),
        }
        return self._prompts.render("status", **values)
