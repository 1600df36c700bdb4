"""How a bin responds to a unit Gaussian variable: each function comes with two derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Distribution, Gaussian, Plateau

#: The probability within one standard deviation of a Gaussian, 68.27%.
ONE_SIGMA = math.erf(math.sqrt(0.5))

#: A value with its first and second derivative.
Jet: TypeAlias = tuple[Array, Array, Array]
_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Response:
    """The shift of flat bins at ``z``, shaped (..., bins), or (..., 1) if they share it."""

    band: Band
    shift: Callable[[Array], Array]
    jet: Callable[[Array], Jet]
    #: Whether the tails may outgrow a Gaussian's, which can give a profile a second minimum.
    heavy: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Response.of, (self.band,)

    def yields(self, central: Array, z: Array, positive: bool) -> Array:
        """The shifted contents."""
        shift = self.shift(z)
        return kept_positive(central, shift)[0] if positive else central + shift

    def yield_jet(self, central: Array, z: Array, positive: bool) -> Jet:
        """`yields` with their derivatives."""
        jet = self.jet(z)
        return positive_jet(central, jet) if positive else (central + jet[0], *jet[1:])

    @classmethod
    def of(cls, band: Band) -> Response:
        """The band's quantiles; for one without probabilities, its edges at ``z`` = -1 and 1."""
        law = band.distribution
        if law is None:
            down, up = (np.ravel(edge - band.central) for edge in band.interval())
            return cls(band, lambda z: template(down, up, z)[0], lambda z: template(down, up, z))
        if isinstance(law, Gaussian):
            sigma = np.ravel(law.scale)
            return cls(band, lambda z: sigma * z, lambda z: (sigma * z, sigma, np.zeros(1)))
        if isinstance(law, Plateau):
            return cls(band, *_plateau(law), heavy=True)
        shape, size = band.series.shape, band.central.size

        def shaped(z: Array) -> Array:
            return np.broadcast_to(z, (*z.shape[:-1], size)).reshape(z.shape[:-1] + shape)

        def flat(array: Array, z: Array) -> Array:
            return np.reshape(array, (*z.shape[:-1], size))

        def jet(z: Array) -> Jet:
            value, slope, bend = _quantile_jet(law, shaped(z))
            return flat(value, z), flat(slope, z), flat(bend, z)

        return cls(band, lambda z: flat(law.from_gaussian(shaped(z)), z), jet, heavy=True)


def _plateau(law: Plateau) -> tuple[Callable[[Array], Array], Callable[[Array], Jet]]:
    """Bins differ only by their width and count, so a shared ``z`` needs one quantile per count."""
    width = np.ravel(law.width)
    counts, which = np.unique(np.ravel(law.count), return_inverse=True)
    each = Plateau(np.ones(1), counts[which] if counts.size > 1 else int(counts[0]))
    distinct = Plateau(np.ones(1), counts)

    def shift(z: Array) -> Array:
        if counts.size > 1 and z.shape[-1] == 1:
            return distinct.from_gaussian(z)[..., which] * width
        return each.from_gaussian(z) * width

    def jet(z: Array) -> Jet:
        if counts.size > 1 and z.shape[-1] == 1:
            value, slope, bend = (unit[..., which] for unit in _quantile_jet(distinct, z))
        else:
            value, slope, bend = _quantile_jet(each, z)
        return value * width, slope * width, bend * width

    return shift, jet


def _quantile_jet(law: Distribution, z: Array) -> Jet:
    """The slope of ``ppf(Phi(z))`` is ``phi(z) / pdf``. Its own slope is a finite difference."""
    shift = law.from_gaussian(z)
    density = law.pdf(shift)
    slope = divide(np.exp(-z * z / 2) / math.sqrt(2 * math.pi), density)
    with np.errstate(invalid="ignore"):
        falloff = (1 - divide(law.pdf(shift + _STEP * slope), density)) / _STEP
    return shift, slope, np.where(slope > 0, slope * (falloff - z), 0.0)


def smooth_abs(z: Array) -> Jet:
    """``|z|`` outside (-1, 1), and inside it the sextic that joins with two derivatives."""
    inner = np.clip(z, -1, 1)
    square = inner * inner
    value = square * (15 + square * (3 * square - 10)) / 8 + np.abs(z - inner)
    slope = inner * (15 + square * (9 * square - 20)) / 4
    return value, slope, (15 + square * (45 * square - 60)) / 4


def template(down: Array, up: Array, z: Array) -> Jet:
    """The shift that is ``down`` at -1 and ``up`` at 1, linear beyond: HistFactory's code 4p."""
    odd, even = (up - down) / 2, (up + down) / 2
    value, slope, bend = smooth_abs(z)
    return odd * z + even * value, odd + even * slope, even * bend


class Normalisations:
    """Factors that are ``down`` at -1 and ``up`` at 1, exponential beyond: HistFactory's code 4."""

    def __init__(self, down: Array, up: Array) -> None:
        self.logs = -np.log(down), np.log(up)
        # Inside, a sextic through 1 at zero meets each exponential with two derivatives.
        powers = np.arange(7.0)
        falling = np.array([np.ones(7), powers, powers * (powers - 1)])
        signs = (-1.0) ** (powers - np.arange(3)[:, None])
        ends = [
            end * log**n for end, log in zip((down, up), self.logs, strict=True) for n in range(3)
        ]
        sextic = np.linalg.solve(
            np.vstack([powers == 0, falling * signs, falling]), [np.ones_like(up), *ends]
        )
        self.inside = np.array(
            [np.roll(sextic.T * row, -n, axis=1) for n, row in enumerate(falling)]
        )

    def logarithms(self, z: Array) -> Jet:
        """The logarithm of each factor at ``z``, which is shaped (points, factors)."""
        inner, log = np.abs(z) < 1, np.where(z < 0, *self.logs)
        powers = np.vander((z * inner).ravel(), 7, increasing=True).reshape(*z.shape, 7)
        value, slope, bend = np.einsum("pfk,nfk->npf", powers, self.inside)
        slope /= value
        return (
            np.where(inner, np.log(value), log * z),
            np.where(inner, slope, log),
            (bend / value - slope * slope) * inner,
        )


def kept_positive(central: Any, shift: Array) -> tuple[Array, Array | None]:
    """``c + s`` down to ``c / 2``, then ``(c / 2) exp(1 + 2 s / c)``; and the slope in ``s``.

    The slope is None where no bin is that low. Bins with ``c < 0`` stay ``c + s``.

    >>> kept_positive(10.0, np.array([-5.0, -10.0]))[0]
    array([5.        , 1.83939721])
    """
    total = central + shift
    low = total < central / 2
    if not low.any():
        return total, None
    low &= central >= 0
    slope = np.exp(np.where(low, 1 + divide(2 * shift, central, -np.inf), 0))
    return np.where(low, central / 2 * slope, total), slope


def positive_jet(central: Any, jet: Jet) -> Jet:
    """`kept_positive` of a shift, with the derivatives in the shift's own variable."""
    shift, slope, bend = jet
    value, damping = kept_positive(central, shift)
    if damping is None:
        return value, slope, bend
    extra = np.where(damping < 1, divide(2 * slope * slope, central), 0)
    return value, slope * damping, (bend + extra) * damping
