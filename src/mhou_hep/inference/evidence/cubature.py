"""The mean of ``exp(-cost)`` over a box, where it has narrow peaks, ridges or several of them.

Up to three dimensions, cells are halved wherever a nested Clenshaw-Curtis rule is unsure, or the
cost falls steeply enough to hide a peak between the nodes. Beyond that, particles follow the
density as the cost is switched on (sequential Monte Carlo).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array

Cost = Callable[[Array], Array]
#: Between the nodes the cost may fall by this share of its range at the nodes.
_DIP = 0.15
#: A rule can be trusted to see everything in a cell whose costs span less than this.
_RESOLVED = 25.0
#: The sets of particles, whose scatter gives the error, and the size of each.
_SETS, _PARTICLES = 8, 1024


class Integral(NamedTuple):
    """ln of the mean, with its error."""

    log: float
    error: float
    #: The lower and upper corners of the cells that matter, shaped (2, cells, dimensions).
    cells: Array
    #: The corners and sizes of all cells in the unit cube, from which another integral can start.
    partition: tuple[Array, Array] | None = None


@functools.cache
def _rule(count: int) -> tuple[Array, Array]:
    """Nodes on [0, 1] and their weights."""
    angles, orders = np.linspace(np.pi, 0, count), np.arange(count)
    moments = np.zeros(count)
    moments[::2] = 1 / (1 - orders[::2] ** 2)
    return (1 + np.cos(angles)) / 2, np.linalg.solve(np.cos(np.outer(orders, angles)), moments)


@functools.cache
def _product(dimensions: int) -> tuple[Array, Array]:
    """Nodes in the unit cube; the weights of the rule, and of its coarse twin along each axis."""
    count = 17 if dimensions == 1 else 9
    (nodes, fine), coarse = _rule(count), np.zeros(count)
    coarse[::2] = _rule(count // 2 + 1)[1]
    weights = [
        np.ravel(math.prod(np.ix_(*[coarse if i == twin else fine for i in range(dimensions)])))
        for twin in range(-1, dimensions)
    ]
    grid = np.meshgrid(*[nodes] * dimensions, indexing="ij")
    return np.reshape(grid, (dimensions, -1)).T, np.array(weights).T


def mean(
    cost: Cost,
    low: Array,
    high: Array,
    *,
    tolerance: float,
    most: int,
    partition: tuple[Array, Array] | None = None,
) -> Integral:
    """Integrate to a relative ``tolerance``, but stop refining after ``most`` evaluations."""

    def unit(points: Array) -> Array:
        return cost(low + points * (high - low))

    with np.errstate(all="ignore"):
        if len(low) > 3:
            found = _by_particles(unit, len(low))
        else:
            found = _by_cells(unit, *(partition or _quartered(len(low))), tolerance, most)
    return found._replace(cells=low + found.cells * (high - low))


def _survey(cost: Cost, corner: Array, size: Array) -> list[Array]:
    """Of each cell: its corner, its size, ln of its integral and error, and the axis to halve."""
    cells, dimensions = corner.shape
    nodes, weights = _product(dimensions)
    values = cost((corner[:, None] + size[:, None] * nodes).reshape(-1, dimensions))
    values = values.reshape(cells, -1)
    least, possible = values.min(axis=1), values < np.inf
    above = np.where(possible, values - least[:, None], 0)
    span, scale = above.max(axis=1), np.log(size).sum(axis=1) - least
    sums = (np.exp(-above) * possible) @ weights
    misses = np.abs(sums[:, 1:] - sums[:, :1])
    doubt = np.where(span > _RESOLVED, _DIP * span, np.log(misses.sum(axis=1)))
    # At the edge of the possible, few nodes say little of what lies between them.
    edge = (possible.mean(axis=1) < 0.3) & (size.max(axis=1) > 2.0 ** (-16 / dimensions))
    doubt = np.where(edge, np.maximum(doubt, least), doubt)
    cube = above.reshape(cells, *[round(len(nodes) ** (1 / dimensions))] * dimensions)
    rough = [np.abs(np.diff(cube, axis=i + 1)).reshape(cells, -1).sum(1) for i in range(dimensions)]
    axis = np.where(span > _RESOLVED, np.argmax(rough, axis=0), misses.argmax(axis=1))
    axis = np.where(edge | (least == np.inf), size.argmax(axis=1), axis)
    doubt = np.where(least < np.inf, doubt + scale, -np.inf)
    return [corner, size, np.log(sums[:, 0]) + scale, doubt, axis]


def _halved(corner: Array, size: Array, axis: Array) -> tuple[Array, Array]:
    cut = size * (np.arange(size.shape[1]) == axis[:, None]) / 2
    return np.vstack([corner, corner + cut]), np.vstack([size - cut] * 2)


def _quartered(dimensions: int) -> tuple[Array, Array]:
    corner, size = np.zeros((1, dimensions)), np.ones((1, dimensions))
    for axis in range(max(dimensions, 2)):
        corner, size = _halved(corner, size, np.full(len(size), axis % dimensions))
    return corner, size


def _by_cells(cost: Cost, corner: Array, size: Array, tolerance: float, most: int) -> Integral:
    state, spent, each = _survey(cost, corner, size), 0, len(_product(size.shape[1])[0])
    while True:
        corner, size, logs, doubts, axes = state
        total = np.logaddexp.reduce(logs)
        error = float(np.exp(np.logaddexp.reduce(doubts) - total))
        split = doubts > total + math.log(tolerance / (1 + np.sum(doubts > total - 12)))
        if total == -np.inf:
            split[:], error = len(size) * each < 2e4, 0.0
        elif error < tolerance:
            break
        elif not split.any():
            split = doubts > total + math.log(tolerance / len(doubts))
        split &= size[np.arange(len(size)), axes.astype(int)] > 1e-14
        if not split.any() or (spent := spent + 2 * each * split.sum()) > most:
            break
        new = _survey(cost, *_halved(corner[split], size[split], axes[split]))
        state = [np.concatenate([old[~split], n]) for old, n in zip(state, new, strict=True)]
    matter = logs > total - 13
    return Integral(
        float(total), error, np.array([corner, corner + size])[:, matter], (corner, size)
    )


def _by_particles(cost: Cost, dimensions: int) -> Integral:
    # A set that steers itself is biased, so a first one lays the course for the others.
    rng, course = np.random.default_rng(0), list[tuple[float, Array]]()
    logs = np.array([_annealed(cost, dimensions, rng, course) for _ in range(_SETS + 1)])[1:]
    total = np.logaddexp.reduce(logs) - math.log(_SETS)
    error = np.nan_to_num(np.exp(logs - total).std(ddof=1)) / math.sqrt(_SETS)
    return Integral(float(total), float(error), np.array([[[0.0]], [[1.0]]]))


def _annealed(
    cost: Cost, dimensions: int, rng: np.random.Generator, course: list[tuple[float, Array]]
) -> float:
    """ln of the mean. ``course`` has the step and the particles of each stage, or is given them."""
    x = rng.random((_PARTICLES, dimensions))
    values, left, log, stage = cost(x), 1.0, 0.0, 0
    while left > 0 and (possible := values < np.inf).any():
        above, laid = values - values.min(), stage < len(course)
        step = course[stage][0] if laid else left
        while (w := np.exp(-step * above)).sum() ** 2 < 0.6 * possible.sum() * (w @ w) * (not laid):
            step *= 0.7
        log, left = log + math.log(w.mean()) - step * values.min(), left - step
        picks = np.searchsorted(np.cumsum(w) / w.sum(), (np.arange(len(x)) + rng.random()) / len(x))
        x, values = x[picks], values[picks]
        course += [] if laid else [(step, x.copy())]
        guide, stage = course[stage][1], stage + 1
        for _ in range(5 * dimensions if left else 0):
            # Differences between particles have the shape of the density, and can join its peaks.
            a, b = guide[rng.integers(len(x), size=(2, len(x)))]
            trial = x + np.exp(rng.uniform(-1.5, 0, (len(x), 1))) * (a - b)
            inside, new = ((trial >= 0) & (trial <= 1)).all(axis=1), np.full(len(x), np.inf)
            new[inside] = cost(trial[inside])
            taken = (1 - left) * (new - values) < rng.exponential(size=len(x))
            x[taken], values[taken] = trial[taken], new[taken]
    return log if not left else -math.inf
