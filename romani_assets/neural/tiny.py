"""Pretraining of `tiny`, a small model with ByT5's architecture, on synthetic examples."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import ByT5Tokenizer, T5Config, T5ForConditionalGeneration

from romani_assets.neural.defaults import RECIPE_KEY, TINY, TINY_RECIPE
from romani_assets.neural.network import Network, TokenContext
from romani_assets.neural.packing import PackedSequences
from romani_assets.neural.projections import Projection
from romani_assets.neural.tiny_strings import Example, generate_batches
from romani_assets.neural.tokens import encode_bytes
from romani_assets.neural.verbosity import suppress_logging
from romani_assets.progress import track_progress

BYT5_CONFIG: dict[str, Any] = {
    "vocab_size": 384,
    "feed_forward_proj": "gated-gelu",
    "tie_word_embeddings": False,
    "decoder_start_token_id": 0,
}
SHAPE = {"d_model": 96, "d_ff": 128, "d_kv": 16, "num_heads": 6, "num_layers": 2, "num_decoder_layers": 2}
BATCH_SIZE = 40
MUON_LEARNING_RATE, HEAD_LEARNING_RATE, EMBEDDING_LEARNING_RATE = 0.02, 0.006, 0.03
WARMUP_STEPS = 20
WEIGHT_DECAY = 0.05
AUXILIARY_LOSS_WEIGHT = 0.7
# The periods, in bytes, and the amplitude of the sinusoids that encode a position in a form.
POSITION_PERIODS, POSITION_AMPLITUDE = (8, 16, 32, 64), 1.5
# LoRA cannot rescale lm_head, so smaller weights bound the logits, and with them the loss of an unrelated
# target. Such rows then damage an adapter's copying less. Greedy decoding is unaffected by the scale.
HEAD_SCALE = 0.7

_BYTE_CODES = torch.from_numpy(np.random.default_rng(1).choice([-1.0, 1.0], (384, 16))).float()


def new_byt5(**shape: float) -> T5ForConditionalGeneration:
    """Create a model with ByT5's vocabulary, gated GELU and untied head, and seeded random weights."""
    settings: dict[str, Any] = BYT5_CONFIG | shape
    config = T5Config(**settings)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = T5ForConditionalGeneration(config)
    # transformers ties the head of every T5 that it builds, regardless of the config.
    model.lm_head.weight = torch.nn.Parameter(model.shared.weight.detach() * config.d_model**-0.5 / 2)
    return model


def save_byt5(model: T5ForConditionalGeneration, output_directory: Path) -> None:
    """Save `model` with its untied head and ByT5's tokenizer."""
    model.config.tie_word_embeddings = False
    with suppress_logging():
        model.save_pretrained(output_directory)
        ByT5Tokenizer().save_pretrained(output_directory)


def pretrain_tiny(output_directory: Path, step_count: int) -> None:
    """Pretrain `tiny` on the CPU for `step_count` steps, and save it to `output_directory`."""
    model = new_byt5(**SHAPE, dropout_rate=0.0)
    _initialize_position_biases(model)
    optimizers = _build_optimizers(model)

    def compute_rate_factor(step: int) -> float:
        return min((step + 1) / WARMUP_STEPS, 1, 2 - 2 * step / step_count)

    schedulers = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, compute_rate_factor) for optimizer in optimizers
    ]
    random = Random(0)
    batches = {is_compact: generate_batches(random, BATCH_SIZE, is_compact) for is_compact in (False, True)}
    for step in track_progress(range(step_count), f"Pretraining {TINY}"):
        # A batch with the study prompt costs almost twice as much, so it predominates only at the end.
        is_compact = step % 3 != 0 if step < 0.75 * step_count else step % 4 == 0
        _compute_loss(model, next(batches[is_compact])).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
    model.lm_head.weight.data *= HEAD_SCALE
    model.config.update({RECIPE_KEY: TINY_RECIPE})
    save_byt5(model, output_directory)


class _RecordingNetwork(Network):
    """A Network that records the input of each projection."""

    def __init__(self, model: T5ForConditionalGeneration) -> None:
        super().__init__(model)
        self.inputs: dict[Projection, Tensor] = {}

    def project(self, projection: Projection, inputs: Tensor, context: TokenContext) -> Tensor:
        self.inputs[projection] = inputs
        return super().project(projection, inputs, context)


