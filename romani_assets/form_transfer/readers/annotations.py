"""Parses the tables that annotate the input cells: corrections, reviews and pronouns."""

import pandas as pd

from romani_assets.errors import Problem
from romani_assets.form_transfer.forms import SLOT_SPELLINGS, normalize_form
from romani_assets.form_transfer.preparation.canonical import ALL_SAMPLES
from romani_assets.form_transfer.preparation.reviews import ACCEPT, DECISIONS, EXCLUDE, mark_applying_reviews
from romani_assets.form_transfer.readers.corruption_checks import check_edit_encoding
from romani_assets.form_transfer.readers.validation import (
    add_problems,
    check_form_limits,
    parse_keywords,
    require_cells,
)
from romani_assets.form_transfer.tables import CORRECTIONS
from romani_assets.tabular.sheets import Layout

CORRECTIONS_LAYOUT = Layout(
    ("correction_id", "sample_id", "item_id", "old", "new", "verified"),
    ("error_type", "reason", "confidence", "verified_note"),
    untrimmed=("old", "new"),
    guarded=True,
    may_end_early=True,
)
REVIEWS_LAYOUT = Layout(
    ("review_id", "sample_id", "item_id", "source_cell", "form_index", "form", "slot", "decision"),
    ("note",),
    guarded=True,
    may_end_early=True,
)
PRONOUNS_LAYOUT = Layout(("sample_id", "pronoun", "slot"))

# A spreadsheet saves booleans in the language of its interface.
_TRUE = "yes y true x 1 ✓ ✔ ja da oui sí si wahr sant vrai verdadero vero pravda igaz adevărat prawda"
_FALSE = (
    "no n false 0 - ? pending unverified nein nej ne nu non "
    "falsch falskt faux falso nepravda hamis fals fałsz"
)
_BOOLEAN_SPELLINGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys([*_FALSE.split(), ""], False)
_DECISION_SPELLINGS = dict(zip(DECISIONS, DECISIONS, strict=True), accepted=ACCEPT, excluded=EXCLUDE)


def parse_corrections(table: pd.DataFrame, problems: list[Problem]) -> pd.DataFrame:
    """Return the corrections table. Only verified corrections must be complete."""
    table = parse_keywords(table, "verified", _BOOLEAN_SPELLINGS, problems).astype({"verified": bool})
    verified = table[table["verified"]]
    complete = require_cells(verified, ("correction_id", "sample_id", "item_id", "old"), problems)
    check_edit_encoding(complete, "old", "new", problems)
    return table[~table["verified"] | table.index.isin(complete.index)][CORRECTIONS.names]


def parse_reviews(table: pd.DataFrame, raw_exports: pd.DataFrame, problems: list[Problem]) -> pd.DataFrame:
    """Return the reviews table. A review may name any slot that `raw_exports` gives."""
    slots = {slot.lower().replace(".", ""): slot for slot in ["", *raw_exports["slot"].unique()]}
    table = require_cells(table, ("review_id", "sample_id", "item_id"), problems)
    table = parse_keywords(table, "decision", _DECISION_SPELLINGS, problems)
    table = parse_keywords(table, "slot", SLOT_SPELLINGS | slots, problems)
    index = table["form_index"].str.extract(r"^0*([1-9][0-9]{0,5})(?:[.,]0+)?$", expand=False)
    message = "form_index is {form_index!r}. Write the form's position in its cell, from 1."
    add_problems(table[index.isna()], message, problems)
    return mark_applying_reviews(table[index.notna()].assign(form_index=index.dropna().astype("int64")))


def check_reviewed_forms(reviews: pd.DataFrame, raw_exports: pd.DataFrame, problems: list[Problem]) -> None:
    """Report the applying reviews whose `form` is corrupted, past a limit, or several forms."""
    verbatim_samples = raw_exports["sample_id"][raw_exports["verbatim"]].unique()
    reviews = reviews.assign(verbatim=reviews["sample_id"].isin(verbatim_samples))[reviews["applies"]]
    check_form_limits(reviews, "form", problems)
    check_edit_encoding(reviews, "source_cell", "form", problems)
    message = "form holds a backslash, but a review is of one form. Split a cell with a correction."
    has_backslash = reviews["form"].str.contains("\\", regex=False)
    add_problems(reviews[has_backslash & ~reviews["verbatim"]], message, problems)


def parse_pronouns(table: pd.DataFrame, problems: list[Problem]) -> pd.DataFrame:
    """Return the distinct, normalized pronouns with their slots and locations."""
    table = parse_keywords(require_cells(table, ("pronoun",), problems), "slot", SLOT_SPELLINGS, problems)
    table = table.assign(
        pronoun=table["pronoun"].map(normalize_form), sample_id=table["sample_id"].replace("", ALL_SAMPLES)
    ).drop_duplicates(["sample_id", "pronoun", "slot"])
    message = "{pronoun!r} already has another slot in {sample_id}. Keep one, and review the other forms."
    add_problems(table[table.duplicated(["sample_id", "pronoun"])], message, problems)
    return table
