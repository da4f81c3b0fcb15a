"""`sweep` for people: its table, its price, its order, when it stops, and what it remembers."""

import csv
import random
import re
from typing import Literal

import pytest
import samples
from conftest import holds
from pydantic import BaseModel, Field
from server import Fault, answer, call
from test_faults import in_turn
from test_sweeps import ROUTINE, is_slice

from traversal import Budget, Memory, UsageError, actions
from traversal.retrieval.sweeping import stopping

ASKED = "Which valves leaked?"
LOG = {
    "2024-03-04.md": "The gauges were steady. Valve V-1 leaked on Monday, losing 1,200 litres.",
    "2024-03-05.md": "Oil was topped up in both compressors.",
    "2024-03-06.md": "Valve V-2 leaked. The fitter was called.",
}


def passages(seen):
    """The id and the text of each passage of a slice, with what is said of its place."""
    return re.findall(r"^\[(p\d+)\](.*?)(?=^\[p\d+\]|^</passage>)", seen.text, re.M | re.S)


def lines(seen):
    found = [(leak, id) for id, text in passages(seen) for leak in re.findall(r"Valve V-\d+ leaked", text)]
    return answer("\n".join(f"{leak} [{id}]" for leak, id in found))


def rows(seen):
    pattern = r"Valve (V-\d+) leaked(?: on (\w+), losing ([\d,]+))?"
    found = [(cells, id) for id, text in passages(seen) for cells in re.findall(pattern, text)]
    return [call("answer", rows=[[f"{valve} [{id}]", day, lost] for (valve, day, lost), id in found])]


@pytest.fixture
def log(memory, folder):
    memory.add(root := folder(LOG, "log"))
    return root


@pytest.mark.both_databases
def test_each_cell_has_its_quote_and_the_table_can_be_queried(memory, log, folder, serve):
    server = serve(rows)
    result = memory.sweep(ASKED, ["valve", "day=when it leaked", "litres"], **server.options)
    assert (result.status, result.table.columns) == ("answered", ["valve", "day", "litres"])
    assert result.table.rows == [("V-1", "Monday", "1,200"), ("V-2", None, None)]
    assert (result.table.documents, result.table.citations[1]) == (["2024-03-04.md", "2024-03-06.md"], [[2], [], []])
    assert result.citations[1].quote == "Valve V-2 leaked." and result.usage.calls == len(server.requests) == 1
    assert "day: when it leaked" in server.requests[0].text
    memory.add(folder({"makers.csv": "valve,maker\nV-1,Otley\nV-2,Brand\n"}))
    joined = memory.query("SELECT maker, litres, date FROM sweep JOIN makers USING (valve)")
    assert joined.rows == [("Otley", 1200, "2024-03-04"), ("Brand", None, "2024-03-06")]
    assert "has read only 3 of the 5 passages" in joined.warnings[0]
    assert memory.query(f"SELECT count(*) FROM {result.table.name}").derivation.lines[1].quote == "Valve V-2 leaked."


class Leak(BaseModel):
    valve: str
    day: Literal["Monday", "Tuesday"] | None = None
    litres: int | None = Field(None, description="how much was lost")


