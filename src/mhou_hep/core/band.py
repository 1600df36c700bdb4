"""A central value with its uncertainty from missing higher orders."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Mask, finite
from .display import SHOWN_ROWS, Displayed, Summary, shown_bins
from .distribution import Distribution
from .errors import MhouError
from .flags import Flag, Flags

if TYPE_CHECKING:
    from .estimators import Estimator
    from .series import Series

DEFAULT_LEVEL = 0.68
LEVELS = (DEFAULT_LEVEL, 0.95)
Levels: TypeAlias = float | Sequence[float] | Array


def as_levels(levels: Levels) -> tuple[float, ...]:
    """One or more degrees of belief, each once."""
    found = tuple(dict.fromkeys(finite(levels, "The level").ravel().tolist()))
    if not found or not all(0 < level < 1 for level in found):
        raise MhouError(f"The level is {levels!r}. Give numbers between 0 and 1, such as 0.68.")
    return found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Band(Displayed):
    """Central values and their intervals, in every bin. Made by `Series.band`.

    A probabilistic method gives a ``distribution``; scale variation gives only ``bounds``.
    Arguments of `pdf`, `cdf` and `ppf` broadcast against the bins by numpy's rules.
    """

    #: The series that the band was estimated from, up to the band's order.
    series: Series
    #: The estimator, with its options.
    estimator: Estimator
    #: The distribution of the shift from `central`, if the method has one.
    distribution: Distribution | None = None
    #: The lower and upper values of a method without probabilities.
    bounds: tuple[Array, Array] | None = None
    #: Shifts for one standard deviation of each joint mode, shaped (modes, bins...), if any.
    modes: Array | None = None
    #: What the method used beyond its options: defaults filled in, the coupling, the points.
    used: Mapping[str, Any] = field(default_factory=dict)
    #: A short name for legends and tables, if it says more than the estimator's title.
    caption: str = ""
    #: What the method has to say about this result.
    remarks: tuple[str, ...] = ()
    #: Computes `flags` when they are first needed.
    find_flags: Callable[[], Flags] | None = None

    @property
    def central(self) -> Array:
        """The prediction at the band's order."""
        return self.series.cumulative[-1]  # type: ignore[no-any-return]

    @property
    def order(self) -> str:
        """The order of the central value."""
        return self.series.orders[-1]

    @property
    def method(self) -> str:
        """The name of the estimator, as `Series.band` takes it."""
        return self.estimator.name

    @property
    def label(self) -> str:
        """The method, for people."""
        return self.caption or self.estimator.title

    @property
    def settings(self) -> dict[str, Any]:
        """All that is needed to repeat the estimate."""
        return {**vars(self.estimator), **self.used}

    @property
    def notes(self) -> tuple[str, ...]:
        """Caveats about the input and the method."""
        return self.series.notes + self.remarks

    @property
    def probabilistic(self) -> bool:
        """Whether the band has a distribution, and so takes a level."""
        return self.distribution is not None

    @cached_property
    def flags(self) -> Flags:
        """The `Flag` bits of each bin, shaped like `central`; zero where nothing is amiss."""
        flags = Flag.NEGATIVE.where(self.central < 0)
        return np.asarray(flags | self.find_flags()) if self.find_flags else flags

    def flagged(self, flag: Flag | None = None) -> Mask:
        """The bins that have ``flag``, or any flag."""
        return np.asarray((self.flags if flag is None else self.flags & int(flag)) != 0)

    def flag_summary(self) -> str:
        """How many bins have each flag, in words."""
        counts = {flag.label: int(self.flagged(flag).sum()) for flag in Flag}
        found = ", ".join(f"{label} in {count}" for label, count in counts.items() if count)
        return f"{found} of {self.flags.size} bins" if found else "none"

    def interval(self, level: float | None = None) -> tuple[Array, Array]:
        """The lower and upper values, shaped like `central`.

        ``level`` is the degree of belief of an equal-tailed interval, 0.68 by default.
        A scale band has no probability and takes none.
        """
        if level is None and self.bounds is not None:
            return self.bounds
        distribution = self._distribution("level")
        level = DEFAULT_LEVEL if level is None else level
        if not (isinstance(level, Real) and 0 < level < 1):
            raise MhouError(
                f"The level is {level!r}. Give one number between 0 and 1, such as 0.68."
            )
        return distribution.limits(self.central, level)

    def intervals(self, levels: Levels = LEVELS) -> dict[float | None, tuple[Array, Array]]:
        """The interval at each level; for a scale band, its one interval under the key None."""
        wanted: Sequence[float | None] = as_levels(levels) if self.probabilistic else (None,)
        return {level: self.interval(level) for level in wanted}

    def pdf(self, x: ArrayLike) -> Array:
        """The density at the value ``x`` of the observable."""
        return self._distribution("density").pdf(self._shift(x))[()]

    def cdf(self, x: ArrayLike) -> Array:
        """The probability that the observable is at most ``x``."""
        return self._distribution("distribution").cdf(self._shift(x))[()]

    def ppf(self, q: ArrayLike) -> Array:
        """The value of the observable below which lies probability ``q``."""
        q = self._argument(q)
        if not np.all((q >= 0) & (q <= 1)):
            raise MhouError("ppf takes probabilities between 0 and 1.")
        return self.central + self._distribution("quantiles").ppf(q)

    def rvs(
        self, size: int | tuple[int, ...] = (), rng: int | np.random.Generator | None = None
    ) -> Array:
        """Draws of the observable, shaped (size..., bins...). The bins are independent."""
        shape = (*sample_shape(size), *self.series.shape)
        draws = self._distribution("samples").sample(shape, generator(rng))
        return self.central + draws

    def _argument(self, given: ArrayLike) -> Array:
        try:
            array = np.asarray(given, dtype=float)
            np.broadcast_shapes(array.shape, self.series.shape)
        except (TypeError, ValueError):
            raise MhouError(
                "The argument must be numbers that broadcast against the bins, whose shape is "
                f"{self.series.shape}. For several values per bin, put the bins last: x[:, None]."
            ) from None
        return array

    def _shift(self, x: ArrayLike) -> Array:
        return np.asarray(self._argument(x) - self.central)

    def _distribution(self, wanted: str) -> Distribution:
        if self.distribution is None:
            raise MhouError(
                f"A {self.label} band has no probability, and so no {wanted}. "
                'Call .interval() without a level, or use .band("chbar").'
            )
        return self.distribution

    def summary(self) -> Summary:
        """The band as a table."""
        return tabulate([self], f"{self.label} band at {self.order}", self.series)


