"""Linear layers that share an input, fused into one matrix product, with their LoRA updates."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from romani_assets.neural.dropout import Mask
from romani_assets.neural.kernels import Kernels
from romani_assets.neural.packing import Context


class Projection:
    """The linear layers `parts` of the module at `path`, such as q, k and v, as one matrix.

    `input_scale`, the weight of the preceding RMS normalization, is multiplied into the matrix.
    """

    def __init__(
        self,
        model: nn.Module,
        path: str,
        parts: Sequence[str],
        input_scale: Tensor | None,
        dtype: torch.dtype,
    ) -> None:
        self.path, self.parts, self.input_scale = path, tuple(parts), input_scale
        weight = torch.cat([model.get_parameter(f"{path}.{part}.weight") for part in parts])
        self.weight = (weight if input_scale is None else weight * input_scale).to(dtype)
        self.input_width, self.part_width = weight.shape[1], len(weight) // len(parts)


class LoraUpdate(NamedTuple):
    """The stacked adapters of the parts `part_slice` of one projection."""

    # [total rank, adapted parts, input_width + part_width]: rows of A beside columns of B.
    weights: Tensor
    part_slice: slice
    part_count: int


class AdapterRuns(NamedTuple):
    """For tokens in adapter order: each adapter's token count, and its [adapters, total rank] gates."""

    token_counts: Sequence[int]
    gates: Tensor


def project_with_lora(
    inputs: Tensor,
    weight: Tensor,
    update: LoraUpdate,
    gates: Tensor,
    mask: Mask | None,
    runs: AdapterRuns | None,
    kernels: Kernels,
) -> Tensor:
    """Return the frozen projection plus each token's own LoRA update, which `gates` selects."""
    total_rank, _, factor_width = update.weights.shape
    # Per token, merging costs one product with a part's matrix, and saves three with its two factors.
    if runs and not mask and weight.numel() / update.part_count < 3 * total_rank * factor_width:
        return _MergedProjection.apply(inputs, update.weights, weight, update, runs)
    return _LoraProjection.apply(inputs, update.weights, weight, update, gates, mask, kernels)


def _select_parts(projected: Tensor, update: LoraUpdate) -> Tensor:
    """Return a [adapted parts, tokens, part_width] view."""
    return projected.view(len(projected), update.part_count, -1)[:, update.part_slice].transpose(0, 1)


def _split_factors(weights: Tensor, input_width: int) -> tuple[Tensor, Tensor]:
    """Return views of A and of the transpose of B, as [adapted parts, total rank, width]."""
    by_part = weights.transpose(0, 1)
    return by_part[..., :input_width], by_part[..., input_width:]


class _LoraProjection(torch.autograd.Function):
    """Reads and writes strided views in place, where autograd would copy every slice."""

    @staticmethod
    def forward(
        ctx: Context,
        inputs: Tensor,
        lora_weights: Tensor,
        weight: Tensor,
        update: LoraUpdate,
        gates: Tensor,
        mask: Mask | None,
        kernels: Kernels,
    ) -> Tensor:
        a, b = _split_factors(lora_weights, inputs.shape[1])
        dropped = kernels.expand_masked(inputs, mask) if mask else inputs.expand(len(a), -1, -1)
        low_rank = torch.bmm(dropped, a.mT).mul_(gates)
        projected = inputs @ weight.T
        _select_parts(projected, update).baddbmm_(low_rank, b)
        ctx.save_for_backward(lora_weights, weight, gates, dropped, low_rank)
        ctx.settings = update, mask, kernels
        return projected

    @staticmethod
    def backward(ctx: Context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        lora_weights, weight, gates, dropped, low_rank = ctx.saved_tensors
        update, mask, kernels = ctx.settings
        gradient, lora_gradient = gradient.contiguous(), lora_weights.new_empty(lora_weights.shape)
        a, b = _split_factors(lora_weights, weight.shape[1])
        a_gradient, b_gradient = _split_factors(lora_gradient, weight.shape[1])
        part_gradients = _select_parts(gradient, update)
        low_rank_gradient = torch.bmm(part_gradients, b.mT).mul_(gates)
        b_gradient.baddbmm_(low_rank.mT, part_gradients, beta=0)
        a_gradient.baddbmm_(low_rank_gradient.mT, dropped, beta=0)
        input_gradient = None
        if ctx.needs_input_grad[0]:
            input_gradient = gradient @ weight
            if mask:
                kernels.accumulate_masked(input_gradient, torch.bmm(low_rank_gradient, a), mask)
            else:
                input_gradient.addbmm_(low_rank_gradient, a)
        return input_gradient, lora_gradient, None, None, None, None, None


class _MergedProjection(torch.autograd.Function):
    """Adds each adapter to a copy of a small matrix. This is equivalent only without LoRA dropout."""

    @staticmethod
    def forward(
        ctx: Context,
        inputs: Tensor,
        lora_weights: Tensor,
        weight: Tensor,
        update: LoraUpdate,
        runs: AdapterRuns,
    ) -> Tensor:
        a, b = _split_factors(lora_weights, inputs.shape[1])
        merged = weight.repeat(len(runs.gates), 1, 1)
        _select_matrices(merged, update).add_((b.mT * runs.gates[:, None, None]) @ a)
        ctx.save_for_backward(inputs, lora_weights, merged)
        ctx.settings = update, runs
        return _multiply_runs(inputs, merged.mT, runs)

    @staticmethod
    def backward(ctx: Context, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, lora_weights, merged = ctx.saved_tensors
        update, runs = ctx.settings
        a, b = _split_factors(lora_weights, inputs.shape[1])
        pairs = zip(gradient.split(runs.token_counts), inputs.split(runs.token_counts), strict=True)
        matrix_gradients = _select_matrices(torch.stack([left.T @ right for left, right in pairs]), update)
        factor_gradients = torch.cat([b @ matrix_gradients, a @ matrix_gradients.mT], dim=-1)
        lora_gradient = (factor_gradients * runs.gates[:, None, :, None]).sum(0).transpose(0, 1)
        input_gradient = _multiply_runs(gradient, merged, runs) if ctx.needs_input_grad[0] else None
        return input_gradient, lora_gradient, None, None, None


def _select_matrices(matrices: Tensor, update: LoraUpdate) -> Tensor:
    """Return an [adapters, adapted parts, part_width, input_width] view."""
    return matrices.unflatten(1, (update.part_count, -1))[:, update.part_slice]


def _multiply_runs(values: Tensor, matrices: Tensor, runs: AdapterRuns) -> Tensor:
    """Multiply each adapter's rows of `values` by its own matrix."""
    output, counts = values.new_empty(len(values), matrices.shape[2]), list(runs.token_counts)
    for rows, matrix, output_rows in zip(values.split(counts), matrices, output.split(counts), strict=True):
        torch.mm(rows, matrix, out=output_rows)
    return output
