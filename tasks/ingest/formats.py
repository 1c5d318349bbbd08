"""Opens a file by what it holds, and explains what is wrong with one that cannot be read."""

import codecs
import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from okaeri.errors import InputError
from okaeri.tasks.ingest.delimited import Delimited
from okaeri.tasks.ingest.json_lines import JsonLines
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import LONGEST_ROW, Table

_CHUNK = 2**20
_NOT_THE_FILES_FAULT = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.InterruptException,
    duckdb.OutOfMemoryException,
    duckdb.ParserException,
)


@contextmanager
def open_table(
    connection: duckdb.DuckDBPyConnection, origin: Origin, file: Path, scratch: Path
) -> Iterator[Table]:
    label = origin.label(file)
    with TemporaryDirectory(dir=scratch) as folder:
        path = file
        if _start(path).startswith(b"\x1f\x8b"):
            path = _unzip(path, label, Path(folder, "unzipped"))
        start = _start(path)
        if not start and path == file:
            raise InputError(f"{label} is empty, as after a failed export. Export it again.")
        table: Table
        if start.startswith(b"PAR1") or file.suffix.lower() == ".parquet":
            table = Table(connection, label, path)
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from okaeri.tasks.ingest.workbook import sheet_to_csv

            sheet_to_csv(origin, path, label, Path(folder, "sheet"))
            table = Delimited(connection, label, Path(folder, "sheet"), origin, is_sheet=True)
        else:
            path = _plain_text(origin, path, label, Path(folder, "text"))
            start = b"".join(_start(path).removeprefix(codecs.BOM_UTF8).split())
            if start.startswith((b'{"', b"[{", b"[]")) or ".json" in file.name.lower():
                table = JsonLines(connection, label, path, is_array=start.startswith(b"["))
            else:
                table = Delimited(connection, label, path, origin)
        try:
            table.open()
            yield table
        except duckdb.Error as error:
            if isinstance(error, _NOT_THE_FILES_FAULT) or "Could not write" in str(error):
                raise
            # DuckDB's own message may quote a row, and so somebody's query.
            raise InputError(
                f"{label} is cut short or damaged, or has a row of more than {LONGEST_ROW:,} "
                "bytes. Export it again."
            ) from None


def _start(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(4096)
    except PermissionError:
        raise InputError(f"{file} may not be read by this user. Check its permissions.") from None


def _unzip(file: Path, label: str, out: Path) -> Path:
    """DuckDB would read it on one thread, and without checking its checksum."""
    try:
        with gzip.open(file) as packed, out.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked, _CHUNK)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{label} is cut short or damaged. Export it again.") from None
    return out


def _plain_text(origin: Origin, file: Path, label: str, out: Path) -> Path:
    """The file as UTF-8 with one kind of line end, which is all that DuckDB reads."""
    encoding = codecs.lookup(origin.source.encoding).name
    advice = f"Name its encoding, such as cp932, cp1252 or utf-16: {origin.how_to_set('encoding', 'NAME')}"
    start = _start(file)
    if start.count(0) > len(start) / 4 and not encoding.startswith(("utf-16", "utf-32")):
        raise InputError(f"{label} is not {encoding} text. {advice}.")
    try:
        with file.open(encoding=encoding) as text:
            if encoding == "utf-8":
                while text.read(_CHUNK) and text.newlines in (None, "\n"):
                    pass
                if text.newlines in (None, "\n"):
                    return file
                text.seek(0)
            with out.open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy, _CHUNK)
    except UnicodeError as error:
        if "unexpected end of data" in str(error) or "truncated" in str(error):
            advice = f"If it is cut short, export it again. {advice}"
        raise InputError(
            f"{label}, line {_first_bad_line(file, encoding)}: not {encoding} text. {advice}."
        ) from None
    return out


def _first_bad_line(file: Path, encoding: str) -> int:
    try:
        with file.open(encoding=encoding, errors="replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
    except UnicodeError:
        return 1
