"""Scores and error lists, computed from the tibetan_predictions table."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from romani_assets.stats.paired import compute_f1_difference, compute_f1_interval
from romani_assets.storage.layout import DEV, TRAIN
from romani_assets.tibetan import tables
from romani_assets.tibetan.scoring import WordCounts, count_words, find_differences, strip_word

# The share of dev lines on which stock botok must give our segmenter's words.
MIN_AGREEMENT = 0.999

type Counts = dict[str, NDArray[np.int64]]


def compute_scores(predictions: pd.DataFrame, gold: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_scores."""
    train = gold[gold["partition"] == TRAIN]
    known = set(map(strip_word, set(" ".join(train["gold"]).split())))
    counts, rows = {}, []
    for (partition, system), lines in predictions.groupby(["partition", "system"], sort=False):
        pairs = zip(lines["gold"], lines["prediction"], strict=True)
        counts[system] = _stack_counts(count_words(a.split(), b.split(), known) for a, b in pairs)
        baseline = counts[tables.BASE if system == tables.CORRECTED_BASE else tables.MAX_MATCH]
        timed = lines.dropna(subset="seconds")
        speed = timed["syllables"].sum() / max(timed["seconds"].sum(), 1e-9) if len(timed) else None
        for words, (correct, expected, predicted) in counts[system].items():
            # With the same count on both sides, F1 equals precision or recall.
            sides = (predicted, predicted), (expected, expected), (predicted, expected)
            scores = [score for side in sides for score in compute_f1_interval(correct, *side)]
            baseline_correct, _, baseline_predicted = baseline[words]
            gain = compute_f1_difference(correct, predicted, baseline_correct, baseline_predicted, expected)
            scores += gain[:3]
            rows.append((partition, system, words, expected.sum(), *(100 * np.array(scores)), speed))
    return tables.SCORES.from_rows((*row, gold["model_written"].any()) for row in rows)


def compute_pos_scores(predictions: pd.DataFrame, gold: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_pos_scores, from the lines that have gold tags."""
    train = gold[gold["partition"] == TRAIN].dropna(subset="tags")
    tagged = predictions.dropna(subset="gold_tags")
    if train.empty or tagged.empty:
        return tables.POS_SCORES.empty()
    most_frequent = _find_most_frequent_tags(train)

    def tag_baseline(words: str) -> str:
        return " ".join(most_frequent.get(strip_word(word), most_frequent[""]) for word in words.split())

    segmenter = tagged[tagged["system"] == tables.SEGMENTER]
    systems = {
        tables.MOST_FREQUENT_TAG: segmenter.assign(
            predicted_tags=segmenter["prediction"].map(tag_baseline),
            gold_word_tags=segmenter["gold"].map(tag_baseline),
        ),
        tables.LEARNED_ONLY: tagged[tagged["system"] == tables.LEARNED_ONLY],
        tables.TAGGER: segmenter,
        tables.EXPORTED_PACK: tagged[tagged["system"] == tables.EXPORTED_PACK],
    }
    rows = []
    for system, system_lines in systems.items():
        for partition, lines in system_lines.groupby("partition"):
            joint = _count_tagged_words(lines, "prediction", "predicted_tags", most_frequent)
            on_gold = {}
            if system != tables.EXPORTED_PACK:
                on_gold = _count_tagged_words(lines, "gold", "gold_word_tags", most_frequent)
            for words, counts in joint.items():
                accuracy = 100 * np.array(compute_f1_interval(*on_gold[words])) if on_gold else [None] * 3
                joint_f1 = 100 * np.array(compute_f1_interval(*counts))
                rows.append((partition, system, words, counts[1].sum(), *accuracy, *joint_f1))
    return tables.POS_SCORES.from_rows((*row, gold["model_written"].any()) for row in rows)


def list_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_errors."""
    errors = []
    for line in predictions[predictions["partition"] == DEV].to_dict("records"):
        for _, expected, actual in find_differences(line["gold"].split(), line["prediction"].split()):
            kind = "missed cut" if len(actual) == 1 else "extra cut" if len(expected) == 1 else "moved cut"
            errors.append(((line["system"], " ".join(expected), " ".join(actual), kind), line))
    return tables.ERRORS.from_rows(_count_errors(errors))


def list_pos_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of tibetan_pos_errors."""
    lines = predictions[(predictions["partition"] == DEV) & (predictions["system"] == tables.SEGMENTER)]
    errors = []
    for line in lines.dropna(subset=["gold_tags", "gold_word_tags"]).to_dict("records"):
        words = map(strip_word, line["gold"].split())
        triples = zip(words, line["gold_tags"].split(), line["gold_word_tags"].split(), strict=True)
        errors += [((word, gold, tag), line) for word, gold, tag in triples if word and gold != tag]
    return tables.POS_ERRORS.from_rows(_count_errors(errors))


def find_disagreements(predictions: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Return the dev lines on which stock botok and our segmenter differ, and the share of the others."""
    lines = predictions[(predictions["system"] == tables.EXPORTED_PACK) & (predictions["partition"] == DEV)]
    agrees = lines["agrees"].astype(bool)
    return lines[~agrees], float(agrees.mean())


def _find_most_frequent_tags(train: pd.DataFrame) -> dict[str, str]:
    """Map each stripped word to its most frequent tag, and "" to that of the rarest words."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    pairs = Counter(zip(" ".join(train["gold"]).split(), " ".join(train["tags"]).split(), strict=True))
    for (word, tag), count in pairs.items():
        counts[strip_word(word)][tag] += count
    counts.pop("", None)
    min_count = min(tags.total() for tags in counts.values())
    counts[""] = Counter(tag for tags in counts.values() if tags.total() == min_count for tag in tags)
    return {word: tags.most_common(1)[0][0] for word, tags in counts.items()}


def _count_tagged_words(lines: pd.DataFrame, column: str, tag_column: str, known: Container[str]) -> Counts:
    # A line on which botok failed is one word without a tag.
    columns = lines["gold"], lines[column], lines["gold_tags"], lines[tag_column].fillna("_")
    return _stack_counts(
        count_words(gold.split(), words.split(), known, gold_tags.split(), tags.split())
        for gold, words, gold_tags, tags in zip(*columns, strict=True)
    )


def _stack_counts(line_counts: Iterable[dict[str, WordCounts]]) -> Counts:
    """Return an array per word class, with the rows correct, gold and predicted, and a column per line."""
    lines = list(line_counts)
    return {words: np.array([counts[words] for counts in lines]).T for words in lines[0]}


def _count_errors(errors: Sequence[tuple[tuple[str, ...], Mapping]]) -> Iterator[tuple[object, ...]]:
    """Yield each distinct error with its count and the location of the first line that has it."""
    first_locations = {error: f"{line['file']}, row {line['row']}" for error, line in reversed(errors)}
    for error, count in Counter(error for error, _ in errors).most_common():
        yield *error, count, first_locations[error]
