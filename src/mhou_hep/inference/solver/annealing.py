"""The marginal likelihood by sequential Monte Carlo, which needs no single, rounded minimum.

Particles start about each minimum that can be found, and in a broad cloud that covers them all.
That density is turned into the likelihood in steps, after each of which they are resampled and
moved. Starting from the priors alone would miss minima that lie far in their tails.
"""

from __future__ import annotations

import numpy as np

from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.distribution.posterior import Index

from .newton import Problem, spectrum
from .search import scatter

#: The effective share of the particles that a step keeps, and the moves that follow it.
_KEPT, _MOVES = 0.6, 10
_MOST_STEPS = 60
#: The starts from which minima are sought, the most that are used, and how much higher they may be.
_STARTS, _MOST_MINIMA, _HIGHER = 32, 5, 10.0


class _Mixture:
    """Equal shares of Gaussians about the minima near ``point``, and of a broad one."""

    def __init__(self, problem: Problem, point: Array, moving: Mask, at: Index) -> None:
        starts = np.where(moving, scatter(problem, _STARTS), point)
        x, cost, _ = problem.solve(np.vstack([point, starts]), moving)[0]
        order = np.argsort(cost)
        x = x[order[cost[order] < cost.min() + _HIGHER]]
        twins = np.abs(x[:, None] - x).max(axis=2) < 0.05
        x = x[~np.tril(twins, -1).any(axis=1)][:_MOST_MINIMA]
        free = at < problem.model.free
        step = problem.for_sampling().newton(x, moving)
        # The curvature itself can vanish, and the information is at least that of the priors.
        values, vectors = spectrum(step.information[:, at[:, None], at])
        roots = 1.5 * vectors / np.sqrt(np.maximum(values, 1e-100))[:, None]
        reach = max(1, np.linalg.norm(problem.pulls(x), axis=1).max() / np.sqrt(at.size))
        broad = np.diag(np.where(free, 3 * np.linalg.norm(roots[0], axis=1), reach))
        centre = np.where(free, x[0, at], problem.centres[0, at])
        self.means = np.vstack([x[:, at], x[0, at], centre])
        self.roots = np.concatenate([roots, [3 * roots[0], broad]])
        self.whiten = np.linalg.inv(self.roots).mT
        self.logs = np.linalg.slogdet(self.roots)[1] + np.log(len(self.means))
        self.logs += at.size * np.log(2 * np.pi) / 2

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        which = rng.integers(len(self.means), size=size)
        unit = rng.standard_normal((size, self.means.shape[1], 1))
        return np.asarray(self.means[which] + (self.roots[which] @ unit)[:, :, 0])

    def cost(self, theta: Array) -> Array:
        """-ln of the density."""
        unit = (theta - self.means[:, None]) @ self.whiten
        costs = np.vecdot(unit, unit) / 2 + self.logs[:, None]
        lowest = costs.min(axis=0)
        return np.asarray(lowest - np.log(np.exp(lowest - costs).sum(axis=0)))


def annealed(problem: Problem, point: Array, moving: Mask, sets: int, size: int) -> Array | None:
    """ln of the integral of ``exp(-cost)`` over dense parameters, from some independent sets.

    None if the data are too precise to be reached in the allowed number of steps.
    """
    rng, own, at = np.random.default_rng(0), np.arange(sets)[:, None], np.flatnonzero(moving[0])
    x, start = np.tile(point, (sets * size, 1)), _Mixture(problem, point, moving, at)

    def costs(theta: Array) -> Array:
        """That of the starting density, and what the likelihood adds to it."""
        x[:, at] = theta.reshape(len(x), -1)
        first, whole = start.cost(x[:, at]), problem.for_sampling().cost(x)
        whole[(problem.clipped(x.copy()) != x)[:, at].any(axis=1)] = np.inf
        return np.stack([first, whole - first], axis=-1).reshape(sets, size, 2)

    theta: Array = start.draw(len(x), rng).reshape(sets, size, at.size)
    both, logs, left = costs(theta), np.zeros(sets), 1.0
    for _ in range(_MOST_STEPS):
        cost = both[:, :, 1]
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
        theta, both = (a.reshape(len(x), -1)[chosen].reshape(a.shape) for a in (theta, both))
        for _ in range(_MOVES):
            # Differences between particles have the shape of the posterior, whatever that is.
            first, second = rng.integers(size, size=(2, sets, size))
            length = 10 ** rng.uniform(-0.9, 0.3, (sets, size, 1)) / np.sqrt(at.size)
            trial = theta + length * (theta[own, first] - theta[own, second])
            new = costs(trial)
            accept = (new - both) @ [1, 1 - left] < rng.standard_exponential((sets, size))
            theta[accept], both[accept] = trial[accept], new[accept]
    return None
