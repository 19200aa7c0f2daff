"""Scores for tables of predictions.

pandas truncates strings at U+0000 when it hashes them, so this package never joins or groups by a prediction.
"""

from functools import cache

import pandas as pd

from romani_assets.form_transfer.evaluation.metrics import RowScore, ScoringOptions, score_row


def score_outputs(rows: pd.DataFrame, outputs: pd.DataFrame, options: ScoringOptions) -> pd.DataFrame:
    """Join `outputs` to `rows` by `row_id`, and add the scores. Each distinct prediction is scored once."""
    scored = outputs.merge(rows, on="row_id")
    accepted = dict(zip(rows["row_id"], rows["accepted"], strict=True))
    score = cache(lambda row_id, prediction: score_row(prediction, accepted[row_id], options))
    records = map(score, scored["row_id"].tolist(), scored["prediction"].tolist(), strict=True)
    types = {"cer": float, "exact_match": bool, "edit_similarity": float}
    scores = pd.DataFrame(list(records), columns=RowScore._fields).astype(types)
    return scored.join(scores).assign(copied=scored["prediction"] == scored["source_form"])
