"""Small sites for tests, trained without a Prefect server."""

from datetime import date

import pandas as pd

from okaeri.app.demo import simulate
from okaeri.flows.learn import fit_and_evaluate, refit
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.recommender import Recommender
from okaeri.models.storage.version import write_version
from okaeri.serving.release_state import editing_release_state
from okaeri.settings import Settings
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest, read_items
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.workspace import Workspace

AS_OF = date(2024, 3, 1)


def site(folder, events, settings=None, **tables):
    """A workspace over DataFrames of events, and of any searches, items and users."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = {}
    for name, rows in {"events": events, **tables}.items():
        pd.DataFrame(rows).to_parquet(folder / f"{name}.parquet")
        sources[name] = {"path": f"{name}.parquet"}
    return Workspace(folder, Settings.model_validate(sources | (settings or {})))


def train(workspace, as_of=None, models=None):
    """The published fit as a Recommender, and what the trial found."""
    logs = ingest(workspace)
    plan = plan_run(workspace, logs, as_of, models)
    trial = fit_and_evaluate(workspace, logs, plan)
    parts = refit(workspace, logs, plan, trial)
    return Recommender(
        parts, plan.model_variants, plan.default, CatalogueSource(read_items(workspace))
    ), trial.validation


def published_bookshop(folder):
    """The simulated bookshop, serving a version "v1" of every model."""
    simulate(folder / "logs", until=AS_OF, size=0.03)
    files = {"events": "events", "searches": "searches", "items": "items.csv", "users": "users.csv"}
    paths = {name: str(folder / "logs" / file) for name, file in files.items()}
    create_workspace(folder, timezone="Asia/Tokyo", **paths)
    with (folder / "okaeri.toml").open("a", encoding="utf-8") as settings:
        settings.write("\n[neural]\nmax_epochs = 2\n")
    workspace = Workspace.open(folder)
    recommender, _ = train(workspace)
    parts, model_variants, default = (
        recommender.artifacts,
        recommender.model_variants,
        recommender.default,
    )
    write_version(workspace.versions / "v1", parts, AS_OF, model_variants, default)
    with editing_release_state(workspace) as release_state:
        release_state.serving = "v1"
    return workspace
