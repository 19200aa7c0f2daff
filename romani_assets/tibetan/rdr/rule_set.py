"""A rule tree together with the lookup tables that its features need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from romani_assets.tibetan.rdr import files
from romani_assets.tibetan.rdr.files import CAPITAL, DEFAULT, NUMBER, SUFFIX, format_condition
from romani_assets.tibetan.rdr.tree import Rule, build_root_condition, walk_rules

_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class RuleSet:
    """`dictionary` gives initial tags, and `tables` the values of other learned columns, by column name."""

    rules: list[Rule]
    dictionary: dict[str, str]
    tables: Mapping[str, Mapping[str, str]]
    # The numbers of the rules that label a token of a reviewed line.
    reviewed_rules: frozenset[int] = frozenset()

    @cached_property
    def numbers(self) -> dict[Rule, int]:
        """Rules are numbered from 1, in the order of the .RDR file."""
        return {path[-1]: number for number, path in enumerate(walk_rules(self.rules), 1)}

    @cached_property
    def _suffix_lengths(self) -> tuple[int, ...]:
        return (5, 4, 3, 2) if any(key.startswith(SUFFIX) for key in self.dictionary) else ()

    def get_initial_tag(self, word: str) -> str:
        """Return the dictionary's tag for `word`, in RDRPOSTagger's lookup order."""
        entries = self.dictionary
        if tag := entries.get(word) or entries.get(word.lower()):
            return tag
        if _DIGIT.search(word) and NUMBER in entries:
            return entries[NUMBER]
        for length in self._suffix_lengths:
            if len(word) > length and (tag := entries.get(SUFFIX + word[-length:])):
                return tag
        return entries[CAPITAL if word[:1].isupper() and CAPITAL in entries else DEFAULT]

    def format_files(self, name: str, stem: str) -> dict[str, str]:
        """Return the text of `stem`.RDR, whose header names the rule set `name`, and of `stem`.DICT."""
        rules = files.format_rules(self.rules, f"rule_set={name}")
        return {f"{stem}.RDR": rules, f"{stem}.DICT": files.format_dictionary(self.dictionary)}

    def format_cause(self, rule: Rule | None, word: str, tag: str) -> str:
        """Describe the rule, or else the dictionary entry, that gave `word` its `tag`."""
        if rule is None or rule.condition == build_root_condition(tag):
            return f".DICT entry {word} {tag}"
        source = f"support {rule.support}, as in {rule.example}" if rule.support else "hand-written"
        return f"rule {self.numbers[rule]}, {format_condition(rule.condition)} : {tag} ({source})"
