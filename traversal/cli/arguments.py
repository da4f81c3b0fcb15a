"""The parser for the commands and their flags. `--help` loads it, so it must import no heavy library."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

from traversal.cli import flags
from traversal.errors import UsageError

_FILE_METAVARS = ("PATH", "PATH_OR_ID", "FILE", "DIR", "ID")
_SPLIT_CHOICES = ("subfolder", "topic", "period")
GROUPS = {
    "every day": ("ask", "search", "find", "query", "sweep", "add", "status"),
    "documents": ("outline", "read", "show", "documents", "sync", "remove"),
    "an agent's memory": ("remember", "context", "facts", "forget", "sleep", "identity", "scratch"),
    "your own agent": ("mcp", "skill"),
    "runs, and what they teach": ("trace", "resume", "eval", "wrong", "alias", "link", "unlink"),
    "the store": ("modules", "compress", "rollback", "interference", "reindex", "export", "import", "completion"),
}
"""The commands, as `--help` and docs/reference.md list them."""

_Subparsers: TypeAlias = "argparse._SubParsersAction[_Parser]"


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `UsageError` instead of exiting, and lets shells complete file names."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        """Add an argument, and if it names a file, mark it for shtab's completion scripts."""
        action = super().add_argument(*names, **options)
        if options.get("metavar") in _FILE_METAVARS:
            action.complete = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}  # type: ignore[attr-defined]
        return action

    def error(self, message: str) -> NoReturn:
        """Raise argparse's complaint as a one-line `UsageError`."""
        raise UsageError(f"{message[:1].upper()}{message[1:]}; see `{self.prog} --help`.")


class _WithoutCommands(argparse.RawDescriptionHelpFormatter):
    """Leaves out argparse's own list of the commands, which completion scripts are still made from."""

    def add_argument(self, action: argparse.Action) -> None:
        if not isinstance(action, argparse._SubParsersAction):
            super().add_argument(action)


class _PrintVersion(argparse.Action):
    """Prints the version. Unlike argparse's own action, it looks the version up only when the flag is given."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"traversal {version('traversal-engine')}")
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. The words of an unquoted question are joined, even if flags stand between them."""
    root = parser()
    args, rest = root.parse_known_args(argv)
    if rest and ("question" not in args or any(word.startswith("-") for word in rest)):
        root.error(f"unrecognized arguments: {' '.join(rest)}")
    if "question" in args:
        args.question = " ".join(args.question + rest) if args.question + rest else None
    return args


def parser() -> argparse.ArgumentParser:
    """Build the parser for `traversal`."""
    root = _Parser(
        prog="traversal",
        description="Answers questions over your documents, with checked quotes and one hard budget.",
        usage="traversal COMMAND [options]",
    )
    root.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    flags.add_global(root, default=None)
    commands = root.add_subparsers(
        dest="command", metavar="COMMAND", required=True, parser_class=_Parser, prog="traversal"
    )
    _define_add(commands)
    _define_ask_and_search(commands)
    _define_sweep(commands)
    _define_browsing(commands)
    _define_agent_memory(commands)
    _define_eval(commands)
    _define_consolidation(commands)
    _define_modules(commands)
    _define_mcp(commands)
    _define_feedback(commands)
    _define_inspection(commands)
    _define_resume(commands)
    _define_store_upkeep(commands)
    _define_completion(commands)
    root.description = f"{root.description}\n\n{_listing(commands)}"
    root.formatter_class = _WithoutCommands
    root.epilog = 'example:\n  traversal ask "Who taught the founder of the guild?" --in ~/notes'
    return root


def _listing(commands: _Subparsers) -> str:
    """List the commands by group, which argparse cannot."""
    groups = []
    for title, names in GROUPS.items():
        lines = [f"  {name:<14}{commands.choices[name].description}" for name in names]
        groups.append("\n".join([f"{title}:", *lines]))
    return "\n\n".join(groups)


def _command(commands: _Subparsers, name: str, purpose: str, example: str = "") -> _Parser:
    """Add a command that takes the global flags. `example` is what follows its name in its help's example."""
    epilog = f"example:\n  traversal {name} {example}".rstrip()
    command = commands.add_parser(name, help=purpose, description=purpose, epilog=epilog)
    flags.add_global(command, default=argparse.SUPPRESS)
    return command


