"""An estimator fitted to the orders that came next in real histograms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, Mask, blocks, divide
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Shifted, Student
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.options import check_number, switch
from mhou_hep.core.terms import flat, need_power_series, split_terms, term_errors

from .base import Estimator
from .known import COLOURS, born_powers, counts_zeroth, remark, width_flags
from .scale import MissingPoints, ScaleVariation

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
            check_number(name, getattr(self, name), -100 if name in DRIFTS else 0, 100)
        for name in ("pool", "scales"):
            switch(getattr(self, name), name)

    def __call__(self, series: Series) -> Band:
        reading = Reading.of(series, pool=self.pool, scales=self.scales)
        drifts, spreads = ([getattr(self, name) for name in names] for names in (DRIFTS, SPREADS))
        size, first = reading.size, reading.first
        median, width, small = np.empty(size.size), np.empty(size.size), np.empty_like(first)
        for bins in blocks(size.size):
            clues = reading.clues(bins)
            median[bins] = size[bins] * (drifts @ clues.medians)
            width[bins] = size[bins] * np.sqrt(np.square(spreads) @ clues.variances)
            median[bins][clues.unknown], width[bins][clues.unknown] = 0, np.inf
            small[bins] = clues.small
        df = reading.df.reshape(series.shape) if first.any() else DF
        law = Shifted(Student(width.reshape(series.shape), df), median.reshape(series.shape))
        return Band(
            series=series,
            estimator=self,
            distribution=law,
            used={"alpha_s": series.alpha_s, "born_power": series.born_power},
            remarks=_remarks(series, small, unread=self.scales and reading.envelope is None),
            find_flags=partial(_flags, series, width, small),
        )


class Clues(NamedTuple):
    """What some bins say about their next term, in units of their size. The model is linear."""

    #: What each of `DRIFTS` multiplies.
    medians: Array
    #: What the square of each of `SPREADS` multiplies.
    variances: Array
    #: The bins of which nothing can be said.
    unknown: Mask
    #: The bins whose band rests on small corrections alone, with no scale variation to check it.
    small: Mask


@dataclass(frozen=True, eq=False)
class Reading:
    """A series as the model reads it, on flat bins."""

    series: Series
    terms: Array
    start: NDArray[np.int8]
    #: The largest absolute value of each bin.
    size: Array
    #: The bins that have only one term.
    first: Mask
    #: The Monte Carlo error of the last term, and half the scale envelope, if they are known.
    error: Array | None
    envelope: Array | None
    #: The mean relative size of the last correction, if the bins are pooled.
    typical: float | None
    #: ``Q``, and the power of the coupling at LO: a number, or one for each bin.
    ratio: Any
    power: Any

    @classmethod
    def of(cls, series: Series, *, pool: bool, scales: bool) -> Reading:
        """Check that the model applies to ``series``."""
        need_power_series(series, _METHOD)
        ratio = COLOURS * np.ravel(series.coupling.need_alpha_s(_METHOD))
        power, cumulative = born_powers(series, _METHOD), flat(series.cumulative)
        envelope = _half_envelope(series) if scales else None
        size = np.maximum(cumulative.max(axis=0), -cumulative.min(axis=0))
        terms, start = split_terms(cumulative)
        first = start == len(terms) - 1
        error = None if series.errors is None else term_errors(series, start)[-1].copy()
        typical = float(divide(np.abs(terms[-1]) @ ~first, size @ ~first)) if pool else None
        return cls(series, terms, start, size, first, error, envelope, typical, ratio, power)

    @property
    def df(self) -> Array:
        """The degrees of freedom of each bin."""
        return np.where(self.first, float(FIRST_DF), DF)

    def clues(self, bins: slice = slice(None)) -> Clues:
        """The clues of some bins."""
        ratio, power = (x[bins] if np.size(x) > 1 else x for x in (self.ratio, self.power))
        start, first, size = self.start[bins], self.first[bins], self.size[bins]
        unit, power = np.where(size > 0, size, np.inf), power + start.astype(float)
        terms = self.terms[:, bins] / unit

        last, step = terms[-1] ** 2, ratio * terms[-1]
        if self.error is not None:
            exact, last = last, last + (self.error[bins] / unit) ** 2
            step *= divide(exact, last)
        typical = terms[-1] if self.typical is None else self.typical
        earlier, born = np.zeros((2, size.size))
        for order, term in enumerate(terms[:-1]):
            square = term**2
            earlier = (earlier + square * (order > start)) * ratio**2
            born = (born + square * (order == start)) * ratio**2
        known = (np.where(first, last, (last + typical**2) / 2) + earlier) * ratio**2

        counts = (power != 0) | counts_zeroth(self.series)
        born *= ratio**2 * counts
        variances = [
            known * ~first,
            known * first * (np.abs(power) + 1) ** 2,
            known if self.envelope is None else (self.envelope[bins] / unit) ** 2,
            born,
        ]
        return Clues(
            np.array([step * ~first, step * first * (power + 0.5)]),
            np.array(variances),
            first & (size > 0) & ~counts & bool(self.series.derived),
            (known < _SMALL**2 * born) & (self.envelope is None),
        )


def _half_envelope(series: Series) -> Array | None:
    """Half the usual scale band, as it would be for a factor of 2; None if there is none."""
    try:
        band = ScaleVariation()(series)
    except MissingPoints:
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
    noisy = term_errors(series, start)[-1] > np.minimum(np.abs(terms[-1]), width)
    flags = width_flags(series, width, terms, start) | Flag.SMALL_TERM.where(small)
    return (flags | Flag.MC_NOISE.where(noisy & terms.any(axis=0))).reshape(series.shape)
