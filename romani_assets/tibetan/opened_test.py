"""The stored export's limit, and its test predictions, which last while training reproduces the model."""

import pandas as pd

from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import TEST
from romani_assets.storage.tables import Store
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import StudyFiles
from romani_assets.tibetan.model import Model


def compute_model_hash(model: Model, max_rules: int | None) -> str:
    """Return a hash of the inputs, words and rules of `model`, and of the export limit `max_rules`."""
    input_hashes = [model.metadata[name] for name in ("gold", "reviews", "pack")]
    manual_rules = [rule.text for rule in model.manual_rules]
    words = sorted(model.added), sorted(model.removed)
    return compute_fingerprint(input_hashes, words, model.format_rule_files(), manual_rules, max_rules)


def resolve_max_rules(stored_export: pd.DataFrame, requested: int | None = None) -> int | None:
    """Return the `requested` limit, or else that of `stored_export`. For -1, return None: the default."""
    if requested is None:
        return next(map(int, stored_export["max_rules"].dropna()), None)
    return requested if requested >= 0 else None


def get_test_version(store: Store) -> str | None:
    """Return the version of the stored test predictions, or None unless they are of the stored export."""
    version = store.read_data_version(tables.TEST_PREDICTIONS, (TEST,))
    return version if version and version in set(store.load(tables.EXPORT).get("model_hash", ())) else None


def load_test_predictions(store: Store) -> pd.DataFrame:
    """Return the test predictions of the stored export, or an empty frame."""
    return store.load_parts(tables.TEST_PREDICTIONS, [((TEST,), get_test_version(store) or "")])


def migrate_test_predictions(files: StudyFiles, store: Store) -> None:
    """Give format 1 test predictions their model's hash as version. Call it before replacing that model."""
    export = store.load(tables.EXPORT)
    if "model_hash" in export or not files.model_path.exists():
        return
    model, max_rules = Model.load(files.model_path), resolve_max_rules(export)
    format_1_version = compute_fingerprint(model.metadata.get("rules"), max_rules)
    rows = store.load_parts(tables.TEST_PREDICTIONS, [((TEST,), format_1_version)])
    if len(rows):
        rows = rows.assign(gold_tags=None, predicted_tags=None, gold_word_tags=None)
        store.save(tables.TEST_PREDICTIONS, rows, compute_model_hash(model, max_rules), (TEST,))
