"""The trained bookshop with hard titles, rules, a few nights of history and some traffic."""

from datetime import timedelta

import pandas as pd

from okaeri.serving.release_state import ReleaseEvent, editing_release_state
from okaeri.workspace import Workspace
from tests.report import records
from tests.report.records import JAPANESE, MARKUP
from tests.service.helpers import copy_of, write_settled

RULES = """
[email]
kind = "for-you"
pin = [{ item_id = "b1", position = 1 }, { item_id = "b2", position = 2 }]
"""
PICTURE = "https://pictures.example/b1.png"


def hard_shop(trained, folder, settings=""):
    """Item b1 has markup for a title, and b2 a long Japanese one. `email` pins both."""
    workspace = copy_of(trained, folder)
    file = folder / "logs" / "items.csv"
    items = pd.read_csv(file, dtype=str).set_index("item_id")
    items.loc[["b1", "b2"], "title"] = [MARKUP, JAPANESE]
    items.loc[["b1", "b2"], ["listed_from", "listed_until"]] = None
    items.loc[["b1", "b2"], "image"] = [PICTURE, "javascript:alert(1)"]
    write_settled(file, items.to_csv())
    write_settled(folder / "placements.toml", RULES)
    with (folder / "okaeri.toml").open("a", encoding="utf-8") as toml:
        toml.write(settings)

    records.run_report(workspace, records.outcome(version="v1"))
    records.run_report(workspace, records.refusal())
    now = workspace.now()
    with editing_release_state(workspace) as release_state:
        release_state.history += [
            ReleaseEvent(at=now - timedelta(1), kind="published", version="v1"),
            ReleaseEvent(at=now, kind="refused", as_of=records.AS_OF, reason=f"{MARKUP} is bad."),
        ]
    return Workspace.open(folder)


def buy_from_a_list(client, user_id, placement, price):
    """Ask for a list, and then click and buy its first item."""
    answer = client.post("/v1/recommend", json={"user_id": user_id, "placement": placement}).json()
    event = {
        "user_id": user_id,
        "item_id": answer["items"][0]["item_id"],
        "recommendation_id": answer["recommendation_id"],
    }
    events = [event | {"event": "click"}, event | {"event": "conversion", "price": price}]
    client.post("/v1/events", json={"events": events}).raise_for_status()
