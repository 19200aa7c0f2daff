"""The names and versions of the gap-filling systems. Importing this module loads no model code."""

from collections.abc import Sequence

from romani_assets.form_transfer.fill import FILL_VERSION
from romani_assets.form_transfer.study import Study
from romani_assets.form_transfer.systems.registry import (
    CONTROL_SYSTEMS,
    EDIT_TRANSDUCER,
    GAP_FILLING_SYSTEMS,
    get_system_version,
)

CV = "cv"
SYSTEM_NAMES = GAP_FILLING_SYSTEMS
SINGLE_SOURCE, MULTI_SOURCE = SYSTEM_NAMES[2:]
# Beyond this many train and dev forms, only a seeded subset of the samples is scored.
MAX_SCORED_FORMS = 15_000
# Beyond this many, cross-validation is skipped: it would take minutes, and dev alone has thousands of cells.
MAX_CROSS_VALIDATED_FORMS = 50_000


def get_evaluation_settings(study: Study) -> object:
    """Return everything apart from the data that determines the predictions."""
    protocol = study.protocol
    versions = FILL_VERSION, get_system_version(EDIT_TRANSDUCER, protocol, study.root)
    limits = MAX_SCORED_FORMS, MAX_CROSS_VALIDATED_FORMS
    return versions, *limits, protocol.split.seed, protocol.experiments.folds


def split_system_names(systems: Sequence[str]) -> tuple[list[str], bool]:
    """Return the pair systems among `systems`, and whether gap filling is selected. Empty selects all."""
    if set(SYSTEM_NAMES).isdisjoint(systems):
        return list(systems), not systems
    return [name for name in systems if name not in SYSTEM_NAMES] or list(CONTROL_SYSTEMS), True
