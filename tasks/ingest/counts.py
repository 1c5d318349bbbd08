"""Reads the table of revisit counts that `okaeri smooth` takes."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ValidationError

from okaeri.errors import InputError, explain
from okaeri.settings import Settings
from okaeri.settings.sources import Source
from okaeri.sql import connect
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.reader import Reader
from okaeri.tasks.ingest.table import quoted
from okaeri.workspace import Workspace

MOST_CELLS = 2500


@dataclass(frozen=True)
class Counts:
    rows: pa.Table
    """The file's rows and columns, in its order."""
    cells: tuple[NDArray[np.int64], NDArray[np.int64]]
    """Each row's place in the two grids, which are indexed [frequency][recency]."""
    samples: NDArray[np.float64]
    revisits: NDArray[np.float64]


def read_counts(file: Path, encoding: str = "utf-8") -> Counts:
    try:
        source = Source(path=str(file), encoding=encoding)
    except ValidationError as error:
        raise InputError(f"--{explain(error)}") from None
    if not file.is_file():
        raise InputError(f"{file} is not a file. Name a table of counts.")
    origin = Origin("counts", source, Path())
    with (
        TemporaryDirectory() as folder,
        connect(Workspace(Path(folder), Settings(events=source))) as database,
        Reader(database, "UTC").open(origin, file, Path(folder)) as opened,
    ):
        connection = database.connection
        ours = {name: ours for ours, name in opened.columns.items()}
        kinds = zip(opened.extras, connection.table("source").types, strict=True)
        kept = [
            f"{ours.get(name, f'extras[{place}]::{kind}')} as {quoted(name)}"
            for place, (name, kind) in enumerate(kinds, 1)
            if name.lower() != "probability"
        ]
        connection.execute(f"""
            create table counts as
            from (select row_number() over () as row, * from ({opened.parsed}))
            where fault is distinct from 'blank' limit {MOST_CELLS + 1}""")
        for example in opened.table.rejects()[1]:
            raise InputError(f"{file}, {example}. Mend that line.")
        for row, fault in database.run("ingest/first_bad_count").fetchall():
            raise InputError(f"{file}, {opened.table.places([row])[0]}: {fault}. Mend that row.")
        rows = connection.sql(f"select {', '.join(kept)} from counts order by row").to_arrow_table()
    if not rows.num_rows:
        raise InputError(f"{file} has no counts below its header.")
    frequency, recency, samples, revisits = (
        rows[name].to_numpy() for name in opened.columns.values()
    )
    cells = (frequency - frequency.min(), recency - recency.min())
    height, width = (int(axis.max()) + 1 for axis in cells)
    if height * width > MOST_CELLS:
        raise InputError(
            f"{file} spans at least {height:,} × {width:,} cells, and the limit is {MOST_CELLS:,}. "
            "Number the levels 1, 2, 3, and put rare ones together."
        )
    if not samples.any():
        raise InputError(f"{file} has no samples in any cell, so there is nothing to smooth.")
    grids = np.zeros((2, height, width))
    grids[:, *cells] = samples, revisits
    return Counts(rows, cells, *grids)
