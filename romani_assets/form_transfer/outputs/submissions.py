"""Outside systems' predictions, stored with the study's inputs under data/predictions/."""

import re
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from romani_assets.errors import InputError, Problem
from romani_assets.form_transfer.outputs.tables import OUTSIDE_PREDICTIONS, OUTSIDE_SYSTEMS
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.storage.atomic import write_json
from romani_assets.storage.files import compute_fingerprint, read_text
from romani_assets.storage.layout import FORMAT_VERSION, check_format

SUBMISSIONS = "data/predictions"


class Submission(BaseModel):
    """One outside system's predictions for a partition, by row id."""

    format: int = FORMAT_VERSION
    system: str
    file_name: str
    sha256: str
    scored_at: str
    partition: str
    # See compute_submission_fingerprint.
    fingerprint: str
    predictions: dict[str, str]

    @property
    def blank_count(self) -> int:
        return sum(not prediction.strip() for prediction in self.predictions.values())

    def get_path(self, root: Path) -> Path:
        """Return the submission's file in the study at `root`."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", self.system).strip("-")[:40]
        return root / SUBMISSIONS / f"{self.partition}_{slug}_{compute_fingerprint(self.system)[:8]}.json"

    def save(self, root: Path) -> None:
        """Store the submission, replacing an earlier one of the same system and partition."""
        write_json(self.get_path(root), self.model_dump())


def compute_submission_fingerprint(dataset: AuditedDataset, partition: str, sha256: str) -> str:
    """Return the hash that ties the file with hash `sha256` to its training and held-out rows."""
    return compute_fingerprint(dataset.hash_rows(SHARED_SCOPE, partition), sha256)


def list_submission_files(root: Path) -> list[Path]:
    """Return the stored submissions of the study at `root`."""
    return sorted((root / SUBMISSIONS).glob("[!.]*.json"))


def _read_submission(path: Path) -> Submission:
    display_path = f"{SUBMISSIONS}/{path.name}"
    try:
        submission = Submission.model_validate_json(read_text(path, display_path))
    except ValidationError:
        message = "was not written by `romani score`, or is damaged. Restore it, or move it out of data/."
        raise InputError([Problem(display_path, None, message)]) from None
    check_format(path, submission.format)
    return submission


def read_submissions(dataset: AuditedDataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the OUTSIDE_SYSTEMS and OUTSIDE_PREDICTIONS tables."""
    systems, predictions = [], []
    for submission in map(_read_submission, list_submission_files(dataset.study.root)):
        if submission.system in dataset.protocol.custom_systems:
            continue
        expected = compute_submission_fingerprint(dataset, submission.partition, submission.sha256)
        is_current = submission.fingerprint == expected
        systems.append(dict(submission) | {"is_current": is_current, "n_blank": submission.blank_count})
        if is_current:
            nulls = dict.fromkeys(OUTSIDE_PREDICTIONS.names) | {"system": submission.system}
            predictions += [nulls | {"row_id": r, "prediction": p} for r, p in submission.predictions.items()]
    return (
        pd.DataFrame(systems, columns=OUTSIDE_SYSTEMS.names),
        pd.DataFrame(predictions, columns=OUTSIDE_PREDICTIONS.names),
    )
