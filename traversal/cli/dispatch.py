"""Opens the store, runs a command or an interactive session under the live view, and prints what it returns."""

import contextlib
import functools
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any, cast

from pydantic import BaseModel
from rich.console import Console
from rich.prompt import Confirm

from traversal import results
from traversal.cli import answers, browsing, commands, display, figures, reports, saving, skill, steps, sweeps
from traversal.cli.text import new_console, safe_text
from traversal.cli.tree import LiveView
from traversal.errors import TraversalError, UsageError
from traversal.evaluation.report import Evaluation
from traversal.ingest import Report
from traversal.memory import Memory
from traversal.results import Answer
from traversal.retrieval import pages
from traversal.runner.options import ScopeOptions
from traversal.text.questions import standalone

_RECENT_RUNS = 8
_QUESTIONS_RECALLED = 200
_PAGED = ("search", "find", "outline", "read", "query")
_FOR_HOSTED_READERS = (*_PAGED, "sweep", "ask", "show", "context", "facts")

_PRINTERS: dict[type, Callable[[Console, Any], None]] = {
    results.Answer: display.result,
    results.Retrieval: display.result,
    results.Batch: display.batch,
    results.Context: reports.context,
    results.Done: reports.done,
    results.Facts: reports.facts,
    results.Forgotten: reports.outcome,
    results.Fate: display.fate,
    results.Interference: figures.interference,
    results.Matches: browsing.matches,
    results.Reading: browsing.reading,
    results.QueryResult: browsing.table,
    results.Outline: browsing.outline,
    results.Remembered: reports.remembered,
    results.Scratchpad: reports.scratchpad,
    results.Shown: reports.shown,
    results.Slept: reports.slept,
    results.StoreStatus: reports.status,
    results.Trace: display.trace,
    reports.Documents: reports.documents,
    reports.Modules: reports.modules,
    display.Runs: display.runs,
    Evaluation: figures.evaluation,
    Report: reports.sync_report,
}

_MESSAGES_KEPT = 6
_MORE_SOURCES = 3
_CHARACTERS_KEPT = 900
_HELP = """Type a question. A follow-up may say he, she or it.
  more   shows the next sources for the last question
  new    starts a new subject
  help   shows this
  exit   ends the session, as do quit and Ctrl-D
Up and Ctrl-R recall earlier questions. Ctrl-C stops one."""


def run(args: Namespace) -> None:
    """Open the store and run the parsed command on it: once, as an interactive session, or as an MCP server."""
    if args.command == "skill":
        done = skill.install(args.install, args.store) if args.install else results.Done(message=skill.text(args.store))
        print(json.dumps(done.model_dump()) if args.json else done.message)
        return
    if args.hosted and (args.command not in _FOR_HOSTED_READERS or getattr(args, "within", None)):
        raise UsageError(f"--hosted is for {', '.join(_FOR_HOSTED_READERS)}, with --scope in place of --in.")
    if _is_batch(args) and args.question:
        raise UsageError("There is both a question and --batch; give one.")
    if output := getattr(args, "output", None):
        saving.check(output, args.json)
    _fill_from_stdin(args)
    # `reindex` has these flags too, but it must open the store with the models that are being replaced.
    models = {"embedder": args.embedder, "multilingual": args.multilingual} if args.command == "add" else {}
    modules = getattr(args, "only", None)
    if args.command == "export" and modules:
        # Opening a Memory on a module makes it, and a slip of the pen must not export an empty one.
        with Memory(args.store, chroma_url=args.chroma_url) as whole:
            for name in modules:
                whole._services.module_named(name)
    shared = getattr(args, "shared", None)
    with Memory(args.store, modules=modules, read_only=shared, chroma_url=args.chroma_url, **models) as memory:
        memory._services.store.sources.hides_local_only = bool(args.hosted)
        if args.command == "mcp":
            from traversal.integrations.mcp import server

            server(memory, commands.options(args), args.read_only, bool(args.json)).run()
        elif args.command == "ask" and not _is_batch(args) and args.question is None:
            _CommandRunner(memory, args).run_session()
        else:
            is_one_question = args.command in ("ask", "search", "context") and not _is_batch(args)
            memory._services.store.vectors.is_for_one_question = is_one_question
            _CommandRunner(memory, args).run()


def _is_batch(args: Namespace) -> bool:
    return bool(getattr(args, "batch", None))


def _fill_from_stdin(args: Namespace) -> None:
    """Read the question or episode from stdin if it is given as `-`, or if a question is piped in."""
    if args.command in ("ask", "search") and not _is_batch(args):
        is_piped = args.question is None and not sys.stdin.isatty()
        if is_piped or args.question == "-":
            args.question = commands.read_text("-")
    if args.command == "remember" and args.text == "-":
        args.text = commands.read_text("-")


