"""A paired comparison of any two sets of scored predictions: systems, runs, sweep trials or ablations."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.comparisons import MAX_SCORES, add_differences, compute_item_means
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions

_UNIT = ["source_sample", "target_sample", "item_id"]
_ROW = ["row_id", *_UNIT, "slot", "source_form", "target_form"]
REQUIRED_COLUMNS = (*_ROW, "seed", "prediction", *MAX_SCORES)


class HeadToHead(NamedTuple):
    """`differences` has a row per metric. `rows` has the shared rows, from a's largest CER win to b's."""

    differences: pd.DataFrame
    rows: pd.DataFrame


def compare_predictions(a: pd.DataFrame, b: pd.DataFrame, options: ScoringOptions) -> HeadToHead:
    """Test a minus b on the items that both predict, in the directions in which both predict them.

    Each frame holds one system's REQUIRED_COLUMNS. Within an item the two may have different rows, as after a
    correction. Raise StudyError if they share no item, or if one holds a row twice for one seed.
    """
    shared = a[_UNIT].drop_duplicates().merge(b[_UNIT].drop_duplicates())
    if shared.empty:
        raise StudyError("The two sets of predictions share no item in any direction, so none can be paired.")
    sides = {"a": a[list(REQUIRED_COLUMNS)].merge(shared), "b": b[list(REQUIRED_COLUMNS)].merge(shared)}
    for name, side in sides.items():
        if side.duplicated(["row_id", "seed"]).any():
            raise StudyError(f"Side {name} repeats a row_id within one seed. Pass one system's predictions.")
    means = {name: compute_item_means(side.assign(system=name), ["item_id"]) for name, side in sides.items()}
    if any(table.isna().to_numpy().any() for table in means.values()):
        raise StudyError("A seed lacks predictions for some shared items. Run it again on the current data.")
    contrasts = [(means["a"][metric].to_numpy(), means["b"][metric].to_numpy()) for metric in MAX_SCORES]

    rows = _average_seeds(sides["a"]).merge(_average_seeds(sides["b"]), on=_ROW[:5], suffixes=("_a", "_b"))
    # A positive margin is a win for a.
    margins = [rows["cer_b"] - rows["cer_a"], rows["exact_match_a"] - rows["exact_match_b"]]
    margins = [margin.round(9) for margin in margins]
    seed_count = min((count for side in sides.values() if (count := side["seed"].nunique())), default=None)
    differences = pd.DataFrame(
        {
            "metric": list(MAX_SCORES),
            "n_items": len(means["a"]),
            "mean_a": [scores.mean() for scores, _ in contrasts],
            "mean_b": [scores.mean() for _, scores in contrasts],
            "n_seeds": pd.array([seed_count] * len(contrasts), "Int64"),
            "n_wins_a": [(margin > 0).sum() for margin in margins],
            "n_wins_b": [(margin < 0).sum() for margin in margins],
            "n_ties": [(margin == 0).sum() for margin in margins],
        }
    )
    rows["winner"] = np.select([margins[0] > 0, margins[0] < 0], ["a", "b"], "tie")
    rows = rows.iloc[(-margins[0]).argsort(kind="stable")].reset_index(drop=True)
    return HeadToHead(add_differences(differences, contrasts, options), rows)


def _average_seeds(side: pd.DataFrame) -> pd.DataFrame:
    """Return a row per `row_id`, with the prediction of the lowest seed and the mean scores of all seeds."""
    first = side.sort_values(["row_id", "seed"]).drop_duplicates("row_id")[[*_ROW, "prediction"]]
    return first.join(side.groupby("row_id")[list(MAX_SCORES)].mean(), on="row_id")
