"""Learning a POS tagger: a dictionary of most frequent tags, and rules that correct it and the guesser."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.pos import features
from romani_assets.tibetan.pos.features import COLUMNS, compute_row
from romani_assets.tibetan.pos.guesser import build_table
from romani_assets.tibetan.rdr.cases import split_folds
from romani_assets.tibetan.rdr.files import DEFAULT, parse_templates
from romani_assets.tibetan.rdr.learner import EventCounts, Thresholds, learn_out_of_fold
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.script import CLAUSE
from romani_assets.tibetan.segmentation.lexicon import Lexicon, get_fallback_pos

FOLD_COUNT = 10
# A word's `tags` value omits tags with a smaller share of its occurrences.
MIN_TAG_SHARE = 0.05

TEMPLATES = parse_templates("""
    guess, guess prevTag1, guess nextTag1, guess nextWord1, guess prevWord1,
    frequency pos, frequency stemTag, frequency size, frequency pos size, frequency pos stemTag,
    word, prevTag1, nextTag1, prevWord1, nextWord1, tags prevTag1, tags nextTag1, tags nextWord1,
    tags prevWord1, tags prevTag1 nextTag1, prevTag1 word, word nextTag1, prevWord1 word, word nextWord1,
    prevTag1 word nextTag1, tags nextTag1 nextTag2, tags prevTag2 prevTag1, word nextTag1 nextTag2,
    prevTag2 prevTag1 word, prevTags1 word, word nextTags1, tags nextTags1, tags prevTags1,
    prevLastSyllable1 word, prevTag1 prevLastSyllable1 word, prevTag1 prevSize1 word, tags size nextWord1,
    tags size nextTag1, tags lastSyllable nextTag1, tags nextWord1 nextWord2, tags nextWord1 nextTag2,
    tags prevTag1 nextWord1, word nextWord2, prevWord2 word, prevTag1 word nextWord1, tags size prevWord1,
    tags size prevTag1, tags pos nextTag1, frequency nextTag1, frequency size nextWord1,
    frequency size nextTag1, stemTag nextTag1, stemTag nextWord1, pos nextWord1, pos nextTag1, size nextWord1,
    lastSyllable nextTag1, tags nextTags1 nextTag2, tags prevTag1 prevSize1, tags prevLastSyllable1,
    tags prevTag1 prevLastSyllable1, word prevTag1 nextTags1, word prevStemTag1, tags prevPos1,
    prevTag1 nextTag1, size prevTag1 nextTag1, tags frequency nextTag1
""")


def get_tagged_sequences(line: Line) -> list[tuple[list[str], Sequence[str]]]:
    """Return the normalized words and the gold tags of each run of Tibetan words, if `line` has tags."""
    if not line.tags:
        return []
    return [
        (words, line.tags[start : start + len(words)]) for start, words in features.find_sequences(line.words)
    ]


def learn_tagger(lines: Sequence[Line], lexicon: Lexicon, thresholds: Thresholds) -> RuleSet | None:
    """Learn from the tagged members of `lines`, or return None if there are none."""
    sequences = [sequence for line in lines for sequence in get_tagged_sequences(line)]
    if not sequences:
        return None
    folds = split_folds(sequences, FOLD_COUNT)
    counts = [Counter(pair for sequence in fold for pair in zip(*sequence, strict=True)) for fold in folds]
    # Rare words resemble unknown ones, so the default is the tag of the most distinct words.
    default = _get_most_common(Counter(tag for _, tag in set().union(*counts)))
    build_tables, get_row = partial(_build_tables, default, lexicon), partial(compute_row, lexicon)
    rule_set = learn_out_of_fold(folds, counts, build_tables, get_row, COLUMNS, TEMPLATES, thresholds)
    return replace(rule_set, dictionary=rule_set.dictionary | _learn_other_tags(lines))


def _get_most_common(counts: Mapping[str, int]) -> str:
    return min(counts, key=lambda tag: (-counts[tag], tag)) if len(counts) > 1 else next(iter(counts))


def _build_tables(default: str, lexicon: Lexicon, counts: EventCounts) -> RuleSet:
    by_word: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for (word, tag), count in counts.items():
        by_word[word][tag] = count
    entries, tags, totals = {DEFAULT: default}, {}, {}
    for word, tag_counts in sorted(by_word.items()):
        total = sum(tag_counts.values())
        entries[word] = best = _get_most_common(tag_counts)
        others = [tag for tag, count in tag_counts.items() if tag != best and count >= MIN_TAG_SHARE * total]
        tags[word], totals[word] = "/".join([best, *sorted(others)]), str(total)
    infrequent = (
        word for word, total in totals.items() if int(total) < features.FREQUENCY_CLASSES["frequent"]
    )
    guesser = build_table(infrequent, entries, lexicon)
    return RuleSet([], entries, {"tags": tags, "count": totals, "guesser": guesser})


def _learn_other_tags(lines: Sequence[Line]) -> dict[str, str]:
    """Return the most frequent tag of each word that is not Tibetan letters, and of each class of them."""
    pairs = Counter(pair for line in lines if line.tags for pair in zip(line.words, line.tags, strict=True))
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (word, tag), count in pairs.items():
        if not CLAUSE.match(word):
            counts[word][tag] += count
            counts[features.CLASS_PREFIX + get_fallback_pos(word)][tag] += count
    return {key: _get_most_common(tag_counts) for key, tag_counts in sorted(counts.items())}
