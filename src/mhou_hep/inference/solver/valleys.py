"""The global minimum, where quadratic rates allow several.

Wherever the rate of a filled bin nearly vanishes, the Poisson cost has a wall that no local search
crosses. Two things do cross it: least squares, which has no walls, and a scatter of trial points.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks

from ..evidence.surface import Templates
from ..likelihood.questions import Likelihood
from ..model.noise import Errors
from .newton import Solution
from .search import minimise, retry

#: The trial points for each moving parameter, and how many of the best are followed downhill.
_TRIALS, _FOLLOWED = 256, 6


def revisit(like: Likelihood, found: Solution, moving: Mask) -> Solution:
    """``found``, with each row replaced in place if a lower valley can be found for it."""
    model, problem = like.model, like.problem
    free = moving & (np.arange(moving.size) < model.free)
    if len(model.starts) < 2 or not free.any():
        return found
    cost, rng = Templates(like, like.vector()), np.random.default_rng(0)
    squares = replace(problem, noise=Errors(np.where(model.kept, problem.observed[0] + 1, 1e100)))
    count = _TRIALS * min(int(free.sum()), 4)
    # Even steps in an angle reach from the finest scale to the farthest.
    angles = rng.permuted(np.tile(np.linspace(-1.56, 1.56, count), (moving.size, 1)), axis=1).T
    trials = model.starts.mean(axis=0) + np.ptp(model.starts, axis=0) / 2 * np.tan(angles)
    for some in blocks(len(found.x), 1 + 2**20 // trials.size):
        rows = np.arange(len(found.x))[some]

        def placed(points: Array, held: Array = found.x[rows]) -> Array:
            x = np.where(free, points, held[:, None])
            return problem.clipped(x.reshape(-1, moving.size))

        with np.errstate(all="ignore"):
            fitted = squares.solve(placed(model.starts), free)[0].x
            both = [x.reshape(rows.size, -1, moving.size) for x in (fitted, placed(trials))]
            starts = np.hstack([_best(cost, both[0], 2), _best(cost, both[1], _FOLLOWED)])
            better = retry(problem, found, moving, rows.repeat(starts.shape[1]), placed(starts))
        if better.any() and (moving & ~free).any():
            found.adopt(np.flatnonzero(better), minimise(problem, found.x[better], moving))
    return found


def _best(cost: Templates, points: Array, count: int) -> Array:
    """The lowest of each row of ``points``, which are shaped (rows, trials, parameters)."""
    values = cost(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])
    return np.take_along_axis(points, np.argsort(values, axis=1)[:, :count, None], axis=1)
