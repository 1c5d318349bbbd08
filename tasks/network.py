"""Trains the next-item network."""

import logging
from pathlib import Path

import numpy as np

from okaeri.errors import InputError
from okaeri.models.neural.examples import MOST_EXAMPLES, Examples, Lessons
from okaeri.models.neural.searches import SearchLog
from okaeri.models.neural.trend import MEMORY_DAYS, Trend
from okaeri.models.neural.weights import Training, write_weights
from okaeri.tasks.cache import cached
from okaeri.tasks.features import Features

log = logging.getLogger(__name__)


def fit_network(features: Features, searches: Path | None, encoder: Path | None) -> Path:
    """Learn the next item."""
    settings = features.workspace.settings

    def build(folder: Path) -> None:
        from okaeri.models.neural.network_training import train_network

        log.info("Training the network %s search", "with" if searches else "without")
        lessons = Lessons(
            next_item_examples(features),
            features.state(),
            SearchLog(searches, encoder) if searches and encoder else None,
            _trend(features),
            as_published=settings.neural.recipe == "paper",
            seed=settings.seed,
        )
        weights, curves = train_network(lessons, settings.neural, settings.seed)
        write_weights(folder, weights)
        Training(curves=curves).write(folder)

    inputs = (features.folder.name, searches and searches.name, settings.neural, settings.seed)
    return cached(features.workspace, "network", inputs, build)


def _trend(features: Features) -> Trend:
    with features.open() as db:
        visits = db.run(
            "neural/daily_visitors", trend_days=MEMORY_DAYS, **features.parameters
        ).fetchnumpy()
    state = features.state()
    return Trend(visits, len(state.items), state.cut)


def next_item_examples(features: Features) -> Examples:
    with features.open() as db:
        rows = db.run(
            "neural/next_item_examples", most_examples=MOST_EXAMPLES, **features.parameters
        )
        examples, views = (
            rows.fetchnumpy(),
            db.connection.table("views").select("item, moment").fetchnumpy(),
        )
    if not len(examples["item"]):
        cut = features.cut
        raise InputError(f"Nothing was viewed from {cut.targets_from} to {cut.day} to learn from.")
    examples["moment"] = examples["moment"].view(np.int64)
    return Examples.of(examples, views["item"], views["moment"].view(np.int64))
