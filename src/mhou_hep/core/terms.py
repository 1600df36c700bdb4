"""The terms of a series, bin by bin: where each bin starts, and what is amiss with it.

Every estimator that treats the orders as a power series starts here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .arrays import Array
from .errors import MhouError
from .flags import Flag, Flags
from .orders import UNSTATED, order_index, order_name

if TYPE_CHECKING:
    from .series import Series

#: Leading orders below this fraction of the term that follows them count as absent.
ABSENT = 0.01


def need_power_series(series: Series, method: str) -> None:
    """Refuse a series that is not LO, NLO, ... without a gap."""
    for position, order in enumerate(series.orders):
        index = order_index(order)
        if order == UNSTATED:
            raise MhouError(
                f"{method} needs the orders, and the input does not state them. Name them with "
                'pattern= (--pattern) or with a mapping such as {"LO": ..., "NLO": ...}.'
            )
        if index is None:
            raise MhouError(
                f"{method} needs a power series, and {order} is resummed. "
                'Choose a fixed order with order=, or use "scale".'
            )
        if index != position:
            raise MhouError(
                f"{method} needs every order from LO on, and {order_name(position)} is missing: "
                f'there is {", ".join(series.orders)}. Add that run, or use "scale".'
            )


def split_terms(cumulative: Array) -> tuple[Array, NDArray[np.int8]]:
    """The terms of values shaped (orders, bins), and the order at which each bin starts.

    Terms before the start are zero, and their content has joined the first term.

    >>> split_terms(np.array([[1.0, 0.001], [1.5, 2.0]]))
    (array([[1. , 0. ], [0.5, 2. ]]), array([0, 1], dtype=int8))
    """
    terms = np.empty(cumulative.shape)
    terms[0] = cumulative[0]
    np.subtract(cumulative[1:], cumulative[:-1], out=terms[1:])
    start = np.zeros(cumulative.shape[1], dtype=np.int8)
    before = np.abs(cumulative[0])
    for order in range(1, len(terms)):
        if order > 1:
            np.maximum(before, np.abs(cumulative[order - 1]), out=before)
        late = before < ABSENT * np.abs(terms[order])
        if late.any():
            bins = np.flatnonzero(late)
            start[bins] = order
            terms[order, bins] = cumulative[order, bins]
            terms[:order, bins] = 0
    return terms, start


def flat(array: Array) -> Array:
    """An array of (orders, bins...) as (orders, bins)."""
    return array.reshape(len(array), -1)


def term_errors(series: Series, start: NDArray[np.int8]) -> Array:
    """The Monte Carlo errors of the terms of `split_terms`, taking the orders as independent."""
    if series.errors is None:
        return np.zeros((len(series.orders), start.size))
    variances = np.where(
        np.arange(len(series.orders))[:, None] < start, 0, flat(series.errors) ** 2
    )
    variances[1:] += variances[:-1].copy()
    return np.sqrt(variances)


def series_flags(series: Series, terms: Array, start: NDArray[np.int8]) -> Flags:
    """The flags that depend on the terms alone, whatever the estimator; flat, like ``start``."""
    empty = ~terms.any(axis=0)
    flags = Flag.EMPTY.where(empty) | Flag.LATE_START.where(start > 0)
    if len(terms) > 1:
        # A term of zero is followed by rounding noise, which is no growth.
        floor = 1e-12 * np.abs(terms).max(axis=0)
        growing = np.abs(terms[-1]) > np.abs(terms[-2]) + floor
        flags |= Flag.GROWING.where(growing & (start < len(terms) - 1))
    if series.derived:
        flags |= Flag.UNCALIBRATED.where(~empty)
    return flags
