"""Releasing a study as a benchmark, and rebuilding a study from a release."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from romani_assets.api.running import audit_study
from romani_assets.errors import StudyError
from romani_assets.form_transfer.report.inputs import OPTIONAL_TABLES, REQUIRED_TABLES
from romani_assets.form_transfer.splits.dataset import AuditedDataset
from romani_assets.form_transfer.study import Study
from romani_assets.storage.atomic import atomic_write
from romani_assets.storage.ledger import LEDGER_FILE
from romani_assets.study_directory import open_study, write_gitignore


def release_study(study: str | Path, directory: str | Path, *, with_forms: bool = False) -> Path:
    """Write a release of the current results into the new or empty `directory`, and return its path.

    It contains no forms unless `with_forms`. Raise StudyError if the results are stale. Nothing is predicted.
    """
    from romani_assets.defs.graph import AssetGraph
    from romani_assets.defs.io_manager import load_asset, require_current
    from romani_assets.form_transfer.release.writing import write_release

    output_directory = Path(directory).expanduser().resolve()
    if output_directory.exists() and (output_directory.is_file() or any(output_directory.iterdir())):
        message = f"{output_directory} is not empty, and nothing is overwritten. Name a new directory."
        raise StudyError(message)
    with open_study(study, exclusive=True) as root:
        Study(root)
        if output_directory.is_relative_to((root / "data").resolve()):
            raise StudyError("data/ holds the study's inputs. Write the release to another directory.")
        graph = AssetGraph(root)
        require_current(graph, "report")
        tables = {table.name: graph.snapshot.store.load(table) for table in REQUIRED_TABLES}
        for table in OPTIONAL_TABLES:
            is_available = table.name in graph.assets and graph.get_state(table.name).available_version
            tables[table.name] = load_asset(graph, table.name) if is_available else table.empty()
        with atomic_write(output_directory) as temporary:
            write_release(graph.snapshot.dataset, tables, temporary, with_forms=with_forms)
    return output_directory


def rebuild_study(
    release: str | Path, study: str | Path, exports: str | Path | None = None
) -> AuditedDataset:
    """Create the study `study` from `release` and the directory `exports`, and return its audited rows.

    A release with forms needs no `exports`. If cells differ, raise CellMismatchError and write nothing.
    """
    from romani_assets.form_transfer.release.rebuilding import rebuild_inputs

    root = Path(study).expanduser().absolute()
    if any((root / "data").glob("*")) or (root / LEDGER_FILE).exists():
        raise StudyError(f"{root} already holds a study, and nothing is overwritten. Name a new --study.")
    with TemporaryDirectory() as temporary:
        exports_directory = None if exports is None else Path(exports).expanduser()
        manifest = rebuild_inputs(Path(release).expanduser(), exports_directory, Path(temporary))
        root.mkdir(parents=True, exist_ok=True)
        write_gitignore(root, restricted=not manifest.with_forms)
        shutil.copyfile(Path(temporary, LEDGER_FILE), root / LEDGER_FILE)
        shutil.copytree(Path(temporary, "data"), root / "data", dirs_exist_ok=True)
    return audit_study(root)