def _define_add(commands: _Subparsers) -> None:
    add = _command(commands, "add", "read folders and files into the store", "~/notes --exclude templates/")
    add.add_argument("paths", metavar="PATH", nargs="+", help="a folder or a file")
    add.add_argument("--module", metavar="NAME", help="where it goes (default: the folder's name)")
    add.add_argument("--exclude", metavar="PATTERN", action="append", help="as in .gitignore; repeatable; remembered")
    add.add_argument(
        "--local-only", action=argparse.BooleanOptionalAction, help="never send its text to a hosted model"
    )
    _add_keep_secrets(add)
    add.add_argument(
        "--multilingual", action="store_true", default=None, help="for a new store with text that is not English"
    )
    add.add_argument("--embedder", metavar="NAME", help="for a new store; see docs/models.md")
    add.add_argument("--frame", metavar="NAME", help="the world in which it is true, such as a novel's")
    add.add_argument("--encoding", metavar="NAME", help="of its text that is not Unicode, such as cp1250; remembered")
    add.add_argument("--questions", action="store_true", help="have a chat model write question seeds")
    flags.add_model_and_budget(add)


def _define_ask_and_search(commands: _Subparsers) -> None:
    ask = _command(commands, "ask", "answer a question, with quotes", '"Where was the founder born?" --in ~/notes')
    ask.add_argument("question", metavar="QUESTION", nargs="*", help="without one: from stdin, or a session")
    ask.add_argument("--batch", metavar="FILE", help="a question a line; --max-… limits are then totals")
    ask.add_argument("--no-learn", dest="learn", action="store_false", help="leave the graph untouched")
    ask.add_argument("--remember", action="store_true", help="keep the question as a derived episode")
    flags.add_scope(ask)
    flags.add_model_and_budget(ask, navigates=True)

    search = _command(commands, "search", "list the passages that a question needs", '"founder birthplace" -k 10')
    search.add_argument("question", metavar="QUESTION", nargs="*", help="without one: from stdin")
    search.add_argument("-k", metavar="N", type=int, default=5, help="how many (default 5)")
    search.add_argument("--flat", action="store_true", help="vectors and keywords, reranked, with no walk")
    flags.add_places(search)
    flags.add_links(search)
    flags.add_scope(search)
    flags.add_model_and_budget(search, navigates=True)


def _define_sweep(commands: _Subparsers) -> None:
    example = '"Which valves leaked?" --column valve --column "day=when it leaked" --model M'
    sweep = _command(commands, "sweep", "have a model read everything, and fill a table", example)
    sweep.add_argument("question", metavar="QUESTION", nargs="+", help="what makes a row")
    sweep.add_argument("--column", dest="columns", metavar="NAME[=DESCRIPTION]", action="append", help="repeatable")
    sweep.add_argument(
        "--per-document", action=argparse.BooleanOptionalAction, help="a row is a whole document (default: as asked)"
    )
    sweep.add_argument("--stop-early", action="store_true", help="stop when finds have dried up")
    sweep.add_argument("--output", metavar="FILE", help="write it, with its sources, to a new .csv or .xlsx file")
    sweep.add_argument("--no-learn", dest="learn", action="store_false", help="keep nothing of what is read")
    flags.add_places(sweep)
    flags.add_scope(sweep)
    flags.add_model_and_budget(sweep, navigates=True)


def _define_browsing(commands: _Subparsers) -> None:
    find = _command(commands, "find", "list every line with these exact words", "E-0417 --in ~/notes")
    find.add_argument("pattern", metavar="PATTERN", nargs="+", help="whole words, in any case")
    find.add_argument("--regex", action="store_true", help="it is a regular expression")
    find.add_argument("--whole", action="store_true", help="show each line's whole bullet or paragraph")
    find.add_argument("--start", metavar="N", type=int, default=1, help="the first line to show")
    find.add_argument("--limit", metavar="N", type=int, help="matches to quote (default 1000); 0 only counts")
    flags.add_places(find)
    flags.add_links(find)
    flags.add_scope(find)

    outline = _command(commands, "outline", "list folders, documents or headings, with sizes", "guide/setup.md")
    outline.add_argument("path", metavar="PATH", nargs="?", help="a folder, a document, or `document > heading`")
    outline.add_argument("--limit", metavar="N", type=int, help="entries to show (default 200)")
    flags.add_scope(outline)

    read = _command(commands, "read", "print a document, a section or some lines", '"guide/setup.md > Ports"')
    read.add_argument("place", metavar="PLACE", help="a document, `document > heading`, document:10-40 or p12-p20")
    read.add_argument("--limit", metavar="N", type=int, help="passages to show (default 1000)")
    flags.add_links(read)
    flags.add_scope(read)

    example = "\"SELECT document, count(*) FROM lines WHERE text LIKE '%leak%' GROUP BY 1\""
    query = _command(commands, "query", "count, group and sum with SQL", example)
    query.add_argument("sql", metavar="SQL", help="one SQLite SELECT; see docs/query.md")
    query.add_argument("--output", metavar="FILE", help="write the rows to a new .csv or .xlsx file, or as CSV to `-`")
    query.add_argument("--sources", action="store_true", help="also list the lines behind the result")
    query.add_argument("--limit", metavar="N", type=int, help="rows to return (default 100000)")
    flags.add_places(query)
    flags.add_links(query)
    flags.add_scope(query)


