"""Scores lists against what the replayed users did."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from okaeri.models.core.ragged import Flags, Floats
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.tasks.evaluation.replay import LIST_LENGTH, Replay
from okaeri.tasks.evaluation.results import Interval

TOP = 5

_PURCHASE_POINTS = np.cumsum([0, 30, 12, 9, 6, 3])
_RESAMPLES = 1_000


@dataclass(frozen=True)
class Ranks:
    replay: Replay
    rank: Floats
    """For each target: its rank in the list, or infinity."""

    @classmethod
    def of(cls, replay: Replay, answers: Recommendations) -> Ranks:
        at, found = replay.targets_among(answers.request_index, answers.item_ids)
        return cls(replay, np.where(found, np.append(answers.rank, 0)[at], np.inf))

    def primary_metric(self) -> Floats:
        """Each request's share of the objective's primary metric."""
        if self.replay.objective.primary_metric == "mrr":
            return self._reciprocal_ranks(np.ones(len(self.rank), bool))
        return self._count(self.rank <= TOP)

    def metrics(self) -> dict[str, float]:
        metrics = self._ranking(np.ones(len(self.rank), bool))
        del metrics["requests"]
        metrics["hits_at_5"] = float((self.rank <= TOP).sum())
        has_many_targets = self.replay.objective.primary_metric != "mrr"
        return metrics | ({"accuracy": self._accuracy()} if has_many_targets else {})

    def slices(self) -> dict[str, dict[str, float]]:
        history = self.replay.history[self.replay.request_index]
        slices = {f"history_{length}": history == length for length in range(HISTORY_LENGTH + 1)}
        slices |= {"new": history == 0, "returning": history > 0}
        slices |= {"seen": self.replay.seen, "unseen": ~self.replay.seen}
        return {name: self._ranking(targets) for name, targets in slices.items() if targets.any()}

    def _ranking(self, targets: Flags) -> dict[str, float]:
        """Means over the requests that have any of these targets, as if they had no others."""
        wanted = self._count(targets)
        asked = wanted > 0
        recalls = {
            f"recall_at_{k}": float(
                (self._count(targets & (self.rank <= k))[asked] / wanted[asked]).mean()
            )
            for k in (1, TOP, LIST_LENGTH)
        }
        hit_rate = float((self._count(targets & (self.rank <= TOP))[asked] > 0).mean())
        mrr = float(self._reciprocal_ranks(targets)[asked].mean())
        return {"requests": float(asked.sum()), "mrr": mrr, **recalls, "hit_rate_at_5": hit_rate}

    def _accuracy(self) -> float:
        """The first paper's score, over the best that five slots could earn."""
        bought, hit = self.replay.bought, self.rank <= TOP
        earned = (
            _PURCHASE_POINTS[self._count(bought & hit).astype(int)].sum() + (~bought & hit).sum()
        )
        purchases = np.minimum(self._count(bought), TOP).astype(int)
        views = np.minimum(self._count(~bought), TOP - purchases)
        return float(earned / (_PURCHASE_POINTS[purchases] + views).sum())

    def _count(self, targets: Flags) -> Floats:
        return np.bincount(self.replay.request_index, targets, len(self.replay.requests)).astype(
            float
        )

    def _reciprocal_ranks(self, targets: Flags) -> Floats:
        best = np.zeros(len(self.replay.requests))
        counted = targets & (self.rank <= LIST_LENGTH)
        np.maximum.at(best, self.replay.request_index[counted], 1 / self.rank[counted])
        return best


def interval(values: Floats, replay: Replay, chosen: Flags | slice = slice(None)) -> Interval:
    """The primary metric of the chosen requests. A user's requests are resampled together."""
    values, user = values[chosen], np.unique(replay.user[chosen], return_inverse=True)[1]
    sums, counts = np.bincount(user, values), np.bincount(user)
    resamples = _resamples(len(sums))
    scale = 1 if replay.objective.primary_metric == "mrr" else len(values)
    low, high = scale * np.quantile(resamples @ sums / (resamples @ counts), [0.025, 0.975])
    return Interval(value=values.sum() / (len(values) / scale), low=low, high=high)


@lru_cache(maxsize=3)
def _resamples(users: int) -> Floats:
    """How often each user is drawn, in a row for each bootstrap sample."""
    drawn = np.random.default_rng(0).integers(users, size=(_RESAMPLES, users), dtype=np.int32)
    return np.stack([np.bincount(row, minlength=users) for row in drawn], dtype=float)
