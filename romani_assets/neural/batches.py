"""One step's rows from several fits, collated on the host and optionally padded to a static shape."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from romani_assets.neural.fit_state import FitState

# Static token counts are multiples of this, which suits the tiles of a matrix product.
TOKEN_MULTIPLE = 16


class BatchShape(NamedTuple):
    """Sizes that hold every batch of a group. Each pair is for the source and the target side."""

    token_counts: tuple[int, ...]
    max_lengths: tuple[int, ...]
    row_count: int


class Batch(NamedTuple):
    """The integer inputs of one step."""

    source_ids: Tensor
    target_ids: Tensor
    # [5, rows]: source lengths, target lengths, source dropout keys, target dropout keys and adapter indices.
    rows: Tensor

    def copy_to(self, device: torch.device) -> "Batch":
        """Return this batch on `device`. Only on CUDA may a non-blocking copy's source be freed."""
        return Batch(*(part.to(device, non_blocking=device.type == "cuda") for part in self))


def compute_static_shape(states: Sequence[FitState]) -> BatchShape:
    """Return the smallest shape that holds each batch of `states` until the first of them stops."""
    step_count = min(state.pause_step - state.history.steps for state in states)
    fit_sizes = np.stack([state.compute_batch_sizes(step_count) for state in states])
    sizes, max_lengths = fit_sizes.sum(0), fit_sizes[..., 2:4].max((0, 1))
    token_counts = -(-sizes[:, :2].max(0) // TOKEN_MULTIPLE) * TOKEN_MULTIPLE
    padding_rows = np.ceil((token_counts - sizes[:, :2]) / max_lengths).max(1)
    row_count = int((sizes[:, 4] + padding_rows).max())
    return BatchShape(tuple(token_counts.tolist()), tuple(max_lengths.tolist()), row_count)


def collate_batch(states: Sequence[FitState], shape: BatchShape | None) -> Batch:
    """Return the next batch of each of `states`. Padding rows have the adapter index `len(states)`."""
    sources, targets, row_blocks = [], [], []
    for adapter_index, state in enumerate(states):
        rows, keys = state.get_batch(state.history.steps)
        sources += rows.sources.tolist()
        targets += rows.targets.tolist()
        row_blocks.append(np.vstack([rows.lengths.T, keys.T, np.full(len(keys), adapter_index)]))
    if shape:
        padding = np.zeros((5, shape.row_count - len(sources)), dtype=np.int64)
        padding[4] = len(states)
        for side, ids in enumerate((sources, targets)):
            missing_count, max_length = shape.token_counts[side] - sum(map(len, ids)), shape.max_lengths[side]
            padding[side] = (missing_count - max_length * np.arange(padding.shape[1])).clip(0, max_length)
            ids.append(np.zeros(missing_count, dtype=np.int64))
        row_blocks.append(padding)
    return Batch(*(torch.from_numpy(np.concatenate(arrays, -1)) for arrays in (sources, targets, row_blocks)))