def _define_agent_memory(commands: _Subparsers) -> None:
    """Define the commands with which an agent uses the store as its memory."""
    remember = _command(
        commands,
        "remember",
        "store an episode: something that happened or was said",
        '"Moved to Oslo." --at 2024-03-02',
    )
    remember.add_argument("text", metavar="TEXT", help="what to remember; `-` reads stdin")
    remember.add_argument("--at", metavar="DATE", help="when it happened or was said (default: now)")
    remember.add_argument("--id", metavar="ID", help="a name for it; the same one again overwrites")
    remember.add_argument("--module", metavar="NAME", help="where it goes (default: episodes)")
    remember.add_argument("--frame", metavar="NAME", help="the world in which it is true")
    remember.add_argument("--speaker", metavar="NAME", default="", help="who said it, if not the user")
    remember.add_argument("--replaces", metavar="ID", help="the memory that this corrects")

    context = _command(commands, "context", "print an agent's working memory", '"Where do I live?" --tokens 1500')
    context.add_argument("question", metavar="QUESTION", nargs="*", help="or the request that the agent must serve")
    context.add_argument(
        "--tokens", metavar="N", type=int, default=2000, help="the most that it may take (default 2000)"
    )
    flags.add_scope(context)

    facts = _command(commands, "facts", "list the standing facts, or correct one", '--correct a12 "I live in Graz."')
    mode = facts.add_mutually_exclusive_group()
    mode.add_argument("--history", dest="with_ended", action="store_true", help="also list those that have ended")
    mode.add_argument("--correct", nargs=2, metavar=("FACT", "TEXT"), help="end it, and remember what holds now")
    mode.add_argument("--drop", metavar="FACT", help="it never was a fact")
    flags.add_scope(facts)

    forget = _command(commands, "forget", "erase what is remembered on a topic", '"the job at Norvik"')
    forget.add_argument("text", metavar="TEXT", nargs="+", help="a name or a few words")
    forget.add_argument("--yes", action="store_true", help="erase without asking")
    forget.add_argument("--module", metavar="NAME", help="look only at the episodes of this one")

    identity = _command(commands, "identity", "print or set the standing instructions", '"Answer in metric units."')
    identity.add_argument("text", metavar="TEXT", nargs="?", help="the new identity; an empty one clears it")

    scratch = _command(commands, "scratch", "print or add to the scratchpad", '"The v1 API is gone" --failed')
    scratch.add_argument("text", metavar="TEXT", nargs="?", help="a note to add")
    scratch.add_argument("--failed", action="store_true", help="it records a failure, and is never dropped")
    scratch.add_argument("--clear", action="store_true", help="empty it first")


def _define_eval(commands: _Subparsers) -> None:
    evaluate = _command(commands, "eval", "measure recall and answers on a set of questions", "my-set/ --sample 50")
    evaluate.add_argument("path", metavar="PATH", help="questions.jsonl or its folder; see docs/benchmarks.md")
    evaluate.add_argument("--in", dest="documents", metavar="PATH", help="the documents, if they are not beside it")
    evaluate.add_argument("--sample", metavar="N", type=int, help="so many questions, the same each time")
    evaluate.add_argument("--no-answers", dest="answers", action="store_false", help="measure recall only")
    evaluate.add_argument("--fresh", action="store_true", help="reuse no run of an earlier evaluation")
    flags.add_model_and_budget(evaluate, navigates=True)


