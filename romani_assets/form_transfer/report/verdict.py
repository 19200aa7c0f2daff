"""Verdicts as sentences, for the report and the command line."""

import math
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from romani_assets.documents.formatting import format_decimal, format_difference, format_list, pluralize
from romani_assets.form_transfer.evaluation.comparisons import CONTROLS
from romani_assets.form_transfer.evaluation.relatedness import find_unrelated_pairs
from romani_assets.form_transfer.gaps.names import MULTI_SOURCE
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.inputs import ALL_SCORE_TABLES, ReportInputs
from romani_assets.form_transfer.report.labels import METRIC_NAMES, format_stand_in_note, format_system_id
from romani_assets.form_transfer.report.results import NO_DIFFERENCE, Comparison, PartitionResults
from romani_assets.form_transfer.splits.tables import AUDITED_ROWS
from romani_assets.stats.paired import ALPHA
from romani_assets.storage.layout import TRAIN

VERDICT_TABLES = (AUDITED_ROWS, *ALL_SCORE_TABLES)
_BOTH_CONTROLS = f"both {format_list(CONTROLS)}"


def describe_verdict(protocol: Protocol, tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return the paragraphs that open the report, given VERDICT_TABLES by name."""
    inputs = ReportInputs(protocol, tables)
    warnings = [f"Warning: {text}" for text in describe_unrelated_pairs(inputs)]
    verdicts = [describe_best_system(result, protocol) for result in select_verdict_results(inputs)]
    return [*verdicts, *warnings, *map(describe_gap_filling, inputs.fill_results[:1])]


def describe_gap_filling(result: PartitionResults) -> str:
    """State the scores of multi_source, and which baselines it beats in each metric."""
    scores = result.leaderboard.set_index("system").loc[MULTI_SOURCE].to_dict()
    cer, exact_match = format_decimal(scores["item_macro_cer"]), f"{scores['item_macro_exact_match']:.1%}"
    text = f"{MULTI_SOURCE} fills gaps with a CER of {cer} and {exact_match} exactly right."
    phrases = {MULTI_SOURCE: "is better than", None: "cannot be distinguished from"}
    metrics_by_outcome = defaultdict(list)
    for metric, name in METRIC_NAMES.items():
        baselines = defaultdict(list)
        for row in result.list_comparisons_of(MULTI_SOURCE, metric):
            baselines[phrases.get(row.winner, "is worse than")].append(row.system_b)
        for phrase, systems in baselines.items():
            metrics_by_outcome[f"{phrase} {format_list(systems)}"].append(name)
    outcomes = [f"In {format_list(names)}, it {outcome}." for outcome, names in metrics_by_outcome.items()]
    return " ".join([f"In {result.description}, {text}", *outcomes])


def select_verdict_results(inputs: ReportInputs) -> list[PartitionResults]:
    """Return the most reliable results, and any others with systems that no earlier results all contain."""
    return [
        result
        for index, result in enumerate(inputs.results)
        if not any(set(result.systems) <= set(earlier.systems) for earlier in inputs.results[:index])
    ]


def describe_best_system(result: PartitionResults, protocol: Protocol) -> str:
    """Name the system with the lowest CER, whether it beats the controls, and those that are tied with it."""

    def format_systems(systems: list[str]) -> str:
        return format_list(format_system_id(system, protocol) for system in systems)

    best = result.systems[0]
    rows = result.list_comparisons_of(best)
    winners = [system for system in result.systems if result.beats_controls(system)]
    cer = format_decimal(result.leaderboard["item_macro_cer"].iloc[0])
    lowest = f"{format_systems([best])} has the lowest CER, {cer}"
    text = f"In {result.description}, "
    if best in winners:
        text += f"{lowest}, and is better than {_BOTH_CONTROLS}."
    elif winners:
        text += f"{lowest}, but does not detectably beat {_BOTH_CONTROLS}. "
        text += f"Systems that do: {format_systems(winners)}."
    else:
        text += f"no system detectably beats {_BOTH_CONTROLS}. {lowest}."
    family = result.list_comparisons("cer")
    # The smallest p-value of a sign-flip test on n items is 2 / 2**n.
    is_underpowered = family and len(family) * 2.0 ** (1 - family[0].n_items) >= ALPHA
    if is_underpowered and not any(row.winner for row in family):
        text += (
            f" There are too few items to detect any difference in {pluralize(len(family), 'comparison')}. "
            "Cross-validation, with --experiments, scores more items than dev."
        )
    elif tied := [row.system_b for row in rows if row.winner is None]:
        text += f" It cannot be distinguished from {format_systems(tied)}."
    elif rows:
        text += " Its CER is detectably lower than that of every other system scored there."
    if any(row.is_provisional for row in rows):
        text += " Comparisons with LoRA systems are provisional."
    return text + format_stand_in_note(result.systems, protocol)


def describe_unrelated_pairs(inputs: ReportInputs) -> list[str]:
    """Return a warning if any pair's training rows show no correspondences, else an empty list."""
    rows = inputs[AUDITED_ROWS]
    if not (pairs := find_unrelated_pairs(rows[rows["partition"] == TRAIN])):
        return []
    return [
        f"The samples have no detectable correspondences in {len(pairs):,} of "
        f"{pluralize(len(inputs.protocol.pairs), 'pair')}: {format_list(pairs)}. Their training forms "
        "match no better than those of randomly paired items, so a low CER there only rewards short guesses. "
        "Check that the samples are related and use the same item ids."
    ]


def describe_comparison(result: PartitionResults, row: Comparison, protocol: Protocol) -> str:
    """State one of the comparisons of `result` in full sentences."""
    a, b = format_system_id(row.system_a, protocol), format_system_id(row.system_b, protocol)
    metric, outcome = METRIC_NAMES[row.metric], result.get_outcome(row)
    mean, interval, p_value = format_difference(row.mean_diff, row.ci_low, row.ci_high, row.p_holm)
    statistics = f"({mean}, 95% interval {interval}, Holm’s p {'= ' * p_value[0].isdigit()}{p_value})"
    if outcome in ("better", "worse"):
        return f"{a} is {outcome} than {b} in {metric} {statistics}."
    if outcome != NO_DIFFERENCE:
        caveat = "" if row.winner in CONTROLS else f", but {row.winner} does not beat {_BOTH_CONTROLS}"
        return f"{a} has a {outcome} {metric} than {b} {statistics}{caveat}."
    text = f"There is {NO_DIFFERENCE} in {metric} between {a} and {b}"
    if math.isinf(row.min_detectable):
        return f"{text} {statistics}, and none could be detected with {pluralize(row.n_items, 'item')}."
    if row.min_detectable == 0 == row.mean_diff:
        return f"{text}: they score the same on every item."
    lead = "It is significant only without the correction, where the" if row.p_value < ALPHA else "The"
    smallest = format_decimal(row.min_detectable)
    return f"{text} {statistics}. {lead} smallest detectable difference is {smallest}."
