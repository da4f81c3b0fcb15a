import ast
import re
import subprocess
import sys

import pytest
from conftest import PROJECT

# Each part may import only those before it.
LAYERS = (
    "errors documents bundled settings text budget trace results plans actions store models ingest retrieval agent "
    "protocols runner consolidation memory evaluation integrations cli __init__ __main__"
)
OWNERS = {"sqlite3": "store", "aiosqlite": "store", "chromadb": "store", "litellm": "models", "rich": "cli"}


def modules():
    for path in (PROJECT / "traversal").rglob("*.py"):
        yield path.relative_to(PROJECT / "traversal").parts[0].removesuffix(".py"), path, ast.parse(path.read_bytes())


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this check"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_respect_the_layers():
    order = LAYERS.split()
    for part, path, tree in modules():
        for name in imports(tree):
            if name[0] == "traversal":
                assert order.index(name[1]) <= order.index(part), f"{path} imports {'.'.join(name)}"
            assert OWNERS.get(name[0], part) == part, f"{path} imports {name[0]}"


def test_only_the_cli_prints():
    for part, path, tree in modules():
        prints = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "print"]
        assert part == "cli" or not prints, path


@pytest.mark.parametrize("command", [["-c", "import traversal"], ["-m", "traversal", "--help"]])
def test_starting_loads_no_heavy_library(command):
    ran = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)", ran.stderr))
    assert "traversal" in loaded
    assert not loaded & {"litellm", "chromadb", "langgraph", "langchain_core", "ctranslate2", "numpy", "pydantic"}


def test_search_loads_neither_litellm_nor_the_reader(example):
    code = (
        "import sys, traversal; m = traversal.Memory(); assert m.retrieve('Who was queen?').hits;"
        "assert 'litellm' not in sys.modules and m._services.reader._engine is None"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_lock_names_only_the_public_index():
    hosts = set(re.findall(r'"https?://([^/"]+)', (PROJECT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
