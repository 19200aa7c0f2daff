"""The inputs and outputs of training. Importing this module does not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from romani_assets.errors import StudyError

# Increment this when a change to the trainer invalidates the adapters that it has already trained.
TRAINER_VERSION = 1

PromptStyle = Literal["study", "compact", "no_slot", "no_samples"]
# T5's attention and feed-forward projections. A gated feed-forward layer has wi_0 and wi_1 instead of wi.
TARGET_MODULES = ("q", "k", "v", "o", "wi", "wi_0", "wi_1", "wo")
DEFAULT_TARGET_MODULES = ("q", "v")


class Row(NamedTuple):
    """One model input. `target_form` is empty in a row that is only predicted."""

    source_sample: str
    target_sample: str
    slot: str
    source_form: str
    target_form: str = ""


@dataclass(frozen=True)
class Backbone:
    """A frozen checkpoint. `revision` is a Hub commit, or a hash of a directory's files."""

    name: str
    location: str
    revision: str


@dataclass(frozen=True)
class Hyperparameters:
    """The settings that determine a fit's weights, together with its seed and rows."""

    rank: int
    alpha: float
    dropout: float
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int
    prompt: PromptStyle = "study"
    # For the pilot: stop after this many steps, and decode dev only then.
    max_steps: int | None = None
    # Normalized to the order of TARGET_MODULES, so that equal sets have equal fingerprints.
    target_modules: tuple[str, ...] = DEFAULT_TARGET_MODULES
    # The probability that a sampled row gets a synthetic stem. With 0, each epoch has the rows as they are.
    augmentation: float = 0.0

    def __post_init__(self) -> None:
        names = set(self.target_modules)
        if not names or not names.issubset(TARGET_MODULES):
            raise StudyError(
                f"target_modules is {list(self.target_modules)}. "
                f"List one or more of {', '.join(TARGET_MODULES)}."
            )
        object.__setattr__(self, "target_modules", tuple(name for name in TARGET_MODULES if name in names))

    def to_fingerprint_dict(self) -> dict[str, object]:
        """Return the fields to hash. Those that format 1 lacked are omitted at their default values."""
        omitted = [("target_modules", DEFAULT_TARGET_MODULES), ("augmentation", 0)]
        return {name: value for name, value in asdict(self).items() if (name, value) not in omitted}


@dataclass(frozen=True)
class Compute:
    """The settings that affect a fit's speed and rounding only."""

    device: Literal["auto", "cuda", "mps", "cpu"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    # The number of fits that train concurrently. None derives it from the available memory.
    group_size: int | None = None
    # Train with Triton kernels and CUDA graphs. This applies only to bf16 on CUDA.
    fused_kernels: bool = False


@dataclass(frozen=True)
class Fit:
    """One adapter to train. No fit with other rows or settings may use the same `output_directory`."""

    name: str
    seed: int
    hyperparameters: Hyperparameters
    train: Sequence[Row]
    dev: Sequence[Row]
    # Scores the predictions for `dev`, in order; lower is better. It must be picklable for cluster jobs.
    dev_error: Callable[[Sequence[str]], float]
    output_directory: Path
    # Fits with the same key are the trials of one sweep, and can be pruned. None disables pruning.
    comparison_key: str | None = None
    # The item of each row of `train`, for augmentation. If it is empty, each row is an item.
    train_item_ids: Sequence[str] = ()


class Prediction(NamedTuple):
    """One decoded output."""

    text: str
    # The output reached the length limit, or contained bytes that are not valid UTF-8.
    degenerate: bool


class Epoch(NamedTuple):
    """The metrics of one epoch, numbered from 1."""

    epoch: int
    train_loss: float
    dev_error: float
    seconds: float


@dataclass(frozen=True)
class FitResult:
    """A finished fit, as stored beside its adapter."""

    epochs: list[Epoch]
    best_epoch: int
    steps: int
    # This fit's share of its group's time.
    seconds: float
    peak_memory_mb: float
    trainable_parameters: int
    device: str
    precision: str
    dev_predictions: list[Prediction]
    # The parts of `seconds` spent on the `steps`, and on decoding dev once in each of the `epochs`.
    train_seconds: float = 0.0
    decode_seconds: float = 0.0
    steps_per_epoch: int = 0


@dataclass(frozen=True)
class PrunedTrial:
    """A trial that was stopped before it finished. It has a checkpoint, but no adapter and no result."""

    epochs: list[Epoch]
    # The loss became infinite or NaN in the epoch after the last of `epochs`.
    diverged: bool = False
