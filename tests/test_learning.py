import random
from datetime import UTC, datetime, timedelta

import pytest
from conftest import EXAMPLE, holds
from server import Fault, answer, call

from traversal import Budget, Memory, UsageError
from traversal.consolidation.sleep import MOST_LINKS

CHAIN = "Where was Dorran Quill's teacher born?"
START = datetime(2030, 1, 1, tzinfo=UTC)


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now


def learned(memory):
    status = memory.status()
    return status.saved_answers, status.learned_links


def test_a_question_asked_again_is_cheaper_and_still_cites_sources(example):
    cold = example.ask(CHAIN)
    saved_answers, learned_links = learned(example)
    assert saved_answers > 0 and learned_links > 0
    for warm in [example.ask(CHAIN) for _ in range(4)] + [example.ask("Where was the teacher of Dorran Quill born?")]:
        assert (warm.status, warm.answer, warm.citations) == ("answered", cold.answer, cold.citations)
        assert warm.usage.steps <= cold.usage.steps / 2
    assert learned(example) == (saved_answers, learned_links)


def test_a_question_that_shares_a_hop_does_not_work_it_out_again(example):
    other = "What bird did Dorran Quill's teacher keep?"
    cold = example.ask(other, learn=False)
    example.ask(CHAIN)
    warm = example.ask(other)
    assert warm.answer == cold.answer
    assert len(warm.agents) < len(cold.agents)


@pytest.mark.parametrize("times", [20, pytest.param(50, marks=pytest.mark.slow)])
def test_many_askings_leave_one_saved_answer(memory, folder, serve, times):
    memory.add(folder({"gate.md": "The gate code is 4417."}))
    server = serve(lambda _: answer("4417", "The gate code is 4417."))
    for _ in range(times):
        assert memory.ask("What is the gate code?", **server.options).citations[0].document == "gate.md"
    assert learned(memory) == (1, 0)
    assert "Earlier answers" in server.requests[-1].text


def test_no_learn_and_search_leave_the_graph_untouched(example):
    example.ask(CHAIN, learn=False)
    example.retrieve(CHAIN)
    assert learned(example) == (0, 0)


def test_a_newer_document_is_still_found(memory, folder):
    memory.add(folder({"team.md": "Ana is on the team.", "other.md": "The office is in Oslo."}))
    assert memory.ask("Who is on the team?").answer == "Ana"
    folder({"bo.md": "Bo joined the team."})
    for _ in range(2):
        assert {citation.document for citation in memory.ask("Who is on the team?").citations} == {"team.md", "bo.md"}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("What was the capital in 1995?", "What was the capital in 1950?", "Bonn"),
        ("Who is the father of Ada?", "Who is the mother of Ada?", "Edith"),
        ("Where does Ada live?", "Where does Carl live?", "Lima"),
    ],
)
def test_a_like_question_never_gets_the_saved_answer(memory, folder, first, second, expected):
    facts = ["In 1950 the capital was Bonn.", "In 1995 the capital was Berlin.", "Ada's father is Carl."]
    facts += ["Ada's mother is Edith.", "Ada lives in Quito.", "Carl lives in Lima."]
    memory.add(folder({f"{n}.txt": fact for n, fact in enumerate(facts)}))
    memory.ask(first)
    assert memory.ask(second).answer == expected


def test_a_judgement_is_saved_and_leads_a_larger_question(memory, folder, serve):
    memory.add(folder({"a.md": "I adored Lisbon.", "b.md": "Oslo bored me.", "c.md": "Kyoto was wonderful."}))
    server = serve(lambda _: answer("Lisbon", "I adored Lisbon.", inferred=True))
    memory.ask("What are my favourite European cities?", **server.options)
    memory.ask("What are my favourite cities?", **server.options)
    assert "- What are my favourite European cities? Lisbon (from p1)" in server.requests[-1].text


@pytest.mark.both_databases
def test_what_was_derived_falls_with_its_source(memory, folder, store):
    notes = folder({"gate.md": "The gate code is zebrafish.\n\n## More\n\nIt is blue.", "b.md": "Bees."})
    memory.add(notes)
    memory.ask("What is the gate code?", remember=True)
    folder({"gate.md": "The gate code is zebrafish.\n\n## More\n\nIt is red."})
    assert learned(memory)[0] == 1
    memory.sync()
    assert learned(memory)[0] == 0
    memory.ask("What is the gate code?", remember=True)
    memory.remove(notes / "gate.md")
    assert holds(store, "zebrafish") == []


@pytest.mark.both_databases
def test_show_says_where_things_came_from_and_wrong_takes_them_back(example, cli):
    run = example.ask(CHAIN).run
    shown = cli("show", "people/Dorran Quill.md").out
    assert f"last by run {run} (strength 1.00)" in shown and f"answer: {CHAIN}" in shown
    assert example.show(example.show("people/Odile Fenwick.md").derived[0].id).passages
    assert cli("wrong", run).code == 0
    assert learned(example) == (0, 0)
    assert example.ask(CHAIN).status == "unsure"
    assert learned(example) == (0, 0)


