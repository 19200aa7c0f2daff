"""The Tibetan report: scores, the most frequent errors, the strongest rules, and the audit's findings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from romani_assets.documents import blocks
from romani_assets.documents.blocks import Block, Paragraph, Section, TableBlock
from romani_assets.documents.formatting import pluralize
from romani_assets.documents.run_directories import create_run_directory, write_dataframe
from romani_assets.storage.atomic import write_text
from romani_assets.storage.layout import DEV, TEST
from romani_assets.storage.ledger import UNSEALED, read_openings
from romani_assets.storage.schema import Table
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import DIRECTORY, MODEL_WRITTEN_NOTE, NO_PACK_NOTE, TASK, StudyFiles
from romani_assets.tibetan.gold.loading import describe_skipped_files
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.report import score_tables
from romani_assets.tibetan.summaries import MIN_AGREEMENT, find_disagreements

MAX_LISTED_ROWS = 25
INPUT_TABLES = (
    *(tables.GOLD, tables.SET_ASIDE, tables.RULES, tables.POS_RULES, tables.MANUAL_RULES, tables.EXPORT),
    *(tables.REVIEW_CONFLICTS, tables.PREDICTIONS, tables.SCORES, tables.POS_SCORES),
    *(tables.ERRORS, tables.POS_ERRORS),
)

type Frames = Mapping[Table, pd.DataFrame]


def write_report(files: StudyFiles, model: Model, inputs: Mapping[str, pd.DataFrame]) -> Path:
    """Write a new run directory from `inputs`, the INPUT_TABLES by name, and return its HTML file."""
    frames = {table: inputs[table.name] for table in INPUT_TABLES}
    scores, pos_scores = frames[tables.SCORES], frames[tables.POS_SCORES]
    is_model_written = bool(scores["model_written"].any())
    caption = f"The dev words that each rule of {DIRECTORY}/rules.txt fixes and breaks."
    contents: dict[str, Iterable[Block]] = {
        "Scores": [*_describe_scores(frames), _describe_openings(read_openings(files.root, TASK))],
        "POS tags": _describe_tagger(frames),
        "Hand-written rules": _list_rows(tables.MANUAL_RULES, frames[tables.MANUAL_RULES], caption),
        "Export": _describe_export(frames),
        "Most frequent segmentation errors": _describe_errors(frames[tables.ERRORS]),
        "Segmentation rules": _describe_rules(model, frames[tables.RULES]),
        "Gold": _describe_gold(frames, files.list_skipped_files()),
    }
    sections = [Section(title, items) for title, content in contents.items() if (items := list(content))]
    label = f"{TASK}-{TEST}" if TEST in set(scores["partition"]) else TASK
    with create_run_directory(files.root, label) as run:
        title = "Tibetan segmentation" + " and POS tagging" * bool(model.tagger)
        subtitle = f"Run {run.timestamp}" + " on model-written gold" * is_model_written
        blocks.write_document(blocks.Document(title, subtitle, sections), run.path, "report")
        predictions = frames[tables.PREDICTIONS].assign(model_written=is_model_written)
        for name, frame in {"scores": scores, "pos_scores": pos_scores, "predictions": predictions}.items():
            if len(frame):
                write_dataframe(run.path / f"{name}.csv", frame)
        for name, text in model.format_rule_files().items():
            write_text(run.path / name, text)
    return run.path / "report.html"


def _list_rows(
    table: Table, rows: pd.DataFrame, caption: str, columns: Sequence[str] = (), where: str = ""
) -> Iterator[TableBlock]:
    """Yield a table of the first `rows`, if there are any."""
    if len(head := rows[list(columns or table.names)].head(MAX_LISTED_ROWS)):
        header = [name.replace("_", " ").capitalize() for name in head.columns]
        align = "".join("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in head.dtypes)
        cells = [["" if pd.isna(cell) else str(cell) for cell in row] for row in head.itertuples(False, None)]
        block = TableBlock(table.name, caption, header, align, cells)
        yield blocks.truncate_table(block, len(rows), f"SELECT * FROM {table.name} {where}".strip())


def _list_strongest_rules(table: Table, rules: pd.DataFrame) -> Iterator[TableBlock]:
    strongest = rules.loc[(rules["broken"] - rules["support"]).sort_values(kind="stable").index]
    return _list_rows(table, strongest, "Rules by tokens corrected minus tokens made wrong, on train.")


def _describe_scores(frames: Frames) -> Iterator[Block]:
    scores = frames[tables.SCORES]
    if scores["model_written"].any():
        yield Paragraph(MODEL_WRITTEN_NOTE, "Model-written data.", "caution")
    for partition, rows in scores[scores["words"] == "all"].groupby("partition"):
        f1 = dict(zip(rows["system"], rows["f1"], strict=True))
        summary = (
            f"Word F1 on {partition} is {f1[tables.MAX_MATCH]:.1f} with max-match, "
            f"{f1[tables.SEGMENTER]:.1f} with all rules, "
            f"and {f1[tables.EXPORTED_PACK]:.1f} in stock botok with the export."
        )
        if tables.LEARNED_ONLY in f1:
            difference = f1[tables.SEGMENTER] - f1[tables.LEARNED_ONLY]
            summary += f" The hand-written rules change it by {difference:+z.2f}."
        if tables.BASE in f1:
            summary += f" The base segmenter scores {f1[tables.BASE]:.1f}, "
            summary += f"and {f1[tables.CORRECTED_BASE]:.1f} once corrected."
        yield Paragraph(summary, tone="answer")
        yield score_tables.build_word_table(scores, str(partition))
        yield score_tables.build_word_class_table(scores, str(partition))
    method = (
        "Parentheses hold 95% intervals from resampled lines. A word is known if the training gold has it."
    )
    baselines = "max_match" + ", and for corrected_base against base" * (tables.BASE in f1)
    yield Paragraph(f"{method} Gain is measured against {baselines}.", tone="aside")
    if frames[tables.EXPORT]["pack_from_gold"].any():
        yield Paragraph(NO_PACK_NOTE, tone="aside")


def _describe_openings(openings: pd.DataFrame) -> Paragraph:
    if openings.empty:
        return Paragraph("The test is sealed until romani tibetan final-test opens it.", tone="aside")
    text = f"Test openings so far: {len(openings)}."
    if unsealed_count := int((openings["kind"] == UNSEALED).sum()):
        text += f" In {unsealed_count} of them, sealed lines were moved to train or dev."
    text += " Choices made after an opening make later test scores look better than they are."
    return Paragraph(text, tone="caution" if unsealed_count or len(openings) > 1 else "aside")


def _describe_tagger(frames: Frames) -> Iterator[Block]:
    scores, errors = frames[tables.POS_SCORES], frames[tables.POS_ERRORS]
    rules = frames[tables.POS_RULES].dropna(subset="exception_to")
    for partition, rows in scores[scores["words"] == "all"].groupby("partition"):
        accuracy = dict(zip(rows["system"], rows["accuracy"], strict=True))
        summary = (
            f"POS accuracy on {partition} is {accuracy[tables.TAGGER]:.1f}% "
            f"over {rows['gold_words'].iloc[0]:,} words, "
            f"against {accuracy[tables.MOST_FREQUENT_TAG]:.1f}% for each word's most frequent tag."
        )
        yield Paragraph(summary, tone="answer")
        yield score_tables.build_pos_table(scores, str(partition))
    if len(scores):
        method = (
            "Accuracy is measured on the gold words. Joint F1 starts from unsegmented text, and a word needs "
            "both correct boundaries and a correct tag. Punctuation is not scored."
        )
        yield Paragraph(method, tone="aside")
    elif len(rules):
        yield Paragraph("A tagger was learned but not scored, because dev has no tags.", tone="caution")
    caption = f"{pluralize(errors['times'].sum(), 'wrong tag')} on dev."
    yield from _list_rows(tables.POS_ERRORS, errors, caption)
    yield from _list_strongest_rules(tables.POS_RULES, rules)


def _describe_export(frames: Frames) -> Iterator[Block]:
    size, predictions = frames[tables.EXPORT].iloc[0], frames[tables.PREDICTIONS]
    differing, agreement = find_disagreements(predictions)
    dev = predictions[predictions["partition"] == DEV]
    summary = (
        f"The export implements {size['learned_rules']:,} learned rules in {size['botok_rules']:,} botok "
        f"rules. Stock botok gives our segmenter's words, with those rules, on {agreement:.2%} of dev lines."
    )
    if reused_count := int(dev.loc[dev["system"] == tables.EXPORTED_PACK, "seconds"].isna().sum()):
        summary += (
            f" For {reused_count:,} lines whose expected output has not changed, botok's output is reused "
            "from an earlier run. romani tibetan train --verify-all runs botok on every line."
        )
    yield Paragraph(summary, tone="plain" if agreement >= MIN_AGREEMENT else "caution")
    lines = pd.concat([differing, dev[dev["failed"]]]).drop_duplicates()
    caption = "Dev lines on which botok differs from our segmenter, crashes or alters the text."
    columns = "file", "row", "system", "prediction", "failed"
    where = "WHERE partition = 'dev' AND (failed OR NOT agrees)"
    yield from _list_rows(tables.PREDICTIONS, lines, caption, columns, where)


def _describe_errors(errors: pd.DataFrame) -> Iterator[Section]:
    for system in (tables.SEGMENTER, tables.MAX_MATCH):
        rows = errors[errors["system"] == system]
        caption, where = f"{pluralize(rows['times'].sum(), 'error')} on dev.", f"WHERE system = '{system}'"
        listed = _list_rows(tables.ERRORS, rows, caption, tables.ERRORS.names[1:], where)
        named: list[Block] = [replace(block, name=f"{system}_errors") for block in listed]
        yield Section(system, named or [Paragraph("No errors on dev.")])


def _describe_rules(model: Model, rules: pd.DataFrame) -> list[Block]:
    rules = rules.dropna(subset="exception_to")
    summary = (
        f"Training added {len(model.added):,} words to the lexicon and removed {len(model.removed):,}. "
        f"It learned {len(rules):,} rules, which are in rules.RDR and rules.DICT beside this report."
    )
    note = " The rules correct the best path through the word scores, which lie beside this report too."
    return [Paragraph(summary + note * bool(model.scores)), *_list_strongest_rules(tables.RULES, rules)]


def _describe_gold(frames: Frames, skipped_files: Sequence[str]) -> Iterator[Block]:
    gold, conflicts, excluded = frames[tables.GOLD], frames[tables.REVIEW_CONFLICTS], frames[tables.SET_ASIDE]
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(gold["partition"]).items())
    summary = f"Lines: {counts}. Of the train lines, {gold['reviewed'].sum():,} came from reviews."
    if tagged_count := int(gold["tags"].notna().sum()):
        summary += f" {tagged_count:,} of the {len(gold):,} lines have tags."
    yield Paragraph(summary)
    if skipped_files:
        yield Paragraph(describe_skipped_files(skipped_files), tone="caution")
    caption = "Reviewed lines that the rules still get wrong."
    yield from _list_rows(tables.REVIEW_CONFLICTS, conflicts, caption)
    # The words are omitted, because a copy of a test line has the test's words.
    yield from _list_rows(tables.SET_ASIDE, excluded, "Lines set aside.", tables.SET_ASIDE.names[:-1])
