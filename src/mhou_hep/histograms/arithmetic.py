"""Products, sums and quotients of series, formed at each order and scale point."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide, frozen
from mhou_hep.core.coupling import COUPLING_TOLERANCE, Coupling, format_coupling
from mhou_hep.core.errors import MhouError
from mhou_hep.core.estimators.scale import ScaleVariation
from mhou_hep.core.layers import ERROR_KINDS, Layer
from mhou_hep.core.points import format_points
from mhou_hep.core.series import Series
from mhou_hep.core.terms import flat, split_terms

_SEPARATE = "Keep different processes as separate samples, each with its own band."


def _with_layers(series: Series, layers: dict[Layer, Array], **fields: Any) -> Series:
    return series.evolve(**vars(Series.from_layers(layers)), **fields)


def scaled(series: Series, factor: Array) -> Series:
    """Multiply by a number, or by one for each bin."""
    size = np.abs(factor)
    variations = {
        layer: frozen(array * (size if layer.kind in ERROR_KINDS else factor))
        for layer, array in series.variations.items()
    }
    if np.any(factor < 0):
        for low in [layer for layer in variations if layer.kind == "low"]:
            high = low._replace(kind="high")
            sides = variations[low], variations[high]
            variations[low], variations[high] = (
                frozen(np.minimum(*sides)),
                frozen(np.maximum(*sides)),
            )
    return series.evolve(
        cumulative=frozen(series.cumulative * factor),
        errors=None if series.errors is None else frozen(series.errors * size),
        variations=variations,
    )


def _need_same_orders(first: Series, second: Series, verb: str) -> None:
    if first.orders != second.orders:
        raise MhouError(
            f"Cannot {verb} predictions with different orders: {', '.join(first.orders)} against "
            f"{', '.join(second.orders)}. Cut the longer one with .up_to(order)."
        )


def added(first: Series, second: Series) -> Series:
    """Join two parts of one process."""
    _need_same_orders(first, second, "add")
    if first.derived or second.derived:
        raise MhouError("Ratios and normalised shapes cannot be added. Add first, then divide.")
    mine, theirs = first.layers(), second.layers()
    if odd := [layer for layer in mine.keys() ^ theirs.keys() if layer.kind not in ERROR_KINDS]:
        order = odd[0].order
        raise MhouError(
            f"Cannot add predictions with different scale variations at {order}: "
            + " against ".join(
                format_points(s.varied(order)) + (" and an envelope" if s.unlabelled(order) else "")
                for s in (first, second)
            )
            + ". Give both the same points."
        )
    coupling = _joined_coupling(first, second)
    layers = {
        layer: np.hypot(mine.get(layer, 0.0), theirs.get(layer, 0.0))
        if layer.kind in ERROR_KINDS
        else mine[layer] + theirs[layer]
        for layer in mine | theirs
    }
    return _with_layers(
        first,
        layers,
        coupling=coupling,
        envelope_summed=any(layer.kind == "low" for layer in layers),
        notes=tuple(dict.fromkeys(first.notes + second.notes)),
    )


def _joined_coupling(first: Series, second: Series) -> Coupling:
    if first.hadronic != second.hadronic:
        raise MhouError(f"Cannot add a hadronic prediction and one that is not. {_SEPARATE}")
    for filled, other in ((first, second), (second, first)):
        if other.born_power is None and not other.cumulative.any():
            return filled.coupling
    if first.born_power != second.born_power:
        powers = ["unknown" if s.born_power is None else s.born_power for s in (first, second)]
        raise MhouError(
            f"Cannot add predictions with Born powers {powers[0]} and {powers[1]}: their terms "
            f"are not of the same order. {_SEPARATE}"
        )
    a: Any = first.alpha_s
    b: Any = second.alpha_s
    if np.array_equal(a, b):
        return first.coupling
    u, v = np.abs(first.cumulative[-1]), np.abs(second.cumulative[-1])
    if a is None or b is None or np.any((np.abs(a / b - 1) > COUPLING_TOLERANCE) & (u * v > 0)):
        raise MhouError(
            f"Cannot add predictions with alpha_s = {format_coupling(a)} and {format_coupling(b)}. "
            f"If they are parts of one process, give them one with .with_coupling(). {_SEPARATE}"
        )
    if np.ndim(a) == np.ndim(b) == 0 and abs(a / b - 1) <= COUPLING_TOLERANCE:
        u, v = u.sum(), v.sum()
    mean = a + (b - a) * divide(v, u + v, 0.5)
    return replace(first.coupling, alpha_s=frozen(mean) if np.ndim(mean) else float(mean))


def _starts(series: Series) -> Any:
    return split_terms(flat(series.cumulative))[1].reshape(series.shape)


def quotient(
    top: Series, bottom: Series, *, correlated: bool = True, shape: bool = False
) -> Series:
    """``top / bottom`` at each order and scale point.

    With ``shape``, ``bottom`` is the total of ``top``. Scales that are not ``correlated`` take
    all pairs of the usual points, and leave their envelope.
    """
    _need_same_orders(top, bottom, "divide")
    above, below = top.layers(), bottom.layers()
    top_start, bottom_start = _starts(top), _starts(bottom)
    # A bin divided by itself is one, however late it starts.
    same = np.asarray(
        np.all(np.moveaxis(top.cumulative, 0, -1) == np.moveaxis(bottom.cumulative, 0, -1), -1)
    )
    same = same & (top.cumulative[-1] != 0) & (not shape) & correlated

    def divided(a: Array, b: Array, order: str) -> Array:
        started = top.index(order) >= bottom_start
        if started.all() and b.all():
            return a / b
        if np.any(undefined := started & (b == 0) & (a != 0)):
            place = list(map(int, np.argwhere(np.atleast_1d(undefined))[0]))
            raise MhouError(
                f"The {'total' if shape else 'denominator'} is zero at {order} in bin {place}, "
                "where the numerator is not. Rebin, or leave that bin out."
            )
        return np.where(same & (a == b), 1.0, divide(a, b) * started)

    layers = {
        layer: divided(array, below[layer], layer.order)
        for layer, array in above.items()
        if layer.kind == "value" and layer in below and (correlated or layer not in top.variations)
    }
    for order in top.orders:
        central, error = Layer("value", order), Layer("error", order)
        if error in above or error in below:
            ratio, mine, theirs = layers[central], above.get(error, 0.0), below.get(error, 0.0)
            # A bin is part of its own total, so their errors cancel in part.
            variance = mine**2 * (1 - 2 * ratio * shape) + (ratio * theirs) ** 2
            size = divide(np.sqrt(np.maximum(variance, 0)), np.abs(below[central]))
            layers[error] = np.where(same | (top.index(order) < bottom_start), 0, size)
        if not correlated and top.varied(order) and bottom.varied(order):
            ratios = [
                divided(a, b, order) for a in _usual(top, order) for b in _usual(bottom, order)
            ]
            layers[Layer("low", order)] = np.min(ratios, axis=0)
            layers[Layer("high", order)] = np.max(ratios, axis=0)

    shift = np.where(same, 0.0, top_start - bottom_start - np.maximum(top_start, bottom_start))
    return _with_layers(
        top,
        layers,
        coupling=_quotient_coupling(top, bottom, shape),
        derived="shape" if shape else "ratio",
        power_shift=frozen(shift) if shift.any() else None,
        envelope_summed=False,
        notes=tuple(dict.fromkeys(top.notes + bottom.notes)),
    )


def _usual(series: Series, order: str) -> list[Array]:
    points = ScaleVariation().choose(series.up_to(order))[1]
    return [series.values(order), *(series.values(order, point) for point in points)]


def _quotient_coupling(top: Series, bottom: Series, shape: bool) -> Coupling:
    origin = "the numerator's minus the denominator's"
    if shape:
        return replace(top.coupling, born_power=0, born_power_origin=origin)
    if top.born_power is None or bottom.born_power is None:
        unknown = top if top.born_power is None else bottom
        origin = unknown.coupling.born_power_origin
        return replace(top.coupling, born_power=None, born_power_origin=origin)
    return replace(
        top.coupling, born_power=top.born_power - bottom.born_power, born_power_origin=origin
    )
