"""Each command is one call of `Memory`, and a way to print what it returns."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any, cast

from pydantic import BaseModel
from rich.console import Console

from traversal.budget.limits import Budget
from traversal.cli import display
from traversal.cli.arguments import LIMITS
from traversal.cli.live import Screen
from traversal.cli.text import console
from traversal.ingest.report import Report
from traversal.memory import Memory, Options
from traversal.results import Answer, Retrieval, Shown, StoreStatus, Trace

_DISPLAYS: dict[type, Any] = {
    Answer: display.result,
    Retrieval: display.result,
    Report: display.report,
    Shown: display.shown,
    StoreStatus: display.status,
    Trace: display.trace,
}


def _budget(args: Namespace) -> Budget:
    return Budget(preset=args.budget, **{name: getattr(args, f"max_{name}") for name in LIMITS})


def _options(args: Namespace) -> Options:
    given = {name: value for name in Options.__annotations__ if (value := getattr(args, name, None)) is not None}
    return cast(Options, given | {"budget": _budget(args)})


def _call(memory: Memory, args: Namespace) -> BaseModel:
    calls: dict[str, Callable[[], BaseModel]] = {
        "add": lambda: memory.add(args.paths, module=args.module, exclude=args.exclude, local_only=args.local_only),
        "ask": lambda: memory.ask(args.question, learn=args.learn, **_options(args)),
        "search": lambda: memory.retrieve(args.question, args.k, walk=not args.flat, **_options(args)),
        "resume": lambda: memory.resume(args.run, budget=_budget(args)),
        "show": lambda: memory.show(args.id),
        "trace": lambda: memory.trace(args.run),
        "status": memory.status,
        "sync": memory.sync,
        "remove": lambda: memory.remove(args.target),
        "reindex": lambda: memory.reindex(args.embedder),
        "export": lambda: memory.export(args.path),
        "import": lambda: memory.import_(args.path),
    }
    return calls[args.command]()


def run(args: Namespace) -> None:
    out, err = console(sys.stdout), console(sys.stderr)
    screen = Screen(err)
    with Memory(args.store, embedder=args.embedder if args.command == "add" else None) as memory:
        memory._parts.watcher = screen
        try:
            with screen:
                result = _call(memory, args)
        except KeyboardInterrupt:
            if not screen.known:
                raise
            _interrupted(out, err, screen.known, args.json)
            raise KeyboardInterrupt("reported") from None
        if isinstance(result, Answer) and screen.events and not args.json:
            display.agents(err, memory.trace(result.run).events)
    if args.json:
        print(json.dumps(result.model_dump(mode="json"), indent=2))
    else:
        _DISPLAYS[type(result)](out, result)
        if isinstance(result, Retrieval):
            display.cost(err, result)
    for warning in getattr(result, "warnings", ()):
        screen.notice(warning)


def _interrupted(out: Console, err: Console, known: Retrieval, as_json: bool) -> None:
    message = f"Interrupted. To go on: traversal resume {known.run}"
    if as_json:
        print(json.dumps({"error": message} | known.model_dump(mode="json"), indent=2))
    else:
        display.result(out, known)
    err.print(message, style="yellow")
