"""What the commands share: the --study option, and printing."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

StudyOption = Annotated[Path, typer.Option("--study", metavar="DIR", help="The study's directory.")]
CURRENT_DIRECTORY = Path()


def print_notice(line: str) -> None:
    """Print `line` to stderr, so that stdout holds only results."""
    typer.echo(line, err=True)


class TerminalHandler(logging.Handler):
    """Prints the package's log records to stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if not getattr(record, "is_on_terminal", False):
            indent = "" if getattr(record, "is_heading", False) else "  "
            prefix = "Notice: " if record.levelno >= logging.WARNING else indent
            tqdm.write(prefix + record.getMessage(), sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table whose cells are text and never markup. Cells wrap only on a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(
        title=Text(title) if title else None, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text("NULL" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)
