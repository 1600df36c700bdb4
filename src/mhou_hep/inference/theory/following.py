"""Responses that are derived from those of bands: for signed terms, and in the Gaussian reading."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import Band
from mhou_hep.histograms import Prediction

from .nuisance import Nuisances, nuisances
from .response import Jet, Response, kept_positive, positive_jet


class _Signed(Response):
    """``sign`` times the shift of a positive term, which cannot fall by more than ``size``."""

    def __init__(self, own: Response, sign: Array, size: Array) -> None:
        def shift(z: Array) -> Array:
            return sign * (kept_positive(size, own.shift(z))[0] - size)

        def jet(z: Array) -> Jet:
            value, slope, bend = positive_jet(size, own.jet(z))
            return sign * (value - size), sign * slope, sign * bend

        super().__init__(band=own.band, shift=shift, jet=jet, heavy=own.heavy)
        vars(self)["_arguments"] = own, sign, size

    def __reduce__(self) -> tuple[Any, ...]:
        return _Signed, vars(self)["_arguments"]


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
        size = np.maximum(size, divide(upright.sigma * first.central, first.sigma))
    response = _Signed(upright.response, sign.ravel(), size.ravel())
    return replace(first, band=part.band(first.band.estimator), response=response, positive=False)
