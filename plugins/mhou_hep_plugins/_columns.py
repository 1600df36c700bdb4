"""From the columns of a table to bins."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core import Array, MhouError
from mhou_hep.histograms import Bins
from mhou_hep.io import join_edges

from ._spans import RowError

#: A regular expression for a number in C or Fortran notation.
NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?"
#: Words that a failed run writes in place of a number.
NO_NUMBER = r"(?i:[+-]?\b(?:nan|inf(?:inity)?)\b|\*{3,}+)"
IN_GEV = {"ev": 1e-9, "kev": 1e-6, "mev": 1e-3, "gev": 1.0, "tev": 1e3}


class Shared:
    """Histograms that come from one table, which is parsed when the first of them is needed."""

    __slots__ = ("arguments", "parse", "parsed")

    def __init__(self, parse: Callable[..., Sequence[Bins]], *arguments: Any) -> None:
        self.parse, self.arguments = parse, arguments
        self.parsed: Sequence[Bins] = ()

    def __getitem__(self, index: int) -> Callable[[], Bins]:
        return _Column(self, index)


class _Column:
    """A fourth of the objects that `functools.partial` gives the garbage collector to track."""

    __slots__ = ("index", "table")

    def __init__(self, table: Shared, index: int) -> None:
        self.table, self.index = table, index

    def __call__(self) -> Bins:
        table = self.table
        table.parsed = table.parsed or table.parse(*table.arguments)
        return table.parsed[self.index]


def row_edges(low: Array, high: Array) -> Array:
    """`join_edges`, whose error knows its row."""
    try:
        return join_edges(low, high)
    except MhouError as error:
        raise RowError(str(error), _odd_row(np.column_stack([low, high]))) from None


def grid(bounds: Array) -> tuple[list[Array], NDArray[np.intp] | slice]:
    """From rows of (low, high) for each axis: the edges, and the rows in the order of the bins."""
    lows, highs = bounds.T[0::2], bounds.T[1::2]
    if len(lows) == 1 and (lows[0, 1:] > lows[0, :-1]).all():
        return [row_edges(lows[0], highs[0])], slice(None)
    distinct = [np.unique(low) for low in lows]
    shape = [low.size for low in distinct]
    problem = (
        f"its {len(bounds)} rows do not fill a grid of {' x '.join(map(str, shape))} bins once "
        "each. Is the file cut off, or a row missing or repeated?"
    )
    if math.prod(shape) == len(bounds):
        places = [np.searchsorted(*pair) for pair in zip(distinct, lows, strict=True)]
        rows = np.full(len(bounds), -1)
        rows[np.ravel_multi_index(places, shape)] = np.arange(len(bounds))
        ends = [np.empty(size) for size in shape]
        for end, place, high in zip(ends, places, highs, strict=True):
            end[place] = high
        if rows.min() >= 0 and all(map(np.array_equal, map(np.take, ends, places), highs)):
            try:
                return list(map(join_edges, distinct, ends)), rows
            except MhouError as error:
                problem = str(error)
    raise RowError(problem, _odd_row(bounds))


def _odd_row(bounds: Array) -> np.intp:
    """The row that fits the others worst."""
    if (backward := (bounds[:, 1::2] <= bounds[:, 0::2]).any(axis=1)).any():
        return backward.argmax()
    if bounds.shape[1] == 2:  # The rows can run either way.
        low, high = bounds.T
        apart = np.minimum(np.abs(low[1:] - high[:-1]), np.abs(high[1:] - low[:-1]))
        return np.append(0, apart / (apart + (high - low)[1:])).argmax()
    usual = np.ones(len(bounds))
    for column in bounds.T:
        _, kind, count = np.unique(column, return_inverse=True, return_counts=True)
        usual = np.minimum(usual, count[kind] / np.median(count[kind]))
    _, kind, count = np.unique(bounds, axis=0, return_inverse=True, return_counts=True)
    return len(bounds) - 1 - (usual - count[kind.ravel()])[::-1].argmin()


def totals(values: Iterable[float], errors: Iterable[float]) -> list[Bins]:
    """Cross sections without a distribution, each as one bin from 0 to 1."""
    return [Bins.from_edges([0, 1], [v], [e]) for v, e in zip(values, errors, strict=True)]
