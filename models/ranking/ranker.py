"""Turns evidence into one score: a weighted sum, to which trees may add."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter

from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.ranking.features import Columns


class Term(BaseModel, frozen=True):
    weight: float
    low: float
    high: float
    """A feature is held within what was met in training: a weight says nothing beyond it."""


class Ranker(BaseModel, frozen=True):
    terms: dict[str, Term]
    trees: str | None = None
    """LightGBM's text form."""

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.trees)

    def score(self, features: Columns) -> Floats:
        total = np.zeros(len(features["seen"]), np.float32)
        for name, term in self.terms.items():
            total += features[name].clip(term.low, term.high) * np.float32(term.weight)
        if not self.trees or not len(total):
            return total
        inputs = np.stack([total, *(features[name] for name in self.terms)]).T
        return total + self._booster.predict(inputs, raw_score=True, num_threads=1)


_RANKERS = TypeAdapter(list[Ranker])


def read_rankers(folder: Path) -> list[Ranker]:
    """A version has one ranker. A trial has one for each fold of users, fitted on the others."""
    return _RANKERS.validate_json((folder / "rankers.json").read_bytes())


def write_rankers(folder: Path, rankers: list[Ranker]) -> None:
    folder.mkdir()
    (folder / "rankers.json").write_bytes(_RANKERS.dump_json(rankers))


def score_by_fold(rankers: list[Ranker], fold: Ints, features: Columns) -> Floats:
    score = np.zeros(len(fold))
    for number, ranker in enumerate(rankers):
        rows = np.flatnonzero(fold == number)
        score[rows] = ranker.score({name: values[rows] for name, values in features.items()})
    return score
