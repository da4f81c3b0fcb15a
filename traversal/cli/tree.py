"""A run's events as a tree of agents, and the live view of it on stderr while a command works."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.spinner import Spinner
from rich.text import Text
from rich.tree import Tree

from traversal.cli.text import format_spend, join_nonempty, safe_text
from traversal.results import Retrieval
from traversal.runner.services import Watcher
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events
from traversal.trace.events import AnswerText, Event, Finished, Started

STATUS_COLOURS = {"answered": "green", "unsure": "yellow", "not_found": "red", "failed": "red"}

_LISTED_IDS = 5
_BAR_WIDTH, _BARS = 20, "▁▂▃▄▅▆▇█"
# The characters to which each kind of text is shortened.
_LABEL_LENGTH = 60
_QUOTE_LENGTH = 110
_ANSWER_LENGTH = 160

# Long lines wrap, so a line of the tree is taken to need this many rows of the terminal.
_ROWS_PER_LINE = 1.3


@dataclass(frozen=True)
class TreeLine:
    """One line of the tree: an agent's question, or a step that the agent took."""

    depth: int
    event: events.Event
    text: Text


def build(history: Sequence[events.Event], recent_steps: int | None = None) -> Tree:
    """Build the tree of a run's agents for printing. `recent_steps` shortens it, as it does for `lines`."""
    # The latest node at each depth, from the root down.
    ancestors: list[Tree] = []
    for line in lines(history, recent_steps):
        del ancestors[line.depth :]
        node = ancestors[-1].add(line.text) if ancestors else Tree(line.text, guide_style="dim")
        ancestors.append(node)
    return ancestors[0] if ancestors else Tree("")


def lines(history: Sequence[events.Event], recent_steps: int | None = None) -> list[TreeLine]:
    """List the lines of a run's tree from top to bottom.

    With `recent_steps`, a running agent shows only so many of its latest steps, and a finished one only its result.
    """
    layout = _TreeLayout(history, recent_steps)
    tree_lines: list[TreeLine] = []
    for root in layout.roots:
        tree_lines.extend(layout.branch(root, depth=0))
    return tree_lines


def used_chat_model(history: Sequence[events.Event]) -> bool:
    """Say whether a run has called a chat model, which decides whether calls and tokens are worth showing."""
    return any(isinstance(event, events.Called) for event in history)


class _TreeLayout:
    """Groups a run's events by agent, and lays out the branch of each agent."""

    def __init__(self, history: Sequence[events.Event], recent_steps: int | None) -> None:
        self._recent_steps = recent_steps
        self._has_chat_model = used_chat_model(history)
        starts = {event.agent: event for event in history if isinstance(event, events.Started)}
        self.roots = [start for start in starts.values() if start.parent is None]
        self._children: dict[str, list[events.Event]] = {agent: [] for agent in starts}
        """What hangs under each agent: its own steps, and the starts of its sub-agents."""
        for event in history:
            owner = event.parent if isinstance(event, events.Started) else event.agent
            if owner not in self._children:
                continue
            steps = self._children[owner]
            # A sweep's line stays where it began, and shows how far it has got.
            earlier = [at for at, step in enumerate(steps) if _is_same_sweep(step, event)]
            if earlier:
                steps[earlier[0]] = event
            else:
                steps.append(event)

    def branch(self, start: events.Started, depth: int) -> Iterator[TreeLine]:
        """Yield an agent's question, and under it its steps and the branches of its sub-agents."""
        children = self._children[start.agent]
        steps: list[events.Event] = [event for event in children if not isinstance(event, events.Started)]
        yield TreeLine(depth, start, self._heading(start, steps))
        # Two steps can be equal in every field, so they are told apart by identity.
        visible = {id(event) for event in self._visible_steps(steps)}
        # A resumed agent's ending is stored where its first one was, so it has to be moved to the end.
        for event in sorted(children, key=_is_ending):
            if isinstance(event, events.Started) and event.sweep:
                yield from self._slice(event, depth + 1)
            elif isinstance(event, events.Started):
                yield from self.branch(event, depth + 1)
            elif id(event) in visible:
                text = _describe(event, start.question, self._has_chat_model)
                if text:
                    yield TreeLine(depth + 1, event, text)

    def _slice(self, start: events.Started, depth: int) -> Iterator[TreeLine]:
        """Its line opens onto its prompt. Where room is short, only the slices under way are shown."""
        steps = self._children[start.agent]
        if self._recent_steps is None or not any(map(_is_ending, steps)):
            calls = [step for step in steps if isinstance(step, events.Called)]
            yield TreeLine(depth, calls[-1] if calls else start, _slice_line(start, steps))

    def _heading(self, start: events.Started, steps: list[events.Event]) -> Text:
        """Write an agent's question with its budget: what is left while it runs, and then what it was granted."""
        left = steps[-1].left if steps else start.granted
        has_finished = any(_is_ending(event) for event in steps)
        if left and not has_finished:
            budget = f"{format_spend(left, self._has_chat_model)} left"
        else:
            budget = f"granted {format_spend(start.granted, self._has_chat_model)}"
        return Text.assemble(safe_text(start.question, "bold"), (f"  [{budget}]", "dim"))

    def _visible_steps(self, steps: list[events.Event]) -> list[events.Event]:
        if self._recent_steps is None:
            return steps
        endings = [event for event in steps if _is_ending(event)]
        if endings:
            return endings
        first = max(0, len(steps) - self._recent_steps)
        return [*(event for event in steps[:first] if isinstance(event, events.Swept)), *steps[first:]]


