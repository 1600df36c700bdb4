"""A series on the axes of a histogram."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from numbers import Real
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import boost_histogram as bh
import hist
import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, divide, finite
from mhou_hep.core.display import Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.estimators import Estimator, as_estimator
from mhou_hep.core.options import switch
from mhou_hep.core.points import CENTRAL, Point
from mhou_hep.core.series import Series
from mhou_hep.core.summing import summed

from . import arithmetic, slots
from . import axes as ax
from .band import PredictionBand
from .given import from_categories, from_mapping
from .regroup import Groups, folds, regroup, split_index
from .units import EVENTS, as_unit, conversion

if TYPE_CHECKING:
    from os import PathLike

Scale: TypeAlias = ArrayLike | Callable[..., ArrayLike]


class Prediction(Series):
    """All orders and scale variations of one histogram. It cannot be changed.

    It is sliced and rebinned like a `hist.Hist`, and plotted like one, showing the highest order.
    Contents are per bin, never densities. The arrays that it has as a `Series` are those of the
    visible bins; `full` has the flow bins too.

    Parameters
    ----------
    hists
        UHI histograms under the keys ``"LO"``, ``("NLO", muR, muF)``, or ``("NLO", "min")`` and
        ``("NLO", "max")`` for an envelope. Or one histogram, as for `from_hist`.
    alpha_s, born_power, hadronic
        As for `Series`.
    scale
        The renormalisation scale in GeV: a number, one per bin, or a function of the bin centres.
    unit
        "fb", "pb", ... for a cross section. Without one, the contents are a yield.
    density
        Whether the histograms are divided by the bin width.
    """

    #: The series on all cells, flow bins included.
    full: Series
    axes: Any
    name: str
    unit: str | None
    #: The files that it was read from, which are never overwritten.
    sources: tuple[Path, ...]
    kind = bh.Kind.COUNT
    __array_ufunc__ = None  # so that numpy leaves ``array * prediction`` to us

    def __init__(
        self,
        hists: Mapping[Any, Any] | Any,
        *,
        alpha_s: ArrayLike | None = None,
        scale: Scale | None = None,
        born_power: int | None = None,
        hadronic: bool = True,
        name: str = "",
        unit: str | None = None,
        density: bool = False,
    ) -> None:
        hadronic, density = switch(hadronic, "hadronic"), switch(density, "density")
        found, notes = from_mapping(hists) if isinstance(hists, Mapping) else from_categories(hists)
        found = slots.align({s: b.from_density() if density else b for s, b in found.items()})
        series = Series.from_layers(slots.to_layers(found), hadronic=hadronic, notes=notes)
        series = series.evolve(coupling=series.measure_coupling())
        made = Prediction.from_series(series, next(iter(found.values())).axes, name=name, unit=unit)
        made = made.with_coupling(alpha_s=alpha_s, scale=scale, born_power=born_power)
        self.__dict__.update(vars(made))

    @staticmethod
    def from_hist(
        histogram: Any,
        *,
        order_axis: str | int | None = None,
        variation_axis: str | int | None = None,
        order: str | None = None,
        **options: Any,
    ) -> Prediction:
        """From one histogram whose category axes hold the orders and the variations.

        Axes named "order" and "variation" (or "scale", "systematic") are found by themselves.
        A histogram of a single order names it with ``order``. Variations that are not of the
        scales are left out, with a note. ``options`` are those of `Prediction`.
        """
        found, notes = from_categories(histogram, order_axis, variation_axis, order)
        made = Prediction({slot.key: bins for slot, bins in found.items()}, **options)
        return made.with_series(made.full.evolve(notes=notes))

    @staticmethod
    def from_series(
        series: Series,
        axes: ax.Axes,
        *,
        name: str = "",
        unit: str | None = None,
        sources: tuple[Path, ...] = (),
    ) -> Prediction:
        """Put a series on hist axes. It must cover their flow bins too."""
        if series.shape != ax.extent(axes):
            raise MhouError(
                f"The series has shape {series.shape}, but the axes with their flow bins have "
                f"{ax.extent(axes)}. Use axes with flow=False if it has none."
            )
        full = visible = series.evolve(edges=None)
        if series.shape != tuple(map(len, axes)):
            visible = full.rearranged(itemgetter(ax.cells(axes)))
        prediction = object.__new__(Prediction)
        prediction.__dict__.update(
            vars(visible),
            edges=tuple(map(ax.edges_of, axes)),
            full=full,
            axes=hist.axestuple.NamedAxesTuple(axes),
            name=str(name),
            unit=as_unit(unit),
            sources=sources,
        )
        return prediction

    def with_series(self, series: Series, axes: ax.Axes | None = None, **meta: Any) -> Prediction:
        """A prediction with another `full` series and, if given, other axes, name or unit."""
        meta = {"name": self.name, "unit": self.unit, "sources": self.sources, **meta}
        return Prediction.from_series(series, self.axes if axes is None else axes, **meta)

    def with_coupling(
        self,
        *,
        alpha_s: ArrayLike | None = None,
        scale: Scale | None = None,
        born_power: int | None = None,
    ) -> Prediction:
        """The same prediction with the coupling or the Born power set by the user."""
        if alpha_s is None and scale is None and born_power is None:
            return self
        if callable(scale):
            scale = scale(*self.axes.centers)
        coupling = self.full.coupling.overridden(
            self.full.shape,
            alpha_s=self._per_cell(alpha_s, "alpha_s"),
            scale=self._per_cell(scale, "scale"),
            born_power=born_power,
            name=self.name,
        )
        return self.with_series(self.full.evolve(coupling=coupling))

    def _per_cell(self, given: ArrayLike | None, what: str) -> ArrayLike | None:
        """Extend numbers for the visible bins to the flow bins, which take their neighbour's."""
        if given is None or finite(given, what).shape in ((), self.full.shape):
            return given
        padding = [tuple(map(int, ax.flow_of(axis))) for axis in self.axes]
        return np.pad(self._per_bin(given, what), padding, mode="edge")

    def _per_bin(self, given: ArrayLike, what: str) -> Array:
        array = finite(given, what)
        try:
            return np.broadcast_to(array, self.shape)
        except ValueError:
            raise MhouError(
                f"{what} has shape {array.shape}. Give a number, or the shape {self.shape}."
            ) from None

    def on(self, axes: ax.Axes) -> Prediction:
        """With only those flow bins that ``axes``, which have the same bins, have too."""
        kept = ax.common_flow(self.axes, axes)
        if ax.extent(kept) == self.full.shape:
            return self
        return self.with_series(self.full.rearranged(itemgetter(ax.cells(self.axes, kept))), kept)

    def without_flow(self) -> Prediction:
        """The visible bins alone."""
        return self.with_series(self.evolve(), ax.without_flow(self.axes))

    # The UHI plotting protocol.

    def values(
        self, order: str | None = None, point: Point = CENTRAL, *, flow: bool = False
    ) -> Array:
        """The contents at one order (by default the highest) and scale point."""
        return self.full.values(order, point) if flow else super().values(order, point)

    def variances(self, order: str | None = None, *, flow: bool = False) -> Array | None:
        """The squared Monte Carlo errors of the central contents, if known."""
        errors = (self.full if flow else self).errors
        return None if errors is None else errors[self.index(order)] ** 2

    def counts(self, *, flow: bool = False) -> Array | None:
        """The effective number of events in each bin, if known."""
        variances = self.variances(flow=flow)
        return None if variances is None else divide(self.values(flow=flow) ** 2, variances)

    # Operations on the bins.

    def _regrouped(self, groups: dict[int, Groups]) -> Prediction:
        return self.with_series(*regroup(self.full, self.axes, groups))

    def __getitem__(self, index: Any) -> Prediction:
        """Slice, rebin, sum or pick, as `hist.Hist` does."""
        items = split_index(self.axes, index).items()
        return self._regrouped({i: Groups.of_index(self.axes[i], item) for i, item in items})

    def rebin(self, edges: int | ArrayLike, axis: int | str = 0) -> Prediction:
        """Merge bins to the given edges, which may be infinite, or by a whole factor."""
        i = ax.position(self.axes, axis)
        if isinstance(edges, int | np.integer):
            return self[{i: slice(None, None, hist.rebin(int(edges)))}]
        return self._regrouped({i: Groups.of_edges(self.axes[i], edges)})

    def fold(self, *, underflow: bool = True, overflow: bool = True) -> Prediction:
        """Move the flow bins of each axis into its first and last bin. The edges stay."""
        sides = switch(underflow, "underflow"), switch(overflow, "overflow")
        return self._regrouped(folds(self.axes, *sides))

    def project(self, *axes: int | str) -> Prediction:
        """Keep these axes, in this order, and sum over the others with their flow bins."""
        keep = [ax.position(self.axes, key) for key in axes]
        if len(set(keep)) < len(keep):
            raise MhouError(f"project{axes} names an axis twice.")
        gone = {i: Groups.of_sum(a, flow=True) for i, a in enumerate(self.axes) if i not in keep}
        series = regroup(self.full, self.axes, gone)[0]
        places = range(-len(keep), 0)
        source = [places[sorted(keep).index(i)] for i in keep]
        series = series.rearranged(lambda array: np.moveaxis(array, source, places))
        return self.with_series(series, [self.axes[i] for i in keep])

    def sum(self, *, flow: bool = False) -> Prediction:
        """The total, as a prediction without axes."""
        return self._regrouped({i: Groups.of_sum(a, flow=flow) for i, a in enumerate(self.axes)})

    def cumsum(
        self, axis: int | str = 0, *, reverse: bool = False, flow: bool = True
    ) -> Prediction:
        """The content up to each bin's upper edge or, with ``reverse``, from its lower edge on.

        The flow bin at the starting end is included, unless ``flow`` is false.
        """
        i = ax.position(self.axes, axis)
        axes = [ax.with_flow(a, False, False) if k == i else a for k, a in enumerate(self.axes)]
        source = self if flow else self.on(axes)
        along, cells = i - len(axes), ax.cells(source.axes, axes)

        def add(array: Array) -> Array:
            if reverse:
                sums = np.flip(np.cumsum(np.flip(array, along), along), along)
            else:
                sums = np.cumsum(array, along)
            return np.asarray(sums[cells])

        return self.with_series(summed(source.full, add), axes)

    def up_to(self, order: str | None) -> Prediction:
        """The prediction without the orders beyond ``order``."""
        series = self.full.up_to(order)
        return self if series is self.full else self.with_series(series)

    # Arithmetic.

    def _aligned(self, other: Prediction, verb: str) -> tuple[Prediction, Prediction]:
        if difference := ax.mismatch(self.axes, other.axes):
            raise MhouError(f"Cannot {verb} different bins: {difference}. Rebin to common edges.")
        return self.on(other.axes), other.on(self.axes)

    def __add__(self, other: Prediction | int) -> Prediction:
        """Join two parts of one process."""
        if isinstance(other, int) and other == 0:  # the start of sum()
            return self
        if not isinstance(other, Prediction):
            raise MhouError(
                f"Only a Prediction can be added to a Prediction, not a {type(other).__name__}: "
                "it has no orders. Keep it as a separate sample."
            )
        if self.unit != other.unit:
            raise MhouError(
                f"Cannot add contents in {self.unit or 'no unit'} and {other.unit or 'no unit'}. "
                "Convert one with .to_unit() or .to_events()."
            )
        first, second = self._aligned(other, "add")
        sources = tuple(dict.fromkeys(self.sources + other.sources))
        return first.with_series(arithmetic.added(first.full, second.full), sources=sources)

    __radd__ = __add__

    def __mul__(self, factor: ArrayLike) -> Prediction:
        """Scale by a number or bin by bin. Flow bins that get no factor are left out."""
        array = finite(factor, "The factor")
        if array.shape in ((), self.full.shape):
            try:
                with np.errstate(over="raise"):
                    return self.with_series(arithmetic.scaled(self.full, array))
            except FloatingPointError:
                raise MhouError("The factor makes the contents infinite. Check it.") from None
        return self.without_flow() * self._per_bin(array, "The factor")

    __rmul__ = __mul__

    def __truediv__(self, other: Prediction | ArrayLike) -> Prediction:
        """Scale or, for another prediction, take the `ratio` with correlated scales."""
        if isinstance(other, Prediction):
            return self.ratio(other)
        divisor = finite(other, "The divisor")
        if not divisor.all():
            raise MhouError("Cannot divide a prediction by zero.")
        return self * (1 / divisor)

    def ratio(self, denominator: Prediction, *, correlated: bool = True) -> Prediction:
        """The ratio in each visible bin, formed at each order and scale point.

        If the scales are not ``correlated``, the scale band spans every pairing of the
        numerator's points with the denominator's.
        """
        if not isinstance(denominator, Prediction):
            raise MhouError(
                f"A ratio needs two predictions, and a {type(denominator).__name__} has no orders. "
                "To scale each bin, divide by an array."
            )
        top, bottom = self._aligned(denominator.to_unit(self.unit), "divide")
        series = arithmetic.quotient(top.evolve(), bottom.evolve(), correlated=correlated)
        name = self.name if self.name == bottom.name else f"{self.name} / {bottom.name}"
        sources = tuple(dict.fromkeys(self.sources + bottom.sources))
        return self.with_series(
            series, ax.without_flow(self.axes), name=name, unit=None, sources=sources
        )

    def normalised(self, *, flow: bool = False) -> Prediction:
        """The shape: each order and scale point divided by its own total."""
        total = self.sum(flow=flow).full
        if not total.cumulative[-1]:
            raise MhouError("The total is zero, so the prediction has no shape.")
        return self.with_series(arithmetic.quotient(self.full, total, shape=True), unit=None)

    def to_unit(self, unit: str | None) -> Prediction:
        """The same cross section in another unit."""
        factor = conversion(self.unit, as_unit(unit))
        return self.with_series((self if factor == 1 else self * factor).full, unit=unit)

    def to_events(self, luminosity: float) -> Prediction:
        """The yield for an integrated ``luminosity`` in 1/fb."""
        if not (isinstance(luminosity, Real) and 0 < luminosity < np.inf):
            raise MhouError(f"luminosity is {luminosity!r}. Give a positive number, in 1/fb.")
        if self.unit == EVENTS or self.derived:
            what = self.derived or "yield"
            raise MhouError(f"This is a {what}, not a cross section. Scale it with * instead.")
        return self.with_series(
            (self * (conversion(self.unit, "fb") * luminosity)).full, unit=EVENTS
        )

    # Results.

    def band(
        self, method: str | Estimator = "chbar", *, order: str | None = None, **options: Any
    ) -> PredictionBand:
        """Estimate the missing higher orders in every bin. See `Series.band`."""
        prediction = self.up_to(order)
        estimator = as_estimator(method, **options)
        try:
            band = estimator(prediction.evolve())
            if estimator.needs_empty_overflow and prediction._overflows():
                raise MhouError(
                    f"{estimator.title} needs all the content in the visible bins, but the "
                    "overflow is filled. Extend the axis, or put that content into the last bin."
                )
        except MhouError as error:
            raise type(error)(f'"{self.name}": {error}' if self.name else str(error)) from None
        fields = {field.name: getattr(band, field.name) for field in dataclasses.fields(band)}
        return PredictionBand(**fields, prediction=prediction)

    def _overflows(self) -> bool:
        return any(
            axis.traits.overflow and np.take(self.full.cumulative, -1, i + 1).any()
            for i, axis in enumerate(self.axes)
        )

    def to_hists(self) -> dict[Any, hist.Hist[Any]]:
        """One `hist.Hist` for each order and scale point, under the keys of `Prediction`."""
        return {s.key: bins.to_hist() for s, bins in slots.to_slots(self.full, self.axes).items()}

    def to_hist(self) -> hist.Hist[Any]:
        """One `hist.Hist` with the category axes "order" and "variation" in front."""
        return slots.stack(slots.to_slots(self.full, self.axes))

    def save(self, path: str | PathLike[str]) -> None:
        """Write everything to a ``.root`` or ``.json`` file that `mhou_hep.open` reads back.

        A prediction without a name is found there under the name of the file, less its suffix.
        """
        from .saved import save

        save(self, path)

    def bin_label(self, index: tuple[int, ...]) -> str:
        """A visible bin by its edges."""
        return ax.format_bin(self.axes, index)

    @property
    def title(self) -> str:
        """The name, and what the contents are."""
        contents = {"shape": "normalised"}.get(self.derived or "", self.derived) or self.unit
        return " ".join(filter(None, [self.name, contents and f"[{contents}]"]))

    def summary(self) -> Summary:
        """The central values as a table."""
        binning = " x ".join(map(ax.format_axis, self.axes))
        title = ": ".join(filter(None, [f"Prediction {self.title}".strip(), binning]))
        return dataclasses.replace(super().summary(), title=title)

    def _state(self) -> dict[object, Any]:
        axes = repr([ax.describe(axis) for axis in self.axes])
        return self.full._state() | {"axes": axes, "unit": self.unit}
