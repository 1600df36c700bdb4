"""Axes that grow: in a fill, and to hold two partial results that grew differently."""

from __future__ import annotations

import copy
from typing import Any

import boost_histogram as bh
import hist
import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError
from mhou_hep.core.series import Series

from . import axes as ax

CATEGORIES = (bh.axis.StrCategory, bh.axis.IntCategory)


def as_hist_axis(axis: ax.Axis, values: NDArray[Any] | None = None) -> ax.Axis:
    """A copy of the axis as a `hist.Hist` holds it, after a fill with ``values`` if given."""
    probe: Any = hist.Hist(copy.deepcopy(axis))
    if values is not None:
        probe.fill(values)
    made = copy.copy(probe.axes[0])
    vars(made).update(ax.names_of(axis))
    return made


def grown(axis: ax.Axis, values: NDArray[Any]) -> ax.Axis:
    """A copy of the axis as it would be after a fill."""
    if not (axis.traits.growth and values.size):
        return copy.copy(axis)
    if isinstance(axis, bh.axis.Regular | bh.axis.Integer):
        ends = axis.value(0), axis.value(axis.size)
        reached = np.append(values[np.isfinite(values)], ends)
        low, high = float(reached.min()), float(reached.max())
        if (high - low) / abs(ends[1] - ends[0]) * axis.size > ax.MOST_BINS:
            raise MhouError(
                f"Values from {low:g} to {high:g} would grow an axis beyond {ax.MOST_BINS:g} bins. "
                "Mask them, or use an axis that does not grow."
            )
    return as_hist_axis(axis, values)


def united(first: ax.Axis, second: ax.Axis) -> ax.Axis | None:
    """The axis that has the bins of both, if they grow and differ; else None."""
    if not (first.traits.growth and second.traits.growth) or type(first) is not type(second):
        return None
    if isinstance(first, CATEGORIES):
        return grown(first, np.array(list(second)))
    if ax.flow_of(first) != ax.flow_of(second) or not ax.mismatch([first], [second]):
        return None
    if isinstance(first, bh.axis.Variable):
        raise MhouError(
            "Cannot add variable axes that grew differently: each put its new edges at its own "
            "values. Fill with fixed edges, or on a regular axis."
        )
    steps = _steps(first, second.edges)
    if not np.allclose(steps, steps[0].round() + np.arange(len(steps)), rtol=0, atol=1e-6):
        return None
    low, high = min(0, round(steps[0])), max(first.size, round(steps[-1]))
    start, stop = (first if low == 0 else second), (first if high == first.size else second)
    description = ax.describe(first) | {"growth": True}
    description |= {"start": ax.describe(start)["start"], "stop": ax.describe(stop)["stop"]}
    return ax.build(description | ({"bins": high - low} if "bins" in description else {}))


def _steps(axis: ax.Axis, values: Array) -> Array:
    """How many bin widths beyond the first edge of an even axis the values lie."""
    start, stop = axis.value(0), axis.value(axis.size)
    return np.asarray((values - start) / (stop - start) * axis.size)


def spread(series: Series, along: int, old: ax.Axis, new: ax.Axis) -> Series:
    """Move the bins of ``old`` to their places on ``new``, with zeros in the others."""
    under, over = ax.flow_of(old)
    if isinstance(old, CATEGORIES):
        places = {category: i for i, category in enumerate(old)}
        source = np.array([places.get(category, -1) for category in new], int)
    else:
        source = np.arange(new.size) + round(_steps(old, new.edges)[0])
        source = np.where((source >= 0) & (source < old.size), source + under, -1)
    source = np.concatenate([np.zeros(int(under), int), source, np.full(int(over), old.extent - 1)])

    def move(array: Array) -> Array:
        padding = [(0, int(i == along)) for i in range(-array.ndim, 0)]
        return np.pad(array, padding).take(source, axis=along)

    return series.rearranged(move)
