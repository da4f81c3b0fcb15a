"""Finds the functions, classes and constants of a source file, with tree-sitter."""

import functools
import importlib
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from traversal.ingest.source import MAX_NESTING

_FUNCTION_TYPES = """function_definition function_declaration generator_function_declaration function_item method
method_definition method_declaration constructor_declaration singleton_method macro_definition type_spec
type_alias_declaration enum_declaration enum_item enum_specifier struct_item type_item"""
_CLASS_TYPES = """class_definition class_declaration abstract_class_declaration interface_declaration class module
trait_item trait_declaration impl_item mod_item record_declaration struct_declaration class_specifier
struct_specifier"""
_FUNCTIONS = frozenset(_FUNCTION_TYPES.split())
"""Definitions that are kept whole. The grammars agree on most of these names."""
_CLASSES = frozenset(_CLASS_TYPES.split())
"""Definitions whose members are definitions too."""
_BINDINGS = ("variable_declarator", "assignment", "const_item", "static_item", "const_spec", "var_spec", "preproc_def")
_FUNCTION_VALUES = ("arrow_function", "function_expression")
_WRAPPERS = ("decorated_definition", "export_statement", "template_declaration", "type_declaration")
_PREAMBLES = ("comment", "line_comment", "block_comment", "attribute_item", "decorator")


class Definition(NamedTuple):
    """A named thing, and its lines, counted from 0."""

    path: tuple[str, ...]
    """Its name, after those of the classes around it."""
    first_line: int
    """That of the comments and decorators above it, if it has any."""
    last_line: int
    is_section: bool = True
    """False for a constant or a field, which stays in the passage of the lines around it."""


@functools.cache
def _language(grammar: str) -> Language:
    module, function = grammar.split(".")
    return Language(getattr(importlib.import_module(f"tree_sitter_{module}"), function)())


def find(text: str, grammar: str) -> Iterator[Definition]:
    """A file's definitions, each before its members. Syntax errors cost only the definitions that they are in."""
    tree = Parser(_language(grammar)).parse(text.encode())
    return _within(tree.root_node, (), 0, 0)


def _within(parent: Node, path: tuple[str, ...], depth: int, parent_start: int) -> Iterator[Definition]:
    """`parent_start` is the parent's first line with its preamble, which a wrapped definition takes for its own."""
    if depth > MAX_NESTING:
        return
    preamble_start, line_after_preamble, last_code_line = 0, -1, -1
    for node in parent.named_children:
        line, last_line = node.start_point[0], node.end_point[0] - (node.end_point[1] == 0)
        start = preamble_start if line == line_after_preamble else line
        if node.type in _PREAMBLES:
            if line > last_code_line:
                preamble_start, line_after_preamble = start, last_line + 1
            continue
        last_code_line = last_line
        is_part_of_parent = line == parent.start_point[0] and node.type not in _FUNCTIONS and node.type not in _CLASSES
        if parent.type in _WRAPPERS or is_part_of_parent or (depth and node.start_byte == parent.start_byte):
            start = min(start, parent_start)
        own = _names(node)
        is_function = node.type in _FUNCTIONS or _holds_function(node)
        if own and (is_function or node.type in _CLASSES or node.type in _BINDINGS):
            yield Definition((*path, *own), start, last_line, is_function or node.type in _CLASSES)
        if not own or node.type in _CLASSES:
            yield from _within(node, (*path, *own), depth + 1, start)


def _holds_function(node: Node) -> bool:
    value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
    return value is not None and value.type in _FUNCTION_VALUES


def _names(node: Node) -> tuple[str, ...]:
    """The name that a node defines, after its type's if it is a method of Go or C++. Empty if it defines none."""
    is_definition = node.type in _FUNCTIONS or node.type in _CLASSES or node.type in _BINDINGS
    if not is_definition or (node.type.endswith("_specifier") and not node.child_by_field_name("body")):
        return ()
    fields = ("type",) if node.type == "impl_item" else ("name", "declarator", "left")
    name = next(filter(None, map(node.child_by_field_name, fields)), None)
    while name and (inner := name.child_by_field_name("declarator")):
        name = inner
    receiver = node.child_by_field_name("receiver")
    owner = _source(receiver).strip("()").rpartition(" ")[2] if receiver else ""
    written = [owner, *_source(name).split("::")]
    # Without the `*` of a pointer, and the parameters of a generic type or a function.
    bare = [part.lstrip("*& ").replace("[", "<").replace("(", "<").partition("<")[0] for part in written]
    return tuple(part for part in bare if part.rstrip("?!=").replace("$", "_").isidentifier())


def _source(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""
