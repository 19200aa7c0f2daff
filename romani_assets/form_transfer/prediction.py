"""Predicting new forms with a study's trained systems."""

from collections.abc import Mapping, Sequence

import pandas as pd

from romani_assets.errors import StudyError, format_suggestion, format_truncated
from romani_assets.form_transfer.fill.form_table import CELL_KEY, FORM_KEY, ROW_KEY
from romani_assets.form_transfer.fill.running import FILL_SYSTEMS
from romani_assets.form_transfer.forms import (
    MAX_FORM_LENGTH,
    NO_SLOT,
    SLOT_SPELLINGS,
    infer_slot,
    normalize_form,
)
from romani_assets.form_transfer.gaps.models import fit_multi_source
from romani_assets.form_transfer.gaps.names import MULTI_SOURCE
from romani_assets.form_transfer.lora.plans import FitPlan, plan_fits, select_seeds
from romani_assets.form_transfer.lora.training import get_device_settings
from romani_assets.form_transfer.model_cache import get_model_path
from romani_assets.form_transfer.outputs.baselines import build_system_context, get_training_scope
from romani_assets.form_transfer.preparation.alignment import align_forms, select_population
from romani_assets.form_transfer.preparation.canonical import build_pronoun_slots
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.base import Query, Ranking
from romani_assets.form_transfer.systems.registry import LORA_SPECIALIZED, LORA_SYSTEMS, select_systems
from romani_assets.form_transfer.systems.running import FittedSystem, fit_system
from romani_assets.form_transfer.tables import CANONICAL_FORMS, PRONOUNS
from romani_assets.neural.specs import Prediction, Row
from romani_assets.storage.layout import TRAIN
from romani_assets.tabular.sheets import clean_text

# The input of one prediction: a form if there is one source, else the sources' forms in order or by sample.
type SourceForms = str | Sequence[str] | Mapping[str, str]
# One query per source that has a form. All have the same slot.
type _Request = list[Query]


