"""Bootstrap intervals, paired permutation tests and Holm's correction. docs/scores.md has the formulas.

A system's scores are a matrix of items by seeds; a deterministic system has one column. Items are resampled.
A seed can also shift all items at once. Resampling three seeds would understate that variance, so each
resample draws the shift from Student's t distribution instead.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules load on first use, which keeps them out of every command's start-up.
from numpy.typing import ArrayLike

from romani_assets.stats.resampling import SEED, Floats, draw_bootstrap_sums, draw_sign_flip_sums

ALPHA = 0.05
POWER = 0.8
# With five items, the smallest two-sided p-value is 1/16.
MIN_TESTABLE_ITEMS = 6
_MIN_P_VALUE = 1e-12
_TOLERANCE = 1e-10
_BATCH_SIZE = 128


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    mean: float
    ci_low: float
    ci_high: float


class Difference(NamedTuple):
    """A minus b, its 95% interval, its two-sided p-value, and the minimum effect detected with 80% power."""

    mean_diff: float
    ci_low: float
    ci_high: float
    p_value: float
    min_detectable: float


class _SeedNoise(NamedTuple):
    """The error that seeds add to a mean, beyond the variance between items: `scale` times Student's t."""

    scale: float
    degrees_of_freedom: float


def compute_mean_intervals(systems: Iterable[Floats]) -> list[Interval]:
    """Return the mean and interval of each items-by-seeds matrix."""
    samples = [(scores.mean(axis=1), _estimate_seed_noise(scores)) for scores in systems]
    return [Interval(*row) for row in _map_batches(_estimate_means, samples)]


def compute_paired_differences(contrasts: Iterable[tuple[Floats, Floats]]) -> list[Difference]:
    """Test each (a, b): two items-by-seeds matrices with the same items in the same order."""
    samples = [(a.mean(axis=1) - b.mean(axis=1), _estimate_seed_noise(a, b)) for a, b in contrasts]
    return [Difference(*row) for row in _map_batches(_test_differences, samples)]


def adjust_holm(p_values: ArrayLike) -> Floats:
    """Apply Holm's step-down correction to one family of p-values, keeping their order."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def compute_f1_interval(hits: ArrayLike, predicted: ArrayLike, gold: ArrayLike) -> Interval:
    """Return corpus F1, from 0 to 1, given each line's word counts. Lines are resampled."""
    lines = _stack_lines(hits, predicted, gold)
    bounds = _compute_percentiles(_compute_f1(draw_bootstrap_sums(lines)))
    return Interval(float(_compute_f1(lines.sum(axis=0))), *bounds.tolist())


def compute_f1_difference(
    hits_a: ArrayLike, predicted_a: ArrayLike, hits_b: ArrayLike, predicted_b: ArrayLike, gold: ArrayLike
) -> Difference:
    """Test corpus F1 of a minus that of b on the same lines, by swapping their outputs line by line."""
    lines = _stack_lines(hits_a, predicted_a, gold, hits_b, predicted_b, gold)
    a, b = lines[:, :3], lines[:, 3:]
    observed = _compute_f1(a.sum(axis=0)) - _compute_f1(b.sum(axis=0))
    sums = draw_bootstrap_sums(lines)
    low, high = _compute_percentiles(_compute_f1(sums[:3]) - _compute_f1(sums[3:]))
    midpoint, swaps = (a + b).sum(axis=0)[:, None] / 2, draw_sign_flip_sums(a - b) / 2
    p_value = _compute_p_values(_compute_f1(midpoint + swaps) - _compute_f1(midpoint - swaps), observed)
    min_detectable = _compute_min_detectable(low, high, len(lines))
    return Difference(*map(float, (observed, low, high, p_value, min_detectable)))


def _stack_lines(*counts: ArrayLike) -> Floats:
    """Return a sorted matrix of lines by counts, with at least one row. Line order has no effect."""
    lines = np.column_stack(counts).astype(float)
    return lines[np.lexsort(lines.T)] if len(lines) else np.zeros((1, len(counts)))


def _compute_f1(counts: Floats) -> Floats:
    hits, predicted, gold = counts
    return 2 * hits / np.maximum(predicted + gold, 1)


def _map_batches(
    function: Callable[[Floats, Sequence[_SeedNoise]], list[Floats]],
    samples: Sequence[tuple[Floats, _SeedNoise]],
) -> list[list[float]]:
    """Evaluate `function` once per distinct sample. Samples of equal length share one set of draws."""
    keys = [(items.tobytes(), noise) for items, noise in samples]
    keys_by_length = defaultdict(list)
    for key in dict.fromkeys(keys):
        keys_by_length[len(key[0])].append(key)
    results: dict[tuple[bytes, _SeedNoise], list[float]] = {}
    for group in keys_by_length.values():
        for batch in batched(group, _BATCH_SIZE, strict=False):
            items = np.column_stack([np.frombuffer(buffer) for buffer, _ in batch])
            statistics = np.column_stack(function(items, [noise for _, noise in batch]))
            results.update(zip(batch, statistics.tolist(), strict=True))
    return [results[key] for key in keys]


