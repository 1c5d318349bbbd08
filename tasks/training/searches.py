"""Trains the query encoder, and turns the search log into vectors."""

import logging
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from okaeri.models.core.ragged import Floats, Ints, find
from okaeri.models.core.text import normalise
from okaeri.models.core.variant import WITH_SEARCH, ModelVariant
from okaeri.models.neural.encoder import WIDTH, Encoder
from okaeri.models.neural.searches import SearchLog, Timing
from okaeri.models.neural.weights import CurveLabel, Training, write_weights
from okaeri.models.storage.tables import text_key, write_table
from okaeri.sql import Database
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.build import Features
from okaeri.tasks.features.past import CRAWLER_EVENTS, open_past
from okaeri.tasks.features.plan import OBSERVED_DAYS
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import parallel_map
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

_MOST_PAIRS = 500_000
_MOST_ITEMS = 10_000
"""Each has a vector that every step updates, and the rare ones teach little about queries."""
_QUERIES_AT_ONCE = 10_000


@dataclass(frozen=True, repr=False)
class _Queries:
    """Queries to encode. Dask would print a plain list in its log if the work failed."""

    encoder: Path
    texts: list[str]

    def encode(self) -> Floats:
        return Encoder(self.encoder).encode(self.texts)


def fit_encoder(workspace: Workspace, logs: Logs, cut: Cut, curve_prefix: str = "") -> Path:
    """Train the query encoder. Under frozen timing, one encoder serves a whole week."""
    settings, since = workspace.settings, cut.encoder_until - timedelta(OBSERVED_DAYS)

    def build(folder: Path) -> None:
        from okaeri.models.neural.encoder_training import train_encoder

        log.info("Training the query encoder")
        label = CurveLabel(ModelVariant("neural", WITH_SEARCH), f"{curve_prefix}encoder_")
        parameters = {
            "since": since,
            "crawler_events": CRAWLER_EVENTS,
            "most_pairs": _MOST_PAIRS,
            "most_items": _MOST_ITEMS,
            "until": cut.encoder_until,
            "view_event": cut.view_event,
        }
        with open_past(workspace, logs, cut.encoder_until, cut.ignored) as db:
            _, queries = _number_queries(db, since, cut.encoder_until)
            db.create("neural/opened_after_query", **parameters)
            pairs, targets = (
                np.column_stack(list(db.run(query, **parameters).fetchnumpy().values()))
                for query in ("neural/query_pairs", "neural/query_targets")
            )
        weights, curves = train_encoder(
            queries, pairs, targets, settings.neural, settings.seed, label
        )
        write_weights(folder, weights)
        Training(curves=curves).write(folder)

    inputs = (cut.encoder_until, cut.encoder_fingerprint, cut.view_event)
    return cached(workspace, "encoder", (inputs, settings.neural, settings.seed), build)


def encode_searches(features: Features, encoder: Path, base: Path | None = None) -> Path:
    """Write each query's vector, each user's searches, and what was opened after each query.

    `base` is an earlier result for the same encoder. Its queries are not encoded again.
    """
    settings, cut = features.workspace.settings, features.cut
    timing = Timing(live=features.logs.search_timing == "live", days=settings.neural.search_days)

    def build(folder: Path) -> None:
        with features.open() as db:
            keys, queries = _number_queries(db, cut.searches_from, cut.searches_until)
            write_table(folder / "user_searches", db.run("neural/user_searches"))
            db.create(
                "neural/opened_after_query", since=cut.searches_from, until=cut.searches_until
            )
            write_table(folder / "query_items", db.run("retrieval/query_items"))
        np.save(folder / "keys.npy", keys)
        vectors, is_known = np.empty((len(keys), WIDTH), np.float16), np.zeros(len(keys), bool)
        if base:
            earlier = SearchLog(base, encoder)
            at, is_known = find(earlier.keys, keys)
            vectors[is_known] = earlier.vectors[at[is_known]]
        new = [queries[at] for at in np.flatnonzero(~is_known)]
        chunks = (
            _Queries(encoder, new[start : start + _QUERIES_AT_ONCE])
            for start in range(0, max(1, len(new)), _QUERIES_AT_ONCE)
        )
        encoded = parallel_map(features.workspace, _Queries.encode, chunks)
        vectors[~is_known] = np.concatenate(list(encoded))
        np.save(folder / "vectors.npy", vectors)
        (folder / "timing.json").write_text(timing.model_dump_json(), encoding="utf-8")

    inputs = (features.folder.name, encoder.name, base and base.name, timing)
    return cached(features.workspace, "searches", inputs, build)


def _number_queries(db: Database, since: date, until: date) -> tuple[Ints, list[str]]:
    """Make the table `queries`, in which all spellings of one query have one number."""
    typed = db.run("neural/spellings", since=since, until=until).to_arrow_table()["query"]
    normalised = [normalise(query) for query in typed.to_pylist()]
    meaningful = np.array([bool(query) for query in normalised], bool)
    normalised = list(filter(None, normalised))
    all_keys = np.array([text_key(query) for query in normalised], np.int64)
    keys, first, number = np.unique(all_keys, return_index=True, return_inverse=True)
    db.connection.register(
        "queries", pa.table({"query": typed.filter(meaningful), "number": number})
    )
    return keys, [normalised[at] for at in first]
