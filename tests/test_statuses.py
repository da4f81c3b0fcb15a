"""A status tells the truth, a limit holds, and no argument is passed over."""

import json

import pytest
from conftest import EXAMPLE
from server import Fault, answer, call

from traversal import Budget, Memory, UsageError
from traversal.models import calibration

VALVES = {"a.md": "Valve V-1 leaked.", "b.md": "Valve V-2 held."}
RENT = "The rent is 900 euros."


def sweeps(scope=(), during=lambda: None):
    def script(seen):
        if len(seen.body["tools"]) == 1:
            during()
            lines = seen.text.split("\n")
            leaks = [f"{line} {lines[at - 1].split()[0]}" for at, line in enumerate(lines) if line.endswith("leaked.")]
            return answer("\n".join(leak for leak in leaks if leak.startswith("Valve")))
        is_swept = "items of sweep" in seen.text
        return answer("[s1]") if is_swept else [call("sweep", question="Which valves leaked?", scope=list(scope))]

    return script


def swept(memory, serve, script, **options):
    return memory.ask("List every valve that leaked.", **serve(script).options, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.eml",
            "From: Ida Berg <ida@shop.test>\nDate: 2 Mar 2026 09:00 +0000\nSubject: Food\n\nI am allergic to sesame.",
        ),
        ("a.md", "**Ida:** I am allergic to sesame.\n**Åse:** Noted.\n"),
        ("a.txt", "[09:00] Ida: I am allergic to sesame.\n"),
        ("a.txt", "14/03/2026, 09:00 - Ida: I am allergic to sesame.\n14/03/2026, 09:01 - Ola: Noted, thanks.\n"),
    ],
)
def test_someone_elses_i_is_not_mine(memory, folder, serve, name, text):
    memory.add(folder({name: text}))
    assert memory.ask("What am I allergic to?").status == "unsure"
    says = serve(lambda _: answer("sesame", "I am allergic to sesame."))
    mine, hers = (memory.ask(f"What {who} allergic to?", **says.options) for who in ("am I", "is Ida"))
    assert (mine.status, hers.status) == ("unsure", "answered") and "in the source is Ida" in mine.reason


@pytest.mark.parametrize(
    ("name", "content"),
    [("sub/c.pdf", b"%PDF-1.4 broken"), ("sub/c.doc", b"old"), ("sub/c.jsonl", '{"text": "A pump."}\n{"te')],
)
def test_a_sweep_names_the_file_that_it_could_not_read(memory, folder, serve, name, content):
    memory.add(folder({"ok/d.md": "Valve V-3 leaked.", ".hidden": "x", "uv.lock": "x", "empty.md": "", name: content}))
    result = swept(memory, serve, sweeps())
    assert (result.status, result.coverage.unread) == ("unsure", [name]) and name in result.reason
    assert swept(memory, serve, sweeps(["ok"])).status == "answered"


@pytest.mark.parametrize("is_synced", [False, True])
def test_a_sweep_names_a_file_that_was_added_while_it_ran(memory, store, folder, serve, is_synced):
    def add_one():
        folder({"c.md": "Valve V-3 leaked."})
        if is_synced:
            with Memory(store) as other:
                other.sync()

    memory.add(folder(VALVES))
    result = swept(memory, serve, sweeps(during=add_one))
    assert (result.status, result.coverage.unread) == ("unsure", ["c.md"])


def test_a_resumed_sweep_reads_what_was_added_meanwhile(memory, folder, serve):
    memory.add(folder(VALVES))
    first = swept(memory, serve, sweeps(), budget=Budget(calls=2))
    folder({"c.md": "Valve V-3 leaked."})
    result = memory.resume(first.run, budget=Budget(calls=9))
    assert (result.status, result.coverage.read) == ("answered", 3) and "V-3" in result.answer


