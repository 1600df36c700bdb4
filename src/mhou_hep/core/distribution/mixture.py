"""Weighted mixtures of any distributions, each about its own centre."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array

from .base import Distribution, Plateau, Shifted, Symmetric
from .bell_curves import Gaussian, Student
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
        parts = [_part(component, shape) for component in components]
        unknown = np.asarray(np.any([part.unknown for part in parts], axis=0))
        offsets, weights = (array.reshape(len(parts), -1) for array in (offsets, weights))
        spread = np.any([part.spread for part in parts], axis=0) | offsets.any(axis=0)
        bins = np.flatnonzero(spread & ~unknown.ravel())
        super().__init__([(bins, _Weighted(parts, bins, offsets, weights))], unknown)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws, chance = np.zeros(shape), rng.random(shape)
        for law, offset, weight in zip(self.components, self.offsets, self.weights, strict=True):
            draws = np.where(chance >= 0, offset + law.sample(shape, rng), draws)
            chance -= weight
        return np.where(self.unknown, np.copysign(np.inf, draws), draws)


def _part(law: Distribution, shape: tuple[int, ...]) -> Posterior | _Closed:
    if isinstance(law, Posterior):
        return law
    centred = law.centred if isinstance(law, Shifted) else law
    return (_Binwise if type(centred) in (Plateau, Gaussian, Student) else _Closed)(law, shape)


class _Closed:
    """Probes any distribution, such as a plugin's, by evaluating it on all its bins at once."""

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


class _Binwise(_Closed):
    """Probes an even law about `centre`, whose fields are numbers or hold one for each bin."""

    block = Law.block

    def probe(self, bins: Index, side: Array) -> Probe:
        law: Any = getattr(self.distribution, "centred", self.distribution)
        own = {name: np.ravel(x)[bins] for name, x in vars(law).items() if np.ndim(x)}
        centre, width = side * self.centre[bins], self.width[bins]
        # A bin without a width is a point mass, and its distribution function includes the point.
        sharp = (width == 0) & (side < 0)

        def on_plateaus(x: Array, which: Which) -> tuple[Array, Array]:
            """`Plateau.tail` and `Plateau.pdf` in one pass, where no width is zero."""
            n, unit = own["count"][which] if "count" in own else law.count, own["width"][which]
            x = x - centre[which]
            size = np.abs(x) / unit
            far = np.maximum(size, 1)
            falling = far**-n / (2.0 * n + 2)
            half = falling + np.maximum(1 - size, 0) * (n / (2.0 * n + 2))
            return np.where(x < 0, 1 - half, half), n * falling / (far * unit)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            some = replace(law, **{name: values[which] for name, values in own.items()})
            x = x - centre[which]
            half = some.tail(np.abs(x)) / 2
            return np.where((x < 0) | (x == 0) & sharp[which], 1 - half, half), some.pdf(x)

        quick = isinstance(law, Plateau) and "width" in own and width.all()
        return Probe(on_plateaus if quick else evaluate, centre, width)


class _Weighted(Law):
    def __init__(
        self, parts: Sequence[Posterior | _Closed], bins: Index, offsets: Array, weights: Array
    ) -> None:
        self.parts, self.bins, self.offsets, self.weights = parts, bins, offsets, weights
        self.block = min(part.block for part in parts)
        self.accuracy = max(part.accuracy for part in parts)

    def probe(self, bins: Index, side: Array) -> Probe:
        bins = self.bins[bins]
        probes = [part.probe(bins, side) for part in self.parts]
        offsets, weights = side * self.offsets.take(bins, 1), self.weights.take(bins, 1)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            tail, density = np.zeros((2, x.size))
            for probe, offset, weight in zip(probes, offsets, weights, strict=True):
                share, found = weight[which], probe.evaluate(x - offset[which], which)
                tail += share * found[0]
                density += share * found[1]
            return tail, density

        centres = offsets + [probe.centre for probe in probes]
        centre = (weights * centres).sum(axis=0)
        widths = np.abs(centres - centre) + [probe.width for probe in probes]
        return Probe(evaluate, centre, (weights * widths).sum(axis=0))
