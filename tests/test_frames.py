import json

import pytest
from conftest import span

from traversal import Memory, UsageError
from traversal.text import frames

pytestmark = pytest.mark.both_databases

CAPITAL = "What is the capital of Germany?"


@pytest.fixture
def germany(memory, folder):
    records = [
        {"id": "berlin", "text": "The capital of Germany is Berlin.", "valid_from": "1990-10-03"},
        {"id": "bonn", "text": "The capital of Germany is Bonn.", "valid_from": 1949, "valid_to": "1990-10-03"},
    ]
    memory.add(folder({"facts.jsonl": "\n".join(map(json.dumps, records))}))
    novel = {
        "one.md": "The capital of Germany is Flensburg. See [[two]].\n\n## Fleet\n\nThe fleet is led by Atvar.",
        "two.md": "---\nframe: colonization/book-2\n---\nThe capital of Germany is Nuremberg.",
    }
    memory.add(folder(novel, "novel"), frame="Colonization")
    return memory


@pytest.mark.parametrize(
    ("scope", "city"),
    [
        ({}, "Berlin"),
        ({"as_of": "1970"}, "Bonn"),
        ({"as_of": "1990-10-02"}, "Bonn"),
        ({"as_of": "1990-10-03"}, "Berlin"),
        ({"frame": "colonization"}, "Flensburg"),
        ({"frame": "colonization/book-2"}, "Nuremberg"),
    ],
)
def test_the_capital_depends_on_the_frame(germany, scope, city):
    result = germany.ask(CAPITAL, **scope)
    assert (result.answer, len(result.citations)) == (city, 1)


def test_nothing_leaks_from_a_frame_even_after_learning_and_sleep(germany):
    germany.remember("Flensburg is lovely as the capital.", frame="colonization", at="2020-01-01")
    germany.ask(CAPITAL, frame="colonization", remember=True)
    germany.ask(CAPITAL, as_of="1970")
    germany.sleep()
    for result in germany.ask(CAPITAL), germany.context(CAPITAL), germany.trace():
        assert "Flensburg" not in result.model_dump_json()
    assert germany.ask(CAPITAL).answer == "Berlin"
    assert "lovely" in germany.context(frame="colonization").text


def test_an_inner_frame_inherits(germany):
    assert germany.ask("Who leads the fleet?", frame="colonization/book-2").answer == "Atvar"


def test_an_unscoped_question_says_when_only_another_frame_has_evidence(germany):
    result = germany.ask("Who leads the fleet?")
    assert (result.status, result.warnings) == (
        "not_found",
        ["Only another frame has evidence; ask with --frame 'colonization'."],
    )
    with pytest.raises(UsageError, match="the frames are: colonization"):
        germany.ask(CAPITAL, frame="colonisation")


def test_the_default_frame_is_a_setting(germany, store, monkeypatch):
    monkeypatch.setenv("TRAVERSAL_FRAME", "colonization")
    with Memory(store) as memory:
        assert [memory.ask(CAPITAL, **scope).answer for scope in ({}, {"frame": ""})] == ["Flensburg", "Berlin"]


def test_a_year_in_the_question_only_reorders_and_the_trace_shows_it(germany, cli):
    hits = germany.retrieve("What was the capital of Germany in 1970?").hits
    assert [hit.document for hit in hits] == ["bonn", "berlin"]
    shown = cli("trace").out
    assert "; holds in 1970" in shown and "does not hold in 1970" in shown


STORY = """# The Dye

## Chapter 1

Mira has brown hair.

## Chapter 2

<!-- common: true -->
Mira dyed her hair, and now her hair is red.

## Chapter 3

Mira met Tom at the market.

### Long ago

<!-- chapter: 0 -->
As a baby, Mira had blonde hair.

### Evening

<!-- frame: dye/@tom -->
Tom thought that Mira laughed a lot.
"""


@pytest.mark.parametrize(
    ("scope", "colour"),
    [
        ({"as_of": "chapter 1"}, "brown"),
        ({"as_of": "chapter 3"}, "red"),
        ({}, "red"),
        ({"as_of": "chapter 0"}, "blonde"),
    ],
)
def test_a_character_has_the_right_hair(memory, folder, scope, colour):
    memory.add(folder({"dye.md": STORY}), frame="dye")
    assert span(memory.ask("What colour is Mira's hair?", frame="dye", **scope)) == colour


def test_a_point_of_view_knows_only_its_own_and_common_knowledge(memory, folder):
    memory.add(folder({"dye.md": STORY}), frame="dye")
    result = memory.ask("What colour was Mira's hair as a baby?", frame="dye/@tom")
    assert "blonde" not in result.model_dump_json()
    assert {hit.heading for hit in result.hits} == {"Chapter 2", "Chapter 3 > Evening"}


@pytest.mark.parametrize(
    ("text", "number"), [("CHAPTER XIV. Fog", 14), ("ch-03", 3), ("Chapter Two", 2), ("child", None), ("Much 3", None)]
)
def test_chapter_numbers(text, number):
    assert frames.chapter(text) == number
