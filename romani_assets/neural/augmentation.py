"""The rows of each epoch: a fit's training rows, or a sample of them with synthetic stems.

A small model memorizes a few hundred stems, and then corrupts a new one instead of copying it. A synthetic
row keeps the changes of a real row and has a stem that the model has not seen. The idea is that of data
hallucination (Anastasopoulos and Neubig 2019, https://aclanthology.org/D19-1091).
"""

from collections import Counter, defaultdict
from difflib import SequenceMatcher
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from romani_assets.neural.specs import Fit, Row

# Two forms with a lower difflib ratio are probably unrelated. Their row is sampled less, and unchanged.
MIN_SIMILARITY = 0.5
UNRELATED_ROW_WEIGHT = 0.15
# A row's weight is its item's row count to this power. Scores weigh all items equally, which would be -1.
ITEM_SIZE_EXPONENT = -0.7
# A first word that starts this fraction of a sample's forms in one slot, such as a pronoun, is kept.
MIN_PREFIX_FRACTION = 0.25
SPLICE_PROBABILITY = 0.8
SUBSTITUTION_PROBABILITY = 0.3
INSERTION_PROBABILITY = 0.25

# A source substring and the target substring that is aligned with it.
type Unit = tuple[str, str]


class _AlignedRow(NamedTuple):
    row: Row
    prefix: Unit
    # Empty if the forms are unrelated.
    units: tuple[Unit, ...]
    # The indices of the copied letters in `units`, other than the last unit.
    copied_indices: list[int]


class EpochSampler:
    """Returns as many rows for each epoch as `fit` has. They depend only on the fit and the epoch."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._rows = _align_rows(fit) if fit.hyperparameters.augmentation else []
        item_ids = fit.train_item_ids or range(len(fit.train))
        item_sizes = Counter(item_ids)
        self._weights = [
            item_sizes[item_id] ** ITEM_SIZE_EXPONENT * (1 if aligned.units else UNRELATED_ROW_WEIGHT)
            for item_id, aligned in zip(item_ids, self._rows, strict=False)
        ]
        # Both are keyed by the two samples and a copied letter: the starts of forms that end in that letter,
        # and the copied letters that follow it.
        self._starts: dict[tuple[str, ...], list[tuple[Unit, ...]]] = defaultdict(list)
        self._successors: dict[tuple[str, ...], list[str]] = defaultdict(list)
        distinct = {
            (*row[:2], units[: index + 1]): None for row, _, units, indices in self._rows for index in indices
        }
        for source_sample, target_sample, start in distinct:
            letter, previous = start[-1][0], start[-2][0] if len(start) > 1 else ""
            self._starts[source_sample, target_sample, letter].append(start)
            self._successors[source_sample, target_sample, previous].append(letter)

    def sample_rows(self, epoch: int) -> list[Row]:
        """Return the rows of `epoch`, unshuffled."""
        if not self._rows:
            return list(self._fit.train)
        random, probability = Random(f"{self._fit.seed} {epoch}"), self._fit.hyperparameters.augmentation
        # Systematic sampling repeats each row as nearly as possible in proportion to its weight.
        ends = np.cumsum(self._weights)
        points = (np.arange(len(ends)) + random.random()) * ends[-1] / len(ends)
        return [
            self._synthesize_row(aligned, random)
            if aligned.units and random.random() < probability
            else aligned.row
            for aligned in map(self._rows.__getitem__, ends[:-1].searchsorted(points))
        ]

    def _synthesize_row(self, aligned: _AlignedRow, random: Random) -> Row:
        """Replace the start of the stem with another row's, and some copied letters with other letters."""
        row, prefix, units, copied_indices = aligned
        if copied_indices and random.random() < SPLICE_PROBABILITY:
            index = random.choice(copied_indices)
            units = random.choice(self._starts[*row[:2], units[index][0]]) + units[index + 1 :]
        result, previous = [prefix], ""
        for index, unit in enumerate(units):
            # The neighbors of a change are its context, so they are kept.
            is_replaceable = index < len(units) - 1 and all(
                source == target for source, target in units[max(index - 1, 0) : index + 2]
            )
            if is_replaceable and unit[0].isalpha() and random.random() < SUBSTITUTION_PROBABILITY:
                for _ in range(1 + (random.random() < INSERTION_PROBABILITY)):
                    previous = random.choice(self._successors.get((*row[:2], previous)) or unit[:1])
                    result.append((previous, previous))
            else:
                previous = unit[0]
                result.append(unit)
        source_form, target_form = map("".join, zip(*result, strict=True))
        return row._replace(source_form=source_form, target_form=target_form)


def _align_rows(fit: Fit) -> list[_AlignedRow]:
    slot_sizes = Counter((row.source_sample, row.slot) for row in fit.train)
    first_words = Counter((row.source_sample, row.slot, row.source_form.split(" ")[0]) for row in fit.train)
    aligned_rows = []
    for row in fit.train:
        source_word, target_word = row.source_form.split(" ")[0], row.target_form.split(" ")[0]
        slot = row.source_sample, row.slot
        fraction = first_words[*slot, source_word] / slot_sizes[slot]
        has_prefix = fraction >= MIN_PREFIX_FRACTION and " " in row.source_form and " " in row.target_form
        prefix = (f"{source_word} ", f"{target_word} ") if has_prefix else ("", "")
        units = _align_forms(row.source_form[len(prefix[0]) :], row.target_form[len(prefix[1]) :])
        indices = [
            index
            for index, (source, target) in enumerate(units[:-1])
            if source == target and source.isalpha()
        ]
        aligned_rows.append(_AlignedRow(row, prefix, units, indices))
    return aligned_rows


@lru_cache(2**16)
def _align_forms(source: str, target: str) -> tuple[Unit, ...]:
    """Return one unit for each copied character and each change, or none if the forms are unrelated."""
    matcher = SequenceMatcher(None, source, target, autojunk=False)
    units: list[Unit] = []
    for tag, source_start, source_end, target_start, target_end in matcher.get_opcodes():
        unit = source[source_start:source_end], target[target_start:target_end]
        units += zip(*unit, strict=True) if tag == "equal" else [unit]
    return tuple(units) if matcher.ratio() >= MIN_SIMILARITY else ()