def test_an_answer_in_a_guessed_encoding_is_unsure_until_the_encoding_is_named(memory, folder, serve):
    notes = folder({"staff.txt": "The treasurer is Anna Woźniak.\n\nThe hall seats 80 people.".encode("cp1250")})
    memory.add(notes)
    result = memory.ask("Who is the treasurer?")
    assert result.status == "unsure" and "encoding of staff.txt was guessed" in result.reason
    seats = serve(lambda _: answer("80", "The hall seats 80 people."))
    assert memory.ask("How many people does the hall seat?", **seats.options).status == "answered"
    memory.add(notes, encoding="cp1250")
    result = memory.ask("Who is the treasurer?")
    assert (result.status, result.answer) == ("answered", "Anna Woźniak")


def test_a_guessed_date_casts_doubt_on_an_answer_about_time(memory, folder, serve):
    said = "The green boat was sold today."
    memory.add(folder({"chat.txt": f"03/04/2026, 09:00 - Ida: {said}\n03/04/2026, 09:01 - Ola: Good.\n"}))
    when = memory.ask("When was the boat sold?", **serve(lambda _: answer("3 April 2026", said)).options)
    colour = memory.ask("What colour is the boat?", **serve(lambda _: answer("green", said)).options)
    assert (when.status, colour.status) == ("unsure", "answered") and "day and month was guessed" in when.reason


def test_an_answer_from_a_folder_that_cannot_be_checked_is_unsure(memory, folder):
    flat = folder({"lease.md": RENT})
    memory.add(flat)
    assert memory.ask("How much is the rent?").status == "answered"
    flat.rename(flat.with_name("moved"))
    result = memory.ask("How much is the rent?")
    assert result.status == "unsure" and "lease.md is out of reach" in result.reason


@pytest.mark.parametrize(
    ("reply", "budget"),
    [
        ([call("search", query="eels")], Budget(calls=1)),
        (Fault(manner="hang"), Budget(seconds=3)),
        (Fault(503), Budget(seconds=3)),
    ],
    ids=["calls", "stalled", "overloaded"],
)
def test_a_run_that_was_stopped_shows_its_best_hits(memory, folder, serve, reply, budget):
    memory.add(folder({"lease.md": RENT}))
    result = memory.ask("How much is the rent?", budget=budget, **serve(lambda _: reply).options)
    assert (result.status, result.is_excerpt, result.answer, result.citations[0].quote) == ("unsure", True, RENT, RENT)
    assert result.stopped_by and "best hits" in result.reason


@pytest.mark.parametrize(
    "said",
    [
        "The documents do not say.",
        "Unfortunately, the provided notes don't mention a deposit. They only give the rent [p1].",
        "There is no information about a deposit.",
        "I couldn't find a deposit in the lease.",
        "A deposit is not mentioned.",
        "None of the passages give one.",
        "The lease doesn't mention a deposit.",
        "There is no deposit amount given in the lease.",
        "I don't have enough information to answer that.",
        "That information is not available in the provided documents.",
        "Unknown.",
    ],
)
def test_a_models_word_that_the_documents_do_not_say_is_not_found(memory, folder, serve, said):
    memory.add(folder({"lease.md": RENT}))
    result = memory.ask("How much is the deposit?", **serve(lambda _: answer(said, RENT)).options)
    assert (result.status, result.answer, result.usage.calls) == ("not_found", None, 1)


@pytest.mark.parametrize(
    "said",
    [
        "The rent is 900 euros, though the due date is not specified.",
        "900 euros (the documents do not say whether that is monthly).",
        "The documents do not state a yearly figure. The rent is 900 euros.",
    ],
)
def test_an_answer_with_a_reservation_is_kept(memory, folder, serve, said):
    memory.add(folder({"lease.md": RENT}))
    assert memory.ask("How much is the rent?", **serve(lambda _: answer(said, RENT)).options).answer == said


def test_what_someone_says_of_mine_is_answered(memory, folder, serve):
    said = "I have booked your flight for 9 May."
    memory.add(folder({"a.eml": f"From: Ida <ida@shop.test>\nDate: 2 Mar 2026 09:00 +0000\n\n{said}"}))
    assert memory.ask("When is my flight?", **serve(lambda _: answer("9 May", said)).options).status == "answered"


