"""The global minimum, where heavy tails allow several.

A tension with the data can be borne, at half its squared pull, or a nuisance can go far out into
its tail and absorb it, at half its own square. Each is a minimum. So wherever a nuisance is pulled
hard, the search starts again from where that nuisance alone would remove the tension; and wherever
it is far out, from its centre. With several heavy-tailed modes this is thorough but no proof.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks

from ..model.yields import Block, Group
from .newton import Problem, Solution, spectrum, take

#: Two minima need a pull of at least 1.7 standard deviations, even with the heaviest tails.
_PULL = 1.2
#: The distances along which to look for the point that absorbs this share of a tension.
_LADDER, _ABSORBED = np.arange(1, 31) * 0.3, 0.7
#: How many of the worst bins give a direction to try, for nuisances that mix.
_WORST = 4
_MOST_ROUNDS = 8
#: The values at which to try a lone heavy-tailed nuisance, and the most bins for which to do so.
_SWEEP, _MOST_SWEPT = np.linspace(-7.25, 7.25, 59), 300


def minimise(problem: Problem, start: Array, moving: Mask) -> Solution:
    """The lowest minimum that can be found for each row of ``start``."""
    if not moving.any():
        return Solution(start, problem.cost(start), np.ones(len(start), dtype=bool))
    size = 1 + 2**21 // (problem.model.size + problem.model.dense**2)
    with np.errstate(all="ignore"):
        parts = [
            _search(problem.rows(some), start[some], take(moving, some))
            for some in blocks(len(start), size)
        ]
    return parts[0] if len(parts) == 1 else Solution(*map(np.concatenate, zip(*parts, strict=True)))


def retry(problem: Problem, found: Solution, moving: Mask, rows: Any, starts: Array) -> Mask:
    """Search again for ``rows``, which may repeat, keep what is better, and tell where it was."""
    if not len(rows):
        return np.zeros(len(found.x), dtype=bool)
    starts = np.where(take(moving, rows), starts, found.x[rows])
    return found.adopt(rows, problem.rows(rows).solve(starts, take(moving, rows))[0])


def _search(problem: Problem, start: Array, moving: Mask) -> Solution:
    model = problem.model
    found, information = problem.solve(start, moving)
    rows, changed = np.arange(len(start)), np.zeros(len(start), dtype=bool)
    if (slow := rows[~found.converged]).size:
        x = found.x[slow]
        for noise in problem.noise.softer():
            x = replace(problem.rows(slow), noise=noise).solve(x, take(moving, slow))[0].x
        changed |= retry(problem, found, moving, slow, x)
    stuck = rows[~found.converged | (found.cost == np.inf)]
    if stuck.size:
        changed |= retry(problem, found, moving, *_fresh(problem, stuck))
    if len(model.starts) > 1 and moving[:, : model.free].any():
        starts = np.tile(model.starts[1:], (len(rows), 1))
        changed |= retry(problem, found, moving, rows.repeat(len(model.starts) - 1), starts)
    modes = model.heavy_modes
    if modes == 1 and model.size <= _MOST_SWEPT:
        changed |= retry(problem, found, moving, *_swept(problem, found, moving))
        # A lone fit can afford to let the free parameters follow.
        modes += bool(len(rows) == 1 and moving[0, : model.free].any())
    if modes > 1:
        changed |= retry(problem, found, moving, *_scattered(problem, found, moving))
    heavy = [block for block in model.blocks if block.heavy]
    for _ in range(_MOST_ROUNDS if heavy or model.groups else 0):
        if changed.any():
            at = np.flatnonzero(changed)
            information[at] = problem.rows(at).solve(found.x[at], take(moving, at))[1]
        rows = rows[found.cost[rows] < np.inf]
        own, x, mobile = problem.rows(rows), found.x[rows], take(moving, rows)
        if not rows.size:
            break
        tries = [_along(own, x, mobile, information[rows], group) for group in model.groups]
        tries += [_by_bin(own, x, mobile, block) for block in heavy]
        which, starts = map(np.concatenate, zip(*tries, strict=True))
        changed = retry(problem, found, moving, rows[which], starts)
        rows = np.flatnonzero(changed)
    return found


def _fresh(problem: Problem, rows: Any) -> tuple[Any, Array]:
    """The nominal point, and others at which the yields may be positive where it has none."""
    model = problem.model
    signs = np.eye(len(model.names), min(model.dense - model.free, 8), -model.free).T
    together = np.arange(len(model.names)) >= model.free
    moves = np.vstack([signs, together])
    rises = np.outer([0, 4, 5.5, 7], together)
    starts = model.starts[0] + np.vstack([rises, 2 * moves, -2 * moves])
    return rows.repeat(len(starts)), problem.clipped(np.tile(starts, (len(rows), 1)))


def poor(problem: Problem, found: Solution) -> Mask:
    """The fits whose chi-squared is two standard deviations too high, which leaves room to gain."""
    size = problem.model.size
    return np.asarray(2 * found.cost > size + 2 * np.sqrt(2 * size))


def beatable(problem: Problem, found: Solution) -> Any:
    """The poor rows; with few bins, even a fair fit can cost more than a nuisance far out."""
    return np.flatnonzero(poor(problem, found) | (found.cost > 4.5) & (problem.model.size < 10))


def _swept(problem: Problem, found: Solution, moving: Mask) -> tuple[Any, Array]:
    """Rows and new starts from the other dips along the only heavy-tailed nuisance.

    Each bin whose yield nears zero bends the cost at its own place, which can give several.
    """
    rows, at = beatable(problem, found), np.r_[problem.model.groups[0].at][0]
    starts = [(rows[:0], found.x[:0])]
    for some in blocks(rows.size, 1 + 2**14 // found.x.shape[1]):
        each = rows[some].repeat(_SWEEP.size)
        x, own = found.x[each], problem.rows(each)
        x[:, at] = own.centres[:, at] + np.resize(_SWEEP, each.size)
        costs = own.cost(x).reshape(-1, _SWEEP.size)
        dips = np.zeros(costs.shape, dtype=bool)
        dips[:, 1:-1] = (costs[:, 1:-1] < costs[:, :-2]) & (costs[:, 1:-1] <= costs[:, 2:])
        new = dips.ravel() & (np.abs(x[:, at] - found.x[each, at]) > 0.3)
        new &= take(moving, each)[:, at]
        starts.append((each[new], x[new]))
    which, points = map(np.concatenate, zip(*starts, strict=True))
    return which, points


def scatter(problem: Problem, count: int) -> Array:
    """Fixed starts, whose heavy-tailed nuisances lie from near the centre to far out."""
    starts = np.tile(problem.model.starts[0], (count, 1))
    if problem.model.heavy_modes == 1:
        out = 2 + 5 * (np.arange(count) + 0.5) / count
        starts[:, problem.model.groups[0].at] = (out * np.resize([1, -1], count))[:, None]
        return problem.clipped(starts)
    widths = np.resize([1.5, 3, 1.5, 2.2], count)[:, None]
    for number, group in enumerate(problem.model.groups):
        shape = count, group.mixing.shape[1]
        theta = widths * np.random.default_rng(number).standard_normal(shape)
        # Far beyond this the yields are astronomical, and the way back is long.
        farthest = np.abs(theta @ group.mixing.T).max(axis=1, keepdims=True, initial=6)
        starts[:, group.at] = theta * 6 / farthest
    return problem.clipped(starts)


def _scattered(problem: Problem, found: Solution, moving: Mask) -> tuple[Any, Array]:
    """The best of many random starts for each poor fit: heavy tails can share a tension."""
    model = problem.model
    rows = beatable(problem, found)
    if not rows.size:
        return rows, found.x[:0]
    # Small models can afford more starts.
    count = int(np.clip((512 + 2**14 // model.size) // rows.size, 4, 96))
    starts = scatter(problem, count)
    each = rows.repeat(count)
    starts = np.where(take(moving, each), np.tile(starts, (rows.size, 1)), found.x[each])
    scout = replace(problem.rows(each), scouting=True, patience=12)
    x, costs, _ = scout.solve(starts, take(moving, each))[0]
    best = (
        np.argsort(costs.reshape(-1, count))[:, : 3 + count // 16]
        + count * np.arange(rows.size)[:, None]
    )
    return each[best.ravel()], x[best.ravel()]


def _doubts(pull: Array, information: Array) -> tuple[Mask, Mask]:
    """Where another minimum may lie further out, and where further in.

    ``information`` is what the data know of the nuisance. At a minimum their force equals
    ``pull``. Going back to the centre changes the yields by at least ``1 / (|pull| + 1)`` slopes.
    """
    outward = (pull**2 > _PULL**2 * information) & (np.abs(pull) > 1e-9)
    inward = (np.abs(pull) > 0.7) & (information < (pull**2 + 4) * (np.abs(pull) + 1) ** 2)
    return outward, inward


def _along(
    problem: Problem, x: Array, moving: Mask, information: Array, group: Group
) -> tuple[Any, Array]:
    """Rows and new starts for dense nuisances, from each mode and from each of the worst bins."""
    model, modes = problem.model, group.mixing.shape[1]
    at = np.arange(model.dense)[group.at]
    directions = np.broadcast_to(np.eye(modes)[:8], (len(x), min(modes, 8), modes))
    if modes > 1:
        r, weights = problem.noise.slopes(model.expected(x), problem.observed)
        worst = np.argsort(-np.nan_to_num(r**2 / weights)[:, group.bins], axis=1)[:, :_WORST]
        whole = problem.pulls(x)[:, None, at]
        directions = np.concatenate([directions, group.mixing[worst], whole], axis=1)
    directions = directions * moving[:, None, at]
    directions /= np.maximum(np.linalg.norm(directions, axis=2, keepdims=True), 1e-100)
    pull = np.vecdot(directions, problem.pulls(x)[:, None, at])
    try:
        covariance = np.linalg.inv(information)
    except np.linalg.LinAlgError:
        values, vectors = spectrum(information)
        covariance = (vectors / np.maximum(values, 1e-13)[:, None]) @ vectors.mT
    variance = np.vecdot(directions @ covariance[:, at[:, None], at], directions)
    known = np.maximum(1 / variance - 1, 1e-12)
    outward, inward = _doubts(pull, known)
    # A nuisance that the other parameters can stand in for meets no tension.
    outward &= np.abs(pull) > 1e-6
    row, column = np.nonzero(outward | inward)
    if not row.size:
        return row, x[:0]
    unit = np.zeros((row.size, x.shape[1]))
    unit[:, at] = directions[row, column] * np.sign(pull[row, column])[:, None]
    size, out, back = np.abs(pull[row, column]), outward[row, column], inward[row, column]
    distance = np.full(row.size, np.nan)
    for some in blocks(row.size, 1 + 2**15 // model.size):
        if (these := np.arange(row.size)[some][out[some]]).size:
            wanted = size[these] / known[row[these], column[these]]
            distance[these] = _absorbing(
                problem.rows(row[these]), x[row[these]], unit[these], wanted
            )
    out = ~np.isnan(distance)
    far, near = x[row] + distance[:, None] * unit, x[row] - size[:, None] * unit
    return np.concatenate([row[out], row[back]]), np.concatenate([far[out], near[back]])


def _absorbing(problem: Problem, x: Array, unit: Array, wanted: Array) -> Array:
    """The distance along ``unit`` that moves the yields by most of ``wanted`` slopes, or NaN."""
    steps = np.concatenate([[0, 1e-4], _LADDER])
    points = x[:, None] + steps[:, None] * unit[:, None]
    yields = problem.model.expected(points.reshape(-1, x.shape[1])).reshape(len(x), steps.size, -1)
    weights = problem.noise.slopes(yields[:, 0], problem.observed)[1]
    products = problem.noise.information(np.nan_to_num(yields[:, 1:] - yields[:, :1]), weights)[
        :, 0
    ]
    moved = 1e-4 * products[:, 1:] / products[:, :1]
    # Yields that fall towards zero can only get so far.
    goal = _ABSORBED * np.minimum(wanted, np.nanmax(moved, axis=1, initial=0))
    enough = moved >= goal[:, None]
    return np.where(enough.any(axis=1), _LADDER[enough.argmax(axis=1)], np.nan)


def bin_costs(problem: Problem, x: Array, bins: slice, expected: Array | None = None) -> Array:
    """The cost of each bin of a channel, with that of its local nuisances."""
    expected = problem.model.expected(x) if expected is None else expected
    costs = problem.noise.costs(expected, problem.observed)[:, bins]
    pulls = problem.pulls(x)
    for block in problem.model.blocks:
        if block.bins == bins:
            costs += pulls[:, block.at] ** 2 / 2
    return np.where(np.isnan(costs), np.inf, costs)


def local_information(problem: Problem, x: Array, moving: Mask, block: Block) -> Array:
    """What each bin's data know of its nuisance, with its other local nuisances profiled."""
    linear = problem.model.linear(x)
    weights = problem.noise.slopes(linear.expected, problem.observed)[1][:, block.bins]
    squares = {
        other.at.start: (slope * moving[:, other.at]) ** 2
        for other, slope in zip(problem.model.blocks, linear.local, strict=True)
        if other.bins == block.bins
    }
    own = squares.pop(block.at.start)
    return weights * own / (1 + weights * sum(squares.values()))


