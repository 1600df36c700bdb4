"""The abc model of Duhr, Huss, Mazeliauskas and Szafron (arXiv:2106.04585)."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array, blocks
from mhou_hep.core.band import Band
from mhou_hep.core.distribution.inversion import Which
from mhou_hep.core.distribution.posterior import DrawnLaw, Index, Posterior, Probe
from mhou_hep.core.distribution.quadrature import rate_rule, uniform_sum
from mhou_hep.core.options import check_choice, check_number

from .base import REMAINDERS, Estimator, Remainder
from .known import KnownTerms, remark

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: Nodes are kept between calls if all bins together have no more than these.
_MOST_KEPT = 200_000


@dataclass(frozen=True, kw_only=True)
class ABC(Estimator):
    """The abc model: the term ``k``, over LO and over ``a^k``, is uniform within ``c`` of ``b``.

    It learns whether the terms keep or alternate their sign, so its band is asymmetric and need
    not contain the central value. It needs neither the coupling nor the Born power.

    Parameters
    ----------
    omega
        The prior of ``a`` is proportional to ``(1 - |a|)^omega`` on (-1, 1).
    epsilon, eta
        The prior of ``c`` is proportional to ``c^(-1 - epsilon)`` above ``eta``.
    xi
        ``b`` is uniform within ``xi c`` of zero.
    remainder
        "first" for the first missing order, or "sum" for all of them.
    accuracy
        The error that the integral over ``a`` may leave in the limits of an interval, in units
        of its half-width.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> low, high = Series([16.0, 36.84, 46.40, 48.02]).band("abc").interval(0.68)
    >>> print(f"{low:.1f} to {high:.1f}")
    48.4 to 50.7
    """

    name: ClassVar[str] = "abc"
    title: ClassVar[str] = "abc"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2106.04585",)

    omega: float = 1
    epsilon: float = 0.1
    xi: float = 2.0
    eta: float = 0.1
    remainder: Remainder = "first"
    accuracy: float = 1e-3

    def __post_init__(self) -> None:
        check_number("omega", self.omega, 0, 10)
        check_number("epsilon", self.epsilon, 1e-3, 10)
        check_number("xi", self.xi, 1e-2, 100)
        check_number("eta", self.eta, 1e-6, 100)
        check_number("accuracy", self.accuracy, 1e-7, 1e-2)
        check_choice("remainder", self.remainder, REMAINDERS)

    def __call__(self, series: Series) -> Band:
        known = KnownTerms.of(series, self.title)
        parts = [(bins, _Model(self, first, ratios)) for bins, first, ratios in known.groups()]
        alone = remark(known.count == 1, "there is only one term, so the abc band is its prior")
        return Band(
            series=series,
            estimator=self,
            distribution=Posterior(parts, np.zeros(series.shape, dtype=bool)),
            caption="" if self.remainder == "first" else "abc (sum)",
            remarks=(*alone, *known.small_term_remarks()),
            find_flags=functools.partial(known.flags, small=known.small),
        )

    def log_evidence(self, series: Series) -> Array:
        """The logarithm of the density of each bin's known terms, divided by its first."""

        def of_group(first: Array, ratios: Array) -> Array:
            law = _Model(self, first, ratios)
            prior = (1 + self.omega) * self.epsilon * self.eta**self.epsilon / self.xi
            norms = [law.nodes(bins).log_norm for bins in blocks(first.size, law.block)]
            return np.concatenate(norms) + math.log(prior / 2 ** (len(ratios) + 2))

        return KnownTerms.of(series, self.title).per_bin(of_group)


class _Nodes(NamedTuple):
    """The quadrature over ``a``, shaped (bins, nodes). Lengths are in units of the least ``c``."""

    log_rate: Array
    sign: Array
    #: The largest and the smallest of ``d_k / a^k``.
    top: Array
    bottom: Array
    #: The shift of the observable that a length of 1 stands for, with its sign.
    unit: Array
    #: The posterior of the node, without and with the integral over ``b`` and ``c``.
    weight: Array
    mass: Array
    #: One for each bin.
    log_norm: Array


def _drift(log_rate: Array, sign: Array) -> Array:
    """``1 / (1 - a)``: the mean of all missing terms over that of the first."""
    return 1 / np.where(sign > 0, -np.expm1(log_rate), 1 + np.exp(log_rate))


def _pick(chances: Array, uniform: Array) -> Index:
    """Flat indices into ``chances``, whose rows add up to one, for draws shaped (..., rows)."""
    first = np.arange(len(chances))
    found = np.searchsorted((chances.cumsum(axis=1) + first[:, None]).ravel(), uniform + first)
    return np.clip(found, first * chances.shape[1], (first + 1) * chances.shape[1] - 1)


