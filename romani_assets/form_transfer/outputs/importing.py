"""Reading and validating an outside system's prediction files."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from romani_assets.errors import InputError, Problem, StudyError, format_truncated
from romani_assets.form_transfer.outputs.exporting import compute_export_ids
from romani_assets.form_transfer.outputs.submissions import Submission, compute_submission_fingerprint
from romani_assets.form_transfer.protocol import validate_name
from romani_assets.form_transfer.readers.validation import add_problems
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.systems.registry import BUILT_IN_SYSTEMS, GAP_FILLING_SYSTEMS
from romani_assets.storage.files import compute_fingerprint, hash_file
from romani_assets.storage.layout import DEV, TEST, TRAIN
from romani_assets.tabular.sheets import Layout, clean_text, read_table

SUBMISSION_LAYOUT = Layout(("row_id", "source_form", "prediction"), guarded=True)

_EXPORT_AGAIN = "Run `romani export` again, and predict its rows."
# What remains of a letter after a file is saved in a code page that lacks it, or read in the wrong one.
_ENCODING_DAMAGE = re.compile(r"\?(?=\w)|[ÃÄÅÉÊ][\x80-\xbfŒ-™]")


def read_submission(dataset: AuditedDataset, paths: Sequence[Path], system: str) -> Submission:
    """Read the files `paths` as one submission. Raise InputError unless each held-out row occurs once."""
    try:
        validate_name(system)
    except ValueError as error:
        raise StudyError(f"{error}.") from None
    if system in (*BUILT_IN_SYSTEMS, *GAP_FILLING_SYSTEMS, *dataset.protocol.custom_systems):
        raise StudyError(f"{system} is one of the study's own systems. Choose another --name.")
    hashes = sorted(map(hash_file, paths))
    sha256 = hashes[0] if len(hashes) == 1 else compute_fingerprint(hashes)

    encoding, problems = dataset.protocol.encoding, list[Problem]()
    tables = [read_table(path, str(path), SUBMISSION_LAYOUT, encoding, problems) for path in paths]
    file_names = format_truncated(path.name for path in paths)
    if not problems and not any(table is not None and table["prediction"].any() for table in tables):
        problems.append(Problem(file_names, None, "has no predictions. Fill the prediction column."))
    if not problems:
        submitted = pd.concat(tables, ignore_index=True)
        partition = TEST if submitted["row_id"].str.startswith(f"{TEST}-").any() else DEV
        submitted = _match_rows(dataset, submitted, partition, problems)
        _check_predictions(dataset, submitted, problems)
    if problems:
        raise InputError(problems)
    return Submission(
        system=system,
        file_name=file_names,
        sha256=sha256,
        scored_at=datetime.now(UTC).isoformat(timespec="seconds"),
        partition=partition,
        fingerprint=compute_submission_fingerprint(dataset, partition, sha256),
        predictions=dict(zip(submitted["audited_id"], submitted["prediction"], strict=True)),
    )


def _match_rows(
    dataset: AuditedDataset, submitted: pd.DataFrame, partition: str, problems: list[Problem]
) -> pd.DataFrame:
    """Add each row's `audited_id`. Dev rows may also be named by their row_id in the warehouse."""
    rows, export_ids = dataset.get_rows([partition]), compute_export_ids(dataset, partition)
    audited_ids = dict(zip(export_ids, rows["row_id"], strict=True))
    audited_ids |= {row_id: row_id for row_id in rows["row_id"] if partition == DEV}
    sources = rows.set_index("row_id")["source_form"].map(clean_text).str.strip()
    submitted = submitted.assign(audited_id=submitted["row_id"].map(audited_ids))
    submitted = submitted.assign(expected=submitted["audited_id"].map(sources))
    unknown, known = submitted[submitted["expected"].isna()], submitted[submitted["expected"].notna()]
    outdated = unknown[unknown["row_id"].str.fullmatch(rf"{partition}-\w{{6}}-\w{{12}}")]
    if len(outdated):
        message = f"is from an outdated export: the rows have changed since. {_EXPORT_AGAIN}"
        add_problems(outdated.drop_duplicates("file"), message, problems)
        return known
    add_problems(unknown, f"{{row_id!r}} is not an audited {partition} row. {_EXPORT_AGAIN}", problems)
    repeated = known[known.duplicated("audited_id")]
    add_problems(repeated, "repeats {row_id}. Keep one prediction per row.", problems)
    message = "the source form is now '{expected}', not '{source_form}'. If letters were lost, save as UTF-8."
    add_problems(known[known["expected"] != known["source_form"]], f"{message} {_EXPORT_AGAIN}", problems)
    absent = rows[~rows["row_id"].isin(known["audited_id"])]
    if len(absent):
        samples = format_truncated(absent["source_sample"].unique())
        message = (
            f"lacks {len(absent)} of the {len(rows)} {partition} rows, from {samples}, such as "
            f"{export_ids[absent.index[0]]}. Predict every row, and pass all the exported files together."
        )
        problems.append(Problem(format_truncated(submitted["file"].unique()), None, message))
    return known


def _check_predictions(dataset: AuditedDataset, submitted: pd.DataFrame, problems: list[Problem]) -> None:
    """Report lost letters and space-separated segments, unless the training targets look the same."""
    targets, predictions = dataset.get_rows([TRAIN])["target_form"], submitted["prediction"]
    is_damaged = predictions.str.contains(_ENCODING_DAMAGE) & (
        not targets.str.contains(_ENCODING_DAMAGE).any()
    )
    message = "the prediction '{prediction}' has lost a letter to a code page. Write the file as UTF-8."
    add_problems(submitted[is_damaged | predictions.str.contains("\ufffd")], message, problems)

    def compute_token_length(forms: pd.Series) -> float:
        tokens = " ".join(forms).split()
        return len("".join(tokens)) / max(len(tokens), 1)

    is_spaced, max_length = predictions.str.contains(" "), min(1.6, compute_token_length(targets) / 2)
    if is_spaced.mean() > 0.5 and compute_token_length(predictions) < max_length:
        message = "the predictions, such as '{prediction}', are segmented by spaces."
        add_problems(submitted[is_spaced].head(1), f"{message} Join each word's segments.", problems)
