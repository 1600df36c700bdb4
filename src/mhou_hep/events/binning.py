"""Which cell each value falls into, exactly as in hist, and the sums of weights per cell."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import boost_histogram as bh
import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, blocks
from mhou_hep.core.errors import MhouError
from mhou_hep.core.points import CENTRAL
from mhou_hep.histograms import axes as ax
from mhou_hep.histograms.growth import CATEGORIES

from .weights import ScaleWeights

Column = NDArray[Any]
_GRID = 16384  # steps of the look-up table
_BITS = 10  # of the place within a regular bin
_BLOCK = 9 * 80_000  # weights that fit in the cache
_SCATTERED = 200_000  # cells whose sums still fit in the cache
_ASK = -1


class Locator:
    """Finds the cell along one axis. A value that hist would drop gets the axis's extent."""

    def __init__(self, axis: ax.Axis, size: int) -> None:
        self.axis, self.extent, self.underflow = axis, axis.extent, int(axis.traits.underflow)
        #: Whether any value was NaN.
        self.met_nan = False
        self.find: Callable[[Column], Column] = self._ask
        if isinstance(axis, CATEGORIES):
            self.find = self._match
        elif size > _GRID and _is_even(axis):
            self.find = self._compute
        elif size > 4 * _GRID and axis.traits.continuous and axis.size < _GRID // 2:
            self._tabulate()

    def _ask(self, values: Column) -> Column:
        self.met_nan = self.met_nan or bool(np.isnan(values).any())
        if isinstance(self.axis, bh.axis.Boolean):
            return np.asarray(values != 0, np.int32)
        cells = np.asarray(self.axis.index(values), dtype=np.int32) + self.underflow
        cells[cells < 0] = self.extent
        return cells

    def _match(self, values: Column) -> Column:
        categories = np.array(list(self.axis))
        if not (categories.size and values.size):
            return np.full(values.shape, self.axis.size, np.int32)
        order = np.argsort(categories).astype(np.int32)
        cells = order.take(np.searchsorted(categories[order], values), mode="clip")
        return np.where(categories[cells] == values, cells, np.int32(self.axis.size))

    def _compute(self, values: Column) -> Column:
        """Count fine steps from the first edge. Hist itself decides in the two beside an edge."""
        start, stop, fine = self.axis.value(0), self.axis.value(self.axis.size), 1 << _BITS
        scale = fine * self.axis.size / (stop - start)
        places = np.multiply(values, scale, dtype=float)
        places += fine + 1 - start * scale
        places.clip(fine / 2, fine * (self.extent - 0.5), out=places)
        steps = places.astype(np.int32)  # NaN gives 0 or the lowest integer, and so is asked for.
        cells: Column = steps >> _BITS
        steps &= fine - 2
        if (unsure := np.flatnonzero(steps == 0)).size:
            cells[unsure] = self._ask(values[unsure])
        return cells

    def _tabulate(self) -> None:
        """Divide the range into fine steps. Hist itself decides in those that hold an edge."""
        edges = self.axis.edges[np.isfinite(self.axis.edges)]
        if edges.size < 2 or np.ptp(edges) < 1e-6 * np.abs(edges).max():
            return
        scale = (_GRID - 3) / (edges[-1] - edges[0])
        shift = 1.5 - edges[0] * scale
        table = self._ask((np.arange(_GRID) + 0.5 - shift) / scale)
        for margin in (-0.01, 0.01):
            table[(edges * scale + shift + margin).astype(int)] = _ASK
        table[0] = _ASK  # NaN, and what is too large for an integer, end here or at the top
        if self.axis.traits.circular or edges.size <= self.axis.size:
            table[-1] = _ASK
        table = table.astype(np.min_scalar_type(-self.extent - 1))  # to stay in the cache

        def find(values: Column) -> Column:
            steps = np.multiply(values, scale, dtype=float)
            steps += shift
            cells: Column = table.take(steps.astype(np.intp), mode="clip")
            if (unsure := np.flatnonzero(cells == _ASK)).size:
                cells[unsure] = self._ask(values[unsure])
            return cells

        self.find = find


