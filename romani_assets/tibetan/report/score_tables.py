"""The score tables that the report and the CLI both show."""

import pandas as pd

from romani_assets.documents.blocks import TableBlock
from romani_assets.documents.formatting import format_decimal, format_integer
from romani_assets.tibetan import tables

_HEADER = "System", "Precision", "Recall", "F1"


def build_word_table(scores: pd.DataFrame, partition: str) -> TableBlock:
    """Return each system's scores over all words of `partition`, from tibetan_scores."""
    rows, cells = scores[(scores["partition"] == partition) & (scores["words"] == "all")], []
    for _, row in rows.iterrows():
        gain = "" if row["system"] == tables.MAX_MATCH else _format_score(row, "gain")
        cells.append([*_format_word_scores(row), gain, format_integer(row["syllables_per_second"])])
    caption = _format_caption("word scores", rows, partition)
    return TableBlock(f"{partition}_scores", caption, (*_HEADER, "Gain in F1", "Syllables/s"), "l", cells)


def build_word_class_table(scores: pd.DataFrame, partition: str) -> TableBlock:
    """Return each system's scores over the known and the unknown words of `partition`."""
    rows = scores[(scores["partition"] == partition) & (scores["words"] != "all")]
    by_class = rows.sort_values("words", kind="stable").iterrows()
    cells = [[f"{row['words']} ({row['gold_words']:,})", *_format_word_scores(row)] for _, row in by_class]
    caption = _format_caption("scores of known and unknown words", rows, partition)
    return TableBlock(f"{partition}_known_words", caption, ("Words", *_HEADER), "ll", cells)


def build_pos_table(pos_scores: pd.DataFrame, partition: str) -> TableBlock:
    """Return each system's POS scores on `partition`, from tibetan_pos_scores."""
    rows, cells = pos_scores[pos_scores["partition"] == partition], []
    for system, group in rows.groupby("system", sort=False):
        accuracies = (_format_score(row, "accuracy") for _, row in group.iterrows())
        cells.append([str(system), *accuracies, _format_score(group.iloc[0], "joint_f1")])
    header = "System", "Accuracy", "Known words", "Unknown words", "Joint F1"
    caption = _format_caption("POS scores", rows, partition)
    return TableBlock(f"{partition}_pos_scores", caption, header, "l", cells)


def _format_word_scores(row: pd.Series) -> list[str]:
    return [row["system"], *(_format_score(row, name) for name in ("precision", "recall", "f1"))]


def _format_caption(subject: str, rows: pd.DataFrame, partition: str) -> str:
    return f"Tibetan {subject} on {partition}" + " (model-written gold)" * bool(rows["model_written"].any())


def _format_score(row: pd.Series, name: str) -> str:
    if pd.isna(row[name]) or not row["gold_words"]:
        return "–"
    value, low, high = (format_decimal(row[name + suffix], digits=1) for suffix in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"
