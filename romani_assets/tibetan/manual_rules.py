"""Hand-written rules: dictionary words, joins, splits and tags, which apply after the learned rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from romani_assets.errors import InputError, Problem, format_suggestion
from romani_assets.storage.files import read_text
from romani_assets.tibetan.gold import formats
from romani_assets.tibetan.script import CLAUSE, SEPARATORS, SYLLABLE, TSEK
from romani_assets.tibetan.segmentation.lexicon import find_hosts, normalize_word

WORD, JOIN, SPLIT, TAG = KEYWORDS = ("word", "join", "split", "tag")

_CONTEXT = re.compile(r"([^\[\]]*)\[([^\[\]]*)\]([^\[\]]*)")


class Step(NamedTuple):
    """One left-to-right pass that applies `operation` to the word at index `target` wherever `words` occur.

    `value` is the left part for SPLIT and the tag for TAG. A step is exactly one botok adjustment rule.
    """

    words: tuple[str, ...]
    target: int
    operation: str
    value: str
    rule: ManualRule


@dataclass(frozen=True)
class ManualRule:
    """`targets` are the words in brackets, each ending in a tsek unless the next one is its particle."""

    file: str
    row: int
    text: str
    keyword: str
    before: tuple[str, ...]
    targets: tuple[str, ...]
    after: tuple[str, ...]
    tag: str = ""

    def get_words(self, joined_count: int) -> list[str]:
        """Return the targets with their context, and with the first `joined_count` targets joined."""
        return [*self.before, "".join(self.targets[:joined_count]), *self.targets[joined_count:], *self.after]

    @property
    def steps(self) -> list[Step]:
        """Joins proceed from left to right and splits from right to left, two words at a time."""

        def build_step(joined_count: int, operation: str, value: str = "") -> Step:
            words = tuple(map(normalize_word, self.get_words(joined_count)))
            return Step(words, len(self.before), operation, value, self)

        counts = range(1, len(self.targets))
        if self.keyword == JOIN:
            return [build_step(count, JOIN) for count in counts]
        if self.keyword == SPLIT:
            return [build_step(count + 1, SPLIT, "".join(self.targets[:count])) for count in reversed(counts)]
        return [build_step(1, TAG, self.tag)] if self.tag else []

    def __str__(self) -> str:
        return f"hand-written {self.keyword} rule in {self.file}, row {self.row}"


class ManualOverlay:
    """Applies `rules`. Joins and splits run in file order. Of the tag rules, the first match applies."""

    def __init__(self, rules: Sequence[ManualRule]) -> None:
        # A word's own tag is a default, so it comes after the tag rules.
        ordered = sorted(rules, key=lambda rule: rule.keyword == WORD)
        steps = [step for rule in ordered for step in rule.steps]
        self.boundary_steps = [step for step in steps if step.operation != TAG]
        self.tag_steps = [step for step in steps if step.operation == TAG]
        # The hand-written words, without their final tsek.
        self.words = {rule.targets[0][:-1]: rule for rule in rules if rule.keyword == WORD}
        # The tokens that learned rules must not change. A host loses its final a-chung.
        self.protected_words = {form + TSEK for word in self.words for form in (word, word.removesuffix("འ"))}
        self._boundary_words = {step.words[step.target] for step in self.boundary_steps}
        self._tag_steps_by_word: dict[str, list[Step]] = {}
        for step in self.tag_steps:
            self._tag_steps_by_word.setdefault(step.words[step.target], []).append(step)

    def resegment(self, words: Sequence[str]) -> tuple[list[str], list[tuple[int, ManualRule]]]:
        """Return one clause's `words` joined and split, and the offset and the rule of each change."""
        words, keys, changes = list(words), list(map(normalize_word, words)), []
        if self._boundary_words.isdisjoint(keys):
            return words, []
        for step in self.boundary_steps:
            start = 0 if step.words[step.target] in keys else len(keys)
            while start < len(keys):
                if tuple(keys[start : start + len(step.words)]) == step.words:
                    start += step.target
                    changes.append((sum(map(len, words[:start])), step.rule))
                    if step.operation == JOIN:
                        words[start : start + 2] = [words[start] + words[start + 1]]
                    else:
                        words[start : start + 1] = _split_word(words[start], step.value)
                        start += 1
                    keys = list(map(normalize_word, words))
                start += 1
        return words, changes

    def find_tags(self, words: Sequence[str]) -> dict[int, ManualRule]:
        """Return the first tag rule that matches each of `words`, by index."""
        keys = list(map(normalize_word, words)) if self.tag_steps else []
        return {
            index: step.rule
            for index, key in enumerate(keys)
            for step in reversed(self._tag_steps_by_word.get(key, ()))
            if index >= step.target and tuple(keys[index - step.target :][: len(step.words)]) == step.words
        }


