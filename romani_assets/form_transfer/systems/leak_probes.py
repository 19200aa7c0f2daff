"""Lookups by item id, which no system receives. They measure how much a split leaks."""

import pandas as pd

from romani_assets.storage.layout import TRAIN

_TARGET = ["target_sample", "item_id", "slot", "target_index"]
_SOURCE_TO_TARGET = {column.replace("target", "source"): column for column in _TARGET}

# The training columns that must equal a held-out row's, and the training column that is predicted.
PROBES = {
    # The same observation was a training target, from whichever source.
    "target_lookup": (dict(zip(_TARGET, _TARGET, strict=True)), "target_form"),
    # The same two forms were a training row in the reverse direction.
    "reverse_lookup": (_SOURCE_TO_TARGET | {"target_sample": "source_sample"}, "source_form"),
}


def predict_probes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each probe's predictions for the non-train `rows`. A probe copies where it has no match."""
    train, held_out = rows[rows["partition"] == TRAIN], rows[rows["partition"] != TRAIN]
    outputs = []
    for name, (columns, value_column) in PROBES.items():
        index = train[list(columns)].rename(columns=columns).assign(value=train[value_column])
        hits = held_out.merge(index.drop_duplicates(list(columns.values())), how="left")
        covered = hits["value"].notna()
        prediction = hits["value"].where(covered, hits["source_form"])
        outputs.append(hits[["row_id"]].assign(system=name, prediction=prediction, covered=covered))
    return pd.concat(outputs, ignore_index=True).assign(seed=None).astype({"seed": "Int64"})
