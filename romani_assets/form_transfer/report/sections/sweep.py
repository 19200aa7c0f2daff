"""The hyperparameter sweep, and how many trials chose the settings."""

import pandas as pd

from romani_assets.documents.blocks import FigureBlock, Paragraph, Section, TableBlock
from romani_assets.documents.figures import COLORS, MUTED_COLOR, create_figure, export_figure
from romani_assets.documents.formatting import format_decimal, pluralize
from romani_assets.form_transfer.lora.sweep import FINISHED, SWEEP_CURVES, SWEEP_TRIALS, list_trial_settings
from romani_assets.form_transfer.lora.tables import FITS
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.systems.registry import LORA_MATCHED


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the sweep's trials and curves, if the protocol has a grid."""
    grid, settings = list(inputs.protocol.lora.sweep.grid), list_trial_settings(inputs.protocol)
    if not settings:
        return None
    fits, trials = inputs[FITS], inputs[SWEEP_TRIALS]
    current = fits[fits["system"] != LORA_MATCHED][grid].head(1).to_dict("records")
    matches = [number for number, trial in enumerate(settings, 1) if trial in current]
    count = pluralize(len(settings), "trial")
    paragraph = Paragraph(
        f"The adapters’ settings are those of trial {matches[0]} of the {count} in the grid. "
        "Settings that are chosen on dev make dev scores optimistic; test scores are not affected."
        if matches
        else f"The grid has {count}, and no adapter in the results uses the settings of one of them."
    )
    if trials.empty:
        return Section("Sweep", [paragraph, Paragraph("The sweep has not been run on the current data.")])
    rows = [
        [
            f"{trial['trial']}" + " (best)" * trial["is_best"],
            *(trial["status"], *(f"{trial[name]:g}" for name in grid)),
            *(str(trial["epochs"]), format_decimal(trial["dev_cer"])),
        ]
        for trial in trials.sort_values("dev_cer").to_dict("records")
    ]
    caption = "The shared adapter’s trials with the lowest seed. A pruned trial stopped after falling behind."
    table = TableBlock("sweep_trials", caption, ["Trial", "Status", *grid, "Epochs", "Dev CER"], "ll", rows)
    return Section("Sweep", [paragraph, plot_trials(inputs.protocol, trials, inputs[SWEEP_CURVES]), table])


def plot_trials(protocol: Protocol, trials: pd.DataFrame, curves: pd.DataFrame) -> FigureBlock:
    """Plot each trial's dev error by epoch."""
    with create_figure("Sweep: dev error of each trial", 3.6, protocol.synthetic) as figure:
        axes = figure.subplots()
        for number, status, is_best in trials[["trial", "status", "is_best"]].itertuples(False, None):
            curve = curves.loc[curves["trial"] == number, ["epoch", "dev_cer"]].to_numpy(float)
            color = COLORS[1] if is_best else COLORS[0] if status == FINISHED else MUTED_COLOR
            axes.plot(*curve.T, "-o" if status == FINISHED else ":x", color=color, markersize=3)
            for end in curve[-1:]:
                axes.annotate(str(number), end, (5, 0), textcoords="offset points", color=color, va="center")
        axes.set(xlabel="Epoch", ylabel="Item-macro CER on dev")
        axes.locator_params("x", integer=True)
        axes.grid(axis="y")
        caption = "Each line ends at its trial’s number. "
        caption += "The best trial is orange, and pruned trials are dotted."
        return export_figure(figure, "sweep_trials", caption, with_png=True)
