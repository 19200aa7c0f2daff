"""The single-source baseline of gap filling: one edit transducer per target sample."""

from collections import defaultdict
from itertools import compress

import numpy as np
import pandas as pd

from romani_assets.form_transfer.fill.baselines import NearestVarietyCopy
from romani_assets.form_transfer.fill.form_table import ROW_KEY
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.systems.base import Query, Ranking
from romani_assets.form_transfer.systems.running import build_examples
from romani_assets.form_transfer.systems.transducer.model import EditTransducer
from romani_assets.progress import track_progress

# A source must share this fraction of the training rows that the best-attested candidate shares.
_MIN_COVERAGE = 0.5


class SingleSourceTransducer(NearestVarietyCopy):
    """Transduces from the sample that is most similar to the target in training.

    Where that sample lacks the cell, the nearest variety's form is copied.
    """

    def __init__(self, codec: SegmentCodec) -> None:
        super().__init__(codec.split)
        self._codec = codec

    def fit(self, forms: pd.DataFrame) -> None:
        """Choose each sample's source. A transducer is fitted only when its target is predicted."""
        super().fit(forms)
        self._forms, table, samples = forms, self._table, self._samples
        is_attested = np.zeros((len(samples), len(table.row_sizes)))
        is_attested[table.samples, table.rows] = 1
        shared = is_attested @ is_attested.T
        np.fill_diagonal(shared, 0)
        is_eligible = (shared > 0) & (shared >= _MIN_COVERAGE * shared.max(axis=1, keepdims=True, initial=0))
        self.source_samples = {
            target: max(compress(samples, row), key=lambda source: self._similarities[target, source])
            for target, row in zip(samples, is_eligible, strict=True)
            if row.any()
        }

    def nbest(self, sources: pd.DataFrame, cells: pd.DataFrame, n: int) -> list[Ranking]:
        """Rank forms for each of `cells`. The outputs for a source's synonyms compete by confidence."""
        rankings = [[(form, 0.0) for form, _ in each] for each in super().nbest(sources, cells, n)]
        cells = cells[[*ROW_KEY, "sample_id"]].assign(position=np.arange(len(cells)))
        targets = sorted(self.source_samples.keys() & set(cells["sample_id"]))
        for target in track_progress(targets, "single_source_transducer", "sample"):
            source = self.source_samples[target]
            rows = cells[cells["sample_id"] == target].merge(_select_sample(sources, source), on=ROW_KEY)
            if rows.empty:
                continue
            texts = zip(rows["slot"], map(self._codec.encode, rows["form"]), strict=True)
            queries = [Query(source, target, slot, text) for slot, text in texts]
            candidates: defaultdict[int, dict[str, float]] = defaultdict(dict)
            outputs = self._fit_transducer(source, target).nbest(queries, n)
            for position, ranking in zip(rows["position"], outputs, strict=True):
                for text, confidence in ranking:
                    form = self._codec.decode(text)
                    candidates[position][form] = max(confidence, candidates[position].get(form, 0))
            for position, forms in candidates.items():
                rankings[position] = sorted(forms.items(), key=lambda entry: -entry[1])[:n]
        return rankings

    def _fit_transducer(self, source: str, target: str) -> EditTransducer:
        sources = _select_sample(self._forms, source).rename(columns={"form": "source_form"})
        targets = _select_sample(self._forms, target).rename(columns={"form": "target_form"})
        rows = sources.merge(targets, on=ROW_KEY)
        model = EditTransducer()
        model.fit(build_examples(rows.assign(source_sample=source, target_sample=target), self._codec))
        return model


def _select_sample(forms: pd.DataFrame, sample: str) -> pd.DataFrame:
    return forms.loc[forms["sample_id"] == sample, [*ROW_KEY, "form"]]
