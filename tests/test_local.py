"""The local navigator, with its real models, on the invented example."""

import asyncio
import re
import shlex

import pytest
from conftest import EXAMPLE, PROJECT

from traversal import Budget, Memory


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Which river runs through the town where Dorran Quill was born?", "Wend"),
        ("What did the husband of Maren Varn discover?", "Grey Hare"),
        ("In what year was the guild that Corin Adderly founded set up?", "1419"),
        ("Where was Dorran Quill's teacher born?", "Brackwater"),
        ("What is the capital of Tessary known for?", "floating market"),
        ("how did the husband of ysolde varn die?", "drowned"),
        ("When did the woman who wrote The Book of Bitter Roots die?", "1444"),
    ],
)
def test_a_chain_is_answered_through_sub_agents(example, question, expected):
    result = example.ask(question)
    assert expected in result.answer
    assert len(result.agents) > 1
    assert any(expected in citation.quote for citation in result.citations)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who was born first, Halvard Osk or Corin Adderly?", "Corin Adderly"),
        ("Which has more people, Saltmarrow or Brackwater?", "Brackwater"),
        ("Were Odile Fenwick and Corin Adderly born in the same town?", "yes"),
    ],
)
def test_several_things_are_looked_up_side_by_side(example, question, expected):
    result = example.ask(question)
    assert (result.answer, result.inferred) == (expected, True)
    assert [agent.parent for agent in result.agents] == [None, "0", "0"]
    assert len({citation.document for citation in result.citations}) == 2


def test_every_citation_is_at_its_line(example):
    citations = example.ask("Where was the man who poisoned Queen Ysolde born?").citations
    assert len(citations) >= 2
    for citation in citations:
        lines = (EXAMPLE / citation.document).read_text(encoding="utf-8").split("\n")
        assert citation.path == str(EXAMPLE / citation.document)
        assert citation.quote.split("\n")[0] in lines[citation.line - 1]


def test_the_readme_shows_what_its_command_prints(cli, monkeypatch):
    readme = (PROJECT / "README.md").read_text(encoding="utf-8")
    command, shown = re.search(r"/traversal (ask .*)\n```\n+```text\n((?s:.*?))```", readme).groups()
    monkeypatch.chdir(PROJECT)
    ran = cli(*shlex.split(command))
    assert [line.rstrip() for line in ran.out.split("\n")] == shown.split("\n")
    assert "Who poisoned Queen Ysolde?" in ran.err


def test_a_walk_finds_the_hop_that_the_question_does_not_name(example):
    hits = example.retrieve("Which festival is held in the birthplace of the royal apothecary?", k=2).hits
    assert {hit.document for hit in hits} == {"people/Dorran Quill.md", "places/Saltmarrow.md"}


def test_depth_zero_allows_no_sub_agent(example):
    assert len(example.ask("Where was Dorran Quill's teacher born?", budget=Budget(depth=0)).agents) == 1


@pytest.mark.parametrize("steps", [0, 1, 2, 7])
def test_steps_are_a_hard_limit(example, steps):
    result = example.ask("Where was Dorran Quill's teacher born?", budget=Budget(steps=steps))
    assert result.usage.steps <= steps
    assert result.stopped_by == "steps" or result.answer


def test_sync_calls_work_inside_a_running_loop_and_async_ones_beside_them(store):
    async def notebook():
        async with Memory(store) as memory:
            await memory.aadd(EXAMPLE)
            plain = memory.retrieve("Who abolished the salt tax?")
            return plain, *await asyncio.gather(
                memory.aretrieve("Who abolished the salt tax?"), memory.aask("Who abolished the salt tax?")
            )

    plain, twin, answer = asyncio.run(notebook())
    assert plain.hits == twin.hits
    assert answer.answer == "Maren Varn"


def test_models_work_offline_once_downloaded(example, monkeypatch):
    example.ask("Who abolished the salt tax?")
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was opened"))
    with Memory() as memory:
        assert memory.ask("What is the coin of Tessary?").answer.endswith("silver wick")


TEAM = {
    "Priya Nair.md": "# Priya Nair\n\nPriya is a staff engineer. She reports to [[Tom Becker]].",
    "Tom Becker.md": "# Tom Becker\n\nTom is the head of platform. His phone extension is 4411.",
    "Mei Chen.md": "# Mei Chen\n\nMei is a data engineer. She reports to [[Priya Nair]].",
    "Atlas.md": "# Atlas\n\nAtlas is led by [[Mei Chen]]. Launch is planned for 14 March 2027.\n\n"
    "## Risks\n\n- Vendor lock-in\n- Slow tax API\n- No load tests",
    "Beacon.md": "# Beacon\n\nBeacon is our alerting tool. It is led by [[Mei Chen]].",
    "vendors.csv": "vendor,service,annual_cost\nDatadog,monitoring,18000\nStripe,payments,32000\n",
}


@pytest.mark.parametrize(
    "question",
    ["When does Beacon launch?", "What is the phone extension of Priya Nair?", "Who does Tom Becker report to?"],
)
def test_a_fact_about_something_else_is_never_a_sure_answer(memory, folder, question):
    assert memory.ask(question, within=folder(TEAM)).status != "answered"


@pytest.mark.parametrize(
    ("question", "expected", "quoted"),
    [
        ("Who reports to Priya Nair?", "Mei Chen", "She reports to [[Priya Nair]]."),
        ("What does Stripe cost?", "32000", "Stripe,payments,32000"),
        ("What are the risks of Atlas?", "Vendor lock-in", "- Vendor lock-in"),
    ],
)
def test_titles_rows_and_lists(memory, folder, question, expected, quoted):
    result = memory.ask(question, within=folder(TEAM))
    assert expected in result.answer and any(quoted in citation.quote for citation in result.citations)
    assert "bear out" not in result.reason and memory.show("tom becker").passages


def test_an_e5_embedder_tells_related_from_unrelated_and_keeps_saved_answers(example):
    question = "Where was Dorran Quill's teacher born?"
    cold = example.ask(question)
    example.reindex("intfloat/e5-small-v2")
    warm = example.ask(question)
    assert warm.answer == cold.answer == "Brackwater" and warm.usage.steps < cold.usage.steps / 2
    embedder = example._services.embedder(())
    related, unrelated = embedder.embed(["Herons eat fish.", "The tax was raised in May."])
    [asked] = embedder.embed(["What does a heron feed on?"], asked=True)
    assert asked @ related > 0.4 > 0.2 > asked @ unrelated
