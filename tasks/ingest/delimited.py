"""CSV and TSV. The header is found here, and DuckDB is told the dialect: it guesses nothing."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from okaeri.errors import InputError
from okaeri.events import EVENT_NAMES
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import EXAMPLES, LONGEST_ROW, FileTable, distinct, literal

HEADER_WITHIN = 30
_SAMPLE = 200_000
_MOST_REJECTS = 100_000
_CAUSES = {
    "MISSING COLUMNS": "fewer cells than the header",
    "TOO MANY COLUMNS": "more cells than the header",
    "UNQUOTED VALUE": "a stray quotation mark",
    "LINE SIZE OVER MAXIMUM": f"longer than {LONGEST_ROW:,} bytes",
}


def find_header(origin: Origin, rows: Iterable[list[str]]) -> tuple[tuple[int, int], int]:
    """How good the best header among the first rows is, and how many rows stand above it."""
    scores = [(0, 0)]
    with suppress(csv.Error):
        for row in islice(rows, HEADER_WITHIN):
            names = [cell.strip() for cell in row[:2000] if 0 < len(cell.strip()) < 200]
            scores.append((sum(map(bool, origin.fits(names).values())), len(names)))
    return max(scores), max(scores.index(max(scores)) - 1, 0)


@dataclass
class Delimited(FileTable):
    origin: Origin
    is_sheet: bool = False
    dialect: dict[str, Any] = field(default_factory=dict)
    above: int = 0
    names: list[str] = field(default_factory=list)

    @property
    def decimal_commas(self) -> bool:
        return self.dialect["delimiter"] == ";"

    def is_tidy(self) -> bool:
        # Looking for a byte in a whole file costs far less than looking at each cell.
        telltales = set(b'".,+\t\f\0') - {ord(self.dialect["delimiter"])}
        with self.path.open("rb") as file:
            chunks = iter(lambda: file.read(2**18), b"")
            return all(c.isascii() and not any(byte in c for byte in telltales) for c in chunks)

    def open(self) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        with self.path.open(encoding="utf-8-sig") as file:
            head = file.read(_SAMPLE) + file.readline(LONGEST_ROW)
        headers = {
            delimiter: find_header(self.origin, _rows(head, delimiter=delimiter))
            for delimiter in ("," if self.is_sheet else ",\t;|")
        }
        delimiter = max(headers, key=lambda delimiter: headers[delimiter][0])
        score, self.above = headers[delimiter]
        if not any(score):
            raise InputError(f"{self.label} has no header, and no rows to read. Export it again.")
        rows = _rows(head, delimiter=delimiter)
        header = next(islice(rows, self.above, None))
        body = head.split("\n", rows.line_num)[rows.line_num :]
        self.dialect = _quoting("".join(body), delimiter)
        with suppress(csv.Error):
            width = max(map(len, islice(rows, 20)), default=0)
            while len(header) > width and not header[-1].strip():
                header.pop()
        self.check_width(len(header))
        self.names = distinct(header)
        quote = "" if self.dialect.get("quoting") == csv.QUOTE_NONE else '"'
        self.connection.execute(f"""
            drop table if exists reject_errors;
            drop table if exists reject_scans;
            create or replace view file as from read_csv(
                {literal(self.path)}, auto_detect = false, hive_partitioning = false,
                compression = 'none', header = true, skip = {self.above},
                columns = {{{", ".join(f"{literal(name)}: 'varchar'" for name in self.names)}}},
                delim = {literal(delimiter)}, quote = {literal(quote)},
                escape = {literal(self.dialect.get("escapechar", quote))},
                max_line_size = {LONGEST_ROW}, store_rejects = true, rejects_limit = {_MOST_REJECTS}
            )""")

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
        """Without a final line break, a last cell that is the start of its fellows was cut."""
        tail = self._tail()
        ours = next((ours for ours, name in columns.items() if name == self.names[-1]), None)
        if tail.endswith(("\n", '"')) or ours is None:
            return
        lines = tail.split("\n")[self.above + 1 :]
        cells = [line.rpartition(self.dialect["delimiter"])[2].strip() for line in lines if line]
        if len(cells) > 1 and _is_cut(ours, cells[-1], cells[:-1]):
            raise self.cut_short()

    @property
    def _unit(self) -> str:
        return "row" if self.is_sheet else "line"

    def _swallows_rows(self, text: str) -> bool:
        later_lines = text.strip("\n").split("\n")[1:]
        return any(
            line.count(self.dialect["delimiter"]) >= len(self.names) - 1 for line in later_lines
        )

    def _first_lines(self) -> Iterator[int]:
        """The line on which each row starts, of the rows that DuckDB accepts."""
        width = len(self.names)
        with self.path.open(encoding="utf-8-sig") as file:
            header = _rows(file, delimiter=self.dialect["delimiter"])
            next(islice(header, self.above, None))
            rows = _rows(file, strict=True, **self.dialect)
            for number in range(self.above + 2, 2**62):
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


def _quoting(body: str, delimiter: str) -> dict[str, Any]:
    """Doubled quotes, unless only Spark's backslashes or a TSV's lack of quoting explain `body`."""
    choices: list[dict[str, Any]] = [{}]
    if '\\"' in body:
        choices.append({"escapechar": "\\", "doublequote": False})
    if delimiter == "\t":
        choices.append({"quoting": csv.QUOTE_NONE})
    for choice in choices:
        try:
            list(_rows(body, delimiter=delimiter, strict=True, **choice))
        except csv.Error as error:
            # The sample itself may end inside a quoted cell.
            if len(body) < _SAMPLE / 2 or "end of data" not in str(error):
                continue
        return {"delimiter": delimiter, **choice}
    return {"delimiter": delimiter}


def _is_cut(column: str, cell: str, earlier: list[str]) -> bool:
    if column == "event":
        is_known = cell in earlier or cell.lower() in EVENT_NAMES
        return not is_known and any(word.startswith(cell) for word in earlier)
    if column == "timestamp":
        cell, *earlier = (re.sub(r"(:\d\d)\.\d+", r"\1", time) for time in (cell, *earlier))
    shape, *shapes = (re.sub(r"\d", "0", text) for text in (cell, *earlier))
    if shape in shapes or not shapes[-1].startswith(shape):
        return False
    if column == "timestamp" and re.search(r":|^0000-00-00|^0{8}", shapes[-1]):
        return True
    return column in ("user_id", "item_id") and len(shapes) >= 50 and len(set(shapes)) == 1
