"""The study's three questions, answered in sentences that are computed from the results."""

from collections.abc import Iterator

from romani_assets.documents.blocks import Block, BulletList, Paragraph, Section
from romani_assets.documents.formatting import format_decimal, format_list, format_percent, pluralize
from romani_assets.form_transfer.experiments.tables import EXPOSURE_SUMMARY
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import METRIC_NAMES, format_system_id
from romani_assets.form_transfer.report.results import PartitionResults, iter_copy_comparisons
from romani_assets.form_transfer.report.sections.adapter_answer import answer_adapter_question
from romani_assets.form_transfer.report.sections.exposure import describe_exposure
from romani_assets.form_transfer.report.verdict import describe_comparison
from romani_assets.form_transfer.splits.tables import EXCLUDED_ITEMS
from romani_assets.form_transfer.systems.registry import COPY, LORA_SYSTEMS, SUFFIX_RULE

LOOKUP, PRONOUN_SWAP = "source_form_lookup", "pronoun_swap"
SIMPLE_SYSTEMS = (LOOKUP, SUFFIX_RULE, "character_rewrite_pair", PRONOUN_SWAP)


def build_section(inputs: ReportInputs) -> Section | None:
    """Build a subsection for each question."""
    if not inputs.held_out_results:
        return None
    questions = {
        "Q1. How do preparation, splitting and exposure affect what the scores mean?": _answer_exposure,
        "Q2. How much do copying, reuse and simple rules explain?": _answer_baselines,
        "Q3. Does one shared adapter differ from adapters specialized by pair?": answer_adapter_question,
    }
    return Section("Answers", [Section(title, list(answer(inputs))) for title, answer in questions.items()])


def _answer_exposure(inputs: ReportInputs) -> Iterator[Block]:
    answer, *details = describe_exposure(inputs[EXPOSURE_SUMMARY])
    preparation = (
        f"Preparation keeps {inputs.counts['population_rows']:,} of "
        f"{pluralize(inputs.counts['aligned_rows'], 'aligned row')}. "
        f"The audit excludes {pluralize(len(inputs[EXCLUDED_ITEMS]), 'training item')} "
        f"({pluralize(inputs.counts['excluded_rows'], 'row')}) for repeating a held-out example."
    )
    yield Paragraph(answer, tone="answer")
    yield BulletList([*details, preparation, _describe_overlap(inputs.held_out_results[0], inputs.protocol)])


def _describe_overlap(result: PartitionResults, protocol: Protocol) -> str:
    best, clauses = result.systems[0], []
    for level, noun in (("stem", "a stem"), ("edit_pattern", "an edit pattern")):
        rows = result.select_level(level).set_index("system").loc[[best]].set_index("subset")
        share = format_percent(rows["n_rows"].get("seen", 0) / rows["n_rows"].sum())
        scores = ", ".join(f"{format_decimal(cer)} {name}" for name, cer in rows["item_macro_cer"].items())
        clauses.append(f"{share} have {noun} seen in training (CER {scores})")
    return (
        f"The audit allows shared material. Of the {result.partition} rows, {format_list(clauses)}. "
        f"These scores are those of {format_system_id(best, protocol)}."
    )


def _answer_baselines(inputs: ReportInputs) -> Iterator[Block]:
    compared = [
        (r, row) for r, row in iter_copy_comparisons(inputs.results) if row.system_a not in LORA_SYSTEMS
    ]
    if not compared:
        yield Paragraph(f"Not answered: no non-neural system was compared with {COPY}.", tone="answer")
        return
    # The most reliable partition that has a simple system.
    main = next((result for result, row in compared if row.system_a in SIMPLE_SYSTEMS), compared[0][0])
    simple = [row for result, row in compared if result is main and row.system_a in SIMPLE_SYSTEMS]
    cer, exact_match = (main.overall[f"item_macro_{metric}"][COPY] for metric in METRIC_NAMES)
    if best := next((row for row in simple if main.beats_controls(row.system_a)), None):
        gain = f"removes {format_percent(-best.mean_diff / cer)} of its error"
        conclusion = f"The best simple system that beats both controls, {best.system_a}, {gain}."
    elif simple:
        conclusion = "No lookup or simple rule that was run detectably beats both controls."
    else:
        conclusion = "The lookup and the simple rules were not run."
    yield Paragraph(
        f"Copying the source form scores a CER of {format_decimal(cer)}, with {format_percent(exact_match)} "
        f"exactly right ({main.description}). {conclusion}",
        tone="answer",
    )
    lines = []
    for result, row in compared:
        line = describe_comparison(result, row, inputs.protocol)
        if row.system_a == LOOKUP:
            line += f" Its coverage is {format_percent(result.overall['coverage'][LOOKUP])}."
        if row.system_a == row.winner == PRONOUN_SWAP:
            line += " It changes only the leading pronoun, so this gain needs no morphology."
        lines.append(line if result is main else f"{line} Quoted from {result.description}.")
    yield BulletList(lines)
