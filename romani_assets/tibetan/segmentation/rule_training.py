"""Learning the rules that correct a matcher's tokens."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from romani_assets.tibetan.rdr.cases import split_folds
from romani_assets.tibetan.rdr.files import DEFAULT_KEYS, parse_templates
from romani_assets.tibetan.rdr.learner import EventCounts, Thresholds, learn_out_of_fold
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Template
from romani_assets.tibetan.script import TSEK, Clause
from romani_assets.tibetan.segmentation import features
from romani_assets.tibetan.segmentation.features import BASE_COLUMNS, COLUMNS, JOIN_CLASSES
from romani_assets.tibetan.segmentation.lexicon import Tokens
from romani_assets.tibetan.segmentation.tags import PERFECT, compute_labels

# A token's most frequent tag becomes its initial tag if its count exceeds that of P by this much.
MIN_INITIAL_TAG_MARGIN = 2
# The prior join rate of a token of one syllable and of several, and its weight in occurrences.
PRIOR_JOIN_RATES = (0.5, 0.15)
PRIOR_WEIGHT = 3
# Tokens are counted by word and event. An event is a label, one of JOIN_COLUMNS, or any occurrence.
_OCCURRENCE = "occurrence"

_JOINS = "prevJoinsRight1 joinsLeft"
_TEMPLATES = parse_templates(f"""
    word, prevWord1 word, word nextWord1, prevWord1 word nextWord1, prevWord2 prevWord1 word,
    word nextWord1 nextWord2, prevWord1 size, prevTag1 word, word nextTag1,
    firstSyllable size, lastSyllable size, size ending, prevWord1 size ending,
    prevLastSyllable1 size, prevLastSyllable1 firstSyllable size, prevLastSyllable1 joinsLeft,
    prevPos1 word, word nextPos1, prevPos1 word nextPos1, prevPos1 pos size,
    prevWord1 pos size, pos size ending, prevPos1 joinsLeft,
    prevJoinsRight1 word, prevWord1 joinsLeft, word nextJoinsLeft1, prevJoinsRight1 word nextJoinsLeft1,
    prevJoinsRight1 pos size, prevJoinsRight1 firstSyllable size,
    {_JOINS}, {_JOINS} size, {_JOINS} prevSize1 size, {_JOINS} size ending, {_JOINS} nextJoinsLeft1,
    {_JOINS} prevJoinsRight2, {_JOINS} nextWord1, {_JOINS} prevWord2, {_JOINS} prevPos1, {_JOINS} pos,
    {_JOINS} prevPos1 pos, {_JOINS} nextPos1, {_JOINS} prevPos2, {_JOINS} prevSize1 size nextJoinsLeft1
""")
_SUGGESTION_TEMPLATES = parse_templates(
    f"suggestion, suggestion size, suggestion word, suggestion {_JOINS}, suggestion prevWord1"
)


class FeatureSet(NamedTuple):
    """What rules may test. A token rarer than `min_join_count` has the default join class."""

    templates: Sequence[Template]
    column_names: Sequence[str]
    join_classes: Mapping[str, float]
    min_join_count: int = 1


ALL_FEATURES = FeatureSet(_TEMPLATES, COLUMNS, JOIN_CLASSES)
BASE_FEATURES = FeatureSet([*_SUGGESTION_TEMPLATES, *_TEMPLATES], BASE_COLUMNS, JOIN_CLASSES)
# For rules that only the export uses. botok parses every word list in a rule again for each line, so these
# need few and short lists, and few templates let many rules merge into one.
EXPORT_FEATURES = FeatureSet(
    parse_templates(f"{_JOINS}, word"), COLUMNS, {"seldom": 0.16, "often": 0.5, "mostly": 1.0}, 2
)


class LabeledClause(NamedTuple):
    """A clause's tokens in the form that compute_row takes, and their expected tags."""

    tokens: list[tuple[str, ...]]
    labels: list[str]


def label_clause(clause: Clause, tokens: Tokens, *extra_columns: Sequence[str]) -> LabeledClause:
    """Pair `tokens`, and their values in `extra_columns`, with the tags that the gold `clause` implies."""
    items = list(zip(tokens.words, tokens.pos, *extra_columns, strict=True))
    return LabeledClause(items, compute_labels(clause.text, tokens.starts, clause.word_starts))


def learn_rule_set(
    clauses: Sequence[LabeledClause],
    ambiguous: frozenset[str],
    thresholds: Thresholds,
    feature_set: FeatureSet,
    final_clauses: Sequence[LabeledClause] | None = None,
) -> RuleSet:
    """Learn tables and rules from `clauses`.

    The initial tags come from `final_clauses`, the same clauses as the final matcher tokenizes them.
    """
    folds = split_folds(clauses)
    counts = list(map(_count_events, folds, split_folds(final_clauses or clauses), strict=True))
    build_tables, get_row = partial(_build_tables, feature_set), partial(features.compute_row, ambiguous)
    columns, templates = feature_set.column_names, feature_set.templates
    return learn_out_of_fold(folds, counts, build_tables, get_row, columns, templates, thresholds)


def _count_events(clauses: Sequence[LabeledClause], final: Sequence[LabeledClause]) -> EventCounts:
    counts = Counter((token[0], label) for clause in final for token, label in zip(*clause, strict=True))
    counts.update((token[0], _OCCURRENCE) for clause in clauses for token in clause.tokens)
    for tokens, labels in clauses:
        for index, label in enumerate(labels):
            if label[0] == "C":
                counts.update([(tokens[index][0], "joinsLeft"), (tokens[index - 1][0], "joinsRight")])
    return counts


def _build_tables(feature_set: FeatureSet, counts: EventCounts) -> RuleSet:
    """Return the initial tags, and each join class that differs from the default for its word's size."""
    candidates = []
    tables: dict[str, dict[str, str]] = {column: {} for column in features.JOIN_COLUMNS}
    for (word, event), count in counts.items():
        if event == _OCCURRENCE and count >= feature_set.min_join_count:
            is_compound = word.count(TSEK) > 1
            for column, table in tables.items():
                joins = counts.get((word, column), 0) + PRIOR_JOIN_RATES[is_compound] * PRIOR_WEIGHT
                rate = joins / (count + PRIOR_WEIGHT)
                name = next(name for name, bound in feature_set.join_classes.items() if rate <= bound)
                if name != features.DEFAULT_JOIN_CLASSES[is_compound]:
                    table[word] = name
        elif event[0] in "NC" and count >= counts[word, PERFECT] + MIN_INITIAL_TAG_MARGIN:
            candidates.append((word, count, event))
    initial_tags = {word: label for word, _, label in sorted(candidates)}
    return RuleSet([], dict.fromkeys(DEFAULT_KEYS, PERFECT) | initial_tags, tables)