def _is_same_sweep(one: events.Event, other: events.Event) -> bool:
    return isinstance(one, events.Swept) and isinstance(other, events.Swept) and one.sweep == other.sweep


def _is_ending(event: events.Event) -> bool:
    return isinstance(event, events.Finished)


def _describe(event: events.Event, question: str, has_chat_model: bool) -> Text | None:
    """Write one step of the agent that was asked `question` as a line. None if the event is not a step."""
    match event:
        case events.Searched():
            query = "for the question" if event.query == question else event.query
            query += f", within {words.shorten(event.within, _QUOTE_LENGTH)}" if event.within else ""
            return _step_line("search", query, counted(len(event.found), "lead"))
        case events.Found():
            found = f"{counted(event.total, 'passage')} in {counted(event.documents, 'document')}"
            return _step_line("find", words.shorten(event.pattern, _QUOTE_LENGTH), found if event.total else "no match")
        case events.Outlined():
            return _step_line("outline", event.place or "everything")
        case events.Read():
            remark = join_nonempty(
                "; ", counted(len(event.passages), "passage"), f"{event.unread} left" if event.unread else ""
            )
            return _step_line("read", words.shorten(event.label, _QUOTE_LENGTH), remark)
        case events.Swept():
            return _sweep_line(event)
        case events.Loaded():
            via = f"from p{event.source}, {event.via}" if event.source else event.via
            remark = join_nonempty("; ", words.shorten(via, _LABEL_LENGTH), event.timing)
            return _step_line("load", f"p{event.passage} {words.shorten(event.label, _LABEL_LENGTH)}", remark)
        case events.Consulted():
            modules = ", ".join(f"{name} ({reason})" for name, reason in event.modules.items())
            return _step_line("consult", modules, f"of {event.of}")
        case events.Queried():
            query = words.shorten(event.query, _QUOTE_LENGTH)
            return _step_line(
                "query", f"p{event.passage} {query}" if event.passage else query, counted(event.rows, "row")
            )
        case events.Ranked():
            remark = f"dropped {_passage_ids(event.dropped)}" if event.dropped else ""
            return _step_line("rank", _passage_ids(event.placed or ([] if event.dropped else event.queue)), remark)
        case events.Noted():
            quote = words.shorten(event.quote, _QUOTE_LENGTH)
            return _step_line("note", f'p{event.passage} "{quote}"', words.shorten(event.why, _LABEL_LENGTH), "blue")
        case events.Unloaded():
            return _step_line("unload", _passage_ids(event.passages))
        case events.Refusal():
            return _step_line("refused", words.squeeze(f"{event.action}: {event.cause}"), verb_style="red")
        case events.Called():
            style = "red" if event.failure else "dim"
            remark = join_nonempty(", ", event.task and f"to {event.task}", counted(event.tokens, "token"))
            return _step_line("call", event.failure or event.model, remark, style)
        case events.Finished():
            said = f"with {counted(len(event.cited), 'source')}" if event.is_excerpt else event.answer
            outcome = words.shorten(said or event.reason, _ANSWER_LENGTH)
            spent = format_spend(event.used, has_chat_model)
            return _step_line(event.status.replace("_", " "), outcome, spent, STATUS_COLOURS[event.status])
    return None


def _sweep_line(event: events.Swept) -> Text:
    asked = join_nonempty(
        " in ", words.shorten(event.question, _QUOTE_LENGTH), words.shorten(", ".join(event.scope), _LABEL_LENGTH)
    )
    # Each stretch of the reading is as high as it had finds.
    heights = [math.ceil((len(_BARS) - 1) * finds / max(1, *event.finds)) for finds in event.finds]
    bar = Text("".join(_BARS[height] for height in heights), "green") + Text("·" * (_BAR_WIDTH - len(heights)), "dim")
    progress = f" {event.read:,} of {counted(event.total, 'passage')}, {counted(event.items, 'item')}"
    return _step_line("sweep", asked, verb_style="magenta") + Text("\n") + bar + Text(progress)


