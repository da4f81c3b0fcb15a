"""The local navigator's grammar and comparisons, and the features that order the queue."""

from dataclasses import replace

import numpy as np
import pytest

from traversal.navigators.guided.grammar import parse
from traversal.navigators.guided.parts import Comparison
from traversal.navigators.guided.subquestions import combine
from traversal.retrieval.walk import Effort, Walk, frontier
from traversal.retrieval.walk.features import Scorer


def plan(question, best_passage=""):
    return parse(question, [], best_passage)


@pytest.mark.parametrize(
    ("question", "inner", "outer"),
    [
        ("Where does Pia Holm's manager live?", "Who is Pia Holm's manager?", "Where does X live?"),
        ("When was the founder of Brill Labs born?", "Who is the founder of Brill Labs?", "When was X born?"),
        ("Where was the woman who built Tern Mill born?", "Who built Tern Mill?", "Where was X born?"),
        ("Who is Pia Holm's father-in-law?", "Who is the spouse of Pia Holm?", "Who is the father of X?"),
    ],
)
def test_a_description_becomes_the_first_hop(question, inner, outer):
    chain = plan(question)
    assert (chain.inner, chain.outer("X")) == (inner, outer)


@pytest.mark.parametrize("question", ["Who is Pia Holm's manager?", "How large is the town of Tern?", "Who built it?"])
def test_one_hop_is_not_split(question):
    assert plan(question) is None


def test_a_relation_that_a_passage_states_is_not_split():
    assert plan("Who is Pia Holm's uncle?") and not plan("Who is Pia Holm's uncle?", "Her uncle is Bo Holm.")


@pytest.mark.parametrize(
    ("question", "how", "first"),
    [
        ("Which was built first, Tern Mill or Gull Mill?", "earlier", "When was Tern Mill built?"),
        ("Which has fewer rooms, Tern Mill or Gull Mill?", "less", "How many rooms does Tern Mill have?"),
        ("Do Tern Mill and Gull Mill have the same owner?", "same", "What is the owner of Tern Mill?"),
        ("Were Tern Mill and Gull Mill built in the same year?", "same", "What year was Tern Mill built in?"),
        ("Do Tern Mill and Gull Mill both grind the same grain?", "same", "What grain does Tern Mill grind?"),
    ],
)
def test_two_things_get_a_question_each(question, how, first):
    comparison = plan(question)
    assert (comparison.how, comparison.options) == (how, ("Tern Mill", "Gull Mill"))
    assert comparison.questions == (first, first.replace("Tern", "Gull"))


@pytest.mark.parametrize(
    ("how", "first", "second", "expected"),
    [
        ("earlier", "3 May 1911", "2 June 1911", "A"),
        ("later", "1911-05-03", "300 BC", "A"),
        ("more", "900,000", "1.2 million", "B"),
        ("less", "twelve", "9", "B"),
        ("more", "40", "40", None),
        ("earlier", "long ago", "1911", None),
        ("more", "900 m", "5 km", "B"),
        ("more", "900 m", "5 kg", None),
        ("same", "Italy", "italy", "yes"),
        ("same", "Austria", "Australia", "no"),
    ],
)
def test_code_compares_the_sub_answers(how, first, second, expected):
    combined = combine(Comparison(("A", "B"), ("", ""), how), first, second)
    assert (combined and combined.answer) == expected


def test_features_describe_the_way_to_a_passage(memory, folder):
    pages = {"Mill.md": "The mill was built by [[Pia Holm]].", "Pia Holm.md": "She was born in Tern in 1880."}
    memory.add(folder(pages | {"Soup.md": "Fry the onions slowly."}))
    corpus = memory._services.corpus(replace(memory._services.view(), any_frame=False))
    walk = Walk.new(corpus, "Where was the builder of the mill born?", Effort(5, [5]))
    walk.seed()
    ids = {passage.title: passage.id for passage in corpus.passages(walk.queue.ids)}
    walk.load(ids["Mill"])
    table = walk.frontier.features()

    def features(title, source):
        return {name: column[table.rows.index((ids[title], source))] for name, column in table.features.items()}

    linked, searched, unrelated = features("Pia Holm", ids["Mill"]), features("Pia Holm", None), features("Soup", None)
    assert linked["reached"] == 1 and linked["sources"] > unrelated["sources"]
    assert (searched["reached"], searched["hop similarity"], searched["similarity gap"]) == (
        0,
        0,
        linked["similarity gap"],
    )
    assert linked["adds to first"] > unrelated["adds to first"] == 0 and linked["rerank gap"] > unrelated["rerank gap"]
    assert ids["Mill"] not in [row.id for row in table.rows]
    assert set(Scorer.load(frontier.WEIGHTS).weights) <= table.features.keys(), "the weights name a missing feature"
    assert np.isfinite(list(table.features.values())).all()
