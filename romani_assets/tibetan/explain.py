"""What the word lists and rules changed in a line, and which entries and rules caused it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from romani_assets.errors import Problem, format_suggestion
from romani_assets.tibetan.manual_rules import JOIN, TAG, ManualRule
from romani_assets.tibetan.model import BASE, POS, Model
from romani_assets.tibetan.pos.features import find_sequences
from romani_assets.tibetan.pos.guesser import extract_features
from romani_assets.tibetan.scoring import find_differences
from romani_assets.tibetan.script import CLAUSE, TSEK, Span, split_at
from romani_assets.tibetan.segmentation.lexicon import DAGDRA, Tokens, normalize_word
from romani_assets.tibetan.segmentation.tags import PERFECT
from romani_assets.tibetan.segmenter import Analysis, Segmenter

_Cause = tuple[Span, str]


class Change(NamedTuple):
    """The baseline segments `span` of the line as `before`, and the segmenter as `after`."""

    span: Span
    before: list[str]
    after: list[str]
    causes: list[str]

    def __str__(self) -> str:
        return f"{' | '.join(self.before)} -> {' | '.join(self.after)}: {'; '.join(self.causes)}"


@dataclass(frozen=True)
class TagChange:
    """The word at `index` has the dictionary tag `before`, or "?" if it is unknown, and the tag `after`."""

    index: int
    word: str
    before: str
    after: str
    causes: list[str]

    def __str__(self) -> str:
        return f"{self.word}/{self.before} -> {self.word}/{self.after}: {'; '.join(self.causes)}"


def find_changes(segmenter: Segmenter, line: str) -> list[Change]:
    """Return the spans of `line` that `segmenter` segments differently from max-match with the pack."""
    model, changes = segmenter.model, list[Change]()
    starts = [start for start, _ in segmenter.find_spans(line)]
    for match in CLAUSE.finditer(line):
        clause, (offset, end) = match[0], match.span()
        baseline, analysis = model.max_match.match(clause), segmenter.analyze(clause)
        causes: list[_Cause] = []
        before = split_at(clause, baseline.starts)
        for span, *_ in find_differences(before, split_at(clause, analysis.tokens.starts)):
            if model.scores:
                texts = _select_causes(segmenter.best_path.explain_path(clause), span)
            else:
                texts = list(_explain_entries(baseline, span, model.removed, "removed"))
                texts += _explain_entries(analysis.tokens, span, model.added, "added")
            causes += [(span, text) for text in texts]
        causes += _explain_rules(model, model.matcher_name, clause, analysis)
        word_starts = [0, *(start - offset for start in starts if offset < start < end)]
        changes += _build_changes(clause, offset, baseline.starts, word_starts, causes)
    return changes


def find_corrections(segmenter: Segmenter, base_words: Sequence[str]) -> list[Change]:
    """Return the changes that `segmenter` makes to `base_words`. Spans index the words' joined text."""
    text, analyses = segmenter.analyze_base_words(base_words)
    changes: list[Change] = []
    for match, analysis in zip(CLAUSE.finditer(text), analyses, strict=True):
        causes = list(_explain_rules(segmenter.model, BASE, match[0], analysis))
        changes += _build_changes(match[0], match.start(), analysis.tokens.starts, analysis.starts, causes)
    return changes


def explain_tags(segmenter: Segmenter, words: Sequence[str]) -> list[TagChange]:
    """Return a change for each of `words` that is unknown, or whose tag differs from its dictionary tag."""
    tags, rules = segmenter.classify_words(words)
    rule_set, changes = segmenter.model.rule_sets[POS], []
    for start, keys in find_sequences(words):
        for index, key in enumerate(keys, start):
            before, after, rule = rule_set.dictionary.get(key, "?"), tags[index], rules[index]
            cause = str(rule) if isinstance(rule, ManualRule) else rule_set.format_cause(rule, key, after)
            if before == "?" and cause.startswith(".DICT"):
                features = extract_features(key, rule_set.dictionary, segmenter.model.pack_lexicon)
                cause = f"guessed from {' '.join(features)}"
            if before != after or isinstance(rule, ManualRule):
                changes.append(TagChange(index, words[index], before, after, [cause]))
    return changes


def find_inactive_rules(model: Model) -> list[Problem]:
    """Return a problem for each hand-written rule that does not produce its result on its own text."""
    segmenter, tagger, problems = Segmenter(model), model.tagger, []
    tag_set = {*tagger.dictionary.values(), *(rule.label for rule in tagger.numbers)} if tagger else set()
    for rule in model.manual_rules:
        expected = rule.get_words(len(rule.targets) if rule.keyword == JOIN else 1)
        words = segmenter.words("".join(expected))
        if list(map(normalize_word, words)) != list(map(normalize_word, expected)):
            remedy = "Add a `word` rule" if rule.keyword == TAG else "Write the rule for those words"
            message = f"has no effect on its own text, which is segmented as `{' '.join(words)}`. {remedy}."
            problems.append(Problem(rule.file, rule.row, message))
        if rule.tag and tag_set and rule.tag not in tag_set:
            message = f"uses the tag {rule.tag}, which the tagger never gives."
            message += format_suggestion(rule.tag, tag_set)
            problems.append(Problem(rule.file, rule.row, message))
    return problems


def _select_causes(causes: Iterable[_Cause], span: Span) -> list[str]:
    return list({text: None for (start, end), text in causes if start < span[1] and span[0] < end})


def _build_changes(
    clause: str, offset: int, before: list[int], after: list[int], causes: Sequence[_Cause]
) -> Iterator[Change]:
    for span, old, new in find_differences(split_at(clause, before), split_at(clause, after)):
        texts = _select_causes(causes, span) or ["the pack's own rules"]
        yield Change((offset + span[0], offset + span[1]), old, new, texts)


def _explain_rules(model: Model, name: str, clause: str, analysis: Analysis) -> Iterator[_Cause]:
    words, _, starts = analysis.tokens
    spans = pairwise([*starts, len(clause)])
    for span, word, tag, rule in zip(spans, words, analysis.tags, analysis.rules, strict=True):
        if manual_rule := model.overlay.words.get(word[:-1]):
            yield span, str(manual_rule)
        elif tag != PERFECT:
            yield span, model.rule_sets[name].format_cause(rule, word, tag)
    yield from (((offset, offset + 1), str(rule)) for offset, rule in analysis.manual_changes)


def _explain_entries(
    tokens: Tokens, span: Span, entries: Mapping[str, Sequence[int]], verb: str
) -> Iterator[str]:
    for word, start in zip(tokens.words, tokens.starts, strict=True):
        if span[0] <= start < span[1]:
            # The token may lack its entry's a-chung, or have a following པ or བ joined to it.
            stems = [stem.removesuffix(TSEK) for stem in (word, *map(word.removesuffix, DAGDRA))]
            stems += word.split(TSEK)[-2:-1]
            candidates = (stem + suffix for stem in stems for suffix in ("", "འ"))
            if entry := next(filter(entries.__contains__, candidates), None):
                correct, incorrect = entries[entry]
                yield f"{verb} word {entry} (in the gold {correct} times right, {incorrect} wrong)"
