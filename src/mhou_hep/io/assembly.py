"""The one place where records become a prediction."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError
from mhou_hep.core.layers import Layer
from mhou_hep.core.measurement import Response
from mhou_hep.core.orders import order_index, order_name
from mhou_hep.core.points import CENTRAL
from mhou_hep.core.series import Series
from mhou_hep.histograms.bins import Bins
from mhou_hep.histograms.prediction import Prediction
from mhou_hep.histograms.slots import Slot, align, to_layers
from mhou_hep.histograms.units import UNKNOWN_UNIT, conversion

from .choice import choose
from .record import Record

_POOLED = 24  # histograms of a run that are enough to measure its Born power
_LO_ENVELOPE = Slot("LO", "min")
_BORROWED = "the mean of the run, since LO has only an envelope here; scale= gives one per bin"


@dataclass
class Assembly:
    """The records of a run by observable, and what the user said of their contents."""

    records: Mapping[str, list[Record]]
    density: bool = False
    unit: str | None = None
    _pools: dict[str, Response | None] = field(default_factory=dict)

    def prediction(self, name: str) -> Prediction:
        """Match the orders and scales of one observable, and find its coupling."""
        chosen = choose(self.records[name])
        top = chosen[Slot(list(chosen)[-1].order)]
        unit = top.unit if top.unit not in (None, UNKNOWN_UNIT) else self.unit or top.unit
        slots = align(
            {slot: self._contents(record, unit, top) for slot, record in chosen.items()},
            lambda slot: chosen[slot].place,
        )
        shift_errors = _make_absolute(slots, chosen)
        notes = _make_cumulative(slots, chosen)
        leading, filled = self._fill_omitted(slots, chosen)
        notes += filled + _run_notes(chosen) + [n for r in chosen.values() for n in r.notes]
        notes += _twins(slots) + self._cut_short.get(name, [])
        try:
            layers = to_layers(slots)
        except MhouError as error:
            raise MhouError(f"{top.place}: {error}") from None
        series = Series.from_layers(
            layers
            | {key: e for key, e in shift_errors.items() if key._replace(kind="value") in layers},
            hadronic=top.hadronic,
            notes=tuple(dict.fromkeys(notes)),
        )
        try:
            with np.errstate(over="raise"):
                coupling = series.measure_coupling(self._reference(series, chosen, leading))
        except FloatingPointError:
            raise MhouError(
                f"{top.place}: its scale variations differ too much to be real. Mend them."
            ) from None
        if coupling.alpha_s is not None and not top.fixed_scale and not series.response("LO"):
            coupling = replace(coupling, alpha_s_origin=_BORROWED)
        scale = top.mu[0] if top.mu and top.fixed_scale else None
        try:
            coupling = coupling.or_stated(alpha_s=top.alpha_s, scale=scale)
        except MhouError as error:
            raise MhouError(f"{top.place}: {error}") from None
        prediction = Prediction.from_series(
            series.evolve(coupling=coupling),
            copy.deepcopy(next(iter(slots.values())).axes),  # Users can relabel their axes.
            name=name,
            unit=unit,
            sources=tuple(map(Path.absolute, dict.fromkeys(r.source for r in self.records[name]))),
        )
        return prediction.to_unit(self.unit) if self.unit else prediction

    def _contents(self, record: Record, unit: str | None, top: Record) -> Bins:
        bins = record.bins.from_density() if self.density and record.maybe_density else record.bins
        own = record.unit if record.unit not in (None, UNKNOWN_UNIT) else self.unit or record.unit
        try:
            return bins if own == unit else bins.times(conversion(own, unit))
        except MhouError as error:
            raise MhouError(f"{record.place} and {top.place} differ in unit. {error}") from None

    @cached_property
    def _cut_short(self) -> dict[str, list[str]]:
        """Notes by observable, on files that hold only the first histograms of another file."""
        held: dict[Path, dict[str, None]] = {}
        for name, records in self.records.items():
            for record in records:
                if not record.omits_empty:
                    held.setdefault(record.source, {})[name] = None
        alike: dict[tuple[str, str], list[Path]] = {}
        for source, names in held.items():
            alike.setdefault((next(iter(names)), source.suffix), []).append(source)
        notes: dict[str, list[str]] = {}
        for sources in alike.values():
            whole = list(held[max(sources, key=lambda source: len(held[source]))])
            for source in sources:
                if (size := len(held[source])) < len(whole) and list(held[source]) == whole[:size]:
                    file = Path(source.parent.name, source.name)
                    note = f"{file} has earlier histograms, but not this one. Is it cut off?"
                    for name in whole[size:]:
                        notes.setdefault(name, [note])
        return notes

    @cached_property
    def _omitting(self) -> dict[tuple[str | None, str | None], Record]:
        """By process and order, a run whose format leaves out empty histograms."""
        return {
            (r.process, r.order): r
            for records in self.records.values()
            for r in records
            if r.omits_empty and not (r.piece or r.correction) and r.scale in (None, CENTRAL)
        }

    def _fill_omitted(
        self, slots: dict[Slot, Bins], chosen: dict[Slot, Record]
    ) -> tuple[Record | None, list[str]]:
        """Put zeros where a lower order left the histogram out. Also give a record of LO."""
        (lowest, record), leading = next(iter(chosen.items())), chosen.get(Slot("LO"))
        notes = []
        for index in reversed(range(order_index(lowest.order) or 0)):
            order = order_name(index)
            if not record.omits_empty or not (run := self._omitting.get((record.process, order))):
                break
            zeros = slots[lowest].times(0.0)
            slots.update({Slot(order, s.point): zeros for s in chosen if s.order == lowest.order})
            notes.append(f"The {order} run has no such histogram, which means that it is empty.")
            leading = run if order == "LO" else None
        return leading, notes

    def _reference(
        self, series: Series, chosen: dict[Slot, Record], leading: Record | None
    ) -> Response | None:
        """LO of the run's other histograms, if this one is too poor to fix the Born power."""
        if leading is None or leading.run is None:
            return None
        if (own := series.response("LO")) is None and _LO_ENVELOPE not in chosen:
            return None
        exact = any(record.difference for slot, record in chosen.items() if slot.order == "LO")
        if own and np.count_nonzero(own.central) >= (1 if exact else 3) and leading.digits >= 6:
            return None
        if leading.run not in self._pools:
            self._pools[leading.run] = _joined(islice(self._responses(leading.run), _POOLED))
        pool = self._pools[leading.run]
        return pool if pool and (own is None or pool.factors == own.factors) else None

    def _responses(self, run: str) -> Iterable[Response]:
        for records in self.records.values():
            # An envelope tells nothing of the coupling, so its file need not be parsed.
            if any(r.run == run for r in records) and _has_points(records):
                try:
                    chosen = {s: r for s, r in choose(records).items() if s.order == "LO"}
                    slots = align({slot: record.bins for slot, record in chosen.items()})
                    _make_absolute(slots, chosen)
                    response = Series.from_layers(to_layers(slots)).response("LO")
                except MhouError:  # reported when that observable is asked for
                    continue
                if response is not None and response.central.any():
                    yield response


