"""Fitting the non-neural systems pair by pair, and predicting held-out rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from romani_assets.form_transfer.outputs.cache import Output, OutputKey, PredictionCache
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import (
    SUFFIX_RULE,
    filter_non_neural,
    get_system_options,
    get_system_version,
)
from romani_assets.form_transfer.systems.running import SystemContext, fit_system, predict_rows
from romani_assets.progress import track_progress
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import ARTIFACTS, DEV, TEST, TRAIN


def build_system_context(dataset: AuditedDataset, *, caches_queries: bool = True) -> SystemContext:
    """Return the context that systems are fitted in. `caches_queries` applies to custom systems."""
    root = dataset.study.root
    directory = root / ARTIFACTS / "custom_predictions" if caches_queries else None
    return SystemContext(dataset.protocol, root, dataset.varieties, dataset.scoring_options.codec, directory)


def get_training_scope(dataset: AuditedDataset, system: str, pair: str) -> str:
    """Return the scope whose train rows `system` is fitted on to predict `pair`. Imports a custom system."""
    options = get_system_options(system, dataset.protocol, dataset.study.root)
    return SHARED_SCOPE if options.fit_all_pairs else pair


def _build_keys(
    dataset: AuditedDataset, system: str, scopes: Iterable[str], held_out: str
) -> list[OutputKey]:
    version = get_system_version(system, dataset.protocol, dataset.study.root)
    # Omitted without segments, so that the fingerprints of format 1 stay valid.
    segmentation = list(filter(None, [dataset.scoring_options.codec.fingerprint]))
    pairs, keys = dataset.protocol.pairs, []
    for scope in scopes:
        varieties = [dataset.varieties[sample] for sample in pairs[scope]] if system == SUFFIX_RULE else None
        parts = version, varieties, dataset.hash_rows(scope, held_out), *segmentation
        keys.append(OutputKey(system, scope, None, held_out, compute_fingerprint(*parts)))
    return keys


def list_baseline_keys(
    dataset: AuditedDataset, cache: PredictionCache, systems: Sequence[str], held_out: str = DEV
) -> list[OutputKey]:
    """Return the expected outputs of the non-neural `systems`: one per pair, or one for all pairs.

    No custom system is imported: it is known to be fitted on all pairs only if that output is cached.
    """
    keys = []
    for system in filter_non_neural(systems):
        is_custom = system in dataset.protocol.custom_systems
        shared = _build_keys(dataset, system, [SHARED_SCOPE], held_out) if is_custom else []
        is_shared = shared and shared[0] in cache
        keys += shared if is_shared else _build_keys(dataset, system, dataset.protocol.pairs, held_out)
    return keys


def predict_baselines(
    dataset: AuditedDataset, keys: Sequence[OutputKey], *, caches_queries: bool = True
) -> Iterator[Output]:
    """Yield the outputs `keys`, each from a fit on its scope's train rows, for its test or dev rows."""
    context = build_system_context(dataset, caches_queries=caches_queries)
    held_outs = {key.system: key.held_out for key in keys}
    shared = [system for system in held_outs if get_training_scope(dataset, system, "") == SHARED_SCOPE]
    keys = [key for key in keys if key.system not in shared]
    keys += [key for name in shared for key in _build_keys(dataset, name, [SHARED_SCOPE], held_outs[name])]
    get_group = attrgetter("scope", "held_out")
    groups = [(name, list(group)) for name, group in groupby(sorted(keys, key=get_group), get_group)]
    for (scope, held_out), group in track_progress(groups, "Fitting the non-neural systems", "pair"):
        train = dataset.get_rows([TRAIN], scope)
        rows = dataset.get_rows([TEST if held_out == TEST else DEV], scope)
        for key in group:
            system = fit_system(key.system, train, context)
            predictions = predict_rows(system, rows)
            learned = system.list_correspondences() if held_out == DEV else None
            yield Output(key, predictions, None if learned is None else learned.assign(pair=scope))


def update_baselines(
    dataset: AuditedDataset, cache: PredictionCache, systems: Sequence[str], held_out: str
) -> list[OutputKey]:
    """Cache the missing outputs of the non-neural `systems` for `held_out`, and return all their keys."""
    missing = cache.find_missing(list_baseline_keys(dataset, cache, systems, held_out))
    cache.save(predict_baselines(dataset, missing))
    return list_baseline_keys(dataset, cache, systems, held_out)
