"""Times beside `--flat`, and a plain Chroma query with 30 hits reranked: `python benchmarks/speed.py [--large]`."""

import compileall
import json
import random
import resource
import subprocess
import sys
import uuid
from statistics import median
from unittest import mock

import chromadb
import sets

from traversal import Memory
from traversal.documents import View
from traversal.models.local import LocalReader

COUNT = 24


def baseline(memory):
    services, store = memory._services, memory._services.store
    view = View(tuple(store.sources.modules()))
    passages = store.catalog.passages(view, store.modules.passages(view.modules[0]))
    collection, vectors = (
        chromadb.EphemeralClient().create_collection(uuid.uuid4().hex),
        store.vectors.of(passages),
    )
    for start in range(0, len(vectors), 5000):
        ids = list(vectors)[start : start + 5000]
        collection.add(
            list(map(str, ids)), [vectors[id] for id in ids], documents=[passages[id].searchable for id in ids]
        )

    def query(question):
        [texts] = collection.query(services.embedder(()).embed([question]), n_results=30)["documents"]
        return services.ranker(()).score([(question, text) for text in texts])

    return query


def warm(name):
    with sets.memory(name) as memory:
        plain, questions = baseline(memory), [q.question for q in sets.questions(name, "fit")]
        real, reading, rows = LocalReader.read, [], []

        def timed(self, prompt):
            found = []
            reading.append(sets.seconds(lambda: found.append(real(self, prompt))))
            return found[0]

        for question in questions[: COUNT + 1]:
            reading.clear()
            times = [sets.seconds(plain, question)]
            times += [sets.seconds(memory.retrieve, question, walk=walks) for walks in (True, False)]
            with mock.patch.object(LocalReader, "read", timed):
                whole = sets.seconds(memory.ask, question, learn=False)
            rows.append([*times, whole, whole - sum(reading), len(reading)])
        base, retrieve, flat, whole, ask, calls = (median(column) for column in zip(*rows[1:], strict=True))
    print(
        f"{name}: baseline {base:.3f} s, flat {flat / base:.2f}×, retrieve {retrieve / base:.2f}× "
        f"({retrieve / flat:.2f}× flat), ask {whole:.2f} s, "
        f"ask without its {calls:g} reader calls {ask / base:.2f}×",
        flush=True,
    )
    return retrieve, questions[COUNT // 2]


def cold(name, warm_seconds, question):
    # As pip leaves a package, and as chromadb is.
    compileall.compile_dir(sets.HERE.parent / "traversal", quiet=1)
    commands = ("-m", "traversal", "search", question, "--store", sets.CACHE / name), ("-c", "import chromadb")
    # By turns, so that a busy moment of the machine slows both.
    rounds = [
        [sets.seconds(subprocess.run, [sys.executable, *args], capture_output=True, check=True) for args in commands]
        for _ in range(7)
    ]
    search, chroma = map(median, zip(*rounds, strict=True))
    added = (search - warm_seconds) / chroma
    print(f"cold search {search:.2f} s: it adds {added:.1f}× `import chromadb` ({chroma:.2f} s)")


def large():
    """Sentences of a real corpus, shuffled into passages, with random vectors."""
    dice = random.Random(0)
    records = [json.loads(line) for line in sets.documents("hotpotqa").read_text().splitlines()]
    sentences = [sentence for record in records for sentence in record["text"].split(". ")]
    questions, medians = [q.question for q in sets.questions("hotpotqa", "fit")[: COUNT + 1]], []
    with sets.scratch() as folder, Memory(folder / "store") as memory:
        for number, count in enumerate((10_000, 90_000)):
            titles = (f"{dice.choice(records)['title']} {dice.choice(sentences)[-6:]}" for _ in range(count))
            lines = (
                json.dumps({"title": title, "text": ". ".join(dice.sample(sentences, 3))[:700]}) for title in titles
            )
            (folder / f"{number}.jsonl").write_text("\n".join(lines))
            with sets.random_vectors():
                took = sets.seconds(memory.add, folder / f"{number}.jsonl", module="all")
            medians.append(median([sets.seconds(memory.retrieve, question) for question in questions][1:]))
            print(
                f"{memory.modules()[0].passages:,} passages: query {medians[-1]:.3f} s; storing the last {count:,} "
                f"took {took:.0f} s",
                flush=True,
            )
    print(f"{medians[1] / medians[0]:.2f}×, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    if "--large" in sys.argv:
        large()
    else:
        warm("covid-papers")
        warm("rustc-dev-guide")
        cold("2wiki", *warm("2wiki"))
