"""Bonvini's geometric model (arXiv:2006.16293)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import Band
from mhou_hep.core.distribution.inversion import Evaluate, Which
from mhou_hep.core.distribution.plateau_mixture import PlateauMixture
from mhou_hep.core.distribution.posterior import EvenLaw, Index, Posterior
from mhou_hep.core.distribution.quadrature import rate_rule, uniform_sum
from mhou_hep.core.options import check_choice, check_number

from .base import REMAINDERS, Estimator, Remainder
from .known import KnownTerms, remark

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: Stands for the logarithm of a rate of zero.
_LOG_ZERO = -1e4


@dataclass(frozen=True, kw_only=True)
class Geometric(Estimator):
    """The geometric model: the term ``k``, over LO, is uniform within ``c a^k`` of zero.

    It needs neither the coupling nor the Born power. From one term alone it gives a band
    thousands of times the prediction, which is flagged as no estimate.

    Parameters
    ----------
    omega
        The prior of ``a`` is ``(1 + omega) (1 - a)^omega`` on (0, 1).
    epsilon
        The prior of ``c`` is ``epsilon / c^(1 + epsilon)`` above 1.
    remainder
        "first" for the first missing order, or "sum" for all of them.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> low, high = Series([16.0, 36.84, 46.40, 48.02]).band("geometric").interval(0.68)
    >>> print(f"{low:.2f} to {high:.2f}")
    46.91 to 49.13
    """

    name: ClassVar[str] = "geometric"
    title: ClassVar[str] = "geometric"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2006.16293",)

    omega: float = 1
    epsilon: float = 0.1
    remainder: Remainder = "first"

    def __post_init__(self) -> None:
        check_number("omega", self.omega, 0, 10)
        check_number("epsilon", self.epsilon, 1e-3, 10)
        check_choice("remainder", self.remainder, REMAINDERS)

    def __call__(self, series: Series) -> Band:
        known = KnownTerms.of(series, self.title)
        law = _NextTerm if self.remainder == "first" else _WholeSum
        parts = [(bins, law(self, first, ratios)) for bins, first, ratios in known.groups()]
        alone = known.count == 1
        useless = "there is only one term, from which the geometric model gives no usable estimate"
        return Band(
            series=series,
            estimator=self,
            distribution=Posterior(parts, np.zeros(series.shape, dtype=bool)),
            caption="" if self.remainder == "first" else "geometric (sum)",
            remarks=(*remark(alone, useless), *known.small_term_remarks()),
            find_flags=functools.partial(known.flags, unknown=alone, small=known.small),
        )

    def log_evidence(self, series: Series) -> Array:
        """The logarithm of the density of each bin's known terms, divided by its first."""

        def of_group(first: Array, ratios: Array) -> Array:
            law = _NextTerm(self, first, ratios)
            prior = self.epsilon * (1 + self.omega) / (2**law.last * law.nu)
            return law.pieces(law.logs)[2] + math.log(prior)

        return KnownTerms.of(series, self.title).per_bin(of_group)


class _Model(EvenLaw):
    """Series of one length. With ``M(a) = max_k |d_k| / a^k``, the posterior of the rate is
    ``(1-a)^omega a^-triangle M^-nu``; given it, the next term has a plateau of ``M a^(last+1)``.
    """

    def __init__(self, model: Geometric, first: Array, ratios: Array) -> None:
        self.omega, self.unit = float(model.omega), np.abs(first)
        self.logs = np.log(np.maximum(np.abs(ratios), 1e-100))
        self.last = len(ratios) - 1
        self.nu = self.last + model.epsilon
        self.triangle = self.last * (self.last + 1) // 2

    def corners(self, logs: Array) -> Array:
        """``ln a`` at which ``M`` passes from term to term: ``k`` rules between rows k+1 and k."""
        corners = np.zeros((self.last + 2, logs.shape[1]))
        corners[-1] = _LOG_ZERO
        for k in range(1, self.last + 1):
            # The terms from k on take over once one of them exceeds all that come earlier.
            crossings = [
                functools.reduce(np.minimum, [(logs[i] - logs[j]) / (i - j) for j in range(k)])
                for i in range(k, self.last + 1)
            ]
            np.minimum(functools.reduce(np.maximum, crossings), 0, out=corners[k])
        return corners