def _by_bin(problem: Problem, x: Array, moving: Mask, block: Block) -> tuple[Any, Array]:
    """Rows and new starts for local nuisances. At fixed dense ones, each bin decides alone."""
    model, pull = problem.model, problem.pulls(x)[:, block.at]
    outward, inward = _doubts(
        pull * moving[:, block.at], local_information(problem, x, moving, block)
    )
    rows = np.flatnonzero((outward | inward).any(axis=1))
    if not rows.size:
        return rows, x[:0]
    problem, x, pull, outward, inward = (
        problem.rows(rows),
        x[rows],
        pull[rows],
        outward[rows],
        inward[rows],
    )
    local = take(moving, rows) & (np.arange(x.shape[1]) >= model.dense)
    far, near = x.copy(), x.copy()
    near[:, block.at] -= pull * inward
    tension = (model.expected(x) - problem.observed)[:, block.bins]
    far[:, block.at] += _LADDER[-1] * np.sign(pull)
    most = 1 - (model.expected(far) - problem.observed)[:, block.bins] / tension
    goal, searching = _ABSORBED * np.fmin(most, 1), outward.copy()
    far[...] = x
    for distance in _LADDER:
        if not searching.any():
            break
        np.copyto(far[:, block.at], x[:, block.at] + distance * np.sign(pull), where=searching)
        left = (model.expected(far) - problem.observed)[:, block.bins]
        searching &= 1 - left / tension < goal
    np.copyto(far[:, block.at], x[:, block.at], where=searching)
    best, costs = x.copy(), bin_costs(problem, x, block.bins) - 1e-4
    for start in (start for start, wanted in ((far, outward), (near, inward)) if wanted.any()):
        other = problem.solve(start, local)[0].x
        theirs = bin_costs(problem, other, block.bins)
        for layer in (layer for layer in model.blocks if layer.bins == block.bins):
            np.copyto(best[:, layer.at], other[:, layer.at], where=theirs < costs)
        costs = np.minimum(costs, theirs)
    moved = (best != x).any(axis=1)
    return rows[moved], best[moved]
