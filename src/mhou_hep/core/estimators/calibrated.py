"""An estimator fitted to the orders that came next in real histograms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array, Mask, divide
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Distribution, Student
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.terms import flat, need_power_series, series_flags, split_terms, term_errors

from .base import Estimator
from .known import COLOURS, remark
from .options import check_number
from .scale import ScaleVariation

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: The parameters of the median and of the width, in the order of the rows of `Clues`.
DRIFTS = ("drift", "first_drift")
SPREADS = ("spread", "first_spread", "scale_weight", "floor")
#: The degrees of freedom with a known correction, and without one.
DF, FIRST_DF = 5, 3
#: Corrections below this share of their natural size may be small by accident.
_SMALL = 0.1
_METHOD = '"calibrated"'


@dataclass(frozen=True, kw_only=True)
class Calibrated(Estimator):
    """The next term continues the last one, with a scatter learnt from real processes.

    With ``Q = 3 alpha_s`` and the terms ``t_0`` to ``t_k`` of a bin, the model is::

        t_(k+1) = drift Q t_k + s T,       T from Student's t with 5 degrees of freedom
        s^2 = (spread c)^2 + (scale_weight w)^2 + (floor Q^(k+1) t_0)^2
        c^2 = Q^2 (t_k^2 + p^2) / 2 + sum_(0<i<k) (Q^(k+1-i) t_i)^2

    ``p`` is what ``t_k`` would be at the mean relative size of the last correction in all bins.
    ``w`` is half the width of the scale envelope, or ``c`` if there is none. A bin with one term,
    of the power ``n`` in the coupling, has ``first_drift (n + 1/2)`` in place of ``drift``,
    ``first_spread (n + 1)`` in place of ``spread``, no floor, and 3 degrees of freedom.

    A Monte Carlo error ``e`` of the last term adds ``e^2`` to ``t_k^2`` and scales the median by
    ``t_k^2 / (t_k^2 + e^2)``. The error of the central value is not part of the band.

    Parameters
    ----------
    drift, first_drift, spread, first_spread, scale_weight, floor
        The defaults are the result of `mhou_hep.survey.fit_calibrated` on 11 hadronic families.
    pool
        Whether the bins belong to one histogram. Without it ``p = t_k``, and each bin stands alone.
    scales
        Whether to use the scale variations of the highest order, if it has any.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> higgs = Series([16.0, 36.84, 46.40], alpha_s=0.125, born_power=2)
    >>> print("{:.1f} to {:.1f}".format(*higgs.band("calibrated").interval(0.68)))
    44.8 to 53.1
    """

    name: ClassVar[str] = "calibrated"
    title: ClassVar[str] = "calibrated"

    drift: float = 0.703
    first_drift: float = 0.679
    spread: float = 0.525
    first_spread: float = 0.472
    scale_weight: float = 0.623
    floor: float = 0.0218
    pool: bool = True
    scales: bool = True

    def __post_init__(self) -> None:
        for name in (*DRIFTS, *SPREADS):
            check_number(self, name, -100 if name in DRIFTS else 0, 100)
        for name in ("pool", "scales"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise MhouError(f'{name} is {value!r}, but "{self.name}" takes True or False.')

    def __call__(self, series: Series) -> Band:
        clues = Clues.of(series, pool=self.pool, scales=self.scales)
        drifts, spreads = ([getattr(self, name) for name in names] for names in (DRIFTS, SPREADS))
        median = clues.size * (drifts @ clues.medians)
        width = clues.size * np.sqrt(np.square(spreads) @ clues.variances)
        median[clues.unknown], width[clues.unknown] = 0, np.inf
        median, width, df = (x.reshape(series.shape) for x in (median, width, clues.df))
        return Band(
            series=series,
            estimator=self,
            distribution=Shifted(Student(width, df), median),
            used={"alpha_s": series.alpha_s, "born_power": series.born_power},
            remarks=clues.remarks,
            find_flags=partial(_flags, series, width.ravel(), clues.small),
        )


@dataclass(frozen=True, eq=False)
class Clues:
    """What flat bins say about their next term. The model is linear in these rows."""

    #: The largest absolute value of each bin, which is the unit of the rows.
    size: Array
    #: What each of `DRIFTS` multiplies.
    medians: Array
    #: What the square of each of `SPREADS` multiplies.
    variances: Array
    df: Array
    #: The bins of which nothing can be said.
    unknown: Mask
    #: The bins whose band rests on small corrections alone, with no scale variation to check it.
    small: Mask
    remarks: tuple[str, ...]

    @classmethod
    def of(cls, series: Series, *, pool: bool = True, scales: bool = True) -> Clues:
        """Read a power series."""
        need_power_series(series, _METHOD)
        alpha_s = series.coupling.need_alpha_s(_METHOD)
        cumulative = flat(series.cumulative)
        size, (terms, start) = np.abs(cumulative).max(axis=0), split_terms(cumulative)
        terms, error = divide(terms, size), divide(term_errors(series, start)[-1], size)
        ratio, corrections = COLOURS * np.ravel(alpha_s), len(terms) - 1 - start
        first, power = corrections == 0, _first_power(series, start)

        last = terms[-1] ** 2 + error**2
        step = ratio * terms[-1] * divide(terms[-1] ** 2, last)
        typical, weights = np.abs(terms[-1]), size * ~first
        if pool:
            typical = divide(weights @ typical, weights.sum())
        last = np.where(first, last, (last + typical**2) / 2)
        earlier = np.zeros(size.size)
        for order, term in enumerate(terms[:-1]):
            earlier = (earlier + term**2 * (order > start)) * ratio**2
        known = (last + earlier) * ratio**2

        # As in CH-bar, a term without any coupling counts only in a hadronic cross section.
        counts = (power != 0) | (series.hadronic and not series.derived)
        born = terms[start, np.arange(size.size)] * ratio ** (corrections + 1) * (counts & ~first)
        envelope = _half_envelope(series) if scales else None
        reach = np.abs(power) + 1
        variances = [
            known * ~first,
            known * first * reach**2,
            known if envelope is None else divide(envelope, size) ** 2,
            born**2,
        ]
        lone, small = first & (size > 0), (known < (_SMALL * born) ** 2) & (envelope is None)
        return cls(
            size,
            np.array([step * ~first, step * first * (power + 0.5)]),
            np.array(variances),
            np.where(first, FIRST_DF, DF).astype(float),
            lone & ~counts & bool(series.derived),
            small,
            _remarks(series, small, unread=scales and envelope is None),
        )


def _first_power(series: Series, start: Any) -> Array:
    """The power of the coupling in the first term of each bin."""
    born = series.coupling.need_born_power(_METHOD)
    shift = 0 if series.power_shift is None else series.power_shift.ravel()
    return np.asarray(start + (born + shift), dtype=float)


def _half_envelope(series: Series) -> Array | None:
    """Half the usual scale band, as it would be for a factor of 2; None if there is none."""
    try:
        band = ScaleVariation()(series)
    except MhouError:
        return None
    (low, high), points = band.interval(), band.used["points"]
    reach = 1.0 if isinstance(points, str) else np.abs(np.log(points)).max() / math.log(2)
    return np.ravel(high - low) / (2 * reach)


def _remarks(series: Series, small: Mask, *, unread: bool) -> tuple[str, ...]:
    remarks = remark(
        small,
        "the corrections are small, perhaps by accident, and then the band is too narrow. "
        "Scale variations would tell",
    )
    if unread and series.varied():
        remarks.append("The scale points form no complete set, such as 3 or 7, and are not used.")
    if not series.hadronic:
        remarks.append('"calibrated" was fitted to hadronic processes, and this is none.')
    return tuple(remarks)


def _flags(series: Series, width: Array, small: Mask) -> Flags:
    terms, start = split_terms(flat(series.cumulative))
    filled = terms.any(axis=0)
    noisy = term_errors(series, start)[-1] > np.minimum(np.abs(terms[-1]), width)
    flags = series_flags(series, terms, start) | Flag.MC_NOISE.where(filled & noisy)
    flags |= Flag.NO_ESTIMATE.where(np.isinf(width)) | Flag.ZERO_WIDTH.where(filled & (width == 0))
    return (flags | Flag.SMALL_TERM.where(small)).reshape(series.shape)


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

    def interval(self, level: float) -> tuple[Array, Array]:
        low, high = self.centred.interval(level)
        return self.median + low, self.median + high

    def from_gaussian(self, z: Array) -> Array:
        return self.median + self.centred.from_gaussian(z)
