"""Slicing, rebinning and summing along an axis, for all the arrays of a series at once."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import boost_histogram as bh
import hist
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhou_hep.core.arrays import Array, divide, finite
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import as_list
from mhou_hep.core.series import Series
from mhou_hep.core.summing import summed

from . import axes as ax

Indices = NDArray[np.intp]
_SLAB = 4096  # cells that are worth a call of their own


class OutOfRange(MhouError, IndexError):
    """An index that the axes do not have."""


@dataclass(frozen=True)
class Groups:
    """New cells along one axis, each the sum of ``count`` old ones from ``first`` on.

    ``axis`` is None if the axis goes away. Groups of more than one cell are in order and adjacent.
    """

    axis: ax.Axis | None
    first: Indices
    count: Indices

    @classmethod
    def of_index(cls, axis: ax.Axis, index: Any) -> Groups:
        """Let hist itself interpret ``index``, on a probe that records where each cell goes."""
        if np.ndim(index) and (isinstance(index, np.ndarray) or ax.edges_of(axis) is not None):
            raise OutOfRange("Bins cannot be picked by an array. Use a slice, or index .values().")
        probe: Any = hist.Hist(copy.deepcopy(axis), storage=hist.storage.Weight())
        view = probe.view(flow=True)
        view["value"], view["variance"] = 1, np.arange(axis.extent)
        try:
            result = probe[{0: index}]
        except (IndexError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise OutOfRange(f"{index!r} does not fit {ax.format_axis(axis)}: {error}") from None
        new = None
        if isinstance(result, bh.Histogram):
            # Categories that are sliced away must not come back from the overflow in a sum.
            picked = ax.edges_of(axis) is None
            new = ax.build(ax.describe(result.axes[0]) | ax.names_of(axis))
            new = ax.with_flow(new, False, False) if picked else new
            result = result.view(flow=not picked)
        count, total = np.atleast_1d(result.value), np.atleast_1d(result.variance)
        first = np.rint(divide(total, count) - (count - 1) / 2).clip(0)
        return cls(new, first.astype(np.intp), count.astype(np.intp))

    @classmethod
    def of_edges(cls, axis: ax.Axis, wanted: ArrayLike) -> Groups:
        """Merge to the given edges. Bins outside them join the flow bins, if there are any."""
        if (edges := ax.edges_of(axis)) is None:
            raise MhouError(f"An axis of {ax.format_axis(axis)} has no edges to rebin to.")
        (under, over), (low, wanted, high) = ax.flow_of(axis), _open_ends(wanted)
        index = np.searchsorted((edges[1:] + edges[:-1]) / 2, wanted)
        off = np.abs(edges[index] - wanted) > ax.edge_tolerance(edges)[index]
        if off.any():
            raise MhouError(
                f"{wanted[off][0]:g} is not an edge of {ax.format_axis(axis)}; the nearest is "
                f"{edges[index][off][0]:g}. Bins can be merged but not split."
            )
        if (low and not under and edges[0] > -np.inf) or (high and not over and edges[-1] < np.inf):
            raise MhouError(
                f"What lies beyond {ax.format_axis(axis)} is not known, so no bin can reach to "
                "infinity. End at an edge of the axis."
            )
        traits: dict[str, Any] = {"underflow": under, "overflow": over, **ax.names_of(axis)}
        if (low or high) and index.size and np.all(np.diff(index) > 0):
            new = hist.axis.Variable([*[-np.inf] * low, *edges[index], *[np.inf] * high], **traits)
        else:
            new = ax.axis_from_edges(edges[index], **traits)
        bounds = np.concatenate([[0] * (under + low), index + under, [axis.extent] * (over + high)])
        return cls(new, bounds[:-1].astype(np.intp), np.diff(bounds).astype(np.intp))

    @classmethod
    def of_fold(cls, axis: ax.Axis, underflow: bool, overflow: bool) -> Groups:
        """The same bins, with flow bins emptied into their neighbours."""
        (under, over), bounds = ax.flow_of(axis), np.arange(axis.extent + 1)
        bounds[1] -= under and underflow
        bounds[-2] += over and overflow
        return cls(axis, bounds[:-1], np.diff(bounds))

    @classmethod
    def of_sum(cls, axis: ax.Axis, *, flow: bool) -> Groups:
        """All cells, or all visible bins, in one."""
        first, count = (0, axis.extent) if flow else (axis.traits.underflow, axis.size)
        return cls(None, np.array([first], dtype=np.intp), np.array([count]))

    @property
    def cells(self) -> Indices:
        """The old cells that go into any new one."""
        starts = self.first - np.cumsum(self.count) + self.count
        return np.repeat(starts, self.count) + np.arange(self.count.sum())

    @property
    def merges(self) -> bool:
        """Whether any visible bin is a sum."""
        visible = self.count if self.axis is None else self.count[ax.cells([self.axis])]
        return bool(np.any(visible > 1))

    def add(self, array: Array, along: int) -> Array:
        """The sums, along an axis that is counted from the end."""
        filled = self.count > 0
        first, count = self.first[filled], self.count[filled]

        def part(start: int, end: int) -> Array:
            index: Any = (..., slice(start, end), *[slice(None)] * (-along - 1))
            return np.asarray(array[index])

        if self.axis is None:
            return np.asarray(part(self.first[0], self.first[0] + self.count[0]).sum(along))
        runs = np.flatnonzero(np.diff(count, prepend=0, append=0))
        if np.all(count == 1):
            sums = np.take(array, first, axis=along)
        elif along < -1 and array.size > _SLAB * runs.size:
            # Along an outer axis reduceat is ten times slower than a sum of equal groups.
            slabs = (
                part(first[i], first[j - 1] + count[i]).reshape(
                    *array.shape[:along], j - i, count[i], *array.shape[along + 1 :]
                )
                for i, j in pairwise(runs)
            )
            sums = np.concatenate([slab.sum(along) for slab in slabs], along)
        else:
            sums = np.add.reduceat(part(0, first[-1] + count[-1]), first, axis=along)
        return sums if filled.all() else np.insert(sums, np.cumsum(filled)[~filled], 0, axis=along)


def _open_ends(edges: ArrayLike) -> tuple[bool, Array, bool]:
    """The finite edges, between whether the first and whether the last one is infinite."""
    listed = as_list(edges.tolist() if isinstance(edges, np.ndarray) else edges)
    ends = [edge if np.isscalar(edge) else None for edge in (*listed[:1], *listed[-1:])]
    low, high = ends[:1] == [-np.inf], ends[-1:] == [np.inf]
    return low, finite(listed[low : len(listed) - high], "edges"), high


def folds(axes: ax.Axes, underflow: bool, overflow: bool) -> dict[int, Groups]:
    """What folds the flow bins of all axes that have edges."""
    return {
        i: Groups.of_fold(axis, underflow, overflow)
        for i, axis in enumerate(axes)
        if axis.extent > axis.size and ax.edges_of(axis) is not None
    }


def split_index(axes: ax.Axes, index: Any) -> dict[int, Any]:
    """The part of a hist index that concerns each axis, without those that change nothing."""
    if isinstance(index, dict):
        items = {ax.position(axes, key): item for key, item in index.items()}
    else:
        parts = list(index) if isinstance(index, tuple) else [index]
        if (dots := next((i for i, part in enumerate(parts) if part is ...), None)) is not None:
            parts[dots : dots + 1] = [slice(None)] * (len(axes) - len(parts) + 1)
        if len(parts) != len(axes):
            raise OutOfRange(f"There are {len(axes)} axes, but {len(parts)} indices.")
        items = dict(enumerate(parts))
    return {
        i: item for i, item in items.items() if not isinstance(item, slice) or item != slice(None)
    }


def regroup(series: Series, axes: ax.Axes, groups: dict[int, Groups]) -> tuple[Series, ax.Axes]:
    """Apply ``groups`` to the axes at their positions."""

    def add(array: Array) -> Array:
        for i in sorted(groups):
            array = groups[i].add(array, i - len(axes))
        return array

    merges = any(group.merges for group in groups.values())
    new = (groups[i].axis if i in groups else axis for i, axis in enumerate(axes))
    return summed(series, add, merges=merges), [axis for axis in new if axis is not None]
