"""Score both LoRA systems on `tiny`, with its default hyperparameters, against copying.

    python benchmarks/tiny.py STUDY [STUDY ...] [--seeds 1 2 3] [--script georgian]

Only train and dev rows are read, and nothing is written to a study. `tiny` is pretrained unless it is cached.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from romani_assets.api import load_rows
from romani_assets.form_transfer.evaluation.metrics import ItemMacroCer, ScoringOptions, score_row
from romani_assets.neural.backbones import prepare_backbone
from romani_assets.neural.defaults import TINY, get_default_hyperparameters
from romani_assets.neural.specs import Backbone, Compute, Fit, FitResult, Row
from romani_assets.neural.training import train_fits
from romani_assets.storage.files import get_cache_directory

# The first code point of each script's letters, which take two and three bytes in UTF-8.
SCRIPT_STARTS = {"armenian": 0x561, "georgian": 0x10D0}
OPTIONS = ScoringOptions(verbatim=True)


def transliterate_rows(rows: pd.DataFrame, script: str) -> pd.DataFrame:
    """Replace a to z by letters of `script`. The mapping is one to one, so copying keeps its scores."""
    table = {ord("a") + index: SCRIPT_STARTS[script] + index for index in range(26)}
    return rows.assign(
        source_form=rows["source_form"].str.translate(table),
        target_form=rows["target_form"].str.translate(table),
        accepted=[[form.translate(table) for form in forms] for forms in rows["accepted"]],
    )


def predict_dev(backbone: Backbone, scopes: list[pd.DataFrame], seed: int) -> pd.Series:
    """Train one adapter on each of `scopes`, and return the predictions for all dev rows."""
    fits, dev_indexes = [], []
    with tempfile.TemporaryDirectory() as directory:
        for name, rows in ((str(index), rows) for index, rows in enumerate(scopes)):
            train, dev = (rows[rows["partition"] == partition] for partition in ("train", "dev"))
            train_rows, dev_rows = (
                [Row(*row) for row in part[list(Row._fields)].values] for part in (train, dev)
            )
            dev_error = ItemMacroCer(dev["item_id"], dev["accepted"], OPTIONS)
            settings = get_default_hyperparameters(backbone)
            fit = Fit(name, seed, settings, train_rows, dev_rows, dev_error, Path(directory, name))
            fits.append(replace(fit, train_item_ids=list(train["item_id"])))
            dev_indexes += list(dev.index)
        results = [
            result for result in train_fits(backbone, fits, Compute("cpu")) if isinstance(result, FitResult)
        ]
    return pd.Series([text for result in results for text, _ in result.dev_predictions], dev_indexes)


def format_scores(rows: pd.DataFrame, predictions: pd.Series) -> str:
    """Return the item-macro CER and exact match of `predictions`, which is indexed like `rows`."""
    rows = rows.loc[predictions.index]
    scores = pd.DataFrame(
        [score_row(*pair, OPTIONS) for pair in zip(predictions, rows["accepted"], strict=True)]
    )
    means = scores[["cer", "exact_match"]].groupby(rows["item_id"].to_numpy()).mean().mean()
    return f"CER {means['cer']:.4f}, exact match {means['exact_match']:.4f}"


def main() -> None:
    """Print the scores and CPU seconds of each study, system and seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--script", choices=SCRIPT_STARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.process_time()
        backbone = prepare_backbone(TINY, None, Path(directory), get_cache_directory())
        print(f"Preparing {TINY}: {time.process_time() - start_time:.0f} CPU s")
        for study in arguments.studies:
            rows = load_rows(study)
            rows = transliterate_rows(rows, arguments.script) if arguments.script else rows
            copies = rows.loc[rows["partition"] == "dev", "source_form"]
            print(f"{study.name} copy_source: {format_scores(rows, copies)}")
            systems = {"lora_shared": [rows], "lora_specialized": [part for _, part in rows.groupby("pair")]}
            for seed in arguments.seeds:
                for system, scopes in systems.items():
                    start_time = time.process_time()
                    scores = format_scores(rows, predict_dev(backbone, scopes, seed))
                    seconds = time.process_time() - start_time
                    print(f"{study.name} {system} seed {seed}: {scores}, {seconds:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()
