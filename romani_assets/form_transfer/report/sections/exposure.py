"""The exposure experiments, which are leaky on purpose, and the learning curve."""

import numpy as np
import pandas as pd

from romani_assets.documents.blocks import FigureBlock, Paragraph, Section, TableBlock
from romani_assets.documents.figures import COLORS, MUTED_COLOR, create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_integer
from romani_assets.form_transfer.evaluation.comparisons import CONTROLS
from romani_assets.form_transfer.experiments.exposure import AUDITED
from romani_assets.form_transfer.experiments.tables import EXPOSURE_SUMMARY, LEARNING_CURVE
from romani_assets.form_transfer.report import plots
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.systems.leak_probes import PROBES
from romani_assets.form_transfer.systems.registry import COPY

# By split: its heading, and its name in a sentence.
SPLITS = {
    "random_rows": ("Random rows (leaky)", "a random split of the rows"),
    "item_slot": ("Item and slot (leaky)", "a split by item and slot"),
    "item_no_exclusions": ("Item, no exclusions (leaky)", "the item split without the audit’s exclusions"),
    AUDITED: ("Audited", "the audited split"),
}
_SPLIT_COLORS = ("#a63c06", "#e07b39", "#efb98b", COLORS[0])


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the scores under each split, and the learning curve."""
    summary = inputs[EXPOSURE_SUMMARY]
    systems = summary["system"].unique().tolist()
    if summary.empty:
        return None
    scores, gains = (
        summary.pivot(index="system", columns="split", values=name).loc[systems, list(SPLITS)]
        for name in ("item_macro_cer", "cer_gain_over_copy")
    )
    warning = Paragraph(
        "These scores show what weaker splits would have claimed. They are not results, and none enters the "
        "leaderboard. The two probes exploit leaks by item id: target_lookup finds the target among the "
        "training targets, and reverse_lookup finds the same row in the other direction. "
        "No test item is used.",
        "Leaky on purpose.",
        "caution",
    )
    caption = (
        "Leaky on purpose, not results: item-macro CER under each split. The splits hold out different rows, "
        "so compare each score with copying in the same column."
    )
    rows = [[inputs.names.format_system(s), *map(format_decimal, cers)] for s, *cers in scores.itertuples()]
    header = ["System", *(heading for heading, _ in SPLITS.values())]
    table = TableBlock("exposure_leaky", caption, header, "l", rows)
    curve = Section("Learning curve", [_plot_learning_curve(inputs)])
    return Section("Exposure", [warning, _plot_gains(inputs, gains.drop(index=COPY)), table, curve])


def describe_exposure(summary: pd.DataFrame) -> list[str]:
    """Describe what weaker splits do to the leak probes and then, if they were run, to the real systems."""
    if summary.empty:
        text = "The exposure experiments were not run, so the split’s effect is unmeasured."
        return [f"{text} Add --experiments."]
    probe = _describe_largest_inflation(summary[summary["system"].isin(list(PROBES))])
    system = _describe_largest_inflation(summary[~summary["system"].isin([*PROBES, *CONTROLS])])
    return [
        f"A weaker split rewards looking up the answer. The leak probe {probe}"
        if probe
        else "No leak probe gains more under a weaker split than under the audited one.",
        f"Among the real systems, {system} The splits hold out different rows, so the gaps are not tested."
        if system
        else "No real system gains more over copying under a weaker split than under the audited one.",
    ]


def _describe_largest_inflation(summary: pd.DataFrame) -> str:
    """Describe the system and split that most inflate the gain over copying, if visible in three decimals."""
    audited = summary[summary["split"] == AUDITED].set_index("system")["cer_gain_over_copy"]
    inflation = summary["cer_gain_over_copy"] - summary["system"].map(audited)
    if inflation.empty or round(inflation.max(), 3) <= 0:
        return ""
    largest = summary.iloc[inflation.argmax()]
    system, split, cer, gain = largest[["system", "split", "item_macro_cer", "cer_gain_over_copy"]]
    outcome = "vanishes" if round(audited[system], 3) == 0 else f"falls to {format_decimal(audited[system])}"
    return (
        f"{system} scores a leaky CER of {format_decimal(cer)} under {SPLITS[split][1]}, against "
        f"{format_decimal(cer + gain)} for copying. That gain of {format_decimal(gain)} {outcome} "
        "under the audited split."
    )


def _plot_gains(inputs: ReportInputs, gains: pd.DataFrame) -> FigureBlock:
    labels = [plots.wrap_label(inputs.names.format_system(system)) for system in gains.index]
    title = "Leaky on purpose: apparent gain over copying under each split"
    with create_figure(title, plots.compute_height(labels, 0.44), inputs.protocol.synthetic) as figure:
        axes, colors = figure.subplots(), dict(zip(SPLITS, _SPLIT_COLORS, strict=True))
        for split, offset in plots.assign_offsets(list(SPLITS)):
            axes.barh(np.arange(len(gains)) + offset, gains[split], 0.17, color=colors[split])
        axes.axvline(0, color=MUTED_COLOR, linewidth=1)
        plots.label_rows(axes, labels, "Copying’s CER minus the system’s")
        plots.add_legend(figure, {SPLITS[split][0]: (color, "s") for split, color in colors.items()})
        caption = "No bar means no gain. A system’s bars differ by leakage, and also by the rows held out."
        return export_figure(figure, "exposure_leaky", caption, with_png=True)


def _plot_learning_curve(inputs: ReportInputs) -> FigureBlock:
    curve = inputs[LEARNING_CURVE]
    styles, sizes = plots.assign_styles(curve["system"].unique().tolist()), curve["n_train_items"].unique()
    with create_figure("Learning curve on the dev partition", 4.2, inputs.protocol.synthetic) as figure:
        axes = figure.subplots()
        for system, (color, marker) in styles.items():
            rows, line_style = curve[curve["system"] == system], "--" if system in CONTROLS else "-"
            axes.plot(rows["n_train_items"], rows["item_macro_cer"], line_style, color=color, marker=marker)
        axes.set(xscale="log", xlabel="Training items (log scale)", ylabel="Item-macro CER")
        axes.set_xticks(sizes, map(format_integer, sizes))
        axes.minorticks_off()
        axes.grid(axis="y")
        plots.add_legend(figure, {inputs.names.format_system(name): style for name, style in styles.items()})
        caption = "An experiment, not a result: dev CER after training on nested random subsets of the items."
        return export_figure(figure, "learning_curve", caption)