def _split_word(word: str, left: str) -> list[str]:
    """Split `word` after its prefix `left`, which is in lexicon spelling while `word` may not be."""
    left_syllables = SYLLABLE.findall(left)
    syllable = list(SYLLABLE.finditer(word))[len(left_syllables) - 1]
    offset = syllable.end()
    if not left.endswith(TSEK):
        particle = normalize_word(syllable[0])[len(left_syllables[-1]) : -1]
        offset = syllable.start() + len(syllable[0].rstrip(SEPARATORS)) - len(particle)
    return [word[:offset], word[offset:]]


def read_manual_rules(path: Path, display_path: str) -> tuple[ManualRule, ...]:
    """Read and parse the rules file at `path`."""
    return parse_manual_rules(read_text(path, display_path), display_path)


def parse_manual_rules(text: str, file: str) -> tuple[ManualRule, ...]:
    """Parse the rules file `file`. Raise InputError with the row of each malformed or shadowed rule."""
    rules, problems = [], []
    for row, line in enumerate(re.split("\r\n|\r|\n", text), 1):
        if content := line.partition("#")[0].strip():
            try:
                rules.append(_parse_rule(content, file, row))
            except ValueError as error:
                problems.append(Problem(file, row, str(error)))
    problems += _find_shadowed_rules(rules)
    if problems:
        raise InputError(sorted(problems))
    return tuple(rules)


def _parse_rule(text: str, file: str, row: int) -> ManualRule:
    first, *arguments = text.split()
    if (keyword := first.lower()) not in KEYWORDS:
        raise ValueError(f"must start with word, join, split or tag.{format_suggestion(first, KEYWORDS)}")
    match = _CONTEXT.fullmatch(" ".join(arguments))
    before, targets, after = map(str.split, match.groups() if match else ("", " ".join(arguments), ""))
    tag = ""
    if keyword in (WORD, TAG):
        targets = " ".join(targets).replace("/", " ").split()
        tag = targets.pop() if len(targets) > 1 and formats.TAG.fullmatch(targets[-1]) else ""
    if invalid := [word for word in (*before, *targets, *after) if not CLAUSE.fullmatch(word)]:
        raise ValueError(
            f"{invalid[0]} is not a word in Tibetan letters. A rule has at most one pair of brackets, "
            "and cannot match punctuation."
        )
    if keyword == WORD and (len(targets) != 1 or before or after):
        raise ValueError("needs one word with no context, and optionally a tag: `word ཁྲག་ཅན་ ADJ`.")
    if keyword == TAG and (len(targets) != 1 or not tag):
        raise ValueError("needs one word with its tag, in brackets if it has context: `tag མི་ [ཡོད་/AUX]`.")
    if keyword in (JOIN, SPLIT) and len(targets) < 2:
        raise ValueError(f"needs two or more words with spaces between them: `{keyword} ཁྲག་ ཅན་`.")
    words = [*before, *targets, *after]
    pairs = zip(words, find_hosts(words), strict=True)
    forms = tuple(normalize_word(word)[: -1 if is_host else None] for word, is_host in pairs)
    start, end = len(before), len(before) + len(targets)
    return ManualRule(file, row, text, keyword, forms[:start], forms[start:end], forms[end:], tag)


def _find_shadowed_rules(rules: Sequence[ManualRule]) -> Iterator[Problem]:
    """Yield a problem for each rule that does not apply to its own input, because another rule does."""
    overlay = ManualOverlay(rules)
    for rule in rules:
        input_words = rule.get_words(len(rule.targets) if rule.keyword == SPLIT else 1)
        words, changes = overlay.resegment(input_words)
        applied = [other for _, other in changes]
        if rule.tag and words == input_words:
            applied = [overlay.find_tags(words)[len(rule.before)]]
        if applied and rule not in applied:
            message = f"can never apply, because row {applied[0].row} takes precedence. Edit one of them."
            yield Problem(rule.file, rule.row, message)
