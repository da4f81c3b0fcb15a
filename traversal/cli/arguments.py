"""The commands and their flags."""

import argparse
from typing import Any, NoReturn

from traversal.errors import UsageError

LIMITS = {
    "steps": (int, "searches and loaded passages"),
    "calls": (int, "requests to a chat model"),
    "tokens": (int, "a chat model's input and output"),
    "usd": (float, "dollars"),
    "seconds": (float, "seconds, after downloads and sync"),
    "depth": (int, "levels of sub-agents"),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        action = super().add_argument(*names, **options)
        if options.get("metavar") in ("PATH", "PATH_OR_ID", "FILE", "DIR", "ID"):
            action.complete = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}  # type: ignore[attr-defined]
        return action

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:1].upper()}{message[1:]}; see `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"traversal {version('traversal-engine')}")
        parser.exit()


def price(text: str) -> tuple[float, float]:
    sent, received = text.split(",")
    return float(sent), float(received)


def _common(parser: argparse.ArgumentParser, default: object) -> None:
    parser.add_argument(
        "--store", metavar="DIR", default=default, help="default: $TRAVERSAL_STORE, else your data folder"
    )
    parser.add_argument("--json", action="store_true", default=default, help="print one JSON value")
    parser.add_argument("--chroma-url", metavar="URL", default=default, help="keep the vector index on this server")


def _scope(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scope")
    group.add_argument("--in", dest="within", metavar="PATH", help="add or sync this folder, and look only there")
    group.add_argument("--module", dest="modules", metavar="NAME", action="append", help="look only here; repeatable")
    group.add_argument("--frame", metavar="NAME", help="the world, place or point of view to answer in")
    group.add_argument("--as-of", metavar="DATE", help='only what held then; in a story, "chapter 3"')
    group.add_argument(
        "--no-sync", dest="sync", action="store_false", default=None, help="do not look for changed files first"
    )


def _model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", metavar="M", help="a litellm chat model, or `local` (the default)")
    group.add_argument("--sub-model", metavar="M", help="a cheaper one for sub-agents")
    group.add_argument("--api-base", metavar="URL", help="the address of its server")
    group.add_argument("--price", metavar="IN,OUT", type=price, help="dollars for a million tokens")


def _budget(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budget, for the whole tree of agents")
    group.add_argument("--budget", metavar="PRESET", help="quick, default or deep")
    for name, (kind, meaning) in LIMITS.items():
        group.add_argument(f"--max-{name}", metavar="N", type=kind, help=meaning)


def _modules(parser: argparse.ArgumentParser) -> None:
    acts = parser.add_subparsers(dest="act", metavar="ACTION", parser_class=_Parser)

    def act(name: str, purpose: str) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = acts.add_parser(name, help=purpose, description=purpose)
        _common(added, argparse.SUPPRESS)
        if name != "list":
            added.add_argument("name", metavar="MODULE")
        return added

    ways = ("subfolder", "topic", "period")
    act("list", "the default")
    act("create", "make an empty module")
    act("rename", "give it and its parts another name").add_argument("new", metavar="NEW")
    act("drop", "erase it and all that belongs to it")
    act("split", "move its documents into parts").add_argument("--by", choices=ways, default="subfolder")
    policy = act("set", "change its policy; see docs/modules.md")
    policy.add_argument("--mode", choices=("retain", "merge", "forget"), help="what `sleep` may do past --words")
    policy.add_argument("--words", metavar="N", type=int, help="size budget in searchable words; 0 for none")
    policy.add_argument("--every", metavar="DAYS", type=float, help="how often `sleep` tends it")
    policy.add_argument("--max-regression", metavar="X", type=float, help="a compression past it is refused")
    policy.add_argument("--split-at", metavar="N", type=int, help="passages past which `sleep` splits it; 0 for never")
    policy.add_argument("--split-by", choices=ways)
    policy.add_argument("--local-only", action=argparse.BooleanOptionalAction)


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="traversal",
        description="Answers multi-hop questions over your documents, with checked quotes and one hard budget.",
        epilog='example:\n  traversal ask "Who taught the founder of the guild?" --in ~/notes',
    )
    top.add_argument("--version", action=_Version, nargs=0, help="print the version")
    _common(top, None)
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True, parser_class=_Parser)

    def command(name: str, purpose: str, example: str) -> argparse.ArgumentParser:
        epilog = f"example:\n  traversal {name} {example}".rstrip()
        added: argparse.ArgumentParser = commands.add_parser(name, help=purpose, description=purpose, epilog=epilog)
        _common(added, argparse.SUPPRESS)
        return added

    add = command("add", "read folders and files into the store", "~/notes --exclude templates/")
    add.add_argument("paths", metavar="PATH", nargs="+")
    add.add_argument("--module", metavar="NAME", help="default: the folder's name")
    add.add_argument("--exclude", metavar="PATTERN", action="append", help="as in .gitignore; repeatable; remembered")
    add.add_argument(
        "--local-only", action=argparse.BooleanOptionalAction, help="never send its text to a hosted model"
    )
    add.add_argument("--embedder", metavar="NAME", help="for a new store; see docs/models.md")

    add.add_argument("--frame", metavar="NAME", help="the world in which it is true, such as a novel's")
    add.add_argument("--questions", action="store_true", help="have a chat model write question seeds")

    ask = command("ask", "answer a question, with quotes", '"Where was the founder born?" --in ~/notes')
    ask.add_argument("question", metavar="QUESTION", nargs="?", help="without one: from stdin, or a session")
    ask.add_argument("--batch", metavar="FILE", help="a question a line; --max-… limits are then totals")
    ask.add_argument("--no-learn", dest="learn", action="store_false", help="leave the graph untouched")

    search = command("search", "list the passages that a question needs", '"founder birthplace" -k 10')
    search.add_argument("question", metavar="QUESTION", nargs="?", help="without one: from stdin")
    search.add_argument("-k", metavar="N", type=int, default=5, help="how many (default 5)")
    search.add_argument("--flat", action="store_true", help="vectors and keywords, reranked, with no walk")
    ask.add_argument("--remember", action="store_true", help="keep the question as a derived episode")

    remember = command("remember", "store an episode", '"Moved to Oslo." --at 2024-03-02')
    remember.add_argument("text", metavar="TEXT", help="`-` reads stdin")
    remember.add_argument("--at", metavar="DATE", help="when it happened or was said (default: now)")
    remember.add_argument("--id", metavar="ID", help="the same id again overwrites")
    remember.add_argument("--module", metavar="NAME", help="default: episodes")
    remember.add_argument("--frame", metavar="NAME", help="the world in which it is true")
    remember.add_argument("--speaker", metavar="NAME", default="", help="`assistant` shows only that it was said")
    remember.add_argument("--replaces", metavar="ID", help="the memory that this corrects")
    context = command("context", "print an agent's working memory", '"Where do I live?" --tokens 1500')
    context.add_argument("question", metavar="QUESTION", nargs="?")
    context.add_argument("--tokens", metavar="N", type=int, default=2000, help="at most (default 2000)")
    identity = command("identity", "print or set the standing instructions", '"Answer in metric units."')
    identity.add_argument("text", metavar="TEXT", nargs="?")
    scratch = command("scratch", "print or add to the scratchpad", '"The v1 API is gone" --failed')
    scratch.add_argument("text", metavar="TEXT", nargs="?")
    scratch.add_argument("--failed", action="store_true", help="it records a failure, and is never dropped")
    scratch.add_argument("--clear", action="store_true", help="empty it first")
    for asking in (ask, search, context):
        _scope(asking)

    evaluate = command("eval", "measure recall and answers on a set of questions", "my-set/ --sample 50")
    evaluate.add_argument("path", metavar="PATH", help="questions.jsonl or its folder; see docs/benchmarks.md")
    evaluate.add_argument("--in", dest="documents", metavar="PATH", help="the documents, if they are not beside it")
    evaluate.add_argument("--sample", metavar="N", type=int, help="so many questions, the same each time")
    evaluate.add_argument("--no-answers", dest="answers", action="store_false", help="measure recall only")
    evaluate.add_argument("--fresh", action="store_true", help="reuse no run of an earlier evaluation")

    sleep = command("sleep", "summarise what has changed, and forget what has faded", "--dry-run")
    sleep.add_argument("--now", metavar="DATE", help="as if it were then")
    sleep.add_argument("--dry-run", action="store_true", help="show what would go, and change nothing")
    compress = command("compress", "shrink what a module offers to retrieval", "diary --to 0.5 --dry-run")
    compress.add_argument("module", metavar="MODULE")
    compress.add_argument("--to", metavar="FRACTION", type=float, required=True, help="of its searchable words")
    compress.add_argument("--dry-run", action="store_true", help="report, and change nothing")
    rollback = command("rollback", "restore a module's earlier version", "diary")
    rollback.add_argument("module", metavar="MODULE")
    rollback.add_argument("--to", metavar="N", type=int, help="this version; 0 is the whole module")
    compare = command("interference", "measure what differs between two versions of a module", "diary --before 0")
    compare.add_argument("module", metavar="MODULE")
    compare.add_argument("--before", metavar="N", type=int, help="default: the one before the current")
    compare.add_argument("--after", metavar="N", type=int, help="default: the current")
    for measuring in (compress, compare):
        measuring.add_argument("--probes", metavar="N", type=int, help="drawn from it (default 16)")
    _modules(command("modules", "list modules, or change one", "split vault --by subfolder"))
    mcp = command("mcp", "serve ask, search, show, remember and context over stdio", "--read-only --module notes")
    mcp.add_argument("--read-only", action="store_true", help="offer no `remember`, and learn nothing")
    mcp.add_argument("--module", dest="only", metavar="NAME", action="append", help="reach no other; repeatable")
    for spending in (add, ask, search, evaluate, sleep, compress, mcp):
        _model(spending)
        _budget(spending)

    alias = command("alias", "give a document another name", 'people/Ada.md "the Countess"')
    alias.add_argument("id", metavar="ID")
    alias.add_argument("name", metavar="NAME")
    alias.add_argument("--remove", action="store_true", help="take the name back")
    for name, purpose in ("link", "link two documents"), ("unlink", "keep walks from stepping between two documents"):
        command(name, purpose, "a.md b.md").add_argument("ids", metavar="ID", nargs=2)
    wrong = command("wrong", "mark a run wrong, and take back what it taught", "3f9a")
    wrong.add_argument("run", metavar="RUN", nargs="?", help="default: the latest")

    command("show", "print a passage or document, with its links", "p12").add_argument("id", metavar="ID")
    trace = command("trace", "list runs, and show or explore one", "3f9a --why notes/plan.md")
    way = trace.add_mutually_exclusive_group()
    way.add_argument("--list", action="store_true", help="only list runs")
    way.add_argument("--search", metavar="TEXT", help="list those with these words in the question or answer")
    way.add_argument("--step", action="store_true", help="step through it by key; open passages and prompts")
    way.add_argument("--why", metavar="PATH", help="say what became of this document")
    way.add_argument("--export", metavar="FILE", help="write it as .html or .jsonl")
    trace.add_argument("--limit", metavar="N", type=int, default=20, help="runs to list (default 20)")
    trace.add_argument("run", metavar="RUN", nargs="?", help="default: the latest")
    resume = command("resume", "finish a run that was interrupted or ran out", "3f9a --max-steps 100")
    resume.add_argument("run", metavar="RUN")
    _budget(resume)
    command("status", "show what the store holds", "")
    command("sync", "pick up changes in everything added", "")
    remove = command("remove", "erase a folder, file or record from the store", "~/notes/secret.md")
    remove.add_argument("target", metavar="PATH_OR_ID")
    reindex = command("reindex", "rebuild the vector index, or switch embedder", "--embedder NAME")
    reindex.add_argument("--embedder", metavar="NAME")
    command("export", "write the whole store as JSONL", "backup.jsonl").add_argument("path", metavar="FILE")
    command("import", "fill an empty store from an export", "backup.jsonl --store new").add_argument(
        "path", metavar="FILE"
    )
    completion = command("completion", "print a shell's completion script", "bash >> ~/.bash_completion")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return top
