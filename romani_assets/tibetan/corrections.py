"""Appending exceptions to the rules, so that the model reproduces reviewed lines."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from romani_assets.tibetan.gold.lines import Line, format_words
from romani_assets.tibetan.model import BASE, COLUMNS, POS, Model
from romani_assets.tibetan.pos.training import get_tagged_sequences
from romani_assets.tibetan.rdr.cases import Cases
from romani_assets.tibetan.rdr.exceptions import append_exceptions
from romani_assets.tibetan.rdr.files import parse_templates
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Template
from romani_assets.tibetan.scoring import find_differences
from romani_assets.tibetan.segmentation.rule_training import label_clause
from romani_assets.tibetan.segmenter import Segmenter

_TEMPLATES = parse_templates("""
    word, prevWord1 word, word nextWord1, prevWord1 word nextWord1, prevWord2 prevWord1 word nextWord1,
    prevWord1 word nextWord1 nextWord2, prevWord2 prevWord1 word nextWord1 nextWord2
""")


class Conflict(NamedTuple):
    """A reviewed line that the model still gets wrong, and the gold line, if any, that contradicts it."""

    line: Line
    output: list[str]
    reason: str
    contradicted_by: Line | None


def apply_reviews(model: Model, train: list[Line], reviewed: list[Line]) -> tuple[Model, list[Conflict]]:
    """Append exceptions for the words and tags of `reviewed`, which is a subset of `train`.

    No exception changes a token that the rules get right anywhere in `train`.
    """
    contradictions: dict[str, dict[Line, Line]] = {}
    for name, rule_set in model.rule_sets.items():
        rule_set = replace(rule_set, reviewed_rules=frozenset())
        if reviewed and name != BASE:
            rule_set, contradictions[name] = _correct_rule_set(model, name, train, set(reviewed))
        model = model.with_rule_set(name, rule_set)

    segmenter, conflicts = Segmenter(model), []
    for line in reviewed:
        if find_differences(line.words, output := segmenter.words(line.text)):
            if other := contradictions[model.matcher_name].get(line):
                reason = "other gold splits the same five tokens differently"
            elif segmenter.find_spans(line.text) != segmenter.find_unadjusted_spans(line.text):
                reason = "one of the pack's own rules changes it"
            else:
                reason = "it splits a syllable or joins across punctuation, which no tag can do"
            conflicts.append(Conflict(line, output, reason, other))
        elif other := contradictions.get(POS, {}).get(line):
            output = format_words(line.words, segmenter.tag_words(line.words)).split()
            conflicts.append(Conflict(line, output, "other gold tags the same five words differently", other))
    return model, conflicts


def _get_templates(name: str, label: str) -> list[Template]:
    """Return the templates for a new exception. A join always tests a neighbor, to limit its effect."""
    return _TEMPLATES[1:] if name != POS and label[0] == "C" else _TEMPLATES


def _correct_rule_set(
    model: Model, name: str, train: Sequence[Line], reviewed: set[Line]
) -> tuple[RuleSet, dict[Line, Line]]:
    """Return the rule set `name` with new exceptions, and the line that contradicts each uncorrected line."""
    get_row, match = cache(model.build_row_function(name)), Segmenter(model).match

    def list_sequences(line: Line) -> Sequence[tuple[Sequence[Hashable], Sequence[str]]]:
        if name == POS:
            return get_tagged_sequences(line)
        return [label_clause(clause, match(clause.text, name)) for clause in line.get_clauses()]

    sequences = [(line, *sequence) for line in train for sequence in list_sequences(line)]
    cases = Cases(COLUMNS[name], ((map(get_row, items), labels) for _, items, labels in sequences))
    lines = {case: line for (line, *_), span in zip(sequences, cases.ranges, strict=True) for case in span}
    targets = [case for case, line in lines.items() if line in reviewed]
    rule_set = replace(model.rule_sets[name], rules=copy.deepcopy(model.rule_sets[name].rules))
    deciding, contradicted = append_exceptions(rule_set.rules, cases, targets, partial(_get_templates, name))
    rule_set = replace(rule_set, reviewed_rules=frozenset(rule_set.numbers[rule] for rule in deciding))
    return rule_set, {lines[target]: lines[other] for target, other in contradicted.items()}
