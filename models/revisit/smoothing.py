"""The quadratic program that makes the revisit table monotone."""

import warnings
from contextlib import suppress

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

from okaeri.errors import OkaeriError

STEP = 1e-4
"""The least difference between neighbouring cells, so that they never tie."""

_SCS = {"solver": cp.SCS, "eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 2_000}
_CLARABEL = {"solver": cp.CLARABEL, "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-12}


def raw_rates(samples: NDArray[np.number], revisits: NDArray[np.number]) -> NDArray[np.float64]:
    return np.asarray(revisits / np.maximum(samples, 1), dtype=float)


def smooth(
    samples: NDArray[np.number], revisits: NDArray[np.number], convex: bool = False
) -> NDArray[np.float64]:
    """The nearest table that rises with frequency (rows) and falls with recency (columns).

    With `convex`, each further view adds less, and each further step of recency costs less.
    """
    table = cp.Variable(samples.shape)
    constraints = [table >= 0, table <= 1]
    for axis, direction in enumerate((1, -1)):
        if samples.shape[axis] > 1:
            constraints.append(direction * cp.diff(table, axis=axis) >= STEP)
        if samples.shape[axis] > 2 and convex:
            constraints.append(direction * cp.diff(table, k=2, axis=axis) <= 0)
    error = table - raw_rates(samples, revisits)
    # SCS calls a badly scaled answer optimal; around a median weight of 1 it is exact. It does not
    # converge where a few cells hold most of the samples. An interior-point method does, if need
    # be with smaller weights.
    median, most = np.median(samples[samples > 0]) if samples.any() else 1, samples.max(initial=1)
    attempts = (_SCS, median), (_CLARABEL, median), (_CLARABEL, most / 1e4), (_CLARABEL, most / 1e2)
    for options, unit in attempts:
        misfit = cp.sum_squares(cp.multiply(samples / unit, error))
        problem = cp.Problem(cp.Minimize(misfit), constraints)
        with warnings.catch_warnings(), suppress(cp.SolverError):
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(**options)
            if problem.status == cp.OPTIMAL:
                return _exactly_monotone(np.asarray(table.value))
    raise OkaeriError(f"The revisit table could not be smoothed: the solvers say {problem.status}.")


def _exactly_monotone(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """The table with its constraints met exactly. A solver meets them only within a tolerance."""
    rows, columns = np.indices(table.shape, dtype=float)
    ramp = STEP * (rows + columns[:, ::-1])
    level = np.clip(table - ramp, 0, 1 - ramp.max())
    level = np.maximum.accumulate(np.maximum.accumulate(level, axis=0)[:, ::-1], axis=1)[:, ::-1]
    return np.minimum(level + ramp, 1)
