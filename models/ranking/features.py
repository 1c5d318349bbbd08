"""What is known for and against each candidate: the ranker's features."""

from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats, Ints, among, find, heads, pair, unpair
from okaeri.models.core.reasons import Reason
from okaeri.models.neural.model import Neural
from okaeri.models.ranking.candidates import RetrieverScores
from okaeri.models.retrieval.sources import Scores
from okaeri.models.storage.tables import DAY, MINUTE, NEVER

Columns = dict[str, Floats]


class CandidateFeatures(NamedTuple):
    """A row for each candidate, in the order of owner and item."""

    request_index: Ints
    item: Ints
    proposers: Ints
    """A bit for each Reason."""
    reason: Ints
    features: Columns


def build_features(
    batch: Batch, neural: Neural, opinions: RetrieverScores, proposed: ScoredItems
) -> CandidateFeatures:
    keyed = np.sort(pair(proposed.request_index, proposed.item) << 4 | proposed.reason)
    first = heads(keyed >> 4)
    pool = keyed[first] >> 4
    proposers = np.bincount(first.cumsum() - 1, 1 << (keyed & 15)).astype(np.int64)
    request_index, item = unpair(pool)

    said = {reason: _spread(pool, scores) for reason, scores in opinions.scores.items()}
    log_chance = (
        neural.logits(opinions.embeddings, request_index, item) - opinions.log_total[request_index]
    )
    said[Reason.NETWORK] = np.exp(log_chance).astype(np.float32)
    of_user = _of_user(batch, opinions, request_index)
    features = {
        "network": np.maximum(log_chance, -15),
        **_of_sources(said, of_user),
        **_of_profile(batch, pool, opinions.revisit_chance),
        **_of_item(batch, request_index, item),
        **of_user,
        "bought": among(batch.bought, pool),
    }
    features["newcomer_network"] = (features["breadth"] == 0) * features["network"]
    features["unseen_network"] = (1 - features["seen"]) * features["network"]
    # These say less of an item that the user has seen: its co-views, for one, include their own.
    for name in ("network", "coviewed", "breadth"):
        features[f"seen_{name}"] = features["seen"] * features[name]
    columns = {name: values.astype(np.float32, copy=False) for name, values in features.items()}
    return CandidateFeatures(
        request_index, item, proposers, _reasons(said, columns, proposers), columns
    )


def _spread(pool: Ints, scores: Scores) -> Floats:
    at, found = find(scores.pairs, pool)
    return (np.append(scores.value, 0)[at] * found).astype(np.float32)


def _of_sources(said: dict[Reason, Floats], of_user: Columns) -> Columns:
    columns = {}
    for reason in (Reason.COVIEWED, Reason.OPENED_NEXT, Reason.SAME_QUERY, Reason.SIMILAR_QUERY):
        if reason in said:
            name = reason.name.lower()
            columns[name] = np.log1p(said[reason] * 100)
            lately = of_user["just_searched" if "query" in name else "in_visit"]
            columns[f"{name}_lately"] = columns[name] * lately
    if Reason.AREA in said:
        columns["area"] = np.sign(said[Reason.AREA])
    return columns


def _of_profile(batch: Batch, pool: Ints, chance: Floats) -> Columns:
    """Zero for an item that the user has not seen."""
    at, found = find(pool, pair(batch.profile.request_index, batch.profile.rows["item"]))
    request_index, rows = batch.profile.where(found)
    timestamp, half_life = (
        batch.timestamp[request_index],
        batch.state.facts.decay_half_life_days * DAY,
    )
    cooled = 0.5 ** np.minimum((timestamp - batch.state.cut) / half_life, 30)
    values = {
        "seen": 1,
        "revisit": np.log1p(chance[found] * 1000),
        "views": np.log(rows["views"]),
        "sessions": np.log(rows["sessions"]),
        "dwell": np.log1p(rows["dwell"] / 10_000),
        "decayed_views": np.log1p(rows["decayed_views"] * cooled * 10),
        "view_order": 1 / rows["view_order"],
        "days": np.log1p((timestamp - rows["last_at"]) / DAY),
    }
    grid = np.zeros((len(values), len(pool)), np.float32)
    grid[:, at[found]] = np.broadcast_arrays(*values.values())
    return dict(zip(values, grid, strict=True))


def _of_item(batch: Batch, request_index: Ints, item: Ints) -> Columns:
    rows = batch.state.popularity.take(item, mode="clip")
    return {
        "day": np.log(rows["day"] + 0.3),
        "week": np.log(rows["week"] + 0.3),
        "popularity": np.log(rows["popularity"] + 1e-5),
        "return_rate": np.log((rows["returners"] + 0.5) / (rows["visitors"] + 10)),
        "buy_rate": np.log((rows["buyers"] + 0.5) / (rows["visitors"] + 10)),
        "age": np.log1p((batch.state.cut - rows["first_at"]) / DAY),
    }


def _of_user(batch: Batch, opinions: RetrieverScores, request_index: Ints) -> Columns:
    idle = batch.timestamp - batch.last_view["timestamp"]
    columns = {
        "breadth": np.log1p(np.bincount(batch.profile.request_index, minlength=len(batch))),
        "in_visit": np.exp(-np.minimum(idle / (30 * MINUTE), 30)),
    }
    if searches := opinions.searches:
        searched_at = np.full(len(batch), NEVER)
        searched_at[searches.request_index] = searches.timestamp
        columns["just_searched"] = searched_at > batch.last_view["timestamp"]
    return {name: values.astype(np.float32)[request_index] for name, values in columns.items()}


def _reasons(said: dict[Reason, Floats], features: Columns, proposers: Ints) -> Ints:
    """The source that was surest. The network explains least, so it has to be much surer."""
    trust = {Reason.SEEN: 0, Reason.NETWORK: 0.3, Reason.AREA: 10}
    sureness = np.stack([values * trust.get(reason, 1) for reason, values in said.items()])
    reason = np.array(list(said), np.int8)[sureness.argmax(axis=0)]
    reason[(features["age"] == 0) & (reason == Reason.NETWORK)] = Reason.NEW
    reason[proposers == 1 << Reason.REQUESTED] = Reason.REQUESTED
    reason[features["seen"] > 0] = Reason.SEEN
    return reason
