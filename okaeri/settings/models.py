"""How the models learn."""

from typing import Literal

from pydantic import Field

from okaeri.settings.section import Section

Frequency = Literal["views", "sessions"]
Recency = Literal["view_order", "session_order", "days"]


class Revisit(Section):
    """`[revisit]`"""

    frequency: Frequency | None = None
    """The table's interest axis: `views` or `sessions`. Chosen from the log when unset."""
    recency: Recency | None = None
    """The table's forgetting axis: `view_order`, `session_order` or `days`. Chosen when unset."""
    frequency_cells: int | None = Field(None, ge=2, le=50)
    """Cells along the interest axis. Follows the log, up to 20, when unset."""
    recency_cells: int | None = Field(None, ge=2, le=50)
    """Cells along the forgetting axis. Follows the log, up to 12, when unset."""


class Neural(Section):
    """`[neural]`"""

    recipe: Literal["default", "paper"] = "default"
    """`paper` turns off everything that Okaeri adds to the published method."""
    event_days: int = Field(7, ge=1, le=365)
    """Days of views that the network learns to predict. Doubled on a thin log."""
    search_days: int = Field(30, ge=1, le=365)
    """Days of searches that make a user's search vector."""
    max_epochs: int = Field(20, ge=1)
    """Training stops here if early stopping has not ended it."""
    devices: int = Field(1, ge=1)
    """GPUs to train on, or processes where there is no GPU."""
