"""The distances between samples, as a tree, a heat map and a geographic map."""

from collections import Counter
from dataclasses import dataclass
from textwrap import shorten

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from romani_assets.documents.blocks import Block, FigureBlock, Paragraph, Section
from romani_assets.documents.figures import COLORS, MARKERS, MUTED_COLOR, create_figure, export_figure
from romani_assets.documents.formatting import format_list
from romani_assets.documents.maps import draw_base_map
from romani_assets.form_transfer.distances.clustering import RESAMPLE_COUNT, build_linkage
from romani_assets.form_transfer.distances.tables import SAMPLE_CLUSTERS, SAMPLE_DISTANCES
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.plots import Style
from romani_assets.form_transfer.tables import SAMPLES
from romani_assets.stats.resampling import Floats

# In points. Smaller text is below 9 pixels on a phone.
_FONT_SIZE = 8
_MIN_SUPPORT = 0.5
_GROUP_STYLES = list(zip(COLORS[:6], MARKERS, strict=False))
_UNGROUPED_STYLE = (MUTED_COLOR, ".")
# With more samples, the heat map and the map omit most labels.
_MAX_LABELED_SAMPLES = 45


@dataclass(frozen=True)
class _Tree:
    """The leaves in order, each with its numbered label and the style of its group, and SciPy's linkage."""

    samples: list[str]
    labels: list[str]
    styles: list[Style]
    merges: Floats


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the figures. They show no form, and need at least three samples."""
    clusters = inputs[SAMPLE_CLUSTERS]
    if len(clusters) < 2:
        return None
    samples, merges = build_linkage(clusters)
    names = [inputs.names.format_sample(sample) for sample in samples]
    names = [shorten(name, 34, placeholder="…") if " " in name else name[:34] for name in names]
    labels = [f"{name} · {number}" for number, name in enumerate(names, 1)]
    tree = _Tree(samples, labels, _assign_styles(merges), merges)
    text = (
        "The distance of two samples is their forms’ edit distance divided by the longer form’s length, "
        "averaged over the train and dev items that both have. The tree groups samples by overall similarity "
        "(UPGMA). Contact and spelling conventions affect it as descent does, so it is not a phylogeny."
    )
    if omitted := sorted(set(inputs[SAMPLES]["sample_id"]) - set(samples)):
        omitted_names = format_list(map(inputs.names.format_sample, omitted))
        text += f" Omitted, because they share no item with some other sample: {omitted_names}."
    blocks: list[Block] = [Paragraph(text), _plot_tree(inputs, tree), _plot_heatmap(inputs, tree)]
    coordinates = inputs[SAMPLES].set_index("sample_id").reindex(samples)[["longitude", "latitude"]]
    if coordinates.notna().all(axis=1).any():
        blocks.append(_plot_map(inputs, tree, coordinates.to_numpy(float)))
    return Section("Distances between samples", blocks)


def _assign_styles(merges: Floats) -> list[Style]:
    """Cut the tree until no group has over a third of the leaves, and give the largest groups a style."""
    size = len(merges) + 1
    for group_count in range(2, size + 1):
        groups = scipy.cluster.hierarchy.fcluster(merges, group_count, "maxclust").tolist()
        if max((sizes := Counter(groups)).values()) <= max(2, size / 3):
            break
    largest = (group for group, count in sizes.most_common() if count > 1)
    styles = dict(zip(largest, _GROUP_STYLES, strict=False))
    return [styles.get(group, _UNGROUPED_STYLE) for group in groups]


def _plot_tree(inputs: ReportInputs, tree: _Tree) -> FigureBlock:
    size = len(tree.samples)
    with create_figure("Average-linkage tree", 1.2 + 0.165 * size, inputs.protocol.synthetic) as figure:
        axes = figure.subplots()
        nodes, lines = [(0.0, float(row)) for row in range(size)], []
        for (left, right, x, _), support in zip(tree.merges, inputs[SAMPLE_CLUSTERS]["support"], strict=True):
            upper, lower = nodes[int(left)], nodes[int(right)]
            lines.append([upper, (x, upper[1]), (x, lower[1]), lower])
            nodes.append((x, (upper[1] + lower[1]) / 2))
            if support >= _MIN_SUPPORT and len(lines) < size - 1:
                label = axes.annotate(f"{100 * support:.0f}", nodes[-1], (1.5, 1), textcoords="offset points")
                label.set(size=_FONT_SIZE, in_layout=False)
        axes.add_collection(LineCollection(lines, colors=MUTED_COLOR, linewidths=0.8))
        for row, (color, marker) in enumerate(tree.styles):
            axes.plot(0, row, color=color, marker=marker, clip_on=False, in_layout=False)
        axes.set_yticks(range(size), tree.labels, size=_FONT_SIZE)
        axes.set(xlim=(0, 1.06 * tree.merges[-1, 2] or 1), ylim=(size - 0.3, -0.8), xlabel="Distance")
        axes.tick_params(axis="y", length=0, pad=6)
        axes.spines["left"].set_visible(False)
        caption = (
            f"A number at a node is its support: the share of {RESAMPLE_COUNT} bootstrap resamples of "
            f"the items that give the same group. Support below {_MIN_SUPPORT:.0%} is not shown. "
            "Symbols mark the largest groups."
        )
        return export_figure(figure, "sample_tree", caption, with_png=True)


def _plot_heatmap(inputs: ReportInputs, tree: _Tree) -> FigureBlock:
    size = len(tree.samples)
    matrix = inputs[SAMPLE_DISTANCES].pivot(index="sample_a", columns="sample_b", values="distance")
    is_labeled = size <= _MAX_LABELED_SAMPLES
    height = max(3, 1.5 + 0.125 * size) if is_labeled else 5
    with create_figure("Distances between samples", height, inputs.protocol.synthetic) as figure:
        axes = figure.subplots()
        values = matrix.loc[tree.samples, tree.samples].to_numpy(float)
        image = axes.imshow(values, cmap="YlGnBu_r", interpolation="none", aspect="auto")
        step = 1 if size <= 12 else 5 if is_labeled else 10
        ticks = np.arange(step - 1, size, step)
        numbers = [str(tick + 1) for tick in ticks]
        axes.set_xticks(ticks, numbers, size=_FONT_SIZE)
        axes.set_yticks(*((range(size), tree.labels) if is_labeled else (ticks, numbers)), size=_FONT_SIZE)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        figure.colorbar(image, location="bottom", label="Distance", aspect=30, pad=0.02)
        caption = "Rows and columns are ordered and numbered as in the tree. Darker cells are more similar."
        return export_figure(figure, "sample_distances", caption)


def _plot_map(inputs: ReportInputs, tree: _Tree, points: Floats) -> FigureBlock:
    has_location = ~np.isnan(points).any(axis=1)
    with create_figure("Locations of the samples", 4.4, inputs.protocol.synthetic) as figure:
        axes = figure.subplots()
        draw_base_map(axes, points[has_location])
        for (x, y), (color, marker) in zip(points, tree.styles, strict=True):
            axes.plot(x, y, color=color, marker=marker, mec="white", mew=0.4, markersize=6)
        if len(points) <= _MAX_LABELED_SAMPLES:
            _label_points(axes, points)
        caption = "Samples are marked as in the tree. Outlines: Natural Earth."
        if missing_count := (~has_location).sum():
            caption += f" Samples without coordinates: {missing_count:,}."
        return export_figure(figure, "sample_map", caption)


def _label_points(axes: Axes, points: Floats) -> None:
    """Number each point at the nearest position that is clear of all points and earlier labels."""
    aspect = np.array([1, float(axes.get_aspect())])
    # The size of a label in degrees of longitude and latitude.
    unit = 0.045 * max(np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * aspect) / aspect
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    offsets = np.concatenate([radius * circle for radius in (1, 1.7, 2.5, 3.5)])
    is_located = ~np.isnan(points).any(axis=1)
    occupied = list(points[is_located] / unit)
    for index in np.flatnonzero(is_located):
        candidates = points[index] / unit + offsets
        clearances = np.linalg.norm(candidates[:, None] - np.array(occupied), axis=2).min(axis=1)
        best = np.minimum(clearances, 0.95).argmax()
        occupied.append(candidates[best])
        x, y = candidates[best] * unit
        if best >= len(angles):
            axes.plot([points[index, 0], x], [points[index, 1], y], color=MUTED_COLOR, lw=0.3, zorder=1)
        axes.text(x, y, str(index + 1), size=_FONT_SIZE, ha="center", va="center", in_layout=False)
