"""The tables that a report reads, and the values that several sections derive from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from romani_assets.form_transfer import tables as corpus
from romani_assets.form_transfer.distances.tables import SAMPLE_CLUSTERS, SAMPLE_DISTANCES
from romani_assets.form_transfer.evaluation import tables as evaluation
from romani_assets.form_transfer.experiments import tables as experiments
from romani_assets.form_transfer.gaps import tables as gaps
from romani_assets.form_transfer.lora.sweep import SWEEP_CURVES, SWEEP_TRIALS
from romani_assets.form_transfer.lora.tables import FITS, TRAINING_CURVES
from romani_assets.form_transfer.outputs.tables import CORRESPONDENCES, OUTSIDE_SYSTEMS
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.changes import CHANGES
from romani_assets.form_transfer.report.labels import DisplayNames
from romani_assets.form_transfer.report.results import PARTITION_NAMES, PartitionResults, split_by_partition
from romani_assets.form_transfer.splits import tables as splits
from romani_assets.form_transfer.study import TASK
from romani_assets.storage.layout import PARTITIONS, TEST
from romani_assets.storage.ledger import TEST_OPENINGS
from romani_assets.storage.schema import Table

SCORE_TABLES = (evaluation.LEADERBOARD, evaluation.SUMMARY, evaluation.COMPARISONS)
CV_SCORE_TABLES = (experiments.CV_LEADERBOARD, experiments.CV_SUMMARY, experiments.CV_COMPARISONS)
FILL_SCORE_TABLES = (gaps.FILL_LEADERBOARD, gaps.FILL_COMPARISONS)
ALL_SCORE_TABLES = SCORE_TABLES + CV_SCORE_TABLES + FILL_SCORE_TABLES

REQUIRED_TABLES = (
    corpus.SAMPLES,
    corpus.CORRECTIONS,
    corpus.REVIEWS,
    corpus.CORRECTED_FORMS,
    corpus.CANONICAL_FORMS,
    corpus.DROPPED_FORMS,
    corpus.ALIGNED_PAIRS,
    corpus.UNALIGNED_FORMS,
    corpus.INPUT_NOTICES,
    splits.ITEM_SPLITS,
    splits.AUDITED_ROWS,
    splits.AUDIT_CHECKS,
    splits.AUDIT_PASS,
    splits.EXCLUDED_ITEMS,
    evaluation.PREDICTIONS,
    evaluation.ANSWER_KINDS,
    *SCORE_TABLES,
)
# A table that was not computed must be passed as an empty frame.
OPTIONAL_TABLES = (
    CORRESPONDENCES,
    FITS,
    TRAINING_CURVES,
    *CV_SCORE_TABLES,
    experiments.EXPOSURE_SUMMARY,
    experiments.LEARNING_CURVE,
    experiments.ABLATION_RESULTS,
    SWEEP_TRIALS,
    SWEEP_CURVES,
    TEST_OPENINGS,
    OUTSIDE_SYSTEMS,
    CHANGES,
    experiments.CV_PREDICTIONS,
    *FILL_SCORE_TABLES,
    gaps.FILL_PREDICTIONS,
    gaps.FILL_EXCLUDED_ITEMS,
    gaps.CORRESPONDENCE_PATTERNS,
    SAMPLE_DISTANCES,
    SAMPLE_CLUSTERS,
)


@dataclass(frozen=True)
class ReportInputs:
    """What a section may read. `inputs[TABLE]` is a table's frame.

    Unless `include_forms`, a section must show no form, part of a form, gloss or text that may quote one.
    """

    protocol: Protocol
    tables: Mapping[str, pd.DataFrame]
    include_forms: bool = True

    def __getitem__(self, table: Table) -> pd.DataFrame:
        return self.tables[table.name]

    @cached_property
    def names(self) -> DisplayNames:
        return DisplayNames(self.protocol, self[corpus.SAMPLES])

    @cached_property
    def held_out_results(self) -> list[PartitionResults]:
        """The results of the audited split, whose rows are in `predictions`."""
        return split_by_partition(*(self[table] for table in SCORE_TABLES))

    @cached_property
    def results(self) -> list[PartitionResults]:
        """The results of the audited split and of cross-validation, the most reliable first."""
        results = self.held_out_results + split_by_partition(*(self[table] for table in CV_SCORE_TABLES))
        return sorted(results, key=lambda result: list(PARTITION_NAMES).index(result.partition))

    @cached_property
    def fill_results(self) -> list[PartitionResults]:
        """The results of gap filling, the most reliable first. They have no summary."""
        leaderboard, comparisons = (self[table] for table in FILL_SCORE_TABLES)
        return split_by_partition(leaderboard, evaluation.SUMMARY.empty(), comparisons)

    @property
    def tested_systems(self) -> list[str]:
        """The systems whose test results are up to date."""
        return [name for r in self.results + self.fill_results if r.partition == TEST for name in r.systems]

    @cached_property
    def openings(self) -> pd.DataFrame:
        """This task's rows of `test_openings`."""
        return self[TEST_OPENINGS][self[TEST_OPENINGS]["task"] == TASK]

    @cached_property
    def meanings(self) -> dict[str, str]:
        """Each item's first non-empty gloss."""
        cells = self[corpus.CORRECTED_FORMS][["item_id", "meaning"]]
        return dict(cells[cells["meaning"] != ""].drop_duplicates("item_id").to_numpy().tolist())

    @cached_property
    def counts(self) -> dict[str, int]:
        """The size of the data at each step from the input cells to the audited rows."""
        reviews, verified = self[corpus.REVIEWS], self[corpus.CORRECTIONS]["verified"].astype(bool)
        decisions = reviews["decision"][reviews["applies"].astype(bool)]
        flags, status = self[corpus.CANONICAL_FORMS]["quality_flag"], self[corpus.ALIGNED_PAIRS]["status"]
        row_counts = self[splits.AUDIT_PASS].groupby("partition")["n_rows"].sum()
        counts = {
            "export_cells": len(self[corpus.CORRECTED_FORMS]),
            "corrections_applied": verified.sum(),
            "corrections_unverified": (~verified).sum(),
            "reviews_accepted": (decisions == "accept").sum(),
            "reviews_excluded": (decisions == "exclude").sum(),
            "reviews_pending": (decisions == "pending").sum(),
            "dropped_forms": len(self[corpus.DROPPED_FORMS]),
            "canonical_forms": len(flags),
            "check_forms": (flags == "CHECK").sum(),
            "unaligned_forms": len(self[corpus.UNALIGNED_FORMS]),
            "aligned_rows": len(status),
            "sentence_rows": (status == "sentence").sum(),
            "check_rows": (status == "check").sum(),
            "population_rows": (status == "selected").sum(),
            "excluded_rows": (status == "selected").sum() - len(self[splits.AUDITED_ROWS]),
            **{f"{partition}_rows": row_counts.get(partition, 0) for partition in PARTITIONS},
        }
        return {name: int(count) for name, count in counts.items()}
