"""The tokens that the network knows, so that similar items and users share weights."""

import numpy as np
import pyarrow as pa

from okaeri.models.core.ragged import Ints, find, place
from okaeri.models.core.text import tokenise

MOST_TOKENS = 16
_VOCABULARY = 20_000
_NO_TOKEN = -1


def hashed_tokens(rows: pa.Table) -> Ints:
    """A row of token hashes for each item or user, cut or padded to one length."""
    row, hashes = tokenise(rows)
    column = place(row)
    grid = np.full((len(rows), min(MOST_TOKENS, column.max(initial=-1) + 1)), _NO_TOKEN)
    kept = column < MOST_TOKENS
    grid[row[kept], column[kept]] = hashes[kept]
    return grid


def vocabulary(hashes: Ints) -> Ints:
    """The commonest tokens that two or more rows have, sorted."""
    tokens, counts = np.unique(hashes[hashes != _NO_TOKEN], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: min(_VOCABULARY, (counts > 1).sum())]
    return np.sort(tokens[commonest])


def numbered(hashes: Ints, known: Ints) -> Ints:
    """Each token's place in the vocabulary, from 1; 0 where there is none."""
    at, found = find(known, hashes.ravel())
    return ((at + 1) * found).reshape(hashes.shape)
