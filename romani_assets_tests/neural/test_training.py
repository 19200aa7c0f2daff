import logging
import threading
from dataclasses import asdict, replace

import pytest
import torch
from filelock import FileLock

from romani_assets import progress
from romani_assets.errors import StudyError
from romani_assets.neural import training
from romani_assets.neural.adapters import read_result
from romani_assets.neural.checkpoints import CHECKPOINT_FILE, read_history
from romani_assets.neural.decoding import predict, verify_peft_reload
from romani_assets.neural.fit_state import FitState, compute_learning_rates
from romani_assets.neural.group import FitGroup
from romani_assets.neural.kernels import Kernels
from romani_assets.neural.loading import load_backbone
from romani_assets.neural.specs import Compute
from romani_assets.neural.training import LOCK_FILE, train_fits
from romani_assets_tests.neural.device_checks import check_stock_parity
from romani_assets_tests.neural.support import (
    SETTINGS,
    assert_same_outcomes,
    create_synthetic_fit,
    get_max_difference,
    read_weights,
    script_dev_errors,
)

CPU = Compute("cpu")


@pytest.fixture
def get_epoch_messages(caplog):
    caplog.set_level(logging.INFO, "romani_assets")
    return lambda: [message for message in caplog.messages if ": epoch " in message]


def test_result_describes_its_fit(backbone, make_fits, get_epoch_messages):
    fits = make_fits()
    results = train_fits(backbone, fits, CPU)
    assert [(result.steps_per_epoch, result.steps) for result in results] == [(9, 27), (5, 15), (6, 18)]
    # Twelve projections from 32 to 24 values.
    assert [result.trainable_parameters for result in results] == [12 * 56 * rank for rank in (24, 8, 8)]
    assert len(get_epoch_messages()) == 9
    assert get_epoch_messages()[0].startswith("pairs0-seed2: epoch 1/3, loss ")
    for fit, result in zip(fits, results, strict=True):
        assert result.seconds == pytest.approx(sum(epoch.seconds for epoch in result.epochs))
        assert min(result.train_seconds, result.decode_seconds, result.peak_memory_mb) > 0
        assert not (fit.output_directory / CHECKPOINT_FILE).exists()


