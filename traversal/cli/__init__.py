"""The command line, which is the only part of Traversal that prints.

`arguments` parses a command, `dispatch` opens the store and runs it, and `commands` maps it to a call of `Memory`.
`live` shows the work as it goes on. `display`, `reports` and `figures` print the results.
"""

import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence

from traversal.cli import arguments
from traversal.errors import TraversalError, UsageError, brief

_EXIT_FAILURE = 1
_EXIT_USAGE = 2
_EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. An error becomes one line on stderr, unless TRAVERSAL_DEBUG is set."""
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        _run(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        # `dispatch` gives the interrupt an argument when it has printed its own message.
        already_reported = bool(interrupt.args)
        if not already_reported:
            _print_error("Interrupted. Finished work is kept.", argv)
        return _EXIT_INTERRUPTED
    except Exception as error:
        if os.environ.get("TRAVERSAL_DEBUG"):
            raise
        if isinstance(error, TraversalError):
            _print_error(str(error), argv)
        else:
            _print_error(f"{type(error).__name__}: {brief(error)}; set TRAVERSAL_DEBUG=1 to see where.", argv)
        return _EXIT_USAGE if isinstance(error, UsageError) else _EXIT_FAILURE
    return 0


def _run(argv: list[str]) -> None:
    """Parse the arguments and run the command. The imports come late so that `--help` loads no heavy library."""
    args = arguments.parse(argv)
    if args.command == "completion":
        import shtab

        print(shtab.complete(arguments.parser(), args.shell))
    else:
        _reduce_garbage_collection()
        from traversal.cli import dispatch

        dispatch.run(args)


def _reduce_garbage_collection() -> None:
    # The libraries make a million lasting objects. Sweeping them as they load, and again at exit, costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _print_error(message: str, argv: list[str]) -> None:
    """Print an error as one line on stderr, and with `--json` also as JSON on stdout."""
    printable = "".join(character if character.isprintable() else " " for character in message)
    line = " ".join(printable.split())
    # The raw arguments are searched because the error may be that they cannot be parsed.
    if "--json" in argv:
        print(json.dumps({"error": line}))
    print(f"traversal: {line}", file=sys.stderr)
