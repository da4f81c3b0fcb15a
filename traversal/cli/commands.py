"""Each command is one call of `Memory`, and a way to print what it returns."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from rich.console import Console

from traversal.budget.limits import Budget
from traversal.cli import display, figures
from traversal.cli.arguments import LIMITS
from traversal.cli.live import Screen
from traversal.cli.text import console
from traversal.evaluation.report import Evaluation
from traversal.evaluation.running import evaluate
from traversal.evaluation.sets import read_set
from traversal.ingest.folders import absolute
from traversal.ingest.report import Report
from traversal.memory import Memory, Options
from traversal.results import (
    Answer,
    Context,
    Done,
    Interference,
    Remembered,
    Retrieval,
    Scratchpad,
    Shown,
    Slept,
    StoreStatus,
    Trace,
)
from traversal.upkeep.policy import Policy

_DISPLAYS: dict[type, Any] = {
    Answer: display.result,
    Retrieval: display.result,
    Context: display.context,
    Remembered: display.remembered,
    Scratchpad: display.scratchpad,
    display.Modules: display.modules,
    Interference: figures.interference,
    Done: display.done,
    Evaluation: figures.evaluation,
    Slept: display.slept,
    Report: display.report,
    Shown: display.shown,
    StoreStatus: display.status,
    Trace: display.trace,
}


def _budget(args: Namespace) -> Budget:
    return Budget(preset=args.budget, **{name: getattr(args, f"max_{name}") for name in LIMITS})


def _options(args: Namespace) -> Any:
    given = {name: value for name in Options.__annotations__ if (value := getattr(args, name, None)) is not None}
    return given | ({"budget": _budget(args)} if "budget" in args else {})


def _evaluate(memory: Memory, args: Namespace) -> Evaluation:
    found = read_set(absolute(args.path), args.documents and absolute(args.documents))
    return evaluate(memory, found, _options(args), args.sample, args.answers, args.fresh)


def _modules(memory: Memory, args: Namespace) -> BaseModel:
    match args.act:
        case "create":
            return memory.create_module(args.name)
        case "rename":
            return memory.rename_module(args.name, args.new)
        case "drop":
            return memory.drop_module(args.name)
        case "split":
            return memory.split_module(args.name, args.by)
        case "set":
            given = {name: value for name in Policy.model_fields if (value := getattr(args, name)) is not None}
            return memory.set_policy(args.name, local_only=args.local_only, **given)
    return display.Modules(modules=memory.modules())


def _call(memory: Memory, args: Namespace) -> BaseModel:
    calls: dict[str, Callable[[], BaseModel]] = {
        "add": lambda: memory.add(
            args.paths,
            module=args.module,
            exclude=args.exclude,
            local_only=args.local_only,
            questions=args.questions,
            **_options(args),
        ),
        "eval": lambda: _evaluate(memory, args),
        "sleep": lambda: memory.sleep(args.now, dry_run=args.dry_run, **_options(args)),
        "remember": lambda: memory.remember(
            args.text, **{name: getattr(args, name) for name in ("at", "id", "module", "frame", "speaker", "replaces")}
        ),
        "context": lambda: memory.context(args.question, args.tokens, **_options(args)),
        "identity": lambda: Done(message=memory.identity(args.text)),
        "scratch": lambda: memory.scratch(args.text, failed=args.failed, clear=args.clear),
        "modules": lambda: _modules(memory, args),
        "compress": lambda: memory.compress(
            args.module, args.to, dry_run=args.dry_run, probes=args.probes, **_options(args)
        ),
        "rollback": lambda: memory.rollback(args.module, args.to),
        "interference": lambda: memory.interference(args.module, args.before, args.after, probes=args.probes),
        "alias": lambda: memory.alias(args.id, args.name, remove=args.remove),
        "link": lambda: memory.link(*args.ids),
        "unlink": lambda: memory.unlink(*args.ids),
        "wrong": lambda: memory.wrong(args.run),
        "ask": lambda: memory.ask(args.question, learn=args.learn, remember=args.remember, **_options(args)),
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
    screen.follows_runs = args.command in ("ask", "search", "resume")
    with Memory(args.store, embedder=args.embedder if args.command == "add" else None) as memory:
        memory._parts.watcher = screen
        try:
            with screen:
                result = _call(memory, args)
        except KeyboardInterrupt:
            if not screen.known or not screen.follows_runs:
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
