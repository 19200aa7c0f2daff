"""Reads LingPy and EDICTOR wordlists, which have one row per form."""

from dataclasses import replace

import pandas as pd

from romani_assets.form_transfer.forms import LINGPY
from romani_assets.form_transfer.readers.base import ReadContext, build_raw_exports
from romani_assets.tabular.grids import TableFile
from romani_assets.tabular.sheets import Layout, parse_table

_LAYOUT = Layout(
    ("doculect", "concept", "ipa"),
    ("tokens", "cogid", "glottocode", "latitude", "longitude"),
    validated=("tokens",),
    may_end_early=True,
    aliases={
        "doculect": ("language_id", "language", "taxon", "taxa", "variety", "dialect", "sample"),
        "concept": ("parameter_id", "concepts", "item_id", "item", "gloss", "meaning"),
        "ipa": ("form", "transcription", "counterpart", "word", "value"),
        "tokens": ("segments", "ipatokens"),
        "cogid": ("cogids", "cognacy", "cognateset_id"),
    },
    comment_prefix="#",
)
_COLUMNS = {
    "doculect": "sample_id",
    "concept": "item_id",
    "ipa": "romani_phrase",
    "tokens": "segments",
    "cogid": "cognate_set",
}


def _read_column_names(file: TableFile) -> set[str]:
    return set(_LAYOUT.resolve_header(file.find_header(_LAYOUT.score_header)))


def is_lingpy_wordlist(file: TableFile, context: ReadContext) -> bool:
    """Return whether the header has a doculect column, and a concept or form column."""
    names = _read_column_names(file)
    return "doculect" in names and not names.isdisjoint({"concept", "ipa", "tokens"})


def read_lingpy_wordlist(file: TableFile, context: ReadContext) -> pd.DataFrame:
    """Return the raw_exports rows of `file`, which needs a form column, a TOKENS column or both."""
    layout, names = _LAYOUT, _read_column_names(file)
    if "tokens" in names and "ipa" not in names:
        optional = ("ipa", *layout.optional[1:])
        layout = replace(layout, required=("doculect", "concept", "tokens"), optional=optional)
    cells = parse_table(file, layout, context.problems).rename(columns=_COLUMNS)
    context.sample_tables.append(cells.drop_duplicates("sample_id"))
    # LingPy writes 0 for a form without a cognate judgement.
    cells = cells.assign(meaning=cells["item_id"], cognate_set=cells["cognate_set"].replace("0", ""))
    return build_raw_exports(cells, LINGPY, True, context)
