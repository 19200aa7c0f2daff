"""Everything learned from the gold, in one file that is sufficient to segment, tag and export."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from romani_assets.errors import StudyError
from romani_assets.storage.atomic import write_text
from romani_assets.storage.layout import FORMAT_VERSION, check_format
from romani_assets.tibetan.manual_rules import ManualOverlay, ManualRule
from romani_assets.tibetan.pos import features as pos_features
from romani_assets.tibetan.rdr.files import format_dictionary, format_rules, parse_dictionary, parse_rules
from romani_assets.tibetan.rdr.rule_set import RuleSet
from romani_assets.tibetan.rdr.tree import EDGE, Row, Slot
from romani_assets.tibetan.segmentation import features
from romani_assets.tibetan.segmentation.best_path import Scores
from romani_assets.tibetan.segmentation.lexicon import FormChanges, Lexicon, normalize_word
from romani_assets.tibetan.segmentation.pack import Pack

MAX_MATCH, BEST_PATH, BASE, POS = "max_match", "best_path", "base", "pos"
COLUMNS = {
    MAX_MATCH: features.COLUMNS,
    BEST_PATH: features.COLUMNS,
    BASE: features.BASE_COLUMNS,
    POS: pos_features.COLUMNS,
}


@dataclass(frozen=True)
class Model:
    pack: Pack
    pack_lexicon: Lexicon
    # What the added and removed words do to the forms of pack_lexicon.
    changes: FormChanges
    # For each word, how often matching it is correct and incorrect in the gold.
    added: Mapping[str, Sequence[int]]
    removed: Mapping[str, Sequence[int]]
    # The tokens whose part of speech in botok is not deterministic.
    ambiguous_words: frozenset[str]
    # MAX_MATCH is always present, BEST_PATH is present if `scores` is, and BASE and POS are optional.
    rule_sets: Mapping[str, RuleSet]
    scores: Scores | None = None
    # For each of the pack's own splitting and joining rules, regexes for the words that it requires.
    pack_rule_words: Sequence[Sequence[str]] = ()
    # Hashes of the inputs, and the training settings.
    metadata: Mapping[str, str] = field(default_factory=dict)
    # The remaining fields are overlays, and are not saved.
    manual_rules: tuple[ManualRule, ...] = ()
    edited_rule_set: str | None = None

    @cached_property
    def adjustments(self) -> tuple[list[str], list[str], FormChanges]:
        """The added words, the removed words and their changes, together with the hand-written words."""
        if not (words := self.overlay.words):
            return list(self.added), list(self.removed), self.changes
        # botok is slow to import, and only new words need its inflection rules.
        from romani_assets.tibetan.segmentation.word_lists import compute_changes, get_forms

        forms = {form for word in words for form in get_forms(word)}
        removed = [word for word in self.removed if forms.isdisjoint(get_forms(word))]
        added = sorted({*self.added, *(word for word in words if not self.pack_lexicon.has_word(word))})
        return added, removed, compute_changes(self.pack_lexicon, added, removed)

    @cached_property
    def lexicon(self) -> Lexicon:
        """The pack's lexicon with the adjustments."""
        return self.pack_lexicon.apply_changes(self.adjustments[2])

    @property
    def max_match(self) -> Lexicon:
        """The baseline lexicon: the pack's, or the words of the gold if there is no pack."""
        return self.pack_lexicon if self.pack.files else self.lexicon

    @property
    def matcher_name(self) -> str:
        """The matcher that the segmenter uses, which is also the name of its rule set."""
        return BEST_PATH if self.scores else MAX_MATCH

    @property
    def tagger(self) -> RuleSet | None:
        return self.rule_sets.get(POS)

    @cached_property
    def overlay(self) -> ManualOverlay:
        return ManualOverlay(self.manual_rules)

    @cached_property
    def lemmas(self) -> dict[str, str]:
        """The explicit lemmas of the pack, by normalized word."""
        entries = (cells for *_, cells in self.pack.iter_entries() if len(cells) > 2 and cells[2].strip())
        return {normalize_word(cells[0]): normalize_word(cells[2]) for cells in entries}

    def build_row_function(self, name: str) -> Callable[..., Row]:
        """Return the function that gives the values of COLUMNS[name] for an item of the rule set `name`."""
        if name == POS:
            return partial(pos_features.compute_row, self.pack_lexicon, self.rule_sets[name])
        return partial(features.compute_row, self.ambiguous_words, self.rule_sets[name])

    def get_implied_values(self, name: str, slot: Slot, value: str) -> dict[Slot, str]:
        """Return the values at the offset of `slot` that follow from its `value` in the rule set `name`."""
        row: Row = ()
        if value == EDGE:
            row = (EDGE,) * len(COLUMNS[name])
        elif slot.column == "word" and name == POS:
            row = self.build_row_function(POS)(value)
        elif slot.column == "word":
            row = features.compute_word_row(self.rule_sets[name], value)
        return {Slot(column, slot.offset): cell for column, cell in zip(COLUMNS[name], row, strict=False)}

    def format_rule_files(self) -> dict[str, str]:
        """Return the text of each rule set's files by name. The segmenter's own are named `rules`."""
        files: dict[str, str] = {}
        for name, rule_set in self.rule_sets.items():
            files |= rule_set.format_files(name, "rules" if name == self.matcher_name else name)
        if self.scores:
            rows = ((name, *entry) for name, table in self.scores.items() for entry in sorted(table.items()))
            files["word_scores.tsv"] = "table\tkey\tscore\n" + "".join(f"{t}\t{k}\t{s}\n" for t, k, s in rows)
        return files

    def with_rule_set(self, name: str, rule_set: RuleSet) -> Model:
        """Return a copy with the rule set `name` replaced."""
        return replace(self, rule_sets={**self.rule_sets, name: rule_set})

    def with_max_match(self) -> Model:
        """Return a copy that segments with max-match, as stock botok does."""
        rule_sets = {name: rule_set for name, rule_set in self.rule_sets.items() if name != BEST_PATH}
        return replace(self, scores=None, rule_sets=rule_sets)

    def with_manual_rules(self, rules: Iterable[ManualRule]) -> Model:
        """Return a copy with `rules` as its hand-written rules."""
        return replace(self, manual_rules=tuple(rules))

    def save(self, path: Path) -> None:
        """Write the model to `path` as JSON."""
        rule_sets = {
            name: {
                "rules": format_rules(rule_set.rules),
                "dictionary": format_dictionary(rule_set.dictionary),
                "tables": {column: _group_keys(table) for column, table in rule_set.tables.items()},
                "reviewed_rules": sorted(rule_set.reviewed_rules),
            }
            for name, rule_set in self.rule_sets.items()
        }
        stored = {
            "format": FORMAT_VERSION,
            "stamps": self.metadata,
            "rule_sets": rule_sets,
            "scores": {name: _group_keys(table, "\t") for name, table in (self.scores or {}).items()},
            "unsure": sorted(self.ambiguous_words),
            "added": self.added,
            "removed": self.removed,
            "pack_rule_words": self.pack_rule_words,
            "pack": self.pack.files,
            "forms": _group_keys(self.pack_lexicon.forms),
            "prefixes": " ".join(sorted(self.pack_lexicon.prefixes)),
            "changes": _group_keys(self.changes),
        }
        write_text(path, json.dumps(stored, ensure_ascii=False))

    @classmethod
    def load(cls, path: Path) -> Model:
        """Read the model at `path`. Raise StudyError if it is missing or has a newer format."""
        if not path.exists():
            raise StudyError("This study has no Tibetan rules yet. Run `romani tibetan train`.")
        stored = json.loads(path.read_bytes())
        check_format(path, stored["format"])
        if "rule_sets" not in stored:
            # Format 1 has the max-match rule set alone, at the top level.
            stored |= {"rules": stored["rules.RDR"], "dictionary": stored["rules.DICT"]}
            stored["tables"] = {column: _group_keys(table) for column, table in stored["joins"].items()}
        rule_sets = {
            name: RuleSet(
                parse_rules(fields["rules"], path.name),
                parse_dictionary(fields["dictionary"], path.name),
                {column: _ungroup_keys(table) for column, table in fields["tables"].items()},
                frozenset(fields["reviewed_rules"]),
            )
            for name, fields in stored.get("rule_sets", {MAX_MATCH: stored}).items()
        }
        forms, changes = (
            [(entry and tuple(entry), keys) for entry, keys in stored[key]] for key in ("forms", "changes")
        )
        return cls(
            Pack(stored["pack"]),
            Lexicon(_ungroup_keys(forms), set(stored["prefixes"].split())),
            _ungroup_keys(changes),
            stored["added"],
            stored["removed"],
            frozenset(stored["unsure"]),
            rule_sets,
            {name: _ungroup_keys(table, "\t") for name, table in stored.get("scores", {}).items()} or None,
            stored["pack_rule_words"],
            stored["stamps"],
        )


def _group_keys[Value](table: Mapping[str, Value], separator: str = " ") -> list[tuple[Value, str]]:
    """Return each value with its keys in one string, which loads much faster than a JSON object."""
    groups = defaultdict(list)
    for key in sorted(table):
        groups[table[key]].append(key)
    return [(value, separator.join(keys)) for value, keys in groups.items()]


def _ungroup_keys[Value](groups: Iterable[tuple[Value, str]], separator: str = " ") -> dict[str, Value]:
    table: dict[str, Value] = {}
    for value, keys in groups:
        table.update(dict.fromkeys(keys.split(separator), value))
    return table
