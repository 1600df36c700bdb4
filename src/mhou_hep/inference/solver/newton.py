"""Local minima of the cost by Newton's method, for many points or data sets at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks

from ..model.noise import Noise
from ..model.yields import Linear, Model

#: Twice the predicted fall of the cost, below which one last step ends the search.
_TOLERANCE = 1e-6
#: The longest step of a nuisance. Heavy tails make longer ones overshoot by orders of magnitude.
_STRIDE = 1.5
#: The cost may rise for this many steps, which lets the search cut across a curved valley.
_MEMORY = 4


class Step(NamedTuple):
    """The cost at some points, and Newton's step from there."""

    cost: Array
    step: Array
    #: Twice the fall of the cost that the whole step predicts; infinite at a saddle.
    fall: Array
    #: The share of the step to try first.
    share: Array
    #: The second derivatives in the dense parameters, with the local ones profiled; and the part
    #: of them that holds no residual. Fixed parameters have rows of the identity.
    hessian: Array
    information: Array


class Solution(NamedTuple):
    """One minimum for each point. The cost is infinite where the data are impossible."""

    x: Array
    cost: Array
    converged: Mask

    def adopt(self, rows: Any, other: Solution) -> Mask:
        """Take over the better of ``other``, whose entry i is for row ``rows[i]``, in place."""
        rank = np.where(other.converged, other.cost, other.cost + 1e-3)
        order = np.argsort(rank, kind="stable")
        best = order[np.unique(rows[order], return_index=True)[1]]
        own = np.where(self.converged, self.cost - 1e-5, self.cost + 1e-3)
        best = best[rank[best] < own[rows[best]]]
        for mine, theirs in zip(self, other, strict=True):
            mine[rows[best]] = theirs[best]
        return np.isin(np.arange(len(self.x)), rows[best])


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with data. The arrays have one row for each point, or one row for all."""

    model: Model
    noise: Noise
    observed: Array
    #: The auxiliary measurements, about which the nuisances are constrained; zero for free ones.
    centres: Array
    #: The lower and upper bounds of the free parameters, if there are any.
    bounds: Array | None = None
    #: Whether to take Gauss-Newton steps, which are cheap and safe far from a minimum.
    scouting: bool = False
    #: The most steps of a search.
    patience: int = 400

    def rows(self, which: Any) -> Problem:
        """The problem of some points."""
        if len(self.observed) == len(self.centres) == 1:
            return self
        return replace(self, observed=take(self.observed, which), centres=take(self.centres, which))

    def for_sampling(self) -> Problem:
        """The problem as integrals over its parameters need it."""
        return replace(self, noise=self.noise.for_sampling())

    def chunks(self, points: int) -> Iterator[slice]:
        """Groups of points that are small enough to stay in the cache."""
        model = self.model
        each = (model.size + model.dense) * (model.dense + 2 * len(model.blocks) + 4)
        return blocks(points, max(1, 2**18 // each))

    def pulls(self, x: Array) -> Array:
        """The distances of the nuisances from their centres; zero for free parameters."""
        pulls = x - self.centres
        pulls[:, : self.model.free] = 0
        return pulls

    def cost(self, x: Array, expected: Array | None = None) -> Array:
        """-ln L with the constraints, less that of a perfect fit."""
        with np.errstate(all="ignore"):
            if expected is None:
                return np.concatenate(
                    [
                        self.rows(some).cost(x[some], self.model.expected(x[some]))
                        for some in blocks(len(x), 1 + 2**15 // self.model.size)
                    ]
                )
            pulls = self.pulls(x)
            cost = self.noise.costs(expected, self.observed).sum(axis=1)
            cost += np.vecdot(pulls, pulls) / 2
        cost[np.isnan(cost)] = np.inf
        return cost  # type: ignore[no-any-return]

    def gradient(self, x: Array) -> Array:
        """The derivatives of `cost`."""
        with np.errstate(all="ignore"):
            linear = self.model.linear(x)
            return self._gradient(x, linear, self.noise.slopes(linear.expected, self.observed)[0])

    def _gradient(self, x: Array, linear: Linear, r: Array) -> Array:
        gradient = self.pulls(x)
        gradient[:, : self.model.dense] += (linear.jacobian @ r[:, :, None])[:, :, 0]
        for block, slope in zip(self.model.blocks, linear.local, strict=True):
            gradient[:, block.at] += slope * r[:, block.bins]
        return gradient

    def clipped(self, x: Array) -> Array:
        """``x``, moved inside the bounds in place."""
        if self.bounds is not None:
            free = x[:, : self.model.free]
            np.clip(free, *self.bounds, out=free)
        return x

    @np.errstate(all="ignore")
    def newton(self, x: Array, moving: Mask) -> Step:
        """The step from ``x`` in the parameters that are ``moving``."""
        model, dense = self.model, self.model.dense
        linear = model.linear(x)
        cost = self.cost(x, linear.expected)
        r, weights = self.noise.slopes(linear.expected, self.observed)
        gradient = self._gradient(x, linear, r)
        if self.bounds is not None:
            free, downhill = x[:, : model.free], -gradient[:, : model.free]
            moving = np.broadcast_to(moving, x.shape).copy()
            moving[:, : model.free] &= np.where(
                downhill > 0, free < self.bounds[1], free > self.bounds[0]
            )
        gradient *= moving
        bends = np.zeros((len(x), dense, dense))
        diagonals = [np.ones_like(slope) for slope in linear.local]
        for bend in () if self.scouting else linear.bends:
            bend(r, bends, diagonals)
        force = gradient[:, :dense]
        if model.blocks:
            local = _Local(model, linear, diagonals, weights, gradient, moving)
            weights = weights / local.stiffness
            drift = linear.jacobian @ (weights * local.drift)[:, :, None]
            force = (force - drift[:, :, 0]) * moving[:, :dense]
        information = self.noise.information(linear.jacobian, weights)
        np.einsum("pii->pi", information)[:, model.free :] += 1
        hessian = information + bends
        cost[~np.isfinite(hessian.sum(axis=(1, 2)) + gradient.sum(axis=1))] = np.inf
        usable = moving[:, :dense] & (cost < np.inf)[:, None]
        if not usable.all():
            both, identity = usable[:, :, None] & usable[:, None], np.eye(dense)
            hessian, information = (np.where(both, m, identity) for m in (hessian, information))
        step = np.empty_like(x)
        step[:, :dense], saddle = _descend(hessian, force)
        change = (step[:, None, :dense] @ linear.jacobian)[:, 0]
        if model.blocks:
            change = local.follow(change, step)
        longest = np.abs(step[:, model.free :]).max(axis=1, initial=_STRIDE)
        share = np.fmin(_STRIDE / longest, self.noise.reach(linear.expected, change, self.observed))
        fall = np.where(saddle, np.inf, -np.vecdot(gradient, step))
        return Step(cost, step, fall, share, hessian, information)

    def solve(self, start: Array, moving: Mask) -> tuple[Solution, Array]:
        """The minima downhill from ``start``, and the information near them."""
        x, dense = np.array(start), self.model.dense
        found = Solution(x, np.empty(len(x)), np.zeros(len(x), dtype=bool))
        information = np.empty((len(x), dense, dense))
        for some in self.chunks(len(x)):
            part = Solution(x[some], found.cost[some], found.converged[some])
            self.rows(some)._iterate(part, take(moving, some), information[some])
        return found, information

    def _iterate(self, found: Solution, moving: Mask, information: Array) -> None:
        """Rows drop out of the working arrays as they end."""
        rows, x, problem = np.arange(len(found.x)), found.x.copy(), self
        cost, step, fall, share, _, information[...] = self.newton(x, moving)
        recent = np.repeat(cost[:, None], _MEMORY, axis=1)
        for count in range(1, self.patience + 1):
            settled = fall < _TOLERANCE
            stalled = share * np.minimum(fall, 1e12) < 1e-13
            ended = settled | stalled | (cost == np.inf) | (count == self.patience)
            if ended.any():
                settled &= cost < np.inf
                last = settled & (share == 1)
                x[last] = self.moved(x[last], step[last])
                cost[last] -= fall[last] / 2
                at = rows[ended]
                found.x[at], found.cost[at] = x[ended], cost[ended]
                # Rounding, or a tabulated quantile, can stop the search just short of its goal.
                found.converged[at] = (settled | (fall < 1e-4) | (cost == np.inf))[ended]
                if ended.all():
                    return
                go = ~ended
                rows, x, cost, step, fall, share, recent = (
                    a[go] for a in (rows, x, cost, step, fall, share, recent)
                )
                problem, moving = problem.rows(go), take(moving, go)
            trial = self.moved(x, share[:, None] * step)
            new = problem.newton(trial, moving)
            needed = 1e-4 * share * np.minimum(fall, 1)
            good: Any = new.cost < recent.max(axis=1) - needed
            share /= 4
            good = slice(None) if good.all() else good
            x[good], cost[good], step[good] = trial[good], new.cost[good], new.step[good]
            fall[good], share[good] = new.fall[good], new.share[good]
            information[rows[good]] = new.information[good]
            recent[:, count % _MEMORY] = cost

    def moved(self, x: Array, step: Array) -> Array:
        """``x + step``, where what moves stops at the bounds."""
        return x + step if self.bounds is None else np.where(step == 0, x, self.clipped(x + step))


def take(array: Any, rows: Any) -> Any:
    """Some rows of an array, unless its one row stands for all."""
    return array if len(array) == 1 else array[rows]


class _Local:
    """Eliminates the local nuisances from Newton's equations.

    In one bin their Hessian is ``diag(d) + w j j^T``, so profiling them only divides the weight
    ``w`` of that bin by ``1 + w sum(j^2 / d)`` (the Sherman-Morrison formula).
    """

    def __init__(
        self,
        model: Model,
        linear: Linear,
        diagonals: list[Array],
        weights: Array,
        gradient: Array,
        moving: Mask,
    ) -> None:
        self.weights, self.parts = weights, []
        for block, slope, d in zip(model.blocks, linear.local, diagonals, strict=True):
            slope, force = slope * moving[:, block.at], gradient[:, block.at]
            # Damping bin by bin keeps one flat direction from shortening the step of all.
            least = np.abs(force) / _STRIDE + 0.05 - weights[:, block.bins] * slope**2
            d = np.maximum(d, least)
            d[np.abs(d) < 1e-3] = 1e-3
            self.parts.append((block, slope, d, force))
        negative = np.zeros(weights.shape, dtype=np.int8)
        for block, _, d, _ in self.parts:
            negative[:, block.bins] += d < 0
        self._sum()
        # One negative entry is harmless where the data make up for it.
        if (concave := (negative > 1) | (negative == 1) & (self.stiffness > -1e-3)).any():
            for block, _, d, _ in self.parts:
                np.maximum(d, 0.5, out=d, where=concave[:, block.bins])
            self._sum()

    def _sum(self) -> None:
        softness, self.drift = np.zeros((2, *self.weights.shape))
        for block, slope, d, force in self.parts:
            softness[:, block.bins] += slope**2 / d
            self.drift[:, block.bins] += slope * force / d
        self.stiffness = 1 + self.weights * softness

    def follow(self, change: Array, step: Array) -> Array:
        """Fill in the local part of a step whose dense part makes ``change``; give the total."""
        total: Array = (change - self.drift) / self.stiffness
        for block, slope, d, force in self.parts:
            step[:, block.at] = -(force + slope * (self.weights * total)[:, block.bins]) / d
        return total


def spectrum(hessian: Array) -> tuple[Array, Array]:
    """The eigenvalues of matrices scaled to a unit diagonal, and the unscaled eigenvectors."""
    scale = np.sqrt(np.abs(np.einsum("...ii->...i", hessian)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(hessian / scale[..., None] / scale[..., None, :])
    return values, vectors / scale[..., None]


def _descend(hessian: Array, force: Array) -> tuple[Array, Any]:
    """Newton's step, turned downhill where the curvature is negative; and which rows have that."""
    with contextlib.suppress(np.linalg.LinAlgError):
        pivots = np.einsum("pii->pi", np.linalg.cholesky(hessian))
        if np.all(pivots**2 > 1e-13 * np.einsum("pii->pi", hessian)):
            return -np.asarray(np.linalg.solve(hessian, force[:, :, None]), float)[:, :, 0], False
    values, vectors = spectrum(hessian)
    along = -(force[:, None] @ vectors)[:, 0] / np.maximum(np.abs(values), 1e-13)
    concave = values < -1e-7
    # At a saddle the force vanishes, so take a step that gains something in any case.
    least = np.where(concave, 0.3 / np.sqrt(np.abs(values)), 0)
    along = np.copysign(np.maximum(np.abs(along), least), along)
    step = (vectors @ along[:, :, None])[:, :, 0]
    fixed = (
        (force == 0)
        & (np.count_nonzero(hessian, axis=2) == 1)
        & ~(np.einsum("pii->pi", hessian) < 0)
    )
    return np.where(fixed, 0.0, step), concave.any(axis=1)
