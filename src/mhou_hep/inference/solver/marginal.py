"""The likelihood integrated over the nuisances, with its numerical error.

Local nuisances are integrated bin by bin. Of the dense ones, the least Gaussian is integrated by
quadrature. At each of its nodes the others are profiled again, which follows a curved valley, and
then sampled about that minimum; with several heavy tails, the stiff ones are profiled once more
for each sample of the soft ones. Every rule has a coarser twin, and their difference is its error.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks
from mhou_hep.core.distribution.posterior import Index
from mhou_hep.core.errors import MhouError

from ..model.yields import Block
from .annealing import annealed
from .newton import Problem, spectrum
from .search import bin_costs, local_information, minimise

_LOG_ROOT = math.log(2 * math.pi) / 2
#: Nodes reach this far beyond the minimum and the centre, in units of the prior's width.
_REACH = 7.0
#: Independent sets of samples, whose scatter gives the Monte Carlo error.
_SETS = 8
#: One in this many samples is drawn this much wider, so that no weight can grow large.
_WIDE = 4, 2.0
#: A parameter is stiff if the data shrink its variance by this factor.
_STIFF = 3.0
#: An error in ln L above which a point is worth a second method.
_DOUBTFUL = 0.04
#: The pull of a bin from which several heavy tails can have several valleys, and the error in
#: ln L that samples about one of them can then have.
_TENSE, _OVERLOOKED = 2.0, 0.5
#: A rise of a bin's cost from which it is not worth a fit.
_HOPELESS = 300.0
#: The most steps towards the centre of a sample's stiff parameters.
_PATIENCE = 15
#: The most evaluations of a bin.
_MOST_WORK = 2e10


def integrate(problem: Problem, best: Array, moving: Mask, samples: int) -> tuple[Array, Array]:
    """-ln of the integral about each profiled point ``best``, and deviations that bound its error.

    The deviations are shaped (points, sources), and add in quadrature. Free parameters that are
    ``moving`` have a flat prior of unit density.
    """
    model = problem.model
    dense = np.flatnonzero(moving[0, : model.dense])
    local = [block for block in model.blocks if moving[0, block.at].any()]
    nodes = 1 if not dense.size else 257 if dense.size == 1 and not local else 49
    each = 1 if dense.size < 2 else 2 * _WIDE[0] * _SETS * math.ceil(samples / 1024)
    layers = [[b for b in local if b.bins.start == s] for s in {b.bins.start for b in local}]
    inner = sum(math.prod(_nodes(block) for block in own) for own in layers) or 1
    if len(best) * nodes * each * inner * model.size > _MOST_WORK:
        raise MhouError(
            f"Marginalising needs more than {_MOST_WORK:g} evaluations of a bin here. Take fewer "
            "points, bins or nuisances per bin, or use the profile."
        )
    with np.errstate(all="ignore"):
        roles = _roles(problem, best, moving, dense)
        parts = [
            _integrate(problem, best[some], moving, roles, nodes, each, layers)
            for some in blocks(len(best), 1 + 2**20 // (nodes * each * best.shape[1]))
        ]
    cost, deviations = map(np.concatenate, zip(*parts, strict=True))
    deviations = np.nan_to_num(deviations)
    if model.heavy_modes > 1 and dense.size > 1:
        _second_opinion(problem, best, moving, samples, cost, deviations)
    return cost + _LOG_ROOT * moving[0, model.free :].sum(), deviations


def _second_opinion(
    problem: Problem, best: Array, moving: Mask, samples: int, cost: Array, deviations: Array
) -> None:
    """Replace, in place, doubtful points that matter by sequential Monte Carlo.

    Several heavy tails can share a tension in many ways. Samples about one minimum then have rare,
    large weights, and underestimate their own error.
    """
    model, errors = problem.model, np.linalg.norm(deviations, axis=1)
    latent = [problem.pulls(best)[:, group.at] @ group.mixing.T for group in model.groups]
    tense = np.abs(np.hstack(latent)).max(axis=1) > _TENSE
    doubtful = np.flatnonzero((tense | (errors > _DOUBTFUL)) & (cost < cost.min() + 25))
    work = doubtful.size * samples * 200 * model.size
    if moving[0, model.dense :].any() or work > _MOST_WORK / 10:
        doubtful = doubtful[:0]
    # This stands wherever the second method does not look.
    deviations[tense, 0] = np.hypot(deviations[tense, 0], _OVERLOOKED)
    for i in doubtful:
        with np.errstate(all="ignore"):
            logs = annealed(problem, best[i], moving, _SETS, max(samples // 4, 64))
        if logs is None:
            continue
        total, scatter = _pooled(logs[None])
        if tense[i] or np.linalg.norm(scatter) < 2 * errors[i]:
            # Either method errs by overlooking a region, so a larger first result is a doubt.
            doubt = max(-total[0] - cost[i] - errors[i], 0)
            cost[i], deviations[i] = -total[0], np.append([doubt, 0], scatter)


def _pooled(sets: Array) -> tuple[Array, Array]:
    """ln of the mean over the sets, from logarithms shaped (points, sets); and its deviations."""
    total = _total(sets, axis=1) - math.log(_SETS)
    return total, np.expm1(sets - total[:, None]) / math.sqrt(_SETS * (_SETS - 1))


def _nodes(block: Block) -> int:
    return 49 if block.heavy else 21


def _hessians(problem: Problem, x: Array, moving: Mask, at: Index) -> Array:
    problem = problem.for_sampling()
    chunks = [problem.newton(x[some], moving).hessian for some in problem.chunks(len(x))]
    return np.concatenate(chunks)[:, at[:, None], at]


def _roots(problem: Problem, x: Array, moving: Mask, at: Index) -> Array:
    """Lower triangles ``R``, with ``R R^T`` the local covariance of the dense parameters ``at``."""
    hessians = _hessians(problem, x, moving, at)
    try:
        return np.linalg.cholesky(np.linalg.inv(hessians))
    except np.linalg.LinAlgError:
        values, vectors = spectrum(hessians)
        roots = vectors / np.sqrt(np.maximum(np.abs(values), 1e-12))[:, None]
        triangle: Any = np.linalg.qr(roots.mT, mode="r")
        return triangle.mT  # type: ignore[no-any-return]


def _log_volume(roots: Array) -> Array:
    return np.log(np.abs(np.einsum("pii->pi", roots))).sum(axis=1)  # type: ignore[no-any-return]


def _roles(problem: Problem, best: Array, moving: Mask, dense: Index) -> tuple[int | None, Mask]:
    """The parameter for the quadrature, and the stiff ones among the rest.

    The first is the heavy-tailed one that the data confine least. The stiff ones are picked in turn
    by how much the data know of them beyond those picked before.
    """
    model, stiff = problem.model, np.zeros(best.shape[1], dtype=bool)
    if not dense.size:
        return None, stiff
    middle = best[[np.argmin(problem.cost(best))]]
    rank = np.minimum(np.linalg.norm(_roots(problem, middle, moving, dense)[0], axis=1), 0.99)
    rank[dense < model.free] = 0
    for group in model.groups:
        rank[np.isin(dense, np.r_[group.at])] += 1
    rest = np.delete(dense, np.argmax(rank))
    left = _hessians(problem, middle, moving, rest)[0]
    # Only heavy tails bend a valley enough to be worth the extra fits.
    for _ in range(rest.size if np.sum(rank >= 1) > 1 else 0):
        pivot = np.argmax(left.diagonal())
        if left[pivot, pivot] < _STIFF:
            break
        stiff[rest[pivot]] = True
        left = left - np.outer(left[pivot], left[pivot]) / left[pivot, pivot]
    return int(dense[np.argmax(rank)]), stiff


def _rule(centre: Array, width: Array, low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """Nodes ``centre + width sinh(u)``, even in ``u``, on a new first axis; and log weights."""
    u = np.linspace(np.arcsinh((low - centre) / width), np.arcsinh((high - centre) / width), count)
    weights = width * np.cosh(u) * (u[1] - u[0])
    weights[[0, -1]] /= 2
    return centre + width * np.sinh(u), np.log(weights)


def _nuisance_rule(x: Array, pull: Array, width: Array, count: int) -> tuple[Array, Array]:
    low, high = x - np.maximum(pull, 0) - _REACH, x - np.minimum(pull, 0) + _REACH
    return _rule(x, np.clip(2 * width, 1e-9, 2), low, high, count)


def _with_twin(logs: Array, margins: Array | None) -> tuple[Array, Array]:
    """ln of a rule's sum over ``logs[0]``, and of its coarser twin's over ``logs[-1]``.

    Where ``margins`` changes sign between two nodes the integrand ends, and the last node before
    that stands for all the way to the end.
    """
    sums = []
    for step, terms in ((1, logs[0]), (2, logs[-1, ::2])):
        shares: Any = 1.0
        if margins is not None:
            own = np.nan_to_num(margins[::step], posinf=1e100)
            padded = np.concatenate([own[:1], own, own[-1:]])
            sides = [np.where(n < 0, own / (own - n), 0.5) for n in (padded[:-2], padded[2:])]
            shares = np.where(own < 0, 0, sides[0] + sides[1])
        sums.append(_total(terms + np.log(step * shares)))
    return sums[0], sums[1]


def _total(logs: Array, axis: int = 0) -> Array:
    """``ln sum exp``."""
    top = np.nan_to_num(logs.max(axis=axis), neginf=0)
    return np.log(np.exp(logs - np.expand_dims(top, axis)).sum(axis=axis)) + top  # type: ignore[no-any-return]


def _integrate(
    problem: Problem,
    best: Array,
    moving: Mask,
    roles: tuple[int | None, Mask],
    nodes: int,
    each: int,
    layers: Sequence[Sequence[Block]],
) -> tuple[Array, Array]:
    model, points, (outer, stiff) = problem.model, len(best), roles
    x, weights, moving = best, np.zeros((1, points)), moving.copy()
    if outer is not None:
        dense = np.flatnonzero(moving[0, : model.dense])
        width = np.linalg.norm(
            _roots(problem, best, moving, dense)[:, dense == outer][:, 0], axis=1
        )
        if outer >= model.free:
            values, weights = _nuisance_rule(
                best[:, outer], problem.pulls(best)[:, outer], width, nodes
            )
        else:
            low, high = (-np.inf, np.inf) if problem.bounds is None else problem.bounds[:, outer]
            ends = (np.clip(best[:, outer] + side * 30 * width, low, high) for side in (-1, 1))
            values, weights = _rule(best[:, outer], 2 * width, *ends, nodes)  # type: ignore[call-arg]
        x, moving[0, outer] = np.tile(best, (nodes, 1)), False
        x[:, outer] = values.ravel()
    x, cost, _ = problem.solve(x, moving)[0] if moving.any() else minimise(problem, x, moving)
    peak = weights - cost.reshape(nodes, points)
    matter = np.flatnonzero(peak > peak.max(axis=0) - 16)
    logs = np.full((2, nodes * points, _SETS), -np.inf)
    if not moving.any():
        logs[...] = -cost[:, None]
    elif matter.size:
        logs[:, matter] = _sampled(
            problem, x[matter], matter // points, moving, stiff, each, layers
        )
    fine, coarse = logs.reshape(2, nodes, points, _SETS) + weights[:, :, None]
    margins = _least_margins(problem, x) if nodes > 1 and not moving.any() else None
    margins = None if margins is None else margins.reshape(nodes, points, 1)
    sets, sparse = _with_twin(fine[None], margins) if nodes > 1 else (fine[0], fine[0])
    total, scatter = _pooled(sets)
    twins = [_total(coarse) if layers else sets, sparse]
    deviations = [_total(twin, axis=1) - math.log(_SETS) - total for twin in twins]
    return -total, np.column_stack([*deviations, scatter])


def _least_margins(problem: Problem, x: Array) -> Array | None:
    """How far each point is from its nearest wall, if there are any."""
    least = []
    for some in problem.chunks(len(x)):
        margins = problem.noise.margins(problem.model.expected(x[some]), problem.observed)
        if margins is None:
            return None
        least.append(margins.min(axis=1))
    return np.concatenate(least)


def _sampled(
    problem: Problem,
    x: Array,
    node: Index,
    moving: Mask,
    stiff: Mask,
    each: int,
    layers: Sequence[Sequence[Block]],
) -> Array:
    """ln of the integral over all that moves, shaped (fine and coarse, points, sets)."""
    at = np.flatnonzero(moving[0, : problem.model.dense])
    if not at.size:
        return _with_locals(problem, x, moving, layers)[:, :, None]
    rng, (every, factor) = np.random.default_rng(0), _WIDE
    half = rng.standard_normal((node.max() + 1, each // 2, at.size))[node]
    half[:, ::every] *= factor
    unit = np.stack([half, -half], axis=2).reshape(len(x), each, at.size)
    square = np.vecdot(unit, unit)
    density = np.logaddexp(
        math.log(1 - 1 / every) - square / 2,
        -math.log(every) - at.size * math.log(factor) - square / (2 * factor**2),
    )
    inner = np.zeros_like(moving)
    inner[0, at] = stiff[at]
    at = at[np.argsort(stiff[at], kind="stable")]
    soft, roots = int(np.sum(~stiff[at])), _roots(problem, x, moving, at)
    first = soft if soft and inner.any() else at.size
    drawn = np.repeat(x[:, None], each, axis=1)
    drawn[:, :, at] += unit[:, :, :first] @ roots[:, :, :first].mT
    flat, density = (
        drawn.reshape(-1, x.shape[1]),
        density - _log_volume(roots[:, :first, :first])[:, None],
    )
    if first < at.size:
        inner[0, problem.model.dense :] = moving[0, problem.model.dense :]
        # Any centre gives a right weight, so stragglers are not waited for.
        flat = replace(problem, patience=_PATIENCE).solve(flat, inner)[0].x
        roots = _roots(problem, flat, inner, at[first:])
        flat[:, at[first:]] += (roots @ unit[:, :, first:].reshape(len(flat), -1, 1))[:, :, 0]
        density -= _log_volume(roots).reshape(density.shape)
    logs = _with_locals(problem, flat, moving, layers)
    if problem.bounds is not None:
        logs[:, ((problem.clipped(flat.copy()) != flat) & moving).any(axis=1)] = -np.inf
    logs = logs.reshape(2, len(x), each) - density + at.size * _LOG_ROOT
    return _total(logs.reshape(2, len(x), _SETS, -1), axis=3) - math.log(each / _SETS)


def _with_locals(
    problem: Problem, x: Array, moving: Mask, layers: Sequence[Sequence[Block]]
) -> Array:
    """ln of the integral over the local nuisances, shaped (fine and coarse, points)."""
    if not layers:
        return np.tile(-problem.for_sampling().cost(x), (2, 1))
    logs = np.empty((2, len(x)))
    local = moving & (np.arange(x.shape[1]) >= problem.model.dense)
    work = max(math.prod(map(_nodes, own)) for own in layers) * problem.model.size
    for some in blocks(len(x), 1 + 2**16 // work):
        found = problem.solve(x[some], local)[0].x
        logs[:, some] = -problem.cost(found)
        for own in layers:
            by_bin = _by_bin(problem, found, local, own) + bin_costs(problem, found, own[0].bins)
            logs[:, some] += by_bin.sum(axis=2)
    return np.where(np.isnan(logs), -np.inf, logs)


def _by_bin(problem: Problem, x: Array, moving: Mask, layers: Sequence[Block]) -> Array:
    """ln of each bin's integral about its minimum ``x``, shaped (fine and coarse, points, bins)."""
    (block, *rest), count = layers, _nodes(layers[0])
    width = 1 / np.sqrt(1 + np.nan_to_num(local_information(problem, x, moving, block)))
    values, weights = _nuisance_rule(x[:, block.at], problem.pulls(x)[:, block.at], width, count)
    # A fixed nuisance keeps its value at all nodes, which then share a weight of one.
    values = np.where(moving[:, block.at], values, x[:, block.at])
    weights = np.where(moving[:, block.at], weights, weights - _total(weights))
    nodes, moving = np.tile(x, (count, 1)), moving.copy()
    nodes[:, block.at], moving[:, block.at] = values.reshape(len(nodes), -1), False
    margins = None
    if rest:
        # Far in a heavy tail a bin weighs nothing, and its fit would hold up those of all others.
        give = 1 + sum(local_information(problem, nodes, moving, other) for other in rest)
        floor = np.tile(bin_costs(problem, x, block.bins), (count, 1))
        useful = bin_costs(problem, nodes, block.bins) / give < floor + _HOPELESS
        inner = np.zeros(nodes.shape, dtype=bool)
        for other in rest:
            inner[:, other.at] = moving[:, other.at] & useful
        logs = _by_bin(problem, problem.solve(nodes, inner)[0].x, moving, rest)
    else:
        expected = problem.model.expected(nodes)
        logs = -bin_costs(problem, nodes, block.bins, expected)[None]
        if (margins := problem.noise.margins(expected, problem.observed)) is not None:
            margins = margins[:, block.bins].reshape(values.shape)
    logs = np.nan_to_num(logs.reshape(-1, *values.shape) + weights, nan=-np.inf, neginf=-np.inf)
    return np.array(_with_twin(logs, margins))
