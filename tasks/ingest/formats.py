"""Opens a file by what it holds, and explains what is wrong with one that cannot be read."""

import codecs
import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from okaeri.errors import InputError
from okaeri.tasks.ingest.delimited import Delimited
from okaeri.tasks.ingest.json_lines import JsonLines
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import LONGEST_ROW, EmptyFileError, FileTable

_CHUNK = 2**20
_NOT_THE_FILES_FAULT = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.InterruptException,
    duckdb.OutOfMemoryException,
    duckdb.ParserException,
)
_EXPORT = "Export it as CSV, TSV, JSON Lines or Parquet"
_UNPACK = "Unpack it, or pack it with gzip"
_OTHER_FORMATS = (
    (rb"Obj\x01", "Avro", _EXPORT),
    (rb"ORC[\x00-\x1f]", "ORC", _EXPORT),
    (rb"ARROW1", "Arrow", _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"%PDF-", "PDF", _EXPORT),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)", "a web page", _EXPORT),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|!--|[\w:]+[^<>]*>\s*<)", "XML", _EXPORT),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"BZh\d1AY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "packed with xz", _UNPACK),
    (rb"(?s).{257}ustar[\x00 ]", "a tar archive", "Unpack it"),
)


@contextmanager
def open_table(
    connection: duckdb.DuckDBPyConnection, origin: Origin, file: Path, scratch: Path
) -> Iterator[FileTable]:
    """Make the file the view `file`. Any unpacked copy lies in `scratch` until the block ends."""
    with TemporaryDirectory(dir=scratch) as folder:
        table = _table(connection, origin, file, Path(folder))
        if origin.source.header and not isinstance(table, Delimited):
            raise InputError(f"{table.label} names its own columns. Take out the setting `header`.")
        try:
            table.open()
            yield table
        except duckdb.Error as error:
            if isinstance(error, _NOT_THE_FILES_FAULT) or "Could not write" in str(error):
                raise
            # DuckDB's own message may quote a row, and so somebody's query.
            raise InputError(
                f"{table.label} is cut short or damaged, or has a row of more than "
                f"{LONGEST_ROW:,} bytes. Export it again."
            ) from None


def _table(
    connection: duckdb.DuckDBPyConnection, origin: Origin, file: Path, scratch: Path
) -> FileTable:
    label, path = origin.label(file), file
    if _start(path).startswith(b"\x1f\x8b"):
        path = _unzip(path, label, scratch / "unzipped")
    if not (start := _start(path)):
        raise EmptyFileError(label)
    for signature, what, advice in _OTHER_FORMATS:
        if re.match(signature, start):
            raise InputError(f"{label} is {what}, which is not read. {advice}.")
    if start.startswith(b"PAR1") or file.suffix.lower() == ".parquet":
        return FileTable(connection, label, path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from okaeri.tasks.ingest.workbook import sheet_to_csv

        sheet_to_csv(origin, path, label, scratch / "sheet")
        return Delimited(connection, label, scratch / "sheet", origin, is_sheet=True)
    path = _as_utf8(origin, path, label, scratch / "text")
    start = b"".join(_start(path).removeprefix(codecs.BOM_UTF8).split())
    if start in (b"", b"[]") and path.stat().st_size < _CHUNK // 16:
        raise EmptyFileError(label)
    if start.startswith((b'{"', b"[{")) or ".json" in file.name.lower():
        return JsonLines(connection, label, path, is_array=start.startswith(b"["))
    return Delimited(connection, label, path, origin)


def _start(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(_CHUNK // 16)


def _unzip(file: Path, label: str, out: Path) -> Path:
    """Unpack gzip here, since DuckDB would read it on one thread and skip its checksum."""
    try:
        with gzip.open(file) as packed, out.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked, _CHUNK)
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{label} is cut short or damaged. Export it again.") from None
    return out


def _as_utf8(origin: Origin, file: Path, label: str, out: Path) -> Path:
    """Return the text as UTF-8 with one kind of line end, which is all that DuckDB reads."""
    encoding = codecs.lookup(origin.source.encoding).name
    try:
        with file.open(encoding=encoding) as text:
            chunks = iter(partial(text.read, _CHUNK), "")
            if encoding == "utf-8" and all(text.newlines in (None, "\n") for _ in chunks):
                return file
            text.seek(0)
            with out.open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy, _CHUNK)
    except UnicodeError:
        raise origin.wrong_encoding(label) from None
    return out
