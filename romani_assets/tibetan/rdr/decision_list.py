"""Merging the rules of a flattened tree that differ in one value."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from romani_assets.tibetan.rdr.tree import INITIAL_TAG, Rule, Slot, build_root_condition, flatten_rules

Tests = dict[Slot, set[str]]
# Returns the values that one test implies, such as a word's length.
Implication = Callable[[Slot, str], Mapping[Slot, str]]


@dataclass(eq=False)
class Group:
    """Rules with one label, merged into set-valued `tests`. `members` maps each rule to its flat copy."""

    label: str
    tests: Tests
    members: dict[Rule, Rule]
    # `tests` with everything that they imply.
    closure: Tests

    @property
    def gain(self) -> int:
        return sum(rule.support - rule.broken for rule in self.members)


def build_decision_list(
    rules: Sequence[Rule], get_implied: Implication, unmergeable_values: Container[str]
) -> list[Group]:
    """Flatten and merge `rules`. In the result, the first group that matches applies.

    A rule moves up into a group only past groups that have its label or never match together with it.
    """
    groups: list[Group] = []
    for rule, flat_rule in _drop_redundant_roots(flatten_rules(rules)):
        tests = {slot: {value} for slot, value in flat_rule.condition}
        implied = {slot: {v} for test in flat_rule.condition for slot, v in get_implied(*test).items()}
        new = Group(rule.label, tests, {rule: flat_rule}, implied | tests)
        if group := _find_merge_target(new, groups, unmergeable_values):
            group.members |= new.members
            group.tests = {slot: values | tests[slot] for slot, values in group.tests.items()}
            group.closure = {s: group.closure[s] | new.closure[s] for s in group.closure.keys() & new.closure}
        else:
            groups.append(new)
    return groups


def _drop_redundant_roots(flattened: Iterable[tuple[Rule, Rule]]) -> list[tuple[Rule, Rule]]:
    """Drop each rule that only confirms an initial tag, unless it overrides a later rule."""
    kept: list[tuple[Rule, Rule]] = []
    later_tags: set[str | None] = set()
    for rule, flat_rule in reversed(list(flattened)):
        if flat_rule.condition != build_root_condition(rule.label) or later_tags & {rule.label, None}:
            kept.append((rule, flat_rule))
            later_tags.add(dict(flat_rule.condition).get(INITIAL_TAG))
    return kept[::-1]


def _find_merge_target(new: Group, groups: list[Group], unmergeable_values: Container[str]) -> Group | None:
    target = None
    for group in reversed(groups):
        if group.label != new.label:
            if all(values & group.closure.get(slot, values) for slot, values in new.closure.items()):
                break
        elif group.tests.keys() == new.tests.keys():
            unions = [values | group.tests[s] for s, values in new.tests.items() if values != group.tests[s]]
            is_mergeable = len(unions) == 1 and not any(value in unmergeable_values for value in unions[0])
            if is_mergeable and (target is None or len(group.members) >= len(target.members)):
                target = group
    return target
