"""A floor under recall and answers, on an invented world, so that a change of the inside cannot quietly lose them."""

import random
from statistics import fmean

import pytest

TRADES = ["cooper", "weaver", "glazier", "brewer", "mason", "printer", "saddler", "dyer"]
GOODS = ["rope", "cheese", "slate", "cider", "lace", "copper", "candles", "barley", "paper", "salt"]


def invent_world():
    """Pages by title, and questions, each with its answer and the titles of the pages that it needs."""
    dice = random.Random(12)

    def word():
        return "".join(dice.choice("bdfgklmnprstv") + dice.choice("aeiou") for _ in range(3)).title()

    towns = {word(): {"river": word(), "goods": dice.choice(GOODS)} for _ in range(20)}
    names = [f"{word()} {word()}" for _ in range(60)]
    people = {
        name: {"town": dice.choice(list(towns)), "year": year, "teacher": names[(number + 23) % len(names)]}
        for number, (name, year) in enumerate(zip(names, dice.sample(range(1600, 1800), len(names)), strict=True))
    }
    pages = {
        town: f"{town} is a market town that exports {facts['goods']}. The river {facts['river']} runs through it."
        for town, facts in towns.items()
    }
    for name, facts in people.items():
        born = f"{name} was a {dice.choice(TRADES)}, born in {facts['town']} in {facts['year']}."
        pages[name] = f"{born} {name.split()[0]}'s teacher was {facts['teacher']}."
    questions = []
    for name, other in zip(names[:4], names[30:34], strict=True):
        teacher, town = people[name]["teacher"], people[other]["town"]
        elder = min(name, other, key=lambda person: people[person]["year"])
        questions += [
            (f"Where was {name} born?", people[name]["town"], {name}),
            (f"In which town was the teacher of {name} born?", people[teacher]["town"], {name, teacher}),
            (f"Which river runs through the birthplace of {other}?", towns[town]["river"], {other, town}),
            (f"Who was born first, {name} or {other}?", elder, {name, other}),
        ]
    return pages, questions


PAGES, QUESTIONS = invent_world()


def recall(memory, **options):
    shares = []
    for question, _, needed in QUESTIONS:
        found = {hit.title for hit in memory.retrieve(question, 3, sync=False, **options).hits}
        shares.append(len(found & needed) / len(needed))
    return fmean(shares)


@pytest.fixture
def world(memory, folder):
    memory.add(folder({f"{title}.md": text for title, text in PAGES.items()}))
    return memory


def test_the_walk_finds_the_second_hop_that_a_plain_search_misses(world):
    assert recall(world) >= 0.95
    assert recall(world, walk=False) <= 0.85


def test_answers_are_right_and_those_marked_answered_are_the_surest(world):
    results = [(world.ask(question, learn=False, sync=False), truth) for question, truth, _ in QUESTIONS]
    assert sum(truth in (result.answer or "") for result, truth in results) >= 15
    answered = [truth in result.answer for result, truth in results if result.status == "answered"]
    assert len(answered) >= 12 and all(answered)
    assert world.ask("Who painted the ceiling of the Zorblax chapel?").status == "not_found"
