"""What every model is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.filling import Step
from okaeri.models.core.state import State
from okaeri.models.core.variant import ONLY

if TYPE_CHECKING:
    from okaeri.sql import Database

Parts = Mapping[str, Path]
"""The folders that a fit made, by name."""


class Model(ABC):
    """A model offers items. The Recommender applies every filter, and cuts the list to length."""

    name: ClassVar[str]
    variants: ClassVar[tuple[str, ...]] = (ONLY,)
    """The default first."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Models that are trained along with this one, and that it finds in `self.needed`."""
    baseline: ClassVar[bool] = False
    batch_size: ClassVar[int] = 2_000
    """How many requests to answer at once."""

    def __init__(self, parts: Parts, state: State, catalogue: ItemCatalogue, variant: str) -> None:
        self.parts, self.state, self.catalogue, self.variant = parts, state, catalogue, variant
        self.needed: dict[str, Any] = {}

    @staticmethod  # noqa: B027
    def learn(past: Database, folder: Path) -> None:
        """Optional. Fill a folder, which the model then finds as `self.parts[self.name]`."""

    @abstractmethod
    def steps(self) -> Sequence[Step]:
        """End with `sources.popular`, and lists are always full."""
