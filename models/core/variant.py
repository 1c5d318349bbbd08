"""The names of the models and their variants."""

from typing import NamedTuple

WITH_SEARCH = "with-search"
WITHOUT_SEARCH = "without-search"
ONLY = "default"
"""The variant of a model that has just one."""


class ModelVariant(NamedTuple):
    model: str
    variant: str

    def __str__(self) -> str:
        return self.model if self.variant == ONLY else f"{self.model}:{self.variant}"

    @property
    def artifact(self) -> str:
        """The name of the folder that holds what this variant alone has learned."""
        return f"{self.model}-{self.variant}"
