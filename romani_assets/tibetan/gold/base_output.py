"""The output of a base segmenter for the gold lines, from files or from a Python function."""

import runpy
import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from romani_assets.errors import StudyError
from romani_assets.progress import track_progress
from romani_assets.storage.layout import DEV, PARTITIONS, TRAIN
from romani_assets.tibetan import script
from romani_assets.tibetan.files import StudyFiles
from romani_assets.tibetan.gold.lines import Line, compute_line_key, format_locations
from romani_assets.tibetan.gold.loading import read_files
from romani_assets.tibetan.gold.partitions import Gold
from romani_assets.tibetan.gold.reader import read_gold


def load_base_output(files: StudyFiles, gold: Gold) -> dict[Line, list[str]]:
    """Return the base segmenter's words for each gold line that it covers; nothing if there is no base."""
    lines = [line for partition in PARTITIONS for line in gold.lines[partition]]
    paths, module_name = files.list_base_files(), files.format_path(files.base_module_path)
    if paths and files.base_module_path.exists():
        raise StudyError(f"Both {module_name} and {files.format_path(paths[0])} give a base. Remove one.")
    if paths:
        outputs = {line.key: line.words for line in chain(*read_files(files, paths, read_gold).values())}
    elif files.base_module_path.exists():
        outputs = dict(_run_base_module(files, lines))
    else:
        return {}
    aligned = {line: align_words(line.text, outputs[line.key]) for line in lines if line.key in outputs}
    # Reviews and later additions may lack base output, but a score needs every dev line.
    for partition, max_missing_share in ((TRAIN, 0.5), (DEV, 0)):
        missing = [line for line in gold.lines[partition] if line not in aligned]
        if len(missing) > max_missing_share * len(gold.lines[partition]):
            raise StudyError(
                f"The base segmenter's output lacks {len(missing):,} {partition} lines, first at "
                f"{format_locations(missing)}. It must have the letters, shads and line breaks of the gold."
            )
    return aligned


def align_words(text: str, words: Sequence[str]) -> list[str]:
    """Split `text` where `words` split the same letters, whatever tseks and punctuation they dropped."""
    boundaries = set(accumulate(len(script.extract_letters(word)) for word in words))
    pieces, letter_count = [], 0
    for character in text:
        length = len(script.extract_letters(character))
        pieces.append(f" {character}" if length and letter_count in boundaries else character)
        letter_count += length
    return script.split_chunks("".join(pieces))


def _run_base_module(files: StudyFiles, lines: Sequence[Line]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the key and the words of each of `lines` whose letters base.py's segment function keeps."""
    name = files.format_path(files.base_module_path)
    sys.path.append(str(files.root))
    try:
        segment = runpy.run_path(str(files.base_module_path)).get("segment")
    except Exception as error:
        raise StudyError(f"{name} cannot be imported: {error!r}") from error
    if not callable(segment):
        raise StudyError(f"{name} must define a function segment(text) that returns the words of text.")
    for line in track_progress(lines, f"Running {name}", "line"):
        try:
            result = segment(line.text)
            words = tuple((result if isinstance(result, str) else " ".join(result)).split())
        except Exception as error:
            raise StudyError(f"segment in {name} failed on {line.location}: {error!r}") from error
        if compute_line_key("".join(words)) == line.key:
            yield line.key, words
