"""Filling all scale variations of a histogram in one pass."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import boost_histogram as bh
import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, blocks
from mhou_hep.core.errors import MhouError
from mhou_hep.core.layers import Layer
from mhou_hep.core.options import switch
from mhou_hep.core.orders import UNSTATED, as_order
from mhou_hep.core.points import CENTRAL, Point
from mhou_hep.histograms import axes as ax
from mhou_hep.histograms.categories import Categories
from mhou_hep.histograms.filled import Filled
from mhou_hep.histograms.growth import grown
from mhou_hep.histograms.prediction import Scale
from mhou_hep.histograms.sums import Sums

from .binning import Column, Locator, accumulate
from .weights import ScaleWeights, first_line, is_awkward

_NAN = "Some values are NaN. As in hist, they count as overflow."


def fill(
    axes: Any,
    *values: Any,
    weights: ScaleWeights,
    order: str | None = None,
    mask: Any = None,
    name: str = "",
    alpha_s: ArrayLike | None = None,
    scale: Scale | None = None,
    born_power: int | None = None,
    hadronic: bool = True,
    **named: Any,
) -> Filled:
    """Histogram events at every scale point.

    Each value goes into the bin that hist would choose. The result has the Monte Carlo error of
    each variation and, from their common events, that of each variation minus the centre. As in
    hist, several entries of one event count as independent in these errors.

    Parameters
    ----------
    axes
        A hist axis, a list of them, or a histogram whose axes are taken.
    values
        For each axis: an array with one value per event, a jagged array, or a single value.
        Missing values (None, or masked) are passed over.
    weights
        From `scale_weights`, for the same events.
    order
        The order of the sample: "LO", "NLO", ... Scale bands need none.
    mask
        Which events, or which entries of a jagged array, to fill.
    name, alpha_s, scale, born_power, hadronic
        As for `Prediction`.
    named
        Values by the name of their axis, as for `hist.Hist.fill`.

    Examples
    --------
    >>> import hist
    >>> weights = ScaleWeights([1, 3], [[1.5, 0.5], [1.5, 0.75]], points=[(0.5, 0.5), (2, 2)])
    >>> filled = fill(hist.axis.Regular(2, 0, 100), [[10, 60], [70]], weights=weights, order="LO")
    >>> filled.band("scale").interval()
    (array([0.5 , 2.75]), array([1.5, 6. ]))
    """
    if not isinstance(weights, ScaleWeights):
        raise MhouError(
            f"weights is a {type(weights).__name__}, which has no scale points. "
            "Make it with scale_weights() or ScaleWeights()."
        )
    axes, order = as_axes(axes), as_order(UNSTATED if order is None else order)
    hadronic = switch(hadronic, "hadronic")
    if named:
        names = [ax.names_of(axis).get("name") or "?" for axis in axes[len(values) :]]
        if sorted(names) != sorted(named):
            raise MhouError(
                f"Got {'=, '.join(named)}=, but the axes that lack values are named {names}. "
                "Give one array for each axis, by position or by its name."
            )
        values = (*values, *(named[key] for key in names))
    if len(values) == 1 < len(axes) and isinstance(values[0], list | tuple):
        values = tuple(values[0])
    if len(values) != len(axes):
        raise MhouError(f"There are {len(axes)} axes and {len(values)} arrays. Give one for each.")
    columns, events = _entries(values, mask, len(weights))
    try:
        columns = [_for_axis(axis, column) for axis, column in zip(axes, columns, strict=True)]
        axes = [grown(axis, column) for axis, column in zip(axes, columns, strict=True)]
        ax.check_size([*(max(extent, 1) for extent in ax.extent(axes)), len(weights.points)])
        locators = [Locator(a, len(column)) for a, column in zip(axes, columns, strict=True)]
        with np.errstate(invalid="ignore", over="ignore"):
            sums = accumulate(locators, columns, weights, events)
    except (TypeError, ValueError) as error:
        raise MhouError(f"The values do not fit the axes ({first_line(error)}).") from None
    points = tuple(dict.fromkeys((*weights.points, CENTRAL)))
    seen = np.ones(len(sums[0])) @ sums[0]
    totals = weights.totals_from(
        dict(sorted(zip(points, seen.tolist(), strict=True))) if events is None else None
    )
    if single := _single_labels(axes, values):
        totals = totals.under(single)
    notes = weights.notes + (_NAN,) * any(locator.met_nan for locator in locators)
    layers, table = _layers(order, points), _table(sums, points)
    contents = Sums(tuple(axes), layers, table, hadronic, notes, str(name), weights.sources)
    made = Filled.of(contents, totals)
    if alpha_s is None and scale is None and born_power is None:
        return made
    coupled = made.with_coupling(alpha_s=alpha_s, scale=scale, born_power=born_power)
    return Filled.of(coupled, totals)


def as_axes(given: Any) -> list[ax.Axis]:
    """A list of axes, from one, several or a histogram."""
    given = getattr(given, "axes", given)
    axes = list(given) if isinstance(given, list | tuple) else [given]
    if not axes or not all(isinstance(axis, bh.axis.Axis) for axis in axes):
        raise MhouError(
            "The bins must be hist axes, such as hist.axis.Regular(20, 0, 200) or "
            "hist.axis.Variable([0, 30, 100])."
        )
    return axes


def _single_labels(axes: ax.Axes, values: Sequence[Any]) -> Categories:
    """The categories that all events go into, as with ``dataset="ttbar"``."""
    return {
        i: frozenset([str(value) if isinstance(value, str) else int(value)])
        for i, (axis, value) in enumerate(zip(axes, values, strict=True))
        if isinstance(value, str | int | np.integer) and not axis.traits.ordered
    }


def _for_axis(axis: ax.Axis, column: Column) -> Column:
    text = isinstance(axis, bh.axis.StrCategory)
    if not column.size:
        return column
    if text and column.dtype.kind in "OST":
        return np.array(column.tolist(), dtype=str)
    if column.dtype.kind not in ("U" if text else "fiub"):
        raise TypeError(f"values of type {column.dtype} for an axis of {ax.format_axis(axis)}")
    if isinstance(axis, bh.axis.Integer | bh.axis.IntCategory):
        with np.errstate(invalid="ignore"):
            whole = column.astype(np.int32)
        if np.any(whole != column):
            raise ValueError("an axis of integers needs whole numbers of at most 32 bits")
        return whole
    return column


@functools.lru_cache(maxsize=64)
def _layers(order: str, points: tuple[Point, ...]) -> tuple[Layer, ...]:
    """The rows of `_table`."""
    return (
        *(Layer("value", order, point) for point in sorted(points)),
        *(Layer("error", order, point) for point in sorted(points)),
        *(Layer("shift_error", order, point) for point in sorted(points) if point != CENTRAL),
    )


def _table(sums: Array, points: tuple[Point, ...]) -> Array:
    """The values, their errors and the errors of the shifts, from what `accumulate` gives."""
    width, columns = len(points), np.array(sorted(range(len(points)), key=points.__getitem__))
    centre = sorted(points).index(CENTRAL)
    table = np.empty((3 * width - 1, len(sums[0]) - 1))
    for block in blocks(table.shape[1], 2048):
        values, squares, products = (part[block].T[columns] for part in sums[:, :-1])
        apart = squares + squares[centre]
        shifts = apart - 2 * products
        shifts *= shifts > 1e-13 * apart  # all that rounding leaves of equal weights
        rows = table[:, block]
        np.concatenate([values, squares, shifts[:centre], shifts[centre + 1 :]], out=rows)
        np.sqrt(np.abs(rows[width:]), out=rows[width:])
    return table


def _as_array(given: Any) -> Any:
    """A plain numpy array if that can hold it, and otherwise an awkward one."""
    try:
        array = given.to_numpy() if is_awkward(given) else np.asanyarray(given)
        if array.ndim < 2 and not np.ma.is_masked(array) and array.dtype.kind not in "OV":
            return np.asarray(array)
    except (TypeError, ValueError):
        pass
    import awkward as ak

    boxed = isinstance(given, np.ndarray) and given.dtype.kind == "O"
    return ak.from_regular(ak.Array(list(given) if boxed else given), axis=None)


def _entries(values: Sequence[Any], mask: Any, size: int) -> tuple[list[Column], Column | None]:
    """Flat values, and the event of each; None for one per event. Single values stay single."""
    try:
        arrays = [_as_array(given) for given in (*values, *([] if mask is None else [mask]))]
        several = {i: array for i, array in enumerate(arrays) if array.ndim}
        for i, array in several.items():
            if len(array) != size:
                raise MhouError(
                    f"The {'mask has' if i == len(values) else 'values have'} {len(array)} events "
                    f"and the weights {size}. Select both alike, or select with mask=."
                )
        if mask is not None and arrays[-1].ndim > max(1, *(a.ndim for a in arrays[:-1])):
            raise MhouError(
                "The selection is one of objects and the values are not, so each value would count "
                "once for every object that passes. Select events: any(Jet_pt > 30) in an "
                "expression, or ak.any(mask, axis=-1)."
            )
        events = None
        if any(map(is_awkward, arrays)):
            events, *flat = _flattened([np.arange(size), *several.values()])
            several = dict(zip(several, flat, strict=True))
    except (TypeError, ValueError) as error:
        raise MhouError(
            f"The values and the mask are not numbers of matching shapes ({first_line(error)}). "
            "Jagged arrays need equal lengths in each event."
        ) from None
    if mask is not None:
        keep = several.pop(len(values), arrays[-1])
        if keep.size and keep.dtype != bool:
            raise MhouError(f"The mask is of type {keep.dtype}. Give truth values: x > 0.")
        chosen = np.flatnonzero(np.broadcast_to(keep, size if events is None else len(events)))
        events = chosen if events is None else events[chosen]
        several = {i: array[chosen] for i, array in several.items()}
    columns = [several[i] if i in several else arrays[i].reshape(1) for i in range(len(values))]
    return columns, events


def _flattened(arrays: list[Any]) -> list[Column]:
    """Broadcast per event, and keep the entries that no array lacks."""
    import awkward as ak

    found = []
    for array in ak.broadcast_arrays(*arrays):
        while array.ndim > 1:
            array = ak.flatten(array)
        found.append(ak.to_numpy(array))
    if any(map(np.ma.isMaskedArray, found)):
        present = ~np.any([np.ma.getmaskarray(array) for array in found], axis=0)
        found = [np.ma.getdata(array)[present] for array in found]
    return found
