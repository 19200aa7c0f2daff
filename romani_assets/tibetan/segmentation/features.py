"""The columns that a segmentation rule can test. Stock botok can test each of COLUMNS too."""

import re

from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import Row
from romani_assets.tibetan.script import PARTICLES, TSEK
from romani_assets.tibetan.segmentation.lexicon import AMBIGUOUS_POS

JOIN_COLUMNS = ("joinsLeft", "joinsRight")
# The columns that depend on the word alone.
WORD_COLUMNS = ("word", "tag", "firstSyllable", "lastSyllable", "size", "ending", *JOIN_COLUMNS)
COLUMNS = (*WORD_COLUMNS, "pos")
# Rules for another segmenter's tokens also see the tag that our own segmenter's words imply.
BASE_COLUMNS = (*COLUMNS, "suggestion")
MAX_SIZE = 4
NO_ENDING = "none"
# The upper bound of each class of the rate at which a token is only a part of a word.
JOIN_CLASSES = {"never": 0.05, "seldom": 0.2, "sometimes": 0.4, "often": 0.6, "mostly": 1.0}
# The class of an unlisted token of one syllable, and of several.
DEFAULT_JOIN_CLASSES = ("often", "seldom")

_ENDING = re.compile(f"[^{TSEK}]({PARTICLES}){TSEK}$")


def compute_word_row(rule_set: RuleSet, word: str) -> Row:
    """Return the values of WORD_COLUMNS for the normalized `word`."""
    syllables = word.removesuffix(TSEK).split(TSEK)
    ending, default = _ENDING.search(word), DEFAULT_JOIN_CLASSES[len(syllables) > 1]
    size, tables = str(min(len(syllables), MAX_SIZE)), rule_set.tables
    joins = tables["joinsLeft"].get(word, default), tables["joinsRight"].get(word, default)
    tag, particle = rule_set.get_initial_tag(word), ending[1] if ending else NO_ENDING
    return word, tag, syllables[0], syllables[-1], size, particle, *joins


def compute_row(ambiguous_words: frozenset[str], rule_set: RuleSet, token: tuple[str, ...]) -> Row:
    """Return the row of `token`, which is a word, its POS and, for BASE_COLUMNS, a suggestion."""
    word, pos, *suggestion = token
    return *compute_word_row(rule_set, word), AMBIGUOUS_POS if word in ambiguous_words else pos, *suggestion
