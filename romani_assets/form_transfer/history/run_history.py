"""The run_history table."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.tables import SUMMARY
from romani_assets.form_transfer.history.runs import SCORE_TYPES, StoredRun
from romani_assets.progress import logger
from romani_assets.storage.schema import Column, Table

# Gap filling does not record these.
_PAIR_SCORES = ("n_seeds", "row_mean_cer", "chrf")

RUN_HISTORY = Table(
    "run_history",
    "The settings, data version and overall scores of every run: a row per run, partition and system.",
    (
        Column("run", "text", "The run's directory under reports/runs/."),
        Column("run_number", "integer", "1 for the oldest run, and so on."),
        Column("created_at", "text", "The time of the run, in UTC."),
        *(
            replace(column, nullable=column.nullable or column.name in _PAIR_SCORES)
            for column in SUMMARY.columns
            if column.name in ("partition", "system", "backbone", "signature", *SCORE_TYPES)
        ),
        Column("previous_run", "text", "The last earlier run of this system and partition.", nullable=True),
        Column("cer_change", "real", "item_macro_cer minus that of previous_run.", nullable=True),
        Column("exact_match_change", "real", "The same for item_macro_exact_match.", nullable=True),
        Column("changed_inputs", "text_list", "The input files that differ from those of previous_run."),
        Column(
            "changed_settings", "text_list", "The same for settings, and package_version after an upgrade."
        ),
        Column("data_version", "text", "A hash of the audited rows. Runs on the same rows share it."),
        Column("n_corrections", "integer", "Verified corrections."),
        Column("n_reviews", "integer", "Reviews that accept or exclude a form."),
        Column("settings", "text", "The protocol with its defaults, and the hyperparameters, as JSON."),
        Column("input_hashes", "text", "The SHA-256 of each input file, as JSON."),
        Column("package_version", "text", "The version of romani-assets that wrote the run."),
    ),
)


def build_run_history(runs: Iterable[StoredRun]) -> pd.DataFrame:
    """Return RUN_HISTORY for `runs`, which are oldest first. A damaged run is skipped with a warning."""
    rows = []
    latest: dict[tuple[str, str], tuple[StoredRun, float, float]] = {}
    for run_number, run in enumerate(runs, 1):
        try:
            scores = run.scores.assign(run_number=run_number, **_describe_run(run)).to_dict("records")
        except StudyError as error:
            logger.warning("%s run_history omits that run.", error)
            continue
        for row in scores:
            key = row["partition"], row["system"]
            cer, exact_match = row["item_macro_cer"], row["item_macro_exact_match"]
            previous, previous_cer, previous_exact_match = latest.get(key, (None, None, None))
            row["previous_run"], row["backbone"] = previous and previous.name, row["backbone"] or None
            row["cer_change"] = previous and cer - previous_cer
            row["exact_match_change"] = previous and exact_match - previous_exact_match
            row["changed_inputs"], row["changed_settings"] = _find_changes(previous or run, run)
            rows.append(row)
            latest[key] = run, cer, exact_match
    return pd.DataFrame(rows, columns=RUN_HISTORY.names)


def _describe_run(run: StoredRun) -> dict[str, str | int]:
    records = run.records
    return {
        "run": run.name,
        "created_at": run.created_at,
        "data_version": records.data_version,
        "n_corrections": records.counts["corrections_applied"],
        "n_reviews": records.counts["reviews_accepted"] + records.counts["reviews_excluded"],
        "settings": json.dumps(records.settings, ensure_ascii=False),
        "input_hashes": json.dumps(records.input_hashes, ensure_ascii=False),
        "package_version": records.versions["romani-assets"],
    }


def _find_changes(previous: StoredRun, run: StoredRun) -> tuple[list[str], list[str]]:
    """List the changed files and settings. A setting that only one run records was added by an upgrade."""
    before, after = previous.records, run.records
    files = sorted({file for file, _ in before.input_hashes.items() ^ after.input_hashes.items()})
    old, new = _flatten_settings(before.settings), _flatten_settings(after.settings)
    settings = [name for name, value in new.items() if old.get(name, value) != value]
    if before.versions["romani-assets"] != after.versions["romani-assets"]:
        settings.append("package_version")
    return files, settings


def _flatten_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """Return the settings by dotted name. A table whose keys the user chooses is one setting."""
    flat: dict[str, object] = {}
    for name, value in settings.items():
        if isinstance(value, dict) and name not in ("pairs", "custom_systems", "display_names"):
            flat |= {f"{name}.{key}": nested for key, nested in value.items()}
        else:
            flat[name] = value
    return flat
