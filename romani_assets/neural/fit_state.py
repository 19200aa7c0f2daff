"""One fit in progress: its data order, optimizer state, early stopping and checkpoint."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load, save

from romani_assets.errors import StudyError
from romani_assets.neural.augmentation import EpochSampler
from romani_assets.neural.checkpoints import CHECKPOINT_FILE, read_history
from romani_assets.neural.generation import DecodeRequest, encode_prompts
from romani_assets.neural.lora import AdapterLayout
from romani_assets.neural.prompts import PromptFormat
from romani_assets.neural.specs import Epoch, Fit, Prediction, Row
from romani_assets.neural.tokens import Codec
from romani_assets.storage.atomic import write_bytes

WARMUP_FRACTION = 0.05


def count_epoch_steps(fit: Fit) -> int:
    """Return the number of batches in one epoch."""
    return math.ceil(len(fit.train) / fit.hyperparameters.batch_size)


def count_steps(fit: Fit, epoch_count: int) -> int:
    """Return the number of steps up to the end of `epoch_count` epochs, within max_epochs and max_steps."""
    settings = fit.hyperparameters
    if settings.max_steps:
        return min(settings.max_steps, count_epoch_steps(fit) * settings.max_epochs)
    return count_epoch_steps(fit) * min(epoch_count, settings.max_epochs)


def compute_learning_rates(fit: Fit) -> np.ndarray:
    """Return the learning rate of each step: a linear warm-up, then a linear decay towards zero."""
    step_count = count_steps(fit, fit.hyperparameters.max_epochs)
    steps, warmup_steps = np.arange(step_count), math.ceil(WARMUP_FRACTION * step_count)
    factors = np.minimum((steps + 1) / warmup_steps, (step_count - steps) / (step_count - warmup_steps + 1))
    return fit.hyperparameters.learning_rate * factors


def create_generator(fit: Fit, epoch: int) -> np.random.Generator:
    """Return the generator of an epoch's row order and dropout keys. Epoch 0 draws the initial weights."""
    return np.random.default_rng([fit.seed % 2**64, epoch])


def validate_fit(fit: Fit, codec: Codec) -> None:
    """Raise StudyError if `fit` lacks train or dev rows, or if `codec` cannot represent them."""
    for partition, rows in (("train", fit.train), ("dev", fit.dev)):
        if not rows:
            raise StudyError(f"{fit.name} has no {partition} rows. Give its pair some {partition} items.")
    codec.validate_rows([*fit.train, *fit.dev], PromptFormat.from_rows(fit.hyperparameters.prompt, fit.train))


class EncodedRows(NamedTuple):
    """The token ids of each row's prompt and target, and their [rows, 2] lengths."""

    sources: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray

    def select(self, indices: np.ndarray | slice) -> "EncodedRows":
        """Return the rows at `indices`."""
        return EncodedRows(*(column[indices] for column in self))


