"""A perturbative series in any number of bins, with its scale variations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, finite, frozen
from .band import Band
from .coupling import Coupling
from .display import Displayed, Summary, shown_bins
from .errors import MhouError
from .estimators import Estimator, as_estimator
from .layers import ERROR_KINDS, Layer
from .measurement import Response
from .options import switch
from .orders import as_order, order_name, order_rank
from .points import CENTRAL, Point, as_point, find_point, format_points

MOST_ORDERS = 10


class Series(Displayed):
    """Cumulative values by order and scale point, on bins of any shape. It cannot be changed.

    Parameters
    ----------
    values
        The results at LO, NLO, ... along the first axis. Each includes the lower orders.
    errors
        Their Monte Carlo errors, in the same shape.
    scales
        For each pair of factors (muR, muF), the results there, with None for an order that was
        not run at that point.
    envelope
        The lowest and highest results by order, where the single points are not known.
    orders
        The names of the orders, if they are not LO, NLO, ... in turn.
    alpha_s, scale
        The coupling, or the renormalisation scale in GeV; one number or one per bin.
    born_power
        The power of the coupling at LO. It and the coupling are measured from the muR
        dependence of LO where ``scales`` allows it.
    hadronic
        Whether there are hadrons in the initial state.
    edges
        The bin edges along each axis, for estimators that look across bins.

    Examples
    --------
    >>> higgs = Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2)
    >>> low, high = higgs.band("chbar").interval(0.68)
    >>> print(f"{low:.2f} to {high:.2f}")
    14.85 to 21.89
    """

    #: The names of the orders, lowest first.
    orders: tuple[str, ...]
    #: The values at the central scales, shaped (orders, bins...).
    cumulative: Array
    #: Their Monte Carlo errors, if known; zero for an order that came without any.
    errors: Array | None = None
    #: Every other array: varied values, their errors, and stored envelopes.
    variations: Mapping[Layer, Array]
    #: The coupling and the Born power, with their origins.
    coupling: Coupling = Coupling()
    hadronic: bool = True
    #: The edges along each axis, with None for an axis of categories.
    edges: tuple[Array | None, ...] | None = None
    #: Set if the values are quotients, formed at each order and scale point.
    derived: Literal["ratio", "shape"] | None = None
    #: Added to the Born power in the bins of a ratio whose denominator starts late.
    power_shift: Array | None = None
    #: Whether stored envelopes were added up, which can only overestimate the true one.
    envelope_summed: bool = False
    #: Caveats, which every band repeats.
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        values: ArrayLike,
        *,
        errors: ArrayLike | None = None,
        scales: Mapping[Any, Iterable[ArrayLike | None]] | None = None,
        envelope: tuple[Iterable[ArrayLike | None], Iterable[ArrayLike | None]] | None = None,
        orders: Sequence[str] | None = None,
        alpha_s: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        born_power: int | None = None,
        hadronic: bool = True,
        edges: Sequence[ArrayLike | None] | None = None,
    ) -> None:
        cumulative = finite(values, "values")
        names, shape = _order_names(orders, cumulative), cumulative.shape[1:]
        state = self.__dict__
        state.update(orders=names, cumulative=cumulative, variations={})
        state["hadronic"] = switch(hadronic, "hadronic")
        if errors is not None:
            state["errors"] = finite(errors, "errors", cumulative.shape)
            if np.any(state["errors"] < 0):
                raise MhouError("errors must not be negative: they are standard deviations.")
        if not isinstance(scales, Mapping | None):
            raise MhouError("scales must map (muR, muF) to the values there: {(2, 1): [...]}.")
        for key, by_order in (scales or {}).items():
            point = as_point(key)
            found = _by_order(by_order, names, shape, f"scales[{key}]")
            if point != CENTRAL:
                state["variations"].update({Layer("value", o, point): a for o, a in found.items()})
            elif not all(np.allclose(a, self.values(o), atol=0) for o, a in found.items()):
                raise MhouError("scales[(1, 1)] differs from the central values. Leave it out.")
        if envelope is not None:
            state["variations"].update(_envelope(envelope, names, shape))
        if edges is not None:
            state["edges"] = _edges(edges, shape)
        state["coupling"] = self.measure_coupling().overridden(
            shape, alpha_s=alpha_s, scale=scale, born_power=born_power
        )

    @staticmethod
    def from_coefficients(
        coefficients: ArrayLike, *, alpha_s: ArrayLike, born_power: int, hadronic: bool = True
    ) -> Series:
        """The series ``sum_n c_n alpha_s^n``, with ``n`` counted from ``born_power``."""
        given = Series(coefficients, alpha_s=alpha_s, born_power=born_power, hadronic=hadronic)
        coupling = given.coupling.need_alpha_s("A series of coefficients")
        first = given.coupling.need_born_power("A series of coefficients")
        terms = [c * coupling**n for n, c in enumerate(given.cumulative, first)]
        return given.evolve(cumulative=frozen(np.cumsum(terms, axis=0)))

    @staticmethod
    def from_layers(layers: Mapping[Layer, Array], **fields: Any) -> Series:
        """The inverse of `layers`. It takes over the arrays and does not check their numbers."""
        orders = tuple(sorted({layer.order for layer in layers}, key=order_rank))
        rest = {layer: frozen(array) for layer, array in layers.items()}
        for order in orders:
            if Layer("value", order) not in rest:
                raise MhouError(f"{order} has scale variations but no central value. Add it.")
        values = [rest.pop(Layer("value", order)) for order in orders]
        errors = [rest.pop(Layer("error", order), None) for order in orders]
        stacked = None
        if any(error is not None for error in errors):
            stacked = frozen([np.zeros_like(values[0]) if e is None else e for e in errors])
        series = object.__new__(Series)
        series.__dict__.update(
            fields, orders=orders, cumulative=frozen(values), errors=stacked, variations=rest
        )
        return series

    def layers(self) -> dict[Layer, Array]:
        """Every array of the series, the central ones first."""
        found = {Layer("value", o): v for o, v in zip(self.orders, self.cumulative, strict=True)}
        if self.errors is not None:
            found |= {Layer("error", o): e for o, e in zip(self.orders, self.errors, strict=True)}
        return {**found, **self.variations}

    def evolve(self, **fields: Any) -> Series:
        """A plain series with some attributes replaced, unchecked."""
        series = object.__new__(Series)
        kept = {key: value for key, value in vars(self).items() if key in Series.__annotations__}
        series.__dict__.update(kept, **fields)
        return series

    def rearranged(self, move: Callable[[Array], Any]) -> Series:
        """A plain series with ``move`` applied to all that is per bin. It must not add bins up.

        The bins are the last axes of the arrays that ``move`` gets: ``lambda a: a[..., mask]``.
        """

        def moved(array: Any) -> Any:
            return frozen(move(array)) if isinstance(array, np.ndarray) else array

        return self.evolve(
            cumulative=moved(self.cumulative),
            errors=moved(self.errors),
            variations={layer: moved(array) for layer, array in self.variations.items()},
            coupling=replace(self.coupling, alpha_s=moved(self.alpha_s)),
            power_shift=moved(self.power_shift),
            edges=None,
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Make a new one.")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the bins."""
        return self.cumulative.shape[1:]

    @property
    def alpha_s(self) -> float | Array | None:
        """The coupling: a number, one per bin, or None if it is not known."""
        return self.coupling.alpha_s

    @property
    def born_power(self) -> int | None:
        """The power of the coupling at LO, or None if it is not known."""
        return self.coupling.born_power

    def index(self, order: str | None = None) -> int:
        """The position of ``order`` in `orders`; by default the highest."""
        if order is None:
            return len(self.orders) - 1
        if as_order(order) not in self.orders:
            raise MhouError(f"There is no {order}. The orders are {', '.join(self.orders)}.")
        return self.orders.index(as_order(order))

    def values(self, order: str | None = None, point: Point = CENTRAL) -> Array:
        """The result at one order (by default the highest) and scale point."""
        index = self.index(order)
        if point is CENTRAL:
            return self.cumulative[index]  # type: ignore[no-any-return]
        varied = self.varied(order)
        found = find_point(as_point(point), [CENTRAL, *varied])
        if found is None:
            raise MhouError(
                f"{self.orders[index]} lacks the scale point {format_points([as_point(point)])}. "
                f"It has {format_points([CENTRAL, *varied])}."
            )
        return self.cumulative[index] if found == CENTRAL else varied[found]

    def varied(self, order: str | None = None) -> Mapping[Point, Array]:
        """The results of one order at each scale point but the central one."""
        name = self.orders[self.index(order)]
        found = {
            point: array
            for (kind, other, point), array in self.variations.items()
            if kind == "value" and other == name and not isinstance(point, str)
        }
        return MappingProxyType({point: found[point] for point in sorted(found)})

    def unlabelled(self, order: str | None = None) -> dict[Layer, Array]:
        """The stored envelope of one order, and its variations whose factors are not known."""
        name = self.orders[self.index(order)]
        return {
            layer: array
            for layer, array in self.variations.items()
            if layer.order == name
            and layer.kind not in ERROR_KINDS
            and (layer.kind != "value" or isinstance(layer.point, str))
        }

    def response(self, order: str) -> Response | None:
        """How ``order`` varies with muR alone, if that is known."""
        if not self.variations or order not in self.orders:
            return None
        found = Response.of(np.asarray(self.cumulative[self.index(order)]), self.varied(order))
        if found is None or self.errors is None:
            return found
        # Results from the same events have the same relative error, or state that of their shift.
        up, error = (found.factors[1], 1.0), self.errors[self.index(order)].sum()
        if Layer("shift_error", order, up) in self.variations:
            return found
        size, other = np.abs(found.central).sum(), self.variations.get(Layer("error", order, up))
        alike = other is not None and np.isclose(
            other.sum() * size, error * np.abs(found.up).sum(), rtol=0.01, atol=0
        )
        return found._replace(noisy=bool(error > 2e-5 * size and not alike))

    def measure_coupling(self, reference: Response | None = None) -> Coupling:
        """The coupling and Born power that the muR dependence of LO gives."""
        higher = partial(self.response, "NLO")
        return Coupling.measured(
            self.response("LO"), self.shape, reference=reference, higher=higher
        )

    def up_to(self, order: str | None) -> Series:
        """The series without the orders beyond ``order``."""
        end = self.index(order) + 1
        if end == len(self.orders):
            return self
        orders = self.orders[:end]
        return self.evolve(
            orders=orders,
            cumulative=self.cumulative[:end],
            errors=None if self.errors is None else self.errors[:end],
            variations={key: a for key, a in self.variations.items() if key.order in orders},
        )

    def band(
        self, method: str | Estimator = "chbar", *, order: str | None = None, **options: Any
    ) -> Band:
        """Estimate the missing higher orders.

        Parameters
        ----------
        method
            An estimator, or its name.
        order
            The last order to use, and the band's central value; by default the highest.
        options
            Options of the estimator, such as ``lam`` or ``points``.
        """
        return as_estimator(method, **options)(self.up_to(order))

    def bin_label(self, index: tuple[int, ...]) -> str:
        """The name of a bin in tables and messages."""
        return ", ".join(map(str, index)) or "total"

    def describe_scales(self, order: str) -> str:
        """The scale variations of one order, in a few words."""
        if varied := self.varied(order):
            return f"{len(varied) + 1} points"
        return "envelope" if self.unlabelled(order) else "central only"

    def describe_orders(self) -> str:
        """Every order, with its scale variations."""
        return ", ".join(f"{order} ({self.describe_scales(order)})" for order in self.orders)

    def summary(self) -> Summary:
        """The central values as a table."""
        indices, omitted = shown_bins(self.shape)
        return Summary(
            "Series" if self.hadronic else "Series (not hadronic)",
            [self.describe_orders(), *self.coupling.describe()],
            ["bin", *self.orders, ""],
            [[self.bin_label(i), *(f"{v[i]:.6g}" for v in self.cumulative), ""] for i in indices],
            omitted + [f"Note: {note}" for note in self.notes],
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Series) or type(self) is not type(other):
            return NotImplemented
        mine, theirs = self._state(), other._state()
        return mine.keys() == theirs.keys() and all(
            np.array_equal(value, theirs[key]) for key, value in mine.items()
        )

    def _state(self) -> dict[object, Any]:
        names = ("alpha_s", "born_power", "hadronic", "derived", "power_shift", "envelope_summed")
        state: dict[object, Any] = {name: getattr(self, name) for name in names}
        return state | dict(enumerate(self.edges or ())) | dict(self.layers().items())


