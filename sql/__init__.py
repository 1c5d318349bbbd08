"""Runs the SQL files of this folder. Values reach them as `$parameters`, never as SQL text."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from okaeri.workspace import Workspace

QUICK_PARQUET = """format parquet, parquet_version v2, compression uncompressed,
    dictionary_size_limit 0, write_bloom_filter false"""
"""For files that one step hands to the next. Delta encoding alone keeps them small."""

_FLUSH_THRESHOLDS = ("allocator_flush_threshold", "allocator_bulk_deallocation_flush_threshold")


@cache
def text(name: str) -> str:
    """The query in `name`.sql, where `name` may begin with a subfolder."""
    return (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection
    parameters: dict[str, Any] = field(default_factory=dict)
    """What every query may use, besides those of its own call."""

    def run(self, name: str, /, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """The query in a file, as a relation. It runs when its rows are fetched."""
        return self.connection.sql(text(name), params=self._values(text(name), parameters))

    def create(self, name: str, /, **parameters: Any) -> None:
        """Keep a file's rows as a table of the file's name."""
        table = Path(name).name
        self.connection.execute(f'drop table if exists "{table}"')
        self.run(name, **parameters).create(table)

    def records(self, name: str, /, **parameters: Any) -> list[dict[str, Any]]:
        return self.run(name, **parameters).to_arrow_table().to_pylist()

    def read(self, *files: Path) -> duckdb.DuckDBPyRelation:
        """The rows of these Parquet files, in order."""
        return self.connection.read_parquet(_escaped(files), hive_partitioning=False)

    def write(self, table: str, out: Path) -> None:
        self.connection.execute(f'copy "{table}" to ? ({QUICK_PARQUET})', [str(out)]).fetchall()

    def write_partitions(self, name: str, out: Path) -> None:
        """Write a file's rows into a folder for each value of their column `partition`."""
        copy = f'copy ({text(name)}) to $out ({QUICK_PARQUET}, partition_by ("partition"))'
        # Small buffers stay in the processor's cache.
        self.connection.execute("set partitioned_write_flush_threshold = 100000")
        self.connection.execute(copy, self._values(copy, {"out": str(out)})).fetchall()

    def _values(self, query: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """The parameters that the query mentions. DuckDB refuses any others."""
        given, mentioned = self.parameters | parameters, set(re.findall(r"\$(\w+)", query))
        return {name: _escaped(given[name]) for name in mentioned & given.keys()}


def _escaped(value: Any) -> Any:
    """The value with its paths escaped, since DuckDB reads `a[1]` in a path as a pattern."""
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return glob.escape(str(value)) if isinstance(value, Path) else value


@contextmanager
def connect(workspace: Workspace, threads: int | None = None) -> Iterator[Database]:
    """A private in-memory database that spills into the workspace's cache and fetches nothing."""
    spills = workspace.cache / "spill"
    spills.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=spills) as spill:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
        # Memory that one query has freed is soon needed by the next.
        config |= dict.fromkeys(_FLUSH_THRESHOLDS, "2GB")
        limits = {"memory_limit": workspace.settings.memory_limit, "threads": threads}
        config |= {name: limit for name, limit in limits.items() if limit}
        with duckdb.connect(config=config) as connection:
            connection.execute("set enable_progress_bar = false;" + text("macros"))
            connection.execute("set TimeZone = ?", [workspace.settings.timezone])
            yield Database(connection)
