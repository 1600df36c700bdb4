"""Which cell each value falls into, exactly as in hist, and the sums of weights per cell."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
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


def accumulate(
    locators: Sequence[Locator],
    columns: Sequence[Column],
    weights: ScaleWeights,
    events: Column | None,
) -> list[Array]:
    """The sums of ``w_i``, ``w_i^2`` and ``w_i w_centre``, each shaped (cells + 1, points).

    The last cell holds what lies outside the axes. ``events`` gives the event of each entry, or is
    None for one entry per event. If the weights have no column for the centre, one is appended.
    Each block of events is a sparse matrix (cell, event) of nominal weights, which multiplies the
    ratios of all points at once.
    """
    from scipy.sparse import coo_array

    rows = math.prod(locator.extent for locator in locators) + 1
    size, width = len(weights if events is None else events), len(weights.points)
    centre = weights.points.index(CENTRAL) if CENTRAL in weights.points else None
    sums: dict[int, Array] = {}
    matrix: Any = None

    def add(which: int, factors: Array, ratios: Array) -> None:
        matrix.data = np.ascontiguousarray(factors)
        more = matrix @ ratios
        if centre is None:
            more = np.column_stack([more, matrix @ np.ones((len(factors), 1))])
        sums[which] = np.add(sums[which], more, out=sums[which]) if which in sums else more

    # Each block costs a pass over all cells, so large histograms take long blocks.
    for block in blocks(size, max(_BLOCK // max(width, 9), 4 * rows)):
        chosen: Any = block if events is None else events[block]
        nominal = weights.nominal[chosen]
        if matrix is None or matrix.shape[1] != len(nominal):
            steps = np.arange(len(nominal), dtype=np.int32)
            matrix = coo_array((nominal, (0 * steps, steps)), shape=(rows, len(nominal)))
            ratios = np.empty((len(nominal), width))
        given = weights.ratios[block] if events is None else weights.ratios.take(chosen, 0)
        ratios[...] = given
        parts = [column if len(column) < size else column[block] for column in columns]
        matrix.row[...] = _cells(locators, parts, rows - 1)
        squares = nominal * nominal
        add(2, squares if centre is None else squares * given[:, centre], ratios)
        add(0, nominal, ratios)
        add(1, squares, np.multiply(ratios, ratios, out=ratios))
    if not sums:
        return list(np.zeros((3, rows, width + (centre is None))))
    if not sums[1].max() < 1e300:  # The squares bound the other two, and must still add up.
        raise MhouError("The weights or their squares are not finite. Mend or rescale them.")
    return [sums[0], sums[1], sums[2]]
