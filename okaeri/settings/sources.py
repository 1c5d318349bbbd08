"""Where a log is, and how to read it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from okaeri.events import KINDS, kind_named
from okaeri.settings.section import Section, TimeZone

SOURCE_KINDS = ("events", "searches", "items", "users")
DateOrder = Literal["day-first", "month-first", "year-first"]


def is_url(place: str) -> bool:
    """Whether a path is an address such as `s3://bucket/logs`."""
    return bool(re.match(r"[a-z][a-z0-9+]*://", place))


def is_database(place: str) -> bool:
    return place.startswith(("postgresql://", "postgres://"))


def _without_password(place: str) -> str:
    if is_url(place) and re.search(r"://[^/@:]*:[^@]*@|[?&]password=", place):
        raise ValueError("a password is never stored; put it in the environment, as PGPASSWORD")
    return place


Place = Annotated[str, AfterValidator(_without_password)]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        raise ValueError(f"{name!r} is not an encoding; use a name such as cp932") from None
    return name


def _known_kind(name: str) -> str:
    if kind := "ignore" if name == "ignore" else kind_named(name):
        return kind
    raise ValueError(f"{name!r} is no kind of event; use {', '.join(KINDS)} or ignore")


EventMeaning = Annotated[str, AfterValidator(_known_kind)]


class ItemMap(Section):
    """The `item_map` of a source of events."""

    from_column: str
    """The column of the map that holds this source's ids, such as `Variant SKU`."""
    to_column: str = ""
    """The column that holds the ids to use instead. When unset: the item id."""
    path: Place = ""
    """The file that has both columns. When unset: the source of `[items]`."""


class Source(Section):
    """Each of `[events]`, `[searches]`, `[items]` and `[users]`. Several are `[[events]]`."""

    path: Place = ""
    """A file, a folder or a glob, relative to the workspace; or a URL such as `s3://bucket/logs`
    or `postgresql://host/shop`."""
    sql: str | None = None
    """A DuckDB `select` that gives the rows. With `path`, it reads each file as table `file`.
    With a `postgresql://` path, it runs in that database."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Your column for each of ours, such as `user_id = "CustomerID"`, or `""` for none. When
    unset: the column with a usual name."""
    event: EventMeaning | None = None
    """The kind of the rows that name none, such as `conversion`. When unset: `conversion` for a
    row of an order, and `view` for any other."""
    event_names: dict[str, EventMeaning] = Field(default_factory=dict)
    """What your event names mean, beyond the usual ones, such as `enquiry = "conversion"`."""
    item_map: ItemMap | None = None
    """Translates this source's item ids, such as those of variants into those of products."""
    header: tuple[str, ...] = ()
    """The names of the columns, for CSV or TSV files that have no header."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    """The encoding of text files, such as `cp932`, `cp1252` or `utf-16`."""
    timezone: TimeZone | None = None
    """The zone of this source's times that name none. When unset: the workspace's."""
    date_order: DateOrder | None = None
    """How to read `01/02/2021`. When unset: the only order that fits the whole source."""
    missing: tuple[str, ...] = ("NULL", "\\N", "(not set)", "#N/A")
    """Cells that mean the same as an empty one, such as the id given to every guest."""
    unreadable_share: float = Field(0.01, ge=0, le=1)
    """The share of rows that may be unreadable before the run stops."""

    @property
    def is_url(self) -> bool:
        return is_url(self.path)

    @property
    def is_database(self) -> bool:
        return is_database(self.path)

    def name(self, kind: str) -> str:
        """What messages call this source."""
        return self.path or f"The sql of [{kind}]"

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not (self.path or self.sql):
            raise ValueError('set path = "..." to a file, a folder or a glob')
        if self.is_database and not self.sql:
            raise ValueError('a database needs sql = "select ... from ..."')
        return self
