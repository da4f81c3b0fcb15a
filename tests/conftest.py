import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import postgres
import pytest
from langchain_core.embeddings import Embeddings
from offline import sitecustomize as offline
from server import ELSEWHERE, Server

from traversal import Memory
from traversal.cli import main
from traversal.models import local, retry

PROJECT = Path(__file__).parent.parent
EXAMPLE = (PROJECT / "docs" / "example").resolve()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run every test on PostgreSQL, not only those for both")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_databases"):
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


def pytest_configure(config):
    """Gives each worker cores of its own. A model's threads spin while they wait, so shared cores slow it fivefold."""
    worker = getattr(config, "workerinput", None)
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        number = int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test can reach the user's store, settings or keys, and so none can call a real model."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "config.toml").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            ours = name.startswith("TRAVERSAL_") and name != "TRAVERSAL_MODELS"
            if ours or name.endswith(("_API_KEY", "_AUTH_TOKEN", "_API_BASE", "_BASE_URL", "OLLAMA_HOST")):
                patch.delenv(name)
        patch.setenv("TRAVERSAL_CONFIG", str(folder / "config.toml"))
        patch.setenv("XDG_STATE_HOME", str(folder))
        patch.setenv("PYTHONPATH", str(Path(offline.__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def _each_input_encoded_once():
    """Hundreds of tests give the same texts to the same models, whose output depends on nothing else."""
    outputs, encode = {}, local._Encoder._encode

    def encode_once(model, inputs):
        # The key holds the process, so a forked child still has to run its own models.
        known = outputs.setdefault(model._key, {})
        new = [texts for texts in dict.fromkeys(inputs) if texts not in known]
        fresh = dict(zip(new, encode(model, new), strict=True))
        found = [fresh[texts] if texts in fresh else known[texts] for texts in inputs]
        if len(known) < 3000:  # An output takes up to 400 kB.
            known.update(fresh)
        return iter(found)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local._Encoder, "_encode", encode_once)
        yield


@pytest.fixture(autouse=True)
def _only_loopback():
    """A refused connection fails the test, even if the code that tried it went on."""
    offline.refused.clear()
    yield
    assert not offline.refused


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that retries would have waited. They do not wait."""
    asked, real = [], retry._pause

    def noted(failure, earlier_failures):
        pause = real(failure, earlier_failures)
        asked.extend([] if pause is None else [pause])
        return pause and 0

    monkeypatch.setattr(retry, "_pause", noted)
    return asked


@pytest.fixture(scope="session")
def database_server():
    if not postgres.is_installed():
        pytest.skip("no PostgreSQL with pgvector is on the PATH")
    server = postgres.Postgres()
    yield server
    server.remove()


@pytest.fixture(autouse=True)
def store(request, tmp_path, monkeypatch):
    """A new store's folder, or its address in PostgreSQL."""
    kind = getattr(request, "param", "postgres" if request.config.getoption("--postgres") else "sqlite")
    store = request.getfixturevalue("database_server").new_store() if kind == "postgres" else tmp_path / "store"
    monkeypatch.setenv("TRAVERSAL_STORE", str(store))
    return store


@pytest.fixture
def memory(store):
    with Memory(store) as opened:
        yield opened


@pytest.fixture(scope="session")
def _example_store(tmp_path_factory, _isolated):
    folder = tmp_path_factory.mktemp("example")
    with Memory(folder / "store") as opened:
        opened.add(EXAMPLE)
        opened.export(folder / "export.jsonl")
    return folder


@pytest.fixture
def example(_example_store, store):
    """A store that holds docs/example."""
    if isinstance(store, Path):
        shutil.copytree(_example_store / "store", store)
    with Memory(store) as opened:
        if not isinstance(store, Path):
            opened.import_(_example_store / "export.jsonl")
        yield opened


@pytest.fixture
def folder(tmp_path):
    """Writes files, and returns their folder."""

    def write(files, name="notes"):
        root = tmp_path / name
        root.mkdir(exist_ok=True)
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write


@pytest.fixture
def serve(monkeypatch):
    servers, resolve = [], socket.getaddrinfo

    def resolve_here(host, *arguments, **options):
        return resolve("127.0.0.1" if host in (ELSEWHERE, ELSEWHERE.encode()) else host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_here)

    def start(script, wire=None, strict=True):
        servers.append(Server(script, wire, strict))
        monkeypatch.setenv("OLLAMA_API_BASE", servers[-1].url)
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
        assert not server.broken


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def run(*args):
        code = main([str(arg) for arg in args])
        return Ran(code, *capsys.readouterr())

    return run


def start(*args, **options):
    """The CLI as a process of its own."""
    command = [sys.executable, "-m", "traversal", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def seeds(quick, in_all):
    """For a property test: its first seeds always run, and the rest with the slow tests."""
    return [*quick, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(in_all) if seed not in quick)]


def span(result):
    """The short answer, whether it was given or only guessed."""
    return result.guess if result.is_excerpt else result.answer


def holds(folder, pattern):
    """The files under a folder whose bytes match, or the tables of a PostgreSQL store whose rows do."""
    if not isinstance(folder, Path):
        return postgres.tables_with(folder, pattern)
    files = filter(Path.is_file, folder.rglob("*"))
    return [path.name for path in files if re.search(pattern.encode(), path.read_bytes())]


class _HashedWords(Embeddings):
    def __init__(self, dimensions):
        self._dimensions = dimensions

    def embed_query(self, text):
        vector = np.zeros(self._dimensions)
        for word in re.findall(r"\w+", text.lower()):
            vector += np.random.default_rng(zlib.crc32(word.encode())).standard_normal(self._dimensions)
        return (vector / max(np.linalg.norm(vector), 1)).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


@pytest.fixture
def hashed():
    """Opens a store with an embedder of hashed words, for tests that need many passages and no meaning."""
    return lambda store, dimensions=64, **options: Memory(store, embedder=_HashedWords(dimensions), **options)
