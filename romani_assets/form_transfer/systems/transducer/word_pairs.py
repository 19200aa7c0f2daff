"""Aligned training words: the output of each source symbol in its target."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from romani_assets.form_transfer.array_types import Floats, Integers
from romani_assets.form_transfer.systems.base import Example
from romani_assets.form_transfer.systems.transducer.alignment import MAX_ALIGNED_LENGTH, Aligner

type Direction = tuple[str, str]
# (source index, target index) of each matched symbol.
type Matches = list[tuple[int, ...]]

# Subtracted from a pair's log odds of cognacy, which are biased because the pair helped to fit the aligner.
_LOG_ODDS_MARGIN = 7.0
_MIN_MATCH_PROBABILITY = 0.25


class WordPairs(NamedTuple):
    """One direction's word pairs, in an order that is independent of row order."""

    sources: Sequence[str]
    targets: Sequence[str]
    slots: Sequence[str]
    # The output of the start edge, each source symbol and the end edge. Their concatenation is the target.
    outputs: list[tuple[str, ...]]
    items: Integers
    # The weights of one item's pairs sum to 1.
    weights: Floats
    # The probability that the pair is cognate.
    cognacy: Floats


def align_examples(examples: Iterable[Example]) -> Iterator[tuple[Direction, WordPairs]]:
    """Yield both directions of each pair of samples. A word pair counts once, in whichever direction."""
    groups: defaultdict[Direction, defaultdict[int, set[tuple[str, str, str]]]]
    groups = defaultdict(lambda: defaultdict(set))
    for left_sample, right_sample, slot, left, right, group in examples:
        if 0 < len(left) <= MAX_ALIGNED_LENGTH and 0 < len(right) <= MAX_ALIGNED_LENGTH:
            if left_sample <= right_sample:
                groups[left_sample, right_sample][group].add((slot, left, right))
            else:
                groups[right_sample, left_sample][group].add((slot, right, left))

    for (left_sample, right_sample), rows_by_group in groups.items():
        item_rows = sorted(map(sorted, rows_by_group.values()))
        slots, lefts, rights = zip(*(row for rows in item_rows for row in rows), strict=True)
        sizes = np.array([len(rows) for rows in item_rows])
        items, weights = np.arange(len(sizes)).repeat(sizes), (1 / sizes).repeat(sizes)
        alignment = Aligner(lefts, rights, weights).align(lefts, rights, _MIN_MATCH_PROBABILITY)
        cognacy = expit(alignment.log_odds - _LOG_ODDS_MARGIN)
        for direction, sources, targets, step in (
            ((right_sample, left_sample), rights, lefts, -1),
            ((left_sample, right_sample), lefts, rights, 1),
        ):
            partners = iter(alignment.partners.tolist())
            matches = ([m[::step] for m in enumerate(islice(partners, len(w))) if m[1] >= 0] for w in lefts)
            outputs = _assign_outputs(sources, targets, matches, weights * cognacy)
            yield direction, WordPairs(sources, targets, slots, outputs, items, weights, cognacy)


def _assign_outputs(
    sources: Sequence[str], targets: Sequence[str], matches: Iterable[Matches], weights: Floats
) -> list[tuple[str, ...]]:
    """Attach each insertion to the neighbour with which it co-occurs more: e → ie, but ñ → nh."""
    words, insertions = [], []
    cooccurrences: Counter[tuple[str, str]] = Counter()
    for source, target, pairs, weight in zip(sources, targets, matches, weights.tolist(), strict=True):
        outputs = [""] * (len(source) + 2)
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *pairs, (len(source), len(target))]):
            if i >= 0:
                outputs[i + 1] = target[j]
            if not (inserted := target[j + 1 : next_j]):
                continue
            if next_i > i + 1 or next_i == len(source):
                outputs[i + 2] = inserted
            elif i < 0:
                outputs[0] = inserted
            else:
                options = (source[i], target[j:next_j]), (source[next_i], target[j + 1 : next_j + 1])
                for option in options:
                    cooccurrences[option] += weight
                insertions.append((outputs, i + 1, inserted, options))
        words.append(outputs)

    frequencies = Counter("".join(sources))
    for outputs, position, inserted, options in insertions:
        left_score, right_score = (cooccurrences[each] / frequencies[each[0]] ** 0.5 for each in options)
        if left_score >= right_score:
            outputs[position] += inserted
        else:
            outputs[position + 1] = inserted + outputs[position + 1]
    return list(map(tuple, words))
