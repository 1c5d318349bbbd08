"""Trains the next-item network."""

import logging
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from okaeri.errors import InputError
from okaeri.models.core.model import Artifacts
from okaeri.models.core.state import State
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.neural.examples import MOST_EXAMPLES, Examples, NextItemDataset
from okaeri.models.neural.searches import SearchLog
from okaeri.models.neural.trend import MEMORY_DAYS, Trend
from okaeri.models.neural.weights import CurveLabel, Training, Weights, read_weights, write_weights
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached

log = logging.getLogger(__name__)


def make_examples(features: Features) -> Path:
    """Write the views to predict with their histories, and each item's visitors by day."""

    def build(folder: Path) -> None:
        with features.open() as db:
            rows = db.run("neural/next_item_examples", most_examples=MOST_EXAMPLES).fetchnumpy()
            views = db.connection.table("views").select("item, timestamp").fetchnumpy()
            visits = db.run("neural/daily_visitors", trend_days=MEMORY_DAYS).fetchnumpy()
        if not len(rows["item"]):
            since, until = features.cut.targets_from, features.cut.day
            raise InputError(f"Nothing was viewed from {since} to {until} to learn from.")
        rows["timestamp"] = rows["timestamp"].view(np.int64)
        examples = Examples.of(rows, views["item"], views["timestamp"].view(np.int64))
        np.savez(folder / "examples.npz", allow_pickle=False, **examples._asdict())
        np.savez(folder / "visits.npz", allow_pickle=False, **visits)

    return cached(features.workspace, "examples", features.folder.name, build)


def read_examples(folder: Path) -> Examples:
    return Examples(**np.load(folder / "examples.npz"))


def fit_network(
    features: Features,
    examples: Path,
    searches: Path | None,
    encoder: Path | None,
    base: Artifacts | None = None,
    curve_prefix: str = "",
) -> Path:
    """Train the network, with search if it is given the searches and their encoder.

    `base` is an earlier fit. Its network is only tuned, unless the items have changed too much.
    """
    settings = features.workspace.settings
    variant = ModelVariant("neural", WITH_SEARCH if searches else WITHOUT_SEARCH)

    def build(folder: Path) -> None:
        from okaeri.models.neural.network_training import is_outdated, train_network, tune_network

        label = CurveLabel(variant, curve_prefix)
        state = features.state()
        dataset = NextItemDataset(
            read_examples(examples),
            state,
            SearchLog(searches, encoder) if searches and encoder else None,
            Trend(dict(np.load(examples / "visits.npz")), len(state.items), state.cut),
            as_published=settings.neural.recipe == "paper",
            seed=settings.seed,
        )
        start = base and _renumbered(base[variant.artifact], State(base["state"]), state)
        if base and start and not is_outdated(start, dataset):
            log.info("Tuning Monday's network %s search", "with" if searches else "without")
            weights, curves = tune_network(dataset, start, settings.neural, settings.seed, label)
            mondays = Training.read(base[variant.artifact]).curves
            curves |= {f"base_{name}": losses for name, losses in mondays.items()}
        else:
            log.info("Training the network %s search", "with" if searches else "without")
            weights, curves = train_network(dataset, settings.neural, settings.seed, label)
        write_weights(folder, weights)
        Training(curves=curves).write(folder)

    earlier = (
        examples.name,
        searches and searches.name,
        base[variant.artifact].name if base else None,
    )
    return cached(features.workspace, "network", (earlier, settings.neural, settings.seed), build)


def _renumbered(network: Path, its_state: State, later: State) -> Weights:
    """A network's weights with a row for each item of a later state. A newer item has zeros."""
    weights = read_weights(network)
    row = pc.index_in(later.items["item_id"], its_state.items["item_id"]).fill_null(-1).to_numpy()
    for name in ("item_vector", "item_bias"):
        weights[name] = weights[name][row]
        weights[name][row < 0] = 0
    return weights