def _price(event: events.Swept) -> str:
    """What a sweep has to read, and what that should take."""
    price = f", for about {event.price.in_words}" if event.price and event.price.tokens else ""
    remembered = f" {event.remembered:,} more are remembered." if event.remembered else ""
    cover = "covers that" if event.is_covered else "does not cover that, so it reads the likeliest first"
    return f"{counted(event.total - event.read, 'passage')} to read{price}.{remembered} The budget {cover}."


def _slice_line(start: events.Started, steps: list[events.Event]) -> Text:
    """A slice takes one line, whatever it did."""
    size = sum(len(event.passages) for event in steps if isinstance(event, events.Read))
    name = f"{start.agent}, {counted(size, 'passage')}"
    for event in steps:
        if isinstance(event, events.Finished):
            style = "green" if event.answer else "red" if event.status == "failed" or event.stopped_by else "dim"
            outcome = words.shorten(event.answer or event.reason, _QUOTE_LENGTH)
            return _step_line("slice", f"{name}: {outcome}", counted(event.used.tokens, "token"), style)
    return _step_line("slice", f"{name}: reading…", verb_style="yellow")


def _step_line(verb: str, text: str, remark: str = "", verb_style: str = "dim") -> Text:
    """Write a step as "verb text (remark)"."""
    suffix = f" ({remark})" if remark else ""
    return Text.assemble((f"{verb} ", verb_style), safe_text(text), safe_text(suffix, "dim"))


def _passage_ids(ids: Sequence[int]) -> str:
    """List the first few passages as "p3 p7 …"."""
    listed = " ".join(f"p{passage_id}" for passage_id in ids[:_LISTED_IDS])
    return f"{listed} …" if len(ids) > _LISTED_IDS else listed


class LiveView(Watcher):
    """Shows what a `Memory` is doing, for the length of a `with` block. Only a terminal gets the animation.

    With `follows_run`, it draws the tree of agents, which suits only a command that makes a single run.
    """

    def __init__(self, console: Console, follows_run: bool) -> None:
        self.events: list[Event] = []
        self.partial_result: Retrieval | None = None
        """What the run had found, if it was interrupted."""
        self._text = ""
        self._console = console
        self._follows_run = follows_run
        self._printed_notices: set[str] = set()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        )
        self._task = self._bar.add_task("", total=1, visible=False)
        self._spinner = Spinner("dots")
        self._live = Live(
            console=console, get_renderable=self._draw, transient=True, refresh_per_second=8, redirect_stdout=False
        )

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the animation, as before the user is asked something."""
        self._live.stop()

    def notice(self, text: str) -> None:
        """Print a warning or notice, unless the same one has been printed already."""
        if text not in self._printed_notices:
            self._printed_notices.add(text)
            self._console.print(safe_text(text, "yellow"))

    def progress(self, name: str, done: float) -> None:
        """Show the progress bar for the work called `name`, of which the share `done` is finished."""
        self._bar.update(self._task, description=safe_text(name).plain, completed=done, visible=True)

    def event(self, run: str, event: Event) -> None:
        """Add an event to the tree of agents, if this view follows a run."""
        if not self._follows_run:
            return
        if not self.events and not self._console.is_terminal:
            # A killed process prints nothing more, and `resume` needs the id.
            self._console.print(f"run {run}")
        if isinstance(event, events.Swept) and not any(_is_same_sweep(event, other) for other in self.events):
            self._console.print(safe_text(_price(event)))
        if isinstance(event, AnswerText):
            self._text = event.text
        else:
            self.events.append(event)

    def interrupted(self, known: Any) -> None:
        """Keep what an interrupted run had found, so that it can be printed when the view has closed."""
        self.partial_result = known

    def _draw(self) -> RenderableType:
        # Rich draws from a thread of its own while the run adds events, so this works on a copy.
        history = list(self.events)
        if not history:
            return self._bar if self._bar.tasks[0].visible else self._spinner
        started = sum(1 for event in history if isinstance(event, Started))
        finished = sum(1 for event in history if isinstance(event, Finished))
        self._spinner.update(text=f"{finished} of {started} agents done" if started > 1 else "")
        draft = [safe_text(f"Checking: {words.shorten(self._text, 300)}", "dim italic")] if self._text else []
        return Group(self._spinner, build(history, self._steps_that_fit(history)), *draft)

    def _steps_that_fit(self, history: list[Event]) -> int | None:
        """Choose how many of each running agent's latest steps the terminal has room for. None means all steps."""
        rows = self._console.height - 2
        for recent_steps in (None, 3, 1):
            if len(lines(history, recent_steps)) * _ROWS_PER_LINE < rows:
                return recent_steps
        return 0
