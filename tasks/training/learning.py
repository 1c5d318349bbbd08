"""Runs what a model learns by itself, so that a new one needs no step of its own."""

from pathlib import Path

from okaeri.models.core.model import Model
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached


def learn_model(features: Features, model: type[Model]) -> Path:
    """The model's own `learn`, on all that happened before the cut."""

    def build(folder: Path) -> None:
        with features.open() as past:
            model.learn(past, folder)

    return cached(features.workspace, f"model-{model.name}", features.folder.name, build)
