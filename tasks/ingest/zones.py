"""The SQL functions that move times between zones, by the tables of `okaeri.clock`."""

from functools import cache
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from okaeri.clock import offset_changes, stretches

_YEAR_2000 = 946_684_800 * 10**6
_ABBREVIATIONS = {"jst": "Asia/Tokyo"}


def add_zone_functions(connection: Any, timezone: str) -> None:
    """Define `to_wall_clock(utc)` and `to_utc(local, zone)`, on microseconds since 1970."""
    starts, wall_starts, slowdowns = np.array(stretches(timezone)).T.copy()

    def to_wall_clock(times: Any) -> Any:
        utc = times.to_numpy()
        row = np.maximum(starts.searchsorted(utc, "right") - 1, 0)
        return pa.array(wall_starts[row] + (utc - starts[row]) // slowdowns[row])

    connection.create_function("to_wall_clock", to_wall_clock, ["bigint"], "bigint", type="arrow")
    connection.create_function(
        "to_utc", _to_utc, ["bigint", "varchar"], "bigint", type="arrow", null_handling="special"
    )
    # Where the offset has not changed in this century, SQL adds it, which is several times faster.
    offset = wall_starts[-1] - starts[-1] if starts[-1] < _YEAR_2000 else "null"
    connection.execute(f"set variable steady_offset = {offset}::bigint")


def _to_utc(times: Any, zones: Any) -> Any:
    """A time in a repeated hour is taken as the earlier one, and one in no known zone is null."""
    local = times.fill_null(0).to_numpy()
    utc, is_known = local.copy(), np.zeros(len(local), bool)
    for name in zones.unique().drop_null().to_pylist():
        if zone := _zone_names().get(name.lower()):
            rows = pc.equal(zones, name).fill_null(False).to_numpy()
            local_starts, offsets = _local_offsets(zone)
            utc[rows] -= offsets[local_starts.searchsorted(local[rows], "right") - 1]
            is_known |= rows
    return pa.array(utc, mask=~is_known | times.is_null().to_numpy())


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()} | _ABBREVIATIONS


@cache
def _local_offsets(zone: str) -> tuple[Any, Any]:
    at, before, after = np.array(offset_changes(zone)).T
    return at + np.maximum(before, after), after
