"""Loading all gold of a study into partitions, and keeping sealed test lines out of train and dev."""

import csv
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from romani_assets.errors import InputError, Problem, StudyError
from romani_assets.storage import ledger
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import read_text
from romani_assets.storage.layout import DEV, PARTITIONS, TEST, TRAIN
from romani_assets.storage.tables import Store
from romani_assets.tibetan import tables
from romani_assets.tibetan.files import DIRECTORY, TASK, StudyFiles
from romani_assets.tibetan.gold.lines import Line, compute_line_key, format_locations
from romani_assets.tibetan.gold.partitions import BLOCK_COUNT, Gold, deduplicate_partitions, split_by_blocks
from romani_assets.tibetan.gold.reader import read_gold, read_reviewed


def load_gold(files: StudyFiles) -> Gold:
    """Read and partition the gold. If gold/ has no split.csv, write one that keeps sealed lines in test."""
    sealed_keys = _read_sealed_keys(files)
    texts = read_files(files, files.list_gold_files(), read_gold)
    reviews = read_files(files, files.list_reviewed_files(), read_reviewed)
    candidates = {
        partition: [line for path in files.list_partition_files(partition) for line in texts[path]]
        for partition in PARTITIONS
    }
    unsplit = [texts[path] for path in files.list_unsplit_files()]
    if unsplit and not files.split_path.exists():
        # Beside a dev file, gold/ is only more training text.
        split = {} if candidates[DEV] else split_by_blocks(unsplit)
        if not candidates[DEV] and {DEV, TEST} - set(split.values()):
            raise StudyError(f"{DIRECTORY}/gold needs at least {BLOCK_COUNT} different lines to be split.")
        moved_keys = sealed_keys - {line.key for line in candidates[TEST]}
        split |= {line.key: TEST for line in chain(*unsplit) if line.key in moved_keys}
        if split:
            rows = [("line_key", "partition"), *split.items()]
            write_text(files.split_path, "".join(f"{key},{partition}\n" for key, partition in rows))
    split = _read_split(files) if files.split_path.exists() else {}
    for line in chain(*unsplit):
        candidates[split.get(line.key, TRAIN)].append(line)
    gold = deduplicate_partitions(candidates, list(chain(*reviews.values())))
    return gold._replace(sealed_keys=sealed_keys)


def read_files(
    files: StudyFiles, paths: Iterable[Path], read: Callable[[Path, str], list[Line]]
) -> dict[Path, list[Line]]:
    """Apply `read` to each of `paths`. Raise one InputError with the problems of all files."""
    texts, problems = {}, []
    for path in paths:
        try:
            texts[path] = read(path, files.format_path(path))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(problems)
    return texts


def unseal_moved_lines(files: StudyFiles) -> list[Line]:
    """Record the sealed lines that are now in train or dev as exposed, and return them."""
    if exposed := (gold := load_gold(files)).exposed:
        ledger.seal_items(files.root, TASK, gold.sealed_keys)
        ledger.unseal_items(files.root, TASK, {line.key for line in exposed})
    return exposed


def check_seal(gold: Gold) -> None:
    """Raise StudyError if a sealed test line would train or be scored as dev."""
    if exposed := gold.exposed:
        locations = format_locations(exposed)
        raise StudyError(
            f"Sealed test lines have moved to train or dev ({len(exposed):,} in all, first at {locations}). "
            "Move them back to the test, or run `romani tibetan unseal` to record them as exposed."
        )


def find_empty_partitions(gold: Gold) -> list[str]:
    """Return those of train and dev that have no line of Tibetan."""
    return [name for name in (TRAIN, DEV) if not any(any(line.get_clauses()) for line in gold.lines[name])]


def check_partitions(gold: Gold, skipped_files: Sequence[str]) -> None:
    """Raise StudyError if train or dev is empty."""
    for partition in find_empty_partitions(gold):
        count = sum(excluded.partition == partition for excluded in gold.excluded)
        cause = f" All {count} are set aside; the table tibetan_set_aside says why." if count else ""
        skipped = f" {describe_skipped_files(skipped_files)}" if skipped_files else ""
        raise StudyError(
            f"{DIRECTORY} has no usable {partition} lines.{cause} It needs train.txt, dev.txt and test.txt "
            f"with different lines, or a gold/ directory of .txt or .conllu files to split.{skipped}"
        )


def describe_skipped_files(skipped_files: Sequence[str]) -> str:
    """Return a notice that names `skipped_files` and says which names are read."""
    return (
        f"Not read: {', '.join(skipped_files)}. Gold is read from train, dev and test, and from any file "
        "in gold/, with the extension .txt or .conllu."
    )


def _read_split(files: StudyFiles) -> dict[str, str]:
    name = files.format_path(files.split_path)
    rows = list(csv.reader(read_text(files.split_path, name).splitlines()))
    message = "must be a line key, a comma, and dev or test. Restore the file, or delete it to split again."
    if invalid := [n for n, row in enumerate(rows[1:], 2) if row and row[1:] not in ([DEV], [TEST])]:
        raise InputError(Problem(name, number, message) for number in invalid)
    return {row[0]: row[1] for row in rows[1:] if row}


def _read_sealed_keys(files: StudyFiles) -> set[str]:
    """Return the keys of the sealed lines. If the ledger has no seal, use the stored gold's test lines."""
    if any(entry.task == TASK and entry.items for entry in ledger.read_entries(files.root)):
        return ledger.read_sealed_items(files.root, TASK)
    gold = Store(files.root).load(tables.GOLD, ["partition", "gold"])
    return set(map(compute_line_key, gold.loc[gold["partition"] == TEST, "gold"]))
