"""Item-macro and row means of scored predictions, overall and by subset."""

from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd

from romani_assets.form_transfer.evaluation.chrf import COUNT_COLUMNS, compute_chrf, count_ngrams
from romani_assets.form_transfer.evaluation.comparisons import (
    MAX_SCORES,
    ParameterCounts,
    compare_systems,
    compute_system_intervals,
)
from romani_assets.form_transfer.evaluation.metrics import ScoringOptions
from romani_assets.form_transfer.evaluation.tables import COMPARISONS, LEADERBOARD, OVERALL, SUMMARY
from romani_assets.stats.resampling import format_resampling_signature


class Evaluation(NamedTuple):
    """The tables of the same names."""

    summary: pd.DataFrame
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame


def evaluate_predictions(
    scored: pd.DataFrame, options: ScoringOptions, parameters: ParameterCounts = MappingProxyType({})
) -> Evaluation:
    """Summarize, rank and compare the systems of `scored`. Raise StudyError if their rows differ."""
    if scored.empty:
        return Evaluation(SUMMARY.empty(), LEADERBOARD.empty(), COMPARISONS.empty())
    comparisons = compare_systems(scored, options, parameters)
    summary = _summarize_subsets(scored, options)
    return Evaluation(summary, _build_leaderboard(scored, summary, parameters), comparisons)


def rank_systems(scored: pd.DataFrame, options: ScoringOptions) -> pd.DataFrame:
    """Return the leaderboard of systems that have no backbone, without summarizing any subset."""
    overall = compute_means(scored, ["partition", "system"]).reset_index()
    overall = overall.assign(level=OVERALL, backbone=None, signature=options.signature)
    return _build_leaderboard(scored, overall, {})


def compute_means(scored: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return the MEANS columns for each group of `keys`. The means also average over seeds."""
    keys, metrics = list(keys), list(MAX_SCORES)
    scored = scored[[*keys, "item_id", "seed", *metrics, "covered"]].astype({"covered": float})
    items = scored.groupby([*keys, "item_id"], observed=True)[metrics].mean().groupby(keys, observed=True)
    rows = scored.groupby(keys, observed=True)
    seed_counts = rows["seed"].nunique().clip(lower=1)
    means = items.mean().add_prefix("item_macro_").assign(n_items=items.size(), n_seeds=seed_counts)
    row_means = {"row_mean_cer": rows["cer"].mean(), "coverage": rows["covered"].mean()}
    return means.assign(n_rows=rows.size() // seed_counts, **row_means)


def _iter_subsets(scored: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield each level of the summary with the subset of each row, omitting rows that are in none."""
    all_rows = pd.Series("all", scored.index)
    yield OVERALL, all_rows
    yield "pair", scored["pair"]
    yield "direction", scored["source_sample"] + " → " + scored["target_sample"]
    yield "slot", scored["slot"]
    yield "form_type", scored["form_type"]
    pair_counts = scored.groupby(["partition", "item_id"])["pair"].transform("nunique")
    yield "shared_items", all_rows[pair_counts == scored.groupby("partition")["pair"].transform("nunique")]
    yield "seed", scored["seed"].dropna().astype("int64").astype(str)
    for level, column in (("stem", "stem_seen"), ("edit_pattern", "pattern_seen")):
        if column in scored:
            yield level, scored[column].map({True: "seen", False: "unseen"})


def _summarize_subsets(scored: pd.DataFrame, options: ScoringOptions) -> pd.DataFrame:
    scored, keys = scored.reset_index(drop=True), ["partition", "system", "subset"]
    rates = {"edit_similarity": "edit_similarity", "copied": "copy_rate", "degenerate": "degenerate_rate"}
    types = dict.fromkeys(["partition", "system", "item_id"], "category")
    types |= dict.fromkeys(["seed", "cer", "exact_match", "covered", *rates], "float64")
    ngram_counts = pd.DataFrame(count_ngrams(scored, options.verbatim), columns=COUNT_COLUMNS)
    numeric = scored[list(types)].astype(types).join(ngram_counts)
    levels = []
    for level, subsets in _iter_subsets(scored):
        if subsets.empty:
            continue
        rows = numeric.loc[subsets.index].assign(subset=subsets.astype("category"))
        counts = rows.groupby([*keys, "seed"], observed=True, dropna=False)[COUNT_COLUMNS].sum()
        chrf = pd.Series(map(compute_chrf, counts.to_numpy().tolist()), counts.index, float)
        table = compute_means(rows, keys).join(rows.groupby(keys, observed=True)[list(rates)].mean())
        table = table.assign(chrf=chrf.groupby(keys, observed=True).mean(), level=level)
        levels.append(table.reset_index().astype(dict.fromkeys(keys, object)))
    summary = pd.concat(levels, ignore_index=True).rename(columns=rates).assign(signature=options.signature)
    backbones = scored.drop_duplicates("system").set_index("system")["backbone"]
    return summary.join(backbones, on="system")[SUMMARY.names]


def _build_leaderboard(
    scored: pd.DataFrame, summary: pd.DataFrame, parameters: ParameterCounts
) -> pd.DataFrame:
    table = summary[summary["level"] == OVERALL]
    for metric, intervals in compute_system_intervals(scored).groupby("metric"):
        bounds = {"ci_low": f"{metric}_low", "ci_high": f"{metric}_high"}
        table = table.merge(intervals[["partition", "system", *bounds]].rename(columns=bounds))
    table = table.assign(
        parameters=pd.array([parameters.get((name, None)) for name in table["system"]], "Int64"),
        signature=table["signature"] + "|" + table["n_items"].map(format_resampling_signature),
    )
    return table.sort_values(["partition", "item_macro_cer", "system"], ignore_index=True)[LEADERBOARD.names]
