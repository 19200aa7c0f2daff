"""Tibetan POS tagging: accuracy, speed and the export, beside RDRPOSTagger.

    python -m benchmarks.tibetan_pos STUDY [--pack DIR] [--partition test] [--bordr DIR --fraction 0.25]

RDRPOSTagger is GPL and not a dependency: `pip install --target DIR bordr`.
With --bordr, only the two taggers run.
"""

from collections.abc import Iterable, Sequence

from benchmarks.tibetan_common import build_parser, measure_call, print_result, read_partitions, run_bordr
from romani_assets.tibetan.botok_export.compiler import export_model
from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.model import POS
from romani_assets.tibetan.pos.training import learn_tagger
from romani_assets.tibetan.rdr.learner import Thresholds
from romani_assets.tibetan.scoring import count_words, strip_word
from romani_assets.tibetan.segmentation.pack import read_pack
from romani_assets.tibetan.segmentation.stock_botok import load_botok, tokenize_tagged
from romani_assets.tibetan.segmentation.word_lists import read_word_lists
from romani_assets.tibetan.segmenter import Segmenter
from romani_assets.tibetan.training import train_model

# Stock botok with an export is timed on every line at this interval.
TIMING_INTERVAL = 10


def score_tags(
    lines: Sequence[Line], outputs: Iterable[Iterable[tuple[str, str]]], known: set[str]
) -> dict[str, float]:
    """Return the joint F1 of words and tags, without punctuation. On gold words, it equals the accuracy."""
    counts = []
    for line, output in zip(lines, outputs, strict=True):
        words, tags = zip(*output, strict=True)
        counts.append(count_words(line.words, words, known, line.tags or (), tags))
    return {
        group: 200
        * sum(c[group].correct for c in counts)
        / sum(c[group].gold + c[group].predicted for c in counts)
        for group in ("all", "known", "unknown")
    }


def main() -> None:
    options = build_parser(__doc__).parse_args()
    train, held_out, pack_directory = read_partitions(options)
    known = {strip_word(word) for line in train for word in line.words}
    print_result("data", train_words=sum(len(line.words) for line in train), partition=options.partition)

    def score_gold_words(tags: Iterable[Sequence[str]]) -> dict[str, float]:
        pairs = (
            zip(line.words, line_tags, strict=True) for line, line_tags in zip(held_out, tags, strict=True)
        )
        return score_tags(held_out, pairs, known)

    pack = read_pack(pack_directory, "pack")
    lexicon, pack_seconds = measure_call(lambda: read_word_lists(pack).lexicon)
    rule_set, seconds = measure_call(lambda: learn_tagger(train, lexicon, Thresholds()))
    assert rule_set, "The gold has no tags."
    tagger = Segmenter(train_model([], pack).with_rule_set(POS, rule_set))
    scores = score_gold_words(tagger.tag_words(line.words) for line in held_out)
    print_result(
        "tagger", **scores, rules=len(rule_set.numbers), learning_s=seconds, reading_pack_s=pack_seconds
    )
    if options.bordr:
        corpus = ((line.words, line.tags or ()) for line in train)
        tags, peer_seconds = run_bordr(options.bordr, corpus, (line.words for line in held_out))
        print_result("bordr", **score_gold_words(tags), learning_s=peer_seconds, ratio=peer_seconds / seconds)
        return

    model, texts = train_model(train, pack), [line.text for line in held_out]
    segmenter = Segmenter(model)
    segmenter.tag(texts[0])
    words, segmenting_seconds = measure_call(lambda: list(map(segmenter.words, texts)))
    _, tagging_seconds = measure_call(lambda: list(map(segmenter.tag_words, words)))
    scores = score_tags(held_out, map(segmenter.tag, texts), known)
    print_result("joint", **scores, tagging_cost=tagging_seconds / segmenting_seconds)

    export = export_model(model)
    print_result(
        "exported_words_our_tags", **score_tags(held_out, map(Segmenter(export.model).tag, texts), known)
    )
    sample, times = texts[::TIMING_INTERVAL], []
    for name, tokenizer in (("botok", load_botok(pack)), ("export", load_botok(export.pack))):
        outputs = [tokenize_tagged(tokenizer, text) or [(text, "X")] for text in texts]
        times.append(
            measure_call(lambda tokenizer=tokenizer: [tokenize_tagged(tokenizer, text) for text in sample])[1]
        )
        print_result(name, **score_tags(held_out, outputs, known), slowdown=times[-1] / times[0])


if __name__ == "__main__":
    main()
