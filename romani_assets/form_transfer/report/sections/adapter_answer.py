"""The third answer: one shared adapter against specialized adapters, with its qualifications."""

from collections import Counter
from collections.abc import Iterator

from romani_assets.documents.blocks import Block, BulletList, Paragraph
from romani_assets.documents.formatting import format_integer, format_list
from romani_assets.form_transfer.protocol import Protocol
from romani_assets.form_transfer.report.inputs import ReportInputs
from romani_assets.form_transfer.report.labels import format_stand_in_note
from romani_assets.form_transfer.report.results import Comparison, PartitionResults, iter_copy_comparisons
from romani_assets.form_transfer.report.verdict import describe_comparison
from romani_assets.form_transfer.systems.registry import (
    LORA_MATCHED,
    LORA_SHARED,
    LORA_SPECIALIZED,
    LORA_SYSTEMS,
)
from romani_assets.storage.layout import DEV


def answer_adapter_question(inputs: ReportInputs) -> Iterator[Block]:
    """Yield the verdict from the most reliable partition that has both systems, then its details."""
    protocol, lines = inputs.protocol, list[str]()
    main, matched = (
        next((result for result in inputs.results if {shared, LORA_SPECIALIZED} <= set(result.systems)), None)
        for shared in (LORA_SHARED, LORA_MATCHED)
    )
    if main is None:
        absent = [name for name in (LORA_SHARED, LORA_SPECIALIZED) if name not in inputs.results[-1].systems]
        subject = f"{format_list(absent)} {'was' if len(absent) == 1 else 'were'}"
        yield Paragraph(f"Not answered: {subject} not run on the current data.", tone="answer")
    else:
        row = main.get_comparison(LORA_SHARED, LORA_SPECIALIZED)
        text = f"{describe_comparison(main, row, protocol)} Quoted from {main.description}."
        text += format_stand_in_note(LORA_SYSTEMS, protocol)
        yield Paragraph(text, "Provisional." * row.is_provisional, "answer")
        lines += _describe_details(main, row, protocol)
    if matched:
        row = matched.get_comparison(LORA_MATCHED, LORA_SPECIALIZED)
        lines.append(f"Capacity can be held equal. {_describe_with_sizes(matched, row, protocol)}")
    elif main and len(protocol.pairs) > 1:
        lines[-1] += f" {LORA_MATCHED}, which has their combined size, was not run."
    for result, row in iter_copy_comparisons(inputs.results):
        if row.system_a in LORA_SYSTEMS:
            lines.append(_describe_with_sizes(result, row, protocol))
    if lines:
        yield BulletList(lines)


def _describe_with_sizes(result: PartitionResults, row: Comparison, protocol: Protocol) -> str:
    sizes = " against ".join(f"{size:,}" for size in (row.parameters_a, row.parameters_b) if size)
    return (
        f"{describe_comparison(result, row, protocol)} Trainable parameters: {sizes or 'unknown'}. "
        f"{'Provisional; quoted' if row.is_provisional else 'Quoted'} from {result.description}."
    )


def _describe_details(result: PartitionResults, row: Comparison, protocol: Protocol) -> Iterator[str]:
    if row.partition == DEV:
        yield (
            "The verdict is provisional because dev also chose the stopping epochs: one choice per "
            f"specialized adapter, {len(protocol.pairs):,} in all, and one for the shared adapter."
        )
    if row.n_seeds == 1:
        yield "The verdict is provisional because it rests on a single seed, so the seed variance is unknown."
    yield describe_comparison(result, result.get_comparison(*row[:2], "exact_match"), protocol)
    by_pair = result.list_comparisons("cer", by_pair=True)
    winners = Counter(other.winner for other in by_pair if other[:2] == row[:2])
    if winners.total() > 1:
        yield (
            f"By pair, the shared adapter’s CER is lower in {winners[LORA_SHARED]}, higher in "
            f"{winners[LORA_SPECIALIZED]}, and not detectably different in {winners[None]}."
        )
    sizes = (
        f"The shared adapter has {format_integer(row.parameters_a)} trainable parameters, "
        f"and the specialized adapters have {format_integer(row.parameters_b)} in all"
    )
    if len(protocol.pairs) == 1:
        yield f"{sizes}. With one pair, both train on the same rows, so the comparison is uninformative."
    else:
        yield f"{sizes}, so specialization is confounded with capacity."
