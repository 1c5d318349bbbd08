"""Learned weights on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.numpy import load_file, save

from okaeri.models.core.variant import ModelVariant

Weights = dict[str, NDArray[Any]]


def write_weights(folder: Path, weights: Mapping[str, NDArray[Any]]) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    (folder / "weights.safetensors").write_bytes(save(contiguous))


def read_weights(folder: Path) -> Weights:
    """The weights, in double precision.

    A matrix product's rounding depends on how many rows it has. In single precision, that would
    let one request change the order of another's list. The items' vectors are many, and so are
    left to be widened as they are used.
    """
    return {
        name: array.astype(float) if array.dtype.kind == "f" and name != "item_vector" else array
        for name, array in load_file(folder / "weights.safetensors").items()
    }


class CurveLabel(NamedTuple):
    """Whose loss curves a fit reports, and what their names begin with."""

    model_variant: ModelVariant
    prefix: str


class Training(BaseModel, frozen=True):
    """The loss curves of the fit that made the weights."""

    curves: dict[str, list[float]]

    @property
    def epochs(self) -> int:
        return max(map(len, self.curves.values()))

    @classmethod
    def read(cls, folder: Path) -> Training:
        return cls.model_validate_json((folder / "training.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "training.json").write_text(self.model_dump_json(), encoding="utf-8")
