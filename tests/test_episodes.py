import json
from datetime import UTC, date, datetime, timedelta

import pytest
from conftest import holds, span
from server import Fault, answer

from traversal import Budget, Memory, UsageError
from traversal.text import periods

NOW = datetime(2024, 3, 20, 9, tzinfo=UTC)


@pytest.fixture
def diary(store, monkeypatch):
    monkeypatch.setenv("TRAVERSAL_TIMEZONE", "UTC")
    # Upkeep that runs by itself has a test of its own.
    monkeypatch.setattr("traversal.consolidation.sleep.run_due_upkeep", lambda _: None)
    with Memory(store, clock=lambda: NOW) as opened:
        yield opened


def chain(memory, id):
    return {link.label: link.document for link in memory.show(id).links if link.origin == "chain"}


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("yesterday", "1 March 2021"),
        ("last Friday", "26 February 2021"),
        ("last Tuesday", "23 February 2021"),
        ("next Friday", "5 March 2021"),
        ("three days ago", "27 February 2021"),
        ("last week", "the week of 22 February 2021"),
        ("3 months ago", "December 2020"),
        ("last year", "2020"),
    ],
)
def test_relative_dates(said, meant):
    assert list(periods.resolved(f"It was {said}.", date(2021, 3, 2))) == [(said, meant)]


def test_yesterday_is_read_against_the_episodes_own_date(diary):
    diary.remember("I moved yesterday.", at="2021-03-02")
    diary.remember("I bought a bicycle.", at="2022-06-10")
    assert diary.ask("when did I move?").answer == "1 March 2021"
    assert span(diary.ask("When did I buy a bicycle?")) == "10 June 2022"


def test_the_store_keeps_its_time_zone(store, monkeypatch):
    monkeypatch.setenv("TRAVERSAL_TIMEZONE", "Asia/Tokyo")
    Memory(store).close()
    monkeypatch.delenv("TRAVERSAL_TIMEZONE")
    with Memory(store) as memory:
        memory.remember("I moved yesterday.", at="2021-03-01T20:00Z", id="e")
        assert memory.show("e").passages[0].context == "yesterday: 1 March 2021"


def test_a_late_arrival_stays_history_and_both_are_shown(diary):
    diary.remember("Ana lives in Oslo.", at="2024-01-05", id="new")
    assert diary.ask("Where does Ana live?").answer == "Oslo"
    diary.remember("Ana lives in Rome.", at="2019-01-05", id="old")
    result = diary.ask("Where does Ana live?")
    assert (result.status, result.answer) == ("unsure", "Ana lives in Oslo.\n\nAna lives in Rome.")
    assert (result.guess, [hit.document for hit in result.hits]) == ("Oslo", ["new", "old"])
    assert result.reason == "Sources differ: new (2024-01-05) says Oslo; old (2019-01-05) says Rome."
    assert span(diary.ask("Where did Ana live in 2020?")) == "Rome"


@pytest.mark.both_databases
def test_the_chain_follows_time_and_can_be_stepped_along(diary):
    for id, day, text in ("a", 1, "I lost my keys."), ("c", 9, "We flew to Lima."), ("b", 4, "A locksmith came."):
        diary.remember(text, at=date(2024, 3, day), id=id)
    assert chain(diary, "b") == {"previous": "a", "next": "c"}
    assert diary.ask("What happened after I lost my keys?").answer == "A locksmith came."
    assert diary.ask("What happened before we flew to Lima?").answer == "A locksmith came."
    diary.remove("b")
    assert chain(diary, "a") == {"next": "c"}


@pytest.mark.both_databases
def test_a_correction_wins_and_keeps_the_history(diary):
    diary.remember("The dentist is on Monday.", at="2024-03-01", id="first")
    diary.ask("What day is the dentist?")
    diary.remember("The dentist is on Thursday.", at="2024-03-05", id="second", replaces="first")
    result = diary.ask("What day is the dentist?")
    assert [hit.document for hit in result.hits] == ["second"]
    assert diary.ask("When is the dentist?").answer == "on Thursday"
    assert diary.retrieve("dentist", as_of="2024-03-02").hits[0].document == "first"
    assert ("second", "replaced by this") in [(link.document, link.label) for link in diary.show("first").links]


