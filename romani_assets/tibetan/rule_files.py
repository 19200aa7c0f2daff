"""Applying a .RDR and .DICT file that a user has edited, and validating its rules."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from romani_assets.errors import InputError, Problem, format_suggestion
from romani_assets.storage.files import read_text
from romani_assets.tibetan.gold import formats
from romani_assets.tibetan.model import COLUMNS, MAX_MATCH, POS, Model
from romani_assets.tibetan.pos import features as pos_features
from romani_assets.tibetan.rdr.files import SUFFIX, format_key, parse_dictionary, parse_rules
from romani_assets.tibetan.rdr.reachability import find_unreachable_rules
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE, Rule, Slot, flatten_rules, walk_rules
from romani_assets.tibetan.script import CLAUSE, PARTICLES, TSEK
from romani_assets.tibetan.segmentation import features
from romani_assets.tibetan.segmentation.lexicon import DAGDRA, Lexicon, normalize_word
from romani_assets.tibetan.segmentation.tags import MAX_TAG_SYLLABLES, TAG

_HEADER = re.compile(r"^cc rule_set=(\w+)", re.MULTILINE)
_FIXED_VALUES: dict[str, Collection[str]] = {
    "size": [str(size) for size in range(1, features.MAX_SIZE + 1)],
    "ending": [*PARTICLES.split("|"), features.NO_ENDING],
    "frequency": pos_features.FREQUENCY_CLASSES,
    **dict.fromkeys(features.JOIN_COLUMNS, features.JOIN_CLASSES),
}


def apply_rule_file(model: Model, path: Path) -> Model:
    """Return `model` with the .RDR file at `path` as the rule set, and the matcher, that its header names.

    A .DICT file with the same stem replaces the dictionary. Raise InputError for rules that can never apply.
    """
    text = read_text(path, file := str(path))
    name = header[1] if (header := _HEADER.search(text)) else MAX_MATCH
    if name not in model.rule_sets:
        message = f"is for the rule set {name}, but this model has only {', '.join(model.rule_sets)}."
        raise InputError([Problem(file, None, message)])
    learned, problems = model.rule_sets[name], []
    rules, dictionary = parse_rules(text, file), learned.dictionary
    if (dictionary_path := path.with_suffix(".DICT")).exists():
        dictionary_text = read_text(dictionary_path, str(dictionary_path))
        dictionary = parse_dictionary(dictionary_text, str(dictionary_path))
        for row, line in enumerate(dictionary_text.splitlines(), 1):
            if line.strip() and (message := _check_entry(name, *line.split())):
                problems.append(Problem(str(dictionary_path), row, message))
    model = model.with_rule_set(name, RuleSet(rules, dictionary, learned.tables))

    get_implied, initial_tags = partial(model.get_implied_values, name), set(dictionary.values())
    reasons = find_unreachable_rules(rules, get_implied, initial_tags)
    unreachable = {rule: f"can never apply: {reason}" for rule, reason in reasons}
    # Statistics come from the model, because an edit can leave a `cc` line below the wrong rule.
    originals = {(frozenset(flat.condition), flat.label): flat for _, flat in flatten_rules(learned.rules)}
    for rule_path in walk_rules(rules):
        rule, tests = rule_path[-1], frozenset(test for rule in rule_path for test in rule.condition)
        original = originals.get((tests, rule.label), blank := Rule((), ""))
        rule.support, rule.broken, rule.example = original.support, original.broken, original.example
        if original is blank:
            messages = [_check_test(model, name, *test) for test in rule.condition]
            messages += [_check_label(name, rule.label), unreachable.get(rule, "")]
            problems += [Problem(file, rule.row, message) for message in messages if message][:1]
    if problems:
        raise InputError(problems)
    return replace(model.with_max_match() if name == MAX_MATCH else model, edited_rule_set=name)


def _check_label(name: str, label: str) -> str:
    if (formats.TAG if name == POS else TAG).fullmatch(label):
        return ""
    remedy = "it as the gold does" if name == POS else f"P, or up to {MAX_TAG_SYLLABLES} of N, C, NA and CA"
    return f"{label} is not a tag. Write {remedy}."


def _check_entry(name: str, key: str, tag: str) -> str:
    if not key.startswith(SUFFIX) and CLAUSE.match(key) and key != normalize_word(key):
        return f'can never apply: a word has one tsek after each syllable. Write "{normalize_word(key)}".'
    return _check_label(name, tag)


def _check_test(model: Model, name: str, slot: Slot, value: str) -> str:
    """Return a message if no token of the rule set `name` can have `value` in `slot`."""
    key, column = format_key(slot), slot.column
    if column not in COLUMNS[name]:
        suggestion = format_suggestion(column, COLUMNS[name])
        return f"{key} is not a key. Test one of {', '.join(COLUMNS[name])}.{suggestion}"
    if value == EDGE:
        return "" if slot.offset else f'can never apply: {key} is never "".'
    allowed = _FIXED_VALUES.get(column, [value])
    if column == "tag":
        allowed = sorted(set(model.rule_sets[name].dictionary.values()))
    if value not in allowed:
        return f'can never apply: {key} is one of {", ".join(allowed)}, and never "{value}".'
    if column not in ("word", "firstSyllable", "lastSyllable"):
        return ""
    mark = pos_features.PARTICLE_MARK * (name == POS and value.startswith(pos_features.PARTICLE_MARK))
    if not (word := normalize_word(value)):
        return f'can never apply: {key} is in Tibetan letters, or "" beyond punctuation.'
    if column != "word" and value != (expected := mark + word.split(TSEK)[0]):
        return f'can never apply: {key} is one syllable with no tsek, as in "{expected}".'
    if column == "word" and value != mark + word:
        return f'can never apply: {key} has one tsek after each syllable. Write "{mark + word}".'
    if name == MAX_MATCH and not _can_match(model.lexicon, word):
        tokens = " ".join(model.lexicon.match(word).words)
        return f"can never apply: max-match never gives the token {word}, but {tokens}. Test those tokens."
    return ""


def _can_match(lexicon: Lexicon, word: str) -> bool:
    """Return whether `word` can be a token: a syllable, a listed word or a host, with or without a dagdra."""
    stems = {word[:-1], *(word.removesuffix(suffix)[:-1] for suffix in DAGDRA)}
    return any(TSEK not in stem or stem in lexicon.forms or stem + "འི" in lexicon.forms for stem in stems)
