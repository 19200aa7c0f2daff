"""Compiling a model into a pack for stock botok, within a limit on the number of adjustment rules."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import PurePosixPath

from romani_assets.errors import StudyError
from romani_assets.tibetan import manual_rules
from romani_assets.tibetan.botok_export import cql, segmentation_rules
from romani_assets.tibetan.botok_export.cql import BotokRule
from romani_assets.tibetan.botok_export.hfr import convert_to_hfr
from romani_assets.tibetan.botok_export.pos_rules import build_pos_rules
from romani_assets.tibetan.botok_export.segmentation_rules import build_feature_rules, build_tag_rule
from romani_assets.tibetan.botok_export.word_lists import build_word_list_pack
from romani_assets.tibetan.model import BASE, BEST_PATH, MAX_MATCH, POS, Model
from romani_assets.tibetan.rdr.decision_list import Group, build_decision_list
from romani_assets.tibetan.rdr.files import DEFAULT, SUFFIX
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE, Slot
from romani_assets.tibetan.script import TSEK
from romani_assets.tibetan.segmentation.features import JOIN_COLUMNS, NO_ENDING
from romani_assets.tibetan.segmentation.lexicon import AMBIGUOUS_POS
from romani_assets.tibetan.segmentation.pack import LEARNED, Pack
from romani_assets.tibetan.segmentation.pack_rules import get_protected_patterns

DEFAULT_MAX_RULES = 28
DEFAULT_MAX_POS_RULES = 30
# By default, each botok rule must correct at least this share of the training tokens.
MIN_GAIN_RATE = 1e-4

# The unit of selection: a group of merged rules, or the .DICT entries with one tag.
Component = Group | str


@dataclass(frozen=True)
class Export:
    """`model` has only the exported segmentation rules, so it gives the words of botok with `pack`."""

    pack: Pack
    model: Model
    botok_rules: list[BotokRule]
    # The rule set that the exported rules were selected from.
    all_rules: RuleSet

    @property
    def learned_rule_count(self) -> int:
        return len(self.model.rule_sets[MAX_MATCH].rules)

    def format_files(self) -> dict[str, str]:
        """Return the pack's files, and the same rules in notations for reading."""
        return (
            self.pack.files
            | self.model.rule_sets[MAX_MATCH].format_files(MAX_MATCH, "rules")
            | self.all_rules.format_files(MAX_MATCH, "all_rules")
            | (self.model.tagger.format_files(POS, POS) if self.model.tagger else {})
            | {"rules.hfr.txt": convert_to_hfr(cql.format_botok_rules(self.botok_rules))}
        )


def export_model(model: Model, max_rules: int | None = None) -> Export:
    """Export the learned rules with the highest gain as at most `max_rules` botok rules.

    Hand-written rules are always added. With the default limit, so are the rules that reviewed lines need.
    """
    if model.edited_rule_set in (BEST_PATH, BASE):
        raise StudyError(
            f"botok cannot apply {model.edited_rule_set} rules, because it only has max-match. "
            "Edit max_match.RDR instead, or write the rules in data/tibetan/rules.txt."
        )
    model = model.with_max_match()
    rule_set, overlay, compiler = model.rule_sets[MAX_MATCH], model.overlay, _Compiler(model)
    pos_limit = DEFAULT_MAX_POS_RULES if max_rules is None else max_rules // 2
    pos_rules = build_pos_rules(model, pos_limit) if model.tagger else []
    selected = compiler.select_components(None if max_rules is None else max_rules - len(pos_rules))
    rules = compiler.compile_components(selected)
    rules += [_compile_step(step, compiler.reset) for step in overlay.boundary_steps]
    rules += [*pos_rules, *(_compile_step(step, compiler.reset) for step in reversed(overlay.tag_steps))]
    groups = [group for group in compiler.tag_rules if group in selected]
    exported = _select_entries(rule_set, selected)
    exported = replace(exported, rules=[rule for group in groups for rule in group.members.values()])
    pack = build_word_list_pack(model, model.tagger.tables["tags"] if model.tagger else {})
    return Export(_add_rules(pack, rules), model.with_rule_set(MAX_MATCH, exported), rules, rule_set)