class Predictor:
    """One system that predicts the forms of `target` from those of `source`, which is one sample or several.

    `degenerate` lists the flagged neural outputs of the latest call, from 1. `untrained` is true if a shared
    adapter has seen both samples, but never as a pair.
    """

    def __init__(
        self,
        dataset: AuditedDataset,
        system: str,
        source: str | Sequence[str],
        target: str,
        seed: int | None = None,
    ) -> None:
        self._dataset, self._name, self._target = dataset, system, clean_text(target)
        self._sources = [clean_text(name) for name in ([source] if isinstance(source, str) else source)]
        self.degenerate: list[int] = []
        self.untrained = False
        _validate_samples(dataset, self._sources, self._target)
        pronouns = dataset.load_table(PRONOUNS)
        self._pronoun_slots = {sample: build_pronoun_slots(sample, pronouns) for sample in self._sources}
        self._system: FittedSystem | None = None
        if system in FILL_SYSTEMS:
            rows = self._fit_fill_system()
        else:
            select_systems(dataset.protocol, [system])
            if len(self._sources) > 1:
                raise StudyError(f"{system} takes one source. {MULTI_SOURCE} takes several.")
            rows = self._load_pair_system(seed)
        self._slots = {slot.lower(): slot for slot in rows["slot"].unique()} | SLOT_SPELLINGS

    def predict(self, forms: Sequence[SourceForms], slot: str | Sequence[str] | None = None) -> list[str]:
        """Return one prediction per element of `forms`. An input without any form gives an empty prediction.

        `slot` is one slot for all forms or one for each. A missing slot is inferred from the form's pronoun.
        """
        if isinstance(forms, str):
            raise TypeError("forms must be a list")
        slots = [slot or ""] * len(forms) if slot is None or isinstance(slot, str) else slot
        inputs = enumerate(zip(forms, slots, strict=True), 1)
        requests = {n: request for n, each in inputs if (request := self._build_request(n, *each))}
        outputs = dict(zip(requests, self._predict(list(requests.values())) if requests else [], strict=True))
        self.degenerate = [number for number, output in outputs.items() if output.degenerate]
        return [outputs[number].text if number in outputs else "" for number in range(1, len(forms) + 1)]

    def nbest(self, form: SourceForms, slot: str | None = None, n: int = 5) -> Ranking:
        """Return the `n` likeliest forms with their confidences, in descending order."""
        if self._name in LORA_SYSTEMS:
            raise StudyError(f"{self._name} gives one prediction only. edit_transducer ranks several.")
        if not (request := self._build_request(1, form, slot or "")):
            return []
        return (self._system.rank(request, n) if self._system else self._rank_cells([request], n))[0]

    def _fit_fill_system(self) -> pd.DataFrame:
        """Fit a gap-filling system, and return its training forms."""
        forms, codec = self._dataset.get_forms([TRAIN]), self._dataset.scoring_options.codec
        target_rows = forms.loc[forms["sample_id"] == self._target, ROW_KEY]
        if unrelated := set(self._sources) - set(forms.merge(target_rows)["sample_id"]):
            raise _build_direction_error(min(unrelated), self._target)
        if self._name == MULTI_SOURCE:
            self._fill_system = fit_multi_source(self._dataset.study.root, forms, codec, TRAIN)
        else:
            self._fill_system = FILL_SYSTEMS[self._name](codec.split)  # type: ignore[assignment]
            self._fill_system.fit(forms)
        return forms

    def _load_pair_system(self, seed: int | None) -> pd.DataFrame:
        """Fit a non-neural system or find an adapter, and return its training rows."""
        dataset, direction = self._dataset, (self._sources[0], self._target)
        pairs = dataset.sizes["pair"][dataset.sizes["partition"] == TRAIN] if dataset.protocol.pairs else ()
        trained = {frozenset(dataset.protocol.pairs[pair]): pair for pair in pairs}
        pair = trained.get(frozenset(direction))
        if self._name in LORA_SYSTEMS:
            self.untrained = pair is None
            if self.untrained and self._name == LORA_SPECIALIZED:
                raise _build_direction_error(*direction, "no pair of the protocol has both samples")
            if unseen := set(direction).difference(*trained):
                raise _build_direction_error(*direction, f"no adapter has seen {min(unseen)}")
            self._plan = _find_adapter(dataset, self._name, pair, seed)
            return dataset.get_rows([TRAIN], self._plan.scope)
        if pair:
            scope = [get_training_scope(dataset, self._name, pair)]
            rows = dataset.get_rows([TRAIN], scope[0])
        else:
            scope, rows = sorted(direction), _align_training_forms(dataset, *direction)
        context = build_system_context(dataset, caches_queries=False)
        self._system = fit_system(self._name, rows, context, get_model_path(context.root, self._name, *scope))
        return rows

    def _build_request(self, number: int, forms: SourceForms, slot: str) -> _Request:
        if slot and slot.lower() not in self._slots:
            valid = format_truncated(dict.fromkeys(self._slots.values()))
            raise StudyError(f"Form {number}: {slot!r} is not one of {valid}.")
        if not isinstance(forms, Mapping):
            given = [forms] if isinstance(forms, str) else forms
            if len(given) != len(self._sources):
                raise StudyError(f"Form {number}: give one form for each of {', '.join(self._sources)}.")
            forms = dict(zip(self._sources, given, strict=True))
        if unknown := forms.keys() - set(self._sources):
            raise StudyError(f"Form {number}: {min(unknown)} is not among the sources.")
        texts = {s: text for s, form in forms.items() if (text := self._normalize_form(number, form))}
        inferred = (infer_slot(text, self._pronoun_slots[sample]) for sample, text in texts.items())
        default = NO_SLOT if self._dataset.verbatim else next((s for s in inferred if s != NO_SLOT), NO_SLOT)
        slot = self._slots[slot.lower()] if slot else default
        return [Query(sample, self._target, slot, text) for sample, text in texts.items()]

    def _normalize_form(self, number: int, form: str) -> str:
        verbatim = self._dataset.verbatim
        if len(form) > MAX_FORM_LENGTH:
            raise StudyError(f"Form {number} is longer than the limit of {MAX_FORM_LENGTH:,} characters.")
        if "\\" in form and not verbatim:
            raise StudyError(f"Form {number} holds a backslash, which separates forms. Give one at a time.")
        return normalize_form(form.strip() if verbatim else clean_text(form), verbatim)

    def _rank_cells(self, requests: list[_Request], n: int) -> list[Ranking]:
        sources = [
            (str(index), query.slot, query.source_sample, query.source_form)
            for index, request in enumerate(requests)
            for query in request
        ]
        cells = [(str(index), request[0].slot, self._target) for index, request in enumerate(requests)]
        forms = pd.DataFrame(sources, columns=FORM_KEY)
        return self._fill_system.nbest(forms, pd.DataFrame(cells, columns=CELL_KEY), n)

    def _predict(self, requests: list[_Request]) -> list[Prediction]:
        if self._name in FILL_SYSTEMS:
            return [Prediction(ranking[0][0], False) for ranking in self._rank_cells(requests, 1)]
        queries = [query for (query,) in requests]
        if self._system is not None:
            return [Prediction(output.forms[0], False) for output in self._system.predict(queries)]
        from romani_assets.neural.decoding import predict

        request = (self._plan.directory, [Row(*query) for query in queries])
        return predict(self._plan.backbone, [request], get_device_settings(self._dataset.protocol.compute))[0]


def _validate_samples(dataset: AuditedDataset, sources: list[str], target: str) -> None:
    for sample in (*sources, target):
        if sample not in dataset.varieties:
            hint = format_suggestion(sample, dataset.varieties)
            raise StudyError(f"The study has no sample {sample!r}.{hint}")
    if not sources or len({*sources, target}) <= len(sources):
        raise StudyError("Give at least one source. The sources and the target must be different samples.")


def _build_direction_error(
    source: str, target: str, cause: str = "they share no training item"
) -> StudyError:
    return StudyError(f"The direction {source} → {target} was never trained: {cause}.")


def _align_training_forms(dataset: AuditedDataset, source: str, target: str) -> pd.DataFrame:
    """Return the rows of two samples that are not a pair, for the train items that the audit keeps."""
    forms, items = dataset.load_table(CANONICAL_FORMS), dataset.get_forms([TRAIN])["item_id"]
    forms = forms[forms["sample_id"].isin([source, target]) & forms["item_id"].isin(items)]
    if len(forms) and len(rows := select_population(align_forms(forms, {"": (source, target)})[0])):
        return rows
    raise _build_direction_error(source, target)


def _find_adapter(dataset: AuditedDataset, system: str, pair: str | None, seed: int | None) -> FitPlan:
    for plan in plan_fits(dataset, [system], select_seeds(dataset.protocol, [] if seed is None else [seed])):
        if plan.scope in (pair, SHARED_SCOPE) and plan.read_result():
            return plan
    raise StudyError(
        f"{system} has no up-to-date adapter for {pair or 'all pairs'}. Run `romani run --systems {system}`."
    )
