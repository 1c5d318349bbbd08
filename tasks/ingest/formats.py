"""Opens a file by what it holds, and explains what is wrong with one that cannot be read."""

import codecs
import gzip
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
from okaeri.tasks.ingest.table import LONGEST_ROW, FileTable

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
) -> Iterator[FileTable]:
    label = origin.label(file)
    with TemporaryDirectory(dir=scratch) as folder:
        path = file
        if _start(path).startswith(b"\x1f\x8b"):
            path = _unzip(path, label, Path(folder, "unzipped"))
        start = _start(path)
        if not start and path == file:
            raise InputError(f"{label} is empty, as after a failed export. Export it again.")
        table: FileTable
        if start.startswith(b"PAR1") or file.suffix.lower() == ".parquet":
            table = FileTable(connection, label, path)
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
    with file.open("rb") as content:
        return content.read(_CHUNK // 16)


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
    advice = "Name its encoding, such as cp932, cp1252 or utf-16: "
    advice += origin.how_to_set("encoding", "NAME")
    start = _start(file)
    if start.count(0) > len(start) / 4 and not encoding.startswith(("utf-16", "utf-32")):
        raise InputError(f"{label} is not {encoding} text. {advice}.")
    if not encoding.startswith("utf") and _looks_like_utf8(start):
        advice = origin.how_to_set("encoding", "utf-8")
        raise InputError(f"{label} is UTF-8, and as {encoding} it would be garbled: {advice}.")
    try:
        if encoding == "utf-8" and _has_one_line_end(file):
            return file
        with file.open(encoding=encoding) as text, out.open("w", encoding="utf-8") as copy:
            shutil.copyfileobj(text, copy, _CHUNK)
    except UnicodeError as error:
        if "unexpected end of data" in str(error) or "truncated" in str(error):
            advice = f"If it is cut short, export it again. {advice}"
        raise InputError(
            f"{label}, line {_first_bad_line(file, encoding)}: not {encoding} text. {advice}."
        ) from None
    return out


def _looks_like_utf8(start: bytes) -> bool:
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(start)
    return not text.isascii() and "\ufffd" not in text


def _has_one_line_end(file: Path) -> bool:
    """Raises, too, where the file is not UTF-8."""
    with file.open("rb") as content:
        chunks = iter(partial(content.read, _CHUNK), b"")
        return not any("\r" in text for text in codecs.iterdecode(chunks, "utf-8"))


def _first_bad_line(file: Path, encoding: str) -> int:
    try:
        with file.open(encoding=encoding, errors="replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
    except UnicodeError:
        return 1
