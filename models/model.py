"""What every model is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from okaeri.models.catalogue import Shelf
from okaeri.models.choice import ONLY
from okaeri.models.filling import Step
from okaeri.models.state import State

Parts = Mapping[str, Path]
"""The folders that a fit made, by name."""


class Model(ABC):
    """A model offers items. The Recommender applies every filter, and cuts the list to length."""

    name: ClassVar[str]
    variants: ClassVar[tuple[str, ...]] = (ONLY,)
    """The default first."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Models that must be trained along with this one."""
    baseline: ClassVar[bool] = False
    batch_size: ClassVar[int] = 2_000
    """How many requests to answer at once."""

    def __init__(self, parts: Parts, state: State, shelf: Shelf, variant: str) -> None:
        self.parts, self.state, self.shelf, self.variant = parts, state, shelf, variant

    @abstractmethod
    def steps(self) -> Sequence[Step]:
        """End with `sources.popular`, and lists are always full."""
