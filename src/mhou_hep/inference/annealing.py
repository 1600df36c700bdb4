"""The marginal likelihood by sequential Monte Carlo, which needs no single, rounded minimum.

Particles start from the nuisances' priors. The data are switched on in steps, after each of which
the particles are resampled and moved.
"""

from __future__ import annotations

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.distribution.posterior import Index

from .newton import Problem

#: The effective share of the particles that a step keeps, and the moves that follow it.
_KEPT, _MOVES = 0.6, 12
_MOST_STEPS = 60


def annealed(problem: Problem, point: Array, at: Index, sets: int, size: int) -> Array | None:
    """ln of the mean likelihood over the nuisances ``at``, from each of some independent sets.

    None if the data are too precise to be reached in the allowed number of steps.
    """
    rng, centre, own = np.random.default_rng(0), problem.centres[0, at], np.arange(sets)[:, None]
    x = np.tile(point, (sets * size, 1))

    def data_cost(theta: Array) -> Array:
        x[:, at] = centre + theta.reshape(len(x), -1)
        return np.asarray(problem.cost(x).reshape(sets, size) - np.vecdot(theta, theta) / 2)

    theta = rng.standard_normal((sets, size, at.size))
    cost, logs, left = data_cost(theta), np.zeros(sets), 1.0
    for _ in range(_MOST_STEPS):
        lowest = cost.min(axis=1, keepdims=True)
        if not np.isfinite(lowest).all():
            return None
        step, least = left, _KEPT * np.isfinite(cost).mean()
        while True:
            weights = np.exp(-step * (cost - lowest))
            if np.mean(weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)) > least:
                break
            step /= 1.5
        logs += np.log(weights.mean(axis=1)) - step * lowest[:, 0]
        if (left := left - step) == 0:
            return logs
        ranks = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
        chosen = np.searchsorted(ranks, (own + (np.arange(size) + 0.5) / size).ravel())
        theta, cost = (
            theta.reshape(len(x), -1)[chosen].reshape(theta.shape),
            cost.ravel()[chosen].reshape(sets, size),
        )
        for _ in range(_MOVES):
            # Differences between particles have the shape of the posterior, whatever that is.
            first, second = rng.integers(size, size=(2, sets, size))
            length = 10 ** rng.uniform(-0.6, 0.3, (sets, size, 1)) / np.sqrt(at.size)
            trial = theta + length * (theta[own, first] - theta[own, second])
            new = data_cost(trial)
            rise = (1 - left) * (new - cost) + np.vecdot(trial - theta, trial + theta) / 2
            accept = rise < rng.standard_exponential(rise.shape)
            theta[accept], cost[accept] = trial[accept], new[accept]
    return None
