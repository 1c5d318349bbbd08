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
    because: str | None
    """The item that the reason refers to, if any."""


class Answer(Message):
    recommendation_id: str
    """Send it with the clicks and orders that this list leads to."""
    placement: str
    version: str
    arm: Arm | None
    """Null for a user outside the A/B test, or when none runs."""
    items: list[Item]
    """Best first. Empty in an arm that is `none`."""


class Receipt(Message):
    """How many are stored, counting repeats. One whose visitor is `NULL` is not stored."""

    events: int
    searches: int


class Health(Message):
    status: Literal["ok", "degraded", "unavailable"]
    """`degraded` answers requests, but has problems."""
    version: str | None = None
    as_of: date | None = None
    age_seconds: int | None = None
    """The time since the as-of date began. Training has seen no newer event."""
    ab_test: int | None = None
    """The number of the running A/B test."""
    problems: list[str]
    """A sentence for each thing that is wrong. Empty only when all is well."""


class Problem(Message):
    detail: str
    """The field at fault, and the cause."""
