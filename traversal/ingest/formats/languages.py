"""Which files are source code or configuration, and which grammar each language has."""

import posixpath

GRAMMARS = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), "python.language"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript.language"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript.language_typescript"),
    ".tsx": "typescript.language_tsx",
    ".go": "go.language",
    ".rs": "rust.language",
    ".java": "java.language",
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"), "cpp.language"),
    ".cs": "c_sharp.language",
    ".rb": "ruby.language",
    ".php": "php.language_php",
}
"""The module after `tree_sitter_`, and its function."""

_BY_LINES = """.sh .bash .zsh .fish .ps1 .bat .cmd .sql .kt .kts .swift .scala .dart .lua .pl .pm .r .jl .hs .ml .ex
.exs .erl .clj .lisp .el .m .mm .zig .nim .f90 .vb .groovy .gradle .cmake .mk .vue .svelte .css .scss .less .proto
.graphql .tf .hcl .nix .sol .tex makefile dockerfile containerfile gemfile rakefile jenkinsfile justfile vagrantfile"""
_CONFIG = ".yaml .yml .toml .ini .cfg .conf .properties .xml .jsonc .json5 .service"

CODE = frozenset((*GRAMMARS, *_BY_LINES.split()))
CONFIG = frozenset(_CONFIG.split())


def file_type(name: str) -> str:
    """A file's extension in lower case, or its whole name if that is what tells, as with `Makefile`."""
    base = posixpath.basename(name).lower()
    return base if base in CODE else posixpath.splitext(base)[1]


def is_code(name: str) -> bool:
    """Whether a file's name is that of source code."""
    return file_type(name) in CODE


def is_config(name: str) -> bool:
    """Whether a file's name is that of a configuration file."""
    return file_type(name) in CONFIG
