"""With no chat model: what is shown when a short span has not earned `answered`."""

import io
import re
import shlex

import pytest
from conftest import span
from rich.console import Console

from traversal.cli.answers import print_answer
from traversal.navigators.guided import span_finder
from traversal.text import questions

WORKSHOP = {
    "rules.md": """# Workshop rules

## Guests

Members may bring one guest on Saturdays. A guest is **not** allowed to use the [lathe](lathe.md),
even with a member beside them. Guests sign the book at the door.

## Dust

The extractor must run whenever the sander does, because oak dust can catch fire in the filter. Empty its bag weekly.
""",
    "printer.md": """# Label printer

## Resetting

To reset the label printer:

1. Hold the feed button.
2. Switch it on and wait for two beeps.
3. Let go and load a new roll.

## Printing from a laptop

Send a file to the queue with this command:

```
lp -d labels  --media 62mm FILE
```

## Codes

| Code | Meaning |
|---|---|
| LB-201 | The roll is empty |
| LB-202 | The cutter is stuck |
| LB-204 | The head is too hot |
""",
    "benches.md": """# Benches

| Bench | Length in cm | Vices | Keeper |
|---|---|---|---|
| Alder | 180 | 2 | Ines Roth |
| Birch | 240 | 4 | Omar Diehl |
| Cedar | 150 | 1 | Pavel Lind |
""",
    "march.md": "# March\n\nThe bandsaw broke down on the 3rd. We bought more glue.",
    "april.md": "# April\n\nThe open day went well. The pillar drill broke down during it.",
    "rivers.md": "The Tarn Path is 900 m long. The Moor Path is 5 km long.",
}


@pytest.fixture
def workshop(memory, folder):
    memory.add(folder(WORKSHOP))
    return memory


def is_quoted(result):
    return result.citations and all(one.quote in WORKSHOP[one.document] for one in result.citations)


def test_yes_or_no_gets_the_whole_deciding_sentence_without_markup(workshop):
    result = workshop.ask("Is a guest allowed to use the lathe?")
    assert (result.status, result.is_excerpt, result.guess) == ("unsure", True, None)
    assert "A guest is not allowed to use the lathe, even with a member beside them." in result.answer
    assert is_quoted(result)


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("Why must the extractor run with the sander?", "because oak dust can catch fire in the filter."),
        ("How do I reset the label printer?", "1. Hold the feed button.\n2. Switch it on and wait for two beeps.\n3."),
        ("how do i print a label from my laptop", "```\nlp -d labels  --media 62mm FILE\n```"),
        ("LB-202", "| Code | Meaning |\n| --- | --- |\n"),
    ],
)
def test_an_explanation_keeps_its_layout(workshop, question, shown):
    result = workshop.ask(question)
    assert result.is_excerpt and shown in result.answer and len(result.answer.split()) <= 140 and is_quoted(result)


@pytest.mark.parametrize(
    ("question", "cell"),
    [("How many vices does the Birch bench have?", "4"), ("Who is the keeper of Cedar?", "Pavel Lind")],
)
def test_a_cell_is_taken_from_the_row_and_column_that_are_named(workshop, question, cell):
    result = workshop.ask(question)
    assert span(result) == cell


@pytest.mark.parametrize("bullet", ["-", "1."])
def test_one_item_does_not_pass_for_its_list(memory, folder, bullet):
    items = "Sign the kiln log.", "Check the shelves and the vent.", "Put up the warning sign if you may be away."
    text = "# Kiln\n\nBefore each firing:\n\n" + "".join(f"{bullet} {item}\n" for item in items)
    result = memory.ask("What must I do before a firing?", within=folder({"kiln.md": text}))
    assert result.status == "unsure" and all(item in result.answer for item in items)


def test_a_figure_that_another_document_revises_is_shown_with_its_rival(memory, folder):
    talk = "The chair thanked the cooks, the gardeners and everyone who had stayed to stack the chairs. " * 3
    files = {
        "spring.txt": f"{talk}The budget for the new roof is 31,000 euros.",
        "summer.txt": f"{talk}The budget for the new roof was raised to 39,000 euros.",
    }
    result = memory.ask("What is the budget for the new roof?", within=folder(files))
    assert result.status == "unsure" and "differ" in result.reason
    assert "31,000" in result.answer and "39,000" in result.answer


def test_a_pronoun_is_shown_with_its_owner(memory, folder):
    staff = """# Staff

## Ines Roth
Ines Roth runs the kiln. She joined in 2011. She lives in Ulm.

## Vera Lind
Vera Lind keeps the books. She joined in 2014.
"""
    result = memory.ask("Where does Vera Lind live?", within=folder({"staff.md": staff}))
    assert result.status != "answered" and ("Ulm" in (result.answer or "")) == ("Ines Roth" in (result.answer or ""))


