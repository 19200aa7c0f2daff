"""Dagster's SQLite event log, with its connections reused between events."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Self

import sqlalchemy
from dagster import EventLogEntry
from dagster._core.storage.event_log.sqlite.sqlite_event_log import (
    SQLITE_BUSY_TIMEOUT_SECONDS,
    SqliteEventLogStorage,
)
from dagster._serdes import ConfigurableClassData

MAX_OPEN_SHARDS = 8


def _configure_connection(connection: sqlite3.Connection, _: object) -> None:
    # With these settings, a power failure can lose the latest events but cannot corrupt the file.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")


class PooledSqliteEventLogStorage(SqliteEventLogStorage):
    """Stores the same files as its base class, which opens, syncs and closes a database for every event."""

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        # In order of last use.
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self._has_index_columns = False
        super().__init__(base_dir, inst_data)
        # The base class inspects the schema again for every asset event, partly through a new engine.
        self.has_table = cache(self.has_table)  # type: ignore[method-assign]

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: dict[str, str]) -> Self:  # type: ignore[override]
        return cls(config_value["base_dir"], inst_data)

    def _create_engine(self, shard: str) -> sqlalchemy.Engine:
        url = self.conn_string_for_shard(shard)
        engine = sqlalchemy.create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
        sqlalchemy.event.listen(engine, "connect", _configure_connection)
        if shard not in self._initialized_dbs:
            self._initdb(engine)
            self._initialized_dbs.add(shard)
        return engine

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            self._engines[shard] = engine = self._engines.pop(shard, None) or self._create_engine(shard)
            if len(self._engines) > MAX_OPEN_SHARDS:
                self._engines.pop(next(iter(self._engines))).dispose()
            with engine.begin() as connection:
                yield connection

    def _has_asset_key_index_cols_on_connection(self, conn: sqlalchemy.Connection) -> bool:
        if not self._has_index_columns:
            self._has_index_columns = super()._has_asset_key_index_cols_on_connection(conn)
        return self._has_index_columns

    def store_event(self, event: EventLogEntry) -> None:
        super().store_event(event)
        if event.run_id:
            # The UI follows a run by watching this file, and the event is still in the write-ahead log.
            os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        super().dispose()
        with self._db_lock:
            while self._engines:
                self._engines.popitem()[1].dispose()
