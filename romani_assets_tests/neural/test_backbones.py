import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx2
import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from romani_assets import progress
from romani_assets.errors import StudyError
from romani_assets.neural import backbones
from romani_assets.neural.adapters import read_config
from romani_assets.neural.backbones import locate_backbone, prepare_backbone, resolve_checkpoint_directory
from romani_assets.neural.decoding import verify_peft_reload
from romani_assets.neural.defaults import get_default_hyperparameters
from romani_assets.neural.loading import load_backbone
from romani_assets.neural.specs import Compute, Hyperparameters, Row
from romani_assets.neural.training import train_fits
from romani_assets.storage.atomic import write_bytes, write_json

FLAN = "google/flan-t5-small"


@pytest.fixture
def checkpoint_directory(backbone, tmp_path):
    return Path(shutil.copytree(backbone.location, tmp_path / "data" / "my model"))


def test_tiny_is_pretrained_once_and_a_studys_copy_takes_precedence(tmp_path, monkeypatch):
    monkeypatch.setenv("ROMANI_TINY_STEPS", "2")
    first = prepare_backbone("tiny", None, tmp_path / "a", tmp_path / "cache")
    assert Path(first.location) == tmp_path / "a" / "artifacts" / "backbones" / "tiny"
    assert prepare_backbone("tiny", None, tmp_path / "b", tmp_path / "other cache").revision == first.revision
    script = """
import sys
from pathlib import Path
from romani_assets.neural import adapters, backbones, cluster, defaults
print(backbones.prepare_backbone("tiny", None, Path(sys.argv[1], "c"), Path(sys.argv[1], "cache")).revision)
print(sorted({"torch", "submitit"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == [first.revision, "[]"]
    monkeypatch.setenv("ROMANI_TINY_STEPS", "3")
    assert prepare_backbone("tiny", None, tmp_path / "a", tmp_path / "cache") == first
    assert prepare_backbone("tiny", None, tmp_path / "d", tmp_path / "cache").revision != first.revision


def test_pretraining_reports_progress(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("ROMANI_TINY_STEPS", "2")
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, progress.logger.name):
        prepare_backbone("tiny", None, tmp_path, tmp_path)
    assert any("Pretraining tiny" in message and "2/2" in message for message in caplog.messages)


def test_a_new_tiny_gets_the_defaults_of_its_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("ROMANI_TINY_STEPS", "1")
    modules = ("q", "k", "v", "o", "wi_0", "wi_1", "wo")
    expected = Hyperparameters(8, 16, 0.0, 0.004, 16, 7, 5, target_modules=modules, augmentation=0.9)
    assert get_default_hyperparameters(prepare_backbone("tiny", None, tmp_path, tmp_path)) == expected


def test_an_older_tiny_keeps_its_default_hyperparameters(backbone, tmp_path):
    shutil.copytree(backbone.location, tmp_path / "artifacts" / "backbones" / "tiny")
    older_tiny = prepare_backbone("tiny", None, tmp_path, tmp_path)
    assert older_tiny.revision == backbone.revision
    assert get_default_hyperparameters(older_tiny) == Hyperparameters(8, 16, 0.05, 0.01, 16, 5, 3)
    assert get_default_hyperparameters(backbone) == Hyperparameters(8, 16, 0.05, 0.001, 16, 30, 5)


def test_an_unprepared_backbone_is_not_located(tmp_path):
    for name in ("tiny", FLAN):
        with pytest.raises(StudyError, match="has not prepared"):
            locate_backbone(name, None, tmp_path)


def test_a_directorys_revision_is_its_content_hash(backbone, checkpoint_directory, tmp_path):
    for name in ("my model", "data/my model", str(checkpoint_directory)):
        located = prepare_backbone(name, backbone.revision, tmp_path, tmp_path)
        assert (located.location, located.revision) == (str(checkpoint_directory), backbone.revision)
    weights = load_file(checkpoint_directory / "model.safetensors")
    save_file(
        {**weights, "lm_head.weight": weights["lm_head.weight"] * 2},
        checkpoint_directory / "model.safetensors",
    )
    with pytest.raises(StudyError, match=f"pins revision {backbone.revision}"):
        locate_backbone("my model", backbone.revision, tmp_path)


def test_large_files_are_hashed_again_only_after_a_change(
    backbone, checkpoint_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(backbones, "MIN_CACHED_HASH_BYTES", 0)
    arguments = ("my model", None, tmp_path, tmp_path / "cache")
    assert locate_backbone(*arguments).revision == backbone.revision
    with monkeypatch.context() as context:
        context.delattr(hashlib, "file_digest")
        assert locate_backbone(*arguments).revision == backbone.revision
    path = checkpoint_directory / "model.safetensors"
    status = path.stat()
    write_bytes(path, path.read_bytes()[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert locate_backbone(*arguments).revision != backbone.revision


def test_an_unwritable_hash_cache_is_ignored(backbone, checkpoint_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(backbones, "MIN_CACHED_HASH_BYTES", 0)
    cache_directory = checkpoint_directory / "config.json" / "not a directory"
    assert locate_backbone("my model", None, tmp_path, cache_directory).revision == backbone.revision


def test_a_missing_head_is_rejected_unless_it_is_tied(checkpoint_directory, tmp_path):
    weights = load_file(checkpoint_directory / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, checkpoint_directory / "model.safetensors")
    located = locate_backbone("my model", None, tmp_path)
    with pytest.raises(StudyError, match=r"lacks a lm_head\.weight"):
        load_backbone(located, "cpu")
    config_path = checkpoint_directory / "config.json"
    write_json(config_path, json.loads(config_path.read_text()) | {"tie_word_embeddings": True})
    assert torch.equal(load_backbone(located, "cpu")[0].lm_head.weight, weights["shared.weight"])


@pytest.mark.parametrize("weight_format", ["safetensors", "bin"])
def test_an_untied_head_survives_saving_and_loading(checkpoint_directory, tmp_path, weight_format):
    stored_weights = load_file(checkpoint_directory / "model.safetensors")
    if weight_format == "bin":
        torch.save(stored_weights, checkpoint_directory / "pytorch_model.bin")
        (checkpoint_directory / "model.safetensors").unlink()
    model, _ = load_backbone(locate_backbone("my model", None, tmp_path), "cpu")
    assert torch.equal(model.lm_head.weight, stored_weights["lm_head.weight"])
    assert not torch.equal(model.lm_head.weight, model.shared.weight)
    assert not model.config.scale_decoder_outputs


def test_an_fp16_checkpoint_is_loaded_in_fp32(backbone, checkpoint_directory, tmp_path):
    load_backbone(backbone, "cpu")[0].half().save_pretrained(checkpoint_directory)
    assert load_backbone(locate_backbone("my model", None, tmp_path), "cpu")[0].dtype == torch.float32


def test_broken_checkpoints_are_rejected(checkpoint_directory, tmp_path):
    def assert_rejected(cause):
        with pytest.raises(StudyError, match=cause):
            load_backbone(prepare_backbone("my model", None, tmp_path, tmp_path), "cpu")

    weights = load_file(checkpoint_directory / "model.safetensors")
    del weights["encoder.final_layer_norm.weight"]
    save_file(weights, checkpoint_directory / "model.safetensors")
    assert_rejected("lacks 1 weights")
    (checkpoint_directory / "model.safetensors").write_text("a Git LFS pointer")
    assert_rejected("does not load")
    (checkpoint_directory / "config.json").write_text('{"model_type": "bert"}')
    assert_rejected("is a bert model")
    (checkpoint_directory / "config.json").write_text('{"model_type": "t5"}')
    assert_rejected("needs .decoder_start_token_id")
    (checkpoint_directory / "config.json").unlink()
    assert_rejected("is not a checkpoint")


def test_a_study_keeps_its_commit_when_main_moves(tmp_path, monkeypatch):
    branches = {None: "a" * 40}

    def download_snapshot(name, revision, allow_patterns):
        directory = tmp_path / "hub" / branches.get(revision, revision)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "pytorch_model.bin").touch()
        return directory

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    assert prepare_backbone("some/t5", None, tmp_path, tmp_path).revision == "a" * 40
    branches[None] = "b" * 40
    assert prepare_backbone("some/t5", None, tmp_path, tmp_path).revision == "a" * 40
    assert prepare_backbone("some/t5", "c" * 40, tmp_path, tmp_path).revision == "c" * 40
    assert prepare_backbone("some/t5", None, tmp_path / "new", tmp_path).revision == "b" * 40


def test_an_unreachable_checkpoint_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(StudyError, match=r'google/byt5-small .* or to "tiny"'):
        prepare_backbone("google/byt5-small", None, tmp_path, tmp_path)


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """Return a function that makes every request to the Hub fail with a status code and headers."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def set_response(status_code, headers):
        def handle_request(self, request):
            return httpx2.Response(status_code, headers=headers, request=request)

        monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle_request)

    return set_response


