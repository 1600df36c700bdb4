"""Every (order, next order) pair of a collection, with the band that was to hold the next."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TypeAlias

import numpy as np

from mhou_hep.core import Band, Estimator, Flag, MhouError, Series, order_index, order_name
from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.band import DEFAULT_LEVEL
from mhou_hep.core.comparison import reason

Collection: TypeAlias = Series | Iterable[Series] | Mapping[str, Series]
SHOWN_REMARKS = 5


@dataclass(frozen=True, eq=False)
class Comparison:
    """The band of one series at one order, against the next order. Arrays are shaped like bins.

    Only the bins in `tested` count. The others are `empty`, `unestimated` or `noisy`.
    """

    #: The name of the series in its collection.
    name: str
    #: The series, with all its orders.
    series: Series
    #: The band, which has not seen the next order.
    band: Band
    #: The largest relative Monte Carlo error of a bin that is tested.
    max_error: float | None = None

    @property
    def order(self) -> str:
        """The order of the band. As in the paper, a non-hadronic series starts with alpha_s^1."""
        return order_name((order_index(self.band.order) or 0) - _without_qcd(self.series))

    @property
    def _index(self) -> int:
        return self.series.index(self.band.order)

    @property
    def truth(self) -> Array:
        """The next order."""
        return np.asarray(self.series.cumulative[self._index + 1])

    @property
    def errors(self) -> Array:
        """The Monte Carlo errors of this order and the next, shaped (2, bins...), or zeros."""
        if self.series.errors is None:
            return np.zeros((2, *self.series.shape))
        return self.series.errors[self._index : self._index + 2]

    @cached_property
    def empty(self) -> Mask:
        """The bins that are zero at every order so far, and so have no band."""
        return np.asarray(~self.series.cumulative[: self._index + 1].any(axis=0))

    @cached_property
    def _core(self) -> tuple[Array, Array]:
        return self.band.interval()

    @cached_property
    def unestimated(self) -> Mask:
        """The filled bins of which the method says nothing. An infinite band is no success."""
        finite = np.isfinite(self._core[0]) & np.isfinite(self._core[1])
        return np.asarray(~self.empty & (~finite | self.band.flagged(Flag.NO_ESTIMATE)))

    @cached_property
    def noisy(self) -> Mask:
        """The remaining bins in which either order has an error above `max_error`."""
        if self.max_error is None:
            return np.zeros(self.series.shape, dtype=bool)
        large = self.errors > self.max_error * np.abs([self.band.central, self.truth])
        return np.asarray(large.any(axis=0) & ~self.empty & ~self.unestimated)

    @cached_property
    def tested(self) -> Mask:
        """The bins that count."""
        return np.asarray(~(self.empty | self.unestimated | self.noisy))

    def limits(self, level: float | None = None) -> tuple[Array, Array]:
        """The band's interval. A scale band has only one, whatever the level."""
        usual = level == DEFAULT_LEVEL or level is None or not self.band.probabilistic
        return self._core if usual else self.band.interval(level)

    @cached_property
    def needed(self) -> Array:
        """The lowest level whose interval holds the next order; 0 or inf for a scale band."""
        (low, high), truth = self._core, self.truth
        sharp = np.where((low <= truth) & (truth <= high), 0.0, np.inf)
        if not self.band.probabilistic:
            return sharp
        return np.where(low == high, sharp, np.abs(2 * self.band.cdf(truth) - 1))


def _without_qcd(series: Series) -> bool:
    """Whether LO is a mere normalisation, which the paper does not put to the test."""
    return not series.hadronic and series.born_power == 0


def by_name(collection: Collection) -> Mapping[str, Series]:
    """A collection as a mapping, which can be read many times. A lazy one stays lazy."""
    if isinstance(collection, Mapping):
        return collection
    if isinstance(collection, Series) or not isinstance(collection, Iterable):
        collection = [collection]
    found: dict[str, Series] = {}
    for index, item in enumerate(collection):
        name = str(getattr(item, "name", "") or index)
        found[f"{name} ({index})" if name in found else name] = item
    return found


def bands_by_order(
    series: Series, estimator: Estimator, orders: Sequence[str] | None = None
) -> tuple[dict[str, Band], dict[str, str]]:
    """The band at each order that has one, and why the others do not. Having none is an error."""
    bands, refused = {}, {}
    for order in series.orders if orders is None else orders:
        try:
            band = series.band(estimator, order=order)
            bands[band.order] = band
        except MhouError as error:
            refused[order] = reason(error, series)
    if refused and not bands:
        raise MhouError(refused[order])
    return bands, refused


def steps(series: Series) -> list[str]:
    """The fixed orders of ``series`` whose next order is known too."""
    indices = itertools.pairwise(map(order_index, series.orders))
    return [
        order_name(this)
        for this, following in indices
        if this is not None and following == this + 1 and this >= _without_qcd(series)
    ]


def comparisons(
    collection: Collection,
    estimator: Estimator,
    *,
    max_error: float | None = None,
    wanted: Callable[[str], bool] = bool,
) -> tuple[list[Comparison], list[tuple[str, str]]]:
    """The comparisons at the ``wanted`` orders, and (what, why) for each that could not be made."""
    if max_error is not None and not (isinstance(max_error, Real) and 0 < max_error < 1e300):
        raise MhouError(f"max_error is {max_error!r}. Give a positive fraction such as 0.02.")
    made: list[Comparison] = []
    refused, collection = [], by_name(collection)
    for name in collection:
        try:
            series = collection[name]
            if not isinstance(series, Series):
                raise MhouError(
                    f"It is a {type(series).__name__}, and a survey takes series or predictions. "
                    "Make them with mhou.Series or mhou.open."
                )
            if not (orders := steps(series)):
                raise MhouError(f"It has only {', '.join(series.orders)}: add the next order.")
            bands, reasons = bands_by_order(series, estimator, list(filter(wanted, orders)))
        except MhouError as error:
            refused.append((name, str(error).removeprefix(f'"{name}": ')))
        else:
            made += [Comparison(name, series, band, max_error) for band in bands.values()]
            refused += [(f"{name} at {order}", why) for order, why in reasons.items()]
    return made, refused


def refusals(refused: Sequence[tuple[str, str]]) -> list[str]:
    """A sentence for each of the first reasons why comparisons could not be made."""
    by_reason: dict[str, list[str]] = {}
    for what, why in refused:
        by_reason.setdefault(why, []).append(what)
    remarks = []
    for why, names in list(by_reason.items())[:SHOWN_REMARKS]:
        more = f" and {len(names) - 1} more" if len(names) > 1 else ""
        remarks.append(f"Not compared: {names[0]}{more}. {why}")
    if len(by_reason) > SHOWN_REMARKS:
        remarks.append(f"In all, {len(refused)} could not be compared.")
    return remarks
