"""A file of any format, as the DuckDB view `file`."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from okaeri.errors import InputError

MOST_COLUMNS = 1000
LONGEST_ROW = 2_000_000
EXAMPLES = 3


class EmptyFileError(InputError):
    """A file has nothing in it, not even a header."""

    def __init__(self, label: str) -> None:
        super().__init__(f"{label} is empty, as after a failed export. Export it again.")

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


@dataclass
class FileTable:
    """A Parquet file. The classes for text formats add what they know of their rows."""

    connection: DuckDBPyConnection
    label: str
    path: Path

    @property
    def decimal_commas(self) -> bool:
        """Whether the comma in `1,234` is a decimal comma."""
        return False

    def is_tidy(self) -> bool:
        """Whether the file's bytes show that no cell needs more cleaning than its spaces."""
        return False

    def open(self) -> None:
        self.connection.execute(f"create or replace view file as from {parquet([self.path])}")

    def rejects(self) -> tuple[int, list[str]]:
        """Return how many rows a scan could not split into cells, and the first few places."""
        return 0, []

    def places(self, rows: list[int]) -> list[str]:
        """Return where rows of the view, counted from 1 and in rising order, stand in the file."""
        return [f"row {row}" for row in rows]

    def refuse_cut_cell(self, columns: dict[str, str]) -> None:
        """Raise if the file ends in the middle of one of these columns."""

    def cut_short(self) -> InputError:
        return InputError(
            f"{self.label} is cut short: it ends in the middle of a row. Export it again, "
            "or end it with a line break if it is whole."
        )

    def check_width(self, columns: int) -> None:
        if columns > MOST_COLUMNS:
            raise InputError(
                f"{self.label} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Export fewer."
            )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | Path) -> str:
    """Return a string in SQL, for views, which take no parameters. A path is no glob in it."""
    text = glob.escape(str(value)) if isinstance(value, Path) else value
    return "'" + text.replace("'", "''") + "'"


def json_pointer(key: str) -> str:
    """Return the SQL for the path to one key of a JSON object, whatever its characters."""
    return literal("/" + key.replace("~", "~0").replace("/", "~1"))


def distinct(names: list[str]) -> list[str]:
    """Return names that DuckDB can tell apart. A second `sku` becomes `sku_`."""
    taken: dict[str, str] = {}
    for place, name in enumerate(names, 1):
        name = " ".join(name.replace("\0", "").split()) or f"column {place}"
        while name.lower() in taken:
            name += "_"
        taken[name.lower()] = name
    return list(taken.values())


def write_parquet(connection: DuckDBPyConnection, query: str, out: Path) -> int:
    """Write a query's rows, and return how many there are."""
    # Dictionaries of ids would cost more to build than they save.
    statement = f"""
        copy ({query}) to {literal(str(out))} (
            format parquet, parquet_version v2, use_tmp_file false,
            dictionary_size_limit 64, write_bloom_filter false
        )"""
    [(rows,)] = connection.execute(statement).fetchall()
    return rows


def parquet(paths: Iterable[Path]) -> str:
    listed = ", ".join(map(literal, paths))
    return f"read_parquet([{listed}], hive_partitioning = false, union_by_name = true)"
