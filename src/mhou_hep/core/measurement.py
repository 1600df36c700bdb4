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

from .arrays import Array, Mask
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
        return all(
            np.allclose(side, self.central, rtol=1e-6, atol=0) for side in (self.down, self.up)
        )

    def steps(self) -> tuple[Mask, Array, Array]:
        """The bins that keep their sign, and in them the logarithms of the steps down and up."""
        sign = np.sign(self.central)
        usable = (sign * self.down > 0) & (sign * self.up > 0)
        central = self.central[usable]
        return usable, np.log(self.down[usable] / central), np.log(central / self.up[usable])


@dataclass(frozen=True)
class Measurement:
    """The Born power, the number of loops of the generator's running, and the mean coupling."""

    born_power: int
    loops: int = 0
    alpha_s: float | None = None

    def couplings(self, response: Response) -> float | Array | None:
        """The coupling in each bin, or one number if they agree. Empty bins take the mean."""
        if self.alpha_s is None or not response.central.any():
            return self.alpha_s
        found, mean = _solve(response, self.born_power, self.loops)
        known = np.isfinite(found)
        if not known.any():
            return self.alpha_s
        if np.all(np.abs(found[known] / mean - 1) < _ONE_VALUE):
            return self.alpha_s if abs(mean / self.alpha_s - 1) < _ONE_VALUE else mean
        return np.where(known, found, mean)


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
    usable, down, up = response.steps()
    alpha_s, size, _ = _tables(response.factors, loops)
    found = np.full(usable.shape, np.nan)
    found[usable] = np.interp((down + up) / born_power, size, alpha_s, left=np.nan, right=np.nan)
    known = (found > _RANGE[0]) & (found < _RANGE[1])
    found[~known] = np.nan
    if not known.any():
        return found, math.nan
    return found, float(np.average(found[known], weights=np.abs(response.central[known])))


def powers(response: Response, loops: int) -> Array:
    """The power in each well-filled bin, if the generator ran the coupling at ``loops``."""
    usable, down, up = response.steps()
    weight = np.abs(response.central[usable])
    chosen = np.flatnonzero(weight >= 1e-4 * weight.max(initial=0))
    chosen = chosen[:: 1 + chosen.size // _MOST_BINS]
    down, up = down[chosen], up[chosen]
    _, size, asymmetry = _tables(response.factors, loops)
    return (down + up) / np.interp(down / np.where(up == 0, 1e-300, up), asymmetry, size)


def measure(response: Response) -> Measurement:
    """Measure from the leading order, or raise an error that says why it cannot be done."""
    if not response.central.any():
        raise MhouError("LO is empty")
    if response.flat:
        return Measurement(0)
    trials = {loops: powers(response, loops) for loops in (1, 2, 3)}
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
    alpha_s = _solve(response, power, loops)[1]
    if math.isnan(alpha_s) or (few and not _ORDINARY[0] < alpha_s < _ORDINARY[1]):
        raise MhouError("the muR dependence of LO fits no plausible coupling")
    return Measurement(power, loops, alpha_s)
