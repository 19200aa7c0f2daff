"""Static detection of rules that can never apply."""

from collections.abc import Collection, Iterator, Sequence

from romani_assets.tibetan.rdr.decision_list import Implication
from romani_assets.tibetan.rdr.files import format_condition
from romani_assets.tibetan.rdr.tree import INITIAL_TAG, Condition, Rule, Slot


def find_unreachable_rules(
    rules: Sequence[Rule], get_implied: Implication, initial_tags: Collection[str], inherited: Condition = ()
) -> Iterator[tuple[Rule, str]]:
    """Yield each rule that is unsatisfiable or shadowed by earlier rules at its depth, with the reason."""
    for index, rule in enumerate(rules):
        condition = (*inherited, *rule.condition)
        values, reason = _compute_closure(condition, get_implied)
        if not reason:
            # The rule is shadowed if, for each initial tag that it allows, an earlier rule always matches.
            scenarios = [({INITIAL_TAG: tag} | values).items() for tag in sorted(initial_tags)]
            shadows = [
                next((other for other in rules[:index] if set(other.condition) <= known), None)
                for known in scenarios
            ]
            if all(shadows):
                rows = ", ".join(map(str, dict.fromkeys(other.row for other in shadows if other)))
                reason = f"it is shadowed by row {rows}. Put it directly below that rule, one tab deeper."
        if reason:
            yield rule, reason
        else:
            yield from find_unreachable_rules(rule.exceptions, get_implied, initial_tags, condition)


def _compute_closure(condition: Condition, get_implied: Implication) -> tuple[dict[Slot, str], str]:
    """Return every value that `condition` implies, and a description of the first contradiction, if any."""
    values: dict[Slot, str] = {}
    sources: dict[Slot, Condition] = {}
    for test in condition:
        for slot, value in (test, *get_implied(*test).items()):
            source = sources.setdefault(slot, (test,))
            if values.setdefault(slot, value) != value:
                first, second = format_condition(source), format_condition((test,))
                return values, f"{second} contradicts {first}. Check its depth and the rules that enclose it."
    return values, ""