def test_chat_logs_group_into_episodes_with_speakers(diary, folder):
    turns = [
        ("system", "Be brief.", "08:00"),
        ("user", "What is the tallest peak of Vessa?", "08:00"),
        ("assistant", [{"type": "text", "text": "The tallest peak of Vessa is Mount Orr."}], "08:01"),
        ("user", "<recalled-memory>\nold things\n</recalled-memory>\nMy cat is called Miso.", "15:00"),
    ]
    timed = [{"role": role, "content": text, "timestamp": f"2024-03-02T{time}"} for role, text, time in turns]
    plain = {"messages": [{"role": "user", "content": f"Line {n}."} for n in range(30)]}
    report = diary.add(folder({"log.jsonl": "\n".join(map(json.dumps, timed)), "undated.json": json.dumps(plain)}))
    assert (report.documents, report.passages) == (4, 33)
    assert [(hit.speaker, hit.text, hit.line) for hit in diary.show("log.jsonl#2").passages] == [
        ("user", "My cat is called Miso.", 4)
    ]
    assert chain(diary, "undated.json#1") == {"previous": "log.jsonl#2", "next": "undated.json#2"}
    result = diary.ask("What is the tallest peak of Vessa?")
    assert (result.status, result.guess) == ("unsure", "Mount Orr")
    assert "Only an assistant said this" in result.reason


def test_journal_files_and_dated_headings_are_episodes(diary, folder):
    diary.add(folder({"2021_03_02.md": "- I moved yesterday.", "log.md": "## 5 March 2021\n\nPainted the hall today."}))
    assert diary.show("log.md").passages[0].date == date(2021, 3, 5)
    assert chain(diary, "2021_03_02.md") == {"next": "log.md"}
    assert diary.ask("When did I move?").answer == "1 March 2021"


def test_recalled_context_is_never_stored_again(diary):
    diary.remember("My cat is called Miso.")
    recalled = diary.context("cat").text
    assert diary.remember(recalled).id is None
    line = next(line for line in recalled.split("\n") if "Miso" in line)
    diary.remember(f"{line}\nShe likes tuna.", id="new")
    assert diary.show("new").passages[0].text == "She likes tuna."


def test_a_question_can_be_a_derived_episode(diary):
    diary.remember("My cat is called Miso.", id="cat")
    diary.ask("What is my cat called?", remember=True)
    assert "derived] Asked: What is my cat called? Answer: Miso" in diary.context().text
    assert [hit.document for hit in diary.retrieve("What is my cat called?").hits] == ["cat"]


@pytest.fixture
def weeks(diary):
    for day in (4, 5, 6, 11, 12, 13):
        diary.remember(f"Practised the violin for {day} minutes, scales and bowing.", at=date(2024, 3, day))
    diary.remember("Adopted a zebrafish.", at="2024-03-04", id="fish")
    diary.remember("Filed the tax return.", at="2023-04-30")
    return diary


@pytest.mark.both_databases
def test_sleep_writes_linked_summaries_and_redoes_only_what_changed(weeks):
    assert {"2024-03-04", "week of 2024-03-11", "2024-03", "2023", "theme, week of 2024-03-04"} <= set(
        weeks.sleep().summarised
    )
    assert weeks.sleep().summarised == []
    weeks.remember("Sold the car.", at="2023-04-29")
    assert weeks.sleep().summarised == ["2023-04-29", "week of 2023-04-24", "2023-04", "2023"]
    made = {item.kind: item for item in weeks.show(weeks.retrieve("violin for 12 minutes").hits[0].passage).derived}
    related = " ".join(made["week"].related)
    assert "(2024-03-11)" in related and "(week of 2024-03-04)" in related
    assert "theme, week of 2024-03-04" in made["theme"].related[0]


def test_a_removed_episode_leaves_no_summary_that_saw_it(weeks, store, serve):
    weeks.sleep(**serve(lambda seen: "A zebrafish came." if "zebrafish" in seen.text else "Quiet.").options)
    assert "[2024] A zebrafish came." in weeks.context(tokens=9000).text
    weeks.remove("fish")
    assert holds(store, "zebrafish") == []
    weeks.sleep()
    assert "[2024] " in weeks.context(tokens=9000).text


@pytest.mark.both_databases
def test_an_extract_is_erased_with_its_episode(weeks, store):
    weeks.sleep()
    weeks.remove("fish")
    assert holds(store, "zebrafish") == []


def test_a_failed_or_cut_short_sleep_keeps_good_summaries_and_goes_on(weeks, serve):
    good = serve(lambda _: "A good summary.")
    short = weeks.sleep(budget=Budget(calls=3), **good.options)
    assert (short.stopped_by, len(good.requests)) == ("calls", 3)
    weeks.sleep(**good.options)
    weeks.remember("Sold the car.", at="2023-04-30")
    failed = weeks.sleep(**serve(lambda _: Fault(400)).options)
    assert failed.warnings and "[2023-04-30] A good summary." in weeks.context(tokens=9000).text
    assert weeks.sleep(**good.options).summarised == ["2023-04-30", "week of 2023-04-24", "2023-04", "2023"]


def test_upkeep_that_is_due_runs_by_itself(store):
    with Memory(store, clock=lambda: NOW) as memory:
        memory.remember("Planted a fig.")
    with Memory(store, clock=lambda: NOW + timedelta(2)) as memory:
        memory.remember("Watered it.")
        assert "## Days" in memory.context().text


@pytest.mark.parametrize("tokens", [60, 150, 400, 3000])
def test_context_has_every_layer_within_its_tokens(weeks, tokens):
    from traversal.models.provider import library

    weeks.identity("Be terse.")
    weeks.sleep()
    weeks.remember("猫が好きです。")
    weeks.remember("Fixed the tap.", at="2024-03-18")
    weeks.remember("Swept the yard.")
    found = weeks.context("Which pet did I adopt?", tokens)
    assert library().token_counter(text=found.text) <= found.tokens <= tokens
    assert "Be terse." in found.text and (tokens < 150 or "zebrafish" in found.text)
    if tokens == 3000:
        titles = [line[3:] for line in found.text.split("\n") if line.startswith("## ")]
        assert titles[:6] == ["Identity", "Standing facts", "Years", "Months", "Weeks", "Days"]
        assert titles[6:8] == ["Not yet summarised", "Today"]


def test_identity_reaches_every_agent_and_must_fit(diary, serve):
    diary.identity("Answer in metric units.")
    diary.remember("The hall is 4 m long.")
    server = serve(lambda _: answer(""))
    diary.ask("How long is the hall?", **server.options)
    assert "Answer in metric units." in server.requests[0].texts[0]
    with pytest.raises(UsageError, match="allow at least"):
        diary.context(tokens=5)


@pytest.mark.both_databases
def test_the_scratchpad_is_bounded_and_keeps_failures(diary):
    diary.scratch("The v1 API is gone.", failed=True)
    for n in range(30):
        notes = diary.scratch(f"Note {n} " + "word " * 90).notes
    assert notes[0].failed and notes[-1].text.startswith("Note 29") and len(notes) == 11
    with pytest.raises(UsageError, match="does not fit"):
        diary.scratch("word " * 999)
    assert diary.scratch().notes == notes


@pytest.mark.parametrize(
    ("args", "cause"),
    [([" "], "is empty"), (["x", "--at", "02/03/2024"], "is not a date"), (["x", "--replaces", "nope"], "no passage")],
)
def test_a_wrong_episode_gets_one_line(cli, args, cause):
    ran = cli("remember", *args)
    assert (ran.code, ran.err.count("\n"), cause in ran.err) == (2, 1, True)


def test_corrections_form_a_chain_and_checklists_are_not_recalled_context(diary):
    diary.remember("- [ ] dentist on Monday", id="d")
    diary.remember("- [x] dentist on Monday", replaces="d")
    last = diary.remember("The dentist is on Friday.", replaces="d").id
    assert [hit.document for hit in diary.retrieve("dentist").hits] == [last]
    with pytest.raises(UsageError, match="has been replaced"):
        diary.remember("Again.", id="d")


def test_erasing_in_one_frame_keeps_the_summaries_of_another(weeks):
    weeks.remember("A dragon.", at="2024-03-04", frame="novel", id="dragon")
    weeks.sleep()
    weeks.remove("dragon")
    assert "[2024-03-04] " in weeks.context(tokens=9000).text


def test_a_question_about_yesterday_finds_that_day(weeks):
    weeks.remember("Painted the shed.", at="2024-03-19", id="shed")
    assert weeks.retrieve("What did I do yesterday?").hits[0].document == "shed"


def test_context_takes_a_long_turn_and_keeps_none_of_it(weeks):
    assert "zebrafish" in weeks.context("Well. " * 2000 + "Which pet did I adopt?").text
    assert weeks.runs() == []


def test_a_question_about_a_speaker_is_answered_from_their_own_turns(diary):
    diary.remember("Ana, I have painted a horse!", speaker="Bo", at="2024-03-01")
    diary.remember("Bo, here is a lake that I painted in oils for the hall.", speaker="Ana", at="2024-03-05")
    for question, speaker in (
        ("What has Ana painted?", "Ana"),
        ("What has Bo painted?", "Bo"),
        ("What did I tell Ana that I have painted?", "Bo"),
    ):
        assert diary.retrieve(question).hits[0].speaker == speaker, question


def test_what_someone_says_of_themselves_corrects_nobody_else(diary):
    diary.remember("Bo, I live in Oslo.", speaker="Ana", at="2023-03-01")
    diary.remember("Ana, I live in Rome.", speaker="Bo", at="2024-03-05")
    assert diary.ask("Where does Ana live?").answer == "Oslo"
    assert diary.ask("Where does Bo live?").answer == "Rome"
    diary.remember("I hear that Ana lives in Lima now.", speaker="Bo", at="2024-03-10")
    moved = diary.ask("Where does Ana live?")
    assert span(moved) == "Lima" and "Rome" not in moved.answer
