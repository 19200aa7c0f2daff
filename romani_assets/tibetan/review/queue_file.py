"""The text file that a reviewer edits: formatting it, parsing it, and adding its lines to the gold."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from romani_assets.errors import InputError, Problem
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import compute_fingerprint, hash_file, read_text
from romani_assets.storage.layout import FORMAT_VERSION
from romani_assets.tibetan import script
from romani_assets.tibetan.files import StudyFiles
from romani_assets.tibetan.gold.formats import split_rows, tokenize_row
from romani_assets.tibetan.gold.lines import Line, format_words
from romani_assets.tibetan.gold.loading import load_gold
from romani_assets.tibetan.gold.reader import MAX_LINE_LENGTH, build_lines

ID_LENGTH = 10
INSTRUCTIONS = """\
# Add a space to split a word, and delete one to join two. Do not change letters or punctuation.
# Every line left here becomes gold, so delete those that you have not checked.
# To report another error, add its line, segmented, without an id.
"""
TAG_INSTRUCTIONS = (
    "# Correct the tag after each slash. After a split or a join, each word needs exactly one tag.\n"
)

_ID = re.compile(f"\\s*([0-9a-f]{{{ID_LENGTH}}})(?![0-9a-f])")
_TIBETAN_ONLY = re.compile("[\u0f00-\u0fff\u200b-\u200d]+")


class ImportResult(NamedTuple):
    """`path` is the new gold file, or None if no line was new."""

    path: Path | None
    added_count: int
    repeated_count: int
    refused: list[Problem]


def compute_line_id(words: Sequence[str]) -> str:
    """Return a hash of everything but the word boundaries, which shows whether a letter has changed."""
    return compute_fingerprint(script.normalize_text("".join(words)))[:ID_LENGTH]


def format_queue(lines: Sequence[Line]) -> str:
    """Return the text of the file to edit."""
    rows = (f"{compute_line_id(line.words)}\t{format_words(line.words, line.tags)}\n" for line in lines)
    return INSTRUCTIONS + TAG_INSTRUCTIONS * any(line.tags for line in lines) + "".join(rows)


def parse_queue(
    text: str, file: str, held_out: Mapping[str, str], known_tags: Collection[str] = ()
) -> tuple[list[Line], list[Problem]]:
    """Return the lines that can become gold, and why each other row cannot.

    `held_out` maps line keys to partitions. Unless `known_tags` is empty, any other tag is refused as a typo.
    """
    accepted, refused = [], []
    for number, row in split_rows(text):
        if not row.strip():
            continue
        line_id = _ID.match(row)
        tokens = tokenize_row(number, row[line_id.end() if line_id else 0 :])
        lines = build_lines(tokens, file)
        words = [word for line in lines for word in line.words]
        tags = {token.tag for token in tokens if token.tag}
        if line_id and compute_line_id(words) != line_id[1]:
            reason = (
                "its letters or punctuation differ from the exported line's. Change only spaces and tags."
            )
        elif sum(map(len, words)) > MAX_LINE_LENGTH:
            reason = f"is longer than {MAX_LINE_LENGTH:,} characters. Break it into lines."
        elif not line_id and not _TIBETAN_ONLY.fullmatch("".join(words)):
            reason = "is neither an exported line with its id, nor a line of Tibetan alone."
        elif partitions := [held_out[line.key] for line in lines if line.key in held_out]:
            reason = f"is a {partitions[0]} line, which must stay out of training."
        elif tags and not all(line.tags for line in lines):
            untagged = [token.word for token in tokens if not token.tag and script.has_letters(token.word)]
            reason = f"{untagged[0]} has no tag. Tag every word of the row, or none."
        elif known_tags and (unknown_tags := tags.difference(known_tags)):
            reason = f"{min(unknown_tags)} is not among the gold's tags: {', '.join(sorted(known_tags))}."
        else:
            accepted += lines
            continue
        refused.append(Problem(file, number, reason))
    return accepted, refused


def import_queue(files: StudyFiles, source: Path, reviewer: str) -> ImportResult:
    """Save the new lines of `source` under reviewed/. Raise InputError if every row is refused."""
    gold = load_gold(files)
    known_tags = {tag for lines in gold.lines.values() for line in lines for tag in line.tags or ()}
    accepted, refused = parse_queue(read_text(source, str(source)), str(source), gold.held_out, known_tags)
    if refused and not accepted:
        raise InputError(refused)
    existing = {(line.words, line.tags) for line in gold.reviewed}
    latest = {line.key: line for line in accepted}
    new_lines = [line for line in latest.values() if (line.words, line.tags) not in existing]
    path = _write_reviewed(files, new_lines, source, reviewer) if new_lines else None
    return ImportResult(path, len(new_lines), len(accepted) - len(new_lines), refused)


def _write_reviewed(files: StudyFiles, lines: Sequence[Line], source: Path, reviewer: str) -> Path:
    now = datetime.now(UTC)
    provenance = {
        "format": FORMAT_VERSION,
        "imported": now.isoformat(timespec="seconds"),
        "from": source.name,
        "sha256": hash_file(source),
        "reviewer": reviewer or "not given",
    }
    rows = [f"# {name}: {' '.join(str(value).split())}" for name, value in provenance.items()]
    rows += (format_words(line.words, line.tags) for line in lines)
    # The order of the file names decides which review of a line is the latest.
    paths = (files.directory / "reviewed" / f"{now:%Y%m%dT%H%M%SZ}-{number:03}.txt" for number in count(1))
    path = next(path for path in paths if not path.exists())
    write_text(path, "".join(f"{row}\n" for row in rows))
    return path
