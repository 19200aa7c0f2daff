"""What the form-transfer commands print when they finish."""

import json
from datetime import timedelta
from pathlib import Path

from typer import echo

from romani_assets.api.running import RunResult
from romani_assets.cli.common import print_notice, print_table
from romani_assets.errors import Problem, format_truncated
from romani_assets.form_transfer.gaps.tables import FILL_LEADERBOARD
from romani_assets.form_transfer.lora.plans import find_study_backbone, list_fits, resolve_hyperparameters
from romani_assets.form_transfer.outputs.tables import OUTSIDE_SYSTEMS
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.changes import CHANGES, describe_changes
from romani_assets.form_transfer.report.verdict import VERDICT_TABLES, describe_verdict
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.splits.tables import AUDIT_CHECKS, EXCLUDED_ITEMS
from romani_assets.form_transfer.study import TASK, Study
from romani_assets.form_transfer.systems.registry import LORA_MATCHED, select_systems
from romani_assets.form_transfer.tables import INPUT_NOTICES
from romani_assets.neural.specs import Backbone
from romani_assets.storage.layout import PARTITIONS, TRAIN
from romani_assets.storage.ledger import read_openings
from romani_assets.storage.tables import Store
from romani_assets.study_directory import resolve_study_directory

NOTICES_PER_KIND = 3


def format_title(protocol: Protocol, subject: str) -> str:
    """Return a table title that names the study, and says if its data is synthetic."""
    return f"{protocol.name}: {subject}" + (" (synthetic data)" if protocol.synthetic else "")


def _print_input_notices(store: Store) -> None:
    for kind, notices in store.load(INPUT_NOTICES).groupby("kind"):
        for notice in notices.head(NOTICES_PER_KIND).to_dict("records"):
            print_notice(f"Notice: {Problem(notice['file'], notice['row'], notice['message'])}")
        if len(notices) > NOTICES_PER_KIND:
            print_notice(
                f"Notice: the input_notices table has all {len(notices):,} notices of the kind {kind}."
            )


def print_audit(dataset: AuditedDataset) -> None:
    """Print the row counts by pair and partition, and the excluded items."""
    store = Store(dataset.study.root)
    _print_input_notices(store)
    sizes = dataset.sizes.pivot(index="pair", columns="partition", values="n_rows").reindex(
        columns=PARTITIONS
    )
    sizes = sizes.fillna(0).astype(int)
    has_pairs = bool(dataset.protocol.pairs)
    title = format_title(dataset.protocol, "audited rows" if has_pairs else "audited forms")
    print_table(
        ["pair" * has_pairs, *PARTITIONS], [*sizes.itertuples(), *[("all", *sizes.sum())] * has_pairs], title
    )
    excluded = store.load(EXCLUDED_ITEMS)["item_id"].tolist()
    echo(f"The audit passed all {len(store.load(AUDIT_CHECKS))} checks.")
    item_list = f": {format_truncated(excluded, 30)}" if excluded else ""
    echo(
        f"{len(excluded)} {'train ' * has_pairs}item(s) repeat a held-out example and are excluded{item_list}"
    )


def print_results(study: Path, result: RunResult) -> None:
    """Print what changed, the leaderboard, the verdict and the report's files."""
    root = resolve_study_directory(study)
    store, protocol = Store(root), Study(root).protocol
    if INPUT_NOTICES.name in result.materialized:
        _print_input_notices(store)
    if "report" not in result.materialized:
        echo("Everything is up to date; nothing has changed since the last run.")
    elif len(changes := store.load(CHANGES)):
        echo(
            "\n  ".join(
                ["Changed since the last run (the changes table has each):", *describe_changes(changes)]
            )
        )
    outside = store.load(OUTSIDE_SYSTEMS)
    for system in outside["system"][~outside["is_current"]].unique():
        print_notice(f"Notice: {system} was scored on other rows and is left out. Export and score it again.")
    boards = [(str(name), board) for name, board in result.leaderboard.groupby("partition")]
    for partition, board in store.load(FILL_LEADERBOARD).groupby("partition"):
        boards.append((f"gap filling, {partition}", board.assign(backbone=None)))
    for subject, board in boards:
        rows = [
            (
                row["system"],
                f"{row['item_macro_cer']:.4f}",
                f"{row['cer_low']:.3f}–{row['cer_high']:.3f}",
                f"{row['item_macro_exact_match']:.4f}",
                f"{row['backbone']}, {row['n_seeds']} seed(s)" if row["backbone"] else "",
            )
            for row in board.to_dict("records")
        ]
        title = format_title(protocol, f"{subject}, item-macro over {board['n_items'].iloc[0]} items")
        print_table(["system", "CER", "95% interval", "exact", "backbone"], rows, title)
    for sentence in describe_verdict(protocol, {table.name: store.load(table) for table in VERDICT_TABLES}):
        echo(sentence)
    if opening_count := len(read_openings(root, TASK)):
        echo(f"The test has been opened {opening_count} time(s).")
    for path in sorted(result.report.parent.glob("report_*")) if result.report else []:
        echo(f"Report: {path}")


def print_schedule(dataset: AuditedDataset) -> None:
    """Print the fits that `romani run` would train."""
    protocol, train = dataset.protocol, dataset.sizes[dataset.sizes["partition"] == TRAIN]
    protocol.require_pairs()
    backbone = find_study_backbone(dataset.study) or Backbone(
        protocol.lora.backbone, protocol.lora.backbone, ""
    )
    rows = [
        (
            *(system, scope, seed),
            train["n_rows"][train["pair"].isin(dataset.list_pairs(scope))].sum(),
            resolve_hyperparameters(protocol, backbone, system).rank,
            "yes" if seed == protocol.lora.seeds[0] and system != LORA_MATCHED else "",
        )
        for system, scope, seed in list_fits(protocol, select_systems(protocol), protocol.lora.seeds)
    ]
    title = format_title(protocol, f"{len(rows)} fits on {protocol.lora.backbone}")
    print_table(["system", "scope", "seed", "train rows", "rank", "in the pilot"], rows, title)


def print_pilot(directory: Path) -> None:
    """Print the summary of the pilot in `directory`."""
    summary = json.loads((directory / "summary.json").read_bytes())
    rows = [
        (
            *(fit["system"], fit["scope"], fit["steps"]),
            *(f"{fit['seconds']:.1f}", f"{fit['peak_memory_mb']:.0f}", fit["reload_matches"]),
        )
        for fit in summary["adapters"]
    ]
    print_table(
        ["system", "scope", "steps", "seconds", "peak MB", "reloads"], rows, f"Pilot on {summary['backbone']}"
    )
    projected = summary["projected"]
    echo(f"Shared and specialized predictions cover the same rows: {summary['coverage']['identical']}")
    echo(
        f"All {projected['fits']} fits, at {projected['max_epochs']} epochs each, "
        f"would take about {timedelta(seconds=round(projected['seconds']))} (h:mm:ss)."
    )
    echo(f"Summary: {directory / 'summary.json'}")
