"""Choosing the table's two axes, and their cells, from the log."""

from typing import NamedTuple

import numpy as np

from okaeri.models.core.ragged import Floats, Ints

INTEREST = ("views", "sessions", "dwell")
FORGETTING = ("view_order", "session_order", "days")
MOST_FREQUENCY_CELLS = 20
MOST_RECENCY_CELLS = 12

_CLOSE = 0.8
"""`views` is finer than `sessions`, and is taken if it has this share of its gain ratio."""
_FEWEST_AT_THE_EDGE = 30
_SMALLEST_SIDE = 0.005
"""A split must leave this share on each side: a handful of rows has a high ratio by chance."""


class Histogram(NamedTuple):
    """One feature's distinct values, in order, with their samples and revisits."""

    value: Ints
    samples: Ints
    revisits: Ints


def gain_ratio(histogram: Histogram) -> float:
    """The information gain ratio of the single split that is best by that ratio."""
    samples, revisits = histogram.samples.sum(), histogram.revisits.sum()
    below, hits_below = histogram.samples.cumsum()[:-1], histogram.revisits.cumsum()[:-1]
    if not len(below):
        return 0.0
    share = below / samples
    gain = (
        _entropy(np.asarray(revisits / samples))
        - share * _entropy(hits_below / below)
        - (1 - share) * _entropy((revisits - hits_below) / (samples - below))
    )
    sizeable = np.minimum(share, 1 - share) >= _SMALLEST_SIDE
    return float((gain / _entropy(share))[sizeable].max(initial=0))


def _entropy(share: Floats) -> Floats:
    sides = np.stack([share, 1 - share])
    return -(sides * np.log2(np.maximum(sides, 1e-300))).sum(axis=0)


def choose_axes(gain_ratios: dict[str, float]) -> tuple[str, str]:
    """The table's interest axis and forgetting axis. Dwell is never one of them."""
    views_will_do = gain_ratios["views"] >= _CLOSE * gain_ratios["sessions"]
    return "views" if views_will_do else "sessions", max(FORGETTING, key=gain_ratios.__getitem__)


def edges(histogram: Histogram, most: int, pinned: int | None) -> tuple[int, ...]:
    """The first value of each cell. On a long axis, cells widen in proportion to their value."""
    if pinned:
        return tuple(range(1, pinned + 1))
    at_or_beyond = histogram.samples[::-1].cumsum()[::-1]
    last = int(histogram.value[at_or_beyond >= _FEWEST_AT_THE_EDGE].max(initial=2))
    starts = [1]
    while starts[-1] < max(last, 2):
        growth = (max(last, 2) / starts[-1]) ** (1 / (most - len(starts)))
        starts.append(max(starts[-1] + 1, round(starts[-1] * growth)))
    return tuple(starts)
