"""Runs the LightGBM trees that versions of the first release may hold, in NumPy.

The method is QuickScorer (Lucchese and others, 2015). Each tree has a bit for each leaf. A split
that sends a row to the right clears the bits of its left leaves, and the lowest bit left is the
row's leaf.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from okaeri.models.core.ragged import Floats

MOST_LEAVES = 16
_ALL_LEAVES = (1 << MOST_LEAVES) - 1
_ROWS_AT_ONCE = 1_024


class Trees:
    def __init__(self, text: str) -> None:
        """Read LightGBM's text form of trees that have at most 16 leaves, and only numbers."""
        blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
        splits: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        self._leaf_values = np.zeros((len(blocks), MOST_LEAVES))
        for tree, block in enumerate(blocks):
            fields = {n: v.split() for n, _, v in (row.partition("=") for row in block.split("\n"))}
            self._leaf_values[tree] = _read_tree(fields, tree, splits)
        self._tables = {}
        for feature, found in splits.items():
            thresholds = np.unique([threshold for threshold, _, _ in found])
            masks = np.full((len(thresholds) + 1, len(blocks)), _ALL_LEAVES, np.uint16)
            for threshold, tree, mask in found:
                masks[thresholds.searchsorted(threshold) + 1 :, tree] &= mask
            self._tables[feature] = thresholds, masks

    def predict(self, inputs: Sequence[Floats]) -> Floats:
        """The sum of the trees for each row."""
        size = len(inputs[0])
        bins = [(cuts.searchsorted(inputs[n]), masks) for n, (cuts, masks) in self._tables.items()]
        trees, total = len(self._leaf_values), np.zeros(size)
        first_leaf = np.arange(trees) * MOST_LEAVES
        for start in range(0, size, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            left = np.full((len(total[rows]), trees), _ALL_LEAVES, np.uint16)
            for bin_of_row, masks in bins:
                left &= masks.take(bin_of_row[rows], axis=0)
            leaf = np.bitwise_count(~left & (left - np.uint16(1)))
            total[rows] = self._leaf_values.take(first_leaf + leaf).sum(axis=1)
        return total


def _read_tree(
    fields: dict[str, list[str]], tree: int, splits: dict[int, list[tuple[float, int, int]]]
) -> Floats:
    """Add the tree's splits to `splits`, and return its leaves' values from left to right."""
    values: list[float] = []

    def visit(node: int) -> None:
        if node < 0:
            values.append(float(fields["leaf_value"][~node]))
            return
        first = len(values)
        visit(int(fields["left_child"][node]))
        mask = _ALL_LEAVES & ~((1 << len(values)) - (1 << first))
        splits[int(fields["split_feature"][node])].append(
            (float(fields["threshold"][node]), tree, mask)
        )
        visit(int(fields["right_child"][node]))

    visit(0 if len(fields["leaf_value"]) > 1 else -1)
    return np.pad(values, (0, MOST_LEAVES - len(values)))
