"""Directories under reports/runs/. Each is created atomically and never overwritten."""

import itertools
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from romani_assets.storage.layout import ARTIFACTS, get_lock_path
from romani_assets.tabular.spreadsheets import write_csv

RUNS = "reports/runs"


@dataclass
class RunDirectory:
    """`path` is temporary inside the `with` block, and final after it."""

    path: Path
    timestamp: str


@contextmanager
def create_run_directory(root: Path, label: str = "") -> Iterator[RunDirectory]:
    """Yield a temporary directory, and move it to reports/runs/<time>-<label> if the block succeeds."""
    temporary = root / ARTIFACTS / "drafts" / uuid.uuid4().hex
    temporary.mkdir(parents=True)
    run = RunDirectory(temporary, datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ"))
    try:
        yield run
        (root / RUNS).mkdir(parents=True, exist_ok=True)
        name = f"{run.timestamp}-{label}".removesuffix("-")
        with FileLock(get_lock_path(root, "runs")):
            names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
            run.path = next(path for name in names if not (path := root / RUNS / name).exists())
            shutil.move(temporary, run.path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_dataframe(path: Path, frame: pd.DataFrame) -> None:
    """Write `frame` as CSV in which no cell can run as a spreadsheet formula."""
    cells = np.where(frame.isna(), np.array(None), frame.astype(object))
    write_csv(path, list(frame.columns), cells.tolist())
