"""Predictions filled from events: adding partial results, normalising, and joining orders."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.coupling import Coupling
from mhou_hep.core.display import Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.layers import Layer
from mhou_hep.core.orders import UNSTATED
from mhou_hep.core.points import CENTRAL, Point, format_points
from mhou_hep.core.series import Series

from . import axes as ax
from .growth import spread, united
from .prediction import Prediction, Scale
from .regroup import Groups
from .sums import Sums, given_fields, remeasured
from .totals import Totals
from .units import is_cross_section

#: What adding, pickling and ``isinstance`` look up, none of which needs the series.
_WITHOUT_SERIES = frozenset(
    ("totals", "_sums", "_pending", "__class__", "__add__", "__radd__", "__reduce_ex__")
)


class Filled(Prediction):
    """A `Prediction` of sums of event weights, which knows the totals from before the selection.

    ``+`` joins chunks of one sample, or selections of the same events. The totals survive that,
    slicing, scaling, pickling and saving, and take no part in ``==``. Normalise different samples
    each by itself, and add them afterwards. A category that was filled with a single label, as
    in ``dataset="ttbar"``, takes the totals of its own events along when it is picked.
    """

    #: The sums of weights from before any selection, which ``totals.sums()`` gives by point.
    totals: Totals
    _sums: Sums | None = None
    # Most partial results are only ever added. So the series, its visible bins and its coupling
    # are made from the sums when the first attribute is read.
    _pending = False

    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            state = object.__getattribute__(self, "__dict__")
            if state.get("_pending") and name not in _WITHOUT_SERIES:
                state.update(vars(state["_sums"].prediction()), _pending=False)
            return object.__getattribute__(self, name)

    @classmethod
    def of(cls, contents: Prediction | Sums, totals: Totals) -> Filled:
        """Give contents their totals.

        :meta private:
        """
        made = object.__new__(cls)
        if isinstance(contents, Filled) and contents._sums and contents._pending:
            contents = contents._sums
        if isinstance(contents, Sums):
            vars(made).update(_sums=contents, _pending=True, totals=totals)
        else:
            vars(made).update(vars(contents), totals=totals)
        return made

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return Filled.of, (self._sums or self._plain(), self.totals)

    def _plain(self) -> Prediction:
        return super().with_series(self.full)

    def with_series(self, series: Series, axes: ax.Axes | None = None, **meta: Any) -> Prediction:
        """As for `Prediction`. The totals stay while the contents are sums of weights."""
        made = super().with_series(series, axes, **meta)
        return made if series.derived or made.unit else Filled.of(made, self.totals)

    def _regrouped(self, groups: dict[int, Groups]) -> Prediction:
        made, totals = super()._regrouped(groups), self.totals
        for i, group in groups.items():
            if not (axis := self.axes[i]).traits.ordered and group.count.sum() < axis.extent:
                labels = {axis.bin(j) for j in group.cells.tolist() if j < axis.size}
                totals = totals.picked(i, labels)
        kept = [i for i in range(len(self.axes)) if i not in groups or groups[i].axis is not None]
        return Filled.of(made, totals if len(kept) == len(self.axes) else totals.on_axes(kept))

    def project(self, *axes: int | str) -> Prediction:
        """As for `Prediction`. The samples along the other axes count as one from then on."""
        made = super().project(*axes)
        return Filled.of(made, self.totals.on_axes([ax.position(self.axes, key) for key in axes]))

    def _need_one_sample(self) -> None:
        for i, axis in enumerate(self.axes):
            if len(samples := self.totals.samples(i)) > 1:
                key, (first, second, *_) = axis.name or i, sorted(map(min, samples))
                raise MhouError(
                    f"{first!r} and {second!r} on the axis {key!r} hold different samples. Pick "
                    f"each, as in [{{{key!r}: hist.loc({first!r})}}], and normalise it by itself. "
                    "If they are parts of one sample, sum over that axis first."
                )

    def __eq__(self, other: object) -> bool:
        return self._plain() == (other._plain() if isinstance(other, Filled) else other)

    def __add__(self, other: Prediction | int) -> Prediction:
        """Add a partial result. The coupling is measured anew on the sum."""
        if not isinstance(other, Filled):
            return self if isinstance(other, int) and not other else self._plain() + other
        totals = self.totals + other.totals
        if not (self.totals.empty or other.totals.empty):
            mine, theirs = (part._sums or Sums.of(part) for part in (self, other))
            if mine and theirs and mine.is_like(theirs):
                return Filled.of(mine.plus(theirs), totals)
        axes = list(map(united, self.axes, other.axes))
        total = self._summand(other, axes) + other._summand(self, axes, first=False)
        return Filled.of(total.with_series(remeasured(total.full)), totals)

    def __radd__(self, other: Prediction | int) -> Prediction:
        return other + self._plain() if isinstance(other, Prediction) else self + other

    def _summand(self, other: Filled, grown: list[Any], *, first: bool = True) -> Prediction:
        """Without the measured coupling, and on those of the ``grown`` axes that are not None."""
        series = self.full.evolve(coupling=Coupling(**given_fields(self.full.coupling)))
        if self.totals.empty and not (first and other.totals.empty) and self.orders == other.orders:
            # No event was there to show which scale points the sample has.
            zeros = {layer: np.zeros(series.shape) for layer in other.full.variations}
            series = series.evolve(variations=zeros, notes=())
        axes = list(self.axes)
        for i, axis in enumerate(grown):
            if axis is not None and axis != axes[i]:
                if isinstance(series.alpha_s, np.ndarray):
                    raise MhouError(
                        "A coupling for each bin does not extend to the bins that an axis has "
                        "grown. Add the parts first, and then call .with_coupling()."
                    )
                series, axes[i] = spread(series, i - len(axes), axes[i], axis), axis
        return super().with_series(series, axes)

    def with_totals(self, sums: Mapping[Point, float]) -> Filled:
        """The same contents, with the sums of weights from before a skim, by (muR, muF).

        Parts that are given the same sums count them once when they are added.
        """
        return Filled.of(self, self.totals.with_sums(sums))

    def to_cross_section(self, cross_section: float | None = None, unit: str = "pb") -> Prediction:
        """The cross section per bin. The variations change both the rate and the shape.

        Parameters
        ----------
        cross_section
            That of the whole sample before any selection, in ``unit``. Without it, the files'
            own convention holds: the average or the sum of the weights.
        unit
            The unit of the result.
        """
        if not (isinstance(unit, str) and is_cross_section(unit)):
            raise MhouError(f'unit is {unit!r}. Give that of a cross section, such as "pb".')
        self._need_one_sample()
        if cross_section is None:
            divisor = self.totals.exposure()
        elif (size := float(finite(cross_section, "The cross section", ()))) > 0:
            divisor = self._total(self.totals.sums(), CENTRAL) / size
        else:
            raise MhouError(f"The cross section is {cross_section}. Give a positive number.")
        if not divisor > 0:
            raise MhouError(
                "The sample has no events, or no positive sum of weights. Add more events first."
            )
        series = (self._plain() / divisor).full
        made = self._reported(series, "pb" if cross_section is None else unit)
        return made.to_unit(unit)

    def to_events(self, luminosity: float) -> Prediction:
        """Refused: sums of weights have no unit yet."""
        raise MhouError(
            "These are sums of event weights. Normalise them first: "
            f".to_cross_section(831.8).to_events({luminosity})."
        )

    def acceptance(self) -> Prediction:
        """The share of the whole sample in each bin, formed at each scale point.

        Each variation is divided by its own total from before the selection, so that the band
        holds the changes of acceptance and shape, and none of the inclusive rate.
        """
        origin = "the numerator's minus the denominator's"
        coupling = dataclasses.replace(self.coupling, born_power=0, born_power_origin=origin)
        return self._reported(self._per_total(1.0).evolve(derived="shape", coupling=coupling), None)

    def at_fixed_rate(self, cross_section: float | None = None, unit: str = "pb") -> Prediction:
        """Like `to_cross_section`, but every variation has the central inclusive cross section.

        This is the shape-only band, for a sample whose rate has an uncertainty of its own.
        """
        series = self._per_total(self._total(self.totals.sums(), CENTRAL))
        note = "The variations leave the inclusive rate unchanged."
        fixed = self._plain().with_series(series.evolve(notes=(*self.notes, note)))
        return Filled.of(fixed, self.totals).to_cross_section(cross_section, unit)

    @staticmethod
    def _total(sums: Mapping[Point, float], point: Any) -> float:
        if not 1e-150 < sums.get(point, 0) < np.inf:  # Its inverse is squared.
            raise MhouError(
                f"The sum of weights before the selection is {sums.get(point, 'not known')} at "
                f"{format_points([point])}. It must be positive: add more events first."
            )
        return sums[point]

    def _per_total(self, target: float) -> Series:
        """Scale each point so that its total is ``target``. The totals count as exact."""
        self._need_one_sample()
        sums, old = self.totals.sums(), self.full.layers()
        layers: dict[Layer, Array] = {}
        for layer, array in old.items():
            a, b = (target / self._total(sums, point) for point in (layer.point, CENTRAL))
            layers[layer] = a * array
            if layer.kind == "shift_error":  # Var(a x - b y), from those of x, y and x - y
                x, y = (old[Layer("error", layer.order, at)] ** 2 for at in (layer.point, CENTRAL))
                layers[layer] = np.sqrt(np.maximum((a - b) * (a * x - b * y) + a * b * array**2, 0))
        return self.full.evolve(**vars(Series.from_layers(layers)))

    def _reported(self, series: Series, unit: str | None) -> Prediction:
        """A plain prediction, whose notes say what it was normalised to."""
        notes = tuple(dict.fromkeys((*series.notes, *self.totals.stated())))
        return self._plain().with_series(series.evolve(notes=notes), unit=unit)

    def summary(self) -> Summary:
        """The central values as a table, and the report on the events."""
        summary = super().summary()
        return dataclasses.replace(summary, facts=[*summary.facts, *self.totals.describe()])


def join_orders(
    *samples: Prediction,
    alpha_s: ArrayLike | None = None,
    scale: Scale | None = None,
    born_power: int | None = None,
) -> Prediction:
    """One prediction from samples of one process at different orders, for CH-bar and its kin.

    Each sample must be a cross section (see `Filled.to_cross_section`) that includes the lower
    orders. The coupling and the Born power are measured from LO, or given as for `Prediction`.
    """
    if not samples or not all(isinstance(sample, Prediction) for sample in samples):
        raise MhouError("Give the predictions one after another: join_orders(lo, nlo).")
    orders = [order for sample in samples for order in sample.orders]
    if UNSTATED in orders or len(set(orders)) < len(orders):
        raise MhouError(
            f"The samples have the orders {', '.join(orders)}. Fill each with its own order=, "
            "and add samples of one order with +."
        )
    if any(isinstance(sample, Filled) or sample.derived for sample in samples):
        raise MhouError(
            "Sums of weights and shapes of different samples cannot be compared. "
            "Normalise each with .to_cross_section() first."
        )
    first = samples[0]
    for sample in samples:
        if difference := ax.mismatch(sample.axes, first.axes):
            raise MhouError(f"The samples have different bins: {difference}. Use the same axes.")
        if sample.hadronic != first.hadronic:
            raise MhouError("Only some of the samples are hadronic. Join those of one process.")
    axes = ax.common_flow(*(sample.axes for sample in samples))
    parts = [sample.to_unit(first.unit).on(axes).full for sample in samples]
    given = {key: value for part in parts for key, value in given_fields(part.coupling).items()}
    series = Series.from_layers(
        {layer: array for part in parts for layer, array in part.layers().items()},
        hadronic=first.hadronic,
        coupling=Coupling(**given),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    sources = tuple(source for sample in samples for source in sample.sources)
    made = first.with_series(remeasured(series), axes, sources=sources)
    return made.with_coupling(alpha_s=alpha_s, scale=scale, born_power=born_power)
