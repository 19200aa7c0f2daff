"""Fitting multi_source on a study's forms, through the user's model cache."""

from pathlib import Path

import pandas as pd

from romani_assets.form_transfer.fill import FILL_VERSION
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.model_cache import get_model_path, load_or_fit
from romani_assets.form_transfer.segment_codec import SegmentCodec
from romani_assets.form_transfer.splits.dataset import hash_forms
from romani_assets.storage.files import compute_fingerprint


def fit_multi_source(root: Path, forms: pd.DataFrame, codec: SegmentCodec, cache_key: str) -> MultiSource:
    """Return multi_source as fitted on `forms`. The latest model of each `cache_key` is cached."""

    def fit_model() -> MultiSource:
        model = MultiSource(codec.split)
        model.fit(forms)
        return model

    fingerprint = compute_fingerprint(FILL_VERSION, codec.fingerprint, hash_forms(forms))
    return load_or_fit(get_model_path(root, "multi_source", cache_key), fingerprint, fit_model)