class _NextTerm(_Model):
    """The closed form: on each piece of ``M`` the integrals over ``a`` are incomplete betas."""

    def pieces(self, logs: Array) -> tuple[Array, Array, Array]:
        """The corners, the log of each piece's normalised factor, and the log of the norm."""
        corners = self.corners(logs)
        factors = np.where(corners[1:] < corners[:-1], -self.nu * logs, -np.inf)
        powers = np.arange(self.last + 1) * self.nu - self.triangle
        peak = (factors + (powers[:, None] + 1) * corners[:-1]).max(axis=0)
        total = sum(
            _beta(factors[k] - peak, power, self.omega, corners[k + 1], corners[k])
            for k, power in enumerate(powers)
        )
        log_norm = peak + np.log(total)
        return corners, factors - log_norm, log_norm

    def sizes(self, bins: Index) -> tuple[Evaluate, Array]:
        all_logs, unit = self.logs[:, bins], self.unit[bins]
        all_corners, all_factors, log_norm = self.pieces(all_logs)
        nu, omega, steps = self.nu, self.omega, np.arange(self.last + 1, 0, -1)

        def evaluate(size: Array, which: Which) -> tuple[Array, Array]:
            logs, corners, factors = (a[:, which] for a in (all_logs, all_corners, all_factors))
            x = np.maximum(size / unit[which], 1e-200)
            log = np.log(x)
            # For rates below this one, x lies beyond the plateau.
            edge = np.minimum(((log - logs) / steps[:, None]).min(axis=0), 0)
            power = steps[0] * nu - self.triangle
            beyond = _beta(-nu * log - log_norm[which], power, omega, _LOG_ZERO, edge)
            mass, filled = np.zeros_like(x), np.zeros_like(x)
            for k, step in enumerate(steps):
                top, power = corners[k], k * nu - self.triangle
                bottom = np.minimum(np.maximum(edge, corners[k + 1]), top)
                factor = np.where(bottom < top, factors[k], -np.inf)
                mass += _beta(factor, power, omega, bottom, top)
                filled += _beta(factor + log - logs[k], power - step, omega, bottom, top)
            tail = mass + (beyond - nu * filled) / (nu + 1)
            return tail, nu / (nu + 1) * (filled + beyond) / (x * unit[which])

        rate = 0.75 * all_corners[min(1, self.last)] - 0.3
        return evaluate, unit * np.exp((all_logs + steps[:, None] * rate).max(axis=0) - 0.4)


class _WholeSum(_Model, PlateauMixture):
    """All missing terms: a mixture of plateaus, over the rate and over `uniform_sum`."""

    block = 256
    accuracy = 1e-5

    def nodes(self, bins: Index) -> tuple[Array, Array, float]:
        logs = self.logs[:, bins]
        corners = self.corners(logs)

        def log_bound(log_rate: Array) -> Array:
            scaled = (log[:, None] - k * log_rate for k, log in enumerate(logs))
            return np.asarray(functools.reduce(np.maximum, scaled))

        def log_density(log_rate: Array, _: Any = None) -> Array:
            prior = self.omega * np.log(-np.expm1(log_rate))
            return prior + (1 - self.triangle) * log_rate - self.nu * log_bound(log_rate)

        lowest = corners[-2] - 16 / (self.last * self.nu - self.triangle + 1)
        kinks = np.exp(corners[1:-1].T)
        log_rate, _, steps = rate_rule(
            log_density, lowest, kinks, 48, tilt=self.last + 1, signed=False, near_one=True
        )
        mass = log_density(log_rate)
        mass = steps * np.exp(mass - mass.max(axis=1, keepdims=True))
        half_widths, shares = uniform_sum(log_rate)
        half_widths *= np.exp(log_bound(log_rate) + (self.last + 1) * log_rate)[..., None]
        shares *= (mass / mass.sum(axis=1, keepdims=True))[..., None]
        widths = half_widths.reshape(bins.size, -1) * self.unit[bins, None]
        rising = np.argsort(widths, axis=1).T + np.arange(bins.size) * widths.shape[1]
        return widths.take(rising), shares.take(rising), self.nu


def _beta(factor: Array, power: float, omega: float, low: Any, high: Array) -> Array:
    """``exp(factor)`` times the integral of ``a^power (1-a)^omega`` between two ``ln a``."""
    if omega.is_integer() and omega <= 4:
        return _binomial_series(factor, power, omega, low, high, int(omega) + 1)
    # The series does not end, or cancels too much, so it serves only below a = 1/2.
    half = -math.log(2)
    start, end = np.minimum(np.broadcast_arrays(low, high), half)
    below = _binomial_series(
        np.where(low < half, factor, -np.inf),
        power,
        omega,
        start,
        end,
        48,
    )
    nodes, weights = _gauss_jacobi(omega)
    gap = -np.expm1(np.maximum(np.broadcast_arrays(low, high), half))
    scale = np.where(high > half, factor, -np.inf)[:, None]
    to_one = gap ** (omega + 1) * (
        np.exp(scale + power * np.log1p(-gap[..., None] * nodes)) @ weights
    )
    return below + to_one[0] - to_one[1]  # type: ignore[no-any-return]


def _binomial_series(
    factor: Array, power: float, omega: float, low: Any, high: Array, count: int
) -> Array:
    total, coefficient, length = np.zeros_like(high), 1.0, high - low
    for i in range(count):
        exponent = power + i + 1
        term = np.exp(factor + exponent * (high if exponent > 0 else low))
        rate = max(abs(exponent), 1e-30)
        term *= np.expm1(-rate * length)
        total -= coefficient / rate * term
        coefficient *= (i - omega) / (i + 1)
    return total


@functools.cache
def _gauss_jacobi(omega: float) -> tuple[Array, Array]:
    """A rule on (0, 1) for the weight ``x^omega``."""
    from scipy.special import roots_sh_jacobi

    return roots_sh_jacobi(32, omega + 1, omega + 1)
