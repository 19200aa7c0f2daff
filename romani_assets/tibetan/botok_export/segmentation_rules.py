"""Segmentation rules as botok adjustment rules.

botok runs every rule in order and has no exceptions. So the rules first set each token's feature attributes,
then write its tag to the attribute `rdr`, where exceptions overwrite parents, then split and join.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from romani_assets.tibetan.botok_export import cql
from romani_assets.tibetan.botok_export.cql import ANY_SYLLABLE, IS_TEXT, BotokRule, build_assignment
from romani_assets.tibetan.rdr.decision_list import Group
from romani_assets.tibetan.rdr.files import DEFAULT, DEFAULT_KEYS, SUFFIX
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE
from romani_assets.tibetan.script import MAX_HOST_LENGTH, PARTICLES, TSEK, get_host_length
from romani_assets.tibetan.segmentation.features import DEFAULT_JOIN_CLASSES, JOIN_COLUMNS
from romani_assets.tibetan.segmentation.lexicon import AMBIGUOUS_POS, DAGDRA, EMPTY_POS, NO_POS
from romani_assets.tibetan.segmentation.tags import PERFECT, get_syllable_marks

# Each pass joins pairs, so a word can consist of 16 tokens.
JOIN_PASSES = 4

# botok has wrong syllable offsets for a particle that it has joined to a following པ or བ.
_PARTICLE_DAGDRA = re.compile(f"({PARTICLES}|འ[ིོ](འོ|འམ|འང)){TSEK}({'|'.join(DAGDRA)})")


def build_feature_rules(
    columns: Collection[str], edge_sides: Collection[int], rule_set: RuleSet, ambiguous_words: Collection[str]
) -> Iterator[BotokRule]:
    """Yield rules that set the attributes to test `columns`, and clause edges on `edge_sides` (-1, 1)."""
    entries = rule_set.dictionary
    join_columns = [column for column in JOIN_COLUMNS if column in columns]
    distances = {"rdr_before" if side < 0 else "rdr_after": side for side in sorted(edge_sides)}
    defaults = {"rdr": entries[DEFAULT], "rdr_tag": entries[DEFAULT]} | dict.fromkeys(distances, "zero")
    defaults |= {f"rdr_{column}": DEFAULT_JOIN_CLASSES[0] for column in join_columns}
    defaults |= {"rdr_pos": "sure"} if "pos" in columns else {}
    yield build_assignment("[]", defaults, comment="Set the features.")
    # The number of the clause's tokens on that side is spelled out, because botok converts digits to int.
    for name, side in distances.items():
        for neighbor_test, distance in ((IS_TEXT, "one"), (f'{name}="one|two" & {IS_TEXT}', "two")):
            slots = [cql.format_slot(neighbor_test), cql.format_slot(IS_TEXT)][::-side]
            yield build_assignment(" ".join(slots), {name: distance}, 2 if side < 0 else 1)
    if join_columns:
        values = {f"rdr_{column}": DEFAULT_JOIN_CLASSES[1] for column in join_columns}
        yield build_assignment(f'["{ANY_SYLLABLE}{TSEK}.+"]', values)
    tags = {key: tag for key, tag in entries.items() if key not in DEFAULT_KEYS}
    for key in sorted((key for key in tags if key.startswith(SUFFIX)), key=len):
        pattern = f'[".+{cql.format_word_test([key.removeprefix(SUFFIX)])[1:]}]'
        yield build_assignment(pattern, dict.fromkeys(("rdr", "rdr_tag"), tags.pop(key)))
    tables: dict[tuple[str, ...], Mapping[str, str]] = {("rdr", "rdr_tag"): tags}
    tables |= {(f"rdr_{column}",): rule_set.tables[column] for column in join_columns}
    tables |= {("rdr_pos",): dict.fromkeys(ambiguous_words, AMBIGUOUS_POS)} if "pos" in columns else {}
    for names, table in tables.items():
        for value, words in cql.group_by_value(table):
            for test in cql.format_word_tests(words):
                yield build_assignment(cql.format_slot(test), dict.fromkeys(names, value))


def build_tag_rule(group: Group, comment: str) -> BotokRule | None:
    """Return the rule that sets the label of `group`, or None if its tests of the clause edge contradict."""
    offsets = [0, *(slot.offset for slot, values in group.tests.items() if EDGE not in values)]
    tests = []
    for (column, offset), values in group.tests.items():
        if EDGE not in values:
            tests += [(offset, test) for test in _format_tests(column, values)]
        elif min(offsets) <= offset <= max(offsets):
            return None
        else:
            name = "rdr_before" if offset < 0 else "rdr_after"
            tests.append((0, f'{name}="{"zero" if abs(offset) == 1 else "zero|one"}"'))
    return cql.build_context_rule(tests, {"rdr": group.label}, comment)


def _format_tests(column: str, values: set[str]) -> list[str]:
    if column != "pos":
        return [cql.format_text_test(column, values) or f'rdr_{column}="{cql.format_alternatives(values)}"']
    if AMBIGUOUS_POS in values:
        return [f'rdr_pos="{AMBIGUOUS_POS}"']
    names = (values - {NO_POS}).union(EMPTY_POS if NO_POS in values else ())
    return [f'pos="{cql.format_alternatives(names)}"', 'rdr_pos="sure"']


def build_protection_rules(patterns: Mapping[str, int]) -> Iterator[BotokRule]:
    """Yield rules that reset the tags of each pattern's tokens, and keep the next token from joining them."""
    for pattern, length in patterns.items():
        for position in range(1, length + 1):
            comment = "Protect these tokens from the learned rules." * (position == 1)
            yield build_assignment(pattern, {"rdr": PERFECT}, position, comment)
        yield build_assignment(f'{pattern} [rdr="C.*"]', {"rdr": PERFECT}, length + 1)


