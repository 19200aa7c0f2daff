"""Sound correspondences: the changes that the edit transducer learned, and the patterns across all samples.

Their strings are parts of forms, so both sections need `include_forms`.
"""

from romani_assets.documents.blocks import Paragraph, Section, TableBlock, truncate_table
from romani_assets.documents.formatting import format_integer, format_list, format_percent, pluralize
from romani_assets.form_transfer.gaps.tables import CORRESPONDENCE_PATTERNS
from romani_assets.form_transfer.outputs.tables import CORRESPONDENCES
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.systems.registry import EDIT_TRANSDUCER

MAX_ROWS = 36
MAX_ROWS_PER_DIRECTION = 12
MAX_PATTERNS = 20
MAX_SOUNDS_PER_PATTERN = 4
_DIRECTION = ["source_sample", "target_sample"]


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the table of the most frequent changes."""
    changes = inputs[CORRESPONDENCES]
    if changes.empty or not inputs.include_forms:
        return None
    # One change is often listed in several overlapping contexts.
    best = changes.iloc[(-changes["n_items"] * changes["share"]).argsort(kind="stable")]
    best = best.drop_duplicates([*_DIRECTION, "source", "target"])
    ranked = best.sort_values("n_items", ascending=False, kind="stable")
    ranked = ranked.assign(rank=ranked.groupby(_DIRECTION).cumcount())
    shown = ranked[ranked["rank"] < MAX_ROWS_PER_DIRECTION].nsmallest(MAX_ROWS, "rank")
    rows = [
        [
            inputs.names.format_direction(row["source_sample"], row["target_sample"]),
            _format_rule(row["source"], row["target"], row["left_context"], row["right_context"]),
            format_integer(row["n_items"]),
            format_percent(row["share"]),
            "; ".join(list(dict.fromkeys(row["examples"]))[:2]),
        ]
        for row in shown.sort_values(["pair", *_DIRECTION, "rank"]).to_dict("records")
    ]
    introduction = Paragraph(
        f"{EDIT_TRANSDUCER} learned these changes from the training rows. Read a → b / x_y as: a "
        "becomes b between x and y; # is a word boundary and ∅ is the empty string. They describe these "
        "samples’ spellings, and are not validated sound laws."
    )
    caption = (
        "Each direction’s most frequent changes in their most predictive context, with the training items "
        "that show them and their share of the items with that context."
    )
    header = ["Direction", "Change", "Items", "Share", "Examples"]
    table = TableBlock("correspondences", caption, header, "llrrl", rows)
    query = "SELECT * FROM correspondences ORDER BY n_items DESC"
    return Section("Correspondences", [introduction, truncate_table(table, len(changes), query, "these")])


def _format_rule(*strings: str) -> str:
    source, target, left, right = (text.replace(" ", "␣") for text in strings)
    return f"{source or '∅'} → {target or '∅'}" + (f" / {left}_{right}" if left or right else "")


def build_patterns_section(inputs: ReportInputs) -> Section | None:
    """Build the table of patterns in which samples differ."""
    patterns = inputs[CORRESPONDENCE_PATTERNS]
    varying = patterns[patterns.groupby("pattern")["segment"].transform("nunique") > 1]
    if varying.empty or not inputs.include_forms:
        return None
    # A difference that one item of a sample shows may be an accident.
    recurrent = varying[varying["sample_n_items"] > 1]
    recurrent = recurrent[recurrent.groupby("pattern")["segment"].transform("nunique") > 1]
    rows = []
    for number, pattern in list((recurrent if len(recurrent) else varying).groupby("pattern"))[:MAX_PATTERNS]:
        lead = [str(number), format_integer(pattern["n_items"].iloc[0])]
        groups = sorted(pattern.groupby("segment"), key=lambda group: -len(group[1]))
        for segment, samples in groups[:MAX_SOUNDS_PER_PATTERN]:
            names = format_list(map(inputs.names.format_sample, samples["sample_id"]), 3)
            names = pluralize(len(samples), "sample") if len(samples) > 6 else names
            examples = ", ".join(samples["examples"].iloc[samples["sample_n_items"].argmax()][:2])
            rows.append([*lead, str(segment).replace(" ", "␣") or "∅", names, examples])
            lead = ["", ""]
    introduction = Paragraph(
        "A pattern is a set of aligned positions in which each sample keeps one sound; ∅ marks a lost sound. "
        "Patterns come from train and dev. They describe spellings, and are not validated sound laws."
    )
    caption = "The best supported patterns in which the samples differ, a row per sound."
    header = ["Pattern", "Items", "Sound", "Samples", "Examples"]
    query = "SELECT * FROM correspondence_patterns"
    table = TableBlock("correspondence_patterns", caption, header, "rrlll", rows, len(rows) > 24, query)
    return Section("Correspondence patterns", [introduction, table])
