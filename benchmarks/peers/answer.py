"""Answers a case's requests with one peer. Runs in the peers' own environment.

python benchmarks/peers/answer.py PEER CASE_FOLDER HORIZON_DAYS SEED OUT.parquet

Settings are ordinary ones, the same for every case. Prints the seconds that fitting took.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

Requests = list[dict[str, Any]]
# From each request's history (request, item_id, timestamp), to request, item_id and score.
Recommend = Callable[[pd.DataFrame], pd.DataFrame]
DEPTH = 21
CART_TIME = pd.Timestamp(0)
BUSIEST = 8_000
"""EASE and TIFU-KNN hold dense matrices, so they get only this many items."""


def rfscorer(events: pd.DataFrame, cut: pd.Timestamp, horizon: int, kind: str) -> Recommend:
    from rfscorer import RecencyFrequencyScorer

    names = {"user_id": "user", "request": "user", "item_id": "item", "timestamp": "datetime"}
    log = events[["user_id", "item_id", "timestamp"]].rename(columns=names)
    observed = log.datetime < cut - pd.Timedelta(days=horizon)
    scorer = RecencyFrequencyScorer()
    scorer.fit(log[observed], log[~observed])
    scorer.optimize(kind=kind)

    def recommend(history: pd.DataFrame) -> pd.DataFrame:
        last_day = str((cut - pd.Timedelta(days=1)).date())
        rows = scorer.transform(history.rename(columns=names), last_day, kind=kind)
        return pd.DataFrame({"request": rows.user, "item_id": rows["item"], "score": -rows.order})

    return recommend


def counts(rows: np.ndarray, columns: np.ndarray, width: int) -> csr_matrix:
    return csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (rows.max() + 1, width))


def implicit(events: pd.DataFrame, seed: int, kind: str, unseen: bool) -> Recommend:
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import BM25Recommender

    item, item_ids = pd.factorize(events.item_id)
    als = AlternatingLeastSquares(factors=64, alpha=20, random_state=seed)
    model = als if kind == "als" else BM25Recommender(K=50)
    model.fit(counts(pd.factorize(events.user_id)[0], item, len(item_ids)), show_progress=False)

    def recommend(history: pd.DataFrame) -> pd.DataFrame:
        history = history[history.item_id.isin(item_ids)]
        row, requests = pd.factorize(history.request)
        seen = counts(row, item_ids.get_indexer(history.item_id), len(item_ids))
        items, scores = model.recommend(
            np.arange(len(requests)),
            seen if kind == "als" else seen.astype(float),
            N=DEPTH,
            filter_already_liked_items=unseen,
            recalculate_user=kind == "als",
        )
        lists = {"request": requests.repeat(DEPTH), "item_id": item_ids[items.ravel()]}
        return pd.DataFrame(lists | {"score": scores.ravel()})[items.ravel() >= 0]

    return recommend


def sasrec(events: pd.DataFrame, seed: int) -> Recommend:
    import pytorch_lightning as lightning
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    def dataset(rows: pd.DataFrame, user: str) -> Dataset:
        columns = {"user_id": rows[user], "item_id": rows.item_id, "datetime": rows.timestamp}
        return Dataset.construct(pd.DataFrame(columns | {"weight": 1.0}))

    def trainer() -> lightning.Trainer:
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
        return lightning.Trainer(max_epochs=30, enable_checkpointing=False, **quiet)

    lightning.seed_everything(seed)
    model = SASRecModel(n_factors=64, loss="softmax", session_max_len=20, get_trainer_func=trainer)
    model.fit(dataset(events, "user_id"))

    def recommend(history: pd.DataFrame) -> pd.DataFrame:
        known = dataset(history, "request")
        users = history.request.unique()
        rows = model.recommend(users, known, DEPTH, False, on_unsupported_targets="ignore")
        return rows.rename(columns={"user_id": "request"})

    return recommend


def busiest(events: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
    item_ids = events.drop_duplicates(["user_id", "item_id"]).item_id.value_counts().index[:BUSIEST]
    return events[events.item_id.isin(item_ids)], item_ids


def by_request(
    history: pd.DataFrame, item_ids: pd.Index, score: Callable[[pd.DataFrame], np.ndarray]
) -> pd.DataFrame:
    """Each request's best items. There are enough of them to leave out all that it has seen."""
    lists = []
    for request, rows in history[history.item_id.isin(item_ids)].groupby("request"):
        scores = score(rows.assign(item=item_ids.get_indexer(rows.item_id)))
        best = np.argsort(-scores)[: DEPTH + rows.item_id.nunique()]
        lists.append(
            pd.DataFrame({"request": request, "item_id": item_ids[best], "score": scores[best]})
        )
    return pd.concat(lists)


