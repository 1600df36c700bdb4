"""The Gaussian and Student's t, with one width for each bin."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide

from .base import Symmetric


@dataclass(frozen=True, eq=False)
class _Scaled(Symmetric):
    """A standard law times ``scale``, which is zero in empty bins and infinite without estimate."""

    scale: Array

    @abstractmethod
    def unit_pdf(self, size: Array) -> Array:
        """The density of the standard law."""

    def pdf(self, shift: Array) -> Array:
        with np.errstate(over="ignore"):
            height = divide(self.unit_pdf(self.in_units(np.abs(shift))), self.scale)
        return np.where((self.scale == 0) & (shift == 0), np.inf, height)

    def in_units(self, size: Array) -> Array:
        """``size`` over the scale."""
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(size), np.inf, divide(size, self.scale, np.inf))

    def scaled(self, unit: Array) -> Array:
        """``unit`` times the scale, where zero wins over infinity."""
        if np.ndim(unit) == 0 and 0 < abs(unit) < np.inf:
            return unit * self.scale
        with np.errstate(invalid="ignore"):
            return np.where((self.scale == 0) | (unit == 0), 0.0, unit * self.scale)


class Gaussian(_Scaled):
    """A Gaussian whose standard deviation is ``scale``."""

    def unit_pdf(self, size: Array) -> Array:
        return np.exp(-(size**2) / 2) / math.sqrt(2 * math.pi)

    def tail(self, size: Array) -> Array:
        from scipy.special import ndtr

        return 2 * ndtr(-self.in_units(size))

    def half_width(self, tail: Array) -> Array:
        from scipy.special import ndtri

        return self.scaled(-ndtri(tail / 2))

    def from_gaussian(self, z: Array) -> Array:
        return self.scaled(z)


@dataclass(frozen=True, eq=False)
class Student(_Scaled):
    """Student's t with ``df`` degrees of freedom, for all bins or for each."""

    df: Any

    def unit_pdf(self, size: Array) -> Array:
        from scipy.special import betaln

        log = -(self.df + 1) / 2 * np.log1p(size**2 / self.df) - betaln(0.5, self.df / 2)
        return np.exp(log) / np.sqrt(self.df)  # type: ignore[no-any-return]

    def tail(self, size: Array) -> Array:
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -self.in_units(size))

    def half_width(self, tail: Array) -> Array:
        from scipy.special import stdtrit

        if tail.ndim == 0 and np.ndim(self.df):
            # The bins share a handful of values.
            values = np.unique(self.df)
            unit = stdtrit(values, tail / 2)[np.searchsorted(values, self.df)]
        else:
            unit = stdtrit(self.df, tail / 2)
        return self.scaled(np.where(tail == 0, np.inf, np.where(tail == 1, 0, np.abs(unit))))
