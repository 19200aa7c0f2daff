"""The columns that a POS rule can test, and the sequences that it sees."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from romani_assets.tibetan.pos.guesser import NOMINALIZERS, guess_tags
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Row
from romani_assets.tibetan.script import CLAUSE, TSEK
from romani_assets.tibetan.segmentation.features import MAX_SIZE
from romani_assets.tibetan.segmentation.lexicon import NO_POS, Lexicon, find_particles, normalize_word

COLUMNS = (
    *("word", "tag", "firstSyllable", "lastSyllable", "size", "pos", "stemTag"),
    *("tags", "frequency", "guess"),
)
# The value of `tags` and `frequency` for a word that the training gold lacks.
UNKNOWN = "unknown"
# The value of `guess` for any other word.
KNOWN = "known"
# The lower bound of each frequency class.
FREQUENCY_CLASSES = {"frequent": 10, "occasional": 3, "rare": 1, UNKNOWN: 0}
# Precedes a particle that is affixed to the previous word, as in -ར་.
PARTICLE_MARK = "-"
# With PUNCT, NUM or X appended, the dictionary key for unknown punctuation, numbers or foreign words.
CLASS_PREFIX = "TAG4UNKN-"


@lru_cache(2**15)
def _get_key(word: str) -> str:
    return normalize_word(word) if CLAUSE.match(word) else ""


def find_sequences(words: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the start index and the normalized words of each run of Tibetan words in `words`."""
    keys = list(map(_get_key, words))
    for index, is_particle in enumerate(find_particles(words)):
        if is_particle:
            keys[index] = PARTICLE_MARK + keys[index]
    start = 0
    for is_tibetan, group in groupby(keys, bool):
        sequence = list(group)
        if is_tibetan:
            yield start, sequence
        start += len(sequence)


def compute_row(lexicon: Lexicon, rule_set: RuleSet, word: str) -> Row:
    """Return the values of COLUMNS for the normalized `word`."""
    entries, tables = rule_set.dictionary, rule_set.tables
    syllables = word.removesuffix(TSEK).split(TSEK)
    pos = lexicon.get_pos(word[:-1]) if word[:-1] in lexicon.forms else "absent"
    if len(syllables) > 1 and syllables[-1] + TSEK in NOMINALIZERS:
        stem = word[: -len(NOMINALIZERS[0])]
        stem_tag = entries.get(stem, NO_POS)
        pos += f"+{lexicon.get_pos(stem[:-1])}" * (word not in entries)
    else:
        stem_tag = "+" + next(filter(None, (entries.get(word + suffix) for suffix in NOMINALIZERS)), NO_POS)
    count = int(tables["count"].get(word, 0))
    frequency = next(name for name, bound in FREQUENCY_CLASSES.items() if count >= bound)
    guesses = [] if word in entries else guess_tags(word, entries, lexicon, tables["guesser"])
    return (
        *(word, guesses[0] if guesses else rule_set.get_initial_tag(word), syllables[0], syllables[-1]),
        *(str(min(len(syllables), MAX_SIZE)), pos, stem_tag),
        *(tables["tags"].get(word, UNKNOWN), frequency, "/".join(guesses) or KNOWN),
    )
