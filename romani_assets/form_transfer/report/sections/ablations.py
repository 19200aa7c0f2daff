"""The ablations, each as a paired difference from the main dev result."""

from romani_assets.documents.blocks import Paragraph, Section, TableBlock
from romani_assets.documents.formatting import format_decimal, format_difference, format_integer, format_list
from romani_assets.form_transfer.experiments.tables import ABLATION_RESULTS
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.stats.paired import ALPHA

_LABELS = {
    "no_corrections": "Without corrections and reviews",
    "positional_alignment": "Aligned by position",
    "with_check_rows": "With CHECK rows",
    "stem_disjoint": "Stem-disjoint",
    "pattern_disjoint": "Edit-pattern-disjoint",
    "prompt_no_slot": "Prompt without the slot",
    "prompt_no_samples": "Prompt without the samples",
    "attention_modules": "Adapters on q, k, v and o",
    "leave_one_pair_out": "Pair left out of training",
}


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the CER difference of each ablation and system."""
    results = inputs[ABLATION_RESULTS]
    if results.empty:
        return None
    results = results[results["metric"] == "cer"]
    detected = [_LABELS[name].lower() for name in results["ablation"][results["p_holm"] < ALPHA].unique()]
    finding = (
        f"These change the CER of at least one system detectably: {format_list(detected)}."
        if detected
        else "None changes any system’s CER detectably."
    )
    paragraph = Paragraph(
        f"Each ablation changes one choice, and is compared with the main result on the same dev items. "
        f"{finding} The two disjoint splits remove training rows, so their differences include the effect of "
        "having less data.",
        "Experiments, not results.",
    )
    rows = [
        [
            _LABELS[row["ablation"]],
            inputs.names.format_system(row["system"]),
            format_integer(row["n_train_rows"]),
            format_decimal(row["mean_ablated"]),
            *format_difference(row["mean_diff"], row["ci_low"], row["ci_high"], row["p_holm"]),
        ]
        for row in results.to_dict("records")
    ]
    caption = (
        "Item-macro dev CER under each ablation, minus the main result’s. Holm’s correction covers the table."
    )
    header = ["Ablation", "System", "Train rows", "CER", "Difference", "95% interval", "Corrected p"]
    return Section("Ablations", [paragraph, TableBlock("ablations", caption, header, "ll", rows)])
