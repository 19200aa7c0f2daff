"""The tables that describe finished fits: their settings, sizes, timing and curves."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from romani_assets.form_transfer.evaluation.tables import SYSTEM
from romani_assets.form_transfer.lora.plans import FitPlan
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.storage.schema import Column, Table

_FIT = (
    SYSTEM,
    Column("scope", "text", "shared, or the pair that the adapter serves."),
    Column("seed", "integer", "The fit's seed."),
)


FITS = Table(
    "fits",
    "The up-to-date LoRA adapters of the audited split.",
    (
        *_FIT,
        Column("adapter_path", "text", "A standard PEFT directory, relative to the study."),
        Column("backbone", "text", "The frozen checkpoint."),
        Column("revision", "text", "Its Hub commit, or a hash of its files."),
        Column("prompt", "text", "The prompt style. Any but study changes the model's input."),
        Column("rank", "integer", "The LoRA rank."),
        Column("alpha", "real", "The LoRA scale is alpha / rank."),
        Column("dropout", "real", "The dropout rate on the adapter's input."),
        Column("target_modules", "text_list", "The projections that have an adapter."),
        Column("augmentation", "real", "The probability that a sampled row gets a synthetic stem."),
        Column("learning_rate", "real", "The peak learning rate."),
        Column("batch_size", "integer", "Rows per optimizer step."),
        Column("max_epochs", "integer", "The epoch limit."),
        Column("patience", "integer", "Epochs without a lower dev CER before early stopping."),
        Column("trainable_parameters", "integer", "The adapter's size."),
        Column("epochs", "integer", "Epochs trained."),
        Column("best_epoch", "integer", "The epoch that was kept."),
        Column("dev_cer", "real", "Its item-macro CER on the scope's dev rows."),
        Column("steps", "integer", "Optimizer steps."),
        Column("seconds", "real", "This fit's share of its group's time."),
        Column("peak_memory_mb", "real", "Its group's peak memory."),
        Column("device", "text", "Where it trained."),
        Column("precision", "text", "bf16 or fp32."),
        Column("fingerprint", "text", "A hash of its rows, settings, seed and backbone."),
    ),
)


TRAINING_CURVES = Table(
    "training_curves",
    "Loss and dev error after each epoch of each fit.",
    (
        *_FIT,
        Column("epoch", "integer", "From 1."),
        Column("train_loss", "real", "Mean cross-entropy per token."),
        Column("dev_cer", "real", "Item-macro CER on the scope's dev rows."),
        Column("seconds", "real", "The epoch's time."),
    ),
)


def build_fit_tables(root: Path, plans: Iterable[FitPlan]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return FITS and TRAINING_CURVES for the finished fits among `plans`."""
    fits, curves = [], []
    for plan in plans:
        if result := plan.read_result():
            key = {"system": plan.system, "scope": plan.scope, "seed": plan.seed}
            derived = {
                "adapter_path": plan.directory.relative_to(root).as_posix(),
                "backbone": plan.backbone.name,
                "revision": plan.backbone.revision,
                "epochs": len(result.epochs),
                "dev_cer": next(
                    epoch.dev_error for epoch in result.epochs if epoch.epoch == result.best_epoch
                ),
                "fingerprint": plan.fingerprint,
            }
            fits.append(vars(result) | vars(plan.hyperparameters) | key | derived)
            curves += [key | epoch._asdict() | {"dev_cer": epoch.dev_error} for epoch in result.epochs]
    return pd.DataFrame(fits, columns=FITS.names), pd.DataFrame(curves, columns=TRAINING_CURVES.names)


def count_parameters(fits: pd.DataFrame, pairs: Collection[str]) -> dict[tuple[str, str | None], int]:
    """Return trainable parameters by system and pair.

    The overall count, under None, sums a system's scopes.
    """
    parameters: dict[tuple[str, str | None], int] = {}
    distinct = fits.drop_duplicates(["system", "scope"])
    for system, scope, size in distinct[["system", "scope", "trainable_parameters"]].itertuples(False, None):
        parameters[system, None] = parameters.get((system, None), 0) + size
        parameters |= {(system, pair): size for pair in (pairs if scope == SHARED_SCOPE else [scope])}
    return parameters
