"""Fits a ranker to candidates for which it is known which were hits.

Boosted trees are not used. They learn which items did well in the held-out days, which flatters
their score on those days and gains nothing in the days after.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from okaeri.models.core.ragged import Flags, Floats, Ints, heads, leading
from okaeri.models.ranking.ranker import WIDEST, Ranker, Term
from okaeri.models.retrieval.base import FALLING, RISING, Columns

L2_PENALTY = 100.0
_MOST_HITS_COUNTED = 5
"""As many as the top five can hold."""
_CONTENDERS = 15
_FEWEST_HITS_TO_REFINE = 1_500
_ALWAYS_SAMPLED = 16
_SAMPLE_ONE_IN = 6


class LabelledCandidates(NamedTuple):
    request_index: Ints
    label: Floats
    """0 for a miss. For a hit, how much it counts."""
    features: Columns

    def where(self, chosen: Flags) -> LabelledCandidates:
        rows = np.flatnonzero(chosen)
        features = {name: values[rows] for name, values in self.features.items()}
        return LabelledCandidates(self.request_index[rows], self.label[rows], features)

    def has_hit(self, among: Flags | bool = True) -> Flags:
        """Whether each row's request has a hit among these rows."""
        return np.bincount(self.request_index, self.label * among)[self.request_index] > 0


class _Softmax:
    """The ranker's loss: how little of its request's softmax falls on each hit."""

    def __init__(self, request_index: Ints, label: Floats) -> None:
        first = heads(request_index)
        self._starts, self._request = np.flatnonzero(first), first.cumsum() - 1
        hits = np.bincount(self._request, label > 0)
        # One customer with a hundred hits must not outweigh fifty others.
        counted = (np.minimum(hits, _MOST_HITS_COUNTED) / hits)[self._request]
        self._wanted = (label / label[label > 0].mean() * counted).astype(np.float32)
        self._weight = np.add.reduceat(self._wanted, self._starts)

    def __call__(self, score: Floats) -> tuple[float, Floats]:
        """The loss, and its derivative by each score."""
        score = score - np.maximum.reduceat(score, self._starts)[self._request]
        odds = np.exp(score)
        total = np.add.reduceat(odds, self._starts)
        chance, weight = odds / total[self._request], self._weight[self._request]
        loss = self._weight @ np.log(total, dtype=float) - self._wanted @ score.astype(float)
        return loss, weight * chance - self._wanted


def fit_weights(
    candidates: LabelledCandidates,
    prior: Ranker,
    directions: Mapping[str, int],
    penalty: float = L2_PENALTY,
) -> Ranker:
    """The weights that explain the hits best, pulled toward those of `prior`."""
    request_index, label, features = candidates
    if not len(label):
        return prior
    # Most misses are plain to see, so one in six stands for those that the prior ranks low.
    certain = (label > 0) | leading(
        request_index, prior.score(request_index, features), _ALWAYS_SAMPLED
    )
    sampled = certain | (np.random.default_rng(0).integers(_SAMPLE_ONE_IN, size=len(label)) == 0)
    offset = np.where(certain[sampled], 0, np.log(_SAMPLE_ONE_IN)).astype(np.float32)
    inputs = np.stack([features[name][sampled] for name in prior.terms])
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    inputs -= inputs.mean(axis=1, keepdims=True)
    scale = inputs.std(axis=1).astype(float) + 0.1
    start = np.array([term.weight for term in prior.terms.values()])
    softmax = _Softmax(request_index[sampled], label[sampled])

    def objective(change: Floats) -> tuple[float, Floats]:
        loss, slope = softmax((start + change / scale).astype(np.float32) @ inputs + offset)
        pull = penalty * change
        return loss + float(pull @ change), inputs @ slope / scale + 2 * pull

    bounds = [
        (
            zero if directions.get(name) == RISING else None,
            zero if directions.get(name) == FALLING else None,
        )
        for name, zero in zip(prior.terms, -start * scale, strict=True)
    ]
    options = {"maxiter": 80, "ftol": 1e-6}
    weights = (
        start + minimize(objective, 0 * start, jac=True, bounds=bounds, options=options).x / scale
    )
    # A feature that never varied has kept its prior, and must be free to vary when served.
    low, high = np.where(low < high, [low, high], [[-WIDEST], [WIDEST]])
    terms = zip(prior.terms, weights, low, high, strict=True)
    return Ranker(
        retrievers=prior.retrievers,
        terms={name: Term(weight=w, low=a, high=b) for name, w, a, b in terms},
    )


def refine_top(
    candidates: LabelledCandidates, ranker: Ranker, directions: Mapping[str, int]
) -> Ranker:
    """The ranker fitted again on those that contend for the top five, if they have enough hits."""
    request_index, _, features = candidates
    contends = leading(request_index, ranker.score(request_index, features), _CONTENDERS)
    top = candidates.where(contends & candidates.has_hit(contends))
    if np.count_nonzero(top.label) < _FEWEST_HITS_TO_REFINE:
        return ranker
    weights = fit_weights(top, ranker, directions).terms
    # The contenders' ranges are too narrow for the other candidates.
    terms = {n: t.model_copy(update={"weight": weights[n].weight}) for n, t in ranker.terms.items()}
    return ranker.model_copy(update={"terms": terms})
