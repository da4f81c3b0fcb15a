import ast
import graphlib
import re
import subprocess
import sys

import pytest
from conftest import PROJECT

# Each part may import only those before it.
LAYERS = """errors model_object private_files background filters documents bundled settings text budget trace results
store models formats ingest retrieval answers agent actions navigators runner consolidation memory evaluation
integrations cli __init__ __main__"""
OWNERS = {
    "sqlite3": "store",
    "psycopg": "store",
    "chromadb": "store",
    "litellm": "models",
    "rich": "cli",
}
SQL = re.compile(
    r"\b(SELECT .*\bFROM|INSERT (OR \w+ )?INTO|REPLACE INTO|UPDATE \w+ SET|DELETE FROM|CREATE TABLE|PRAGMA)\b"
)
SQL_METHODS = {"execute", "executemany", "rows", "column", "value", "stream", "write"}


def modules():
    for path in (PROJECT / "traversal").rglob("*.py"):
        yield path.relative_to(PROJECT / "traversal").parts[0].removesuffix(".py"), path, ast.parse(path.read_bytes())


def imports(node):
    """Those inside functions too, and those that only a type checker sees."""
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "a relative import would escape this check"
        yield from ([*node.module.split("."), alias.name] for alias in node.names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_imports_respect_the_layers():
    order = LAYERS.split()
    for part, path, tree in modules():
        for name in imports(tree):
            if name[0] == "traversal":
                assert order.index(name[1]) <= order.index(part), f"{path} imports {'.'.join(name)}"
            assert OWNERS.get(name[0], part) == part, f"{path} imports {name[0]}"


def test_no_modules_import_each_other():
    trees = {}
    for _, path, tree in modules():
        trees[".".join(path.relative_to(PROJECT).with_suffix("").parts).removesuffix(".__init__")] = tree
    graph = {}
    for module, tree in trees.items():
        # In `from a import b`, b is either a module or a name in a.
        imported = {".".join(name if ".".join(name) in trees else name[:-1]) for name in imports(tree)}
        graph[module] = imported & trees.keys() - {module}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(trees)


def test_only_the_store_holds_sql():
    holders = set()
    for part, path, tree in modules():
        for node in ast.walk(tree):
            is_sql = isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value)
            # The help of `query` has a user's statement.
            if is_sql and path.name != "arguments.py":
                holders.add(part)
            if isinstance(node, ast.Attribute) and node.attr in SQL_METHODS and part != "store":
                assert not ast.unparse(node.value).endswith("database"), f"{path} runs a statement"
    assert holders == {"store"}


def test_every_module_class_and_public_function_says_what_it_is_for():
    silent = []
    for _, path, tree in modules():
        public = [node for node in tree.body if not getattr(node, "name", "_").startswith("_")]
        for owner in [node for node in public if isinstance(node, ast.ClassDef)]:
            # An action's own docstring says what its `run` does.
            public += [node for node in owner.body if not getattr(node, "name", "_").startswith(("_", "run"))]
        silent += [
            f"{path.name}: {getattr(node, 'name', '')}" for node in (tree, *public) if not ast.get_docstring(node)
        ]
    assert silent == []


def test_every_request_to_a_model_passes_the_gate():
    """A chat model is called in one place, and embedders and rankers are opened in one, which wraps them."""
    callers = {"complete": set(), "open_embedder": set(), "open_ranker": set(), "library": set()}
    for part, path, tree in modules():
        for node in ast.walk(tree):
            name = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
            if part != "cli":
                callers.get(name, set()).add(part if name == "library" else path.name)
    opened = {"open_embedder": {"services.py"}, "open_ranker": {"services.py"}}
    assert callers == {"complete": {"metered.py"}, "library": {"models"}} | opened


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


def test_a_command_that_runs_no_agent_loads_no_library_for_one(example):
    code = "import sys; from traversal.cli import main; main(['status']); assert 'langchain_core' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_search_loads_neither_litellm_nor_the_reader(example):
    code = (
        "import sys, traversal; m = traversal.Memory(); assert m.retrieve('Who was queen?').hits;"
        "assert 'litellm' not in sys.modules and not m._services.reader.is_loaded"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_lock_names_only_the_public_index():
    hosts = set(re.findall(r'"https?://([^/"]+)', (PROJECT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