def _order_names(orders: Sequence[str] | None, cumulative: Array) -> tuple[str, ...]:
    if cumulative.ndim == 0 or not 0 < len(cumulative) <= MOST_ORDERS:
        raise MhouError(
            f"values has shape {cumulative.shape}. Its first axis must be the order, with 1 to "
            f"{MOST_ORDERS} entries: [LO, NLO, ...]."
        )
    if orders is None:
        return tuple(map(order_name, range(len(cumulative))))
    names = tuple(map(as_order, [orders] if isinstance(orders, str) else orders))
    if len(names) != len(cumulative) or list(names) != sorted(set(names), key=order_rank):
        raise MhouError(
            f"orders is {list(names)}. Name all {len(cumulative)} orders once, lowest first."
        )
    return names


def _by_order(
    given: Iterable[ArrayLike | None], orders: tuple[str, ...], shape: tuple[int, ...], what: str
) -> dict[str, Array]:
    entries = list(given) if np.iterable(given) else []
    if len(entries) != len(orders):
        raise MhouError(
            f"{what} needs one entry for each of {', '.join(orders)}, with None for an order "
            "that was not run there."
        )
    return {
        order: finite(entry, f"{what} at {order}", shape)
        for order, entry in zip(orders, entries, strict=True)
        if entry is not None
    }


def _envelope(sides: Any, orders: tuple[str, ...], shape: tuple[int, ...]) -> dict[Layer, Array]:
    if not np.iterable(sides) or len(sides := list(sides)) != 2:
        raise MhouError("envelope must be a pair (low, high), each with one entry per order.")
    low, high = (_by_order(side, orders, shape, "envelope") for side in sides)
    if low.keys() != high.keys() or any(np.any(low[order] > high[order]) for order in low):
        raise MhouError("envelope must be (low, high) at each order: values, not distances.")
    return {Layer("low", o): a for o, a in low.items()} | {
        Layer("high", o): a for o, a in high.items()
    }


def _edges(given: Sequence[ArrayLike | None], shape: tuple[int, ...]) -> tuple[Array | None, ...]:
    if len(given) != len(shape):
        raise MhouError(
            f"edges needs one array for each of the {len(shape)} axes: edges=[x_edges]."
        )
    edges = tuple(
        None if e is None else finite(e, "edges", (n + 1,))
        for e, n in zip(given, shape, strict=True)
    )
    if any(e is not None and np.any(np.diff(e) <= 0) for e in edges):
        raise MhouError("edges must increase.")
    return edges
