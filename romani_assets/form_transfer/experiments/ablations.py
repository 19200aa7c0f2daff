"""Ablations: each changes one choice of the pipeline, and is paired with the main result on dev."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.head_to_head import compare_predictions
from romani_assets.form_transfer.evaluation.scoring import score_outputs
from romani_assets.form_transfer.experiments.conditions import predict_condition, predict_with_adapters
from romani_assets.form_transfer.experiments.tables import ABLATION_PREDICTIONS, ABLATION_RESULTS
from romani_assets.form_transfer.experiments.variants import ROW_VARIANTS
from romani_assets.form_transfer.lora.plans import FitPlan, plan_fits
from romani_assets.form_transfer.lora.training import read_dev_outputs, train_adapters
from romani_assets.form_transfer.outputs.cache import PredictionCache
from romani_assets.form_transfer.protocol import Compute
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import LORA_SHARED
from romani_assets.progress import track_progress
from romani_assets.stats.paired import adjust_holm
from romani_assets.storage.layout import ARTIFACTS, DEV, TRAIN

LEAVE_ONE_PAIR_OUT = "leave_one_pair_out"
_LORA_OVERRIDES: dict[str, dict[str, object]] = {
    "prompt_no_slot": {"prompt": "no_slot"},
    "prompt_no_samples": {"prompt": "no_samples"},
    "attention_modules": {"target_modules": ("q", "k", "v", "o")},
}
LORA_ABLATIONS = (*_LORA_OVERRIDES, LEAVE_ONE_PAIR_OUT)


@dataclass(frozen=True)
class AblationRunner:
    """Runs the row ablations with the non-neural `systems`, and the others with lora_shared."""

    dataset: AuditedDataset
    cache: PredictionCache
    systems: Sequence[str]
    seeds: Sequence[int]
    compute: Compute

    def run(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return ABLATION_RESULTS and ABLATION_PREDICTIONS."""
        names = dict.fromkeys(self.dataset.protocol.experiments.ablations)
        selected = [name for name in names if name in ROW_VARIANTS or LORA_SHARED in self.systems]
        if not selected:
            return ABLATION_RESULTS.empty(), ABLATION_PREDICTIONS.empty()
        outputs = [predict_condition(self.dataset, self.cache, self.systems, DEV)]
        if overrides := [_LORA_OVERRIDES.get(name, {}) for name in selected if name in LORA_ABLATIONS]:
            # One call trains the main adapters and their variants together.
            plans = [plan for override in [{}, *overrides] for plan in self._plan_adapters(override)]
            train_adapters(
                self.dataset, list({plan.directory: plan for plan in plans}.values()), self.compute
            )
            outputs.append(self._load_adapter_outputs(self._plan_adapters({}), DEV))
        main = self._score(self.dataset, pd.concat(outputs, ignore_index=True))

        results, predictions = [], []
        for name in track_progress(selected, "Ablations", "ablation"):
            scored, train_row_count = self._predict(name)
            predictions.append(scored.assign(ablation=name))
            for system, rows in scored.groupby("system", sort=False):
                comparison = compare_predictions(
                    rows, main[main["system"] == system], self.dataset.scoring_options
                )
                results.append(
                    comparison.differences.assign(ablation=name, system=system, n_train_rows=train_row_count)
                )
        table = pd.concat(results, ignore_index=True).rename(
            columns={"mean_a": "mean_ablated", "mean_b": "mean_main"}
        )
        table["p_holm"] = table.groupby("metric")["p_value"].transform(adjust_holm)
        return table, pd.concat(predictions, ignore_index=True)

    def _predict(self, name: str) -> tuple[pd.DataFrame, int]:
        """Return the scored dev predictions of the ablation `name`, and its number of train rows."""
        dataset, condition = self.dataset, f"ablation {name}"
        if name in ROW_VARIANTS:
            dataset = dataset.with_rows(ROW_VARIANTS[name](dataset).reset_index(drop=True))
            if dataset.get_rows([DEV]).empty:
                raise StudyError(
                    f"The ablation {name} leaves no dev rows. Remove it from [experiments] ablations."
                )
            outputs = predict_condition(dataset, self.cache, self.systems, condition)
        elif name == LEAVE_ONE_PAIR_OUT:
            pairs = dataset.protocol.pairs
            outputs = pd.concat(map(self._predict_unseen_pair, pairs), ignore_index=True)
            return self._score(dataset, outputs), len(dataset.get_rows([TRAIN])) * (len(pairs) - 1) // len(
                pairs
            )
        else:
            outputs = self._load_adapter_outputs(self._plan_adapters(_LORA_OVERRIDES[name]), condition)
        return self._score(dataset, outputs), len(dataset.get_rows([TRAIN]))

    def _plan_adapters(self, override: Mapping[str, object]) -> list[FitPlan]:
        plans = plan_fits(self.dataset, [LORA_SHARED], self.seeds)
        return [replace(plan, hyperparameters=replace(plan.hyperparameters, **override)) for plan in plans]  # type: ignore[arg-type]

    def _load_adapter_outputs(self, plans: Sequence[FitPlan], condition: str) -> pd.DataFrame:
        outputs = [
            out._replace(key=out.key._replace(held_out=condition))
            for out in read_dev_outputs(self.dataset, plans)
        ]
        self.cache.save(output for output in outputs if output.key not in self.cache)
        return self.cache.load(output.key for output in outputs)

    def _predict_unseen_pair(self, pair: str) -> pd.DataFrame:
        """Train and stop early on the other pairs, then predict the dev rows of `pair`."""
        rows = self.dataset.get_rows()
        if (others := rows[rows["pair"] != pair]).empty:
            raise StudyError(f"The ablation {LEAVE_ONE_PAIR_OUT} needs two or more pairs.")
        training, held_out = (
            self.dataset.with_rows(others),
            self.dataset.with_rows(rows[rows["pair"] == pair]),
        )
        plans = plan_fits(
            training, [LORA_SHARED], self.seeds, self.dataset.study.root / ARTIFACTS / "ablations"
        )
        return predict_with_adapters(training, held_out, self.cache, plans, f"without {pair}", self.compute)

    @staticmethod
    def _score(dataset: AuditedDataset, outputs: pd.DataFrame) -> pd.DataFrame:
        return score_outputs(dataset.get_rows([DEV]), outputs, dataset.scoring_options)
