"""Applies verified corrections to the input cells."""

import re
from collections import defaultdict

import pandas as pd

from romani_assets.errors import Problem
from romani_assets.form_transfer.tables import CORRECTED_FORMS
from romani_assets.tabular.coerced_ids import explain_coerced_ids


def explain_missing_item(cells: pd.DataFrame, sample: str, item: str) -> str:
    """Return the message for a correction or review whose `sample` and `item` match no row of `cells`."""
    hint = explain_coerced_ids([item], cells["item_id"][cells["sample_id"] == sample]).get(item)
    return f"the exports have no item {item} for {sample}." + (f" {hint}" if hint else "")


def apply_corrections(
    raw_exports: pd.DataFrame, corrections: pd.DataFrame, problems: list[Problem] | None = None
) -> pd.DataFrame:
    """Apply the verified corrections in file order. Skip each stale one, and add it to `problems`."""
    cells = raw_exports["romani_phrase"].tolist()
    applied_ids: dict[int, list[str]] = defaultdict(list)
    keys = raw_exports[["sample_id", "item_id"]].reset_index(drop=True)
    indices_by_key = defaultdict(list)
    for index, sample, item in keys[keys["item_id"].isin(corrections["item_id"])].itertuples():
        indices_by_key[sample, item].append(index)
    for correction in corrections[corrections["verified"]].to_dict("records"):
        sample, item, old, new = (correction[name] for name in ("sample_id", "item_id", "old", "new"))
        indices = indices_by_key[sample, item]
        if not indices:
            error = f"is stale: {explain_missing_item(raw_exports, sample, item)}"
        elif len(matches := _find_matches(old, new, {index: cells[index] for index in indices})) != 1:
            hint = " (a space at either end counts)" if old != old.strip() else ""
            error = f"is stale: '{old}' occurs {len(matches)} times in '{cells[indices[0]]}', not once{hint}."
        else:
            index, start, end = matches[0]
            prefix, suffix = cells[index][:start], cells[index][end:]
            if not _changes_word_boundary(prefix, cells[index][start:end], new, suffix):
                cells[index] = (prefix + new + suffix).strip()
                applied_ids[index].append(correction["correction_id"])
                continue
            error = (
                f"would give '{prefix}{new}{suffix}', through a space at an end of old or new. "
                "If that is intended, add the adjacent letters to both."
            )
        if problems is not None:
            message = f"correction {correction['correction_id']} {error} Update it, or set verified to no."
            problems.append(Problem(correction["file"], correction["row"], message))
    no_ids: list[str] = []  # shared, because a list per cell slows the garbage collector
    return raw_exports.assign(
        original_cell=raw_exports["romani_phrase"],
        cell=pd.Series(cells, raw_exports.index, object),
        correction_ids=pd.Series([applied_ids.get(i, no_ids) for i in range(len(cells))], raw_exports.index),
    )[CORRECTED_FORMS.names]


def _has_intentional_spaces(old: str, new: str) -> bool:
    """Return whether the correction is a deletion, or changes only whitespace."""
    return not old.strip() or new.strip() in ("", old.strip())


def _find_matches(old: str, new: str, cells: dict[int, str]) -> list[tuple[int, int, int]]:
    """Return the overlapping (cell index, start, end) matches. If none, a space matches a form's end."""

    def find_pattern(pattern: str) -> list[tuple[int, int, int]]:
        lookahead = re.compile(f"(?=({pattern}))")
        return [(i, *match.span(1)) for i, cell in cells.items() for match in lookahead.finditer(cell)]

    if (matches := find_pattern(re.escape(old))) or _has_intentional_spaces(old, new):
        return matches
    start = r"(?<![^\\ ])" if old.startswith(" ") else ""
    end = r"(?![^\\ ])" if old.endswith(" ") else ""
    return find_pattern(start + re.escape(old.strip()) + end)


def _changes_word_boundary(prefix: str, old: str, new: str, suffix: str) -> bool:
    """Return whether a leading or trailing space, invisible in a spreadsheet, would split or join words."""
    return not _has_intentional_spaces(old, new) and any(
        adjacent.isalnum()
        and (old[edge] == " ") != (new[edge] == " ")
        and (old.strip()[edge] + new.strip()[edge]).isalnum()
        for adjacent, edge in ((prefix[-1:], 0), (suffix[:1], -1))
    )
