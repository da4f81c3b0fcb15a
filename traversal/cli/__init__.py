"""The command line. Only this part prints."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence

from traversal.cli import arguments
from traversal.errors import TraversalError, UsageError, brief


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        args = arguments.parser().parse_args(argv)
        if args.command == "completion":
            import shtab

            print(shtab.complete(arguments.parser(), args.shell))
        else:
            _collect_seldom()
            from traversal.cli import dispatch

            dispatch.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # As with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt as interrupt:
        return 130 if interrupt.args else _fail("Interrupted. Finished work is kept.", 130, argv)
    except Exception as error:
        if os.environ.get("TRAVERSAL_DEBUG"):
            raise
        if isinstance(error, TraversalError):
            return _fail(str(error), 2 if isinstance(error, UsageError) else 1, argv)
        return _fail(f"{type(error).__name__}: {brief(error)}; set TRAVERSAL_DEBUG=1 to see where.", 1, argv)
    return 0


def _collect_seldom() -> None:
    """The libraries make a million lasting objects. Sweeping them as they load, and again at exit, costs a second."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(message: str, code: int, argv: list[str]) -> int:
    message = " ".join("".join(c if c.isprintable() else " " for c in message).split())
    if "--json" in argv:
        print(json.dumps({"error": message}))
    print(f"traversal: {message}", file=sys.stderr)
    return code
