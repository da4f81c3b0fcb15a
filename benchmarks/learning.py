"""What learning saves and costs: `python benchmarks/learning.py [--quick]`.

Rewordings need questions of our own, so they and the simulated year use an invented world.
"""

import random
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import sets

from traversal import Memory
from traversal.answers.quotes import f1

dice = random.Random(0)
TRADES = ["cooper", "weaver", "glazier", "brewer", "mason", "printer"]
WORDINGS = [
    ("Where was {}'s teacher born?", "In which town was the teacher of {} born?", "town"),
    ("What was the trade of {}'s teacher?", "Which trade did the teacher of {} have?", "trade"),
    ("When was the teacher of {} born?", "In what year was {}'s teacher born?", "year"),
    ("Where was the teacher of {} born?", "What is the birthplace of {}'s teacher?", "town"),
]


def word():
    return "".join(dice.choice("bdfgklmnprstv") + dice.choice("aeiou") for _ in range(3)).title()


def world(folder):
    names, towns = [f"{word()} {word()}" for _ in range(200)], [word() for _ in range(40)]
    people = {
        name: {"town": dice.choice(towns), "trade": dice.choice(TRADES), "year": str(dice.randint(1600, 1800))}
        for name in names
    }
    folder.mkdir()
    for number, (name, facts) in enumerate(people.items()):
        facts["teacher"] = names[(number + 100) % 200]
        text = f"{name} was a {facts['trade']} by trade, born in {facts['town']} in {facts['year']}. "
        (folder / f"{name}.md").write_text(f"{text}{name.split()[0]}'s teacher was {facts['teacher']}.")
    return people


def savings(memory, people):
    rows = {"reworded": [], "sharing a hop": []}
    for number, name in enumerate(list(people)[:24]):
        (first, again, fact), (other, _, other_fact) = WORDINGS[number % 4], WORDINGS[1 if number % 4 != 1 else 2]
        later = {"reworded": (again, fact), "sharing a hop": (other, other_fact)}
        cold = {kind: memory.ask(text.format(name), learn=False) for kind, (text, _) in later.items()}
        memory.ask(first.format(name))
        for kind, (text, wanted) in later.items():
            results, right = (
                (cold[kind], memory.ask(text.format(name), learn=False)),
                people[people[name]["teacher"]][wanted],
            )
            rows[kind].append([*(r.usage.steps for r in results), *(f1(r.answer, [right]) >= 0.5 for r in results)])
    for kind, found in rows.items():
        cold_steps, steps, cold_right, right = np.mean(found, 0)
        print(
            f"{kind}: {steps / cold_steps:.0%} of the cold {cold_steps:.1f} steps; right {right:.0%}, cold "
            f"{cold_right:.0%}",
            flush=True,
        )


def year(folder, people):
    """A question a day: mostly one of ten, otherwise one of fifty others."""
    now, names = datetime(2030, 1, 1, tzinfo=UTC), list(people)
    with Memory(folder / "year", clock=lambda: now) as memory:
        memory.add(folder / "world")
        for day in range(1, 366):
            now += timedelta(1)
            memory.ask(
                WORDINGS[0][0].format(dice.choice(names[:10] if dice.random() < 0.7 else names[10:60])), sync=False
            )
            if day % 91 == 0:
                status, database = memory.status(), memory._services.store.database
                size = database.value("PRAGMA page_count") * database.value("PRAGMA page_size") / 1e6
                print(
                    f"day {day}: {status.learned_links} links, {status.saved_answers} answers, {status.runs} runs, "
                    f"{size:.2f} MB"
                )
        kept = sum(any(link.origin == "use" for link in memory.show(f"{name}.md").links) for name in names[:10])
        print(f"{kept} of the 10 usual questions still have their link", flush=True)


def unrelated():
    test = sets.questions("2wiki", "test")
    with sets.scratch("2wiki") as folder, Memory(folder / "store") as memory:

        def recall():
            return 100 * np.mean([q.recall(memory.retrieve(q.question, sync=False).hits) for q in test[66:120]])

        cold = recall()
        for question in sets.questions("2wiki", "fit") + test[:66]:
            memory.ask(question.question, sync=False)
        print(
            f"unrelated questions: recall {cold:.1f} cold, {recall():.1f} after 300 ({memory.status().saved_answers} "
            "saved answers)"
        )


with sets.remembering(), sets.scratch() as scratch:
    invented = world(scratch / "world")
    with Memory(scratch / "store") as opened:
        opened.add(scratch / "world")
        savings(opened, invented)
    if "--quick" not in sys.argv:
        year(scratch, invented)
        unrelated()
