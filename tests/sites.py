"""Small sites for tests, trained without a Prefect server."""

from datetime import date

import pandas as pd

from okaeri.flows.learn import refit, try_out
from okaeri.models.catalogue import Catalogue
from okaeri.models.recommender import Recommender
from okaeri.models.version import write_version
from okaeri.settings import Settings
from okaeri.tasks.demo import simulate
from okaeri.tasks.ingest import ingest, read_items
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.tasks.ledger import editing_ledger
from okaeri.tasks.plan import plan_run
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
    trial = try_out(workspace, logs, plan)
    parts = refit(workspace, logs, plan, trial)
    return Recommender(
        parts, plan.choices, plan.default, Catalogue(read_items(workspace))
    ), trial.findings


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
    parts, choices, default = recommender.parts, recommender.choices, recommender.default
    write_version(workspace.versions / "v1", parts, AS_OF, choices, default)
    with editing_ledger(workspace) as ledger:
        ledger.serving = "v1"
    return workspace