def ease(events: pd.DataFrame) -> Recommend:
    from rectools.dataset import Dataset
    from rectools.models import EASEModel

    events, _ = busiest(events)
    pairs = events.drop_duplicates(["user_id", "item_id"]).rename(columns={"timestamp": "datetime"})
    dataset = Dataset.construct(pairs[["user_id", "item_id", "datetime"]].assign(weight=1.0))
    weights = EASEModel(regularization=200).fit(dataset).weight
    item_ids = pd.Index(dataset.item_id_map.external_ids)
    # By rows, as in the paper. RecTools' own `recommend` sums columns, and finds fewer hits.
    return lambda history: by_request(
        history, item_ids, lambda rows: weights[rows["item"].unique()].sum(0)
    )


def tifu_knn(events: pd.DataFrame) -> Recommend:
    from cornac.data import BasketDataset
    from cornac.models import TIFUKNN

    events = busiest(events)[0].sort_values("timestamp")
    basket = events.user_id + "/" + events.timestamp.astype(str)
    dataset = BasketDataset.from_ubi(list(zip(events.user_id, basket, events.item_id, strict=True)))
    model = TIFUKNN(n_neighbors=300, within_decay_rate=0.9, alpha=0.7).fit(dataset)

    def score(rows: pd.DataFrame) -> np.ndarray:
        return model.score(0, list(rows.groupby("timestamp")["item"].agg(list)))

    return lambda history: by_request(history, pd.Index(dataset.item_ids), score)


def histories(events: pd.DataFrame, requests: Requests) -> pd.DataFrame:
    asked = pd.DataFrame({"user_id": [request.get("user_id") for request in requests]})
    stored = asked.reset_index(names="request").merge(events)[["request", "item_id", "timestamp"]]
    own = [
        (at, event["item_id"], pd.Timestamp(event["timestamp"]))
        for at, request in enumerate(requests)
        for event in request.get("events", [])
    ]
    # A cart is answered as a guest who has seen its items.
    carts = [(at, item, CART_TIME) for at, r in enumerate(requests) for item in r.get("cart", [])]
    if carts:
        return pd.DataFrame(carts, columns=stored.columns)
    return pd.concat([stored, pd.DataFrame(own, columns=stored.columns)]) if own else stored


def hides_seen(request: dict[str, Any]) -> bool:
    return request.get("placement", "for-you") != "for-you"


def filled(
    scored: pd.DataFrame, requests: Requests, history: pd.DataFrame, popular: list[str]
) -> pd.DataFrame:
    """Each list, less what its request rules out, filled up with last week's popular items."""
    best = scored.sort_values("score", ascending=False, kind="stable").groupby("request").item_id
    lists = best.agg(list).to_dict()
    seen = history.groupby("request").item_id.agg(set).to_dict()
    rows = []
    for at, request in enumerate(requests):
        items = dict.fromkeys([*lists.get(at, []), *popular])
        banned = seen.get(at, ()) if hides_seen(request) else request.get("exclude", [])
        allowed = [item for item in items if item not in banned]
        rows += [(request["request_id"], n + 1, i) for n, i in enumerate(allowed[: request["k"]])]
    return pd.DataFrame(rows, columns=["request_id", "rank", "item_id"])


def main(peer: str, case: str, horizon: str, seed: str, out: str) -> None:
    events = pd.read_parquet(Path(case, "events.parquet"))
    with Path(case, "requests.jsonl").open(encoding="utf-8") as lines:
        requests = [json.loads(line) for line in lines]
    if "cart" in requests[0]:
        events = events.assign(user_id=events.session_id)
    history, unseen = histories(events, requests), hides_seen(requests[0])
    if "event" in events and (events.event == "view").any():
        events = events[events.event == "view"]
    cut = events.timestamp.max().normalize() + pd.Timedelta(days=1)
    fit = {
        "rfscorer": lambda: rfscorer(events, cut, int(horizon), "mono"),
        "rfscorer mcc": lambda: rfscorer(events, cut, int(horizon), "mcc"),
        "ALS": lambda: implicit(events, int(seed), "als", unseen),
        "BM25": lambda: implicit(events, int(seed), "bm25", unseen),
        "EASE": lambda: ease(events),
        "TIFU-KNN": lambda: tifu_knn(events),
        "SASRec": lambda: sasrec(events, int(seed)),
    }[peer]
    started = time.perf_counter()
    recommend = fit()
    seconds = time.perf_counter() - started
    popular = events[events.timestamp >= cut - pd.Timedelta(days=7)].item_id.value_counts()
    scored = recommend(history)
    filled(scored, requests, history, list(popular.index[:500])).to_parquet(out)
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
