"""Errors by kind, and the rows of the filterable error table."""

import heapq
import unicodedata
from collections import Counter

import pandas as pd
from rapidfuzz.distance import Levenshtein

from romani_assets.documents.blocks import BulletList, CodeBlock, HtmlWidget, Paragraph, Section, TableBlock
from romani_assets.documents.formatting import format_decimal, format_percent, pluralize
from romani_assets.documents.rendering import escape_control_characters
from romani_assets.form_transfer.evaluation.error_analysis import select_errors
from romani_assets.form_transfer.evaluation.tables import ANSWER_KINDS, ERROR_KINDS, PREDICTIONS
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.results import PartitionResults
from romani_assets.form_transfer.systems.registry import SOURCE_BLIND

MAX_ERRORS = 8000
MAX_FORM_LENGTH = 80
_DETAIL_COLUMNS = ["slot", "source_form", "scored_prediction", "reference", "error_kind", "cer"]


def build_section(inputs: ReportInputs) -> Section | None:
    """Build the shares of each error kind and, if `include_forms`, the filterable table."""
    if not inputs.held_out_results:
        return None
    errors = select_errors(inputs[PREDICTIONS], inputs[ANSWER_KINDS])
    if errors.empty:
        return Section("Errors", [Paragraph("Every prediction is correct.")])
    introduction = "A fixed rule on the spelling gives each error the first of these kinds that applies."
    kinds = [f"{kind.capitalize()}: {text[0].lower()}{text[1:]}" for kind, text in ERROR_KINDS.items()]
    shares = [_build_kind_table(inputs, result, errors) for result in inputs.held_out_results]
    rows = _build_error_table(inputs, errors) if inputs.include_forms else ()
    return Section("Errors", [Paragraph(introduction), BulletList(kinds), *shares, *rows])


def _build_kind_table(inputs: ReportInputs, result: PartitionResults, errors: pd.DataFrame) -> TableBlock:
    counts = Counter(zip(errors["partition"], errors["system"], errors["error_kind"], strict=True))
    totals, rows = result.overall["n_rows"] * result.overall["n_seeds"], []
    for system in result.systems:
        wrong = [counts[result.partition, system, kind] for kind in ERROR_KINDS]
        shares = [n / totals[system] for n in (totals[system] - sum(wrong), *wrong)]
        rows.append([inputs.names.format_system(system), *(format_percent(s) if s else "–" for s in shares)])
    caption = f"Share of rows by error kind in {result.name}."
    header = ["System", "Correct", *map(str.capitalize, ERROR_KINDS)]
    return TableBlock(f"error_kinds_{result.partition}", caption, header, "l", rows)


def _build_error_table(inputs: ReportInputs, errors: pd.DataFrame) -> tuple[Paragraph, CodeBlock, HtmlWidget]:
    errors = errors[errors["system"] != SOURCE_BLIND]
    # Row ids are hashes, so the smallest are an unbiased sample that keeps a row's predictions together.
    row_ids = errors["row_id"].tolist()
    shown = errors.iloc[heapq.nsmallest(MAX_ERRORS, range(len(errors)), key=row_ids.__getitem__)]
    content = f"all {pluralize(len(errors), 'error')}"
    if len(shown) < len(errors):
        content = f"a random sample of rows, with {len(shown):,} of the {len(errors):,} errors"
    note = Paragraph(f"The HTML report’s table has {content}, omitting {SOURCE_BLIND}. To query all:")
    order = ["partition", "item_id", "source_sample", "target_sample", "source_index", "system", "seed"]
    shown = shown.sort_values(order, key=lambda keys: keys.str.zfill(12) if keys.name == "item_id" else keys)
    # The fields are in the order that templates/errors.html unpacks them.
    records = [
        [
            row["partition"],
            inputs.names.format_system(row["system"]),
            "" if pd.isna(row["seed"]) else f"seed {int(row['seed'])}",
            inputs.names.format_direction(row["source_sample"], row["target_sample"]),
            row["item_id"],
            _format_text(inputs.meanings.get(row["item_id"], "")),
            row["slot"],
            _format_text(row["source_form"]),
            *diff_graphemes(_format_text(row["scored_prediction"]), _format_text(row["reference"])),
            row["error_kind"],
            format_decimal(row["cer"]),
        ]
        for row in shown[[*order, *_DETAIL_COLUMNS]].to_dict("records")
    ]
    return note, CodeBlock("SELECT * FROM error_kinds"), HtmlWidget("errors.html", {"errors": records})


def _format_text(text: str) -> str:
    return escape_control_characters(text if len(text) <= MAX_FORM_LENGTH else text[:MAX_FORM_LENGTH] + "…")


def _split_graphemes(form: str) -> list[str]:
    """Keep combining marks with their base character, because they cannot be highlighted separately."""
    graphemes: list[str] = []
    for char in form:
        if graphemes and unicodedata.category(char).startswith("M"):
            graphemes[-1] += char
        else:
            graphemes.append(char)
    return graphemes


def diff_graphemes(prediction: str, reference: str) -> tuple[list[str], list[str]]:
    """Split both forms into spans: shared ones at even indices, and differing ones at odd indices."""
    predicted, expected = _split_graphemes(prediction), _split_graphemes(reference)
    left, right = [""], [""]
    for tag, i1, i2, j1, j2 in Levenshtein.opcodes(predicted, expected).as_list():
        for spans, graphemes in ((left, predicted[i1:i2]), (right, expected[j1:j2])):
            if (len(spans) % 2 == 1) != (tag == "equal"):
                spans.append("")
            spans[-1] += "".join(graphemes)
    return left, right
