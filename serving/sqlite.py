"""SQLite files that several processes write at once."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from filelock import FileLock

from okaeri.errors import OkaeriError
from okaeri.models.core.request import clean_id

_ROWS_A_STATEMENT = 1_000


def insert_rows(
    connection: sqlite3.Connection, query: str, rows: Sequence[Sequence[object]]
) -> None:
    """Run a query in which `{rows}` stands for a `values` clause.

    `executemany` would wait for the GIL after each row, which takes long beside a busy event loop.
    """
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        values = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        connection.execute(query.format(rows=f"values {values}"), list(chain.from_iterable(some)))


class Store:
    """A SQLite file, which is created or migrated on first use. For one thread at a time."""

    schema: str
    migrations: tuple[str, ...] = ()
    """The SQL that turns format 1 into format 2, format 2 into format 3, and so on."""
    synchronous: str
    """`full` survives a power cut. `normal` survives the death of the process, and is faster."""

    def __init__(self, file: Path, patience: float = 30) -> None:
        self.file = file
        self._patience = patience
        self._connection: sqlite3.Connection | None = None

    def exists(self) -> bool:
        return self._connection is not None or self.file.exists()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connect() as connection:
            connection.execute("begin immediate" if write else "begin")
            yield connection

    def erase(self, table: str, user_ids: list[str]) -> int:
        """Delete these users' rows, and leave no trace of them in the file or its journal."""
        if not self.exists():
            return 0
        with self.transaction(write=True) as connection:
            # A stored id may have another of its spellings, such as 17850.0.
            wanted = set(user_ids)
            connection.create_function("is_wanted", 1, lambda text: clean_id(text or "") in wanted)
            erased = connection.execute(f"delete from {table} where is_wanted(user_id)").rowcount
        with self._explained():
            connection.execute("vacuum")
            if connection.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
                raise sqlite3.OperationalError("another process is reading it; try again")
        return erased

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            # SQLite does not wait for a process that is switching the file to its journal mode.
            with FileLock(self.file.with_suffix(".lock")):
                self._create()
            self._connection = sqlite3.connect(
                self.file,
                timeout=self._patience,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=16,
            )
            self._connection.execute(f"pragma synchronous = {self.synchronous}")
            self._connection.execute("pragma secure_delete = on")
        return self._connection

    def _create(self) -> None:
        if not self.file.exists():
            self.file.touch(mode=0o600)
        with closing(sqlite3.connect(self.file)) as connection:
            (found,) = connection.execute("pragma user_version").fetchone()
            latest = len(self.migrations) + 1
            if found > latest:
                raise sqlite3.OperationalError(f"it has format {found}; upgrade Okaeri")
            if found < latest:
                script = ";".join(self.migrations[found - 1 :]) if found else self.schema
                connection.executescript(
                    "pragma journal_mode = wal; pragma secure_delete = on; "
                    f"begin; {script}; pragma user_version = {latest}; commit"
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise OkaeriError(f"Cannot use {self.file}: {error}.") from None
