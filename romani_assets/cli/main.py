"""The entry point: registers the commands, and converts every failure to a short message."""

import atexit
import gc
import io
import logging
import os
import sys

import typer

from romani_assets.cli import (
    compare,
    fill,
    init,
    outside,
    pipeline,
    predict,
    release,
    review,
    split,
    sql,
    sweep,
    tibetan,
)
from romani_assets.cli.common import TerminalHandler, print_notice
from romani_assets.errors import StudyError
from romani_assets.progress import logger
from romani_assets.storage.memory import raise_gc_threshold

app = typer.Typer(
    help="Audited Romani form-transfer studies and Tibetan segmentation, on Dagster and DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (init, pipeline, sweep, split, sql, predict, fill, outside, compare, release):
    app.add_typer(module.app)
app.add_typer(review.app, name="review")
app.add_typer(tibetan.app, name="tibetan")


def main() -> None:
    """Run the command in sys.argv. A failure exits with status 1."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    atexit.register(_skip_final_collection)
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows has a code page that lacks č and ə.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    logger.handlers, logger.propagate = [TerminalHandler()], False
    logger.setLevel(logging.INFO)
    try:
        with raise_gc_threshold():
            app()
    except Exception as error:
        if os.environ.get("ROMANI_DEBUG"):
            raise
        print_notice(f"Error: {_format_error(error)}")
        sys.exit(1)


def _skip_final_collection() -> None:
    """Save the 0.5 s in which the interpreter would collect every imported module before it exits."""
    if "torch" not in sys.modules:  # Its extensions would report their uncollected objects as leaks.
        gc.freeze()


def _format_error(error: Exception) -> str:
    if isinstance(error, StudyError):
        return str(error)
    cause = f"{type(error).__name__}: {str(error).strip().partition('\n')[0]}"
    if isinstance(error, OSError) or "disk" in cause:
        return f"{cause}\nCheck the path, its permissions and the free space, then run the command again."
    return f"{cause}\nSet ROMANI_DEBUG=1 to see where this was raised."
