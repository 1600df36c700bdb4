"""The samples of a morphing: reading them, filling them from events, and combining them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import boost_histogram as bh
import numpy as np

from mhou_hep.core.arrays import Array, blocks, divide, finite, frozen
from mhou_hep.core.coupling import Coupling
from mhou_hep.core.errors import MhouError
from mhou_hep.core.layers import ERROR_KINDS, Layer
from mhou_hep.core.orders import UNSTATED
from mhou_hep.core.series import Series
from mhou_hep.histograms import Bins, Prediction
from mhou_hep.histograms import axes as ax
from mhou_hep.histograms.growth import grown

_ENVELOPE = "Stored envelopes are left out, as they are not linear in the samples."


@dataclass(frozen=True, eq=False)
class Samples:
    """Predictions on the same cells. The first is the one nearest to zero coefficients."""

    each: tuple[Prediction, ...]
    #: That of the central contents at the highest order, shaped (samples, samples, cells...).
    #: None for independent samples.
    covariance: Array | None = None

    @classmethod
    def of(cls, given: Sequence[Any], labels: Sequence[str]) -> Samples:
        """From histograms, arrays or predictions that agree in all but their contents."""
        found = [_as_prediction(*pair) for pair in zip(given, labels, strict=True)]
        first = found[0]
        for label, other in zip(labels, found, strict=True):
            if difference := ax.mismatch(other.axes, first.axes) or _unlike(other, first):
                raise MhouError(
                    f"The samples at {label} and {labels[0]} differ: {difference}. "
                    "Give all the same bins, unit, orders and scale points."
                )
        axes = ax.common_flow(*(sample.axes for sample in found))
        return cls(tuple(sample.on(axes) for sample in found))

    def changed(self, change: Callable[[Prediction], Prediction]) -> Samples:
        """After a slice or a sum of the bins."""
        each = tuple(map(change, self.each))
        if self.covariance is None:
            return Samples(each)
        # Covariances add up as contents do, so they pass through in the place of the orders.
        full = self.each[0].full
        rows = self.covariance.reshape(-1, *full.shape)
        carrier = full.evolve(cumulative=rows, errors=None, variations={}, coupling=Coupling())
        moved = change(Prediction.from_series(carrier, self.each[0].axes)).full.cumulative
        return Samples(each, moved.reshape(len(each), len(each), *moved.shape[1:]))

    @cached_property
    def _layers(self) -> dict[Layer, Array]:
        """The arrays that all samples have, with the samples on the last axis."""
        own = [sample.full.layers() for sample in self.each]
        return {
            layer: np.stack([layers[layer] for layers in own], axis=-1)
            for layer in own[0]
            if layer.kind not in ("low", "high") and all(layer in layers for layers in own)
        }

    @cached_property
    def _correlation(self) -> Array | None:
        if self.covariance is None:
            return None
        matrix = np.moveaxis(self.covariance, (0, 1), (-2, -1))
        sigma = np.sqrt(np.einsum("...ii->...i", matrix))
        return divide(matrix, sigma[..., None] * sigma[..., None, :])

    def combined(self, weights: Array) -> Prediction:
        """The weighted sum at each order and scale point, with its Monte Carlo errors."""
        layers, first = {}, self.each[0]
        for layer, stack in self._layers.items():
            if layer.kind in ERROR_KINDS:
                part = stack * weights
                other = part
                if self._correlation is not None:
                    other = (self._correlation @ part[..., None])[..., 0]
                layers[layer] = np.sqrt(np.maximum(np.vecdot(part, other), 0))
            else:
                layers[layer] = _weighted_sum(stack, weights)
        stored = any(layer.kind == "low" for layer in first.variations)
        series = Series.from_layers(
            layers,
            coupling=first.full.coupling,
            hadronic=first.hadronic,
            notes=first.notes + (_ENVELOPE,) * stored,
        )
        return Prediction.from_series(series, first.axes, name=first.name, unit=first.unit)

    @cached_property
    def roots(self) -> Array | None:
        """``R``, with ``R R^T`` the covariance of the samples in each visible bin, if known.

        It is shaped (bins, samples, samples), or (bins, samples) for independent samples.
        """
        errors = self._layers.get(Layer("error", self.each[0].orders[-1]))
        if errors is None:
            return None
        cells, count = ax.cells(self.each[0].axes)[1:], len(self.each)
        errors = errors[cells].reshape(-1, count)
        if self._correlation is None:
            return errors  # type: ignore[no-any-return]
        values, vectors = np.linalg.eigh(self._correlation[cells].reshape(-1, count, count))
        # The symmetric root is unique, so seeded replicas do not depend on the LAPACK in use.
        root = (vectors * np.sqrt(np.maximum(values, 0))[:, None]) @ vectors.mT
        return errors[:, :, None] * root  # type: ignore[no-any-return]

    def correlated(self, covariance: Array) -> Samples:
        """With this covariance, given on the visible bins or on all cells, and its errors."""
        first, count = self.each[0], len(self.each)
        full = np.zeros((count, count, *first.full.shape))
        if covariance.shape == full.shape:
            full[...] = covariance
        else:
            full[ax.cells(first.axes)] = covariance
        variances = np.einsum("ii...->i...", full)
        if np.any(full**2 > (1 + 1e-5) * variances * variances[:, None]) or np.any(variances < 0):
            raise MhouError(
                "covariance is none: it has negative variances or correlations above 1."
            )
        each = []
        for sample, variance in zip(self.each, variances, strict=True):
            known = sample.full.errors
            errors = np.zeros_like(sample.full.cumulative) if known is None else known.copy()
            errors[-1] = np.sqrt(variance)
            each.append(sample.with_series(sample.full.evolve(errors=frozen(errors))))
        return replace(self, each=tuple(each), covariance=full)


def _weighted_sum(stack: Array, weights: Array) -> Array:
    """Over the last axis, with zero for what only rounding leaves."""
    rows = stack.reshape(-1, len(weights))
    total = np.empty(len(rows))
    for some in blocks(len(rows), 1 + 2**16 // len(weights)):
        own = rows[some] @ weights
        total[some] = np.where(np.abs(own) > 1e-13 * (np.abs(rows[some]) @ np.abs(weights)), own, 0)
    return total.reshape(stack.shape[:-1])


def _as_prediction(given: Any, label: str) -> Prediction:
    if isinstance(given, Prediction):
        if given.derived:
            raise MhouError(
                f"The sample at {label} is a {given.derived}, which is not quadratic in the "
                "coefficients. Give cross sections or yields."
            )
        return given
    try:
        if hasattr(given, "axes"):
            bins = Bins.of(given)
        else:
            values = np.atleast_1d(finite(given, "the content"))
            bins = Bins(tuple(ax.axis_from_edges(range(n + 1)) for n in values.shape), values)
    except MhouError as error:
        raise MhouError(f"The sample at {label}: {error}") from None
    layers = {Layer("value", UNSTATED): bins.values}
    if bins.errors is not None:
        layers[Layer("error", UNSTATED)] = bins.errors
    return Prediction.from_series(Series.from_layers(layers), bins.axes)


def _unlike(first: Prediction, second: Prediction) -> str | None:
    if first.unit != second.unit:
        return f"{first.unit or 'no unit'} against {second.unit or 'no unit'}"
    points = [{key for key in p.layers() if key.kind == "value"} for p in (first, second)]
    if points[0] != points[1]:
        return f"{first.describe_orders()} against {second.describe_orders()}"
    if len({first.born_power, second.born_power} - {None}) > 1:
        return f"the Born power {first.born_power} against {second.born_power}"
    return None


class Events:
    """The cell of each event, found once for all the weights that are summed."""

    def __init__(self, axes: Any, values: Sequence[Any]) -> None:
        axes = getattr(axes, "axes", axes)
        axes = list(axes) if isinstance(axes, list | tuple) else [axes]
        if len(axes) != len(values) or not all(isinstance(a, bh.axis.Axis) for a in axes):
            raise MhouError("Give hist axes, and one array of values for each of them.")
        self.cells: Any = 0
        outside = np.False_
        try:
            columns = [np.asarray(column) for column in values]
            if any(column.shape != (len(columns[0]),) for column in columns):
                raise ValueError("each axis needs one value per event")
            self.axes = tuple(ax.build(ax.describe(axis)) for axis in map(grown, axes, columns))
            for axis, column in zip(self.axes, columns, strict=True):
                along = np.asarray(axis.index(column), np.intp) + axis.traits.underflow
                outside = outside | (along < 0) | (along >= axis.extent)
                self.cells = self.cells * axis.extent + along
        except (KeyError, TypeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise MhouError(f"The values do not fit the axes ({reason}).") from None
        self.shape = ax.extent(self.axes)
        ax.check_size(self.shape)
        self.size = math.prod(self.shape)
        self.cells[outside] = self.size

    def sum(self, weights: Array) -> Array:
        """The sum of the weights in each cell."""
        return np.bincount(self.cells, weights, self.size + 1)[:-1].reshape(self.shape)  # type: ignore[return-value]

    def central(self, weights: Any, label: str) -> Array:
        """The checked weights at the central scales, from an array or from `ScaleWeights`."""
        given = weights.at() if hasattr(weights, "points") else weights
        if type(given) is np.ndarray and given.dtype == float and given.shape == self.cells.shape:
            with np.errstate(all="ignore"):
                if np.isfinite(given.sum()):  # No copy is needed.
                    return given
        return finite(given, f"The weight at {label}", self.cells.shape)

    def moments(self, weights: Sequence[Array]) -> tuple[Array, Array]:
        """The sums of several weights and their covariance, with the cells on the last axes."""
        count = len(weights)
        sums, products = np.zeros((count, self.size + 1)), np.zeros((count, count, self.size + 1))
        for some in blocks(len(self.cells), max(2**14, 8 * self.size)):
            cells, own = self.cells[some], [weight[some] for weight in weights]
            for i, first in enumerate(own):
                np.add.at(sums[i], cells, first)
                for j in range(i + 1):
                    np.add.at(products[i, j], cells, first * own[j])
        upper = np.triu_indices(count, 1)
        products[upper] = products[upper[::-1]]
        sums, products = sums[:, :-1], products[..., :-1]
        return sums.reshape(count, *self.shape), products.reshape(count, count, *self.shape)
