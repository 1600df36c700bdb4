"""Intervals and upper limits, from the profile and from the marginal likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.errors import MhouError

from .fitting import Fitting
from .results import Estimate

#: The distances, in rough standard deviations, at which to look for a crossing, in stages.
_STAGES = np.split(np.geomspace(0.3, 1e8, 49), [8, 13, 19, 27, 37])
_SIGMAS = np.arange(-2.0, 3.0)


def crossings(excess: Callable[[Array], Array], start: float, step: float, end: float) -> Array:
    """Where each of some curves last rises through zero, between ``start`` and ``end``.

    ``excess`` gives all curves, shaped (curves, points), in standard deviations. The search goes
    outwards until all are well above zero. A curve that stays below it gives ``end``.
    """
    places, values = np.array([start]), excess(np.array([start]))
    for stage in _STAGES:
        if places[-1] == end or (places.size > 1 and np.all(values[:, -1] > 1)):
            break
        new = np.clip(start + step * stage, min(start, end), max(start, end))
        places, values = np.append(places, new), np.hstack([values, excess(new)])
    curves = np.arange(len(values))
    last = np.where(values <= 0, np.arange(places.size), 0).max(axis=1)
    endless, after = last == places.size - 1, np.minimum(last + 1, places.size - 1)
    a, b, fa, fb = places[last], places[after], values[curves, last], values[curves, after]
    open_ = ~endless & (fa < 0)
    for _ in range(60):
        if not open_.any():
            break
        # The Illinois method, which bisects while the far end is impossible.
        with np.errstate(all="ignore"):
            x = np.where(np.isfinite(fa + fb), b - fb * (b - a) / (fb - fa), (a + b) / 2)
        fx = np.zeros(curves.size)
        fx[open_] = excess(x[open_])[open_].diagonal()
        flipped = (fx > 0) != (fb > 0)
        a, fa = np.where(open_ & flipped, b, a), np.where(flipped, fb, fa / 2)
        b, fb = np.where(open_, x, b), fx
        open_ &= (np.abs(fx) > 1e-6) & (np.abs(b - a) > 1e-9 * abs(step))
    return np.where(endless, end, np.where(values[curves, last] < 0, b, a))


def own_range(like: Fitting, at: int) -> tuple[float, float]:
    """The bounds of a parameter."""
    return like.bounds.get(like.names[at], (-math.inf, math.inf))


def _centre(like: Fitting, at: int, frozen: Any = ()) -> tuple[float, float]:
    """The best value of a parameter, and its rough error with those at ``frozen`` held."""
    x = like.lowest().x
    if at >= like.model.dense:
        return float(x[0, at]), 1.0
    return float(x[0, at]), float(like.widths(x[0], like.moving(frozen))[at])


def profile_interval(like: Fitting, at: int, level: float, frozen: Any = ()) -> tuple[float, float]:
    """The outermost points at which the profile reaches the chi-squared quantile.

    The parameters at the positions ``frozen`` keep their best values.
    """
    from scipy.special import ndtri

    (best, width), held = _centre(like, at, frozen), [at, *frozen]

    def excess(places: Array) -> Array:
        values = np.repeat(like.lowest().x[:, held], places.size, axis=0)
        values[:, 0] = places
        rise = like.held(held, values).cost - like.lowest().cost
        return np.sqrt(2 * np.maximum(rise, 0))[None] + ndtri((1 - level) / 2)  # type: ignore[no-any-return]

    low, high = own_range(like, at)
    return crossings(excess, best, -width, low).item(), crossings(excess, best, width, high).item()


def check_null(like: Fitting, at: int) -> None:
    """Refuse to test against a hypothesis that predicts a negative number of events."""
    if like.problem.noise.signed or at >= like.model.free:
        return
    yields = like.model.expected(like.vector(**{like.names[at]: 0})[None])[0]
    for channel in like.channels.values():
        own = np.where(channel.kept, yields[channel.bins], 0)
        if own.min() < 0:
            where = f' of "{channel.name}"' if channel.name else ""
            raise MhouError(
                f"At {like.names[at]} = 0 the yield is {own.min():g} in the bin "
                f"{channel.data.bin_label(int(own.argmin()))}{where}"
                ", so there is no hypothesis to test against. Merge bins, or leave that one out."
            )


class CLs:
    """The asymptotic CLs of the statistic q-tilde (arXiv:1007.1727, eqs. 16, 65 and 66).

    The Asimov data come from the fit to the data without signal, as in pyhf. The tested
    parameter runs from zero to infinity, whatever its bounds.
    """

    def __init__(self, like: Fitting, at: int) -> None:
        if at >= like.model.free:
            raise MhouError(f'"{like.names[at]}" is a nuisance. CLs tests a free parameter.')
        check_null(like, at)
        bounds = np.array([own_range(like, i) for i in range(like.model.free)]).T
        bounds[:, at] = 0, math.inf
        self.at, self.data = at, like.with_problem(bounds=bounds)
        null = self.data.held([at], np.zeros((1, 1)))
        if null.cost[0] == np.inf:
            raise MhouError(
                "Events are observed where no background is expected, so CLs has no meaning."
            )
        centres = null.x * (np.arange(len(like.names)) >= like.model.free)
        expected = like.model.expected(null.x)
        self.asimov = self.data.with_problem(
            observed=expected if like.problem.noise.signed else expected.clip(0), centres=centres
        )

    def _root(self, like: Fitting, places: Array) -> Array:
        """The square root of q-tilde."""
        rise = like.held([self.at], places[:, None]).cost - like.lowest().cost
        return np.sqrt(2 * np.clip(rise, 0, 1e6) * (places > like.lowest().x[0, self.at]))  # type: ignore[no-any-return]

    def logs(self, places: Array) -> Array:
        """ln CLs: the observed one, then those expected from -2 to 2 standard deviations."""
        from scipy.special import log_ndtr

        root, asimov = self._root(self.data, places), self._root(self.asimov, places)
        beyond = divide(root**2 - asimov**2, 2 * asimov)
        distance = np.where(root <= asimov, root - asimov, beyond)
        distances = np.vstack([distance, np.outer(-_SIGMAS, np.ones(places.size))])
        return log_ndtr(-distances - asimov) - log_ndtr(-distances)  # type: ignore[no-any-return]

    def limits(self, level: float) -> Array:
        """Where each of `logs` falls to ``1 - level``."""
        return crossings(
            lambda places: (
                np.sqrt(-2 * self.logs(places).clip(max=0)) - math.sqrt(-2 * math.log1p(-level))
            ),
            0.0,
            _centre(self.asimov, self.at)[1],
            math.inf,
        )


def marginal_minimum(like: Fitting, at: int, samples: int) -> tuple[float, Array]:
    """The lowest value of `marginal` near the best fit, with its deviations."""
    name, (best, width) = like.names[at], _centre(like, at)
    ends = own_range(like, at)
    places = np.unique(np.clip(best + width * np.array([-2, -1, -0.4, 0, 0.4, 1, 2]), *ends))
    values, deviations = like.marginal({name: places}, samples=samples)
    for _ in range(2):
        i = int(np.clip(np.argmin(values), 1, places.size - 2))
        near = slice(i - 1, i + 2)
        if places.size < 3 or not np.isfinite(values[near]).all():
            break
        slopes = np.diff(values[near]) / np.diff(places[near])
        if slopes[1] <= slopes[0]:
            break
        middles = (places[near][1:] + places[near][:-1]) / 2
        vertex = np.clip(middles[0] - slopes[0] * np.ptp(middles) / np.ptp(slopes), *ends)
        if np.abs(places - vertex).min() < 3e-3 * width:
            break
        value, own = like.marginal({name: [vertex]}, samples=samples)
        i = int(np.searchsorted(places, vertex))
        places, values = np.insert(places, i, vertex), np.insert(values, i, value)
        deviations = np.insert(deviations, i, own, axis=0)
    return float(values.min()), deviations[np.argmin(values)]


def posterior_quantiles(like: Fitting, at: int, wanted: Array, prior: Any) -> list[Estimate]:
    """Quantiles of the marginal posterior of a free parameter whose prior is flat in a range."""
    from scipy.interpolate import CubicSpline

    name = like.names[at]
    if at >= like.model.free:
        raise MhouError(f'"{name}" is a nuisance, which has its own prior. Name a free parameter.')
    ends = np.clip(prior, *own_range(like, at))
    best, width = _centre(like, at)
    best = float(np.clip(best, *ends))
    floor = like.held([at], np.array([[best]])).cost[0]
    if floor == np.inf:
        raise MhouError(f"The data are impossible for {name} = {best:g}. Widen the prior.")

    def faded(places: Array) -> Array:
        """Zero where the posterior in the logarithm of the distance has fallen to 1e-5."""
        rise = (
            like.held([at], places[:, None]).cost - floor - np.log1p(np.abs(places - best) / width)
        )
        return np.sqrt(2 * np.maximum(rise, 0))[None] - 4.8  # type: ignore[no-any-return]

    low, high = (
        crossings(faded, best, s * width, e).item() for s, e in zip((-1, 1), ends, strict=True)
    )
    if not math.isfinite(high - low):
        raise MhouError(
            f"The posterior of {name} does not fall off: a tail of the nuisances can make up for "
            "any value. Give the range of its flat prior, such as prior=(0, 10)."
        )
    width = min(width, (high - low) / 8)
    u = np.linspace(np.arcsinh((low - best) / width), np.arcsinh((high - best) / width), 65)
    values, deviations = like.marginal({name: best + width * np.sinh(u)})
    fine = np.linspace(u[0], u[-1], 4097)

    def quantiles(curve: Array, every: int = 1) -> Array:
        density = np.exp((curve.min() - curve) / 2) * np.cosh(u)
        cumulative = CubicSpline(u[::every], density[::every]).antiderivative()(fine)
        cumulative = np.maximum.accumulate(cumulative) / cumulative[-1]
        return best + width * np.sinh(np.interp(wanted, cumulative, fine))

    found = quantiles(values)
    others = [quantiles(values, 2), *(quantiles(values + shift) for shift in deviations.T)]
    errors = np.linalg.norm(np.array(others) - found, axis=0)
    return [Estimate(*pair) for pair in zip(found, errors, strict=True)]
