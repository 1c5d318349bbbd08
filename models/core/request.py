"""The request for a list, the events and searches in it, and the limits on its size."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from math import inf
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from okaeri.errors import InputError, explain
from okaeri.events import KINDS, VIEW, kind_named

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_PLACEMENT = "for-you"
MAX_K = 1_000
MAX_LIST = 1_000
MAX_ID_LENGTH = 512
MAX_TEXT_LENGTH = 1_000

# Three zeros may be a thousands separator, as in 12,000.
_ZERO_DECIMALS = re.compile(r"(-?[0-9]+)[.,](00?|0{4,})")
_TRUTH_SPELLINGS = {True: ("true", "yes", "1"), False: ("false", "no", "0")}


def _whole_number_as_text(value: object) -> object:
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return str(value) if type(value) is int else value


def clean_id(text: str) -> str:
    """The id as it is read from a file, where `17850.0` stands for `17850`."""
    whole = _ZERO_DECIMALS.fullmatch(text := text.strip())
    return whole[1] if whole else text


def _as_cells(wanted: object, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate a filter. Attributes are text, so other JSON values become their usual spellings."""
    values = wanted if isinstance(wanted, list) else [wanted]
    if not values:
        raise ValueError("an empty list can never match")
    if any(isinstance(value, bool | float) for value in values):
        wanted = [spelling for value in values for spelling in _spellings(value)]
    try:
        valid = validate(wanted)
    except ValidationError:
        raise ValueError(
            f'give a value, up to {MAX_LIST:,} values, or numbers as {{"min", "max"}}'
        ) from None
    if isinstance(valid, Range) and valid.bounds[0] > valid.bounds[1]:
        raise ValueError("min is above max, which can never match")
    return valid


def _spellings(value: object) -> list[object]:
    if isinstance(value, bool):
        return [*_TRUTH_SPELLINGS[value]]
    if isinstance(value, float) and not value.is_integer():
        return [str(value), f"{value:.2f}"] if round(value, 2) == value else [str(value)]
    return [value]


def _known_kind(name: str) -> str:
    if kind := name if name in KINDS else kind_named(name):
        return kind
    raise ValueError(f"no such kind of event; use one of {', '.join(KINDS)}")


def _plausible(value: datetime) -> datetime:
    if not 1970 <= value.year < 2200:
        raise ValueError("the year must be between 1970 and 2199")
    return value


Text = Annotated[
    str, StringConstraints(max_length=MAX_TEXT_LENGTH), BeforeValidator(_whole_number_as_text)
]
Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID_LENGTH),
    BeforeValidator(_whole_number_as_text),
]
Id = Annotated[Label, AfterValidator(clean_id)]
Timestamp = Annotated[datetime, AfterValidator(_plausible)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Event(Message):
    item_id: Id
    timestamp: Timestamp | None = None
    """When it happened; just before the request if unset."""
    event: Annotated[str, AfterValidator(_known_kind)] = VIEW.name
    """The kind of event, or one of its usual names, such as `purchase` or `add_to_cart`."""
    session_id: Id | None = None
    dwell_seconds: float | None = Field(None, ge=0, le=1e9)
    order_id: Id | None = None
    quantity: float | None = Field(None, gt=0, le=1e9)
    price: float | None = Field(None, ge=0, le=1e15)
    """The price of one unit."""
    recommendation_id: Id | None = None
    """The list that led to this event."""


class Search(Message):
    """A search. Any further field must be one of the site's areas, such as `station`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Text | None] = Field(init=False)

    query: Text = Field("", repr=False)
    timestamp: Timestamp | None = None
    """When it happened; just before the request if unset."""
    session_id: Id | None = None


def check_areas(searches: Sequence[Search], areas: Collection[str]) -> None:
    """Refuse a field that is no area, such as a misspelt `query`."""
    for at, search in enumerate(searches):
        for name in search.model_extra or ():
            if name not in areas:
                raise InputError(
                    f"searches.{at}.{name}: unknown field; a search has a `query`, and any of the "
                    f"setting `areas` ({', '.join(areas) or 'none are set'})"
                )


class Range(Message):
    """A range of numbers, which includes both of its ends."""

    min: float | None = None
    max: float | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max


Wanted = Annotated[
    Text | Annotated[list[Text], Field(max_length=MAX_LIST)] | Range, WrapValidator(_as_cells)
]
Conditions = Annotated[dict[Text, Wanted], Field(max_length=20)]


class Request(Message):
    request_id: Label | None = None
    user_id: Id | None = None
    """An unknown user is a new visitor, and a guest needs no id."""
    anonymous_id: Id | None = None
    """The cookie or device."""
    placement: Label = DEFAULT_PLACEMENT
    """Which list is wanted."""
    cart: list[Id] = Field(default_factory=list, max_length=MAX_LIST)
    """The items in the cart, in any order. They are never listed."""
    k: int = Field(10, ge=1, le=MAX_K)
    """How many items to return."""
    timestamp: Timestamp | None = None
    """The moment asked about: now if unset, as the manual's page on serving explains."""
    item_id: Id | None = None
    """The item on screen: short for viewing it now and excluding it."""
    events: list[Event] = Field(default_factory=list, max_length=MAX_LIST)
    """What the user did since training."""
    searches: list[Search] = Field(default_factory=list, max_length=MAX_LIST)
    """What the user searched for since training."""
    exclude: list[Id] = Field(default_factory=list, max_length=MAX_LIST)
    candidates: list[Id] | None = Field(None, max_length=MAX_LIST)
    """Rank these items and no others."""
    where: Conditions = Field(default_factory=dict)
    """For each attribute, the value, one of the values, or the range that an item must have."""
    exclude_seen: bool = False
    """Leave out what the user viewed in the last year."""
    exclude_bought: bool = False
    """Leave out what the user ever bought."""

    @property
    def visitor_id(self) -> str | None:
        """The login if there is one, else the cookie. None for a guest."""
        return self.user_id or self.anonymous_id


def parse_request(given: object, place: str = "Bad request") -> Request:
    """The request that a mapping describes. An error begins with `place`."""
    try:
        return Request.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None


def requests_from_frame(frame: pd.DataFrame) -> list[Request]:
    """A request for each row. Columns are named as the fields, and an empty cell is left unset."""
    import pandas as pd

    requests = []
    for number, row in enumerate(frame.to_dict("records")):
        given = {
            name: value.tolist() if hasattr(value, "tolist") else value
            for name, value in row.items()
            if not (pd.api.types.is_scalar(value) and pd.isna(value))
        }
        requests.append(parse_request(given, f"Row {number} of the requests"))
    return requests
