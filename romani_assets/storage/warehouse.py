"""warehouse.duckdb: published by copy and rename, so that readers never block a run."""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from romani_assets.errors import StudyError
from romani_assets.storage.files import hash_file
from romani_assets.storage.layout import ARTIFACTS, PUBLISHED, WAREHOUSE
from romani_assets.storage.locks import acquire_lock

# One view per file, named NN_name.sql. They are created in order, once their tables exist.
VIEWS = Path(__file__).with_name("views")
# Lists the product's tables and views. Everything else in the warehouse belongs to the user.
MANIFEST = "romani_published"

# Format 1 could omit these from the manifest after artifacts/ was deleted.
# They are recognized by their comments.
_FORMAT_1_TABLES = r"""input_files|raw_exports|samples|pronouns|corrections|reviews|aligned_pairs|item_splits
    |(corrected|canonical|dropped|unaligned)_forms|audited_rows|audit_(checks|conflicts|pass)|excluded_items
    |(cv_)?(predictions|summary|leaderboard|comparisons)|cv_folds|correspondences|answer_(kinds|edits)|fits
    |training_curves|exposure_summary|learning_curve|test_openings|changes|latest_report|outside_systems
    |tibetan_(gold|set_aside|rules|lexicon|review_conflicts|tags|export|predictions|scores|errors|report)"""
_UNLISTED_TABLES_QUERY = f"""
    SELECT table_name
    FROM duckdb_tables() AS tables JOIN duckdb_columns() AS columns USING (table_oid, table_name)
    WHERE tables.schema_name = 'main' AND tables.comment <> ''
    AND regexp_full_match(table_name, regexp_replace('{_FORMAT_1_TABLES}', '\\s', '', 'g'))
    GROUP BY table_name HAVING bool_and(coalesce(columns.comment, '') <> '')"""


class WarehouseError(StudyError):
    """The warehouse could not be written. The previous file is unchanged."""


def publish_warehouse(root: Path) -> str | None:
    """Copy the stored tables into the warehouse.

    Return a notice if a lock or a name conflict prevents that.
    """
    if not (root / PUBLISHED).is_dir():
        return None
    remedy = f"Every result is stored in {ARTIFACTS}/, and the next romani command publishes it."
    draft_directory = root / ARTIFACTS / "publishing"
    try:
        with acquire_lock(root, "publish"):
            shutil.rmtree(draft_directory, ignore_errors=True)
            try:
                return _publish(root, draft_directory / WAREHOUSE)
            finally:
                shutil.rmtree(draft_directory, ignore_errors=True)
    except (duckdb.Error, OSError) as error:
        if _is_lock_error(error):
            return f"{WAREHOUSE} was not updated: another program has it open for writing. {remedy}"
        cause = str(error).splitlines()[0]
        raise WarehouseError(
            f"{WAREHOUSE} was not updated: {cause}. Check the free space. {remedy}"
        ) from None


def try_publish_warehouse(root: Path) -> str | None:
    """Publish the warehouse, and return any failure as a notice."""
    try:
        return publish_warehouse(root)
    except WarehouseError as error:
        return str(error)


def _is_lock_error(error: Exception) -> bool:
    is_lock_conflict = isinstance(error, duckdb.IOException) and "lock" in str(error).lower().split()
    return is_lock_conflict or isinstance(error, duckdb.ConnectionException | BlockingIOError)


def _publish(root: Path, draft: Path) -> str | None:
    warehouse, write_ahead_log = root / WAREHOUSE, root / f"{WAREHOUSE}.wal"
    tables = {path.stem: path for path in sorted((root / PUBLISHED).glob("*.parquet"))}
    views = {path.stem.partition("_")[2]: path for path in sorted(VIEWS.glob("*.sql"))}
    signatures = {name: f"{path.stat().st_size}-{path.stat().st_mtime_ns}" for name, path in tables.items()}
    signatures |= {name: hash_file(path) for name, path in views.items()}
    if not warehouse.exists():
        write_ahead_log.unlink(missing_ok=True)
    elif write_ahead_log.exists():
        with duckdb.connect(warehouse) as connection:
            connection.execute("CHECKPOINT")

    draft.parent.mkdir()
    with ExitStack() as open_files:
        if warehouse.exists():
            # The read lock excludes writers from before the copy until after the rename.
            previous = open_files.enter_context(duckdb.connect(warehouse, read_only=True))
            if write_ahead_log.exists():
                raise BlockingIOError
            published, existing = _read_catalog(previous)
            if published == signatures and tables.keys() <= existing:
                return None
            # Closing any descriptor of a file releases the process's lock on it, so this one stays open.
            source = open_files.enter_context(warehouse.open("rb"))
            with draft.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
            shutil.copymode(warehouse, draft)
        with duckdb.connect(draft, config={"storage_compatibility_version": "v1.2.0"}) as connection:
            conflicts = _update_objects(connection, tables, views, signatures)
            # The implicit checkpoint on close ignores write errors.
            connection.execute("CHECKPOINT")
        _verify_draft(draft, {name: value for name, value in signatures.items() if name not in conflicts})
        if os.name == "nt":
            open_files.close()  # Windows cannot rename over an open file.
        draft.replace(warehouse)
    if conflicts:
        return f"Your own {', '.join(conflicts)} in {WAREHOUSE} was kept. Rename it to see the study's."
    return None


