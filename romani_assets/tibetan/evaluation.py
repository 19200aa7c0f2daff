"""Running each system over held-out lines, with timing. Stock botok is slow, so its output is cached."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import NamedTuple

import pandas as pd

from romani_assets.errors import StudyError
from romani_assets.progress import track_progress
from romani_assets.storage.files import compute_fingerprint
from romani_assets.tibetan import tables
from romani_assets.tibetan.botok_export.compiler import Export
from romani_assets.tibetan.botok_export.word_lists import build_word_list_pack
from romani_assets.tibetan.gold.frames import join_items, parse_lines, split_items
from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.model import BASE, Model
from romani_assets.tibetan.scoring import Words, find_differences
from romani_assets.tibetan.script import SYLLABLE
from romani_assets.tibetan.segmentation.stock_botok import load_botok, tokenize_tagged, tokenize_terminated
from romani_assets.tibetan.segmenter import Segmenter

# Enough lines to time stock botok, and to detect a pack that it applies differently from our segmenter.
SAMPLE_SIZE = 100


class Output(NamedTuple):
    """One system's result for one line. `words` is None if botok crashed on the line or altered it."""

    words: Words | None
    seconds: float | None
    tags: Words | None = None
    gold_word_tags: Words | None = None
    agrees: bool | None = None
    cache_key: str | None = None


type OutputCache = Mapping[str, Output]


def predict_lines(model: Model, exported: Export, gold: pd.DataFrame, previous: pd.DataFrame) -> pd.DataFrame:
    """Return the DEV_PREDICTIONS rows of every system for the rows `gold` of tibetan_gold.

    `previous` is an earlier result of this function, or an empty frame. Its botok outputs are reused.
    """
    lines = parse_lines(gold)
    cached = dict(_parse_cached_outputs(previous))
    outputs = {tables.MAX_MATCH: run_max_match(model, lines, cached)}
    if model.manual_rules:
        outputs[tables.LEARNED_ONLY] = run_segmenter(model.with_manual_rules(()), lines)
    outputs[tables.SEGMENTER] = run_segmenter(model, lines)
    outputs[tables.EXPORTED_PACK] = run_export(model, exported, lines, cached)
    if BASE in model.rule_sets:
        if missing_count := int(gold["base"].isna().sum()):
            raise StudyError(f"The base segmenter's output lacks {missing_count:,} held-out lines. Add them.")
        base_words = [cell.split() for cell in gold["base"]]
        outputs[tables.BASE] = [Output(words, None) for words in base_words]
        correct = Segmenter(model).correct_words
        outputs[tables.CORRECTED_BASE] = [Output(*_time_call(correct, words)) for words in base_words]
    return tables.DEV_PREDICTIONS.from_rows(
        (
            *(line.file, line.row, partition, system, join_items(line.words)),
            *(join_items(output.words) or "".join(line.words), output.words is None, output.agrees),
            *(len(SYLLABLE.findall(line.text)), output.seconds),
            *map(join_items, (line.tags, output.tags, output.gold_word_tags)),
            output.cache_key,
        )
        for system, system_outputs in outputs.items()
        for line, partition, output in zip(lines, gold["partition"], system_outputs, strict=True)
    )


def run_segmenter(model: Model, lines: Sequence[Line]) -> list[Output]:
    """Segment `lines` with `model`, and tag its words and the gold words if it has a tagger."""
    segmenter = Segmenter(model)
    # The first call builds the lexicon, which must not count as segmenting time.
    segmenter.words(lines[0].text)
    outputs = []
    for line in lines:
        words, seconds = _time_call(segmenter.words, line.text)
        tags = map(segmenter.tag_words, (words, line.words)) if model.tagger else (None, None)
        outputs.append(Output(words, seconds, *tags))
    return outputs


def run_max_match(model: Model, lines: Sequence[Line], cached: OutputCache) -> list[Output]:
    """Run stock botok with the study's pack, or with the words of the training gold if it has none."""
    pack = model.pack if model.pack.files else build_word_list_pack(model)
    pack_hash = compute_fingerprint(version("botok"), pack.files)
    keys = [compute_fingerprint(pack_hash, line.text) for line in lines]
    outputs = dict(cached)
    if missing := {key: line.text for key, line in zip(keys, lines, strict=True) if key not in cached}:
        tokenize = partial(tokenize_terminated, load_botok(pack))
        for key, text in track_progress(missing.items(), "Running botok with the study's pack", "line"):
            words, seconds = _time_call(tokenize, text)
            outputs[key] = Output(words and _remove_whitespace(words), seconds, cache_key=key)
    return [outputs[key] for key in keys]


def run_export(model: Model, exported: Export, lines: Sequence[Line], cached: OutputCache) -> list[Output]:
    """Run stock botok with the exported pack, and compare it with our segmenter with the exported rules.

    A line's cached output is reused if botok agreed with our segmenter then, and our words and tags have not
    changed since. A sample of lines is always run. If one differs from its cached output, nothing is reused.
    """
    tokenize = partial(tokenize_tagged, load_botok(exported.pack))
    expected = list(map(Segmenter(exported.model).words, (line.text for line in lines)))
    tags = map(Segmenter(model).tag_words, expected) if model.tagger else [None] * len(lines)
    results, botok_version = zip(lines, expected, tags, strict=True), version("botok")
    keys = [compute_fingerprint(botok_version, line.text, *result) for line, *result in results]

    @cache
    def run_line(index: int) -> Output:
        tokens, seconds = _time_call(tokenize, lines[index].text)
        pairs = [(word, tag) for text, tag in tokens or () for word in _remove_whitespace([text])]
        words, botok_tags = zip(*pairs, strict=True) if pairs else (None, None)
        agrees = words is not None and not find_differences(words, expected[index])
        return Output(words, seconds, botok_tags if model.tagger else None, None, agrees, keys[index])

    previous = enumerate(map(cached.get, keys))
    outputs = {index: output._replace(seconds=None) for index, output in previous if output and output.agrees}
    sample = [index for index in select_sample(range(len(lines))) if index in outputs]
    if any(run_line(index)._replace(seconds=None) != outputs.pop(index) for index in sample):
        outputs = {}
    pending = [index for index in range(len(lines)) if index not in outputs]
    for index in track_progress(pending, "Running botok with the exported pack", "line"):
        outputs[index] = run_line(index)
    return [outputs[index] for index in range(len(lines))]


def select_sample[T](items: Sequence[T]) -> Sequence[T]:
    """Return at most SAMPLE_SIZE evenly spaced `items`."""
    return items[:: -(-len(items) // SAMPLE_SIZE)]


def _parse_cached_outputs(previous: pd.DataFrame) -> Iterator[tuple[str, Output]]:
    for row in previous.dropna(subset="cache_key").to_dict("records"):
        words = None if row["failed"] else split_items(row["prediction"])
        tags = split_items(row["predicted_tags"])
        yield row["cache_key"], Output(words, row["seconds"], tags, None, row["agrees"], row["cache_key"])


def _remove_whitespace(tokens: Words) -> list[str]:
    return ["".join(token.split()) for token in tokens if not token.isspace()]


def _time_call[T, R](function: Callable[[T], R], argument: T) -> tuple[R, float]:
    start = time.thread_time()
    return function(argument), time.thread_time() - start
