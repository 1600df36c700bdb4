"""Plateaus whose width is itself uncertain: the distributions behind the options of CH-bar."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, divide

from .base import Symmetric
from .inversion import Which, invert_size


@dataclass(frozen=True, eq=False)
class PlateauMixture(Symmetric):
    """The law of ``width * V * R * U``: a `Plateau` that a random factor ``V`` stretches.

    ``V`` takes the values ``factors`` with the probabilities ``weights``. Both are shaped
    (nodes, flat bins), and the factors are positive and increase along the first axis.
    """

    width: Array
    count: int | NDArray[np.integer[Any]]
    factors: Array
    weights: Array

    @cached_property
    def _counts(self) -> Array:
        return np.broadcast_to(self.count, self.width.shape).ravel().astype(float)

    @cached_property
    def _sums(self) -> Array:
        """Row j holds the three sums that fix the law between factors j - 1 and j."""
        sums = np.zeros((3, len(self.factors) + 1, self.width.size))
        rows = list(enumerate(zip(self.factors, self.weights, strict=True)))
        power = self.count if isinstance(self.count, int) else self._counts
        for j, (factor, weight) in rows:
            sums[0, j + 1] = sums[0, j] + weight * factor**power
        for j, (factor, weight) in reversed(rows):
            sums[1, j] = sums[1, j + 1] + weight
            sums[2, j] = sums[2, j + 1] + weight / factor
        return sums.reshape(3, -1)

    def _unit(self, size: Array, bins: NDArray[np.intp]) -> tuple[Array, Array]:
        """The tail and the density of the absolute shift, in units of `width`."""
        # A binary search in every bin at once, for the number of factors below the size.
        nodes, stride = self.factors.shape
        factors, passed = self.factors.ravel(), np.zeros(size.shape, dtype=np.intp)
        for bit in reversed(range(nodes.bit_length())):
            trial = np.minimum(passed + (1 << bit), nodes)
            passed = np.where(factors[(trial - 1) * stride + bins] < size, trial, passed)
        narrower, wider, slope = self._sums.take(passed * stride + bins, axis=1)
        n, least = self._counts[bins], factors[bins]
        far, near = np.maximum(size, least), np.where(passed < nodes, size, 0)
        falling = narrower * far**-n
        return wider + (falling - n * near * slope) / (n + 1), (falling / far + slope) * n / (n + 1)

    def _with_bins(self, values: Array) -> tuple[Array, NDArray[np.intp]]:
        bins = np.arange(self.width.size).reshape(self.width.shape)
        shape = np.broadcast_shapes(values.shape, bins.shape)
        return np.broadcast_to(values, shape), np.broadcast_to(bins, shape)

    def pdf(self, shift: Array) -> Array:
        _, density = self._unit(*self._with_bins(divide(np.abs(shift), self.width, np.inf)))
        return np.where((self.width == 0) & (shift == 0), np.inf, divide(density / 2, self.width))

    def tail(self, size: Array) -> Array:
        beyond, _ = self._unit(*self._with_bins(divide(size, self.width, np.inf)))
        return np.minimum(beyond, 1)

    def half_width(self, tail: Array) -> Array:
        tail, bins = self._with_bins(tail)
        unit = np.where(tail > 0, 0.0, np.inf)
        inner = (tail > 0) & (tail < 1)
        wanted, bins = tail[inner], bins[inner]

        def evaluate(size: Array, which: Which) -> tuple[Array, Array]:
            return self._unit(size, bins[which])

        # The laws of the flat core and of the far tail each bound the answer from one side.
        n = self._counts[bins]
        core = (1 - wanted) * (n + 1) / (n * self._sums[2, bins])
        far = (self._sums[0, self.factors.size + bins] / ((n + 1) * wanted)) ** (1 / n)
        start = np.where(wanted * (n + 1) > 1, core, far)
        unit[inner] = invert_size(evaluate, wanted, start, tolerance=1e-6)
        with np.errstate(invalid="ignore"):
            return np.where((self.width == 0) | (unit == 0), 0.0, unit * self.width)


def merge_nodes(factors: Array, weights: Array, cells: int) -> tuple[Array, Array]:
    """Reduce nodes shaped (any, bins), in any order, to ``cells`` increasing ones.

    Nodes that are close on a logarithmic scale become one, with the same mean square.
    """
    size = factors.shape[1]
    mean = np.einsum("kb,kb->b", factors, weights)
    place = (factors / (factors + mean) * (cells - 1e-9)).astype(np.intp) * size
    place += np.arange(size)
    mass, squares = (
        np.bincount(place.ravel(), what.ravel(), cells * size).reshape(cells, size)
        for what in (weights, weights * factors * factors)
    )
    centres = (np.arange(cells)[:, None] + 0.5) / cells
    filled = mass > 1e-100
    merged = np.where(filled, np.sqrt(divide(squares, mass)), mean * centres / (1 - centres))
    return merged, mass.astype(float)
