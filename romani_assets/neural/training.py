"""The trainer: any set of fits over one frozen backbone, as many at a time as fit in memory."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from operator import methodcaller
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout
from torch import Tensor

from romani_assets.errors import StudyError
from romani_assets.neural.adapters import read_result, write_config, write_result
from romani_assets.neural.checkpoints import CHECKPOINT_FILE
from romani_assets.neural.devices import DECODING_TOKEN_FACTOR, Device, is_out_of_memory, map_concurrently
from romani_assets.neural.fit_state import FitState, count_epoch_steps, count_steps, validate_fit
from romani_assets.neural.generation import greedy_decode
from romani_assets.neural.group import DivergenceError, FitGroup
from romani_assets.neural.loading import load_backbone
from romani_assets.neural.lora import AdapterLayout, AdapterStack
from romani_assets.neural.network import Network
from romani_assets.neural.pruning import PendingFit, find_pending_fits, read_outcomes
from romani_assets.neural.specs import Backbone, Compute, Fit, FitResult, Prediction, PrunedTrial
from romani_assets.progress import ProgressBar, logger

LOCK_FILE = ".lock"
CHECKPOINT_THREADS = 4
# The interval at which the trainer waits for the device and the workers, and updates the progress bar.
BURST_SECONDS = 1.0


def train_fits(backbone: Backbone, fits: Sequence[Fit], compute: Compute) -> list[FitResult | PrunedTrial]:
    """Finish or prune every fit, resuming from checkpoints, and return the outcomes in order.

    Only a fit with a `comparison_key` can be pruned.
    """
    if pending := find_pending_fits(fits):
        trainer = _Trainer(backbone, fits, compute)
        while pending:
            trainer.train(pending)
            pending = find_pending_fits(fits)
    return [outcome for outcome in read_outcomes(fits) if outcome]


class _Trainer:
    def __init__(self, backbone: Backbone, fits: Sequence[Fit], compute: Compute) -> None:
        self.backbone, self.device, self.group_size = backbone, Device.select(compute), compute.group_size
        model, self.codec = load_backbone(backbone, self.device.name)
        for fit in fits:
            validate_fit(fit, self.codec)
        self.network = self.fp32_network = Network(model)
        if self.device.precision != "fp32":
            kernels = self.device.load_fused_kernels(model.config) if compute.fused_kernels else None
            self.network = Network(model, self.device.dtype, kernels)
        del model
        if self.device.name == "cuda":
            torch.cuda.reset_peak_memory_stats()
        self.layouts = {
            modules: AdapterLayout(self.network.projections, modules)
            for modules in {fit.hyperparameters.target_modules for fit in fits}
        }
        self.step_tokens = self.device.estimate_step_tokens(self.network.config)
        self.queue: list[PendingFit] = []
        self.active: list[FitState] = []
        # One group for each worker thread. Empty when the active fits have changed.
        self.groups: list[FitGroup] = []
        self.burst_steps = 1
        self.locks: dict[Path, BaseFileLock] = {}
        # The fits of a group that diverged, which train one at a time until the cause is found.
        self.isolated: set[Path] = set()
        self.checkpoint_writes: list[Future[None]] = []

    def train(self, pending: Sequence[PendingFit]) -> None:
        """Train each of `pending` until it is finished or reaches its pause_epoch."""
        # The longest fits start first, so that the short ones run beside them.
        self.queue = sorted(pending, key=lambda item: -count_epoch_steps(item.fit))
        try:
            with (
                ProgressBar("Training adapters", self._count_remaining_rows(), "row") as self.progress_bar,
                ThreadPoolExecutor(CHECKPOINT_THREADS) as self.executor,
            ):
                while self.queue or self.active:
                    if not self._advance():
                        self._reduce_group_size()
        finally:
            for lock in self.locks.values():
                lock.release(force=True)

    def _advance(self) -> bool:
        """Train until the next epoch of any fit ends. Return False if an allocation failed."""
        try:
            self._admit_fits()
            if trainable := [state for state in self.active if state.is_trainable]:
                self._train_epoch(trainable)
            if finished := [state for state in self.active if state.is_finished]:
                self._write_adapters(finished)
            self._release([state for state in self.active if not state.is_trainable])
        except DivergenceError:
            self._handle_divergence()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    def _count_remaining_rows(self) -> int:
        """Count the rows left to train. A queued fit counts in full until its checkpoint is read."""
        steps = [(state.fit, max(state.pause_step - state.history.steps, 0)) for state in self.active]
        steps += [(fit, count_steps(fit, pause_epoch)) for fit, pause_epoch in self.queue]
        return sum(step_count * fit.hyperparameters.batch_size for fit, step_count in steps)

    def _admit_fits(self) -> None:
        """Move fits from the queue to the active list."""
        for item in list(self.queue):
            if self._has_capacity(item.fit) and self._acquire_lock(item.fit, blocking=False):
                self._start(item)
        if self.queue and not self.active:
            logger.info(f"{self.queue[0].fit.name}: waiting for another process that is training it")
            self._acquire_lock(self.queue[0].fit, blocking=True)
            self._start(self.queue[0])
        if not self.groups:
            self.progress_bar.total = self.progress_bar.completed + self._count_remaining_rows()

    def _has_capacity(self, fit: Fit) -> bool:
        if not self.active:
            return True
        first = self.active[0].fit
        if fit.hyperparameters.target_modules != first.hyperparameters.target_modules:
            return False
        if self.isolated & {fit.output_directory, first.output_directory}:
            return False
        if self.group_size:
            return len(self.active) < self.group_size
        # Fits are admitted in rounds of one for each worker, so that no worker waits for another.
        worker_count = self.device.count_workers(self.step_tokens)
        if len(self.active) % worker_count:
            return True
        token_count = sum(state.mean_step_tokens for state in self.active)
        row_count = sum(state.settings.batch_size for state in self.active)
        growth = 1 + worker_count * fit.hyperparameters.batch_size / row_count
        return token_count * growth <= self.step_tokens

    def _acquire_lock(self, fit: Fit, blocking: bool) -> bool:
        fit.output_directory.mkdir(parents=True, exist_ok=True)
        lock = self.locks.setdefault(fit.output_directory, FileLock(fit.output_directory / LOCK_FILE))
        try:
            lock.acquire(blocking=blocking)
        except Timeout:
            return False
        return True

    def _start(self, item: PendingFit) -> None:
        fit, pause_epoch = item
        if read_result(fit.output_directory) is None:
            layout = self.layouts[fit.hyperparameters.target_modules]
            self.active.append(FitState(fit, pause_epoch, self.codec, layout))
            self.groups = []
        else:
            self.locks[fit.output_directory].release(force=True)
        self.queue.remove(item)

    def _divide_among_workers(self, fit_count: int) -> list[slice]:
        count = min(fit_count, self.device.count_workers(self.step_tokens))
        return [slice(fit_count * index // count, fit_count * (index + 1) // count) for index in range(count)]

    def _train_steps(self, states: list[FitState], step_count: int) -> None:
        """Advance `states` by `step_count` steps, in bursts of about BURST_SECONDS."""
        self.groups = self.groups or [
            FitGroup(self.network, self.device, states[chunk])
            for chunk in self._divide_among_workers(len(states))
        ]
        while burst_steps := min(self.burst_steps, step_count):
            started_at = time.perf_counter()
            map_concurrently(methodcaller("train_steps", burst_steps), self.groups)
            seconds = time.perf_counter() - started_at
            for state in states:
                state.history.train_seconds += seconds / len(states)
            self.progress_bar.advance(burst_steps * sum(state.settings.batch_size for state in states))
            self.burst_steps = math.ceil(BURST_SECONDS * burst_steps / seconds)
            step_count -= burst_steps

    def _train_epoch(self, states: list[FitState]) -> None:
        self._train_steps(states, min(state.steps_until_decoding for state in states))
        ended, started_at = (
            [state for state in states if state.steps_until_decoding == 0],
            time.perf_counter(),
        )
        predictions = self._decode_dev(self.network, ended, [state.tensors[0] for state in ended])
        seconds_per_row = (time.perf_counter() - started_at) / sum(map(len, predictions))
        self._wait_for_checkpoints()
        for state, state_predictions in zip(ended, predictions, strict=True):
            state.history.decode_seconds += seconds_per_row * len(state_predictions)
            epoch = state.record_epoch(state_predictions)
            self.checkpoint_writes.append(self.executor.submit(state.snapshot_checkpoint()))
            logger.info(
                f"{state.fit.name}: epoch {epoch.epoch}/{state.settings.max_epochs}, "
                f"loss {epoch.train_loss:.3f}, dev error {epoch.dev_error:.4f}"
            )

    def _decode_dev(
        self, network: Network, states: list[FitState], weights: list[Tensor]
    ) -> list[list[Prediction]]:
        layout = AdapterLayout(network.projections, states[0].settings.target_modules)
        batch_tokens = DECODING_TOKEN_FACTOR * self.step_tokens // self.device.count_workers(self.step_tokens)
        alphas, requests = (
            [state.settings.alpha for state in states],
            [state.dev_requests for state in states],
        )

        def decode_chunk(chunk: slice) -> list[list[Prediction]]:
            stack = AdapterStack(layout, weights[chunk], alphas[chunk])
            return greedy_decode(network, self.codec, stack, requests[chunk], batch_tokens)

        chunks = self._divide_among_workers(len(states))
        return [predictions for chunk in map_concurrently(decode_chunk, chunks) for predictions in chunk]

    def _write_adapters(self, states: list[FitState]) -> None:
        self.groups = []
        predictions = [state.history.best_predictions for state in states]
        if self.network is not self.fp32_network:
            # bf16 is precise enough to choose an epoch, but can break a near tie differently from `generate`.
            predictions = self._decode_dev(
                self.fp32_network, states, [state.best_weights for state in states]
            )
        self._wait_for_checkpoints()
        for state, dev_predictions in zip(states, predictions, strict=True):
            directory, history = state.fit.output_directory, state.history
            state.layout.write_weights(directory, state.best_weights)
            write_config(directory, self.backbone, state.settings, state.prompt_format)
            result = FitResult(
                epochs=history.epochs,
                best_epoch=history.best_epoch,
                steps=history.steps,
                seconds=history.seconds,
                peak_memory_mb=history.peak_memory_mb,
                trainable_parameters=state.best_weights.numel(),
                device=self.device.name,
                precision=self.device.precision,
                dev_predictions=dev_predictions,
                train_seconds=history.train_seconds,
                decode_seconds=history.decode_seconds,
                steps_per_epoch=count_epoch_steps(state.fit),
            )
            write_result(directory, result)
            (directory / CHECKPOINT_FILE).unlink()

    def _wait_for_checkpoints(self) -> None:
        while self.checkpoint_writes:
            self.checkpoint_writes.pop().result()

    def _release(self, states: list[FitState]) -> None:
        for state in states:
            self._wait_for_checkpoints()
            self.locks[state.fit.output_directory].release(force=True)
            self.active.remove(state)
            self.groups = []

    def _requeue_active(self) -> None:
        """Return the active fits to their checkpoints, because a failed step may have been partly applied."""
        self.queue[:0] = [PendingFit(state.fit, state.pause_epoch) for state in self.active]
        self._release(list(self.active))

    def _reduce_group_size(self) -> None:
        if len(self.active) <= 1 and self.group_size == 1:
            raise StudyError(
                f"Even one fit at a time does not fit in the {self.device.name} memory. "
                "Lower `batch_size` under [lora] in protocol.toml, or free some memory."
            )
        self.group_size, self.step_tokens = max(1, len(self.active) // 2), self.step_tokens // 2
        logger.warning(
            f"Out of {self.device.name} memory: "
            f"reducing group_size from {len(self.active)} to {self.group_size}"
        )
        self._requeue_active()

    def _handle_divergence(self) -> None:
        if len(self.active) > 1:
            logger.warning("A loss is not finite: resuming the group's fits one at a time")
            self.isolated = {state.fit.output_directory for state in self.active}
            self._requeue_active()
            self.queue.sort(key=lambda item: -item.fit.hyperparameters.learning_rate)
            return
        (state,) = self.active
        if state.fit.comparison_key is None:
            raise StudyError(
                f"{state.fit.name} diverged with learning_rate = {state.settings.learning_rate}. "
                "Lower `learning_rate` under [lora]."
            )
        logger.info(f"{state.fit.name}: diverged")
        self._wait_for_checkpoints()
        restored = FitState(state.fit, state.pause_epoch, self.codec, state.layout)
        restored.history.diverged = True
        restored.snapshot_checkpoint()()
        self.isolated = set()
        self._release([state])
