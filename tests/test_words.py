"""Typos, codes, shared names, and text in other languages than English."""

from dataclasses import replace

import pytest

from traversal import Memory, UsageError
from traversal.models import local
from traversal.retrieval import names
from traversal.retrieval.question import spelling
from traversal.text import identifiers, words
from traversal.text.number_words import to_digits

HOUSE = {
    "boiler.md": "The boiler pressure should stay below two bar. Bleed the radiators in autumn.",
    "clinic.md": "Maria takes the x-ray pictures on Fridays. The used film goes in the grey bin.",
    "private/will.md": "The sapphire goes to my niece.",
}
GERMAN = {
    "haus.md": "Die alten Häuser am Fluss wurden im Winter von Handwerkern aus der Stadt renoviert.",
    "miete.md": "Die Miete für die Wohnung beträgt 840 Euro und wird am Anfang des Monats überwiesen.",
    "garten.md": "Im Garten wachsen Äpfel und Birnen, die wir im Herbst zusammen mit den Nachbarn ernten.",
}


def corpus_of(memory, **view):
    return memory._services.corpus(replace(memory._services.view(), any_frame=False, **view))


@pytest.mark.both_databases
def test_typos_are_corrected_to_the_words_in_view(store, hashed, folder):
    root = folder(HOUSE)
    with hashed(store) as memory:
        memory.add(root)
        found = spelling.corrections(corpus_of(memory), "Waht is the bolier presure, and who takes the xray?")
        assert found == {"Waht": "What", "bolier": "boiler", "presure": "pressure", "xray": "x ray"}
        assert not spelling.corrections(corpus_of(memory), "Who sued? Is BOLIER in `presure` or bolier.txt?")
        assert spelling.corrections(corpus_of(memory, within=str(root / "private")), "the saphire and the bolier") == {
            "saphire": "sapphire"
        }


def test_a_correction_is_told_and_one_of_a_name_is_not_trusted(memory, folder):
    memory.add(folder(HOUSE))
    for walk in (True, False):
        found = memory.retrieve("when to bleed the radaitors", walk=walk)
        assert found.hits[0].document == "boiler.md" and found.warnings == ["Read “radaitors” as “radiators”."]
    answer = memory.ask("When does Marja take the x-ray pictures?")
    assert answer.status == "unsure" and "“Marja”" in answer.reason and "Fridays" in answer.answer


@pytest.mark.parametrize(
    ("text", "code", "is_held"),
    [
        ("Fixed in v4.7.1.", "4.7.1", True),
        ("app-4.7.1.zip", "4.7.1", True),
        ("14.7.1, 4.7.12, 4.7.1.2 and 1.4.7.1", "4.7.1", False),
        ("Mail Ana@Example.org", "ana@example.org", True),
        ("hana@example.org", "ana@example.org", False),
        ("http_max_retries", "max_retries", False),
    ],
)
def test_a_code_matches_whole(text, code, is_held):
    assert identifiers.codes(f"a follow-up, e.g. on {code}?") == [code]
    assert identifiers.holds(text, code) == is_held


@pytest.mark.parametrize("walk", [True, False])
def test_the_very_address_comes_first(memory, walk):
    hosts = {f"10.{a}.{b}.{c}": f"room {a}{b}{c}" for a in (1, 2, 3) for b in (1, 2, 3) for c in (1, 2, 3)}
    memory.add_records({"text": f"The host {address} stands in {room}."} for address, room in hosts.items())
    for address in ("10.3.1.2", "10.2.2.1"):
        assert hosts[address] in memory.retrieve(f"Where is {address}?", walk=walk).hits[0].text


