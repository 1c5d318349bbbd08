"""A few replayed requests with their lists, for people to read."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import among
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.recommender import Recommender
from okaeri.models.registry import PLACEMENTS
from okaeri.tasks.evaluation.metrics import TOP
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.evaluation.results import Sample, SampleItem

_HISTORY_SHOWN = 4


def sample_lists(
    recommender: Recommender, replay: Replay, answers: Recommendations
) -> tuple[Sample, ...]:
    """Three lists for returning visitors and one for a new one, picked without a look at hits."""
    new, returning = np.flatnonzero(replay.history == 0), np.flatnonzero(replay.history > 0)
    chosen = [*returning[:: max(1, len(returning) // 3)][:3], *new[:1]]
    return tuple(_sample(recommender, replay, answers, at) for at in chosen)


def _sample(recommender: Recommender, replay: Replay, answers: Recommendations, at: int) -> Sample:
    def item(item_id: str, reason: str, hit: bool = False) -> SampleItem:
        return SampleItem(
            item_id=item_id, title=recommender.titles([item_id])[0], reason=reason, hit=hit
        )

    request = replay.requests[at]
    batch = Batch.of_requests(recommender.state, recommender.catalogue, [request])
    batch = PLACEMENTS[request.placement].model_input(batch)
    latest = batch.profile.where(np.arange(len(batch.profile.rows))[:_HISTORY_SHOWN])
    done = np.where(
        among(batch.bought, latest.pairs), "bought", "in the cart" if request.cart else "viewed"
    )
    rows = np.flatnonzero(answers.request_index == at)[:TOP]
    wanted = replay.item_ids.filter(replay.request_index == at).to_pylist()
    listed = zip(
        answers.item_ids.take(rows).to_pylist(),
        answers.sentences.take(rows).to_pylist(),
        strict=True,
    )
    return Sample(
        segment="returning" if replay.history[at] else "new",
        history=tuple(
            map(item, batch.item_ids(latest.rows["item"]).to_pylist(), done.tolist(), strict=True)
        ),
        searched=bool(request.searches),
        items=tuple(item(item_id, reason, item_id in wanted) for item_id, reason in listed),
    )
