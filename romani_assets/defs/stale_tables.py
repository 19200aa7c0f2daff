"""`find_stale_assets` for readers of the warehouse, which should not have to import Dagster."""

from contextlib import suppress
from pathlib import Path

from romani_assets import __version__
from romani_assets.errors import StudyError, format_truncated
from romani_assets.storage.atomic import write_text
from romani_assets.storage.files import compute_fingerprint, get_cache_directory
from romani_assets.storage.layout import PUBLISHED, has_form_transfer

_SIGNED_PATTERNS = ("data/**/*", f"{PUBLISHED}/*", "*.jsonl")


def describe_stale_tables(root: Path) -> str | None:
    """Name the published tables that are out of date. The answer None is cached until a file changes."""
    paths = sorted(path for pattern in _SIGNED_PATTERNS for path in root.glob(pattern, recurse_symlinks=True))
    signature = compute_fingerprint(
        __version__, [(str(p), p.stat().st_ctime_ns) for p in paths if p.exists()]
    )
    marker = get_cache_directory() / "current_studies" / compute_fingerprint(str(root))
    if not (root / "data").is_dir() or (marker.exists() and marker.read_text() == signature):
        return None
    from romani_assets.defs.graph import AssetGraph, find_stale_assets

    try:
        graph = AssetGraph(root)
        tables = (graph.get_table(key) for key in find_stale_assets(graph) if graph.has_stored_rows(key))
        stale = [table.name for table in tables if table]
    except StudyError as error:
        return f"the results may be out of date, because the study cannot be read: {error}"
    if stale or not (root / PUBLISHED).is_dir():
        names = format_truncated(sorted(stale, key=lambda name: name != "leaderboard"), 5) or "all"
        return f"the warehouse has tables that are out of date ({names}). `romani run` updates them."
    # The signature does not cover custom systems' modules.
    if not (has_form_transfer(root) and graph.snapshot.protocol.custom_systems):
        with suppress(OSError):
            write_text(marker, signature)
    return None
