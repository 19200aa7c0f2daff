"""Which systems are compared, on which rows and in which families. `stats.paired` has the arithmetic."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions
from romani_assets.form_transfer.evaluation.tables import COMPARISONS
from romani_assets.stats import paired
from romani_assets.stats.resampling import Floats, format_resampling_signature

CONTROLS = ("copy_source", "source_blind")
MAX_SCORES = {"cer": np.inf, "exact_match": 1.0}
# The order in which systems become `system_b`. Other systems lie between the controls and these.
_ADAPTERS = ("lora_specialized", "lora_shared", "lora_shared_matched")

# Trainable parameters by system and pair. The pair is None for the system as a whole.
type ParameterCounts = Mapping[tuple[str, str | None], int]


class _Scope(NamedTuple):
    partition: str
    pair: str | None
    metric: str


def is_reference_contrast(a: str, b: str) -> bool:
    """Return whether b is a control, or a and b are a shared adapter and the specialized ones."""
    return b in CONTROLS or (b == _ADAPTERS[0] and a in _ADAPTERS)


def compare_systems(
    scored: pd.DataFrame, options: ScoringOptions, parameters: ParameterCounts
) -> pd.DataFrame:
    """Return the `comparisons` table: every two systems overall, and the reference contrasts by pair.

    `scored` has a row per system, seed and example. Raise StudyError if the systems' examples differ.
    """
    _require_same_rows(scored)
    seeded = set(scored.loc[scored["seed"].notna(), "system"].unique())
    records, contrasts = [], []
    overall, by_pair = _iter_item_scores(scored, by_pair=False), _iter_item_scores(scored, by_pair=True)
    for scope, scores in chain(overall, by_pair):
        family = f"{scope.partition}, {scope.metric}, {'overall' if scope.pair is None else 'by pair'}"
        for b, a in combinations(sorted(scores, key=_get_sort_key), 2):
            if scope.pair is None or is_reference_contrast(a, b):
                seed_count = min((scores[name].shape[1] for name in (a, b) if name in seeded), default=None)
                sizes = parameters.get((a, scope.pair)), parameters.get((b, scope.pair))
                records.append((*scope, a, b, len(scores[a]), family, seed_count, *sizes))
                contrasts.append((scores[a], scores[b]))
    if not records:
        return COMPARISONS.empty()
    optional = ["n_seeds", "parameters_a", "parameters_b"]
    columns = [*_Scope._fields, "system_a", "system_b", "n_items", "family", *optional]
    table = pd.DataFrame(records, columns=columns).astype(dict.fromkeys(optional, "Int64"))
    table = add_differences(table, contrasts, options)
    table["p_holm"] = table.groupby("family")["p_value"].transform(paired.adjust_holm)
    return table[COMPARISONS.names]


def add_differences(
    table: pd.DataFrame, contrasts: Iterable[tuple[Floats, Floats]], options: ScoringOptions
) -> pd.DataFrame:
    """Add the Difference columns and `signature` to `table`, given its `metric` and `n_items`."""
    table = table.join(pd.DataFrame(paired.compute_paired_differences(contrasts)))
    limits = table["metric"].map(MAX_SCORES)
    return table.assign(
        ci_low=table["ci_low"].clip(lower=-limits),
        ci_high=table["ci_high"].clip(upper=limits),
        signature=f"{options.signature}|test:sign-flip|" + table["n_items"].map(format_resampling_signature),
    )


def compute_system_intervals(scored: pd.DataFrame) -> pd.DataFrame:
    """Return each system's overall item-macro means with 95% intervals, a row per partition and metric."""
    matrices = {
        (scope.partition, system, scope.metric): matrix
        for scope, scores in _iter_item_scores(scored, by_pair=False)
        for system, matrix in scores.items()
    }
    intervals = paired.compute_mean_intervals(matrices.values())
    rows = [(*key, *interval) for key, interval in zip(matrices, intervals, strict=True)]
    table = pd.DataFrame(rows, columns=["partition", "system", "metric", *paired.Interval._fields])
    limits = table["metric"].map(MAX_SCORES)
    return table.assign(ci_low=table["ci_low"].clip(lower=0.0), ci_high=table["ci_high"].clip(upper=limits))


def compute_item_means(scored: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return mean scores with a row per value of `keys`, and a column per metric, system and seed."""
    # Integer multiples of 1e-9 add exactly, so the row order has no effect.
    scaled = (scored[list(MAX_SCORES)].astype(float) * 1e9).round()
    groups = [scored["system"], scored["seed"].astype("Int64").fillna(-1), *(scored[key] for key in keys)]
    means = scaled.groupby(groups, observed=True).mean() / 1e9
    return pd.DataFrame(means.unstack(["system", "seed"])).sort_index().sort_index(axis=1)


def _get_sort_key(system: str) -> tuple[bool, int, str]:
    return system not in CONTROLS, _ADAPTERS.index(system) if system in _ADAPTERS else -1, system


def _iter_item_scores(scored: pd.DataFrame, *, by_pair: bool) -> Iterator[tuple[_Scope, dict[str, Floats]]]:
    """Yield each scope with every system's items-by-seeds matrix."""
    for partition, rows in scored.groupby("partition", observed=True):
        means = compute_item_means(rows, ["pair", "item_id"] if by_pair else ["item_id"])
        indices = means.groupby(level="pair", observed=True).indices if by_pair else {None: slice(None)}
        for metric in MAX_SCORES:
            matrices = {system: means[metric, system].to_numpy() for system in rows["system"].unique()}
            for pair, items in indices.items():
                scope = _Scope(str(partition), None if pair is None else str(pair), metric)
                yield scope, {system: matrices[system][items] for system in sorted(matrices)}


def _require_same_rows(scored: pd.DataFrame) -> None:
    for partition, rows in scored.groupby("partition", observed=True):
        examples, row_ids = pd.factorize(rows["row_id"])
        runs = rows[["system"]].assign(seed=rows["seed"].astype("Int64").fillna(-1), example=examples)
        for (system, seed), run in runs.groupby(["system", "seed"], observed=True):
            invalid = np.flatnonzero(np.bincount(run["example"], minlength=len(row_ids)) != 1)
            if len(invalid):
                first = rows.iloc[int(np.argmax(examples == invalid[0]))]
                name = system if seed == -1 else f"{system} (seed {seed})"
                raise StudyError(
                    f"Systems scored on different rows cannot be compared: {name} lacks or repeats "
                    f"{len(invalid)} of the {len(row_ids)} {partition} rows, such as one of item "
                    f"{first['item_id']} in {first['pair']}. Run it again on the current data."
                )
