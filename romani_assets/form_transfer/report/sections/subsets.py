"""Scores by direction, overlap with training, slot and form type."""

from collections.abc import Iterator
from itertools import permutations

import pandas as pd

from romani_assets.documents.blocks import Block, CodeBlock, Section, TableBlock, format_truncation
from romani_assets.documents.figures import create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_percent
from romani_assets.form_transfer.report import plots
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.results import PartitionResults

MAX_DIRECTIONS = 20
MAX_SYSTEMS = 10
MAX_SUBSETS = 12

# By table name: the end of its caption, and the column heading of each summary level that it shows.
_TABLES = {
    "seen": (
        "whether training has the stem (the last word’s first four letters) or the edit pattern "
        "(that word’s edits, where no change counts as one)",
        {"stem": "Stem {}", "edit_pattern": "Pattern {}"},
    ),
    "slot": ("slot", {"slot": "{}"}),
    "form_type": ("form type", {"form_type": "{}", "shared_items": "Items in every pair"}),
}


def build_section(inputs: ReportInputs) -> Section | None:
    """Build a heat map of directions and the tables of _TABLES, for each held-out partition."""
    blocks: list[Block] = []
    for result in inputs.held_out_results:
        blocks += _plot_directions(inputs, result)
        blocks += [_build_table(inputs, result, name) for name in _TABLES]
    return Section("Scores by subset", blocks) if blocks else None


def _plot_directions(inputs: ReportInputs, result: PartitionResults) -> Iterator[Block]:
    scores = result.select_level("direction").pivot(index="subset", columns="system", values="item_macro_cer")
    shown = scores[result.systems[:MAX_SYSTEMS]]
    if len(scores) > MAX_DIRECTIONS:
        ranked = shown.loc[scores.mean(axis=1).sort_values().index]
        shown = pd.concat([ranked.head(MAX_DIRECTIONS // 2), ranked.tail(MAX_DIRECTIONS // 2)])
    caption = (
        "CER by direction and system; a stronger color is worse."
        + format_truncation(len(shown), len(scores), "the easiest and hardest")
        + format_truncation(shown.shape[1], scores.shape[1], "of the systems, the best")
    )
    directions = {f"{a} → {b}": (a, b) for ab in inputs.protocol.pairs.values() for a, b in permutations(ab)}
    rows = [plots.wrap_label(inputs.names.format_direction(*directions[key]), 18) for key in shown.index]
    columns = [plots.wrap_label(inputs.names.format_system(system), 24) for system in shown.columns]
    title, height = f"CER by direction in {result.name}", plots.compute_height(rows, 0.25) + 0.5
    with create_figure(title, height, inputs.protocol.synthetic) as figure:
        plots.draw_heatmap(figure.subplots(), shown.set_axis(rows).set_axis(columns, axis=1))
        block = export_figure(figure, f"directions_{result.partition}", caption)
    yield block
    if shown.size < scores.size:
        yield CodeBlock("SELECT * FROM summary WHERE level = 'direction'")


def _build_table(inputs: ReportInputs, result: PartitionResults, name: str) -> TableBlock:
    subject, headings = _TABLES[name]
    subsets = [
        (heading.format(subset), rows.set_index("system"))
        for level, heading in headings.items()
        for subset, rows in result.select_level(level).groupby("subset")
    ]
    columns, row_count = dict(subsets[:MAX_SUBSETS]), result.overall["n_rows"].iloc[0]
    rows = [["Share of rows", *(format_percent(c["n_rows"].iloc[0] / row_count) for c in columns.values())]]
    for system in result.systems:
        scores = (format_decimal(column["item_macro_cer"][system]) for column in columns.values())
        rows.append([inputs.names.format_system(system), *scores])
    caption = f"Item-macro CER in {result.name}, by {subject}.{format_truncation(len(columns), len(subsets))}"
    return TableBlock(f"{name}_{result.partition}", caption, ["", *columns], "l", rows, name != "seen")
