"""JSON Lines, or one JSON array. Every value is read as text, so that ids keep their digits."""

from dataclasses import dataclass
from itertools import islice

from okaeri.errors import InputError
from okaeri.tasks.ingest.table import (
    EXAMPLES,
    LONGEST_ROW,
    FileTable,
    distinct,
    json_pointer,
    literal,
    quoted,
)


@dataclass
class JsonLines(FileTable):
    is_array: bool
    malformed: int = 0

    def open(self) -> None:
        layout = "'array'" if self.is_array else "'newline_delimited', ignore_errors = true"
        self.connection.execute(f"""
            create or replace view objects as from read_json_objects(
                {literal(self.path)}, hive_partitioning = false, compression = 'uncompressed',
                maximum_object_size = {LONGEST_ROW}, format = {layout}
            )""")
        # A key may first appear on the last line, so no sample will do.
        shapes = self.connection.execute(
            "select if(json ^@ '{', json_keys(json), null), count(*) from objects group by all"
        ).fetchall()
        self.malformed = sum(count for keys, count in shapes if keys is None)
        keys = sorted({key for keys, _ in shapes for key in keys or ()})
        self.check_width(len(keys))
        if not keys:
            raise InputError(
                f"{self.label} is cut short, or holds no JSON objects. Export it again, with one "
                "object on each line."
            )
        pointers = map(json_pointer, keys)
        cells = [f"cells[{i}] as {quoted(name)}" for i, name in enumerate(distinct(keys), 1)]
        self.connection.execute(f"""
            create or replace view file as select {", ".join(cells)}
            from (select json_extract_string(json, [{", ".join(pointers)}]) as cells from objects)
        """)

    def rejects(self) -> tuple[int, list[str]]:
        if not self.malformed:
            return 0, []
        first, is_last = self.connection.execute(f"""
            with numbered as (select json, row_number() over () as row from objects)
            select min(row, {EXAMPLES}), max(row) = (select count(*) from objects)
            from numbered where json is null or not json ^@ '{{'
        """).fetchall()[0]
        with self.path.open("rb") as file:
            file.seek(-1, 2)
            if is_last and not self.is_array and file.read() != b"\n":
                raise self.cut_short()
        return self.malformed, [f"{place}: not a JSON object" for place in self.places(first)]

    def places(self, rows: list[int]) -> list[str]:
        if self.is_array:
            return super().places(rows)
        with self.path.open("rb") as file:
            filled = (line for line, text in enumerate(file, 1) if text.strip())
            lines = enumerate(islice(filled, max(rows, default=0)), 1)
            return [f"line {line}" for row, line in lines if row in rows]
