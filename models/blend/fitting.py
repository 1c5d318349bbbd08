"""Learns the ranker from candidates whose fate is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from okaeri.models.blend.evidence import Columns
from okaeri.models.blend.ranker import Ranker, Term
from okaeri.models.ragged import Flags, Floats, Ints, heads
from okaeri.settings import Goal

PRIORS: dict[Goal, dict[str, float]] = {
    "window": {
        "seen": 1.4,
        "seen_breadth": -0.4,
        "revisit": 0.3,
        "views": 0.3,
        "sessions": 0.2,
        "heat": 0.2,
        "view_order": 0.3,
        "coviewed": 0.3,
        "day": 0.1,
        "week": 0.1,
        "return_rate": 0.1,
    },
    "next": {
        "network": 0.7,
        "seen_breadth": -0.3,
        "revisit": 0.1,
        "views": 0.3,
        "coviewed": 0.1,
        "opened_next_lately": 0.3,
        "same_query": 0.2,
        "same_query_lately": 0.3,
        "similar_query_lately": 0.2,
        "day": 0.2,
    },
}
"""Where the weights start, and where they stay if there is little to learn from."""
RISING = {
    "revisit",
    "views",
    "sessions",
    "dwell",
    "heat",
    "view_order",
    "network",
    "coviewed",
    "opened_next",
    "same_query",
    "similar_query",
    "day",
}
FALLING = {"days"}

_STIFFNESS = 10.0
_MOST_HITS_COUNTED = 5
_TREES = 60


class Candidates(NamedTuple):
    owner: Ints
    hit: Flags
    features: Columns

    def where(self, chosen: Flags) -> Candidates:
        rows = np.flatnonzero(chosen)
        return Candidates(
            self.owner[rows], self.hit[rows], {n: v[rows] for n, v in self.features.items()}
        )


class _Softmax:
    """The loss of both rankers: how little of its request's softmax falls on each hit."""

    def __init__(self, candidates: Candidates) -> None:
        first = heads(candidates.owner)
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


def instructive(candidates: Candidates) -> Candidates:
    """Those of requests with a hit, from a user of whom something is known.

    All other users get one and the same list. Their many requests would only teach the ranker
    which items happened to sell in those days, and holding users out would not show it.
    """
    features = candidates.features
    known = features["breadth"] + features.get("just_searched", 0) > 0
    any_hit = np.bincount(candidates.owner, candidates.hit)[candidates.owner] > 0
    return candidates.where(known & any_hit)


def fit_weighted(candidates: Candidates, goal: Goal) -> Ranker:
    names = list(candidates.features)
    prior = np.array([PRIORS[goal].get(name, 0) for name in names], float)
    if not len(candidates.owner):
        return Ranker(
            terms={n: Term(weight=w, low=-30, high=30) for n, w in zip(names, prior, strict=True)}
        )
    inputs, softmax = np.stack(list(candidates.features.values())), _Softmax(candidates)
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    inputs -= inputs.mean(axis=1, keepdims=True)
    scale = inputs.std(axis=1).astype(float) + 0.05

    def objective(change: Floats) -> tuple[float, Floats]:
        loss, slope, _ = softmax((prior + change / scale).astype(np.float32) @ inputs)
        return loss + _STIFFNESS * change @ change, inputs @ slope / scale + 2 * _STIFFNESS * change

    at_zero = -prior * scale
    bounds = [
        (zero if name in RISING else None, zero if name in FALLING else None)
        for name, zero in zip(names, at_zero, strict=True)
    ]
    options = {"maxiter": 60, "ftol": 1e-6}
    best = minimize(objective, 0 * prior, jac=True, bounds=bounds, options=options)
    terms = zip(names, prior + best.x / scale, low.tolist(), high.tolist(), strict=True)
    return Ranker(terms={name: Term(weight=w, low=low, high=high) for name, w, low, high in terms})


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
        "verbosity": -1,
    }
    inputs = np.stack([start, *candidates.features.values()]).T
    rows = lightgbm.Dataset(
        inputs, candidates.hit, init_score=start, params={"verbosity": -1, "max_bin": 31}
    )
    return Ranker(
        terms=weighted.terms, trees=lightgbm.train(settings, rows, _TREES).model_to_string()
    )
