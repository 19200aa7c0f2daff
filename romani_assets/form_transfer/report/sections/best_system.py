"""The opening of the report: the best system, and those that cannot be distinguished from it."""

from romani_assets.documents.blocks import Paragraph, Section, TableBlock
from romani_assets.documents.formatting import format_decimal, format_p_value
from romani_assets.form_transfer.evaluation.comparisons import CONTROLS
from romani_assets.form_transfer.report import verdict
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.results import PartitionResults


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the verdict, with the paired difference of each system from the best one."""
    if not inputs.results:
        return None
    results = verdict.select_verdict_results(inputs)
    blocks = [Paragraph(text, "Warning.", "caution") for text in verdict.describe_unrelated_pairs(inputs)]
    blocks += [Paragraph(verdict.describe_best_system(r, inputs.protocol), tone="answer") for r in results]
    unit = results[0].edit_unit
    key = (
        f"CER is the edit distance in {unit}, divided by the target’s length: lower is better. Scores are "
        "averaged within each item, then over items. A difference is detectable if p is below 0.05 after "
        "Holm’s correction. A system is called better only if it also beats two controls: copy_source, which "
        "returns the source form, and source_blind, which ignores it. The smallest detectable difference is "
        "the one that these items would reveal with 80% power, before that correction."
    )
    return Section("Best system", [*blocks, _build_ranking(inputs, results[0]), Paragraph(key, tone="aside")])


def _build_ranking(inputs: ReportInputs, result: PartitionResults) -> TableBlock:
    best, rows = result.systems[0], []
    for system, cer, _, _ in result.list_intervals("cer"):
        cells = ["–", "–"]
        if system != best:
            row = result.get_comparison(system, best)
            cells = [format_decimal(row.mean_diff, signed=True), format_p_value(row.p_holm)]
        beats_controls = "control" if system in CONTROLS else "yes" if result.beats_controls(system) else "no"
        rows.append([inputs.names.format_system(system), format_decimal(cer), *cells, beats_controls])
    caption = f"Each system against the one with the lowest CER, in {result.description}."
    header = ["System", "CER", "Gap", "Holm’s p", "Beats controls"]
    return TableBlock(f"ranking_{result.partition}", caption, header, "l", rows)
