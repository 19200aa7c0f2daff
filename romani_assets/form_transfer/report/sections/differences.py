"""The paired differences between systems, overall and by pair."""

import heapq

from romani_assets.documents.blocks import Block, FigureBlock, Paragraph, Section, TableBlock, truncate_table
from romani_assets.documents.figures import MUTED_COLOR, create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_difference, format_integer
from romani_assets.form_transfer.evaluation.comparisons import is_reference_contrast
from romani_assets.form_transfer.report import plots
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.results import CV, Comparison, PartitionResults
from romani_assets.form_transfer.systems.registry import COPY, SOURCE_BLIND, filter_neural

MAX_ROWS = 60


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the figure of differences from copying, and the tables of all comparisons."""
    results = [result for result in inputs.results if _list_main_comparisons(result)]
    if not results:
        return None
    introduction = Paragraph(
        "Both systems are scored on the same rows, and the item is the unit. Intervals come from a paired "
        "bootstrap and p from a permutation test, both with seed noise included. Holm’s correction covers "
        "one partition and metric: every two systems overall, or all comparisons by pair. The intervals are "
        "not corrected, so one can exclude zero although no difference is detectable. The verdict is lower "
        "or higher, instead of better or worse, where the winner does not beat both controls."
    )
    blocks: list[Block] = [introduction, _plot_differences(inputs, results)]
    for result in results:
        tables = [("cer", "CER", _list_main_comparisons(result))]
        tables.append(("cer_all", "CER between every two systems", result.list_comparisons("cer")))
        tables.append(("exact_match", "exact match", result.list_comparisons("exact_match")))
        if len(inputs.protocol.pairs) > 1:
            tables.append(("cer_by_pair", "CER by pair", result.list_comparisons("cer", by_pair=True)))
        blocks += [_build_table(inputs, result, *table) for table in tables]
        blocks.append(Paragraph(f"Signature: {result.comparisons['signature'].iloc[0]}", tone="aside"))
    return Section("Paired differences", blocks)


def _list_main_comparisons(result: PartitionResults) -> list[Comparison]:
    """Return each system against copying, and the shared adapters against the specialized ones."""
    rows = result.list_comparisons("cer")
    return [row for row in rows if is_reference_contrast(*row[:2]) and row.system_b != SOURCE_BLIND]


def _build_table(
    inputs: ReportInputs, result: PartitionResults, name: str, subject: str, comparisons: list[Comparison]
) -> TableBlock:
    by_pair = comparisons[0].pair is not None
    header = ["A", "B", "A − B", "95% interval", "Holm’s p", "Smallest detectable", "Verdict on A"]
    header += ["Parameters (A/B)"] * bool(filter_neural(result.systems))
    shown = set(heapq.nsmallest(MAX_ROWS, comparisons, key=lambda row: row.p_value))
    rows = [
        [str(row.pair)] * by_pair
        + [
            inputs.names.format_system(row.system_a),
            inputs.names.format_system(row.system_b),
            *format_difference(row.mean_diff, row.ci_low, row.ci_high, row.p_holm),
            format_decimal(row.min_detectable) if row.min_detectable else "–",
            result.get_outcome(row) + " (provisional)" * row.is_provisional,
            f"{format_integer(row.parameters_a)} / {format_integer(row.parameters_b)}".replace("– / –", "–"),
        ][: len(header)]
        for row in sorted(filter(shown.__contains__, comparisons), key=lambda row: row.pair or "")
    ]
    caption, align = f"Differences in {subject} in {result.description}.", "l" * by_pair + "llrrrrl"
    table_name = f"differences_{result.partition}_{name}"
    table = TableBlock(table_name, caption, ["Pair"] * by_pair + header, align, rows, collapsed=name != "cer")
    query = f"SELECT * FROM {'cv_' * (result.partition == CV)}comparisons ORDER BY p_holm"
    return truncate_table(table, len(comparisons), query, "by lowest p,")


def _plot_differences(inputs: ReportInputs, results: list[PartitionResults]) -> FigureBlock:
    keys = list(dict.fromkeys(row[:2] for result in results for row in _list_main_comparisons(result)))
    names = [inputs.names.format_system(a) + " − specialized" * (b != COPY) for a, b in keys]
    labels = [plots.wrap_label(name, 28) for name in names]
    title, synthetic = "Paired differences in CER from copying", inputs.protocol.synthetic
    with create_figure(title, plots.compute_height(labels), synthetic) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=MUTED_COLOR, linewidth=1)
        for result, offset in plots.assign_offsets(results):
            rows = _list_main_comparisons(result)
            points = [(keys.index(r[:2]), r.mean_diff, r.ci_low, r.ci_high, bool(r.winner)) for r in rows]
            plots.draw_intervals(axes, result.partition, offset, points)
        plots.label_rows(axes, labels, "Difference in CER")
        plots.add_partition_legend(figure, results)
        caption = (
            "Each system’s item-macro CER minus that of copying, or of the system after the minus sign, "
            "with its 95% interval. A hollow marker means no detectable difference."
        )
        return export_figure(figure, "paired_differences", caption, with_png=True)
