"""Between a series and one histogram for each order and scale point."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import hist
import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError
from mhou_hep.core.labels import HIGH, LOW, parse_scale, scale_label
from mhou_hep.core.layers import ERROR_KINDS, Layer
from mhou_hep.core.orders import as_order, order_rank
from mhou_hep.core.points import CENTRAL, Point, as_point, format_points
from mhou_hep.core.series import Series

from . import axes as ax
from .bins import Bins


class Slot(NamedTuple):
    """An order and a scale point, which can also be "min", "max" or a variation's name."""

    order: str
    point: Point | str = CENTRAL

    @classmethod
    def of(cls, key: Any) -> Slot:
        """From ``"NLO"``, ``("NLO", 2, 1)``, ``("NLO", (2, 1))`` or ``("NLO", "max")``."""
        order, *rest = key if isinstance(key, tuple) and key else (key,)
        point = rest[0] if len(rest) == 1 else rest or CENTRAL
        if isinstance(point, str):
            label = parse_scale(point)
            return cls(as_order(order), point if label is None or label.rest else label.point)
        return cls(as_order(order), as_point(point))

    @classmethod
    def of_layer(cls, layer: Layer) -> Slot:
        """The slot that an array of a series belongs to."""
        return cls(layer.order, {"low": LOW, "high": HIGH}.get(layer.kind, layer.point))

    @property
    def key(self) -> Any:
        """The inverse of `of`."""
        if isinstance(self.point, str):
            return self.order, self.point
        return self.order if self.point == CENTRAL else (self.order, *self.point)

    def __str__(self) -> str:
        at = "" if self.point == CENTRAL else f" at {format_points([self.point])}"
        return f"{self.order}{at}"


def align(slots: Mapping[Slot, Bins], where: Callable[[Slot], str] = str) -> dict[Slot, Bins]:
    """Check that all histograms have the same bins, and keep the flow bins that all have."""
    if not slots:
        raise MhouError('There are no histograms. Give at least one order: {"LO": h}.')
    (first, reference), *others = slots.items()
    if all(bins.axes is reference.axes for _, bins in others):
        return dict(slots)
    for slot, bins in others:
        if difference := ax.mismatch(bins.axes, reference.axes):
            raise MhouError(
                f"{where(slot)} and {where(first)} have different bins: {difference}. "
                "Rebin them to common edges first."
            )
    axes = ax.common_flow(*(bins.axes for bins in slots.values()))
    return {slot: bins.on(axes) for slot, bins in slots.items()}


def to_layers(slots: Mapping[Slot, Bins]) -> dict[Layer, Array]:
    """The arrays of a series, from aligned histograms."""
    layers: dict[Layer, Array] = {}
    for (order, point), bins in slots.items():
        if point not in (LOW, HIGH):
            layers[Layer("value", order, point)] = bins.values
            if bins.errors is not None:
                layers[Layer("error", order, point)] = bins.errors
        elif (other := slots.get(Slot(order, HIGH if point == LOW else LOW))) is None:
            raise MhouError(f'{order} has only the "{point}" side of its envelope. Add the other.')
        elif point == LOW:
            # Files can swap the sides where the content is negative.
            layers[Layer("low", order)] = np.minimum(bins.values, other.values)
            layers[Layer("high", order)] = np.maximum(bins.values, other.values)
    return layers


def to_slots(series: Series, axes: ax.Axes) -> dict[Slot, Bins]:
    """The inverse of `to_layers`."""
    layers = series.layers()
    return {
        Slot.of_layer(layer): Bins(
            tuple(axes),
            array,
            layers.get(layer._replace(kind="error")) if layer.kind == "value" else None,
        )
        for layer, array in layers.items()
        if layer.kind not in ERROR_KINDS
    }


def stack(slots: Mapping[Slot, Bins]) -> hist.Hist[Any]:
    """One histogram with the axes "order" and "variation" in front. Gaps are zero."""
    orders = list(dict.fromkeys(slot.order for slot in slots))
    points = list(dict.fromkeys(slot.point for slot in slots))
    axes = (
        hist.axis.StrCategory(orders, name="order", overflow=False),
        hist.axis.StrCategory(list(map(scale_label, points)), name="variation", overflow=False),
        *next(iter(slots.values())).axes,
    )
    values, errors = np.zeros((2, *ax.extent(axes)))
    for (order, point), bins in slots.items():
        place = orders.index(order), points.index(point)
        values[place], errors[place] = bins.values, 0 if bins.errors is None else bins.errors
    known = any(bins.errors is not None for bins in slots.values())
    return Bins(axes, values, errors if known else None).to_hist()


def unstack(
    whole: Bins, order_axis: int | None, variation_axis: int | None, order: str
) -> tuple[dict[Slot, Bins], list[str]]:
    """Split along category axes. Also returns the variations that are not of the scales."""
    split = [i for i in (order_axis, variation_axis) if i is not None]
    for i in split:
        axis = whole.axes[i]
        if ax.edges_of(axis) is not None:
            raise MhouError(f'The axis "{axis.name or i}" must have categories that are labels.')
        if axis.traits.overflow and np.take(whole.values, -1, axis=i).any():
            raise MhouError(
                f'The overflow of the axis "{axis.name or i}" is filled, by a label that is not '
                f"among {list(axis)} or by slicing. Mend the label, or clear that bin."
            )
    axes = tuple(axis for i, axis in enumerate(whole.axes) if i not in split)
    orders = [order] if order_axis is None else list(whole.axes[order_axis])
    labels = ["nominal"] if variation_axis is None else list(map(str, whole.axes[variation_axis]))
    parsed = [parse_scale(label) for label in labels]
    slots: dict[Slot, Bins] = {}
    for i, name in enumerate(orders):
        for j, label in enumerate(parsed):
            if label is None or label.rest:
                continue
            place = tuple(
                i if k == order_axis else j if k == variation_axis else slice(None)
                for k in range(len(whole.axes))
            )
            errors = None if whole.errors is None else np.asarray(whole.errors[place])
            bins = Bins(axes, np.asarray(whole.values[place]), errors)
            slot = Slot(as_order(name), label.point)
            if slot in slots and not np.allclose(slots[slot].values, bins.values, 1e-3, 0):
                raise MhouError(f'Two labels, one of them "{labels[j]}", mean {slot}. Keep one.')
            slots.setdefault(slot, bins)
    return _without_unfilled(slots), [
        text for text, p in zip(labels, parsed, strict=True) if p is None or p.rest
    ]


def _without_unfilled(slots: dict[Slot, Bins]) -> dict[Slot, Bins]:
    """Labels that were never filled would pass for a huge downward shift. Only LO can be empty."""
    filled = {slot.order for slot, bins in slots.items() if bins.values.any()}
    first = min(map(order_rank, filled), default=None)
    kept = {
        slot: bins
        for slot, bins in slots.items()
        if bins.values.any() or first is None or order_rank(slot.order) < first
    }
    for slot, bins in kept.items():
        central = kept.get(Slot(slot.order), bins)
        for i, axis in enumerate(bins.axes):
            others = tuple(k for k in range(len(bins.axes)) if k != i)
            lost = np.asarray(central.values.any(others) & ~bins.values.any(others))
            if ax.edges_of(axis) is None and lost[: axis.size].any():
                raise MhouError(
                    f'{slot} was not filled for "{axis.bin(int(np.argmax(lost)))}", which has a '
                    "central value. Fill it, or select the other categories first."
                )
    return kept
