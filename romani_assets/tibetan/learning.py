"""Learning a model from the tibetan_gold table, and the tables that describe the model."""

from dataclasses import replace

import pandas as pd

from romani_assets.progress import logger
from romani_assets.storage.layout import TRAIN
from romani_assets.tibetan import tables
from romani_assets.tibetan.corrections import Conflict, apply_reviews
from romani_assets.tibetan.files import StudyFiles
from romani_assets.tibetan.gold.frames import join_items, parse_lines, split_items
from romani_assets.tibetan.gold.lines import format_words
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.rdr.files import format_condition
from romani_assets.tibetan.rdr.learner import Thresholds
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import walk_rules
from romani_assets.tibetan.segmentation.pack import Pack, read_pack
from romani_assets.tibetan.segmentation.pack_rules import parse_pack_rules
from romani_assets.tibetan.segmentation.tags import tag_tokens
from romani_assets.tibetan.training import train_model


def learn_model(
    files: StudyFiles, gold: pd.DataFrame, min_gain: int | None, append: bool
) -> tuple[Model, list[Conflict]]:
    """Learn a model from the train rows of `gold`, and append exceptions for the reviewed rows.

    `min_gain` defaults to that of the stored model. With `append`, start from the stored model if it was
    learned from the same gold, pack and `min_gain`.
    """
    input_hashes = files.compute_input_hashes()
    model = Model.load(files.model_path) if files.model_path.exists() and (append or not min_gain) else None
    stored_gain = int(model.metadata["gain"]) if model else Thresholds.gain
    min_gain = min_gain or stored_gain
    rows = gold[gold["partition"] == TRAIN]
    lines = parse_lines(rows)
    if not (model and append and min_gain == stored_gain and is_appendable(model, files)):
        pack = load_pack(files)
        logger.info(f"Learning Tibetan rules from {len(lines):,} lines")
        base_words = list(map(split_items, rows["base"])) if rows["base"].notna().any() else None
        model = train_model(lines, pack, Thresholds(min_gain, max(min_gain - 1, 1)), base_words)
    model, conflicts = apply_reviews(model, lines, parse_lines(rows[rows["reviewed"]]))
    return replace(model, metadata={**input_hashes, "gain": str(min_gain)}), conflicts


def is_appendable(model: Model, files: StudyFiles) -> bool:
    """Return whether only the reviews have changed. If not, `model` may know lines that are now held out."""
    input_hashes = files.compute_input_hashes()
    return all(model.metadata[name] == input_hashes[name] for name in ("gold", "pack"))


def load_pack(files: StudyFiles) -> Pack:
    """Read and validate the study's pack. Return an empty pack if it has none."""
    if not files.pack_directory.exists():
        return Pack()
    name = files.format_path(files.pack_directory)
    pack = read_pack(files.pack_directory, name)
    parse_pack_rules(pack, name)
    return pack


def build_lexicon_frame(model: Model) -> pd.DataFrame:
    """Return the rows of tibetan_lexicon."""
    changes = {"added": model.added, "removed": model.removed}
    return tables.LEXICON.from_rows(
        (word, change, *counts) for change, words in changes.items() for word, counts in words.items()
    )


def build_rules_frame(rule_set: RuleSet | None) -> pd.DataFrame:
    """Return the rows of tibetan_rules or tibetan_pos_rules, which has none if there is no tagger."""
    numbers, rows = rule_set.numbers if rule_set else {}, []
    for *ancestors, rule in walk_rules(rule_set.rules if rule_set else []):
        parent, condition = numbers[ancestors[-1]] if ancestors else None, format_condition(rule.condition)
        rows.append((numbers[rule], parent, condition, rule.label, rule.support, rule.broken, rule.example))
    return tables.RULES.from_rows(rows)


def build_conflict_frame(conflicts: list[Conflict]) -> pd.DataFrame:
    """Return the rows of tibetan_review_conflicts."""
    rows = []
    for line, output, reason, other in conflicts:
        gold, location = format_words(line.words, line.tags), other and other.location
        other_gold = other and format_words(other.words, line.tags and other.tags)
        rows.append((line.file, line.row, gold, join_items(output), reason, location, other_gold))
    return tables.REVIEW_CONFLICTS.from_rows(rows)


def build_tags_frame(model: Model, gold: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_tags for the train rows of `gold`."""

    rows = []
    for line in parse_lines(gold[gold["partition"] == TRAIN]):
        clauses = []
        for text, word_starts in line.get_clauses():
            words, _, starts = model.max_match.match(text)
            clauses.append(format_words(words, tag_tokens(text, starts, word_starts)))
        rows.append((line.file, line.row, " ".join(clauses)))
    return tables.TAGS.from_rows(rows)
