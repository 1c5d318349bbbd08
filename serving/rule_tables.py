"""The tables of `placements.toml`: the site's named placements, and the rules of each."""

import tomllib
from datetime import date, datetime
from typing import Annotated

from pydantic import Field, PositiveInt, Strict, TypeAdapter, ValidationError, field_validator

from okaeri.errors import InputError, explain
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.request import DEFAULT_PLACEMENT, MAX_K, Conditions, Id, Label, Message
from okaeri.models.registry import PLACEMENTS

ALL = "all"
"""The table whose rules hold for every list."""


class Pin(Message):
    item_id: Id
    position: int = Field(1, ge=1, le=MAX_K)
    until: Annotated[datetime, Strict()] | date | None = None
    """The pin's last day, or the time at which it ends."""


class Boost(Message):
    where: Conditions = Field(min_length=1)
    by: float = Field(gt=0)
    """A matching item's position is divided by this."""


class Placement(Message):
    """One table of the file."""

    kind: str | None = None
    where: Conditions = Field(default_factory=dict)
    unless: Conditions = Field(default_factory=dict)
    max_per: dict[str, PositiveInt] = Field(default_factory=dict)
    exclude_bought_days: int | None = Field(None, ge=1, le=36_500)
    pin: list[Pin] = Field(default_factory=list, max_length=100)
    boost: list[Boost] = Field(default_factory=list, max_length=100)

    @field_validator("kind")
    @classmethod
    def _is_known(cls, kind: str) -> str:
        if kind not in PLACEMENTS:
            raise ValueError(f"no such kind; use one of {', '.join(PLACEMENTS)}")
        return kind

    def check(self, name: str, catalogue: ItemCatalogue) -> None:
        """Refuse a rule on an attribute that the items lack, and one that can never match."""
        filters = {"where": self.where, "unless": self.unless}
        filters |= {f"boost.{at}.where": boost.where for at, boost in enumerate(self.boost)}
        for rule, conditions in filters.items():
            for attribute, wanted in conditions.items():
                catalogue.matching(attribute, wanted, f"{name}.{rule}")
        for attribute in self.max_per:
            catalogue.attribute(attribute, f"{name}.max_per")


_TABLES = TypeAdapter(dict[Label, Placement])


def parse_placements(content: bytes) -> dict[str, Placement]:
    """Every placement and `all`, by name. Each kind is a placement, even if it has no table."""
    try:
        tables = _TABLES.validate_python(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from None
    except ValidationError as error:
        if len(place := error.errors()[0]["loc"]) == 1:
            raise InputError(f"{place[0]}: a rule must stand in a table, such as [{ALL}]") from None
        raise InputError(explain(error, unknown="unknown rule")) from None
    placements = {name: Placement() for name in (ALL, *PLACEMENTS)} | tables
    for name, placement in placements.items():
        if name == ALL or name in PLACEMENTS:
            if placement.kind not in (None, name):
                raise InputError(f"{name}.kind: only a placement with a name of your own has one")
            placement.kind = None if name == ALL else name
        else:
            placement.kind = placement.kind or DEFAULT_PLACEMENT
    return placements
