"""The rule learner. It counts each candidate's gain once and then updates the counts incrementally."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from romani_assets.tibetan.rdr.cases import Cases
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE, Columns, Row, Rule, Template, build_root_condition

# Counts by word and event, such as a tag.
EventCounts = Counter[tuple[str, str]]


@dataclass(frozen=True)
class Thresholds:
    """A rule must correct `gain` more cases than it breaks, and an exception to it `exception_gain` more."""

    gain: int = 3
    exception_gain: int = 2


def learn(
    columns: Columns,
    labels: Sequence[str],
    templates: Sequence[Template],
    thresholds: Thresholds,
    example: Callable[[int], str],
) -> list[Rule]:
    """Learn a tree with one top-level rule for each value of the `tag` column, the initial label.

    `example` formats the case at an index. Ties go to the earlier template, then to the smaller values.
    """
    codes = {
        name: _encode_values(columns[name])[1] for name in {slot.column for t in templates for slot in t}
    }
    label_names, label_codes = _encode_values([*labels, *columns["tag"]])
    expected, initial = np.split(label_codes, 2)

    def learn_exceptions(cases: np.ndarray, label: int, min_gain: int) -> list[Rule]:
        rules = []
        selected = _select_rules(codes, cases, expected[cases], label, templates, min_gain)
        for template, covered, new_label in selected:
            fixed = covered[expected[covered] == new_label].tolist()
            condition = tuple((slot, columns[slot.column][fixed[0] + slot.offset]) for slot in template)
            counts = len(fixed), int((expected[covered] == label).sum())
            children = learn_exceptions(covered, new_label, thresholds.exception_gain)
            rules.append(Rule(condition, label_names[new_label], *counts, example(fixed[0]), children))
        return rules

    tree = []
    for code, tag in enumerate(label_names):
        cases = np.flatnonzero(initial == code)
        if tag != EDGE and len(cases):
            is_correct = expected[cases] == code
            children = learn_exceptions(cases, code, thresholds.gain)
            sample = example(cases[is_correct.argmax()])
            tree.append(Rule(build_root_condition(tag), tag, int(is_correct.sum()), 0, sample, children))
    return tree


def learn_out_of_fold[Item](
    folds: Sequence[Sequence[tuple[Sequence[Item], Sequence[str]]]],
    fold_counts: Sequence[EventCounts],
    build_tables: Callable[[EventCounts], RuleSet],
    compute_row: Callable[[RuleSet, Item], Row],
    column_names: Sequence[str],
    templates: Sequence[Template],
    thresholds: Thresholds,
) -> RuleSet:
    """Learn a rule set from `folds` of (items, labels). Its tables are built from all `fold_counts`.

    Each fold's rows use tables from the other folds, so the rules see unknown items as new text has them.
    """
    totals, sequences = sum(fold_counts, EventCounts()), []
    for fold, counts in zip(folds, fold_counts, strict=True):
        get_row = cache(partial(compute_row, build_tables(totals - counts)))
        sequences += [(map(get_row, items), labels) for items, labels in fold]
    cases = Cases(column_names, sequences)
    rules = learn(cases.columns, cases.labels, templates, thresholds, cases.format_example)
    return replace(build_tables(totals), rules=rules)


def _encode_values(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Return the sorted distinct values, and the index of each of `values` among them."""
    names = sorted(set(values))
    codes = {name: code for code, name in enumerate(names)}
    return names, np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


def _compute_keys(codes: Mapping[str, np.ndarray], cases: np.ndarray, template: Template) -> np.ndarray:
    """Return an integer for each case that identifies its combination of the template's values."""
    keys = np.zeros(len(cases), np.int64)
    for column, offset in template:
        if keys.max() >= 2**31:
            keys = np.unique(keys, return_inverse=True)[1]
        values = codes[column][cases + offset]
        keys = keys * (int(values.max()) + 1) + values
    return keys


def _select_rules(
    codes: Mapping[str, np.ndarray],
    cases: np.ndarray,
    expected: np.ndarray,
    label: int,
    templates: Sequence[Template],
    min_gain: int,
) -> Iterator[tuple[Template, np.ndarray, int]]:
    """Yield the best rule's template, cases and label, remove those cases, and repeat."""
    is_error = expected != label
    if is_error.sum() < min_gain:
        return
    # A condition is a template with values. Those that match min_gain errors have ids from 1, the rest 0.
    condition_ids = np.empty((len(templates), len(cases)), np.int32)
    template_indices = [-1]
    for index, template in enumerate(templates):
        keys = _compute_keys(codes, cases, template)
        error_keys, error_counts = np.unique(keys[is_error], return_counts=True)
        error_keys = error_keys[error_counts >= min_gain]
        ranks = np.searchsorted(error_keys, keys)
        is_candidate = np.append(error_keys, -1)[ranks] == keys
        condition_ids[index] = np.where(is_candidate, ranks + len(template_indices), 0)
        template_indices += [index] * len(error_keys)
    label_count = max(int(expected.max()), label) + 1
    cells = (condition_ids * np.int32(label_count) + expected).ravel()
    counts = np.bincount(cells, minlength=len(template_indices) * label_count).reshape(-1, label_count)
    counts[0] = 0

    conditions, new_labels = np.nonzero(counts >= min_gain)
    is_uncovered = np.ones(len(cases), bool)
    while len(conditions):
        fixed_counts = counts[conditions, new_labels]
        gains = fixed_counts - counts[conditions, label]
        best = gains.argmax()
        if gains[best] < min_gain:
            return
        index = template_indices[conditions[best]]
        covered = np.flatnonzero((condition_ids[index] == conditions[best]) & is_uncovered)
        is_uncovered[covered] = False
        np.subtract.at(counts, (condition_ids[:, covered], expected[covered]), 1)
        yield templates[index], cases[covered], int(new_labels[best])
        is_viable = (fixed_counts >= min_gain) & (new_labels != label)
        conditions, new_labels = conditions[is_viable], new_labels[is_viable]