def test_a_pydantic_model_gives_columns_their_types(memory, log, serve):
    server = serve(rows)
    assert memory.sweep(ASKED, Leak, **server.options).table.rows[0] == ("V-1", "Monday", 1200)
    assert "one of: Monday, Tuesday" in server.requests[0].text and "lost (a number)" in server.requests[0].text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": None, "api_base": None}, "needs a chat model.*`find`.*`query`"),
        ({"columns": ["day", "Day"]}, "name each once"),
        ({"columns": 7}, "give a list"),
        ({"per_document": True}, "needs columns"),
        ({"columns": ["day"], "navigator": "guided"}, "calls tools"),
        ({"budget": Budget(depth=0)}, "depth"),
    ],
)
def test_a_sweep_that_cannot_be_made_says_why(memory, log, serve, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        memory.sweep(ASKED, **serve(None).options | arguments)


def test_an_invented_cell_is_left_empty_and_a_reworded_one_is_judged_once(memory, log, serve):
    def script(seen):
        first, _, last = (id for id, _ in passages(seen))
        return [call("answer", rows=[[f"V-1 [{first}]", "900 litres"], [f"V-2 [{last}]", "a bad burst"], ["V-3", ""]])]

    server = serve(script)
    server.judge = lambda seen: [call("verdict", unsupported=[1])]
    result = memory.sweep(ASKED, ["valve", "harm"], **server.options)
    assert (result.status, result.table.rows) == ("unsure", [("V-1", None), ("V-2", "a bad burst")])
    assert "lacks the number 900" in result.table.doubts[0] and "do not say" in result.table.doubts[1]
    assert "no true quote" in result.reason and "V-1" not in server.judged[0].text


def test_an_item_is_its_whole_line(memory, log, serve):
    server = serve(lambda seen: answer(f"Valve V-2 leaked. The fitter was called [{passages(seen)[2][0]}]"))
    assert memory.sweep(ASKED, **server.options).table.rows == [("Valve V-2 leaked. The fitter was called",)]


@pytest.mark.parametrize(
    ("uncited", "status"), [("Valve V-2 leaked", "unsure"), ("No other valve leaked.", "answered")]
)
def test_an_item_that_cites_nothing_puts_its_slice_in_doubt(memory, log, serve, uncited, status):
    server = serve(lambda seen: answer(f"Valve V-1 leaked [{passages(seen)[0][0]}]\n{uncited}"))
    assert memory.sweep(ASKED, **server.options).status == status


def test_a_number_in_another_unit_than_its_columns_stays_text(memory, folder, serve):
    class Terms(BaseModel):
        notice_days: int

    def script(seen):
        return [call("answer", rows=[[f"{re.search('is (.*)[.]', text)[1]} [{id}]"] for id, text in passages(seen)])]

    memory.add(folder({"a.md": "Notice is 30 days.", "b.md": "Notice is 2 months."}))
    result = memory.sweep("What is each notice period?", Terms, **serve(script).options)
    assert (result.status, result.table.rows) == ("unsure", [(30,), ("2 months",)])


def test_a_sweep_is_resumed_after_a_file_that_it_had_read_is_gone(store, hashed, folder, serve):
    root, server = folder(notes(100, 20)), serve(lines)
    with hashed(store) as memory:
        first = memory.sweep(ASKED, within=root, budget=Budget(tokens=6000), **server.options)
        (root / first.table.documents[0]).unlink()
        finished = memory.resume(first.run, budget=Budget(tokens=200_000))
    assert (first.status, finished.status, len(finished.table.rows)) == ("unsure", "answered", 19)


def test_rows_of_the_wrong_shape_do_not_count_as_read(memory, log, serve):
    result = memory.sweep(ASKED, ["valve", "day"], **serve(in_turn([call("answer", rows=[["V-1"]])])).options)
    assert (result.status, result.coverage.read) == ("unsure", 0) and "2 cells" in result.reason


def test_a_documents_row_is_joined_across_slices_and_shows_conflicts(memory, folder, serve):
    filler = "\n\n".join(f"## Clause {n}\n\n{' '.join(ROUTINE)} See item {n}." for n in range(90))
    contracts = {
        "acme.md": f"The party is Acme. Notice is 30 days.\n\n{filler}\n\nThe term is 2 years. Notice is 60 days.",
        "brand.md": "The party is Brand. Notice is 14 days.",
    }

    def script(seen):
        patterns = r"party is (\w+)", r"term is (\d+ years)", r"Notice is (\d+ days)"
        cells = [
            ["".join(f"{v} [{id}]" for v in re.findall(one, text)) for one in patterns] for id, text in passages(seen)
        ]
        return [call("answer", rows=[row for row in cells if any(row)], whole_documents=True)]

    server = serve(script)
    columns = ["party", "term", "notice"]
    result = memory.sweep("For each contract?", columns, within=folder(contracts), **server.options)
    assert len(server.requests) > 1 and result.status == "unsure"
    assert result.table.rows == [("Acme", "2 years", "30 days | 60 days"), ("Brand", None, "14 days")]
    assert result.table.doubts == ["its parts differ on notice", None]


CARRIED = "## Open\n\nValve V-9 leaked in the spring, and is still waiting for its new flange to come from the foundry."


def test_text_that_recurs_is_read_once_and_counted_everywhere(memory, folder, serve):
    memory.add(folder({f"2024-0{n}-01.md": f"## News\n\n{ROUTINE[n]}\n\n{CARRIED}" for n in range(1, 6)}))
    server = serve(lines)
    result = memory.sweep(ASKED, **server.options)
    assert "".join(server.received).count("foundry") == 1 and "(also in 2024-02-01;" in server.requests[0].text
    assert (result.table.rows, len(set(result.table.documents))) == ([("Valve V-9 leaked",)] * 5, 5)
    assert (result.status, result.coverage.read, result.answer) == ("answered", 10, "- Valve V-9 leaked [1-5]")


def test_a_copy_is_read_for_itself_if_an_item_rests_on_its_date(memory, folder, serve):
    memory.add(folder({f"2024-0{n}-01.md": CARRIED for n in (1, 2)}))

    def script(seen):
        return [
            call("answer", rows=[[f"V-9 [{id}]", re.search(r"2024-\d\d-01", text)[0]] for id, text in passages(seen)])
        ]

    result = memory.sweep(ASKED, ["valve", "meeting"], **serve(script).options)
    assert (result.status, result.table.rows) == ("answered", [("V-9", "2024-01-01"), ("V-9", "2024-02-01")])


def notes(count, leaks):
    """Notes of a hundred words. The leaks share a word that the question lacks."""
    dice = random.Random(0)
    found = {n: f"Valve V-{n} leaked brine." for n in dice.sample(range(count), leaks)}
    return {
        f"note-{n}.md": " ".join([f"Entry e{n}x.", *dice.choices(ROUTINE, k=8), found.get(n, "")]) for n in range(count)
    }


@pytest.mark.both_databases
def test_after_an_edit_only_what_changed_is_read_and_a_removed_file_takes_its_rows(store, hashed, folder, serve):
    root, server = folder(notes(200, 20)), serve(lines)
    with hashed(store) as memory:
        first = memory.sweep(ASKED, within=root, **server.options)
        assert 0.85 < first.coverage.expected_tokens / first.usage.tokens < 1.15
        gone, edited = first.table.documents[:2]
        (root / gone).unlink()
        (root / edited).write_text("Valve V-777 leaked too.")
        again = memory.sweep(ASKED, **server.options)
        assert (again.status, again.coverage.remembered, len(passages(server.requests[-1]))) == ("answered", 198, 1)
        assert memory.query("SELECT count(*), sum(item LIKE '%777%') FROM sweep").rows == [(19, 1)]
        assert memory.sweep(ASKED, **server.options).usage.calls == 0
        fresh = memory.sweep(ASKED, **server.options | {"model": "openai/other"})
        assert (fresh.coverage.remembered, fresh.table.rows) == (0, again.table.rows)


def test_what_a_reader_wrote_is_as_private_as_its_slice_and_falls_with_it(memory, store, log, folder, serve):
    private = folder({"ill.md": "The fitter has quinsy."}, "private")
    memory.add(private, local_only=True)

    def gossips(seen):
        return answer("".join(f"V-2 leaked, for his quinsy [{id}]" for id, text in passages(seen) if "V-2" in text))

    server = serve(gossips)
    memory.sweep(ASKED, **server.options)
    assert memory.sweep(ASKED, **server.options).usage.calls == 0 and len(server.judged) == 1
    assert memory.query("SELECT count(*) FROM sweep", modules="log").rows == [(0,)]
    hosted = serve(lines)
    result = memory.sweep(ASKED, **hosted.hosted)
    assert "quinsy" not in "".join(hosted.received) + result.model_dump_json() and result.coverage.remembered == 2
    with Memory(store, modules=["log"]) as tenant, pytest.raises(UsageError, match="no such table"):
        tenant.query("SELECT * FROM sweep")
    memory.remove(private)
    assert not holds(store, "quinsy")


@pytest.mark.parametrize("how", ["wrong", "delete", "no learning"])
def test_a_sweep_can_be_kept_from_being_remembered(memory, log, serve, how):
    server = serve(lines)
    run = memory.sweep(ASKED, learn=how != "no learning", **server.options).run
    if how != "no learning":
        memory.wrong(run) if how == "wrong" else memory.delete_runs([run])
    assert memory.sweep(ASKED, **server.options).coverage.remembered == 0


def test_finds_reorder_the_queue_and_a_sweep_can_stop_when_they_dry_up(store, hashed, folder, serve):
    server, question = serve(lines), "What went wrong?"
    with hashed(store) as memory:
        options = {"within": folder(notes(900, 90)), "budget": "deep", **server.options}
        result = memory.sweep(question, stop_early=True, **options)
        order = [text for seen in server.requests for _, text in passages(seen)]
        assert sum("leaked" in text for text in order[:300]) >= 85, "a fixed order would give about 30"
        assert len(passages(server.requests[0])) < len(passages(server.requests[-1])) / 2
        assert (result.status, result.stopped_by, len(result.table.rows)) == ("unsure", "dry", 90)
        assert result.coverage.read < 800 and result.coverage.items_left < 5
        assert re.search(r"dried up. The sweep read \d+ of 900.* may remain. Finishing takes about", result.reason)
        finished = memory.resume(result.run)
    assert (finished.status, finished.coverage.read, finished.table.rows) == ("answered", 900, result.table.rows)
    assert sum(len(passages(seen)) for seen in server.requests) == 900


@pytest.mark.parametrize("seed", range(3))
def test_the_stopping_rule_keeps_its_promise_in_a_random_order(seed):
    dice, short = random.Random(seed), 0
    for _ in range(20):
        verdicts = dice.sample([True] * 60 + [False] * 340, 400)
        read = next(n for n in range(20, 401, 20) if n == 400 or stopping.is_dry(verdicts[:n], 400 - n))
        short += sum(verdicts[:read]) < 57
    assert short <= 2


def test_the_command_says_its_price_prints_the_table_and_saves_it(memory, folder, serve, cli, tmp_path):
    memory.add(folder(LOG | {"sum.md": "The display read =1+1 when it failed."}))

    def script(seen):
        found = [(id, re.search(r"V-\d|=1\+1", text)) for id, text in passages(seen)]
        return [call("answer", rows=[[f"{match[0]} [{id}]"] for id, match in found if match])]

    command = "sweep", "What", "failed?", "--column", "what", "--price", "3,3", *serve(script).flags
    priced = cli(*command, "--max-calls", 0)
    assert re.search(r"4 passages to read, for about \d+ tokens \(\$0.01\). The budget does not cover", priced.err)
    assert "V-2\t2024-03-06.md:1\n" in cli(*command).out
    assert [cli(*command, "--output", tmp_path / name).code for name in ("a.csv", "a.xlsx")] == [0, 0]
    saved = {row["what"]: row for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())}
    assert (saved["V-2"]["what quote"], saved["'=1+1"]["what source"]) == ("Valve V-2 leaked.", "sum.md:1")
    assert "what: =1+1" in "".join(samples.bodies("a.xlsx", (tmp_path / "a.xlsx").read_bytes()))


