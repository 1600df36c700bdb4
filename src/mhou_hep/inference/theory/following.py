"""Responses that are derived from those of bands: for signed terms, and in the Gaussian reading."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import Band
from mhou_hep.histograms import Prediction

from .nuisance import Nuisances, nuisances
from .response import Jet, Response


class _Signed(Response):
    """``sign`` times the shift of a positive term, which cannot fall by more than ``size``."""

    def __init__(self, own: Response, sign: Array, size: Array) -> None:
        self.own, self.sign, self.size = own, sign, size
        super().__init__(
            band=own.band,
            shift=lambda z: self.yields(np.zeros(1), z, False),
            jet=lambda z: self.yield_jet(np.zeros(1), z, False),
            heavy=own.heavy,
        )

    # The constants cancel first, so that a yield far in the tail is not lost to rounding.

    def yields(self, central: Array, z: Array, positive: bool) -> Array:
        return self.sign * self.own.yields(self.size, z, True) + (central - self.sign * self.size)

    def yield_jet(self, central: Array, z: Array, positive: bool) -> Jet:
        value, slope, bend = (self.sign * part for part in self.own.yield_jet(self.size, z, True))
        return value + (central - self.sign * self.size), slope, bend

    def __reduce__(self) -> tuple[Any, ...]:
        return _Signed, (self.own, self.sign, self.size)


class Straight(Response):
    """A shift of ``sigma z``."""

    def __init__(self, band: Band, sigma: Array) -> None:
        super().__init__(
            band=band, shift=lambda z: sigma * z, jet=lambda z: (sigma * z, sigma, np.zeros(1))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Straight, (self.band, self.shift(np.ones(1)))


def following(first: Nuisances, part: Prediction, *, square: bool) -> Nuisances:
    """The band of one term of a morphing, on the nuisances of the constant term ``first``."""
    sign = np.where(part.values() < 0, -1.0, 1.0)
    upright = nuisances((part * sign).band(first.band.estimator), correlation="full")
    size = upright.central
    if not square:
        # An interference may change sign. Its fall is softened where that of the constant is.
        softened = divide(upright.sigma * first.central, first.sigma)
        size = np.where(softened > size * (1 + 1e-9), softened, size)
    response = _Signed(upright.response, sign.ravel(), size.ravel())
    return replace(first, band=part.band(first.band.estimator), response=response, positive=False)