class _Compiler:
    """Compiles a selection of components, together with the feature and boundary rules that it needs."""

    def __init__(self, model: Model) -> None:
        self._model, self._rule_set = model, model.rule_sets[MAX_MATCH]
        # A new token must not keep its source's lemma, nor the tags that the word lists gave that source.
        self.reset = 'lemma="" & pos="" & sense=""' if model.tagger else 'lemma=""'
        get_implied = partial(model.get_implied_values, MAX_MATCH)
        self.tag_rules: dict[Group, BotokRule] = {}
        for group in build_decision_list(self._rule_set.rules, get_implied, (EDGE, AMBIGUOUS_POS, NO_ENDING)):
            numbers = ", ".join(str(self._rule_set.numbers[rule]) for rule in group.members)
            rule = build_tag_rule(group, f"Learned rules {numbers}: {group.gain:+} in training")
            # A tagger's word lists replace the pack's parts of speech, so rules cannot test those.
            if rule and not (model.tagger and any(slot.column == "pos" for slot in group.tests)):
                self.tag_rules[group] = rule
        word_tests = cql.format_word_tests(sorted(model.overlay.protected_words))
        patterns = get_protected_patterns(model.pack) | {cql.format_slot(test): 1 for test in word_tests}
        self._protection_rules = list(segmentation_rules.build_protection_rules(patterns))
        # None stands for any word, which a suffix entry can match.
        self._words_by_initial_tag = {
            tag: None if any(key.startswith(SUFFIX) for key in keys) else set(keys)
            for tag, keys in cql.group_by_value(self._rule_set.dictionary)
        }
        self._get_feature_rules = cache(self._build_feature_rules)

    def select_components(self, max_rules: int | None) -> set[Component]:
        """Select components by gain, for as long as they compile to at most `max_rules` botok rules."""
        rule_set = self._rule_set
        supports = {rule.label: rule.support for rule in rule_set.rules}
        tags = sorted(self._words_by_initial_tag.keys() - {rule_set.dictionary[DEFAULT]})
        gains: dict[Component, int] = {tag: supports.get(tag, 0) for tag in tags}
        gains |= {group: group.gain for group in self.tag_rules}
        by_gain = sorted(gains, key=lambda component: -gains[component])
        reviewed_rules = {rule for rule, n in rule_set.numbers.items() if n in rule_set.reviewed_rules}
        reviewed: list[Component] = [group for group in self.tag_rules if reviewed_rules & {*group.members}]
        reviewed += tags if reviewed_rules else []

        limit = DEFAULT_MAX_RULES + len(self._protection_rules) if max_rules is None else max_rules
        min_gain = MIN_GAIN_RATE * sum(supports.values()) if max_rules is None else 0
        selected, rule_count = set[Component](), 0
        for component in by_gain if max_rules is None else [*reviewed, *by_gain]:
            count = len(self.compile_components(selected | {component}))
            if count <= limit and (not min_gain or gains[component] >= min_gain * (count - rule_count)):
                selected, rule_count = selected | {component}, count
        return selected.union(reviewed) if max_rules is None else selected

    def compile_components(self, components: set[Component]) -> list[BotokRule]:
        """Return the botok rules for `components`."""
        groups = [group for group in self.tag_rules if group in components]
        tags = frozenset(component for component in components if isinstance(component, str))
        words_by_tag = {tag: self._words_by_initial_tag[tag] for tag in sorted(tags)}
        words_by_tag[self._rule_set.dictionary[DEFAULT]] = None
        for group in groups:
            words, known = group.tests.get(Slot("word", 0)), words_by_tag.get(group.label, set())
            words_by_tag[group.label] = None if words is None or known is None else known | words
        if not (boundary_rules := list(segmentation_rules.build_boundary_rules(words_by_tag, self.reset))):
            return []
        tests = [(slot, EDGE in values) for group in groups for slot, values in group.tests.items()]
        columns = frozenset(slot.column for slot, is_edge in tests if not is_edge) & {*JOIN_COLUMNS, "pos"}
        edge_sides = frozenset(-1 if slot.offset < 0 else 1 for slot, is_edge in tests if is_edge)
        return [
            *self._get_feature_rules(columns, edge_sides, tags),
            # In botok the last matching rule wins, and in the decision list the first.
            *(self.tag_rules[group] for group in reversed(groups)),
            *self._protection_rules,
            boundary_rules[0]._replace(comment="Split and join by tag."),
            *boundary_rules[1:],
        ]

    def _build_feature_rules(
        self, columns: frozenset[str], edge_sides: frozenset[int], tags: frozenset[str]
    ) -> list[BotokRule]:
        rule_set = _select_entries(self._rule_set, tags)
        return list(build_feature_rules(columns, edge_sides, rule_set, self._model.ambiguous_words))


def _select_entries(rule_set: RuleSet, tags: Container[Component]) -> RuleSet:
    entries = rule_set.dictionary
    selected = {key: tag for key, tag in entries.items() if tag in tags or tag == entries[DEFAULT]}
    return replace(rule_set, dictionary=selected)


def _compile_step(step: manual_rules.Step, reset: str) -> BotokRule:
    """Compile a hand-written step. It tests `text`, since splits and joins corrupt `text_cleaned`."""
    words, index, operation, value, rule = step
    tests = [[f'text="\\s*{word[:-1].replace(TSEK, "[་༌]+")}[་༌\\s]*"'] for word in words]
    comment = f"Hand-written rule, row {rule.row}"
    if operation == manual_rules.SPLIT:
        tests[index].append(f'text="{value.replace(TSEK, "[་༌]")}[^་༌](?s:.*)"')
    pattern = " ".join(cql.format_slot(*slot_tests) for slot_tests in tests)
    if operation == manual_rules.TAG:
        return cql.build_assignment(pattern, {"pos": value}, index + 1, comment)
    if operation == manual_rules.JOIN:
        return BotokRule(pattern, str(index + 1), "+", f"[{reset}]", comment)
    parts = [[reset], [reset]] if value.endswith(TSEK) else [[reset, cql.HOST], [reset, cql.PARTICLE]]
    changes = " ".join(cql.format_slot(*part) for part in parts)
    return BotokRule(pattern, f"{index + 1}-{len(value)}", "::", changes, comment)


def _add_rules(pack: Pack, rules: Sequence[BotokRule]) -> Pack:
    if not rules:
        return pack
    # A file in adjustments/rules disables dictionary/rules, so the active rule files are copied beside it.
    copies = {f"adjustments/{path.partition('/')[2]}": pack.files[path] for path in pack.get_rule_paths()}
    name = f"adjustments/rules/0_{LEARNED}.tsv"
    if any(PurePosixPath(path) < PurePosixPath(name) for path in copies):
        name = name.replace("/0_", "/!_")
    return Pack(pack.files | copies | {name: cql.format_botok_rules(rules)})
