"""Segmenting and tagging text with a model. Apart from the spaces that it adds, the output is the input."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING

from romani_assets.errors import StudyError
from romani_assets.tibetan.manual_rules import ManualRule
from romani_assets.tibetan.model import BASE, COLUMNS, MAX_MATCH, POS, Model
from romani_assets.tibetan.pos.features import CLASS_PREFIX, find_sequences
from romani_assets.tibetan.rdr.tree import Classifier, Rule
from romani_assets.tibetan.script import CHUNK, CLAUSE, LETTER, TSEK, Span, get_starts, split_at
from romani_assets.tibetan.segmentation.base_words import find_word_starts, join_words
from romani_assets.tibetan.segmentation.best_path import BestPathMatcher, split_particle
from romani_assets.tibetan.segmentation.lexicon import Tokens, find_hosts, get_fallback_pos, normalize_word
from romani_assets.tibetan.segmentation.tags import PERFECT, apply_tags, compute_labels

if TYPE_CHECKING:
    from botok import Token

    from romani_assets.tibetan.tokens import TokenBuilder

_LITERAL = re.compile(f"\\(\\?:([{LETTER}{TSEK}]+)\\)")
# The second halves of stacks that also have a precomposed code point.
_COMPOSABLE = re.compile("[\u0fb7\u0fb5\u0f71\u0f80]")


@dataclass(slots=True)
class Analysis:
    """A clause's tokens with their tags and rules, the hand-written changes, and the word offsets."""

    tokens: Tokens
    tags: list[str]
    rules: list[Rule | None]
    manual_changes: list[tuple[int, ManualRule]]
    starts: list[int]