def test_a_models_reading_of_an_ambiguous_date_is_unsure(memory, folder, serve):
    said = "The boat was sold on 03/04/2026."
    memory.add(folder({"boat.md": said}))
    results = [
        memory.ask("When was the boat sold?", **serve(lambda _, day=day: answer(day, said)).options)
        for day in ("3 April 2026", "03/04/2026")
    ]
    assert [result.status for result in results] == ["unsure", "answered"]


def test_a_batch_goes_on_after_an_overload(memory, folder, serve, pauses):
    memory.add(folder({"lease.md": RENT}))
    server = serve(lambda _: Fault(503) if len(server.requests) <= 12 else answer("900 euros", RENT))
    first, second = (memory.batch(["How much is the rent?"], **server.options) for _ in range(2))
    assert (first.items[0].result.stopped_by, second.items[0].result.status) == ("overload", "answered")


def test_a_source_may_itself_say_that_something_is_not_stated(memory, folder, serve):
    said = "The court rejected the will because the date is not stated."
    memory.add(folder({"case.md": said}))
    assert memory.ask("Why was the will rejected?", **serve(lambda _: answer(said, said)).options).status == "answered"


def test_an_unknown_price_is_taken_to_be_high(memory, folder, serve):
    memory.add(folder({"lease.md": RENT}))
    for preset in ("quick", "default", "deep"):
        result = memory.ask("How much is the rent?", budget=preset, **serve(lambda _: answer("900 euros", RENT)).hosted)
        assert (result.status, result.usage.usd) == ("answered", None) and "$5 and $25" in result.warnings[0]
    wanders = serve(lambda seen: [call("note", text=f"Thought {len(wanders.requests)}.")])
    budget = Budget(preset="quick", calls=500, tokens=10**7)
    result = memory.ask("How much is the deposit?", budget=budget, **wanders.hosted)
    assert result.stopped_by == "usd" and result.usage.tokens * 5 <= 0.25 * 10**6


@pytest.mark.both_databases
@pytest.mark.parametrize("test", [{"$ne": "private"}, {"$nin": ["private"]}, "open"])
def test_a_misspelled_field_is_refused(memory, test):
    memory.add_records([{"text": "The code is 4417.", "access": "private"}])
    for field in ("acess", "Access", "accesss", "acecss"):
        with pytest.raises(UsageError, match="did you mean 'access'"):
            memory.retrieve("code", where={"$or": [{field: test}]})
    assert memory.find("code", where={"owner": {"$ne": "ada"}}).total == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["search", "eels", "--flat", "--model", "openai/x"], "A flat search calls no chat model"),
        (["ask", "Who?", "--navigator", "guided"], "give a model too"),
        (["add", "https://shop.test/page"], "fetches no address"),
        (["scratch", "--failed"], "no note"),
        (["trace", "--limit", "3"], "--list"),
        (["sleep", "--max-calls", "3"], "Not used, since there is no chat model: budget"),
    ],
)
def test_no_option_is_passed_over(example, cli, arguments, named):
    assert named in " ".join(cli(*arguments).err.split())


def test_a_dry_run_calls_no_model(example, serve):
    server = serve(lambda _: "1: A lead.")
    report = example.compress(EXAMPLE.name, 0.5, dry_run=True, probes=1, **server.options)
    example.sleep(dry_run=True, **server.options)
    assert not server.requests and "a dry run calls no chat model" in report.warnings[-1]


def test_a_served_embedder_and_ranker_get_at_most_32_texts(store, serve, monkeypatch):
    server = serve(lambda _: "")
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", server.url)
    with Memory(store, embedder="litellm/hosted_vllm/e", ranker="litellm/hosted_vllm/r") as memory:
        memory.add_records({"text": f"Pump {number} hums."} for number in range(100))
        memory.retrieve("Which pump hums?", 60, walk=False)
    requests = [json.loads(body) for body in server.received]
    assert (
        max(len(one.get("input", ())) for one in requests)
        == max(len(one.get("documents", ())) for one in requests)
        == 32
    )


def test_cohere_on_bedrock_is_told_a_question_from_a_passage():
    told = [
        calibration.input_type("bedrock", f"bedrock/{model}", True) for model in ("cohere.embed-v4", "amazon.titan")
    ]
    assert told == [{"input_type": "search_query"}, {}]
