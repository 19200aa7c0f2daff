"""Tokenizers for the gold formats: one passage per row, one word per row, and CoNLL-U."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, dropwhile, groupby
from sys import intern

from romani_assets.errors import InputError, Problem
from romani_assets.tibetan import script
from romani_assets.tibetan.gold.lines import Token

type Row = tuple[int, str]
type Passage = list[Token]

_TIBETAN = "[\u0f00-\u0fff]"
_FOREIGN_LETTER = "[^\\W\\d_\u0f00-\u0fff]"
_TAG = f"{_FOREIGN_LETTER}(?:{_FOREIGN_LETTER}|[0-9_.:+$\u0300-\u036f-])*"
TIBETAN = re.compile(_TIBETAN)
TAG = re.compile(_TAG)
# word/TAG, word|TAG, word\TAG or word_TAG; further fields such as a lemma are ignored.
_TAGGED_ITEM = re.compile(f"(.+?)[/|\\\\_]({_TAG})(?:[/|].*)?")
_HAS_TAGS = re.compile(f"{_TIBETAN}\u200b?[/|\\\\_]{_FOREIGN_LETTER}")
_MISSING_TAGS = frozenset({"_", "NOTAG", "NO_POS"})
_JOIN = re.compile(f"(?<={_TIBETAN})[ ?]{{0,3}}\\+ ?(?={_TIBETAN})")
# Annotators' boundary and doubt marks, which are not part of the source text.
_BOUNDARY = re.compile(
    f"(?<={_TIBETAN})[-?/|_]+|[-?/|_]+(?={_TIBETAN})|(?<!\\S)[?/|_]+(?!\\S)|(?<!\\S)<utt>(?!\\S)"
)
_ROW_NUMBER = re.compile(r"^\s*[(\[]?[0-9]+[.):\]]?\s+(?=\S)")
# A word, then optionally a tag and one more column, such as a lemma.
_VERTICAL_ROW = re.compile(f'[\\s"]*([^\\s,;/|"]+)(?:[\\s,;/|"]+({_TAG}|_)(?:[\\s,;"]+[^\\s/|]+)?)?[\\s,;"]*')
_CONLLU_ID = re.compile(r"([0-9]+)(?:-([0-9]+)|(\.[0-9]+))?")
_CONLLU_ROW = re.compile(r"\s*[0-9]+\s+\S+(?:\s+\S+){8}\s*$(?<![\u0f00-\u0fff])|[0-9]+ *\t.*\t.*\t")


def split_rows(text: str) -> list[Row]:
    """Return each row of `text` that is not a comment or a Markdown fence, with its number from 1."""
    # A file that was concatenated from several can have a byte-order mark anywhere.
    rows = enumerate(re.split("\r\n|\r|\n", text.replace("\ufeff", "")), 1)
    return [(number, row) for number, row in rows if not row.lstrip().startswith(("#", "```"))]


def tokenize_rows(rows: Sequence[Row], file: str) -> list[Passage]:
    """Return the passages of `rows`, read in the format that most rows with Tibetan have."""
    texts = [text for _, text in rows if TIBETAN.search(text)]
    majority = len(texts) / 2
    # A title or a header row is not gold.
    rows = list(dropwhile(lambda row: not TIBETAN.search(row[1]) and not _is_conllu_row(row[1]), rows))
    if file.lower().endswith(".conllu") or sum(map(_is_conllu_row, texts)) > majority:
        return _parse_conllu(rows, file)
    if sum(bool(_ROW_NUMBER.match(text)) for text in texts) > max(majority, 1):
        rows = [(number, _ROW_NUMBER.sub("", text)) for number, text in rows]
    vertical_count = sum(bool(TIBETAN.search(text) and _VERTICAL_ROW.fullmatch(text)) for _, text in rows)
    if vertical_count > max(majority, 2):
        return _tokenize_vertical(rows)
    return [tokenize_row(number, text) for number, text in rows]


def tokenize_row(number: int, text: str) -> Passage:
    """Return the tokens of a row of words or word/TAG items."""
    if not _HAS_TAGS.search(text):
        return _split_item(number, text, None)
    matches = ((item, _TAGGED_ITEM.fullmatch(item)) for item in text.split())
    items = ((match[1], match[2]) if match else (item, None) for item, match in matches)
    return [token for word, tag in items for token in _split_item(number, word, tag)]


def _split_item(number: int, text: str, tag: str | None) -> Passage:
    """Split `text` into words. `+` joins two pieces. `tag` is dropped if `text` has a boundary mark."""
    is_plain = script.CLAUSE.fullmatch(text)
    words = [text] if is_plain else script.split_chunks(_BOUNDARY.sub(" ", _JOIN.sub("", text)))
    tag = intern(unicodedata.normalize("NFC", tag)) if tag and tag not in _MISSING_TAGS else None
    if len(words) == 1 or not tag:
        return [Token(number, intern(word), tag) for word in words]
    is_single = sum(map(script.has_letters, _BOUNDARY.split(text))) == 1
    return [Token(number, word, tag if is_single and script.has_letters(word) else None) for word in words]


def _split_blocks(rows: Sequence[Row]) -> list[list[Row]]:
    groups = groupby(rows, lambda row: bool(row[1].strip().strip(",;")))
    return [list(block) for is_filled, block in groups if is_filled]


def _tokenize_vertical(rows: Sequence[Row]) -> list[Passage]:
    def tokenize(number: int, text: str) -> Passage:
        match = _VERTICAL_ROW.fullmatch(text)
        return _split_item(number, match[1], match[2]) if match and match[2] else tokenize_row(number, text)

    passages = [[token for row in block for token in tokenize(*row)] for block in _split_blocks(rows)]
    is_double_spaced = sum(len(passage) == 1 for passage in passages) > sum(map(len, passages)) / 2
    return [[token for passage in passages for token in passage]] if is_double_spaced else passages


def _is_conllu_row(text: str) -> bool:
    form = text.partition("\t")[2].partition("\t")[0]
    return bool(_CONLLU_ROW.match(text)) and not _HAS_TAGS.search(form or text)


def _parse_conllu(rows: Sequence[Row], file: str) -> list[Passage]:
    sentences = [[(number, _split_fields(text)) for number, text in block] for block in _split_blocks(rows)]
    message = "is not CoNLL-U. A row starts with a number, a tab and a word."
    if invalid := [n for n, cells in chain(*sentences) if not (cells[1:] and _CONLLU_ID.fullmatch(cells[0]))]:
        raise InputError(Problem(file, number, message) for number in invalid)
    return list(map(_tokenize_sentence, sentences))


def _split_fields(text: str) -> list[str]:
    return [field.strip() for field in text.split("\t" if "\t" in text else None)]


def _tokenize_sentence(sentence: Sequence[tuple[int, list[str]]]) -> Passage:
    """Return the surface tokens of a CoNLL-U sentence, tagged with UPOS or else XPOS."""
    records_spaces = any("SpaceAfter=" in fields[-1] for _, fields in sentence)
    rows = [(number, fields) for number, fields in sentence if "." not in fields[0]]
    tokens: Passage = []
    index = 0
    while index < len(rows):
        fields = rows[index][1]
        first_id, _, last_id = fields[0].partition("-")
        part_count = max(int(last_id) - int(first_id) + 1, 0) if last_id else 0
        parts = rows[index + 1 : index + 1 + part_count] or [rows[index]]
        words = _align_parts("".join(fields[1].split()), [part[1] for _, part in parts])
        for word, (number, part) in zip(words, parts, strict=False):
            tag = next((field for field in part[3:5] if TAG.fullmatch(field)), None)
            split = _split_item(number, word, tag if len(words) == len(parts) else None)
            tokens += [token._replace(space_after=False) for token in split] if records_spaces else split
        if tokens and records_spaces and "SpaceAfter=No" not in fields[-1]:
            tokens[-1] = tokens[-1]._replace(space_after=True)
        index += 1 + part_count
    return tokens


def _align_parts(surface: str, parts: Sequence[str]) -> list[str]:
    """Split a multiword token's `surface` form into `parts`, which may be in citation spelling."""
    words: list[str] = []
    for part in reversed(parts[1:]):
        stem, suffix = surface.rstrip(script.SEPARATORS), part.rstrip(script.SEPARATORS)
        last_syllable = stem.rpartition(script.TSEK)[2]
        if stem.endswith(suffix) and stem != suffix:
            offset = len(stem) - len(suffix)
        elif host_length := script.get_host_length(last_syllable):
            offset = len(stem) - len(last_syllable) + host_length
        else:
            break
        surface, words = surface[:offset], [surface[offset:], *words]
    return [surface, *words]
