import unicodedata

import pytest

pytestmark = pytest.mark.both_databases

BLOCK = "6102d7a5-0000-4000-8000-000000000000"
TARGETS = {
    "guide/Tool Shed.md": "---\naliases: [Hut]\n---\nTop.\n\n## Rakes\n\nRakes.\n\n## Hoes\n\nA hoe. ^hoe",
    "pages/Barn.md": f"alias:: Byre\n\n- Hay.\n- ## Loft\n\t- Straw.\n\t  id:: {BLOCK}\n",
    "yard.rst": "Yard\n====\n\nTop.\n\n.. _well:\n\nWell\n----\n\nWater.\n",
    "pond.html": "<h1>Pond</h1><p>Top.</p><h2 id='ducks'>Birds</h2><p>Ducks.</p>",
    unicodedata.normalize("NFD", "Café.md"): "Coffee.",
}


@pytest.mark.parametrize(
    ("name", "text", "lands_on"),
    [
        ("a.md", "[[tool shed]]", "Top."),
        ("a.md", "[[Hut#Rakes|the rakes]]", "Rakes."),
        ("a.md", "![[guide/Tool Shed#^hoe]]", "A hoe."),
        ("a.md", "[x](guide/Tool%20Shed.md#rakes)", "Rakes."),
        ("sub/a.md", "See [x].\n\n## Later\n\nText.\n\n[x]: ../guide/Tool%20Shed.html#hoes", "A hoe."),
        ("a.md", "- [[Byre]]", "Hay."),
        ("a.md", f"- see (({BLOCK}))", "Straw."),
        ("a.md", "[[Café]]", "Coffee."),
        ("a.rst", "See :ref:`well`.", "Water."),
        ("a.adoc", "See xref:pond.html#ducks[them].", "Ducks."),
        ("a.html", "<p><a href='pond.html#ducks'>them</a></p>", "Ducks."),
    ],
)
def test_a_link_lands_where_it_points_and_is_seen_from_both_ends(memory, folder, name, text, lands_on):
    memory.add(folder(TARGETS | {name: text}))
    [link] = memory.show(name).links
    target = memory.show(link.passage)
    assert lands_on in target.passages[0].text
    assert name in [back.document for back in target.links if back.direction == "in"]


def test_a_new_page_gains_the_links_that_named_it(memory, folder):
    memory.add(folder({"a.md": "See [[b]]."}))
    assert memory.show("a.md").links[0].document is None
    folder({"b.md": "Bees."})
    assert memory.sync().embedded == 1
    assert [link.document for name in ("a.md", "b.md") for link in memory.show(name).links] == ["b.md", "a.md"]


def test_similar_names_are_three_documents(memory, folder):
    names = ["a_b.md", "a-b.md", "a b.md"]
    memory.add(folder({name: f"This is {name}" for name in names} | {"c.md": "[[a_b]] [[a-b]] [[a b]]"}))
    assert [link.document for link in memory.show("c.md").links] == names
