"""The reviewer's page, which highlights what the rules changed, and the file to edit beside it."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from romani_assets.documents.rendering import render_template
from romani_assets.storage.atomic import write_text
from romani_assets.storage.layout import ANALYSIS
from romani_assets.tibetan.files import MODEL_WRITTEN_NOTE
from romani_assets.tibetan.gold.lines import format_words
from romani_assets.tibetan.review.queue import QueueItem
from romani_assets.tibetan.review.queue_file import compute_line_id, format_queue


def write_review(root: Path, items: Sequence[QueueItem], is_model_written: bool) -> tuple[Path, Path]:
    """Write the page and the file to edit, and return their paths. Earlier files are never overwritten."""
    paths = (root / ANALYSIS / f"tibetan_review_{number:03}.txt" for number in count(1))
    path = next(path for path in paths if not path.exists())
    page = render_template(
        "tibetan_review.html",
        title="Tibetan review",
        subtitle=f"{len(items):,} lines. Make corrections in {path.name}.",
        caution=MODEL_WRITTEN_NOTE * is_model_written,
        items=items,
        compute_line_id=compute_line_id,
        format_words=format_words,
    )
    write_text(path.with_suffix(".html"), page)
    note = f"# {MODEL_WRITTEN_NOTE}\n" * is_model_written
    write_text(path, note + format_queue([item.line for item in items]))
    return path.with_suffix(".html"), path