class Segmenter:
    """No word crosses whitespace, punctuation or a line break."""

    def __init__(self, model: Model) -> None:
        self.model = model
        rule_sets = model.rule_sets
        self._get_classifier = cache(
            lambda name: Classifier(rule_sets[name].rules, COLUMNS[name], model.build_row_function(name))
        )
        self._requirements = [frozenset(regexes) for regexes in model.pack_rule_words]
        self._required_substrings = list(map(_get_required_substrings, self._requirements))
        regexes = [re.compile(regex) for regex in frozenset[str]().union(*self._requirements)]
        self._match_regexes = lru_cache(2**15)(partial(_match_regexes, regexes))

    def __reduce__(self) -> tuple[type[Segmenter], tuple[Model]]:
        return Segmenter, (self.model,)

    def segment(self, text: str) -> str:
        """Return `text` with a space between any two words that have no whitespace between them."""
        parts, previous_end = [], 0
        for start, end in self.find_spans(text):
            parts += [text[previous_end:start] or " " * bool(previous_end), text[start:end]]
            previous_end = end
        return "".join(parts) + text[previous_end:]

    def words(self, text: str) -> list[str]:
        """Return the words of `text`, including punctuation."""
        return [text[start:end] for start, end in self.find_spans(text)]

    def find_spans(self, text: str) -> list[Span]:
        """Return the offsets of the words of `text`."""
        spans = self.find_unadjusted_spans(text)
        if not self._may_match_pack_rules(text, spans):
            return spans
        return [
            (token.start + word.start(), token.start + word.end())
            for token, _ in self._build_tokens(text)
            for word in re.finditer(r"\S+", token.text)
        ]

    def tokens(self, text: str) -> list[Token]:
        """Return botok tokens whose texts join to `text`. Each has a POS, and a lemma if the pack has one."""
        built = self._build_tokens(text)
        words = [token.text.strip() or token.text for token, _ in built]
        tags, _ = self.classify_words(words)
        for (token, is_retagged), tag, lemma in zip(built, tags, self.get_lemmas(words), strict=True):
            if not (is_retagged and token.pos):
                token.pos = tag or self._token_builder.get_default_pos(token)
            token.lemma = token.lemma or lemma
        return [token for token, _ in built]

    def tag(self, text: str) -> list[tuple[str, str]]:
        """Return the words of `text` with their POS tags."""
        words = self.words(text)
        return list(zip(words, self.tag_words(words), strict=True))

    def tag_words(self, words: Sequence[str]) -> list[str]:
        """Return a POS tag for each of `words`. Raise StudyError if the model has no tagger."""
        if POS not in self.model.rule_sets:
            raise StudyError(
                "This model has no tagger, because its gold has no tags. Write words as word/TAG."
            )
        return self.classify_words(words)[0]

    def classify_words(self, words: Sequence[str]) -> tuple[list[str], list[Rule | ManualRule | None]]:
        """Return the POS tag of each of `words` and its rule. With no tagger, only hand-written rules tag."""
        tags = [""] * len(words)
        rules: list[Rule | ManualRule | None] = [None] * len(words)
        if tagger := self.model.tagger:
            classify, entries = self._get_classifier(POS).classify, tagger.dictionary
            for start, sequence in find_sequences(words):
                end = start + len(sequence)
                tags[start:end], rules[start:end] = classify(sequence)
            # Punctuation, numbers and foreign words take their dictionary tags, or else that of their class.
            pairs = zip(words, tags, strict=True)
            tags = [tag or entries.get(word) or _get_class_tag(entries, word) for word, tag in pairs]
        if self.model.manual_rules:
            for index, rule in self.model.overlay.find_tags(words).items():
                tags[index], rules[index] = rule.tag, rule
        return tags, rules

    def _get_lemma(self, word: str, is_host: bool) -> str:
        """Return the pack's lemma for `word`, or "". A host of a particle may have lost its final a-chung."""
        form = normalize_word(word)[:-1]
        stem, tsek, last = form.rpartition(TSEK)
        candidates = [stem + tsek + split_particle(last + "འི")[0], form] if is_host else [form, form + "འ"]
        listed = next(filter(self.model.pack_lexicon.has_word, candidates), "") if form else ""
        return listed and self.model.lemmas.get(listed + TSEK, listed + TSEK)

    def get_lemmas(self, words: Sequence[str]) -> list[str]:
        """Return the pack's lemma for each of `words`, or "" where it has none."""
        return list(map(self._get_lemma, words, find_hosts(words), strict=True))

    def correct_words(self, words: Sequence[str]) -> list[str]:
        """Correct the base segmenter's `words`. Raise StudyError if the model was trained without one."""
        text, analyses = self.analyze_base_words(words)
        return [text[start:end] for start, end in _collect_spans(text, lambda *_: next(analyses).starts)]

    def analyze_base_words(self, words: Sequence[str]) -> tuple[str, Iterator[Analysis]]:
        """Return the text of the base segmenter's `words`, and an analysis of each of its clauses."""
        if BASE not in self.model.rule_sets:
            raise StudyError(
                "This model has no rules for a base segmenter. Train it with that segmenter's output."
            )

        def analyze(clause: str, starts: list[int]) -> Analysis:
            suggestions = compute_labels(clause, starts, self.analyze(clause).starts)
            tokens = self.model.pack_lexicon.build_tokens(clause, starts)
            return self._apply_rules(clause, BASE, tokens, suggestions)

        words = " ".join(words).split()
        text = join_words(words)
        return text, map(analyze, CLAUSE.findall(text), find_word_starts(text, words), strict=True)

    def find_unadjusted_spans(self, text: str) -> list[Span]:
        """Return the offsets of the words of `text` before the pack's own rules run."""
        return _collect_spans(text, lambda clause, _: self.analyze(clause).starts)

    def analyze(self, clause: str) -> Analysis:
        """Match `clause`, and apply the learned and the hand-written rules."""
        name = self.model.matcher_name
        return self._apply_rules(clause, name, self.match(clause, name))

    def match(self, clause: str, name: str) -> Tokens:
        """Return the tokens that the matcher `name` finds in `clause`."""
        return (self.model.lexicon if name == MAX_MATCH else self.best_path).match(clause)

    def _apply_rules(
        self, clause: str, name: str, tokens: Tokens, *columns: list[str], protected: Container[int] = ()
    ) -> Analysis:
        """No learned rule may split a token that starts at an offset in `protected`, or join it."""
        classifier, overlay = self._get_classifier(name), self.model.overlay
        tags, rules = classifier.classify(zip(tokens.words, tokens.pos, *columns, strict=True))
        if protected or overlay.protected_words:
            pairs = zip(tokens.words, tokens.starts, strict=True)
            flags = [word in overlay.protected_words or start in protected for word, start in pairs]
            for index, (follows_flag, flag) in enumerate(pairwise([False, *flags])):
                if flag or (follows_flag and tags[index][0] == "C"):
                    tags[index], rules[index] = PERFECT, None
        starts = apply_tags(clause, tokens.starts, tags)
        if not overlay.boundary_steps:
            return Analysis(tokens, tags, rules, [], starts)
        words, changes = overlay.resegment(split_at(clause, starts))
        return Analysis(tokens, tags, rules, changes, get_starts(words))

    def _build_tokens(self, text: str) -> list[tuple[Token, bool]]:
        """Return tokens after the pack's own rules, each with a flag for whether those rules set its POS."""
        builder, spans = self._token_builder, self.find_unadjusted_spans(text)
        matched = builder.match(text)
        if resegments := self._may_match_pack_rules(text, spans):
            offsets = builder.find_protected_offsets(matched)

            def find_starts(clause: str, offset: int) -> list[int]:
                # The pack's rules expect max-match's tokens, so a clause that they match keeps those.
                tokens = self.match(clause, MAX_MATCH)
                if protected := {start for start in tokens.starts if offset + start in offsets}:
                    return self._apply_rules(clause, MAX_MATCH, tokens, protected=protected).starts
                return self.analyze(clause).starts

            spans = _collect_spans(text, find_starts)
        return builder.regroup_tokens(text, spans, matched, resegments)

    def _may_match_pack_rules(self, text: str, spans: Sequence[Span]) -> bool:
        """Return False if none of the pack's splitting and joining rules can match `text`."""
        for substrings in self._required_substrings:
            if all(map(text.__contains__, substrings)):
                break
        else:
            return False
        words = [word for clause in CLAUSE.findall(text) for word in self.match(clause, MAX_MATCH).words]
        words += [text[start:end] for start, end in spans]
        matched = frozenset[str]().union(*map(self._match_regexes, words))
        return any(required <= matched for required in self._requirements)

    @cached_property
    def best_path(self) -> BestPathMatcher:
        assert self.model.scores
        return BestPathMatcher(self.model.scores, self.model.pack_lexicon, self.model.overlay.words)

    @cached_property
    def _token_builder(self) -> TokenBuilder:
        # botok takes seconds to load, and most texts do not need it.
        from romani_assets.tibetan.tokens import TokenBuilder

        return TokenBuilder(self.model)


