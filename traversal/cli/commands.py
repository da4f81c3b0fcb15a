"""Maps each command to its call of `Memory`."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from traversal.budget import Budget
from traversal.cli import display, reports
from traversal.cli.flags import LIMITS
from traversal.consolidation.policy import Policy
from traversal.errors import UsageError
from traversal.formats.source import Source, Unreadable
from traversal.ingest.folders import absolute
from traversal.memory import Memory
from traversal.results import Done
from traversal.runner.options import AskOptions


def call(memory: Memory, args: Namespace) -> BaseModel:
    """Carry out the parsed command and return its result, which the caller prints as text or as JSON."""
    handlers: dict[str, Callable[[], BaseModel]] = {
        "add": lambda: _add(memory, args),
        "sync": memory.sync,
        "remove": lambda: memory.remove(args.targets or None, module=args.module),
        "documents": lambda: reports.Documents(documents=memory.documents(args.module)),
        "ask": lambda: _ask(memory, args),
        "search": lambda: memory.retrieve(args.question, args.k, walk=not args.flat, scope=args.scope, **options(args)),
        "sweep": lambda: _sweep(memory, args),
        "find": lambda: _find(memory, args),
        "outline": lambda: memory.outline(args.path, **_given(args, "limit"), **options(args)),
        "read": lambda: memory.read(args.place, **_given(args, "limit"), **options(args)),
        "query": lambda: memory.query(args.sql, **_given(args, "limit", "scope"), **options(args)),
        "resume": lambda: memory.resume(args.run, budget=_budget(args)),
        "eval": lambda: _evaluate(memory, args),
        "remember": lambda: _remember(memory, args),
        "context": lambda: memory.context(args.question, args.tokens, **options(args)),
        "facts": lambda: _facts(memory, args),
        "forget": lambda: memory.forget(" ".join(args.text), module=args.module, confirm=args.confirm),
        "sleep": lambda: memory.sleep(args.now, dry_run=args.dry_run, **options(args)),
        "identity": lambda: Done(message=memory.identity(args.text)),
        "scratch": lambda: memory.scratch(args.text, failed=args.failed, clear=args.clear),
        "alias": lambda: memory.alias(args.id, args.name, remove=args.remove),
        "link": lambda: memory.link(*args.ids),
        "unlink": lambda: memory.unlink(*args.ids),
        "wrong": lambda: memory.wrong(args.run),
        "modules": lambda: _modules(memory, args),
        "compress": lambda: memory.compress(args.module, args.to, **_given(args, "dry_run", "probes"), **options(args)),
        "rollback": lambda: memory.rollback(args.module, args.to),
        "interference": lambda: memory.interference(args.module, args.before, args.after, **_given(args, "probes")),
        "show": lambda: memory.show(args.id),
        "trace": lambda: _trace(memory, args),
        "status": memory.status,
        "reindex": lambda: memory.reindex(args.embedder, multilingual=args.multilingual),
        "export": lambda: memory.export(args.path),
        "import": lambda: memory.import_(args.path),
    }
    return handlers[args.command]()


def options(args: Namespace) -> Any:
    """Collect the scope, model and budget flags as keyword arguments for `Memory`.

    A flag is picked up when its `dest` is a key of `AskOptions`. Which keys can occur depends on the command.
    """
    keywords = _given(args, *AskOptions.__annotations__)
    if "budget" in args:
        keywords["budget"] = _budget(args)
    return keywords


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    """Pick those of the named arguments that have a value, so that `Memory` applies its defaults to the rest."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _budget(args: Namespace) -> Budget:
    limits = {name: getattr(args, f"max_{name}") for name in LIMITS}
    return Budget(preset=args.budget, **limits)


def _add(memory: Memory, args: Namespace) -> BaseModel:
    given = _given(args, "module", "exclude", "local_only", "keep_secrets", "encoding", "questions")
    return memory.add(args.paths, **given, **options(args))


def _ask(memory: Memory, args: Namespace) -> BaseModel:
    if args.batch:
        return memory.batch(read_batch(args.batch), **options(args))
    return memory.ask(args.question, **options(args))


def _find(memory: Memory, args: Namespace) -> BaseModel:
    given = _given(args, "regex", "whole", "start", "limit", "scope")
    return memory.find(" ".join(args.pattern), **given, **options(args))


def _sweep(memory: Memory, args: Namespace) -> BaseModel:
    given = _given(args, "columns", "per_document", "stop_early", "scope")
    return memory.sweep(args.question, **given, **options(args))


def _remember(memory: Memory, args: Namespace) -> BaseModel:
    return memory.remember(args.text, **_given(args, "at", "id", "module", "frame", "speaker", "replaces"))


def _facts(memory: Memory, args: Namespace) -> BaseModel:
    if not (args.correct or args.drop is not None):
        return memory.facts(history=args.with_ended, **options(args))
    if options(args):
        raise UsageError("A fact's id says where it is; leave out the flags for a scope.")
    return memory.correct_fact(*args.correct) if args.correct else memory.drop_fact(args.drop)


def _evaluate(memory: Memory, args: Namespace) -> BaseModel:
    from traversal.evaluation import evaluate
    from traversal.evaluation.sets import read_set

    path = absolute(args.path)
    documents = absolute(args.documents) if args.documents else None
    question_set = read_set(path, documents)
    return evaluate(memory, question_set, options(args), args.sample, args.answers, args.fresh)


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
            return memory.set_policy(args.name, **_given(args, "local_only", "keep_secrets", *Policy.model_fields))
    return reports.Modules(modules=memory.modules())


def _trace(memory: Memory, args: Namespace) -> BaseModel:
    if args.list or args.search is not None:
        if args.run:
            raise UsageError("A list shows many runs; leave out the run's id.")
        return display.Runs(runs=memory.runs(args.search or "", **_given(args, "limit")))
    if args.step and args.json:
        raise UsageError("--step is for a terminal; leave out --json.")
    if args.limit is not None:
        raise UsageError("--limit is for a list of runs; give --list or --search too.")
    if args.delete or args.delete_all:
        return memory.delete_runs([*filter(None, [args.run]), *(args.delete or ())], all=args.delete_all)
    if args.why:
        return memory.why(args.why, args.run)
    trace = memory.trace(args.run)
    if args.export:
        from traversal.cli.steps import export

        export(trace, absolute(args.export))
        return Done(message=f"Wrote run {trace.run} to {args.export}.")
    return trace


def read_text(name: str) -> str:
    """Return the decoded text of a file, or of stdin if the name is `-`."""
    try:
        content = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
        return Source(name, content).text()
    except (OSError, Unreadable) as error:
        raise UsageError(f"Cannot read {name} ({getattr(error, 'strerror', error)}); check the path.") from error


def read_batch(name: str) -> list[str]:
    """Read the questions of a batch file. Each has a line, as plain text or as JSON with a `question` field."""
    questions = []
    for number, raw_line in enumerate(read_text(name).split("\n"), 1):
        line = raw_line.strip()
        if line.startswith("{"):
            try:
                questions.append(json.loads(line)["question"])
            except (ValueError, KeyError):
                raise UsageError(f"{name}:{number} is not JSON with a `question` field; correct it.") from None
        elif line:
            questions.append(line)
    return questions
