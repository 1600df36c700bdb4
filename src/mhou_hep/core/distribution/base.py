"""Probability distributions of the missing higher orders, one per bin."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, divide


class Distribution(ABC):
    """The distribution of the shift from the central value, for all bins at once.

    Arguments are float arrays that broadcast against the bins. An empty bin is a point mass at
    zero, and a bin without an estimate has infinite quantiles.
    """

    @abstractmethod
    def pdf(self, shift: Array) -> Array:
        """The density."""

    @abstractmethod
    def cdf(self, shift: Array) -> Array:
        """The probability of a shift up to this one."""

    @abstractmethod
    def ppf(self, q: Array) -> Array:
        """The shift below which lies probability ``q``."""

    def isf(self, q: Array) -> Array:
        """The shift above which lies probability ``q``. Override it to keep far tails exact."""
        return self.ppf(1 - q)

    def interval(self, level: float) -> tuple[Array, Array]:
        """The equal-tailed interval of shifts."""
        tail = np.asarray((1 - level) / 2)
        return self.ppf(tail), self.isf(tail)

    def limits(self, central: Array, level: float) -> tuple[Array, Array]:
        """`interval`, about the central values."""
        low, high = self.interval(level)
        return central + low, central + high

    def from_gaussian(self, z: Array) -> Array:
        """The shift at the same quantile as ``z`` of a unit Gaussian."""
        from scipy.special import ndtr

        tail = ndtr(-np.abs(z))
        return np.where(z > 0, self.isf(tail), self.ppf(tail))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Independent draws. ``shape`` ends with the shape of the bins."""
        return self.ppf(rng.uniform(2.0**-54, 1, shape))


class Symmetric(Distribution):
    """A distribution that is even about the central value, defined by its two-sided tail."""

    @abstractmethod
    def tail(self, size: Array) -> Array:
        """The probability that the absolute shift exceeds ``size``."""

    @abstractmethod
    def half_width(self, tail: Array) -> Array:
        """The inverse of `tail`, as a new array."""

    def cdf(self, shift: Array) -> Array:
        half = self.tail(np.abs(shift)) / 2
        return np.where(shift < 0, half, 1 - half)

    def ppf(self, q: Array) -> Array:
        return np.copysign(self.half_width(2 * np.minimum(q, 1 - q)), q - 0.5)

    def isf(self, q: Array) -> Array:
        return -self.ppf(q)

    def interval(self, level: float) -> tuple[Array, Array]:
        half = self.half_width(np.asarray(1 - level))
        return -half, half

    def limits(self, central: Array, level: float) -> tuple[Array, Array]:
        half = self.half_width(np.asarray(1 - level))
        low = central - half
        half += central
        return low, half[()]

    def from_gaussian(self, z: Array) -> Array:
        from scipy.special import ndtr

        return np.copysign(self.half_width(2 * ndtr(-np.abs(z))), z)


@dataclass(frozen=True, eq=False)
class Plateau(Symmetric):
    """Flat within ``width`` and falling with power ``count + 1`` beyond it.

    This is eq. 2.8 of arXiv:1409.5036: the law of ``width * R * U``, with ``R`` Pareto of index
    ``count`` and ``U`` uniform on (-1, 1). ``count`` is at least 1, for all bins or for each.
    """

    width: Array
    count: int | NDArray[np.integer[Any]]

    def pdf(self, shift: Array) -> Array:
        n, size = self.count, divide(np.abs(shift), self.width, np.inf)
        height = n / (2.0 * n + 2) * np.maximum(size, 1) ** (-1.0 - n)
        return np.where((self.width == 0) & (shift == 0), np.inf, divide(height, self.width))

    def tail(self, size: Array) -> Array:
        n, size = self.count, divide(size, self.width, np.inf)
        return np.asarray((np.maximum(size, 1) ** -n + n * np.maximum(1 - size, 0)) / (n + 1))

    def half_width(self, tail: Array) -> Array:
        if tail.ndim == 0 and 0 < tail < 1:
            # One level for all bins needs one power for each count, not one for each bin.
            if isinstance(self.count, int):
                return self.width * _unit_half_width(tail, self.count)
            counts = np.arange(self.count.max(initial=1) + 1).clip(1)
            half: Array = _unit_half_width(tail, counts)[self.count]
            half *= self.width
            return half
        unit = _unit_half_width(tail, self.count)
        with np.errstate(invalid="ignore"):
            return np.where((self.width == 0) | (unit == 0), 0.0, unit * self.width)


def _unit_half_width(tail: Array, n: int | NDArray[np.integer[Any]]) -> Array:
    """Eq. 2.12 of arXiv:1409.5036, for a plateau of half-width one."""
    beyond = tail * (n + 1)
    with np.errstate(divide="ignore"):
        return np.where(beyond >= 1, (1 - tail) * (n + 1) / n, beyond ** (-1 / n))


@dataclass(frozen=True, eq=False)
class Shifted(Distribution):
    """A distribution about zero, moved to ``median``."""

    centred: Distribution
    median: Array

    def pdf(self, shift: Array) -> Array:
        return self.centred.pdf(np.asarray(shift - self.median))

    def cdf(self, shift: Array) -> Array:
        return self.centred.cdf(np.asarray(shift - self.median))

    def ppf(self, q: Array) -> Array:
        return self.median + self.centred.ppf(q)

    def isf(self, q: Array) -> Array:
        return self.median + self.centred.isf(q)

    def limits(self, central: Array, level: float) -> tuple[Array, Array]:
        return self.centred.limits(central + self.median, level)

    def from_gaussian(self, z: Array) -> Array:
        return self.median + self.centred.from_gaussian(z)
