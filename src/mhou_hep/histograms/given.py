"""The two ways in which users hand over histograms, sorted by order and scale point."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mhou_hep.core.errors import MhouError
from mhou_hep.core.orders import UNSTATED

from . import axes as ax
from . import slots
from .bins import Bins
from .slots import Slot


def from_mapping(hists: Mapping[Any, Any]) -> tuple[dict[Slot, Bins], tuple[str, ...]]:
    """A histogram under each key, and no notes."""
    found: dict[Slot, Bins] = {}
    for key, histogram in hists.items():
        slot = Slot.of(key)
        if slot in found:
            raise MhouError(f"Two keys, one of them {key!r}, mean {slot}. Keep one.")
        try:
            found[slot] = Bins.of(histogram)
        except MhouError as error:
            raise MhouError(f"{slot}: {error}") from None
    return found, ()


def from_categories(
    histogram: Any,
    order_axis: str | int | None = None,
    variation_axis: str | int | None = None,
    order: str | None = None,
) -> tuple[dict[Slot, Bins], tuple[str, ...]]:
    """One histogram with category axes, and notes on what was left out."""
    whole = Bins.of(histogram)

    def find(given: str | int | None, *usual: str) -> int | None:
        names = [a.name for a in whole.axes if a.name.lower() in usual and ax.edges_of(a) is None]
        key = given if given is not None else next(iter(names), None)
        return None if key is None else ax.position(whole.axes, key)

    orders = find(order_axis, "order")
    variations = find(variation_axis, "variation", "scale", "systematic")
    if orders is None and variations is None and order is None:
        raise MhouError(
            'The histogram has no category axis named "order" or "variation". Name them with '
            'Prediction.from_hist(h, order_axis=..., variation_axis=...), or give {"LO": h}.'
        )
    if orders is not None and order is not None:
        raise MhouError("The histogram has an axis of orders. Leave out order=.")
    found, ignored = slots.unstack(whole, orders, variations, order or UNSTATED)
    notes = [f"Left out, as not scale variations: {', '.join(ignored)}."] if ignored else []
    return found, tuple(notes)
