"""Assigning gold lines to train, dev and test. Lines with the same key are copies of one line."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from romani_assets.storage.layout import DEV, TEST, TRAIN
from romani_assets.tibetan.gold.lines import Line

BLOCK_COUNT = 20
# Blocks are contiguous, because neighboring lines share names and phrases.
HELD_OUT_BLOCKS = {4: DEV, 8: TEST, 14: DEV, 18: TEST}

HELD_OUT_COPY, SUPERSEDED, MISMATCH = "held_out_copy", "superseded", "syllable_mismatch"


class ExcludedLine(NamedTuple):
    line: Line
    partition: str
    reason: str
    detail: str


class Gold(NamedTuple):
    """The lines of each partition. The `reviewed` lines are also the last lines of train."""

    lines: dict[str, list[Line]]
    reviewed: list[Line]
    excluded: list[ExcludedLine]
    # The keys of the lines that the ledger records as test lines.
    sealed_keys: Set[str] = frozenset()

    @property
    def held_out(self) -> dict[str, str]:
        """The partition of each line key that must not train."""
        partitions = {line.key: name for name in (DEV, TEST) for line in self.lines[name]}
        return partitions | dict.fromkeys(self.sealed_keys, TEST)

    @property
    def exposed(self) -> list[Line]:
        """The sealed lines that are now in train or dev."""
        return [line for line in self.lines[TRAIN] + self.lines[DEV] if line.key in self.sealed_keys]


def split_by_blocks(texts: Sequence[Sequence[Line]]) -> dict[str, str]:
    """Map the key of each held-out line to its partition. A line that a train block has is not held out."""
    # Texts with fewer lines than blocks are concatenated and split together.
    short_texts = [line for text in texts if len(text) < BLOCK_COUNT for line in text]
    partitions = defaultdict(set)
    for text in [*(text for text in texts if len(text) >= BLOCK_COUNT), short_texts]:
        for index, line in enumerate(text):
            partitions[line.key].add(HELD_OUT_BLOCKS.get(index * BLOCK_COUNT // len(text), TRAIN))
    return {key: min(names) for key, names in partitions.items() if TRAIN not in names}


def deduplicate_partitions(candidates: Mapping[str, Sequence[Line]], reviewed: Sequence[Line]) -> Gold:
    """Exclude test lines from dev, and both from train. The latest review of a line replaces its other gold.

    A line that splits a syllable cannot be labelled, so it is scored but does not train.
    """
    lines: dict[str, list[Line]] = {}
    excluded = []
    # Locations in the test are never reported.
    held_out: dict[str, str] = {}
    latest_reviews = {line.key: line for line in reviewed}
    for partition in (TEST, DEV, TRAIN):
        lines[partition] = []
        for line in [*candidates[partition], *(reviewed if partition == TRAIN else ())]:
            review = latest_reviews.get(line.key, line) if partition == TRAIN else line
            if original := held_out.get(line.key):
                excluded.append(ExcludedLine(line, partition, HELD_OUT_COPY, f"is held out as {original}"))
            elif review is not line:
                excluded.append(ExcludedLine(line, TRAIN, SUPERSEDED, f"was reviewed as {review.location}"))
            else:
                if words := partition != TEST and line.find_mismatch():
                    excluded.append(ExcludedLine(line, partition, MISMATCH, f"has no tsek between {words}"))
                if not words or partition == DEV:
                    lines[partition].append(line)
        for line in lines[partition] if partition != TRAIN else ():
            held_out[line.key] = "a test line" if partition == TEST else line.location
    return Gold(lines, [line for key, line in latest_reviews.items() if key not in held_out], excluded)
