"""Turns features into one score: a weighted sum."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter

from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.ranking.trees import Trees
from okaeri.models.retrieval.base import Columns

WIDEST = 15
"""The range of a feature that training has not seen vary."""
_ZERO = np.zeros((), np.float32)


class Term(BaseModel, frozen=True):
    weight: float
    low: float
    high: float
    """A feature is held within the range that training met, as its weight says nothing beyond."""


class Ranker(BaseModel, frozen=True):
    retrievers: tuple[str, ...]
    """The names of those whose candidates and features it was fitted on."""
    terms: dict[str, Term]
    trees: str | None = None
    """Only in versions of the first release: LightGBM's text for trees that add to the sum."""
    live: Ranker | None = None
    """Takes its place while events are being sent."""

    def score(self, request_index: Ints, features: Columns) -> Floats:
        total = np.zeros(len(request_index), np.float32)
        for name, term in self.terms.items():
            total += features.get(name, _ZERO).clip(term.low, term.high) * np.float32(term.weight)
        if not self.trees:
            return total
        inputs = [total, *(features[name] for name in self.terms)]
        return total + self._trees.predict(inputs)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees or "")


def prior_ranker(retrievers: tuple[str, ...], weights: Mapping[str, float]) -> Ranker:
    """The ranker that has these weights, and has learned nothing."""
    terms = {name: Term(weight=w, low=-WIDEST, high=WIDEST) for name, w in weights.items()}
    return Ranker(retrievers=retrievers, terms=terms)


_RANKERS = TypeAdapter(list[Ranker])


def read_rankers(folder: Path) -> list[Ranker]:
    """A version has one. A validation run has one for each fold of users, fitted on the others."""
    return _RANKERS.validate_json((folder / "rankers.json").read_bytes())


def write_rankers(folder: Path, rankers: list[Ranker]) -> None:
    folder.mkdir()
    (folder / "rankers.json").write_bytes(_RANKERS.dump_json(rankers))


def score_by_group(
    rankers: list[Ranker], group: Ints, request_index: Ints, features: Columns
) -> Floats:
    """Score each candidate with the ranker whose number `group` gives for it."""
    score = np.zeros(len(group))
    for number, ranker in enumerate(rankers):
        if len(rows := np.flatnonzero(group == number)) == len(group):
            return ranker.score(request_index, features)
        if len(rows):
            some = {name: values[rows] for name, values in features.items()}
            score[rows] = ranker.score(request_index[rows], some)
    return score