def test_a_navigator_sees_a_hundred_rows_and_queries_the_rest(store, hashed, folder, serve):
    turns = in_turn(
        [call("sweep", question=ASKED, columns=["valve", "day", "litres"])],
        [call("query", query="SELECT count(DISTINCT valve) AS n FROM s1")],
        answer("130 [q1]"),
    )
    server = serve(lambda seen: rows(seen) if is_slice(seen) else turns(seen))
    with hashed(store) as memory:
        result = memory.ask("How many valves leaked?", within=folder(notes(130, 130)), **server.options)
    shown = server.requests[-2].texts[-1]
    assert shown.count("valve: V-") == 100 and "30 more items" in shown and "which the budget covers" in shown
    assert (result.status, result.citations[0].derivation.total) == ("answered", 130)


def test_a_navigator_is_told_the_price_of_what_its_budget_cannot_cover(store, hashed, folder, serve):
    sweep = [call("sweep", question=ASKED, scope=["note-1*"])]
    turns = in_turn(sweep, sweep, answer("[s1]"))
    server = serve(lambda seen: lines(seen) if is_slice(seen) else turns(seen))
    with hashed(store) as memory:
        result = memory.ask(ASKED, within=folder(notes(200, 20)), budget=Budget(tokens=16_000), **server.options)
    first, second, third = server.requests[:3]
    assert "for all, more than you have" in first.text and is_slice(third)
    assert re.search(r"not started: 111 passages to read, for about [\d,]+ tokens, which is more", second.text)
    assert "scope was only 111 of the 200 passages in view" in result.reason


def test_a_navigator_of_ones_own_can_fill_columns(memory, log):
    class Reader:
        def decide(self, state):
            assert state.is_slice and state.columns == ("valve",)
            found = [(valve, one.id) for one in state.workspace for valve in re.findall(r"V-\d", one.text)]
            return [actions.Answer(rows=[[f"{valve} [p{id}]"] for valve, id in found])]

    assert memory.sweep(ASKED, ["valve"], navigator=Reader()).table.rows == [("V-1",), ("V-2",)]


def test_a_model_that_fails_for_good_leaves_the_sweep_unsure(memory, log, serve):
    result = memory.sweep(ASKED, **serve(in_turn(Fault(400, "no such model"))).options)
    assert (result.status, result.table.rows) == ("unsure", []) and "no such model" in result.reason
