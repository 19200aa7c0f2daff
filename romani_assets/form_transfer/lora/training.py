"""Training planned fits and decoding with their adapters, on this machine or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer import protocol
from romani_assets.form_transfer.evaluation.metrics import ItemMacroCer, ScoringOptions
from romani_assets.form_transfer.lora.plans import FitPlan
from romani_assets.form_transfer.outputs.cache import Output, OutputKey
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import LORA_SHARED, LORA_SPECIALIZED
from romani_assets.neural.cluster import Cluster, predict_on_cluster, train_on_cluster
from romani_assets.neural.pruning import read_outcomes
from romani_assets.neural.specs import Compute, Fit, Prediction, Row
from romani_assets.progress import logger
from romani_assets.storage.layout import ARTIFACTS, DEV, TEST, TRAIN


def build_model_rows(rows: pd.DataFrame, *, with_targets: bool = True) -> list[Row]:
    """Return the columns of `rows` that a model may see."""
    return list(
        map(Row, *(rows[field] for field in Row._fields[: None if with_targets else -1]), strict=True)
    )


def get_device_settings(compute: protocol.Compute) -> Compute:
    """Return the part of `compute` that a trainer needs."""
    return Compute(compute.device, compute.precision, compute.group_size, compute.fused_kernels)


def _build_cluster(compute: protocol.Compute) -> Cluster | None:
    if compute.cluster == "none":
        return None
    settings = compute.model_dump(include={field.name for field in fields(Cluster)})
    flags = {"true": True, "false": False}
    settings["sbatch"] = {option: flags.get(value, value) for option, value in compute.sbatch.items()}
    return Cluster(compute.cluster, **settings)


def build_fits(dataset: AuditedDataset, plans: Sequence[FitPlan]) -> list[Fit]:
    """Return each plan with the train and dev rows of its scope."""
    constructors = {}
    for scope in dict.fromkeys(plan.scope for plan in plans):
        train, dev = dataset.get_rows([TRAIN], scope), dataset.get_rows([DEV], scope)
        if train.empty or dev.empty:
            raise StudyError(
                f"The pair {scope} has no {TRAIN if train.empty else DEV} rows, which its adapter needs. "
                "Remove the pair, or leave lora_specialized out of the systems."
            )
        # Early stopping counts characters, so that an adapter does not depend on the study's segmentation.
        dev_error = ItemMacroCer(dev["item_id"], dev["accepted"], ScoringOptions(dataset.verbatim))
        constructors[scope] = partial(
            Fit,
            train=build_model_rows(train),
            dev=build_model_rows(dev),
            dev_error=dev_error,
            train_item_ids=list(train["item_id"]),
        )
    return [
        constructors[plan.scope](
            plan.name,
            plan.seed,
            plan.hyperparameters,
            output_directory=plan.directory,
            comparison_key="sweep" if plan.trial else None,
        )
        for plan in plans
    ]


def train_adapters(dataset: AuditedDataset, plans: Sequence[FitPlan], compute: protocol.Compute) -> None:
    """Train those of `plans` that are neither finished nor pruned. Interrupted fits resume."""
    # Pruning also needs a sweep's finished trials.
    fits = build_fits(dataset, [plan for plan in plans if plan.trial or plan.read_result() is None])
    if not (pending_count := read_outcomes(fits).count(None)):
        return
    backbone, device = plans[0].backbone, get_device_settings(compute)
    logger.info("Training %d fit(s) on %s", pending_count, plans[0].backbone_label)
    if cluster := _build_cluster(compute):
        train_on_cluster(backbone, fits, device, cluster, dataset.study.root / ARTIFACTS / "cluster")
    else:
        from romani_assets.neural.training import train_fits

        train_fits(backbone, fits, device)


def _build_output(
    plan: FitPlan, key: OutputKey, rows: pd.DataFrame, predictions: Sequence[Prediction]
) -> Output:
    frame = pd.DataFrame(predictions, columns=["prediction", "degenerate"], index=rows.index)
    return Output(key, frame.assign(row_id=rows["row_id"], backbone=plan.backbone_label))


def read_dev_outputs(dataset: AuditedDataset, plans: Sequence[FitPlan]) -> Iterator[Output]:
    """Yield the dev predictions that training decoded at each plan's best epoch."""
    for plan in plans:
        if (result := plan.read_result()) is None:
            raise StudyError(f"{plan.name} is untrained or out of date. Materialize lora_adapters first.")
        yield _build_output(
            plan, plan.get_output_key(), dataset.get_rows([DEV], plan.scope), result.dev_predictions
        )


def decode_outputs(
    dataset: AuditedDataset, plans: Mapping[OutputKey, FitPlan], compute: protocol.Compute
) -> list[Output]:
    """Decode the held-out rows of each output key with its plan's adapter, where training ran."""
    if not plans:
        return []
    rows = {key: dataset.get_rows([TEST if key.held_out == TEST else DEV], key.scope) for key in plans}
    requests = [
        (plan.directory, build_model_rows(rows[key], with_targets=False)) for key, plan in plans.items()
    ]
    backbone, device = next(iter(plans.values())).backbone, get_device_settings(compute)
    if cluster := _build_cluster(compute):
        decoded = predict_on_cluster(
            backbone, requests, device, cluster, dataset.study.root / ARTIFACTS / "cluster"
        )
    else:
        from romani_assets.neural.decoding import predict

        decoded = predict(backbone, requests, device)
    return [
        _build_output(plans[key], key, rows[key], texts) for key, texts in zip(plans, decoded, strict=True)
    ]


def find_coverage_gaps(outputs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a seed's shared and specialized adapters do not both predict exactly once."""
    counts = outputs.groupby(["seed", "row_id", "system"]).size().unstack("system", fill_value=0)
    counts = counts.reindex(columns=[LORA_SHARED, LORA_SPECIALIZED], fill_value=0)
    has_both = counts.gt(0).groupby("seed").transform("any").all(axis="columns")
    return counts[has_both & counts.ne(1).any(axis="columns")].reset_index()
