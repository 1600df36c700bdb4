"""The BUQEYE model for single bins (arXiv:1506.01343, arXiv:1904.10581)."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array, Mask, finite
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Student
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_choice, check_number

from .base import REMAINDERS, Estimator, Remainder
from .known import COLOURS, KnownTerms, remark

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: The values among which the expansion parameter is learnt, with a flat prior.
_RATIOS = np.linspace(0.1, 0.9, 33)
#: It is learnt from at most this many bins, evenly spread.
_MOST_FITTED = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class StudentT(Estimator):
    """The series is ``ref sum_n c_n ratio^n``, with Gaussian ``c_n`` of one unknown variance.

    The remainder then follows Student's t. The options are named as in the program gsum.

    Parameters
    ----------
    ratio
        The expansion parameter, between 0 and 1, for all bins or for each. By default it is
        ``3 alpha_s``. With "fit", or if the coupling is not known, it is the mean of a posterior
        from the known orders, with a flat prior from 0.1 to 0.9. The bins of a histogram are
        not independent, so all together count as one series.
    ref
        The reference size, for all bins or for each. By default "LO", each bin's first term.
    excluded
        The orders not to learn from, with 0 for the first. By default the first if it is the
        reference, since its coefficient is then 1 by construction, and otherwise none.
    df, scale
        The variance has a scaled inverse chi-squared prior with these degrees of freedom and
        this scale. ``df=0`` prefers no scale.
    remainder
        "sum" for all missing orders, or "first" for the first of them.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> band = Series([1.0, 1.3]).band("student-t", ratio=0.3)
    >>> print(f"{band.interval(0.68)[1] - band.central:.3f}")
    0.124
    """

    name: ClassVar[str] = "student-t"
    title: ClassVar[str] = "Student-t"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1506.01343", "arXiv:1904.10581")

    ratio: Any = None
    ref: Any = "LO"
    excluded: Sequence[int] | None = None
    df: float = 1
    scale: float = 1
    remainder: Remainder = "sum"

    def __post_init__(self) -> None:
        check_number("df", self.df, 0, 1e6)
        check_number("scale", self.scale, 1e-12, 1e12)
        check_choice("remainder", self.remainder, REMAINDERS)
        for name, word in (("ratio", "fit"), ("ref", "LO")):
            if isinstance(getattr(self, name), str):
                check_choice(name, getattr(self, name), [word])
        if self.excluded is not None:
            orders = np.ravel(finite(self.excluded, "excluded"))
            if np.any((orders < 0) | (orders % 1 != 0)):
                raise MhouError(f"excluded is {self.excluded!r}. List orders by number: [0, 1].")
            object.__setattr__(self, "excluded", tuple(int(order) for order in orders))

    def __call__(self, series: Series) -> Band:
        found = self.coefficients(series)
        df, total = self.df + found.count, self.df * self.scale**2 + found.squares()
        # Without a prior scale, coefficients that are all zero would leave no band.
        unknown = found.known.filled & (total < (1e-16 if self.df == 0 else 0))
        df = np.where(df > 0, df, 1.0)
        scale = np.sqrt(total / df) * self.size(found)
        scale[unknown] = np.inf
        shaped = df.reshape(series.shape) if df.ndim else df
        return self.band(found, Student(scale.reshape(series.shape), shaped), unknown)

    def log_evidence(self, series: Series) -> Array:
        """The logarithm of the density of each bin's known terms, divided by its reference."""
        found = self.coefficients(series)
        log = self.marginal(found.count, found.squares()) - found.log_stretch()
        return np.reshape(log, series.shape)

    def coefficients(self, series: Series) -> Coefficients:
        """The series as the model reads it."""
        known = KnownTerms.of(series, self.title)
        power: Any = np.arange(len(series.orders))[:, None]
        start = known.start if known.start.any() else 0
        if isinstance(self.ref, str):
            ref, power = known.first, power - start
            counted, excluded = power >= 0, (0,) if self.excluded is None else self.excluded
        else:
            ref = _per_bin(self.ref, "ref", series) * known.filled
            counted, excluded = power >= start, self.excluded or ()
            if np.any(known.filled & (np.abs(ref) <= 1e-50 * np.abs(known.first))):
                raise MhouError("ref vanishes in a bin that is not empty. Give it a size there.")
        for order in excluded:
            counted &= power != order
        with_ratio = functools.partial(Coefficients, known, np.abs(ref), power, counted)
        if isinstance(self.ratio, str) or (self.ratio is None and series.alpha_s is None):
            return with_ratio(self._fitted_ratio(with_ratio(1.0)), True)
        given = COLOURS * np.asarray(series.alpha_s) if self.ratio is None else self.ratio
        ratio = _per_bin(given, "ratio", series)
        if not np.all((ratio >= 1e-6) & (ratio < 1)):
            raise MhouError(
                f"The expansion parameter{' 3 alpha_s' if self.ratio is None else ''} runs from "
                f"{ratio.min():.3g} to {ratio.max():.3g}, but must lie between 1e-6 and 1. "
                'Pass another with ratio=, or ratio="fit".'
            )
        return with_ratio(ratio)

    def size(self, found: Coefficients) -> Array:
        """The standard deviation of the remainder, if that of the coefficients is 1."""
        growth = found.ratio ** (found.power[-1] + 1)
        if self.remainder == "sum":
            growth = growth / np.sqrt(1 - found.ratio**2)
        return found.ref * growth  # type: ignore[no-any-return]

    def band(
        self,
        found: Coefficients,
        law: Student,
        unknown: Mask,
        modes: Array | None = None,
        **used: Any,
    ) -> Band:
        """The band of either BUQEYE model."""
        known = found.known
        remarks = remark(unknown, "no coefficient sets a scale, so df=0 leaves no estimate")
        if modes is None or not np.any(known.filled & (found.count > 0)):
            only_prior = known.filled & (found.count == 0) & ~unknown
            remarks += remark(
                only_prior, f"no correction is known, so {self.title} gives its prior"
            )
        if found.fitted:
            remarks.append(
                f"The expansion parameter, {found.ratio:.2f}, is fitted to the known orders."
            )
        ratio = (
            np.reshape(found.ratio, known.series.shape)
            if np.ndim(found.ratio)
            else float(found.ratio)
        )
        return Band(
            series=known.series,
            estimator=self,
            distribution=law,
            modes=modes,
            used={"ratio": ratio, **used},
            caption="" if self.remainder == "sum" else f"{self.title} (first)",
            remarks=tuple(remarks),
            find_flags=functools.partial(known.flags, unknown=unknown),
        )

    def marginal(self, count: Any, squares: Any) -> Any:
        """The log density of ``count`` independent coefficients with this sum of squares."""
        from scipy.special import gammaln

        prior, df = self.df * self.scale**2, self.df + count
        norm = self.df / 2 * math.log(prior / 2) - gammaln(self.df / 2) if self.df else 0
        with np.errstate(divide="ignore", invalid="ignore"):
            log = gammaln(df / 2) - df / 2 * np.log((prior + squares) / 2)
        return norm + log - count / 2 * math.log(2 * math.pi)

    def _fitted_ratio(self, plain: Coefficients) -> float:
        """The posterior mean, for coefficients at a ratio of 1 and their mean log evidence."""
        terms = plain.known.terms
        bins = np.flatnonzero(plain.known.filled & plain.counted.any(axis=0))
        if bins.size > _MOST_FITTED:
            bins = bins[np.linspace(0, bins.size - 1, _MOST_FITTED).astype(int)]
        counted, power = (
            np.broadcast_to(array, terms.shape)[:, bins] for array in (plain.counted, plain.power)
        )
        stretch = power * counted * np.log(_RATIOS)[:, None, None]
        squares = (plain.of(terms)[:, bins] ** 2 * np.exp(-2 * stretch)).sum(axis=1)
        logs = self.marginal(counted.sum(axis=0), squares) - stretch.sum(axis=1)
        usable = np.isfinite(logs).all(axis=0)
        mean = logs[:, usable].sum(axis=1) / max(usable.sum(), 1)
        return float(np.average(_RATIOS, weights=np.exp(mean - mean.max())))


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Terms over ``ref ratio^power``. ``power`` and ``counted`` are shaped (orders, bins or 1)."""

    known: KnownTerms
    ref: Array
    power: Any
    counted: Mask
    ratio: Any
    fitted: bool = False

    @property
    def count(self) -> Any:
        """The number of coefficients to learn from, in all bins or in each."""
        return np.squeeze(self.counted.sum(axis=0))

    def of(self, terms: Array) -> Array:
        """The coefficients of ``terms``; zero where they do not count."""
        found: Array = terms / np.where(self.ref > 0, self.ref, np.inf)
        found *= self.counted / self.ratio**self.power
        return found

    def squares(self) -> Array:
        """The sum of the squared coefficients of each bin."""
        found = self.of(self.known.terms)
        return np.einsum("ij,ij->j", found, found)  # type: ignore[no-any-return]

    def log_stretch(self) -> Any:
        """The logarithm of the Jacobian from the coefficients to the terms over ``ref``."""
        return (self.power * self.counted).sum(axis=0) * np.log(self.ratio)


def _per_bin(given: Any, name: str, series: Series) -> Array:
    """One number, or a flat array with one for each bin."""
    values = finite(given, name, series.shape if np.iterable(given) else ())
    return values.ravel() if values.ndim else values
