"""Synthetic rows and random backbones for the tests and benchmarks/lora.py. Needs only the model stack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from safetensors.torch import load_file
from transformers import ByT5Tokenizer

from romani_assets.neural.adapters import WEIGHTS_FILE, read_result
from romani_assets.neural.backbones import locate_backbone
from romani_assets.neural.devices import Device
from romani_assets.neural.fit_state import FitState
from romani_assets.neural.group import FitGroup
from romani_assets.neural.lora import AdapterLayout
from romani_assets.neural.specs import Fit, Hyperparameters, Row
from romani_assets.neural.tiny import new_byt5, save_byt5
from romani_assets.neural.tokens import Codec

SMALL_SHAPE = {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_heads": 3, "num_layers": 2, "num_decoder_layers": 2}
SETTINGS = Hyperparameters(8, 16, 0.0, 2e-3, batch_size=4, max_epochs=9, patience=9, max_steps=20)
PRONOUNS = {"1SG": "me", "2SG": "tu", "3SG": "vov", "1PL": "amen", "2PL": "tumen", "3PL": "von"}
SOUND_CHANGES = [("k", "č"), ("e", "ə"), ("s", "h")]


@dataclass(frozen=True)
class ErrorRate:
    """A picklable dev error: the fraction of predictions that differ from `targets`."""

    targets: Sequence[str]

    def __call__(self, predictions):
        return sum(a != b for a, b in zip(predictions, self.targets, strict=True)) / len(self.targets)


def create_synthetic_rows(pair, row_count, seed):
    """Return rows of the study's lengths: 37 bytes of tags, and forms of about 11 bytes."""
    random, rows = Random(f"{pair} {seed}"), []
    for _ in range(row_count):
        syllables = range(random.choice([2, 3, 3, 4]))
        form = "".join(random.choice("bdklmnprsštv") + random.choice("aeiou") for _ in syllables) + "l"
        slot = random.choice([*PRONOUNS, "UNK", "UNK"])
        form = f"{PRONOUNS.get(slot, '')} {form}".strip()
        sides = [(f"SY-0{pair}1", form), (f"SY-0{pair}2", form.replace(*SOUND_CHANGES[pair]))]
        (source, source_form), (target, target_form) = random.sample(sides, 2)
        rows.append(Row(source, target, slot, source_form, target_form))
    return rows


def create_synthetic_fit(directory, settings, pairs, seed, train_count, dev_count):
    """Return a fit with `train_count` and `dev_count` rows from each of `pairs`."""
    train = [row for pair in pairs for row in create_synthetic_rows(pair, train_count, 0)]
    dev = [row for pair in pairs for row in create_synthetic_rows(pair, dev_count, 1)]
    name = f"pairs{''.join(map(str, pairs))}-seed{seed}"
    return Fit(
        name, seed, settings, train, dev, ErrorRate([row.target_form for row in dev]), directory / name
    )


def create_varied_fits(directory, settings):
    """Return three fits that differ in rows, seed and every swept setting. Each has a short last batch."""
    variants = [
        (replace(settings, rank=24, alpha=48), [0, 1, 2], 1, 11, 2),
        (
            replace(settings, learning_rate=settings.learning_rate / 2, batch_size=3, augmentation=0.8),
            [0],
            2,
            14,
            4,
        ),
        (replace(settings, alpha=8, dropout=4 * settings.dropout, prompt="compact"), [1], 3, 21, 4),
    ]
    return [create_synthetic_fit(directory, *variant) for variant in variants]


def create_random_backbone(directory, **shape):
    """Save a model of ByT5's architecture with random weights."""
    save_byt5(new_byt5(**shape), directory)
    return locate_backbone(str(directory), None, directory)


def create_group(network, fits):
    """Return a FitGroup of untrained `fits` on `network`."""
    codec = Codec(ByT5Tokenizer(), "bytes")
    layout = AdapterLayout(network.projections, fits[0].hyperparameters.target_modules)
    states = [FitState(fit, fit.hyperparameters.max_epochs, codec, layout) for fit in fits]
    return FitGroup(network, Device(network.device.type, "fp32"), states)


def read_weights(fit):
    """Return the saved adapter's tensors by PEFT name."""
    return load_file(fit.output_directory / WEIGHTS_FILE)


def get_max_difference(actual, expected):
    """Return the largest absolute difference between two state dicts."""
    assert actual.keys() == expected.keys()
    return max(float((actual[name] - expected[name]).abs().max()) for name in actual)


def assert_same_outcomes(fits, expected_fits, tolerance=1e-4):
    """Assert that finished fits have the same steps, and the same weights and losses up to `tolerance`."""
    for fit, expected_fit in zip(fits, expected_fits, strict=True):
        results = read_result(fit.output_directory), read_result(expected_fit.output_directory)
        assert get_max_difference(read_weights(fit), read_weights(expected_fit)) <= tolerance
        assert results[0].steps == results[1].steps
        for epoch, expected in zip(results[0].epochs, results[1].epochs, strict=True):
            assert abs(epoch.train_loss - expected.train_loss) <= tolerance


def script_dev_errors(fit, *errors):
    """Return a copy of `fit` whose dev error takes the values `errors`, one for each call."""
    remaining = iter(errors)
    return replace(fit, dev_error=lambda _: next(remaining))
