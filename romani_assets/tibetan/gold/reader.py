"""Reading gold in any supported format, and reconstructing its source text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path

from romani_assets.errors import InputError, Problem
from romani_assets.storage.files import read_text
from romani_assets.tibetan import script
from romani_assets.tibetan.gold.formats import TIBETAN, Passage, Row, split_rows, tokenize_row, tokenize_rows
from romani_assets.tibetan.gold.lines import SHAD, Line, Token, split_lines

MAX_LINE_LENGTH = 20_000

# Below this many words, a file is too short for its statistics to identify a format.
_MIN_SAMPLE_SIZE = 10
_MAX_FOREIGN_SHARE = 0.3
_MAX_SYLLABLES_PER_WORD = 4
_DELIMITER_SHARE = 0.3
_LETTERS = frozenset(filter(re.compile(f"[{script.LETTER}]").match, map(chr, range(0x0F00, 0x1000))))
# After these letters, Tibetan orthography writes a space in place of a shad.
_OMITS_SHAD = re.compile("[ཀགཤ][\u0f72\u0f7a\u0f7c]?$")
_POSITION_TAG = re.compile("([BIMES])(?:-(.+))?")
_TIBETAN_TAG = re.compile("[\u0f00-\u0fff]+[/\t][\u0f00-\u0fff]+")


def read_gold(path: Path, display_name: str) -> list[Line]:
    """Read the gold file at `path`. Lines and errors name it as `display_name`."""
    return parse_gold(read_text(path, display_name), display_name)


def read_reviewed(path: Path, display_name: str) -> list[Line]:
    """Read an imported review, whose rows are independent even if each has a single word."""
    if path.suffix.lower() == ".conllu":
        return read_gold(path, display_name)
    rows = split_rows(read_text(path, display_name))
    return [line for row in rows for line in build_lines(tokenize_row(*row), display_name)]


def parse_gold(text: str, file: str) -> list[Line]:
    """Parse the gold `text`. Raise InputError if its format is unsupported or ambiguous."""
    rows = split_rows(text)
    # Checked before tokenizing, so that a huge row fails at once.
    _check_lengths(((number, run) for number, row in rows for run in SHAD.split(row)), file)
    passages = _merge_syllables(_drop_delimiters(tokenize_rows(rows, file)))
    omits_tseks = _omits_tseks([pair for passage in passages for pair in pairwise(passage)])
    lines = [line for passage in passages for line in build_lines(passage, file, omits_tseks)]
    lines = [line for line in lines if TIBETAN.search(line.text)]
    _check_lengths(((line.row, line.text) for line in lines), file)
    if message := _diagnose_format(lines, rows):
        raise InputError([Problem(file, None, message)])
    return lines


def build_lines(passage: Passage, file: str, omits_tseks: bool = False) -> list[Line]:
    """Return the lines of `passage`, with the tseks and spaces that separate its syllables restored."""
    pairs = list(pairwise(passage))
    omits_tseks = omits_tseks or _omits_tseks(pairs)
    tokens = []
    for token, following in pairs:
        word, has_space = token.word, False
        if _lacks_separator(token, following):
            if omits_tseks:
                word += script.TSEK
            elif token.space_after is None:
                has_space = bool(_OMITS_SHAD.search(word))
            else:
                has_space = token.space_after
        elif omits_tseks and word[-1] == "ང" and SHAD.match(following.word):
            word += script.TSEK
        tokens.append(Token(token.row, word, token.tag, has_space))
    return split_lines(tokens + passage[-1:], file)


def split_segmented(text: str) -> list[str]:
    """Return the words of a segmented line, with their final tseks restored if the line omits them."""
    tokens = [Token(0, word) for word in script.split_chunks(text)]
    omits_tseks = _omits_tseks(list(pairwise(tokens)), min_count=1)
    lines = build_lines(tokens, "", omits_tseks) if omits_tseks else []
    return [word for line in lines for word in line.words] or [token.word for token in tokens]


def _lacks_separator(token: Token, following: Token) -> bool:
    """Return whether concatenating the two words would wrongly merge two syllables."""
    is_adjacent = token.word[-1] in _LETTERS and following.word[0] in _LETTERS
    return is_adjacent and not script.is_affix(following.word, token.word)


def _omits_tseks(pairs: Sequence[tuple[Token, Token]], min_count: int = 2) -> bool:
    """Return whether the convention in `pairs` of adjacent tokens is to omit word-final tseks."""
    missing_count = sum(_lacks_separator(*pair) for pair in pairs)
    tsek_count = sum(a.word[-1] in script.SEPARATORS and b.word[0] in _LETTERS for a, b in pairs)
    return missing_count >= min_count and missing_count > 3 * tsek_count


def _drop_delimiters(passages: list[Passage]) -> list[Passage]:
    """Drop non-Tibetan punctuation so frequent that it marks word boundaries, such as commas or brackets."""
    counts = Counter(token.word for passage in passages for token in passage)
    foreign = {word for word in counts if not script.has_letters(word) and not TIBETAN.search(word)}
    foreign_count = sum(counts[word] for word in foreign)
    if foreign_count < max(_DELIMITER_SHARE * (counts.total() - foreign_count), 2):
        return passages
    return [[token for token in passage if token.word not in foreign] for passage in passages]


def _merge_syllables(passages: list[Passage]) -> list[Passage]:
    """If the tags are B/I or B/M/E/S positions, merge the tagged syllables into words."""
    tags = {token.tag for token in chain(*passages) if token.tag and script.has_letters(token.word)}
    matches = {tag: match for tag in tags if (match := _POSITION_TAG.fullmatch(tag))}
    if not tags or len(matches) < len(tags):
        return passages
    merged: list[Passage] = []
    for passage in passages:
        words: Passage = []
        merged.append(words)
        for token in passage:
            position, tag = matches[token.tag].groups() if token.tag in matches else ("S", None)
            if position in "IME" and words and script.CLAUSE.fullmatch(words[-1].word + token.word):
                separator = script.TSEK * _lacks_separator(words[-1], token)
                words[-1] = words[-1]._replace(word=words[-1].word + separator + token.word)
            else:
                words.append(token._replace(tag=tag))
    return merged


def _check_lengths(runs: Iterable[Row], file: str) -> None:
    message = f"has more than {MAX_LINE_LENGTH:,} characters without a shad. Break it into lines."
    if problems := [Problem(file, number, message) for number, run in runs if len(run) > MAX_LINE_LENGTH]:
        raise InputError(problems)


def _diagnose_format(lines: Sequence[Line], rows: Sequence[Row]) -> str | None:
    """Return an error message if `lines` cannot be a word segmentation, which would give false scores."""
    tibetan, foreign = Counter[str](), Counter[str]()
    for word, count in Counter(word for line in lines for word in line.words).items():
        if script.CLAUSE.match(word):
            tibetan[word] = count
        elif script.has_letters(word) and not TIBETAN.search(word):
            foreign[word] = count
    if not tibetan and any(script.has_letters(row) for _, row in rows):
        return "has no Tibetan letters. Convert Wylie or a legacy font to Unicode, and save it as UTF-8."
    if tibetan.total() < _MIN_SAMPLE_SIZE:
        return None
    if foreign.total() > _MAX_FOREIGN_SHARE * tibetan.total():
        return (
            f"has {foreign.total():,} words in another script, such as {foreign.most_common(1)[0][0]!r}, "
            f"beside {tibetan.total():,} Tibetan words. Write tags as word/TAG, and remove other annotation."
        )
    syllable_count = sum(len(script.SYLLABLE.findall(word)) * count for word, count in tibetan.items())
    if (mean_length := syllable_count / tibetan.total()) > _MAX_SYLLABLES_PER_WORD:
        return f"is not segmented: its words average {mean_length:.0f} syllables. Put a space between words."
    items = [item for _, row in rows for item in row.split()]
    has_two_columns = all(_TIBETAN_TAG.fullmatch(row.strip()) for _, row in rows if row.strip())
    if has_two_columns or all(map(_TIBETAN_TAG.fullmatch, items)):
        return "has two fields per item, as if its tags were in Tibetan script. Use Latin tags: word/NOUN."
    return None