def test_a_shared_name_is_a_name(store, hashed):
    first = "Always ask Mr. Osk first. It takes longer at Tern Harbour, a well-known port, so set max_wait. Bill knows."
    second = "Mr. Osk always waits longer at Tern Harbour, which is well-known. Its max_wait is on the bill."
    with hashed(store) as memory:
        memory.add_records({"text": text} for text in (first, second, *(f"Filler {n}." for n in range(20))))
        corpus = corpus_of(memory)
        one, other = corpus.know([1, 2]).values()
        shared = [name for name in names.shared(corpus, one, frozenset()) if names.is_name_in(name, other.passage)]
    assert {name.text for name in shared} == {"Osk", "Tern Harbour", "max_wait"}


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("ฉันทำงานที่เชียงใหม่ทุกวัน", "ทำงาน"),
        ("मुझे हिन्दी पसंद है।", "हिन्दी"),
        ("他在北京学习历史", "历史"),
        ("東京でコンピューターを買った", "コンピューター"),
        ("كَتَبَ الوَلَدُ", "كتب"),
    ],
)
def test_words_are_found_in_every_script(text, word):
    assert words.terms(word)[0] == words.fold(word) and set(words.terms(word)) < set(words.terms(text))


@pytest.mark.both_databases
def test_a_multilingual_store_stems_each_language_and_stays_so(store, hashed, folder, tmp_path):
    def by_keyword(memory, word):
        corpus = corpus_of(memory)
        return [passage.document for passage in corpus.passages(corpus.by_keyword(corpus.search_terms(word)))]

    with hashed(store) as memory:
        assert not memory.add(folder(HOUSE, "english")).warnings
        assert "reindex --multilingual" in memory.add(folder(GERMAN)).warnings[0]
        assert not by_keyword(memory, "Handwerker")
    with hashed(store, multilingual=True) as memory:
        with pytest.raises(UsageError, match="reindex --multilingual"):
            memory.retrieve("Handwerker")
        memory.reindex(multilingual=True)
        memory.export(tmp_path / "export.jsonl")
    with hashed(tmp_path / "copy") as copy:
        copy.import_(tmp_path / "export.jsonl")
        assert by_keyword(copy, "Handwerker") == ["haus.md"] and by_keyword(copy, "radiator") == ["boiler.md"]
    with hashed(store) as memory:
        memory.remove("haus.md")
        assert not by_keyword(memory, "Handwerker") and by_keyword(memory, "Birne") == ["garten.md"]
        memory.reindex(multilingual=False)
        assert not by_keyword(memory, "Birne")


def test_the_multilingual_models_find_across_languages(cli, folder, store):
    added = cli("add", folder(GERMAN), "--multilingual", "--json")
    assert added.code == 0 and not added.json["warnings"]
    assert cli("search", "How much is the rent?", "--json").json["hits"][0]["document"] == "miete.md"
    with Memory(store) as memory:
        assert memory.status().multilingual and memory.status().embedder == local.MULTILINGUAL_EMBEDDER
        [best, second, _] = memory.retrieve("Какие фрукты растут в саду?", walk=False).hits
        assert best.document == "garten.md" and best.score > 0 > second.score
        # To English rules, a question that opens with "Was" asks for a yes or a no.
        answer = memory.ask("Was wächst im Garten?")
        assert answer.is_excerpt and answer.guess is None and "Äpfel und Birnen" in answer.answer


@pytest.mark.parametrize(
    ("text", "language", "wanted"),
    [
        ("One boat, twenty-one oars and one hundred and five pins", "en", "One boat, 21 oars and 105 pins"),
        ("two million three hundred thousand, or twelve hundred", "en", "2300000, or 1200"),
        ("two point five litres on the twenty-third, at some point", "en", "2.5 litres on the 23rd, at some point"),
        ("five six, between ten and twenty", "en", "5 6, between 10 and 20"),
        ("drei Boote und einundzwanzig Ruder", "de", "3 Boote und 21 Ruder"),
        ("deux cent quatre-vingt-dix rames", "fr", "290 rames"),
    ],
)
def test_numbers_in_words_become_digits(text, language, wanted):
    assert to_digits(text, language, least=2) == wanted
