"""Runs the `learn` of models and retrievers, so that a new one needs no task of its own."""

import os
from collections.abc import Iterable
from inspect import getsourcefile
from pathlib import Path

from okaeri.models.core.model import Component
from okaeri.models.ranking.blend import Blend
from okaeri.models.registry import MODELS, RETRIEVERS
from okaeri.tasks.evaluation.results import Plan
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.digests import digest


def learners(plan: Plan) -> list[type[Component]]:
    """The plan's models and retrievers that have a `learn`. Only the blend uses retrievers."""
    models = [MODELS[name] for name in dict.fromkeys(one.model for one in plan.model_variants)]
    components = [*models, *(RETRIEVERS.values() if Blend in models else ())]
    return [component for component in components if component.learns()]


def learn_component(features: Features, component: type[Component]) -> Path:
    """Run its `learn` on all that happened before the cut."""

    def build(folder: Path) -> None:
        with features.open() as past:
            component.learn(past, folder)

    inputs = features.folder.name, source_digest([component])
    return cached(features.workspace, f"learned-{component.name}", inputs, build)


def source_digest(classes: Iterable[type]) -> str:
    """Changes with these classes' names and files, so that an edited plugin is run again."""
    return digest([(one.__qualname__, _source(one)) for one in classes])


def _source(added: type) -> str:
    try:
        return Path(getsourcefile(added) or "").read_text("utf-8")
    except OSError, TypeError:
        # A class typed into a notebook has no file, and is taken to be new in each process.
        return f"{id(added)} {os.getpid()}"