def _is_even(axis: ax.Axis) -> bool:
    """Whether the bins are equal, lie between two flow bins, and are wide beside rounding."""
    if not isinstance(axis, bh.axis.Regular) or axis.transform or axis.extent != axis.size + 2:
        return False
    start, stop = axis.value(0), axis.value(axis.size)
    return axis.extent < 1 << (31 - _BITS) and abs(start) * axis.size < 1e9 * abs(stop - start)


def _cells(locators: Sequence[Locator], columns: Sequence[Column], outside: int) -> Column:
    if len(locators) == 1:
        return locators[0].find(columns[0])
    cells, lost = np.zeros((), np.int32), np.zeros((), bool)
    for locator, column in zip(locators, columns, strict=True):
        along = locator.find(column)
        cells, lost = cells * np.int32(locator.extent) + along, lost | (along == locator.extent)
    return np.where(lost, outside, cells)


def _blocks(
    locators: Sequence[Locator], columns: Sequence[Column], size: int, length: int, rows: int
) -> Iterator[tuple[Any, Column, slice]]:
    """Some entries at a time; their cells; and the range of rows that these are counted within."""

    def cells(block: slice) -> Column:
        parts = [column if len(column) < size else column[block] for column in columns]
        return _cells(locators, parts, rows - 1)

    if rows <= _SCATTERED:  # Each block costs a pass over all cells, so more take longer blocks.
        for block in blocks(size, max(length, 4 * rows)):
            yield block, cells(block), slice(0, rows)
        return
    # In the order of their cells, the entries of a block touch only a short stretch of memory.
    for stretch in blocks(size, 1 << 24):
        keys = np.arange(min(stretch.stop, size) - stretch.start)
        keys |= np.left_shift(cells(stretch), 32, dtype=np.int64)
        keys.sort()
        for block in blocks(len(keys), length):
            found = keys[block] >> 32
            entries = (keys[block] & 0xFFFFFFFF) + stretch.start
            yield entries, found - found[0], slice(found[0], found[-1] + 1)


def accumulate(
    locators: Sequence[Locator],
    columns: Sequence[Column],
    weights: ScaleWeights,
    events: Column | None,
) -> Array:
    """The sums of ``w_i``, ``w_i^2`` and ``w_i w_centre``, shaped (3, cells + 1, points).

    The last cell holds what lies outside the axes. ``events`` gives the event of each entry, or is
    None for one entry per event. If the weights have no column for the centre, one is appended.
    Each block of events is a sparse matrix (cell, event) of nominal weights, which multiplies the
    ratios of all points at once.
    """
    from scipy.sparse import coo_array

    rows = math.prod(locator.extent for locator in locators) + 1
    size, width = len(weights if events is None else events), len(weights.points)
    sums = np.zeros((3, rows, len({CENTRAL, *weights.points})))
    matrix: Any = None

    def add(total: Array, factors: Array, ratios: Array) -> None:
        matrix.data = np.ascontiguousarray(factors)
        total[:, :width] += matrix @ ratios
        if CENTRAL not in weights.points:
            total[:, width:] += matrix @ np.ones((len(factors), 1))

    buffer = np.empty((0, width))
    for entries, cells, within in _blocks(locators, columns, size, _BLOCK // max(width, 9), rows):
        chosen = entries if events is None else events[entries]
        nominal = weights.nominal[chosen]
        given = (
            weights.ratios[chosen] if isinstance(chosen, slice) else weights.ratios.take(chosen, 0)
        )
        shape = within.stop - within.start, len(nominal)
        if matrix is None or matrix.shape != shape:
            steps = np.arange(len(nominal), dtype=np.int32)
            matrix = coo_array((nominal, (0 * steps, steps)), shape=shape)
        buffer = buffer if len(buffer) >= len(nominal) else np.empty(given.shape)
        ratios = buffer[: len(nominal)]
        ratios[...], matrix.row[...] = given, cells
        squares = with_centre = nominal * nominal
        if weights.centre_column is not None:
            with_centre = squares * given[:, weights.centre_column]
        add(sums[0, within], nominal, ratios)
        add(sums[2, within], with_centre, ratios)
        add(sums[1, within], squares, np.multiply(ratios, ratios, out=ratios))
    if not sums[1].max() < 1e300:  # The squares bound the other two, and must still add up.
        raise MhouError("The weights or their squares are not finite. Mend or rescale them.")
    return sums
