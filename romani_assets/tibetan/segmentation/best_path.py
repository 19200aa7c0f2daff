"""Best-path matching: the sequence of word list entries and unlisted words with the highest total score."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from sys import intern

from romani_assets.tibetan.script import SYLLABLE, TSEK, Span, get_host_length, is_affix
from romani_assets.tibetan.segmentation.lexicon import PARTICLE_POS, Lexicon, Tokens, normalize_word

# Integer scores by table and key. A listed word scores WORD plus CONTEXT for its neighboring syllables.
# An unlisted word scores its FIRST, MIDDLE and LAST syllables, each PAIR of adjacent syllables in it, and
# the syllables BEFORE and AFTER it. Splitting a particle off a syllable adds PARTICLE.
# A CONTEXT key is a word or POS, a colon, < or > for the side, and a syllable, POS or -particle.
Scores = Mapping[str, Mapping[str, int]]
WORD, CONTEXT, PAIR = "word", "context", "pair"
SYLLABLE_TABLES = "particle", "first", "middle", "last", "before", "after"
PARTICLE, FIRST, MIDDLE, LAST, BEFORE, AFTER = SYLLABLE_TABLES
# The keys for unseen syllables, the second for those with letters that only transliterations use.
UNSEEN, UNSEEN_TRANSLITERATED = "?", "?ཱ"
CLAUSE_EDGE = "|"

TRANSLITERATED = re.compile("[ཱཊཋཌཎཥཻཽཾཿྂྃྵྚྛྜྞ]|[གདབཛྒྡྦ]ྷ")
# A prefix and a root with no vowel sign, whose final a-chung a particle replaces.
_A_CHUNG_HOST = re.compile("[གདབམའ][ཀ-ཨ]")
_MIN_SCORE = -(2**29)
_NO_SCORES: Mapping[str, int] = {}
# A hand-written word scores this much more than the best path through its syllables would otherwise.
MANUAL_WORD_MARGIN = 50


def split_particle(syllable: str) -> tuple[str, str]:
    """Return the host of `syllable` in word list spelling and its particle, or two empty strings."""
    length = get_host_length(syllable)
    host, particle = syllable[:length], syllable[length:]
    if not length or not is_affix(particle, host):
        return "", ""
    return host + "འ" * bool(_A_CHUNG_HOST.fullmatch(host)), particle


@dataclass(slots=True)
class _Node:
    """A trie node. `score` is _MIN_SCORE unless its syllables are a listed word."""

    children: dict[str, _Node]
    contexts: Mapping[str, int]
    score: int = _MIN_SCORE


class _Syllable:
    """The scores of the syllable `bare`. Those for a split particle exist only if it has a `host`."""

    __slots__ = (
        *("bare", "continuations", "pairs", "word", "word_contexts", "first", "middle", "last", "before"),
        *("after", "left_key", "left_pos_key", "right_key", "right_pos_key"),
        *("host", "host_word", "host_contexts", "particle", "particle_key", "splits_last"),
    )

    def __init__(self, matcher: BestPathMatcher, bare: str) -> None:
        scores, pos, node = matcher.scores, matcher.lexicon.get_pos(bare), matcher.trie.children.get(bare)
        key = bare if bare in scores[FIRST] else _get_unseen_key(bare)
        host, particle = split_particle(bare)
        self.bare, self.host = intern(bare), intern(host)
        self.continuations = node.children if node else {}
        self.pairs = matcher.pairs.get(bare, _NO_SCORES)
        self.word, self.word_contexts = matcher.get_score(WORD, bare), matcher.get_contexts(bare, pos)
        self.first, self.middle, self.last = scores[FIRST][key], scores[MIDDLE][key], scores[LAST][key]
        self.before, self.after = scores[BEFORE][key], scores[AFTER][key]
        self.particle = scores[PARTICLE][key]
        # Its keys in the context scores of other words.
        self.left_key, self.left_pos_key = intern(f"<{bare}"), intern(f"<{pos}")
        self.right_key, self.right_pos_key = intern(f">{bare}"), intern(f">{pos}")
        self.particle_key, self.splits_last = intern(f">-{particle}"), False
        if host:
            self.host_word = matcher.get_score(WORD, host) + self.particle
            self.host_contexts = matcher.get_contexts(host)
            if (host_last := matcher.get_score(LAST, host) + self.particle) > self.last:
                self.last, self.splits_last = host_last, True


def _get_unseen_key(syllable: str) -> str:
    return UNSEEN_TRANSLITERATED if TRANSLITERATED.search(syllable) else UNSEEN


def _nest_keys(table: Mapping[str, int], separator: str) -> dict[str, dict[str, int]]:
    nested: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for key, score in table.items():
        outer, _, inner = key.partition(separator)
        nested[outer][intern(inner)] = score
    return nested


class BestPathMatcher:
    """Finds the best path with the Viterbi algorithm. `lexicon` supplies parts of speech only."""

    def __init__(self, scores: Scores, lexicon: Lexicon, manual_words: Iterable[str] = ()) -> None:
        self.scores, self.lexicon = {**scores, WORD: (word_scores := dict(scores[WORD]))}, lexicon
        self._contexts, self.pairs = _nest_keys(scores[CONTEXT], ":"), _nest_keys(scores[PAIR], TSEK)
        self._unseen_pair, self.trie = scores[PAIR][UNSEEN], _Node({}, _NO_SCORES)
        for word, score in word_scores.items():
            if TSEK in word:
                self._add_word(word, score)
        self._get_token = lru_cache(2**15)(self._build_token)
        self._get_syllable = lru_cache(2**14)(lambda written: _Syllable(self, normalize_word(written)[:-1]))
        self._edge = _Syllable(self, CLAUSE_EDGE)
        for word in sorted(manual_words, key=len):
            total, links = self._find_path(SYLLABLE.findall(word))
            if TSEK in word or links[-1] < 0:
                word_scores[word] = total + MANUAL_WORD_MARGIN
                self._add_word(word, word_scores[word])
                self._get_syllable.cache_clear()

    def _add_word(self, word: str, score: int) -> None:
        node = self.trie
        for syllable in word.split(TSEK):
            if syllable not in node.children:
                node.children[intern(syllable)] = _Node({}, _NO_SCORES)
            node = node.children[syllable]
        node.score, node.contexts = score, self.get_contexts(word)

    def get_contexts(self, word: str, pos: str = "") -> Mapping[str, int]:
        """Return the context scores of `word`, or else those of its part of speech `pos`."""
        return self._contexts.get(word) or self._contexts.get(pos or self.lexicon.get_pos(word), _NO_SCORES)

    def get_score(self, table: str, syllable: str) -> int:
        """Return the score of `syllable` in `table`, or else that of an unseen syllable."""
        scores = self.scores[table]
        return scores[syllable if syllable in scores else _get_unseen_key(syllable)]

    def _build_token(self, text: str) -> tuple[str, str, int]:
        word = normalize_word(text)
        return word, self.lexicon.get_pos(word[:-1]), len(text)

    def _find_path(self, written: list[str]) -> tuple[int, list[int]]:
        """Return the best total score, and a link for each syllable boundary.

        A link is the start of the word that ends there, bitwise inverted if a particle is split off it.
        """
        syllables, count = [*map(self._get_syllable, written), self._edge], len(written)
        totals, links = [_MIN_SCORE] * (count + 1), [0] * (count + 1)
        # The total of the best path that ends inside an unlisted word, and that word's start.
        open_total, open_start = _MIN_SCORE, 0
        previous, current, total, unseen_pair = self._edge, syllables[0], 0, self._unseen_pair
        for start in range(count):
            end = start + 1
            following, best = syllables[end], totals[end]
            left, left_pos = previous.left_key, previous.left_pos_key
            contexts = current.word_contexts
            score = total + current.word + contexts.get(left, 0) + contexts.get(left_pos, 0)
            score += contexts.get(following.right_key, 0) + contexts.get(following.right_pos_key, 0)
            if score > best:
                best, links[end] = score, start
            if current.host:
                contexts = current.host_contexts
                score = total + current.host_word + contexts.get(left, 0) + contexts.get(left_pos, 0)
                if (score := score + contexts.get(current.particle_key, 0)) > best:
                    best, links[end] = score, ~start
            if (score := open_total + current.last + following.after) > best:
                best, links[end] = score, ~open_start if current.splits_last else open_start
            open_total += current.middle
            if (score := total + previous.before + current.first) > open_total:
                open_total, open_start = score, start
            open_total += current.pairs.get(following.bare, unseen_pair)
            children, previous, current = current.continuations, current, following
            while children:
                last, end = following, end + 1
                if last.host in children and (node := children[last.host]).score > _MIN_SCORE:
                    contexts = node.contexts
                    score = total + node.score + last.particle + contexts.get(last.particle_key, 0)
                    if (score := score + contexts.get(left, 0) + contexts.get(left_pos, 0)) > totals[end]:
                        totals[end], links[end] = score, ~start
                if last.bare not in children:
                    break
                node, following = children[last.bare], syllables[end]
                children, contexts = node.children, node.contexts
                score = total + node.score + contexts.get(left, 0) + contexts.get(left_pos, 0)
                score += contexts.get(following.right_key, 0) + contexts.get(following.right_pos_key, 0)
                if score > totals[end]:
                    totals[end], links[end] = score, start
            total = best
        return total, links

    def match(self, clause: str) -> Tokens:
        """Return the tokens of the best path through `clause`."""
        written = SYLLABLE.findall(clause)
        links, end, offset = self._find_path(written)[1], len(written), len(clause)
        words, pos, starts = [], [], []
        while end:
            start = links[end]
            if start < 0:
                start, length = ~start, get_host_length(written[end - 1])
                written[end - 1], particle = written[end - 1][:length], written[end - 1][length:]
                words.append(normalize_word(particle))
                pos.append(PARTICLE_POS)
                starts.append(offset := offset - len(particle))
            text = written[start] if end - start == 1 else "".join(written[start:end])
            word, word_pos, length = self._get_token(text)
            words.append(word)
            pos.append(word_pos)
            starts.append(offset := offset - length)
            end = start
        return Tokens(words[::-1], pos[::-1], starts[::-1])

    def explain_path(self, clause: str) -> Iterator[tuple[Span, str]]:
        """Return the span of each word of the best path, and the entries that its score is the sum of."""
        written = SYLLABLE.findall(clause)
        offsets, links = [0, *accumulate(map(len, written))], self._find_path(written)[1]
        syllables, end, explanations = [*map(self._get_syllable, written), self._edge], len(written), []
        while end:
            start, has_particle = max(links[end], ~links[end]), links[end] < 0
            previous, last, following = syllables[start - 1], syllables[end - 1], syllables[end]
            bare = [syllable.bare for syllable in syllables[start:end]]
            parts = [*bare[:-1], last.host if has_particle else last.bare]
            word, readings = TSEK.join(parts), {}
            if len(parts) == 1 or word in self.scores[WORD]:
                right_keys = [following.right_key, following.right_pos_key]
                keys = [previous.left_key, previous.left_pos_key]
                terms, contexts = [("word", self.get_score(WORD, word))], self.get_contexts(word)
                for key in keys + ([last.particle_key] if has_particle else right_keys):
                    terms += [(f"{'after' if key[0] == '<' else 'before'} {key[1:]}", contexts.get(key, 0))]
                readings["word list entry"] = terms
            if len(parts) > 1:
                positions = zip([FIRST, *[MIDDLE] * (len(parts) - 2), LAST], parts, strict=True)
                terms = [(f"{table} {part}", self.get_score(table, part)) for table, part in positions]
                for pair in map(TSEK.join, pairwise(bare)):
                    terms.append((f"pair {pair}", self.scores[PAIR].get(pair, self._unseen_pair)))
                terms.append((f"after {previous.bare}", previous.before))
                readings["unlisted word"] = [*terms, (f"before {following.bare}", following.after)]
            kind, terms = max(readings.items(), key=lambda reading: sum(score for _, score in reading[1]))
            terms += [(f"particle in {last.bare}", last.particle)] * has_particle
            details = ", ".join(f"{name} {score:+}" for name, score in terms if score)
            text = f"{kind} {word}, score {sum(score for _, score in terms):+} ({details})"
            explanations.append(((offsets[start], offsets[end]), text))
            end = start
        return reversed(explanations)
