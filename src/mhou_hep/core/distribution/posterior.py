"""Distributions whose tails can be computed, but whose quantiles must be searched for."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhou_hep.core.arrays import Array, Mask, blocks

from .base import Distribution
from .inversion import Evaluate, Which, invert_size, invert_tail
from .quantile_table import QuantileTable

Index: TypeAlias = NDArray[np.intp]


class Probe(NamedTuple):
    """The upper tail and density of some distributions, with the rough place of their cores."""

    evaluate: Evaluate
    centre: Array
    width: Array


class Law(ABC):
    """The continuous distributions of a flat list of bins."""

    #: How many values to work on at a time.
    block = 8192
    #: The error of a quantile, in units of the width, below which no effort is worth while.
    accuracy = 1e-7

    @abstractmethod
    def probe(self, bins: Index, side: Array) -> Probe:
        """The laws of ``side`` (1 or -1) times the shift in ``bins``, which may repeat."""

    def solve(self, bins: Index, side: Array, tail: Array) -> Array:
        """The values that ``side`` times the shift exceeds with probability ``tail`` <= 1/2."""
        evaluate, centre, width = self.probe(bins, side)
        start = centre + width * np.log(0.5 / tail)
        return invert_tail(evaluate, tail, start, width, tolerance=max(1e-7, self.accuracy / 10))


class EvenLaw(Law):
    """A law that is symmetric about zero."""

    @abstractmethod
    def sizes(self, bins: Index) -> tuple[Evaluate, Array]:
        """The tail and the density of the absolute shift, and its rough size."""

    def probe(self, bins: Index, side: Array) -> Probe:
        of_size, width = self.sizes(bins)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            tail, density = of_size(np.abs(x), which)
            return np.where(x < 0, 1 - tail / 2, tail / 2), density / 2

        return Probe(evaluate, np.zeros_like(width), width)

    def solve(self, bins: Index, side: Array, tail: Array) -> Array:
        (evaluate, width), median = self.sizes(bins), tail == 0.5
        size = invert_size(evaluate, np.where(median, 0.5, 2 * tail), width, tolerance=1e-7)
        return np.where(median, 0, size)


class DrawnLaw(Law):
    """A law that is quicker to sample than to invert."""

    @abstractmethod
    def draw(self, bins: Index, count: int, rng: np.random.Generator) -> Array:
        """Independent shifts, shaped (count, bins)."""


class Posterior(Distribution):
    """Laws for groups of bins, as one distribution.

    ``parts`` pairs flat indices of bins with their law. Bins that are ``unknown``, a mask in the
    shape of the bins, have no estimate. All others are empty.
    """

    def __init__(self, parts: Sequence[tuple[Index, Law]], unknown: Mask) -> None:
        self.laws, self.unknown = [law for _, law in parts], unknown
        self.part = np.full(unknown.size, -1, dtype=np.int8)
        self.place = np.zeros(unknown.size, dtype=np.intp)
        for number, (bins, _) in enumerate(parts):
            self.part[bins], self.place[bins] = number, np.arange(bins.size)
        #: The flat mask of bins that have a law.
        self.spread = self.part >= 0
        self.block = min((law.block for law in self.laws), default=Law.block)
        self.accuracy = max((law.accuracy for law in self.laws), default=Law.accuracy)

    def pdf(self, shift: Array) -> Array:
        return self._spread(lambda *problem: self.above(*problem)[1], 1.0, shift)

    def cdf(self, shift: Array) -> Array:
        return self._spread(lambda *problem: self.above(*problem)[0], -1.0, -shift)

    def ppf(self, q: Array) -> Array:
        return self._spread(self.quantile, np.where(q > 0.5, 1.0, -1.0), np.minimum(q, 1 - q))

    def isf(self, q: Array) -> Array:
        return self._spread(self.quantile, np.where(q > 0.5, -1.0, 1.0), np.minimum(q, 1 - q))

    def interval(self, level: float) -> tuple[Array, Array]:
        tail = (1 - level) / 2
        if all(isinstance(law, EvenLaw) for law in self.laws):
            half = self._spread(self.quantile, 1.0, tail)
            return -half, half
        sides = np.array([-1.0, 1.0]).reshape(2, *[1] * self.unknown.ndim)
        low, high = self._spread(self.quantile, sides, tail)
        return low, high

    def from_gaussian(self, z: Array) -> Array:
        z, bins = np.broadcast_arrays(z, self._bins)
        return self._table(bins.ravel(), z.ravel()).reshape(z.shape)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        direct = [law for law in self.laws if isinstance(law, DrawnLaw)]
        if not direct or len(direct) < len(self.laws) or self.unknown.any():
            return self.from_gaussian(rng.standard_normal(shape))
        draws = np.zeros(shape).reshape(-1, self.part.size)
        for number, law in enumerate(direct):
            bins = np.flatnonzero(self.part == number)
            for some in (bins[at] for at in blocks(bins.size, law.block)):
                draws[:, some] = law.draw(self.place[some], len(draws), rng)
        return draws.reshape(shape)

    def probe(self, bins: Index, side: Array) -> Probe:
        """`Law.probe` for bins of any part, empty ones included."""
        part, place = self.part[bins], np.zeros(bins.size, dtype=np.intp)
        probes, centre, width = {}, np.zeros(bins.size), np.zeros(bins.size)
        for number, law in enumerate(self.laws):
            if (at := np.flatnonzero(part == number)).size:
                probe = law.probe(self.place[bins[at]], side[at])
                if at.size == bins.size:
                    return probe
                probes[number], centre[at], width[at] = probe
                place[at] = np.arange(at.size)

        def evaluate(x: Array, which: Which) -> tuple[Array, Array]:
            tail = ((x < 0) | (x == 0) & (side[which] < 0)).astype(float)
            density = np.where(x == 0, np.inf, 0)
            for number, of_part in probes.items():
                if (own := part[which] == number).any():
                    tail[own], density[own] = of_part(x[own], place[which][own])
            return tail, density

        return Probe(evaluate, centre, width)

    def above(self, bins: Index, side: Array, x: Array) -> tuple[Array, Array]:
        """The probability that ``side`` times the shift exceeds ``x``, and the density there."""
        tail = np.where(np.isinf(x), x < 0, np.where(np.isnan(x), np.nan, 0.5))
        density = np.where(np.isnan(x), np.nan, 0)
        order = np.argsort(bins, kind="stable")
        order = order[(np.isfinite(x) & ~self.unknown.ravel()[bins])[order]]
        for at in (order[some] for some in blocks(order.size, self.block)):
            evaluate = self.probe(bins[at], side[at]).evaluate
            with np.errstate(all="ignore"):
                tail[at], density[at] = evaluate(x[at], slice(None))
        return tail.clip(0, 1), density.clip(0)

    def quantile(self, bins: Index, side: Array, tail: Array) -> Array:
        """The shift beyond which, on this ``side``, lies the probability ``tail`` <= 1/2."""
        endless = self.unknown.ravel()[bins] & (tail < 0.5) | (tail == 0) & self.spread[bins]
        found = np.where(np.isnan(tail), np.nan, np.where(endless, np.inf, 0))
        # The problems of one bin stay together, so that they share what is prepared for it.
        order = np.argsort(bins, kind="stable")
        part = np.where(tail > 0, self.part[bins], -1)[order]
        for number, law in enumerate(self.laws):
            own = order[part == number]
            for at in (own[some] for some in blocks(own.size, law.block)):
                found[at] = law.solve(self.place[bins[at]], side[at], tail[at])
        return found * side

    def _spread(
        self, compute: Callable[[Index, Array, Array], Array], side: ArrayLike, value: ArrayLike
    ) -> Array:
        bins, sides, values = np.broadcast_arrays(self._bins, side, value)
        return compute(bins.ravel(), sides.ravel(), values.ravel()).reshape(bins.shape)

    @cached_property
    def _bins(self) -> Index:
        return np.arange(math.prod(self.unknown.shape)).reshape(self.unknown.shape)

    @cached_property
    def _table(self) -> QuantileTable:
        return QuantileTable(self)
