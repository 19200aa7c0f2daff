"""Training a model from gold lines: word lists first, then rules for the errors that remain.

A lexicon matches the lines that it was learned from better than new text. So the gold is split into
contiguous folds, and the rules learn from each fold as matched by a lexicon from the other folds.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from romani_assets.errors import StudyError
from romani_assets.progress import ProgressBar
from romani_assets.tibetan.gold.lines import Line
from romani_assets.tibetan.model import BASE, BEST_PATH, MAX_MATCH, POS, Model
from romani_assets.tibetan.pos.training import learn_tagger
from romani_assets.tibetan.rdr.cases import split_folds
from romani_assets.tibetan.rdr.learner import Thresholds
from romani_assets.tibetan.segmentation.base_words import find_word_starts
from romani_assets.tibetan.segmentation.best_path import BestPathMatcher
from romani_assets.tibetan.segmentation.lexicon import Lexicon, Tokens
from romani_assets.tibetan.segmentation.pack import Pack
from romani_assets.tibetan.segmentation.pack_rules import find_referenced_words, get_required_words
from romani_assets.tibetan.segmentation.rule_training import (
    ALL_FEATURES,
    BASE_FEATURES,
    EXPORT_FEATURES,
    label_clause,
    learn_rule_set,
)
from romani_assets.tibetan.segmentation.score_training import learn_scores
from romani_assets.tibetan.segmentation.tags import compute_labels
from romani_assets.tibetan.segmentation.vocabulary import Vocabulary, parse_clause
from romani_assets.tibetan.segmentation.word_lists import compute_changes, read_word_lists

# With fewer gold words, best-path matching gains little, so the segmenter and the export share one rule set.
MIN_BEST_PATH_WORDS = 5_000
DEFAULT_THRESHOLDS = Thresholds()


def train_model(
    lines: Sequence[Line],
    pack: Pack,
    thresholds: Thresholds = DEFAULT_THRESHOLDS,
    base_words: Sequence[Sequence[str] | None] | None = None,
) -> Model:
    """Train on `lines`, which should be in text order. With an empty `pack`, the gold is the lexicon.

    If any line has tags, also train a tagger. `base_words` holds another segmenter's words for each line,
    or None for a line that it lacks; with it, also learn rules that correct that segmenter.
    """
    aligned = map(_align_base_words, lines, base_words, strict=True) if base_words else ()
    base_starts = list(chain.from_iterable(aligned))
    clauses = [clause for line in lines for clause in line.get_clauses()]

    def match_folds(matchers: Iterable[Lexicon | BestPathMatcher]) -> list[Tokens]:
        folds = zip(split_folds(clauses), matchers, strict=True)
        return [matcher.match(clause.text) for fold, matcher in folds for clause in fold]

    with ProgressBar("Training the Tibetan model", 5) as progress:
        folds, lists = split_folds(list(map(parse_clause, clauses))), read_word_lists(pack)
        pack_lexicon, ambiguous = lists.lexicon, lists.lexicon.find_ambiguous_words()
        protected = lists.user_words | find_referenced_words(pack, lists.frequencies)
        vocabulary = Vocabulary(lists, folds, protected)
        totals = vocabulary.total_counts
        added, removed = vocabulary.select_words(totals)
        changes = compute_changes(pack_lexicon, added, removed)
        progress.advance()

        selections = map(vocabulary.select_words, vocabulary.out_of_fold_counts)
        fold_changes = (compute_changes(pack_lexicon, *selection) for selection in selections)
        tokens = match_folds(map(pack_lexicon.apply_changes, fold_changes))
        lexicon = pack_lexicon.apply_changes(changes)
        final_clauses = [label_clause(clause, lexicon.match(clause.text)) for clause in clauses]
        labeled = list(map(label_clause, clauses, tokens, strict=True))
        uses_best_path = totals.correct.total() >= MIN_BEST_PATH_WORDS
        features = EXPORT_FEATURES if uses_best_path else ALL_FEATURES
        rule_sets = {MAX_MATCH: learn_rule_set(labeled, ambiguous, thresholds, features, final_clauses)}
        progress.advance()

        scores = None
        if uses_best_path:
            scores, fold_scores = learn_scores(folds, lists)
            tokens = match_folds(BestPathMatcher(tables, pack_lexicon) for tables in fold_scores)
            labeled = list(map(label_clause, clauses, tokens, strict=True))
            rule_sets[BEST_PATH] = learn_rule_set(labeled, ambiguous, thresholds, ALL_FEATURES)
        progress.advance()

        if base_starts:
            labeled = []
            for clause, starts, matched in zip(clauses, base_starts, tokens, strict=True):
                if starts:
                    base_tokens = pack_lexicon.build_tokens(clause.text, starts)
                    suggestions = compute_labels(clause.text, starts, matched.starts)
                    labeled.append(label_clause(clause, base_tokens, suggestions))
            rule_sets[BASE] = learn_rule_set(labeled, ambiguous, thresholds, BASE_FEATURES)
        progress.advance()

        if tagger := learn_tagger(lines, pack_lexicon, thresholds):
            rule_sets[POS] = tagger
        progress.advance()
    counts = {word: (totals.correct[word], totals.too_long[word]) for word in (*added, *removed)}
    entries = {word: counts[word] for word in added}, {word: counts[word] for word in removed}
    required_words = get_required_words(pack)
    return Model(pack, pack_lexicon, changes, *entries, ambiguous, rule_sets, scores, required_words)


def _align_base_words(line: Line, words: Sequence[str] | None) -> Iterable[list[int]]:
    """Return the offsets of the base segmenter's `words` in each clause of `line`, or empty lists."""
    if words is None:
        return [[] for _ in line.get_clauses()]
    if "".join("".join(words).split()) != "".join(line.words):
        raise StudyError(
            f"The base segmenter changed the text of {line.location}: it returned "
            f"{' '.join(words)!r} for {line.text!r}. It must keep every letter, tsek and shad."
        )
    return find_word_starts(line.text, words)
