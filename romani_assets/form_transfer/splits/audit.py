"""The leakage audit: three kinds of overlap across three boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.metrics import normalize_for_scoring
from romani_assets.form_transfer.preparation.alignment import select_population
from romani_assets.form_transfer.splits.tables import AUDIT_CHECKS, AUDIT_CONFLICTS, EXCLUDED_ITEMS
from romani_assets.storage.layout import DEV, PARTITIONS, TRAIN

BOUNDARIES = tuple(combinations(PARTITIONS, 2))
SHARED_ITEM, SHARED_OBSERVATION, IDENTICAL_EXAMPLE = "shared_item", "shared_observation", "identical_example"
KINDS = {
    SHARED_ITEM: "No item is on both sides.",
    SHARED_OBSERVATION: "No (sample, item, slot) is on both sides, as an input or as a target.",
    IDENTICAL_EXAMPLE: "No example is on both sides under different item ids.",
}
_REASONS = {
    SHARED_ITEM: "item {item_id} is in both {partition} and {other_partition}",
    SHARED_OBSERVATION: "{observed}'s form of item {item_id}, slot {slot}, "
    "is in both {partition} and {other_partition}",
    IDENTICAL_EXAMPLE: "{partition} item {item_id} and {other_partition} item {other_item_id} have an "
    "identical example: {source_sample} '{source_form}' → {target_sample} '{accepted}'",
}

_INPUT_KEY = ["source_sample", "target_sample", "slot", "source_key"]
EXAMPLE_KEY = [*_INPUT_KEY, "target_key"]


@dataclass(frozen=True)
class Audit:
    """The rows that remain after exclusions, and the audit's three result tables."""

    rows: pd.DataFrame
    excluded: pd.DataFrame
    conflicts: pd.DataFrame
    checks: pd.DataFrame

    @property
    def passed(self) -> bool:
        return self.conflicts.empty

    def require_pass(self, partitions: Sequence[str] = (TRAIN, DEV)) -> None:
        """Raise StudyError if an overlap remains, or if one of `partitions` has no rows."""
        if not self.passed:
            reasons = self.conflicts.drop_duplicates(["kind", "boundary", "item_id"])["reason"].unique()
            raise StudyError(
                "\n".join(["The leakage audit failed:", *(f"  {reason}" for reason in reasons[:10])])
                + "\nIn data/split.csv, list each item once, and put items with an identical example "
                "in one partition. The audit_conflicts table has every offending row."
            )
        for partition in partitions:
            if not (self.rows["partition"] == partition).any():
                raise StudyError(f"data/split.csv leaves no {partition} rows. Put some items in {partition}.")


def attach_partitions(aligned: pd.DataFrame, split: pd.DataFrame) -> pd.DataFrame:
    """Return the population of `aligned`, with each row's partition from `split`."""
    return select_population(aligned).merge(split[["item_id", "partition"]], on="item_id")


def normalize_forms(forms: pd.Series, verbatim: bool) -> pd.Series:
    """Return `forms` as scoring compares them."""
    codes, distinct = pd.factorize(forms.to_numpy())
    normalized = np.array([normalize_for_scoring(form, verbatim) for form in distinct], object)
    return pd.Series(normalized[codes], forms.index)


def find_repeated_examples(rows: pd.DataFrame, verbatim: bool) -> pd.DataFrame:
    """Return the rows whose input occurs more than once, one per accepted target, with EXAMPLE_KEY."""
    rows = rows.assign(source_key=normalize_forms(rows["source_form"], verbatim))
    repeated = rows[rows.duplicated(_INPUT_KEY, keep=False)].explode("accepted")
    return repeated.assign(target_key=normalize_forms(repeated["accepted"], verbatim))


def audit_rows(rows: pd.DataFrame, verbatim: bool = False) -> Audit:
    """Exclude the train items that repeat a held-out example, then find the overlaps that remain."""
    examples = find_repeated_examples(rows, verbatim)
    repeats = _find_overlaps(examples, EXAMPLE_KEY, IDENTICAL_EXAMPLE)
    repeats = repeats[repeats["partition"] == TRAIN]

    def is_excluded(frame: pd.DataFrame) -> pd.Series:
        return (frame["partition"] == TRAIN) & frame["item_id"].isin(repeats["item_id"])

    excluded = repeats.drop_duplicates("item_id").sort_values("item_id", ignore_index=True)
    excluded = excluded.assign(
        n_rows=excluded["item_id"].map(rows["item_id"][is_excluded(rows)].value_counts())
    )
    rows = rows[~is_excluded(rows)].reset_index(drop=True)

    identical = _find_overlaps(examples[~is_excluded(examples)], EXAMPLE_KEY, IDENTICAL_EXAMPLE)
    conflicts = pd.concat([find_shared_items(rows), identical], ignore_index=True)
    return Audit(rows, excluded[EXCLUDED_ITEMS.names], conflicts, summarize_checks(conflicts, repeats))


def find_shared_items(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the AUDIT_CONFLICTS of the items and observations that are in two partitions."""
    assignments = rows[["item_id", "partition"]].drop_duplicates()
    shared = rows[rows["item_id"].isin(assignments["item_id"][assignments.duplicated("item_id")])]
    observations = pd.concat(
        shared.assign(observed=shared[side]) for side in ("source_sample", "target_sample")
    )
    overlaps = [
        _find_overlaps(shared, ["item_id"], SHARED_ITEM),
        _find_overlaps(observations, ["observed", "item_id", "slot"], SHARED_OBSERVATION),
    ]
    return pd.concat(overlaps, ignore_index=True)


def summarize_checks(conflicts: pd.DataFrame, repeats: pd.DataFrame) -> pd.DataFrame:
    """Return AUDIT_CHECKS, given the remaining `conflicts` and the `repeats` that caused exclusions."""
    conflict_counts = conflicts.groupby(["boundary", "kind"]).size()
    excluded_counts = repeats.groupby(["boundary", "kind"])["item_id"].nunique()
    return AUDIT_CHECKS.from_rows(
        (*key, key not in conflict_counts, conflict_counts.get(key, 0), excluded_counts.get(key, 0))
        for key in product(map("/".join, BOUNDARIES), KINDS)
    )


def _find_overlaps(rows: pd.DataFrame, key: list[str], kind: str) -> pd.DataFrame:
    """Return each row that shares `key` with a row across a boundary, with the item of one such row."""
    records = []
    for boundary in BOUNDARIES if len(rows) else ():
        for partition, other_partition in (boundary, boundary[::-1]):
            others = rows[rows["partition"] == other_partition].assign(other_item_id=lambda r: r["item_id"])
            # Two items per key are enough to find one that differs, and they keep the join linear.
            others = others[[*key, "other_item_id"]].drop_duplicates().sort_values("other_item_id")
            matches = rows[rows["partition"] == partition].merge(others.groupby(key).head(2), on=key)
            if kind == IDENTICAL_EXAMPLE:
                matches = matches[matches["item_id"] != matches["other_item_id"]]
            for match in matches.drop_duplicates("row_id").to_dict("records"):
                reason = _REASONS[kind].format_map(match | {"other_partition": other_partition})
                records.append({**match, "boundary": "/".join(boundary), "kind": kind, "reason": reason})
    return pd.DataFrame(records, columns=AUDIT_CONFLICTS.names)
