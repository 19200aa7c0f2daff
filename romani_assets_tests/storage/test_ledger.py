import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from romani_assets.errors import InputError
from romani_assets.storage import ledger


def record(root, task, data, models, kind=ledger.FINAL_TEST):
    with ledger.record_opening(root, task, data, models, kind):
        pass


def test_each_opening_lists_what_changed(tmp_path):
    record(tmp_path, "romani", "d1", {"a": "1", "b": "1"})
    record(tmp_path, "tibetan", "t1", {"rules": "1"})
    record(tmp_path, "romani", "d1", {"a": "1"})
    record(tmp_path, "romani", "d2", {"a": "1", "b": "2", "c": "1"})
    table = ledger.read_openings(tmp_path, "romani")
    assert table.opening.tolist() == [1, 2, 3]
    assert table.changed.tolist() == [[], [], ["data", "b", "c"]]


def test_a_failed_opening_is_recorded_and_not_counted(tmp_path):
    with pytest.raises(MemoryError), ledger.record_opening(tmp_path, "romani", "d", {"a": "1"}):
        raise MemoryError
    assert [entry.kind for entry in ledger.read_entries(tmp_path)] == ["failed"]
    assert ledger.read_openings(tmp_path).empty


def test_an_export_and_its_first_scoring_are_one_opening(tmp_path):
    for models in ({}, {"mine": "1"}, {"mine": "2"}, {}):
        record(tmp_path, "romani", "d", models, ledger.OUTSIDE)
    assert ledger.read_openings(tmp_path).systems.tolist() == [["mine"], ["mine"], []]


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from("abc"), min_size=1)), max_size=4))
def test_the_sealed_items_follow_seals_and_unseals_in_order(tmp_path_factory, operations):
    root, expected = tmp_path_factory.mktemp("ledger"), set()
    for is_seal, items in operations:
        (ledger.seal_items if is_seal else ledger.unseal_items)(root, "romani", items)
        expected = expected | items if is_seal else expected - items
    assert ledger.read_sealed_items(root, "romani") == expected
    assert ledger.read_sealed_items(root, "tibetan") == set()


def test_a_format_1_ledger_is_merged_once(tmp_path):
    entry = {
        "format": 1,
        "task": "romani",
        "time": "2027-01-01T00:00:00+00:00",
        "data": "d",
        "models": {"a": "1"},
    }
    (tmp_path / "reports").mkdir()
    for _ in range(2):
        (tmp_path / "reports/test_openings.jsonl").write_text(json.dumps(entry))
        ledger.migrate_ledger(tmp_path)
    assert ledger.read_openings(tmp_path).opened_at.tolist() == [entry["time"]]
    assert list((tmp_path / "reports").iterdir()) == []


def test_a_merge_conflict_is_named(tmp_path):
    (tmp_path / ledger.LEDGER_FILE).write_text("<<<<<<< HEAD\n")
    with pytest.raises(InputError, match="row 1: is not a ledger entry"):
        ledger.read_entries(tmp_path)


def test_an_item_id_may_hold_a_unicode_line_separator(tmp_path):
    ledger.seal_items(tmp_path, "romani", ["a\u2028b", "c\x85d"])
    assert ledger.read_sealed_items(tmp_path, "romani") == {"a\u2028b", "c\x85d"}
