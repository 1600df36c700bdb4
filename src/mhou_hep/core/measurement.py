"""The Born power and the coupling, measured from how the leading order varies with muR.

At fixed muF the leading order is proportional to ``alpha_s(muR)^born_power``. The asymmetry
between a step up and a step down gives the coupling, and the size of the steps the power.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Array, Mask, close
from .errors import MhouError
from .points import Point
from .running import evolve

_TOLERANCE = 0.02  # on the distance of the power from an integer, and on its uncertainty
_RANGE = (0.04, 0.35)  # of couplings that a measurement may return
_EXACT, _ORDINARY = 0.002, (0.07, 0.2)  # the same two limits, where noise cannot be seen
_ONE_VALUE = 0.005  # couplings that agree this well in all bins come from a fixed scale
_MOST_BINS = 4096  # more bins do not improve the power


class Response(NamedTuple):
    """An order at the central scales and with muR alone varied, as flat arrays."""

    central: Array
    down: Array
    up: Array
    factors: tuple[float, float]
    #: The three may be separate runs, whose Monte Carlo errors then do not cancel.
    noisy: bool = False

    @classmethod
    def of(cls, central: Array, varied: Mapping[Point, Array]) -> Response | None:
        """Use the variations nearest to a factor of two; None unless there is one on each side."""
        below = [mur for mur, muf in varied if muf == 1 and 0.1 <= mur < 1]
        above = [mur for mur, muf in varied if muf == 1 and 1 < mur <= 10]
        if not (below and above):
            return None
        down = min(below, key=lambda mur: abs(math.log(2 * mur)))
        up = min(above, key=lambda mur: abs(math.log(mur / 2)))
        return cls(central.ravel(), varied[down, 1].ravel(), varied[up, 1].ravel(), (down, up))

    @property
    def flat(self) -> bool:
        """Whether no bin depends on muR."""
        return all(close(side, self.central, rtol=1e-6) for side in (self.down, self.up))

    @property
    def usable(self) -> Mask:
        """The bins that are filled, and keep their sign."""
        sign = np.sign(self.central)
        return np.asarray((sign * self.down > 0) & (sign * self.up > 0))

    def steps(self) -> tuple[Array, Array]:
        """The logarithms of the steps down and up, in a sample of the well-filled bins."""
        weight = np.abs(self.central) * self.usable
        bins = np.flatnonzero((weight >= 1e-4 * weight.max(initial=0)) & (weight > 0))
        bins = bins[:: 1 + bins.size // _MOST_BINS]
        central = self.central[bins]
        return np.log(self.down[bins] / central), np.log(central / self.up[bins])


@dataclass(frozen=True)
class Measurement:
    """The Born power, the number of loops of the generator's running, and the mean coupling."""

    born_power: int
    loops: int = 0
    alpha_s: float | None = None
    #: The coupling in each bin of the measured response, with NaN where it has none.
    per_bin: Array | None = None

    def couplings(self, other: Response | None = None) -> float | Array | None:
        """The coupling in each bin, or one number if they agree. Empty bins take the mean.

        The bins are those that were measured, or those of an ``other`` histogram of the same run.
        """
        if self.alpha_s is None or self.per_bin is None:
            return None
        found, mean = self.per_bin, self.alpha_s
        if other is not None:
            found, mean = _solve(other, self.born_power, self.loops)
        if math.isnan(mean):
            return self.alpha_s
        if max(np.nanmax(found) - mean, mean - np.nanmin(found)) < _ONE_VALUE * mean:
            return self.alpha_s if abs(mean / self.alpha_s - 1) < _ONE_VALUE else mean
        return np.where(np.isnan(found), mean, found)


@functools.lru_cache(maxsize=32)
def _tables(factors: tuple[float, float], loops: int) -> tuple[Array, Array, Array]:
    """Couplings, and for each the size and the asymmetry of the steps at Born power 1."""
    # The upper end keeps the step down clear of the Landau pole.
    alpha_s = np.linspace(0.005, min(0.4, 1 / (2 - 1.6 * math.log(factors[0]))), 1024)
    down = np.log(evolve(alpha_s, factors[0], loops=loops) / alpha_s)
    up = np.log(alpha_s / evolve(alpha_s, factors[1], loops=loops))
    return alpha_s, down + up, down / up


def _solve(response: Response, born_power: int, loops: int) -> tuple[Array, float]:
    """The coupling in each bin (NaN where there is none), and its weighted mean."""
    alpha_s, size, _ = _tables(response.factors, loops)
    span = np.divide(
        response.down, response.up, out=np.ones_like(response.up), where=response.usable
    )
    found = np.interp(np.log(span, out=span), born_power * size, alpha_s, left=0, right=0)
    known = (found > _RANGE[0]) & (found < _RANGE[1])
    weight = np.abs(response.central) * known
    mean = float(found @ weight / weight.sum()) if known.any() else math.nan
    found[~known] = np.nan
    return found, mean


def powers(response: Response) -> dict[int, Array]:
    """The power in well-filled bins, for each number of loops that the generator may have run."""
    down, up = response.steps()
    seen = down / np.where(up == 0, 1e-300, up)
    tables = {loops: _tables(response.factors, loops) for loops in (1, 2, 3)}
    return {
        loops: (down + up) / np.interp(seen, asymmetry, size)
        for loops, (_, size, asymmetry) in tables.items()
    }


def measure(response: Response) -> Measurement:
    """Measure from the leading order, or raise an error that says why it cannot be done."""
    if not response.central.any():
        raise MhouError("LO is empty")
    if response.flat:
        return Measurement(0)
    trials = powers(response)
    if not trials[1].size:
        raise MhouError("LO changes sign with muR")
    medians = {loops: float(np.median(found)) for loops, found in trials.items()}
    loops = min(medians, key=lambda n: abs(medians[n] - max(1, round(medians[n]))))
    power, found = max(1, round(medians[loops])), trials[loops]
    if abs(medians[loops] - power) > _TOLERANCE:
        raise MhouError(
            f"LO does not vary with muR as a whole power of alpha_s (the fit gives "
            f"{medians[loops]:.2f}), as happens with showered samples and independent runs"
        )
    # Noise can put the median near an integer by chance, but not each of the bins.
    scatter = 1.86 * np.median(np.abs(found - power)) / math.sqrt(found.size)
    if found.size > 2 and scatter > _TOLERANCE:
        raise MhouError("the muR dependence of LO is too noisy to give the power of alpha_s")
    # With one or two bins nothing shows the noise, so only a close and ordinary result counts.
    few = found.size <= 2
    if few and response.noisy and abs(medians[loops] - power) > _EXACT:
        raise MhouError("LO has too few bins and too large errors to give the power of alpha_s")
    per_bin, alpha_s = _solve(response, power, loops)
    if math.isnan(alpha_s) or (few and not _ORDINARY[0] < alpha_s < _ORDINARY[1]):
        raise MhouError("the muR dependence of LO fits no plausible coupling")
    return Measurement(power, loops, alpha_s, per_bin)
