"""Scoring the gap-filling systems: each attested cell of a held-out item is hidden and predicted in turn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from romani_assets.form_transfer.evaluation.comparisons import compare_systems
from romani_assets.form_transfer.evaluation.scoring import score_outputs
from romani_assets.form_transfer.evaluation.summaries import rank_systems
from romani_assets.form_transfer.fill.form_table import CELL_KEY
from romani_assets.form_transfer.fill.running import FILL_SYSTEMS, FillSystem, predict_cells
from romani_assets.form_transfer.gaps.names import (
    CV,
    MAX_CROSS_VALIDATED_FORMS,
    MAX_SCORED_FORMS,
    SINGLE_SOURCE,
    SYSTEM_NAMES,
    get_evaluation_settings,
)
from romani_assets.form_transfer.gaps.single_source import SingleSourceTransducer
from romani_assets.form_transfer.gaps.tables import FILL_COMPARISONS, FILL_LEADERBOARD, FILL_PREDICTIONS
from romani_assets.form_transfer.outputs.cache import Output, OutputKey, PredictionCache
from romani_assets.form_transfer.preparation.comparable_forms import select_shared_forms
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.splits.assignment import assign_folds, shuffle_keys
from romani_assets.form_transfer.splits.dataset import AuditedDataset, hash_forms
from romani_assets.form_transfer.splits.form_audit import audit_forms
from romani_assets.form_transfer.splits.tables import ALL_SAMPLES
from romani_assets.progress import track_progress
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import DEV, TEST, TRAIN

_MIN_SCORED_SAMPLES = 10


def list_fill_keys(dataset: AuditedDataset, held_out: str) -> list[OutputKey]:
    """Return the cache key of each system's predictions for `held_out`, which is dev, cv or test."""
    partitions = (TRAIN, DEV, TEST) if held_out == TEST else (TRAIN, DEV)
    fingerprint = compute_fingerprint(
        get_evaluation_settings(dataset.study),
        [hash_forms(dataset.get_forms([partition])) for partition in partitions],
        dataset.verbatim,
        dataset.scoring_options.codec.fingerprint,
    )
    return [OutputKey(name, ALL_SAMPLES, None, held_out, fingerprint) for name in SYSTEM_NAMES]


def select_scored_samples(forms: pd.DataFrame, seed: int) -> list[str]:
    """Return the samples of `forms` in a seeded order, up to MAX_SCORED_FORMS forms."""
    sizes = forms["sample_id"].value_counts()
    samples = shuffle_keys(sizes.index, seed)
    return samples[: max(_MIN_SCORED_SAMPLES, (sizes[samples].cumsum() <= MAX_SCORED_FORMS).sum())]


def list_scored_cells(dataset: AuditedDataset, held_out: str) -> pd.DataFrame:
    """Return the cells of `held_out` that have a source, with the variants of all synonyms in `accepted`."""
    samples = select_scored_samples(dataset.get_forms(), dataset.protocol.split.seed)
    forms = select_shared_forms(dataset.get_forms([TRAIN, DEV] if held_out == CV else [held_out]))
    forms = forms[forms["sample_id"].isin(samples)]
    accepted: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for *key, variants in forms[[*CELL_KEY, "accepted"]].to_numpy().tolist():
        accepted[tuple(key)] += variants
    cells = forms.drop_duplicates(CELL_KEY).rename(columns={"form": "target_form"}).reset_index(drop=True)
    return cells.assign(
        accepted=pd.Series(list(accepted.values()), dtype=object),
        row_id=pd.Series([f"c{compute_fingerprint(*key)[:16]}" for key in accepted], dtype=object),
        partition=held_out,
    )


def _list_conditions(dataset: AuditedDataset, held_out: str) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """Return the training forms and the held-out forms of each fit. Each fold is audited."""
    if held_out != CV:
        return [(dataset.get_forms([TRAIN]), dataset.get_forms([held_out]))]
    forms, protocol = dataset.get_forms(), dataset.protocol
    if len(forms) > MAX_CROSS_VALIDATED_FORMS:
        return []
    folds = forms["item_id"].map(assign_folds(forms, protocol.experiments.folds, protocol.split.seed))
    conditions = []
    for fold in sorted(set(folds)):
        split = forms.assign(partition=np.where(folds == fold, DEV, TRAIN))
        rows = audit_forms(split, dataset.duplicate_items).rows
        conditions.append((rows[rows["partition"] == TRAIN], rows[rows["partition"] == DEV]))
    return conditions


def _create_system(name: str, codec: SegmentCodec) -> FillSystem:
    return SingleSourceTransducer(codec) if name == SINGLE_SOURCE else FILL_SYSTEMS[name](codec.split)


def predict_held_out(dataset: AuditedDataset, held_out: str) -> Iterator[Output]:
    """Yield each system's predictions for the cells of `held_out`. No model is fitted on their items."""
    cells = list_scored_cells(dataset, held_out)
    columns = ["row_id", "prediction", "confidence", "alternatives"]
    frames = defaultdict(list)
    for train, sources in track_progress(_list_conditions(dataset, held_out), "Gap filling", "fit"):
        queries = cells[cells["item_id"].isin(sources["item_id"])]
        for name in SYSTEM_NAMES if len(train) and len(queries) else ():
            system = _create_system(name, dataset.scoring_options.codec)
            system.fit(train)
            frames[name].append(predict_cells(system, sources, queries)[columns])
    for key in list_fill_keys(dataset, held_out):
        yield Output(key, pd.concat(frames[key.system] or [pd.DataFrame(columns=columns)], ignore_index=True))


def update_predictions(dataset: AuditedDataset, cache: PredictionCache) -> None:
    """Cache the dev and cross-validation predictions, unless they are current."""
    for held_out in (DEV, CV):
        if cache.find_missing(list_fill_keys(dataset, held_out)):
            cache.save(predict_held_out(dataset, held_out))


def evaluate_gap_filling(
    dataset: AuditedDataset, cache: PredictionCache, partitions: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return FILL_PREDICTIONS, FILL_LEADERBOARD and FILL_COMPARISONS from the cached predictions."""
    options, frames = dataset.scoring_options, []
    for held_out in partitions:
        keys = list_fill_keys(dataset, held_out)
        if not cache.find_missing(keys) and len(outputs := cache.load(keys)):
            cells = list_scored_cells(dataset, held_out).assign(source_form="", pair=ALL_SAMPLES)
            frames.append(score_outputs(cells, outputs, options))
    if not frames:
        return FILL_PREDICTIONS.empty(), FILL_LEADERBOARD.empty(), FILL_COMPARISONS.empty()
    scored = pd.concat(frames, ignore_index=True)
    sizes = scored.groupby("partition").agg(n_rows=("row_id", "nunique"), n_samples=("sample_id", "nunique"))
    leaderboard = rank_systems(scored, options).join(sizes, on="partition")
    return scored, leaderboard, compare_systems(scored, options, {})
