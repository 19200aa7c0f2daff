"""Plot types that several sections share. Each draws into a figure from `documents.figures.create_figure`."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from romani_assets.documents.figures import COLORS, MARKERS
from romani_assets.documents.formatting import format_decimal
from romani_assets.form_transfer.report.results import CV, PartitionResults
from romani_assets.storage.layout import DEV, TEST

# A color and a marker.
type Style = tuple[str, str]

_PARTITION_STYLES = dict(zip((CV, TEST, DEV), zip(COLORS, MARKERS, strict=False), strict=False))


def wrap_label(text: str, width: int = 22) -> str:
    """Wrap `text` into at most four lines of `width` characters."""
    return fill(text, width, max_lines=4, placeholder="…", break_on_hyphens=False)


def compute_height(labels: Sequence[str], min_row_height: float = 0.34) -> float:
    """Return the height in inches of a figure with one row per label."""
    line_count = max(label.count("\n") + 1 for label in labels)
    return 1.5 + len(labels) * max(min_row_height, 0.05 + 0.16 * line_count)


def assign_offsets[T](series: Sequence[T]) -> list[tuple[T, float]]:
    """Pair each of the `series` that share a row with its vertical offset."""
    middle, spacing = (len(series) - 1) / 2, min(0.24, 0.72 / len(series))
    return [(entry, (index - middle) * spacing) for index, entry in enumerate(series)]


def label_rows(axes: Axes, labels: Sequence[str], x_label: str) -> None:
    """Label the rows of a dot or bar plot, from the top down."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=x_label)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")


def assign_styles(labels: Sequence[str]) -> dict[str, Style]:
    """Assign a color and a marker to each label."""
    return dict(zip(labels, zip(cycle(COLORS), cycle(MARKERS)), strict=False))


def add_legend(figure: Figure, styles: Mapping[str, Style], column_count: int = 2) -> None:
    """Add a legend below the axes."""
    handles = [Line2D([], [], linestyle="", color=color, marker=marker) for color, marker in styles.values()]
    labels = [wrap_label(label, 50 // column_count) for label in styles]
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count)


def add_partition_legend(figure: Figure, results: Sequence[PartitionResults]) -> None:
    """Add the legend for `draw_intervals`."""
    styles = {r.description.removeprefix("the "): _PARTITION_STYLES[r.partition] for r in results}
    add_legend(figure, styles, 1)


def draw_intervals(
    axes: Axes, partition: str, offset: float, points: Sequence[tuple[int, float, float, float, bool]]
) -> None:
    """Draw each (row, estimate, low, high, is_filled) at `offset` from its row, in the partition's style."""
    color, marker = _PARTITION_STYLES[partition]
    rows, estimates, lows, highs, filled = zip(*points, strict=True)
    axes.hlines(np.add(rows, offset), lows, highs, color)
    fills = [color if is_filled else "white" for is_filled in filled]
    axes.scatter(estimates, np.add(rows, offset), s=28, c=fills, marker=marker, edgecolors=color, zorder=3)


def draw_heatmap(axes: Axes, table: pd.DataFrame) -> None:
    """Draw `table` with its labels and values. Colors saturate at 1, so that outliers do not dominate."""
    values = table.to_numpy(float)
    clipped = np.minimum(values, 1)
    colormap = LinearSegmentedColormap.from_list("blues", ["#f4f8fc", "#6aaed6"])
    norm = Normalize(np.nanmin(clipped), max(np.nanmax(clipped), np.nanmin(clipped) + 0.1))
    axes.pcolormesh(clipped, cmap=colormap, norm=norm, edgecolors="white", linewidth=1)
    digits, size = (3, 9.5) if len(table.columns) <= 5 else (2, 8)
    for (row, column), value in np.ndenumerate(values):
        text = format_decimal(value, digits=digits)
        axes.text(column + 0.5, row + 0.5, text, size=size, ha="center", va="center", in_layout=False)
    axes.xaxis.tick_top()
    axes.set_yticks(np.arange(len(table)) + 0.5, table.index)
    axes.set_xticks(np.arange(len(table.columns)) + 0.5, table.columns, rotation=90, size=size)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
