"""Compression: `python benchmarks/compression.py half` (a conversation) or `modular` (20 in a row, and the plot)."""

import functools
import random
import shutil
import sys
from collections import Counter
from datetime import UTC, datetime

import fit
import numpy as np
import sets

from traversal import Memory
from traversal.agent.roles import role
from traversal.bundled import Bundle
from traversal.consolidation import compression, interference
from traversal.documents import View
from traversal.evaluation.sets import read_set
from traversal.store.records.derived import Derived

PLOT = sets.HERE.parent / "docs/interference.svg"


def module(memory, name):
    return next(found for found in memory._services.view().modules if found.name == name)


def adopt(memory, name, masked, leads=()):
    """As `compress` does, but with no check of regression, which is what is being measured."""
    services, chosen = memory._services, module(memory, name)
    number = services.store.modules.draft(chosen, masked, 0)
    made = [Derived("digest", chosen.id, f"{number} {id}", text, sources=(id,)) for id, text in dict(leads).items()]
    services.store.derived.put(made, services.embedder(()).embed)
    services.store.modules.adopt(chosen, number, datetime.now(UTC))


def compress(memory, name, fraction):
    plan = compression.plan(memory._services.store, module(memory, name), fraction, Counter(), True, None)
    adopt(memory, name, plan.masked, plan.leads)


def half():
    recalls = [dict(halved(name)) for name in dict.fromkeys(q.module for q in sets.questions("locomo", "test"))]
    for way in recalls[0]:
        each = ", ".join(f"{found[way] / found['whole']:.0%}" for found in recalls)
        mean, whole = (np.mean([found[key] for found in recalls]) for key in (way, "whole"))
        print(f"{way}: recall@10 {100 * mean:.1f}, which is {mean / whole:.0%} (by conversation {each})")


def halved(name):
    questions = [question for question in sets.questions("locomo", "test") if question.module == name]
    with sets.scratch("locomo") as folder, Memory(folder / "store") as memory, sets.remembering():
        store = memory._services.store
        every = list(
            store.catalog.passages(memory._services.view(), store.modules.passages(module(memory, name))).values()
        )

        def recall():
            view, masked = View((module(memory, name),)), store.modules.masked(module(memory, name))
            walks = ((q, fit.walk(memory._services.corpus(view), q.question, k=10)[0]) for q in questions)
            return np.mean([q.recall([p for p in hits if p.id not in masked]) for q, hits in walks])

        def first_half(passages):
            sizes = np.cumsum([compression.size(passage) for passage in passages])
            return [passage.id for passage in passages[: np.searchsorted(sizes, sizes[-1] / 2)]]

        yield "whole", recall()
        for way, change in {
            "compressed": lambda: compress(memory, name, 0.5),
            "oldest half dropped": lambda: adopt(memory, name, first_half(every)),
            "random half dropped": lambda: adopt(memory, name, first_half(random.Random(0).sample(every, len(every)))),
        }.items():
            change()
            yield way, recall()


def series(memory, steps, questions):
    """ρ, Δ and regression at each step."""
    services, root = memory._services, role(Bundle(), "root")
    every = services.store.catalog.passages(
        services.view(), services.store.database.column("SELECT id FROM passages")
    ).values()
    queries = [
        interference.ProbeQuery(q.question, tuple(p for p in every if any(e.is_in(p, p.text) for e in q.evidence)))
        for q in questions
    ]

    def walker():
        view = View(services.view().modules)
        return functools.cache(lambda query: interference.walked(services.corpus(view), query.text, root))

    before = dict(zip(queries, map(walker(), queries), strict=True))
    for name, fraction in steps:
        compress(memory, name, fraction)
        changed, after = module(memory, name).id, walker()
        found = interference.measure(queries, changed, before.get, after)
        new = {query: after(query) if changed in old.consulted else old for query, old in before.items()}
        lost = np.mean([bool(before[query].found(query) - new[query].found(query)) for query in queries])
        before = new
        yield found["rho"], found["delta"], lost
    yield np.mean([len(walked.found(query)) / len(query.evidence) for query, walked in before.items()])


def modular():
    talks = read_set(sets.LOCOMO)
    questions = [q for name in sets.FOLDERS for q in sets.questions(name, "held-out")[:3]]
    questions += [
        q
        for name in talks.conversations
        for q in [q for q in talks.questions if q.module == name and q.evidence][40:43]
    ]
    results = {}
    with sets.scratch() as folder, sets.remembering():
        paths = {name: sets.documents(name) for name in sets.FOLDERS}
        for name, text in talks.conversations.items():
            (paths.setdefault(name, folder / f"{name}.json")).write_text(text)
        for layout in ("modular", "one module"):
            with Memory(folder / layout) as memory:
                for name, path in paths.items():
                    memory.add(path, module=name if layout == "modular" else "all")
                if layout == "modular":
                    steps, store = [(name, share) for share in (0.7, 0.4) for name in paths], memory._services.store
                    held = {
                        n: store.catalog.passages(memory._services.view(), store.modules.passages(module(memory, n)))
                        for n in paths
                    }
                    sizes = {name: sum(map(compression.size, found.values())) for name, found in held.items()}
                else:
                    # Each step takes as many words from the one module as it took from its own.
                    taken = np.cumsum([0.3 * sizes[name] for name, _ in steps]) / sum(sizes.values())
                    steps = [("all", 1 - share) for share in taken]
                *results[layout], final = series(memory, steps, questions)
            rho, delta, lost = np.mean(results[layout], 0)
            print(
                f"{layout}: ρ {rho:.2f}, Δ {delta:.3f}, regression {lost:.1%} a step; final recall {final:.0%}",
                flush=True,
            )
            shutil.rmtree(folder / layout)
    PLOT.write_text(plot(results), encoding="utf-8")


def plot(results):
    parts = ['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 270" font-family="sans-serif" font-size="13">']
    parts.append('<rect width="900" height="270" fill="white"/>')
    for column, title in enumerate(("ρ: queries that consult it", "Δ, in bits", "queries that lose evidence")):
        left, top = 50 + 295 * column, max(row[column] for rows in results.values() for row in rows) or 1
        parts.append(f'<text x="{left}" y="24" font-weight="bold">{title}</text>')
        parts.append(f'<path d="M{left} 40V210H{left + 230}" fill="none" stroke="#888"/>')
        parts += [f'<text x="{left - 6}" y="{y}" text-anchor="end">{v:.2f}</text>' for y, v in ((45, top), (214, 0))]
        parts += [
            f'<text x="{left + x}" y="228">{label}</text>' for x, label in ((0, 1), (75, "compression"), (220, 20))
        ]
        for rows, colour in zip(results.values(), ("#0072b2", "#d55e00"), strict=True):
            points = " ".join(f"{left + 12 * n},{210 - 170 * row[column] / top:.0f}" for n, row in enumerate(rows))
            parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
    parts.append('<text x="350" y="258" fill="#0072b2">— ten modules</text>')
    return "\n".join([*parts, '<text x="470" y="258" fill="#d55e00">— one module</text>', "</svg>\n"])


if __name__ == "__main__":
    {"half": half, "modular": modular}[sys.argv[1]]()
