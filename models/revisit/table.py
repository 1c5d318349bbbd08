"""The chance of a revisit, by how much interest an item drew and how far it has faded."""

from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from okaeri.models.core.ragged import Floats, Ints, Rows
from okaeri.models.storage.tables import DAY

VARIANTS = ("smoothed", "raw", "convex")


class RevisitTable(BaseModel, frozen=True):
    """The counts and the probabilities, as grids indexed [frequency cell][recency cell]."""

    frequency: str
    recency: str
    frequency_edges: tuple[int, ...]
    """The smallest value of each cell; the last cell takes all beyond it."""
    recency_edges: tuple[int, ...]
    samples: list[list[int]]
    revisits: list[list[int]]
    probabilities: dict[str, list[list[float]]] = {}
    """By variant. Empty until the counts have been smoothed."""
    gain_ratios: dict[str, float]
    """Of each of the six profile features."""
    correlations: dict[str, dict[str, float]]
    pinned: tuple[str, ...]
    """The axes that the settings fixed: frequency, recency, both or neither."""

    @classmethod
    def read(cls, folder: Path) -> RevisitTable:
        return cls.model_validate_json((folder / "table.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "table.json").write_text(self.model_dump_json(), encoding="utf-8")

    @cached_property
    def _grids(self) -> dict[str, Floats]:
        return {variant: np.array(grid) for variant, grid in self.probabilities.items()}

    def probability(self, variant: str, profile: Rows, timestamp: Ints) -> Floats:
        if self.recency == "days":
            recency = timestamp // DAY - profile["last_at"] // DAY
        else:
            recency = profile[self.recency]
        return self._grids[variant][
            cell(self.frequency_edges, profile[self.frequency]), cell(self.recency_edges, recency)
        ]


def cell(edges: tuple[int, ...], values: Ints) -> Ints:
    """The cell that each value falls into."""
    return _cell_of_each_value(edges).take(values, mode="clip")


@lru_cache(maxsize=16)
def _cell_of_each_value(edges: tuple[int, ...]) -> Ints:
    return np.searchsorted(edges[1:], np.arange(edges[-1] + 1), side="right")
