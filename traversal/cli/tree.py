"""Arranges a run's events as a tree of agents. The live view and `trace` both draw it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text
from rich.tree import Tree

from traversal.cli.text import format_spend, join_nonempty, pluralize, safe_text
from traversal.text import words
from traversal.trace import events

STATUS_COLOURS = {"answered": "green", "unsure": "yellow", "not_found": "red", "failed": "red"}

_LISTED_IDS = 5
# The characters to which each kind of text is shortened.
_LABEL_LENGTH = 60
_QUOTE_LENGTH = 110
_ANSWER_LENGTH = 160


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
            if owner in self._children:
                self._children[owner].append(event)

    def branch(self, start: events.Started, depth: int) -> Iterator[TreeLine]:
        """Yield an agent's question, and under it its steps and the branches of its sub-agents."""
        children = self._children[start.agent]
        steps: list[events.Event] = [event for event in children if not isinstance(event, events.Started)]
        yield TreeLine(depth, start, self._heading(start, steps))
        # Two steps can be equal in every field, so they are told apart by identity.
        visible = {id(event) for event in self._visible_steps(steps)}
        # A resumed agent's ending is stored where its first one was, so it has to be moved to the end.
        for event in sorted(children, key=_is_ending):
            if isinstance(event, events.Started):
                yield from self.branch(event, depth + 1)
            elif id(event) in visible:
                text = _describe(event, start.question, self._has_chat_model)
                if text:
                    yield TreeLine(depth + 1, event, text)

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
        return steps[first:]


def _is_ending(event: events.Event) -> bool:
    return isinstance(event, events.Finished)


def _describe(event: events.Event, question: str, has_chat_model: bool) -> Text | None:
    """Write one step of the agent that was asked `question` as a line. None if the event is not a step."""
    match event:
        case events.Searched():
            query = "for the question" if event.query == question else event.query
            return _step_line("search", query, pluralize(len(event.found), "lead"))
        case events.Loaded():
            via = f"from p{event.source}, {event.via}" if event.source else event.via
            remark = join_nonempty("; ", words.shorten(via, _LABEL_LENGTH), event.timing)
            return _step_line("load", f"p{event.passage} {words.shorten(event.label, _LABEL_LENGTH)}", remark)
        case events.Consulted():
            modules = ", ".join(f"{name} ({reason})" for name, reason in event.modules.items())
            return _step_line("consult", modules, f"of {event.of}")
        case events.Queried():
            query = words.shorten(event.query, _QUOTE_LENGTH)
            return _step_line("query", f"p{event.passage} {query}", pluralize(event.rows, "row"))
        case events.Ranked():
            remark = f"dropped {_passage_ids(event.dropped)}" if event.dropped else ""
            return _step_line("rank", _passage_ids(event.queue), remark)
        case events.Noted():
            quote = words.shorten(event.quote, _QUOTE_LENGTH)
            return _step_line("note", f'p{event.passage} "{quote}"', words.shorten(event.why, _LABEL_LENGTH), "blue")
        case events.Unloaded():
            return _step_line("unload", _passage_ids(event.passages))
        case events.Refusal():
            return _step_line("refused", words.squeeze(f"{event.action}: {event.cause}"), verb_style="red")
        case events.Called():
            style = "red" if event.failure else "dim"
            return _step_line("call", event.failure or event.model, pluralize(event.tokens, "token"), style)
        case events.Finished():
            outcome = words.shorten(event.answer or event.reason, _ANSWER_LENGTH)
            spent = format_spend(event.used, has_chat_model)
            return _step_line(event.status.replace("_", " "), outcome, spent, STATUS_COLOURS[event.status])
    return None


def _step_line(verb: str, text: str, remark: str = "", verb_style: str = "dim") -> Text:
    """Write a step as "verb text (remark)"."""
    suffix = f" ({remark})" if remark else ""
    return Text.assemble((f"{verb} ", verb_style), safe_text(text), safe_text(suffix, "dim"))


def _passage_ids(ids: Sequence[int]) -> str:
    """List the first few passages as "p3 p7 …"."""
    listed = " ".join(f"p{passage_id}" for passage_id in ids[:_LISTED_IDS])
    return f"{listed} …" if len(ids) > _LISTED_IDS else listed
