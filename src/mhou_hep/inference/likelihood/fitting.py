"""A model with one set of data: its parameters, its best fit, and its profile."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, Mask, blocks, finite
from mhou_hep.core.errors import MhouError, warn

from ..checks import as_count, as_range, by_name, one_of
from ..model.building import Channel
from ..model.noise import Noise
from ..model.yields import Model
from ..solver import marginal
from ..solver.curvature import covariance, widths
from ..solver.newton import Problem, Solution
from ..solver.search import minimise
from ..solver.valleys import from_neighbours, lowest, revisit
from .results import Fit

_UNSETTLED = "the search for the minimum did not converge"


class Fitting:
    """The part of a likelihood that every statistical question builds on.

    A ``point`` gives parameters by name. Those left out have their nominal values: zero for a
    nuisance, and one for a normalisation.
    """

    #: iminuit's convention: calling the object gives -2 ln L.
    errordef = 1.0

    def __init__(
        self, channels: Sequence[Channel], model: Model, noise: Noise, bounds: Any = None
    ) -> None:
        self.channels, self.model = {channel.name: channel for channel in channels}, model
        observed = np.concatenate([channel.data.values.ravel() for channel in channels])
        centres = np.zeros((1, len(model.names)))
        self.problem = Problem(model, noise, observed[None], centres, self._bounds(bounds))
        self._lowest: Solution | None = None

    # Parameters and expected values.

    @property
    def names(self) -> tuple[str, ...]:
        """All parameters: the free ones, then the nuisances."""
        return self.model.names

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters that have no constraint."""
        return self.names[: self.model.free]

    @property
    def nominal(self) -> dict[str, float]:
        """The nominal value of each parameter."""
        return dict(zip(self.names, self.vector().tolist(), strict=True))

    @property
    def centres(self) -> dict[str, float]:
        """Where each nuisance's constraint peaks: at zero, except for toys and Asimov data."""
        pairs = zip(self.names, self.problem.centres[0].tolist(), strict=True)
        return dict(list(pairs)[self.model.free :])

    def centred(self, /, **centres: float) -> Self:
        """The same likelihood with the constraints of these nuisances peaking at other values."""
        row = self.problem.centres.copy()
        for name, value in centres.items():
            if (at := self.position(name)) < self.model.free:
                raise MhouError(f'"{name}" is a free parameter, and has no constraint to move.')
            row[0, at] = finite(value, name, ())
        return self.with_problem(centres=row)

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The range of each free parameter, which may be infinite."""
        if self.problem.bounds is None:
            return dict.fromkeys(self.free, (-math.inf, math.inf))
        return dict(zip(self.free, map(tuple, self.problem.bounds.T.tolist()), strict=True))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    def position(self, name: str | None = None) -> int:
        """The place of a parameter in `names`; by default of "mu", or of the only free one."""
        if name is None:
            if "mu" not in self.free and len(self.free) != 1:
                choice = f"Name one of {', '.join(self.free)}" if self.free else "Add a signal="
                raise MhouError(f"There is no one parameter of interest. {choice}.")
            name = "mu" if "mu" in self.free else self.free[0]
        if isinstance(name, float):
            raise MhouError(f"The parameter's name comes first. Did you mean level={name}?")
        return self._positions[one_of(name, self._positions, "parameter")]

    def vector(self, /, **point: float) -> Array:
        """A point as an array, in the order of `names`."""
        x: Array = self.problem.clipped(self.model.starts[:1].copy())[0]
        for name, value in point.items():
            x[self.position(name)] = finite(value, name, ())
        return x

    def by_channel(self, flat: Array) -> Any:
        """An array whose last axis is all bins, in the shape of the data; by channel if named."""
        shaped = {
            name: flat[..., channel.bins].reshape(flat.shape[:-1] + channel.data.values.shape)
            for name, channel in self.channels.items()
        }
        return shaped.get("", shaped)

    @property
    def observed(self) -> Any:
        """The data, as `expected` gives its values."""
        return self.by_channel(self.problem.observed[0].copy())

    def expected(self, /, **point: float) -> Any:
        """The expected contents in the shape of the data; with channels, a mapping of them."""
        return self.by_channel(self.model.expected(self.vector(**point)[None])[0])

    def jacobian(self, /, **point: float) -> Any:
        """The derivatives of `expected`, shaped (all bins, parameters), as a sparse array."""
        from scipy import sparse

        linear, size = self.model.linear(self.vector(**point)[None]), self.model.size
        local = [
            sparse.diags_array(slope[0], offsets=-block.bins.start, shape=(size, slope.size))
            for block, slope in zip(self.model.blocks, linear.local, strict=True)
        ]
        return sparse.hstack([sparse.csc_array(linear.jacobian[0].T), *local], format="csc")

    def _bounds(self, given: Mapping[str, Any] | None) -> Array | None:
        given = by_name(given, "bounds", '{"mu": (0, None)}')
        bounds = np.tile([[-np.inf], [np.inf]], self.model.free)
        for name, pair in given.items():
            if (i := self.position(name)) >= self.model.free:
                raise MhouError(f'"{name}" is a nuisance, and only free parameters take bounds.')
            bounds[:, i] = as_range(pair, f'The bounds of "{name}"')
        return bounds if given else None

    def with_problem(self, **changes: Any) -> Self:
        """The same likelihood with other fields of its `Problem`, such as the data."""
        other = copy.copy(self)
        other.problem, other._lowest = replace(self.problem, **changes), None
        return other

    # The cost function of iminuit.

    def __call__(self, *values: Any) -> float:
        """-2 ln L, less that of a perfect fit, at the values of all parameters or one array."""
        return 2 * float(self.problem.cost(self._row(values))[0])

    def grad(self, *values: Any) -> Array:
        """The analytic gradient of the call."""
        row = self._row(values)
        return np.where(np.isfinite(row).all(), 2 * self.problem.gradient(row)[0], np.nan)

    def _row(self, values: Any) -> Array:
        try:
            row = np.asarray(values, dtype=float).reshape(1, -1)
        except (TypeError, ValueError):
            raise MhouError("Give one number for each parameter, or one array of them.") from None
        if row.size != len(self.names):
            raise MhouError(f"There are {len(self.names)} parameters, and {row.size} values.")
        return row

    @property
    def _parameters(self) -> dict[str, tuple[float, float] | None]:
        return dict.fromkeys(self.names) | ({} if self.problem.bounds is None else self.bounds)

    @property
    def ndata(self) -> int:
        """The number of bins and constraints."""
        return int(self.model.kept.sum()) + len(self.names) - self.model.free

    @property
    def perfect(self) -> float:
        """ln L of a perfect fit, without constraints. ``perfect - profile / 2`` is ln L itself."""
        return self.problem.noise.perfect(self.problem.observed[0])

    # Minima.

    def moving(self, fixed: Any = ()) -> Mask:
        """A row that marks all parameters but those at the positions ``fixed``."""
        moving = np.ones((1, len(self.names)), dtype=bool)
        moving[0, list(fixed)] = False
        return moving

    def lowest(self) -> Solution:
        """The global minimum, as one row. Its cost is -ln L, less that of a perfect fit."""
        if self._lowest is None:
            self._lowest = lowest(self.problem, self.vector()[None], self.moving())
        return self._lowest

    def widths(self, x: Array, moving: Mask | None = None) -> Array:
        """Rough errors of the dense parameters at ``x``, to set the scale of a search."""
        return np.ravel(widths(self.problem, x[None], self.moving() if moving is None else moving))

    def fit(self, /, **fixed: float) -> Fit:
        """The global minimum, with the parameters that are given held fixed.

        A fit that fails gives a warning, and a result that is not ``valid`` and says why.
        """
        model, moving = self.model, self.moving(map(self.position, fixed))
        found = lowest(self.problem, self.vector(**fixed)[None], moving) if fixed else self.lowest()
        x, notes = found.x[0], []
        matrix, variances = covariance(self.problem, x, moving[0])
        at_bound = np.zeros(x.size, dtype=bool)
        if self.problem.bounds is not None:
            at_bound[: model.free] = (x[: model.free] == self.problem.bounds).any(axis=0)
            at_bound &= moving[0]
        if at_bound.any():
            notes.append(
                f"{_few(self.names, at_bound)} lies at a bound, so its error means little."
            )
        if not self.problem.noise.signed and (model.expected(found.x)[0, model.kept] < 0).any():
            notes.append(
                "The fit ends where an empty bin's yield reaches zero, so errors mean little."
            )
        failure = ""
        if found.cost[0] == np.inf:
            failure = "no point was found with a positive yield wherever events are observed"
        elif not found.converged[0]:
            failure = _UNSETTLED
        elif (loose := ~(variances < np.inf)).any() and not notes:
            failure = f"the data do not confine {_few(self.names, loose)}"
        if failure:
            warn(f"The fit failed: {failure}.")
        return Fit(
            values=dict(zip(self.names, x.tolist(), strict=True)),
            errors=dict(zip(self.names, np.sqrt(variances).tolist(), strict=True)),
            kinds=dict(zip(self.names, model.kinds, strict=True)) | dict.fromkeys(fixed, "fixed"),
            correlated=self.names[: model.dense],
            covariance=matrix,
            chi2=max(2 * float(found.cost[0]), 0.0),
            ndf=int(model.kept.sum() - moving[0, : model.free].sum()),
            failure=failure,
            notes=tuple(notes),
        )

    def held(self, at: Sequence[int], values: Array) -> Solution:
        """The minima with the parameters ``at`` held at each row of ``values``."""
        model, moving = self.model, self.moving(at)
        start = np.repeat(self.lowest().x if moving.any() else self.vector()[None], len(values), 0)
        rest = np.flatnonzero(moving[0, : model.dense])
        if rest.size and max(at, default=model.dense) < model.dense:
            # The other dense parameters start where the curvature at the best fit sends them.
            matrix = self.problem.newton(start[:1], self.moving()).information[0]
            slopes = np.linalg.lstsq(matrix[np.ix_(rest, rest)], matrix[rest][:, at])[0]
            shifts = (start[:, at] - values) @ slopes.T
            longest = np.abs(shifts[:, rest >= model.free]).max(axis=1, initial=2, keepdims=True)
            start[:, rest] += shifts * 2 / longest
            self.problem.clipped(start)
        start[:, at] = values
        found = revisit(self.problem, minimise(self.problem, start, moving), moving)
        found = settled(from_neighbours(self.problem, found, moving))
        if self._lowest is not None and found.cost.min() < self._lowest.cost[0] - 1e-5:
            lower = self.problem.clipped(found.x[[np.argmin(found.cost)]])
            self._lowest.adopt(np.zeros(1, dtype=int), minimise(self.problem, lower, self.moving()))
        return found

    def _grid(self, grid: Mapping[str, ArrayLike]) -> tuple[list[int], Array, tuple[int, ...]]:
        columns = [finite(values, f"The grid of {name}") for name, values in grid.items()]
        try:
            shape = np.broadcast_shapes(*(column.shape for column in columns))
        except ValueError:
            raise MhouError("The grids must broadcast together: use x[:, None] and y.") from None
        if not math.prod(shape):
            raise MhouError("The grid is empty. Give at least one value.")
        values = np.empty((math.prod(shape), len(columns)))
        for i, column in enumerate(columns):
            values[:, i] = np.broadcast_to(column, shape).ravel()
        return [self.position(name) for name in grid], values, shape

    def profile(self, /, **grid: ArrayLike) -> Array:
        """-2 ln L, less that of a perfect fit, minimised over all parameters but those given.

        Their values broadcast together, and give the shape of the result. It is infinite where
        events are observed and no positive yield is possible.
        """
        at, values, shape = self._grid(grid)
        chunks = blocks(len(values), 1 + 2**21 // (len(self.names) + 1))
        costs = np.concatenate([self.held(at, values[some]).cost for some in chunks])
        return 2 * costs.reshape(shape)

    def marginal(
        self, grid: Mapping[str, ArrayLike], *, samples: int = 1024
    ) -> tuple[Array, Array]:
        """`profile` with integrals in place of minima, and its numerical deviations.

        The nuisances have their unit Gaussian priors, and other free parameters a flat one of
        unit density. The deviations have one more axis, and the error is their norm along it; that
        of a difference between two points is the norm of their difference. With several nuisances
        the error falls as one over the root of ``samples``.
        """
        grid = by_name(grid, "The grid", '{"mu": [0, 1]}')
        at, values, shape = self._grid(grid)
        moving, samples = self.moving(at), as_count(samples, "samples")
        if not moving.any():
            return self.profile(**grid), np.zeros((*shape, 1))
        found = self.held(at, values)
        cost, deviations = marginal.integrate(self.problem, found.x, moving, samples)
        return 2 * cost.reshape(shape), 2 * deviations.reshape(*shape, -1)


def settled(found: Solution) -> Solution:
    """``found``, with a warning if any of its searches failed."""
    if failed := int(np.sum(~found.converged)):
        warn(f"At {failed} of {len(found.x)} points {_UNSETTLED}. -2 ln L may be too high there.")
    return found


def _few(names: Sequence[str], chosen: Mask) -> str:
    picked = [names[i] for i in np.flatnonzero(chosen).tolist()]
    return ", ".join(picked[:5]) + ", ..." * (len(picked) > 5)
