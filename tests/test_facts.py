import json
import re
import shutil
from datetime import UTC, date, datetime
from unittest import mock

import pytest
from conftest import holds
from server import call

from traversal import Budget, Memory, UsageError
from traversal.models.local import EMBEDDER
from traversal.models.subjects import SubjectClassifier
from traversal.text import utterances

NOW = datetime(2025, 7, 6, 12, tzinfo=UTC)
LIFE = {
    "01-05": "I live in Bergen.",
    "01-06": "I'm allergic to cashews.",
    "01-09": "I drive a Peugeot 208.",
    "01-15": "My sister is called Runa.",
    "01-26": "My brother is called Eirik.",
    "02-01": "Thanks, that helps!",
    "03-03": "Went swimming before work.",
    "03-20": "We have settled in Trieste at last.",
    "04-02": "Swam 40 lengths this morning.",
    "04-09": "Skipped swimming, too tired.",
    "04-15": "I went swimming with Jo yesterday.",
    "04-28": "Going swimming tomorrow.",
    "06-11": "Quick swim at the lido.",
    "06-12": "Repaired the garden gate.",
}


def opened(store, **options):
    return Memory(store, clock=lambda: NOW, **options)


@pytest.fixture
def life(store):
    with opened(store) as memory:
        for day, text in LIFE.items():
            memory.remember(text, at=f"2025-{day}", id=day)
        yield memory


def fact(memory, word, **options):
    [found] = [one for one in memory.facts(history=True, **options).facts if word in one.source.quote]
    return found


def log(*turns):
    return "\n".join(json.dumps({"role": role, "content": text, "timestamp": at}) for role, text, at in turns)


@pytest.mark.both_databases
def test_lasting_statements_are_listed_with_their_sources_and_fall_with_them(life, store):
    texts = [one.text for one in life.facts().facts]
    assert LIFE["01-06"] in texts and not {LIFE["02-01"], LIFE["06-12"]} & set(texts)
    old, new = fact(life, "Bergen"), fact(life, "Trieste")
    assert (old.status, old.later, old.subject, new.status) == ("maybe_overtaken", [new.id], "home", "stated")
    assert (new.since, new.source.document) == (date(2025, 3, 20), "03-20")
    assert {fact(life, word).status for word in ("Runa", "Eirik", "Peugeot")} == {"stated"}
    assert fact(life, "Bergen", as_of="2025-02-01").status == "stated"
    life.remove("03-20")
    assert fact(life, "Bergen").status == "stated" and holds(store, "Trieste") == []


def test_a_fact_that_may_be_overtaken_is_not_answered_even_if_it_was_saved(store):
    with opened(store) as memory:
        memory.remember("I live in Bergen.", at="2025-01-05")
        memory.remember("My sister is called Runa.", at="2025-01-06")
        assert memory.ask("Where do I live?").answer == "Bergen"
        memory.remember("We have settled in Trieste at last.", at="2025-03-20")
        memory.remember("My brother is called Eirik.", at="2025-03-21")
        now = memory.ask("Where do I live?")
        assert "Trieste" in now.citations[0].quote and now.guess != "Bergen"
        assert now.status == "unsure" or now.answer == "Trieste"
        assert memory.ask("Where do I live?", as_of="2025-02-01").answer == "Bergen"
        assert memory.ask("Where do I live?", as_of="2024-02-01").status != "answered"
        assert memory.ask("What is my sister called?").answer == "Runa"


def test_a_correction_minutes_later_wins_and_a_second_allergy_leaves_the_first(memory, folder):
    turns = [
        ("user", "My parking bay is 14.", "2024-01-05T10:00"),
        ("assistant", "Noted.", "2024-01-05T10:01"),
        ("user", "Oops, I meant 41.", "2024-01-05T10:03"),
        ("user", "I am allergic to cashews.", "2024-02-05T10:00"),
        ("user", "I am allergic to mussels.", "2024-03-05T10:00"),
    ]
    memory.add(folder({"chat.jsonl": log(*turns)}))
    bay = memory.ask("What is my parking bay?")
    assert "41" in bay.citations[0].quote and (bay.status == "unsure" or bay.answer == "41")
    allergies = memory.ask("What am I allergic to?").answer
    assert "cashews" in allergies and "mussels" in allergies
    assert fact(memory, "cashews").status == "stated"


