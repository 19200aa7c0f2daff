"""The size of the data at each step of preparation, and the outcome of the audit."""

from collections import defaultdict
from collections.abc import Iterator

from romani_assets.documents.blocks import Block, Paragraph, Section, TableBlock, truncate_table
from romani_assets.documents.formatting import format_integer, pluralize
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.splits.tables import AUDIT_CHECKS, AUDIT_PASS, AUDITED_ROWS, EXCLUDED_ITEMS
from romani_assets.storage.layout import PARTITIONS

MAX_ROWS = 50


def build_section(inputs: ReportInputs) -> Section:
    """Build the tables of preparation steps, pairs, audit checks and excluded items."""
    pairs = [_build_pairs(inputs)] if inputs.protocol.pairs else []
    return Section("Data and audit", [_build_step_counts(inputs), *pairs, *_build_audit(inputs)])


def _build_step_counts(inputs: ReportInputs) -> TableBlock:
    n = {name: f"{count:,}" for name, count in inputs.counts.items()}
    corrections = f"Corrections: {n['corrections_applied']} applied, {n['corrections_unverified']} unverified"
    dropped = (
        f"{n['dropped_forms']} dropped as missing or by review. Reviews: {n['reviews_accepted']} accept, "
        f"{n['reviews_excluded']} exclude, {n['reviews_pending']} pending"
    )
    rows = [["Export cells", n["export_cells"], corrections]]
    rows.append(["Canonical forms", n["canonical_forms"], dropped])
    audited = format_integer(inputs[AUDIT_PASS]["n_rows"].sum())
    if inputs.protocol.pairs:
        unaligned = f"Both directions of each pair. Unaligned forms: {n['unaligned_forms']}"
        unusable = f"Excluded: {n['sentence_rows']} with a sentence, {n['check_rows']} flagged CHECK"
        repeated = f"Excluded: {n['excluded_rows']} of items that repeat a held-out example"
        rows.append(["Aligned rows", n["aligned_rows"], unaligned])
        rows.append(["Rows in the population", n["population_rows"], unusable])
        rows.append(["Audited rows", audited, repeated])
        item_counts = inputs[AUDITED_ROWS].groupby("partition")["item_id"].nunique()
    else:
        note = "Excluded: sentences, forms flagged CHECK, and items that duplicate a held-out item"
        rows.append(["Audited forms", audited, note])
        item_counts = inputs[AUDIT_PASS].set_index("partition")["n_items"]
    rows += [[f"… in {p}", n[f"{p}_rows"], pluralize(item_counts.get(p, 0), "item")] for p in PARTITIONS]
    caption = "From the exports to the audited rows."
    return TableBlock("funnel", caption, ["Step", "Count", "Notes"], "lrl", rows)


def _build_pairs(inputs: ReportInputs) -> TableBlock:
    pairs, records = inputs.protocol.pairs, inputs[AUDIT_PASS].to_dict("records")
    sizes = {(row["pair"], row["partition"]): f"{row['n_rows']:,} ({row['n_items']:,})" for row in records}
    rows = []
    for pair, samples in list(pairs.items())[:MAX_ROWS]:
        names = ", ".join(map(inputs.names.format_sample, samples))
        rows.append([pair, names, *(sizes.get((pair, partition), "0") for partition in PARTITIONS)])
    caption, header = "Audited rows (and items) by pair.", ["Pair", "Samples", *PARTITIONS]
    table = TableBlock("pairs", caption, header, "ll", rows, collapsed=len(rows) > 10)
    return truncate_table(table, len(pairs), "SELECT * FROM audit_pass")


def _build_audit(inputs: ReportInputs) -> Iterator[Block]:
    checks, excluded = inputs[AUDIT_CHECKS], inputs[EXCLUDED_ITEMS]
    yield Paragraph(
        f"The audit passed {checks['passed'].sum()} of {len(checks)} checks. It searches each boundary for "
        "a shared item, a shared observation (sample, item and slot), and an identical example under "
        "another item. It does not rule out shared stems or shared edit patterns."
    )
    outcomes = defaultdict(list)
    for boundary, passed, count in checks[["boundary", "passed", "n_excluded_items"]].to_numpy():
        exclusions = f", with {pluralize(count, 'item')} excluded" if count else ""
        outcomes[boundary].append(("passed" if passed else "failed") + exclusions)
    header = ["Boundary", *(kind.replace("_", " ").capitalize() for kind in checks["kind"].unique())]
    rows = [[boundary, *cells] for boundary, cells in outcomes.items()]
    yield TableBlock("audit", "The leakage audit.", header, "l" * len(header), rows)
    if len(excluded) and inputs.include_forms:
        rows = [
            [item, inputs.meanings.get(item, ""), format_integer(count), reason]
            for item, count, reason in excluded[["item_id", "n_rows", "reason"]].head(MAX_ROWS).to_numpy()
        ]
        caption, header = "Training items that the audit excluded.", ["Item", "Meaning", "Rows", "Reason"]
        table = TableBlock("excluded_items", caption, header, "llrl", rows, collapsed=True)
        yield truncate_table(table, len(excluded), "SELECT * FROM excluded_items")
