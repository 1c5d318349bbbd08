"""Tables on disk as NumPy records. They are memory-mapped, so opening one costs nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import md5
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from okaeri.models.core.ragged import Ints, RaggedRows, Rows, find, heads, spans

SECOND = 1_000_000
"""Times are whole microseconds on the workspace's wall clock."""
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = -(2**62)

_PIECE = 16_384
_LONG = 100
"""From this many rows a key, copying them key by key is quicker than row by row."""


def text_key(text: str) -> int:
    """A number that stands for a text. The SQL macro of this name gives the same."""
    return int(md5(text.encode(), usedforsecurity=False).hexdigest()[:15], 16)


def read_array(path: Path) -> NDArray[Any]:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def read_arrow(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def write_arrow(path: Path, rows: pa.Table) -> None:
    with pa.ipc.new_file(path, rows.schema) as writer:
        writer.write_table(rows.combine_chunks())


def as_records(table: pa.Table | pa.RecordBatch) -> RaggedRows:
    """A table of numbers and times as records, grouped by its first column."""
    key, *fields = table.schema
    rows = np.empty(len(table), [(field.name, _number_type(field.type)) for field in fields])
    columns = {name: np.asarray(table[name]) for name in table.column_names}
    # Filled a field at a time, the rows must stay in the processor's cache.
    for piece in (slice(at, at + _PIECE) for at in range(0, len(table), _PIECE)):
        for field in fields:
            rows[field.name][piece] = columns[field.name][piece]
    return RaggedRows(columns[key.name], rows)


def write_table(path: Path, query: Any) -> None:
    """Stream a query's numbers and times, sorted by its first column, into what `Table` reads."""
    batches = pa.RecordBatchReader.from_stream(query)
    with table_writer(path) as append:
        for batch in chain([batches.schema.empty_table()], batches):
            append(as_records(batch))


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[RaggedRows], None]]:
    """Yield a function that appends rows. Call it once or more, with keys that follow on."""
    indexes, count, header = list[Ints](), 0, dict[str, Any]()

    def append(grouped: RaggedRows) -> None:
        nonlocal count
        keys, rows = grouped
        if not header:
            header.update(descr=npy.dtype_to_descr(rows.dtype), fortran_order=False)
            # NumPy pads the header, so that it can be rewritten once the length is known.
            npy.write_array_header_1_0(file, header | {"shape": (0,)})
        file.write(rows.view(np.uint8).data)
        starts = np.flatnonzero(heads(keys))
        indexes.append(np.stack([keys[starts], starts + count]))
        count += len(rows)

    with path.with_suffix(".npy").open("wb") as file:
        yield append
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (count,)})
    index = np.hstack(indexes)
    index = np.column_stack([index[:, heads(index[0])], [np.iinfo(np.int64).max, count]])
    np.save(path.with_suffix(".index.npy"), np.ascontiguousarray(index))


def _number_type(kind: pa.DataType) -> type:
    return np.int64 if pa.types.is_timestamp(kind) else kind.to_pandas_dtype()


class Table:
    """Rows that are looked up by a key."""

    def __init__(self, path: Path) -> None:
        self.rows: Rows = read_array(path.with_suffix(".npy"))
        keys, self.starts = read_array(path.with_suffix(".index.npy"))
        self.keys: Ints = keys[:-1]

    def span(self, keys: Ints) -> tuple[Ints, Ints]:
        """Where each key's rows start, and how many there are."""
        at, found = find(self.keys, keys)
        starts = self.starts[at]
        return starts, (self.starts.take(at + 1, mode="clip") - starts) * found

    def take(self, keys: Ints, most: int | None = None) -> tuple[Ints, Rows]:
        """The first `most` rows of each key, and for each row the position of its key."""
        starts, lengths = self.span(keys)
        if most is None and lengths.sum() > _LONG * len(keys):
            opaque = self.rows.view(f"V{self.rows.itemsize}")
            slices = map(slice, starts.tolist(), (starts + lengths).tolist(), strict=True)
            rows = np.concatenate([opaque[span] for span in slices]).view(self.rows.dtype)
            return np.arange(len(keys)).repeat(lengths), rows
        asked_by, at = spans(starts, lengths if most is None else np.minimum(lengths, most))
        return asked_by, self.rows.take(at)