def test_a_chat_model_is_sent_back_to_a_later_statement_that_it_has_not_read(life, serve):
    def stubborn(seen):
        return [call("answer", answer="Bergen", quotes=["I live in Bergen."])]

    server = serve(stubborn)
    server.judge = lambda seen: [call("verdict", unsupported=[1] if "20 March 2025" in seen.text else [])]
    # Two steps load the older statement alone.
    result = life.ask("Do I live in Bergen, or where?", budget=Budget(steps=2), **server.options)
    assert result.status == "unsure" and "20 March 2025" in result.reason

    server.judge = lambda seen: [call("verdict", unsupported=[])]
    result = life.ask("Do I live in Bergen, or where?", budget=Budget(steps=2), **server.options)
    assert result.status == "answered", "a judge that has read the later statement can clear the doubt"


def curator(*facts):
    """A model that finds these facts. Each is its quote, its wording, and how it acts on a fact with some word."""

    def reply(seen):
        prompt, lines = seen.texts[-1], []
        if "standing fact" not in prompt:
            return "A quiet time."
        numbers = {text: int(number) for number, text in re.findall(r"^(\d+)\. (.*)", prompt, re.M)}
        for quote, wording, acts in facts:
            if turn := re.search(rf"^\[(\d+)\].*{quote[:8]}", prompt, re.M):
                line = {"id": len(numbers) + 1, "turn": int(turn[1]), "quote": quote, "fact": wording}
                line |= {act: [numbers[text] for text in numbers if word in text] for act, word in acts.items()}
                numbers[quote] = line["id"]
                lines.append(json.dumps(line))
        return "\n".join(lines) or "none"

    return reply


def stretches(server):
    return [seen.texts[-1] for seen in server.requests if "standing fact" in seen.text]


@pytest.mark.both_databases
def test_a_model_adds_and_ends_facts_in_one_call_and_code_checks_its_words(life, serve):
    server = serve(
        curator(
            ("I live in Bergen", "I live in Bergen.", {}),
            ("I drive a Peugeot", "I drive a Peugeot 308.", {}),
            ("My sister is a pilot", "My sister is a pilot.", {}),
            ("My brother is", "My brother Eirik is allergic.", {}),
            ("We have settled in Trieste", "We have settled in Trieste.", {"ends": "Bergen"}),
        )
    )
    slept = life.sleep(budget=Budget(calls=1), **server.options)
    assert (slept.stopped_by, slept.facts_written, slept.facts_ended) == ("calls", 4, 1)
    life.sleep(budget=Budget(calls=1), **server.options)
    [stretch] = stretches(server)
    assert all(text in stretch for text in LIFE.values()), "no classifier stands in front of it"
    listed = {one.text: one.status for one in life.facts().facts}
    assert listed == dict.fromkeys(["We have settled in Trieste.", LIFE["01-09"], LIFE["01-26"]], "current")
    old = fact(life, "Bergen")
    assert (old.status, old.since, old.until) == ("ended", date(2025, 1, 5), date(2025, 3, 20))
    assert "Bergen" not in life.context().text.partition("## Standing facts")[2].partition("##")[0]
    assert "cashews" in life.context("Give me a recipe for korma", 300).text, "though the model passed it over"
    assert fact(life, "Bergen", as_of="2025-02-01").status == "current"
    life.remove("03-20")
    assert fact(life, "Bergen").status == "current"


