"""Counts revisits, and smooths the counts into the table."""

from datetime import date, timedelta
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import numpy as np
from duckdb import DuckDBPyRelation

from okaeri.models.revisit import axes
from okaeri.models.revisit.table import RevisitTable, cell
from okaeri.settings.models import Revisit
from okaeri.sql import Database
from okaeri.tasks.cache import cached
from okaeri.tasks.features import Features
from okaeri.tasks.past import parquet
from okaeri.workspace import Workspace

_VIEWS_COUNTED = 2_000_000
"""Enough for a table of 240 cells. A smaller log is cut at several dates; a larger one sampled."""
_MOST_CUTS = 8


def count_revisits(features: Features) -> Path:
    """Choose the two axes, and count samples and revisits in each cell."""
    settings = features.workspace.settings.revisit

    def build(folder: Path) -> None:
        with features.open() as (db, parameters):
            _label(db, features, parameters)
            _count(db, settings).write(folder)

    return cached(features.workspace, "counts", (features.folder.name, settings), build)


def smooth_counts(workspace: Workspace, counts: Path) -> Path:
    """Solve for the monotone table and the convex one."""

    def build(folder: Path) -> None:
        from okaeri.models.revisit.smoothing import raw_rates, smooth

        table = RevisitTable.read(counts)
        grids = np.array(table.samples), np.array(table.revisits)
        probabilities = {
            "smoothed": smooth(*grids).tolist(),
            "raw": raw_rates(*grids).tolist(),
            "convex": smooth(*grids, convex=True).tolist(),
        }
        table.model_copy(update={"probabilities": probabilities}).write(folder)

    return cached(workspace, "revisit", counts.name, build)


def _label(db: Database, features: Features, parameters: dict[str, Any]) -> None:
    """Make `labels` from result windows that lie back to back, ending at the cut."""
    views = parquet(db, features.folder / "views.parquet")
    size = max(1, len(views))
    views.filter(f"user % {ceil(size / _VIEWS_COUNTED)} = 0").create_view("views")
    db.create("revisit/conversions")
    horizon = timedelta(features.cut.horizon_days)
    for earlier in range(max(1, min(_MOST_CUTS, _VIEWS_COUNTED // size))):
        until = features.cut.day - earlier * horizon
        labels = label_window(db, parameters, until - horizon, until)
        (labels.insert_into if earlier else labels.create)("labels")


def label_window(
    db: Database, parameters: dict[str, Any], day: date, until: date
) -> DuckDBPyRelation:
    """The profiles before `day`, and whether each item was revisited from then to `until`."""
    window = parameters | {"day": day, "until": until}
    db.create("features/profile", **window)
    return db.run("revisit/labels", **window)


def _count(db: Database, settings: Revisit) -> RevisitTable:
    rows = db.run("revisit/histograms").fetchnumpy()
    histograms = {
        name: axes.Histogram(
            *(rows[field][rows["feature"] == name] for field in axes.Histogram._fields)
        )
        for name in (*axes.INTEREST, *axes.FORGETTING)
    }
    gain_ratios = {name: axes.gain_ratio(histogram) for name, histogram in histograms.items()}
    best_frequency, best_recency = axes.choose_axes(gain_ratios)
    frequency, recency = settings.frequency or best_frequency, settings.recency or best_recency
    down = axes.edges(histograms[frequency], axes.MOST_FREQUENCY_CELLS, settings.frequency_cells)
    across = axes.edges(histograms[recency], axes.MOST_RECENCY_CELLS, settings.recency_cells)

    rows = db.run("revisit/cells", frequency=frequency, recency=recency).fetchnumpy()
    samples, revisits = np.zeros((2, len(down), len(across)), np.int64)
    cells = cell(down, rows["frequency"]), cell(across, rows["recency"])
    np.add.at(samples, cells, rows["samples"])
    np.add.at(revisits, cells, rows["revisits"])
    return RevisitTable(
        frequency=frequency,
        recency=recency,
        frequency_edges=down,
        recency_edges=across,
        samples=samples.tolist(),
        revisits=revisits.tolist(),
        gain_ratios=gain_ratios,
        correlations={
            feature: dict(zip(histograms, map(_rounded, values), strict=True))
            for feature, *values in db.run("revisit/correlations").fetchall()
        },
        pinned=tuple(axis for axis in ("frequency", "recency") if getattr(settings, axis)),
    )


def _rounded(correlation: float | None) -> float:
    """A feature that never varies correlates with nothing."""
    return round(correlation, 4) if correlation and isfinite(correlation) else 0.0