class FitState:
    """The state of `fit`, restored from its checkpoint if it has one."""

    def __init__(self, fit: Fit, pause_epoch: int, codec: Codec, layout: AdapterLayout) -> None:
        self.fit, self.settings, self.codec, self.layout = fit, fit.hyperparameters, codec, layout
        self.prompt_format = PromptFormat.from_rows(self.settings.prompt, fit.train)
        self._sampler, self._rows = EpochSampler(fit), self._encode_rows(fit.train)
        self.mean_step_tokens = self._rows.lengths.sum() * min(1, self.settings.batch_size / len(fit.train))
        self.learning_rates = compute_learning_rates(fit)
        self.pause_epoch, self.pause_step = pause_epoch, count_steps(fit, pause_epoch)
        self.history = read_history(fit.output_directory)
        self.history.diverged = False
        self.epoch_losses: list[float] = []
        self._shuffled_epoch = 0
        # `tensors` stacks the weights and Adam's two moments.
        if self.history.steps:
            checkpoint = load((fit.output_directory / CHECKPOINT_FILE).read_bytes())
            self.tensors, self.best_weights = checkpoint["state"], checkpoint["best"]
        else:
            self.best_weights = layout.initialize_weights(self.settings.rank, create_generator(fit, 0))
            self.tensors = torch.stack([self.best_weights, *[torch.zeros_like(self.best_weights)] * 2])

    @cached_property
    def dev_requests(self) -> list[DecodeRequest]:
        return encode_prompts(self.fit.dev, self.prompt_format, self.codec)

    @property
    def steps_until_decoding(self) -> int:
        return count_steps(self.fit, len(self.history.epochs) + 1) - self.history.steps

    @property
    def is_finished(self) -> bool:
        epochs_since_best = len(self.history.epochs) - self.history.best_epoch
        is_last_step = self.history.steps == len(self.learning_rates)
        return is_last_step or epochs_since_best >= max(1, self.settings.patience)

    @property
    def is_trainable(self) -> bool:
        return not self.is_finished and self.history.steps < self.pause_step

    def get_batch(self, step: int) -> tuple[EncodedRows, np.ndarray]:
        """Return the rows of `step`, counted from 0, and their [rows, 2] dropout keys."""
        epoch_index, batch_index = divmod(step, count_epoch_steps(self.fit))
        if self._shuffled_epoch != epoch_index + 1:
            self._shuffled_epoch = epoch_index + 1
            self._shuffled_rows, self._keys = self._shuffle_epoch(self._shuffled_epoch)
        batch = slice(batch_index * self.settings.batch_size, (batch_index + 1) * self.settings.batch_size)
        return self._shuffled_rows.select(batch), self._keys[batch]

    def compute_batch_sizes(self, step_count: int) -> np.ndarray:
        """Return [step_count, 5]: the next batches' two token counts, two maximum lengths and row count."""
        epoch_steps, sizes = count_epoch_steps(self.fit), []
        first_epoch, skipped_steps = divmod(self.history.steps, epoch_steps)
        starts = np.arange(epoch_steps) * self.settings.batch_size
        for epoch_index in range(first_epoch, math.ceil((self.history.steps + step_count) / epoch_steps)):
            lengths = self._shuffle_epoch(epoch_index + 1)[0].lengths
            reductions = np.add.reduceat(lengths, starts), np.maximum.reduceat(lengths, starts)
            sizes.append(np.column_stack([*reductions, np.diff(starts, append=len(lengths))]))
        return np.concatenate(sizes)[skipped_steps : skipped_steps + step_count]

    def _shuffle_epoch(self, epoch: int) -> tuple[EncodedRows, np.ndarray]:
        rows = (
            self._encode_rows(self._sampler.sample_rows(epoch)) if self.settings.augmentation else self._rows
        )
        generator = create_generator(self.fit, epoch)
        order = generator.permutation(len(rows.lengths))
        keys = generator.integers(2**64, size=rows.lengths.shape, dtype=np.uint64).view(np.int64)
        return rows.select(order), keys

    def _encode_rows(self, rows: Sequence[Row]) -> EncodedRows:
        sources = self.codec.encode(map(self.prompt_format.format_prompt, rows))
        targets = self.codec.encode(row.target_form for row in rows)
        lengths = np.array([list(map(len, sources)), list(map(len, targets))]).T
        return EncodedRows(np.fromiter(sources, object), np.fromiter(targets, object), lengths)

    def record_epoch(self, predictions: list[Prediction]) -> Epoch:
        """Score the dev `predictions`, and keep the weights if no earlier epoch scored as well."""
        history = self.history
        epoch = Epoch(
            epoch=len(history.epochs) + 1,
            train_loss=float(np.mean(self.epoch_losses)),
            dev_error=float(self.fit.dev_error([prediction.text for prediction in predictions])),
            seconds=history.seconds - sum(earlier.seconds for earlier in history.epochs),
        )
        if all(epoch.dev_error < earlier.dev_error for earlier in history.epochs):
            history.best_epoch, history.best_predictions = epoch.epoch, predictions
            self.best_weights = self.tensors[0].to("cpu", copy=True)
        history.epochs.append(epoch)
        self.epoch_losses = []
        return epoch

    def snapshot_checkpoint(self) -> Callable[[], None]:
        """Copy the current state, and return a function that writes it and may run on another thread."""
        tensors = {"state": self.tensors.contiguous().to("cpu", copy=True), "best": self.best_weights}
        metadata = self.history.to_metadata()
        return lambda: write_bytes(self.fit.output_directory / CHECKPOINT_FILE, save(tensors, metadata))
