"""A test with known arms, and a workspace over a few planted events."""

from datetime import date, datetime

import pandas as pd

from okaeri.app.demo.site import Rewound
from okaeri.serving.ab_test import ABTest, editing_tests
from okaeri.tasks.ingest.setup import create_workspace

TEST = ABTest(
    number=1,
    control=("neural", "without-search"),
    treatment=("neural", "with-search"),
    share=1,
    salt="salt",
    primary="buyers",
    started_at=datetime(2021, 3, 1),
    days=4,
)
USERS = [f"u{number}" for number in range(2000)]
CONTROL = [user for user in USERS if TEST.arm(user) == "control"]
TREATMENT = [user for user in USERS if TEST.arm(user) == "treatment"]


def at(text):
    return datetime.fromisoformat(f"2021-03-{text}")


def event(user_id, when, kind, item_id="i", **more):
    timestamp = at(when) if isinstance(when, str) else when
    return {"user_id": user_id, "item_id": item_id, "timestamp": timestamp, "event": kind} | more


def export(folder, events):
    rows = [event("past", datetime(2021, 2, 1), "view"), *events]
    pd.DataFrame(rows).to_parquet(folder / "events.parquet")


def workspace_over(folder, events, today=10, test=None):
    export(folder, events)
    workspace = create_workspace(folder, events=str(folder / "events.parquet"), timezone="UTC")
    if test:
        with editing_tests(workspace) as tests:
            tests.append(test)
    return Rewound.to(workspace, date(2021, 3, today))