def test_progress_covers_queued_fits_and_decoding(backbone, make_fits, monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    caplog.set_level(logging.INFO, "romani_assets")
    fits = make_fits(max_epochs=1)
    train_fits(backbone, fits, Compute("cpu", group_size=1))
    meters = [message for message in caplog.messages if message.startswith("Training adapters")]
    # 9, 5 and 6 batches of 4, 3 and 4 rows.
    assert " 4/75 " in meters[0]
    assert " 75/75 " in meters[-1]
    predict(backbone, [(fits[0].output_directory, fits[0].dev)], CPU)
    assert caplog.messages[-1].startswith("Decoding: 100%")


def test_training_is_deterministic(backbone, make_fits):
    train_fits(backbone, make_fits("a"), CPU)
    torch.manual_seed(99)
    train_fits(backbone, make_fits("b"), CPU)
    assert_same_outcomes(make_fits("a"), make_fits("b"), tolerance=0)


def test_fits_are_divided_among_worker_threads(backbone, make_fits, monkeypatch):
    train_fits(backbone, make_fits("expected"), CPU)
    calls, train_steps = set(), FitGroup.train_steps

    def record_call(group, step_count):
        calls.add((len(group.states), torch.get_num_threads()))
        train_steps(group, step_count)

    monkeypatch.setattr(FitGroup, "train_steps", record_call)
    torch.set_num_threads(2)
    results = train_fits(backbone, fits := make_fits(), CPU)
    # The last fit to finish gets both threads.
    assert calls == {(2, 1), (1, 1), (1, 2)}
    assert torch.get_num_threads() == 2
    assert [len(result.dev_predictions) for result in results] == [6, 4, 4]
    assert_same_outcomes(fits, make_fits("expected"))


def test_seed_and_dropout_each_change_a_fit(backbone, make_fits):
    fit = make_fits(max_steps=4)[1]
    variants = [
        replace(make_fits("seed", max_steps=4)[1], seed=-7),
        make_fits("dropout", max_steps=4, dropout=0.0)[1],
    ]
    train_fits(backbone, [fit, *variants], CPU)
    assert all(get_max_difference(read_weights(fit), read_weights(variant)) > 1e-4 for variant in variants)


def test_padding_to_a_static_shape_does_not_change_a_fit(backbone, make_fits, monkeypatch):
    train_fits(backbone, make_fits("dynamic"), CPU)
    shapes, compute_losses = set(), FitGroup.compute_losses

    def record_shape(group, batch, max_lengths):
        shapes.add((len(group.states), *(part.shape for part in batch), *max_lengths))
        return compute_losses(group, batch, max_lengths)

    monkeypatch.setattr(Kernels, "supports_cuda_graphs", True)
    monkeypatch.setattr(FitGroup, "compute_losses", record_shape)
    train_fits(backbone, make_fits("static"), CPU)
    assert sorted(shape[0] for shape in shapes) == [1, 2, 3]
    assert_same_outcomes(make_fits("static"), make_fits("dynamic"))


@pytest.mark.parametrize("target_modules", [("k", "wi_1"), ("q", "k", "v", "o", "wi_0", "wi_1", "wo")])
def test_other_target_modules_match_stock_peft(tmp_path, target_modules):
    check_stock_parity(tmp_path, "cpu", replace(SETTINGS, target_modules=target_modules, max_steps=8), [3])


def test_fits_with_different_target_modules_load_in_peft(backbone, make_fits):
    all_modules = ["wo", "wi_0", "wi_1", "o", "q", "k", "v"]
    fits = [
        make_fits(max_steps=3, target_modules=all_modules)[0],
        make_fits(max_steps=3, prompt="no_slot")[1],
    ]
    results = train_fits(backbone, fits, CPU)
    assert [len(read_weights(fit)) for fit in fits] == [2 * (6 * 4 + 4 * 3), 2 * 12]
    for fit, result in zip(fits, results, strict=True):
        assert predict(backbone, [(fit.output_directory, fit.dev)], CPU) == [result.dev_predictions]
        assert verify_peft_reload(
            fit.output_directory, fit.dev, [text for text, _ in result.dev_predictions], CPU
        )


@pytest.mark.parametrize(
    ("target_modules", "message"),
    [
        ([], "one or more of"),
        (["q_proj"], "q_proj"),
        (["q", "wi"], "lists wi, which this backbone does not have"),
    ],
)
def test_invalid_target_modules_are_rejected(backbone, make_fits, target_modules, message):
    with pytest.raises(StudyError, match=message):
        train_fits(backbone, make_fits(target_modules=target_modules), CPU)


def test_fingerprint_keeps_the_fields_of_format_1():
    expected = {"rank": 8, "alpha": 16, "dropout": 0.0, "learning_rate": 2e-3, "batch_size": 4}
    expected |= {"max_epochs": 9, "patience": 9, "prompt": "study", "max_steps": 20}
    assert replace(SETTINGS, target_modules=["v", "q"]).to_fingerprint_dict() == expected
    settings = replace(SETTINGS, target_modules=["o", "q"], augmentation=0.5)
    expected |= {"target_modules": ("q", "o"), "augmentation": 0.5}
    assert settings.to_fingerprint_dict() == asdict(settings) == expected


def test_interrupted_run_resumes_from_the_last_epoch_of_each_fit(backbone, make_fits, get_epoch_messages):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    fits = [script_dev_errors(fit, 3, 2, 1) for fit in make_fits()]
    with pytest.raises(KeyboardInterrupt):
        train_fits(backbone, [replace(fits[0], dev_error=raise_interrupt), *fits[1:]], CPU)
    assert [read_result(fit.output_directory) for fit in fits] == [None] * 3
    assert [len(read_history(fit.output_directory).epochs) for fit in fits] == [0, 1, 1]
    train_fits(backbone, fits, CPU)
    assert len(get_epoch_messages()) == 9
    train_fits(backbone, [script_dev_errors(fit, 3, 2, 1) for fit in make_fits("uninterrupted")], CPU)
    assert_same_outcomes(fits, make_fits("uninterrupted"))


def test_finished_fits_are_not_trained_again(backbone, make_fits, monkeypatch, get_epoch_messages):
    fits = make_fits(max_epochs=1)
    first_results = train_fits(backbone, fits[:2], CPU)
    results = train_fits(backbone, fits, CPU)
    assert results[:2] == first_results
    assert len(get_epoch_messages()) == 3
    monkeypatch.delattr(training, "load_backbone")
    assert train_fits(backbone, fits, CPU) == results


def test_each_fit_stops_by_its_own_dev_error_and_keeps_its_best_epoch(backbone, make_fits, monkeypatch):
    fits, snapshots, record_epoch = make_fits(max_epochs=5, patience=2), [], FitState.record_epoch
    fits = [script_dev_errors(fits[0], 0.5, 0.2, 0.2, 0.3), script_dev_errors(fits[1], 5, 6, 4, 5, 3)]

    def record_snapshot(state, predictions):
        if state.fit is fits[0]:
            snapshots.append((state.layout.to_peft_state_dict(state.tensors[0].clone()), predictions))
        return record_epoch(state, predictions)

    monkeypatch.setattr(FitState, "record_epoch", record_snapshot)
    results = train_fits(backbone, fits, CPU)
    assert [(len(result.epochs), result.best_epoch) for result in results] == [(4, 2), (5, 5)]
    is_saved = [get_max_difference(read_weights(fits[0]), weights) == 0 for weights, _ in snapshots]
    assert is_saved == [False, True, False, False]
    assert results[0].dev_predictions == snapshots[1][1]


def test_pilot_fit_stops_at_max_steps_and_decodes_once(backbone, make_fits):
    results = train_fits(backbone, make_fits(max_steps=7), CPU)
    assert [(result.steps, len(result.epochs)) for result in results] == [(7, 1)] * 3


def test_learning_rate_warms_up_then_decays(make_fits):
    rates = compute_learning_rates(make_fits(max_epochs=5, learning_rate=1.0)[0])
    assert [*rates[:4], rates[-1]] == pytest.approx([1 / 3, 2 / 3, 1, 42 / 43, 1 / 43])


def test_training_does_not_modify_the_backbone(backbone, make_fits, monkeypatch):
    model, codec = load_backbone(backbone, "cpu")
    expected = {name: weight.clone() for name, weight in model.state_dict().items()}
    monkeypatch.setattr(training, "load_backbone", lambda *_: (model, codec))
    train_fits(backbone, make_fits(max_epochs=1), CPU)
    assert get_max_difference(model.state_dict(), expected) == 0
    assert all(weight.grad is None for weight in model.parameters())


def test_step_has_a_constant_operation_count_and_never_synchronizes(backbone, tmp_path, monkeypatch):
    # An accelerator does not merge adapters.
    monkeypatch.setattr(FitGroup, "_find_runs", lambda *_: None)
    steps, run_step = [], FitGroup._run_step

    class OperationRecorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            steps[-1].append(function.__name__)
            return function(*args, **(kwargs or {}))

    def record_step(*arguments):
        steps.append([])
        with OperationRecorder():
            return run_step(*arguments)

    monkeypatch.setattr(FitGroup, "_run_step", record_step)
    settings = replace(SETTINGS, dropout=0.05, max_steps=1)
    for fit_count in (2, 6):
        fits = [
            create_synthetic_fit(tmp_path / str(fit_count), settings, [0], n, 9, 1) for n in range(fit_count)
        ]
        train_fits(backbone, fits, CPU)
    assert steps[0] == steps[1]
    assert not {"item", "cpu", "tolist", "numpy", "nonzero", "__bool__"} & set(steps[0])


def test_out_of_memory_reduces_the_group_size(backbone, make_fits, monkeypatch, caplog):
    train_fits(backbone, make_fits("expected"), CPU)
    apply_adam, group_sizes = FitGroup._apply_adam, []

    def fail_after_update(group, *arguments):
        apply_adam(group, *arguments)
        group_sizes.append(len(group.states))
        if len(group_sizes) > 7 and len(group.states) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(FitGroup, "_apply_adam", fail_after_update)
    train_fits(backbone, make_fits(), CPU)
    assert "Out of cpu memory: reducing group_size from 3 to 1" in caplog.messages
    assert (group_sizes[0], group_sizes[-1]) == (3, 1)
    assert_same_outcomes(make_fits(), make_fits("expected"))


def test_error_names_batch_size_if_one_fit_exceeds_the_memory(backbone, make_fits, monkeypatch):
    monkeypatch.setattr(FitGroup, "_apply_adam", lambda *_: torch.empty(2**58, dtype=torch.uint8))
    with pytest.raises(StudyError, match="Lower `batch_size`"):
        train_fits(backbone, make_fits(), CPU)


def test_locked_fit_is_awaited_and_not_retrained(backbone, make_fits, monkeypatch):
    fits, other_fit = make_fits(max_epochs=1), make_fits("other", max_epochs=1)[0]
    (expected,), is_waiting = train_fits(backbone, [other_fit], CPU), threading.Event()
    monkeypatch.setattr(
        training.logger, "info", lambda message, **_: "waiting" in message and is_waiting.set()
    )
    fits[0].output_directory.mkdir(parents=True)
    with FileLock(fits[0].output_directory / LOCK_FILE):
        thread = threading.Thread(target=train_fits, args=(backbone, fits, CPU))
        thread.start()
        assert is_waiting.wait(300)
        assert [read_result(fit.output_directory) is None for fit in fits] == [True, False, False]
        for path in other_fit.output_directory.glob("[!.]*"):
            path.rename(fits[0].output_directory / path.name)
    thread.join()
    assert read_result(fits[0].output_directory) == expected


def test_diverging_fit_is_named_and_does_not_affect_the_others(backbone, make_fits):
    fits, diverging = make_fits()[:2], make_fits(learning_rate=float("inf"))[2]
    with pytest.raises(StudyError, match=f"^{diverging.name} diverged"):
        train_fits(backbone, [*fits, diverging], CPU)
    train_fits(backbone, fits + make_fits("expected")[:2], CPU)
    assert_same_outcomes(fits, make_fits("expected")[:2])


@pytest.mark.parametrize("partition", ["train", "dev"])
def test_fit_without_rows_is_rejected(backbone, make_fits, partition):
    with pytest.raises(StudyError, match=f"has no {partition} rows"):
        train_fits(backbone, [replace(make_fits()[0], **{partition: []})], CPU)


def test_error_names_a_corrupt_checkpoint(backbone, make_fits):
    fit = make_fits()[0]
    fit.output_directory.mkdir(parents=True)
    (fit.output_directory / CHECKPOINT_FILE).write_bytes(b"truncated")
    with pytest.raises(StudyError, match=CHECKPOINT_FILE):
        train_fits(backbone, [fit], CPU)