def test_aliases_and_links_of_the_user_survive_sync(memory, folder):
    pages = {"a.md": "The launch is run by [[b]].", "b.md": "She sits in room 4.", "c.md": "Parking is free."}
    memory.add(folder(pages))
    memory.alias("c.md", "Project Heron")
    memory.link("a.md", "c.md")
    memory.unlink("a.md", "b.md")
    folder({name: f"{text} Really." for name, text in pages.items()})
    via = {hit.document: hit.via for hit in memory.retrieve("Who runs the launch?").hits}
    assert "made by you" in via["c.md"] and "link" not in via["b.md"]
    assert memory.retrieve("What about project heron?").hits[0].document == "c.md"
    with pytest.raises(UsageError, match="name two documents"):
        memory.link("a.md", "a.md")


@pytest.mark.both_databases
def test_aliases_and_links_of_the_user_follow_a_rename(memory, folder):
    pages = {"a.md": "The launch is run by [[b]].", "b.md": "She sits in room 4.", "c.md": "Parking is free."}
    root = folder({**pages, "copy.md": pages["c.md"], "rows.jsonl": '{"text": "Red."}\n{"text": "Blue."}'})
    memory.add(root)
    memory.alias("c.md", "Project Heron")
    memory.link("a.md", "c.md")
    memory.link("a.md", "rows.jsonl#2")
    memory.unlink("a.md", "b.md")
    (root / "old").mkdir()
    for name, new in {"a.md": "old/z.md", "c.md": "lot.md", "rows.jsonl": "colours.jsonl"}.items():
        (root / name).rename(root / new)
    memory.sync()

    def own():
        return {link.document for link in memory.show("old/z.md").links if link.origin == "user"}

    assert own() == {"lot.md", "colours.jsonl#2", "b.md"}
    assert "link" not in {hit.document: hit.via for hit in memory.retrieve("Who runs the launch?").hits}.get("b.md", "")
    assert memory.retrieve("What about project heron?").hits[0].document == "lot.md"
    # A copy that was there before is another document, so a deletion hands it nothing.
    (root / "lot.md").unlink()
    memory.sync()
    assert own() == {"colours.jsonl#2", "b.md"}


def test_over_a_year_useful_links_survive_and_a_tempting_one_dies(example, store, serve):
    """Twice a month. The tempting link was learned once, and is followed on every later day in vain."""
    poison, born, comet = "Queen Ysolde was poisoned by", "He was born in [[Saltmarrow]]", "discovered the comet"
    clock, question = Clock(), "Where was the poisoner of Queen Ysolde born?"
    server = serve(lambda seen: answer("Saltmarrow", poison, born))
    with Memory(store, clock=clock) as memory:
        ids = [int(memory.retrieve(text, walk=False).hits[0].passage[1:]) for text in (poison, comet)]
        memory._services.store.learned_links.reinforce(*ids, "", START, None)
        sizes = []
        for day in range(0, 365, 14):
            clock.now = START + timedelta(day)
            memory.ask(question, **server.options)
            sizes.append(learned(memory))
        links = [link for link in memory.show(f"p{ids[0]}").links if link.origin != "author"]
    assert [(link.document, link.strength) for link in links] == [("people/Dorran Quill.md", 1)]
    assert (sizes[0], sizes[-1]) == ((1, 2), (1, 1))


def test_spaced_successes_last_longer_than_crammed_ones(example, cli):
    learned_links = example._services.store.learned_links
    for n in range(20):
        learned_links.reinforce(1, 2, "", START - timedelta(minutes=n), None)
        learned_links.reinforce(3, 4, "", START - timedelta(days=7 * n), None)
    dry = cli("sleep", "--now", "2030-04-01", "--dry-run").out
    assert "Would forget 1 learned link" in dry and learned(example) == (0, 2)
    example.sleep("2030-04-01")
    assert [(link.a, link.b) for link in learned_links.every("")] == [(3, 4)]
    example.sleep("2040-01-01")
    assert learned(example) == (0, 0)
    assert example.add(EXAMPLE).links == 14


@pytest.mark.parametrize("chat", [False, True])
def test_a_crowded_passage_loses_its_least_useful_links(example, serve, chat):
    learned_links, others = example._services.store.learned_links, list(range(2, MOST_LINKS + 3))
    for other in others:
        learned_links.reinforce(1, other, "", START + timedelta(hours=other), None)
    options = serve(lambda _: "3: unrelated").options if chat else {}
    example.sleep(START + timedelta(1), **options)
    assert set(others) - {link.b for link in learned_links.every("")} == {4 if chat else 2}


