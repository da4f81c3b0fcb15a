"""Writes docs/reference.md from the parser and `Memory`. From the project's root: `python docs/reference.py`."""

import argparse
import inspect
import re
import typing
from pathlib import Path

from traversal import Memory
from traversal.cli import arguments
from traversal.runner.options import AskOptions

# The methods that do a command's work, where they are not just the one of its name.
METHODS = {
    "ask": ("ask", "batch", "stream"),
    "search": ("retrieve",),
    "add": ("add", "add_records"),
    "facts": ("facts", "correct_fact", "drop_fact"),
    "trace": ("trace", "runs", "why", "delete_runs"),
    "import": ("import_",),
    "modules list": ("modules",),
    "modules set": ("set_policy",),
    **{f"modules {action}": (f"{action}_module",) for action in ("create", "rename", "drop", "split")},
}
# A method's argument, by the flag's `dest`, where the two differ.
RENAMED = {
    "remove": {"targets": "target, more"},
    "facts": {"with_ended": "history", "correct": "id, text", "drop": "id"},
    "forget": {"yes": "confirm"},
    "trace": {"why": "document", "delete": "runs", "delete_all": "all"},
    "ask": {"batch": "questions"},
    "search": {"flat": "walk"},
    "alias": {"id": "document"},
    "link": {"ids": "one, other"},
    "unlink": {"ids": "one, other"},
}
ONLY_IN_PYTHON = {
    "add": {"records": "dicts with a record's fields, for documents that have no file"},
    "resume": {"budget": "a `Budget`, or a preset's name"},
}
TOOL = {
    "name": "What agents call it, or a LangChain tool, which brings its own name and description.",
    "description": "What it is good for. An agent finds the tool by this text.",
    "function": "Takes the agent's text, and returns lines to cite.",
    "module": "Where the description is stored.",
}
SHARED = {"scope": "Scope", "model": "Model", "budget, for the whole tree of agents": "Budget"}
GLOBAL = ("help", "store", "json", "chroma_url")
INTRODUCTION = """# Reference

This page lists every argument of every command and method. `docs/reference.py` writes it from the code. A flag that
turns something off is an argument that takes `False`, so `--flat` is `walk=False` and `--no-learn` is `learn=False`.
Each method has an [async twin](python.md).
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def flag(action):
    metavar = action.metavar or ("|".join(action.choices) if action.choices else "")
    value = " ".join(metavar) if isinstance(metavar, tuple) else metavar
    return "`" + " ".join(filter(None, [", ".join(action.option_strings), value])) + "`"


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def signature(method):
    shown = inspect.signature(getattr(Memory, method))
    parameters = [one.replace(annotation=inspect.Parameter.empty) for one in shown.parameters.values()]
    return f"`{method}{shown.replace(parameters=parameters[1:], return_annotation=inspect.Signature.empty)}`"


def own_arguments(methods):
    parameters = [one for method in methods for one in inspect.signature(getattr(Memory, method)).parameters.values()]
    return {one.name for one in parameters if one.kind is not one.VAR_KEYWORD} - {"self"}


def command(name, parser):
    """One command's section. It fails if a method has an argument that nothing describes."""
    methods = METHODS.get(name, (name,) if hasattr(Memory, name) else ())
    wanted, described, rows = own_arguments(methods), set(), []
    groups = {group.title: group._group_actions for group in parser._action_groups}
    for action in (one for title, group in groups.items() if title not in SHARED for one in group):
        if action.dest not in GLOBAL:
            names = RENAMED.get(name, {}).get(action.dest, action.dest).split(", ")
            is_open = name == "modules set" or (methods and action.dest in AskOptions.__annotations__)
            names = [one for one in names if one in wanted or is_open]
            described.update(names)
            rows.append([flag(action), code(names), action.help])
    rows += [["", f"`{argument}`", meaning] for argument, meaning in ONLY_IN_PYTHON.get(name, {}).items()]
    missing = wanted - described - ONLY_IN_PYTHON.get(name, {}).keys()
    assert not missing, f"nothing describes {missing} of {name}"
    sentences = [f"{parser.description[0].upper()}{parser.description[1:]}."]
    if shared := [f"[{SHARED[title].lower()}](#{SHARED[title].lower()})" for title in groups if title in SHARED]:
        sentences.append(f"It also takes the options for {', '.join(shared)}.")
    calls = "\n".join(f"- {signature(method)}" for method in methods)
    parts = [f"### {name}", " ".join(sentences), calls, rows and table(["Flag", "Python", "Meaning"], rows)]
    return "\n\n".join(filter(None, parts))


def shared_options(root, ask):
    hints = {
        name: hint.__metadata__[0] for name, hint in typing.get_type_hints(AskOptions, include_extras=True).items()
    }
    rows = [[flag(one), one.help] for one in root._actions if one.option_strings and one.dest != "help"]
    sections = ["## Shared options", "### Every command", table(["Flag", "Meaning"], rows)]
    for group in (group for group in ask._action_groups if group.title in SHARED):
        rows = []
        for action in group._group_actions:
            python = action.dest if action.dest in hints else f"budget=Budget({action.dest.removeprefix('max_')}=N)"
            rows.append([flag(action), f"`{python}`", hints.get(action.dest, action.help)])
        sections += [f"### {SHARED[group.title]}", table(["Flag", "Python", "Meaning"], rows)]
    flagged = {action.dest for action in ask._actions}
    rows = [[f"`{name}`", meaning] for name, meaning in hints.items() if name not in flagged]
    return [
        *sections,
        "### Only in Python",
        "`history` and `schema` are for answers.",
        table(["Argument", "Meaning"], rows),
    ]


def only_in_python():
    opening = dict(re.findall(r"^(\w+): (.*)", inspect.getdoc(Memory.__init__), re.M))
    assert opening.keys() == own_arguments(["__init__"]) and TOOL.keys() == own_arguments(["tool"])
    sections = ["## Memory", "`Memory(store, …)` opens a store, and `close()` closes it."]
    sections.append(table(["Argument", "Meaning"], [[f"`{name}`", meaning] for name, meaning in opening.items()]))
    sections += ["### tool", f"{signature('tool')} remembers a [tool](memory.md#tables-and-tools)."]
    return [*sections, table(["Argument", "Meaning"], [[f"`{name}`", meaning] for name, meaning in TOOL.items()])]


def subcommands(parser):
    return next((one.choices for one in parser._actions if isinstance(one, argparse._SubParsersAction)), {})


def page():
    root = arguments.parser()
    commands, sections = subcommands(root), [INTRODUCTION.rstrip()]
    assert commands.keys() == {name for names in arguments.GROUPS.values() for name in names}
    for title, names in arguments.GROUPS.items():
        sections.append(f"## {title.capitalize()}")
        for name in names:
            actions = {f"{name} {action}": parser for action, parser in subcommands(commands[name]).items()}
            sections += [command(*item) for item in (actions or {name: commands[name]}).items()]
    return "\n\n".join([*sections, *shared_options(root, commands["ask"]), *only_in_python()]) + "\n"


if __name__ == "__main__":
    Path("docs/reference.md").write_text(page(), encoding="utf-8")
