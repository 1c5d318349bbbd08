"""Counts revisits, and smooths the counts into the table."""

import warnings
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyRelation

from okaeri.models.revisit import axes
from okaeri.models.revisit.table import RevisitTable, cell
from okaeri.settings.models import Revisit
from okaeri.sql import Database
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import parallel_map
from okaeri.workspace import Workspace

_VIEWS_COUNTED = 2_000_000
"""A smaller log is cut at several dates."""
_VIEWS_SAMPLED = 1_000_000
"""Enough for a table of 240 cells. Of a log with several times as many, some users are counted."""
_MOST_CUTS = 8


def count_revisits(features: Features) -> Path:
    """Choose the two axes, and count samples and revisits in each cell."""
    settings = features.workspace.settings.revisit

    def build(folder: Path) -> None:
        with features.open() as db:
            label = partial(_label_users, features, views=len(db.connection.table("views")))
            labels = pa.concat_tables(parallel_map(features.workspace, label, features.view_files))
            db.connection.register("labels", labels)
            _count(db, labels, settings).write(folder)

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


def _label_users(features: Features, partition: Path, views: int) -> pa.Table:
    """One partition's labels, from result windows that lie back to back, ending at the cut."""
    horizon, views = timedelta(features.cut.horizon_days), max(1, views)
    cuts = max(1, min(_MOST_CUTS, _VIEWS_COUNTED // views))
    ends = [features.cut.day - earlier * horizon for earlier in range(cuts)]
    with features.open_for_partition() as db:
        db.read(partition).filter(f"user % {max(1, views // _VIEWS_SAMPLED)} = 0").create("views")
        for table in ("items", "action_events"):
            db.read(features.folder / f"{table}.parquet").create_view(table)
        return pa.concat_tables(
            label_window(db, end - horizon, end).to_arrow_table() for end in ends
        )


def label_window(db: Database, day: date, until: date) -> DuckDBPyRelation:
    """The profiles before `day`, and whether each item was revisited from then to `until`."""
    db.create("features/profile", day=day)
    return db.run("revisit/labels", day=day, until=until)


def _count(db: Database, labels: pa.Table, settings: Revisit) -> RevisitTable:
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
        correlations=_correlations(labels, list(histograms)),
        pinned=tuple(axis for axis in ("frequency", "recency") if getattr(settings, axis)),
    )


def _correlations(labels: pa.Table, names: list[str]) -> dict[str, dict[str, float]]:
    """The features' Pearson correlations. One that never varies has 0."""
    with warnings.catch_warnings(action="ignore"):
        grid = np.nan_to_num(np.corrcoef([labels[name].to_numpy() for name in names])).round(4)
    return {name: dict(zip(names, row, strict=True)) for name, row in zip(names, grid, strict=True)}
