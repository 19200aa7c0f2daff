"""Opening a study directory for a command or an API call."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from romani_assets.errors import StudyError
from romani_assets.progress import logger

_GENERATED_PATTERNS = ["/artifacts/", "/reports/", "/warehouse.duckdb*"]
# Corrections, reviews and outside predictions quote the exports' cells.
_RESTRICTED_PATTERNS = [
    "# RMS data may not be redistributed.",
    "/data/*",
    "!/data/protocol.toml",
    "!/data/split.csv",
]


def write_gitignore(root: Path, restricted: bool) -> None:
    """Append the generated files to the study's .gitignore and, if `restricted`, all inputs with forms."""
    patterns = _GENERATED_PATTERNS + (_RESTRICTED_PATTERNS if restricted else [])
    with (root / ".gitignore").open("a", encoding="utf-8") as file:
        file.write("\n" * bool(file.tell()) + "\n".join(patterns) + "\n")


def resolve_study_directory(study: str | Path) -> Path:
    """Return the absolute path of `study`. Raise StudyError if it has no data/ directory."""
    root = Path(study).expanduser().absolute()
    if not (root / "data").is_dir():
        raise StudyError(
            f"{root} is not a study: it has no data/. Pass --study DIR, or run `romani init DIR`."
        )
    return root


@contextmanager
def open_study(study: str | Path, *, exclusive: bool = False) -> Iterator[Path]:
    """Yield the root of `study` after migrating it, and publish its warehouse however the block ends.

    With `exclusive`, first wait for any other exclusive command on the study.
    """
    from romani_assets.migrations import migrate_study
    from romani_assets.storage.locks import acquire_lock
    from romani_assets.storage.warehouse import publish_warehouse, try_publish_warehouse

    root = resolve_study_directory(study)
    message = "Another romani command is working on this study."
    with acquire_lock(root, "command", message) if exclusive else nullcontext():
        migrate_study(root)
        try:
            yield root
        except BaseException:
            try_publish_warehouse(root)
            raise
        if notice := publish_warehouse(root):
            logger.warning(notice)