def test_a_model_goes_on_where_it_stopped_with_the_facts_that_are_known(store, serve):
    facts = [("I own a llama", "I own a llama.", {}), ("I keep bees", "I keep bees.", {})]
    facts += [
        ("That was a joke", "", {"rejects": "llama"}),
        ("The hives are sold", "The hives are sold.", {"ends": "bees"}),
    ]
    server = serve(curator(*facts))
    with opened(store) as memory:
        memory.remember("I own a llama. I keep bees.", at="2025-01-01T10:00", speaker="Runa")
        memory.remember("What is it called?", at="2025-01-01T10:01", speaker="assistant")
        memory.sleep(**server.options)
        memory.remember("That was a joke. The hives are sold.", at="2025-02-01", speaker="Runa")
        memory.sleep(**server.options)
        first, second = stretches(server)
        assert "assistant: What is it called?" in first and "What is it called?" not in second
        listed = {one.text: one.status for one in memory.facts(history=True).facts}
        assert listed == {"I keep bees.": "ended", "The hives are sold.": "current"}


def test_a_reply_in_another_form_changes_nothing_and_is_asked_for_again(life, serve):
    before, server = life.facts().facts, serve(lambda seen: "They live in Trieste.")
    for _ in range(2):
        assert "in the form" in " ".join(life.sleep(budget=Budget(calls=1), **server.options).warnings)
    assert len(stretches(server)) == 2 and life.facts().facts == before


def test_a_model_cannot_end_one_allergy_with_another_or_overrule_the_user(store, serve):
    with opened(store) as memory:
        memory.remember("I am allergic to cashews.", at="2025-01-01")
        memory.remember("Also allergic to mussels.", at="2025-02-01")
        memory.remember("I play the oboe.", at="2025-03-01")
        memory.drop_fact(fact(memory, "oboe").id)
        facts = [("I am allergic", "Allergic to cashews.", {}), ("I play the oboe", "I play the oboe.", {})]
        server = serve(curator(*facts, ("Also allergic", "Allergic to mussels.", {"ends": "I am allergic"})))
        assert memory.sleep(**server.options).facts_ended == 0
        assert [one.text for one in memory.facts().facts] == ["Allergic to cashews.", "Allergic to mussels."]


def test_the_user_corrects_or_drops_a_fact_and_an_export_keeps_that(life, cli, tmp_path):
    assert cli("facts", "--correct", fact(life, "Peugeot").id, "I drive a Dacia.").code == 0
    assert cli("facts", "--drop", fact(life, "Eirik").id).code == 0
    listed = cli("facts").out
    assert "Dacia" in listed and "Peugeot" not in listed and "Eirik" not in listed
    assert "ended by" in cli("facts", "--history").out
    assert "Dacia" in cli("ask", "What car do I drive?", "--json").json["citations"][0]["quote"]
    for wrong in (["--drop", "a99999"], ["--drop", "p1"], ["--drop", "a1", "--as-of", "2020"]):
        assert cli("facts", *wrong).code == 2
    life.export(tmp_path / "all.jsonl")
    with opened(tmp_path / "copy") as copy:
        copy.import_(tmp_path / "all.jsonl")
        assert copy.facts(history=True).facts == life.facts(history=True).facts


def test_facts_stay_with_their_tenant_speaker_and_frame(store):
    with opened(store, modules="ana") as ana, opened(store, modules="bo") as bo, opened(store) as whole:
        ana.remember("I live in Bergen.", at="2025-01-05")
        ana.remember("I live in Mordor.", at="2025-02-05", frame="game")
        ana.remember("I live in Quito.", at="2025-02-06", speaker="Runa")
        ana.remember("I live in the cloud.", at="2025-02-07", speaker="assistant")
        bo.remember("I live in Trieste.", at="2025-03-05")
        assert [(one.speaker, one.status) for one in ana.facts().facts] == [(None, "stated"), ("Runa", "stated")]
        assert [one.text for one in ana.facts(frame="game").facts] == ["I live in Mordor."]
        assert fact(whole, "Bergen").status == "stated"
        assert "Bergen" not in bo.context("Where do I live?").text
        with pytest.raises(UsageError, match="no fact"):
            bo.drop_fact(fact(ana, "Bergen").id)
        assert bo.forget("Bergen", confirm=True).is_empty


