"""Each system's overall scores, with intervals."""

from collections.abc import Iterator

from romani_assets.documents.blocks import Block, FigureBlock, Paragraph, Section, TableBlock
from romani_assets.documents.figures import create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_integer, format_interval, format_percent
from romani_assets.form_transfer.report import plots
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import METRIC_NAMES
from romani_assets.form_transfer.report.results import PartitionResults
from romani_assets.form_transfer.systems.registry import LORA_SYSTEMS, filter_neural

SCORE_HEADER = ("System", "CER", "95% interval", "Exact match", "95% interval")


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the leaderboard figure, and a table with its signature for each partition."""
    if not inputs.results:
        return None
    introduction = Paragraph(
        "Every score here comes from an audited split. Intervals are 95%, over items and seeds. Two "
        "intervals can overlap although the systems differ: only the paired differences test that."
    )
    tables = [block for result in inputs.results for block in _build_table(inputs, result)]
    figure = plot_scores(inputs, inputs.results, "Scores with 95% intervals", "leaderboard")
    return Section("Leaderboard", [introduction, figure, *tables])


def _build_table(inputs: ReportInputs, result: PartitionResults) -> Iterator[Block]:
    header = [*SCORE_HEADER, "Row CER", "chrF", "Copied"]
    header += ["Seeds", "Parameters"] * bool(filter_neural(result.systems))
    scores = result.leaderboard.join(result.overall[["row_mean_cer", "chrf", "copy_rate"]], on="system")
    rows = [
        [
            *cells,
            format_decimal(row["row_mean_cer"]),
            format_decimal(row["chrf"], digits=1),
            format_percent(row["copy_rate"]),
            format_integer(row["n_seeds"] if row["system"] in LORA_SYSTEMS else None),
            format_integer(row["parameters"]),
        ][: len(header)]
        for cells, row in zip(format_scores(inputs, result), scores.to_dict("records"), strict=True)
    ]
    caption = f"Item-macro scores in {result.description}, by ascending CER."
    yield TableBlock(f"leaderboard_{result.partition}", caption, header, "l", rows)
    yield Paragraph(f"Signature: {result.signature}", tone="aside")


def format_scores(inputs: ReportInputs, result: PartitionResults) -> list[list[str]]:
    """Return each system's cells under SCORE_HEADER."""
    rows = [[inputs.names.format_system(system)] for system in result.systems]
    for metric in METRIC_NAMES:
        for cells, (_, mean, low, high) in zip(rows, result.list_intervals(metric), strict=True):
            cells += [format_decimal(mean), format_interval(low, high)]
    return rows


def plot_scores(inputs: ReportInputs, results: list[PartitionResults], title: str, name: str) -> FigureBlock:
    """Plot each system's CER and exact match in each of `results`."""
    systems = list(dict.fromkeys(system for result in results for system in result.systems))
    labels = [plots.wrap_label(inputs.names.format_system(system)) for system in systems]
    x_labels = {"cer": "CER\n(lower is better)", "exact_match": "Exact match\n(higher is better)"}
    with create_figure(title, plots.compute_height(labels), inputs.protocol.synthetic) as figure:
        panels = figure.subplots(1, 2, sharey=True, gridspec_kw={"wspace": 0.1})
        for axes, metric in zip(panels, x_labels, strict=True):
            for result, offset in plots.assign_offsets(results):
                intervals = result.list_intervals(metric)
                points = [(systems.index(name), mean, low, high, True) for name, mean, low, high in intervals]
                plots.draw_intervals(axes, result.partition, offset, points)
            plots.label_rows(axes, labels, x_labels[metric])
        plots.add_partition_legend(figure, results)
        caption = "Dots are item-macro means, and lines are 95% intervals."
        return export_figure(figure, name, caption, with_png=True)
