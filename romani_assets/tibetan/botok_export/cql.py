"""The syntax of botok's adjustment rules, and CQL tests for the columns that depend on a word's text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from romani_assets.tibetan.script import PARTICLES, TSEK
from romani_assets.tibetan.segmentation.features import MAX_SIZE, NO_ENDING

IS_TEXT, IS_NOT_TEXT = 'chunk_type="TEXT"', 'chunk_type!="TEXT"'
ANY_SYLLABLE = f"[^{TSEK}]+"
# Python's csv module, through which botok reads rules, rejects a cell of 131,072 characters.
MAX_LIST_LENGTH = 50_000
# The changes for the two parts of a syllable that is split before its particle.
HOST = 'affix_host="True" & affix="False"'
PARTICLE = 'pos="PART" & affix="True" & affix_host="False"'


class BotokRule(NamedTuple):
    pattern: str
    position: str
    operation: str
    changes: str
    comment: str = ""


def format_botok_rules(rules: Iterable[BotokRule]) -> str:
    """Return the text of a botok rule file."""
    return "".join(f"# {rule.comment}\n" * bool(rule.comment) + "\t".join(rule[:4]) + "\n" for rule in rules)


def format_slot(*tests: str) -> str:
    """Return a CQL slot that requires all of `tests`."""
    return f"[{' & '.join(tests)}]"


def build_assignment(pattern: str, values: dict[str, str], position: int = 1, comment: str = "") -> BotokRule:
    """Return a rule that sets the attributes `values` on the slot at `position` of `pattern`."""
    changes = format_slot(*(f'{name}="{value}"' for name, value in values.items()))
    return BotokRule(pattern, str(position), "=", changes, comment)


def build_context_rule(tests: list[tuple[int, str]], values: dict[str, str], comment: str) -> BotokRule:
    """Return a rule that sets `values` on a token. Each of `tests` applies at its offset from that token."""
    offsets, slots = [0, *(offset for offset, _ in tests)], []
    for slot_offset in range(min(offsets), max(offsets) + 1):
        slot = {test for offset, test in tests if offset == slot_offset}
        slots.append(format_slot(*sorted(slot if IS_NOT_TEXT in slot else {*slot, IS_TEXT}, key=_rank_test)))
    return build_assignment(" ".join(slots), values, 1 - min(offsets), comment)


def _rank_test(test: str) -> tuple[bool, bool, str]:
    """Order attribute tests first, then the slower text tests, then those that nearly every token passes."""
    return test in ('rdr_tag="P"', 'rdr_pos="sure"', IS_TEXT), test.startswith('"'), test


def _escape_text(text: str) -> str:
    # In addition to regex syntax, botok interprets quotes, # and |.
    return re.sub("[^\\w/\u0f00-\u0fff]", lambda match: f"\\U{ord(match[0]):08x}", text)


def format_alternatives(values: Iterable[str]) -> str:
    """Return a regex that matches any of the literal `values`."""
    return "|".join(sorted(map(_escape_text, values)))


def _format_trie(words: Sequence[str]) -> str:
    """Return a regex for the sorted `words` with common prefixes factored out, which botok parses faster."""
    branches, letters = [], ""
    for letter, group in groupby(filter(None, words), key=lambda word: word[0]):
        if rest := _format_trie([word[1:] for word in group]):
            branches.append(_escape_text(letter) + rest)
        else:
            letters += _escape_text(letter)
    branches += [f"[{letters}]" if len(letters) > 1 else letters] * bool(letters)
    is_optional = "" in words and bool(branches)
    needs_group = len(branches) > 1 or (is_optional and not letters)
    return (f"(?:{'|'.join(branches)})" if needs_group else "".join(branches)) + "?" * is_optional


def format_word_test(words: Iterable[str]) -> str:
    """Return a test for any of the normalized `words`. In botok, a host has no final tsek."""
    stems = sorted({word.removesuffix(TSEK) or TSEK for word in words})
    return f'"{_format_trie(stems) if len(stems) > 50 else f"({format_alternatives(stems)})"}{TSEK}?"'


def format_word_tests(words: Sequence[str]) -> Iterator[str]:
    """Yield tests that together cover `words`, each short enough for a botok rule."""
    batch_size = max(1, MAX_LIST_LENGTH * len(words) // (sum(map(len, words)) + 5 * len(words) + 1))
    return (format_word_test(words[start : start + batch_size]) for start in range(0, len(words), batch_size))


def format_text_test(column: str, values: set[str]) -> str | None:
    """Return the test for `values` of `column`, or None if the column is not a function of the text alone."""
    match column:
        case "word":
            return format_word_test(values)
        case "firstSyllable":
            return f'"({format_alternatives(values)})({TSEK}.*)?"'
        case "lastSyllable":
            return f'"(.*{TSEK})?({format_alternatives(values)}){TSEK}?"'
        case "size":
            sizes = sorted(map(int, values))
            regexes = [TSEK.join([ANY_SYLLABLE] * size) + ".*" * (size == MAX_SIZE) for size in sizes]
            return f'"({"|".join(regexes)}){TSEK}?"'
        case "ending" if NO_ENDING in values:
            return f'"(?!.*[^{TSEK}]({PARTICLES}){TSEK}?$).+"'
        case "ending":
            return f'".*[^{TSEK}]({format_alternatives(values)}){TSEK}?"'
    return None


def group_by_value(table: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Return each value of `table` with its keys, both sorted."""
    keys = defaultdict(list)
    for key, value in sorted(table.items()):
        keys[value].append(key)
    return sorted(keys.items())