class _Model(DrawnLaw):
    """Series of one length.

    With ``v`` the least ``c`` over ``c``, the posterior at a given ``a`` has the density
    ``v^(s-3)`` on ``0 < v < 1`` and ``-min(1 - top v, xi) < b / c < min(1 + bottom v, xi)``.
    Its integrals are elementary, which leaves the one over ``a``.
    """

    def __init__(self, model: ABC, first: Array, ratios: Array) -> None:
        self.model, self.first, self.ratios = model, first, ratios
        self.last = len(ratios) - 1
        self.s = self.last + 3 + model.epsilon
        self.triangle = self.last * (self.last + 1) // 2
        self.accuracy = model.accuracy / 30
        self.panels = math.ceil(72 * (1e-3 / model.accuracy) ** 0.4)
        self.block = max(1, (6144 if model.remainder == "first" else 1024) // self.panels)

    def _at(self, ratios: Array, log_rate: Array, sign: Array) -> tuple[Array, ...]:
        """``top``, ``bottom``, the least ``c``, the log of the weight, and the inner integral."""
        model, inverse = self.model, sign * np.exp(-log_rate)
        top, bottom, power = np.ones_like(inverse), np.ones_like(inverse), np.ones_like(inverse)
        for ratio in ratios[1:]:
            power *= inverse
            scaled = ratio[:, None] * power
            top, bottom = np.maximum(top, scaled), np.minimum(bottom, scaled)
        least = np.maximum((top - bottom) / 2, np.maximum(top, -bottom) / (1 + model.xi))
        least = np.maximum(least, model.eta)
        top, bottom = top / least, bottom / least
        log_weight = model.omega * np.log(-np.expm1(log_rate)) + (1 - self.triangle) * log_rate
        log_weight += (2 - self.s) * np.log(least)
        return top, bottom, least, log_weight, self._reach(bottom) + self._reach(-top)

    def nodes(self, bins: Index | slice) -> _Nodes:
        """The quadrature of some bins."""
        ratios, model = self.ratios[:, bins], self.model
        ratios = np.where(ratios == 0, 1e-100, ratios)
        kinks, lowest = [np.empty((ratios.shape[1], 0))], np.zeros(ratios.shape[1])
        for j, k in itertools.combinations(range(self.last + 1), 2):
            quotient = (ratios[k] / ratios[j])[:, None]
            rate = np.abs(quotient) ** (1 / (k - j))
            kinks += [np.copysign(rate, quotient)] if (k - j) % 2 else [rate, -rate]
            if k == self.last:
                lowest = np.minimum(lowest, np.log(rate[:, 0]))
        lowest += math.log(model.accuracy / 1000) / (self.triangle + 1) - 0.3

        def log_density(log_rate: Array, sign: Array) -> Array:
            *_, log_weight, inner = self._at(ratios, log_rate, sign)
            return log_weight + np.log(inner)

        near_one = model.remainder == "sum" or model.omega % 1 > 0
        log_rate, sign, steps = rate_rule(
            log_density,
            lowest,
            np.hstack(kinks),
            self.panels,
            tilt=self.last + 1,
            signed=True,
            near_one=near_one,
        )
        top, bottom, least, log_weight, inner = self._at(ratios, log_rate, sign)
        peak = log_weight.max(axis=1, keepdims=True)
        weight = steps * np.exp(log_weight - peak)
        norm = np.vecdot(weight, inner)[:, None]
        weight /= norm
        unit = self.first[bins, None] * least * np.exp((self.last + 1) * log_rate)
        unit *= 1 if self.last % 2 else sign
        log_norm = (peak + np.log(norm))[:, 0]
        return _Nodes(log_rate, sign, top, bottom, unit, weight, weight * inner, log_norm)

    @functools.cached_property
    def _kept(self) -> _Nodes:
        return self.nodes(slice(None))

    def probe(self, bins: Index, side: Array) -> Probe:
        if self.first.size * self.panels * 4 <= _MOST_KEPT:
            nodes, row = self._kept, bins
        else:
            distinct, row = np.unique(bins, return_inverse=True)
            nodes = self.nodes(distinct)
        at = _Nodes(*(array[row] for array in nodes))
        unit, middle = at.unit * side[:, None], (at.top + at.bottom) / 2
        whole = self.model.remainder == "sum"
        if whole:
            drift = _drift(at.log_rate, at.sign)
            spreads, shares = uniform_sum(at.log_rate)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            y = np.clip(x[:, None] / unit[which], -1e100, 1e100)
            # Of the two tails of each node, the far one is computed: it suffers no cancellation.
            mirror = y < (0 if whole else middle[which])
            top, bottom = at.top[which], at.bottom[which]
            y, top, bottom = np.where(mirror, [-y, -bottom, -top], [y, top, bottom])
            if whole:
                tail, density = self._sum_above(
                    y, top, bottom, drift[which], spreads[which], shares[which]
                )
            else:
                tail, density = self._next_above(y, top, bottom)
            tail *= at.weight[which]
            tail = np.where(mirror ^ (unit[which] < 0), at.mass[which] - tail, tail)
            return tail.sum(axis=1), np.vecdot(density, at.weight[which] / np.abs(unit[which]))

        # Robust averages: the mean of the logarithm, and of the direction.
        size = np.exp(np.vecdot(at.mass, np.log(np.abs(unit))))
        centre = size * np.vecdot(at.mass, np.sign(unit) * middle.clip(-1, 1))
        return Probe(evaluate, centre, size)

    def draw(self, bins: Index, count: int, rng: np.random.Generator) -> Array:
        nodes, xi = self.nodes(bins), self.model.xi
        at = _pick(nodes.mass, rng.random((count, bins.size))).ravel()
        top, bottom = nodes.top.take(at), nodes.bottom.take(at)
        # Given a, points (v, b / c) are drawn from a box until they lie in the allowed range.
        v, offset, missing = np.empty(at.size), np.empty(at.size), np.arange(at.size)
        while missing.size:
            v[missing] = trial = (1 - rng.random(missing.size)) ** (1 / (self.s - 2))
            low = -np.minimum(1 - top[missing] * trial, xi)
            offset[missing] = found = low + 2 * min(1, xi) * rng.random(missing.size)
            missing = missing[found > np.minimum(1 + bottom[missing] * trial, xi)]
        spread = rng.uniform(-1, 1, at.size)
        if self.model.remainder == "sum":
            spreads, shares = (array.reshape(-1, 4)[at] for array in uniform_sum(nodes.log_rate))
            spread *= spreads.take(_pick(shares, rng.random(at.size)))
            offset *= _drift(nodes.log_rate, nodes.sign).take(at)
        return np.reshape(nodes.unit.take(at) * (offset + spread) / v, (count, bins.size))

    def _next_above(self, y: Array, top: Array, bottom: Array) -> tuple[Array, Array]:
        """The tail and density of ``b + c V``, which is flat between ``bottom`` and ``top``."""
        outer = np.maximum(y, top)
        found = self._edge(bottom, 1.0, 1.0, outer)
        if self.model.xi < 1 or (outer < 0).any():
            found -= self._ramp(1 - self.model.xi, -outer, None, np.ones(1))
        density = found[1] / 2
        return found[0] / 4 + (outer - y) * density, density

    def _sum_above(
        self, y: Array, top: Array, bottom: Array, drift: Array, spreads: Array, shares: Array
    ) -> tuple[Array, Array]:
        """The same for ``drift b + spread c V``, averaged over the spreads."""
        y, top, bottom, drift = (array[..., None] for array in (y, top, bottom, drift))
        found = self._edge(bottom, drift, spreads, y) - self._edge(bottom, drift, -spreads, y)
        found += self._edge(-top, -drift, -spreads, y) - self._edge(-top, -drift, spreads, y)
        square, line = np.vecdot(found, shares / (drift * spreads))
        return square / 4, line / 2

    def _turn(self, slope: Array) -> Array:
        """The ``v`` at which ``min(1 + slope v, xi)`` changes branch, or 1."""
        gap = self.model.xi - 1
        steep = slope if gap >= 0 else -slope
        return np.where(steep > abs(gap), abs(gap) / np.maximum(steep, max(abs(gap), 1e-300)), 1)

    def _reach(self, slope: Array) -> Array:
        """The integral of ``v^(s-3) min(1 + slope v, xi)``."""
        s, xi, turn = self.s, self.model.xi, self._turn(slope)
        excess = turn ** (s - 2) * ((1 - xi) / (s - 2) + slope * turn / (s - 1))
        return xi / (s - 2) + excess if xi >= 1 else 1 / (s - 2) + slope / (s - 1) - excess

    def _edge(self, slope: Array, drift: Any, spread: Any, y: Array) -> Array:
        """`_ramp` for ``drift min(1 + slope v, xi) + spread - y v``, from 0 to 1."""
        sloped = (drift + spread, drift * slope - y)
        level = (drift * self.model.xi + spread, -y)
        early, late = (sloped, level) if self.model.xi >= 1 else (level, sloped)
        turn = self._turn(slope)
        return self._ramp(early[0], early[1], None, turn) + self._ramp(
            late[0], late[1], turn, np.ones(1)
        )

    def _ramp(self, offset: Any, slope: Array, low: Array | None, high: Array) -> Array:
        """The integrals of ``v^(s-3) f^2`` and ``v^(s-2) f`` where ``f = offset + slope v > 0``.

        They run from ``low``, where None is zero, to ``high``.
        """
        s, rising = self.s, np.asarray(offset <= 0)

        def primitives(v: Array) -> Array:
            lift, power = slope * v, v ** (s - 2)
            line = offset / (s - 1) + lift / s
            square = offset**2 / (s - 2) + lift * (line + offset / (s - 1))
            return np.array([power * square, power * v * line])

        steep = np.maximum(np.where(rising, slope, -slope) if rising.any() else -slope, 1e-200)
        root = np.clip((np.abs(offset) + 1e-150) / steep, low, high)
        if rising.all():
            return primitives(high) - primitives(root)
        if rising.any():
            low = np.where(rising, root, 0 if low is None else low)
            root = np.where(rising, high, root)
        return primitives(root) if low is None else primitives(root) - primitives(low)
