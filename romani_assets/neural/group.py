"""Optimizer steps for several fits at once. A GPU step has the same operations for any number of fits."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from romani_assets.neural.batches import Batch, collate_batch, compute_static_shape
from romani_assets.neural.devices import Device
from romani_assets.neural.dropout import DropoutTable, compute_token_keys
from romani_assets.neural.fit_state import FitState
from romani_assets.neural.lora import AdapterStack
from romani_assets.neural.network import Network, TokenContext
from romani_assets.neural.packing import PackedSequences
from romani_assets.neural.projections import AdapterRuns

BETA1, BETA2 = 0.9, 0.999
# With the usual 1e-8, Adam turns the rounding error of a gradient near zero into a step of full size.
EPSILON = 1e-6
MAX_GRADIENT_NORM = 1.0


class DivergenceError(Exception):
    """A loss or weight is not finite. It contaminates the other fits of the group, so all are invalid."""


class FitGroup:
    """Fits with one adapter layout that train together. Their `tensors` become views of the group's."""

    def __init__(self, network: Network, device: Device, states: Sequence[FitState]) -> None:
        self.network, self.device, self.states = network, device, list(states)
        alphas = [state.settings.alpha for state in states]
        self.stack = AdapterStack(states[0].layout, [state.tensors[0] for state in states], alphas)
        tensors = torch.cat([state.tensors.to(network.device) for state in states], dim=1)
        for state, view in zip(states, tensors.split(self.stack.ranks, dim=1), strict=True):
            state.tensors = view
        self.stack.weights, self._moments = tensors[0].requires_grad_(), tensors[1:]
        self._fit_indices = torch.arange(len(states), device=network.device)[:, None]
        self._backbone_dropout = self._build_dropout_table([network.config.dropout_rate], seed=0)
        # The last rate is for padding rows.
        lora_rates = [state.settings.dropout for state in (*states, states[0])]
        self._lora_dropout = self._build_dropout_table(lora_rates, seed=1)
        self.shape = compute_static_shape(states) if network.kernels.supports_cuda_graphs else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._peak_memory_mb = 0.0

    def train_steps(self, step_count: int) -> None:
        """Advance each fit by `step_count` steps, and synchronize with the device only at the end."""
        device = self.network.device
        schedules = np.stack([_compute_schedule(state, step_count) for state in self.states], axis=2)
        losses = torch.empty(step_count, len(self.states), device=device)
        for step, schedule in enumerate(torch.from_numpy(schedules).float().to(device)):
            batch = collate_batch(self.states, self.shape)
            max_lengths = self.shape.max_lengths if self.shape else batch.rows[:2].amax(1).tolist()
            if self.shape and device.type == "cuda":
                losses[step] = self._replay_step(batch, schedule, max_lengths)
            else:
                losses[step] = self._run_step(batch.copy_to(device), schedule, max_lengths)
            for state in self.states:
                state.history.steps += 1
        if not (losses.isfinite().all() and self.stack.weights.isfinite().all()):
            raise DivergenceError
        for state, state_losses in zip(self.states, losses.T.tolist(), strict=True):
            state.epoch_losses += state_losses
            state.history.peak_memory_mb = max(state.history.peak_memory_mb, self._peak_memory_mb)

    def _build_dropout_table(self, rates: list[float], seed: int) -> DropoutTable | None:
        network = self.network
        # A sublayer has two backbone dropout sites, and at most four LoRA ones.
        site_count = 4 * max(len(network.encoder.sublayers), len(network.decoder.sublayers))
        return DropoutTable(rates, site_count, seed, network.dtype, network.device) if any(rates) else None

    def _replay_step(self, batch: Batch, schedule: Tensor, max_lengths: Sequence[int]) -> Tensor:
        """Run the step as a CUDA graph. The first step runs eagerly, which warms up the graph's capture."""
        if self._graph is None:
            self._static_batch, self._static_schedule = batch.copy_to(schedule.device), schedule.clone()
            stream = _get_capture_stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                losses = self._run_step(self._static_batch, self._static_schedule, max_lengths)
            self._graph = torch.cuda.CUDAGraph()
            # Entering this context waits for the eager step.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._static_losses = self._run_step(self._static_batch, self._static_schedule, max_lengths)
            return losses
        for static_part, part in zip(self._static_batch, batch, strict=True):
            static_part.copy_(part.pin_memory(), non_blocking=True)
        self._static_schedule.copy_(schedule)
        self._graph.replay()
        return self._static_losses

    def _run_step(self, batch: Batch, schedule: Tensor, max_lengths: Sequence[int]) -> Tensor:
        """Update the weights and moments in place, and return each fit's loss."""
        losses = self.compute_losses(batch, max_lengths)
        self._peak_memory_mb = self._peak_memory_mb or self.device.measure_memory_mb()
        (gradient,) = torch.autograd.grad(losses.sum(), self.stack.weights)
        self._apply_adam(self._clip_gradient(gradient), schedule)
        return losses.detach()

    def compute_losses(self, batch: Batch, max_lengths: Sequence[int]) -> Tensor:
        """Return each fit's mean loss over its target tokens in `batch`."""
        dtype = self.network.dtype
        updates = self.stack.build_updates(dtype)

        def prepare_side(side: int) -> tuple[PackedSequences, TokenContext]:
            sequences = PackedSequences(batch[side], batch.rows[side], max_lengths[side])
            keys = compute_token_keys(sequences, batch.rows[2 + side])
            adapter_indices = batch.rows[4, sequences.row_indices]
            return sequences, TokenContext(
                updates,
                self.stack.build_gates(adapter_indices, dtype),
                self._backbone_dropout.draw_masks(keys) if self._backbone_dropout else None,
                self._lora_dropout.draw_masks(keys, adapter_indices) if self._lora_dropout else None,
                self._find_runs(adapter_indices),
            )

        (source, source_context), (target, target_context) = prepare_side(0), prepare_side(1)
        token_losses = self.network.compute_losses(source, source_context, target, target_context)
        is_fit_token = batch.rows[4, target.row_indices] == self._fit_indices
        return (is_fit_token * token_losses).sum(1) / is_fit_token.sum(1)

    def _find_runs(self, adapter_indices: Tensor) -> AdapterRuns | None:
        """Count each fit's tokens, unless that would synchronize with a device or break a compiled graph."""
        if self.shape or not adapter_indices.is_cpu or torch.compiler.is_compiling():
            return None
        gates = self.stack.build_gates(self._fit_indices[:, 0], self.network.dtype)
        return AdapterRuns(adapter_indices.bincount().tolist(), gates)

    def _clip_gradient(self, gradient: Tensor) -> Tensor:
        is_fit_row = self.stack.adapter_indices == self._fit_indices
        norms = (is_fit_row * torch.linalg.vector_norm(gradient, dim=1).square()).sum(1).sqrt()
        factors = (MAX_GRADIENT_NORM / (norms + 1e-6)).clamp(max=1)
        return gradient.mul_(factors[self.stack.adapter_indices, None])

    @torch.no_grad()
    def _apply_adam(self, gradient: Tensor, schedule: Tensor) -> None:
        """Apply Adam with a learning rate and step count per row, which torch.optim has only per tensor."""
        (mean, square), (step_size, epsilon) = self._moments, schedule[:, self.stack.adapter_indices, None]
        mean.lerp_(gradient, 1 - BETA1)
        square.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        self.stack.weights.addcdiv_(mean * step_size, square.sqrt().add_(epsilon), value=-1)


@cache
def _get_capture_stream() -> torch.cuda.Stream:
    """Return one stream for all captures, because cuBLAS allocates a workspace for each stream."""
    return torch.cuda.Stream()


def _compute_schedule(state: FitState, step_count: int) -> np.ndarray:
    """Return [step_count, 2]: Adam's step size and epsilon, with both bias corrections folded in."""
    steps = np.arange(state.history.steps, state.history.steps + step_count)
    correction = np.sqrt(1 - BETA2 ** (steps + 1))
    step_sizes = state.learning_rates[steps] * correction / (1 - BETA1 ** (steps + 1))
    return np.column_stack([step_sizes, EPSILON * correction])