def _define_consolidation(commands: _Subparsers) -> None:
    """Define the commands that summarise, forget and compress, and those that measure or undo a compression."""
    sleep = _command(commands, "sleep", "write facts and summaries, and forget what has faded", "--dry-run")
    sleep.add_argument("--now", metavar="DATE", help="as if it were then")
    sleep.add_argument("--dry-run", action="store_true", help="show what would go, and change nothing")
    flags.add_model_and_budget(sleep)

    compress = _command(commands, "compress", "shrink what a module offers to retrieval", "diary --to 0.5 --dry-run")
    compress.add_argument("module", metavar="MODULE", help="its name")
    compress.add_argument("--to", metavar="FRACTION", type=float, required=True, help="of its searchable words")
    compress.add_argument("--dry-run", action="store_true", help="report, and change nothing")
    flags.add_probes(compress)
    flags.add_model_and_budget(compress)

    rollback = _command(commands, "rollback", "restore a module's earlier version", "diary")
    rollback.add_argument("module", metavar="MODULE", help="its name")
    rollback.add_argument("--to", metavar="N", type=int, help="this version; 0 is the whole module")

    interference = _command(
        commands, "interference", "measure what differs between two versions of a module", "diary --before 0"
    )
    interference.add_argument("module", metavar="MODULE", help="its name")
    interference.add_argument("--before", metavar="N", type=int, help="default: the one before the current")
    interference.add_argument("--after", metavar="N", type=int, help="default: the current")
    flags.add_probes(interference)


def _define_modules(commands: _Subparsers) -> None:
    modules = _command(commands, "modules", "list modules, or change one", "split vault --by subfolder")
    actions = modules.add_subparsers(dest="act", metavar="ACTION", parser_class=_Parser)
    _module_action(actions, "list", "list them, which is the default", takes_module=False)
    _module_action(actions, "create", "make an empty module")

    rename = _module_action(actions, "rename", "give it and its parts another name")
    rename.add_argument("new", metavar="NEW", help="its new name")

    _module_action(actions, "drop", "erase it and all that belongs to it")

    split = _module_action(actions, "split", "move its documents into parts")
    split.add_argument("--by", choices=_SPLIT_CHOICES, default="subfolder", help="default: subfolder")

    policy = _module_action(actions, "set", "change its policy; see docs/modules.md")
    policy.add_argument("--mode", choices=("retain", "merge", "forget"), help="what `sleep` may do past --words")
    policy.add_argument("--words", metavar="N", type=int, help="size budget in searchable words; 0 for none")
    policy.add_argument("--every", metavar="DAYS", type=float, help="how often `sleep` tends it")
    policy.add_argument("--max-regression", metavar="X", type=float, help="a compression past it is refused")
    policy.add_argument("--split-at", metavar="N", type=int, help="passages past which `sleep` splits it; 0 for never")
    policy.add_argument("--split-by", choices=_SPLIT_CHOICES, help="how `sleep` splits it")
    policy.add_argument("--local-only", action=argparse.BooleanOptionalAction, help="keep it from hosted models")
    _add_keep_secrets(policy)


def _add_keep_secrets(command: _Parser) -> None:
    purpose = "leave passwords and keys unmasked, in a local-only module"
    command.add_argument("--keep-secrets", action=argparse.BooleanOptionalAction, help=purpose)


def _module_action(actions: _Subparsers, name: str, purpose: str, takes_module: bool = True) -> _Parser:
    """Add an action of `traversal modules`, such as `rename`."""
    action = actions.add_parser(name, help=purpose, description=purpose)
    flags.add_global(action, default=argparse.SUPPRESS)
    if takes_module:
        action.add_argument("name", metavar="MODULE", help="its name")
    return action


def _define_mcp(commands: _Subparsers) -> None:
    mcp = _command(commands, "mcp", "serve the store to an MCP client, over stdio", "--read-only --module notes")
    mcp.add_argument("--read-only", action="store_true", help="offer no `remember`, and learn nothing")
    mcp.add_argument("--module", dest="only", metavar="NAME", action="append", help="reach no other; repeatable")
    mcp.add_argument("--shared", metavar="NAME", action="append", help="also read this one; repeatable")
    flags.add_model_and_budget(mcp, navigates=True)

    skill = _command(commands, "skill", "print a SKILL.md for an agent with a shell", "--install ~/.claude/skills")
    skill.add_argument("--install", metavar="DIR", help="write it to DIR/traversal/SKILL.md")


