"""Opens the store, runs a command under the live view, and prints what it returns."""

import json
import sys
from argparse import Namespace
from typing import Any, cast

from pydantic import BaseModel

from traversal import results
from traversal.cli import commands, display, figures, questions, reports, steps
from traversal.cli.live import Screen
from traversal.cli.text import console
from traversal.errors import UsageError
from traversal.evaluation.report import Evaluation
from traversal.ingest.report import Report
from traversal.memory import Memory

_DISPLAYS: dict[type, Any] = {
    results.Answer: display.result,
    results.Retrieval: display.result,
    results.Batch: display.batch,
    results.Context: reports.context,
    results.Done: reports.done,
    results.Fate: display.fate,
    results.Interference: figures.interference,
    results.Remembered: reports.remembered,
    results.Scratchpad: reports.scratchpad,
    results.Shown: reports.shown,
    results.Slept: reports.slept,
    results.StoreStatus: reports.status,
    results.Trace: display.trace,
    reports.Modules: reports.modules,
    display.Runs: display.runs,
    Evaluation: figures.evaluation,
    Report: reports.report,
}


class _Command:
    def __init__(self, memory: Memory, args: Namespace) -> None:
        self._memory, self._args = memory, args
        self._out, self._err = console(sys.stdout), console(sys.stderr)

    def run(self) -> BaseModel:
        memory, args, screen = self._memory, self._args, Screen(self._err)
        screen.follows_runs = args.command in ("ask", "search", "resume") and not getattr(args, "batch", None)
        memory._services.watcher = screen
        try:
            with screen:
                result = commands.call(memory, args)
        except KeyboardInterrupt:
            if not screen.known or not screen.follows_runs:
                raise
            self._interrupted(screen.known)
            raise KeyboardInterrupt("reported") from None
        if args.json:
            print(json.dumps(result.model_dump(mode="json"), indent=2))
        else:
            self._show(result, screen)
        for warning in getattr(result, "warnings", ()):
            screen.notice(warning)
        return result

    def _show(self, result: BaseModel, screen: Screen) -> None:
        args = self._args
        if isinstance(result, results.Trace) and args.step and result.events:
            from traversal.cli.explorer import explore

            return explore(self._out, list(steps.steps(result)))
        if isinstance(result, results.Trace) and not args.run and len(recent := self._memory.runs(limit=8)) > 1:
            display.runs(self._out, display.Runs(runs=recent))
            self._out.print()
        if isinstance(result, results.Answer) and screen.events:
            display.agents(self._err, self._memory.trace(result.run).events)
        _DISPLAYS[type(result)](self._out, result)
        if isinstance(result, results.Retrieval):
            display.cost(self._err, result)
        return None

    def _interrupted(self, known: results.Retrieval) -> None:
        message = f"Interrupted. To go on: traversal resume {known.run}"
        if self._args.json:
            print(json.dumps({"error": message} | known.model_dump(mode="json"), indent=2))
        else:
            display.result(self._out, known)
        self._err.print(message, style="yellow")

    def session(self) -> None:
        def ask(question: str) -> results.Answer:
            self._args.question = question
            return cast(results.Answer, self.run())

        questions.session(
            self._err, ask, (self._args.model or self._memory._services.settings.model or "local") != "local"
        )


def run(args: Namespace) -> None:
    asks = args.command in ("ask", "search") and not getattr(args, "batch", None)
    if getattr(args, "batch", None) and args.question:
        raise UsageError("There is both a question and --batch; give one.")
    if asks and (args.question == "-" or (args.question is None and not sys.stdin.isatty())):
        args.question = questions.read("-")
    if args.command == "remember" and args.text == "-":
        args.text = questions.read("-")
    embedder = args.embedder if args.command == "add" else None
    with Memory(
        args.store, modules=getattr(args, "only", None), embedder=embedder, chroma_url=args.chroma_url
    ) as memory:
        if args.command == "mcp":
            from traversal.integrations.mcp import server

            server(memory, commands.options(args), args.read_only).run()
        elif args.command == "ask" and asks and args.question is None:
            _Command(memory, args).session()
        else:
            _Command(memory, args).run()
