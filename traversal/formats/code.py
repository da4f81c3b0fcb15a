"""Source code, cut at its functions and classes where its grammar is known, and configuration files."""

import functools
import importlib
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from traversal.documents import Chunk, Document
from traversal.formats import file_types, names
from traversal.formats.blocks import BULLET_CHARACTERS, Block, Line, PlainText, bullet_context, split_lines
from traversal.formats.chunking import PASSAGE_WORDS, chunk_blocks
from traversal.formats.source import MAX_NESTING, Source
from traversal.text import identifiers, words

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

_CAMEL_CASE = re.compile(r"\b(?=\w*?(?:[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}))\w{1,80}\b")

# "[tool.ruff]" or "[[servers]]"
_SECTION = re.compile(r"""\[\[?([\w."' :/@-]+)\]\]?\s*(?:[#;].*)?""")
_KEY_MARKS = " -:={[<>\"'"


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


def read(source: Source) -> Iterator[Document]:
    """Reads a source file as one document. The heading of a passage names the function or class that it is in."""
    yield code_document(source, source.text())


def code_document(source: Source, text: str) -> Document:
    """Makes a document of a file's code."""
    file_types.check_machine_made(text)
    lines = list(split_lines(text))
    owners: list[tuple[str, ...]] = [()] * len(lines)
    anchors: dict[int, list[str]] = {}
    if grammar := file_types.GRAMMARS.get(file_types.file_type(source.name)):
        pass

        for path, first, last, is_section in find(text, grammar):
            if is_section:
                owners[first : last + 1] = [path] * (last + 1 - first)
            anchors.setdefault(first, []).extend(identifiers.anchors(path))
    blocks = []
    for first, last in _paragraphs(lines, owners):
        block = Block(lines[first].start, lines[last].end, render, owners[first])
        block.anchors = tuple(anchor for line in range(first, last + 1) for anchor in anchors.get(line, ()))
        blocks.append(block)
    return lines_document(source, text, blocks)


def render(text: str) -> PlainText:
    """Renders code on one line, followed by the parts of its camel-case names. Search splits at `_` by itself."""
    short_words = " ".join(word for word in text.split() if len(word) < 200)
    parts = dict.fromkeys(words.split_identifiers(name) for name in _CAMEL_CASE.findall(short_words))
    return PlainText(words.squeeze(" ".join([text, *parts])))


def _paragraphs(lines: list[Line], owners: list[tuple[str, ...]]) -> Iterator[tuple[int, int]]:
    """The first and last line of each run that has one owner and no blank line. A long run gives each of its lines."""
    runs = itertools.groupby(range(len(lines)), key=lambda line: (bool(lines[line].text.strip()), owners[line]))
    for (has_text, _), run in runs:
        numbers = list(run)
        if sum(len(lines[number].text.split()) for number in numbers) > PASSAGE_WORDS // 2:
            yield from zip(numbers, numbers, strict=True)
        elif has_text:
            yield numbers[0], numbers[-1]


def lines_document(source: Source, text: str, blocks: Iterable[Block]) -> Document:
    """Makes a document of blocks of whole lines. Its title is the file's path, since stems repeat in a project."""
    chunks = chunk_blocks(text, blocks, source.name)
    lines = text.split("\n")
    document = names.page_document(source, source.name, [_indented(chunk, lines) for chunk in chunks])
    # A stem such as "main" or "index" is an ordinary word, and no mention of this file.
    document.names = [(kind, name) for kind, name in document.names if kind == "path"]
    document.names += [("title", source.name), ("title", source.name.rpartition("/")[2])]
    return document


def _indented(chunk: Chunk, lines: list[str]) -> Chunk:
    """Gives a chunk's first line its indent back."""
    line = lines[(chunk.line or 1) - 1]
    code = line[:200].lstrip()
    return (
        replace(chunk, text=line[:200].removesuffix(code) + chunk.text)
        if chunk.text.startswith(code.rstrip())
        else chunk
    )


def read_config(source: Source) -> Iterator[Document]:
    """Reads a configuration file as one document."""
    yield config_document(source, source.text())


def config_document(source: Source, text: str) -> Document:
    """Makes a document of a file's settings."""
    file_types.check_machine_made(text, may_be_one_line=source.name.lower().endswith(".xml"))
    blocks = []
    headings: tuple[str, ...] = ()
    parents: list[tuple[int, str]] = []
    for line in split_lines(text):
        content = line.text.strip()
        if not content:
            continue
        if section := _SECTION.fullmatch(line.text):
            headings = (words.shorten(section[1], BULLET_CHARACTERS),)
        indent = len(line.text) - len(line.text.lstrip())
        parents = [parent for parent in parents[:MAX_NESTING] if parent[0] < indent]
        context = bullet_context(key for _, key in parents)
        blocks.append(Block(line.start, line.end, render, headings, context=context))
        if not content.startswith(("#", ";", "//")):
            parents.append(
                (indent, words.shorten(content[: 2 * BULLET_CHARACTERS].strip(_KEY_MARKS), BULLET_CHARACTERS))
            )
    return lines_document(source, text, blocks)
