from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import T5Config, T5ForConditionalGeneration

from romani_assets.neural import kernels, projections
from romani_assets.neural.batches import collate_batch, compute_static_shape
from romani_assets.neural.dropout import DropoutTable, Mask, compute_token_keys
from romani_assets.neural.kernels import Kernels
from romani_assets.neural.network import Network, TokenContext
from romani_assets.neural.packing import PackedSequences
from romani_assets.neural.tiny import new_byt5
from romani_assets_tests.neural.support import SETTINGS, SMALL_SHAPE, create_group, create_varied_fits

CPU = torch.device("cpu")
IDS = st.lists(st.integers(1, 383), min_size=1, max_size=30).map(np.array)


def create_model(kind):
    """Return a ByT5, or the original T5 (tied head, scaled outputs) with the feed-forward layer `kind`."""
    torch.manual_seed(0)
    if kind == "byt5":
        model = new_byt5(**SMALL_SHAPE, dropout_rate=0.1, attn_implementation="eager")
    else:
        config = T5Config(vocab_size=384, decoder_start_token_id=0, feed_forward_proj=kind, **SMALL_SHAPE)
        model = T5ForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        if "layer_norm" in name:
            weight.data.uniform_(0.5, 1.5)
    return model.eval()


MODELS = {kind: create_model(kind) for kind in ("byt5", "relu", "gated-silu")}


def pack(lengths):
    return PackedSequences.from_arrays([np.full(length, 5) for length in lengths], CPU)


def draw_masks(lengths, row_keys, rate):
    table = DropoutTable([rate], 40, 0, torch.float32, CPU)
    return table.draw_masks(compute_token_keys(pack(lengths), torch.tensor(row_keys)))


def compute_token_losses(model, sources, targets):
    source, target = (PackedSequences.from_arrays(rows, CPU) for rows in (sources, targets))
    return Network(model).compute_losses(source, TokenContext(), target, TokenContext())


def compute_stock_loss(model, source, target):
    return model(input_ids=torch.tensor(source)[None], labels=torch.tensor(target)[None]).loss


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(list(MODELS)), st.lists(st.tuples(IDS, IDS), min_size=1, max_size=4))
@torch.no_grad()
def test_packed_rows_have_the_losses_that_transformers_gives_each_row(kind, rows):
    losses = compute_token_losses(MODELS[kind], *zip(*rows, strict=True))
    for row, row_losses in zip(rows, losses.split([len(target) for _, target in rows]), strict=True):
        assert float(row_losses.mean()) == pytest.approx(
            float(compute_stock_loss(MODELS[kind], *row)), abs=1e-4
        )


def test_pretraining_has_the_gradients_of_transformers():
    model, rows = MODELS["byt5"], [(np.arange(3, 10), np.arange(3, 8)), (np.arange(9, 12), np.arange(4, 11))]
    loss = compute_token_losses(model, *zip(*rows, strict=True)).sum()
    expected = sum(compute_stock_loss(model, source, target) * len(target) for source, target in rows)
    actual_gradients, expected_gradients = (
        torch.autograd.grad(x, list(model.parameters())) for x in (loss, expected)
    )
    torch.testing.assert_close(actual_gradients, expected_gradients, atol=1e-4, rtol=1e-3)


def test_dropout_sites_are_those_of_transformers(monkeypatch):
    """Replay our masks in transformers, in order: any missing or misplaced site changes the loss."""
    model, masks, gather = create_model("byt5").train(), [], Mask.gather
    monkeypatch.setattr(Mask, "gather", lambda *arguments: masks.append(gather(*arguments)) or masks[-1])
    contexts = [TokenContext(backbone_masks=draw_masks([length], [length], 0.1)) for length in (7, 5)]
    losses = Network(model).compute_losses(pack([7]), contexts[0], pack([5]), contexts[1])
    assert len(masks) == 24
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, *_, **__: x * masks.pop(0).view_as(x))
    torch.testing.assert_close(losses.mean(), compute_stock_loss(model, [5] * 7, [5] * 5))
    assert not masks


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.5])
def test_masks_drop_at_their_rate_and_independently(rate):
    masks = draw_masks([50] * 8, range(0, 8000, 1000), rate).take(40).gather(96)
    assert masks.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    is_dropped = (masks == 0).float()
    assert float(is_dropped.mean()) == pytest.approx(rate, rel=0.02)
    # Adjacent sites, tokens and features.
    for axis in range(3):
        assert float((is_dropped * is_dropped.roll(1, axis)).mean()) == pytest.approx(rate**2, rel=0.1)


def test_each_token_gets_the_rate_of_its_adapter():
    table, rate_indices = DropoutTable([0.5, 0.0, 0.2], 1, 0, torch.float32, CPU), torch.tensor([2, 0, 1])
    masks = table.draw_masks(torch.tensor([1, 2, 3]), rate_indices).take().gather(20_000)[0]
    assert (masks == 0).float().mean(1).tolist() == pytest.approx([0.2, 0.5, 0.0], abs=0.02)


def test_masks_of_a_row_do_not_depend_on_its_batch():
    alone, batched = draw_masks([5], [7], 0.5), draw_masks([9, 5, 2], [1, 7, 3], 0.5)
    assert torch.equal(alone.take().gather(16), batched.take().gather(16)[:, 9:14])


def test_chunked_gated_gelu_has_the_values_and_gradients_of_torch(monkeypatch):
    monkeypatch.setattr(kernels, "CPU_CHUNK_SIZE", 300)
    gate = torch.cat([torch.linspace(-8, 8, 998), torch.tensor([-1e4, 1e4])]).view(10, 100)
    projected, mask = torch.cat([gate, gate.cos()], 1).requires_grad_(), draw_masks([10], [1], 0.1).take()
    actual, expected = (
        Kernels(1, 1, 0).apply_gated_gelu(x, mask).float() for x in (projected, projected.double())
    )
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), projected) for y in (actual, expected)))


def test_training_losses_compile_into_one_graph(make_fits):
    model = new_byt5(**SMALL_SHAPE | {"num_layers": 1, "num_decoder_layers": 1}, dropout_rate=0.1)
    group = create_group(Network(model.requires_grad_(False), torch.bfloat16), make_fits())
    shape = compute_static_shape(group.states)
    arguments = collate_batch(group.states, shape), shape.max_lengths
    compiled = torch.compile(group.compute_losses, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(*arguments), group.compute_losses(*arguments))


@pytest.mark.parametrize("target_modules", [("q", "v"), ("k", "o", "wi_1", "wo")])
def test_merged_adapters_have_the_losses_and_gradients_of_separate_factors(
    tmp_path, monkeypatch, target_modules
):
    network = Network(new_byt5(**SMALL_SHAPE, dropout_rate=0.1).requires_grad_(False))
    group = create_group(
        network, create_varied_fits(tmp_path, replace(SETTINGS, target_modules=target_modules))
    )
    group.train_steps(3)
    batch = collate_batch(group.states, None)

    def compute_losses_and_gradient():
        losses = group.compute_losses(batch, batch.rows[:2].amax(1).tolist())
        return losses, *torch.autograd.grad(losses.sum(), group.stack.weights)

    with monkeypatch.context() as patch:
        patch.delattr(projections, "_LoraProjection")
        merged = compute_losses_and_gradient()
    monkeypatch.setattr(group, "_find_runs", lambda _: None)
    torch.testing.assert_close(merged, compute_losses_and_gradient())
