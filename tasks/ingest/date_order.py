"""Is 01/02/2021 in January or in February? All of a source's dates decide together."""

import re
from contextlib import suppress
from datetime import datetime

from okaeri.errors import InputError
from okaeri.settings.sources import DateOrder
from okaeri.tasks.ingest.origin import Origin

_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}


def decide(origin: Origin, dates: set[str]) -> tuple[DateOrder, bool]:
    """The order that fits, and whether it is the only one, as it is not for 01/01/2021."""
    # What is a date in no order is an unreadable row, and no evidence.
    usable = [date for date in sorted(dates) if any(_read(date, order) for order in _FORMATS)]
    readings = {order: [_read(date, order) for date in usable] for order in _FORMATS}
    years = {
        order: len({day.year for day in days if day})
        for order, days in readings.items()
        if all(days)
    }
    # In 13/01/21 and 14/01/21, the year is the part that stays.
    fewest = min(years.values(), default=0)
    fitting = [order for order in years if years[order] == fewest or len(years) == 1]
    if {"day-first", "month-first"} <= years.keys() and "year-first" not in fitting:
        fitting = ["day-first", "month-first"]
    if not fitting:
        day, month = (usable[readings[order].index(None)] for order in ("month-first", "day-first"))
        raise InputError(
            f"{origin.name}: dates such as {day} and {month} are in different orders. Export "
            f"them alike, or {origin.how_to_set('date_order', 'day-first')}."
        )
    for date, *days in zip(usable, *(readings[order] for order in fitting), strict=True):
        if len(set(days)) > 1:
            raise InputError(
                f"{origin.name}: dates such as {date} may be {' or '.join(fitting)}. "
                f"To say which, {origin.how_to_set('date_order', fitting[0])}."
            )
    return fitting[0], len(fitting) == 1


def _read(date: str, order: DateOrder) -> datetime | None:
    for form in _FORMATS[order]:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"\D", " ", date), form)
    return None
