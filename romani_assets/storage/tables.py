"""A study's Parquet files, which are the source of truth. The warehouse is a copy of them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from romani_assets.storage.atomic import atomic_write
from romani_assets.storage.files import compute_fingerprint
from romani_assets.storage.layout import ARTIFACTS, FORMAT_VERSION, PUBLISHED, check_format
from romani_assets.storage.schema import Table

type PartKey = tuple[str | int, ...]

# Each staleness check reads the footer of every cached prediction.
_CACHE_SIZE = 2**16


class TableMetadata(NamedTuple):
    """The footer of a stored table. `config` is the run config of the asset that wrote it."""

    data_version: str
    config: dict[str, object]
    description: str
    row_count: int


@dataclass(frozen=True)
class Store:
    """Reads and writes tables. A published table is one file; any other has one file per part key."""

    root: Path

    def get_path(self, table: Table, part: PartKey = ()) -> Path:
        """Return the file of `table` or of one part.

        Part keys are hashed, so user text never forms a path.
        """
        return _build_path(self.root, table.name, None if table.published else part)

    def save(
        self,
        table: Table,
        frame: pd.DataFrame,
        data_version: str,
        part: PartKey = (),
        config: Mapping[str, object] | None = None,
        **constants: object,
    ) -> None:
        """Write the columns of `table` from `frame` atomically.

        `constants` are columns with one value in every row. An absent nullable column is stored as NULL.
        """
        schema = table.arrow_schema
        columns = [_convert_column(frame, field, constants) for field in schema]
        metadata = {
            "format": str(FORMAT_VERSION),
            "fingerprint": data_version,
            "doc": table.doc,
            "config": json.dumps(config or {}),
        }
        rows = pa.table(columns, schema=schema.with_metadata(metadata))
        with atomic_write(self.get_path(table, part)) as temporary, pa.OSFile(str(temporary), "wb") as file:
            pq.write_table(rows, file)

    def read_metadata(self, table: Table, part: PartKey = ()) -> TableMetadata | None:
        """Return the footer of `table`, or None if it is not stored."""
        path = self.get_path(table, part)
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return _read_footer(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def read_data_version(self, table: Table, part: PartKey = ()) -> str | None:
        """Return the stored data version of `table`, or None if it is not stored."""
        metadata = self.read_metadata(table, part)
        return metadata.data_version if metadata else None

    def load(self, table: Table, columns: list[str] | None = None) -> pd.DataFrame:
        """Return `table` as stored, whatever its data version, or an empty frame if it is not stored."""
        rows = _read_file(self.get_path(table), None, columns)
        return table.empty() if rows is None else _convert_to_pandas(rows)

    def load_parts(self, table: Table, versions: Iterable[tuple[PartKey, str]]) -> pd.DataFrame:
        """Concatenate those parts of `table` that are stored with the given data version."""
        parts = (_read_file(self.get_path(table, part), version) for part, version in versions)
        current = [part for part in parts if part is not None]
        if not current:
            return table.empty()
        return _convert_to_pandas(pa.concat_tables(current, promote_options="default"))

    def load_head(self, table: Table, row_count: int) -> pd.DataFrame:
        """Return the first `row_count` rows of a stored table."""
        with pq.ParquetFile(self.get_path(table)) as file:
            batches = islice(file.iter_batches(row_count), 1)
            return _convert_to_pandas(pa.Table.from_batches(batches, file.schema_arrow))


@lru_cache(_CACHE_SIZE)
def _build_path(root: Path, name: str, part: PartKey | None) -> Path:
    if part is None:
        return root / f"{PUBLISHED}/{name}.parquet"
    return root / f"{ARTIFACTS}/parts/{name}/{compute_fingerprint(*part)}.parquet"


@lru_cache(_CACHE_SIZE)
def _read_footer(path: Path, *file_identity: int) -> TableMetadata:
    """Files are replaced by rename and never modified, so `file_identity` changes with the contents."""
    return parse_metadata(path, pq.read_metadata(path))


def parse_metadata(path: Path, footer: pq.FileMetaData) -> TableMetadata:
    """Parse the `footer` of the Parquet file at `path`. Raise StudyError if its format is too new."""
    values = footer.metadata
    check_format(path, int(values[b"format"]))
    config = json.loads(values.get(b"config", "{}"))
    return TableMetadata(values[b"fingerprint"].decode(), config, values[b"doc"].decode(), footer.num_rows)


def _read_file(path: Path, data_version: str | None, columns: list[str] | None = None) -> pa.Table | None:
    if not path.exists():
        return None
    # One file handle serves the version check and the read, in case another run replaces the file.
    with pq.ParquetFile(path, pre_buffer=False) as file:
        is_match = data_version in (None, parse_metadata(path, file.metadata).data_version)
        return file.read(columns, use_threads=False) if is_match else None


def _convert_column(frame: pd.DataFrame, field: pa.Field, constants: Mapping[str, object]) -> pa.Array:
    if field.name in constants:
        return pa.array([constants[field.name]] * len(frame), field.type)
    if not len(frame) or (field.nullable and field.name not in frame):
        return pa.nulls(len(frame), field.type)
    return pa.array(frame[field.name].values, field.type, from_pandas=True)


def _convert_to_pandas(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    for field in table.schema:
        # Otherwise one NULL would convert the whole column to float.
        if field.nullable and pa.types.is_integer(field.type):
            frame[field.name] = frame[field.name].astype("Int64")
    return frame
