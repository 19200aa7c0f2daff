"""The differences between two reports."""

import pandas as pd
import pytest

from romani_assets.form_transfer.evaluation.tables import LEADERBOARD
from romani_assets.form_transfer.gaps.tables import FILL_LEADERBOARD
from romani_assets.form_transfer.report.changes import copy_compared_tables, describe_changes, find_changes
from romani_assets.storage.tables import Store


def save_scores(store, table, **cers):
    """Store a dev leaderboard with the CER of each system."""
    defaults = {column.name: "dev" if column.type == "text" else 0 for column in table.columns}
    rows = [defaults | {"system": system, "item_macro_cer": float(cer)} for system, cer in cers.items()]
    store.save(table, pd.DataFrame(rows), data_version=str(cers))


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    save_scores(store, LEADERBOARD, copy_source=0.5)
    return store


def test_changed_gap_filling_scores_follow_those_of_the_pairs(store):
    save_scores(store, FILL_LEADERBOARD, multi_source=0.25, majority_vote=0.75)
    assert find_changes(store).empty
    copy_compared_tables(store)
    save_scores(store, LEADERBOARD, copy_source=0.4)
    save_scores(store, FILL_LEADERBOARD, multi_source=0.125, majority_vote=0.75)
    assert describe_changes(find_changes(store))[3:] == [
        "CER and exact match, dev copy_source: 0.5000 0.0000 → 0.4000 0.0000",
        "CER and exact match, dev multi_source: 0.2500 0.0000 → 0.1250 0.0000",
    ]


def test_gap_filling_scores_are_added_and_removed(store):
    copy_compared_tables(store)
    assert describe_changes(find_changes(store))[3:] == ["Scores: the same"]
    save_scores(store, FILL_LEADERBOARD, multi_source=0.25)
    assert find_changes(store).to_numpy().tolist() == [
        ["score", "added", "dev multi_source", None, "0.2500 0.0000"]
    ]
    copy_compared_tables(store)
    save_scores(store, FILL_LEADERBOARD)
    assert find_changes(store)["change"].tolist() == ["removed"]
