"""The simulated shop's calls to Okaeri: the lists that it asks for, and what it posts."""

from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from okaeri.app.demo.shop import Bookshop
from okaeri.app.demo.site import LOGS, Rewound
from okaeri.events import CART, VIEW
from okaeri.files import atomic
from okaeri.models.core.request import MAX_LIST, Request
from okaeri.serving.event_store import EventStore
from okaeri.serving.export import Export
from okaeri.serving.posting import Posting
from okaeri.serving.service import RecommendationService
from okaeri.serving.visitor_store import in_batches
from okaeri.workspace import Workspace

SLOTS = 5
PLACEMENTS = """\
# The lists of the simulated shop. Changes take effect without a restart.

[home]
kind = "for-you"
exclude_bought_days = 30

[product-page]
kind = "similar"

# The treatment of the demo's A/B test.
[product-page-varied]
kind = "similar"
max_per = { author = 2 }

[cart]
kind = "bought-together"
"""
NEW_BOOK = {"item_id": "b0", "title": "Ramen at Midnight", "author": "Author 000"}
NEW_BOOK |= {"genre": "Cooking", "price": "1500"}


def play_day(workspace: Workspace, shop: Bookshop) -> None:
    """Greet each of a day's visitors with their arm's list, and export what they then do."""
    export = _recording(workspace, shop.today)

    def widget(user_ids: list[str], timestamps: list[datetime]) -> list[list[str]]:
        lists: dict[str, list[str]] = {user_id: [] for user_id in user_ids}
        requests = (
            Request(user_id=user_id, timestamp=timestamp, k=SLOTS)
            for user_id, timestamp in zip(user_ids, timestamps, strict=True)
        )
        for table in export.of_requests(requests):
            for row in table.to_pylist():
                lists[row["user_id"]].append(row["item_id"])
        return list(lists.values())

    shop.export(workspace.root / LOGS, widget=widget)
    export.record()


def serve_past_visits(workspace: Workspace, first_day: date) -> int:
    """Record the lists that the logged visits from this day on would have seen, and count them.

    A visit sees the home page, its first product page and its first cart. The log stays as it
    is, so these visitors do not react to the lists.
    """
    events = _exported(workspace)
    count = 0
    for day in pd.date_range(first_day, events["timestamp"].max()):
        of_day = events[events["timestamp"].dt.normalize() == day]
        firsts = of_day.drop_duplicates(["anonymous_id", "event"]).replace({np.nan: None})
        requests = [request for row in firsts.to_dict("records") for request in _requests(row)]
        export = _recording(workspace, day.date())
        list(export.of_requests(requests))
        export.record()
        count += len(requests)
    return count


def _requests(event: dict[Any, Any]) -> Iterator[Request]:
    """The lists around a visit's first event of its kind."""
    at, item_id = event["timestamp"].to_pydatetime(), event["item_id"]
    ask = partial(Request, user_id=event["user_id"], anonymous_id=event["anonymous_id"], k=SLOTS)
    if event["event"] == VIEW.name:
        yield ask(placement="home", timestamp=at - timedelta(seconds=5))
        yield ask(placement="product-page", timestamp=at, item_id=item_id)
    elif event["event"] == CART.name:
        yield ask(placement="cart", timestamp=at, cart=[item_id])


def list_new_book(workspace: Workspace) -> None:
    """Add a book to the items file. No version and no log has seen it."""
    file = workspace.root / LOGS / "items.csv"
    book = NEW_BOOK | {"listed_from": str(workspace.now().date() - timedelta(days=1))}
    with atomic(file) as draft:
        pd.concat([pd.read_csv(file, dtype=str), pd.DataFrame([book])]).to_csv(draft, index=False)


def post_last_hour(workspace: Workspace, shop: Bookshop) -> tuple[int, int]:
    """Post an hour of views, in which every fourth visitor opens the new book.

    Return the number of views, and the number of those visitors.
    """
    events, _ = shop.play()
    views = events[(events["event"] == VIEW.name) & (events["timestamp"].dt.hour == 19)]
    ago = pd.to_timedelta(3600 - views["timestamp"].astype("int64") % 3600, "s")
    views = views.assign(timestamp=workspace.now() - ago)
    readers = views.drop_duplicates("anonymous_id", keep="last")[::4].index
    views.loc[readers, "item_id"] = NEW_BOOK["item_id"]
    rows = views[["user_id", "anonymous_id", "item_id", "timestamp"]].replace({np.nan: None})
    with closing(EventStore(workspace)) as store:
        for some in in_batches(rows.to_dict("records"), MAX_LIST):
            store.add(store.rows(Posting.model_validate({"events": some})))
    return len(views), len(readers)


def _recording(workspace: Workspace, day: date) -> Export:
    service = RecommendationService(Rewound.to(workspace, day, time.max))
    return Export(service, None, None, record=True)


def _exported(workspace: Workspace) -> pd.DataFrame:
    files = sorted((workspace.root / LOGS / "events").iterdir())
    return pd.concat(pd.read_csv(file, parse_dates=["timestamp"]) for file in files)
