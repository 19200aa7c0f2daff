"""Splits corrected cells into numbered forms."""

import numpy as np
import pandas as pd

from romani_assets.form_transfer.forms import EXPORT, split_forms


def split_cells(corrected_forms: pd.DataFrame) -> pd.DataFrame:
    """Return one row per form, with the columns of its cell. An empty cell gives a row with no text.

    The added columns are `form_raw`, `form_index`, `cell_index`, `is_paradigm` and `allows_synonyms`.
    """
    texts: list[str] = []
    form_counts, paradigm_flags = [], []
    columns = (corrected_forms[name].tolist() for name in ("cell", "layout", "verbatim"))
    for cell_forms, is_paradigm in map(split_forms, *columns, strict=True):
        texts += cell_forms or [""]
        form_counts.append(len(cell_forms) or 1)
        paradigm_flags.append(is_paradigm)
    counts = np.array(form_counts, dtype=np.int64)
    cell_index = np.repeat(np.arange(len(counts)), counts)
    forms = corrected_forms.take(cell_index).reset_index(drop=True)
    forms["form_raw"] = pd.Series(texts, dtype=object)
    forms["cell_index"] = cell_index
    forms["form_index"] = np.arange(len(forms)) - (np.cumsum(counts) - counts)[cell_index] + 1
    forms["is_paradigm"] = np.array(paradigm_flags, dtype=bool)[cell_index]
    forms["allows_synonyms"] = (forms["layout"] != EXPORT) & ~forms["is_paradigm"]
    # The first forms of an item's cells are numbered before the others, so that adding a synonym to one cell
    # does not renumber the following cells.
    synonyms = forms.loc[forms["allows_synonyms"], ["sample_id", "item_id", "form_index"]]
    numbers = synonyms.sort_values("form_index", kind="stable").groupby(["sample_id", "item_id"]).cumcount()
    forms.loc[numbers.index, "form_index"] = numbers + 1
    return forms
