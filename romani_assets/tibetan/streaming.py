"""Processing streams and directories of any size in constant memory, on several cores if they are large."""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import nullcontext, suppress
from io import BufferedIOBase
from itertools import chain, groupby
from pathlib import Path
from typing import cast

import webencodings

from romani_assets.errors import InputError, Problem, StudyError
from romani_assets.progress import ProgressBar, logger
from romani_assets.storage.atomic import atomic_write
from romani_assets.tibetan.files import list_visible_files
from romani_assets.tibetan.formatting import Block, Formatter
from romani_assets.tibetan.script import LETTER, SHADS

BLOCK_BYTES = 2**16
MAX_RUN_LENGTH = 1_000_000
# Worker processes start only after this many characters, which repays their startup time.
PARALLEL_THRESHOLD = 200_000
STDIN_PATH, STDIN_NAME = Path("-"), "standard input"

_LAST_BREAK = re.compile(f"(?s:.*)(?:\\s|[{SHADS}](?=[{LETTER}]))")


def find_inputs(paths: Sequence[Path], output_directory: Path | None = None) -> list[tuple[Path, Path]]:
    """Expand the directories in `paths` to their .txt files. Pair each file with its relative output path."""
    inputs = []
    for path in paths:
        if not path.is_dir():
            inputs.append((path, Path(path.name)))
            continue
        files = list_visible_files(path, "**/*")
        if output_directory and path.resolve() in output_directory.resolve().parents:
            files = [file for file in files if not file.resolve().is_relative_to(output_directory.resolve())]
        if skipped := [file for file in files if file.suffix.lower() != ".txt"]:
            logger.warning(
                f"Skipped {len(skipped):,} files without the extension .txt, such as {skipped[0]}."
            )
        if len(skipped) == len(files):
            raise StudyError(f"{path} has no .txt files.")
        prefix = Path(path.resolve().name if len(paths) > 1 else "")
        inputs += [(file, prefix / file.relative_to(path)) for file in files if file.suffix.lower() == ".txt"]
    return inputs


def map_outputs(
    inputs: Sequence[tuple[Path, Path]], directory: Path, suffix: str, gold_directory: Path
) -> dict[Path, Path]:
    """Map each input file to its output file. Raise StudyError if it would overwrite an input or gold."""
    outputs = {path: directory / relative_path.with_suffix(suffix) for path, relative_path in inputs}
    if STDIN_PATH in outputs:
        raise StudyError("--output needs files or directories as input. Redirect standard output instead.")
    contents = {path.resolve(): f"the input {path}" for path in outputs}
    for path, _ in inputs:
        target = outputs[path].resolve()
        is_gold = target.exists() and target.is_relative_to(gold_directory.resolve())
        if content := outputs[path] if is_gold else contents.get(target):
            raise StudyError(f"The output for {path} would overwrite {content}. Choose another --output.")
        contents[target] = f"the output for {path}"
    return outputs


def stream_files(formatter: Formatter, paths: Iterable[Path], jobs: int) -> Iterator[str]:
    """Yield the output for `paths` in order. A file's last line is never joined to the next file's first."""
    blocks, is_line_open = chain.from_iterable(map(read_file, paths)), False
    for block, output in format_blocks(formatter, blocks, jobs):
        if output:
            yield "\n" * (is_line_open and block.offset == 0) + output
            is_line_open = not output.endswith("\n")


