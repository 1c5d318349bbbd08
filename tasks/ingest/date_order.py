"""Decides from all of a source's dates whether 01/02/2021 is in January or in February."""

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
    """Return the order that fits, and whether it is the only one. For 01/01/2021 it is not."""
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
            f"{origin.name}: some dates begin with the day and others with the month. Export "
            f"them alike, or {origin.how_to_set('date_order', 'day-first')}.",
            excerpt=f"Two of them are {day} and {month}.",
        )
    for date, *days in zip(usable, *(readings[order] for order in fitting), strict=True):
        if len(set(days)) > 1:
            raise InputError(
                f"{origin.name}: its dates may be {' or '.join(fitting)}. "
                f"To say which, {origin.how_to_set('date_order', fitting[0])}.",
                excerpt=f"One of them is {date}.",
            )
    return fitting[0], len(fitting) == 1


def _read(date: str, order: DateOrder) -> datetime | None:
    for form in _FORMATS[order]:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"\D", " ", date), form)
    return None
