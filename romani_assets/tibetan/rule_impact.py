"""Scoring each hand-written rule on dev, against the same model without it."""

from collections.abc import Sequence

import pandas as pd

from romani_assets.storage.layout import DEV
from romani_assets.tibetan import script, tables
from romani_assets.tibetan.explain import find_inactive_rules
from romani_assets.tibetan.gold.frames import parse_lines
from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.scoring import match_words
from romani_assets.tibetan.segmenter import Segmenter


def score_manual_rules(model: Model, gold: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_manual_rules, from the dev rows of `gold`."""
    lines = {line: script.normalize_text(line.text) for line in parse_lines(gold[gold["partition"] == DEV])}
    problems = {problem.row: problem.message for problem in find_inactive_rules(model)}
    segmenter, rows = Segmenter(model), []
    for rule in model.manual_rules:
        # A rule can change only lines that have its syllables, with or without an affixed particle.
        syllables = script.split_syllables(rule.text.partition("#")[0])[1]
        stems = [syllable[: script.get_host_length(syllable) or None].rstrip("འ") for syllable in syllables]
        candidates = [line for line, text in lines.items() if all(stem in text for stem in stems)]
        ablated = model.with_manual_rules(other for other in model.manual_rules if other is not rule)
        before, after = (_find_correct_words(s, candidates) for s in (Segmenter(ablated), segmenter))
        fixed, broken = ({word[:2] for word in words} for words in (after - before, before - after))
        rows.append((rule.row, rule.text, len(fixed), len(broken), problems.get(rule.row)))
    return tables.MANUAL_RULES.from_rows(rows)


def _find_correct_words(segmenter: Segmenter, lines: Sequence[Line]) -> set[tuple[int, script.Span, str]]:
    """Return a (line index, span, value) for each correctly segmented word and each correctly tagged one."""
    correct = set()
    for index, line in enumerate(lines):
        matches = match_words(line.words, segmenter.words(line.text))
        if line.tags and segmenter.model.tagger:
            matches |= match_words(line.words, line.words, line.tags, segmenter.tag_words(line.words))
        correct |= {(index, *match) for match in matches}
    return correct