def write_files(formatter: Formatter, outputs: Mapping[Path, Path], jobs: int) -> list[Problem]:
    """Write the output for each input file atomically. Skip unreadable files, and return their problems."""
    errors: dict[str, InputError] = {}

    def read_files() -> Iterator[Block]:
        for path in outputs:
            try:
                yield from read_file(path)
            except InputError as error:
                errors[str(path)] = error
            except OSError as error:
                problem = Problem(str(path), None, f"cannot be read: {error.strerror}.")
                errors[str(path)] = InputError([problem])

    total = sum(path.stat().st_size for path in outputs)
    results = format_blocks(formatter, read_files(), jobs)
    with ProgressBar(f"Processing {len(outputs):,} files", total, "B") as bar:
        for source, group in groupby(results, lambda pair: pair[0].source):
            with suppress(InputError), atomic_write(outputs[Path(source)]) as path, path.open("wb") as file:
                for block, output in group:
                    file.write(output.encode())
                    bar.advance(len(block.text.encode()))
                if source in errors:
                    raise errors[source]
    return [problem for error in errors.values() for problem in error.problems]


def read_file(path: Path) -> Iterator[Block]:
    """Yield the blocks of the file at `path`, or of standard input if it is STDIN_PATH."""
    is_stdin = path == STDIN_PATH
    with nullcontext(cast(BufferedIOBase, sys.stdin.buffer)) if is_stdin else path.open("rb") as stream:
        yield from read_blocks(stream, STDIN_NAME if is_stdin else str(path))


def read_blocks(stream: BufferedIOBase, source: str) -> Iterator[Block]:
    """Yield whole lines as they arrive, and a very long line in parts that end at a space or a shad."""
    decoder = webencodings.IncrementalDecoder("utf-8", errors="strict")
    pending, row, offset = "", 1, 0
    while True:
        data = stream.read1(BLOCK_BYTES)
        try:
            pending += decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            row += error.object.count(b"\n", 0, error.start)
            raise InputError([Problem(source, row, "is not UTF-8. Save it as UTF-8.")]) from None
        if "\0" in pending:
            message = "is not text, or is UTF-16 without a byte-order mark. Save it as UTF-8."
            raise InputError([Problem(source, None, message)])
        if not data:
            yield Block(pending, source, row, offset)
            return
        end = pending.rfind("\n") + 1
        partial = not end and len(pending) > BLOCK_BYTES and _LAST_BREAK.match(pending)
        if end := partial.end() if partial else end:
            yield Block(pending[:end], source, row, offset, bool(partial))
            row, offset, pending = row + pending.count("\n", 0, end), offset + end, pending[end:]
        if len(pending) > MAX_RUN_LENGTH:
            message = f"has more than {MAX_RUN_LENGTH:,} characters without a shad or a space."
            raise InputError([Problem(source, row, f"{message} Break it into lines.")])


def format_blocks(formatter: Formatter, blocks: Iterable[Block], jobs: int) -> Iterator[tuple[Block, str]]:
    """Yield each of `blocks` with its output, in order, using up to `jobs` processes."""
    blocks = iter(blocks)
    character_count = 0
    for block in blocks:
        yield block, formatter.format_block(block)
        character_count += 0 if _is_interactive(block) else len(block.text)
        if jobs > 1 and character_count > PARALLEL_THRESHOLD:
            yield from _format_in_pool(formatter, blocks, jobs)


def _is_interactive(block: Block) -> bool:
    """Return whether `block` is so short that the writer of a pipe may be waiting for its output."""
    return block.source == STDIN_NAME and len(block.text) < BLOCK_BYTES // 64


def _format_in_pool(formatter: Formatter, blocks: Iterator[Block], jobs: int) -> Iterator[tuple[Block, str]]:
    with ProcessPoolExecutor(jobs, initializer=_initialize_worker, initargs=(formatter,)) as pool:
        queue: deque[tuple[Block, Future[str]]] = deque()
        for block in blocks:
            queue.append((block, pool.submit(_format_in_worker, block)))
            while len(queue) > (0 if _is_interactive(block) else 4 * jobs):
                oldest, future = queue.popleft()
                yield oldest, future.result()
        yield from ((block, future.result()) for block, future in queue)


_worker_formatter: Formatter


def _initialize_worker(formatter: Formatter) -> None:
    global _worker_formatter
    _worker_formatter = formatter


def _format_in_worker(block: Block) -> str:
    return _worker_formatter.format_block(block)