@pytest.mark.both_databases
def test_unused_answers_and_old_runs_go(example, store, monkeypatch):
    monkeypatch.setattr("traversal.store.records.journal._LEAST_RUNS", 1)
    with Memory(store, clock=lambda: START) as memory:
        memory.ask("Who abolished the salt tax?")
        last = memory.retrieve("salt").run
        assert not memory.sleep(START + timedelta(20)).forgotten_runs
        memory.sleep(START + timedelta(100))
        assert (learned(memory), memory.status().runs, memory.trace().run) == ((0, 0), 1, last)


def test_sleep_asks_a_chat_model_for_links_once_and_within_its_budget(example, serve):
    def script(seen):
        if "Each pair" in seen.text:
            return "1: a likely question\n99: no such pair"
        return [call("rank", load=3), *answer("")]

    server = serve(script)
    for question in ("Who kept a heron?", "What is the coin?"):
        example.ask(question, **server.options)
    assert example.sleep(budget=Budget(calls=0), **server.options).stopped_by == "calls"
    slept = example.sleep(**server.options)
    assert (slept.linked, slept.usage.calls, learned(example)[1]) == (1, 1, 1)
    assert example.sleep(**server.options).usage.calls == 0


def test_question_seeds_lead_to_a_passage_that_search_misses(memory, folder, serve):
    dice, fillers = random.Random(1), ["supper", "lunch", "recipe", "soup", "dinner", "kitchen", "cook", "meal"]
    files = {f"{n}.txt": f"What to {' '.join(dice.sample(fillers, 4))} tonight." for n in range(30)}
    notes, question = folder(files | {"x.txt": "Blk 7, model_cache 2."}), "Where do I keep the soup recipe?"

    def script(seen):
        return "".join(f"{line[1:].partition(']')[0]}: {question}\n" for line in seen.text.split("\n") if "Blk" in line)

    memory.add(notes)
    assert "x.txt" not in [hit.document for hit in memory.retrieve(question).hits]
    with pytest.raises(UsageError, match="need a chat model"):
        memory.add(notes, questions=True)
    short = memory.add(notes, questions=True, budget=Budget(calls=1), **serve(lambda _: Fault(500)).options)
    assert (short.questions, "limit on calls" in short.warnings[-1]) == (0, True)
    assert memory.add(notes, questions=True, **serve(script).options).questions == 1
    hit = memory.retrieve(question).hits[0]
    assert (hit.document, hit.via) == ("x.txt", "question seed")


def test_a_saved_answer_goes_with_a_source_that_only_a_sub_agent_read(memory, folder, store, serve):
    def script(seen):
        if "salary" in seen.question:
            return answer("zebrafish", "The salary is zebrafish.")
        return [call("delegate", questions=["What is the salary?"])] if seen.turn == 1 else answer("Oslo", "in Oslo")

    notes = folder({"pay.md": "The salary is zebrafish.", "office.md": "The office is in Oslo."})
    memory.ask("Where is the office?", within=notes, **serve(script).options)
    memory.remove(notes / "pay.md")
    assert (learned(memory)[0], holds(store, "zebrafish")) == (0, [])


def test_a_saved_answer_ends_with_its_fact_and_its_scope(store):
    clock, question = Clock(), "Who is the chair of the club?"
    with Memory(store, clock=clock) as memory:
        terms = [{"text": "The chair of the club is Ana.", "valid_to": "2030-02"}]
        memory.add_records([*terms, {"text": "The chair of the club is Bo.", "valid_from": "2030-02"}])
        assert memory.ask(question).answer == "Ana"
        clock.now += timedelta(40)
        assert memory.ask(question).answer == "Bo"
        memory.remember("Cy lives in Oslo.", at="2024", module="new")
        memory.remember("Cy lives in Rome.", at="2019", module="old")
        alone, both = (memory.ask("Where does Cy live?", modules=scope) for scope in ("old", None))
        assert (alone.answer, both.guess) == ("Rome", "Oslo")


def test_a_wrong_mark_outlives_the_erasing_of_its_run(memory, folder):
    memory.add(folder({"gate.md": "The gate code is 4417.", "roses.md": "Roses."}))
    memory.ask("What is the gate code?")
    memory.retrieve("roses")
    memory.wrong()
    folder({"roses.md": "Red roses."})
    assert memory.ask("What is the gate code?").reason == "You marked this answer wrong before."


def test_an_answer_on_which_sources_differ_is_not_saved(memory):
    refunds = {"2023-05-01": "A refund takes five working days.", "2024-02-01": "A refund takes one working day."}
    memory.add_records([{"title": "Refunds", "text": text, "date": day} for day, text in refunds.items()])
    first, again = memory.ask("How long does a refund take?"), memory.ask("How long does a refund take?")
    assert first.reason.startswith("Sources differ") and (again.status, again.reason) == ("unsure", first.reason)
