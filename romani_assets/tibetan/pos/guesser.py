"""The initial tag of an unknown word, by naive Bayes over the forms of the gold's infrequent words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from romani_assets.tibetan.script import TSEK
from romani_assets.tibetan.segmentation.best_path import TRANSLITERATED
from romani_assets.tibetan.segmentation.lexicon import NO_POS, Lexicon

NOMINALIZERS = ("པ་", "བ་")
# The key of the tag counts over all words.
PRIOR = "all"
MAX_CANDIDATE_TAGS = 6
# The features are correlated, so their log-likelihoods are scaled down.
FEATURE_WEIGHT = 0.7
# The weight of the prior in each feature's tag counts, in words.
SMOOTHING = 2
# A guess includes the second tag if its log-odds against the first are within this margin.
CERTAINTY_MARGIN = 1.2


def extract_features(word: str, known_tags: Mapping[str, str], lexicon: Lexicon) -> list[str]:
    """Return the features of the normalized `word`, such as the tag of its longest known prefix."""
    syllables = word[:-1].split(TSEK)
    size, prefix, suffix = len(syllables), NO_POS, NO_POS
    for length in range(1, size):
        prefix = known_tags.get(TSEK.join(syllables[:length]) + TSEK, prefix)
        suffix = known_tags.get(TSEK.join(syllables[-length:]) + TSEK, suffix)
    pos = lexicon.forms[word[:-1]][1] if word[:-1] in lexicon.forms else "absent"
    return [
        f"size={min(size, 5)}",
        f"transliterated={bool(TRANSLITERATED.search(word))}",
        f"pos={pos.replace(' ', '_')},{min(size, 3)}",
        f"parts={prefix}+{syllables[-1] if syllables[-1] + TSEK in NOMINALIZERS else suffix}",
        f"first={syllables[0]}{'*' * (size > 1)}",
        f"last={'*' * (size > 1)}{syllables[-1]}",
        *(f"middle={syllable}" for syllable in syllables[1:-1]),
    ]


def build_table(words: Iterable[str], known_tags: Mapping[str, str], lexicon: Lexicon) -> dict[str, str]:
    """Return, for each feature, the number of `words` with each tag, as in NOUN/12/VERB/3."""
    pairs = Counter(
        (feature, known_tags[word])
        for word in words
        for feature in (PRIOR, *extract_features(word, known_tags, lexicon))
    )
    counts = defaultdict(list)
    for (feature, tag), count in pairs.most_common():
        counts[feature].append(f"{tag}/{count}")
    return {feature: "/".join(items) for feature, items in counts.items()}


@lru_cache(2**12)
def _parse_counts(text: str) -> Counter[str]:
    items = text.split("/") if text else []
    return Counter(dict(zip(items[::2], map(int, items[1::2]), strict=True)))


def guess_tags(
    word: str, known_tags: Mapping[str, str], lexicon: Lexicon, table: Mapping[str, str]
) -> list[str]:
    """Return the most probable tag, followed by the second if it is close. An empty `table` gives none."""
    prior, features = _parse_counts(table.get(PRIOR, "")), extract_features(word, known_tags, lexicon)
    feature_counts = [_parse_counts(table.get(feature, "")) for feature in features]
    scores = {}
    for tag, count in prior.most_common(MAX_CANDIDATE_TAGS):
        share = count / prior.total()
        evidence = sum([math.log(counts.get(tag, 0) / share + SMOOTHING) for counts in feature_counts])
        scores[tag] = math.log(share) + FEATURE_WEIGHT * evidence
    ranked = sorted(scores, key=lambda tag: -scores[tag])[:2]
    return [tag for tag in ranked if scores[ranked[0]] - scores[tag] <= CERTAINTY_MARGIN]