def _define_feedback(commands: _Subparsers) -> None:
    """Define the commands with which a user corrects names, links and answers."""
    alias = _command(commands, "alias", "give a document another name", 'people/Ada.md "the Countess"')
    alias.add_argument("id", metavar="ID", help="the document's path, title or id")
    alias.add_argument("name", metavar="NAME", help="what else it is called")
    alias.add_argument("--remove", action="store_true", help="take the name back")

    link = _command(commands, "link", "link two documents", "a.md b.md")
    link.add_argument("ids", metavar="ID", nargs=2, help="a document's path, title or id")

    unlink = _command(commands, "unlink", "keep walks from stepping between two documents", "a.md b.md")
    unlink.add_argument("ids", metavar="ID", nargs=2, help="a document's path, title or id")

    wrong = _command(commands, "wrong", "mark a run wrong, and take back what it taught", "3f9a")
    wrong.add_argument("run", metavar="RUN", nargs="?", help="default: the latest")


def _define_inspection(commands: _Subparsers) -> None:
    """Define the commands that show a stored passage or a saved run."""
    show = _command(commands, "show", "print a passage or document, with its links", "p12")
    show.add_argument("id", metavar="ID", help="a passage (p12), derived memory (a3), or a document's path or title")

    trace = _command(commands, "trace", "list runs, and show or explore one", "3f9a --why notes/plan.md")
    mode = trace.add_mutually_exclusive_group()
    mode.add_argument("--list", action="store_true", help="only list runs")
    mode.add_argument("--search", metavar="TEXT", help="list those with these words in the question or answer")
    mode.add_argument("--step", action="store_true", help="step through it by key; open passages and prompts")
    mode.add_argument("--why", metavar="PATH", help="say what became of this document")
    mode.add_argument("--export", metavar="FILE", help="write it as .html or .jsonl")
    mode.add_argument("--delete", metavar="RUN", nargs="+", help="delete these runs, with their questions")
    mode.add_argument("--delete-all", action="store_true", help="delete every run")
    trace.add_argument("--limit", metavar="N", type=int, help="runs to list (default 20)")
    trace.add_argument("run", metavar="RUN", nargs="?", help="default: the latest")


def _define_resume(commands: _Subparsers) -> None:
    resume = _command(commands, "resume", "finish a run that was interrupted or ran out", "3f9a --max-steps 100")
    resume.add_argument("run", metavar="RUN", help="its id, or the start of that")
    resume.add_argument("--output", metavar="FILE", help="write a sweep's table to a new .csv or .xlsx file")
    flags.add_budget(resume)


def _define_store_upkeep(commands: _Subparsers) -> None:
    """Define the commands that report on the store, keep it current and back it up."""
    _command(commands, "status", "show what the store holds")
    documents = _command(commands, "documents", "list the documents", "--module notes")
    documents.add_argument("--module", metavar="NAME", help="only this one's")
    _command(commands, "sync", "pick up changes in everything added")

    remove = _command(commands, "remove", "erase folders, files or records from the store", "~/notes/secret.md")
    remove.add_argument("targets", metavar="PATH_OR_ID", nargs="*", help="a folder, a file, or a document's id")
    remove.add_argument("--module", metavar="NAME", help="look only here; with nothing else named, empty it")

    reindex = _command(commands, "reindex", "rebuild the vector index, or switch embedder", "--embedder NAME")
    reindex.add_argument("--embedder", metavar="NAME", help="embed everything again with this one")
    reindex.add_argument(
        "--multilingual", action=argparse.BooleanOptionalAction, help="switch to the models for many languages, or back"
    )

    export = _command(commands, "export", "write the whole store, or one tenant, as JSONL", "backup.jsonl")
    export.add_argument("--module", dest="only", metavar="NAME", action="append", help="the tenant's own; repeatable")
    export.add_argument("--shared", metavar="NAME", action="append", help="one that it also reads, which stays behind")
    export.add_argument("path", metavar="FILE", help="a file that does not exist yet")

    import_ = _command(commands, "import", "fill an empty store from an export", "backup.jsonl --store new")
    import_.add_argument("path", metavar="FILE", help="one that `export` wrote")


def _define_completion(commands: _Subparsers) -> None:
    completion = _command(commands, "completion", "print a shell's completion script", "bash >> ~/.bash_completion")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"), help="the shell")
