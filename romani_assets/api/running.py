"""Materializing a study's assets."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.tables import LEADERBOARD
from romani_assets.form_transfer.gaps.names import split_system_names
from romani_assets.form_transfer.latest_report import find_report_file
from romani_assets.form_transfer.lora.plans import plan_allowed_fits, select_seeds
from romani_assets.form_transfer.lora.sweep import SWEEP_TRIALS
from romani_assets.form_transfer.splits.dataset import (
    AuditedDataset,
    find_audited_dataset,
    load_audited_dataset,
)
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.systems.registry import filter_neural, list_allowed_systems, select_systems
from romani_assets.neural.adapters import update_backbone_location
from romani_assets.storage.layout import has_form_transfer
from romani_assets.storage.tables import Store
from romani_assets.study_directory import open_study


class RunResult(NamedTuple):
    """The form-transfer leaderboard and HTML report after a run, and the asset keys that it materialized."""

    leaderboard: pd.DataFrame
    report: Path | None
    materialized: list[str]


def build_run_result(root: Path, materialized: list[str]) -> RunResult:
    """Return the stored results of the study at `root`."""
    return RunResult(Store(root).load(LEADERBOARD), find_report_file(Store(root)), materialized)


def audit_study(study: str | Path) -> AuditedDataset:
    """Prepare the data and run the leakage audit, unless they are current. Raise StudyError if it fails."""
    from romani_assets.defs.launch import materialize_stale

    with open_study(study) as root:
        Study(root)  # Refuses a study without form transfer, which has no such job.
        materialize_stale(root, ["prepare_and_audit"])
        return load_audited_dataset(Study(root))


def run_study(
    study: str | Path,
    systems: Sequence[str] = (),
    seeds: Sequence[int] = (),
    experiments: bool | None = None,
    device: str | None = None,
) -> RunResult:
    """Materialize every stale asset up to the dev reports.

    With `systems`, only those and the controls are computed, the Tibetan part is skipped, and so are the
    experiments unless `experiments` is true. Gap filling then runs only if one of its systems is named.
    """
    from romani_assets.defs.launch import list_default_jobs, materialize_stale

    systems, with_gap_filling = split_system_names(systems)
    with open_study(study, exclusive=True) as root:
        if has_form_transfer(root) or systems:
            protocol = Study(root).protocol
            select_systems(protocol, systems)
            select_seeds(protocol, seeds)
        jobs = [name for name in list_default_jobs(root) if not (systems and name == "train_tibetan")]
        features = ["experiments"] if (not systems if experiments is None else experiments) else []
        if with_gap_filling or not Study(root).protocol.pairs:
            features.append("gap_filling")
        config = {"systems": list(systems), "seeds": list(seeds)}
        materialized = materialize_stale(root, jobs, config, features=features, device=device)
        # PEFT's config holds the backbone's absolute path, which changes when the study moves.
        for plan in plan_allowed_fits(load_audited_dataset(Study(root))) if has_form_transfer(root) else []:
            if plan.read_result():
                update_backbone_location(plan.directory, plan.backbone)
    return build_run_result(root, materialized)


def run_final_test(
    study: str | Path, systems: Sequence[str] = (), seeds: Sequence[int] = (), device: str | None = None
) -> RunResult:
    """Open the sealed test with the models behind the current dev results. The opening is recorded."""
    from romani_assets.defs.launch import materialize_stale

    with open_study(study, exclusive=True) as root:
        if find_audited_dataset(Study(root)) is None:
            raise StudyError(
                "The test stays sealed: the dev results are missing or stale for the files now in data/. "
                "Run `romani run` first."
            )
        systems, with_gap_filling = split_system_names(systems)
        config = {"systems": systems, "seeds": list(seeds), "confirm": True, "gap_filling": with_gap_filling}
        materialized = materialize_stale(root, ["final_test"], config, ["test_predictions"], device=device)
    return build_run_result(root, materialized)


def run_sweep(study: str | Path, device: str | None = None) -> pd.DataFrame:
    """Train the trials of the protocol's [lora.sweep] grid on train and dev, and return `sweep_trials`."""
    from romani_assets.defs.launch import materialize_stale

    with open_study(study, exclusive=True) as root:
        protocol = Study(root).protocol
        if not (
            protocol.lora.sweep.grid and protocol.pairs and filter_neural(list_allowed_systems(protocol))
        ):
            raise StudyError(
                "A sweep needs pairs, a LoRA system, and a [lora.sweep] table in data/protocol.toml, with "
                "lines such as learning_rate = [0.0003, 0.001, 0.003]."
            )
        materialize_stale(root, ["prepare_and_audit", "sweep"], device=device)
        return Store(root).load(SWEEP_TRIALS)


def run_pilot(study: str | Path, steps: int | None = None, device: str | None = None) -> Path:
    """Train each scope for `steps` optimizer steps, and return the pilot's run directory."""
    from romani_assets.defs.form_transfer.pilot import build_pilot_job
    from romani_assets.defs.graph import AssetGraph
    from romani_assets.defs.instance import open_instance
    from romani_assets.defs.launch import execute_job
    from romani_assets.defs.names import Namespace

    with open_study(study, exclusive=True) as root:
        audit_study(root).protocol.require_pairs()
        job = build_pilot_job(root, Namespace())
        config = {"train_briefly": {"steps": steps} if steps else {}}
        with open_instance(root) as instance:
            result = execute_job(instance, AssetGraph(root), job, config, device=device)
    output = next(event for event in result.all_events if event.is_successful_output)
    return Path(str(output.step_output_data.metadata["directory"].value))
