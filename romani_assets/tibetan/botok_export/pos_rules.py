"""POS rules as botok adjustment rules.

The word lists put a word's possible tags in its `sense` attribute and the most frequent one in `pos`.
The rules test `sense`, which holds the initial tags, and overwrite `pos`.
"""

from collections.abc import Iterator
from functools import partial
from statistics import mode

from romani_assets.tibetan.botok_export import cql
from romani_assets.tibetan.botok_export.cql import BotokRule, format_alternatives, format_word_test
from romani_assets.tibetan.model import MAX_MATCH, POS, Model
from romani_assets.tibetan.pos.features import KNOWN, PARTICLE_MARK, UNKNOWN
from romani_assets.tibetan.pos.guesser import NOMINALIZERS
from romani_assets.tibetan.rdr.decision_list import Group, build_decision_list
from romani_assets.tibetan.rdr.files import DEFAULT
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE, INITIAL_TAG
from romani_assets.tibetan.script import CLAUSE, TSEK, split_at
from romani_assets.tibetan.segmentation.lexicon import PARTICLE_POS, normalize_word
from romani_assets.tibetan.segmentation.tags import apply_tags

# The number of rules that give dictionary tags to the parts of split words.
MAX_PART_RULES = 8


def build_pos_rules(model: Model, max_rules: int) -> list[BotokRule]:
    """Return at most `max_rules` rules: initial tags, then the learned rules that botok can test, by gain.

    Particles and the parts of split words are not matched in the word lists, so rules give them initial tags.
    """
    tagger = model.rule_sets[POS]
    default, tags, counts = tagger.dictionary[DEFAULT], tagger.tables["tags"], tagger.tables["count"]
    particles = {word[1:]: value for word, value in tags.items() if word.startswith(PARTICLE_MARK)}
    initial = [
        (value, f'pos="{PARTICLE_POS}" & {format_word_test(words)}')
        for value, words in cql.group_by_value(particles)
    ]
    parts = cql.group_by_value({word: tags[word] for word in _find_split_parts(model) if word in tags})
    parts.sort(key=lambda group: -sum(int(counts[word]) for word in group[1]))
    part_count = min(MAX_PART_RULES, max_rules // 4)
    initial += [(value, format_word_test(words)) for value, words in parts[:part_count]]
    # Most words that the rules join end in a nominalizer.
    if nominalized := [value for word, value in tags.items() if word.endswith(TSEK + NOMINALIZERS[0])]:
        initial.append((mode(nominalized), f'"[^{TSEK}]+{TSEK}{format_word_test(NOMINALIZERS)[1:]}'))
    rules = [
        cql.build_assignment(cql.format_slot('sense=""', test), {"pos": value.split("/")[0], "sense": value})
        for value, test in initial
    ]
    tag_set = {tag for value in tags.values() for tag in value.split("/")}
    pattern = cql.format_slot(f'pos!="{format_alternatives(tag_set)}"', cql.IS_TEXT)
    rules.append(cql.build_assignment(pattern, {"pos": default}, comment="Tag the remaining words."))

    groups = build_decision_list(tagger.rules, partial(model.get_implied_values, POS), (EDGE, KNOWN, UNKNOWN))
    compiled = {group: rule for group in groups if (rule := _compile_group(group, tagger, default))}
    selected = set(sorted(compiled, key=lambda group: -group.gain)[: max(max_rules - len(rules), 0)])
    # In botok the last matching rule wins, and in the decision list the first.
    return [*rules, *(compiled[group] for group in reversed(groups) if group in selected)][:max_rules]


def _find_split_parts(model: Model) -> Iterator[str]:
    """Yield the words that result from splitting each word of the max-match dictionary by its initial tag."""
    for word, tag in model.rule_sets[MAX_MATCH].dictionary.items():
        if CLAUSE.fullmatch(word):
            yield from map(normalize_word, split_at(word, apply_tags(word, [0], [tag])))


def _compile_group(group: Group, tagger: RuleSet, default: str) -> BotokRule | None:
    # botok has no guesser, so every unknown word has the default tag.
    if {UNKNOWN} in group.tests.values() and default not in group.tests.get(INITIAL_TAG, {default}):
        return None
    tests = []
    for (column, offset), values in group.tests.items():
        if not (test := _format_test(column, values, default)):
            return None
        tests.append((offset, test))
    numbers = ", ".join(str(tagger.numbers[rule]) for rule in group.members)
    return cql.build_context_rule(tests, {"pos": group.label}, f"POS rules {numbers}: {group.gain:+}")


def _format_test(column: str, values: set[str], default: str) -> str | None:
    """Return the CQL test, or None if botok has no attribute for `column`."""
    if EDGE in values:
        return cql.IS_NOT_TEXT
    if column in ("tags", "frequency") and UNKNOWN in values:
        return 'sense=""'
    if column == "guess":
        return 'sense=".+"' if values == {KNOWN} else None
    if column == "tags":
        return f'sense="{format_alternatives(values)}"'
    if column == "tag":
        return f'sense="({format_alternatives(values)})(/.*)?{"|" * (default in values)}"'
    return cql.format_text_test(column, {value.removeprefix(PARTICLE_MARK) for value in values})
