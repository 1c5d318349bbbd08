"""The query encoder: a GRU that reads characters and gives 128 numbers.

The arithmetic is written once, for whichever array library `xp` is: PyTorch learns the weights,
and NumPy serves them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from okaeri.models.core.ragged import Floats, Ints, find
from okaeri.models.neural.weights import read_weights

WIDTH = 128
LONGEST_QUERY = 32
END, UNKNOWN, FIRST_CHARACTER = 0, 1, 2

_QUERIES_AT_ONCE = 200


def code_points(queries: Sequence[str]) -> Ints:
    """A row for each query, cut or padded with 0 to the same length."""
    return np.array(queries, f"U{LONGEST_QUERY}").view(np.int32).reshape(-1, LONGEST_QUERY)


def spell(points: Ints, alphabet: Ints) -> Ints:
    at, known = find(alphabet, points.ravel())
    characters = np.where(known, at + FIRST_CHARACTER, UNKNOWN).reshape(points.shape)
    return np.where(points == 0, END, characters)


def read(xp: Any, weights: Mapping[str, Any], characters: Any) -> tuple[Any, list[Any]]:
    """Unit vectors for queries that come longest first, and the states at each position."""
    reading = characters != END
    state = weights["start"] + 0 * weights["character"][characters[:, 0], :1]
    total, finished, states = 0 * state, [], []
    for position, rows in enumerate(filter(None, reading.sum(0).tolist())):
        if rows < len(state):
            finished.append(total[rows:])
            state, total = state[:rows], total[:rows]
        given = (
            weights["character"][characters[:rows, position]] @ weights["input"] + weights["bias"]
        )
        kept = state @ weights["recurrent"]
        gates = 0.5 + 0.5 * xp.tanh(given[:, WIDTH:] + kept[:, WIDTH:])
        proposal = xp.tanh(given[:, :WIDTH] + gates[:, :WIDTH] * kept[:, :WIDTH])
        state = proposal + gates[:, WIDTH:] * (state - proposal)
        total = total + state
        states.append(state)
    vectors = xp.concatenate([total, *reversed(finished)]) @ weights["output"]
    return vectors / ((vectors * vectors).sum(1)[:, None] + 1e-12) ** 0.5, states


def longest_first(characters: Ints) -> Ints:
    return (characters == END).sum(1).argsort(kind="stable")


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._weights = read_weights(folder)

    def encode(self, queries: Sequence[str]) -> Floats:
        """Vectors for normalised queries, at the precision that they are stored in."""
        vectors = np.empty((len(queries), WIDTH), np.float16)
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            points = code_points(queries[start : start + _QUERIES_AT_ONCE])
            characters = spell(points, self._weights["alphabet"])
            order = longest_first(characters)
            vectors[start + order] = read(np, self._weights, characters[order])[0]
        return vectors