def sample_shape(size: Any) -> tuple[int, ...]:
    """The leading axes of some draws."""
    counts = np.atleast_1d(finite(size, "size"))
    if counts.ndim > 1 or np.any((counts < 0) | (counts % 1 != 0)) or counts.prod() > 1e10:
        raise MhouError(f"size is {size!r}. Give a whole number from 0 to 1e10, or a tuple.")
    return tuple(map(int, counts))


def generator(rng: Any) -> np.random.Generator:
    """The source of random numbers that a user's ``rng`` stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise MhouError(
            f"rng is {rng!r}. Give a whole number of zero or more as a seed, or a numpy Generator."
        ) from None


def tabulate(
    bands: Sequence[Band],
    title: str,
    source: Series,
    *,
    levels: Sequence[float] = LEVELS,
    most: int | None = SHOWN_ROWS,
) -> Summary:
    """A table of bands about one central value. ``source`` names the bins and gives the facts."""
    central = bands[0].central
    columns = [
        (band.label if level is None else f"{band.label} {100 * level:g}%", limits)
        for band in bands
        for level, limits in band.intervals(levels).items()
    ]
    flags = np.bitwise_or.reduce([band.flags for band in bands])
    indices, omitted = shown_bins(source.shape, most)
    rows = [
        [
            source.bin_label(i),
            f"{central[i]:.6g}",
            *(_distances(central[i], low[i], high[i]) for _, (low, high) in columns),
            Flag(int(flags[i])).label,
        ]
        for i in indices
    ]
    remarks = [f"{band.label} flags: {band.flag_summary()}" for band in bands]
    remarks += dict.fromkeys(f"Note: {note}" for band in bands for note in band.notes)
    header = ["bin", bands[0].order, *(name for name, _ in columns), "flags"]
    return Summary(title, source.coupling.describe(), header, rows, omitted + remarks)


def _distances(central: Any, low: Any, high: Any) -> str:
    up, down = f"{high - central:.4g}", f"{central - low:.4g}"
    if up == down:
        return f"+-{up}"
    return f"{high - central:+.4g} {-(central - low):+.4g}"
