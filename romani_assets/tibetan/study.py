"""Loading a study's model and segmenter. This module imports neither Dagster nor pandas."""

import warnings
from pathlib import Path

from romani_assets.errors import StudyError
from romani_assets.tibetan.files import DIRECTORY, StudyFiles
from romani_assets.tibetan.manual_rules import read_manual_rules
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.rule_files import apply_rule_file
from romani_assets.tibetan.segmenter import Segmenter

STALE_MODEL_MESSAGE = (
    f"The Tibetan rules are older than the files in {DIRECTORY}. Run `romani tibetan train`."
)


class StaleModelWarning(UserWarning):
    """The gold, the reviews or the pack have changed since the model was learned."""


def load_segmenter(study: str | Path = ".", rules: str | Path | None = None) -> Segmenter:
    """Return the segmenter that `romani tibetan train` last learned, with the study's hand-written rules.

    `rules` is an edited .RDR file that replaces the learned rules, or a further file of hand-written rules.
    Warn with StaleModelWarning if the gold, the reviews or the pack have changed since training.
    """
    files = StudyFiles(Path(study).expanduser())
    model = load_model(files, Path(rules).expanduser() if rules else None)
    if is_stale(model, files):
        warnings.warn(STALE_MODEL_MESSAGE, StaleModelWarning, stacklevel=2)
    return Segmenter(model)


def load_model(files: StudyFiles, rule_file: Path | None = None) -> Model:
    """Return the stored model with the hand-written rules and `rule_file` applied, even if it is stale."""
    model, path = Model.load(files.model_path), files.manual_rules_path
    manual_rules = read_manual_rules(path, files.format_path(path)) if path.exists() else ()
    if rule_file and rule_file.suffix.upper() == ".RDR":
        model = apply_rule_file(model, rule_file)
    elif rule_file:
        manual_rules += read_manual_rules(rule_file, str(rule_file))
    return model.with_manual_rules(manual_rules)


def load_current_model(files: StudyFiles, rule_file: Path | None = None) -> Model:
    """Return `load_model(files, rule_file)`. Raise StudyError if the model is stale."""
    if is_stale(model := load_model(files, rule_file), files):
        raise StudyError(STALE_MODEL_MESSAGE)
    return model


def is_stale(model: Model, files: StudyFiles) -> bool:
    """Return whether the training inputs differ from those that `model` was learned from."""
    return not files.compute_input_hashes().items() <= model.metadata.items()
