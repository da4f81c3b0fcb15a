"""A run's events as a tree of agents. The live view and `trace` both draw this."""

from collections.abc import Iterator, Sequence

from rich.text import Text
from rich.tree import Tree

from traversal.cli.text import count, plain, spend
from traversal.text import words
from traversal.trace import events

COLOURS = {"answered": "green", "unsure": "yellow", "not_found": "red", "failed": "red"}


def _ids(ids: Sequence[int], most: int = 5) -> str:
    return " ".join(f"p{id}" for id in ids[:most]) + (" …" if len(ids) > most else "")


def _line(verb: str, text: str, remark: str = "", colour: str = "dim") -> Text:
    return Text.assemble((f"{verb} ", colour), plain(text), plain(f" ({remark})" if remark else "", "dim"))


def _describe(event: events.Event, chat: bool, question: str) -> Text | None:
    match event:
        case events.Searched():
            return _line(
                "search",
                "for the question" if event.query == question else event.query,
                count(len(event.found), "lead"),
            )
        case events.Loaded():
            via = f"from p{event.source}, {event.via}" if event.source else event.via
            return _line(
                "load",
                f"p{event.passage} {words.shorten(event.label, 60)}",
                "; ".join(filter(None, (words.shorten(via, 60), event.timing))),
            )
        case events.Consulted():
            return _line(
                "consult", ", ".join(f"{name} ({why})" for name, why in event.modules.items()), f"of {event.of}"
            )
        case events.Queried():
            return _line("query", f"p{event.passage} {words.shorten(event.query, 110)}", count(event.rows, "row"))
        case events.Ranked():
            return _line("rank", _ids(event.queue), f"dropped {_ids(event.dropped)}" if event.dropped else "")
        case events.Noted():
            return _line(
                "note", f'p{event.passage} "{words.shorten(event.quote, 110)}"', words.shorten(event.why, 60), "blue"
            )
        case events.Unloaded():
            return _line("unload", _ids(event.passages))
        case events.Refusal():
            return _line("refused", words.squeeze(f"{event.action}: {event.cause}"), colour="red")
        case events.Called():
            remark = count(event.tokens, "token")
            return _line("call", event.failure or event.model, remark, "red" if event.failure else "dim")
        case events.Finished():
            text = words.shorten(event.answer or event.reason, 160)
            return _line(event.status.replace("_", " "), text, spend(event.used, chat), COLOURS[event.status])
    return None


def lines(history: Sequence[events.Event], recent: int | None = None) -> Iterator[tuple[int, events.Event, Text]]:
    """Each with its depth. With `recent`, only so many of a running agent's steps, and the others' results."""
    chat = any(isinstance(event, events.Called) for event in history)
    started = {event.agent: event for event in history if isinstance(event, events.Started)}
    steps: dict[str, list[events.Event]] = {id: [] for id in started}
    for event in history:
        owner = event.parent if isinstance(event, events.Started) else event.agent
        if owner in steps:
            steps[owner].append(event)

    def branch(start: events.Started, depth: int) -> Iterator[tuple[int, events.Event, Text]]:
        own = [event for event in steps[start.agent] if not isinstance(event, events.Started)]
        ended = [event for event in own if isinstance(event, events.Finished)]
        left = own[-1].left if own else start.granted
        budget = f"{spend(left, chat)} left" if left and not ended else f"granted {spend(start.granted, chat)}"
        yield depth, start, Text.assemble(plain(start.question, "bold"), (f"  [{budget}]", "dim"))
        shown = {id(event) for event in (own if recent is None else ended or own[max(0, len(own) - recent) :])}
        # A resumed agent's ending is stored where its first one was.
        for event in sorted(steps[start.agent], key=lambda event: isinstance(event, events.Finished)):
            if isinstance(event, events.Started):
                yield from branch(event, depth + 1)
            elif id(event) in shown and (line := _describe(event, chat, start.question)):
                yield depth + 1, event, line

    return (line for start in started.values() if start.parent is None for line in branch(start, 0))


def tree(history: Sequence[events.Event], recent: int | None = None) -> Tree:
    above: list[Tree] = []
    for depth, _, line in lines(history, recent):
        above[depth:] = [above[depth - 1].add(line) if depth else Tree(line, guide_style="dim")]
    return above[0] if above else Tree("")


def reorderings(history: Sequence[events.Event]) -> tuple[int, int]:
    """How often a navigator moved a passage up the queue, and how often that passage was then cited."""
    cited = {id for event in history if isinstance(event, events.Finished) for id in event.cited}
    moves = [event.promoted for event in history if isinstance(event, events.Ranked) and event.promoted]
    return len(moves), sum(bool(cited.intersection(promoted)) for promoted in moves)
