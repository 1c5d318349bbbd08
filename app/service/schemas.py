"""What the service answers with. The strings under the fields appear at /docs."""

from datetime import date
from typing import Literal

from okaeri.models.core.request import Message
from okaeri.serving.ab_test import Arm


class Item(Message):
    item_id: str
    score: float
    """Never rises along a list. Compare scores within one list only."""
    reason: str
    """Why the item is listed, in words."""


class Answer(Message):
    version: str
    arm: Arm | None
    """Null for a user outside the A/B test, or when none runs."""
    items: list[Item]
    """Best first. Empty in an arm that is `none`."""


class Receipt(Message):
    """How many are on disk, counting those that were there already."""

    events: int
    searches: int


class Health(Message):
    status: Literal["ok", "degraded", "unavailable"]
    """`degraded` answers requests, but has problems."""
    version: str | None = None
    as_of: date | None = None
    age_seconds: int | None = None
    """Since the as-of date began: how old the newest event is that training can have seen."""
    ab_test: int | None = None
    """The number of the running A/B test."""
    problems: list[str]
    """What was refused and why, such as a damaged version or a half-written items file."""


class Problem(Message):
    detail: str
    """The field at fault, and the cause."""
