"""A run directory: the settings, split, audit, manifest, predictions, summaries and report of one run."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from romani_assets.documents.run_directories import create_run_directory, write_dataframe
from romani_assets.form_transfer.distances.exporting import build_labels, format_newick, format_nexus
from romani_assets.form_transfer.distances.tables import SAMPLE_CLUSTERS, SAMPLE_DISTANCES
from romani_assets.form_transfer.evaluation.tables import COMPARISONS, PREDICTIONS, SUMMARY
from romani_assets.form_transfer.experiments.tables import CV_PREDICTIONS, CV_SUMMARY
from romani_assets.form_transfer.gaps.tables import FILL_COMPARISONS, FILL_LEADERBOARD, FILL_PREDICTIONS
from romani_assets.form_transfer.lora.tables import FITS
from romani_assets.form_transfer.protocol import Lora
from romani_assets.form_transfer.report.inputs import OPTIONAL_TABLES, REQUIRED_TABLES, ReportInputs
from romani_assets.form_transfer.report.results import CV
from romani_assets.form_transfer.splits.tables import AUDIT_CHECKS, AUDIT_PASS, EXCLUDED_ITEMS, ITEM_SPLITS
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.systems.registry import LORA_MATCHED
from romani_assets.storage.atomic import write_json, write_text
from romani_assets.storage.layout import FORMAT_VERSION, PARTITIONS, TEST
from romani_assets.storage.schema import Column, Table

__all__ = ["LATEST_REPORT", "OPTIONAL_TABLES", "REQUIRED_TABLES", "Run", "write_run"]

LATEST_REPORT = Table(
    "latest_report",
    "The newest run directory.",
    (
        Column("folder", "text", "The run directory, relative to the study."),
        Column("timestamp", "text", "When it was written, in UTC."),
    ),
)

_PACKAGES = "romani-assets dagster duckdb pandas rapidfuzz sacrebleu scipy torch transformers peft"


class Run(NamedTuple):
    """A finished run directory. `pictures` has the main figures as PNG, by title."""

    directory: Path
    timestamp: str
    pictures: dict[str, bytes]


def write_run(study: Study, tables: Mapping[str, pd.DataFrame]) -> Run:
    """Write a new run directory from REQUIRED_TABLES and OPTIONAL_TABLES, given by name."""
    # A local import, because matplotlib is slow to load and most commands write no report.
    from romani_assets.form_transfer.report.document import write_report

    inputs = ReportInputs(study.protocol, tables)
    with create_run_directory(study.root, TEST if inputs.tested_systems else "") as run:
        header = {"format": FORMAT_VERSION, "synthetic": study.protocol.synthetic}
        for name, record in _build_records(inputs, study.input_hashes).items():
            write_json(run.path / f"{name}.json", {**header, **record})
        _write_results(inputs, run.path)
        _write_distances(inputs, run.path)
        report = write_report(study.protocol, tables, run.path, stem=f"report_{run.timestamp}")
    return Run(run.path, run.timestamp, report.pictures)


def _write_results(inputs: ReportInputs, directory: Path) -> None:
    """Write <partition>_<table>.csv for each partition of each table of results."""
    tables = [PREDICTIONS, SUMMARY, COMPARISONS, CV_SUMMARY]
    tables += [FILL_PREDICTIONS, FILL_LEADERBOARD, FILL_COMPARISONS]
    frames = {table.name: inputs[table] for table in tables}
    frames[CV_PREDICTIONS.name] = inputs[CV_PREDICTIONS].assign(partition=CV)
    for name, frame in frames.items():
        frame = frame.drop(columns=["accepted", "alternatives", "scored_prediction"], errors="ignore")
        for partition, rows in frame.groupby("partition"):
            labeled = rows.assign(data="synthetic") if inputs.protocol.synthetic else rows
            write_dataframe(directory / f"{partition}_{name.removeprefix('cv_')}.csv", labeled)


def _write_distances(inputs: ReportInputs, directory: Path) -> None:
    distances, clusters = inputs[SAMPLE_DISTANCES], inputs[SAMPLE_CLUSTERS]
    if len(clusters):
        labels = build_labels(distances["sample_a"].unique(), inputs.names.format_sample)
        write_text(directory / "sample_distances.nex", format_nexus(distances, clusters, labels))
        write_text(directory / "sample_tree.nwk", format_newick(clusters, labels) + "\n")


def _build_records(inputs: ReportInputs, input_hashes: Mapping[str, str]) -> dict[str, dict[str, object]]:
    protocol, split, predictions = inputs.protocol, inputs[ITEM_SPLITS], inputs[PREDICTIONS]
    fits, lora_seeds = inputs[FITS], sorted(map(int, predictions["seed"].dropna().unique()))
    adapters = fits[["system", "scope", "seed", "backbone", "revision", "adapter_path"]]
    # The matched adapter scales the rank, so its fits are the last choice.
    settings = fits.sort_values("system", key=lambda names: names == LORA_MATCHED).head(1)
    settings = settings.filter(sorted(Lora.model_fields.keys() - {"backbone", "revision"}))
    hyperparameters = json.loads(settings.to_json(orient="records", double_precision=15))
    return {
        "config": {**protocol.model_dump(mode="json"), "hyperparameters": next(iter(hyperparameters), {})},
        "split": {
            **{name: split["item_id"][split["partition"] == name].tolist() for name in PARTITIONS},
            "excluded_from_train": inputs[EXCLUDED_ITEMS]["item_id"].tolist(),
        },
        "data_audit": {
            "passed": bool(inputs[AUDIT_CHECKS]["passed"].all()),
            "checks": inputs[AUDIT_CHECKS].to_dict("records"),
            "excluded_items": inputs[EXCLUDED_ITEMS].to_dict("records"),
            "counts": inputs.counts,
            "rows": inputs[AUDIT_PASS].to_dict("records"),
        },
        "manifest": {
            "input_hashes": input_hashes,
            "versions": {"python": platform.python_version(), **{n: version(n) for n in _PACKAGES.split()}},
            "seeds": {"lora": lora_seeds, "split": protocol.split.seed},
            "systems": predictions["system"].unique().tolist(),
            "fits": adapters.to_dict("records"),
            "test_openings": len(inputs.openings),
        },
    }