def test_a_list_gets_its_items_together_and_is_not_passed_off_as_whole(workshop):
    result = workshop.ask("List all machines that broke down.")
    assert result.status == "unsure" and "partial" in result.reason
    assert "bandsaw" in result.answer and "pillar drill" in result.answer


def test_a_code_that_occurs_nowhere_is_not_found(workshop):
    result = workshop.ask("What does LB-203 mean?")
    assert (result.status, result.answer) == ("not_found", None) and "LB-203" in result.reason


def test_a_name_that_occurs_nowhere_gets_the_nearest_sources(workshop):
    result = workshop.ask("Which bench does Zofia keep?")
    assert (result.status, result.guess) == ("unsure", None) and "No document has “Zofia”" in result.reason
    assert "Birch" in result.answer


def test_two_versions_are_both_shown_with_the_later_first_and_each_under_its_place(memory, folder, cli):
    versions = {
        "Parking v1.md": "# Parking\n\nThe monthly parking fee is 30 euros.",
        "Parking v2.md": "# Parking\n\nStaff now pay 45 euros a month to park.",
    }
    result = memory.ask("What is the monthly parking fee?", within=folder(versions))
    assert result.status == "unsure" and result.reason.startswith("Sources differ: Parking v2.md says 45 euros")
    printed = cli("ask", "What is the monthly parking fee?").out
    assert re.search(r"\[1\] .*Parking v2.md:3.*\nStaff now pay.*\n\n\[2\] .*Parking v1.md:3.*\nThe monthly", printed)


def test_a_list_has_a_true_total_and_the_command_that_gives_it(memory, folder, cli):
    memory.add(folder({f"{n}.md": f"Valve V-{n} {'leaked' if n % 2 else 'held'} today." for n in range(14)}))
    reason = memory.ask("List every valve that leaked.").reason
    assert "7 lines in 7 documents" in reason
    assert cli(*shlex.split(re.search("`traversal (find .*?)`", reason)[1])).out.startswith("7 lines in 7 documents")


def test_a_british_spelling_is_no_slip(memory, folder):
    result = memory.retrieve("Summarise the colour", within=folder({"a.md": "We summarize each color."}))
    assert not result.warnings


def test_a_misspelt_name_is_not_called_absent(workshop):
    assert "Birch" in workshop.ask("Which bench does Omar Deihl keep?").answer


def test_a_question_on_another_subject_points_to_a_chat_model(workshop):
    result = workshop.ask("what is a good recipe for lentil soup?")
    assert result.status == "not_found" and "--model builtin" in result.reason


def test_lengths_are_compared_with_their_units(workshop):
    result = workshop.ask("Which is longer, the Tarn Path or the Moor Path?")
    assert "Moor Path" in span(result)


def test_a_doubtful_answer_is_not_saved(workshop):
    first, second = (workshop.ask("Is a guest allowed to use the lathe?") for _ in range(2))
    assert first.usage.steps == second.usage.steps and "saved" not in second.reason


def test_a_terminal_gets_a_table_with_the_guess_highlighted_and_no_quote_twice(workshop):
    result = workshop.ask("LB-202").model_copy(update={"guess": "cutter"})
    screen = Console(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False, width=80)
    print_answer(screen, result)
    printed = screen.file.getvalue()
    assert "\x1b[1;7mcutter" in printed and "---" not in printed and printed.count("is stuck") == 1


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Can I park here?", True),
        ("I have a dog. Is it allowed?", True),
        ("Is it red or blue?", False),
    ],
)
def test_which_questions_ask_for_yes_or_no(question, expected):
    assert questions.is_yes_no(question) == expected


def test_a_german_question_gets_no_english_verdict(memory, folder):
    result = memory.ask("Was kostet der Eintritt?", within=folder({"bad.md": "Der Eintritt kostet 4 Euro."}))
    assert "4 Euro" in result.answer and result.guess != "yes"


def test_what_a_page_says_of_its_own_subject_contradicts_no_other_page(memory, folder):
    pages = {
        "Ponuka Vubato.md": "Ponuka Vubato was a printer by trade. Ponuka's teacher was Kalupa Telana.",
        "Kalupa Telana.md": "Kalupa Telana was a cooper by trade, born in Dema in 1702.",
    }
    result = memory.ask("What was the trade of Kalupa Telana?", within=folder(pages))
    assert (result.guess or result.answer) == "cooper" and "differ" not in result.reason


def test_a_span_takes_a_whole_date_and_stops_at_the_next_field():
    text = "Launch: 2031-04-09\nBerth: North"
    assert span_finder._as_written(re.search("2031", text)) == "2031-04-09"
    assert span_finder._as_written(re.search("2031.*North", text, re.S)) == "2031-04-09"
