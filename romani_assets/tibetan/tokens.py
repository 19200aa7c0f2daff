"""The segmenter's words as botok tokens, on which botok then runs the pack's own rules."""

import copy
import re
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from botok import AdjustTokens, CQLMatcher, TokChunks, Token, char_values, chunk_values
from botok.textunits.charcategories import get_char_category

from romani_assets.tibetan.botok_export.word_lists import build_word_list_pack
from romani_assets.tibetan.model import Model
from romani_assets.tibetan.script import CHUNK, CLAUSE, SEPARATORS, SYLLABLE, Span, split_at
from romani_assets.tibetan.segmentation.lexicon import (
    AMBIGUOUS_POS,
    EMPTY_POS,
    NO_POS,
    PARTICLE_POS,
    SYLLABLE_ENDS,
    get_fallback_pos,
    normalize_word,
)
from romani_assets.tibetan.segmentation.pack_rules import get_protected_patterns, parse_pack_rules
from romani_assets.tibetan.segmentation.stock_botok import load_botok


class TokenBuilder:
    def __init__(self, model: Model) -> None:
        self._botok = load_botok(build_word_list_pack(model))
        self._botok.adj = AdjustTokens()
        self._all_rules, self._attribute_rules = AdjustTokens(), AdjustTokens()
        self._all_rules.rules = parse_pack_rules(model.pack)
        self._attribute_rules.rules = [rule for rule in self._all_rules.rules if rule["operation"] == "repl"]
        self._model, self._tokenize = model, lru_cache(2**14)(self._tokenize_uncached)
        self._protecting_matchers = [CQLMatcher(pattern) for pattern in get_protected_patterns(model.pack)]

    def match(self, text: str) -> list[Token]:
        """Return max-match's tokens for `text`. botok analyzes each distinct match once."""
        tokens = []
        for chunk in CHUNK.finditer(text):
            if not (clause := chunk[1]):
                tokens.append(_build_token(text, chunk.span(), chunk.span(), None))
                continue
            starts = self._model.lexicon.match(clause).starts
            starts = [start for start in starts if not start or clause[start - 1] in SYLLABLE_ENDS]
            for start, match in zip(starts, split_at(clause, starts), strict=True):
                for token in map(copy.copy, self._tokenize(match)):
                    token.start += chunk.start() + start
                    token._ = dict(token._)
                    tokens.append(token)
        return tokens

    def _tokenize_uncached(self, match: str) -> list[Token]:
        # A final shad keeps botok from crashing or dropping syllables.
        with warnings.catch_warnings(action="ignore"):
            return [token for token in self._botok.tokenize(match + "།") if token.start < len(match)]

    def find_protected_offsets(self, matched: Sequence[Token]) -> set[int]:
        """Return the offsets of the tokens that one of the pack's splitting or joining rules matches."""
        ranges = [match for matcher in self._protecting_matchers for match in matcher.match(matched)]
        return {token.start for first, last in ranges for token in matched[first : last + 1]}

    def regroup_tokens(
        self, text: str, spans: Sequence[Span], matched: Sequence[Token], resegments: bool
    ) -> list[tuple[Token, bool]]:
        """Build a token for each span and run the pack's rules. Flag the tokens whose POS those rules set.

        Whitespace joins the previous token. Splitting and joining rules run only if `resegments` is true.
        """
        starts = [0, *(start for start, _ in spans[1:])]
        matched_starts = [token.start for token in matched]
        tokens, line = [], []
        for start, end, span in zip(starts, [*starts[1:], len(text)], spans or [(0, 0)], strict=True):
            is_clause = CLAUSE.match(text, span[0])
            source = matched[bisect_right(matched_starts, span[0]) - 1] if is_clause else None
            line += [_build_token(text, (start, end), span, source)] if text else []
            if end == len(text) or re.search("[\r\n]", text[start:end]):
                original_pos = {token.start: token.pos for token in line}
                # If the pack's rules crash botok on a line, that line does without them.
                with suppress(AttributeError, IndexError, TypeError):
                    line = (self._all_rules if resegments else self._attribute_rules).adjust(line)
                tokens += [(t, t.pos != original_pos.get(t.start, t.pos)) for t in line if t.text]
                line = []
        return tokens

    def get_default_pos(self, token: Token) -> str:
        """Return a POS for `token` with no tagger: the pack's for the whole word, botok's, or a fallback."""
        if not token.senses and not token.affix:
            pos = self._model.pack_lexicon.get_pos(normalize_word(token.text)[:-1])
            if pos not in (NO_POS, AMBIGUOUS_POS):
                return pos
        return get_fallback_pos(token.text) if token.pos in (None, *EMPTY_POS) else token.pos


def _build_token(text: str, extent: Span, word: Span, source: Token | None) -> Token:
    """Build the token for `word`, which starts in the match `source`. `extent` includes whitespace."""
    start, end = extent
    if source and (source.start, source.start + source.len) == word and start == word[0]:
        token = source
    elif source:
        token = Token()
        token.chunk_type, token.senses = "TEXT", []
        token.affix = word[0] > 0 and CLAUSE.match(text[word[0] - 1].strip(SYLLABLE_ENDS)) is not None
        token.affix_host = text[word[1] - 1] not in SYLLABLE_ENDS and bool(CLAUSE.match(text, word[1]))
        token.pos = PARTICLE_POS if token.affix else source.pos
        syllables = [(match.start() - start, match[0]) for match in SYLLABLE.finditer(text, *word)]
        token.syls_idx = [list(range(offset, offset + len(s.rstrip(SEPARATORS)))) for offset, s in syllables]
        token.syls_start_end = [{"start": offset, "end": offset + len(s)} for offset, s in syllables]
    else:
        token = Token()
        token.chunk_type = _get_chunk_type(text[start:end])
    token.text, token.start, token.len = text[start:end], start, end - start
    if len(token.char_types) != token.len:
        token.char_types = list(map(_get_character_type, token.text))
    return token


@lru_cache(2**12)
def _get_chunk_type(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            chunk_type: str = chunk_values[TokChunks(text).make_chunks()[0][0]]
    # botok rejects the unassigned code points of the Tibetan block.
    except ValueError:
        return "OTHER"
    return "OTHER" if chunk_type == "TEXT" else chunk_type


@lru_cache(2**12)
def _get_character_type(character: str) -> str:
    try:
        return str(char_values[get_char_category(character)])
    except ValueError:
        return "OTHER"