@pytest.mark.parametrize(
    ("status_code", "headers", "expected"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "is a gated model.*huggingface.co/some/t5.*HF_TOKEN"),
        (403, {"X-Error-Code": "GatedRepo"}, "is a gated model"),
        (429, {}, r"rate limiting this machine \(HTTP 429\)"),
        (401, {"X-Error-Code": "RepoNotFound"}, "RepositoryNotFoundError.*Check the name"),
    ],
)
@pytest.mark.parametrize("revision", [None, "a" * 40])
def test_a_hub_error_names_its_cause(mock_hub, tmp_path, status_code, headers, expected, revision):
    mock_hub(status_code, headers)
    with pytest.raises(StudyError, match=expected):
        prepare_backbone("some/t5", revision, tmp_path, tmp_path)


@pytest.fixture(scope="module")
def flan(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    try:
        return prepare_backbone(FLAN, None, study, study)
    except StudyError:
        pytest.skip(f"the Hugging Face Hub cannot be reached, and {FLAN} is not in its cache")


def test_a_hub_checkpoint_works_offline_from_the_cache(flan, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert len(flan.revision) == 40
    for revision in (None, flan.revision):
        assert prepare_backbone(FLAN, revision, tmp_path, tmp_path) == flan


def test_a_hub_checkpoint_trains_and_reloads(flan, make_fits):
    rows = [Row("A", "B", "UNK", "amen putras", "amen phutras"), Row("B", "A", "1SG", "me kerav", "me kerau")]
    fit = replace(make_fits(max_steps=2)[1], train=rows, dev=rows, dev_error=len)
    (result,) = train_fits(flan, [fit], Compute("cpu"))
    config = read_config(fit.output_directory)
    assert (config["base_model_name_or_path"], config["revision"]) == (FLAN, flan.revision)
    assert result.trainable_parameters == 344_064
    assert verify_peft_reload(
        fit.output_directory, rows, [text for text, _ in result.dev_predictions], Compute("cpu")
    )
    stored_weights = load_file(resolve_checkpoint_directory(flan) / "model.safetensors")["lm_head.weight"]
    assert torch.equal(load_backbone(flan, "cpu")[0].lm_head.weight, stored_weights)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([Row("A", "B", "UNK", "čačo žuvli", "kərəl řom šel")], "loses the letters č ř š ž ə,"),
        ([Row("Ж", "Ч", "UNK", "a", "b"), Row("Ч", "Ж", "UNK", "b", "a")], "cannot tell"),
    ],
)
def test_a_tokenizer_that_loses_letters_is_rejected(flan, make_fits, rows, cause):
    with pytest.raises(StudyError, match=cause):
        train_fits(flan, [replace(make_fits()[0], train=rows, dev=rows)], Compute("cpu"))