def _has_points(records: list[Record]) -> bool:
    leading = [r for r in records if r.order == "LO" and not isinstance(r.scale, str)]
    return len({(r.scale, r.mu) for r in leading}) > 1


def _joined(responses: Iterable[Response]) -> Response | None:
    found = list(responses)
    found = [response for response in found if response.factors == found[0].factors]
    if not found:
        return None
    central, down, up = (np.concatenate([response[i] for response in found]) for i in range(3))
    return Response(central, down, up, found[0].factors)


def _make_absolute(slots: dict[Slot, Bins], chosen: dict[Slot, Record]) -> dict[Layer, Array]:
    """Add the central values to differences, and return the errors of those differences."""
    shift_errors = {}
    for slot, record in chosen.items():
        if record.difference:
            shift, central = slots[slot], chosen[Slot(slot.order)]
            if record.run != central.run and record.source.parent == central.source.parent:
                raise MhouError(
                    f"{record.place} is a variation of another run than {central.place}. "
                    "Leave one of the runs out."
                )
            slots[slot] = Bins(shift.axes, slots[Slot(slot.order)].values + shift.values)
            if shift.errors is not None and not record.correction:
                shift_errors[Layer("shift_error", slot.order, slot.point)] = shift.errors
    return shift_errors


def _make_cumulative(slots: dict[Slot, Bins], chosen: dict[Slot, Record]) -> list[str]:
    """Add the order below to each correction, at the same scale point."""
    notes = []
    for slot, record in chosen.items():
        index = order_index(slot.order)
        if not (record.correction and index):
            continue
        lower, term = slots.get(Slot(order_name(index - 1), slot.point)), slots.pop(slot)
        # The extremes of a correction and of the order below need not lie at the same point.
        if lower is not None and slot.point not in ("min", "max"):
            known = term.errors is not None and lower.errors is not None
            errors = np.hypot(term.errors, lower.errors) if known else None  # type: ignore[arg-type]
            slots[slot] = Bins(term.axes, term.values + lower.values, errors)
        if slot.point == CENTRAL:
            notes.append(f"{slot.order} is {order_name(index - 1)} plus a run of the correction.")
    return notes


def _twins(slots: dict[Slot, Bins]) -> list[str]:
    central = [(slot.order, bins.values) for slot, bins in slots.items() if slot.point == CENTRAL]
    return [
        f"{lower} and {higher} have the same numbers. Is one a copy of the other?"
        for (lower, first), (higher, second) in pairwise(central)
        if np.count_nonzero(first) > 1 and np.array_equal(first, second)
    ]


def _run_notes(chosen: dict[Slot, Record]) -> list[str]:
    """Say where the orders come from runs whose settings may differ."""
    if not any(record.pdf or record.subrun or record.tag for record in chosen.values()):
        return []
    central = {slot.order: record for slot, record in chosen.items() if slot.point == CENTRAL}
    runs, sets = (_differing(central, field) for field in ("subrun", "pdf"))
    if not runs and all(record.subrun for record in central.values()):
        runs = _differing(central, "run")
    notes = []
    if runs:
        doubt = "" if all(r.pdf for r in central.values()) else ", whose PDF sets can differ"
        notes.append(f"The orders come from different runs ({runs}){doubt}.")
    if tags := _differing(central, "tag"):
        notes.append(f"The runs have different names ({tags}). Check that their settings agree.")
    if sets:
        notes.append(
            f"The orders use different PDF sets ({sets}), so their differences are not only "
            "terms of the series. CH-bar was calibrated with one set at all orders."
        )
    return notes


def _differing(by_order: dict[str, Record], field: str) -> str:
    """What each order states for a field, unless all agree."""
    stated = {order: text for order, r in by_order.items() if (text := getattr(r, field))}
    listed = ", ".join(f"{text} at {order}" for order, text in stated.items())
    return listed if len(set(stated.values())) > 1 else ""
