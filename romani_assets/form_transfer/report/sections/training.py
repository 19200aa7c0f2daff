"""The training curves, sizes and times of the LoRA fits."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from romani_assets.documents.blocks import FigureBlock, Section, TableBlock, format_truncation, truncate_table
from romani_assets.documents.figures import create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, format_integer
from romani_assets.form_transfer.lora.tables import FITS, TRAINING_CURVES
from romani_assets.form_transfer.protocol import SHARED_SCOPE
from romani_assets.form_transfer.report import plots
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import format_backbone

MAX_FITS = 60
MAX_ADAPTERS = 8


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the figure of training curves and the table of fits."""
    if inputs[FITS].empty:
        return None
    fits = inputs[FITS].sort_values(["system", "scope", "seed"])
    rows = [
        [
            inputs.names.format_system(fit["system"]),
            fit["scope"],
            str(fit["seed"]),
            format_integer(fit["trainable_parameters"]),
            f"{fit['best_epoch']} of {fit['epochs']}",
            format_decimal(fit["dev_cer"]),
            format_integer(fit["seconds"]),
            f"{fit['device']}, {fit['precision']}",
        ]
        for fit in fits.head(MAX_FITS).to_dict("records")
    ]
    caption = f"LoRA fits on {format_backbone(inputs.protocol)}, revision {fits['revision'].iloc[0][:12]}."
    header = ["System", "Scope", "Seed", "Parameters", "Epoch kept", "Dev CER", "Seconds", "Device"]
    table = TableBlock("fits", caption, header, "llrrrrrl", rows, collapsed=True)
    table = truncate_table(table, len(fits), "SELECT * FROM fits")
    return Section("Training", [_plot_curves(inputs, fits), table])


def _plot_curves(inputs: ReportInputs, fits: pd.DataFrame) -> FigureBlock:
    adapters = fits[["system", "scope"]].drop_duplicates()
    shown = adapters.head(MAX_ADAPTERS).copy()
    shown["label"] = [
        inputs.names.format_system(system) if scope == SHARED_SCOPE else f"Specialized: {scope}"
        for system, scope in shown.to_numpy()
    ]
    curves = shown.merge(inputs[TRAINING_CURVES]).merge(fits[["system", "scope", "seed", "best_epoch"]])
    styles = plots.assign_styles(shown["label"].tolist())
    panels = {"train_loss": "Training loss", "dev_cer": "Dev CER on its own pairs"}
    title = f"LoRA training on {format_backbone(inputs.protocol)}"
    with create_figure(title, 5.4, inputs.protocol.synthetic) as figure:
        for axes, (column, label) in zip(figure.subplots(2, sharex=True), panels.items(), strict=True):
            for _, fit in curves.groupby(["label", "seed"]):
                color, marker = styles[fit["label"].iloc[0]]
                is_best = (fit["epoch"] == fit["best_epoch"]).tolist()
                axes.plot(fit["epoch"], fit[column], lw=1, markevery=is_best, color=color, marker=marker)
            axes.set(xlabel="Epoch", ylabel=label)
            axes.label_outer()
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.grid(axis="y")
        plots.add_legend(figure, styles)
        truncation = format_truncation(len(shown), len(adapters), "of the adapters, the first")
        caption = f"One line per seed; a marker shows the epoch kept.{truncation}"
        return export_figure(figure, "training_curves", caption)