def _estimate_means(items: Floats, noises: Sequence[_SeedNoise]) -> list[Floats]:
    item_count, means = len(items), items.mean(axis=0)
    freedom = max(item_count - 1, 1)
    # Plain percentiles undercover in small samples, so they are expanded as t expands a normal interval.
    t_quantile, normal_quantile = scipy.special.stdtrit(freedom, ALPHA / 2), scipy.special.ndtri(ALPHA / 2)
    expansion = (item_count / freedom) ** 0.5 * t_quantile / normal_quantile
    draws = _add_seed_noise(draw_bootstrap_sums((items - means) * (expansion / item_count)), noises)
    return [means, *(means + _compute_percentiles(draws))]


def _test_differences(items: Floats, noises: Sequence[_SeedNoise]) -> list[Floats]:
    items = np.where(np.abs(items) < _TOLERANCE, 0.0, items)
    means, low, high = _estimate_means(items, noises)
    null = _add_seed_noise(draw_sign_flip_sums(items / len(items)), noises)
    p_values = np.minimum(_compute_p_values(null, means), _compute_tail_bounds(items, noises))
    return [means, low, high, p_values, _compute_min_detectable(low, high, len(items))]


def _estimate_seed_noise(*systems: Floats) -> _SeedNoise:
    """Estimate two-way variance components. The systems' seeds are independent, and pooled as by Welch."""
    between = within = welch_denominator = 0.0
    for scores in systems:
        item_count, seed_count = scores.shape
        if seed_count == 1:
            continue
        deviations = scores - scores.mean(axis=1, keepdims=True)
        shifts = deviations.mean(axis=0)
        variance = float(shifts @ shifts) / (seed_count - 1) / seed_count
        between += variance
        welch_denominator += variance**2 / (seed_count - 1)
        # The item-by-seed interaction is already in the resampled items.
        residual = float(((deviations - shifts) ** 2).sum())
        within += residual / (max(item_count - 1, 1) * (seed_count - 1) * scores.size)
    if between - within < _TOLERANCE**2:
        return _SeedNoise(0.0, 1.0)
    return _SeedNoise((between - within) ** 0.5, round(between**2 / welch_denominator, 1))


@lru_cache(maxsize=128)
def _draw_student_t(freedom: float, count: int) -> Floats:
    """Return evenly spaced quantiles in random order, which give the tails their exact weight."""
    quantiles = scipy.special.stdtrit(freedom, (np.arange(count) + 0.5) / count)
    return np.random.default_rng(SEED + 1).permutation(quantiles)


def _add_seed_noise(draws: Floats, noises: Sequence[_SeedNoise]) -> Floats:
    for row, noise in zip(draws, noises, strict=True):
        if noise.scale:
            row += noise.scale * _draw_student_t(noise.degrees_of_freedom, len(row))
    return draws


def _compute_percentiles(draws: Floats) -> Floats:
    tail = round((draws.shape[-1] + 1) * ALPHA / 2)
    return np.sort(draws)[..., [tail - 1, -tail]].T


def _compute_p_values(null: Floats, observed: Floats) -> Floats:
    extreme_counts = np.count_nonzero(np.abs(null) >= np.abs(observed)[..., None] - _TOLERANCE, axis=-1)
    return (1 + extreme_counts) / (1 + null.shape[-1])


def _compute_tail_bounds(items: Floats, noises: Sequence[_SeedNoise]) -> Floats:
    """Return upper bounds on p that can fall below 1 / resamples, for Holm's correction of large families.

    To reach the observed mean, the sign flips must reach a share of it (Hoeffding) or the seeds the rest.
    """
    shares = np.linspace(0.0, 0.99, 12)[:, None]
    scales, freedoms = np.array(noises).T
    observed = np.abs(items.mean(axis=0))
    flip_scales = np.maximum(np.linalg.norm(items, axis=0) / len(items), _TOLERANCE)
    flip_bounds = 2 * np.exp(-0.5 * np.minimum(shares * observed / flip_scales, 30) ** 2)
    t_statistics = (1 - shares) * observed / np.maximum(scales, _TOLERANCE**2)
    seed_bounds = 2 * scipy.special.stdtr(freedoms, -t_statistics)
    return np.maximum((flip_bounds + seed_bounds).min(axis=0), _MIN_P_VALUE)


def _compute_min_detectable(low: Floats, high: Floats, item_count: int) -> Floats:
    if item_count < MIN_TESTABLE_ITEMS:
        return np.full_like(low, np.inf)
    return (high - low) / 2 * (1 + scipy.special.ndtri(POWER) / scipy.special.ndtri(1 - ALPHA / 2))
