"""Open the store's database, bring it to this release's version, and run transactions on it."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs
from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from chessdiff.attempts.store import tables
from chessdiff.errors import SettingError, StoreError

VERSION = "1"
"""The newest revision in ``migrations/versions``."""
VERSION_TABLE = "chessdiff_version"

_PATIENCE = 60  # seconds for which a writer waits for another process's
# The time limit frees the lock of a server whose machine has vanished.
_WRITERS_LOCK = "SELECT set_config('idle_in_transaction_session_timeout', '2min', true) FROM state FOR UPDATE"
_ALEMBIC = threading.Lock()  # it keeps the running migration in globals
_MIGRATION_LOCK = 0x63686573  # any number on which all servers agree


def database_url(database: str | Path | None) -> URL:
    """The URL of a path or URL: by default $CHESSDIFF_DATABASE, or else a file in the user's data folder."""
    database = database or os.environ.get("CHESSDIFF_DATABASE")
    database = database or platformdirs.user_data_path("chessdiff", appauthor=False) / "store.sqlite"
    if "://" not in str(database):
        return URL.create("sqlite", database=str(Path(database).expanduser().absolute()))
    advice = "give a file's path, or a URL such as postgresql://user:password@host/name"
    try:
        url = make_url(str(database))
    except (ArgumentError, ValueError):
        raise SettingError(f"the database's URL cannot be read: {advice}") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if not find_spec("psycopg"):
            raise SettingError("PostgreSQL needs its driver: pip install 'chessdiff[serve,postgresql]'")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SettingError(f"the store is kept in a SQLite file or in PostgreSQL: {advice}")
    return database_url(Path(str(url.database)))


class Database:
    """A SQLite file or a PostgreSQL database, which is made or migrated at its first use.

    Writers take turns, in all threads and processes, so each sees everything that was written before it.
    A reader sees one moment throughout, and waits for nobody. Every failure is a `StoreError`.
    """

    def __init__(self, database: str | Path | None = None) -> None:
        self.url = database_url(database)
        self.file = Path(str(self.url.database)) if self.url.drivername == "sqlite" else None
        self.is_open = False
        self._opening, self._turn = threading.Lock(), threading.Lock()
        if self.file:
            self._engine = create_engine(self.url, max_overflow=-1, connect_args={"timeout": _PATIENCE})
            event.listen(self._engine, "connect", _set_up_sqlite)
        else:
            self._engine = create_engine(
                self.url, pool_pre_ping=True, pool_timeout=None, connect_args={"client_encoding": "utf8"}
            )
        self._engine.hide_parameters = True  # they are pupils' names and keys

    def __str__(self) -> str:
        """The path, or the URL without its password."""
        return str(self.file or self.url.set(drivername="postgresql", query={}))

    def open(self) -> None:
        """Make or migrate the tables, unless that is done. Several servers may do so at once."""
        with self._opening, self._failing_clearly():
            if self.is_open:
                return
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                if not self.file.exists():
                    self.file.touch(0o600)
            with self._engine.begin() as connection:
                lock = "BEGIN IMMEDIATE" if self.file else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
                connection.exec_driver_sql(lock)
                self._migrate(connection)
            if self.file:
                self._use_write_ahead_log()
            self.is_open = True

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that reads."""
        return self._transaction("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that writes. When the block has ended, its changes are on the disk."""
        lock = "BEGIN IMMEDIATE" if self.file else _WRITERS_LOCK
        with self._turn, self._transaction(lock) as connection:
            yield connection

    def erase_deleted(self) -> None:
        """Empty SQLite's write-ahead log, which holds old copies of deleted rows."""
        if self.file:
            with self._failing_clearly():
                self._outside_transaction("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close the connections."""
        self._engine.dispose()

    @contextmanager
    def _transaction(self, first_statement: str) -> Iterator[Connection]:
        self.open()
        with self._failing_clearly(), self._engine.begin() as connection:
            connection.exec_driver_sql(first_statement)
            yield connection

    def _use_write_ahead_log(self) -> None:
        """SQLite refuses this change at once, without waiting, while another server is opening the file."""
        for _ in range(_PATIENCE * 10):
            try:
                return self._outside_transaction("PRAGMA journal_mode = WAL")
            except OperationalError as error:
                if "locked" not in str(error):
                    raise
            time.sleep(0.1)
        raise StoreError(f"the database {self} is locked by another program")

    def _outside_transaction(self, statement: str) -> None:
        with self._engine.connect() as connection:
            connection.exec_driver_sql(statement).all()

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"the database {self} cannot be used: {cause}") from error
        except OSError as error:
            if self.is_open:
                raise
            raise StoreError(f"the database {self} cannot be made: {error.strerror}") from error

    def _migrate(self, connection: Connection) -> None:
        present = set(inspect(connection).get_table_names())
        version = None
        if VERSION_TABLE in present:
            version = connection.scalar(select(text("version_num")).select_from(text(VERSION_TABLE)))
        elif taken := present if self.file else present & set(tables.metadata.tables):
            raise StoreError(f"the database {self} is another program's: it has a table {min(taken)!r}")
        if version == VERSION:
            return
        if version and not (version.isdecimal() and int(version) < int(VERSION)):
            raise StoreError(
                f"the database {self} has version {version}, and this chessdiff reads up to {VERSION}: "
                "upgrade chessdiff"
            )
        from alembic import command, config  # slow to import, and seldom needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "chessdiff.attempts.store:migrations")
        with _ALEMBIC:
            command.upgrade(settings, VERSION)


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `Database` begins each transaction itself
    for pragma in "foreign_keys = ON", "synchronous = FULL", "secure_delete = ON":
        connection.execute(f"PRAGMA {pragma}")
