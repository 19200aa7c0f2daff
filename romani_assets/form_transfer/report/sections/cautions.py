"""What a reader must know before quoting a score, and what has changed since the last report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from romani_assets.documents.blocks import Block, BulletList, Paragraph, Section, TableBlock, truncate_table
from romani_assets.documents.formatting import format_list, format_percent, pluralize
from romani_assets.form_transfer.outputs.tables import OUTSIDE_SYSTEMS
from romani_assets.form_transfer.report.changes import CHANGES, describe_changes
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import format_backbone, format_stand_in_note, format_system_id
from romani_assets.form_transfer.systems.registry import filter_neural, select_systems
from romani_assets.form_transfer.tables import INPUT_NOTICES

MAX_ROWS = 50
_OPENING_KINDS = {"outside": "for an outside system", "unsealed": "by moving items out of the test"}


def build_section(inputs: ReportInputs) -> Section:
    """Build the list of cautions, the notices about the input files and the changes."""
    lines = [
        describe_openings(inputs.openings, inputs.tested_systems),
        *(_describe_missing_results(inputs) if inputs.protocol.pairs else ()),
        f"Pending reviews: {inputs.counts['reviews_pending']:,}. Forms flagged CHECK, which enter no score "
        f"until a review accepts them: {inputs.counts['check_forms']:,}.",
        *_describe_adapters(inputs),
        *_describe_coverage(inputs),
    ]
    blocks: list[Block] = [BulletList(lines)]
    if len(inputs[INPUT_NOTICES]):
        blocks.append(Section("Notices about the input files", list(_build_notices(inputs))))
    if inputs.include_forms:
        blocks.append(Section("Since the last run", list(_build_changes(inputs[CHANGES]))))
    return Section("Before you quote", blocks)


def describe_openings(openings: pd.DataFrame, tested: Iterable[str]) -> str:
    """Describe the openings of the test. `tested` names the systems whose test results are up to date."""
    if openings.empty:
        return "The test has not been opened: no score here comes from it."
    counts, last_time = Counter(openings["kind"]), openings["opened_at"].iloc[-1]
    text = f"The test has been opened {pluralize(len(openings), 'time')}, last at {last_time}."
    if others := [f"{counts[kind]:,} {phrase}" for kind, phrase in _OPENING_KINDS.items() if counts[kind]]:
        text += f" The count includes {format_list(others)}."
    if changed := dict.fromkeys(name for names in openings["changed"] for name in names):
        text += (
            f" Changed or added between openings: {format_list(changed)}. "
            "Test scores may have guided those choices, so the later scores may be optimistic."
        )
    elif len(openings) > 1:
        text += " Nothing changed in between."
    if stale := sorted({name for names in openings["systems"] for name in names} - set(tested)):
        text += f" The test results of {format_list(stale)} are out of date or unfinished, and are omitted."
    return text


def _describe_missing_results(inputs: ReportInputs) -> Iterator[str]:
    scored = {system for result in inputs.results for system in result.systems}
    if absent := [system for system in select_systems(inputs.protocol) if system not in scored]:
        yield f"Not run on the current data: {format_list(absent)}."
    if len(inputs.results) == len(inputs.held_out_results):
        yield "Cross-validation was not run. It scores many more items than dev; add it with --experiments."
    for row in inputs[OUTSIDE_SYSTEMS].to_dict("records"):
        subject = f"The {row['partition']} predictions of the outside system {row['system']}"
        if not row["is_current"]:
            yield f"{subject} are omitted, because the rows have changed since they were imported."
        elif row["n_blank"]:
            yield f"{subject} include {pluralize(row['n_blank'], 'blank')}, each scored as an empty form."


def _describe_adapters(inputs: ReportInputs) -> Iterator[str]:
    protocol = inputs.protocol
    if not (systems := filter_neural([system for result in inputs.results for system in result.systems])):
        return
    yield f"LoRA backbone: {format_backbone(protocol)}.{format_stand_in_note(systems, protocol)}"
    if protocol.lora.prompt == "compact":
        yield "The compact prompt is a changed input: its scores are not those of the study’s prompt."
    for result in inputs.held_out_results:
        rates = result.overall["degenerate_rate"].dropna()
        names = [format_system_id(system, protocol) for system in rates.index]
        if shares := [f"{format_percent(rate)} for {name}" for name, rate in zip(names, rates, strict=True)]:
            yield f"Degenerate {result.partition} outputs, scored unmodified: {format_list(shares)}."


def _describe_coverage(inputs: ReportInputs) -> Iterator[str]:
    shares = defaultdict(list)
    for result in inputs.results:
        for system, share in result.overall["coverage"].dropna().items():
            shares[system].append(f"{format_percent(share)} in {result.name}")
    for system, phrases in shares.items():
        yield f"Lookup coverage of {system}: {'; '.join(phrases)}. It copies the inputs that it cannot find."


def _build_notices(inputs: ReportInputs) -> Iterator[Block]:
    notices = inputs[INPUT_NOTICES]
    counts = (f"{kind} ({count:,})" for kind, count in notices["kind"].value_counts().items())
    yield Paragraph(f"Notices by kind: {format_list(counts)}.", tone="caution")
    if inputs.include_forms:
        # The first notices of each kind, so that one frequent kind does not hide the others.
        shown = notices.iloc[np.sort(notices.groupby("kind").cumcount().argsort(kind="stable")[:MAX_ROWS])]
        rows = [
            [file if pd.isna(row) else f"{file}, row {int(row)}", message]
            for file, row, message in shown[["file", "row", "message"]].to_numpy()
        ]
        table = TableBlock("input_notices", "Each notice.", ["Location", "Notice"], "ll", rows, len(rows) > 5)
        yield truncate_table(table, len(notices), "SELECT * FROM input_notices", "by kind, the first")


def _build_changes(changes: pd.DataFrame) -> Iterator[Block]:
    if changes.empty:
        text = "No form, row, exclusion or score differs from an earlier report, or this is the first one."
        yield Paragraph(text)
        return
    yield BulletList(describe_changes(changes))
    # The list above has every changed score.
    if len(others := changes[changes["kind"] != "score"]):
        rows = others[CHANGES.names].head(MAX_ROWS).fillna("–").to_numpy().tolist()
        header = [name.capitalize() for name in CHANGES.names]
        table = TableBlock("changes", "Each changed form, row and exclusion.", header, "lllll", rows, True)
        yield truncate_table(table, len(others), "SELECT * FROM changes")
