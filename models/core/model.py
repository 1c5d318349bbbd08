"""The base classes of everything that learns from a log."""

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

Artifacts = Mapping[str, Path]
"""The folders that a fit made, by name."""


class Component:
    """What models and retrievers share: they may learn, and are opened with a version's files."""

    name: ClassVar[str]
    needs: ClassVar[tuple[str, ...]] = ()
    """The models that it uses. It finds them in `self.needed`."""

    def __init__(
        self, artifacts: Artifacts, state: State, catalogue: ItemCatalogue, variant: str
    ) -> None:
        self.artifacts, self.state, self.catalogue = artifacts, state, catalogue
        self.variant = variant
        self.needed: dict[str, Any] = {}

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        """Write what is learned from the past into `folder`, which becomes `self.folder`."""

    @classmethod
    def learns(cls) -> bool:
        """Whether the class has a `learn` of its own."""
        return cls.learn is not Component.learn

    @property
    def folder(self) -> Path:
        return self.artifacts[self.name]


class Model(Component, ABC):
    """Scores items for requests. The Recommender applies the filters and cuts the lists."""

    description: ClassVar[str] = ""
    """One plain sentence for reports."""
    variants: ClassVar[tuple[str, ...]] = (ONLY,)
    """The default first."""
    baseline: ClassVar[bool] = False
    batch_size: ClassVar[int] = 2_000
    """How many requests to answer at once."""

    @abstractmethod
    def steps(self) -> Sequence[Step]:
        """The steps that fill a list, in order. Popular items fill any slots that remain."""