def _collect_spans(text: str, find_starts: Callable[[str, int], list[int]]) -> list[Span]:
    """Return the spans of the words of `text`. `find_starts` segments a clause, given its text and offset."""
    spans: list[Span] = []
    for chunk in CHUNK.finditer(text):
        offset, end = chunk.span()
        if clause := chunk[1]:
            starts = find_starts(clause, offset)
            spans += pairwise([*([offset + start for start in starts] if offset else starts), end])
        else:
            spans.append((offset, end))
    return spans


def _get_class_tag(dictionary: Mapping[str, str], word: str) -> str:
    return dictionary.get(CLASS_PREFIX + (pos := get_fallback_pos(word)), pos)


def _get_required_substrings(regexes: Iterable[str]) -> list[str]:
    """Return syllables that a text must contain for each of `regexes` to match one of its words."""
    literals = [match[1] for regex in regexes if (match := _LITERAL.fullmatch(regex))]
    return [syllable for syllable in TSEK.join(literals).split(TSEK) if not _COMPOSABLE.search(syllable)]


def _match_regexes(regexes: Sequence[re.Pattern[str]], word: str) -> frozenset[str]:
    spellings = normalize_word(word), normalize_word(word)[:-1]
    return frozenset(regex.pattern for regex in regexes if any(map(regex.fullmatch, spellings)))
