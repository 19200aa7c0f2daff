"""Reads a CLDF Wordlist, with or without metadata. Languages are samples, and parameters are items."""

import csv
import unicodedata
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from romani_assets.errors import InputError, Problem
from romani_assets.form_transfer.forms import CLDF
from romani_assets.form_transfer.readers.base import ReadContext, build_raw_exports
from romani_assets.form_transfer.readers.corruption_checks import check_cell_encoding
from romani_assets.form_transfer.readers.discovery import CLDF_FILE_NAMES, format_path, list_cldf_files
from romani_assets.form_transfer.readers.validation import add_problems
from romani_assets.storage.files import check_size
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import Layout, create_empty_table, parse_table
from romani_assets.tabular.workbooks import check_unpacked_size, is_workbook

if TYPE_CHECKING:
    from pycldf import Dataset

# The columns that are read, under their default names.
_LAYOUTS = {
    "FormTable": Layout(
        ("language_id", "parameter_id", "form"),
        ("id", "segments", "cognateset_id", "cognacy"),
        validated=("segments",),
    ),
    "LanguageTable": Layout(("id",), ("name", "glottocode", "latitude", "longitude")),
    "ParameterTable": Layout(("id",), ("name", "concepticon_gloss")),
    "CognateTable": Layout(("form_id", "cognateset_id")),
}
# The CLDF property of a column, or the name of a Lexibank column, where it differs from the default name.
_PROPERTIES = {
    "language_id": "languageReference",
    "parameter_id": "parameterReference",
    "form_id": "formReference",
    "cognateset_id": "cognatesetReference",
    "cognacy": "Cognacy",
    "concepticon_gloss": "Concepticon_Gloss",
}


def read_cldf_wordlist(root: Path, source: str, context: ReadContext) -> pd.DataFrame:
    """Return the raw_exports rows of the dataset that `source` names, one per form."""
    paths = [path for path in list_cldf_files(root, source) if path.exists()]
    tables = {name: create_empty_table(layout) for name, layout in _LAYOUTS.items()}
    if has_metadata := paths[0].suffix.lower() == ".json":
        tables |= _read_described_tables(root, paths)
    else:
        table_names = {file_name: name for name, file_name in CLDF_FILE_NAMES.items()}
        for path in paths:
            name = table_names.get(path.name, "FormTable")
            file = TableFile(path, format_path(root, path), context.encoding)
            tables[name] = parse_table(file, _LAYOUTS[name], context.problems)
    forms, languages, parameters, cognates = tables.values()

    is_unassigned = (forms["language_id"] == "") | (forms["parameter_id"] == "")
    message = "has no Language_ID or Parameter_ID, so it is skipped."
    context.add_notices(forms[is_unassigned], "skipped_row", message)
    forms = forms[~is_unassigned]
    for column, table in (("language_id", languages), ("parameter_id", parameters)):
        if not table.empty:
            message = f"names an unlisted {column.removesuffix('_id')}, {{{column}!r}}. Add it to its table."
            unlisted = forms[~forms[column].isin(table["id"])].drop_duplicates(column)
            add_problems(unlisted, message, context.problems)
    context.sample_tables.append(languages.rename(columns={"id": "sample_id"}))

    def map_values(keys: pd.Series, ids: pd.Index | pd.Series, values: pd.Series) -> list[str]:
        mapping = dict(zip(ids, values, strict=True))
        return [mapping.get(key, "") for key in keys]

    glosses = parameters["name"].where(parameters["name"] != "", parameters["concepticon_gloss"])
    cognate_sets = cognates.groupby("form_id")["cognateset_id"].agg(" ".join)
    listed_sets = map_values(forms["id"], cognate_sets.index, cognate_sets)
    candidate_sets = zip(listed_sets, forms["cognateset_id"], forms["cognacy"], strict=True)
    cells = forms.assign(
        gold_variety=map_values(forms["language_id"], languages["id"], languages["name"]),
        meaning=map_values(forms["parameter_id"], parameters["id"], glosses),
        cognate_set=[next(filter(None, candidates), "") for candidates in candidate_sets],
    ).rename(columns={"language_id": "sample_id", "parameter_id": "item_id", "form": "romani_phrase"})
    cells = build_raw_exports(cells, CLDF, True, context)
    if not has_metadata:
        check_cell_encoding(cells, not is_workbook(paths[0]), context.encoding, context.problems)
    return cells


def _read_described_tables(root: Path, paths: list[Path]) -> dict[str, pd.DataFrame]:
    """Read the tables of the dataset whose metadata file is `paths[0]`."""
    from pycldf import Dataset

    try:
        for path in paths:
            check_size(path, format_path(root, path))
            if path.suffix == ".zip":
                check_unpacked_size(path, format_path(root, path))
        with warnings.catch_warnings(action="ignore"):
            dataset = Dataset.from_metadata(paths[0])
            names = [name for name in _LAYOUTS if name == "FormTable" or name in dataset]
            return {name: _read_described_table(root, dataset, name) for name in names}
    except (ValueError, LookupError, TypeError, OSError, csv.Error, zipfile.BadZipFile) as error:
        message = (
            f"is not a readable CLDF Wordlist ({error}). Its tables must keep the separator, header and "
            "encoding that it declares. Check it with `cldf validate`."
        )
        raise InputError([Problem(format_path(root, paths[0]), None, message)]) from None


def _read_described_table(root: Path, dataset: Dataset, table_name: str) -> pd.DataFrame:
    from csvw.dsv_dialects import Dialect

    table, layout = dataset[table_name], _LAYOUTS[table_name]
    headers = {name: dataset[table_name, _PROPERTIES.get(name, name)].name for name in layout.required}
    for column in table.tableSchema.columns:
        # Other columns are read as text: an invalid value in one, such as TRUE for true, is irrelevant here.
        if column.name not in headers.values():
            column.datatype, column.required = None, False
    for name in layout.optional:
        if column := dataset.get((table_name, _PROPERTIES.get(name, name))):
            headers[name] = column.name
    table.dialect = table.dialect or dataset.tablegroup.dialect or Dialect()
    table.dialect.skipBlankRows = True
    records = [
        (number, *(row.get(header) for header in headers.values()))
        for _, number, row in table.iterdicts(with_metadata=True)
    ]
    frame = pd.DataFrame(records, columns=["row", *headers], dtype=object)
    if "parameter_id" in headers:  # a form may have several parameters
        frame = frame.explode("parameter_id", ignore_index=True)
    for name in (*layout.required, *layout.optional):
        frame[name] = frame[name].map(_format_value) if name in headers else ""
    location = format_path(root, Path(dataset.directory) / str(table.url))
    return frame.assign(file=location).astype({"row": "int64"})


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return " ".join(filter(None, map(_format_value, value)))
    return "" if value is None or value != value else unicodedata.normalize("NFC", str(value)).strip()
