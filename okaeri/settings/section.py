"""What all parts of `okaeri.toml` have in common."""

import re
from datetime import date
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    """Refuses unknown keys. The string under each field is its entry in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone; use a name such as Asia/Tokyo") from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]


def _first_and_last(given: object) -> tuple[date, date]:
    """Read a date, a pair of dates, or a text with one or two dates that begin with the year."""
    text = " ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    found = re.findall(r"(\d{4})[-/.年]?(\d\d?)[-/.月]?(\d\d?)", text)
    days = [date(*map(int, parts)) for parts in found]
    is_all_dates = len(re.findall(r"\d", text)) == sum(len("".join(parts)) for parts in found)
    if not is_all_dates or len(days) not in (1, 2) or days[0] > days[-1]:
        raise ValueError('write a day as "2026-12-24", and a range as "2026-11-23..2026-11-30"')
    return days[0], days[-1]


DateRange = Annotated[tuple[date, date], BeforeValidator(_first_and_last)]
