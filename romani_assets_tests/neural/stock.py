"""The reference trainer: transformers and peft as their documentation uses them, one fit after another.

It takes our trainer's rows, order, initial weights and learning rates, so the two must agree. Each row is
tokenized once, batches are padded, the backbone is loaded once, and dev is decoded in large sorted batches.
"""

import time
from dataclasses import dataclass, field

import torch
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, DataCollatorForSeq2Seq

from romani_assets.neural.augmentation import EpochSampler
from romani_assets.neural.fit_state import compute_learning_rates, create_generator
from romani_assets.neural.group import EPSILON
from romani_assets.neural.prompts import PromptFormat
from romani_assets.neural.verbosity import suppress_logging

DECODING_BATCH_SIZES = {"cpu": 128, "cuda": 1024}


@dataclass
class StockResult:
    losses: list[float] = field(default_factory=list)
    dev_errors: list[float] = field(default_factory=list)
    train_seconds: float = 0.0
    seconds: float = 0.0
    # The adapter after its last step, under PEFT's names.
    weights: dict[str, torch.Tensor] = field(default_factory=dict)


def train_stock(backbone, fits, device, compile_model=False):
    """Train `fits`. Consecutive fits with equal hyperparameters share one compiled PEFT model."""
    with suppress_logging():
        tokenizer = AutoTokenizer.from_pretrained(backbone.location, split_special_tokens=True)
        base = AutoModelForSeq2SeqLM.from_pretrained(backbone.location, dtype=torch.float32).to(device.name)
    model, settings, results = None, None, []
    for fit in fits:
        started_at = time.perf_counter()
        if settings != fit.hyperparameters:
            settings = fit.hyperparameters
            config = LoraConfig(
                task_type="SEQ_2_SEQ_LM",
                r=settings.rank,
                lora_alpha=settings.alpha,
                lora_dropout=settings.dropout,
                target_modules=list(settings.target_modules),
            )
            model = get_peft_model(model.unload() if model else base, config)
            forward = torch.compile(model, dynamic=True) if compile_model else model
        _initialize_adapter(model, fit)
        results.append(_train_fit(model, forward, tokenizer, fit, device))
        results[-1].seconds = time.perf_counter() - started_at
    return results


def _get_adapter_weights(model):
    return {
        name.replace(".default", ""): weight for name, weight in model.named_parameters() if "lora_" in name
    }


def _initialize_adapter(model, fit):
    generator = create_generator(fit, 0)
    state_dict = {
        name: torch.from_numpy(generator.uniform(-1, 1, weight.shape) / weight.shape[1] ** 0.5).float()
        if "lora_A" in name
        else torch.zeros(weight.shape)
        for name, weight in _get_adapter_weights(model).items()
    }
    set_peft_model_state_dict(model, state_dict)


def _train_fit(model, forward, tokenizer, fit, device):
    settings, result, weights = fit.hyperparameters, StockResult(), _get_adapter_weights(model)
    prompt_format = PromptFormat.from_rows(settings.prompt, fit.train)
    sampler, examples = EpochSampler(fit), None
    collate = DataCollatorForSeq2Seq(tokenizer)
    optimizer = torch.optim.Adam(weights.values(), eps=EPSILON, fused=True)
    autocast = torch.autocast(device.name, torch.bfloat16, enabled=device.precision == "bf16")
    learning_rates = compute_learning_rates(fit).tolist()
    for epoch in range(1, settings.max_epochs + 1):
        started_at, losses = time.perf_counter(), []
        if settings.augmentation or not examples:
            examples = [
                tokenizer(prompt_format.format_prompt(row), text_target=row.target_form)
                for row in sampler.sample_rows(epoch)
            ]
        order = create_generator(fit, epoch).permutation(len(examples))
        model.train()
        for start in range(0, len(order), settings.batch_size)[: len(learning_rates)]:
            batch = collate([examples[index] for index in order[start : start + settings.batch_size]])
            with autocast:
                loss = forward(**batch.to(device.name), use_cache=False).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.param_groups[0]["lr"] = learning_rates.pop(0)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        result.losses += torch.stack(losses).tolist()
        result.train_seconds += time.perf_counter() - started_at
        if not settings.max_steps or not learning_rates:
            with autocast:
                result.dev_errors.append(fit.dev_error(_generate(model, tokenizer, fit.dev, prompt_format)))
            if result.dev_errors[-1] == min(result.dev_errors):
                model.save_pretrained(fit.output_directory, save_embedding_layers=False)
        if not learning_rates:
            break
    result.weights = {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}
    return result


def _generate(model, tokenizer, rows, prompt_format):
    model.eval()
    texts, batch_size, get_limit = (
        {},
        DECODING_BATCH_SIZES[model.device.type],
        prompt_format.get_max_new_tokens,
    )
    sorted_rows = sorted(rows, key=get_limit)
    for start in range(0, len(rows), batch_size):
        batch = sorted_rows[start : start + batch_size]
        inputs = tokenizer(list(map(prompt_format.format_prompt, batch)), padding=True, return_tensors="pt")
        outputs = model.generate(**inputs.to(model.device), max_new_tokens=get_limit(batch[-1]))
        for row, ids in zip(batch, outputs.tolist(), strict=True):
            texts[row] = tokenizer.decode(ids[: get_limit(row) + 1], skip_special_tokens=True)
    return [texts[row] for row in rows]
