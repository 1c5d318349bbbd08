"""A user's queries, pooled into one vector (SWEM-hier)."""

import numpy as np

from okaeri.models.core.ragged import Floats, Ints, spans

RUN = 3


def pool(vectors: Floats, lengths: Ints) -> Floats:
    """The element-wise maximum over the means of consecutive queries, then split by sign.

    `vectors` holds each user's queries in time order, one user after another, and no user none.
    """
    run = np.minimum(lengths, RUN)
    runs = lengths - run + 1
    user, first = spans(lengths.cumsum() - lengths, runs)
    sums = vectors[first]
    for later in range(1, RUN):
        longer = run[user] > later
        sums[longer] += vectors[first[longer] + later]
    pooled = np.maximum.reduceat(sums, runs.cumsum() - runs) / run[:, None].astype(vectors.dtype)
    return np.hstack([pooled.clip(min=0), pooled.clip(max=0)])
