"""Learns the ranker from candidates whose fate is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from okaeri.models.core.ragged import Flags, Floats, Ints, heads
from okaeri.models.ranking.features import Columns
from okaeri.models.ranking.priors import FALLING, LEFT_OUT, PRIORS, RISING
from okaeri.models.ranking.ranker import Ranker, Term
from okaeri.settings import Goal

L2_PENALTY = 15.0
_STIFFNESS_WITHOUT_A_PRIOR = 300.0
_MOST_HITS_COUNTED = 5
_WIDEST = 15
_TREES = 60


class Candidates(NamedTuple):
    request_index: Ints
    hit: Flags
    features: Columns

    def where(self, chosen: Flags) -> Candidates:
        rows = np.flatnonzero(chosen)
        return Candidates(
            self.request_index[rows], self.hit[rows], {n: v[rows] for n, v in self.features.items()}
        )


class _Softmax:
    """The loss of both rankers: how little of its request's softmax falls on each hit."""

    def __init__(self, candidates: Candidates) -> None:
        first = heads(candidates.request_index)
        self._starts, self._request = np.flatnonzero(first), first.cumsum() - 1
        hits = np.bincount(self._request, candidates.hit)
        # One customer with a hundred hits must not outweigh twenty others: a list has five slots.
        counted = np.minimum(hits, _MOST_HITS_COUNTED)
        self._weight = counted[self._request].astype(np.float32)
        self._wanted = (candidates.hit * (counted / hits)[self._request]).astype(np.float32)

    def __call__(self, score: Floats) -> tuple[float, Floats, Floats]:
        """The loss, and its first and second derivatives by each score."""
        score = score - np.maximum.reduceat(score, self._starts)[self._request]
        odds = np.exp(score)
        total = np.add.reduceat(odds, self._starts)
        chance = odds / total[self._request]
        loss = self._weight[self._starts] @ np.log(
            total, dtype=float
        ) - self._wanted @ score.astype(float)
        return loss, self._weight * chance - self._wanted, self._weight * chance * (1 - chance)


def trainable_requests(candidates: Candidates) -> Candidates:
    """Those of requests with a hit, from a user of whom something is known.

    All other users get one and the same list. Their many requests would only teach the ranker
    which items happened to sell in those days, and holding users out would not show it.
    """
    features = candidates.features
    known = features["breadth"] + features.get("just_searched", 0) > 0
    any_hit = np.bincount(candidates.request_index, candidates.hit)[candidates.request_index] > 0
    return candidates.where(known & any_hit)


def fit_weighted(candidates: Candidates, goal: Goal) -> Ranker:
    """The weights that explain the hits best, pulled toward the goal's prior."""
    names = [name for name in candidates.features if name not in LEFT_OUT[goal]]
    weights = np.array([PRIORS[goal].get(name, 0) for name in names], float)
    inputs = np.stack([candidates.features[name] for name in names])
    low, high = inputs.min(axis=1, initial=np.inf), inputs.max(axis=1, initial=-np.inf)
    if len(candidates.request_index):
        stiff = [
            L2_PENALTY if name in PRIORS[goal] else _STIFFNESS_WITHOUT_A_PRIOR for name in names
        ]
        weights = _best_weights(names, inputs, _Softmax(candidates), weights, np.array(stiff))
    # A feature that never varied has kept its prior, and must be free to vary when served.
    low, high = np.where(low < high, [low, high], [[-_WIDEST], [_WIDEST]])
    terms = zip(names, weights, low, high, strict=True)
    return Ranker(terms={name: Term(weight=w, low=a, high=b) for name, w, a, b in terms})


def _best_weights(
    names: list[str], inputs: Floats, softmax: _Softmax, prior: Floats, stiffness: Floats
) -> Floats:
    inputs -= inputs.mean(axis=1, keepdims=True)
    scale = inputs.std(axis=1).astype(float) + 0.1

    def objective(change: Floats) -> tuple[float, Floats]:
        loss, slope, _ = softmax((prior + change / scale).astype(np.float32) @ inputs)
        pull = stiffness * change
        return loss + float(pull @ change), inputs @ slope / scale + 2 * pull

    bounds = [
        (zero if name in RISING else None, zero if name in FALLING else None)
        for name, zero in zip(names, -prior * scale, strict=True)
    ]
    options = {"maxiter": 80, "ftol": 1e-6}
    return (
        prior + minimize(objective, 0 * prior, jac=True, bounds=bounds, options=options).x / scale
    )


def fit_boosted(candidates: Candidates, weighted: Ranker, seed: int) -> Ranker:
    """Trees that correct the weighted sum."""
    import lightgbm

    softmax, start = _Softmax(candidates), weighted.score(candidates.features)
    directions = [(name in RISING) - (name in FALLING) for name in weighted.terms]
    settings = {
        "objective": lambda score, _: softmax(score)[1:],
        "learning_rate": 0.1,
        "num_leaves": 8,
        "min_sum_hessian_in_leaf": 10,
        "lambda_l2": 50,
        "feature_fraction": 0.5,
        "max_bin": 31,
        "monotone_constraints": [1, *directions],
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    inputs = np.stack([start, *(candidates.features[name] for name in weighted.terms)]).T
    rows = lightgbm.Dataset(inputs, candidates.hit, init_score=start)
    return Ranker(
        terms=weighted.terms, trees=lightgbm.train(settings, rows, _TREES).model_to_string()
    )