def _compute_loss(model: T5ForConditionalGeneration, batch: Sequence[Example]) -> Tensor:
    """Return the cross-entropy, plus losses that put given features into the inputs of some projections.

    The feed-forward layers get the tag code and, in the last layer, the byte after the one being predicted.
    Otherwise the tags explain under 1% of those inputs' variance, and adapters barely learn to use them.
    Both sides of the last cross-attention get the position in the form, which T5 has no embedding for.
    Otherwise the decoder finds its position by content alone, and skips or loops at repeated bytes.
    """
    prompts = [encode_bytes(example.tags + example.source) for example in batch]
    targets = [encode_bytes(example.target) for example in batch]
    source, target = (PackedSequences.from_arrays(rows, model.device) for rows in (prompts, targets))
    network = _RecordingNetwork(model)
    loss = network.compute_losses(source, TokenContext(), target, TokenContext()).mean()

    *_, encoder_inputs, first_inputs, last_inputs = (
        network.inputs[sublayer.input]
        for sublayer in network.encoder.sublayers + network.decoder.sublayers
        if not sublayer.is_attention
    )
    source_rows, target_rows = ((side.positions == 0).cumsum(0) - 1 for side in (source, target))
    form_positions = source.positions - torch.tensor([len(example.tags) for example in batch])[source_rows]
    is_form = form_positions >= 0
    tag_codes = torch.from_numpy(np.stack([example.tag_code for example in batch])).float()
    next_ids = torch.where(target.positions.roll(-1) == 0, 0, target.ids.roll(-1))
    last_features = torch.cat([tag_codes[target_rows], _BYTE_CODES[next_ids]], dim=1)
    cross_attention, position_columns = network.decoder.sublayers[-2], slice(-2 * len(POSITION_PERIODS), None)
    assert cross_attention.memory
    memory, queries = network.inputs[cross_attention.memory], network.inputs[cross_attention.input]
    for inputs, features in (
        (encoder_inputs[is_form], tag_codes[source_rows[is_form]]),
        (first_inputs, tag_codes[target_rows]),
        (last_inputs, last_features),
        (memory[is_form, position_columns], _encode_positions(form_positions[is_form])),
        (queries[:, position_columns], _encode_positions(target.positions)),
    ):
        loss = loss + AUXILIARY_LOSS_WEIGHT * functional.mse_loss(inputs[:, : features.shape[1]], features)
    return loss


def _encode_positions(positions: Tensor) -> Tensor:
    angles = 2 * torch.pi * positions[:, None] / torch.tensor(POSITION_PERIODS)
    return POSITION_AMPLITUDE * torch.cat([angles.sin(), angles.cos()], dim=1)


def _build_optimizers(model: T5ForConditionalGeneration) -> list[torch.optim.Optimizer]:
    """Freeze the normalization weights, which could hide the auxiliary features, and optimize the rest."""
    for name, parameter in model.named_parameters():
        parameter.requires_grad_("layer_norm" not in name)
    embeddings = [module.weight for module in model.modules() if isinstance(module, torch.nn.Embedding)]
    linears = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    adam_groups: list[dict[str, Any]] = [
        {"params": list(dict.fromkeys(embeddings)), "lr": EMBEDDING_LEARNING_RATE},
        {"params": [model.lm_head.weight], "lr": HEAD_LEARNING_RATE},
    ]
    matrices = [linear.weight for linear in linears if linear is not model.lm_head]
    return [_Muon(matrices, MUON_LEARNING_RATE), torch.optim.Adam(adam_groups, betas=(0.9, 0.98))]


@torch.no_grad()
def _initialize_position_biases(model: T5ForConditionalGeneration) -> None:
    """Make some heads attend to fixed offsets, which copying needs and T5 is slow to learn.

    The head at offset 4 sees which tag comes next, and so distinguishes `src` from `tgt`.
    """
    for stack, offsets in (("encoder", [-1, -2, 1, 4]), ("decoder", [-1, -2, -3])):
        attention = getattr(model, stack).block[0].layer[0].SelfAttention
        buckets = attention._relative_position_bucket(torch.tensor(offsets), stack == "encoder")
        attention.relative_attention_bias.weight[buckets, range(len(offsets))] = 6.0


class _Muon(torch.optim.Optimizer):
    """Orthogonalized Nesterov momentum. torch.optim.Muon computes in bf16, which is slow on most CPUs."""

    def __init__(self, matrices: Sequence[Tensor], learning_rate: float) -> None:
        shapes = dict.fromkeys(matrix.shape for matrix in matrices)
        groups = [{"params": [matrix for matrix in matrices if matrix.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": learning_rate, "momentum_buffer": 0.0})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            gradients = torch.stack([matrix.grad for matrix in group["params"]])
            group["momentum_buffer"] = 0.9 * group["momentum_buffer"] + gradients
            updates = _orthogonalize(gradients + 0.9 * group["momentum_buffer"])
            for matrix, update in zip(group["params"], updates, strict=True):
                matrix.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update, alpha=group["lr"])


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Apply five Newton-Schulz iterations, with Keller Jordan's coefficients, to a stack of matrices."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices
