"""The gap-filling systems by name, and their predictions as DataFrames.

Forms are a long DataFrame with the columns sample_id, item_id, slot and form. Several forms of one cell are
synonyms. Cells are a DataFrame with the first three of those columns.
"""

from typing import Protocol

import pandas as pd

from romani_assets.form_transfer.fill.baselines import MajorityVote, NearestVarietyCopy
from romani_assets.form_transfer.fill.form_table import CELL_KEY, ROW_KEY, Splitter
from romani_assets.form_transfer.fill.multi_source import MultiSource
from romani_assets.form_transfer.systems.base import Ranking


class FillSystem(Protocol):
    def __init__(self, split: Splitter = tuple, separator: str = "") -> None:
        """`split` gives the segments of a form, and `separator` joins the segments of a prediction."""

    def fit(self, forms: pd.DataFrame) -> None: ...

    def nbest(self, sources: pd.DataFrame, cells: pd.DataFrame, n: int) -> list[Ranking]:
        """Rank forms for each of `cells` from the other samples' `sources` of its item and slot alone."""


FILL_SYSTEMS: dict[str, type[FillSystem]] = {
    "majority_vote": MajorityVote,
    "nearest_variety_copy": NearestVarietyCopy,
    "multi_source": MultiSource,
}


def predict_cells(system: FillSystem, sources: pd.DataFrame, cells: pd.DataFrame, n: int = 3) -> pd.DataFrame:
    """Return `cells` with prediction, confidence and alternatives. A cell with no source is omitted."""
    rankings = system.nbest(sources, cells, n)
    ranked = [ranking for ranking in rankings if ranking]
    return cells.loc[list(map(bool, rankings))].assign(
        prediction=[ranking[0][0] for ranking in ranked],
        confidence=[ranking[0][1] for ranking in ranked],
        alternatives=pd.Series([[form for form, _ in each[1:]] for each in ranked], dtype=object).to_numpy(),
    )


def list_gaps(forms: pd.DataFrame) -> pd.DataFrame:
    """Return the cells that have no form although another sample has one for the item and slot."""
    grid = forms[ROW_KEY].drop_duplicates().merge(forms[["sample_id"]].drop_duplicates(), how="cross")
    is_attested = pd.MultiIndex.from_frame(grid).isin(pd.MultiIndex.from_frame(forms[CELL_KEY]))
    return grid[~is_attested].sort_values(CELL_KEY, ignore_index=True)
