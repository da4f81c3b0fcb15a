"""Sparse routing against searching every module: `python benchmarks/routing.py [--fit]`."""

import itertools
import random
import sys
from dataclasses import replace

import fit
import numpy as np
import sets

from traversal import Memory
from traversal.retrieval import routing

NAMES = (*sets.QA, *sets.FOLDERS)
EACH = 14


def ten_modules():
    memory = Memory(sets.CACHE / "ten-modules")
    if not memory.modules():
        with sets.remembering():
            for name in NAMES:
                memory.add(sets.documents(name), module=name)
            for path in sorted((sets.CACHE / "locomo/conversations").iterdir())[:1]:
                memory.add(path, module="talk")
    return memory


def four_at_random():
    memory, folder = Memory(sets.CACHE / "four-modules"), sets.CACHE / "four-parts"
    if not memory.modules():
        lines = sets.documents("hotpotqa").read_text().splitlines()
        random.Random(0).shuffle(lines)
        folder.mkdir(exist_ok=True)
        with sets.remembering():
            for part in range(4):
                (folder / f"{part}.jsonl").write_text("\n".join(lines[part::4]))
                memory.add(folder / f"{part}.jsonl", module=str(part))
    return memory


def new_corpus(memory):
    return memory._services.corpus(replace(memory._services.view(), any_frame=False))


def compare(title, memory, questions):
    rows = []
    with sets.remembering():
        for question in questions:
            sparse, broad = new_corpus(memory), new_corpus(memory)
            broad.routes = False
            recalls = [question.recall(fit.walk(corpus, question.question)[0]) for corpus in (sparse, broad)]
            rows.append([*recalls, len(sparse.consulted)])
    routed, every, consulted = np.mean(rows, 0)
    print(
        f"{title} ({len(rows)}): {consulted:.2f} modules a query; recall {100 * routed:.1f}, searching all "
        f"{100 * every:.1f}",
        flush=True,
    )


def fit_weights(memory):
    """Softmax regression: the module of each `fit` question should come out on top."""
    corpus, rows, right = new_corpus(memory), [], []
    for name in NAMES:
        for question in sets.questions(name, "fit")[:50]:
            features = [routing.features(corpus, module, question.question) for module in corpus.scope.modules]
            rows.append([list(of_module.values()) for of_module in features])
            right.append([module.name == name for module in corpus.scope.modules])
    rows, right = np.array(rows), np.array(right)
    scale, weights = (rows - rows.mean(1, keepdims=True)).std((0, 1)), np.zeros(rows.shape[2])
    for _ in range(3000):
        chances = np.exp((scores := rows @ weights) - scores.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        weights = np.maximum(0, weights + 0.3 * ((right - chances)[..., None] * rows).sum(1).mean(0) / scale**2)
    print("weights", dict(zip(features[0], weights.round(2).tolist(), strict=True)))
    for margin in (2, 3, 4, 5, 6):
        chosen = scores >= scores.max(1, keepdims=True) - margin
        print(f"margin {margin}: {chosen.sum(1).mean():.2f} modules, the right one in {chosen[right].mean():.1%}")


if __name__ == "__main__":
    with ten_modules() as memory:
        if "--fit" in sys.argv:
            sys.exit(fit_weights(memory))
        unseen = (itertools.chain(sets.questions(name, "held-out"), sets.questions(name, "test")) for name in NAMES)
        compare("ten modules", memory, [q for found in unseen for q in [q for q in found if q.answers][:EACH]])
    with four_at_random() as memory:
        compare("hotpotqa in four", memory, sets.questions("hotpotqa", "test")[:60])
