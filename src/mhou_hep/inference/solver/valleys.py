"""The global minimum, where it lies at distant values of the free parameters.

Several heavy tails can each absorb another tension, and a quadratic rate has several valleys.
Wherever the rate of a filled bin nearly vanishes, the Poisson cost even has a wall that no local
search crosses. Two things do cross it: least squares, and a scatter of trial points.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks, divide

from ..model.noise import Errors
from .curvature import widths
from .newton import Problem, Solution
from .search import beatable, minimise, poor, retry

#: The trial points for each moving parameter, and how many of the best are followed downhill.
_TRIALS, _FOLLOWED = 256, 6
#: How many values of a free parameter to take from the bins.
_WISHES = 5
#: A cost that no other valley beats, as leaving this one takes a pull of 1.7.
_FAIR = 1.5
#: The most points of a scan along which a valley is followed.
_MOST_FOLLOWED = 50


def lowest(problem: Problem, start: Array, moving: Mask) -> Solution:
    """The global minimum for each row of ``start``. ``moving`` is one row for all."""
    found, model = minimise(problem, start, moving), problem.model
    if model.heavy_modes > 1 or any(block.heavy for block in model.blocks):
        # Of many toys, only those with room to gain are worth the fits.
        few = (found.cost > _FAIR) & (model.size < 10)
        rows = np.flatnonzero(poor(problem, found) | few | (len(start) == 1))
        for some in problem.chunks(rows.size if moving[0, : model.free].any() else 0):
            _from_afar(problem, found, moving, rows[some])
    return revisit(problem, found, moving)


def from_neighbours(problem: Problem, found: Solution, moving: Mask) -> Solution:
    """``found``, the points of a scan, with valleys followed from each point to the next."""
    last = len(found.x) - 1
    rows = beatable(problem, found) if problem.model.heavy_modes > 1 and last else np.arange(0)
    for _ in range(_MOST_FOLLOWED):
        starts = found.x[np.clip(np.concatenate([rows - 1, rows + 1]), 0, last)]
        with np.errstate(all="ignore"):
            changed = np.flatnonzero(retry(problem, found, moving, np.tile(rows, 2), starts))
        if not changed.size:
            break
        rows = np.unique(np.clip([changed - 1, changed + 1], 0, last))
    return found


def _from_afar(problem: Problem, found: Solution, moving: Mask, rows: Any) -> None:
    """Hold each free parameter at other values, and release it from the minimum there."""
    own, x, free = (
        problem.rows(rows),
        found.x[rows],
        np.flatnonzero(moving[0, : problem.model.free]),
    )
    thorough = poor(problem, found)[rows].any() or problem.model.size < 30
    distances = np.outer([-1, 1], [3, 6, 12, 25] if thorough else [4]).ravel()
    offsets = widths(own, x, moving)[:, free, None] * distances
    if thorough:
        offsets = np.concatenate([offsets, _wishes(own, x, free)], axis=2)
    each = rows.repeat(offsets[0].size)
    cells = np.arange(each.size), np.tile(free.repeat(offsets.shape[2]), rows.size)
    starts, held = found.x[each], moving.repeat(each.size, axis=0)
    starts[cells] += offsets.ravel()
    held[cells] = False
    others = minimise(problem.rows(each), problem.clipped(starts), held).x
    _settle(problem, found, moving, retry(problem, found, moving, each, others))


@np.errstate(all="ignore")
def _wishes(problem: Problem, x: Array, free: Any) -> Array:
    """Shifts of each free parameter that suit some bins with no nuisance pulled.

    The tails can absorb what the other bins then lack. The shifts are spread evenly over those
    that the bins ask for, and shaped (rows, parameters, shifts).
    """
    linear = problem.model.linear(x - problem.pulls(x))
    lack, slopes = problem.observed - linear.expected, linear.jacobian[:, free]
    wishes = divide(lack[:, None], slopes)
    order = np.argsort(wishes, axis=2)
    say = np.abs(slopes) * np.sqrt(
        problem.noise.slopes(linear.expected, problem.observed)[1][:, None]
    )
    shares = np.cumsum(np.take_along_axis(np.nan_to_num(say), order, axis=2), axis=2)
    steps = (np.arange(_WISHES)[:, None] + 0.5) / _WISHES * shares[:, :, None, -1:]
    chosen = np.take_along_axis(order, np.argmax(shares[:, :, None] >= steps, axis=3), axis=2)
    return np.nan_to_num(np.take_along_axis(wishes, chosen, axis=2))


def _settle(problem: Problem, found: Solution, moving: Mask, changed: Mask) -> None:
    """Search the tails again from the rows that have changed their valley."""
    if (rows := np.flatnonzero(changed)).size:
        found.adopt(rows, minimise(problem.rows(rows), found.x[rows], moving))


def revisit(problem: Problem, found: Solution, moving: Mask) -> Solution:
    """``found``, with each row replaced in place if a quadratic rate has a lower valley for it."""
    model = problem.model
    free = moving & (np.arange(moving.size) < model.free)
    if len(model.starts) < 2 or not free.any():
        return found
    table, rng = model.table(model.starts[0]), np.random.default_rng(0)
    squares = problem
    if not problem.noise.signed:
        variances = np.where(model.kept, problem.observed.mean(axis=0) + 1, 1e100)
        squares = replace(problem, noise=Errors(variances))
    count = _TRIALS * min(int(free.sum()), 4)
    # Even steps in an angle reach from the finest scale to the farthest.
    angles = rng.permuted(np.tile(np.linspace(-1.56, 1.56, count), (model.free, 1)), axis=1).T
    trials = np.zeros((count, moving.size))
    trials[:, : model.free] = np.tan(angles)
    trials = model.starts.mean(axis=0) + np.ptp(model.starts, axis=0) / 2 * trials
    for some in blocks(len(found.x), 1 + 2**20 // trials.size):
        rows = np.arange(len(found.x))[some]

        def placed(points: Array, held: Array = found.x[rows]) -> Array:
            x = np.where(free, points, held[:, None])
            return problem.clipped(x.reshape(-1, moving.size))

        with np.errstate(all="ignore"):
            each = squares.rows(rows.repeat(len(model.starts)))
            fitted = each.solve(placed(model.starts), free)[0].x
            starts = np.hstack(
                [
                    _best(problem, table, rows, fitted, 2),
                    _best(problem, table, rows, placed(trials), _FOLLOWED),
                ]
            )
            better = retry(problem, found, moving, rows.repeat(starts.shape[1]), placed(starts))
        _settle(problem, found, moving, better & (moving & ~free).any())
    return found


def _best(problem: Problem, table: Array, rows: Any, points: Array, count: int) -> Array:
    """The lowest of the equally many ``points`` of each row, shaped (rows, count, parameters)."""
    each, weights = rows.repeat(len(points) // rows.size), problem.model.weights(points)
    costs = np.concatenate(
        [
            problem.noise.costs(weights[some] @ table, problem.rows(each[some]).observed).sum(
                axis=1
            )
            for some in blocks(len(points), 1 + 2**15 // problem.model.size)
        ]
    )
    order = np.argsort(costs.reshape(rows.size, -1), axis=1)[:, :count, None]
    return np.take_along_axis(points.reshape(rows.size, -1, points.shape[1]), order, axis=1)
