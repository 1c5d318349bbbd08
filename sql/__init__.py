"""Runs the SQL files of this folder. Values reach them as `$parameters`, never as SQL text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from okaeri.workspace import Workspace


@cache
def text(name: str) -> str:
    """The query in `name`.sql, where `name` may begin with a subfolder."""
    return (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Database:
    connection: duckdb.DuckDBPyConnection

    def run(self, name: str, /, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """A file's query. It runs when its rows are fetched."""
        # DuckDB refuses parameters that a query does not mention.
        mentioned = set(re.findall(r"\$(\w+)", text(name)))
        values = {key: value for key, value in parameters.items() if key in mentioned}
        return self.connection.sql(text(name), params=values)

    def create(self, name: str, /, **parameters: Any) -> None:
        """Keep a file's rows as a table of the file's name."""
        table = Path(name).name
        self.connection.execute(f'drop table if exists "{table}"')
        self.run(name, **parameters).create(table)

    def records(self, name: str, /, **parameters: Any) -> list[dict[str, Any]]:
        return self.run(name, **parameters).to_arrow_table().to_pylist()


@contextmanager
def connect(workspace: Workspace) -> Iterator[Database]:
    """A private in-memory database that spills into the workspace's cache and fetches nothing."""
    spills = workspace.cache / "spill"
    spills.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=spills) as spill:
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": spill}
        if workspace.settings.memory_limit:
            config["memory_limit"] = workspace.settings.memory_limit
        with duckdb.connect(config=config) as connection:
            connection.execute("set enable_progress_bar = false")
            connection.execute("set TimeZone = ?", [workspace.settings.timezone])
            yield Database(connection)
