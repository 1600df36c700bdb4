"""Weighted mixtures of any distributions, each about its own centre."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from mhou_hep.core.arrays import Array

from .base import Distribution, Symmetric
from .inversion import Which
from .posterior import Index, Law, Posterior, Probe


class Mixture(Posterior):
    """The law of ``offsets[i]`` plus a draw from ``components[i]``, with chance ``weights[i]``.

    Both arrays are shaped (components, bins...), and the weights of each bin add up to one.
    A bin has no estimate if any of its components has none.
    """

    def __init__(self, components: Sequence[Distribution], offsets: Array, weights: Array) -> None:
        self.components, self.offsets, self.weights = components, offsets, weights
        shape = offsets.shape[1:]
        parts = [c if isinstance(c, Posterior) else _Closed(c, shape) for c in components]
        unknown = np.asarray(np.any([part.unknown for part in parts], axis=0))
        offsets, weights = (array.reshape(len(parts), -1) for array in (offsets, weights))
        spread = np.any([part.spread for part in parts], axis=0) | offsets.any(axis=0)
        bins = np.flatnonzero(spread & ~unknown.ravel())
        law = _Weighted(parts, bins, offsets[:, bins], weights[:, bins])
        super().__init__([(bins, law)], unknown)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws, chance = np.zeros(shape), rng.random(shape)
        for law, offset, weight in zip(self.components, self.offsets, self.weights, strict=True):
            draws = np.where(chance >= 0, offset + law.sample(shape, rng), draws)
            chance -= weight
        return np.where(self.unknown, np.copysign(np.inf, draws), draws)


class _Closed:
    """Probes a distribution that can only be evaluated on all its bins at once."""

    block, accuracy = sys.maxsize, Law.accuracy

    def __init__(self, distribution: Distribution, shape: tuple[int, ...]) -> None:
        self.distribution, self.shape = distribution, shape
        low, high = (np.broadcast_to(end, shape) for end in distribution.interval(0.68))
        self.unknown = ~np.isfinite(high - low)
        low, high = (np.where(self.unknown, 0, end).ravel() for end in (low, high))
        self.centre, self.width, self.spread = (low + high) / 2, (high - low) / 2, high > low

    def probe(self, bins: Index, side: Array) -> Probe:
        # ``bins`` is sorted. Each repetition of a bin gets a row of its own.
        rows = np.arange(bins.size) - np.searchsorted(bins, bins)
        grid = np.zeros((rows.max(initial=0) + 1, self.width.size))
        law, even = self.distribution, isinstance(self.distribution, Symmetric)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            at = rows[which], bins[which]
            grid[at] = -x if even else side[which] * x
            shifts = grid.reshape(len(grid), *self.shape)
            below, density = (f(shifts).reshape(grid.shape)[at] for f in (law.cdf, law.pdf))
            return below if even else np.where(side[which] > 0, 1 - below, below), density

        return Probe(evaluate, side * self.centre[bins], self.width[bins])


class _Weighted(Law):
    def __init__(
        self, parts: Sequence[Posterior | _Closed], bins: Index, offsets: Array, weights: Array
    ) -> None:
        self.parts, self.bins, self.offsets, self.weights = parts, bins, offsets, weights
        self.block = min(part.block for part in parts)
        self.accuracy = max(part.accuracy for part in parts)

    def probe(self, bins: Index, side: Array) -> Probe:
        probes = [part.probe(self.bins[bins], side) for part in self.parts]
        offsets, weights = side * self.offsets[:, bins], self.weights[:, bins]

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            total = np.zeros((2, x.size))
            for probe, offset, weight in zip(probes, offsets, weights, strict=True):
                total += np.multiply(weight[which], probe.evaluate(x - offset[which], which))
            return total[0], total[1]

        centres = offsets + [probe.centre for probe in probes]
        centre = (weights * centres).sum(axis=0)
        widths = np.abs(centres - centre) + [probe.width for probe in probes]
        return Probe(evaluate, centre, (weights * widths).sum(axis=0))
