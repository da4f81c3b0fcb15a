"""Lists the public surface, one name a line. At a release: `python tests/surface.py > tests/released/surface-N.txt`."""

import argparse
import asyncio
import dataclasses
import importlib
import inspect
import tempfile
import typing

from pydantic import BaseModel

from traversal import Memory
from traversal.agent import view
from traversal.cli.arguments import parser
from traversal.integrations.mcp import server
from traversal.settings import Settings

CLASSES = {
    "traversal": ["Memory", "Budget", "ModelObject", "TraversalError", "UsageError"],
    "traversal.actions": [
        *("Search", "Find", "Outline", "Read", "Load", "Unload", "Rank"),
        *("Note", "Delegate", "Sweep", "Query", "Answer"),
    ],
    "traversal.integrations.langchain": ["TraversalRetriever", "TraversalTool", "add_documents"],
    "traversal.integrations.langgraph": ["TraversalStore"],
    "traversal.integrations.testing": ["ScriptedModel", "call", "answer"],
    "traversal.ingest.report": ["Report", "Problem"],
}


def arguments(name, function):
    """Positional arguments with their places, and the keys of any `**options`."""
    yield f"{name} {'async' if inspect.iscoroutinefunction(function) else 'plain'}"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(parameter.annotation):
                yield from (f"{name}({key}=)" for key in options.__annotations__)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{name}({parameter.name}=)"
        else:
            yield f"{name}({place}: {parameter.name})"


def members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from arguments(name, value)
    elif issubclass(value, BaseModel):
        yield from (f"{name}.{field}" for field in value.model_fields if field in declared(value))
    elif not issubclass(value, Exception):
        for method, function in vars(value).items():
            if inspect.isfunction(function) and (method == "__init__" or not method.startswith("_")):
                yield from arguments(f"{name}.{method}", function)


def declared(model):
    """Its fields, without those that LangChain's base classes add."""
    ours = [base for base in model.__mro__ if base.__module__.startswith("traversal")]
    return {field for base in ours for field in inspect.get_annotations(base)}


def python():
    for path, names in CLASSES.items():
        for name in names:
            yield from members(f"{path}.{name}", getattr(importlib.import_module(path), name))
    for path in ("traversal.results", "traversal.trace.events"):
        for name, value in vars(importlib.import_module(path)).items():
            if inspect.isclass(value) and value.__module__.startswith(path) and not name.startswith("_"):
                yield from members(f"{path}.{name}", value)


def navigator_state():
    """The fields of what a navigator's `decide` is given. The engine's own are kept out of its repr."""
    for shown in (view.AgentView, view.PassageView, view.NoteView, view.ChildView, view.ResultView):
        yield from (f"state {shown.__name__}.{field.name}" for field in dataclasses.fields(shown) if field.repr)


def flags(command, name="traversal"):
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from flags(inner, f"{name} {word}")
        else:
            yield from (f"$ {name} {flag}" for flag in action.option_strings or [action.metavar or action.dest])


def mcp_tools():
    with tempfile.TemporaryDirectory() as store, Memory(store) as memory:
        for tool in asyncio.run(server(memory, {}, False).list_tools()):
            yield from (f"mcp {tool.name}({argument})" for argument in tool.input_schema["properties"])


def surface():
    settings = [f"setting {name}" for name in Settings.model_fields]
    return {*python(), *navigator_state(), *flags(parser()), *mcp_tools(), *settings}


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
