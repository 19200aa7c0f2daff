"""Exporting rows for an outside system, and scoring its predictions."""

from collections.abc import Sequence
from pathlib import Path

from romani_assets.api.running import RunResult, audit_study, build_run_result
from romani_assets.form_transfer.final_test import record_outside_opening
from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.outputs.exporting import plan_export, write_export
from romani_assets.form_transfer.outputs.importing import read_submission
from romani_assets.form_transfer.systems.registry import CONTROL_SYSTEMS
from romani_assets.progress import logger
from romani_assets.storage.layout import DEV, TEST
from romani_assets.storage.tables import Store
from romani_assets.study_directory import open_study


def export_rows(
    study: str | Path, directory: str | Path, *, spreadsheet: bool = False, test: bool = False
) -> list[Path]:
    """Write the train rows, and the dev inputs in one file per source sample. Return the files, train first.

    With `test`, the test inputs are written instead of dev's, which is recorded as an opening of the test.
    """
    from romani_assets.defs.launch import materialize_stale

    with open_study(study) as root:
        dataset = audit_study(root)
        dataset.protocol.require_pairs()
        files = plan_export(dataset, Path(directory), TEST if test else DEV, for_spreadsheets=spreadsheet)
        if test:
            record_outside_opening(dataset, PredictionCache(Store(root)), None)
            materialize_stale(root, ["record_openings"])
        write_export(files)
    return list(files)


def score_predictions(study: str | Path, files: Sequence[str | Path], name: str) -> RunResult:
    """Store the predictions in `files` as the system `name`, and update the scores and the report."""
    from romani_assets.defs.launch import materialize_stale

    with open_study(study, exclusive=True) as root:
        dataset = audit_study(root)
        dataset.protocol.require_pairs()
        submission = read_submission(dataset, list(map(Path, files)), name)
        if submission.blank_count:
            logger.warning("%d prediction(s) are blank, and are scored as wrong.", submission.blank_count)
        if submission.partition == TEST:
            record_outside_opening(dataset, PredictionCache(Store(root)), submission)
        submission.save(root)
        jobs, config = ["fit_baselines", "score_and_report"], {"systems": list(CONTROL_SYSTEMS)}
        materialized = materialize_stale(root, jobs, config, features=())
    return build_run_result(root, materialized)
