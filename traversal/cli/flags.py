"""The groups of flags that several commands share."""

import json
import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace

LIMITS = {
    "steps": (int, "searches and loaded passages"),
    "calls": (int, "requests to a chat model"),
    "tokens": (int, "a chat model's input and output"),
    "usd": (float, "dollars"),
    "seconds": (float, "seconds, after downloads and sync"),
    "depth": (int, "levels of sub-agents"),
}
"""The type and help text of each `--max-…` flag, under the name of its field in `Budget`."""


def price(text: str) -> tuple[float, float]:
    """Parse `--price IN,OUT` into dollars for a million input tokens and for a million output tokens.

    argparse puts this function's name in its message for a bad value.
    """
    input_price, output_price = text.split(",")
    return float(input_price), float(output_price)


def where(text: str) -> object:
    """Parse `--where`: a filter in JSON, or `FIELD=VALUE`, whose value may be meant as text, a number or a boolean."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise ArgumentTypeError(f"it is not valid JSON ({error})") from None
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals) or name[-1] in "<>!" or value.startswith("="):
        raise ArgumentTypeError("""write FIELD=VALUE, or JSON such as '{"year": {"$gte": 2020}}\'""")
    is_typed = re.fullmatch(r"true|false|-?(0|[1-9]\d*)(\.\d+)?", value)
    return {name: {"$in": [value, json.loads(value)]} if is_typed else value}


class _AllOf(Action):
    """Joins repeated filters."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: object, option: str | None = None) -> None:
        earlier = getattr(args, self.dest)
        setattr(args, self.dest, {"$and": [earlier, value]} if earlier else value)


def add_global(parser: ArgumentParser, default: object) -> None:
    """Add the flags that may stand before or after any command.

    Commands pass `argparse.SUPPRESS` as the default, so that they do not overwrite a value given before them.
    """
    parser.add_argument(
        "--store",
        metavar="DIR",
        default=default,
        help="or postgresql://…; default: $TRAVERSAL_STORE, else your data folder",
    )
    parser.add_argument("--json", action="store_true", default=default, help="print one JSON value")
    parser.add_argument(
        "--hosted", action="store_true", default=default, help="a hosted model reads this: no local-only module"
    )
    parser.add_argument("--chroma-url", metavar="URL", default=default, help="keep the vector index on this server")


def add_scope(parser: ArgumentParser) -> None:
    """Add the flags that say where, and as of when, a question is looked up."""
    group = parser.add_argument_group("scope")
    group.add_argument("--in", dest="within", metavar="PATH", help="add or sync this folder, and look only there")
    group.add_argument("--module", dest="modules", metavar="NAME", action="append", help="look only here; repeatable")
    group.add_argument("--frame", metavar="NAME", help="the world, place or point of view to answer in")
    group.add_argument("--as-of", metavar="DATE", help='only what held then; in a story, "chapter 3"')
    group.add_argument("--where", metavar="FILTER", type=where, action=_AllOf, help="FIELD=VALUE or JSON; repeatable")
    group.add_argument("--since", metavar="DATE", help="only what was written then or later")
    group.add_argument("--until", metavar="DATE", help="only what was written then or earlier")
    group.add_argument(
        "--no-sync", dest="sync", action="store_false", default=None, help="do not look for changed files first"
    )


def add_places(parser: ArgumentParser) -> None:
    """Add `--scope`, which unlike `--in` can be repeated and never adds anything."""
    parser.add_argument("--scope", metavar="PLACE", action="append", help="a folder, document or glob; repeatable")


def add_links(parser: ArgumentParser) -> None:
    """Add `--links`, for the commands whose piped text leaves addresses out."""
    parser.add_argument("--links", action="store_true", help="keep links' addresses in piped text")


def add_probes(parser: ArgumentParser) -> None:
    """Add `--probes`, the number of test queries with which two versions of a module are compared."""
    parser.add_argument("--probes", metavar="N", type=int, help="drawn from it (default 16)")


def add_model_and_budget(parser: ArgumentParser, navigates: bool = False) -> None:
    """Add the flags that choose a chat model, and those that limit what the command may spend."""
    group = parser.add_argument_group("model")
    group.add_argument("--model", metavar="M", help="a litellm chat model, `builtin` (6 GB, no key) or `local` (none)")
    if navigates:
        group.add_argument("--navigator", choices=("tools", "guided"), help="`guided` suits small models")
    group.add_argument("--sub-model", metavar="M", help="a cheaper one for sub-agents")
    group.add_argument("--api-base", metavar="URL", help="the address of its server")
    group.add_argument("--sub-api-base", metavar="URL", help="that of the sub-model's, if it has its own")
    group.add_argument("--effort", metavar="LEVEL", help="how hard it thinks: none, low, medium, high, ...")
    group.add_argument("--price", metavar="IN,OUT", type=price, help="dollars for a million tokens")
    add_budget(parser)


def add_budget(parser: ArgumentParser) -> None:
    """Add `--budget`, which picks a preset, and the `--max-…` flags that override its limits."""
    group = parser.add_argument_group("budget, for the whole tree of agents")
    group.add_argument("--budget", metavar="PRESET", help="quick, default or deep")
    for name, (value_type, meaning) in LIMITS.items():
        group.add_argument(f"--max-{name}", metavar="N", type=value_type, help=meaning)
