"""Builds the samples table from the input cells, the readers' language metadata and samples.csv."""

import json
from difflib import get_close_matches
from itertools import product

import pandas as pd

from romani_assets.errors import Problem
from romani_assets.form_transfer.readers.base import Notice, ReadContext
from romani_assets.form_transfer.readers.validation import add_problems, check_sample_spelling, require_cells
from romani_assets.form_transfer.tables import SAMPLES
from romani_assets.tabular.sheets import Layout

SAMPLES_LAYOUT = Layout(("sample_id",), ("variety",), may_end_early=True, keeps_other_columns=True)

_HEADERS = {
    "name": ("name", "language_name"),
    "glottocode": ("glottocode",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
}
_MAX_DEGREES = {"latitude": 90, "longitude": 180}


def has_verbatim_forms(samples: pd.DataFrame) -> bool:
    """Return whether case and punctuation are significant in the forms, so that scoring keeps them."""
    return bool(samples["verbatim"].any())


def build_samples(raw_exports: pd.DataFrame, metadata: pd.DataFrame, context: ReadContext) -> pd.DataFrame:
    """Return the samples table. `metadata`, the content of samples.csv, overrides the other inputs."""
    verbatim = raw_exports.groupby("sample_id")["verbatim"].any()
    metadata = _validate_metadata(metadata, set(verbatim.index), context.problems)
    records = {row.pop("sample_id"): row for row in metadata.drop(columns=["file", "row"]).to_dict("records")}
    named = raw_exports[raw_exports["gold_variety_broad"] != ""]
    broad_varieties = named.groupby("sample_id")["gold_variety_broad"].agg(lambda names: names.mode()[0])
    attributes: dict[tuple[str, str], str | float | None] = {}
    for table, (column, headers) in product([*context.sample_tables, metadata], _HEADERS.items()):
        for header in table.columns.intersection(list(headers)):
            rows = table.loc[table[header] != "", ["sample_id", header, "file", "row"]]
            for sample, text, file, row in rows.to_numpy():
                value = _parse_degrees(text, _MAX_DEGREES[column]) if column in _MAX_DEGREES else text
                if value is None:
                    message = f"{header} is {text!r}, so it is ignored. Write decimal degrees, such as 46.77."
                    context.notices.append(Notice(file, row, "invalid_coordinate", message))
                attributes[sample, column] = value
    samples = []
    for sample, is_verbatim in verbatim.items():
        record = records.get(sample, {})
        variety = record.pop("variety", "") or broad_varieties.get(sample, sample)
        details = json.dumps(record, ensure_ascii=False, sort_keys=True)
        values = (attributes.get((str(sample), column)) for column in _HEADERS)
        samples.append((sample, variety, details, *values, is_verbatim))
    return SAMPLES.from_rows(samples).astype(dict.fromkeys(_MAX_DEGREES, "float64"))


def _validate_metadata(metadata: pd.DataFrame, samples: set[str], problems: list[Problem]) -> pd.DataFrame:
    metadata = require_cells(metadata, ("sample_id",), problems)
    check_sample_spelling(metadata, samples, problems)
    misspelled = get_close_matches("variety", metadata.columns.drop("variety").tolist(), cutoff=0.85)
    if misspelled and not metadata.empty and not metadata["variety"].any():
        message = f"has a column {misspelled[0]!r}, which would go unused. Rename it to 'variety'."
        problems.append(Problem(metadata["file"].iloc[0], None, message))
    distinct = metadata.drop_duplicates(["sample_id", "variety"])
    conflicts = distinct[distinct.duplicated("sample_id")]
    add_problems(conflicts, "gives {sample_id} a second variety. Keep one.", problems)
    return metadata


def _parse_degrees(text: str, limit: int) -> float | None:
    """Parse decimal degrees with a decimal point or comma. Return None if invalid or beyond ±`limit`."""
    try:
        degrees = float(text.replace(",", ".").replace("\u2212", "-").removeprefix("'").removesuffix("°"))
    except ValueError:
        return None
    return degrees if abs(degrees) <= limit else None
