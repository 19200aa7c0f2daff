"""The Python interface. Each `romani` command that computes something calls one of these functions.

Functions that materialize assets import Dagster when they are called.
"""

from typing import TYPE_CHECKING

from romani_assets.api.comparison import compare
from romani_assets.api.filling import fill_study
from romani_assets.api.outside import export_rows, score_predictions
from romani_assets.api.prediction import load_rows, predictor
from romani_assets.api.release import rebuild_study, release_study
from romani_assets.api.running import audit_study, run_final_test, run_pilot, run_study, run_sweep
from romani_assets.api.tables import load_table

if TYPE_CHECKING:
    from romani_assets.form_transfer.fill.wide import fill_gaps

__all__ = [
    "audit_study",
    "compare",
    "export_rows",
    "fill_gaps",
    "fill_study",
    "load_rows",
    "load_table",
    "predictor",
    "rebuild_study",
    "release_study",
    "run_final_test",
    "run_pilot",
    "run_study",
    "run_sweep",
    "score_predictions",
]


def __getattr__(name: str) -> object:
    """Import `fill_gaps` on first use, because its model needs SciPy, which is slow to load."""
    if name != "fill_gaps":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from romani_assets.form_transfer.fill.wide import fill_gaps

    return fill_gaps
