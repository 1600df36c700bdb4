"""-ln L as a function of some free parameters, with the nuisances taken care of."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks
from mhou_hep.core.errors import MhouError, warn

from ..likelihood.questions import Likelihood
from ..solver import marginal
from ..solver.search import minimise
from . import anchors, views

#: What to do with the nuisances. "gaussian" profiles them, with each theory band read as the
#: Gaussian of the same 68.27% interval; "fixed" leaves them at their nominal values.
Treatment = Literal["marginalise", "profile", "gaussian", "fixed"]
#: Points whose -ln L lies this far above the lowest are negligible in any integral.
_FAR = 20.0
_SAMPLES = 1024
#: Up to this many points are all integrated, as the differences of a curvature need.
_FEW = 16
#: The factor by which the sample grows at each stage of an approach.
_STAGE = 6.0


def treated(like: Likelihood, nuisances: Any) -> tuple[Likelihood, Treatment]:
    """The likelihood to work on, and the plainest treatment that does the same."""
    views.need_counts(like)
    if not isinstance(nuisances, str) or nuisances not in get_args(Treatment):
        choices = ", ".join(f'"{choice}"' for choice in get_args(Treatment))
        raise MhouError(f"nuisances is {nuisances!r}. Use one of {choices}.")
    if len(like.names) == len(like.free):
        return like, "fixed"
    return (views.gaussian(like), "profile") if nuisances == "gaussian" else (like, nuisances)  # type: ignore[return-value]


class Surface:
    """The cost, -ln L less that of a perfect fit, at rows of values of the parameters ``names``.

    Other free parameters, and nuisances that ``point`` names, are held at ``point``.
    """

    def __init__(
        self, like: Likelihood, names: Sequence[str], point: Mapping[str, Any], nuisances: Any
    ) -> None:
        self.like, self.treatment = treated(like, nuisances)
        self.at, self.x = [like.position(name) for name in names], like.vector(**point)
        self.moving = like.moving([*range(like.model.free), *map(like.position, point)])
        if self.treatment == "fixed" or not self.moving.any():
            self.treatment, self._templates = "fixed", Templates(self.like, self.x)
        #: Whether costs far above the lowest are only lower bounds. See `_approached`.
        self.levels_off = self.treatment != "fixed" and self.like.model.heavy_modes > 1
        #: The lowest cost so far, and where it was found.
        self.lowest, self.best = np.inf, self.x[self.at]
        self._least_volume = np.inf
        self._integrals: list[tuple[Array, Array]] = []

    @property
    def error(self) -> float:
        """The numerical error of the costs so far, averaged with the likelihood as the weight."""
        if not self._integrals or self.lowest == np.inf:
            return 0.0
        costs, errors = map(np.concatenate, zip(*self._integrals, strict=True))
        return float(np.average(errors, weights=np.exp(costs.min() - costs)))

    def rows(self, values: Array) -> Array:
        """All parameters."""
        x = np.repeat(self.x[None], len(values), axis=0)
        x[:, self.at] = values
        return x

    def __call__(self, values: Array) -> Array:
        cost = np.empty(len(values))
        for some in blocks(len(values), 1 + min(2**16, 2**21 // (self.x.size + 1))):
            with np.errstate(all="ignore"):
                x = self.rows(values[some])
                cost[some] = self._templates(x) if self.treatment == "fixed" else self._fitted(x)
            if cost[i := some.start + np.argmin(cost[some])] < self.lowest:
                self.lowest, self.best = float(cost[i]), values[i].copy()
        return cost

    def _approached(self, x: Array) -> tuple[Array, Mask]:
        """Move ``x`` towards the minima as the data are switched on; tell which rows matter.

        Several heavy tails are slow to absorb a large tension. A smaller sample has less, and its
        minimum is a lower bound, so most rows far from the peak end early. They get that bound.
        """
        cost, matter = self.like.problem.cost(x), np.ones(len(x), dtype=bool)
        if not self.levels_off:
            return cost, matter
        tension = np.nan_to_num(cost, posinf=0)
        best = self.like.problem.solve(x[[np.argmin(cost)]], self.moving)[0].cost[0]
        limit = min(self.lowest - min(self._least_volume, 0), best) + _FAR
        for power in range(int(np.log(max(tension.max() / _FAR, 1)) / np.log(_STAGE)), 0, -1):
            rows = np.flatnonzero(matter & (tension > _FAR * _STAGE**power))
            problem = views.scaled(self.like, _STAGE**-power).problem
            x[rows], cost[rows], converged = problem.solve(x[rows], self.moving)[0]
            matter[rows] = ~converged | (cost[rows] < limit)
        return cost, matter

    def _fitted(self, x: Array) -> Array:
        problem, (cost, matter) = self.like.problem, self._approached(x)
        converged = ~matter
        if matter.any():
            x[matter], cost[matter], converged[matter] = minimise(problem, x[matter], self.moving)
        near = cost < min(self.lowest, cost.min()) + _FAR
        if failed := int(np.sum(near & ~converged)):
            warn(f"At {failed} points the nuisances did not converge. ln L may be too low there.")
        if self.levels_off and len(self.at) < 4:
            # A jump between a bound and a true cost would look like the flank of a peak.
            np.minimum(cost, min(self.lowest, cost.min()) + 2 * _FAR, out=cost, where=cost < np.inf)
        if self.treatment == "profile" or not np.isfinite(cost).any():
            return cost
        return self._integrated(x, cost, matter)

    def _integrated(self, x: Array, cost: Array, matter: Mask) -> Array:
        """The integral is the costly part. Where it cannot matter, the profile stands in for it."""
        found, lowest = cost.copy(), self.lowest
        done, todo = np.zeros(len(x), dtype=bool), np.arange(len(x)) == np.argmin(cost)
        while todo.any():
            rows = x[todo]
            if self.levels_off and len(rows) > _FEW:
                # The volume of the nuisances changes far more slowly than their profile.
                found[todo], errors = anchors.corrected(
                    rows[:, self.at], cost[todo], lowest, partial(self._integrals_at, rows)
                )
            else:
                found[todo], errors = self._integrals_at(rows, np.arange(len(rows)))
            self._integrals.append((found[todo], errors))
            done, lowest = done | todo, min(lowest, found[todo].min())
            self._least_volume = min(self._least_volume, (found - cost)[done].min())
            todo = matter & ~done & (cost + self._least_volume < lowest + _FAR)
        return np.where(done, found, cost + self._least_volume)

    def _integrals_at(self, x: Array, rows: Any) -> tuple[Array, Array]:
        costs, errors = np.empty((2, len(rows)))
        for some in blocks(len(rows), 64):
            costs[some], deviations = marginal.integrate(
                self.like.problem, x[rows[some]], self.moving, _SAMPLES
            )
            errors[some] = np.linalg.norm(deviations, axis=1)
        return costs, errors

    def curvature(self, values: Array) -> Array:
        """The second derivatives of the cost at one point."""
        free = np.isin(np.arange(self.x.size), self.at)[None]
        step = self.like.problem.newton(self.rows(values[None]), free)
        if step.cost[0] == np.inf:
            raise MhouError("The data are impossible at this point: a filled bin has no yield.")
        hessian, information = (m[0][self.at][:, self.at] for m in (step.hessian, step.information))
        if self.treatment == "fixed":
            return (hessian + hessian.T) / 2  # type: ignore[no-any-return]
        # Differences over a fifth of a standard deviation, less their leading error.
        sharp = np.maximum(np.abs(hessian.diagonal()), information.diagonal())
        steps, unit = 0.2 / np.sqrt(np.where(sharp > 0, sharp, 1e6)), np.eye(len(values))
        for _ in range(5):
            rise = np.abs(self._rises(values, unit * steps))
            factor = np.clip(0.2 / np.sqrt(np.maximum(rise, 1e-12)), 0.125, 4)
            steps *= factor
            if np.all(np.abs(np.log(factor)) < 0.7):
                break
        i, j = np.array([*itertools.combinations(range(len(values)), 2)], int).reshape(-1, 2).T
        moves = np.vstack([unit, unit[i] + unit[j]]) * steps
        near, far = self._rises(values, np.vstack([moves / 2, moves])).reshape(2, -1)
        along = (16 * near - far) / 3
        matrix = np.diag(along[: len(values)])
        matrix[i, j] = matrix[j, i] = (along[len(values) :] - along[i] - along[j]) / 2
        if not np.isfinite(matrix).all():
            raise MhouError("A yield turns negative right beside this point, so ln L ends there.")
        return matrix / np.outer(steps, steps)

    def _rises(self, values: Array, moves: Array) -> Array:
        self.lowest = np.inf
        points = values + np.vstack([0 * values, moves, -moves])
        cost = np.concatenate([self(points[some]) for some in blocks(len(points), _FEW)])
        return (cost[1:] - cost[0]).reshape(2, -1).sum(axis=0)  # type: ignore[no-any-return]


class Templates:
    """At fixed nuisances the yields are one product of matrices, and the rest is logarithms."""

    def __init__(self, like: Likelihood, x: Array) -> None:
        model, noise = like.model, like.problem.noise
        self.weights = model.weights
        with np.errstate(all="ignore"):
            table = np.vstack([model.table(x), like.problem.observed])
        merged = isinstance(noise, views.Merged)
        table = noise.projection.merge(table) if merged else table[:, model.kept]  # type: ignore[attr-defined]
        self.used = table[:-1].any(axis=1)
        table, observed = table[:-1][self.used], table[-1]
        self.counts, self.totals = observed[observed > 0], table.sum(axis=1)
        self.ratios = np.ascontiguousarray(table[:, observed > 0] / self.counts)
        self.empty = np.ascontiguousarray(table[:, (observed == 0) & table.any(axis=0)])
        pulls = like.problem.pulls(x[None])[0]
        self.constant = pulls @ pulls / 2 - self.counts.sum()

    def __call__(self, x: Array) -> Array:
        weights = np.ascontiguousarray(self.weights(x)[:, self.used])
        cost: Array = weights @ self.totals + self.constant
        size = 8 + 2**13 // (1 + self.counts.size + self.empty.shape[1]) * 8
        room = np.empty((min(size, len(x)), self.counts.size))
        for some in blocks(len(x), size):
            own = weights[some]
            ratios = np.matmul(own, self.ratios, out=room[: len(own)])
            cost[some] -= np.log(ratios, out=ratios) @ self.counts
            if self.empty.size:
                cost[some][(own @ self.empty).min(axis=1) < -1e-6] = np.inf
        cost[np.isnan(cost)] = np.inf
        return cost