def _verify_draft(draft: Path, expected_manifest: dict[str, str]) -> None:
    draft.with_name(f"{draft.name}.wal").unlink(missing_ok=True)
    with duckdb.connect(draft, read_only=True) as connection:
        if _read_catalog(connection)[0] != expected_manifest:
            raise OSError("its new copy is incomplete")


def _read_catalog(connection: DuckDBPyConnection) -> tuple[dict[str, str], set[str]]:
    """Return the signatures of the product's objects by name, and the names of all objects."""
    query = "SELECT lower(table_name) FROM information_schema.tables WHERE table_schema = 'main'"
    existing = {name for (name,) in connection.execute(query).fetchall()}
    if MANIFEST not in existing:
        return {}, existing
    unlisted = {name: "" for (name,) in connection.execute(_UNLISTED_TABLES_QUERY).fetchall()}
    return unlisted | dict(connection.table(MANIFEST).fetchall()), existing


def _update_objects(
    connection: DuckDBPyConnection,
    tables: dict[str, Path],
    views: dict[str, Path],
    signatures: dict[str, str],
) -> list[str]:
    """Replace changed objects and drop obsolete ones. Return the names that the user's own objects occupy."""
    published, existing = _read_catalog(connection)
    conflicts = sorted((existing - published.keys()) & signatures.keys())
    connection.execute("BEGIN")
    existing_views = {
        name for (name,) in connection.execute("SELECT view_name FROM duckdb_views()").fetchall()
    }
    for name in (published.keys() & existing) - tables.keys():
        connection.execute(f'DROP {"VIEW" if name in existing_views else "TABLE"} "{name}"')
    for name, path in tables.items():
        if name not in conflicts and (published.get(name) != signatures[name] or name not in existing):
            _import_table(connection, name, path)
    connection.execute(f"CREATE OR REPLACE TABLE {MANIFEST} (name TEXT, signature TEXT)")
    names = sorted(signatures.keys() - set(conflicts))
    connection.execute(
        f"INSERT INTO {MANIFEST} SELECT unnest(?), unnest(?)", [names, [signatures[name] for name in names]]
    )
    connection.execute("COMMIT")
    for name, path in views.items():
        if name not in conflicts:
            with suppress(duckdb.CatalogException, duckdb.BinderException):
                connection.execute(path.read_text(encoding="utf-8"))
    return conflicts


def _import_table(connection: DuckDBPyConnection, name: str, path: Path) -> None:
    import pyarrow.parquet as pq

    from romani_assets.storage.tables import parse_metadata

    # Read through Arrow, because DuckDB treats a path that contains [ or * as a glob pattern.
    with pq.ParquetFile(path) as file:
        description, rows = parse_metadata(path, file.metadata).description, file.read()
    comments = {f'TABLE "{name}"': description}
    comments |= {f'COLUMN "{name}"."{field.name}"': field.metadata[b"doc"].decode() for field in rows.schema}
    connection.register("incoming", rows)
    connection.execute(f'CREATE OR REPLACE TABLE "{name}" AS FROM incoming')
    # COMMENT ON accepts no parameters.
    connection.execute(
        ";".join(f"COMMENT ON {key} IS {duckdb.ConstantExpression(text)}" for key, text in comments.items())
    )
    connection.unregister("incoming")


def run_query(root: Path, sql: str) -> tuple[list[str], list[tuple[object, ...]]]:
    """Run one read-only statement, and return its column names and rows."""
    if not (root / WAREHOUSE).exists():
        raise StudyError(f"{root / WAREHOUSE} does not exist yet. Run `romani audit` or `romani run` first.")
    try:
        with duckdb.connect(root / WAREHOUSE, read_only=True) as connection:
            connection.execute("SET autoinstall_known_extensions = false")
            statement_types = [statement.type for statement in connection.extract_statements(sql)]
            if statement_types != [duckdb.StatementType.SELECT]:
                raise StudyError(
                    "`romani sql` runs one query that only reads: SELECT, FROM, DESCRIBE or SHOW."
                )
            result = connection.execute(sql)
            return [column[0] for column in result.description], result.fetchall()
    except duckdb.Error as error:
        if _is_lock_error(error):
            raise StudyError(f"Another program has {WAREHOUSE} open for writing. Close it there.") from None
        raise StudyError(str(error)) from None
