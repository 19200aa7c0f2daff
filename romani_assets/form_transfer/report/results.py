"""One partition's scores and comparisons, and the rule that decides which system may be called better."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from romani_assets.documents.formatting import pluralize
from romani_assets.form_transfer.evaluation.comparisons import CONTROLS
from romani_assets.form_transfer.evaluation.tables import OVERALL
from romani_assets.form_transfer.systems.registry import COPY, LORA_SYSTEMS
from romani_assets.stats.paired import ALPHA
from romani_assets.storage.layout import DEV, TEST

CV = "cv"
# From the most to the least reliable.
PARTITION_NAMES = {
    TEST: "the final test",
    CV: "cross-validation over train and dev",
    DEV: "the dev partition",
}
NO_DIFFERENCE = "no detectable difference"


class Comparison(NamedTuple):
    """A row of the `comparisons` table."""

    system_a: str
    system_b: str
    metric: str
    pair: str | None
    partition: str
    n_items: int
    mean_diff: float
    ci_low: float
    ci_high: float
    p_value: float
    p_holm: float
    min_detectable: float
    n_seeds: int | None
    parameters_a: int | None
    parameters_b: int | None

    @property
    def winner(self) -> str | None:
        """The system with the significantly lower CER or higher exact match, if any."""
        if self.p_holm >= ALPHA:
            return None
        return self.system_a if (self.mean_diff < 0) == (self.metric == "cer") else self.system_b

    @property
    def is_provisional(self) -> bool:
        """Whether a LoRA system is compared on dev, which chose its stopping epoch, or with a single seed."""
        has_lora = self.system_a in LORA_SYSTEMS or self.system_b in LORA_SYSTEMS
        return has_lora and (self.partition == DEV or self.n_seeds == 1)

    def swap_sides(self) -> Comparison:
        """Return the same comparison as b minus a."""
        return self._replace(
            system_a=self.system_b,
            system_b=self.system_a,
            mean_diff=-self.mean_diff,
            ci_low=-self.ci_high,
            ci_high=-self.ci_low,
            parameters_a=self.parameters_b,
            parameters_b=self.parameters_a,
        )


@dataclass(frozen=True)
class PartitionResults:
    """One partition's rows of the leaderboard, the summary and the comparisons."""

    partition: str
    leaderboard: pd.DataFrame
    summary: pd.DataFrame
    comparisons: pd.DataFrame

    @property
    def name(self) -> str:
        return PARTITION_NAMES[self.partition]

    @property
    def description(self) -> str:
        return f"{self.name}, {pluralize(self.leaderboard['n_items'].iloc[0], 'item')}"

    @property
    def signature(self) -> str:
        return str(self.leaderboard["signature"].iloc[0])

    @property
    def edit_unit(self) -> str:
        return "segments" if self.signature.startswith("cer:segments") else "characters"

    @property
    def systems(self) -> list[str]:
        """The systems, in ascending order of CER."""
        return list(self.leaderboard["system"])

    @cached_property
    def overall(self) -> pd.DataFrame:
        """The summary's overall rows, indexed by system."""
        return self.select_level(OVERALL).set_index("system")

    @cached_property
    def _comparisons_by_key(self) -> dict[tuple[str, str, str, str | None], Comparison]:
        table = self.comparisons[list(Comparison._fields)]
        rows = map(Comparison._make, np.where(table.isna(), np.array(None), table.astype(object)).tolist())
        return {row[:4]: row for row in rows}

    def select_level(self, level: str) -> pd.DataFrame:
        """Return the summary's rows of `level`."""
        return self.summary[self.summary["level"] == level]

    def list_intervals(self, metric: str) -> list[tuple[str, float, float, float]]:
        """Return each system with its item-macro mean in `metric`, and the bounds of its interval."""
        columns = ["system", f"item_macro_{metric}", f"{metric}_low", f"{metric}_high"]
        return list(self.leaderboard[columns].itertuples(False, None))

    def list_comparisons(self, metric: str, by_pair: bool = False) -> list[Comparison]:
        """Return the comparisons in `metric`, ordered by system_b, then with the best system_a first."""
        rows = self._comparisons_by_key.values()
        sign = 1 if metric == "cer" else -1
        return sorted(
            (row for row in rows if row.metric == metric and (row.pair is not None) == by_pair),
            key=lambda row: (row.system_b not in CONTROLS, row.system_b, sign * row.mean_diff),
        )

    def get_comparison(self, a: str, b: str, metric: str = "cer") -> Comparison:
        """Return a minus b, whichever order the table stores them in."""
        rows = self._comparisons_by_key
        return rows.get((a, b, metric, None)) or rows[b, a, metric, None].swap_sides()

    def list_comparisons_of(self, system: str, metric: str = "cer") -> list[Comparison]:
        """Return `system` minus each other system, in the order of the leaderboard."""
        return [self.get_comparison(system, other, metric) for other in self.systems if other != system]

    def beats_controls(self, system: str, metric: str = "cer", pair: str | None = None) -> bool:
        """Return whether `system` significantly beats both controls. Only then may it be called better."""
        rows = (self._comparisons_by_key.get((system, control, metric, pair)) for control in CONTROLS)
        return all(row and row.winner == system for row in rows)

    def get_outcome(self, row: Comparison) -> str:
        """Describe system_a: better or worse if the winner beats both controls, else just lower or higher."""
        if row.winner is None:
            return NO_DIFFERENCE
        if self.beats_controls(row.winner, row.metric, row.pair):
            return "better" if row.winner == row.system_a else "worse"
        return "lower" if row.mean_diff < 0 else "higher"


def split_by_partition(
    leaderboard: pd.DataFrame, summary: pd.DataFrame, comparisons: pd.DataFrame
) -> list[PartitionResults]:
    """Return the results of each partition that has scores, the most reliable first."""
    frames, scored = (leaderboard, summary, comparisons), set(leaderboard["partition"])
    partitions = [partition for partition in PARTITION_NAMES if partition in scored]
    return [PartitionResults(p, *(frame[frame["partition"] == p] for frame in frames)) for p in partitions]


def iter_copy_comparisons(results: list[PartitionResults]) -> Iterator[tuple[PartitionResults, Comparison]]:
    """Yield each system's CER comparison with copying, from the first of `results` that has one."""
    seen = set()
    for result in results:
        for row in result.list_comparisons("cer"):
            if row.system_b == COPY and row.system_a not in seen:
                seen.add(row.system_a)
                yield result, row
