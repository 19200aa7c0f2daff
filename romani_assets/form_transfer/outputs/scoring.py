"""Scoring the systems whose predictions are complete."""

from collections.abc import Sequence

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.overlap import add_overlap_columns
from romani_assets.form_transfer.evaluation.scoring import score_outputs
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.storage.layout import DEV, TEST, TRAIN


def score_complete_outputs(dataset: AuditedDataset, outputs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Score each system and seed on each partition for which `outputs` cover every row."""
    frames = [frame.astype(object) for frame in outputs if len(frame)]
    combined = pd.concat(frames or outputs[:1], ignore_index=True)
    combined = combined.astype({"seed": "Int64", "confidence": float})
    rows = dataset.get_rows([DEV, TEST])
    partitions = combined["row_id"].map(rows.set_index("row_id")["partition"])
    counts = combined.groupby([partitions, "system", "seed"], dropna=False)["row_id"].transform("size")
    is_complete = counts == partitions.map(rows["partition"].value_counts())
    if not is_complete.any():
        raise StudyError(
            "No system has up-to-date predictions for every pair. "
            "Materialize all partitions of baseline_predictions, or run `romani run`."
        )
    held_out = rows[rows["partition"].isin(partitions[is_complete])]
    held_out = add_overlap_columns(held_out, dataset.get_rows([TRAIN]))
    return score_outputs(held_out, combined[is_complete], dataset.scoring_options)