def test_context_opens_with_the_date_and_has_the_constraint_before_small_talk(life):
    for minute in range(12):
        life.remember(f"Thanks, sounds great{'!' * minute}", at=f"2025-07-06T08:{minute:02}")
    text = life.context("Give me a recipe for korma", 300).text
    assert text.splitlines()[1:3] == ["Today is Sunday 2025-07-06.", "## Standing facts"]
    assert "cashews" in text and "Thanks" not in text
    assert "Bergen" not in text or "Trieste" in text
    assert "Thanks" in life.context("Give me a recipe for korma", 5000).text
    then = life.context("Where do I live?", as_of="2025-02-01").text
    assert "As of 2025-02-01." in then and "Bergen" in then and "Trieste" not in then


def test_time_phrases_select_episodes_by_their_dates(life):
    april = life.ask("How many times did I go swimming in April?")
    assert (april.status, april.answer) == ("unsure", "2") and "2 sentences" in april.reason
    assert [one.document for one in april.citations] == ["04-02", "04-15"]
    assert life.ask("How many times have I swum?").answer == "4"
    assert life.ask("How many times did I swim in February?").status == "not_found"
    assert life.retrieve("When was the last time I went swimming?").hits[0].document == "06-11"
    assert life.retrieve("When did I first swim?").hits[0].document == "03-03"
    assert [one.document for one in life.ask("What did I do last month?").citations] == ["06-11", "06-12"]
    assert "garden gate" in life.context("What did I do last month?", 250).text


def test_what_is_told_later_counts_for_the_day_that_it_names(life):
    life.remember("I swam across the bay on 2 June.", at="2025-07-03", id="late")
    life.remember("Swimming gala on 20 July.", at="2025-07-04")
    assert [one.document for one in life.ask("What did I do last month?").citations] == ["late", "06-11", "06-12"]
    assert life.ask("How many times did I swim in June?").answer == "2"
    assert life.ask("How many times did I swim in July?").status == "not_found"


def test_a_name_that_the_embedder_does_not_know_hides_no_change(store):
    with opened(store) as memory:
        memory.remember("I work at Initech as a data analyst.", at="2025-01-03")
        memory.remember("First day at Hooli went well.", at="2025-03-02")
        result = memory.ask("Where do I work?")
    assert result.status == "unsure" and "Hooli" in result.answer


@pytest.mark.both_databases
def test_forget_shows_a_topic_and_erases_it_only_when_told_to(life, store, cli):
    life.ask("Is Runa my sister?")
    life.scratch("Buy Runa a present")
    shown = cli("forget", "Runa")
    assert all(text in shown.out for text in (LIFE["01-15"], "Is Runa my sister?", "present", "Nothing was erased"))
    assert not life.forget("Runa", confirm=lambda found: False).erased and fact(life, "Runa")
    assert cli("forget", "Runa", "--yes", "--json").json["erased"]
    assert holds(store, "Runa") == [] and fact(life, "Eirik")
    assert cli("forget", "the", "--yes").code == 2


def test_a_forgotten_message_stays_out_when_its_log_grows_and_the_rest_stays_in(memory, folder, store):
    turns = [
        ("user", "Should I write to Quennell again?", "2024-01-05T10:00"),
        ("assistant", "Better to wait.", "2024-01-05T10:01"),
        ("user", "I am allergic to cashews.", "2024-01-05T10:03"),
    ]
    root = folder({"chat.jsonl": log(*turns), "people.md": "Quennell runs the bakery."})
    memory.add(root)
    found = memory.forget("Quennell", confirm=True)
    assert len(found.episodes) == 2 and "people.md" in found.warnings[0] and "chat.jsonl" in found.warnings[1]
    assert [hit.text for hit in memory.show("chat.jsonl#1").passages] == ["I am allergic to cashews."]
    folder({"chat.jsonl": log(*turns, ("user", "I live in Bergen.", "2024-01-05T10:05"))})
    shutil.move(root / "chat.jsonl", root / "old.jsonl")
    (root / "people.md").unlink()
    assert {one.subject for one in memory.facts().facts} == {"allergy", "home"}
    assert holds(store, "Quennell") == []