class _CommandRunner:
    """Runs a command on an open store. Its result goes to stdout, and its progress and warnings to stderr."""

    def __init__(self, memory: Memory, args: Namespace) -> None:
        self._memory = memory
        self._args = args
        self._out = new_console(sys.stdout)
        self._err = new_console(sys.stderr)

    def run(self) -> BaseModel:
        """Run the command once, print its result, and return that result."""
        is_single_run = self._args.command in ("ask", "search", "sweep", "resume") and not _is_batch(self._args)
        view = LiveView(self._err, follows_run=is_single_run)
        self._memory._services.watcher = view
        if self._args.command == "forget":
            self._args.confirm = functools.partial(self._confirm_forgetting, view)
        # A pipe gets the page that a model would, unless a limit of the user's own asks for a full listing.
        args = self._args
        is_paged = args.command in _PAGED and not (self._out.is_terminal or args.json or getattr(args, "output", None))
        is_paged = is_paged and getattr(args, "limit", None) is None
        try:
            with view:
                result = commands.call(self._memory, self._args)
        except KeyboardInterrupt:
            if view.partial_result is None or not is_single_run:
                raise
            self._print_interrupted(view.partial_result)
            # The argument tells `main` not to print a message of its own.
            raise KeyboardInterrupt("reported") from None
        if output := getattr(self._args, "output", None):
            view.notice(saving.save(self._table_of(result), output))
        if self._args.json:
            print(json.dumps(result.model_dump(mode="json"), indent=2))
        elif is_paged and isinstance(result, pages.Paged):
            text = pages.text(result, getattr(args, "start", 1), getattr(args, "links", False), with_warnings=False)
            print(safe_text(text.replace("More follow: give start=", "More follow: add --start ")).plain)
            result.warnings = pages.warnings(result)
        elif not output:
            self._print_result(result, view)
        elif isinstance(result, Answer):
            answers.print_status(self._err, result)
            display.cost(self._err, result)
        if isinstance(result, results.QueryResult) and self._args.sources and not self._args.json:
            browsing.sources(self._err if output else self._out, result.derivation)
        for warning in getattr(result, "warnings", ()):
            view.notice(warning)
        return result

    def _table_of(self, result: BaseModel) -> results.Table:
        if isinstance(result, Answer) and result.table:
            return sweeps.with_sources(result, result.table)
        if isinstance(result, results.Table):
            return result
        raise UsageError("That run is no sweep, and has no table to write; leave out --output.")

    def _confirm_forgetting(self, view: LiveView, found: results.Forgotten) -> bool:
        """Show what would be erased, and ask if there is someone to answer."""
        view.stop()
        if not self._args.json:
            reports.found(self._out, found)
        if self._args.yes or self._args.json or not sys.stdin.isatty():
            return bool(self._args.yes)
        return Confirm.ask("Erase all of this?", console=self._err, default=False)

    def run_session(self) -> None:
        """Run `ask` for each question that the user types, with the same flags every time."""

        shown: set[str] = set()

        def ask(question: str, history: list[dict[str, str]]) -> results.Answer:
            self._args.question, self._args.history = question, history
            answer = cast(results.Answer, self.run())
            shown.clear()
            shown.update(citation.passage for citation in answer.citations)
            return answer

        def more() -> None:
            if not self._args.question:
                raise UsageError("Nothing has been asked yet; type a question first.")
            given = commands.options(self._args)
            scope: Any = {name: given[name] for name in given.keys() & ScopeOptions.__annotations__.keys()}
            question = standalone(self._args.question, self._args.history)
            found = self._memory.retrieve(question, k=len(shown) + _MORE_SOURCES, **scope)
            found.hits = [hit for hit in found.hits if hit.passage not in shown][:_MORE_SOURCES]
            shown.update(hit.passage for hit in found.hits)
            display.result(self._out, found)

        earlier = dict.fromkeys(run.question for run in self._memory.runs(limit=_QUESTIONS_RECALLED))
        run_session(self._err, ask, more, list(reversed(earlier)))

    def _print_result(self, result: BaseModel, view: LiveView) -> None:
        if isinstance(result, results.Trace):
            if self._args.step and result.events:
                from traversal.cli.explorer import explore

                explore(self._out, list(steps.steps(result)))
                return
            if not self._args.run:
                self._print_recent_runs()
        if isinstance(result, results.Answer) and view.events and not result.table:
            # The live view has erased itself, so the finished tree is drawn again to stay on the screen.
            display.agents(self._err, self._memory.trace(result.run).events)
        _PRINTERS[type(result)](self._out, result)
        if isinstance(result, results.Retrieval):
            display.cost(self._err, result)

    def _print_recent_runs(self) -> None:
        """List the latest runs, unless the one about to be shown is the only one."""
        recent = self._memory.runs(limit=_RECENT_RUNS)
        if len(recent) > 1:
            display.runs(self._out, display.Runs(runs=recent))
            self._out.print()

    def _print_interrupted(self, partial_result: results.Retrieval) -> None:
        """Print what an interrupted run had found, and how to resume it."""
        message = f"Interrupted. To go on: traversal resume {partial_result.run}"
        if self._args.json:
            print(json.dumps({"error": message} | partial_result.model_dump(mode="json"), indent=2))
        else:
            display.result(self._out, partial_result)
        self._err.print(message, style="yellow")


def run_session(
    err: Console, ask: Callable[[str, list[dict[str, str]]], Answer], more: Callable[[], None], earlier: Sequence[str]
) -> None:
    """Prompt for questions and pass each to `ask` with the latest exchanges. An error or Ctrl-C ends only one.

    `earlier` are the questions of the store's runs, the oldest first. No file of our own keeps them, so a run that
    is deleted takes its question along.
    """
    with contextlib.suppress(ImportError):
        # Importing it gives `input` its editing keys.
        import readline

        for question in earlier:
            readline.add_history(question)
    err.print("Ask away. Type help for help, and exit to leave.", style="dim")
    history: list[dict[str, str]] = []
    while True:
        try:
            question = input("? ").strip()
            command = question.lower().strip("/:()!.")
            if command in ("exit", "quit", "q"):
                return
            if command in ("help", "?"):
                err.print(_HELP)
            elif command == "more":
                more()
            elif command == "new":
                history.clear()
            elif question:
                result = ask(question, history[-_MESSAGES_KEPT:])
                for role, text in ("user", question), ("assistant", result.answer or ""):
                    history.append({"role": role, "content": text[:_CHARACTERS_KEPT]})
        except EOFError:
            err.print()
            return
        except KeyboardInterrupt:
            err.print()
        except TraversalError as error:
            err.print(safe_text(f"traversal: {error}", "red"))
