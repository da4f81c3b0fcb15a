"""Stores as each released format wrote them. A new format adds one here; none is ever written again."""

import gzip

import pytest
from conftest import PROJECT

from traversal import Memory
from traversal.store.schema import FORMAT


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_released_store_opens_whole(store, format):
    store.mkdir()
    (store / "store.sqlite").write_bytes(
        gzip.decompress((PROJECT / f"tests/released/format-{format}.sqlite.gz").read_bytes())
    )
    with Memory(store) as memory:
        assert (memory.status().format, memory.status().saved_answers) == (FORMAT, 1)
        assert memory.trace().result.answer == memory.ask("Where was Ada Brask born?").answer == "Kettle Fell"
        assert memory.ask("When did I move?").answer == "1 March 2021"
        assert "Be terse." in memory.context().text and "## Years" in memory.context().text
