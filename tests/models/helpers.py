from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import CatalogueSource, ItemCatalogue
from okaeri.models.storage.tables import DAY
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.build import make_features
from okaeri.tasks.ingest import ingest
from tests.sites import site

START = datetime(2024, 1, 1)


def at(day, minute=0.0):
    """A time, counted from the first day of the test logs."""
    return START + timedelta(days=day, minutes=minute)


def views(*rows, columns=("user_id", "item_id", "timestamp")):
    return pd.DataFrame(rows, columns=list(columns))


def cut_at(day: date, **changes):
    windows = {"observed_from": day - timedelta(365), "targets_from": day - timedelta(365)}
    searches = {"searches_from": day - timedelta(30), "searches_until": day, "encoder_until": day}
    facts = {
        "horizon_days": 7,
        "view_event": "view",
        "order_event": "view",
        "orders_from": day - timedelta(365),
        "fingerprint": "",
        "encoder_fingerprint": "",
    }
    return Cut(**{"day": day} | windows | searches | facts | changes)


def features_at(folder, day, events, settings=None, cut=None, **tables):
    workspace = site(folder, events, settings, **tables)
    return make_features(workspace, ingest(workspace), cut_at(day.date(), **cut or {}))


def batch_of(state, *requests):
    return Batch.of_requests(state, ItemCatalogue(state, CatalogueSource()), requests)


def profile_of(batch, request_index=0):
    """By item id, with `days` as of the request."""
    rows = batch.profile.where(batch.profile.request_index == request_index).rows
    frame = pd.DataFrame(rows, index=batch.item_ids(rows["item"].astype(int)).to_pylist())
    frame["days"] = batch.timestamp[request_index] // DAY - frame["last_at"] // DAY
    return frame.drop(columns="item").sort_index()


def linked_from(state, table, item_id):
    """An item's links in a table of co-views or transitions, as {item id: probability}."""
    ids = state.items["item_id"].to_pylist()
    rows = table.take(np.array([ids.index(item_id)]))[1]
    return {ids[row["item"]]: float(row["probability"]) for row in rows}


def listed(recommender, request, *model_variant):
    return [row["item_id"] for row in recommender.recommend([request], *model_variant).lists()[0]]


def planted_shop(seed=0, visitors=900, days=24):
    """Each visitor searches for one of six topics, and a minute later opens that topic's books."""
    random = np.random.default_rng(seed)
    topics = ["料理 漫画", "garden", "歴史", "physics", "旅行 本", "poems"]
    events, searches = [], []
    for visitor in range(visitors):
        topic, day = random.integers(len(topics)), random.integers(days)
        for visit in range(day, days, 3)[: random.integers(1, 3)]:
            minute = random.uniform(10, 1400)
            searches.append((f"u{visitor}", at(int(visit), minute - 1), topics[topic]))
            for step, book in enumerate(random.permutation(4)[: random.integers(1, 4)]):
                events.append((f"u{visitor}", f"b{topic}{book}", at(int(visit), minute + step)))
    return views(*events), views(*searches, columns=("user_id", "timestamp", "query"))
