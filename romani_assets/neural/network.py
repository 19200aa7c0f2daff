"""T5's forward pass over packed sequences, each with its own adapter, for training and for decoding."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import T5ForConditionalGeneration
from transformers.activations import get_activation

from romani_assets.neural.dropout import Mask, MaskStream
from romani_assets.neural.kernels import Kernels, apply_dropout
from romani_assets.neural.packing import PackedSequences
from romani_assets.neural.projections import AdapterRuns, LoraUpdate, Projection, project_with_lora


@dataclass
class TokenContext:
    """The adapters and dropout masks of one side's tokens. The default has neither."""

    updates: Mapping[Projection, LoraUpdate] = field(default_factory=dict)
    gates: Tensor | None = None
    backbone_masks: MaskStream | None = None
    lora_masks: MaskStream | None = None
    runs: AdapterRuns | None = None

    def take_mask(self) -> Mask | None:
        """Return the mask of the backbone's next dropout site."""
        return self.backbone_masks.take() if self.backbone_masks else None


class Sublayer(NamedTuple):
    """A residual branch: normalization, `input`, attention or an activation, `output`, and dropout."""

    input: Projection
    output: Projection
    is_attention: bool
    # In cross-attention, the projection of the encoder's output to keys and values.
    memory: Projection | None = None


# Maps an attention sublayer and the output of its input projection to the input of its output projection.
type Attend = Callable[[Sublayer, Tensor], Tensor]


class Network:
    """A copy of `model`'s weights in `dtype`, fused for the forward pass. It never modifies `model`."""

    def __init__(
        self,
        model: T5ForConditionalGeneration,
        dtype: torch.dtype = torch.float32,
        kernels: Kernels | None = None,
    ) -> None:
        self.config = config = model.config
        self.dtype, self.device = dtype, model.device
        self.kernels = kernels or Kernels(config.num_heads, config.d_kv, config.layer_norm_epsilon)
        self.encoder, self.decoder = (_Stack(model, name, dtype) for name in ("encoder", "decoder"))
        self.projections = [
            projection
            for sublayer in self.encoder.sublayers + self.decoder.sublayers
            for projection in (sublayer.input, sublayer.memory, sublayer.output)
            if projection
        ]
        scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1.0
        head_scale = model.get_parameter("decoder.final_layer_norm.weight") * scale
        self._head = (model.lm_head.weight * head_scale).to(dtype)
        self._activation = get_activation(config.dense_act_fn)

    def compute_losses(
        self,
        source: PackedSequences,
        source_context: TokenContext,
        target: PackedSequences,
        context: TokenContext,
    ) -> Tensor:
        """Return the teacher-forced cross-entropy of each target token."""
        memory = self.encode(source, source_context)
        self_pattern = self.kernels.build_pattern(target, target, self.build_causal_bias(target.max_length))
        cross_pattern = self.kernels.build_pattern(target, source, None)

        def attend(sublayer: Sublayer, projected: Tensor) -> Tensor:
            if sublayer.memory is None:
                return self.kernels.attend([projected], self_pattern, context.take_mask())
            keys_and_values = self.project(sublayer.memory, memory, source_context)
            return self.kernels.attend([projected, keys_and_values], cross_pattern, context.take_mask())

        previous_ids = torch.where(
            target.positions == 0, self.config.decoder_start_token_id, target.ids.roll(1)
        )
        return functional.cross_entropy(
            self.decode(previous_ids, context, attend), target.ids, reduction="none"
        )

    def encode(self, source: PackedSequences, context: TokenContext) -> Tensor:
        """Return the encoder's output. The final normalization's weight is part of `Sublayer.memory`."""
        bias = self.encoder.compute_bias(source.max_length, source.max_length).contiguous()
        pattern = self.kernels.build_pattern(source, source, bias)

        def attend(_: Sublayer, projected: Tensor) -> Tensor:
            return self.kernels.attend([projected], pattern, context.take_mask())

        return self._run_stack(self.encoder, source.ids, context, attend)

    def decode(self, previous_ids: Tensor, context: TokenContext, attend: Attend) -> Tensor:
        """Return the fp32 logits of the token after each of `previous_ids`."""
        hidden = self._run_stack(self.decoder, previous_ids, context, attend)
        return functional.linear(hidden, self._head).float()

    def build_causal_bias(self, length: int) -> Tensor:
        """Return the decoder's [1, heads, length, length] position bias, with future positions hidden."""
        future = torch.full((length, length), -torch.inf, device=self.device).triu(1)
        return self.decoder.compute_bias(length, length).contiguous() + future

    def project(self, projection: Projection, inputs: Tensor, context: TokenContext) -> Tensor:
        """Apply `projection`, and each token's adapter if the projection is adapted."""
        update = context.updates.get(projection)
        if update is None or context.gates is None:
            return functional.linear(inputs, projection.weight)
        mask = context.lora_masks.take(update.weights.shape[1]) if context.lora_masks else None
        return project_with_lora(
            inputs, projection.weight, update, context.gates, mask, context.runs, self.kernels
        )

    def _run_stack(self, stack: "_Stack", ids: Tensor, context: TokenContext, attend: Attend) -> Tensor:
        update = functional.embedding(ids, stack.embeddings)
        residual = torch.zeros_like(update, dtype=torch.float32)
        for sublayer in stack.sublayers:
            residual, hidden = self.kernels.add_and_normalize(residual, update, context.take_mask())
            hidden = self.project(sublayer.input, hidden, context)
            hidden = attend(sublayer, hidden) if sublayer.is_attention else self._activate(hidden, context)
            update = self.project(sublayer.output, hidden, context)
        _, hidden = self.kernels.add_and_normalize(residual, update, context.take_mask())
        return apply_dropout(hidden, context.take_mask())

    def _activate(self, projected: Tensor, context: TokenContext) -> Tensor:
        if not self.config.is_gated_act:
            return apply_dropout(self._activation(projected), context.take_mask())
        if self.config.dense_act_fn == "gelu_new":
            return self.kernels.apply_gated_gelu(projected, context.take_mask())
        gate, linear = projected.chunk(2, dim=1)
        return apply_dropout(self._activation(gate) * linear, context.take_mask())


class _Stack:
    """The weights of the encoder or the decoder."""

    def __init__(self, model: T5ForConditionalGeneration, name: str, dtype: torch.dtype) -> None:
        stack = getattr(model, name)
        self.embeddings: Tensor = stack.embed_tokens.weight.to(dtype)
        self.compute_bias: Callable[[int, int], Tensor] = stack.block[0].layer[0].SelfAttention.compute_bias
        self.sublayers: list[Sublayer] = []
        memory_scale = model.get_parameter("encoder.final_layer_norm.weight")
        for path, module in stack.named_modules(prefix=name):
            layer_path, _, kind = path.rpartition(".")
            if kind not in ("SelfAttention", "EncDecAttention", "DenseReluDense"):
                continue
            is_attention, is_cross = kind != "DenseReluDense", kind == "EncDecAttention"
            if is_attention:
                input_parts = ["q"] if is_cross else ["q", "k", "v"]
            else:
                input_parts = ["wi"] if hasattr(module, "wi") else ["wi_0", "wi_1"]
            input_scale = model.get_parameter(f"{layer_path}.layer_norm.weight")
            sublayer = Sublayer(
                input=Projection(model, path, input_parts, input_scale, dtype),
                output=Projection(model, path, ["o" if is_attention else "wo"], None, dtype),
                is_attention=is_attention,
                memory=Projection(model, path, ["k", "v"], memory_scale, dtype) if is_cross else None,
            )
            self.sublayers.append(sublayer)