def test_a_correction_ends_one_half_of_a_sentence_and_outlasts_a_renaming(memory, folder):
    turns = [
        ("user", "I live in Bergen and I am allergic to cashews.", "2024-01-05T10:00"),
        ("user", "I play the oboe.", "2024-01-05T10:01"),
    ]
    root = folder({"chat.jsonl": log(*turns)})
    memory.add(root)
    memory.correct_fact(fact(memory, "Bergen").id, "I live in Trieste.")
    memory.drop_fact(fact(memory, "oboe").id)
    shutil.move(root / "chat.jsonl", root / "old.jsonl")
    assert [one.text for one in memory.facts().facts] == ["I am allergic to cashews.", "I live in Trieste."]
    with pytest.raises(UsageError, match="has been ended"):
        memory.correct_fact(fact(memory, "Bergen").id, "I live in Linz.")


@pytest.mark.parametrize(
    ("question", "speaker", "later", "at"),
    [
        ("Where does Runa live?", "Eirik", "Runa moved to Berlin last week.", "2025-06-01"),
        ("Where do I live?", "Eirik", "I live in Berlin.", "2025-06-01"),
        ("Where am I living in 2025?", "Runa", "I moved to Berlin.", "2025-06-01"),
        ("Where do I live?", "Runa", "I live in Berlin.", "2027-06-01"),
    ],
)
def test_neither_old_news_nor_another_persons_nor_a_future_home_is_answered(store, question, speaker, later, at):
    with opened(store) as memory:
        memory.remember("I live in Paris.", speaker="Runa", at="2025-01-01")
        memory.remember(later, speaker=speaker, at=at)
        result = memory.ask(question)
        is_news = "moved" in later
        assert "Berlin" in result.answer or not is_news
        assert result.status == "unsure" or result.answer == ("Berlin" if is_news else "Paris")


def test_forget_takes_a_correction_along_and_leaves_other_tenants_questions(store):
    with opened(store, modules="ana") as ana, opened(store, modules="bo") as bo, opened(store) as whole:
        bo.remember("My bank PIN is 4471.", at="2025-01-01T10:00")
        bo.remember("Sorry, I meant 4417.", at="2025-01-01T10:01")
        ana.remember("I play the oboe.")
        ana.retrieve("What is my bank PIN?")
        assert whole.forget("my bank PIN", module="bo", confirm=True).erased
        assert holds(store, "I meant") == [] and len(ana.runs()) == 1


def test_another_embedder_learns_the_subjects_once(store, hashed):
    assert SubjectClassifier.shipped(EMBEDDER), "run `python benchmarks/lives.py fit`"
    with mock.patch.object(SubjectClassifier, "learned", wraps=SubjectClassifier.learned) as learned:
        for text in ("I live in Bergen.", "I am allergic to cashews."):
            with hashed(store) as memory:
                memory.remember(text, at="2025-01-01")
                assert text in memory.context(text).text
    assert learned.call_count == 1


def test_forgetting_a_thing_twice_leaves_the_others_of_its_kind(store):
    with opened(store) as memory:
        memory.remember("I live in Oslo.", at="2025-01-05", id="home")
        memory.remember("I drive a Golf.", at="2025-01-06")
        assert memory.forget("Bergen").is_empty and memory.forget("my Peugeot").is_empty
        assert memory.forget("my car").facts == ["I drive a Golf."]
        assert [one.document for one in memory.forget("my address").episodes] == ["home"]


def test_forget_takes_a_reply_that_was_remembered_on_its_own(store):
    with opened(store) as memory:
        memory.remember("I was diagnosed with migraine and started on sumatriptan.", speaker="user")
        memory.remember("Sorry to hear that. Keep a diary of attacks.", speaker="assistant")
        memory.remember("Anyway, the gate needs paint.", speaker="user", id="gate")
        memory.remember("Try linseed.", speaker="assistant", id="linseed")
        assert memory.forget("my health", confirm=True).erased
        assert {one.document for one in memory.documents()} == {"gate", "linseed"}
    assert holds(store, "attacks") == []


def test_what_is_said_of_another_is_no_answer_about_oneself(store):
    with opened(store) as memory:
        memory.remember("I live in Penarth with my boyfriend Callum.", at="2025-06-03")
        memory.remember("My sister Meera lives in Toronto.", at="2025-07-01")
        memory.remember("My locker code is 9090.", at="2025-07-02")
        memory.remember("Went bouldering with Tash.", at="2025-07-03")
        memory.remember("Tash went bouldering without me.", at="2025-07-04")
        home = memory.ask("Where do I live?")
        assert "Penarth" in home.answer and home.answer != "Toronto"
        assert memory.ask("Where does my sister live?").answer == "Toronto"
        memory.remember("Meera has moved to Vancouver.", at="2025-07-05")
        assert memory.ask("Where does my sister live?").answer.startswith("Meera has moved")
        assert memory.ask("What is my bike lock code?").status != "answered"
        assert memory.ask("How many times did I go bouldering?").answer == "1"


@pytest.mark.parametrize(
    ("question", "sentence", "is_of_another"),
    [
        ("What's my phone number?", "My sister's phone number is 555 0100.", True),
        ("Where do I work?", "She works at Boots.", True),
        ("What's my dog called?", "My dog's name is Biscuit.", False),
        ("Who is my dentist?", "Dr Okafor is my dentist.", False),
        ("Where do I live?", "Finally moved to Graz.", False),
        ("Where does Meera live?", "My sister Meera lives in Toronto.", False),
        ("Who rang while I was out?", "The plumber called at noon.", False),
        ("Where did I work before I retired?", "She worked at Boots.", True),
    ],
)
def test_whom_a_sentence_is_about(question, sentence, is_of_another):
    assert utterances.is_of_another(question, sentence) == is_of_another


def test_small_talk_that_raises_a_doubt_does_not_lead_the_answer(store):
    with opened(store) as memory:
        memory.remember("My phone number is 07700 900123.", at="2025-01-05")
        memory.remember("New number: 07700 900987.", at="2025-03-05")
        memory.remember("The dentist cancelled my appointment.", at="2025-04-05")
        answer = memory.ask("What is my phone number?").answer
    assert answer.startswith("New number") and "dentist" not in answer


def test_an_update_in_other_words_is_found_by_going_forward_from_what_was_said(store):
    chatter = ["the weather", "a film", "the football", "tomatoes", "a crossword", "the bins", "my knee", "a novel"]
    with opened(store) as memory:
        memory.remember("Our flour comes from Halloran, who is late again.", at="2025-01-02", speaker="Ines")
        for day, topic in enumerate(chatter * 2, 1):
            memory.remember(f"Spent {day} minutes going on about {topic}.", at=f"2025-02-{day:02}", speaker="Ines")
        memory.remember(
            "Told Halloran not to bother. The sacks from Pryce are on time.", at="2025-01-20", speaker="Ines"
        )
        result = memory.ask("Who supplies Ines's flour?")
        assert result.status == "unsure" and 0 <= result.answer.find("Pryce") < result.answer.find("late again")
        assert "Pryce" in memory.context("Who supplies Ines's flour?", 300).text
        assert {one.status for one in memory.facts().facts} <= {"stated", "maybe_overtaken"}
