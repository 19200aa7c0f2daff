"""The leaderboard of gap filling."""

from collections.abc import Iterator

from romani_assets.documents.blocks import Block, Paragraph, Section, TableBlock
from romani_assets.documents.formatting import format_difference, pluralize
from romani_assets.form_transfer.gaps.names import CV, MAX_CROSS_VALIDATED_FORMS, MULTI_SOURCE
from romani_assets.form_transfer.gaps.tables import FILL_EXCLUDED_ITEMS
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import METRIC_NAMES
from romani_assets.form_transfer.report.results import PartitionResults
from romani_assets.form_transfer.report.sections.leaderboard import SCORE_HEADER, format_scores, plot_scores
from romani_assets.form_transfer.report.verdict import describe_gap_filling
from romani_assets.form_transfer.tables import SAMPLES

TITLE = "Gap filling"


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the verdict, the scores of each partition and the paired differences from multi_source."""
    if not (results := inputs.fill_results):
        return None
    unit, sample_count = results[0].edit_unit, results[0].leaderboard["n_samples"].iloc[0]
    method = (
        "Each attested form of a held-out item is hidden in turn, and predicted from the other samples’ "
        f"forms of its item and slot. CER counts {unit}. These systems see every other sample, so their "
        "scores are not comparable with those of a pair. The audit excludes "
        f"{pluralize(len(inputs[FILL_EXCLUDED_ITEMS]), 'item')} for duplicating a held-out item."
    )
    if sample_count < len(inputs[SAMPLES]):
        method += (
            f" The cells of {sample_count:,} of the {len(inputs[SAMPLES]):,} samples are scored: "
            "a large study scores a seeded subset. All samples are sources."
        )
    if CV not in {result.partition for result in results}:
        method += f" Cross-validation is skipped beyond {MAX_CROSS_VALIDATED_FORMS:,} forms."
    blocks: list[Block] = [
        Paragraph(describe_gap_filling(results[0]), tone="answer"),
        Paragraph(method),
        plot_scores(inputs, results, "Gap filling, with 95% intervals", "fill_leaderboard"),
    ]
    for result in results:
        blocks += _build_tables(inputs, result, collapsed=result is not results[0])
    return Section(TITLE, [*blocks, Paragraph(f"Signature: {results[0].signature}", tone="aside")])


def _build_tables(inputs: ReportInputs, result: PartitionResults, collapsed: bool) -> Iterator[TableBlock]:
    cells, rows = pluralize(result.leaderboard["n_rows"].iloc[0], "cell"), format_scores(inputs, result)
    caption = f"Item-macro scores of gap filling in {result.description}, {cells}."
    yield TableBlock(f"fill_leaderboard_{result.partition}", caption, SCORE_HEADER, "l", rows, collapsed)
    format_system = inputs.names.format_system
    rows = [
        [format_system(r.system_b), name, *format_difference(r.mean_diff, r.ci_low, r.ci_high, r.p_holm)]
        for metric, name in METRIC_NAMES.items()
        for r in result.list_comparisons_of(MULTI_SOURCE, metric)
    ]
    caption = f"{format_system(MULTI_SOURCE)} minus each baseline, paired by item, in {result.name}."
    header = ["Baseline", "Metric", "Difference", "95% interval", "Holm’s p"]
    yield TableBlock(f"fill_differences_{result.partition}", caption, header, "ll", rows, collapsed)