def build_boundary_rules(words_by_tag: Mapping[str, set[str] | None], reset: str) -> Iterator[BotokRule]:
    """Yield rules that split and join by tag, and apply the changes `reset` to every new token.

    `words_by_tag` has the words that can get each tag, or None for any word. Unused rules are omitted.
    Splits run from right to left and before joins, because botok does not renumber syllables after either.
    """
    splits: defaultdict[int, dict[str, str]] = defaultdict(dict)
    dagdra_tags, host_lengths, has_joins = [], set[int](), False
    for tag, words in words_by_tag.items():
        for index, mark in enumerate(get_syllable_marks(tag)):
            syllables = [parts[index] for word in words or () if (parts := word[:-1].split(TSEK))[index:]]
            if words is not None and not syllables:
                break
            if index and mark != "C":
                splits[index][tag] = mark
            if index == 1 and mark[0] == "N" and (not words or any(map(_PARTICLE_DAGDRA.fullmatch, words))):
                dagdra_tags.append(tag)
            if "A" in mark:
                host_lengths.update(map(get_host_length, syllables) if words else range(MAX_HOST_LENGTH + 1))
            has_joins |= mark == "CA" or (mark == "C" and index == 0)
    for index in sorted(splits, reverse=True):
        # The part that is split off takes its first syllable's mark as its tag.
        for mark, tags in cql.group_by_value(splits[index]):
            tests = [f'rdr="{cql.format_alternatives(tags)}"', f'"({ANY_SYLLABLE}{TSEK}){{{index}}}.+"']
            tests += [f'text_cleaned!="{_PARTICLE_DAGDRA.pattern}"'] * (index == 1)
            changes = f'[{reset}] [{reset} & rdr="{mark}"]'
            yield BotokRule(cql.format_slot(*tests), f"1-{index}", ":", changes)
    for length in (1, 2, 4) if dagdra_tags else ():
        tests = [f'rdr="{cql.format_alternatives(dagdra_tags)}"', f'text="[^་༌]{{{length}}}[་༌](?s:.+)"']
        pattern = cql.format_slot(*tests, f'"{_PARTICLE_DAGDRA.pattern}"')
        yield BotokRule(pattern, f"1-{length + 1}", "::", f'[{reset}] [{reset} & rdr="N"]')
    for length in sorted(host_lengths - {0}):
        pattern = cql.format_slot('rdr="[NC]A.*"', f'text="[^་༌]{{{length}}}({PARTICLES})[་༌\\s]*"', IS_TEXT)
        changes = f'[{reset} & {cql.HOST}] [{reset} & rdr="N" & {cql.PARTICLE}]'
        yield BotokRule(pattern, f"1-{length}", "::", changes)
    if has_joins:
        yield from [BotokRule(f'[{IS_TEXT}] [rdr="C.*" & {IS_TEXT}]', "1", "+", f"[{reset}]")] * JOIN_PASSES
