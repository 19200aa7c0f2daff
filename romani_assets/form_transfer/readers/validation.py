"""Validators for input cells. Each appends to a list of problems, so that reading continues."""

import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from romani_assets.errors import Problem
from romani_assets.form_transfer.forms import describe_exceeded_limit


def add_problems(rows: pd.DataFrame, template: str, problems: list[Problem]) -> None:
    """Append one problem per row. `template` is formatted with the row's columns."""
    records = rows.to_dict("records")
    problems += [Problem(row["file"], row["row"], template.format_map(row)) for row in records]


def require_cells(table: pd.DataFrame, columns: Sequence[str], problems: list[Problem]) -> pd.DataFrame:
    """Return the rows in which none of `columns` is empty, and report the others."""
    for column in columns:
        if (is_empty := table[column] == "").any():
            rows = table[is_empty].drop_duplicates(["file", "row"])
            add_problems(rows, f"{column} is empty. Fill it in, or remove the row.", problems)
            table = table[~is_empty]
    return table


def parse_keywords(
    table: pd.DataFrame, column: str, spellings: Mapping[str, str | bool], problems: list[Problem]
) -> pd.DataFrame:
    """Map `column` through `spellings`, ignoring case, spaces and dots. Report and drop the other rows."""
    keys = pd.Series([re.sub(r"[\s.]", "", cell.lower()) for cell in table[column]], table.index, object)
    is_known = keys.isin(list(spellings))
    values = (("no", "yes")[value] if isinstance(value, bool) else value for value in spellings.values())
    allowed = ", ".join(dict.fromkeys(filter(None, values))).replace("{", "{{").replace("}", "}}")
    add_problems(table[~is_known], f"{column} is {{{column}!r}}. Write one of: {allowed}.", problems)
    return table[is_known].assign(**{column: keys[is_known].map(spellings)})


def check_sample_spelling(table: pd.DataFrame, samples: Collection[str], problems: list[Problem]) -> None:
    """Report sample ids that differ from one of `samples` only in case or punctuation."""

    def fold_id(sample: str) -> str:
        return re.sub(r"[\W_]", "", sample.casefold())

    expected = table["sample_id"].map(fold_id).map({fold_id(sample): sample for sample in samples})
    misspelled = table.assign(expected=expected)[expected.notna() & ~table["sample_id"].isin(samples)]
    message = "the sample {sample_id!r} is spelled {expected!r} elsewhere. Use that."
    add_problems(misspelled, message, problems)


def check_form_limits(table: pd.DataFrame, column: str, problems: list[Problem]) -> None:
    """Report the cells of `column` that exceed a limit."""
    messages = list(map(describe_exceeded_limit, table[column], table["verbatim"], strict=True))
    if any(messages):
        add_problems(table.assign(message=messages).query("message != ''"), "{message}", problems)
