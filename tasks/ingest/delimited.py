"""CSV and TSV. The header is found here by its names, and DuckDB reads the rows."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import duckdb

from okaeri.errors import InputError
from okaeri.tasks.ingest.columns import candidates
from okaeri.tasks.ingest.cut_cells import is_cut
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import EXAMPLES, LONGEST_ROW, FileTable, distinct, literal, quoted

HEADER_WITHIN = 30
_DELIMITERS = ",\t;|"
_UNTIDY = {bytes([byte]) for byte in b'".,+\t\f\0'}
_SAMPLE = 200_000
_QUOTES_SAMPLE = 200_000
_MOST_REJECTS = 100_000
_CAUSES = {
    "MISSING COLUMNS": "fewer cells than the header",
    "TOO MANY COLUMNS": "more cells than the header",
    "UNQUOTED VALUE": "a stray quotation mark",
    "LINE SIZE OVER MAXIMUM": f"longer than {LONGEST_ROW:,} bytes",
}


def find_header(origin: Origin, rows: Iterable[list[str]]) -> tuple[tuple[int, int], int]:
    """Return the score of the best header among the first rows, and the rows above it."""
    scores = [(0, 0)]
    with suppress(csv.Error):
        for row in islice(rows, HEADER_WITHIN):
            names = [cell.strip() for cell in row[:2000] if 0 < len(cell.strip()) < 200]
            scores.append((sum(map(bool, candidates(origin, names).values())), len(names)))
    return max(scores), max(scores.index(max(scores)) - 1, 0)


@dataclass
class Delimited(FileTable):
    origin: Origin
    is_sheet: bool = False
    dialect: dict[str, Any] = field(default_factory=dict)
    above: int = 0
    """The rows above the first row of data, with the header."""
    names: list[str] = field(default_factory=list)
    _marks: set[bytes] = field(default_factory=set)
    _is_ascii: bool = True

    @property
    def decimal_commas(self) -> bool:
        return self.dialect["delimiter"] == ";"

    def is_tidy(self) -> bool:
        return self._is_ascii and self._marks <= {self.dialect["delimiter"].encode()}

    def open(self) -> None:
        self._scan()
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
        with self.path.open(encoding="utf-8-sig") as file:
            head = file.read(_SAMPLE) + file.readline(LONGEST_ROW)
        header = self._given_header(head) if self.origin.source.header else self._own_header(head)
        if "\0" in "".join(header):
            raise self.origin.wrong_encoding(self.label)
        self.check_width(len(header))
        self.names = distinct(header)
        if '\\"' in head and not self.is_sheet and self._sniffed_escape() == "\\":
            self.dialect |= {"escapechar": "\\", "doublequote": False}
        self._make_view()
        is_bare_tsv = self.dialect["delimiter"] == "\t" and f'"{header[-1]}"' not in head
        if is_bare_tsv and b'"' in self._marks and self._has_loose_quotes():
            self.dialect["quoting"] = csv.QUOTE_NONE
            self._make_view()

    def rejects(self) -> tuple[int, list[str]]:
        rejects = self.connection.execute(
            """select line_byte_position, min(error_type::varchar), min(csv_line), count(*)
            from reject_errors group by all order by all"""
        ).fetchall()
        if sum(reject[-1] for reject in rejects) >= _MOST_REJECTS:
            raise InputError(
                f"{self.label}, {self._line_at(rejects[0][0])}: {_CAUSES.get(rejects[0][1])}, "
                "and thousands more rows do not match the header. Export it again."
            )
        rejects = [reject for reject in rejects if reject[2].strip(" \t\n\0\x1a,;")]
        for position, cause, text, _ in rejects:
            if cause == "UNQUOTED VALUE" and self._swallows_rows(text):
                raise InputError(
                    f"{self.label}, {self._line_at(position)}: a quotation mark is never closed, "
                    "and hides the rows after it. Mend that line, or export the file again."
                )
        if rejects and self._tail().endswith(rejects[-1][2].strip("\n")):
            raise self.cut_short()
        return len(rejects), [
            f"{self._line_at(position)}: {_CAUSES.get(cause, cause.lower())}"
            for position, cause, *_ in rejects[:EXAMPLES]
        ]

    def places(self, rows: list[int]) -> list[str]:
        wanted = set(rows)
        lines = enumerate(islice(self._first_lines(), max(rows, default=0)), 1)
        return [f"{self._unit} {line}" for row, line in lines if row in wanted]

    def refuse_cut_cell(self, columns: dict[str, str]) -> None:
        """Raise if no line break ends the file, and its last cell is the start of those above."""
        tail = self._tail()
        ours = next((ours for ours, name in columns.items() if name == self.names[-1]), None)
        if tail.endswith(("\n", '"')) or ours is None:
            return
        lines = tail.split("\n")[self.above :]
        cells = [line.rpartition(self.dialect["delimiter"])[2].strip() for line in lines if line]
        if len(cells) > 1 and is_cut(ours, cells[-1], cells[:-1]):
            raise self.cut_short()

    def _scan(self) -> None:
        """Note which bytes would make a cell untidy, and refuse a line that would hang DuckDB."""
        line_start = position = 0
        with self.path.open("rb") as file:
            for chunk in iter(lambda: file.read(2**18), b""):
                self._marks |= {mark for mark in _UNTIDY - self._marks if mark in chunk}
                self._is_ascii = self._is_ascii and chunk.isascii()
                first_end = chunk.find(b"\n") % (len(chunk) + 1)
                if position + first_end - line_start > LONGEST_ROW:
                    raise InputError(
                        f"{self.label}, {self._line_at(line_start)}: longer than {LONGEST_ROW:,} "
                        "bytes. Mend that line, or export the file again."
                    )
                if first_end < len(chunk):
                    line_start = position + chunk.rfind(b"\n") + 1
                position += len(chunk)

    def _own_header(self, head: str) -> list[str]:
        """Return the row, split by any usual delimiter, that names most of our columns."""
        headers = {
            delimiter: find_header(self.origin, _rows(head, delimiter=delimiter))
            for delimiter in ("," if self.is_sheet else _DELIMITERS)
        }
        delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
        score, above = headers[delimiter]
        if not any(score):
            raise InputError(f"{self.label} has no header, and no rows to read. Export it again.")
        self.dialect, self.above = {"delimiter": delimiter}, above + 1
        rows = _rows(head, delimiter=delimiter)
        header = next(islice(rows, above, None))
        with suppress(csv.Error):
            width = max(map(len, islice(rows, 20)), default=0)
            while len(header) > width and not header[-1].strip():
                header.pop()
        return header

    def _given_header(self, head: str) -> list[str]:
        header = list(self.origin.source.header)
        for delimiter in _DELIMITERS:
            if len(next(_rows(head, delimiter=delimiter))) == len(header):
                self.dialect = {"delimiter": delimiter}
                return header
        raise InputError(f"{self.label} does not have the {len(header)} columns of `header`.")

    def _sniffed_escape(self) -> str | None:
        """Return the character that escapes a quotation mark, as DuckDB's sniffer finds it."""
        with suppress(duckdb.InvalidInputException):
            query = f"select Escape from sniff_csv({self._options()}, ignore_errors = true)"
            return self.connection.execute(query).fetchall()[0][0]
        return None

    def _has_loose_quotes(self) -> bool:
        """Whether quotation marks are plain text, as in many TSV files.

        If they are read as quotes there, they break rows, or join several rows into one cell.
        """
        cells = f"[{', '.join(map(quoted, self.names))}]"
        [(joins_rows,)] = self.connection.execute(f"""
            select bool_or(list_bool_or(
                [contains(cell, chr(9)) and contains(cell, chr(10)) for cell in {cells}]
            ))
            from (from file limit {_QUOTES_SAMPLE})""").fetchall()
        broken = self.connection.sql("from reject_errors where error_type = 'UNQUOTED VALUE'")
        return bool(joins_rows or broken.limit(1).fetchall())

    def _options(self) -> str:
        quote = "" if self.dialect.get("quoting") == csv.QUOTE_NONE else '"'
        return f"""
            {literal(self.path)}, compression = 'none', max_line_size = {LONGEST_ROW},
            header = {self.above > 0}, skip = {max(self.above - 1, 0)},
            delim = {literal(self.dialect["delimiter"])}, quote = {literal(quote)}"""

    def _make_view(self) -> None:
        escape = "" if "quoting" in self.dialect else self.dialect.get("escapechar", '"')
        self.connection.execute(f"""
            drop table if exists reject_errors;
            drop table if exists reject_scans;
            create or replace view file as from read_csv(
                {self._options()}, escape = {literal(escape)},
                columns = {{{", ".join(f"{literal(name)}: 'varchar'" for name in self.names)}}},
                auto_detect = false, hive_partitioning = false,
                store_rejects = true, rejects_limit = {_MOST_REJECTS}
            )""")

    @property
    def _unit(self) -> str:
        return "row" if self.is_sheet else "line"

    def _swallows_rows(self, text: str) -> bool:
        later_lines = text.strip("\n").split("\n")[1:]
        return any(
            line.count(self.dialect["delimiter"]) >= len(self.names) - 1 for line in later_lines
        )

    def _first_lines(self) -> Iterator[int]:
        """Yield the line on which each row starts, of the rows that DuckDB accepts."""
        width = len(self.names)
        with self.path.open(encoding="utf-8-sig") as file:
            header = _rows(file, delimiter=self.dialect["delimiter"])
            list(islice(header, self.above))
            rows = _rows(file, strict=True, **self.dialect)
            for number in range(self.above + 1, 2**62):
                line = header.line_num + rows.line_num + 1
                with suppress(csv.Error):
                    if (row := next(rows, None)) is None:
                        return
                    if len(row or [""]) >= width and not any(row[width:]):
                        yield number if self.is_sheet else line

    def _line_at(self, position: int) -> str:
        with self.path.open("rb") as file:
            sizes = (min(2**20, position - start) for start in range(0, position, 2**20))
            breaks = sum(file.read(size).count(b"\n") for size in sizes)
        return f"{self._unit} {breaks + 1}"

    def _tail(self) -> str:
        with self.path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _SAMPLE, 0))
            return file.read().decode(errors="replace")


def _rows(text: str | Iterable[str], **dialect: Any) -> Any:
    lines = io.StringIO(text) if isinstance(text, str) else text
    return csv.reader(lines, skipinitialspace=True, **dialect)
