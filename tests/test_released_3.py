"""Data of format 3 keeps opening. It holds all that the store of format 2 does, and what format 3 added."""

import gzip

import pytest
from conftest import holds
from test_released_2 import RELEASED, assert_whole, clock, unpack

from traversal import Memory


def assert_has_the_additions(store):
    with Memory(store, clock=clock) as memory:
        assert memory.query("SELECT sum(Fee) FROM Fees").rows == [(105,)]
    with Memory(store, modules="bo", clock=clock) as bo:
        listed = {fact.text: fact.status for fact in bo.facts(history=True).facts}
        assert listed == {"I keep bees.": "ended", "The hives are sold.": "current"}
    assert holds(store, "behind the mirror") == []


def test_a_store_of_format_3_opens_whole(store, tmp_path):
    unpack(tmp_path, release=3)
    assert_whole(store)
    assert_has_the_additions(store)


@pytest.mark.both_databases
def test_an_export_of_format_3_imports_whole(store, tmp_path):
    export = tmp_path / "export.jsonl"
    export.write_bytes(gzip.decompress((RELEASED / "export-3.jsonl.gz").read_bytes()))
    with Memory(store, clock=clock) as memory:
        memory.import_(export)
    assert_whole(store)
    assert_has_the_additions(store)
