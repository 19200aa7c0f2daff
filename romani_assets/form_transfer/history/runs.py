"""Reading the run directories that `report.run` writes, in every format."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, JsonValue

from romani_assets.documents.run_directories import RUNS
from romani_assets.errors import StudyError
from romani_assets.form_transfer.evaluation.head_to_head import REQUIRED_COLUMNS
from romani_assets.form_transfer.evaluation.tables import OVERALL
from romani_assets.storage.files import compute_fingerprint
from romani_assets.tabular.spreadsheets import unescape_formula

SCORE_TYPES = {
    **dict.fromkeys(("n_seeds", "n_items", "n_rows"), "Int64"),
    **dict.fromkeys(("item_macro_cer", "item_macro_exact_match", "row_mean_cer", "chrf"), "float64"),
}
_RUN_PATTERN = f"{'[0-9]' * 8}T{'[0-9]' * 6}Z*"


class RunRecords(BaseModel):
    """The used fields of manifest.json and data_audit.json, and config.json as `settings`."""

    settings: dict[str, JsonValue]
    input_hashes: dict[str, str]
    versions: dict[str, str]
    counts: dict[str, int]
    rows: list[dict[str, JsonValue]]

    @property
    def data_version(self) -> str:
        """A hash of the audited rows of every pair and partition."""
        return compute_fingerprint([[row["pair"], row["partition"], row["fingerprint"]] for row in self.rows])


@dataclass(frozen=True)
class StoredRun:
    """One run directory. Reading a damaged file raises StudyError."""

    directory: Path

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def created_at(self) -> str:
        return datetime.fromisoformat(self.name.partition("-")[0]).isoformat()

    @cached_property
    def records(self) -> RunRecords:
        with self._convert_errors("JSON files"):
            config, manifest, audit = (
                json.loads((self.directory / f"{name}.json").read_bytes())
                for name in ("config", "manifest", "data_audit")
            )
            config.pop("format", None)
            return RunRecords.model_validate({**manifest, **audit, "settings": config})

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The overall scores, of gap filling too: a row per partition and system."""
        with self._convert_errors("summaries"):
            frames = [_read_csv(path) for path in _list_score_files(self.directory)]
            scores = pd.concat(f[f["level"] == OVERALL] if "level" in f else f for f in frames)
            scores = scores.reindex(columns=scores.columns.union(["backbone", *SCORE_TYPES]))
            scores = scores.astype(dict.fromkeys(SCORE_TYPES, float)).astype(SCORE_TYPES)
            scores["backbone"] = scores["backbone"].astype("string").fillna("")
            if "signature" not in scores:
                # Format 1 counted code points, and kept punctuation only in CLDF wordlists.
                punct = "edges-stripped" if self.records.settings["source"] == {"cldf": None} else "kept"
                scores["signature"] = f"cer:codepoints|refs:best|punct:{punct}"
            return _unescape_columns(scores, ["system", "backbone"])

    def load_predictions(self, partition: str) -> pd.DataFrame:
        """Return the scored rows of all systems on `partition`."""
        with self._convert_errors(f"{partition} predictions"):
            columns = ["system", "pair", *REQUIRED_COLUMNS]
            rows = _read_csv(self.directory / f"{partition}_predictions.csv")[columns]
            return _unescape_columns(rows, rows.columns.drop("cer").tolist()).assign(
                seed=pd.to_numeric(rows["seed"]).astype("Int64"),
                cer=rows["cer"].astype(float),
                exact_match=rows["exact_match"].map(["False", "True"].index).astype(bool),
            )

    @contextmanager
    def _convert_errors(self, subject: str) -> Iterator[None]:
        try:
            yield
        except OSError, ValueError, KeyError, TypeError:
            message = f"The {subject} of {RUNS}/{self.name} are missing, or were changed after the run."
            raise StudyError(message) from None


def list_runs(root: Path) -> list[StoredRun]:
    """Return the form-transfer runs of the study at `root`, oldest first. Pilots are not among them."""
    audits = (root / RUNS).glob(f"{_RUN_PATTERN}/data_audit.json")
    # The modification time orders the runs of one second.
    ordered = sorted(audits, key=lambda path: (path.parent.name[:16], path.stat().st_mtime_ns, path))
    return [StoredRun(path.parent) for path in ordered if _list_score_files(path.parent)]


def _list_score_files(directory: Path) -> list[Path]:
    return [*sorted(directory.glob("*_summary.csv")), *sorted(directory.glob("*_fill_leaderboard.csv"))]


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False, encoding="utf-8-sig")


def _unescape_columns(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return frame.assign(**{column: frame[column].map(unescape_formula) for column in columns})
