"""Sums of event weights in one table, which adds far more quickly than a `Prediction`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array, blocks
from mhou_hep.core.coupling import GIVEN, Coupling
from mhou_hep.core.errors import MhouError
from mhou_hep.core.layers import ERROR_KINDS, Layer
from mhou_hep.core.series import Series

from . import axes as ax
from .growth import as_hist_axis
from .prediction import Prediction

_KINDS = ("value", *ERROR_KINDS)


def given_fields(coupling: Coupling) -> dict[str, Any]:
    """The fields that the user has set."""
    return {
        key: getattr(coupling, key)
        for name in ("alpha_s", "born_power")
        if getattr(coupling, f"{name}_origin").startswith(GIVEN)
        for key in (name, f"{name}_origin")
    }


def remeasured(series: Series) -> Series:
    """Measure the coupling on the contents as they now are. The user's own values stay."""
    coupling = dataclasses.replace(series.measure_coupling(), **given_fields(series.coupling))
    return series.evolve(coupling=coupling)


class Sums(NamedTuple):
    """All that a filled prediction is made from."""

    axes: tuple[ax.Axis, ...]
    #: The values, the errors and the errors of shifts, each sorted by order and point.
    layers: tuple[Layer, ...]
    #: A row for each layer, and a column for each cell.
    table: Array
    hadronic: bool
    notes: tuple[str, ...]
    name: str
    sources: tuple[Path, ...]
    #: The `given_fields` of the coupling.
    given: Mapping[str, Any] = {}

    @classmethod
    def of(cls, made: Prediction) -> Sums | None:
        """The inverse of `prediction`; None if the contents are anything but plain sums."""
        arrays = made.full.layers()
        odd = any(layer.kind not in _KINDS or isinstance(layer.point, str) for layer in arrays)
        if odd or made.unit or made.derived:
            return None
        layers = tuple(sorted(arrays, key=lambda layer: (_KINDS.index(layer.kind), layer)))
        table = np.array([arrays[layer] for layer in layers]).reshape(len(layers), -1)
        about = made.hadronic, made.notes, made.name, made.sources, given_fields(made.full.coupling)
        return cls(tuple(made.axes), layers, table, *about)

    def prediction(self) -> Prediction:
        """With the coupling that the contents show."""
        arrays = self.table.reshape(len(self.layers), *ax.extent(self.axes))
        series = Series.from_layers(
            dict(zip(self.layers, arrays, strict=True)),
            hadronic=self.hadronic,
            coupling=Coupling(**self.given),
            notes=self.notes,
        )
        axes, sources = list(map(as_hist_axis, self.axes)), tuple(dict.fromkeys(self.sources))
        return Prediction.from_series(remeasured(series), axes, name=self.name, sources=sources)

    def is_like(self, other: Sums) -> bool:
        """Whether the two add cell by cell, with nothing to reconcile."""
        return (
            (self.layers, self.hadronic) == (other.layers, other.hadronic)
            and self.given.keys() == other.given.keys()
            and all(np.array_equal(value, other.given[key]) for key, value in self.given.items())
            and not ax.mismatch(self.axes, other.axes)
            and list(map(ax.flow_of, self.axes)) == list(map(ax.flow_of, other.axes))
        )

    def plus(self, other: Sums) -> Sums:
        """The sum with another that `is_like` this. Errors add in quadrature."""
        table = np.empty_like(self.table)
        split = table.shape[1] * sum(layer.kind == "value" for layer in self.layers)
        mine, theirs, total = self.table.ravel(), other.table.ravel(), table.ravel()
        try:
            with np.errstate(over="raise"):
                np.add(mine[:split], theirs[:split], out=total[:split])
                mine, theirs, total = mine[split:], theirs[split:], total[split:]
                for block in blocks(len(total)):
                    np.sqrt(mine[block] ** 2 + theirs[block] ** 2, out=total[block])
        except FloatingPointError:
            raise MhouError("The sums of weights are too large to add. Rescale them.") from None
        return self._replace(
            table=table,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
            sources=self.sources + other.sources * (self.sources != other.sources),
        )
